"""A model on one set of patterns: trained on some blocks, and scored on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.decoding.models import Model, Trained
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.patterns import Target
from idealobserver.stats.classifiers.accuracy import TIE_DECIMALS, balanced_accuracy, confusions
from idealobserver.stats.classifiers.shrinkage import Rules, decisions

# The folds of nested cross-validation, within the training runs.
_INNER_FOLDS = 4
# A batch of labellings holds at most this many scores and coefficients: 32 MB.
_BATCH_VALUES = 2**22


class Tested(NamedTuple):
    """A contrast on one fold.

    Attributes
    ----------
    confusions : array, shape (n_labellings, n_classes, n_classes)
    rows : array, shape (n_tested,)
        The trials that were tested.
    scores : array, shape (n_scores, n_tested)
        Their scores under the true labelling.
    setting : float
        The shrinkage, or the number of components, that the true labelling used.
    """

    confusions: Floats
    rows: Ints
    scores: Floats
    setting: float


class _Tried(NamedTuple):
    """As `Tested`, but ``confusions`` and ``scores`` have a first axis of candidates for the setting."""

    confusions: Floats
    rows: Ints
    scores: Floats


@dataclass(frozen=True)
class Decoder:
    """A model, with the points and the layout that it works on.

    Its methods take, for each contrast, labellings of shape (n_labellings, n_contrast_blocks), of which the
    first is the true one.
    """

    model: Model
    points: Floats
    layout: Layout
    target: Target | None

    def test(
        self, fold: Fold, contrasts: Sequence[Contrast], labellings: Sequence[Ints]
    ) -> list[Tested | None]:
        """Train and test each labelling of each contrast; None where the fold has no trials for that.

        A setting left to nested cross-validation is chosen anew for every labelling.
        """
        found: list[Tested | None] = []
        choices = self._choices(fold.train, contrasts, labellings)
        for tried, chosen in zip(self._try_candidates(fold, contrasts, labellings), choices, strict=True):
            if tried is None:
                found.append(None)
                continue
            matrices = tried.confusions[chosen, np.arange(len(chosen))]
            setting = self.model.candidates[chosen[0]]
            found.append(Tested(matrices, tried.rows, tried.scores[chosen[0]], setting))
        return found

    def fit(self, weights: Floats, contrasts: Sequence[Contrast]) -> list[Rules]:
        """Each contrast's classifier for the true labels, from blocks with these weights."""
        truths = [contrast.labels[None] for contrast in contrasts]
        choices = self._choices(weights, contrasts, truths)
        trained = self.train(weights)
        return [
            trained.rules(contrast, truth)[chosen[0]]
            for contrast, truth, chosen in zip(contrasts, truths, choices, strict=True)
        ]

    def train(self, weights: Floats) -> Trained:
        """Learn all that does not depend on the labelling, from blocks with these weights."""
        return self.model.train(self.points, self.layout, weights, self.target)

    def _choices(
        self, weights: Floats, contrasts: Sequence[Contrast], labellings: Sequence[Ints]
    ) -> list[Ints]:
        """For each labelling, the candidate with the best balanced accuracy within the training blocks."""
        n_candidates = len(self.model.candidates)
        if n_candidates == 1:
            return [np.zeros(len(labels), dtype=int) for labels in labellings]
        totals = [
            contrast.no_confusions(n_candidates, len(labels))
            for contrast, labels in zip(contrasts, labellings, strict=True)
        ]
        for fold in self.layout.held_out(weights, _INNER_FOLDS):
            for total, tried in zip(totals, self._try_candidates(fold, contrasts, labellings), strict=True):
                if tried is not None:
                    total += tried.confusions
        return [balanced_accuracy(total).round(TIE_DECIMALS).argmax(axis=0) for total in totals]

    def _try_candidates(
        self, fold: Fold, contrasts: Sequence[Contrast], labellings: Sequence[Ints]
    ) -> list[_Tried | None]:
        if not fold.train.any():
            return [None] * len(contrasts)
        trained = self.train(fold.train)
        return [self._try(trained, fold, *each) for each in zip(contrasts, labellings, strict=True)]

    def _try(self, trained: Trained, fold: Fold, contrast: Contrast, labellings: Ints) -> _Tried | None:
        if not fold.test[contrast.blocks].any() or not fold.train[contrast.blocks].any():
            return None
        rows, positions = self.layout.tested_rows(contrast, fold)
        points = self.points[rows]
        weights = fold.test[contrast.blocks[positions]]
        n_classes = len(contrast.classes)
        values_per_labelling = n_classes * (len(rows) + len(contrast.blocks))

        matrices = []
        true_scores = np.empty(0)
        for batch in blocks(len(labellings), min(trained.batch, _BATCH_VALUES // values_per_labelling)):
            by_candidate = [rules.scores(points) for rules in trained.rules(contrast, labellings[batch])]
            truth = labellings[batch, positions]
            matrices.append([confusions(truth, decisions(each), n_classes, weights) for each in by_candidate])
            if batch.start == 0:
                true_scores = np.array([each[0] for each in by_candidate])
        return _Tried(np.concatenate(matrices, axis=1), rows, true_scores)
