"""From trials to what is decoded: the rows, their blocks and classes, and how they are centred."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.group_tables import dropped_table
from idealobserver.core.labels import Coded, combined, encode, label_key, matches
from idealobserver.core.options import on_command_line, option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import MOST_CONDITIONS, Layout, consecutive_blocks, looks_blocked
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.reading.labelling import is_rest
from idealobserver.fmri.reading.scans import Scans

# Decoding holds trials × trials matrices, which at this size take 3.2 GB each.
MOST_TRIALS = 20_000
# Rows are searched for a known voxel in copies of this many values.
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Selection:
    """The user's choice of classes, and of the columns that mark tasks and blocks."""

    classes: Sequence[Any]
    rest: Sequence[Any]
    task: str | None = None
    block: str | None = None


@dataclass(frozen=True)
class Selected:
    """Trials ready for decoding. ``classes`` are to be told apart; other conditions lend their noise."""

    patterns: Patterns
    layout: Layout
    classes: list[int]
    dropped: "pd.Index[Any]"
    notes: list[str]

    @property
    def class_names(self) -> list[str]:
        """The labels of the classes."""
        return [str(self.layout.condition_names[code]) for code in self.classes]

    def tables(self) -> dict[str, pd.DataFrame]:
        """``classes`` and ``dropped``."""
        layout = self.layout
        block_lengths = np.bincount(layout.block_of)
        rows = []
        for task, code in np.unique([layout.task, layout.condition], axis=1).T:
            own = (layout.condition == code) & (layout.task == task)
            rows.append(
                {
                    **layout.task_cell(task),
                    "label": str(layout.condition_names[code]),
                    "decoded": code in self.classes,
                    "n_trials": int(block_lengths[own].sum()),
                    "n_blocks": int(own.sum()),
                    "n_runs": len(set(layout.run[own])),
                }
            )
        return {"classes": pd.DataFrame(rows), "dropped": dropped_table(self.dropped)}

    def settings(self) -> dict[str, bool]:
        """The facts that a methods paragraph needs."""
        return {"single_run": self.layout.single_run, "centred": bool(self.patterns.centring.any())}


class _Labels(NamedTuple):
    """Every trial's labels, as codes. ``block`` is None if the blocks are still to be found."""

    state: Coded
    run: Coded
    task: Coded
    block: Coded | None


def select(trials: Trials, choice: Selection) -> Selected:
    """Leave out rest and unusable trials and voxels, and find the design of what remains."""
    if not isinstance(trials, Trials) or trials.state is None:
        raise InputError(
            "Give trials with a state: `read_scans(...)`, or `ido.Trials(X, state=y, groups=runs)`."
        )
    labels = _labels(trials, choice)
    names = labels.state.labels
    wanted = {_code(name, names, "classes") for name in choice.classes}
    resting = {_code(name, names, "rest") for name in choice.rest}
    recognised = trials.source.get("rest_labels", [])
    resting |= {code for code, name in enumerate(names) if is_rest(name) or name in recognised}

    reasons = _reasons_to_drop(trials, labels, resting - wanted)
    is_kept = pd.isna(reasons)
    rows = np.flatnonzero(is_kept)
    present = np.unique(labels.state.codes[rows]).tolist()
    classes = sorted(wanted or present)
    _check_sizes(len(rows), len(present), [names[code] for code in classes])

    block_of, notes = _blocks(labels, rows)
    layout = _layout(trials, labels, rows, block_of)
    layout.check_classes(classes)
    if layout.single_run:
        runs = option("run") if on_command_line() else f"{option('run')} (in `Trials`, `groups`)"
        notes.append(
            f"There is one run, so stretches of it are held out. If there were more, name them with {runs}."
        )

    centring = np.zeros(len(rows), dtype=int)  # all rows share one mean, unless each run is to have its own
    if isinstance(trials, Scans) and trials.cleaned:
        _check_runs_vary(labels)
        if not wanted and len(classes) > 2 and any(label_key(names[code]) == 0 for code in classes):
            notes.append(f"The label 0 is decoded as a class. If it means rest, add {option('rest', [0])}.")
    elif not layout.single_run:
        # A run that lacked a class would lose part of the classes' difference with its mean.
        parts = _runs_within_tasks(labels, rows)
        n_cells = combined(len(rows), parts, labels.state.codes[rows]).max() + 1
        if n_cells == (parts.max() + 1) * len(present):
            centring = parts
            notes.append("Patterns were centred within runs.")
        else:
            notes.append("Patterns were not centred within runs, because not every run holds every class.")

    patterns, voxel_notes = _usable(Patterns(trials.features, rows, np.arange(len(trials.names)), centring))
    dropped = pd.Index([*trials.dropped.index, *reasons[~is_kept]])
    return Selected(patterns, layout, classes, dropped, notes + voxel_notes)


