"""Measurements: the mean plus Gaussian noise, or on a lapse anything at all."""

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.derivatives import Derivatives, pair
from idealobserver.model.families import LOG_ROOT_TWO_PI, MEAN, Family, Predictors, Rows, normal_density
from idealobserver.model.likelihood import Channel
from idealobserver.model.terms import Term
from idealobserver.stats.design import TINY

LOG_SIGMA = "log_sigma"
# The median absolute value of Gaussian noise, in its SDs.
_MEDIAN_ERROR = 0.6745
# Reweighted least squares comes near enough to the least absolute deviations for a start in this many rounds.
_ROUNDS = 8
# Noise below this share of the responses' spread is the rounding of a saved file.
_LEAST_NOISE = 1e-6
# Each width of the guesses is tried at these rates. A wider one must raise the log-likelihood by the price.
_RATES = np.geomspace(0.002, 0.4, 12)[:, None]
_WIDENINGS = np.array([1, 4, 16, 64])
_PRICE = 3


def guess_density(responses: Floats, widening: float = 1.0) -> Floats:
    """The density of a lapse: Cauchy's, about the responses' median and as wide as their interquartile range.

    Its tails are so heavy that no slip, however large, pulls on the fit.
    """
    spread = widening * spread_of(responses)
    density: Floats = spread / (np.pi * (spread**2 + (responses - np.median(responses)) ** 2))
    return density


def spread_of(responses: Floats) -> float:
    """The interquartile range, or the SD if the middle half are all alike."""
    return float(np.ptp(np.quantile(responses, [0.25, 0.75])) or responses.std())


def least_deviations(design: Floats, responses: Floats) -> tuple[Floats, float]:
    """A regression that resists outliers, on a design (n_columns, n_trials), and its errors' SD."""
    errors = responses - np.median(responses)
    for _ in range(_ROUNDS):
        sizes = np.abs(errors)
        weighted = design / np.maximum(sizes, np.median(sizes) / 10 + _LEAST_NOISE * spread_of(responses))
        weights = np.linalg.lstsq(weighted @ design.T, weighted @ responses)[0]
        errors = responses - weights @ design
    return weights, float(np.median(np.abs(errors)) / _MEDIAN_ERROR)


def best_guesses(responses: Floats, design: Floats) -> Floats:
    """`guess_density`, widened if the slips plainly lie further out.

    Otherwise its middle, where there are then no slips, takes the largest true errors for some, and σ comes
    out a few per cent too small.
    """
    weights, noise = least_deviations(design, responses)
    noise = max(noise, _LEAST_NOISE * spread_of(responses))
    attentive = normal_density((responses - weights @ design) / noise) / noise
    densities = [guess_density(responses, widening) for widening in _WIDENINGS]
    mixtures = ((1 - _RATES) * attentive + _RATES * each + TINY for each in densities)
    gains = np.array([np.log(each).sum(axis=1).max() for each in mixtures])
    return densities[int(np.argmax(gains - _PRICE * (_WIDENINGS > 1)))]


class Normal(Family):
    """Gaussian noise about a mean in the responses' own units. Its SD comes from a term `LogSigma`."""

    most_lapse = 0.5
    lapse_price = -np.inf
    has_outliers = True

    def __init__(self, responses: Floats) -> None:
        self.unit = spread_of(responses)
        super().__init__(responses / self.unit)
        self.guessing = guess_density(responses)

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The logarithm of the normal density, per unit of the responses."""
        precision = np.exp(-predictors[LOG_SIGMA])
        z = (self.responses[rows] - predictors[MEAN]) * precision
        squares = z * z
        slope = z * precision
        return Derivatives(
            -0.5 * squares - (predictors[LOG_SIGMA] + np.log(self.unit) + LOG_ROOT_TWO_PI),
            {MEAN: slope, LOG_SIGMA: squares - 1},
            {
                (MEAN, MEAN): np.broadcast_to(precision**2, z.shape),
                pair(MEAN, LOG_SIGMA): 2 * slope,
                (LOG_SIGMA, LOG_SIGMA): 2 * squares,
            },
        )

    def start(self, channels: dict[str, Channel], start: Floats) -> Floats:
        """From the least absolute deviations."""
        block, design = channels[MEAN]
        assert design is not None
        start[block], noise = least_deviations(design, np.asarray(self.responses, dtype=float))
        if noise < 10 * _LEAST_NOISE:
            raise NotMeasurableError(
                "no noise", "most responses are the same, or an exact function of the features"
            )
        start[channels[LOG_SIGMA].block] = np.log(noise)
        return start


class LogSigma(Term):
    """The logarithm of the noise's SD, in the family's ``unit``."""

    name = LOG_SIGMA
    channel = name
    tabled = False
    standardised = False
    lower = np.log(_LEAST_NOISE)
