"""95% confidence intervals that belong to no one model."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit

from idealobserver.core.arrays import Floats

Z95 = float(ndtri(0.975))

# The bias correction is infinite if all resamples lie to one side of the estimate, so the share of them
# that lie below it is kept in this range.
_SHARE_BELOW = (0.05, 0.95)
_N_DRAWS = 10_000
# Arithmetic on infinities gives NaN, so draws hold finite numbers in their place. An open side of an
# interval is drawn this wide, and its square is still finite.
_OPEN_SIDE = 1e100
# A function of the draws is capped here before its quantiles are taken.
_LARGEST_DRAW = 1e300
# A quantile beyond this stands for infinity.
_AS_INFINITE = 1e200


class Estimate(NamedTuple):
    """A number with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def columns(self, name: str) -> dict[str, float]:
        """The three numbers, as the columns ``name``, ``name_low`` and ``name_high``."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def row(self, name: str) -> dict[str, float]:
        """The same for a table's main estimate, whose interval is in the columns ``low`` and ``high``."""
        return {name: self.value, "low": self.low, "high": self.high}

    def widened(self, factor: float, *, log: bool = False) -> "Estimate":
        """With each limit this many times as far from the value, or with ``log`` from its logarithm."""
        value = self.value
        if factor == 1:
            return self
        limits = (self.low, self.high)
        if log:
            return Estimate(value, *(value * (limit / value) ** factor for limit in limits))
        return Estimate(value, *(value + factor * (limit - value) for limit in limits))


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def bootstrap_limits(estimates: Floats, resamples: Floats) -> Floats:
    """Bias-corrected percentile intervals, shape (2, n), from resamples of shape (n_resamples, n)."""
    # A resample that ties with the estimate counts half.
    share_below = ((resamples < estimates).mean(axis=0) + (resamples <= estimates).mean(axis=0)) / 2
    bias = ndtri(np.clip(share_below, *_SHARE_BELOW))
    quantiles = ndtr(2 * bias[:, None] + [-Z95, Z95])  # (n, 2)
    return np.array([np.quantile(column, own) for column, own in zip(resamples.T, quantiles, strict=True)]).T


def unit_length(weights: Floats, covariance: Floats) -> Floats:
    """Weights scaled to length one, and their intervals by the delta method: rows value, low, high.

    Noise lengthens a vector, so each share of it comes out a little small. The intervals are centred
    with that second-order bias taken out.
    """
    length = np.linalg.norm(weights)
    unit = weights / length
    # Only the noise that lies across the vector turns it.
    across = np.eye(len(unit)) - np.outer(unit, unit)
    noise_across = across @ (covariance / length**2)
    half_width = Z95 * np.sqrt(np.maximum(np.diag(noise_across @ across), 0))
    centre = unit + noise_across @ unit + unit * np.trace(noise_across) / 2
    low = np.minimum(centre - half_width, unit)
    high = np.maximum(centre + half_width, unit)
    rows: Floats = np.clip([unit, low, high], -1, 1)
    return rows


def ratio_limits(above: Floats, below: Floats, estimates: Floats, covariance: Floats) -> Floats:
    """Ratios of weighted sums of estimates, with intervals by Fieller's method.

    Parameters
    ----------
    above : array, shape (n_ratios, n_estimates)
        The weights of each numerator.
    below : array, shape (n_estimates,)
        The weights of the denominator that they share.
    estimates : array, shape (n_estimates,)
    covariance : array, shape (n_estimates, n_estimates)

    Returns
    -------
    array, shape (4, n_ratios)
        The rows value, standard error, low and high. All is NaN unless the denominator is reliably above
        zero.
    """
    top = above @ estimates
    bottom = below @ estimates
    top_variance = ((above @ covariance) * above).sum(axis=1)
    bottom_variance = below @ covariance @ below
    cross = above @ covariance @ below
    if bottom <= Z95 * np.sqrt(bottom_variance):
        return np.full((4, len(above)), np.nan)
    ratios = top / bottom
    se = np.sqrt(np.maximum(top_variance - 2 * ratios * cross + ratios**2 * bottom_variance, 0)) / bottom
    # The interval ends at the r for which top − r × bottom is Z95 of its own SDs: a r² − 2 b r + c = 0.
    a = bottom**2 - Z95**2 * bottom_variance
    b = top * bottom - Z95**2 * cross
    c = top**2 - Z95**2 * top_variance
    middle = b / a
    half_width = np.sqrt(np.maximum(middle**2 - c / a, 0))
    return np.array([ratios, se, middle - half_width, middle + half_width])


