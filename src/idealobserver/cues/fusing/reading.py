"""Tables of single-cue and combined trials: reading them, and sharing single-cue trials among groups."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools
from idealobserver.core.columns import as_names, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.cues.conflict import cue_values
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.features import as_numbers, select
from idealobserver.io.labels import is_missing, read_responses
from idealobserver.io.roles import Role, TrialTable
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

NO_CUE = "no cue shown"


def read_cues(
    source: Source,
    *,
    cues: str | Sequence[str],
    response: str,
    conditions: str | Sequence[str] | None = None,
    derive: Derive = None,
    where: Where = None,
    position: str | Sequence[str] | None = None,
    positive: object = None,
) -> Trials:
    """Read a table with one row per trial and one column per cue, which is empty where the cue was absent.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
        The table. Several files are stacked.
    cues : str or sequence of str
        Names or shell patterns of the cues' columns.
    response : str
        The column of responses: two labels, or numbers.
    conditions, derive, where, position, positive
        As in `read_trials`. A single-cue trial whose cell in a condition is empty is kept, since it serves
        every level of that condition.

    Returns
    -------
    Trials
        With one feature per cue, which is NaN where the cue was absent.

    See Also
    --------
    fuse : Analyse these trials.

    Examples
    --------
    Two trials with one cue, and one with both:

    >>> table = pd.DataFrame({"seen": [1, None, 2], "felt": [None, -1, 3], "key": ["R", "L", "R"]})
    >>> read_cues(table, cues=["seen", "felt"], response="key").shown.sum(axis=1).tolist()
    [1, 1, 2]
    """
    roles = {"response": Role(response, "response", read_responses, essential=True)}
    rows = TrialTable(
        source,
        roles,
        derive=derive,
        where=where,
        position=position,
        numeric=as_names(cues),
        conditions=as_names(conditions),
        by_number=True,
        for_all=partial(_serve_all, as_names(cues), response, as_names(conditions)),
    )
    names = rows.select(as_names(cues), "cues")
    if not names:
        raise InputError(f"No cues were named. Give two columns or more with {option('cues')}.")
    values = np.column_stack([rows.numbers(name) for name in names])
    trials = rows.trials(values, names=names, without=names, positive=positive)
    return with_absent_cues(trials).complete()


def _serve_all(cues: list[str], response: str, conditions: list[str], table: Table, column: str) -> Bools:
    """The single-cue rows without a label in this column. No trial serves several participants."""
    reserved = [table.find(response, "response")]
    names = select(
        cues, [replace(table, notes=[])], reserved=reserved, given_as="cues", conditions=conditions
    )
    if column in [*names, *reserved] or usual_columns("participant", [column]):
        return np.zeros(len(table.cells), dtype=bool)
    n_shown = np.sum([~np.isnan(as_numbers(table.cells[name])) for name in names], axis=0)
    labels = _without_blanks(table.cells[column], n_shown > 1)
    return np.asarray(labels.isna() & (n_shown == 1))


def _without_blanks(labels: "pd.Series[Any]", is_combined: Bools) -> "pd.Series[Any]":
    """R's ``NA`` and its like as empty cells, unless a combined trial has that label too."""
    blanks = {label for label in labels.unique() if is_missing(label)} - set(labels[is_combined])
    return labels.astype(object).mask(labels.isin(blanks), None)


def with_absent_cues(trials: Trials) -> Trials:
    """Mark empty cues as not shown, and drop the trials that show none."""
    values = cue_values(trials)
    shown = ~np.isnan(values)
    marked = copy(trials)
    marked.shown = shown
    marked.features = np.where(shown, values, 0)
    marked.versus = None
    marked.state = None
    return marked.drop(shown.sum(axis=1) == 0, NO_CUE)


def share_single_cues(trials: Trials, by: list[str]) -> Trials:
    """Repeat a single-cue trial in every group that it matches, where some of its ``by`` cells are empty."""
    assert trials.shown is not None
    single = trials.shown.sum(axis=1) == 1
    labels = pd.DataFrame({name: _without_blanks(trials.table[name], ~single) for name in by})
    empty = labels.isna()
    to_share = empty.any(axis=1) & single
    if not to_share.any():
        return trials

    groups = labels[~empty.any(axis=1)].drop_duplicates()
    same_cells_empty = labels[to_share].groupby([empty[name] for name in by])
    copies = pd.concat([_in_matching_groups(alike, groups) for _, alike in same_cells_empty])[by]
    others = labels[~labels.index.isin(copies.index)]
    every = pd.concat([others, copies]).sort_index(kind="stable")
    shared = trials.take(every.index.to_numpy())
    shared.table[by] = every.to_numpy()
    blanks = {name: set(trials.table[name][empty[name]].dropna()) for name in by}
    shared.dropped = trials.dropped.mask(trials.dropped.isin(blanks))  # or they would make a group
    return shared


def _in_matching_groups(labels: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """For each trial, the groups that agree with the labels that it has. The index is the trial's."""
    known = labels.dropna(axis=1)
    keys = list(known.columns)
    trial = ""  # a name that no condition has
    rows = known.assign(**{trial: labels.index})
    matched = rows.merge(groups, on=keys) if keys else rows.merge(groups, how="cross")
    return matched.set_index(trial)
