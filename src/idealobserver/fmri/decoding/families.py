"""Contrasts that share their permuted labellings, and how the labellings of a fold are scored."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.decoding.trained import Trained
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.stats.block_permutations import Labellings, block_labellings
from idealobserver.stats.classifiers.shrinkage import against_others
from idealobserver.stats.design import TINY

# Scores, and the coordinates that lead to them, are found in batches of about this many values: 2 MB.
_BATCH_VALUES = 2**18
# Each batch of labellings repeats some work on its pairs, so it is never smaller than this.
_FEWEST_LABELLINGS = 128


@dataclass(frozen=True)
class Family(ABC):
    """Contrasts whose blocks are laid out alike, and so are permuted alike.

    Attributes
    ----------
    contrasts : list of Contrast
    blocks : array, shape (n_contrasts, n_family_blocks)
        Each contrast's blocks, in the order of the labellings' columns.
    labellings : Labellings
    """

    contrasts: list[Contrast]
    blocks: Ints
    labellings: Labellings

    def truth_only(self) -> "Family":
        """The same contrasts, without permutations."""
        return replace(self, labellings=Labellings.only(self.labellings.labels[0]))

    def takes_part(self, fold: Fold) -> bool:
        """Whether the fold has trials both to train and to test."""
        return bool(fold.test[self.blocks[0]].any() and fold.train[self.blocks[0]].any())

    def class_sizes(self, layout: Layout, folds: Sequence[Fold]) -> Floats:
        """Each class's tested trials over all these folds, of shape (n_labellings, n_classes)."""
        tested = sum(fold.test for fold in folds if self.takes_part(fold)) * layout.lengths
        labels = self.labellings.labels
        sizes = [(labels == code) @ tested[self.blocks[0]] for code in range(labels[0].max() + 1)]
        return np.column_stack(sizes).astype(float)

    def labels(self, index: int) -> Ints:
        """A contrast's classes under each labelling, with its blocks in their own order."""
        return self.labellings.labels[:, np.argsort(self.blocks[index])]

    def smallest_p(self, index: int) -> float:
        """The least p that a contrast's test can give."""
        return self.labellings.smallest_p

    def smallest_fixed_p(self, index: int) -> float:
        """The same under fixed predictions, where a labelling that renames the classes is no tie."""
        labels = self.labels(index)
        return self.labellings.p((labels == labels[0]).all(axis=1).astype(float))

    @abstractmethod
    def gains(self, trained: Trained, class_sizes: Floats) -> Floats:
        """What a fold adds to the balanced accuracies, of shape (n_candidates, n_contrasts, n_labellings)."""

    def _tested(self, trained: Trained) -> tuple[Ints, Ints, Floats]:
        """The tested trials of each contrast, their columns in the labellings, and their weights.

        The first has a row per contrast. The other two are the same for all contrasts.
        """
        layout = trained.layout
        test = trained.fold.test
        columns = np.flatnonzero(test[self.blocks[0]])
        columns = np.repeat(columns, layout.lengths[self.blocks[0, columns]])
        within_block = np.arange(len(columns)) - np.searchsorted(columns, columns)
        starts = np.cumsum(layout.lengths) - layout.lengths
        rows = np.argsort(layout.block_of, kind="stable")[starts[self.blocks[:, columns]] + within_block]
        return rows, columns, test[self.blocks[0, columns]]


def trial_gains(truth: Ints, class_sizes: Floats) -> Floats:
    """What each trial adds to the balanced accuracy if it is right. Both have a row per labelling."""
    n_classes = np.count_nonzero(class_sizes, axis=1)[:, None]
    gains: Floats = 1 / (np.take_along_axis(class_sizes, truth, axis=1) * n_classes)
    return gains


