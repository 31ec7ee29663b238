"""An experiment's blocks, runs and tasks, and the contrasts and folds that they allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.seeds import generator
from idealobserver.core.wording import counted, listing
from idealobserver.stats.resampling import resample_counts

CONTRAST_KINDS = ("pairs", "others", "all")
# How the name of a contrast ends when it sets one class against the others.
AGAINST_OTHERS = r" vs (?:all )?others$"
MOST_CONDITIONS = 100
_MOST_SEGMENTS = 8
# In a single run, blocks this near to the held-out ones are not trained on.
GAP_SECONDS = 15.0


class Contrast(NamedTuple):
    """Some blocks of one task, each with the number of its class.

    ``conditions`` lists the conditions that each class stands for.
    """

    name: str
    classes: tuple[str, ...]
    conditions: tuple[tuple[int, ...], ...]
    blocks: Ints
    labels: Ints

    def no_confusions(self, *shape: int) -> Floats:
        """Confusion matrices of zeros, to be added to."""
        return np.zeros((*shape, len(self.classes), len(self.classes)))


class Fold(NamedTuple):
    """How much each block counts in training, and in testing."""

    train: Floats
    test: Floats


@dataclass(frozen=True)
class Layout:
    """Trials' blocks, and each block's condition, run and task, as numbers from 0.

    ``times`` holds each block's first and last second, where they are known.
    """

    block_of: Ints
    condition: Ints
    run: Ints
    task: Ints
    condition_names: list[Any]
    task_names: list[Any]
    times: Floats | None = None

    @property
    def single_run(self) -> bool:
        """Whether there is no other run to hold out."""
        return not self.run.any()

    def rows(self, blocks: Ints) -> tuple[Ints, Ints]:
        """The trials of these blocks, and the place of each one's block among them."""
        place = np.full(len(self.run), -1)
        place[blocks] = np.arange(len(blocks))
        rows = np.flatnonzero(place[self.block_of] >= 0)
        return rows, place[self.block_of[rows]]

    def contrasts(self, task: int, conditions: Sequence[int], kinds: Sequence[str]) -> list[Contrast]:
        """Every pair, each class against the others, and all classes. Two classes have only their pair."""
        names = {code: str(self.condition_names[code]) for code in conditions}
        plans: list[tuple[str, dict[str, tuple[int, ...]]]] = []
        if "pairs" in kinds or len(conditions) == 2:
            plans += [
                (f"{names[a]} vs {names[b]}", {names[a]: (a,), names[b]: (b,)})
                for a, b in combinations(names, 2)
            ]
        if "others" in kinds and len(conditions) > 2:
            rest = "others" if "others" not in names.values() else "all others"
            for a in names:
                plans.append(
                    (f"{names[a]} vs {rest}", {names[a]: (a,), rest: tuple(b for b in names if b != a)})
                )
        if "all" in kinds and len(conditions) > 2:
            plans.append(("all", {name: (code,) for code, name in names.items()}))
        found = []
        for name, classes in plans:
            class_of = np.full(len(self.condition_names), -1, dtype=np.int16)
            for label, members in enumerate(classes.values()):
                class_of[list(members)] = label
            blocks = np.flatnonzero((class_of[self.condition] >= 0) & (self.task == task))
            found.append(
                Contrast(
                    name, tuple(classes), tuple(classes.values()), blocks, class_of[self.condition[blocks]]
                )
            )
        return found

    def check_classes(self, conditions: Sequence[int]) -> None:
        """Refuse a class that could not be learned while its own trials were held out."""
        for task, task_name in enumerate(self.task_names):
            where = f" of task `{task_name}`" if len(self.task_names) > 1 else ""
            units = np.arange(len(self.run)) if self.single_run else self.run
            spread = {
                code: len(np.unique(units[(self.condition == code) & (self.task == task)]))
                for code in conditions
            }
            least, unit = (3, "blocks") if self.single_run else (2, "runs")
            if scarce := [self.condition_names[code] for code, n in spread.items() if n < least]:
                raise NotMeasurableError(
                    f"too few {unit}: {listing(scarce)} must occur in at least {least} {unit}{where}, to be "
                    "learned in some and tested in others. Name the classes to keep with `--classes`"
                )

    def held_out(self, among: Floats, n_folds: int | None = None) -> list[Fold]:
        """Leave out each run in turn, or several at a time. In a single run, leave out a stretch of time.

        ``among`` weighs the blocks that take part. No fold depends on the labels.
        """
        present = np.flatnonzero(among)
        if self.single_run:
            stretches = np.array_split(present, min(n_folds or _MOST_SEGMENTS, len(present)))
            tests = [np.isin(np.arange(len(among)), stretch) for stretch in stretches]
            return [Fold(among * ~self.near(test), test * 1.0) for test in tests]
        runs = np.unique(self.run[present])
        n_folds = min(n_folds or len(runs), len(runs))
        tests = [np.isin(self.run, runs[start::n_folds]) & (among > 0) for start in range(n_folds)]
        return [Fold(among * ~test, test * 1.0) for test in tests]

    def across(self, source: int, goal: int) -> list[Fold]:
        """Folds that test each run of one task, and train on the other runs of another (or of the same)."""
        tests = (fold.test for fold in self.held_out(self.of_task(goal)))
        return [Fold(self.of_task(source) * ~self.near(test > 0), test) for test in tests]

    def resampled(self, among: Floats, n_resamples: int, seed: int) -> list[Fold]:
        """Bootstrap resamples of whole runs. Each block's test weights sum to one over the resamples."""
        runs, run_of = np.unique(self.run[among > 0], return_inverse=True)
        if len(runs) < 3:
            raise NotMeasurableError(
                "too few runs: the .632+ bootstrap resamples runs, and needs 3 but has "
                f"{counted(len(runs), 'run')}. Use `--evaluate runs`"
            )
        counts = np.zeros((n_resamples, len(among)))
        counts[:, among > 0] = resample_counts(len(runs), generator(seed, ".632+"), n_resamples)[:, run_of]
        left_out = (counts == 0) & (among > 0)
        tests = left_out / np.maximum(left_out.sum(axis=0), 1)
        return [Fold(train, test) for train, test in zip(counts, tests, strict=True) if test.any()]

    def lead(self, task: int) -> dict[str, Any]:
        """The cell that names a task in a table, if there are several."""
        return {"task": self.task_names[task]} if len(self.task_names) > 1 else {}

    def of_task(self, task: int) -> Floats:
        """Weights of one on a task's blocks."""
        weights: Floats = (self.task == task) * 1.0
        return weights

    @property
    def n_fold_numbers(self) -> int:
        """How many values `fold_number` can take."""
        return len(self.run) if self.single_run else int(self.run.max()) + 1

    def fold_number(self, fold: Fold) -> int:
        """The held-out run, or in a single run the first held-out block: the same for every task."""
        first = int(fold.test.argmax())
        return first if self.single_run else int(self.run[first])

    def near(self, test: Bools) -> Bools:
        """The blocks of the held-out runs. In a single run: those held out, their neighbours and the gap."""
        if not self.single_run:
            return np.isin(self.run, self.run[test])
        near = np.convolve(test, np.ones(3))[1:-1] > 0
        if self.times is not None:
            start, end = self.times[test].min(), self.times[test].max()
            near |= (self.times[:, 1] > start - GAP_SECONDS) & (self.times[:, 0] < end + GAP_SECONDS)
        return near


def consecutive_blocks(*codes: Ints) -> Ints:
    """Number the stretches of trials in which none of these codes changes."""
    return np.append(0, np.cumsum(np.diff(codes).any(axis=0)))


def is_pair(contrasts: "pd.Series[Any]") -> "pd.Series[bool]":
    """Which contrasts' names are of two single classes."""
    return (contrasts != "all") & ~contrasts.str.contains(AGAINST_OTHERS)


def broadest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the contrast of all classes, if there is one."""
    return table[table["contrast"] == "all"] if (table["contrast"] == "all").any() else table


def looks_blocked(blocks: Ints) -> bool:
    """Whether stretches of one label are a design's blocks. By chance, half would be single trials."""
    return bool(np.mean(np.unique(blocks, return_counts=True)[1] == 1) <= 0.25)
