"""The shrinkage model of `decode`, in every sphere of a chunk at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.patterns import Coordinates, Patterns, Target
from idealobserver.fmri.searchlights import kernels
from idealobserver.stats.classifiers.accuracy import held_out_information
from idealobserver.stats.classifiers.shrinkage import NEVER, decisions, group_means


class Chunk(NamedTuple):
    """Some spheres, as places among just the voxels that they need."""

    patterns: Patterns
    spheres: Ints


class ChunkMaps(NamedTuple):
    """Each sphere's balanced accuracy and information, and each labelling's best accuracy in any sphere."""

    accuracy: Floats
    information: Floats
    largest: Floats


@dataclass(frozen=True)
class SphereTask:
    """What is decoded in every sphere. ``labellings`` are of the tested blocks, the true one first."""

    layout: Layout
    trained: Contrast
    tested: Contrast
    folds: list[Fold]
    labellings: Ints
    shrinkage: float
    target: Target

    def __call__(self, chunk: Chunk) -> ChunkMaps:
        """Decode a chunk."""
        spheres, n_classes = _Spheres(self, chunk), len(self.tested.classes)
        scores = spheres.true_scores()
        places = np.concatenate([fold.places for fold in self.splits])
        runs = np.repeat(np.arange(len(self.splits)), [len(fold.rows) for fold in self.splits])
        truths = self.labellings[:, places]
        sizes = np.stack([(truths == code).sum(axis=1) for code in range(n_classes)], axis=1)
        gains = 1 / (np.take_along_axis(sizes, truths, axis=1) * (sizes > 0).sum(axis=1, keepdims=True))
        predicted = decisions(scores)
        accuracy = (predicted == truths[0]) @ gains[0]
        parts = blocks(len(scores), 2**16 // scores[0].size)
        information = np.concatenate(
            [
                held_out_information(scores[part].astype(np.float32), truths[0], runs, n_steps=10)
                for part in parts
            ]
        )

        largest = np.full(len(truths), accuracy.max())
        for batch in blocks(len(truths) if len(truths) > 1 else 0, 2048 // n_classes):
            if self.trained is self.tested:
                null = spheres.permuted_accuracy(self.labellings[batch], truths[batch], gains[batch])
            else:  # the test task's labels play no part in training
                null = np.sum(
                    [
                        (predicted == code) @ (gains[batch] * (truths[batch] == code)).T
                        for code in range(n_classes)
                    ],
                    axis=0,
                )
            largest[batch] = null.max(axis=0)
        largest[0] = accuracy.max()
        return ChunkMaps(accuracy, information, largest)

    @cached_property
    def splits(self) -> list["_Split"]:
        """The folds that have trials both to train and to test."""
        found = []
        for fold in self.folds:
            held = np.flatnonzero(fold.test[self.tested.blocks])
            if len(held) and fold.train[self.trained.blocks].any():
                rows, places = self.layout.rows(self.tested.blocks[held])
                found.append(_Split(fold.train * np.bincount(self.layout.block_of), rows, held[places]))
        return found


class _Split(NamedTuple):
    """Each block's training trials, and the tested trials with their blocks' places in the contrast."""

    mass: Floats
    rows: Ints
    places: Ints


class _Spheres:
    """A chunk's voxels as rows, with a last row of zeros that stands for places outside the mask."""

    def __init__(self, task: SphereTask, chunk: Chunk) -> None:
        self.task, self.members, layout = task, chunk.spheres, task.layout
        points = Coordinates(
            chunk.patterns, None if task.target == "identity" else task.target, layout.block_of, reduce=False
        ).points
        self.values = np.zeros((points.shape[1] + 1, len(points)))
        self.values[:-1] = points.T
        self.block_means = np.zeros((len(self.values), len(layout.run)))
        self.block_means[:-1] = group_means(points, layout.block_of).T
        self.own_blocks = layout.task == layout.task[task.trained.blocks[0]]
        self.ridges = np.ones(len(self.members))
        if task.target == "identity":
            variances = np.einsum("vn,vn->v", self.values, self.values) / len(points)
            self.ridges = (
                variances[self.members].sum(axis=1) / (self.members < points.shape[1]).sum(axis=1) + 1e-300
            )

    def true_scores(self) -> Floats:
        """Held-out scores of shape (n_spheres, n_scores, n_trials), with the folds' trials in turn."""
        task, n_classes = self.task, len(self.task.trained.classes)
        groups = task.layout.condition + n_classes
        groups[task.trained.blocks] = task.trained.labels
        parts, absent = [], []
        for split in task.splits:
            means, sizes = self._means(groups, split.mass)
            middle = means[:, :n_classes].mean(axis=1, keepdims=True)
            shifts, points = means[:, :n_classes] - middle, self.values[:, split.rows] - middle
            never = np.where(sizes[:n_classes] > 0, 0, NEVER)
            if n_classes == 2:
                halves, shifts, never = 0 * middle, np.diff(shifts), np.diff(never)
            else:
                halves = shifts / 2
            absent.append(np.repeat(never[:, None], len(split.rows), axis=1))
            if task.shrinkage == 1:  # a sphere's score is then a plain sum of its voxels' terms
                parts.append(shifts[:, :, None] * (points[:, None] - halves[:, :, None]))
            else:
                weights = self._solve(split, means * np.sqrt(sizes), shifts)
                each = [
                    self._sums(points - halves[:, [code]], weights[:, code]) for code in range(len(never))
                ]
                parts.append(np.stack(each, axis=1))
        scores = np.concatenate(parts, axis=2)
        if task.shrinkage == 1:
            sums = self._sums(scores.reshape(len(scores), -1), np.ones(self.members.shape))
            scores = sums.reshape(-1, *scores.shape[1:])
        scores += np.concatenate(absent, axis=1)
        return scores

    def permuted_accuracy(self, labellings: Ints, truths: Ints, gains: Floats) -> Floats:
        """Balanced accuracy by sphere and labelling. ``gains`` is each tested trial's share of it.

        Class means belong to voxels, not spheres, so they are found once a fold for the whole chunk.
        """
        task, inside, n_classes = self.task, self.task.trained.blocks, len(self.task.trained.classes)
        whole = np.bincount(task.layout.block_of)[inside]
        scored = np.arange(1 if n_classes == 2 else 0, n_classes)
        members = (labellings.T[:, None] == scored[:, None]).reshape(len(inside), -1).astype(np.float32)
        means = self.block_means[:, inside].astype(np.float32)
        sums = (means * whole.astype(np.float32)) @ members
        groups = task.layout.condition + 1
        groups[inside] = 0
        accuracy, start = np.zeros((len(self.members), len(labellings)), dtype=np.float32), 0
        for split in task.splits:
            mass, trials = split.mass[inside], slice(start, start + len(split.rows))
            start = trials.stop
            fixed, fixed_sizes = self._means(groups, split.mass)
            sizes, left_out = mass @ members, np.flatnonzero(mass == 0)
            taken = np.column_stack([means[:, left_out] * whole[left_out], fixed[:, 0]]).astype(np.float32)
            shifts = taken @ np.vstack([members[left_out], sizes]).astype(np.float32)
            np.subtract(sums, shifts, out=shifts)
            others = mass.sum() - sizes
            scales = 1 / np.maximum(sizes, 1) + (n_classes == 2) / np.maximum(others, 1)
            shifts *= scales.astype(np.float32)

            lean = (others - sizes) / (2 * mass.sum())
            n_units = self.members.shape[1] if n_classes > 2 or lean.any() else 0
            points = self.values[:, split.rows] - fixed[:, :1]
            solved = self._solve(split, fixed * np.sqrt(fixed_sizes), points, n_units).astype(np.float32)
            truth = truths[:, trials].T.astype(np.int32, order="C")
            gain = gains[:, trials].T.astype(np.float32, order="C")
            if n_classes == 2:
                accuracy += (gain * (truth == 0)).sum(axis=0)
                floor = np.where(sizes == 0, np.inf, np.where(others == 0, -np.inf, 0)).astype(np.float32)
                signed = np.where(truth == 1, gain, -gain)
                kernels.score_two_classes(
                    accuracy, solved, self.members, shifts, lean.astype(np.float32), floor, signed
                )
            else:
                pulls = np.where(sizes > 0, sizes, -1).reshape(n_classes, -1).astype(np.float32)
                pulls[pulls > 0] *= (1 - task.shrinkage) / split.mass.sum()
                by_class = shifts.reshape(len(shifts), n_classes, -1)
                kernels.score_many_classes(accuracy, solved, self.members, by_class, pulls, truth, gain)
        return accuracy

    def _means(self, groups: Ints, mass: Floats) -> tuple[Floats, Floats]:
        """Each group of blocks' mean at each voxel, and its number of training trials."""
        weights = (groups[:, None] == np.arange(max(groups.max() + 1, 2))) * mass[:, None]
        sizes = weights.sum(axis=0)
        return self.block_means @ (weights / np.maximum(sizes, 1)), sizes

    def _sums(self, terms: Floats, weights: Floats) -> Floats:
        """Each sphere's weighted sum of its voxels' rows."""
        starts = np.arange(0, self.members.size + 1, self.members.shape[1], dtype=np.int32)
        matrix = sparse.csr_array(
            (weights.ravel(), self.members.ravel(), starts), (len(self.members), len(terms))
        )
        return np.asarray(matrix @ terms)

    def _solve(self, split: _Split, fixed: Floats, vectors: Floats, n_units: int = 0) -> Floats:
        """Apply the inverse of the training trials' shrunk scatter about their ``fixed`` group means."""
        shrinkage = self.task.shrinkage
        alpha = max(1 - shrinkage, 1e-30) / split.mass.sum()
        left_out = ((split.mass == 0) & self.own_blocks)[self.task.layout.block_of]
        removed = np.column_stack([self.values[:, left_out], fixed[:, fixed.any(axis=0)]])
        ridges = np.resize(shrinkage / alpha * self.ridges, self._lanes[:, 0].shape)
        removed, vectors = np.ascontiguousarray(removed), np.ascontiguousarray(vectors)
        solved = kernels.solve(self._total, removed, ridges, vectors, self._lanes, n_units)
        solved = solved[: len(self.members)]
        solved /= alpha
        return solved

    @cached_property
    def _lanes(self) -> Ints:
        """The spheres in whole batches, of which the last is filled up with repeats."""
        shape = (-(-len(self.members) // kernels.LANES), kernels.LANES, self.members.shape[1])
        return np.ascontiguousarray(np.resize(self.members, shape).transpose(0, 2, 1))

    @cached_property
    def _total(self) -> Floats:
        """Each sphere's scatter over all of the training task's trials, from which each fold's is taken."""
        n_batches, size, _ = self._lanes.shape
        total = np.zeros((n_batches, size, size, kernels.LANES))
        trials = np.ascontiguousarray(self.values[:, self.own_blocks[self.task.layout.block_of]])
        kernels.subtract_scatter(total, trials, self._lanes)
        return np.negative(total, out=total)
