"""The weight model's likelihood (Schrater's equations 14 to 19).

P(positive) = λ/2 + (1 − λ) Φ((b + w·x) / s), with ln s² = δ v. The driver v is zero for constant
variance, the log of the number of samples for ``count``, and w·Z for ``tied``. The paper prints a
variance c + d w·T, whose scale is not identified and which can turn negative; this form has neither fault.
``linear`` is the paper's with its scale fixed, s² = 1 + δ w·Z, and has no likelihood where that is negative.

Parameter vectors always hold the weights, then b, δ and λ.
"""

from collections.abc import Iterator
from copy import copy
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import log_ndtr, ndtr

from idealobserver.core.arrays import Bools, Floats, blocks
from idealobserver.model.likelihood import Channel, Likelihood, Terms
from idealobserver.stats.design import standardised

Variance: TypeAlias = Literal["constant", "count", "tied", "linear"]

TIED = ("tied", "linear")
WEIGHTS = slice(0, -3)
BIAS, DELTA, LAPSE = -3, -2, -1
MOST_LAPSE = 0.2
_LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))


def lapsing(probability: Floats, lapse: float | Floats) -> Floats:
    """Mix a probability with guesses on a share ``lapse`` of trials."""
    return lapse / 2 + (1 - lapse) * probability


def steepness(z: Floats, lapse: float = 0.0) -> Floats:
    """The slope of Φ(z) under lapses. Without them it is the normal density."""
    slope: Floats = (1 - lapse) * np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    return slope


def probit_terms(t: Floats) -> tuple[Floats, Floats]:
    """The logarithm of Φ(t), and its slope."""
    value = np.log(np.maximum(ndtr(t), 1e-250))
    if t.min() < -30:
        value[t < -30] = log_ndtr(t[t < -30])
    return value, np.exp(-0.5 * t * t - _LOG_ROOT_TWO_PI - value)


def inverse_spread(delta: float | Floats, driver: Floats) -> Floats:
    """1/s, where ln s² = δ·driver."""
    inverse: Floats = np.exp(np.clip(-0.5 * delta * driver, -150, 150))
    return inverse


def linear_inverse_spread(delta: float | Floats, driver: Floats) -> Floats:
    """1/s, where s² = 1 + δ·driver. It is NaN where that is not positive."""
    variance = 1 + delta * driver
    inverse: Floats = np.where(variance > 1e-12, variance, np.nan) ** -0.5
    return inverse


class ProbitData:
    """Binary responses with their standardised features, shared by all models that are fitted to them.

    Fits work in internal units, in which features have unit spread and the log count is centred.
    """

    def __init__(
        self,
        evidence: Floats,
        positive: Bools,
        *,
        bias: bool = True,
        count: Floats | None = None,
        total: Floats | None = None,
    ) -> None:
        self.positive, self.bias = positive, bias
        self.signs = np.where(positive, 1.0, -1.0)
        self.design, self.centre, self.scale = standardised(evidence, intercept=bias)
        # With the response's sign in the design, Φ gives the probability of the response that was made.
        self.design *= self.signs
        self.log_count: Floats | None = None
        self.mean_log_count = 0.0
        if count is not None:
            self.mean_log_count = float(np.log(count).mean())
            self.log_count = np.log(count) - self.mean_log_count
        self.total: Floats | None = None
        if total is not None:
            self.total = np.subtract(total.T, total.mean(axis=0)[:, None], order="C")
            self.total /= self.scale[:, None]


class _Predictor(NamedTuple):
    """t = ±(b + w·x)/s, with its first and non-zero second derivatives in the channels."""

    value: Floats
    first: list[Floats]
    second: dict[tuple[int, int], Floats]