def _labels(trials: Trials, choice: Selection) -> _Labels:
    """Scans have their own columns of blocks and perhaps of tasks. Without runs or tasks there is one."""
    task, block = choice.task, choice.block
    if isinstance(trials, Scans):
        block = block or "block"
        task = task or trials.source.get("task")

    def column(name: str, given_as: str) -> Coded:
        return encode(trials.table[trials.condition(name, given_as)].to_numpy())

    all_alike = Coded(np.zeros(len(trials), dtype=int), [None])
    return _Labels(
        state=trials.coded("state"),
        run=all_alike if trials.groups is None else trials.coded("groups"),
        task=column(task, "task") if task else all_alike,
        block=column(block, "block") if block else None,
    )


def _code(name: object, names: list[Any], given_as: str) -> int:
    found = matches(name, names)
    if len(found) != 1:
        raise NotMeasurableError(
            "no such class", f"`{name}` is not among {listing(names)}. Check {option(given_as)}"
        )
    return names.index(found[0])


def _reasons_to_drop(trials: Trials, labels: _Labels, resting: set[int]) -> Any:
    """Why each trial is left out, or None. Of several reasons, the last below is given."""
    reasons = np.full(len(trials), None, dtype=object)
    reasons[_empty_rows(trials.features)] = empty_cell("pattern")
    if labels.block is not None:
        reasons[labels.block.codes < 0] = empty_cell("block")
    reasons[labels.task.codes < 0] = empty_cell("task")
    reasons[labels.run.codes < 0] = empty_cell("run")
    reasons[labels.state.codes < 0] = empty_cell("label")
    reasons[np.isin(labels.state.codes, list(resting))] = "rest"
    return reasons


def _empty_rows(values: Floats) -> Bools:
    """Trials without one known voxel. A trial whose first voxel is known need not be looked at."""
    empty = ~np.isfinite(values[:, 0])
    suspects = np.flatnonzero(empty)
    for part in blocks(len(suspects), _VALUES_AT_ONCE // values.shape[1]):
        empty[suspects[part]] = ~np.isfinite(values[suspects[part]]).any(axis=1)
    return empty


def _check_sizes(n_trials: int, n_conditions: int, class_names: list[Any]) -> None:
    if n_conditions > MOST_CONDITIONS or n_trials > MOST_TRIALS:
        raise InputError(
            f"There are {n_conditions:,} labels on {n_trials:,} trials, and the limits are "
            f"{MOST_CONDITIONS} and {MOST_TRIALS:,}. Check the column of labels ({option('label')}), and "
            "decode subjects separately."
        )
    if len(class_names) < 2:
        raise NotMeasurableError(
            "one class only",
            f"decoding needs two, and has {listing(class_names) or 'none'}. "
            f"Check {option('label')} and {option('classes')}",
        )


def _check_runs_vary(labels: _Labels) -> None:
    """Refuse z-scored runs that each hold one label. Rest counts as a label."""
    runs = labels.run.codes
    n_cells = np.unique([runs, labels.state.codes], axis=1).shape[1]
    if n_cells == runs.max() + 1:
        raise NotMeasurableError(
            "one label a run, and no rest",
            "z-scoring within runs takes out every difference between the classes. If the runs can be "
            f"compared as they are, use {option('design', 'estimates')}",
        )


def _blocks(labels: _Labels, rows: Ints) -> tuple[Ints, list[str]]:
    """The block of each of these trials, numbered in order of first trials; and a note of any guess."""
    codes = [labels.state.codes, labels.run.codes, labels.task.codes]
    if labels.block is not None:
        return combined(len(rows), *(each[rows] for each in [*codes, labels.block.codes])), []
    # Stretches are found among all trials, so that rest separates two blocks of one label.
    block_of = _renumbered(consecutive_blocks(*codes)[rows])
    if looks_blocked(block_of):
        note = f"Consecutive rows of one label are taken as blocks, {block_of.max() + 1:,} in all."
        return block_of, [note]
    note = (
        "Rows are taken as independent estimates. If they are volumes of blocks, name those "
        f"with {option('block')}."
    )
    return np.arange(len(rows)), [note]


def _layout(trials: Trials, labels: _Labels, rows: Ints, block_of: Ints) -> Layout:
    _, first = np.unique(block_of, return_index=True)
    first_trials = rows[first]
    tasks = labels.task.of_rows(first_trials)
    times = None
    if isinstance(trials, Scans) and "seconds" in trials.table:
        times = trials.table["seconds"].iloc[rows].groupby(block_of).agg(["min", "max"]).to_numpy()
    return Layout(
        block_of,
        condition=labels.state.codes[first_trials],
        run=labels.run.of_rows(first_trials).codes,
        task=tasks.codes,
        condition_names=labels.state.labels,
        task_names=tasks.labels,
        times=times,
    )


def _runs_within_tasks(labels: _Labels, rows: Ints) -> Ints:
    """Number these trials' combinations of run and task."""
    return _renumbered(labels.run.codes[rows] * len(labels.task.labels) + labels.task.codes[rows])


def _renumbered(codes: Ints) -> Ints:
    """The same order, from 0 and without gaps."""
    return np.unique(codes, return_inverse=True)[1]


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
