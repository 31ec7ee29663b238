"""Tables that begin with group columns: splitting them, stacking them and putting their rows into words."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.labels import Coded, encode
from idealobserver.core.serial import plain
from idealobserver.core.wording import counted

# A group's label in each of the group columns, as in ("S1", 2). An empty cell is None.
GroupKey: TypeAlias = tuple[Any, ...]

# A summary is read on one screen. The tables hold the other groups.
MOST_LINES = 12


def split_table(table: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[GroupKey, Ints]]:
    """Give each combination of labels in these columns, in sort order, with its rows' positions."""
    if not by:
        yield (), np.arange(len(table))
        return
    if not len(table):
        return
    columns = [_encoded(table[name]) for name in by]
    codes = np.array([column.codes for column in columns])  # (n_columns, n_rows)
    labels = [[*column.labels, None] for column in columns]  # the last serves the code −1
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
    for rows in np.split(order, starts):
        key = tuple(own[code] for own, code in zip(labels, codes[:, rows[0]], strict=True))
        yield key, rows


def _encoded(column: "pd.Series[Any]") -> Coded:
    # As NumPy's own types, dates and durations would become counts of nanoseconds.
    is_time = column.dtype.kind in "mM"
    return encode(column.to_numpy(object if is_time else None))


def stacked(by: Sequence[str], keys: Sequence[GroupKey], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join the groups' tables, with each one's labels in the leading columns."""
    filled = [table for table in tables if len(table)]
    joined = pd.concat(filled or tables[:1], ignore_index=True)
    row_keys = [key for key, table in zip(keys, tables, strict=True) for _ in range(len(table))]
    for position, name in enumerate(by):
        labels = [plain(key[position]) for key in row_keys]
        # Beside an empty cell, pandas would turn whole numbers into floats.
        joined.insert(position, name, pd.Series(labels, dtype=object if None in labels else None))
    return joined


def dropped_table(reasons: "pd.Index[Any]") -> pd.DataFrame:
    """Count dropped trials by their reason."""
    names, counts = np.unique(reasons.to_numpy(dtype=object), return_counts=True)
    return pd.DataFrame({"reason": pd.Series(names, dtype=str), "n_trials": counts})


def group_name(by: Sequence[str], labels: Sequence[Any]) -> str:
    """Name a group in prose, as in ``subject S1, session 2``."""
    return ", ".join(f"{name} {label}" for name, label in zip(by, labels, strict=True))


def group_lines(table: pd.DataFrame, by: Sequence[str], describe: Callable[[pd.DataFrame], str]) -> list[str]:
    """A summary's line for each of the first few groups, from their rows of a table."""
    groups = list(split_table(table, by))
    lines = []
    for key, rows in groups[:MOST_LINES]:
        name = group_name(by, key) or "Fit"
        lines.append(f"{name}: {describe(table.iloc[rows])}")
    if len(groups) > MOST_LINES:
        lines.append(f"The tables hold all {len(groups):,} groups.")
    return lines


def trials_line(n_trials: int, dropped: pd.DataFrame) -> str:
    """Say how many trials were analysed, and how many were dropped and why."""
    analysed = f"{counted(n_trials, 'trial')} analysed"
    reasons = dropped.groupby("reason")["n_trials"].sum()
    if reasons.empty:
        return f"{analysed}, none dropped."
    detail = "; ".join(f"{reason}: {number:,}" for reason, number in reasons.items())
    return f"{analysed}, {reasons.sum():,} dropped ({detail})."
