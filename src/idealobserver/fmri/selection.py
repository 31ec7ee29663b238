"""From trials to what is decoded: the rows, their blocks and classes, and how they are centred."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints, Labels, blocks
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.group_tables import dropped_table
from idealobserver.core.labels import Coded, matches
from idealobserver.core.options import on_command_line, option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.blocks import find_blocks, resemble_neighbours
from idealobserver.fmri.centring import (
    alone_in_cells,
    cells_of,
    for_classes,
    for_quantities,
    reference_trials,
)
from idealobserver.fmri.layout import MOST_CONDITIONS, Layout
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.reading.labelling import is_rest
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Roles, Selection, find_roles, label_code

# Decoding holds trials × trials matrices, which at this size take 3.2 GB each.
MOST_TRIALS = 20_000
# Rows are searched for a known voxel in copies of this many values.
_VALUES_AT_ONCE = 2**20
_REST = "rest"


@dataclass(frozen=True)
class Selected:
    """Trials ready for decoding. ``classes`` are to be told apart; other conditions lend their noise.

    ``resting`` are the volumes of rest in a series.
    """

    patterns: Patterns
    layout: Layout
    classes: list[int]
    roles: Roles
    resting: Ints
    dropped: "pd.Index[Any]"
    notes: list[str]

    def with_rest(self) -> "Selected":
        """With rest as one more condition that lends its noise.

        A volume of rest is trained on when the trial before it in its run is, or else the one after it.
        """
        rows = self.patterns.rows
        runs = self.roles.run.codes
        n_earlier = np.searchsorted(rows, self.resting)
        after = np.minimum(n_earlier, len(rows) - 1)
        before = np.maximum(n_earlier - 1, 0)
        beside = np.where(runs[rows[before]] == runs[self.resting], before, after)
        usable = np.flatnonzero(runs[rows[beside]] == runs[self.resting])
        # More volumes of rest than of all else would add much time, and little accuracy.
        n_lent = min(len(usable), len(rows), MOST_TRIALS - len(rows))
        lent = usable[np.linspace(0, len(usable) - 1, n_lent).astype(int)]
        layout = replace(self.layout, rest_beside=self.layout.block_of[beside[lent]])
        return replace(self, patterns=self.patterns.followed_by(self.resting[lent]), layout=layout)

    @property
    def class_names(self) -> list[str]:
        """The labels of the classes."""
        return [str(self.layout.condition_names[code]) for code in self.classes]

    @property
    def labels_may_drift(self) -> bool:
        """Whether the labels are responses on single trials, and so are in no random order."""
        return self.roles.within_column is not None and not self.layout.has_long_blocks

    def tables(self) -> dict[str, pd.DataFrame]:
        """``classes`` and ``dropped``."""
        layout = self.layout
        rows = []
        for task, code in np.unique([layout.task, layout.condition], axis=1).T:
            own = (layout.condition == code) & (layout.task == task)
            rows.append(
                {
                    **layout.task_cell(task),
                    "label": str(layout.condition_names[code]),
                    "decoded": code in self.classes,
                    "n_trials": int(layout.lengths[own].sum()),
                    "n_blocks": int(own.sum()),
                    "n_runs": len(set(layout.run[own])),
                }
            )
        return {"classes": pd.DataFrame(rows), "dropped": dropped_table(self.dropped)}

    def trial_columns(self, trials: Trials) -> dict[str, Labels]:
        """Each decoded row's ``trial``, which is its row in the input, and its ``run``."""
        rows = self.patterns.rows[: len(self.layout.block_of)]
        return {
            "trial": rows if trials.timeline is None else trials.timeline.rows[rows],
            "run": np.ones(len(rows), dtype=int) if trials.groups is None else trials.groups[rows],
        }

    def settings(self) -> dict[str, Any]:
        """The facts that a methods paragraph needs."""
        return {
            "single_run": self.layout.single_run,
            "centred": self.layout.centred,
            "within": self.roles.within_column,
            "rest_lends_noise": bool(len(self.layout.rest_beside)),
        }


