"""Families: the likelihood of a response, given the channels, with two derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_ndtr, logit, ndtr, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.derivatives import Derivatives, exponential, logarithm
from idealobserver.model.likelihood import Channel

# Each channel's value on some trials, of shape (batch, n_trials).
Predictors: TypeAlias = Mapping[str, Floats]
# Which trials those are.
Rows: TypeAlias = slice | Ints

MEAN = "mean"
LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))
# Φ underflows near −38. Short of that, the plain logarithm is exact, and faster than scipy's `log_ndtr`.
_FAR_TAIL = -30
# exp(−exp(6)) is 10⁻¹⁷⁵, which is as good as zero and keeps the derivatives finite.
_WEIBULL_TOP = 6


def normal_density(z: Floats) -> Floats:
    """φ(z), the slope of Φ."""
    density: Floats = np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
    return density


class Family:
    """The responses, and how they follow from the channels on trials without a lapse.

    A family gives `probability` or `log_probability`. Lapses, variances, fitting and intervals follow from
    that.

    Attributes
    ----------
    guessing : float or array
        The probability, or the density, of each trial's response if the observer lapsed on it.
    most_lapse : float
        With more lapses than this, a noisy observer and an inattentive one can no longer be told apart.
    lapse_price : float or None
        What lapses must gain in twice the log-likelihood to be kept by default. None is BIC's price.
    has_outliers : bool
        Whether lapses can so ruin a fit without them that it is no start for one with them.
    unit : float
        One unit of the mean, in the user's.
    channels : sequence of str
        Those that features act on: the mean, or one for each class but the first.
    """

    guessing: float | Floats
    most_lapse = 0.2
    lapse_price: float | None = None
    has_outliers = False
    unit = 1.0
    channels: Sequence[str] = (MEAN,)

    def __init__(self, responses: NDArray[Any]) -> None:
        self.responses = responses

    @property
    def unlikely(self) -> float | Floats:
        """The probability below which a response would have to be a lapse: a twentieth of a guess's."""
        return self.guessing / 20

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The probability, or the density, of the responses that were made on these trials."""
        return exponential(self.log_probability(predictors, rows))

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """Its logarithm. A family may give both, if one is faster or exact in the tails."""
        return logarithm(self.probability(predictors, rows))

    def shows_lapses(self, predictors: Predictors) -> Bools:
        """On which trials some response is `unlikely`. By default, all."""
        return np.ones(len(self.responses), dtype=bool)

    def start(self, channels: dict[str, Channel], start: Floats) -> Floats:
        """The terms' own start, which a family with several peaks may better."""
        return start


class Binary(Family, ABC):
    """Two responses, with P(positive) = F(mean). Each subclass is one curve F."""

    guessing = 0.5

    def __init__(self, positive: Bools) -> None:
        super().__init__(positive)
        self.positive = positive
        self.signs = np.where(positive, 1.0, -1.0)

    @staticmethod
    @abstractmethod
    def quantile(share: Floats) -> Floats:
        """The inverse of F."""

    def shows_lapses(self, predictors: Predictors) -> Bools:
        """Where the curve is near 0 or 1. For a probit, that is beyond a decision variable of ±1.96."""
        low, high = self.quantile(np.array([0, 1]) + np.array([1, -1]) * self.unlikely)
        mean = np.ravel(predictors[MEAN])
        shows: Bools = (mean < low) | (mean > high)
        return shows

    @classmethod
    def slope_at(cls, mean: Floats) -> Floats:
        """The derivative of F."""
        positive = cls(np.ones(1, dtype=bool))
        return positive.probability({MEAN: mean}, slice(None)).slopes[MEAN]


class Probit(Binary):
    """F is the cumulative normal Φ: the observer adds Gaussian noise to the mean, and reports the sign."""

    @staticmethod
    def quantile(share: Floats) -> Floats:
        """Φ⁻¹."""
        return ndtri(share)

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """Φ(±mean)."""
        signs = self.signs[rows]
        towards = signs * predictors[MEAN]  # the evidence for the response that was made
        density = normal_density(towards)
        return Derivatives(ndtr(towards), {MEAN: signs * density}, {(MEAN, MEAN): towards * density})

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The logarithm of Φ(±mean), exact however unlikely the response."""
        signs = self.signs[rows]
        towards = signs * predictors[MEAN]
        value = np.log(ndtr(towards)) if towards.min() > _FAR_TAIL else log_ndtr(towards)
        slope = np.exp(-0.5 * towards * towards - LOG_ROOT_TWO_PI - value)  # φ/Φ
        curvature = slope * (slope + towards)
        slope *= signs
        return Derivatives(value, {MEAN: slope}, {(MEAN, MEAN): curvature})


class Logistic(Binary):
    """F is the logistic function, so the mean is the log odds."""

    @staticmethod
    def quantile(share: Floats) -> Floats:
        """The log odds."""
        return logit(share)

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """1 / (1 + exp(∓mean))."""
        signs = self.signs[rows]
        made = expit(signs * predictors[MEAN])
        other = expit(-signs * predictors[MEAN])
        density = made * other
        return Derivatives(made, {MEAN: signs * density}, {(MEAN, MEAN): density * (made - other)})


class Weibull(Binary):
    """F is 1 − exp(−exp(mean)): a Weibull function of a level whose logarithm is in the mean."""

    @staticmethod
    def quantile(share: Floats) -> Floats:
        """The complementary log-log."""
        return np.log(-np.log1p(-share))

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """F for a positive response, and 1 − F for a negative one."""
        power = np.exp(np.minimum(predictors[MEAN], _WEIBULL_TOP))
        negative = np.exp(-power)
        made = np.where(self.positive[rows], -np.expm1(-power), negative)
        slope = self.signs[rows] * power * negative
        return Derivatives(made, {MEAN: slope}, {(MEAN, MEAN): slope * (power - 1)})
