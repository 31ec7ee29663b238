"""Trials without a response, which experiment programs score as errors.

Counted as errors, they raise a threshold: someone who does not answer cannot even guess.
"""

import re
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.columns import usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.io.expressions.syntax import as_operand
from idealobserver.io.features import as_numbers
from idealobserver.io.labels import is_missing
from idealobserver.io.long_files import parts_of
from idealobserver.io.tables.cells import MISSING
from idealobserver.io.where import PICKED_BY

_NO_RESPONSE = re.compile(r"none|timed?[ _-]?out|no[ _-]?resp(onse)?|too[ _-]?(slow|late)", re.IGNORECASE)
# Positive numbers with more distinct values than this may be response times, where 0 or −1 stands for none.
_MOST_CODES = 20
# The chance that any column's blanks are all errors by coincidence must be below this.
_COINCIDENCE = 0.01


def without_time_outs(trials: Trials, level: str | None = None) -> Trials:
    """Drop the trials that are blank in some column only where they are errors.

    The responses must be 1 for correct and 0 for incorrect, in a task where a guess can be right. Blanks in
    the column of the ``level``, or in one that the user picked trials by, are the user's own matter.

    Examples
    --------
    >>> keys = ["f", "j"] * 45 + [None] * 10
    >>> trials = Trials(np.ones(100), response=[1] * 75 + [0] * 25, table={"key": keys})
    >>> without_time_outs(trials).dropped.index.value_counts().to_dict()
    {'no response in key': 10}
    """
    exempt = [level, *trials.source.get(PICKED_BY, [])]
    is_open = np.ones(len(trials), dtype=bool)
    for name, cells in trials.table.items():
        if name in exempt:
            is_open &= ~_blanks(cells)

    is_error = (np.asarray(trials.response) == 0) & is_open
    if not is_error.any():
        return trials

    def only_on_some_errors(marked: Bools, errors: Bools) -> bool:
        n_marked = int(marked.sum())
        if not 0 < n_marked < errors.sum():  # a column of rewards is blank on every error
            return False
        by_coincidence = is_error.mean() ** n_marked * trials.table.shape[1]
        return bool(errors[marked].all() and by_coincidence < _COINCIDENCE)

    parts = cache(partial(parts_of, trials.table))
    time_outs = {}
    for name, cells in trials.table.items():
        all_blanks = _blanks(cells) & is_open
        for in_use in _rows_in_use(cells, parts):
            blanks = all_blanks & in_use
            if only_on_some_errors(blanks, is_error & in_use):
                _check_minority(str(name), cells[blanks], int((is_error & in_use).sum()))
                time_outs[str(name)] = blanks
                break

    remaining = np.ones(len(trials), dtype=bool)
    for name, blanks in time_outs.items():
        trials = _dropped(trials, blanks[remaining], f"no response in {name}")
        remaining &= ~blanks
    if time_outs:
        return trials

    # Key 0 may stand for no response, and so may the deadline among times. But a key can also be just wrong.
    trials = copy(trials)
    reports = set(usual_columns("report", trials.table.columns)) - set(exempt)
    for name, cells in trials.table.items():
        if name not in reports:
            continue
        marked = _commonest_only_on(is_error, cells)
        if only_on_some_errors(marked, is_error) and 2 * marked.sum() <= is_error.sum():
            trials.notes += (
                f"All {marked.sum():,} trials with `{cells[marked].iloc[0]}` in `{name}` are errors, and "
                f"count as such. If that stands for no response, leave them out with {option('where')}.",
            )
    return trials


def _rows_in_use(cells: "pd.Series[Any]", parts: Callable[[], Ints]) -> Iterator[Bools]:
    """The rows for which a column may have been meant: all, those of some files or blocks, or the filled."""
    yield np.ones(len(cells), dtype=bool)
    is_filled = cells.notna().to_numpy()
    if is_filled.any() and not is_filled.all():
        yield (np.bincount(parts(), is_filled) > 0)[parts()]
        yield is_filled  # PsychoPy writes `None` for no key, and nothing in other routines' rows


def _commonest_only_on(rows: Bools, cells: "pd.Series[Any]") -> Bools:
    """Where a column has the commonest of the values that only these rows have."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    counts = np.bincount(codes[rows], minlength=len(distinct))
    counts[codes[~rows]] = 0
    marked: Bools = (codes == counts.argmax()) & counts.any()
    return marked


def _blanks(cells: "pd.Series[Any]") -> Bools:
    """Empty cells, words for no response, and the one value that is not positive among response times."""
    if cells.dtype.kind in "biuf":
        blanks = cells.isna().to_numpy()
        values = as_numbers(cells)
    else:
        codes, distinct = pd.factorize(cells)
        is_word = [label in MISSING or bool(_NO_RESPONSE.fullmatch(str(label))) for label in distinct]
        blanks = np.array([*is_word, True])[codes]
        values = np.append(as_numbers(pd.Series(distinct, dtype=object)), np.nan)[codes]
    is_code = values <= 0
    if is_code.any() and np.ptp(values[is_code]) == 0 and len(pd.unique(values[values > 0])) > _MOST_CODES:
        return blanks | is_code
    return blanks


def _check_minority(name: str, blanks: "pd.Series[Any]", n_errors: int) -> None:
    """If most errors have no response, not answering may be how this task is failed."""
    if 2 * len(blanks) <= n_errors:
        return
    column = as_operand(name)
    mark = blanks.iloc[0]
    is_empty = pd.isna(mark) or is_missing(mark)
    is_blank = f"empty({column})" if is_empty else f"{column} == {str(mark)!r}"
    raise InputError(
        f"{len(blanks):,} of the {n_errors:,} errors have no response in `{name}`, and no correct trial "
        f"lacks one. If they are time-outs, leave them out with {option('where', f'not {is_blank}')}. If "
        f"they are errors, keep them with {option('where', f'{is_blank} or not {is_blank}')}."
    )


def _dropped(trials: Trials, unanswered: Bools, reason: str) -> Trials:
    """Drop trials, and forget their responses, which the next trial's history would otherwise weigh."""
    kept = copy(trials.drop(unanswered, reason))
    if kept.timeline is not None and kept.timeline.response is not None:
        rows = np.arange(len(trials)) if trials.timeline is None else trials.timeline.rows
        responses = kept.timeline.response.astype(float)
        responses[rows[unanswered]] = np.nan
        kept.timeline = replace(kept.timeline, response=responses)
    return kept
