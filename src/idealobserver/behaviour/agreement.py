"""Trial-by-trial agreement between a model and a person, against shuffled stimuli.

A stimulus that was shown again has the same prediction, and may get a like response for reasons of the
person's own. So predictions are shuffled between stimuli, and never between trials.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.circular import circular_correlation, unit_vectors
from idealobserver.stats.resampling import Shuffler, replicate

# With fewer stimuli than this, nothing is tested.
FEWEST = 10
# A report is near a direction if it is within 30° of it.
_NEAR_COSINE = np.cos(np.radians(30))
# Statistics this close are equal but for rounding, and a tie counts against significance.
_TIE = 1e-12
# About how many numbers a statistic holds per trial, which sets the size of a batch of shuffles.
_CELLS_PER_TRIAL = 8


class Tested(NamedTuple):
    """Some statistics, their means over the shuffles, and their one-sided p-values."""

    observed: Floats
    by_chance: Floats
    p: Floats


@dataclass(frozen=True)
class Shuffles:
    """A permutation test that gives each stimulus another one's prediction.

    Attributes
    ----------
    stimuli : array, shape (n_trials,)
        Labels each trial's stimulus.
    n_permutations, seed : int
    strata : array, shape (n_trials,), optional
        Predictions are exchanged only within these.
    """

    stimuli: Ints
    n_permutations: int
    seed: int
    strata: Ints | None = None

    def test(self, statistics: Callable[[Ints], Floats], width: int) -> Tested:
        """Test ``width`` statistics. All is NaN if the stimuli are too few.

        ``statistics`` is given, for each shuffle, the trials whose predictions to use: shape (n_shuffles,
        n_trials). It gives an array of shape (n_shuffles, width).
        """
        _, first_trials, stimulus_of = np.unique(self.stimuli, return_index=True, return_inverse=True)
        if len(first_trials) < FEWEST:
            return Tested(*np.full((3, width), np.nan))
        n_trials = len(stimulus_of)
        observed = statistics(np.arange(n_trials)[None])[0]
        shuffler = Shuffler(first_trials, None if self.strata is None else self.strata[first_trials])
        null = replicate(
            lambda rng, size: statistics(shuffler.draw(rng, size)[:, stimulus_of]),
            self.n_permutations,
            cells_each=_CELLS_PER_TRIAL * n_trials,
            seed=self.seed,
            purpose="Shuffles",
        )
        # The true pairing counts as one more shuffle.
        p = (1 + (null >= observed - _TIE).sum(axis=0)) / (1 + self.n_permutations)
        return Tested(observed, null.mean(axis=0), np.where(np.isnan(observed), np.nan, p))


def angle_correlation(predicted_deg: Floats, reported_deg: Floats, shuffles: Shuffles) -> tuple[float, float]:
    """The circular correlation and its p. Reports are not taken to be uniform, even without a signal."""
    predicted, reported = unit_vectors(np.radians([predicted_deg, reported_deg]))

    def correlation(rows: Ints) -> Floats:
        return circular_correlation(reported, predicted[rows])[:, None]

    found = shuffles.test(correlation, width=1)
    return found.observed.item(), found.p.item()


def angle_shares(predicted_deg: Floats, reported_deg: Floats, shuffles: Shuffles) -> dict[str, float]:
    """The shares of reports within 30° of the prediction and of its opposite, and the mean difference."""
    predicted, reported = unit_vectors(np.radians([predicted_deg, reported_deg]))

    def shares(rows: Ints) -> Floats:
        cosines = np.einsum("nk,snk->sn", reported, predicted[rows])  # (n_shuffles, n_trials)
        near = (cosines >= _NEAR_COSINE).mean(axis=1)
        opposite = (cosines <= -_NEAR_COSINE).mean(axis=1)
        return np.column_stack([near, opposite])

    found = shuffles.test(shares, width=2)
    near, opposite = found.observed
    near_by_chance, opposite_by_chance = found.by_chance
    resultant = np.exp(1j * np.radians(reported_deg - predicted_deg)).sum()
    return {
        "offset_deg": np.nan if np.isnan(near) else np.degrees(np.angle(resultant)),
        "within_30": near,
        "within_30_by_chance": near_by_chance,
        "reversed": opposite,
        "reversed_by_chance": opposite_by_chance,
        "n_reversed": np.rint(opposite * len(reported)),
    }


def choice_agreement(predicted: Ints, chosen: Ints, shuffles: Shuffles) -> dict[str, float]:
    """The share of equal choices, the share by chance, and the p-value."""

    def agreement(rows: Ints) -> Floats:
        share: Floats = (predicted[rows] == chosen).mean(axis=1, keepdims=True)
        return share

    found = shuffles.test(agreement, width=1)
    return {"agreement": found.observed.item(), "by_chance": found.by_chance.item(), "p": found.p.item()}
