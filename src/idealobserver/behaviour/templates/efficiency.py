"""How well an observer's template matches a given one, without the bias that estimating it brings.

The template has a part along the ideal and a part across it. The first gives the absolute efficiency, and
the angle between the whole and the ideal gives the sampling efficiency.
"""

from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.templates.cosines import to_cosines
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.behaviour.templates.scores.responses import Responses
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.stats.dependence import TrialOrder, inflation
from idealobserver.stats.design import TINY
from idealobserver.stats.intervals import Z95, Estimate, draws_within, from_draws

# A direction with less than this share of the noise's largest variance is taken to have none.
_NO_VARIANCE = 1e-8
# The errors of the two parts are never taken to be more opposed than a correlation of minus this.
_MOST_OPPOSED = 0.9


class Match(NamedTuple):
    """The correlation of the observer's decision variable with the ideal's, and the responses' residuals."""

    correlation: Estimate
    unexplained: Floats
    design_effect: float


class _Across(NamedTuple):
    """The squared length of the template's part across the ideal, and how far it stands out, from 0 to 1."""

    squared_length: Estimate
    clarity: float


def match(responses: Responses, ideal: Floats, order: TrialOrder) -> Match:
    """The correlation's square is the efficiency of a linear observer (Murray, Bennett and Sekuler, 2005)."""
    noise = responses.noise
    variable = noise.times(ideal * noise.varies)  # the ideal's decision variable, per trial
    if not variable.any():
        raise NotMeasurableError("no noise under the ideal template", "it weighs only pixels that never vary")
    variable /= np.sqrt(variable @ variable / noise.df)
    residuals = noise.residual(responses.residuals)
    score = residuals @ variable
    perfect_score = responses.densities.sum() * noise.df / noise.n_trials  # at a correlation of 1
    correlation = score / perfect_score

    # Each trial's influence, through the score and through both variables' spreads.
    through_spreads = correlation * responses.densities * (variable**2 + responses.spreads) / 2
    influence = residuals * variable - through_spreads
    inflated = inflation(influence[None], order)
    half_width = inflated.radius[0] * np.linalg.norm(influence) / perfect_score
    interval = np.clip([correlation, correlation - half_width, correlation + half_width], -1, 1)
    unexplained = residuals - variable * score / noise.df
    return Match(Estimate(*interval.tolist()), unexplained, float(inflated.design_effect[0]))


def cosine(responses: Responses, found: Match, rng: np.random.Generator) -> Estimate:
    """The cosine between the observer's template and the ideal, in the noise's metric."""
    along = found.correlation
    across, clarity = _across(responses, found.unexplained)
    if along.low <= 0 <= along.high and across.low <= 0:
        raise NotMeasurableError("no reliable template", "the responses do not reliably go with the noise")
    along_draws = draws_within(along, rng)
    across_draws = np.maximum(draws_within(across, rng), 0)

    # A response is spent on one part or the other, so their errors are opposed.
    information = responses.densities.sum() ** 2 / responses.noise.n_trials / responses.variances.sum()
    opposed = 2 * information * clarity * abs(along.value) * np.sqrt(max(across.value, 0))
    # The first two of the draws are the estimate and its centre.
    across_draws[2:] = _opposing(across_draws[2:], along_draws[2:], min(opposed, _MOST_OPPOSED), rng)
    return from_draws(along_draws / np.sqrt(along_draws**2 + across_draws + TINY))


def _across(responses: Responses, unexplained: Floats) -> _Across:
    """Measure the template's part across the ideal, from what the ideal leaves of the responses.

    That goes with the noise by chance on every pixel, which gives a χ² with one df per pixel but the
    ideal's. What exceeds the df is the template's.
    """
    noise = responses.noise.evened.noise
    squared_length, df, kept_share = _whitened_square(noise, noise.summed(unexplained))
    variance = (noise.per_stimulus(unexplained) ** 2).sum() * noise.df / (noise.df - 1)
    excess = (squared_length / variance - df) / kept_share

    # A noncentral χ² has the variance 2 df + 4 × excess. The confidence interval ends at the excesses from
    # which this one lies Z95 of their own standard deviations.
    middle = excess + 2 * Z95**2
    half_width = Z95 * np.sqrt(max(2 * df / kept_share + 4 * excess + 4 * Z95**2, 2 * df))
    low = min(middle - half_width, excess)
    high = middle + half_width

    scale = variance / responses.densities.sum() ** 2
    signal = 2 * max(excess, 0)
    clarity = np.sqrt(signal / (df + signal + TINY))
    return _Across(Estimate(excess * scale, low * scale, high * scale), clarity)


def _whitened_square(noise: Noise, score: Floats) -> tuple[float, int, float]:
    """The score's squared length in the noise's metric, its df, and the share of the samples left over."""
    covariance = noise.covariance
    if covariance is None:
        squared_length = (score[noise.varies] ** 2 / noise.variance[noise.varies]).sum()
        return squared_length, int(noise.varies.sum()) - 1, 1.0
    if covariance.ndim == 1 or noise.n_independent <= 2 * noise.n_pixels:
        raise NotMeasurableError("correlated noise", "its covariance over so many pixels cannot be measured")
    cosines = to_cosines(score, noise.shape)
    solved, _, rank, _ = np.linalg.lstsq(covariance, cosines, rcond=_NO_VARIANCE)
    return float(cosines @ solved), int(rank) - 1, 1 - int(rank) / noise.n_independent


def _opposing(draws: Floats, others: Floats, strength: float, rng: np.random.Generator) -> Floats:
    """The draws in a new order, in which they correlate with the others by about −``strength``."""
    shared = strength * (others - others.mean()) / (others.std() + TINY)
    guide = np.sqrt(1 - strength**2) * rng.standard_normal(len(shared)) - shared
    ranks = guide.argsort().argsort()
    reordered: Floats = np.sort(draws)[ranks]
    return reordered
