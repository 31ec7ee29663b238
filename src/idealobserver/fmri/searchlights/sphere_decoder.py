"""The shrinkage model of `decode`, in every sphere of a chunk at once."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.patterns import Patterns, Target, scaled, target_scales
from idealobserver.fmri.searchlights import kernels
from idealobserver.stats.classifiers.accuracy import held_out_information
from idealobserver.stats.classifiers.shrinkage import NEVER, decisions, group_means
from idealobserver.stats.design import TINY, TINY_SINGLE

# The information is found for this many scores at a time, with fewer calibration factors than `decode`'s.
_SCORES_AT_ONCE = 2**16
_CALIBRATION_STEPS = 10
# A batch of labellings has this many class means at each voxel.
_MEANS_AT_ONCE = 2048


class Chunk(NamedTuple):
    """Some spheres, as positions among just the voxels that they need."""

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

    @property
    def is_transfer(self) -> bool:
        """Whether the test task is another than the training task."""
        return self.layout.task_of(self.trained) != self.layout.task_of(self.tested)

    def __call__(self, chunk: Chunk) -> ChunkMaps:
        """Decode a chunk."""
        spheres = _Spheres(self, chunk)
        n_classes = len(self.tested.classes)
        # The tested trials, fold after fold: their labels, and their shares of the balanced accuracy.
        positions = np.concatenate([split.positions for split in self.splits])
        truths = self.labellings[:, positions]  # (n_labellings, n_trials)
        sizes = np.stack([(truths == code).sum(axis=1) for code in range(n_classes)], axis=1)
        n_present = (sizes > 0).sum(axis=1, keepdims=True)
        gains = 1 / (np.take_along_axis(sizes, truths, axis=1) * n_present)

        scores = spheres.true_scores()
        predicted = decisions(scores)  # (n_spheres, n_trials)
        accuracy = (predicted == truths[0]) @ gains[0]
        information = self._information(scores, truths[0])

        largest = np.empty(len(truths))
        if len(truths) > 1:
            for batch in blocks(len(truths), _MEANS_AT_ONCE // n_classes):
                if self.is_transfer:  # the test task's labels play no part in training
                    null = _fixed_accuracy(predicted, truths[batch], gains[batch], n_classes)
                else:
                    null = spheres.permuted_accuracy(self.labellings[batch], truths[batch], gains[batch])
                largest[batch] = null.max(axis=0)
        largest[0] = accuracy.max()  # in double precision, as the map has it
        return ChunkMaps(accuracy, information, largest)

    @cached_property
    def splits(self) -> list["_Split"]:
        """The folds that have trials both to train and to test."""
        block_lengths = np.bincount(self.layout.block_of)
        return [
            _Split(fold.train * block_lengths, *self.layout.tested_rows(self.tested, fold))
            for fold in self.folds
            if fold.test[self.tested.blocks].any() and fold.train[self.trained.blocks].any()
        ]

    def _information(self, scores: Floats, truth: Ints) -> Floats:
        runs = np.repeat(np.arange(len(self.splits)), [len(split.rows) for split in self.splits])
        parts = [
            held_out_information(scores[part].astype(np.float32), truth, runs, n_steps=_CALIBRATION_STEPS)
            for part in blocks(len(scores), _SCORES_AT_ONCE // scores[0].size)
        ]
        return np.concatenate(parts)


def _fixed_accuracy(predicted: Ints, truths: Ints, gains: Floats, n_classes: int) -> Floats:
    """The balanced accuracy of fixed predictions, by sphere and labelling."""
    by_class = [(predicted == code) @ (gains * (truths == code)).T for code in range(n_classes)]
    accuracy: Floats = np.sum(by_class, axis=0)
    return accuracy


class _Split(NamedTuple):
    """Each block's training trials, and the tested trials with their blocks' positions in the contrast."""

    mass: Floats
    rows: Ints
    positions: Ints


class _Spheres:
    """A chunk's voxels as rows, with a last row of zeros that stands for voxels outside the mask."""

    def __init__(self, task: SphereTask, chunk: Chunk) -> None:
        self.task = task
        self.members = chunk.spheres  # (n_spheres, size)
        layout = task.layout
        # One variance for all voxels is found below, for each sphere and not for the chunk.
        scale_to = None if task.target == "identity" else task.target
        points = scaled(chunk.patterns, target_scales(chunk.patterns, scale_to, layout.block_of))
        n_trials, n_voxels = points.shape
        self.values = np.zeros((n_voxels + 1, n_trials))
        self.values[:-1] = points.T
        self.block_means = np.zeros((n_voxels + 1, layout.n_blocks))
        self.block_means[:-1] = group_means(points, layout.block_of).T
        self.own_blocks = layout.task == layout.task_of(task.trained)

        self.ridges = np.ones(len(self.members))  # the variance that each sphere is shrunk to
        if task.target == "identity":
            variances = np.einsum("vn,vn->v", self.values, self.values) / n_trials
            n_inside = (self.members < n_voxels).sum(axis=1)
            self.ridges = variances[self.members].sum(axis=1) / n_inside + TINY

    def true_scores(self) -> Floats:
        """Held-out scores of shape (n_spheres, n_scores, n_trials), with the folds' trials in turn."""
        task = self.task
        n_classes = len(task.trained.classes)
        groups = task.layout.condition + n_classes  # other conditions follow the classes
        groups[task.trained.blocks] = task.trained.labels
        parts = []
        absent = []
        for split in task.splits:
            means, sizes = self._means(groups, split.mass)
            middle = means[:, :n_classes].mean(axis=1, keepdims=True)
            shifts = means[:, :n_classes] - middle  # (n_voxels, n_classes)
            points = self.values[:, split.rows] - middle
            never = np.where(sizes[:n_classes] > 0, 0, NEVER)
            # A class's score is (point − half its shift)ᵀ C⁻¹ shift. In the log odds of two, halves cancel.
            if n_classes == 2:
                halves = np.zeros_like(middle)
                shifts = np.diff(shifts)
                never = np.diff(never)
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

        Class means belong to voxels, not spheres, so they are found once per fold for the whole chunk.
        """
        task = self.task
        inside = task.trained.blocks
        n_classes = len(task.trained.classes)
        lengths = np.bincount(task.layout.block_of)[inside]
        scored = np.array([1]) if n_classes == 2 else np.arange(n_classes)  # two classes have one score
        # Which blocks each scored class has under each labelling: (n_blocks, n_scored · n_labellings).
        members = (labellings.T[:, None] == scored[:, None]).reshape(len(inside), -1).astype(np.float32)
        means = self.block_means[:, inside].astype(np.float32)
        sums = (means * lengths.astype(np.float32)) @ members
        # The means that no labelling moves: that of all the classes together, and each other condition's.
        groups = task.layout.condition + 1
        groups[inside] = 0

        accuracy = np.zeros((len(self.members), len(labellings)), dtype=np.float32)
        start = 0
        for split in task.splits:
            mass = split.mass[inside]
            trials = slice(start, start + len(split.rows))
            start = trials.stop
            fixed, fixed_sizes = self._means(groups, split.mass)
            sizes = mass @ members
            left_out = np.flatnonzero(mass == 0)
            # From each class's sum take its untrained blocks and the overall mean, in one product.
            taken = np.column_stack([means[:, left_out] * lengths[left_out], fixed[:, 0]]).astype(np.float32)
            shifts = taken @ np.vstack([members[left_out], sizes]).astype(np.float32)
            np.subtract(sums, shifts, out=shifts)
            others = mass.sum() - sizes
            scales = 1 / np.maximum(sizes, 1) + (n_classes == 2) / np.maximum(others, 1)
            shifts *= scales.astype(np.float32)

            lean = (others - sizes) / (2 * mass.sum())
            # Two classes of equal size need no A⁻¹ itself, only its products with the tested trials.
            n_units = self.members.shape[1] if n_classes > 2 or lean.any() else 0
            points = self.values[:, split.rows] - fixed[:, :1]
            solved = self._solve(split, fixed * np.sqrt(fixed_sizes), points, n_units).astype(np.float32)
            truth = truths[:, trials].T.astype(np.int32, order="C")
            gain = gains[:, trials].T.astype(np.float32, order="C")
            if n_classes == 2:
                # Start as if every trial went to the first class. The kernel corrects those that do not.
                accuracy += (gain * (truth == 0)).sum(axis=0)
                floor = np.select([sizes == 0, others == 0], [np.inf, -np.inf], 0).astype(np.float32)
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
        alpha = max(1 - shrinkage, TINY_SINGLE) / split.mass.sum()
        left_out = ((split.mass == 0) & self.own_blocks)[self.task.layout.block_of]
        removed = np.column_stack([self.values[:, left_out], fixed[:, fixed.any(axis=0)]])
        ridges = np.resize(shrinkage / alpha * self.ridges, self._lanes[:, 0].shape)
        removed = np.ascontiguousarray(removed)
        vectors = np.ascontiguousarray(vectors)
        solved = kernels.solve(self._total, removed, ridges, vectors, self._lanes, n_units)
        solved = solved[: len(self.members)]
        solved /= alpha
        return solved

    @cached_property
    def _lanes(self) -> Ints:
        """The spheres in whole batches, of which the last is filled up with repeats."""
        n_spheres, size = self.members.shape
        shape = (ceil(n_spheres / kernels.LANES), kernels.LANES, size)
        return np.ascontiguousarray(np.resize(self.members, shape).transpose(0, 2, 1))

    @cached_property
    def _total(self) -> Floats:
        """Each sphere's scatter over all of the training task's trials, from which each fold's is taken."""
        n_batches, size, _ = self._lanes.shape
        total = np.zeros((n_batches, size, size, kernels.LANES))
        trials = np.ascontiguousarray(self.values[:, self.own_blocks[self.task.layout.block_of]])
        kernels.subtract_scatter(total, trials, self._lanes)
        return np.negative(total, out=total)
