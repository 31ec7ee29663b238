"""From a table of trials and their stored stimuli to `Trials`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from idealobserver.behaviour.templates.bubbles import bubble_masks, table_centres
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.labels import encode
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.correctness import answered_by_state
from idealobserver.io.media.arrays import SUFFIXES
from idealobserver.io.media.stimuli import Stimuli, StimulusSource
from idealobserver.io.paths import split_name
from idealobserver.io.roles import Roles
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table
from idealobserver.io.trials import read_trials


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
    where: Mapping[str, Any] | None = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
) -> Trials:
    """Read a table with one row a trial, and the stimulus of each.

    Parameters
    ----------
    source, response, correct, state, level, where, positive, state_map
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
        one row a bubble, ``x``, ``y`` and the columns that identify its trial.

    Examples
    --------
    >>> trials = read_stimuli(pd.DataFrame({"said": ["y", None, "n"]}), np.ones((3, 4, 5)), response="said")
    >>> len(trials), trials.feature_shape
    (2, (4, 5))
    """
    check_choice("n_intervals", n_intervals, (None, 1, 2))
    if (response is None) == (correct is None):
        raise InputError(
            "Name the column of responses with `--response`, or of their correctness with `--correct`."
        )
    if bubble_sigma is not None and (shape is None or versus is not None or n_intervals == 2):
        raise InputError("Centres of bubbles need the picture's `--shape`, and have one interval.")
    if correct and state and versus is not None:
        raise InputError(
            "With `--correct` and `--versus`, `--stimuli` are the signal's interval, so leave out "
            "`--state`. If they are the second interval, give `--response`."
        )
    table = read_table(source)
    named = {"response": (response or correct, "correct" if correct else "response")}
    named |= {"state": (state, "state"), "level": (level, "level"), "stimulus": (column, "column")}
    roles = Roles(table, named, where, state_map)
    # Only the stimuli of the trials that are kept are read, so the rows' numbers stand in until then.
    trials = Trials(
        np.arange(len(table.cells)),
        state=roles.labels.get("state"),
        response=roles.labels["response"],
        level=roles.level(),
        table=roles.conditions([]),
        positive=positive,
    )
    trials = roles.wanted.apply(trials).complete()
    if column is not None:
        trials = trials.drop(trials.table[roles.columns["stimulus"]].isna().to_numpy(), "empty stimulus")
    rows, chosen = trials.features[:, 0].astype(int), "`--stimuli`"
    # Rows without a response, such as instructions, say nothing of how stimuli are numbered.
    shown = (
        None
        if column is None
        else table.cells[roles.columns["stimulus"]].where(pd.notna(roles.labels["response"]))
    )
    with stage("Reading"):
        if bubble_sigma is not None and shape is not None:
            if _is_table(stimuli):
                centres = table_centres(
                    read_table(stimuli, numbers=["x", "y"]), table, roles.usable, len(shape)
                )[rows]
            else:
                (centres,) = _intervals(stimuli, table, shown, rows, 1, None)
            intervals = [bubble_masks(centres, shape, bubble_sigma)]
            intervals[0][~np.isfinite(centres).all(axis=2).any(axis=1)] = np.nan
        elif versus is None:
            intervals, chosen = _intervals(stimuli, table, shown, rows, n_intervals, shape), "second"
        else:
            intervals = [_intervals(each, table, shown, rows, 1, shape)[0] for each in (stimuli, versus)]
    if len(trials) and not len(trials := trials.with_features(*intervals).complete()):
        raise InputError(
            "Every stimulus has missing values. Give pixels outside an aperture the background's "
            "value, and centres of bubbles their `--bubble-sigma`."
        )
    trials = trials.shaped(shape if len(trials) else None)
    trials.notes = tuple(dict.fromkeys(table.notes))
    two_states = trials.state is not None and len(encode(trials.state)[1]) == 2
    file = Path(stimuli).name if isinstance(stimuli, str | PathLike) else None
    trials.source = {
        "table": table.file,
        "stimuli": file,
        **roles.columns,
        "where": roles.wanted.values,
        "chosen": chosen,
        "scored": bool(correct) and not two_states,
    }
    if correct and two_states:
        trials.source["chose_state"] = True
        return answered_by_state(trials)
    return trials.with_response(np.asarray(trials.response).astype(int)) if correct else trials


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
    position: str | None = None,
    count: str | None = None,
    where: Mapping[str, Any] | None = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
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
        "position": position,
        "count": count,
    }
    of_both: dict[str, Any] = {
        "response": response,
        "correct": correct,
        "state": state,
        "level": level,
        "where": where,
        "positive": positive,
        "state_map": state_map,
    }
    if features is not None:
        _refuse(of_stored, "features")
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
    given = [option(name) for name, value in options.items() if value is not None]
    if given:
        raise InputError(
            f"{listing(given, quote='')} would have no effect with {option(beside)}. Leave that out."
        )


def _is_table(stimuli: object) -> TypeGuard[Source]:
    if isinstance(stimuli, str | PathLike):
        return split_name(stimuli)[0].suffix.lower() not in SUFFIXES
    return isinstance(stimuli, pd.DataFrame)


def _intervals(
    source: StimulusSource,
    table: Table,
    shown: "pd.Series[Any] | None",
    rows: Ints,
    n_intervals: int | None,
    shape: Sequence[int] | None,
) -> list[Floats]:
    """The stimuli of these rows. With two intervals, the second comes first."""
    n_rows = len(table.cells)
    stored = Stimuli(source, n_rows if shown is None else None)
    stored.arrange(shape, paired=n_intervals != 1)
    if shown is None and stored.count != n_rows:
        raise InputError(
            f"{table.name} has {n_rows:,} rows, and {stored.name} holds {stored.count:,} stimuli of "
            f"shape {stored.shape}. Give one for every row, or name the column that says which was "
            "shown with `--column`."
        )
    places = rows if shown is None else stored.places(shown, rows)
    table.notes += stored.notes
    paired = len(stored.shape) > 1 and stored.shape[0] == 2
    if n_intervals == 2 and not paired:
        raise InputError(
            f"A stimulus of {stored.name} has shape {stored.shape}. Two intervals need (2, ...), or "
            "`--versus`."
        )
    if not paired or n_intervals == 1:
        return [stored.read(places)]
    table.notes += [f"{stored.name} is taken to hold two intervals. If not, use `--n-intervals 1`."] * (
        n_intervals is None
    )
    return [stored.read(places, 1), stored.read(places, 0)]
