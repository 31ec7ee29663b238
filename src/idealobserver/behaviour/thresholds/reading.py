"""Tables of stimulus levels and outcomes, as trials or as counts."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.labels import label_key
from idealobserver.core.options import option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.features import numbers
from idealobserver.io.labels import decoded, is_missing, read_choices, read_correct
from idealobserver.io.long_files import ROWS
from idealobserver.io.roles import Role, TrialTable
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# What a row is: a trial, a count of successes among some trials, or a number of trials with one outcome.
Rows: TypeAlias = Literal["trials", "counts", "frequencies"]

# The key, in the trials' source, of whether the outcomes were read from `correct`.
SCORED = "from_correctness"
# A row of counts is expanded to its trials, which must fit in memory.
MOST_TRIALS = 20_000_000
MISSING_LEVEL = "empty or infinite level"


def read_levels(
    source: Source,
    *,
    level: str,
    correct: str | None = None,
    response: str | None = None,
    n_trials: str | None = None,
    block: str | None = None,
    derive: Derive = None,
    where: Where = None,
    position: str | Sequence[str] | None = None,
    positive: object = None,
) -> Trials:
    """Read the trials of a psychometric function.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
        A table with one row per trial, or one row of counts per level.
    level : str
        The column of stimulus levels.
    correct, response : str
        One of them: the column that says whether a forced choice was right, or that of yes/no responses.
    n_trials : str, optional
        In a table of counts, each row's number of trials. The outcome's column then holds the number, or the
        proportion, that were correct or positive; or else one outcome that all the row's trials had.
    block : str, optional
        The column of sessions, runs or interleaved tracks. Rows of counts are blocks already.
    derive, where, position, positive
        As in `read_trials`.

    Returns
    -------
    Trials
        One per trial, also where the table held counts. Their one feature is the level.

    See Also
    --------
    threshold : Fit a curve to them.

    Examples
    --------
    >>> counts = pd.DataFrame({"contrast": [0.1, 0.2], "right": [12, 19], "n": [20, 20]})
    >>> len(read_levels(counts, level="contrast", correct="right", n_trials="n"))
    40
    """
    if not (correct or response) or (correct and (response or positive is not None)):
        raise InputError(
            f"Name one column of outcomes: {option('correct')} for a forced choice, or {option('response')} "
            f"for yes/no. {option('positive')} goes with the second."
        )
    roles = {
        "level": Role(level, "level"),
        "response": Role(correct, "correct") if correct else Role(response, "response"),
        "block": Role(block, "block"),
    }
    rows = TrialTable(
        source,
        roles,
        derive=derive,
        where=where,
        position=position,
        numeric=[level, *as_names(n_trials)],
        by_number=True,
    )
    table = rows.table
    level = rows.columns["level"]
    outcome = rows.columns["response"]
    total = None if n_trials is None else table.find(n_trials, "n_trials")
    if len({level, outcome, total}) < 3:
        raise InputError(
            "The level, the outcome and the number of trials need a column each. Check their names."
        )

    needed = rows.wanted & table.cells[outcome].notna().to_numpy()
    sizes = np.ones(len(rows), dtype=int) if total is None else _sizes(table, total, needed)
    row_of_trial = np.arange(len(rows)).repeat(sizes)
    groups = None if block is None else table.cells[rows.columns["block"]].to_numpy()[row_of_trial]
    responses: Labels
    kind: Rows = "frequencies" if (sizes[needed] > 1).any() else "trials"
    if total is not None and _holds_counts(table, outcome, needed, sizes):
        if positive is not None:
            raise InputError(
                f"Column `{outcome}` counts the positive responses. Leave out {option('positive')}."
            )
        kind = "counts"
        responses = _as_outcomes(_counts(table, outcome, needed, sizes), sizes)
        if not correct:
            positive = 1
        if groups is None:
            groups = row_of_trial
    elif correct:
        responses = read_correct(table, outcome, needed)[row_of_trial]
    else:
        responses = decoded(read_choices(table, outcome, needed))[row_of_trial]

    trials = rows.trials(
        numbers(table, level, needed)[row_of_trial],
        rows=row_of_trial,
        names=[level],
        state=np.ones(len(row_of_trial)) if correct else None,
        response=responses,
        groups=groups,
        positive=positive,
        source={"block": rows.columns.get("block"), ROWS: kind, SCORED: bool(correct)},
    )
    trials = trials.drop(
        pd.isna(np.asarray(trials.response)), empty_cell("outcome" if correct else "response")
    )
    if trials.groups is not None:
        trials = trials.drop(pd.isna(trials.groups), empty_cell("block"))
    return trials.drop(~np.isfinite(trials.features[:, 0]), MISSING_LEVEL)


def _sizes(table: Table, column: str, needed: Bools) -> Ints:
    """Each row's trials. A row that is not needed, and has no valid number, counts as one dropped trial."""
    sizes = numbers(table, column, needed)
    valid = (sizes >= 0) & (sizes == np.round(sizes))
    wrong = needed & ~valid
    if wrong.any():
        raise InputError(
            f"Column `{column}` must hold whole numbers of trials, but row "
            f"{table.cells.index[wrong.argmax()] + 1} below the header does not. Correct it."
        )
    if sizes[valid].sum() > MOST_TRIALS:
        raise InputError(
            f"Column `{column}` sums to more than {MOST_TRIALS:,} trials. Check {option('n_trials')}."
        )
    return np.where(valid, sizes, 1).astype(int)


