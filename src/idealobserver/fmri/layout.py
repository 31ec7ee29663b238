"""An experiment's blocks, runs and tasks, and the contrasts and folds that they allow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.seeds import generator
from idealobserver.core.wording import counted, listing
from idealobserver.stats.classifiers.class_means import Training
from idealobserver.stats.classifiers.shrinkage import against_others
from idealobserver.stats.resampling import resample_counts

CONTRAST_KINDS = ("pairs", "others", "all")
# How the name of a contrast ends when it sets one class against the others.
AGAINST_OTHERS = r" vs (?:all )?others$"
# Pairs grow with the square of this: it allows 4,950.
MOST_CONDITIONS = 100
# A single run is cut into at most this many stretches, which are held out in turn.
_MOST_STRETCHES = 8
# In a single run, blocks this near to the held-out ones are not trained on: their responses overlap.
GAP_SECONDS = 15.0
# A variance within blocks has n_trials − n_blocks degrees of freedom. This leaves it a third of the trials.
_LEAST_TRIALS_PER_BLOCK = 1.5
# With two labels in random order, half of the stretches of one label are single trials; with more, more.
_MOST_SINGLE_TRIALS = 0.25


class Contrast(NamedTuple):
    """Classes to be told apart within one task.

    Attributes
    ----------
    name : str
        Such as ``face vs house``, ``face vs others`` or ``all``.
    classes : tuple of str
    conditions : tuple
        The conditions that each class stands for.
    blocks, labels : arrays, shape (n_contrast_blocks,)
        The blocks that take part, in rising order, and the number of each one's class.
    """

    name: str
    classes: tuple[str, ...]
    conditions: tuple[tuple[int, ...], ...]
    blocks: Ints
    labels: Ints

    @property
    def against_others(self) -> bool:
        """Whether the second class is a mixture of several conditions."""
        return len(self.conditions[-1]) > 1

    @property
    def is_pair(self) -> bool:
        """Whether it is of two single conditions."""
        return len(self.classes) == 2 and not self.against_others

    def scores(self, of_conditions: Floats) -> Floats:
        """Its own scores, from log posteriors of shape (n_conditions, n_trials).

        Two classes have one score, the log odds of the second.
        """
        own = of_conditions[[code for members in self.conditions for code in members]]
        if self.against_others:
            return -against_others(own)[:1]
        if self.is_pair:
            log_odds: Floats = own[1:] - own[0]
            return log_odds
        return own

    def axis(self, weights: Floats) -> Floats:
        """For two classes, the conditions' weights as one direction that points to the second."""
        first, second = (weights[list(members)].mean(axis=0) for members in self.conditions)
        direction: Floats = second - first
        return direction


class Fold(NamedTuple):
    """How much each block counts in training, and in testing. Both have shape (n_blocks,)."""

    train: Floats
    test: Floats


