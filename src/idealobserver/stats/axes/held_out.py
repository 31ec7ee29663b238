"""What one source of evidence after another adds to the posterior of held-out trials."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.dependence import TrialOrder, inflation

# The factor on new evidence is sought from 0 to this, in steps of at most 1.
_MOST_FACTOR = 4
_MOST_STEPS = 30
# The search ends when a step promises fewer nats than this, over all the trials.
_NEGLIGIBLE_GAIN = 0.01
# Keeps evidence that is the same for every class from dividing by zero.
_LEAST_CURVATURE = 1e-12


class Folds(NamedTuple):
    """Every trial's fold, the indices of those that were held out and scored, and how all hang together."""

    numbers: Ints
    scored: Ints
    order: TrialOrder


def deal_folds(classes: Ints, groups: Ints | None, n_folds: int, rng: np.random.Generator) -> Ints:
    """Each trial's fold. Whole groups are dealt out, or else the trials of one class after another."""
    if groups is not None:
        labels, group_of = np.unique(groups, return_inverse=True)
        fold_of_group = rng.permutation(len(labels)) % n_folds
        return fold_of_group[group_of]
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    folds = np.empty(len(classes), dtype=np.intp)
    folds[by_class] = np.arange(len(classes)) % n_folds
    return folds


class HeldOut:
    """The log posteriors of trials whose classes are known.

    Parameters
    ----------
    classes : array, shape (n_trials,)
    logs : array, shape (n_classes, n_trials)
        Or (n_classes,), for the prior that all trials start from.
    """

    def __init__(self, classes: Ints, logs: Floats) -> None:
        self.classes = classes
        self.logs = np.broadcast_to(logs.reshape(len(logs), -1), (len(logs), len(classes)))
        self._own_class = (classes, np.arange(len(classes)))

    @property
    def scores(self) -> Floats:
        """The log posterior of each trial's own class."""
        return self.logs[self._own_class]

    def updated(self, ratios: Floats) -> "HeldOut":
        """Add log-likelihoods, (n_classes, n_trials), times the factor that scores best.

        A model fits its own trials too well, so it is too confident on others, and some of what it says is
        known already. One factor mends both, and can add only half a nat in all by chance.
        """
        found = self
        factor = 0.0
        for _ in range(_MOST_STEPS):  # Newton's method, on a concave function
            slopes, curvatures = found._derivatives(ratios)
            slope = slopes.sum()
            wanted = np.clip(slope / (curvatures.sum() + _LEAST_CURVATURE), -1, 1)
            step = np.clip(factor + wanted, 0, _MOST_FACTOR) - factor
            if abs(step * slope) < _NEGLIGIBLE_GAIN:
                break
            factor += step
            found = HeldOut(self.classes, log_softmax(self.logs + factor * ratios, axis=0))
        return found if found.scores.sum() > self.scores.sum() else self

    def z(self, ratios: Floats, folds: Folds) -> float:
        """The score test that the ratios add nothing, in each fold, averaged.

        Folds share training trials, so their z are correlated. Their mean still has a variance of at most 1.
        """
        slopes, curvatures = self._derivatives(ratios - ratios.mean(axis=1, keepdims=True))
        numbers = folds.numbers[folds.scored]
        variances = np.bincount(numbers, curvatures) + _LEAST_CURVATURE
        influence = np.zeros((1, len(folds.numbers)))
        influence[0, folds.scored] = slopes - slopes.mean()
        variances *= inflation(influence, folds.order).design_effect
        return float(np.mean(np.bincount(numbers, slopes) / np.sqrt(variances)))

    def _derivatives(self, ratios: Floats) -> tuple[Floats, Floats]:
        """Each trial's slope, and its negated curvature, in the factor on the ratios."""
        posterior = np.exp(self.logs)
        centred = ratios - np.einsum("cn,cn->n", posterior, ratios)
        return centred[self._own_class], np.einsum("cn,cn,cn->n", posterior, centred, centred)
