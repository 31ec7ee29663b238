"""The patterns of some spheres, and their shrunk covariances."""

from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.patterns import Patterns, Target, scaled, target_scales
from idealobserver.fmri.searchlights import kernels
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY


class Shrinkage(NamedTuple):
    """How far covariances are shrunk, and to which variances."""

    weight: float
    target: Target


class Chunk:
    """Some spheres, with just the voxels that they need.

    Parameters
    ----------
    patterns : Patterns
    members : array, shape (n_spheres, size)
        Each sphere's voxels, as `Neighbourhoods.members` gives them.
    layout : Layout
    trained : array of bool, shape (n_blocks,)
        The blocks of the training task, from which covariances come.
    shrinkage : Shrinkage

    Attributes
    ----------
    values, block_means : arrays, shape (n_voxels + 1, n_trials) and (n_voxels + 1, n_blocks)
        In units of the target's SD. A last row of zeros stands for voxels outside the mask.
    sizes : array, shape (n_spheres,)
        Each sphere's voxels inside the mask.
    """

    def __init__(
        self, patterns: Patterns, members: Ints, layout: Layout, trained: Bools, shrinkage: Shrinkage
    ) -> None:
        self.members = members
        self.is_diagonal = shrinkage.weight == 1
        self._weight = shrinkage.weight
        self._layout = layout
        self._trained = trained
        # One variance for all voxels is found below, for each sphere and not for the chunk.
        scale_to = None if shrinkage.target == "identity" else shrinkage.target
        points = scaled(patterns, target_scales(patterns, scale_to, layout.block_of))
        n_trials, n_voxels = points.shape
        self.values = np.zeros((n_voxels + 1, n_trials))
        self.values[:-1] = points.T
        self.block_means = np.zeros((n_voxels + 1, layout.n_blocks))
        self.block_means[:-1] = group_means(points, layout.block_of).T
        self.sizes = (members < n_voxels).sum(axis=1)

        self.variances = np.ones(len(members))  # what each sphere is shrunk to
        if shrinkage.target == "identity":
            of_voxels = np.einsum("vn,vn->v", self.values, self.values) / n_trials
            self.variances = of_voxels[members].sum(axis=1) / self.sizes + TINY

    def sums(self, terms: Floats, weights: Floats) -> Floats:
        """Each sphere's weighted sum of its voxels' rows. ``weights`` has the shape of the members."""
        starts = np.arange(0, self.members.size + 1, self.members.shape[1], dtype=np.int32)
        matrix = sparse.csr_array(
            (weights.ravel(), self.members.ravel(), starts), (len(self.members), len(terms))
        )
        return np.asarray(matrix @ terms)

    def solve(self, among: Bools, explained: Floats, vectors: Floats, n_units: int = 0) -> Floats:
        """C⁻¹ times some vectors and then some unit vectors, of shape (n_spheres, n_vectors, size).

        C is the shrunk covariance of the trials of the blocks ``among``, less the scatter of the columns of
        ``explained``. The shrinkage must be below 1.
        """
        layout = self._layout
        alpha = (1 - self._weight) / layout.lengths[among].sum()
        left_out = (self._trained & ~among)[layout.block_of]
        removed = np.ascontiguousarray(np.column_stack([self.values[:, left_out], explained]))
        ridges = np.resize(self._weight / alpha * self.variances, self._lanes[:, 0].shape)
        vectors = np.ascontiguousarray(vectors)
        solved = kernels.solve(self._total, removed, ridges, vectors, self._lanes, n_units)
        solved = solved[: len(self.members)]
        solved /= alpha
        return solved

    def precisions(self) -> Floats:
        """The inverse of each sphere's shrunk total covariance, which no label enters, in its own unit."""
        # Cells may have been centred on some of their classes, so each one's whole mean is taken out.
        cells = self._layout.centring
        in_cells = (cells[:, None] == np.unique(cells[self._trained])) * self._trained[:, None]
        mass = in_cells * self._layout.lengths[:, None]
        means = self.block_means @ (mass / np.sqrt(mass.sum(axis=0)))
        inverses = self.solve(self._trained, means, means[:, :0], self.members.shape[1])
        inverses *= self.variances[:, None, None]
        return inverses

    @cached_property
    def _lanes(self) -> Ints:
        """The spheres in whole batches, of which the last is filled up with repeats."""
        n_spheres, size = self.members.shape
        shape = (ceil(n_spheres / kernels.LANES), kernels.LANES, size)
        return np.ascontiguousarray(np.resize(self.members, shape).transpose(0, 2, 1))

    @cached_property
    def _total(self) -> Floats:
        """Each sphere's scatter over all of the training task's trials, from which each fold's is taken."""
        n_batches, size, n_lanes = self._lanes.shape
        total = np.zeros((n_batches, size, size, n_lanes))
        trials = np.ascontiguousarray(self.values[:, self._trained[self._layout.block_of]])
        kernels.subtract_scatter(total, trials, self._lanes)
        return np.negative(total, out=total)
