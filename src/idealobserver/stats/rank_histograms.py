"""Schrater's equation 5, from smoothed histograms of each feature's ranks."""

from collections.abc import Iterable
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
# Scoring one cell of a histogram takes about as long as comparing this many pairs of trials.
_PAIRS_PER_CELL = 50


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
        """The copies under these labels. Moving whole stimuli leaves them as they are."""
        weights = 1 / np.bincount(stimuli)[stimuli]
        cells = np.unique(stimuli * n_classes + classes, return_inverse=True)[1]
        shares = np.bincount(cells, weights)[cells]
        class_sizes = np.maximum(np.bincount(classes, weights, n_classes), 1e-12)  # a class may be empty
        return Copies(weights, np.bincount(classes, weights * shares, n_classes) / class_sizes)


class _Cells(NamedTuple):
    """Counts of trials, with axes class, labelling, feature and bin. Totals have only the last two.

    Attributes
    ----------
    counts, totals : array
    prior : array
        The imaginary trials of the cell's class.
    agreement : array
        What leaving a stimulus out takes from its own class.
    """

    counts: Floats
    totals: Floats
    prior: Floats
    agreement: Floats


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
        n_features, n_trials = self.bins.shape
        mostly_empty = n_trials + n_trials**2 / _PAIRS_PER_CELL < self.n_classes * self.n_bins
        if mostly_empty and n_trials**2 * n_features <= _COUNTS_AT_ONCE:
            batches = blocks(len(classes), _COUNTS_AT_ONCE // n_trials**2)
            return np.concatenate([self._score_trials(classes[batch], dtype) for batch in batches])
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
        """Equation 5 from counts of shape (n_classes, n_labellings, n_features, n_bins)."""
        class_sizes = np.einsum("clfb->clf", counts)[..., None]
        cells = _Cells(counts, self.totals, self._prior(class_sizes), self._agreement[:, None, None, None])
        smoothed = ((self._smoothed(counts, width), self._smoothed(self.totals, width)) for width in _WIDTHS)
        one_bin = cells._replace(
            counts=class_sizes.astype(float), totals=self.totals.sum(axis=1, keepdims=True)
        )
        return self._equation_5(cells, smoothed, one_bin, one_bin.counts)

    def _score_trials(self, classes: Ints, dtype: DTypeLike) -> Floats:
        """Equation 5 from pairs of trials, where few trials of many classes leave most cells empty.

        Each trial stands in for a bin, which holds only the trial's own class.
        """
        is_shown = self.bins < self.n_bins
        weights = is_shown * (1.0 if self._weights is None else self._weights)  # (feature, trial)
        bins = np.where(is_shown, self.bins, 0).T
        same_class = (classes.T[:, :, None] == classes).astype(dtype)  # (trial, labelling, other trial)

        def in_own_class(neighbours: Floats) -> Floats:
            """From (trial, other trial, feature) to sums of shape (1, labelling, feature, trial)."""
            return np.ascontiguousarray((same_class @ neighbours.astype(dtype)).transpose(1, 2, 0))[None]

        def smoothed(width: float) -> tuple[Floats, Floats]:
            heights = np.array([_kernel(self.n_bins, int(size), width)[0] for size in self.n_shown])
            neighbours = heights[np.arange(len(heights)), distances] * weights.T
            return in_own_class(neighbours), neighbours.sum(axis=1).T

        distances = np.abs(bins[:, None].astype(np.int16) - bins)
        class_sizes = in_own_class(weights.T)
        counts = np.broadcast_to(weights.astype(dtype), class_sizes.shape)
        cells = _Cells(counts, weights, self._prior(class_sizes), self._agreement[classes][None, :, None])
        one_bin = cells._replace(counts=np.broadcast_to(weights, class_sizes.shape))
        return self._equation_5(cells, map(smoothed, _WIDTHS), one_bin, class_sizes.astype(float))

    def _prior(self, class_sizes: Floats) -> Floats:
        shares = np.maximum(class_sizes, 1) / np.maximum(self.n_shown, 1)[:, None]
        prior: Floats = (_PRIOR_TRIALS * shares).astype(class_sizes.dtype)
        return prior

    def _equation_5(
        self, cells: _Cells, smoothed: Iterable[tuple[Floats, Floats]], one_bin: _Cells, class_sizes: Floats
    ) -> Floats:
        """The mean of two forms: with each trial in the histogram that scores it, and with it left out.

        ``smoothed`` has the counts and the totals under each kernel, from the widest.
        """
        # Each labelling and feature takes the kernel that suits it.
        best = np.zeros(cells.counts.shape[1:3])
        best_held_out = np.full(best.shape, -np.inf)
        for smooth, totals in smoothed:
            held_out = self._held_out(cells, smooth, totals)
            better = held_out > best_held_out + _MARGIN
            # A narrow kernel seldom wins on permuted labels, and only a winner needs the other form.
            won = ... if better.all() else better  # a mask would copy the counts
            in_sample = np.zeros_like(best)
            in_sample[won] = _summed_logs(cells.counts[:, won], smooth[:, won] + cells.prior[:, won])
            in_sample -= np.vecdot(cells.totals, np.log(totals + _PRIOR_TRIALS))
            best = np.where(better, in_sample + held_out, best)
            best_held_out = np.where(better, held_out, best_held_out)

        # H(class) is scored in the same way, as one bin, so that a constant feature gives exactly zero.
        n_trials = np.maximum(self.n_shown, 1)
        baseline = _summed_logs(one_bin.counts, class_sizes + one_bin.prior)
        baseline -= one_bin.totals.sum(axis=1) * np.log(n_trials + _PRIOR_TRIALS)
        baseline += self._held_out(one_bin, class_sizes, np.full(one_bin.totals.shape, n_trials[:, None]))
        information: Floats = np.round((best - baseline) / (2 * n_trials), _DECIMALS)
        return information

    def _held_out(self, cells: _Cells, smooth: Floats, smooth_totals: Floats) -> Floats:
        """Σ ln p(class | bin) for each labelling and feature, with each trial's stimulus out of its bin.

        That takes 1 from the total, and the passes' agreement from the trial's own class.
        """
        others = np.maximum(smooth_totals - 1, 0)
        own_class = smooth - cells.agreement.astype(smooth.dtype)
        np.maximum(own_class, np.zeros(others.shape, smooth.dtype), out=own_class)  # faster than a plain 0
        if self._weights is not None:
            np.minimum(own_class, others.astype(smooth.dtype), out=own_class)
        own_class += cells.prior
        of_totals = np.vecdot(cells.totals, np.log(others + _PRIOR_TRIALS))
        summed: Floats = _summed_logs(cells.counts, own_class) - of_totals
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
    if width == 0:
        return np.eye(n_bins)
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
