"""95% intervals that belong to no one model."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit

from idealobserver.core.arrays import Floats

Z95 = float(ndtri(0.975))


class Estimate(NamedTuple):
    """A number with its 95% interval."""

    value: float
    low: float
    high: float

    def columns(self, name: str) -> dict[str, float]:
        """The three numbers, as the columns ``name``, ``name_low`` and ``name_high``."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def row(self, name: str) -> dict[str, float]:
        """The same for a table's main estimate, whose limits are the columns ``low`` and ``high``."""
        return {name: self.value, "low": self.low, "high": self.high}


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def bootstrap_limits(estimates: Floats, resamples: Floats) -> Floats:
    """Bias-corrected percentile intervals, shape (2, n), from resamples of shape (n_resamples, n)."""
    below = ((resamples < estimates).mean(axis=0) + (resamples <= estimates).mean(axis=0)) / 2
    shifts = 2 * ndtri(np.clip(below, 0.05, 0.95))
    levels = ndtr(shifts[:, None] + [-Z95, Z95])
    return np.array([np.quantile(*pair) for pair in zip(resamples.T, levels, strict=True)]).T


def unit_length(weights: Floats, covariance: Floats) -> Floats:
    """Weights scaled to length one, and their intervals by the delta method: rows value, low, high.

    Noise lengthens a vector, so each share of it comes out a little small. The intervals are centred
    with that second-order bias taken out.
    """
    length = np.linalg.norm(weights)
    unit, noise = weights / length, covariance / length**2
    across = np.eye(len(unit)) - np.outer(unit, unit)
    spread = Z95 * np.sqrt(np.maximum(np.diag(across @ noise @ across), 0))
    centre = unit + across @ noise @ unit + unit * np.trace(across @ noise) / 2
    limits = [unit, np.minimum(centre - spread, unit), np.maximum(centre + spread, unit)]
    rows: Floats = np.clip(limits, -1, 1)
    return rows


def ratio_limits(above: Floats, below: Floats, estimates: Floats, covariance: Floats) -> Floats:
    """Ratios of weighted sums of estimates, by Fieller's method: rows value, standard error, low, high.

    ``above`` has one row a ratio. All is NaN unless the sum ``below`` is reliably above zero.
    """
    top, bottom = above @ estimates, below @ estimates
    own = ((above @ covariance) * above).sum(axis=1)
    shared, base = above @ covariance @ below, below @ covariance @ below
    if bottom <= Z95 * np.sqrt(base):
        return np.full((4, len(above)), np.nan)
    ratio, lead = top / bottom, bottom**2 - Z95**2 * base
    middle = (top * bottom - Z95**2 * shared) / lead
    half = np.sqrt(np.maximum(middle**2 - (top**2 - Z95**2 * own) / lead, 0))
    se = np.sqrt(np.maximum(own - 2 * ratio * shared + ratio**2 * base, 0)) / bottom
    return np.array([ratio, se, middle - half, middle + half])


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first of two independent estimates less the second, with an interval that keeps their asymmetry."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, float(value - below), float(value + above))


def ratio(first: Estimate, second: Estimate) -> Estimate:
    """The same for the ratio of two positive estimates."""
    with np.errstate(divide="ignore"):
        logs = [Estimate(*np.log(np.maximum(each, 0))) for each in (first, second)]
    return Estimate(*np.exp(difference(*logs)).tolist()) if min(first.value, second.value) > 0 else UNKNOWN


def proportion(successes: ArrayLike, n_trials: ArrayLike) -> Floats:
    """Shares with Wilson's intervals: rows value, low, high."""
    k, n = np.asarray(successes, dtype=float), np.asarray(n_trials, dtype=float)
    centre, half = k + Z95**2 / 2, Z95 * np.sqrt(k * (n - k) / n + Z95**2 / 4)
    low, high = (centre - half) / (n + Z95**2), (centre + half) / (n + Z95**2)
    return np.array([k / n, np.where(k == 0, 0, low), np.where(k == n, 1, high)])


def draws_within(estimate: Estimate, rng: np.random.Generator, *, centre: float | None = None) -> Floats:
    """The estimate, its ``centre`` without bias, then draws that have its limits as their 95% interval.

    Independent estimates' draws can be put through any function, and `from_draws` gives that an interval.
    """
    centre = estimate.value if centre is None else centre
    z = rng.permutation(_normal_scores(10_000)) / Z95
    sides = np.clip(np.subtract([estimate.low, estimate.high], centre), -1e100, 1e100)
    return np.concatenate([[estimate.value, centre], centre + np.abs(z) * sides[(z > 0) * 1]])


def from_draws(draws: Floats) -> Estimate:
    """The first value, with the bias-corrected percentile interval of a function of `draws_within`."""
    if np.isnan(draws[0]):
        return UNKNOWN
    limits = bootstrap_limits(draws[1:2], np.clip(draws[2:, None], -1e300, 1e300))[:, 0]
    low, high = np.where(np.abs(limits) > 1e200, np.copysign(np.inf, limits), limits)
    return Estimate(float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0])))


@cache
def _normal_scores(size: int) -> Floats:
    return ndtri((np.arange(size) + 0.5) / size)


def mean_interval(values: Floats) -> Estimate:
    """The mean with Student's interval, which needs two values."""
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    mean = float(values.mean())
    half = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - half, mean + half)