def select(
    trials: Trials, choice: Selection, *, seed: int, placed: Callable[[Labels], Floats] | None = None
) -> Selected:
    """Leave out rest and unusable trials and voxels, and find the design of what remains.

    Labels that are not classes need not recur. They come with ``placed``, which gives their coordinates on a
    line or a circle.
    """
    if not isinstance(trials, Trials) or trials.state is None:
        raise InputError(
            "Give trials with a state: `read_scans(...)`, or `ido.Trials(X, state=y, groups=runs)`."
        )
    roles = find_roles(trials, choice)
    names = roles.state.labels
    wanted = {label_code(name, names, "classes") for name in choice.classes}
    resting = _rest_codes(trials, names, choice)
    is_series = isinstance(trials, Scans) and trials.cleaned

    reasons = _reasons_to_drop(trials, roles, resting - wanted)
    rows = np.flatnonzero(pd.isna(reasons))
    present = np.unique(roles.state.codes[rows]).tolist()
    classes = sorted(wanted or present)
    class_names = [names[code] for code in classes]
    _check_sizes(len(rows), 0 if placed else len(present), class_names)
    if is_series:
        _check_runs_vary(roles)

    if placed:
        centred, notes = for_quantities(roles, rows, placed(np.asarray(trials.state)[rows]))
    else:
        centred, notes = for_classes(roles, rows, is_series=is_series)
    if centred:
        cell = "its run" if roles.within_column is None else f"its run and {roles.within_column}"
        reasons[rows[alone_in_cells(roles, rows)]] = f"only class in {cell}"
        rows = np.flatnonzero(pd.isna(reasons))
    cells = cells_of(roles, rows)
    patterns = Patterns(trials.features, rows, np.arange(len(trials.names)), cells * centred)
    if centred and not placed:
        reference, reference_notes = reference_trials(roles, rows)
        patterns = replace(patterns, reference=reference)
        notes += reference_notes
    patterns, voxel_notes = _usable(patterns)

    is_in_order = is_series or choice.block is not None
    # Quantities and responses may drift, which their tests allow for.
    if placed:
        is_in_order |= resemble_neighbours(placed(np.asarray(trials.state)[rows]), cells)
    elif roles.within_column is not None:
        is_in_order |= resemble_neighbours(np.eye(len(names))[roles.state.codes[rows]], cells)
    block_of, block_notes = find_blocks(roles, patterns, cells, is_in_order=is_in_order, seed=seed)
    layout = _layout(trials, roles, rows, block_of, cells, centred=centred)
    if not placed:
        layout.check_classes(classes, held_out=not roles.has_training_set)
    if layout.single_run:
        runs = option("run") if on_command_line() else f"{option('run')} (in `Trials`, `groups`)"
        notes.append(
            f"There is one run, so stretches of it are held out. If there were more, name them with {runs}."
        )
    takes_all_classes = not wanted and not placed
    if is_series and takes_all_classes and len(classes) > 2 and matches(0, class_names):
        notes.append(f"The label 0 is decoded as a class. If it means rest, add {option('rest', [0])}.")
    lends_noise = (reasons == _REST) & (is_series and not centred)
    dropped = pd.Index([*trials.dropped.index, *reasons[pd.notna(reasons)]])
    notes = [*roles.notes, *block_notes, *notes, *voxel_notes]
    return Selected(patterns, layout, classes, roles, np.flatnonzero(lends_noise), dropped, notes)


def _rest_codes(trials: Trials, names: list[Any], choice: Selection) -> set[int]:
    """The labels that mean rest: those that the user named, the usual ones, and those the reader found."""
    codes = {label_code(name, names, "rest") for name in choice.rest}
    codes |= {code for code, name in enumerate(names) if isinstance(name, str) and is_rest(name)}
    codes |= {code for code, name in enumerate(names) if name in trials.source.get("rest_labels", [])}
    return codes


