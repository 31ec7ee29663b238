"""A contrast's result: its held-out scores, and the numbers that its row of a table takes from them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.decoder import Tested
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.stats.block_permutations import Labellings
from idealobserver.stats.classifiers.accuracy import (
    accuracy,
    accuracy_interval,
    balanced_accuracy,
    binomial_sd,
    held_out_information,
)
from idealobserver.stats.classifiers.shrinkage import NEVER, decisions


@dataclass(frozen=True)
class HeldOut:
    """A contrast's true labels over all folds. Its arrays are those of `Tested`, one fold after another.

    Attributes
    ----------
    folds : array, shape (n_trials,)
        Each trial's `Layout.fold_number`.
    n_folds : int
        How many such numbers there could be.
    setting : float
        The one that most folds had.
    """

    contrast: Contrast
    rows: Ints
    truth: Ints
    scores: Floats
    folds: Ints
    n_folds: int
    setting: float

    @staticmethod
    def of(contrast: Contrast, layout: Layout, tests: Sequence[tuple[int, Tested]]) -> "HeldOut":
        """Join the tests, which come with their folds' numbers."""
        numbers, each = zip(*tests, strict=True)
        rows, truth, scores, settings = zip(*each, strict=True)
        [(setting, _)] = Counter(settings).most_common(1)
        folds = np.repeat(numbers, list(map(len, rows)))
        return HeldOut(
            contrast,
            rows=np.concatenate(rows),
            truth=np.concatenate(truth),
            scores=np.concatenate(scores, axis=1),
            folds=folds,
            n_folds=max(layout.n_fold_numbers, max(numbers) + 1),
            setting=setting,
        )

    @cached_property
    def predicted(self) -> Ints:
        """Each trial's class, by its scores."""
        return decisions(self.scores)

    @cached_property
    def evidence(self) -> Floats:
        """Each class's score less the mean of all, of shape (n_classes, n_trials).

        It is missing for a class that the fold's training lacked.
        """
        was_learned = np.abs(self.scores) < -NEVER / 2  # a class that was not has the score NEVER
        scores: Floats = np.where(was_learned, self.scores, np.nan)
        if len(scores) == 1:
            return np.vstack([-scores / 2, scores / 2])
        centred: Floats = scores - np.nanmean(scores, axis=0)
        return centred

    @cached_property
    def by_fold(self) -> Floats:
        """Confusion matrices, of shape (n_folds, n_classes, n_classes)."""
        shape = (self.n_folds, len(self.contrast.classes), len(self.contrast.classes))
        cells = np.ravel_multi_index((self.folds, self.truth, self.predicted), shape)
        return np.bincount(cells, minlength=np.prod(shape)).reshape(shape).astype(float)


@dataclass(frozen=True)
class Score:
    """A contrast's accuracies, with their test.

    Attributes
    ----------
    plain : float
        The accuracy over all trials.
    balanced : array, shape (n_labellings,)
        Each labelling's balanced accuracy. The first is the true one.
    """

    held_out: HeldOut
    labellings: Labellings
    smallest_p: float
    plain: float
    balanced: Floats

    @staticmethod
    def of(held_out: HeldOut, labellings: Labellings, smallest_p: float, permuted: Floats) -> "Score":
        """The true labels' accuracies come from ``held_out``, and replace the first of ``permuted``."""
        pooled = held_out.by_fold.sum(axis=0)
        balanced = np.append(balanced_accuracy(pooled), permuted[1:])
        return Score(held_out, labellings, smallest_p, float(accuracy(pooled)), balanced)

    @property
    def contrast(self) -> Contrast:
        """What was told apart."""
        return self.held_out.contrast

    def row(self) -> dict[str, Any]:
        """The cells that every table of accuracies has."""
        value = float(self.balanced[0])
        _, low, high = accuracy_interval(value, self.held_out.by_fold, len(self.contrast.blocks))
        return {
            "accuracy": self.plain,
            "balanced_accuracy": value,
            "low": low,
            "high": high,
            "chance": 1 / len(self.contrast.classes),
            "chance_sd": binomial_sd(np.bincount(self.contrast.labels)),
            "p": self.labellings.p(self.balanced),
            "p_corrected": np.nan,
        }


def information(every: Sequence[HeldOut]) -> Floats:
    """What each contrast's held-out scores say about the class, in nats. It takes two folds to measure."""
    alike: defaultdict[bytes, list[int]] = defaultdict(list)  # those that can be calibrated in one call
    for index, each in enumerate(every):
        alike[np.array([each.truth, each.folds]).tobytes()].append(index)
    nats = np.full(len(every), np.nan)
    for indices in alike.values():
        first = every[indices[0]]
        numbers, folds = np.unique(first.folds, return_inverse=True)
        if len(numbers) > 1:
            scores = np.array([every[index].scores for index in indices])
            nats[indices] = held_out_information(scores, first.truth, folds)
    return nats
