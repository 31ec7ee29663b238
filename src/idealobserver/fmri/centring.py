"""Whether each run gets a mean of its own, and which trials that mean is taken over.

Centring takes out a run's offset. But a test run is centred without its labels, so whatever makes its
stimuli unlike those of the training runs goes too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.fmri.roles import Roles
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# Runs are centred if the median one holds this share of the classes.
_LEAST_CLASS_SHARE = 0.8
# A class is left out of the runs' means if fewer than this share of the runs hold it. One that is lost only
# now and then does less harm by moving a few means than its trials do good in steadying them all.
_LEAST_RUN_SHARE = 0.7
# Runs' mean quantities differ by design if p is below this.
_BY_DESIGN = 0.001


class Centring(NamedTuple):
    """The choice, with the notes that state it."""

    centred: bool
    notes: list[str]


def cells_of(roles: Roles, rows: Ints) -> Ints:
    """Number these trials' combinations of run, task and ``within``, from 0 and in the order of the runs."""
    parts = (roles.run, roles.task, roles.within)
    codes = np.ravel_multi_index([each.codes[rows] for each in parts], [len(each.labels) for each in parts])
    return np.unique(codes, return_inverse=True)[1]


def for_classes(roles: Roles, rows: Ints, *, is_series: bool) -> Centring:
    """Centre if, in every task, most runs hold most of its classes. A series is z-scored already."""
    if roles.within_column is not None:
        return Centring(
            True, [f"Patterns were centred and permuted within each run and `{roles.within_column}`."]
        )
    if is_series or len(np.unique(roles.run.codes[rows])) == 1:
        return Centring(False, [])
    cells = cells_of(roles, rows)
    held = _held(roles, rows, cells)
    for task in np.unique(roles.task.codes[rows]):
        own = held[np.unique(cells[roles.task.codes[rows] == task])]
        if np.median(own.sum(axis=1)) < max(_LEAST_CLASS_SHARE * own.any(axis=0).sum(), 2):
            return Centring(
                False, ["Patterns were not centred within runs, because most runs lack too many classes."]
            )
    return Centring(True, ["Patterns were centred within runs."])


def for_quantities(roles: Roles, rows: Ints, terms: Floats) -> Centring:
    """Centre unless the runs differ in their labels. ``terms`` place the labels on a line or a circle."""
    cells = cells_of(roles, rows)
    df_between = cells.max() * terms.shape[1]
    df_within = (len(rows) - cells.max() - 1) * terms.shape[1]
    within = np.sum((terms - group_means(terms, cells)[cells]) ** 2)
    between = np.sum((terms - terms.mean(axis=0)) ** 2) - within
    if not df_between:
        runs_differ = False
    elif not df_within:
        runs_differ = True
    else:
        f = between / df_between / max(within / df_within, TINY)
        runs_differ = fdtrc(df_between, df_within, f) < _BY_DESIGN
    if runs_differ:
        return Centring(
            False, ["Patterns were not centred within runs, because the runs differ in their labels."]
        )
    return Centring(True, ["Patterns were centred within runs."])


def alone_in_cells(roles: Roles, rows: Ints) -> Bools:
    """The trials of cells with one label, of which centring leaves nothing."""
    cells = cells_of(roles, rows)
    is_alone: Bools = _held(roles, rows, cells).sum(axis=1)[cells] == 1
    if roles.within_column is not None and is_alone.mean() > 0.5:
        raise NotMeasurableError(
            "one class per cell",
            f"for {is_alone.sum():,} of {len(rows):,} trials, no other label occurs with the same run and "
            f"`{roles.within_column}`, so the label cannot be told from it. Name a coarser column with "
            f"{option('within')}, or give {option('within', 'none')}",
        )
    return is_alone


def reference_trials(roles: Roles, rows: Ints) -> tuple[Bools, list[str]]:
    """The trials that a cell's mean is taken over, and a note unless they are all.

    A class that only some runs or tasks hold would move their means, and so all their other classes.
    """
    cells = cells_of(roles, rows)
    states = roles.state.codes[rows]
    held = _held(roles, rows, cells)
    tasks = np.unique(roles.task.codes[rows], return_inverse=True)[1]
    in_every_task = _held(roles, rows, tasks).all(axis=0)
    reference = in_every_task & (held.mean(axis=0) >= _LEAST_RUN_SHARE)
    # A cell with fewer than two of those has only its own trials to go by.
    is_reference: Bools = reference[states] | ((held & reference).sum(axis=1) < 2)[cells]
    if is_reference.all():
        return is_reference, []
    names = [roles.state.labels[code] for code in np.unique(states[~is_reference])]
    return is_reference, [f"Left out of the runs' means, since some runs lack them: {listing(names)}."]


def _held(roles: Roles, rows: Ints, groups: Ints) -> Bools:
    """Which labels each group of these trials holds: shape (n_groups, n_labels)."""
    held = np.zeros((groups.max() + 1, len(roles.state.labels)), dtype=bool)
    held[groups, roles.state.codes[rows]] = True
    return held