@dataclass(frozen=True)
class Layout:
    """The design, with everything numbered from 0.

    Attributes
    ----------
    block_of : array, shape (n_trials,)
        Each trial's block. Blocks are numbered in order of their first trials.
    condition, run, task : arrays, shape (n_blocks,)
    cell : array, shape (n_blocks,)
        Blocks are permuted within cells. A cell is a run, or the part of one that has one task and one value
        of the column ``within``.
    condition_names, task_names : list
    centred : bool
        Whether each cell has a mean of its own.
    times : array, shape (n_blocks, 2), optional
        Each block's first and last second, where they are known.
    rest_beside : array, shape (n_resting,)
        For each trial of rest that lends its noise, the block with which it is trained on. The patterns of
        these trials follow all the others.
    """

    block_of: Ints
    condition: Ints
    run: Ints
    task: Ints
    cell: Ints
    condition_names: list[Any]
    task_names: list[Any]
    centred: bool = False
    times: Floats | None = None
    rest_beside: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))

    @property
    def n_blocks(self) -> int:
        """The number of blocks, in all tasks."""
        return len(self.run)

    @property
    def single_run(self) -> bool:
        """Whether there is no other run to hold out."""
        return not self.run.any()

    @property
    def has_long_blocks(self) -> bool:
        """Whether blocks hold enough trials for the variance within them to be measured."""
        return len(self.block_of) >= _LEAST_TRIALS_PER_BLOCK * self.n_blocks

    @cached_property
    def lengths(self) -> Ints:
        """Each block's number of trials."""
        return np.bincount(self.block_of)

    @cached_property
    def centring(self) -> Ints:
        """For each block, the number of the set of blocks that is centred together."""
        return self.cell if self.centred else np.zeros_like(self.cell)

    def training(self, weights: Floats) -> Training:
        """The design of a training set, whose blocks have these weights."""
        return Training(weights * self.lengths, self.condition, self.centring)

    def rows(self, blocks: Ints) -> tuple[Ints, Ints]:
        """The trials of these blocks, and the position of each trial's block among them."""
        position = np.full(self.n_blocks, -1)
        position[blocks] = np.arange(len(blocks))
        rows = np.flatnonzero(position[self.block_of] >= 0)
        return rows, position[self.block_of[rows]]

    def tested_rows(self, contrast: Contrast, fold: Fold) -> tuple[Ints, Ints]:
        """A contrast's trials that a fold tests, and the position of each one's block in the contrast."""
        held_out = np.flatnonzero(fold.test[contrast.blocks])
        rows, positions = self.rows(contrast.blocks[held_out])
        return rows, held_out[positions]

    def of_task(self, task: int) -> Floats:
        """Weights of one on a task's blocks, and of zero on the others."""
        weights: Floats = (self.task == task).astype(float)
        return weights

    def task_of(self, contrast: Contrast) -> int:
        """The task to which a contrast's blocks belong."""
        return int(self.task[contrast.blocks[0]])

    def task_cell(self, task: int, column: str = "task") -> dict[str, Any]:
        """The cell that names a task in a table's row. There is none if there is one task."""
        return {column: self.task_names[task]} if len(self.task_names) > 1 else {}

    def contrasts(self, task: int, conditions: Sequence[int], kinds: Sequence[str]) -> list[Contrast]:
        """Every pair, each class against the others, and all classes. Two classes have only their pair."""
        names = {code: str(self.condition_names[code]) for code in conditions}
        if len(conditions) == 2:
            kinds = ["pairs"]
        found = []
        if "pairs" in kinds:
            for first, second in combinations(names, 2):
                found.append(self._contrast(task, {names[first]: (first,), names[second]: (second,)}))
        if "others" in kinds:
            others = "all others" if "others" in names.values() else "others"
            for code, name in names.items():
                other_codes = tuple(other for other in names if other != code)
                found.append(self._contrast(task, {name: (code,), others: other_codes}))
        if "all" in kinds:
            found.append(self._contrast(task, {name: (code,) for code, name in names.items()}))
        return found

    def _contrast(self, task: int, classes: dict[str, tuple[int, ...]]) -> Contrast:
        """``classes`` gives each class's name its conditions."""
        class_of = np.full(len(self.condition_names), -1, dtype=np.int16)
        for label, conditions in enumerate(classes.values()):
            class_of[list(conditions)] = label
        labels = class_of[self.condition]
        blocks = np.flatnonzero((labels >= 0) & (self.task == task))
        name = " vs ".join(classes) if len(classes) == 2 else "all"
        return Contrast(name, tuple(classes), tuple(classes.values()), blocks, labels[blocks])

    def check_classes(self, conditions: Sequence[int], *, held_out: bool = True) -> None:
        """Refuse a class that a task lacks, or that could not be learned while it was ``held_out``."""
        unit_of: Ints
        if self.single_run:
            unit = "block"
            least = 3
            unit_of = np.arange(self.n_blocks)
        else:
            unit = "run"
            least = 2 if held_out else 1
            unit_of = self.run
        for task, task_name in enumerate(self.task_names):
            scarce = [
                self.condition_names[code]
                for code in conditions
                if len(np.unique(unit_of[(self.condition == code) & (self.task == task)])) < least
            ]
            if scarce:
                where = f" of task `{task_name}`" if len(self.task_names) > 1 else ""
                raise NotMeasurableError(
                    f"too few {unit}s",
                    f"{listing(scarce)} must occur in at least {counted(least, unit)}{where}, to be learned "
                    f"in some and tested in others. Name the classes to keep with {option('classes')}",
                )

    def held_out(self, among: Floats, n_folds: int | None = None) -> list[Fold]:
        """Leave out each run in turn, or several at a time. In a single run, leave out a stretch of time.

        ``among`` weighs the blocks that take part. No fold depends on the labels.
        """
        present = np.flatnonzero(among)
        runs = np.unique(self.run[present])
        if len(runs) == 1:
            stretches = np.array_split(present, min(n_folds or _MOST_STRETCHES, len(present)))
            held = [np.isin(np.arange(self.n_blocks), stretch) for stretch in stretches]
            return [Fold(among * ~self._near_in_time(test), test.astype(float)) for test in held]
        n_folds = min(n_folds or len(runs), len(runs))
        fold_of = np.searchsorted(runs, self.run) % n_folds
        tests = (fold_of == np.arange(n_folds)[:, None]) & (among > 0)
        return [Fold(among * ~test, test.astype(float)) for test in tests]

    def across(self, train_task: int, test_task: int) -> list[Fold]:
        """Folds that test each run of one task, and train on the other runs of another (or of the same)."""
        tests = [fold.test for fold in self.held_out(self.of_task(test_task))]
        return [Fold(self.of_task(train_task) * ~self.near(test > 0), test) for test in tests]

    def resampled(self, among: Floats, n_resamples: int, seed: int) -> list[Fold]:
        """Bootstrap resamples of whole runs. Each block's test weights sum to one over the resamples."""
        takes_part = among > 0
        runs, run_of = np.unique(self.run[takes_part], return_inverse=True)
        if len(runs) < 3:
            raise NotMeasurableError(
                "too few runs",
                f"the .632+ bootstrap resamples runs, and needs 3 but has {counted(len(runs), 'run')}. "
                f"Use {option('evaluate', 'runs')}",
            )
        counts = np.zeros((n_resamples, self.n_blocks))
        counts[:, takes_part] = resample_counts(len(runs), generator(seed, ".632+"), n_resamples)[:, run_of]
        left_out = (counts == 0) & takes_part
        tests = left_out / np.maximum(left_out.sum(axis=0), 1)
        return [Fold(train, test) for train, test in zip(counts, tests, strict=True) if test.any()]

    @property
    def n_fold_numbers(self) -> int:
        """How many values `fold_number` can take."""
        return self.n_blocks if self.single_run else int(self.run.max()) + 1

    def fold_number(self, fold: Fold) -> int:
        """The held-out run, or in a single run the first held-out block: the same for every task."""
        first = int(fold.test.argmax())
        return first if self.single_run else int(self.run[first])

    def near(self, test: Bools) -> Bools:
        """The blocks of the held-out runs, or in a single run those that are near in time."""
        return self._near_in_time(test) if self.single_run else np.isin(self.run, self.run[test])

    def _near_in_time(self, test: Bools) -> Bools:
        """The held-out blocks of one run, their neighbours, and those within the gap."""
        near = test.copy()
        near[1:] |= test[:-1]
        near[:-1] |= test[1:]
        if self.times is not None:
            starts, ends = self.times.T
            near |= (ends > starts[test].min() - GAP_SECONDS) & (starts < ends[test].max() + GAP_SECONDS)
        return near


