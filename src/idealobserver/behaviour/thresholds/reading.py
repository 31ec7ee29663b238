"""Tables of stimulus levels and outcomes, as trials or as counts."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key
from idealobserver.core.trials import Trials
from idealobserver.io.features import numbers
from idealobserver.io.labels import Filter, is_missing, read_correct, read_labels
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table

MOST_TRIALS = 20_000_000


def read_levels(
    source: Source,
    *,
    level: str,
    correct: str | None = None,
    response: str | None = None,
    n_trials: str | None = None,
    block: str | None = None,
    where: Mapping[str, Any] | None = None,
    positive: object = None,
) -> Trials:
    """Read the trials of a psychometric function.

    Parameters
    ----------
    source : path or DataFrame
    level : str
        The column of stimulus levels.
    correct, response : str
        One of them: the column that says whether a forced choice was right, or that of yes/no responses.
    n_trials : str, optional
        In a table of counts, each row's number of trials. The outcome's column then holds the number, or the
        proportion, that were correct or positive; or else one outcome that all the row's trials had.
    block : str, optional
        The column of sessions or runs, between which performance may vary. Rows of counts are blocks already.
    where, positive
        As in `read_trials`.

    Examples
    --------
    >>> counts = pd.DataFrame({"contrast": [0.1, 0.2], "right": [12, 19], "n": [20, 20]})
    >>> len(read_levels(counts, level="contrast", correct="right", n_trials="n"))
    40
    """
    if (outcome := correct or response) is None or (correct and (response or positive is not None)):
        raise InputError(
            "Name one column of outcomes: `--correct` for a forced choice, or `--response` for yes/no. "
            "`--positive` goes with the second."
        )
    table = read_table(source, numbers=[level, *([n_trials] if n_trials else [])])
    level, wanted = table.find(level, "level"), Filter(table, where)
    outcome = table.find(outcome, "correct" if correct else "response")
    total = None if n_trials is None else table.find(n_trials, "n_trials")
    if len({level, outcome, total}) < 3:
        raise InputError(
            "The level, the outcome and the number of trials need a column each. Check their names."
        )
    needed = wanted.passing & table.cells[outcome].notna().to_numpy()
    rows, sizes = np.arange(len(needed)), np.ones(len(needed), dtype=int)
    groups = None if block is None else table.cells[table.find(block, "block")].to_numpy()
    if total is not None:
        sizes = _sizes(table, total, needed)
        rows = rows.repeat(sizes)
    if total is not None and _holds_counts(table, outcome, needed, sizes):
        if positive is not None:
            raise InputError(f"Column `{outcome}` counts the positive responses. Leave out `--positive`.")
        within = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]
        counts = _counts(table, outcome, needed, sizes)[rows]
        responses = np.where(np.isnan(counts), np.nan, within < counts)
        positive = None if correct else 1
        groups = np.arange(len(sizes)) if groups is None else groups
    else:
        responses = (
            read_correct(table, outcome, needed)
            if correct
            else read_labels(table, outcome, needed, responses=True)[0]
        )[rows]
    trials = Trials(
        numbers(table, level, needed)[rows],
        names=[level],
        state=np.ones(len(rows)) if correct else None,
        response=responses,
        groups=None if groups is None else groups[rows],
        table=table.cells.iloc[rows],
        positive=positive,
    )
    trials.notes = tuple(table.notes)
    trials.source = {
        "table": table.file,
        "level": level,
        "response": outcome,
        "block": block,
        "where": wanted.values,
    }
    kept = wanted.apply(trials, rows)
    kept = kept.drop(pd.isna(np.asarray(kept.response)), f"empty {'outcome' if correct else 'response'}")
    if kept.groups is not None:
        kept = kept.drop(pd.isna(kept.groups), "empty block")
    return kept.drop(~np.isfinite(kept.features[:, 0]), "empty or infinite level").complete()


def _sizes(table: Table, column: str, needed: Bools) -> Ints:
    """Each row's trials. A row that is not needed, and has no valid number, counts as one dropped trial."""
    sizes = numbers(table, column, needed)
    valid = (sizes >= 0) & (sizes == np.round(sizes))
    if (wrong := needed & ~valid).any():
        raise InputError(
            f"Column `{column}` must hold whole numbers of trials, but row "
            f"{table.cells.index[wrong.argmax()] + 1} below the header does not. Correct it."
        )
    if sizes[valid].sum() > MOST_TRIALS:
        raise InputError(f"Column `{column}` sums to more than {MOST_TRIALS:,} trials. Check `--n-trials`.")
    return np.where(valid, sizes, 1).astype(int)


def _holds_counts(table: Table, column: str, needed: Bools, sizes: Ints) -> bool:
    """Whether a column counts successes. With words, or a usual pair of codes, a row is one outcome."""
    keys = {
        label_key(label)
        for label in encode(table.cells[column].to_numpy()[needed])[1]
        if not is_missing(label)
    }
    if any(isinstance(key, float) for key in keys) and not keys <= {0, 1} and keys not in ({-1, 1}, {1, 2}):
        return True
    if (sizes[needed] > 1).any():
        table.notes.append(f"All the trials of a row are taken to have had the outcome in `{column}`.")
    return False


def _counts(table: Table, column: str, needed: Bools, sizes: Ints) -> Floats:
    counts = numbers(table, column, needed)
    given = counts[needed & ~np.isnan(counts)]
    if (given != np.round(given)).any() and given.max() <= 1:
        table.notes.append(f"Column `{column}` is read as proportions.")
        counts = np.round(counts * sizes)
    elif sizes[needed].max() > 100 >= given.max() and (
        given.max() == 100 or re.search("pct|perc|%", column.lower())
    ):
        raise InputError(
            f"Column `{column}` seems to hold percentages. Divide it by 100, or give numbers of trials."
        )
    else:
        table.notes.append(f"Column `{column}` is read as numbers of trials.")
    if (wrong := needed & ((counts < 0) | (counts > sizes) | (np.abs(counts - np.round(counts)) > 0))).any():
        row = int(wrong.argmax())
        raise InputError(
            f"Row {table.cells.index[row] + 1} below the header has {counts[row]:g} in `{column}`, of "
            f"{sizes[row]:,} trials. Give whole numbers up to that, or proportions from 0 to 1, not "
            "percentages."
        )
    return counts