class Pairs(Family):
    """Pairs of conditions. The test of each moves only its own blocks."""

    def gains(self, trained: Trained, class_sizes: Floats) -> Floats:
        """As for `Family`."""
        labels = self.labellings.labels
        rows, columns, weights = self._tested(trained)
        truth = labels[:, columns]
        worth = (weights * trial_gains(truth, class_sizes)).T  # (n_trials, n_labellings)
        # Start as if every trial went to the first class, and correct for those that do not.
        if_all_first = np.sum(worth, axis=0, where=truth.T == 0)
        gains = np.tile(if_all_first, (len(trained.model.candidates), len(rows), 1))
        changes = np.where(truth.T == 1, worth, -worth)

        positions = np.searchsorted(trained.tested_rows, rows)
        pairs = np.array([contrast.conditions for contrast in self.contrasts])[..., 0]
        width = len(columns) + labels.shape[1]
        n_labellings = min(max(_BATCH_VALUES // width, _FEWEST_LABELLINGS), len(labels))
        n_pairs = _BATCH_VALUES // max(n_labellings * len(columns), width * trained.points.shape[1])
        for part in blocks(len(pairs), n_pairs if trained.is_shared else 1):
            for candidate, model in enumerate(trained.for_pairs(self.blocks[part.start])):
                for batch in blocks(len(labels), n_labellings):
                    scores = model.scores(pairs[part], self.blocks[part], labels[batch], positions[part])
                    gains[candidate, part, batch] += np.einsum("cnp,np->cp", scores > 0, changes[:, batch])
        return gains


class Joint(Family):
    """All the classes together, and each against the others, from one discriminant of them all."""

    @property
    def _conditions(self) -> Ints:
        return np.sort([code for members in self.contrasts[0].conditions for code in members])

    def labels(self, index: int) -> Ints:
        """As for `Family`."""
        labels = super().labels(index)
        if not self.contrasts[index].against_others:
            return labels
        return np.where(labels == index, 0, 1)

    def smallest_p(self, index: int) -> float:
        """As for `Family`. Against the others, a renaming ties only if the class keeps its name."""
        if not self.contrasts[index].against_others:
            return super().smallest_p(index)
        labels = self.labellings.labels
        keeps_name = labels[:, np.argmax(labels[0] == index)] == index
        return self.labellings.p((self.labellings.only_renames & keeps_name).astype(float))

    def gains(self, trained: Trained, class_sizes: Floats) -> Floats:
        """As for `Family`."""
        layout = trained.layout
        labels = self.labellings.labels
        conditions = self._conditions
        rows, columns, weights = self._tested(trained)
        gains = np.empty((len(trained.model.candidates), len(self.contrasts), len(labels)))
        for candidate, model in enumerate(trained.for_blocks(self.blocks[0])):
            points = model.coordinates(trained.points[rows[0]])
            values_each = len(conditions) * max(points.shape) + layout.n_blocks
            for batch in blocks(len(labels), _BATCH_VALUES // values_each):
                every_block = np.tile(layout.condition, (len(labels[batch]), 1))
                every_block[:, self.blocks[0]] = conditions[labels[batch]]
                scores = model.joint_scores(every_block, points)[:, conditions]
                truth = labels[batch, columns]
                gains[candidate, :, batch] = self._credit(scores, truth, weights, class_sizes[batch])
        return gains

    def _credit(self, scores: Floats, truth: Ints, weights: Floats, class_sizes: Floats) -> Floats:
        """Each contrast's gain, from scores of shape (n_labellings, n_classes, n_trials)."""
        found = []
        if self.contrasts[0].against_others:
            is_own = truth[:, None] == np.arange(scores.shape[1])[:, None]
            is_chosen = against_others(scores) >= 0
            sizes = np.array([class_sizes, class_sizes.sum(axis=1, keepdims=True) - class_sizes])
            hits = np.array([(is_own & is_chosen) @ weights, ~(is_own | is_chosen) @ weights])
            hit_rates = hits / np.maximum(sizes, TINY)  # (own or others, labelling, class)
            found.append(hit_rates.sum(axis=0).T / np.count_nonzero(sizes, axis=0).T)
        if not self.contrasts[-1].against_others:
            is_right = scores.argmax(axis=1) == truth
            found.append((is_right * trial_gains(truth, class_sizes) @ weights)[None])
        return np.concatenate(found)


def in_families(layout: Layout, contrasts: Sequence[Contrast], permutations: int, seed: int) -> list[Family]:
    """A task's contrasts, with their labellings."""
    alike: defaultdict[bytes, list[tuple[Contrast, Ints]]] = defaultdict(list)
    joint = []
    for contrast in contrasts:
        if not contrast.is_pair:
            joint.append(contrast)
            continue
        order = np.lexsort([contrast.labels, layout.cell[contrast.blocks]])
        own = contrast.blocks[order]
        # Whether a fold holds a block follows from its cell, but in a single run from its time.
        positions = own if layout.single_run else layout.cell[own]
        arrangement = np.array([contrast.labels[order], positions, layout.lengths[own]])
        alike[arrangement.tobytes()].append((contrast, own))

    def labellings(own: Ints) -> Labellings:
        labels = np.unique(layout.condition[own], return_inverse=True)[1].astype(np.int16)
        return block_labellings(labels, layout.cell[own], permutations, seed)

    families: list[Family] = []
    for members in alike.values():
        pairs, in_order = zip(*members, strict=True)
        families.append(Pairs(list(pairs), np.array(in_order), labellings(in_order[0])))
    if joint:
        own = joint[0].blocks
        families.append(Joint(joint, np.broadcast_to(own, (len(joint), len(own))), labellings(own)))
    return families
