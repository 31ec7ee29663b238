"""A peak as an observer model: P = λ/2 + (1 − λ)·max(0, Φ((u − c + w/2)/σ₁) − Φ((u − c − w/2)/σ₂)).

The peaked response is made where the sensed level falls between two boundaries, each with its own noise. The
centre c is the model's bias, and u is a level's position, as for the rising curves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import ndtr

from idealobserver.behaviour.thresholds.curves import LAPSE_COST, MOST_EXCESS, Counts, CurveModel, Steepness
from idealobserver.behaviour.thresholds.level_fit import LevelFit, Overdispersion
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.behaviour.thresholds.turns import turn_of
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.model.derivatives import Derivatives, Pair, chained, pair
from idealobserver.model.families import MEAN, Binary, Predictors, Probit, Rows, normal_density
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Penalty, Term
from idealobserver.stats.design import check_trial_count

NO_PEAK = "no peak"
WIDTH = "width"
# The channels of log σ₁ and log σ₂, under the names that the tables give each σ.
SIGMAS = ("sigma_rise", "sigma_fall")
_FEWEST_LEVELS = 5  # one for each parameter
# The user has said that there is a peak, so it needs less evidence than one that was not expected. A rise
# to a long plateau passes this deviance once or twice in a hundred times.
_LEAST_TURN = 9
# The starts have each flank steep or shallow, in positions, and boundaries at any two of so many quantiles.
_N_BOUNDARIES = 13
_START_SIGMAS = ((0.1, 0.1), (0.4, 0.4), (0.1, 0.4), (0.4, 0.1))
_START_LAPSE = 0.03


class Window(Binary):
    """The positive response is made between two boundaries. The mean is their centre."""

    quantile = staticmethod(Probit.quantile)  # of each flank

    def __init__(self, positive: Bools, positions: Floats) -> None:
        super().__init__(positive)
        self.positions = positions

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The negative response has the probability Φ(z₁) + Φ(z₂), with each z measured outwards."""
        flanks = {name: self._outwards(predictors, rows, name) for name in SIGMAS}
        outside = np.minimum(ndtr(flanks[SIGMAS[0]].value) + ndtr(flanks[SIGMAS[1]].value), 1)
        signs = -self.signs[rows] * (outside < 1)  # unequal flanks cross in one tail, which is flat beyond
        slopes: dict[str, Floats] = {name: signs * normal_density(z.value) for name, z in flanks.items()}
        curvatures: dict[Pair, Floats] = {(name, name): z.value * slopes[name] for name, z in flanks.items()}
        made = Derivatives(np.where(self.positive[rows], 1 - outside, outside), slopes, curvatures)
        for name, z in flanks.items():
            made = chained(made, name, z)
        return made

    def _outwards(self, predictors: Predictors, rows: Rows, name: str) -> Derivatives:
        """How far each level lies beyond one boundary, in that flank's σ."""
        side = -1 if name == SIGMAS[0] else 1
        precision = np.exp(-predictors[name])
        z = (side * (self.positions[rows] - predictors[MEAN]) - predictors[WIDTH] / 2) * precision
        slopes = {MEAN: -side * precision, WIDTH: -precision / 2, name: -z}
        return Derivatives(z, slopes, {pair(channel, name): slope for channel, slope in slopes.items()})


class _Width(Term):
    name = channel = WIDTH
    lower = 0.0
    upper = 4 * LevelFit.far


class _LogSigma(Term):
    """The logarithm of a flank's SD.

    A flank that is steeper than the levels can show has the same cost as a `Slope`.
    """

    def __init__(self, name: str, steepness: Steepness) -> None:
        super().__init__(name=name)
        self.channel = name
        self.least = -np.log(steepness.most)
        self.lower = self.least - np.log(MOST_EXCESS)
        self.upper = np.log(2 * LevelFit.far)

    def penalty(self, values: Floats) -> Penalty:
        excess = np.maximum(self.least - values, 0)
        return Penalty(excess**2 / 2, -excess, 1.0 * (excess > 0))


@dataclass(frozen=True)
class PeakModel(CurveModel):
    """A peak with normal flanks. In a ``trough`` it is the negative response that peaks."""

    trough: bool = False

    def of_rows(
        self,
        positions: Floats,
        success: Bools,
        steepness: Steepness,
        covariates: Sequence[Term],
        numbers: Floats | None = None,
    ) -> Model:
        """The model of these trials. It takes no covariates."""
        centre = Bias()
        centre.upper = 2 * LevelFit.far
        centre.lower = -centre.upper
        sigmas = [_LogSigma(name, steepness) for name in SIGMAS]
        terms = [centre, _Width(), *sigmas, Lapse(self.lapse, cost=LAPSE_COST)]
        return Model(Window(success != self.trough, positions), terms, frequencies=numbers)


class PeakFit(LevelFit):
    """A peak of whichever response has one. Raises `NotMeasurableError` where neither has."""

    def __init__(self, course: Course, lapse: Literal["fit"] | float, overdispersion: Overdispersion) -> None:
        check_trial_count(len(course.levels))
        self.turn = turn_of(course, _LEAST_TURN, expected=True)
        self.trough = bool(self.turn and self.turn.trough)
        super().__init__(course, PeakModel("normal", False, None, lapse, self.trough), overdispersion)

    def _check(self, levels: Floats, successes: Floats, sizes: Floats) -> None:
        if len(levels) < _FEWEST_LEVELS:
            raise NotMeasurableError("too few levels", f"a peak needs {_FEWEST_LEVELS} or more")
        if self.turn is None:
            raise NotMeasurableError(
                NO_PEAK,
                "neither response reliably rises and then falls with the level. Test levels on both flanks, "
                f"or for one flank leave out {option('curve', 'peak')}",
            )

    def _peak(self, counts: Counts) -> Floats:
        """Climb from the best pair of boundaries for each of a few pairs of σ."""
        model = self.pooled
        boundaries = np.quantile(counts.positions, np.linspace(0, 1, _N_BOUNDARIES))
        first, last = np.transpose(list(combinations(boundaries, 2)))
        grid = np.tile(model.start, (len(_START_SIGMAS), len(first), 1))
        grid[..., model.index(Bias.name)] = (first + last) / 2
        grid[..., model.index(WIDTH)] = last - first
        grid[..., [model.index(name) for name in SIGMAS]] = np.log(_START_SIGMAS)[:, None]
        if self.curve.lapse == "fit":
            grid[..., model.index(LAPSE)] = _START_LAPSE
        return self._climbed(np.array([own[model.log_likelihood(own).argmax()] for own in grid]))
