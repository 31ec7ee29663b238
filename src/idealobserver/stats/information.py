"""Mutual information between single features and class labels (Schrater's equations 3 and 5)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import ndtr, xlogy

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode
from idealobserver.core.parallel import Jobs
from idealobserver.core.trials import Trials
from idealobserver.stats.resampling import Shuffler, max_statistic_p, replicate

MOST_CLASSES = 200
_SCORE_RANGE = 2.5
# The number of bins, below each number of trials.
_N_BINS = {500: 32, 5000: 64, np.inf: 128}
# Kernel widths, as fractions of 0.8 n^(-1/5). The narrow ones follow sharp edges and discrete levels.
_WIDTHS = (1.0, 0.35, 0.0)
# The held-out log-likelihood, in nats, by which a narrower kernel must beat the one before it.
_MARGIN = 2.0
# Imaginary trials in each bin, split as the classes are, so that no held-out posterior is zero.
_PRIOR_TRIALS = 0.25


def feature_information(X: ArrayLike, y: ArrayLike) -> Floats:
    """Measure how much each feature, alone, says about the class.

    This is Schrater's equation 5, mean ln p(class | feature) + H(class), with the posterior taken
    from smoothed histograms of the feature's ranks. Scored on its own samples the equation is biased
    upwards, so we average it with its leave-one-out form. It can serve as the ``score_func`` of
    scikit-learn's ``SelectKBest``.

    Parameters
    ----------
    X : array, shape (n_trials, n_features)
        Continuous, discrete or tied values. Only their order matters.
    y : array, shape (n_trials,)
        Labels of any number of classes.

    Returns
    -------
    array, shape (n_features,)
        Information in nats, never negative.

    Examples
    --------
    >>> y = np.arange(1000) % 2
    >>> feature_information(np.column_stack([y, np.ones(1000)]), y).round(2)
    array([0.69, 0.  ])
    """
    trials = Trials(X.toarray() if sparse.issparse(X) else X, state=y)
    if len(trials) == 0 or len(trials.complete()) < len(trials):
        raise InputError("`X` or `y` is empty, or holds missing or infinite values. Drop those rows first.")
    classes = class_codes(y, "`y`")
    return np.maximum(_RankHistograms(trials.features, None, int(classes.max()) + 1).information(classes), 0)


def class_codes(labels: ArrayLike, what: str) -> Ints:
    """Number the classes from 0, and refuse what is evidently a measurement and not a label."""
    codes, classes = encode(labels)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{what} has {len(classes):,} different values, and at most {MOST_CLASSES} classes are allowed. "
            "Give class labels, or bin a continuous quantity first."
        )
    return codes.astype(np.uint8)


def information_test(
    features: Floats,
    classes: Ints,
    *,
    shown: Bools | None = None,
    given: Ints | None = None,
    groups: Ints | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = 1,
) -> tuple[Floats, Floats]:
    """Each feature's information in nats, and its permutation p-value corrected over features.

    A feature is measured on the trials that showed it. With ``given``, the information is measured
    within each of those classes and averaged. Labels are shuffled within ``given`` and ``groups``.
    """
    parts: Sequence[slice | Ints] = (
        [slice(None)] if given is None else [np.flatnonzero(given == code) for code in np.unique(given)]
    )
    histograms = [
        _RankHistograms(features[rows], None if shown is None else shown[rows], int(classes.max()) + 1)
        for rows in parts
    ]
    sizes = np.array([histogram.n_shown for histogram in histograms])
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)

    def statistic(labels: Ints) -> Floats:
        each = zip(shares, histograms, parts, strict=True)
        averaged: Floats = np.sum(
            [share * part.information(labels[..., rows]) for share, part, rows in each], axis=0
        )
        return averaged

    observed = statistic(classes)
    if not n_permutations:
        return np.maximum(observed, 0), np.full(len(observed), np.nan)
    strata = groups
    if given is not None:
        strata = given if groups is None else groups * MOST_CLASSES + given
    shuffler = Shuffler(classes, strata)
    null = replicate(
        lambda rng, size: statistic(shuffler.draw(rng, size)),
        n_permutations,
        cells_each=len(classes),
        seed=seed,
        purpose="Permutations",
        jobs=jobs,
    )
    return np.maximum(observed, 0), max_statistic_p(observed, null)


def table_information(counts: Floats) -> Floats:
    """The information between the last two axes of a table of counts, less its first-order bias."""
    total = counts.sum(axis=(-2, -1))
    rows, columns = counts.sum(axis=-1), counts.sum(axis=-2)
    nats = xlogy(counts, counts).sum(axis=(-2, -1)) + xlogy(total, total)
    nats -= xlogy(rows, rows).sum(axis=-1) + xlogy(columns, columns).sum(axis=-1)
    freedom = ((rows > 0).sum(axis=-1) - 1) * ((columns > 0).sum(axis=-1) - 1)
    information: Floats = (nats - freedom / 2) / total
    return information


class _RankHistograms:
    """Features binned once by their normal scores, to be scored against any labelling."""

    def __init__(self, features: Floats, shown: Bools | None, n_classes: int) -> None:
        n_trials, n_features = features.shape
        self.n_classes = n_classes
        self.n_bins = next(n_bins for below, n_bins in _N_BINS.items() if n_trials < below)
        self.n_shown = np.full(n_features, n_trials) if shown is None else shown.sum(axis=0)
        # One bin past the last takes the samples that were not shown.
        self.bins = np.full((n_features, n_trials), self.n_bins, dtype=np.uint8)
        if shown is None:
            for columns in blocks(n_features, 2**16 // n_trials):
                self.bins[columns] = _rank_bins(np.ascontiguousarray(features[:, columns].T), self.n_bins)
        else:
            for column in np.flatnonzero(self.n_shown):
                rows = shown[:, column]
                self.bins[column, rows] = _rank_bins(features[rows, column][None], self.n_bins)[0]
        self.totals = self._histograms(np.zeros(n_trials, dtype=np.uint8), 1)[0]

    def information(self, classes: Ints) -> Floats:
        """Nats a feature, unclipped, for labels of shape (n_trials,) or (n_labellings, n_trials)."""
        if classes.ndim == 1:
            single: Floats = self._score(self._histograms(classes, self.n_classes)[:, None])[0]
            return single
        scores = []
        for batch in blocks(len(classes), 2**23 // (self.totals.size * self.n_classes)):
            counts = self._many_histograms(classes[batch])
            pieces = blocks(counts.shape[1], 2**16 // (self.totals.size * self.n_classes))
            scores += [self._score(counts[:, piece]) for piece in pieces]
        return np.concatenate(scores)

    def _histograms(self, classes: Ints, n_classes: int) -> Floats:
        """Counts of shape (n_classes, n_features, n_bins)."""
        width = n_classes * (self.n_bins + 1)
        offsets = classes.astype(np.intp) * (self.n_bins + 1)
        counts = np.empty((len(self.bins), width))
        for columns in blocks(len(self.bins), 2**16 // len(classes)):
            cells = self.bins[columns] + offsets
            cells += width * np.arange(len(cells))[:, None]
            counts[columns] = np.bincount(cells.ravel(), minlength=width * len(cells)).reshape(-1, width)
        return counts.reshape(len(counts), n_classes, -1)[..., :-1].transpose(1, 0, 2)

    def _many_histograms(self, classes: Ints) -> Floats:
        """Counts of shape (n_classes, n_labellings, n_features, n_bins), by sparse products."""
        n_features, n_trials = self.bins.shape
        n_cells = n_features * (self.n_bins + 1)
        offsets = np.arange(0, n_cells, self.n_bins + 1, dtype=np.int32)
        counts = np.zeros((self.n_classes, n_cells, len(classes)))
        # Sixteen-bit sums are the fastest, and a block of rows cannot overflow them.
        for rows in blocks(n_trials, min(2**14, 2**22 // n_features)):
            cells = (self.bins[:, rows].T + offsets).ravel()
            starts = np.arange(0, len(cells) + 1, n_features, dtype=np.int32)
            ones = np.ones(len(cells), dtype=np.int16)
            membership = sparse.csc_array((ones, cells, starts), shape=(n_cells, len(starts) - 1))
            labels = np.ascontiguousarray(classes[:, rows].T)
            for code in range(1, self.n_classes):
                counts[code] += membership @ (labels == code).astype(np.int16)
        by_bin = counts.reshape(self.n_classes, n_features, -1, len(classes))[:, :, :-1]
        histograms = np.ascontiguousarray(by_bin.transpose(0, 3, 1, 2))
        histograms[0] = self.totals - histograms[1:].sum(axis=0)
        return histograms

    def _score(self, counts: Floats) -> Floats:
        """Equation 5 from counts of shape (n_classes, n_labellings, n_features, n_bins)."""
        n_trials = np.maximum(self.n_shown, 1)
        sizes = counts.sum(axis=-1)
        prior = (_PRIOR_TRIALS * np.maximum(sizes, 1) / n_trials)[..., None]

        def log_posteriors(counts: Floats, smooth: Floats, totals: Floats, own: int) -> Floats:
            """Their sum over trials, with ``own`` trials (0 or 1) taken out of each one's bin."""
            above = np.log(np.maximum(smooth - own, 0) + prior)
            below = np.log(np.maximum(totals - own, 0) + _PRIOR_TRIALS)
            summed: Floats = np.einsum("cpfb,cpfb->pf", counts, above)
            summed -= np.einsum("pfb,fb->pf", counts.sum(axis=0), below)
            return summed

        best, best_held_out = np.zeros(sizes.shape[1:]), np.full(sizes.shape[1:], -np.inf)
        for width in _WIDTHS:
            smooth, totals = self._smoothed(counts, width), self._smoothed(self.totals, width)
            inside, held_out = (log_posteriors(counts, smooth, totals, own) for own in (0, 1))
            better = held_out > best_held_out + _MARGIN
            best = np.where(better, inside + held_out, best)
            best_held_out = np.where(better, held_out, best_held_out)
        # H(class) is scored in the same way, as one bin, so that a constant feature gives exactly zero.
        one_bin = sizes[..., None]
        baseline = sum(log_posteriors(one_bin, one_bin, n_trials[:, None], own) for own in (0, 1))
        information: Floats = np.round((best - baseline) / (2 * n_trials), 12)
        return information

    def _smoothed(self, counts: Floats, width: float) -> Floats:
        if width == 0:
            return counts
        sizes = np.unique(self.n_shown)
        if len(sizes) == 1:
            kernel = _kernel(self.n_bins, int(sizes[0]), width)
            together: Floats = (counts.reshape(-1, self.n_bins) @ kernel).reshape(counts.shape)
            return together
        smooth = np.empty_like(counts)
        for size in sizes:
            alike = self.n_shown == size
            smooth[..., alike, :] = counts[..., alike, :] @ _kernel(self.n_bins, int(size), width)
        return smooth