def sharing_training(folds: Sequence[Fold]) -> list[list[int]]:
    """The folds' indices, grouped by their training set, which then need be fitted only once.

    Where two tasks have runs of their own, all folds share one. Folds without any are left out.
    """
    groups: dict[bytes, list[int]] = {}
    for index, fold in enumerate(folds):
        if fold.train.any():
            groups.setdefault(fold.train.tobytes(), []).append(index)
    return list(groups.values())


def consecutive_blocks(*codes: Ints) -> Ints:
    """Number the stretches of trials in which none of these codes changes."""
    return np.append(0, np.cumsum(np.diff(codes).any(axis=0)))


def looks_blocked(blocks: Ints) -> bool:
    """Whether stretches of one label are a design's blocks, and not the repeats of a random order."""
    _, lengths = np.unique(blocks, return_counts=True)
    return bool(np.mean(lengths == 1) <= _MOST_SINGLE_TRIALS)


def is_pair(contrasts: "pd.Series[Any]") -> "pd.Series[bool]":
    """Which contrasts' names are of two single classes."""
    # If a class is itself called `others`, the mixture is called `all others`.
    mixture = " vs all others" if contrasts.str.endswith(" vs all others").any() else " vs others"
    return (contrasts != "all") & ~contrasts.str.endswith(mixture)


def broadest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the contrast of all classes, if there is one, and else every row."""
    of_all = table["contrast"] == "all"
    return table[of_all] if of_all.any() else table
