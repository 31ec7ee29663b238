"""Making one row of each trial, in a table with one row per sample."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.columns import usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, combined, encode, label_key
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.labels import is_missing
from idealobserver.io.long_files import first_named, parts_of, row_before
from idealobserver.io.paths import natural_order
from idealobserver.io.tables.cells import Table, as_text, check_size, recoded

MOST_POSITIONS = 1000


class Pivoted(NamedTuple):
    """A long table with one row per trial.

    Attributes
    ----------
    table : Table
    trial_of_row : int array
        For each row of the long table.
    spread : dict of column to list of columns
        Those that varied within a trial, with the column that each became at each position.
    shown : dict of column to bool array, shape (n_trials,)
        For each of those new columns, the trials that had a row at its position.
    """

    table: Table
    trial_of_row: Ints
    spread: dict[str, list[str]]
    shown: dict[str, Bools]


def pivot(long: Table, position: Sequence[str], wanted: Bools) -> Pivoted:
    """Make one row of each trial. Only the ``wanted`` rows count as its samples.

    Examples
    --------
    >>> rows = pd.DataFrame({"trial": [1, 1, 2, 2], "pulse": [1, 2] * 2, "llr": [3, 5, 4, 6]})
    >>> rows["key"] = [*"LLRR"]
    >>> pivot(Table(rows, "the table"), ["pulse"], np.ones(4, dtype=bool)).table.cells
       trial  llr_1  llr_2 key
    0      1      3      5   L
    1      2      4      6   R
    """
    position = [long.find(name, "position") for name in position]
    positions, suffixes = _positions(long, position)
    trial_of_row = _trials(long, positions)
    n_trials = trial_of_row.max(initial=-1) + 1

    is_sample = wanted & (positions >= 0)
    used = np.unique(positions[is_sample])
    check_positions(len(used), position, long)
    check_size(n_trials, len(used), f"{long.name} with one row per trial")
    row_at = np.full((len(used), n_trials), -1)
    row_at[np.searchsorted(used, positions[is_sample]), trial_of_row[is_sample]] = np.flatnonzero(is_sample)

    wide = Table(pd.DataFrame(), long.name, long.file, long.notes, long.form, long.added, dict(long.unclear))
    columns = []
    spread = {}
    shown: dict[str, Bools] = {}
    for name, cells in long.cells.items():
        if name in position:
            continue
        own = _one_per_trial(cells, trial_of_row, wanted)
        if own is not None:
            columns.append(_taken(cells, own))
            continue
        names = [f"{name}_{suffixes[code]}" for code in used]
        check_size(n_trials, len(columns) + len(names), f"{long.name} with one row per trial")
        columns += [_taken(cells, rows).rename(each) for each, rows in zip(names, row_at, strict=True)]
        spread[str(name)] = names
        shown |= dict(zip(names, row_at >= 0, strict=True))
        if name in long.unclear:
            wide.unclear |= dict.fromkeys(names, long.unclear[str(name)])
    wide.cells = pd.concat(columns, axis=1) if columns else pd.DataFrame(index=range(n_trials))

    wide.notes.append(
        f"{counted(len(long.cells), 'row')} make {counted(n_trials, 'trial')}. The columns that vary within "
        f"a trial have one for each of {counted(len(used), 'position')}: {listing(spread, most=4) or 'none'}."
    )
    if n_without := int((wanted & (positions < 0)).sum()):
        wide.notes.append(
            f"Passed over as samples, for an empty {listing(position)}: {counted(n_without, 'row')}."
        )
    is_kept = np.bincount(trial_of_row[wanted], minlength=n_trials) > 0
    if n_left_out := int((is_kept[trial_of_row] & ~wanted).sum()):
        wide.notes.append(
            f"{option('where')} leaves out {counted(n_left_out, 'row')} of trials that are kept."
        )
    return Pivoted(wide, trial_of_row, spread, shown)


def check_positions(n_positions: int, columns: Sequence[str], table: Table) -> None:
    """Refuse columns that cannot be numbering a trial's samples."""
    if n_positions > MOST_POSITIONS:
        raise InputError(
            f"In {table.name}, {listing(columns)} has {n_positions:,} different values. {option('position')} "
            f"must number each trial's samples (1, 2, 3 and so on, up to {MOST_POSITIONS:,} positions)."
        )


