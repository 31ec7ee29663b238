"""What it takes for blocks to be exchangeable: a common mean, equal noise, and no shared drift."""

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from idealobserver.core.arrays import Floats, Ints, rows_by
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.searchlights.statistic import Whitened
from idealobserver.fmri.serial import autocorrelations
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY, TINY_SINGLE

# From one volume to the next: of white noise, of slower kinds, and of noise that a whole block shares.
_AUTOCORRELATIONS = np.array([0, 0.4, 0.7, 0.9, 1])


class Centring:
    """Centres a contrast's block means within cells, and evens out the noise of unequal blocks.

    The cells that hold only one class are centred together, since alone they would lose their signal.

    A short block's mean is noisier than a long one's. If the classes differ in length, the true labels pair
    noisy blocks with noisy ones, and so give a statistic that varies more than any permutation's does.
    """

    def __init__(self, patterns: Patterns, layout: Layout, contrast: Contrast) -> None:
        self._blocks = contrast.blocks
        cells = layout.cell[contrast.blocks]
        n_classes = np.bincount(np.unique([cells, contrast.labels], axis=1)[0])
        _, self._groups = np.unique(np.where(n_classes[cells] > 1, cells, -1), return_inverse=True)

        lengths = layout.lengths[contrast.blocks]
        uneven = [own for own in rows_by(self._groups) if np.ptp(lengths[own])]
        self._evening: list[tuple[Ints, Floats]] = []
        self.is_uneven = bool(uneven)
        if uneven:
            variances = self._variances(patterns, layout, lengths)
            self._evening = [(own, _evening(variances[own])) for own in uneven]

    def apply(self, block_means: Floats) -> None:
        """Change the contrast's columns of an array of shape (n_voxels, n_blocks)."""
        means = self._centred(block_means.T[self._blocks])
        for own, matrix in self._evening:
            means[own] = matrix @ means[own]
        block_means[:, self._blocks] = means.T

    def _centred(self, means: Floats) -> Floats:
        return means - group_means(means, self._groups)[self._groups]

    def _variances(self, patterns: Patterns, layout: Layout, lengths: Ints) -> Floats:
        """Each block's variance under a mix of fast and slow noise, fitted to all voxels without labels."""
        squares = np.zeros(len(lengths))
        for _, piece in patterns.pieces():
            own = self._centred(group_means(piece, layout.block_of)[self._blocks]) ** 2
            squares += own @ (1 / np.maximum(piece.var(axis=0), TINY))
        # The variance of the mean of a block's volumes, under each autocorrelation.
        lags = np.arange(lengths.max())
        n_pairs = np.maximum(lengths[:, None] - lags, 0) * np.where(lags, 2, 1)
        terms = n_pairs @ _AUTOCORRELATIONS ** lags[:, None] / lengths[:, None] ** 2
        # What centring among n blocks leaves of each term.
        n = np.bincount(self._groups)[self._groups, None]
        left = terms * (1 - 2 / n) + group_means(terms, self._groups)[self._groups] / n
        variances: Floats = terms @ nnls(left, squares)[0]
        return variances if variances.all() else np.ones(len(lengths))


def _evening(variances: Floats) -> Floats:
    """The matrix that gives centred values of these variances the covariance of centred equal ones."""
    centring = np.eye(len(variances)) - 1 / len(variances)
    spreads, axes = np.linalg.eigh(centring * variances @ centring)
    axes = axes[:, 1:]  # the first is the mean, which has no variance left
    matrix: Floats = axes * np.sqrt(variances.mean() / spreads[1:]) @ axes.T
    return matrix


class Drift:
    """How much more T varies by chance if the labels are responses, and drift as the patterns do.

    A permutation makes the labels independent over time. With their true autocorrelation R, a run's
    difference between classes has the covariance ZᵀRZ in place of ZᵀZ, for whitened patterns Z. T is a sum
    of products of such differences, so its SD grows as the Frobenius norm of that covariance does.
    """

    def __init__(self, layout: Layout, contrast: Contrast, *, is_transfer: bool) -> None:
        in_time = np.argsort(layout.run[contrast.blocks], kind="stable")
        self._blocks = contrast.blocks[in_time]
        self._is_transfer = is_transfer
        runs = layout.run[self._blocks]
        indicators = np.eye(len(contrast.classes))[contrast.labels[in_time]]
        of_labels = autocorrelations(indicators, layout.cell[self._blocks], runs)[: len(runs) - 1]
        lags = range(1, len(of_labels) + 1)
        bands = [of_labels[lag - 1] * (runs[lag:] == runs[:-lag]) for lag in lags]
        later = sparse.diags_array(bands, offsets=list(lags), shape=(len(runs),) * 2)
        self._correlation = (sparse.eye_array(len(runs)) + later + later.T).tocsr()

    def widening(self, spheres: Whitened) -> Floats:
        """The factor on each sphere's SD, which is at least 1."""
        means = spheres.means[:, self._blocks]
        smoothed = (self._correlation @ means.T).T.astype(np.float32)
        ratios = np.empty(len(spheres.members))
        for part, both, whitened in spheres.gathered(np.hstack([means, smoothed]), means):
            plain, drifting = (whitened @ half.mT for half in np.split(both, 2, axis=2))
            # In transfer only the tested side of each product is permuted.
            other = plain if self._is_transfer else drifting
            size = np.maximum(np.einsum("sij,sji->s", plain, plain), TINY_SINGLE)
            ratios[part] = np.einsum("sij,sji->s", drifting, other) / size
        return np.sqrt(np.maximum(ratios, 1))
