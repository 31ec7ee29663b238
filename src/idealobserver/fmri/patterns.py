"""Patterns of voxels, read a few columns at a time, and the same patterns in few coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.stats.classifiers.shrinkage import group_means, inverse_spreads, within_block_variances
from idealobserver.stats.design import varies

Target: TypeAlias = Literal["blocks", "classes", "total", "identity"]


@dataclass(frozen=True)
class Patterns:
    """Chosen rows and columns of an array that is never copied whole.

    Each of the ``centring`` groups of rows has its mean taken out.
    """

    values: Floats
    rows: Ints
    columns: Ints
    centring: Ints

    def pieces(self) -> Iterator[tuple[slice, Floats]]:
        """Stretches of the columns, centred, in double precision."""
        for place, piece in self._raw_pieces():
            piece = piece.astype(float)
            piece -= (
                group_means(piece, self.centring)[self.centring]
                if self.centring.any()
                else piece.mean(axis=0)
            )
            yield place, piece

    def of_voxels(self, places: Ints) -> "Patterns":
        """A copy of just these of the columns, to send to a worker."""
        values = self.values.take(self.columns[places], axis=1)
        values = values if len(self.rows) == len(values) else values[self.rows]
        return Patterns(values, np.arange(len(values)), np.arange(len(places)), self.centring)

    def usable(self) -> tuple[Self, int, int]:
        """Without voxels that are ever missing or never vary; and how many there were of each."""
        finite, varying = np.empty((2, len(self.columns)), dtype=bool)
        for place, piece in self._raw_pieces():
            finite[place] = np.isfinite(piece).all(axis=0)
            with np.errstate(invalid="ignore"):
                varying[place] = varies(piece)
        return (
            replace(self, columns=self.columns[finite & varying]),
            int((~finite).sum()),
            int((finite & ~varying).sum()),
        )

    def _raw_pieces(self) -> Iterator[tuple[slice, Floats]]:
        rows = slice(None) if len(self.rows) == len(self.values) else self.rows
        for place in blocks(len(self.columns), max(2**17 // len(self.rows), min(len(self.rows), 2048))):
            columns = self.columns[place]
            if columns[-1] - columns[0] == len(columns) - 1:
                yield place, self.values[rows, columns[0] : columns[-1] + 1]
            else:
                yield place, self.values.take(columns, axis=1)[rows]


class Coordinates:
    """Patterns as ``points`` in at most as many dimensions as trials, with all their inner products kept.

    Voxels are first scaled so that the shrinkage target becomes the identity. The target uses no labels,
    so it is taken from all runs, and the voxels are visited once and not once a fold. The within-class
    target does depend on labels: for it the points are the voxels themselves.
    """

    def __init__(
        self, patterns: Patterns, target: Target | None, block_of: Ints, *, reduce: bool = True
    ) -> None:
        self._patterns, n_trials, n_voxels = patterns, len(patterns.rows), len(patterns.columns)
        self._scales = np.ones(n_voxels)
        self._reduced = reduce and n_voxels > n_trials and target != "classes"
        gathered = np.zeros((n_trials, n_trials if self._reduced else n_voxels))
        for place, piece in patterns.pieces():
            if target in ("blocks", "total"):
                total = piece.var(axis=0)
                self._scales[place] = inverse_spreads(
                    total if target == "total" else within_block_variances(piece, block_of), total
                )
                piece *= self._scales[place]
            if self._reduced:
                gathered += piece @ piece.T
            else:
                gathered[:, place] = piece
        if self._reduced:
            gathered[np.diag_indices(n_trials)] += 1e-11 * np.trace(gathered) / n_trials + 1e-300
            gathered = np.ascontiguousarray(cholesky(gathered, lower=True, check_finite=False))
        if target == "identity":
            scale = np.sqrt(n_trials * n_voxels / (np.sum(gathered**2) or 1))
            gathered, self._scales = gathered * scale, self._scales * scale
        self.points: Floats = gathered

    def maps(self, weights: Floats, loadings: Floats) -> tuple[Floats, Floats]:
        """Weights on the points as weights on voxels, and loadings on trials as sums of their patterns."""
        if self._reduced:
            weights = solve_triangular(self.points, weights.T, trans="T", lower=True, check_finite=False).T
        on_voxels, patterns = np.empty((2, len(weights), len(self._scales)))
        for place, piece in self._patterns.pieces():
            scales = self._scales[place]
            on_voxels[:, place] = (weights @ piece * scales if self._reduced else weights[:, place]) * scales
            patterns[:, place] = loadings @ piece
        return on_voxels, patterns