def _reasons_to_drop(trials: Trials, roles: Roles, resting: set[int]) -> Any:
    """Why each trial is left out, or None. Of several reasons, the last below is given."""
    reasons = np.full(len(trials), None, dtype=object)
    reasons[_empty_rows(trials.features)] = empty_cell("pattern")
    if roles.block is not None:
        reasons[roles.block.codes < 0] = empty_cell("block")
    reasons[roles.within.codes < 0] = empty_cell(str(roles.within_column))
    without_task = "neither trained on nor tested" if roles.has_training_set else empty_cell("task")
    reasons[roles.task.codes < 0] = without_task
    reasons[roles.run.codes < 0] = empty_cell("run")
    reasons[roles.state.codes < 0] = empty_cell("label")
    reasons[np.isin(roles.state.codes, list(resting))] = _REST
    return reasons


def _empty_rows(values: Floats) -> Bools:
    """Trials without one known voxel. A trial whose first voxel is known need not be looked at."""
    empty = ~np.isfinite(values[:, 0])
    suspects = np.flatnonzero(empty)
    for part in blocks(len(suspects), _VALUES_AT_ONCE // values.shape[1]):
        empty[suspects[part]] = ~np.isfinite(values[suspects[part]]).any(axis=1)
    return empty


def _check_sizes(n_trials: int, n_conditions: int, class_names: list[Any]) -> None:
    if n_trials > MOST_TRIALS:
        raise InputError(
            f"There are {n_trials:,} trials, and the limit is {MOST_TRIALS:,}. Decode subjects separately."
        )
    if n_conditions > MOST_CONDITIONS:
        raise InputError(
            f"There are {n_conditions:,} labels, and the limit is {MOST_CONDITIONS}. Check their column "
            f"({option('label')}). Angles and other quantities need {option('label_type')}."
        )
    if len(class_names) < 2:
        raise NotMeasurableError(
            "one class only",
            f"decoding needs two, and has {listing(class_names) or 'none'}. "
            f"Check {option('label')} and {option('classes')}",
        )


def _check_runs_vary(roles: Roles) -> None:
    """Refuse z-scored runs that each hold one label. Rest counts as a label."""
    runs = roles.run.codes
    n_cells = np.unique([runs, roles.state.codes], axis=1).shape[1]
    if n_cells == runs.max() + 1:
        raise NotMeasurableError(
            "one label a run, and no rest",
            "z-scoring within runs takes out every difference between the classes. If the runs can be "
            f"compared as they are, use {option('design', 'estimates')}",
        )


def _layout(
    trials: Trials, roles: Roles, rows: Ints, block_of: Ints, cells: Ints, *, centred: bool
) -> Layout:
    _, first = np.unique(block_of, return_index=True)
    first_trials = rows[first]
    tasks = roles.task.of_rows(first_trials)
    if roles.has_training_set:  # a set that has lost all its trials is still a task, and lacks every class
        tasks = Coded(roles.task.codes[first_trials], roles.task.labels)
    times = None
    if isinstance(trials, Scans) and "seconds" in trials.table:
        times = trials.table["seconds"].iloc[rows].groupby(block_of).agg(["min", "max"]).to_numpy()
    return Layout(
        block_of,
        condition=roles.state.codes[first_trials],
        run=roles.run.of_rows(first_trials).codes,
        task=tasks.codes,
        cell=cells[first],
        condition_names=roles.state.labels,
        task_names=tasks.labels,
        centred=centred,
        times=times,
    )


def _usable(patterns: Patterns) -> tuple[Patterns, list[str]]:
    """The patterns without their missing and constant voxels, and notes that count those."""
    patterns, n_missing, n_constant = patterns.usable()
    if not len(patterns.columns):
        raise NotMeasurableError(
            "no usable voxels", "every one is constant or has missing values. Check the mask"
        )
    notes = []
    if n_missing:
        notes.append(f"Left out: {counted(n_missing, 'voxel')} with missing values.")
    if n_constant:
        notes.append(f"Left out: {counted(n_constant, 'voxel')} without any variation.")
    return patterns, notes