def _rank_bins(values: Floats, n_bins: int) -> Ints:
    """Bin each row by its normal scores. Tied values share the bin of their middle rank."""
    n_trials = values.shape[1]
    edges = n_trials * ndtr(np.linspace(-_SCORE_RANGE, _SCORE_RANGE, n_bins + 1)[1:-1])
    order = np.argsort(values, axis=1)
    order += n_trials * np.arange(len(values))[:, None]
    ordered = values.ravel()[order]
    ranked = np.tile(np.searchsorted(edges, np.arange(n_trials) + 0.5).astype(np.uint8), (len(values), 1))
    is_new = np.ones(values.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    if len(tied := np.flatnonzero(~is_new.all(axis=1))):
        starts = np.flatnonzero(is_new[tied])
        lengths = np.diff(starts, append=len(tied) * n_trials)
        middles = np.searchsorted(edges, starts % n_trials + lengths / 2)
        for levels in np.split(middles, np.flatnonzero(starts % n_trials == 0)[1:]):
            if len(levels) <= n_bins:  # a discrete feature: move its levels apart until each has a bin
                steps = np.arange(len(levels))
                levels[:] = steps + np.minimum(np.maximum.accumulate(levels - steps), n_bins - len(levels))
        ranked[tied] = np.repeat(middles, lengths).reshape(len(tied), n_trials)
    bins = np.empty(values.size, dtype=np.uint8)
    bins[order] = ranked
    return bins.reshape(values.shape)


def _kernel(n_bins: int, n_trials: int, width: float) -> Floats:
    """A Gaussian over bins that weighs a trial's own bin by 1."""
    spread = width * 0.8 * max(n_trials, 1) ** -0.2 * n_bins / (2 * _SCORE_RANGE)
    steps = np.arange(n_bins)
    profile = np.exp(-0.5 * np.minimum(steps / spread, 12) ** 2)
    kernel: Floats = profile[np.abs(steps[:, None] - steps)]
    return kernel
