"""Posteriors of the class given one weighted sum of the features, with the slope of equation 6.

Every model takes scores of about unit variance. `objective` gives the mean log posterior of the labels,
with the model fitted to the same scores, and its derivative in each score.
"""

from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy.special import log_softmax, ndtr

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.rank_histograms import gaussian_kernel

ModelName: TypeAlias = Literal["kernel", "quadratic", "linear"]

_N_BINS = 64
# Held-out trials are scored with a narrower kernel, which needs finer bins.
_N_FINE_BINS = 256
# Scores beyond this many standard deviations share the end bins.
_REACH = 4.0
# Imaginary trials in each bin, split as the classes are, so that no posterior is zero.
_PRIOR_TRIALS = 0.5
# The SD within classes is taken as at least this, so that classes without spread still have a kernel.
_LEAST_SD = 0.05
# The normal scores at which the curve that takes out skew has its knots.
_KNOTS = np.linspace(-3, 3, 25)
# Scores that agree to this many decimals differ by rounding alone.
_TIE_DECIMALS = 9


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
    if name == "kernel":
        return _Kernels(classes, n_classes)
    return _Gaussians(classes, n_classes, pooled=name == "linear")


def class_shares(classes: Ints, n_classes: int) -> Floats:
    """Each class's share of the trials. One that has none counts as half a trial."""
    sizes = np.maximum(np.bincount(classes, minlength=n_classes), 0.5)
    shares: Floats = sizes / sizes.sum()
    return shares


def held_out_ratios(model: AxisModel, scores: Floats, new: Floats) -> Floats:
    """The model's `log_ratios` for scores of any scale."""
    centre = scores.mean()
    spread = scores.std()
    if spread == 0:
        spread = 1
    return model.log_ratios((scores - centre) / spread, (new - centre) / spread)


class _Kernels:
    """Each trial is split between its two nearest bins, and each class's histogram is smoothed."""

    def __init__(self, classes: Ints, n_classes: int) -> None:
        self.classes = classes
        self.shares = class_shares(classes, n_classes)[:, None]
        self.width = 0.9 * len(classes) ** -0.2  # Silverman's rule, for scores of unit variance
        self.kernel = _kernel(_N_BINS, self.width)

    def objective(self, scores: Floats) -> tuple[float, Floats]:
        cells, counts, smooth = self._histograms(scores, self.kernel)
        totals = smooth.sum(axis=0)
        log_posterior = np.log(smooth / totals)  # (n_classes, n_bins)
        # A trial counts where it is scored, and again in the densities that score its neighbours.
        through_densities = (counts / smooth - counts.sum(axis=0) / totals) @ self.kernel
        slope_in_count = log_posterior + through_densities
        # A rising score moves the trial's count from the bin below it to the one above.
        slopes = np.diff(slope_in_count.ravel())[cells] * ((_N_BINS - 1) / (2 * _REACH * len(scores)))
        slopes[np.abs(scores) >= _REACH] = 0
        return float((counts * log_posterior).sum() / len(scores)), slopes

    def log_ratios(self, scores: Floats, new: Floats) -> Floats:
        """No slope is needed here, so skew is first taken out, and the kernel narrows with the classes."""
        knots, normal_scores = _normalising_curve(scores)
        scores = np.interp(scores, knots, normal_scores)
        new = np.interp(new, knots, normal_scores)

        means = np.bincount(self.classes, scores) / np.maximum(np.bincount(self.classes), 1)
        sd_within = max(np.std(scores - means[self.classes]), _LEAST_SD)
        kernel = _kernel(_N_FINE_BINS, self.width * sd_within)
        _, _, smooth = self._histograms(scores, kernel)
        logs = np.log(smooth / self.shares)

        bins, upper_share = _between_bins(new, _N_FINE_BINS)
        ratios: Floats = logs[:, bins] + upper_share * (logs[:, bins + 1] - logs[:, bins])
        return ratios

    def _histograms(self, scores: Floats, kernel: Floats) -> tuple[Ints, Floats, Floats]:
        """Each trial's lower cell in the flat counts; the counts, (n_classes, n_bins); and those smoothed."""
        n_bins = len(kernel)
        n_cells = len(self.shares) * n_bins
        cells, upper_share = _between_bins(scores, n_bins)
        cells += self.classes * n_bins
        moved_up = np.bincount(cells, upper_share, n_cells)
        counts: Floats = np.bincount(cells, minlength=n_cells).astype(float) - moved_up
        counts[1:] += moved_up[:-1]
        counts = counts.reshape(-1, n_bins)
        return cells, counts, counts @ kernel + _PRIOR_TRIALS * self.shares


