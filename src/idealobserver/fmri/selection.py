"""From trials to what is decoded: the rows, their blocks and classes, and how they are centred."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.group_tables import dropped_table
from idealobserver.core.labels import combined, encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import MOST_CONDITIONS, Layout, consecutive_blocks, looks_blocked
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.reading.labelling import is_rest
from idealobserver.fmri.reading.scans import Scans

MOST_TRIALS = 20_000


@dataclass(frozen=True)
class Selection:
    """The user's choice of classes, and of the columns that mark tasks and blocks."""

    classes: Sequence[Any]
    rest: Sequence[Any]
    task: str | None
    block: str | None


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
        layout, rows = self.layout, []
        for task, code in np.unique([layout.task, layout.condition], axis=1).T:
            own = np.flatnonzero((layout.condition == code) & (layout.task == task))
            sizes = {
                "n_trials": len(layout.rows(own)[0]),
                "n_blocks": len(own),
                "n_runs": len(set(layout.run[own])),
            }
            rows.append(
                layout.lead(task)
                | {"label": str(layout.condition_names[code]), "decoded": code in self.classes}
                | sizes
            )
        return {"classes": pd.DataFrame(rows), "dropped": dropped_table(self.dropped)}

    def settings(self) -> dict[str, bool]:
        """The facts that a methods paragraph needs."""
        return {"single_run": self.layout.single_run, "centred": bool(self.patterns.centring.any())}


def select(trials: Trials, choice: Selection) -> Selected:
    """Leave out rest and unusable trials and voxels, and find the design of what remains."""
    if not isinstance(trials, Trials) or trials.state is None:
        raise InputError(
            "Give trials with a state: `read_scans(...)`, or `ido.Trials(X, state=y, groups=runs)`."
        )
    states, names = encode(trials.state)
    runs = np.zeros(len(trials), dtype=int) if trials.group_codes is None else trials.group_codes
    is_scans = isinstance(trials, Scans)
    task_column = choice.task or ("task" if is_scans and "task" in trials.table else None)
    tasks, task_names = _column(trials, task_column, "task") or (np.zeros_like(runs), [None])
    given_blocks = _column(trials, choice.block or ("block" if is_scans else None), "block")

    wanted = [_code(name, names, "classes") for name in choice.classes]
    resting = [_code(name, names, "rest") for name in choice.rest]
    resting += [code for code, name in enumerate(names) if is_rest(name)]
    reasons = np.full(len(trials), "", dtype=object)
    for reason, unwanted in {
        "empty pattern": _empty_rows(trials.features),
        "empty block": np.zeros(len(trials), dtype=bool) if given_blocks is None else given_blocks[0] < 0,
        "empty task": tasks < 0,
        "empty run": runs < 0,
        "empty label": states < 0,
        "rest": np.isin(states, list(set(resting) - set(wanted))),
    }.items():
        reasons[unwanted] = reason
    rows = np.flatnonzero(reasons == "")
    present = np.unique(states[rows])
    if len(present) > MOST_CONDITIONS or len(rows) > MOST_TRIALS:
        raise InputError(
            f"There are {len(present):,} labels on {len(rows):,} trials, and the limits are "
            f"{MOST_CONDITIONS} and {MOST_TRIALS:,}. Check the column of labels (`--label`), and "
            "decode subjects separately."
        )
    if len(set(wanted or present)) < 2:
        found = listing(names[code] for code in wanted or present) or "none"
        raise NotMeasurableError(
            f"one class only: decoding needs two, and has {found}. Check `--label` and `--classes`"
        )

    notes = []
    if given_blocks is not None:
        block_of = combined(len(rows), *(each[rows] for each in (runs, tasks, given_blocks[0], states)))
    else:
        block_of = np.unique(consecutive_blocks(states, runs, tasks)[rows], return_inverse=True)[1]
        if looks_blocked(block_of):
            notes.append(f"Consecutive rows of one label are taken as blocks, {block_of.max() + 1:,} in all.")
        else:
            block_of = np.arange(len(rows))
            notes.append(
                "Rows are taken as independent estimates. If they are volumes of blocks, name those "
                "with `--block`."
            )
    layout = _layout(trials, rows, block_of, (states, runs, tasks), names, task_names)
    classes = sorted(set(wanted or present.tolist()))
    layout.check_classes(classes)

    if layout.single_run:
        notes.append(
            "There is one run, so stretches of it are held out. If there were more, name them with `--run`."
        )
    cleaned = isinstance(trials, Scans) and trials.cleaned
    if cleaned:
        if len(np.unique([runs, states], axis=1).T) == runs.max() + 1:
            raise NotMeasurableError(
                "one label a run, and no rest: z-scoring within runs takes out every difference "
                "between the classes. If the runs can be compared as they are, use `--design estimates`"
            )
        if not wanted and any(label_key(names[code]) == 0 for code in classes) and len(classes) > 2:
            notes.append("The label 0 is decoded as a class. If it means rest, add `--rest 0`.")

    centring = np.zeros(len(rows), dtype=int)
    if not cleaned and not layout.single_run:
        parts = np.unique(runs[rows] * len(task_names) + tasks[rows], return_inverse=True)[1]
        if combined(len(rows), parts, states[rows]).max() + 1 == (parts.max() + 1) * len(present):
            centring = parts
            notes.append("Patterns were centred within runs.")
        else:
            notes.append("Patterns were not centred within runs, because not every run holds every class.")
    patterns, n_missing, n_constant = Patterns(
        trials.features, rows, np.arange(len(trials.names)), centring
    ).usable()
    if not len(patterns.columns):
        raise NotMeasurableError(
            "no usable voxels: every one is constant or has missing values. Check the mask"
        )
    for number, why in ((n_missing, "with missing values"), (n_constant, "without any variation")):
        if number:
            notes.append(f"Left out: {counted(number, 'voxel')} {why}.")
    return Selected(
        patterns, layout, classes, pd.Index([*trials.dropped.index, *reasons[reasons != ""]]), notes
    )


