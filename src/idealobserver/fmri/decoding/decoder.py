"""A model on one set of patterns: trained on some blocks, and scored on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.families import Family, in_families
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.decoding.trained import Classifiers, Trained
from idealobserver.fmri.decoding.weighting import estimated_shrinkage, voxel_variances, voxel_weights
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.patterns import Patterns, as_points, target_scales
from idealobserver.stats.classifiers.accuracy import TIE_DECIMALS
from idealobserver.stats.classifiers.shrinkage import inverse_spreads

# The folds of nested cross-validation, within the training runs.
_INNER_FOLDS = 4


class Tested(NamedTuple):
    """A contrast's true labels on one fold.

    Attributes
    ----------
    rows, truth : arrays, shape (n_tested,)
        The trials that were tested, and their classes.
    scores : array, shape (n_scores, n_tested)
    setting : float
        The shrinkage, or the number of components.
    """

    rows: Ints
    truth: Ints
    scores: Floats
    setting: float


class Outcome(NamedTuple):
    """A family on one fold: each contrast's test, and what each labelling adds to its balanced accuracy."""

    tests: list[Tested]
    gains: Floats


@dataclass(frozen=True)
class Decoder:
    """A model, with the patterns and the layout that it works on. `of` makes one.

    Attributes
    ----------
    scales : array, shape (n_voxels,), or None
        What each voxel is multiplied by. Until `held`, only a target that uses no labels gives them.
    points : array or None
        The scaled patterns, from `as_points`. Where no label enters the scales, all folds share them, and
        the voxels are visited only once.
    """

    model: Model
    patterns: Patterns
    layout: Layout
    scales: Floats | None
    points: Floats | None

    @staticmethod
    def of(model: Model, patterns: Patterns, layout: Layout) -> "Decoder":
        """Do the work that all folds share."""
        target = model.target(layout)
        scales = None if target == "classes" else target_scales(patterns, target, layout.block_of)
        points = None if scales is None or model.weighs_voxels else as_points(patterns, scales)
        return Decoder(model, patterns, layout, scales, points)

    def held(self, weights: Floats) -> "Decoder":
        """With the voxels' scales and the shrinkage fixed at what these blocks' true labels give.

        They are held through the permutations, so that one model gives both the accuracy and its p.
        """
        if self.points is not None:
            return self
        variances = voxel_variances(self.patterns, self.layout, weights)
        scales = self.scales
        if scales is None:
            scales = inverse_spreads(variances.within, variances.within + variances.between)
        if self.model.weighs_voxels:
            scales = scales * np.sqrt(voxel_weights(variances))
        # Every fold visits all the voxels. Scans have single precision, whose products take half the time.
        points = as_points(self.patterns, scales, self.patterns.values.dtype.type)
        if not self.model.weighs_voxels:
            return replace(self, scales=scales, points=points)
        diagonal = variances.within * scales**2
        shrinkage = estimated_shrinkage(points, self.layout, weights, diagonal, variances.df_within)
        return replace(self, model=replace(self.model, shrinkage=shrinkage), scales=scales, points=points)

    def train(self, fold: Fold) -> Trained:
        """Learn all that does not depend on the labelling."""
        held = self.held(fold.train)
        assert held.points is not None
        return Trained(held.model, held.points, self.layout, fold)

    def test(
        self, fold: Fold, families: Sequence[Family], class_sizes: Sequence[Floats]
    ) -> list[Outcome | None]:
        """Train and test each labelling of each family; None where the fold has no trials for that.

        ``class_sizes`` are each family's, over all the folds. A setting left to nested cross-validation is
        chosen anew for every labelling.
        """
        if not fold.train.any():
            return [None] * len(families)
        trained = self.train(fold)
        outcomes: list[Outcome | None] = []
        for family, sizes, chosen in zip(families, class_sizes, self._choices(fold, families), strict=True):
            if not family.takes_part(fold):
                outcomes.append(None)
                continue
            classifiers = _classifiers(trained, family.contrasts, chosen[:, 0])
            tests = [tested(classifiers, index, self.layout, fold) for index in range(len(chosen))]
            gains = np.zeros(chosen.shape)
            if len(family.labellings.labels) > 1:
                gains = np.take_along_axis(family.gains(trained, sizes), chosen[None], axis=0)[0]
            outcomes.append(Outcome(tests, gains))
        return outcomes

    def fit(self, weights: Floats, contrasts: Sequence[Contrast]) -> Classifiers:
        """Each contrast's classifier for the true labels, from blocks with these weights."""
        fold = Fold(weights, np.zeros_like(weights))
        chosen = dict.fromkeys((contrast.name for contrast in contrasts), 0)
        if len(self.model.candidates) > 1:
            families = in_families(self.layout, contrasts, permutations=0, seed=0)
            for family, choices in zip(families, self._choices(fold, families), strict=True):
                chosen |= dict(zip((each.name for each in family.contrasts), choices[:, 0], strict=True))
        return _classifiers(self.train(fold), contrasts, np.array(list(chosen.values())))

    def _choices(self, fold: Fold, families: Sequence[Family]) -> list[Ints]:
        """For each contrast and labelling, the candidate that does best within the training blocks."""
        shapes = [(len(family.contrasts), len(family.labellings.labels)) for family in families]
        n_candidates = len(self.model.candidates)
        if n_candidates <= 1:
            return [np.broadcast_to(0, shape) for shape in shapes]
        inner_folds = [each for each in self.layout.held_out(fold.train, _INNER_FOLDS) if each.train.any()]
        class_sizes = [family.class_sizes(self.layout, inner_folds) for family in families]
        accuracies = [np.zeros((n_candidates, *shape)) for shape in shapes]
        for inner in inner_folds:
            trained = self.train(inner)
            for family, sizes, total in zip(families, class_sizes, accuracies, strict=True):
                if family.takes_part(inner):
                    total += family.gains(trained, sizes)
        return [total.round(TIE_DECIMALS).argmax(axis=0) for total in accuracies]


def _classifiers(trained: Trained, contrasts: Sequence[Contrast], chosen: Ints) -> Classifiers:
    """Each contrast's classifier, from the candidate whose index is ``chosen`` for it."""
    rules = [
        trained.for_blocks(contrast.blocks)[candidate].rules
        for contrast, candidate in zip(contrasts, chosen, strict=True)
    ]
    return Classifiers(contrasts, rules, [trained.model.candidates[each] for each in chosen], trained.points)


def tested(
    classifiers: Classifiers, index: int, layout: Layout, fold: Fold, on: Contrast | None = None
) -> Tested:
    """One of the classifiers on the fold's trials of its own contrast, or of another."""
    contrast = classifiers.contrasts[index] if on is None else on
    rows, positions = layout.tested_rows(contrast, fold)
    return Tested(
        rows, contrast.labels[positions], classifiers.scores(index, rows), classifiers.settings[index]
    )
