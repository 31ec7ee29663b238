"""Trial-by-trial agreement between a model and a person, against shuffled stimuli.

A stimulus that was shown again has the same prediction, and may get a like response for reasons of the
person's own. So predictions are shuffled between stimuli, and never between trials.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.circular import circular_correlation, unit_vectors
from idealobserver.stats.resampling import Shuffler, replicate

FEWEST = 10
_NEAR = np.cos(np.radians(30))


@dataclass(frozen=True)
class Shuffles:
    """``stimuli`` labels each trial's stimulus, and ``strata`` those that may change places."""

    stimuli: Ints
    n_permutations: int
    seed: int
    strata: Ints | None = None

    def test(self, statistics: Callable[[Ints], Floats], width: int) -> Floats:
        """Rows of the statistics, their means by chance, and one-sided p-values. NaN for too few stimuli.

        ``statistics`` gives ``width`` numbers for each row of the trials whose predictions to use.
        """
        _, firsts, codes = np.unique(self.stimuli, return_index=True, return_inverse=True)
        if len(firsts) < FEWEST:
            return np.full((3, width), np.nan)
        observed = statistics(np.arange(len(codes))[None])[0]
        shuffler = Shuffler(firsts, None if self.strata is None else self.strata[firsts])
        null = replicate(
            lambda rng, size: statistics(shuffler.draw(rng, size)[:, codes]),
            self.n_permutations,
            cells_each=8 * len(codes),
            seed=self.seed,
            purpose="Shuffles",
        )
        p = (1 + (null >= observed - 1e-12).sum(axis=0)) / (1 + self.n_permutations)
        return np.array([observed, null.mean(axis=0), np.where(np.isnan(observed), np.nan, p)])


def angle_correlation(predicted_deg: Floats, reported_deg: Floats, shuffles: Shuffles) -> tuple[float, float]:
    """The circular correlation and its p. Reports are not taken to be uniform, even without a signal."""
    predicted, reported = unit_vectors(np.radians([predicted_deg, reported_deg]))
    correlation, _, p = shuffles.test(
        lambda rows: circular_correlation(reported, predicted[rows])[:, None], 1
    )[:, 0]
    return float(correlation), float(p)


def angle_shares(predicted_deg: Floats, reported_deg: Floats, shuffles: Shuffles) -> dict[str, float]:
    """The shares of reports within 30° of the prediction and of its opposite, and the mean difference."""
    predicted, reported = unit_vectors(np.radians([predicted_deg, reported_deg]))

    def shares(rows: Ints) -> Floats:
        cosines = np.einsum("nk,pnk->pn", reported, predicted[rows])
        return np.column_stack([(cosines >= _NEAR).mean(axis=1), (cosines <= -_NEAR).mean(axis=1)])

    (near, opposite), by_chance, _ = shuffles.test(shares, 2)
    offset = np.degrees(np.angle(np.exp(1j * np.radians(reported_deg - predicted_deg)).sum()))
    return {
        "offset_deg": np.nan if np.isnan(near) else offset,
        "within_30": near,
        "within_30_by_chance": by_chance[0],
        "reversed": opposite,
        "reversed_by_chance": by_chance[1],
        "n_reversed": np.rint(opposite * len(reported)),
    }


def choice_agreement(predicted: Ints, chosen: Ints, shuffles: Shuffles) -> dict[str, float]:
    """The share of equal choices."""
    found = shuffles.test(lambda rows: (predicted[rows] == chosen).mean(axis=1, keepdims=True), 1)[:, 0]
    return dict(zip(("agreement", "by_chance", "p"), found.tolist(), strict=True))
