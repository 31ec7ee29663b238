"""Terms by which the internal noise s differs between trials (Schrater's equations 14 to 19).

The decision variable is (b + w·x)/s. The paper prints a variance c + d w·T, whose scale is not identified and
which can turn negative. ``tied`` has neither fault, and ``linear`` is the paper's with its scale fixed.
"""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.model.derivatives import Derivatives, chained, pair
from idealobserver.model.families import MEAN, Predictors
from idealobserver.model.terms import Term

Variance: TypeAlias = Literal["constant", "count", "tied", "linear"]

DELTA = "delta"
TOTAL = "total"
_EXPONENT = "exponent"
# exp(150), and its fourth power in the curvature, still fit in a double.
_MOST_LOG_GAIN = 150
# A linear variance below this counts as negative, which keeps the gain's powers finite.
_LEAST_VARIANCE = 1e-12


class VarianceTerm(Term):
    """ln s² = δ·driver, where the term's one column is the driver less its ``pivot``."""

    name = DELTA
    channel = DELTA
    standardised = False
    kind: Variance
    # The fit is made with s = 1 at this value of the driver, and reported with s = 1 at zero.
    pivot = 0.0

    @staticmethod
    def gain(exponent: Floats) -> Floats:
        """1/s, from δ·driver."""
        gain: Floats = np.exp(np.clip(-0.5 * exponent, -_MOST_LOG_GAIN, _MOST_LOG_GAIN))
        return gain

    def decision_variable(self, predictors: Predictors) -> Derivatives:
        """The mean over s."""
        return self._divided(predictors[MEAN], predictors[DELTA], DELTA)

    def _relative_slopes(self, gain: Floats) -> tuple[float | Floats, float | Floats]:
        """The gain's first and second derivatives, each over the gain itself."""
        return -0.5, 0.25

    def _divided(self, mean: Floats, exponent: Floats, name: str) -> Derivatives:
        gain = self.gain(exponent)
        first, second = self._relative_slopes(gain)
        z = mean * gain
        slopes = {MEAN: gain, name: first * z}
        curvatures = {pair(MEAN, name): -first * gain, (name, name): -second * z}
        return Derivatives(z, slopes, curvatures)


class CountVariance(VarianceTerm):
    """s² = n^δ on a trial of n samples. ``driver`` is ln n, and the ``pivot`` by default its mean."""

    kind: Variance = "count"

    def __init__(self, driver: Floats, pivot: float | None = None) -> None:
        self.pivot = float(driver.mean()) if pivot is None else pivot
        super().__init__(driver - self.pivot)


class TiedVariance(VarianceTerm):
    """s² = exp(δ w·Z). ``total``, of shape (n_trials, n_features), is the sum of both intervals' features."""

    kind: Variance = "tied"

    def __init__(self, total: Floats) -> None:
        super().__init__()
        self.total = total

    def centred_total(self, scale: Floats) -> Floats:
        """Z in the features' scale, as a design: (n_features, n_trials)."""
        design: Floats = np.subtract(self.total.T, self.total.mean(axis=0)[:, None], order="C")
        design /= scale[:, None]
        return design

    def decision_variable(self, predictors: Predictors) -> Derivatives:
        """The mean over s, which depends on the weights too."""
        delta = predictors[DELTA]
        total = predictors[TOTAL]
        exponent = Derivatives(delta * total, {DELTA: total, TOTAL: delta}, {(DELTA, TOTAL): np.array(-1.0)})
        return chained(self._divided(predictors[MEAN], exponent.value, _EXPONENT), _EXPONENT, exponent)


class LinearVariance(TiedVariance):
    """s² = 1 + δ w·Z. There is no likelihood where that is negative."""

    kind: Variance = "linear"

    @staticmethod
    def gain(exponent: Floats) -> Floats:
        """1/s, or NaN."""
        variance = 1 + exponent
        gain: Floats = np.where(variance > _LEAST_VARIANCE, variance, np.nan) ** -0.5
        return gain

    def _relative_slopes(self, gain: Floats) -> tuple[Floats, Floats]:
        return -0.5 * gain**2, 0.75 * gain**4


TIED: Mapping[str, type[TiedVariance]] = {"tied": TiedVariance, "linear": LinearVariance}
