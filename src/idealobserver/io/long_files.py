"""Recognising a table with one row per sample, whose rows would be counted as trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.core.trials import Trials

# The key, in the trials' source, of what a row was, where one may have stood for several trials.
ROWS = "rows"
# With two rows per trial, half of all rows repeat the number of the row before.
_MOST_REPEATS = 1 / 3
# Trial numbers also repeat where runs are interleaved, but responses then agree little beyond chance. This
# is Cohen's κ.
_MOST_AGREEMENT = 0.5
# Rows of one number that lie apart may be passes through the same stimuli, and agree well. Only samples of
# one trial always agree, although their features differ.
_ALWAYS = 0.99
# Fewer pairs of rows than this could agree by chance.
_FEWEST_PAIRS = 20


def check_rows_are_trials(trials: Trials, within: Sequence[str]) -> None:
    """Refuse trials that are samples: rows that share a trial's number, and its response.

    Numbers may start anew in the columns ``within``, and in those of participants, sessions, blocks or files.
    """
    is_from_table = "table" in trials.source
    stands_for_several = trials.source.get(ROWS, "trials") != "trials"
    if trials.response is None or not is_from_table or stands_for_several:
        return
    names = list(map(str, trials.table.columns))
    named = [column for name in within for column in matching(name, names)]
    column = repeated_trial_numbers(trials.table, trials.coded("response").codes, named, trials.features)
    if column is not None:
        raise InputError(
            f"Rows that share a number in `{column}` share their response too, so they are samples of one "
            f"trial, and would be counted as many. Name the columns that tell a trial's rows apart with "
            f"{option('position')}. If each row is a trial, name the column in which the numbers start anew "
            f"with {option('block')}."
        )


def repeated_trial_numbers(
    cells: pd.DataFrame, responses: Ints, within: Sequence[str] = (), features: Any = None
) -> str | None:
    """The column of trial numbers that shows these rows to be samples, if there is one."""
    usual = usual_columns("trial", cells.columns)
    for column in [*usual, *usual_columns("trial count", cells.columns)]:
        parts = parts_of(cells, within)
        numbers = pd.factorize(first_named(cells, column))[0]
        if column in usual:
            before = row_before(parts)
            repeats = np.flatnonzero((before >= 0) & (numbers >= 0) & (numbers == numbers[before]))
            if _agreement(responses, repeats, before[repeats]) > _MOST_AGREEMENT:
                return column
        elif numbers.max(initial=0) < _FEWEST_PAIRS:
            continue

        # `melt` and `gather` list all trials at one position, and then all at the next. And a number may be
        # typed on a trial's first row alone.
        if (numbers < 0).any():
            numbers = pd.factorize(first_named(cells, column).ffill())[0]
        before = row_before(combined(len(cells), parts, numbers))
        repeats = np.flatnonzero((before >= 0) & (numbers >= 0))
        if _agreement(responses, repeats, before[repeats]) > _ALWAYS:
            first = repeats[:_FEWEST_PAIRS]
            if features is None or (features[first] != features[before[first]]).any():
                return column
    return None


def _agreement(responses: Ints, rows: Ints, others: Ints) -> float:
    """Cohen's κ between the responses of pairs of rows, or 0 if they are too few to matter."""
    if len(rows) <= _MOST_REPEATS * len(responses) or len(rows) < _FEWEST_PAIRS:
        return 0.0
    shares = np.bincount(responses + 1) / len(responses)
    by_chance = float(shares @ shares)
    observed = float(np.mean(responses[rows] == responses[others]))
    return (observed - by_chance) / (1 - by_chance) if by_chance < 1 else 0.0


def row_before(groups: Ints) -> Ints:
    """The index of the last earlier row of each row's group, or −1."""
    order = np.argsort(groups, kind="stable")
    before = np.full(len(groups), -1)
    same_group = groups[order[1:]] == groups[order[:-1]]
    before[order[1:][same_group]] = order[:-1][same_group]
    return before


def parts_of(cells: pd.DataFrame, within: Sequence[str] = ()) -> Ints:
    """Number each row's participant, session, block and file, in which trial numbers usually start anew."""
    roles = ("participant", "session", "block", "source")
    usual = [column for role in roles for column in usual_columns(role, cells.columns)]
    return combined(len(cells), *(first_named(cells, name) for name in dict.fromkeys([*usual, *within])))


def first_named(cells: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """The first column of this name, which others may share."""
    return cells.iloc[:, list(map(str, cells.columns)).index(name)]