class ProbitLikelihood(Likelihood):
    """One variance model for some data, with or without lapses."""

    def __init__(self, data: ProbitData, variance: Variance) -> None:
        self.data, self.variance, self.lapses = data, variance, False
        self._ones = np.ones((1, len(data.signs)))
        channels = [Channel(slice(0, DELTA), data.design)]
        if variance != "constant":
            channels.append(Channel(slice(DELTA, LAPSE), self._ones))
        if variance in TIED and data.total is not None:
            channels.append(Channel(WEIGHTS, data.total))
        super().__init__(channels, len(data.design) + 2)
        self.lower[LAPSE], self.upper[LAPSE] = 0, MOST_LAPSE
        self.pivot = data.mean_log_count if variance == "count" else 0.0

    def with_lapses(self) -> Self:
        """The same model, in which λ takes effect."""
        other = copy(self)
        other.lapses, other.channels = True, [*self.channels, Channel(slice(LAPSE, None), self._ones)]
        return other

    def unscaling(self) -> Floats:
        """The matrix that returns parameters to the features' units, still at the mean log count."""
        matrix = np.diag(np.concatenate([1 / self.data.scale, np.ones(3)]))
        matrix[BIAS, WEIGHTS] = -self.data.centre / self.data.scale
        return matrix

    def external(self, parameters: Floats) -> Floats:
        """Parameters in the user's units: per unit of each feature, and at a count of one."""
        values = parameters @ self.unscaling().T
        values[..., :DELTA] /= inverse_spread(parameters[..., DELTA, None], np.array(self.pivot))
        return values

    def external_covariance(self, parameters: Floats, covariance: Floats) -> Floats:
        """The covariance of `external`'s values, by the delta method."""
        jacobian = self.unscaling()
        jacobian[:DELTA] /= inverse_spread(parameters[DELTA], np.array(self.pivot))
        jacobian[:DELTA, DELTA] = self.external(parameters)[:DELTA] * self.pivot / 2
        return jacobian @ covariance @ jacobian.T

    def decision_variable(self, parameters: Floats) -> Floats:
        """(b + w·x)/s on every trial."""
        signed: Floats = self._predictor(parameters[None], slice(None)).value[0]
        return signed * self.data.signs

    def log_spread(self, parameters: Floats) -> float:
        """The standard deviation of ln s over trials."""
        first = self._predictor(parameters[None], slice(None)).first
        return float(np.log(first[0]).std()) if first else 0.0

    def jacobians(self, parameters: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of trials, with the derivative of their decision variable in each parameter."""
        for rows in blocks(self.n_trials, 2**13):
            jacobian = np.zeros((len(parameters), rows.stop - rows.start))
            first = self._predictor(parameters[None], rows).first or [np.ones(1)]
            for (place, design), derivative in zip(self.channels, first, strict=False):
                jacobian[place] += design[:, rows] * derivative
            yield rows, jacobian * self.data.signs[rows]

    def terms(self, parameters: Floats, rows: slice) -> Terms:
        """Differentiate ln P in t, then carry that to the channels by the chain rule."""
        t, first, second = self._predictor(parameters, rows)
        value: Floats
        slope: Floats
        if self.lapses:
            lapse, cumulative = parameters[:, LAPSE, None], ndtr(t)
            probability = np.maximum(lapsing(cumulative, lapse), 1e-100)
            value = np.log(probability)
            ratio = np.exp(-0.5 * t * t - _LOG_ROOT_TWO_PI) / probability
            slope = (1 - lapse) * ratio
        else:
            value, slope = probit_terms(t)
        curvature = slope * (slope + t)

        slopes: list[Floats] = [slope * derivative for derivative in first] or [slope]
        curvatures: dict[tuple[int, int], Floats] = {(0, 0): curvature}
        for a, derivative in enumerate(first):
            bent = curvature * derivative
            for b in range(a, len(first)):
                curvatures[a, b] = bent * first[b]
        for pair, derivative in second.items():
            curvatures[pair] -= slope * derivative
        if self.lapses:
            last, in_lapse = len(slopes), (0.5 - cumulative) / probability
            mixed = ratio + slope * in_lapse
            for a in range(last):
                curvatures[a, last] = mixed * first[a] if first else mixed
            curvatures[last, last] = in_lapse * in_lapse
            slopes.append(in_lapse)
        return Terms(value, slopes, curvatures)

    def _predictor(self, parameters: Floats, rows: slice) -> _Predictor:
        linear = parameters[:, :DELTA] @ self.data.design[:, rows]
        delta = parameters[:, DELTA, None]
        if self.variance == "count" and self.data.log_count is not None:
            driver = self.data.log_count[rows]
        elif self.variance in TIED and self.data.total is not None:
            driver = parameters[:, WEIGHTS] @ self.data.total[:, rows]
        else:
            return _Predictor(linear, [], {})
        # The gain 1/s depends on δ·driver. These are its first two derivatives in that, over itself.
        if self.variance == "linear":
            gain = linear_inverse_spread(delta, driver)
            slope, bend = -0.5 * gain**2, 0.75 * gain**4
        else:
            gain, slope, bend = inverse_spread(delta, driver), np.array(-0.5), np.array(0.25)
        t, in_delta = linear * gain, slope * driver
        first = [gain, t * in_delta]
        second = {(0, 1): gain * in_delta, (1, 1): t * (bend * driver**2)}
        if self.variance in TIED:
            first.append(t * (slope * delta))
            second[0, 2] = gain * (slope * delta)
            second[1, 2] = t * (bend * delta * driver + slope)
            second[2, 2] = t * (bend * delta**2)
        return _Predictor(t, first, second)
