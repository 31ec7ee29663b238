"""Tables of single-cue and combined trials: reading them, and sharing single-cue trials among groups."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.trials import Trials
from idealobserver.cues.conflict import cue_values
from idealobserver.io.features import numbers, select
from idealobserver.io.labels import Filter, is_missing, read_responses
from idealobserver.io.tables.reading import Source, read_table


def read_cues(
    source: Source,
    *,
    cues: str | Sequence[str],
    response: str,
    where: Mapping[str, Any] | None = None,
    positive: object = None,
) -> Trials:
    """Read a table with one row a trial and one column a cue, whose cell is empty where the cue was absent.

    The arguments are as in `read_trials`. Responses are two labels, or numbers.

    Examples
    --------
    >>> table = pd.DataFrame({"seen": [1, None, 2], "felt": [None, -1, 3], "key": ["R", "L", "R"]})
    >>> read_cues(table, cues=["seen", "felt"], response="key").shown.sum(axis=1).tolist()
    [1, 1, 2]
    """
    table = read_table(source, numbers=as_names(cues))
    column = table.find(response, "response")
    names = select(as_names(cues), [table], reserved={column}, given_as="cues")
    if not names:
        raise InputError("No cues were named. Give two columns or more with `--cues`.")
    wanted = Filter(table, where)
    responses = read_responses(table, column, wanted.passing)
    values = np.column_stack([numbers(table, name, wanted.passing & pd.notna(responses)) for name in names])
    conditions = table.cells.loc[:, ~table.cells.columns.isin(names)].copy()
    trials = Trials(values, names=names, response=responses, table=conditions, positive=positive)
    trials.notes = tuple(table.notes)
    trials.source = {"table": table.file, "response": column, "where": wanted.values}
    return with_absent_cues(wanted.apply(trials)).complete()


def with_absent_cues(trials: Trials) -> Trials:
    """Mark empty cues as not shown, and drop the trials that show none."""
    values, marked = cue_values(trials), copy(trials)
    marked.shown = ~np.isnan(values)
    marked.features, marked.versus, marked.state = np.where(marked.shown, values, 0), None, None
    return marked.drop(marked.shown.sum(axis=1) == 0, "no cue shown")


def share_single_cues(trials: Trials, by: list[str]) -> Trials:
    """Repeat a single-cue trial in every group that it matches, where some of its ``by`` cells are empty.

    R's ``NA`` and its like count as empty there, unless a combined trial has that label too.
    """
    assert trials.shown is not None
    labels, single = trials.table[by].astype(object), trials.shown.sum(axis=1) == 1
    for name in by:
        blanks = {label for label in labels[name].unique() if is_missing(label)}
        blanks -= set(labels.loc[~single, name])
        labels[name] = labels[name].mask(labels[name].isin(blanks), None)
    empty = labels.isna()
    groups, wanting = labels[~empty.any(axis=1)].drop_duplicates(), empty.any(axis=1) & single
    if not wanting.any():
        return trials
    copies = []
    for _, alike in labels[wanting].groupby([empty[name] for name in by]):
        known = alike.dropna(axis=1)
        keys = list(known.columns)
        rows = known.assign(**{"": alike.index})
        copies.append(rows.merge(groups, on=keys) if keys else rows.merge(groups, how="cross"))
    served = pd.concat(copies).set_index("")[by]
    every = pd.concat([labels[~labels.index.isin(served.index)], served]).sort_index(kind="stable")
    shared = trials.take(every.index.to_numpy())
    shared.table[by] = every.to_numpy()
    return shared
