"""95% intervals that belong to no one model."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from idealobserver.core.arrays import Floats

Z95 = float(ndtri(0.975))


class Estimate(NamedTuple):
    """A number with its 95% interval."""

    value: float
    low: float
    high: float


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


def mean_interval(values: Floats) -> Estimate:
    """The mean with Student's interval, which needs two values."""
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    mean = float(values.mean())
    half = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - half, mean + half)
