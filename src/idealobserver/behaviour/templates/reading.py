"""From a table of trials and their stored stimuli to `Trials`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from idealobserver.behaviour.templates.bubbles import bubble_masks, table_centres
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, check_choice, refuse
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.io.correctness import answered_by_state
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.media.arrays import SUFFIXES
from idealobserver.io.media.stimuli import Stimuli, StimulusSource
from idealobserver.io.paths import split_name
from idealobserver.io.roles import Role, TrialTable, choice_roles
from idealobserver.io.tables.reading import Source, read_table
from idealobserver.io.time_outs import without_time_outs
from idealobserver.io.trials import read_trials
from idealobserver.io.where import Where


def read_stimuli(
    source: Source,
    stimuli: StimulusSource | pd.DataFrame,
    *,
    response: str | None = None,
    correct: str | None = None,
    state: str | None = None,
    level: str | None = None,
    versus: StimulusSource | None = None,
    n_intervals: int | None = None,
    column: str | None = None,
    shape: Sequence[int] | None = None,
    bubble_sigma: float | None = None,
    derive: Derive = None,
    where: Where = None,
    position: str | Sequence[str] | None = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
    response_type: str | None = None,
) -> Trials:
    """Read a table with one row per trial, and the stimulus of each.

    Parameters
    ----------
    source, response, correct, state, level, derive, where, position, positive, state_map, response_type
        As in `read_trials`. Without two states, ``correct`` itself is the response.
    stimuli : array or path
        An array whose first or last axis counts the trials; a .npy, .npz or .mat file of one, as
        ``FILE:NAME`` if it holds several; or a folder of images, in natural order of their names.
    versus : array or path, optional
        The other interval's. The positive response then means that ``stimuli`` were chosen.
    n_intervals : {1, 2}, optional
        With 2, a stimulus's first axis holds the first and the second interval, and the positive response
        means the second. By default an axis of that length does.
    column : str, optional
        The column that names each trial's image, or numbers it from 0 or 1. Otherwise rows match in order.
    shape : sequence of int, optional
        The shape of one stimulus, if it was stored flat.
    bubble_sigma : float, optional
        With it and ``shape``, ``stimuli`` are centres for `bubble_masks`: such an array, or a table with
        one row per bubble, ``x``, ``y`` and the columns that identify its trial.

    Returns
    -------
    Trials
        Whose features are the pixels, with the shape of one stimulus as ``feature_shape``.

    See Also
    --------
    template : Analyses these trials, and takes the same keywords with a table.
    read_trials : For features that are columns of the table.

    Examples
    --------
    >>> trials = read_stimuli(pd.DataFrame({"said": ["y", None, "n"]}), np.ones((3, 4, 5)), response="said")
    >>> len(trials), trials.feature_shape
    (2, (4, 5))
    """
    check_choice("n_intervals", n_intervals, (None, 1, 2))
    if (response is None) == (correct is None):
        raise InputError(
            f"Name the column of responses with {option('response')}, or of their correctness with "
            f"{option('correct')}."
        )
    if bubble_sigma is not None and (shape is None or versus is not None or n_intervals == 2):
        raise InputError(f"Centres of bubbles need the picture's {option('shape')}, and have one interval.")
    if correct and state and versus is not None:
        raise InputError(
            f"With {option('correct')} and {option('versus')}, {option('stimuli')} are the signal's "
            f"interval, so leave out {option('state')}. If they are the second interval, give "
            f"{option('response')}."
        )

    roles = choice_roles(
        response=response,
        correct=correct,
        state=state,
        level=level,
        state_map=state_map,
        response_type=response_type,
    )
    roles["stimulus"] = Role(column, "column")
    rows = TrialTable(source, roles, derive=derive, where=where, position=position)
    # Only the stimuli of the trials that are kept are read, so the rows' numbers stand in until then.
    trials = rows.trials(np.arange(len(rows)), positive=positive).complete()
    if correct:
        trials = without_time_outs(trials, rows.columns.get("level"))
    if column is not None:
        unnamed = trials.table[rows.columns["stimulus"]].isna().to_numpy()
        trials = trials.drop(unnamed, empty_cell("stimulus"))
    kept = trials.features[:, 0].astype(int)

    chosen = option("stimuli")  # the interval for which the positive response stands
    with stage("Reading"):
        if bubble_sigma is not None and shape is not None:
            intervals = [_masks(stimuli, rows, kept, shape, bubble_sigma)]
        elif versus is not None:
            intervals = [_intervals(each, rows, kept, 1, shape)[0] for each in (stimuli, versus)]
        else:
            intervals = _intervals(stimuli, rows, kept, n_intervals, shape)
            chosen = "second"
    if len(trials):
        trials = trials.with_features(*intervals).complete()
        if not len(trials):
            raise InputError(
                "Every stimulus has missing values. Give pixels outside an aperture the background's "
                f"value, and centres of bubbles their {option('bubble_sigma')}."
            )
        trials = trials.shaped(shape)

    trials.notes = tuple(dict.fromkeys([*trials.notes, *rows.table.notes]))
    file = Path(stimuli).name if isinstance(stimuli, str | PathLike) else None
    trials.source |= {"stimuli": file, "chosen": chosen, "scored": False, "no_level": level == "none"}
    return from_correctness(trials) if correct else trials


def read_for_template(
    source: Source,
    *,
    stimuli: StimulusSource | pd.DataFrame | None = None,
    features: str | Sequence[str] | None = None,
    versus: Any = None,
    shape: Sequence[int] | None = None,
    n_intervals: int | None = None,
    column: str | None = None,
    bubble_sigma: float | None = None,
    response: str | None = None,
    correct: str | None = None,
    state: str | None = None,
    level: str | None = None,
    signal_in: str | None = None,
    samples: Source | None = None,
    position: str | Sequence[str] | None = None,
    count: str | None = None,
    conditions: str | Sequence[str] | None = None,
    derive: Derive = None,
    where: Where = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
    response_type: str | None = None,
) -> Trials:
    """Read stored ``stimuli`` with `read_stimuli`, or the columns ``features`` with `read_trials`."""
    if (stimuli is None) == (features is None):
        raise InputError(
            f"Give the stimuli as a file or folder with {option('stimuli')}, or as columns with "
            f"{option('features')}."
        )
    of_stored: dict[str, Any] = {"n_intervals": n_intervals, "column": column, "bubble_sigma": bubble_sigma}
    of_columns: dict[str, Any] = {
        "signal_in": signal_in,
        "samples": samples,
        "count": count,
    }
    of_both: dict[str, Any] = {
        "response": response,
        "correct": correct,
        "state": state,
        "level": level,
        "derive": derive,
        "where": where,
        "position": position,
        "response_type": response_type,
        "positive": positive,
        "state_map": state_map,
    }
    if features is not None:
        _refuse(of_stored, "features")
        of_columns["conditions"] = conditions
        return read_trials(source, features=features, versus=versus, **of_columns, **of_both).shaped(shape)

    assert stimuli is not None
    _refuse(of_columns, "stimuli")
    # The command line gives a list, since with `features` it names columns.
    if isinstance(versus, list | tuple) and all(isinstance(each, str | PathLike) for each in versus):
        if len(versus) != 1:
            raise InputError(f"With {option('stimuli')}, {option('versus')} takes one file or folder.")
        versus = versus[0]
    return read_stimuli(source, stimuli, versus=versus, shape=shape, **of_stored, **of_both)


def _refuse(options: Mapping[str, object], beside: str) -> None:
    """Stop at options that would silently do nothing."""
    refuse([name for name, value in options.items() if value is not None], option(beside))


def from_correctness(trials: Trials) -> Trials:
    """With two states, correctness gives the response. Otherwise it is the response."""
    if trials.state is not None:
        states = trials.coded("state")
        if len(states.labels) == 2:
            trials.source |= {"chose_state": True, "scored": False}
            return answered_by_state(trials, states)
    trials.source["scored"] = True
    return trials.with_response(np.asarray(trials.response).astype(int))


def _masks(
    source: StimulusSource | pd.DataFrame, rows: TrialTable, kept: Ints, shape: Sequence[int], sigma: float
) -> Floats:
    """The masks of the kept rows, from the centres of their bubbles. A trial without any is all NaN."""
    if _is_table(source):
        bubbles = read_table(source, numbers=["x", "y"])
        centres = table_centres(bubbles, rows.table, rows.usable, len(shape))[kept]
    else:
        (centres,) = _intervals(source, rows, kept, 1, None)
    masks = bubble_masks(centres, shape, sigma)
    n_bubbles = np.sum(np.isfinite(centres).all(axis=2), axis=1)
    masks[n_bubbles == 0] = np.nan
    return masks


def _is_table(stimuli: object) -> TypeGuard[Source]:
    if isinstance(stimuli, str | PathLike):
        return split_name(stimuli)[0].suffix.lower() not in SUFFIXES
    return isinstance(stimuli, pd.DataFrame)


def _intervals(
    source: StimulusSource, rows: TrialTable, kept: Ints, n_intervals: int | None, shape: Sequence[int] | None
) -> list[Floats]:
    """The stimuli of the kept rows. With two intervals, the second comes first."""
    table = rows.table
    column = rows.columns.get("stimulus")
    stored = Stimuli(source, len(rows) if column is None else None)
    stored.arrange(shape, paired=n_intervals != 1)
    if column is not None:
        # Rows without a response, such as instructions, say nothing of how stimuli are numbered.
        named = table.cells[column].where(pd.notna(rows.values["response"]))
        indices = stored.indices(named, kept)
    elif stored.count == len(rows):
        indices = kept
    else:
        raise InputError(
            f"{table.name} has {len(rows):,} rows, and {stored.name} holds {stored.count:,} stimuli of "
            f"shape {stored.shape}. Give one for every row, or name the column that says which was "
            f"shown with {option('column')}."
        )
    table.notes += stored.notes

    paired = len(stored.shape) > 1 and stored.shape[0] == 2
    if n_intervals == 2 and not paired:
        raise InputError(
            f"A stimulus of {stored.name} has shape {stored.shape}. Two intervals need (2, ...), or "
            f"{option('versus')}."
        )
    if not paired or n_intervals == 1:
        return [stored.read(indices)]
    if n_intervals is None:
        table.notes.append(
            f"{stored.name} is taken to hold two intervals. If not, use {option('n_intervals', 1)}."
        )
    return [stored.read(indices, 1), stored.read(indices, 0)]