def in_order_of_time(positions: Coded) -> Coded:
    """Positions that are named with words and whole numbers, with ``t2`` before ``t10``."""
    labels = positions.labels
    if any(not isinstance(label_key(label), str) or re.search(r"\d\.\d", str(label)) for label in labels):
        return positions
    order = sorted(range(len(labels)), key=lambda index: natural_order(str(labels[index]).casefold()))
    return Coded(np.append(np.argsort(order), -1)[positions.codes], [labels[index] for index in order])


def _positions(long: Table, columns: list[str]) -> tuple[Ints, list[str]]:
    """Each row's position in sort order, or −1 if a cell is empty; and the name of each position."""
    coded = []
    for column in columns:
        codes, labels = long.encoded(column)
        kept = [None if is_missing(label) else label for label in labels]
        coded.append(in_order_of_time(recoded(codes, kept)))
    codes = np.column_stack([each.codes for each in coded])
    is_filled = (codes >= 0).all(axis=1)
    positions = np.zeros(is_filled.sum(), dtype=int)
    for each in coded:
        positions = encode(positions * len(each.labels) + each.codes[is_filled]).codes
    examples = codes[is_filled][np.unique(positions, return_index=True)[1]]
    names = [
        "_".join(as_text(each.labels[code]) for each, code in zip(coded, example, strict=True))
        for example in examples
    ]
    of_rows = np.full(len(codes), -1)
    of_rows[is_filled] = positions
    return of_rows, names


def _trials(long: Table, positions: Ints) -> Ints:
    """Each row's trial, from 0. A trial ends where its number changes, or where a position recurs."""
    cells = long.cells
    parts = parts_of(cells)
    # A number that is typed only on a trial's first row holds for the rest. One that never repeats, as
    # jsPsych's `trial_index`, counts rows.
    numbers = [first_named(cells, name).ffill() for name in usual_columns("trial", cells.columns)]
    numbers = [each for each in numbers if combined(len(cells), parts, each).max() + 1 < len(cells)]
    named = combined(len(cells), parts, *numbers)
    same_position_before = np.where(positions < 0, -1, row_before(combined(len(cells), named, positions)))
    if numbers and (same_position_before < 0).all():
        return named  # wherever its rows lie

    starts = np.diff(named, prepend=-1) != 0
    start = 0
    for row in np.flatnonzero(starts | (same_position_before >= 0)).tolist():
        if starts[row] or same_position_before[row] >= start:
            starts[row] = True
            start = row
    trial_of_row: Ints = np.cumsum(starts) - 1
    if 2 * np.bincount(trial_of_row).max(initial=0) <= positions.max(initial=0) + 1:
        raise InputError(
            f"In {long.name}, no run of rows holds even half of the positions, so the rows of a trial do not "
            f"lie together. Check {option('position')}. Then sort the rows by trial, or give the table a "
            "column `trial` whose numbers start anew only with a `participant`, `session` or `block`."
        )
    return trial_of_row


def _one_per_trial(cells: "pd.Series[Any]", trial_of_row: Ints, wanted: Bools) -> Ints | None:
    """A row that holds each trial's value, or −1; or None if the value varies among its wanted rows."""
    codes, distinct = pd.factorize(cells)
    is_filled = codes >= 0
    is_value = is_filled & wanted
    if cells.dtype.kind == "O":  # R writes NA on the rows of a trial that do not hold its response
        is_value &= ~np.isin(codes, np.flatnonzero(list(map(is_missing, distinct))))
    own = np.full(trial_of_row.max(initial=-1) + 1, -1)
    for rows in map(np.flatnonzero, (is_filled, is_filled & wanted, is_value)):  # the later is preferred
        own[trial_of_row[rows]] = rows
    varies = (codes[is_value] != codes[own[trial_of_row[is_value]]]).any()
    return None if varies else own


def _taken(cells: "pd.Series[Any]", rows: Ints) -> "pd.Series[Any]":
    """The cells of these rows, and an empty one for −1. Whole numbers stay whole."""
    taken = cells.iloc[rows].reset_index(drop=True)
    if (rows >= 0).all():
        return taken
    if taken.dtype.kind == "f":
        return taken.where(rows >= 0)
    return taken.astype(object).where(rows >= 0, None)
