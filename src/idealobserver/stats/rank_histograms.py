"""Schrater's equation 5, from smoothed histograms of each feature's ranks."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.special import ndtr

from idealobserver.core.arrays import Bools, Floats, Ints, blocks

# The bins divide the normal scores between ± this evenly. The two end bins also take all beyond.
_SCORE_RANGE = 2.5
# The number of bins, below each number of trials.
_N_BINS = {500: 32, 5000: 64, np.inf: 128}
# The widest kernel's SD, in normal scores, is this times n^(-1/5).
_BANDWIDTH = 0.8
# Kernel widths, as fractions of the widest. The narrow ones follow sharp edges and discrete levels.
_WIDTHS = (1.0, 0.35, 0.0)
# The held-out log-likelihood, in nats, by which a narrower kernel must beat the one before it.
_MARGIN = 2.0
# Imaginary trials in each bin, split as the classes are, so that no held-out posterior is zero.
_PRIOR_TRIALS = 0.25
# Information is rounded to this many decimals, so that labellings which differ by rounding alone tie.
_DECIMALS = 12
# A kernel stops falling at this many SDs, where it is 5e-32, so that its products never underflow.
_KERNEL_REACH = 12

# Work is done in blocks of about this many numbers: few to stay in the processor's cache, or more to bound
# the memory of the counts and of the sparse matrix that gives them.
_CELLS_IN_CACHE = 2**16
_BYTES_IN_CACHE = 8 * _CELLS_IN_CACHE
_COUNTS_AT_ONCE = 2**23
_SPARSE_CELLS_AT_ONCE = 2**22
# Sixteen-bit sums are the fastest, and this many trials cannot overflow them.
_TRIALS_AT_ONCE = 2**14


class Copies(NamedTuple):
    """What makes the passes of a stimulus count as one trial, and leaves them out together.

    Attributes
    ----------
    weights : array, shape (n_trials,)
        One over the number of passes.
    agreement : array, shape (n_classes,)
        For a trial of each class, the mean share of its stimulus's passes that have this class.
    """

    weights: Floats
    agreement: Floats

    @staticmethod
    def of(stimuli: Ints, classes: Ints, n_classes: int) -> "Copies":
        """Those of these labels. Moving whole stimuli leaves them as they are."""
        weights = 1 / np.bincount(stimuli)[stimuli]
        cells = np.unique(stimuli * n_classes + classes, return_inverse=True)[1]
        shares = np.bincount(cells, weights)[cells]
        class_sizes = np.maximum(np.bincount(classes, weights, n_classes), 1e-12)
        return Copies(weights, np.bincount(classes, weights * shares, n_classes) / class_sizes)


class RankHistograms:
    """Features binned once by their normal scores, to be scored against any labelling of the trials.

    Parameters
    ----------
    features : array, shape (n_trials, n_features)
    shown : bool array of the same shape, or None
        A feature is measured only on the trials that showed it.
    n_classes : int
    copies : Copies, optional

    Attributes
    ----------
    n_shown : array, shape (n_features,)
        The number of stimuli that showed each feature.
    bins : array, shape (n_features, n_trials)
        One bin past the last takes the samples that were not shown.
    totals : array, shape (n_features, n_bins)
        The counts of all classes together, which no labelling changes.
    """

    def __init__(
        self, features: Floats, shown: Bools | None, n_classes: int, copies: Copies | None = None
    ) -> None:
        n_trials, n_features = features.shape
        self.n_classes = n_classes
        self._weights = None if copies is None else copies.weights
        self._agreement = np.ones(n_classes) if copies is None else copies.agreement
        n_stimuli = n_trials if copies is None else round(copies.weights.sum())
        self.n_bins = next(n_bins for below, n_bins in _N_BINS.items() if n_stimuli < below)
        self.bins = np.full((n_features, n_trials), self.n_bins, dtype=np.uint8)
        if shown is None:
            for columns in blocks(n_features, _CELLS_IN_CACHE // n_trials):
                self.bins[columns] = _rank_bins(np.ascontiguousarray(features[:, columns].T), self.n_bins)
        else:
            for column in np.flatnonzero(shown.any(axis=0)):
                rows = shown[:, column]
                self.bins[column, rows] = _rank_bins(features[rows, column][None], self.n_bins)[0]
        self.totals = self._histograms(np.zeros(n_trials, dtype=np.uint8), n_classes=1)[0]
        self.n_shown = np.rint(self.totals.sum(axis=1)).astype(int)

    def information(self, classes: Ints, dtype: DTypeLike = float) -> Floats:
        """Nats per feature, unclipped, for labels of shape (n_trials,) or (n_labellings, n_trials).

        Many labellings are scored in the precision of ``dtype``.
        """
        if classes.ndim == 1:
            counts = self._histograms(classes, self.n_classes)
            single: Floats = self._score(counts[:, None])[0]
            return single
        cells_each = self.totals.size * self.n_classes
        scores = []
        for batch in blocks(len(classes), _COUNTS_AT_ONCE // cells_each):
            counts = self._many_histograms(classes[batch], dtype)
            for labellings in blocks(counts.shape[1], _BYTES_IN_CACHE // (cells_each * counts.itemsize)):
                scores.append(self._score(counts[:, labellings]))
        return np.concatenate(scores)

    def _histograms(self, classes: Ints, n_classes: int) -> Floats:
        """Counts of shape (n_classes, n_features, n_bins)."""
        n_features, n_trials = self.bins.shape
        cells_each = n_classes * (self.n_bins + 1)
        class_offsets = classes.astype(np.intp) * (self.n_bins + 1)
        counts = np.empty((n_features, cells_each))
        for columns in blocks(n_features, _CELLS_IN_CACHE // n_trials):
            # Each feature, class and bin has a number of its own, so that one call counts them all.
            cells = self.bins[columns] + class_offsets
            cells += cells_each * np.arange(len(cells))[:, None]
            weights = None if self._weights is None else np.tile(self._weights, len(cells))
            found = np.bincount(cells.ravel(), weights, minlength=cells_each * len(cells))
            counts[columns] = found.reshape(-1, cells_each)
        of_shown = counts.reshape(n_features, n_classes, -1)[..., :-1]
        return of_shown.transpose(1, 0, 2)

    def _many_histograms(self, classes: Ints, dtype: DTypeLike) -> Floats:
        """Counts of shape (n_classes, n_labellings, n_features, n_bins), by sparse products."""
        n_features, n_trials = self.bins.shape
        n_cells = n_features * (self.n_bins + 1)
        feature_offsets = np.arange(0, n_cells, self.n_bins + 1, dtype=np.int32)
        counts = np.zeros((self.n_classes, len(classes), n_features, self.n_bins), dtype)
        for rows in blocks(n_trials, min(_TRIALS_AT_ONCE, _SPARSE_CELLS_AT_ONCE // n_features)):
            # Each trial's column has its weight in its bin of every feature.
            cells = (self.bins[:, rows].T + feature_offsets).ravel()
            column_starts = np.arange(0, len(cells) + 1, n_features, dtype=np.int32)
            weights: Ints | Floats = np.ones(len(cells), dtype=np.int16)
            if self._weights is not None:
                weights = self._weights[rows].repeat(n_features)
            in_bin = sparse.csc_array(
                (weights, cells, column_starts), shape=(n_cells, len(column_starts) - 1)
            )
            labels = np.ascontiguousarray(classes[:, rows].T)  # (trials, labellings)
            for code in range(1, self.n_classes):
                found = in_bin @ (labels == code).astype(weights.dtype)
                counts[code] += found.T.reshape(len(classes), n_features, -1)[..., :-1]
        np.subtract(self.totals.astype(dtype), counts[1:].sum(axis=0), out=counts[0])
        return counts

    def _score(self, counts: Floats) -> Floats:
        """Equation 5 from counts of shape (n_classes, n_labellings, n_features, n_bins).

        It is the mean of two forms: with each trial in the histogram that scores it, and with it left out.
        """
        n_trials = np.maximum(self.n_shown, 1)
        class_sizes = np.einsum("clfb->clf", counts)
        prior = (_PRIOR_TRIALS * np.maximum(class_sizes, 1) / n_trials).astype(counts.dtype)[..., None]

        # Each labelling and feature takes the kernel that suits it.
        best = np.zeros(class_sizes.shape[1:])
        best_held_out = np.full(class_sizes.shape[1:], -np.inf)
        for width in _WIDTHS:
            smooth = self._smoothed(counts, width)
            totals = self._smoothed(self.totals, width)
            held_out = self._held_out(counts, smooth, self.totals, totals, prior)
            better = held_out > best_held_out + _MARGIN
            # A narrow kernel seldom wins on permuted labels, and only a winner needs the other form.
            won = ... if better.all() else better  # a mask would copy the counts
            in_sample = np.zeros_like(best)
            in_sample[won] = _summed_logs(counts[:, won], smooth[:, won] + prior[:, won])
            in_sample -= np.vecdot(self.totals, np.log(totals + _PRIOR_TRIALS))
            best = np.where(better, in_sample + held_out, best)
            best_held_out = np.where(better, held_out, best_held_out)

        # H(class) is scored in the same way, as one bin, so that a constant feature gives exactly zero.
        one_bin = class_sizes[..., None].astype(float)
        every = self.totals.sum(axis=1, keepdims=True)
        baseline = _summed_logs(one_bin, one_bin + prior) - every[:, 0] * np.log(n_trials + _PRIOR_TRIALS)
        baseline += self._held_out(one_bin, one_bin, every, n_trials[:, None], prior)
        information: Floats = np.round((best - baseline) / (2 * n_trials), _DECIMALS)
        return information

    def _held_out(
        self, counts: Floats, smooth: Floats, totals: Floats, smooth_totals: Floats, prior: Floats
    ) -> Floats:
        """Σ ln p(class | bin) over trials, with each one's stimulus taken out of its bin.

        That takes 1 from the total, and the passes' agreement from the trial's own class.
        The axes are class, labelling, feature and bin. Totals have the last two, and the sum the middle two.
        """
        others = np.maximum(smooth_totals - 1, 0)
        own_class = smooth - self._agreement.astype(smooth.dtype)[:, None, None, None]
        np.maximum(own_class, np.zeros(others.shape, smooth.dtype), out=own_class)  # faster than a plain 0
        if self._weights is not None:
            np.minimum(own_class, others.astype(smooth.dtype), out=own_class)
        own_class += prior
        summed: Floats = _summed_logs(counts, own_class) - np.vecdot(totals, np.log(others + _PRIOR_TRIALS))
        return summed

    def _smoothed(self, counts: Floats, width: float) -> Floats:
        """Blur along the bins. A feature that was shown on fewer trials has a wider kernel."""
        if width == 0:
            return counts
        sizes = np.unique(self.n_shown)
        if len(sizes) == 1:
            kernel = _kernel(self.n_bins, int(sizes[0]), width).astype(counts.dtype)
            together: Floats = (counts.reshape(-1, self.n_bins) @ kernel).reshape(counts.shape)
            return together
        smooth = np.empty_like(counts)
        for size in sizes:
            alike = self.n_shown == size
            smooth[..., alike, :] = counts[..., alike, :] @ _kernel(self.n_bins, int(size), width)
        return smooth


def gaussian_kernel(distances: Floats) -> Floats:
    """The matrix that smooths histograms, given each bin's distance from the first in the kernel's SDs.

    It weighs a trial's own bin by 1.
    """
    heights = np.exp(-0.5 * np.minimum(distances, _KERNEL_REACH) ** 2)
    bins = np.arange(len(distances))
    kernel: Floats = heights[np.abs(bins[:, None] - bins)]
    return kernel


@lru_cache(maxsize=64)
def _kernel(n_bins: int, n_trials: int, width: float) -> Floats:
    sd_in_scores = width * _BANDWIDTH * max(n_trials, 1) ** -0.2
    sd_in_bins = sd_in_scores * n_bins / (2 * _SCORE_RANGE)
    return gaussian_kernel(np.arange(n_bins) / sd_in_bins)


def _summed_logs(counts: Floats, values: Floats) -> Floats:
    """Σ counts × ln(values) over classes and bins, the first and last axes. It overwrites ``values``."""
    summed: Floats = np.vecdot(counts, np.log(values, out=values)).sum(axis=0, dtype=float)
    return summed


def _rank_bins(values: Floats, n_bins: int) -> Ints:
    """Bin each row of an array of shape (n_features, n_trials) by its normal scores."""
    n_features, n_trials = values.shape
    edges = n_trials * ndtr(np.linspace(-_SCORE_RANGE, _SCORE_RANGE, n_bins + 1)[1:-1])  # in ranks
    bin_of_rank = np.searchsorted(edges, np.arange(n_trials) + 0.5).astype(np.uint8)
    sorted_bins = np.tile(bin_of_rank, (n_features, 1))

    order = np.argsort(values, axis=1)
    order += n_trials * np.arange(n_features)[:, None]  # now indices in the flat array
    sorted_values = values.ravel()[order]
    is_new = np.ones(values.shape, dtype=bool)
    np.not_equal(sorted_values[:, 1:], sorted_values[:, :-1], out=is_new[:, 1:])
    has_ties = ~is_new.all(axis=1)
    if has_ties.any():
        sorted_bins[has_ties] = _tied_bins(is_new[has_ties], edges)

    bins = np.empty(values.size, dtype=np.uint8)
    bins[order] = sorted_bins
    return bins.reshape(values.shape)


def _tied_bins(is_new: Bools, edges: Floats) -> Ints:
    """The bins of sorted rows, where ``is_new`` marks a change of value. Ties share their middle rank's."""
    n_bins = len(edges) + 1
    run_starts = np.flatnonzero(is_new)
    run_lengths = np.diff(run_starts, append=is_new.size)
    first_ranks = run_starts % is_new.shape[1]
    run_bins = np.searchsorted(edges, first_ranks + run_lengths / 2)
    for levels in np.split(run_bins, np.flatnonzero(first_ranks == 0)[1:]):  # views, one per feature
        if len(levels) <= n_bins:
            # A discrete feature: move its levels apart until each has a bin.
            steps = np.arange(len(levels))
            bins_skipped = np.maximum.accumulate(levels - steps)
            levels[:] = steps + np.minimum(bins_skipped, n_bins - len(levels))
    return np.repeat(run_bins, run_lengths).reshape(is_new.shape)
