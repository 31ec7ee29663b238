"""The shrinkage model of `decode` in every sphere of a chunk: held-out scores, and what they measure."""

from functools import cached_property

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.fmri.layout import Contrast, Layout, sharing_training
from idealobserver.fmri.searchlights.chunk import Chunk
from idealobserver.fmri.selection import Selected
from idealobserver.stats.classifiers.accuracy import held_out_information
from idealobserver.stats.classifiers.shrinkage import NEVER, decisions, group_means

# The information is found for this many scores at a time, with fewer calibration factors than `decode`'s.
_SCORES_AT_ONCE = 2**16
_CALIBRATION_STEPS = 10


class _Fit:
    """What a training set does alike in all spheres, as matrices that act on the blocks' means.

    Attributes
    ----------
    among : array of bool, shape (n_blocks,)
    rows : array
        The trials that it is tested on.
    shifts, middle : arrays, shape (n_blocks, n_classes) and (n_blocks, 1)
        They give the classes' means about a point between them, and that point.
    explained : array, shape (n_blocks, n_columns)
        It gives vectors whose scatter is that of the fitted means of cells and conditions.
    has_class : array of bool, shape (n_classes,)
    """

    def __init__(
        self, layout: Layout, classes: list[int], weights: Floats, rows: Ints, *, is_zeroed: Bools
    ) -> None:
        training = layout.training(weights)
        self.among = weights > 0
        self.rows = rows
        self.has_class = np.isin(classes, layout.condition[self.among])
        sums = training.indicators * training.mass[:, None]
        means = (sums @ training.inverse_scatter)[:, classes]
        between = means.mean(axis=1, keepdims=True)
        self.shifts = means - between
        self.middle = between + training.mass[:, None] / training.mass.sum()

        present = np.unique(layout.condition[self.among])
        root = np.linalg.cholesky(training.inverse_scatter[np.ix_(present, present)])
        # A cell that was centred on all its trials, and is trained on whole, has a mean of zero.
        cells = np.intersect1d(training.cells[self.among], training.cells[~(self.among & is_zeroed)])
        in_cells = (training.cells[:, None] == cells) * training.mass[:, None]
        self.explained = np.column_stack([sums[:, present] @ root, in_cells / np.sqrt(in_cells.sum(axis=0))])