def difference(first: Estimate, second: Estimate, correlation: float = 0.0) -> Estimate:
    """The first estimate less the second, with an interval that keeps their asymmetry."""

    def combined(one: float, other: float) -> float:
        if np.isinf(one + other):
            return np.inf
        return float(np.hypot(one - correlation * other, np.sqrt(1 - correlation**2) * other))

    value = first.value - second.value
    below = combined(first.value - first.low, second.high - second.value)
    above = combined(first.high - first.value, second.value - second.low)
    return Estimate(value, float(value - below), float(value + above))


def ratio(first: Estimate, second: Estimate, correlation: float = 0.0) -> Estimate:
    """The first of two positive estimates over the second: the `difference` of their logs."""
    if not min(first.value, second.value) > 0:
        return UNKNOWN
    with np.errstate(divide="ignore"):  # an interval may reach zero
        above, below = (Estimate(*np.log(np.maximum(each, 0))) for each in (first, second))
    return Estimate(*np.exp(difference(above, below, correlation)).tolist())


def proportion(successes: ArrayLike, n_trials: ArrayLike) -> Floats:
    """Proportions with Wilson's intervals: rows value, low, high."""
    k = np.asarray(successes, dtype=float)
    n = np.asarray(n_trials, dtype=float)
    centre = k + Z95**2 / 2
    half_width = Z95 * np.sqrt(k * (n - k) / n + Z95**2 / 4)
    low = (centre - half_width) / (n + Z95**2)
    high = (centre + half_width) / (n + Z95**2)
    # At the ends the formula gives 0 and 1, but for rounding.
    return np.array([k / n, np.where(k == 0, 0, low), np.where(k == n, 1, high)])


def draws_within(estimate: Estimate, rng: np.random.Generator, *, centre: float | None = None) -> Floats:
    """The estimate, its ``centre`` without bias, then draws whose middle 95% fill its confidence interval.

    Independent estimates' draws can be put through any function, and `from_draws` gives that an interval.
    """
    if centre is None:
        centre = estimate.value
    below, above = np.clip(np.subtract([estimate.low, estimate.high], centre), -_OPEN_SIDE, _OPEN_SIDE)
    scores = rng.permutation(_normal_scores()) / Z95  # ±1 at the interval's ends
    draws = centre + np.abs(scores) * np.where(scores > 0, above, below)
    return np.concatenate([[estimate.value, centre], draws])


def from_draws(draws: Floats) -> Estimate:
    """The first value, with the bias-corrected percentile interval of a function of `draws_within`."""
    value, centre = draws[:2]
    if np.isnan(value):
        return UNKNOWN
    finite = np.clip(draws[2:], -_LARGEST_DRAW, _LARGEST_DRAW)
    ends = bootstrap_limits(np.array([centre]), finite[:, None])[:, 0]
    low, high = np.where(np.abs(ends) > _AS_INFINITE, np.copysign(np.inf, ends), ends)
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


@cache
def _normal_scores() -> Floats:
    """Evenly spaced quantiles of the standard normal, which have none of a sample's noise."""
    return ndtri((np.arange(_N_DRAWS) + 0.5) / _N_DRAWS)


def mean_interval(values: Floats) -> Estimate:
    """The mean with Student's interval, which needs two values."""
    if len(values) == 0:
        return UNKNOWN
    mean = float(values.mean())
    if len(values) == 1:
        return Estimate(mean, np.nan, np.nan)
    half_width = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - half_width, mean + half_width)
