"""Patterns of voxels, read a few columns at a time, and the same patterns in few coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.fmri.layout import Layout
from idealobserver.stats.classifiers.shrinkage import group_means, inverse_spreads, within_block_variances
from idealobserver.stats.design import TINY, varies

# The variances that a covariance is shrunk to: within blocks, within classes, in all, or one for all voxels.
Target: TypeAlias = Literal["blocks", "classes", "total", "identity"]

# A piece of the patterns holds about this many values: 1 MB in double precision. With many trials it is as
# wide as it is long, up to a limit, since each piece adds to a whole trials × trials matrix.
_PIECE_VALUES = 2**17
_MOST_SQUARE_PIECE = 2048
# Centred trials are linearly dependent. This share of their mean square lets their products be factorised.
_RIDGE = 1e-11


def shrinkage_target(shrink_to: Target | Literal["auto"], layout: Layout, *, unblocked: Target) -> Target:
    """The user's target. For ``auto``, that of a block design, or else ``unblocked``."""
    if shrink_to == "auto":
        return "blocks" if layout.has_long_blocks else unblocked
    if shrink_to == "blocks" and not layout.has_long_blocks:
        raise InputError(
            f"{option('shrink_to', 'blocks')} needs blocks of several trials. Choose `total` or `identity`."
        )
    return shrink_to


@dataclass(frozen=True)
class Patterns:
    """Chosen rows and columns of an array that is never copied whole.

    Attributes
    ----------
    values : array, shape (n_all_trials, n_all_voxels)
    rows, columns : arrays
        The trials and the voxels that are used, in rising order.
    centring : array, shape (n_rows,)
        Numbers groups of the rows, from 0. Each group has its mean taken out.
    """

    values: Floats
    rows: Ints
    columns: Ints
    centring: Ints

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        """Stretches of the columns, each with its values, centred and in double precision."""
        for stretch, raw in self._raw_pieces():
            piece = raw.astype(float)
            if self.centring.any():
                piece -= group_means(piece, self.centring)[self.centring]
            else:
                piece -= piece.mean(axis=0)
            yield stretch, piece

    def of_voxels(self, positions: Ints) -> "Patterns":
        """A copy of just these of the columns, to send to a worker."""
        values = self.values.take(self.columns[positions], axis=1)[self._row_index]
        return Patterns(values, np.arange(len(values)), np.arange(len(positions)), self.centring)

    def usable(self) -> tuple[Self, int, int]:
        """Without voxels that are ever missing or never vary; and how many there were of each."""
        finite = np.empty(len(self.columns), dtype=bool)
        varying = np.empty(len(self.columns), dtype=bool)
        for stretch, piece in self._raw_pieces():
            finite[stretch] = np.isfinite(piece).all(axis=0)
            with np.errstate(invalid="ignore"):
                varying[stretch] = varies(piece)
        n_missing = int((~finite).sum())
        n_constant = int((finite & ~varying).sum())
        return replace(self, columns=self.columns[finite & varying]), n_missing, n_constant

    @property
    def _row_index(self) -> Ints | slice:
        """The rows, as a slice if they are all used, since that copies nothing."""
        return slice(None) if len(self.rows) == len(self.values) else self.rows

    def _raw_pieces(self) -> Iterator[tuple[slice, Floats]]:
        width = max(_PIECE_VALUES // len(self.rows), min(len(self.rows), _MOST_SQUARE_PIECE))
        for stretch in blocks(len(self.columns), width):
            columns = self.columns[stretch]
            adjacent = columns[-1] - columns[0] == len(columns) - 1
            if adjacent:
                yield stretch, self.values[self._row_index, columns[0] : columns[-1] + 1]
            else:
                yield stretch, self.values.take(columns, axis=1)[self._row_index]


class Coordinates:
    """Patterns as ``points`` in at most as many dimensions as trials, with all their inner products kept.

    Voxels are first scaled so that the shrinkage target becomes the identity. The target uses no labels,
    so it is taken from all runs, and the voxels are visited once and not once per fold. The within-class
    target does depend on labels: for it the points are the voxels themselves, as they are without ``reduce``.

    Attributes
    ----------
    points : array, shape (n_trials, n_trials) or (n_trials, n_voxels)
    """

    def __init__(
        self, patterns: Patterns, target: Target | None, block_of: Ints, *, reduce: bool = True
    ) -> None:
        n_trials = len(patterns.rows)
        n_voxels = len(patterns.columns)
        self._patterns = patterns
        self._scales = np.ones(n_voxels)
        self._reduced = reduce and n_voxels > n_trials and target != "classes"

        if self._reduced:
            products = np.zeros((n_trials, n_trials))
            for _, piece in self._scaled_pieces(target, block_of):
                products += piece @ piece.T
            products[np.diag_indices(n_trials)] += _RIDGE * np.trace(products) / n_trials + TINY
            # The rows of L, where LLᵀ = XXᵀ, have the same inner products as the rows of X.
            points = np.ascontiguousarray(cholesky(products, lower=True, check_finite=False))
        else:
            points = np.zeros((n_trials, n_voxels))
            for stretch, piece in self._scaled_pieces(target, block_of):
                points[:, stretch] = piece

        if target == "identity":  # the voxels' mean variance becomes 1
            scale = np.sqrt(n_trials * n_voxels / (np.sum(points**2) or 1))
            points *= scale
            self._scales *= scale
        self.points: Floats = points

    def maps(self, weights: Floats, loadings: Floats) -> tuple[Floats, Floats]:
        """Weights on the points as weights on voxels, and loadings on trials as sums of their patterns."""
        if self._reduced:  # first as weights on the trials' scaled patterns
            weights = solve_triangular(self.points, weights.T, trans="T", lower=True, check_finite=False).T
        on_voxels = np.empty((len(weights), len(self._scales)))
        patterns = np.empty_like(on_voxels)
        for stretch, piece in self._patterns.pieces():
            scales = self._scales[stretch]
            on_scaled_voxels = weights @ piece * scales if self._reduced else weights[:, stretch]
            on_voxels[:, stretch] = on_scaled_voxels * scales
            patterns[:, stretch] = loadings @ piece
        return on_voxels, patterns

    def _scaled_pieces(self, target: Target | None, block_of: Ints) -> Iterator[tuple[slice, Floats]]:
        """The pieces with each voxel in units of its target's standard deviation, which is remembered."""
        for stretch, piece in self._patterns.pieces():
            if target in ("blocks", "total"):
                total = piece.var(axis=0)
                variances = total if target == "total" else within_block_variances(piece, block_of)
                self._scales[stretch] = inverse_spreads(variances, total)
                piece *= self._scales[stretch]
            yield stretch, piece
