"""The likelihood of a psychometric curve, P = lower + (upper − lower) F(a + b·u).

u is the level or its logarithm, scaled to run from −1 to 1. Parameter vectors hold a, b, the lapse rate λ
and the guess rate γ. With a guess rate the curve runs from γ to 1 − λ. Without one it runs from λ/2 to
1 − λ/2, as the weight model's does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from idealobserver.core.arrays import Floats
from idealobserver.model.likelihood import Channel, Likelihood, Terms
from idealobserver.model.probit import MOST_LAPSE, steepness

CurveName: TypeAlias = Literal["weibull", "normal", "logistic"]
PLACE, SLOPE, LAPSE, GUESS = range(4)
# Unless high levels were tested, any shallow curve fits as well as a steep one with many lapses. This cost,
# in log-likelihood for a lapse rate of 1, settles such ties and little else.
_LAPSE_COST = 10.0


class Sigmoid(NamedTuple):
    """``parts`` gives F, 1 − F, and F's first two derivatives."""

    parts: Callable[[Floats], tuple[Floats, Floats, Floats, Floats]]
    inverse: Callable[[Floats], Floats]


def _weibull(z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    power = np.exp(np.minimum(z, 6))
    left = np.exp(-power)
    return -np.expm1(-power), left, power * left, power * left * (1 - power)


def _normal(z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    density = steepness(z)
    return ndtr(z), ndtr(-z), density, -z * density


def _logistic(z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    share, left = expit(z), expit(-z)
    return share, left, share * left, share * left * (left - share)


def _weibull_inverse(share: Floats) -> Floats:
    return np.log(-np.log1p(-share))


SIGMOIDS = {
    "weibull": Sigmoid(_weibull, _weibull_inverse),
    "normal": Sigmoid(_normal, ndtri),
    "logistic": Sigmoid(_logistic, logit),
}


@dataclass(frozen=True)
class CurveModel:
    """A family of curves. ``chance`` is the guess rate, or None for a curve with lapses at both ends."""

    curve: CurveName
    log: bool
    chance: Literal["fit"] | float | None
    lapse: Literal["fit"] | float

    @property
    def lapses_below(self) -> float:
        """The share of the lapse rate that raises the lower asymptote."""
        return 0.5 if self.chance is None else 0.0


class CurveLikelihood(Likelihood):
    """Counts of successes at each place u. The log of a level of zero, −inf, is at the lower asymptote.

    Levels cannot show a curve that rises between two neighbours, and its likelihood may have no peak. So a
    slope beyond ``steepest`` costs half the square of the log of its excess. Shallower ones cost nothing.
    """

    def __init__(
        self, model: CurveModel, places: Floats, successes: Floats, sizes: Floats, steepest: float
    ) -> None:
        self.model, self.steepest = model, steepest
        self.successes, self.failures = successes, sizes - successes
        self.live, ones = np.isfinite(places), np.ones((1, len(places)))
        self.places = np.where(self.live, places, 0)
        self.free = np.array([True, True, model.lapse == "fit", model.chance == "fit"])
        self._rates = [rate for rate in (LAPSE, GUESS) if self.free[rate]]
        channels = [Channel(slice(0, LAPSE), np.vstack([ones, self.places]))]
        super().__init__(channels + [Channel(slice(rate, rate + 1), ones) for rate in self._rates], 4)
        self.lower[SLOPE], self.upper[SLOPE] = 1e-3, 1e3 * steepest
        for rate, most in {LAPSE: MOST_LAPSE, GUESS: 0.75}.items():
            if self.free[rate]:
                self.lower[rate], self.upper[rate] = 0, most

    def curve(
        self, parameters: Floats, rows: slice = slice(None)
    ) -> tuple[Floats, Floats, list[Floats], Floats, Floats]:
        """P, 1 − P, the derivative of P in each channel, F′, and the second derivative of P in a + b·u."""
        place, slope, lapse, guess = parameters.T[:, :, None]
        share, left, density, bend = SIGMOIDS[self.model.curve].parts(place + slope * self.places[rows])
        if not (live := self.live[rows]).all():
            share, left, density, bend = share * live, np.where(live, left, 1), density * live, bend * live
        below, span = self.model.lapses_below, 1 - guess - lapse
        rates = {LAPSE: below - share, GUESS: left}
        first = [span * density, *(rates[rate] for rate in self._rates)]
        success, failure = guess + below * lapse + span * share, (1 - below) * lapse + span * left
        return success + 1e-30, failure + 1e-30, first, density, span * bend

    def terms(self, parameters: Floats, rows: slice) -> Terms:
        """Differentiate the binomial in P, then carry that to the channels."""
        success, failure, first, density, bend = self.curve(parameters, rows)
        up, down = self.successes[rows] / success, self.failures[rows] / failure
        slope, curvature = up - down, up / success + down / failure
        curvatures: dict[tuple[int, int], Floats] = {
            (a, b): curvature * first[a] * first[b] for b in range(len(first)) for a in range(b + 1)
        }
        curvatures[0, 0] -= slope * bend
        for rate in range(1, len(first)):
            curvatures[0, rate] += slope * density
        value = self.successes[rows] * np.log(success) + self.failures[rows] * np.log(failure)
        return Terms(value, [slope * each for each in first], curvatures)

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Add the costs of a slope that is too steep, and of lapses."""
        value, gradient, information = super().evaluate(parameters, counts)
        slope = parameters[:, SLOPE]
        excess = np.log(np.maximum(slope / self.steepest, 1))
        gradient[:, SLOPE] -= excess / slope
        information[:, SLOPE, SLOPE] += (excess > 0) / slope**2
        if self.free[LAPSE]:
            value -= _LAPSE_COST * parameters[:, LAPSE]
            gradient[:, LAPSE] -= _LAPSE_COST
        return value - excess**2 / 2, gradient, information

    def crossing(self, parameters: Floats, criterion: float | None) -> tuple[Floats, Floats, Floats]:
        """The value of a + b·u at which P is the criterion, and its derivatives in λ and γ.

        None stands for the point midway between the asymptotes.
        """
        lapse, guess, below = parameters[:, LAPSE], parameters[:, GUESS], self.model.lapses_below
        span, sigmoid = 1 - guess - lapse, SIGMOIDS[self.model.curve]
        wanted = 0.5 + 0 * span if criterion is None else (criterion - guess - below * lapse) / span
        share = np.clip(wanted, 1e-9, 1 - 1e-9)
        z = sigmoid.inverse(share)
        rate = (share == wanted) * (criterion is not None) / (span * sigmoid.parts(z)[2])
        return z, (share - below) * rate, (share - 1) * rate