def _kernel(n_bins: int, width: float) -> Floats:
    return gaussian_kernel(np.linspace(0, 2 * _REACH, n_bins) / width)


def _between_bins(scores: Floats, n_bins: int) -> tuple[Ints, Floats]:
    """The bin below each score, and the share of the trial that goes to the one above."""
    positions = (scores + _REACH) * ((n_bins - 1) / (2 * _REACH))
    positions = np.clip(positions, 0, n_bins - 1 - 1e-9)  # short of the last bin, so that one lies above
    bins = positions.astype(np.intp)
    return bins, positions - bins


def _normalising_curve(scores: Floats) -> tuple[Floats, Floats]:
    """Quantiles of the scores, and their normal scores. Quantiles that tie share their mean one."""
    quantiles = np.sort(scores)[(ndtr(_KNOTS) * len(scores)).astype(int)]
    knots, knot_of = np.unique(quantiles.round(_TIE_DECIMALS), return_inverse=True)
    return knots, np.bincount(knot_of, _KNOTS) / np.bincount(knot_of)


class _Gaussians:
    """A Gaussian for each class, with one ``pooled`` variance or each with its own."""

    def __init__(self, classes: Ints, n_classes: int, *, pooled: bool) -> None:
        self.classes = classes
        self.pooled = pooled
        self.sizes = np.bincount(classes, minlength=n_classes)
        self.log_shares = np.log(class_shares(classes, n_classes))

    def objective(self, scores: Floats) -> tuple[float, Floats]:
        means, variances = self._moments(scores)
        own_class = (self.classes, np.arange(len(scores)))
        log_joint = self.log_shares[:, None] + _log_densities(scores, means, variances)
        log_posterior = log_softmax(log_joint, axis=0)  # (n_classes, n_trials), as are the next three

        # The objective's derivative in each log density, and that density's in its mean and its variance.
        errors = -np.exp(log_posterior)
        errors[own_class] += 1
        by_mean = (scores - means[:, None]) / variances[:, None]
        by_variance = 0.5 * (by_mean**2 - 1 / variances[:, None])

        slope_in_mean = np.einsum("cn,cn->c", errors, by_mean)
        slope_in_variance = np.einsum("cn,cn->c", errors, by_variance)
        if self.pooled:
            slope_in_squares = np.full(len(means), slope_in_variance.sum() / len(scores))
        else:
            slope_in_squares = slope_in_variance / (self.sizes + 1)

        # A score acts directly, through its class's mean, and through its class's sum of squares.
        slopes = -np.einsum("cn,cn->n", errors, by_mean)
        slopes += (slope_in_mean / np.maximum(self.sizes, 1))[self.classes]
        slopes += 2 * slope_in_squares[self.classes] * (scores - means[self.classes])
        return float(log_posterior[own_class].mean()), slopes / len(scores)

    def log_ratios(self, scores: Floats, new: Floats) -> Floats:
        return _log_densities(new, *self._moments(scores))

    def _moments(self, scores: Floats) -> tuple[Floats, Floats]:
        """Each class's mean and variance, which counts an imaginary trial at 1 so that it is never zero."""
        means = np.bincount(self.classes, scores, len(self.sizes)) / np.maximum(self.sizes, 1)
        squares = np.bincount(self.classes, (scores - means[self.classes]) ** 2, len(self.sizes))
        if self.pooled:
            return means, np.full(len(means), (squares.sum() + 1) / len(scores))
        return means, (squares + 1) / (self.sizes + 1)


def _log_densities(scores: Floats, means: Floats, variances: Floats) -> Floats:
    """Gaussian log densities but for their constant: shape (n_classes, n_trials)."""
    squared_z = (scores - means[:, None]) ** 2 / variances[:, None]
    logs: Floats = -0.5 * (squared_z + np.log(variances)[:, None])
    return logs
