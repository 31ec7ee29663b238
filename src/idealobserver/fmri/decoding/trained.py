"""A model with one training set: its classifiers for the true labels, and the means to relabel them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.models import (
    ComponentFit,
    Model,
    on_components,
    shrunk,
    without_cell_effects,
)
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.stats.classifiers.relabelling import PairRelabeller, Relabeller
from idealobserver.stats.classifiers.shrinkage import Rules

# The principal components of this many contrasts are kept, since each is asked for twice.
_REMEMBERED_FITS = 128


class Trained:
    """All that a fold learns without regard to the labelling.

    Each method gives a model for each of ``model.candidates``.

    Attributes
    ----------
    points : array, shape (n_trials, n_dimensions)
        Every trial, in the training set's units.
    tested_rows : array
        The trials that the fold tests.
    """

    def __init__(self, model: Model, points: Floats, layout: Layout, fold: Fold) -> None:
        self.model = model
        self.points = points
        self.layout = layout
        self.fold = fold
        self.tested_rows = np.flatnonzero(fold.test[layout.block_of])
        if not self.is_shared:
            adjusted = without_cell_effects(points, layout, fold.train)
            find = partial(on_components, adjusted, layout, fold.train, model)
            self._components = lru_cache(_REMEMBERED_FITS)(find)

    @property
    def is_shared(self) -> bool:
        """Whether one model serves all contrasts. Principal components come from a contrast's own trials."""
        return self.model.model == "shrinkage"

    def for_blocks(self, blocks: Ints) -> list[Relabeller]:
        """The models for a contrast of these blocks."""
        return self._shared if self.is_shared else self.components(blocks).relabellers

    def for_pairs(self, blocks: Ints) -> list[PairRelabeller]:
        """The same for a pair, ready to score the `tested_rows`."""
        return self._shared_by_pairs if self.is_shared else self._for_pairs(self.for_blocks(blocks))

    def components(self, blocks: Ints) -> ComponentFit:
        """The principal components of these blocks, without any that the fold holds out."""
        return self._components(tuple(np.sort(blocks[self.fold.train[blocks] > 0])))

    def _for_pairs(self, models: list[Relabeller]) -> list[PairRelabeller]:
        return [PairRelabeller(each, self.points[self.tested_rows]) for each in models]

    @cached_property
    def _shared(self) -> list[Relabeller]:
        return shrunk(self.points, self.layout, self.fold.train, self.model.candidates)

    @cached_property
    def _shared_by_pairs(self) -> list[PairRelabeller]:
        return self._for_pairs(self._shared)


@dataclass(frozen=True)
class Classifiers:
    """The true labels' rules for some contrasts, and the points on which they work."""

    contrasts: Sequence[Contrast]
    rules: list[Rules]
    settings: list[float]
    points: Floats

    def scores(self, index: int, rows: Ints) -> Floats:
        """A contrast's scores for some trials, of shape (n_scores, n_rows)."""
        return self.contrasts[index].scores(self._of_conditions[id(self.rules[index])][:, rows])

    def axis(self, index: int) -> Floats:
        """The direction, among the points, that favours the second of a contrast's two classes."""
        return self.contrasts[index].axis(self.rules[index].weights)

    @cached_property
    def _of_conditions(self) -> dict[int, Floats]:
        """Every trial's scores. Contrasts mostly share their rules, which are then applied once."""
        distinct = {id(rules): rules for rules in self.rules}
        return {key: rules.scores(self.points) for key, rules in distinct.items()}
