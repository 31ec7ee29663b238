"""What one source of evidence after another adds to the posterior of held-out trials."""

import numpy as np
from scipy.special import log_softmax

from idealobserver.core.arrays import Floats, Ints


class HeldOut:
    """Log posteriors of shape (n_classes, n_trials), for trials of known ``classes``."""

    def __init__(self, classes: Ints, logs: Floats) -> None:
        self.classes, self._own = classes, (classes, np.arange(len(classes)))
        self.logs = np.broadcast_to(logs.reshape(len(logs), -1), (len(logs), len(classes)))

    @property
    def scores(self) -> Floats:
        """The log posterior of each trial's own class."""
        return self.logs[self._own]

    def updated(self, ratios: Floats) -> "HeldOut":
        """Add log-likelihoods, (n_classes, n_trials), at their best temperature.

        A model fits its own trials too well, so it is too confident on others, and some of what it says is
        known already. One factor mends both, and can add only half a nat in all by chance.
        """
        found, factor = self, 0.0
        for _ in range(30):  # Newton's method, on a concave function
            slope, curvature = (part.sum() for part in found._derivatives(ratios))
            step = np.clip(factor + np.clip(slope / (curvature + 1e-12), -1, 1), 0, 4) - factor
            if abs(step * slope) < 0.01:
                break
            factor += step
            found = HeldOut(self.classes, log_softmax(self.logs + factor * ratios, axis=0))
        return found if found.scores.sum() > self.scores.sum() else self

    def z(self, ratios: Floats, folds: Ints) -> float:
        """The score test that the ratios add nothing, in each fold, averaged.

        Folds share training trials, so their z are correlated. Their mean still has a variance of at most 1.
        """
        slopes, curvatures = self._derivatives(ratios - ratios.mean(axis=1, keepdims=True))
        variances = np.bincount(folds, curvatures)
        return float(np.mean(np.bincount(folds, slopes) / np.sqrt(variances + 1e-12)))

    def _derivatives(self, ratios: Floats) -> tuple[Floats, Floats]:
        beliefs = np.exp(self.logs)
        centred = ratios - np.einsum("cn,cn->n", beliefs, ratios)
        return centred[self._own], np.einsum("cn,cn,cn->n", beliefs, centred, centred)
