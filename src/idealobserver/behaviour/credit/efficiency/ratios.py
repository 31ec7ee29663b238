"""The ratio of the observer's performance to the ideal's, with an interval that allows for dependence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.classifiers.discriminant import cell_means
from idealobserver.stats.dependence import TrialOrder, inflation
from idealobserver.stats.resampling import resampled_sums

# Derivatives are taken over this share of each sum's standard error, or less.
_STEP = 1e-3


class Ratio(NamedTuple):
    """The observer's and the ideal's estimate, each followed by draws from its sampling noise.

    The ratio's interval must be ``stretch`` times as wide as those draws make it.
    """

    observer: Floats
    ideal: Floats
    design_effect: float
    stretch: float


class Linearised(NamedTuple):
    """An estimate, and each trial's influence on it."""

    value: float
    influence: Floats


@dataclass(frozen=True)
class Resampler:
    """Resamples whole groups, or else whole stimuli, and widens by the rule for what those leave out.

    Batches are not resampled themselves: that would split the passes of a stimulus, and could lose a state.
    The influences of trials are compared within their ``cells``, which the experimenter may have blocked.
    """

    order: TrialOrder
    groups: Ints | None
    cells: Floats
    seed: int

    def of_estimates(self, observer: Linearised, ideal: Linearised) -> Ratio:
        """The `ratio` of two estimates that are not refitted to each resample."""
        terms = np.column_stack([observer.influence, ideal.influence])
        return self.ratio(
            terms - terms.mean(axis=0), lambda sums: (observer.value + sums[:, 0], ideal.value + sums[:, 1])
        )

    def ratio(self, terms: Floats, statistics: Callable[[Floats], tuple[Floats, Floats]]) -> Ratio:
        """From the observer's and the ideal's ``statistics`` of rows of the column sums of ``terms``."""
        clusters = self.order.stimuli if self.groups is None else self.groups
        sums = resampled_sums(terms, clusters, seed=self.seed)
        observer, ideal = statistics(sums)

        steps = _STEP * np.maximum(np.linalg.norm(terms, axis=0), _STEP)
        moved_observer, moved_ideal = statistics(sums[0] + np.diag(steps))
        gradient = (moved_observer * ideal[0] - moved_ideal * observer[0]) / steps  # up to a factor
        influence = terms @ gradient
        needed = inflation((influence - cell_means(influence, self.cells))[None], self.order)
        resampled = inflation(influence[None], TrialOrder(clusters))
        design_effect = max(needed.design_effect.item(), resampled.design_effect.item())
        return Ratio(observer, ideal, design_effect, max((needed.radius / resampled.radius).item(), 1))
