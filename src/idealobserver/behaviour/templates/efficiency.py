"""How well an observer's template matches a given one, without the bias that estimating it brings."""

from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.templates.fitting import Responses
from idealobserver.behaviour.templates.noise import to_cosines
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.stats.intervals import Z95, Estimate, draws_within, from_draws


class Match(NamedTuple):
    """The correlation of the observer's decision variable with the ideal's, and what the ideal's leaves."""

    correlation: Estimate
    left: Floats


def match(responses: Responses, ideal: Floats) -> Match:
    """The correlation's square is the efficiency of a linear observer (Murray, Bennett and Sekuler, 2005)."""
    noise = responses.noise
    variable = noise.times(ideal * noise.varies)
    if not variable.any():
        raise NotMeasurableError("no noise under the ideal template: it weighs only pixels that never vary")
    variable /= np.sqrt(variable @ variable / noise.df)
    slope = responses.densities.sum() * noise.df / noise.n_trials
    residuals = noise.residual(responses.residuals)
    value = residuals @ variable / slope
    # Each trial's influence, through the score and through the variable's spread.
    influence = residuals * variable - value * responses.densities * (variable**2 + 1) / 2
    half = Z95 * np.linalg.norm(noise.per_stimulus(influence * noise.repeats[1])) / slope
    left = residuals - variable * (residuals @ variable) / noise.df
    return Match(Estimate(*np.clip([value, value - half, value + half], -1, 1).tolist()), left)


def cosine(responses: Responses, found: Match, rng: np.random.Generator) -> Estimate:
    """The cosine between the templates in the noise's metric.

    What the ideal leaves of the responses goes with the noise by chance on every pixel. That much is
    subtracted, and the rest is the part of the template that lies across the ideal.
    """
    noise = responses.noise.evened[0]
    covariance = noise.covariance
    score, n_samples = noise.summed(found.left), noise.df / noise.passes.mean()
    if covariance is None:
        size, kept_share = int(noise.varies.sum()) - 1, 1.0
        length = (score[noise.varies] ** 2 / noise.variance[noise.varies]).sum()
    elif covariance.ndim == 2 and 2 * noise.n_pixels < n_samples:
        solved, _, rank, _ = np.linalg.lstsq(covariance, cosines := to_cosines(score, noise.shape), 1e-8)
        size, kept_share, length = int(rank) - 1, 1 - int(rank) / n_samples, cosines @ solved
    else:
        raise NotMeasurableError("correlated noise: its covariance over so many pixels cannot be measured")
    variance = (noise.per_stimulus(found.left) ** 2).sum() * noise.df / (noise.df - 1)
    excess = (length / variance - size) / kept_share
    # The limits are the excesses from which this one lies 1.96 of their own standard deviations.
    middle = excess + 2 * Z95**2
    half = Z95 * np.sqrt(max(2 * size / kept_share + 4 * excess + 4 * Z95**2, 2 * size))
    unit = variance / responses.densities.sum() ** 2
    across = Estimate(excess * unit, min(middle - half, excess) * unit, (middle + half) * unit)
    along, left = draws_within(found.correlation, rng), np.maximum(draws_within(across, rng), 0)
    if found.correlation.low <= 0 <= found.correlation.high and across.low <= 0:
        raise NotMeasurableError("no reliable template: the responses do not reliably go with the noise")
    # A response is spent on one part or the other, so their errors are opposed.
    gain = responses.densities.sum() ** 2 / noise.n_trials / responses.variances.sum()
    certain = np.sqrt(2 * max(excess, 0) / (size + 2 * max(excess, 0) + 1e-300))
    opposed = min(2 * gain * certain * abs(found.correlation.value) * np.sqrt(max(across.value, 0)), 0.9)
    shared = opposed * (along[2:] - along[2:].mean()) / (along[2:].std() + 1e-300)
    mixed = np.sqrt(1 - opposed**2) * rng.standard_normal(len(shared)) - shared
    left[2:] = np.sort(left[2:])[mixed.argsort().argsort()]
    return from_draws(along / np.sqrt(along**2 + left + 1e-300))
