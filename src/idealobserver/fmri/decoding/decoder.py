"""A model on one set of patterns: trained on some blocks, and scored on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.patterns import Target
from idealobserver.stats.classifiers.accuracy import accuracy, balanced, confusions
from idealobserver.stats.classifiers.shrinkage import Rules, decisions

_INNER_FOLDS = 4


class Tested(NamedTuple):
    """A contrast on one fold: a confusion matrix a labelling, and the true labelling's scores and setting."""

    confusions: Floats
    rows: Ints
    scores: Floats
    setting: float


@dataclass(frozen=True)
class Decoder:
    """A model, with the points and the layout that it works on."""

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
        for each, chosen in zip(self._test_candidates(fold, contrasts, labellings), choices, strict=True):
            if each is None:
                found.append(None)
            else:
                matrices, rows, scores = each
                best = matrices[chosen, np.arange(len(chosen))]
                found.append(Tested(best, rows, scores[chosen[0]], self.model.candidates[chosen[0]]))
        return found

    def fit(self, weights: Floats, contrasts: Sequence[Contrast]) -> list[Rules]:
        """Each contrast's classifier for the true labels, from blocks with these weights."""
        truths = [contrast.labels[None] for contrast in contrasts]
        trained = self.model.train(self.points, self.layout, weights, self.target)
        each = zip(contrasts, truths, self._choices(weights, contrasts, truths), strict=True)
        return [trained.rules(contrast, truth)[chosen[0]] for contrast, truth, chosen in each]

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
            for total, each in zip(totals, self._test_candidates(fold, contrasts, labellings), strict=True):
                total += 0 if each is None else each[0]
        return [accuracy(balanced(total)).round(9).argmax(axis=0) for total in totals]

    def _test_candidates(
        self, fold: Fold, contrasts: Sequence[Contrast], labellings: Sequence[Ints]
    ) -> list[tuple[Floats, Ints, Floats] | None]:
        """Matrices by candidate and labelling, the tested trials, and the true scores by candidate."""
        if not fold.train.any():
            return [None] * len(contrasts)
        trained = self.model.train(self.points, self.layout, fold.train, self.target)
        found: list[tuple[Floats, Ints, Floats] | None] = []
        for contrast, labels in zip(contrasts, labellings, strict=True):
            held = np.flatnonzero(fold.test[contrast.blocks])
            if not len(held) or not fold.train[contrast.blocks].any():
                found.append(None)
                continue
            rows, places = self.layout.rows(contrast.blocks[held])
            points, weights = self.points[rows], fold.test[contrast.blocks[held]][places]
            n_classes, matrices, true_scores = len(contrast.classes), [], np.empty(0)
            for batch in blocks(
                len(labels), min(trained.batch, 2**22 // (n_classes * (len(rows) + len(contrast.blocks))))
            ):
                scores = [rules.scores(points) for rules in trained.rules(contrast, labels[batch])]
                truth = labels[batch, held[places]]
                matrices.append([confusions(truth, decisions(each), n_classes, weights) for each in scores])
                if batch.start == 0:
                    true_scores = np.array([each[0] for each in scores])
            found.append((np.concatenate(matrices, axis=1), rows, true_scores))
        return found