def _layout(
    trials: Trials,
    rows: Ints,
    block_of: Ints,
    codes: tuple[Ints, Ints, Ints],
    names: list[Any],
    task_names: list[Any],
) -> Layout:
    """Blocks are numbered in order of their first trials."""
    first = np.unique(block_of, return_index=True)[1]
    block_of = np.argsort(np.argsort(first))[block_of]
    states, runs, tasks = (each[rows[np.sort(first)]] for each in codes)
    used_tasks, tasks = np.unique(tasks, return_inverse=True)
    times = None
    if isinstance(trials, Scans) and "seconds" in trials.table:
        times = trials.table["seconds"].iloc[rows].groupby(block_of).agg(["min", "max"]).to_numpy()
    runs = np.unique(runs, return_inverse=True)[1]
    return Layout(block_of, states, runs, tasks, names, [task_names[code] for code in used_tasks], times)


def _column(trials: Trials, name: str | None, given_as: str) -> tuple[Ints, list[Any]] | None:
    return None if name is None else encode(trials.table[trials.condition(name, given_as)].to_numpy())


def _code(name: object, names: list[Any], given_as: str) -> int:
    if len(found := matches(name, names)) != 1:
        raise NotMeasurableError(
            "no such class", f"`{name}` is not among {listing(names)}. Check {option(given_as)}"
        )
    return names.index(found[0])


def _empty_rows(values: Floats) -> Bools:
    """Trials without one known voxel. A trial whose first voxel is known need not be looked at."""
    empty = ~np.isfinite(values[:, 0])
    suspects = np.flatnonzero(empty)
    for part in blocks(len(suspects), 2**20 // values.shape[1]):
        empty[suspects[part]] = ~np.isfinite(values[suspects[part]]).any(axis=1)
    return empty
