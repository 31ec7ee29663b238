"""The Gaussian posterior of random walks and steady parameters, in time linear in the walks' length.

A vector holds the walks, stretch by stretch, and then the steady parameters. A stretch is linked only to its
neighbours, so the walks' precision is a band. The steady parameters are a border to it, and are eliminated.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from idealobserver.core.arrays import Floats


class Information(NamedTuple):
    """What is known of k walks and m steady parameters, before the stretches are linked."""

    walks: Floats  # (n_stretches, k, k)
    between: Floats  # (n_stretches, k, m)
    steady: Floats  # (m, m)


class Links(NamedTuple):
    """A stretch is a share ``kept`` of the one before it, plus a move. Both are (n_stretches − 1, k)."""

    kept: Floats
    variances: Floats

    def moves(self, vectors: Floats) -> Floats:
        """The moves in one vector, or in each row of them: (..., n_stretches − 1, k)."""
        n_moves, k = self.kept.shape
        walks = vectors[..., : (n_moves + 1) * k].reshape(*vectors.shape[:-1], n_moves + 1, k)
        return walks[..., 1:, :] - self.kept * walks[..., :-1, :]

    def tension(self, pulls: Floats, size: int) -> Floats:
        """Slopes in the moves, as slopes in a vector of this size."""
        k = self.kept.shape[1]
        tension = np.zeros(size)
        tension[k : k + pulls.size] += pulls.ravel()
        tension[: pulls.size] -= (self.kept * pulls).ravel()
        return tension

    def cost(self, vector: Floats) -> float:
        """What the moves cost in log prior."""
        return float(np.sum(self.moves(vector) ** 2 / self.variances)) / 2


class Posterior:
    """The posterior when the stretches are linked.

    Attributes
    ----------
    loadings : array, shape (n_stretches × k + m, m)
        How everything moves with the steady parameters. The covariance is these times their transpose, plus
        that of the walks when the steady parameters are known.
    log_determinant : float
        Of the precision.
    """

    def __init__(self, information: Information, links: Links) -> None:
        self.links = links
        kept, variances = links
        n_stretches, k, m = information.between.shape
        self._shape = (n_stretches, k)

        rows, columns = np.tril_indices(k)
        band = np.zeros((n_stretches, k, k + 1))  # (stretch, column, distance below the diagonal)
        band[:, columns, rows - columns] = information.walks[:, rows, columns]
        band[:-1, :, 0] += kept**2 / variances
        band[1:, :, 0] += 1 / variances
        band[:-1, :, k] = -kept / variances
        self._factor = scipy.linalg.cholesky_banded(band.reshape(-1, k + 1).T, lower=True, check_finite=False)

        between = information.between.reshape(n_stretches * k, m)
        pull = self._solve_walks(between)
        root = np.linalg.cholesky(information.steady - between.T @ pull)
        self.loadings = np.vstack([-pull, np.eye(m)]) @ np.linalg.inv(root).T
        self.log_determinant = 2 * float(np.log(self._factor[0]).sum() + np.log(np.diag(root)).sum())

    def walks(self, vectors: Floats) -> Floats:
        """A view of the walks in one vector, or in columns of them: (n_stretches, k, ...)."""
        n_stretches, k = self._shape
        return vectors[: n_stretches * k].reshape(n_stretches, k, *vectors.shape[1:])

    def solve(self, vectors: Floats) -> Floats:
        """The covariance times one vector, or columns of them."""
        n_walking = self._factor.shape[1]
        solved: Floats = self.loadings @ (self.loadings.T @ vectors)
        solved[:n_walking] += self._solve_walks(vectors[:n_walking])
        return solved

    @cached_property
    def covariances(self) -> Floats:
        """Each stretch's covariance, when the steady parameters are known: (n_stretches, k, k)."""
        return _backwards(self._given_next, self._following)

    def move_variances(self) -> Floats:
        """How uncertain each move from one stretch to the next remains: (n_stretches − 1, k)."""
        own = np.einsum("tkk->tk", self.covariances)
        with_next = np.einsum("tkj,tjk->tk", self._following, self.covariances[1:])
        through_steady = np.square(self.links.moves(self.loadings.T)).sum(axis=0)
        kept = self.links.kept
        variances: Floats = kept**2 * own[:-1] + own[1:] - 2 * kept * with_next + through_steady
        return variances

    @cached_property
    def _following(self) -> Floats:
        """How each stretch moves with the next."""
        return self._given_next[:-1] * (self.links.kept / self.links.variances)[:, None, :]

    @cached_property
    def _given_next(self) -> Floats:
        """Each stretch's covariance when the next is known too, from the factor's diagonal blocks."""
        n_stretches, k = self._shape
        band = self._factor.T.reshape(n_stretches, k, k + 1)
        inverse = np.zeros((n_stretches, k, k))
        # Forward substitution in all blocks at once is far faster than inverting each small block.
        for row in range(k):
            earlier = np.arange(row)
            inverse[:, row] = -np.einsum("tj,tjk->tk", band[:, earlier, row - earlier], inverse[:, :row])
            inverse[:, row, row] = 1
            inverse[:, row] /= band[:, row, :1]
        return inverse.mT @ inverse

    def _solve_walks(self, vectors: Floats) -> Floats:
        solved: Floats = scipy.linalg.cho_solve_banded((self._factor, True), vectors, check_finite=False)
        return solved


def _backwards(own: Floats, following: Floats) -> Floats:
    """Solve Σ[t] = own[t] + following[t] Σ[t + 1] following[t]ᵀ, where the last Σ is its own.

    Neighbours are merged in pairs, which halves the problem and spares Python a loop over the stretches.
    """
    if len(own) == 1:
        return own
    even = following[::2]
    odd = following[1::2]
    merged = own[::2].copy()
    merged[: len(even)] += even @ own[1::2] @ even.mT
    solved = own.copy()
    solved[::2] = _backwards(merged, even[: len(odd)] @ odd)
    solved[1:-1:2] += odd @ solved[2::2] @ odd.mT
    return solved
