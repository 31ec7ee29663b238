"""Class means that are fitted together with a mean for each run."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# In trials. It gives a class without training trials a mean of zero, and changes no other.
_RIDGE = 1e-9
# A class with less weight than this has only the ridge.
LEAST_MASS = 1e-8


class Scatter(NamedTuple):
    """S and its inverse, with a first axis of labellings if they differ."""

    matrix: Floats
    inverse: Floats


@dataclass(frozen=True)
class Training:
    """The design of a training set, for the model pattern = cell + condition + noise.

    A cell is a set of blocks with a mean of its own, such as a run. If runs hold the conditions in different
    shares, a run's mean holds a part of their differences. Plain means of centred patterns would leave that
    part in the residuals, and with many voxels the discriminant would project it out as noise.

    With D the conditions' indicators and X the patterns, both centred within cells, the conditions' means are
    S⁺DᵀX for S = DᵀD. With one cell they are the plain means, less the overall one.

    Attributes
    ----------
    mass : array, shape (n_blocks,)
        Each block's summed weight, which is zero if it is not trained on.
    conditions, cells : arrays, shape (n_blocks,)
        Numbered from 0.
    """

    mass: Floats
    conditions: Ints
    cells: Ints

    @cached_property
    def n_conditions(self) -> int:
        """The number of conditions, with or without training trials."""
        return int(self.conditions.max()) + 1

    @property
    def n_fitted(self) -> tuple[int, int]:
        """How many conditions, and how many cells, have training trials."""
        is_trained = self.mass > 0
        return len(np.unique(self.conditions[is_trained])), len(np.unique(self.cells[is_trained]))

    def cell_means(self, values: Floats) -> Floats:
        """For each block, the mean of its cell. ``values`` has a row per block."""
        return group_means(values, self.cells, self.mass)[self.cells]

    def effects(self, centred: Floats) -> Floats:
        """The conditions' means, of shape (n_conditions, n_features), from blocks centred within cells."""
        means: Floats = self.inverse_scatter @ self.sums(self.conditions[None], centred)[0]
        return means

    def cell_effects(self, means: Floats) -> Floats:
        """For each block, the offset of its cell that the conditions do not explain."""
        effects = self.effects(means - self.cell_means(means))
        unexplained = self.cell_means(means - effects[self.conditions])
        offsets: Floats = unexplained - self.mass @ means / self.mass.sum()
        return offsets

    @cached_property
    def indicators(self) -> Floats:
        """D, of shape (n_blocks, n_conditions). Times the conditions' means, it gives the fitted values."""
        members = np.eye(self.n_conditions)[self.conditions]
        return members - self.cell_means(members)

    @property
    def inverse_scatter(self) -> Floats:
        """S⁻¹ for the true labels."""
        return self._true_scatter.inverse

    def sums(self, labellings: Ints, centred: Floats) -> Floats:
        """DᵀX for each labelling of all the blocks: shape (n_labellings, n_conditions, n_features)."""
        n_labellings, n_blocks = labellings.shape
        rows = labellings.T + self.n_conditions * np.arange(n_labellings)  # one product serves them all
        summing = sparse.csc_array(
            (np.repeat(self.mass, n_labellings), rows.ravel(), n_labellings * np.arange(n_blocks + 1)),
            shape=(n_labellings * self.n_conditions, n_blocks),
        )
        sums: Floats = summing @ centred
        return sums.reshape(n_labellings, self.n_conditions, -1)

    def scatter(self, labellings: Ints) -> Scatter:
        """S for each labelling; or just one, if they all have that of the true labels."""
        counts = self._counts(labellings)
        # Any permutation within cells, of blocks of one length, keeps the counts.
        return self._true_scatter if np.allclose(counts, self._true_counts) else self._scatter(counts)

    @cached_property
    def _true_counts(self) -> Floats:
        counts: Floats = self._counts(self.conditions[None])[0]
        return counts

    @cached_property
    def _true_scatter(self) -> Scatter:
        return self._scatter(self._true_counts)

    def _scatter(self, counts: Floats) -> Scatter:
        """S, with a last term that makes it invertible and the means' size-weighted average zero.

        That is where a test run lies once it has been centred, if it has the training runs' shares.
        """
        sizes = counts.sum(axis=-1, keepdims=True)
        shares = counts / np.maximum(counts.sum(axis=-2, keepdims=True), TINY)
        matrix = (sizes + _RIDGE) * np.eye(self.n_conditions) - shares @ counts.mT
        matrix += sizes * sizes.mT / self.mass.sum()
        return Scatter(matrix, np.linalg.inv(matrix))

    def _counts(self, labellings: Ints) -> Floats:
        """The summed weights, of shape (n_labellings, n_conditions, n_cells)."""
        shape = (len(labellings), self.n_conditions, int(self.cells.max()) + 1)
        rows = labellings + self.n_conditions * np.arange(len(labellings))[:, None]
        indices = rows * shape[2] + self.cells  # into the flattened counts
        counts = np.bincount(indices.ravel(), np.tile(self.mass, len(labellings)), minlength=np.prod(shape))
        return counts.reshape(shape).astype(float, copy=False)
