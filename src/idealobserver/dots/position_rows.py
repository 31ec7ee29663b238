"""A table with one row per dot and frame, as an array of positions."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, combined, decode, label_key
from idealobserver.core.wording import listing
from idealobserver.dots.stimulus.trials import MOST_AT_ONCE
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import Table

# Trial numbers may start anew at each level of the usual columns of these roles.
_RESTARTING_ROLES = ("participant", "session", "block")


def positions_from_rows(rows: Table) -> tuple[Floats, pd.DataFrame]:
    """Positions shaped as in `DotTrials`, and the trials' labels, from one row per dot and frame."""
    everywhere = np.ones(len(rows.cells), dtype=bool)
    points = np.column_stack([numbers(rows, rows.fixed(name, f"{name}_*"), everywhere) for name in "xy"])
    keys = _keys(rows)
    trial, names = _trials(rows, keys["trial"])
    n_intervals = 1
    movie = trial  # each row's interval of its trial, numbered through all trials
    if "interval" in keys:
        n_intervals = len(keys["interval"].labels)
        movie = trial * n_intervals + keys["interval"].codes

    # Frames may be numbered on through the experiment, so each movie's are counted from its own first.
    frame_numbers = np.array(keys["frame"].labels, dtype=float)
    frames, frame_of_row = np.unique(movie * len(frame_numbers) + keys["frame"].codes, return_inverse=True)
    movie_of_frame, code_of_frame = np.divmod(frames, len(frame_numbers))
    index_of_frame = _frame_indices(movie_of_frame, frame_numbers[code_of_frame])
    index_of_dot = pd.Series(frame_of_row).groupby(frame_of_row).cumcount().to_numpy()
    shape = (len(names), n_intervals, index_of_frame.max() + 1, index_of_dot.max() + 1)
    if np.prod(shape, dtype=float) > MOST_AT_ONCE:
        raise InputError(
            f"{rows.name} spans more than {MOST_AT_ONCE:,} dot positions. Check `trial` and `frame`."
        )
    _check_dots_occur_once(rows, frame_of_row)

    positions = np.full((len(names) * n_intervals, *shape[2:], 2), np.nan)
    positions[movie, index_of_frame[frame_of_row], index_of_dot] = points
    return positions.reshape(*shape, 2), names


def _trials(rows: Table, trial_numbers: Coded) -> tuple[Ints, pd.DataFrame]:
    """Each row's trial, and the labels that name each. Numbers may start anew for each person or block."""
    columns = {}
    trial = trial_numbers.codes
    candidates = [name for role in _RESTARTING_ROLES for name in usual_columns(role, rows.columns)]
    for name in candidates:
        column = rows.encoded(name)
        finer = combined(len(trial), trial, column.codes)
        if finer.max() > trial.max():  # it parts trials that have the same number
            if (column.codes < 0).any():
                raise InputError(
                    f"Trial numbers recur in {rows.name}, so every row needs its `{name}`. Fill it in."
                )
            columns[name] = column
            trial = finer
    columns["trial"] = trial_numbers
    # Trials are put in the order of their labels.
    _, first_rows = np.unique(trial, return_index=True)
    distinct = np.array([each.codes[first_rows] for each in columns.values()])
    order = np.lexsort(distinct[::-1])
    trial = np.argsort(order)[trial]
    distinct = distinct[:, order]
    labels = {
        name: decode(each.labels, codes)
        for (name, each), codes in zip(columns.items(), distinct, strict=True)
    }
    return trial, pd.DataFrame(labels)


def _frame_indices(movies: Ints, frame_numbers: Floats) -> Ints:
    """Each frame's index in its movie, for frames that are sorted by movie and then by number.

    The numbers may be times. A gap in them is a frame without dots.
    """
    is_first = np.diff(movies, prepend=-1) != 0
    steps = pd.Series(np.diff(frame_numbers, prepend=np.nan)).mask(is_first)
    are_numbered_one_by_one = steps.min() == 1 and not (steps % 1).any()
    if not are_numbered_one_by_one:
        # Times jitter, so a movie's median step stands for one frame.
        steps = (steps / steps.groupby(movies).transform("median")).round().clip(lower=1)
    since_first = steps.fillna(0).groupby(movies).cumsum()
    return np.asarray(since_first.clip(upper=MOST_AT_ONCE), dtype=int)


def _keys(rows: Table) -> dict[str, Coded]:
    """Each row's trial and frame, and its interval if the table has that column."""
    has_intervals = bool(matching("interval", rows.columns))
    names = ["trial", "interval", "frame"] if has_intervals else ["trial", "frame"]
    keys = {name: rows.encoded(rows.fixed(name)) for name in names}
    some_are_empty = any((key.codes < 0).any() for key in keys.values())
    if some_are_empty or (has_intervals and len(keys["interval"].labels) > 2):
        raise InputError(f"Every row of {rows.name} needs its {listing(names)}, with at most two intervals.")
    frames = keys["frame"].labels
    if any(isinstance(label_key(label), str) for label in frames):
        raise InputError(
            f"The frames of {rows.name} are {listing(frames, most=3)}. Give numbers, which set their order."
        )
    return keys


def _check_dots_occur_once(rows: Table, frame_of_row: Ints) -> None:
    if not matching("dot", rows.columns):
        return
    dot = rows.encoded(rows.fixed("dot")).codes
    repeats = pd.Series(combined(len(dot), frame_of_row, dot)).duplicated()
    if repeats.any():
        raise InputError(
            f"Row {repeats.argmax() + 1} of {rows.name} repeats a trial, frame and dot. If trial numbers "
            "start anew, say when in a column `participant`, `session`, `run` or `block`."
        )
