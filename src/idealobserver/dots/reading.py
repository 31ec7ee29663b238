"""Recorded dot positions, read back as trials."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import folded, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import combined, encode, label_key
from idealobserver.core.result import load
from idealobserver.core.wording import listing
from idealobserver.dots.random_dots import RandomDots
from idealobserver.dots.stimulus.trials import MOST_AT_ONCE, DotTrials
from idealobserver.io.features import numbers
from idealobserver.io.labels import Filter, read_responses
from idealobserver.io.media.arrays import map_array
from idealobserver.io.presentations import shown_places, with_conditions
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table

_KNOWN = ("trial", "coherence", "direction_deg", "displacement_deg", "state")


def read_dots(
    source: Source,
    *,
    stimulus: RandomDots | None = None,
    pixels_per_degree: float | None = None,
    table: Source | None = None,
    response: str | None = None,
    where: Mapping[str, Any] | None = None,
    positive: object = None,
) -> DotTrials:
    """Read dot positions, and the responses that were given to them.

    Parameters
    ----------
    source : path or DataFrame
        A folder from `make`; a .npy array shaped as in `DotTrials`; or a table with one row a dot a frame,
        and the columns ``trial``, ``frame``, ``x`` and ``y`` (or ``x_deg`` and ``y_deg``), and ``interval``
        if there are two. Frames may differ in their numbers of dots.
    stimulus : RandomDots, optional
        What was shown, for the observers that need to know. A folder has its own.
    pixels_per_degree : float, optional
        For positions that are in pixels.
    table : path or DataFrame, optional
        One row a presentation. Its ``trial`` column names the positions that were shown, from 1 for an
        array. The trials are then its rows, so several people may have seen one stimulus. It may give each
        one's ``coherence``, ``direction_deg`` and ``state``.
    response : str, optional
        Its column of responses.
    where, positive : optional
        As in `read_trials`.

    Examples
    --------
    >>> rows = pd.DataFrame({"trial": 1, "frame": [1, 1, 2], "x": [0.0, 1.0, 0.5], "y": 0.0})
    >>> read_dots(rows)
    <DotTrials: 1 trial of 2 frames, 2 dots>
    """
    if pixels_per_degree is not None and not 0 < pixels_per_degree < np.inf:
        raise InputError(f"`pixels_per_degree` is {pixels_per_degree}. Give a positive number.")
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    moves, notes = None, []
    if path is not None and path.is_dir():
        made = load(path)
        if made.kind != "dots" or pixels_per_degree is not None:
            raise InputError(
                "Name a folder that `dots make` wrote, without `--pixels-per-degree`, or a file in "
                f"`{source}`."
            )
        positions, conditions = made.arrays["positions"], made.tables["trials"]
        if stimulus is None:
            moves, stimulus = made.arrays["moves"], RandomDots(**made.settings["stimulus"])
    elif path is not None and path.suffix.lower() == ".npy":
        positions = DotTrials(np.array(map_array(path))).positions
        conditions = pd.DataFrame({"trial": np.arange(1, len(positions) + 1)})
    else:
        rows = read_table(source, numbers=["x", "y", "x_*", "y_*"])
        (positions, conditions), notes = _from_rows(rows), rows.notes
    if np.isinf(positions).any():
        raise InputError("Some positions are infinite. Leave those dots out, or empty their cells.")
    positions = positions if pixels_per_degree is None else positions / pixels_per_degree
    trials = DotTrials(
        positions, stimulus=stimulus, moves=moves, state=conditions.get("state"), table=conditions
    )
    trials.notes, trials.source = tuple(notes), {**trials.source, "table": path and path.name}
    if table is not None:
        trials = _presented(trials, read_table(table, numbers=["coherence"]), response, where)
        trials.positive = positive
        return trials
    if response is not None or positive is not None:
        raise InputError("`--response` names a column of a table of responses. Give that table too.")
    return Filter(Table(conditions, "the trials"), where).apply(trials)


def _from_rows(rows: Table) -> tuple[Floats, pd.DataFrame]:
    everywhere = np.ones(len(rows.cells), dtype=bool)
    points = np.column_stack([numbers(rows, rows.fixed(name, f"{name}_*"), everywhere) for name in "xy"])
    names = ["trial", *(["interval"] if matching("interval", rows.columns) else []), "frame"]
    codes, labels = zip(*(encode(rows.cells[rows.fixed(name)].to_numpy()) for name in names), strict=True)
    n_intervals = len(labels[1]) if "interval" in names else 1
    if (np.min(codes, axis=0) < 0).any() or n_intervals > 2:
        raise InputError(f"Every row of {rows.name} needs its {listing(names)}, with at most two intervals.")
    if any(isinstance(label_key(label), str) for label in labels[-1]):
        raise InputError(
            f"The frames of {rows.name} are {listing(labels[-1], most=3)}. Give numbers, which set "
            "their order."
        )
    trial, frame = codes[0], codes[-1]
    movie = trial * n_intervals + codes[1] if "interval" in names else trial
    # Frames may be numbered on through the experiment, so each movie's are counted from its own first.
    shown, frame = np.unique(movie * len(labels[-1]) + frame, return_inverse=True)
    frame_places, dot_places = _ranks(shown // len(labels[-1])), _ranks(frame)
    shape = (len(labels[0]), n_intervals, frame_places.max() + 1, dot_places.max() + 1)
    if np.prod(shape, dtype=float) > MOST_AT_ONCE:
        raise InputError(
            f"{rows.name} spans more than {MOST_AT_ONCE:,} dot positions. Check `trial` and `frame`."
        )
    if matching("dot", rows.columns):
        dot = encode(rows.cells[rows.fixed("dot")].to_numpy())[0]
        if (twice := pd.Series(combined(len(frame), frame, dot)).duplicated()).any():
            raise InputError(
                f"Row {twice.argmax() + 1} of {rows.name} repeats a trial, frame and dot. If trial numbers "
                "restart for each person or block, number them through."
            )
    positions = np.full((shape[0] * shape[1], *shape[2:], 2), np.nan)
    positions[movie, frame_places[frame], dot_places] = points
    return positions.reshape(*shape, 2), pd.DataFrame({"trial": labels[0]})


def _ranks(codes: Ints) -> Ints:
    """Each row's place among those with its code."""
    ranks: Ints = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    return ranks


def _presented(
    stimuli: DotTrials, table: Table, response: str | None, where: Mapping[str, Any] | None
) -> DotTrials:
    """A trial for each row of a table, with the positions that it names."""
    wanted = Filter(table, where)
    places = shown_places(table, stimuli.table["trial"], wanted.passing)
    column = None if response is None else table.find(response, "response")
    shown = stimuli.take(np.maximum(places, 0))
    known_as = {name: folded(name) for name in table.columns if folded(name) in _KNOWN and name != column}
    table.cells = table.cells.rename(columns=known_as)
    state = table.cells["state"].to_numpy() if "state" in table.cells else None
    trials = DotTrials(
        shown.positions,
        stimulus=shown.stimulus,
        moves=shown.moves,
        state=state if shown.state is None else shown.state,
        response=None if column is None else read_responses(table, column, wanted.passing),
        table=with_conditions(table, shown.table),
    )
    trials.notes = (*stimuli.notes, *table.notes)
    trials.source = {
        **stimuli.source,
        "responses": table.file,
        "where": wanted.values,
        **({"response": column} if column else {}),
    }
    kept = wanted.apply(trials)
    return kept.drop((places < 0)[wanted.passing], "empty trial")