class SphereDecoder:
    """Trains on one task's classes and tests on another's, or on the same, with runs held out.

    Attributes
    ----------
    folds : list of Fold
        Those that have trials both to train and to test.
    rows, truth : arrays, shape (n_tested,)
        The tested trials in the order of the scores, and their classes.
    is_known : array of bool, shape (n_classes, n_tested)
        Whether each class was learned for each trial.
    """

    def __init__(self, selected: Selected, trained: Contrast, tested: Contrast) -> None:
        layout = selected.layout
        self.n_classes = len(tested.classes)
        self.folds = [
            fold
            for fold in layout.across(layout.task_of(trained), layout.task_of(tested))
            if fold.test[tested.blocks].any() and fold.train[trained.blocks].any()
        ]
        if not self.folds:
            raise NotMeasurableError("too few runs", "no trial can be tested apart from the training trials")
        classes = [code for (code,) in trained.conditions]
        is_zeroed = np.full(layout.n_blocks, layout.centred)  # whether each block counted in its cell's mean
        if selected.patterns.reference is not None:
            is_zeroed[layout.block_of[~selected.patterns.reference]] = False
        self._fits = []
        for indices in sharing_training(self.folds):
            own = [self.folds[index] for index in indices]
            rows = np.concatenate([layout.tested_rows(tested, fold)[0] for fold in own])
            self._fits.append(_Fit(layout, classes, own[0].train, rows, is_zeroed=is_zeroed))

        self.rows = np.concatenate([fit.rows for fit in self._fits])
        tested_blocks = layout.block_of[self.rows]
        self.truth = tested.labels[np.searchsorted(tested.blocks, tested_blocks)]
        self.is_known: Bools = np.hstack(
            [np.repeat(fit.has_class[:, None], len(fit.rows), axis=1) for fit in self._fits]
        )
        self._fold_of = np.argmax([fold.test for fold in self.folds], axis=0)[tested_blocks]
        # A part is what one fold tests of one cell.
        self._part_of = combined(len(self.rows), self._fold_of, layout.cell[tested_blocks])

    def scores(self, chunk: Chunk) -> Floats:
        """Log posteriors of shape (n_spheres, n_classes, n_tested); of two classes, the second's log odds."""
        parts = []
        for fit in self._fits:
            shifts = chunk.block_means @ fit.shifts  # (n_voxels, n_classes)
            points = chunk.values[:, fit.rows] - chunk.block_means @ fit.middle
            # A class's score is (point − half its shift)ᵀ C⁻¹ shift. In the log odds of two, halves cancel.
            halves = shifts / 2
            if self.n_classes == 2:
                shifts = np.diff(shifts)
                halves = np.zeros_like(shifts)
            if chunk.is_diagonal:  # a sphere's score is then a plain sum of its voxels' terms
                parts.append(shifts[:, :, None] * (points[:, None] - halves[:, :, None]))
                continue
            weights = chunk.solve(fit.among, chunk.block_means @ fit.explained, shifts)
            each = [chunk.sums(points - halves[:, [code]], weights[:, code]) for code in range(len(shifts.T))]
            parts.append(np.stack(each, axis=1))
        scores = np.concatenate(parts, axis=2)
        if chunk.is_diagonal:
            precisions = np.ones(chunk.members.shape) / chunk.variances[:, None]
            scores = chunk.sums(scores.reshape(len(scores), -1), precisions).reshape(-1, *scores.shape[1:])
        if not self.is_known.all():
            never = np.where(self.is_known, 0, NEVER)
            scores += np.diff(never, axis=0) if self.n_classes == 2 else never
        return scores

    def accuracy(self, scores: Floats) -> Floats:
        """Each sphere's balanced accuracy."""
        sizes = np.bincount(self.truth)
        gains = 1 / (sizes[self.truth] * np.count_nonzero(sizes))
        accuracy: Floats = (decisions(scores) == self.truth) @ gains
        return accuracy

    def information(self, scores: Floats) -> Floats:
        """Each sphere's held-out information, in nats."""
        parts = [
            held_out_information(
                scores[part].astype(np.float32), self.truth, self._fold_of, n_steps=_CALIBRATION_STEPS
            )
            for part in blocks(len(scores), _SCORES_AT_ONCE // scores[0].size)
        ]
        return np.concatenate(parts)

    @cached_property
    def has_distance(self) -> Bools:
        """Which pairs, in the order of ``squareform``, were ever held out together and had been learned."""
        first, second = np.triu_indices(self.n_classes, 1)
        known: Bools = self._distance_weights[:, first, second].sum(axis=0) > 0
        return known

    def distances(self, scores: Floats, sizes: Ints) -> Floats:
        """The crossnobis distances per voxel of the pairs that have one, of shape (n_spheres, n_pairs).

        A pair's δ_testᵀ C⁻¹ δ_train is the difference between its two classes' mean log odds.
        """
        weights = self._distance_weights
        if self.n_classes == 2:
            contrast = weights[self._part_of, 1, 0] * (2 * self.truth - 1) * self._shares
            only: Floats = scores @ contrast / sizes[:, None]
            return only[:, self.has_distance]
        # How far each class's trials prefer that class to each other one.
        preferences = np.empty((len(scores), self.n_classes, self.n_classes))
        for code in range(self.n_classes):
            own = np.flatnonzero(self.truth == code)
            shares = weights[self._part_of[own], code].T * self._shares[own]
            of_class = scores[:, :, own]
            preferences[:, code] = of_class[:, code] @ shares.T - np.einsum("skn,kn->sk", of_class, shares)
        first, second = np.array(np.triu_indices(self.n_classes, 1))[:, self.has_distance]
        distances: Floats = (preferences[:, first, second] + preferences[:, second, first]) / sizes[:, None]
        return distances

    @cached_property
    def _shares(self) -> Floats:
        """Each trial's share in the mean of its class in its part."""
        cells = self._part_of * self.n_classes + self.truth
        shares: Floats = 1 / np.bincount(cells)[cells]
        return shares

    @cached_property
    def _distance_weights(self) -> Floats:
        """Each part's weight in each pair's mean, of shape (n_parts, n_classes, n_classes)."""
        is_usable = np.eye(self.n_classes)[self.truth] * self.is_known.T
        holds = group_means(is_usable, self._part_of) > 0
        together = holds[:, :, None] & holds[:, None, :]
        weights: Floats = together / np.maximum(together.sum(axis=0), 1)
        return weights