def _holds_counts(table: Table, column: str, needed: Bools, sizes: Ints) -> bool:
    """Whether a column counts successes. With words, or a usual pair of codes, a row is one outcome."""
    labels = table.encoded(column).of_rows(needed).labels
    keys = {label_key(label) for label in labels if not is_missing(label)}
    has_numbers = any(isinstance(key, float) for key in keys)
    is_pair_of_codes = keys <= {0, 1} or keys in ({-1, 1}, {1, 2})
    if has_numbers and not is_pair_of_codes:
        return True
    if (sizes[needed] > 1).any():
        table.notes.append(f"All the trials of a row are taken to have had the outcome in `{column}`.")
    return False


def _counts(table: Table, column: str, needed: Bools, sizes: Ints) -> Floats:
    """Each row's number of successes, from numbers or proportions. NaN where the cell is empty."""
    counts = numbers(table, column, needed)
    given = counts[needed & ~np.isnan(counts)]
    largest = given.max()
    # In smaller rows a percentage usually exceeds the row's size, and is refused below.
    could_be_percentages = largest <= 100 < sizes[needed].max()
    if largest <= 1 and (given != np.round(given)).any():
        table.notes.append(f"Column `{column}` is read as proportions.")
        counts = np.round(counts * sizes)
    elif could_be_percentages and (largest == 100 or re.search("pct|perc|%", column.lower())):
        raise InputError(
            f"Column `{column}` seems to hold percentages. Divide it by 100, or give numbers of trials."
        )
    else:
        table.notes.append(f"Column `{column}` is read as numbers of trials.")

    is_fraction = np.abs(counts - np.round(counts)) > 0  # `!=` would also hold for NaN
    wrong = needed & ((counts < 0) | (counts > sizes) | is_fraction)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"Row {table.cells.index[row] + 1} below the header has {counts[row]:g} in `{column}`, of "
            f"{sizes[row]:,} trials. Give whole numbers up to that, or proportions from 0 to 1, not "
            "percentages."
        )
    return counts


def _as_outcomes(counts: Floats, sizes: Ints) -> Floats:
    """One outcome per trial: 1 for the first ``counts`` trials of each row, and 0 for the rest."""
    first_of_row = np.cumsum(sizes) - sizes
    index_in_row = np.arange(sizes.sum()) - first_of_row.repeat(sizes)
    counts = counts.repeat(sizes)
    return np.where(np.isnan(counts), np.nan, index_in_row < counts)
