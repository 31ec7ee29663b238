"""Posteriors of the class given one weighted sum of the features, with the slope of equation 6.

Every model takes scores of about unit variance. `objective` gives the mean log posterior of the labels,
with the model fitted to the same scores, and its derivative in each score.
"""

from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import log_softmax, ndtr

from idealobserver.core.arrays import Floats, Ints

ModelName: TypeAlias = Literal["kernel", "quadratic", "linear"]

_N_BINS = 64
# Scores beyond this many standard deviations share the end bins.
_REACH = 4.0
# Imaginary trials in each bin, split as the classes are, so that no posterior is zero.
_PRIOR_TRIALS = 0.5


class AxisModel(Protocol):
    """A family of posteriors, for one set of labels."""

    def objective(self, scores: Floats) -> tuple[float, Floats]:
        """The mean log posterior, and its derivative in each score."""
        ...

    def log_ratios(self, scores: Floats, new: Floats) -> Floats:
        """Fit ``scores``, and give each class's log-likelihood at ``new`` ones: (n_classes, n_new)."""
        ...


def axis_model(name: ModelName, classes: Ints, n_classes: int) -> AxisModel:
    """The model of this name."""
    return (
        _Kernels(classes, n_classes) if name == "kernel" else _Gaussians(classes, n_classes, name == "linear")
    )


def class_shares(classes: Ints, n_classes: int) -> Floats:
    """Each class's share of the trials. One that has none counts as half a trial."""
    sizes = np.maximum(np.bincount(classes, minlength=n_classes), 0.5)
    shares: Floats = sizes / sizes.sum()
    return shares


class _Kernels:
    """Each trial is split between its two nearest bins, and each class's histogram is smoothed."""

    def __init__(self, classes: Ints, n_classes: int) -> None:
        self.classes, self.shares = classes, class_shares(classes, n_classes)[:, None]
        self.width = 0.9 * len(classes) ** -0.2
        self.kernel = _kernel(_N_BINS, self.width)

    def objective(self, scores: Floats) -> tuple[float, Floats]:
        cells, counts, smooth = self._histograms(scores, self.kernel)
        totals = smooth.sum(axis=0)
        logs = np.log(smooth / totals)
        # A trial counts where it is scored, and again in the densities that score its neighbours.
        by_count = logs + (counts / smooth - counts.sum(axis=0) / totals) @ self.kernel
        slopes = np.diff(by_count.ravel())[cells] * ((_N_BINS - 1) / (2 * _REACH * len(scores)))
        slopes[np.abs(scores) >= _REACH] = 0
        return float((counts * logs).sum() / len(scores)), slopes

    def log_ratios(self, scores: Floats, new: Floats) -> Floats:
        """With no slope to keep, skew is first taken out, and the kernel narrows with the classes."""
        normal = np.linspace(-3, 3, 25)
        knots, places = np.unique(
            np.sort(scores)[(ndtr(normal) * len(scores)).astype(int)].round(9), return_inverse=True
        )
        heights = np.bincount(places, normal) / np.bincount(places)
        scores, new = (np.interp(each, knots, heights) for each in (scores, new))
        means = np.bincount(self.classes, scores) / np.maximum(np.bincount(self.classes), 1)
        kernel = _kernel(4 * _N_BINS, self.width * max(np.std(scores - means[self.classes]), 0.05))
        logs = np.log(self._histograms(scores, kernel)[2] / self.shares)
        bins, upper = _places(new, len(kernel))
        ratios: Floats = logs[:, bins] + upper * (logs[:, bins + 1] - logs[:, bins])
        return ratios

    def _histograms(self, scores: Floats, kernel: Floats) -> tuple[Ints, Floats, Floats]:
        cells, upper = _places(scores, len(kernel))
        cells += self.classes * len(kernel)
        size = len(self.shares) * len(kernel)
        moved = np.bincount(cells, upper, size)
        counts: Floats = np.bincount(cells, minlength=size).astype(float) - moved
        counts[1:] += moved[:-1]
        counts = counts.reshape(-1, len(kernel))
        return cells, counts, counts @ kernel + _PRIOR_TRIALS * self.shares


def _kernel(n_bins: int, width: float) -> Floats:
    kernel: Floats = toeplitz(np.exp(-0.5 * np.minimum(np.linspace(0, 2 * _REACH, n_bins) / width, 12) ** 2))
    return kernel


def _places(scores: Floats, n_bins: int) -> tuple[Ints, Floats]:
    """The bin below each score, and the share of the trial that goes to the one above."""
    places = np.clip((scores + _REACH) * ((n_bins - 1) / (2 * _REACH)), 0, n_bins - 1 - 1e-9)
    bins = places.astype(np.intp)
    return bins, places - bins


class _Gaussians:
    """A Gaussian for each class, with one variance or each its own."""

    def __init__(self, classes: Ints, n_classes: int, pooled: bool) -> None:
        self.classes, self.pooled = classes, pooled
        self.sizes = np.bincount(classes, minlength=n_classes)
        self.log_shares = np.log(class_shares(classes, n_classes))

    def objective(self, scores: Floats) -> tuple[float, Floats]:
        means, variances = self._moments(scores)
        own = self.classes, np.arange(len(scores))
        pull = (scores - means[:, None]) / variances[:, None]
        bend = 0.5 * (pull**2 - 1 / variances[:, None])
        logs = log_softmax(self.log_shares[:, None] + self._log_densities(scores, means, variances), axis=0)
        errors = -np.exp(logs)
        errors[own] += 1
        in_mean, in_variance = np.einsum("cn,cn->c", errors, pull), np.einsum("cn,cn->c", errors, bend)
        in_squares = (
            np.full(len(means), in_variance.sum() / len(scores))
            if self.pooled
            else in_variance / (self.sizes + 1)
        )
        slopes = (in_mean / np.maximum(self.sizes, 1))[self.classes] - np.einsum("cn,cn->n", errors, pull)
        slopes += 2 * in_squares[self.classes] * (scores - means[self.classes])
        return float(logs[own].mean()), slopes / len(scores)

    def log_ratios(self, scores: Floats, new: Floats) -> Floats:
        return self._log_densities(new, *self._moments(scores))

    def _moments(self, scores: Floats) -> tuple[Floats, Floats]:
        """A class's variance counts one imaginary trial of unit variance, so that none is zero."""
        means = np.bincount(self.classes, scores, len(self.sizes)) / np.maximum(self.sizes, 1)
        squares = np.bincount(self.classes, (scores - means[self.classes]) ** 2, len(self.sizes))
        if self.pooled:
            return means, np.full(len(means), (squares.sum() + 1) / len(scores))
        return means, (squares + 1) / (self.sizes + 1)

    @staticmethod
    def _log_densities(scores: Floats, means: Floats, variances: Floats) -> Floats:
        logs: Floats = -0.5 * (
            (scores - means[:, None]) ** 2 / variances[:, None] + np.log(variances)[:, None]
        )
        return logs
