"""Patterns of voxels, read a few columns at a time, and the same patterns in few coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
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
# Centred trials are linearly dependent. To factorise their products, a share of their mean square is added
# that is this many times the rounding error of their precision.
_RIDGE = 10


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
        The trials and the voxels that are used. The voxels are in rising order.
    centring : array, shape (n_rows,)
        Numbers groups of the rows, from 0. Each group has its mean taken out.
    reference : bool array, shape (n_rows,), optional
        The rows that those means are taken over, if not all.
    """

    values: Floats
    rows: Ints
    columns: Ints
    centring: Ints
    reference: Bools | None = None

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        """Stretches of the columns, each with its values, centred and in double precision."""
        for stretch, raw in self._raw_pieces():
            piece = raw.astype(float)
            if self.centring.any():
                weights = None if self.reference is None else self.reference.astype(float)
                piece -= group_means(piece, self.centring, weights)[self.centring]
            else:
                piece -= piece.mean(axis=0)
            yield stretch, piece

    def sums(self, weights: Floats) -> Floats:
        """Weighted sums of the rows, of shape (n_sums, n_columns)."""
        return np.hstack([weights @ piece for _, piece in self.pieces()])

    def of_voxels(self, positions: Ints) -> "Patterns":
        """A copy of just these of the columns, to send to a worker."""
        values = self.values.take(self.columns[positions], axis=1)[self._row_index]
        return replace(self, values=values, rows=np.arange(len(values)), columns=np.arange(len(positions)))

    def followed_by(self, rows: Ints) -> "Patterns":
        """With further rows, if all share one mean."""
        centring = np.append(self.centring, np.zeros_like(rows))
        return replace(self, rows=np.append(self.rows, rows), centring=centring)

    def head(self, n_rows: int) -> "Patterns":
        """Just the first rows."""
        return replace(self, rows=self.rows[:n_rows], centring=self.centring[:n_rows])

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

    @cached_property
    def _row_index(self) -> Ints | slice:
        """The rows, as a slice if they are all used, since that copies nothing."""
        is_every_row = np.array_equal(self.rows, np.arange(len(self.values)))
        return slice(None) if is_every_row else self.rows

    def _raw_pieces(self) -> Iterator[tuple[slice, Floats]]:
        width = max(_PIECE_VALUES // len(self.rows), min(len(self.rows), _MOST_SQUARE_PIECE))
        for stretch in blocks(len(self.columns), width):
            columns = self.columns[stretch]
            adjacent = columns[-1] - columns[0] == len(columns) - 1
            if adjacent:
                yield stretch, self.values[self._row_index, columns[0] : columns[-1] + 1]
            else:
                yield stretch, self.values.take(columns, axis=1)[self._row_index]


def target_scales(patterns: Patterns, target: Target | None, block_of: Ints) -> Floats:
    """What each voxel is multiplied by, so that a target which uses no labels becomes the identity.

    Like z-scores, they are taken from all runs. Rows beyond those of ``block_of`` play no part.
    """
    totals = np.ones(len(patterns.columns))
    if target is None:
        return totals
    noise = np.empty_like(totals)
    for stretch, piece in patterns.pieces():
        piece = piece[: len(block_of)]
        totals[stretch] = piece.var(axis=0)
        noise[stretch] = within_block_variances(piece, block_of) if target == "blocks" else totals[stretch]
    if target == "identity":
        noise[:] = totals.mean()
    return inverse_spreads(noise, totals)


def scaled(patterns: Patterns, scales: Floats) -> Floats:
    """The patterns whole, with each voxel multiplied by its scale."""
    values = np.empty((len(patterns.rows), len(scales)))
    for stretch, piece in patterns.pieces():
        np.multiply(piece, scales[stretch], out=values[:, stretch])
    return values


def trial_products(
    patterns: Patterns, scales: Floats, precision: type[np.floating[Any]] = np.float64
) -> Floats:
    """The scaled patterns' inner products, found for each piece in this precision."""
    products = np.zeros((len(patterns.rows), len(patterns.rows)))
    for stretch, piece in patterns.pieces():
        values = np.multiply(piece, scales[stretch], dtype=precision)
        products += values @ values.T
    return products


def as_points(patterns: Patterns, scales: Floats, precision: type[np.floating[Any]] = np.float64) -> Floats:
    """The scaled patterns in at most as many dimensions as trials, with all their inner products kept."""
    n_trials = len(patterns.rows)
    if len(scales) <= n_trials:
        return scaled(patterns, scales)
    products = trial_products(patterns, scales, precision)
    rounding = np.finfo(precision).eps * np.sqrt(n_trials) * np.trace(products) / n_trials
    products[np.diag_indices(n_trials)] += _RIDGE * rounding + TINY
    # The rows of L, where LLᵀ = XXᵀ, have the same inner products as the rows of X.
    return np.ascontiguousarray(cholesky(products, lower=True, check_finite=False))


def on_voxels(patterns: Patterns, scales: Floats, points: Floats, weights: Floats) -> Floats:
    """Weights on the dimensions of `as_points`, of shape (n_maps, n_dimensions), as weights on the voxels."""
    if points.shape[1] == len(scales):
        return weights * scales
    on_trials = solve_triangular(points, weights.T, trans="T", lower=True, check_finite=False).T
    return patterns.sums(on_trials) * scales**2
