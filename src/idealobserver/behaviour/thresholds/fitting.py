"""Fitting a rising psychometric curve, and finding its threshold."""

from collections.abc import Collection, Sequence
from copy import copy
from itertools import product
from typing import Self

import numpy as np

from idealobserver.behaviour.thresholds.checks import check_counts, check_rise, switch_of
from idealobserver.behaviour.thresholds.curves import Counts, CurveModel, Guess, Slope, at_rows
from idealobserver.behaviour.thresholds.level_fit import LevelFit, Overdispersion
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.model.fitting import SEPARATION, Fit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.objective import Mapped
from idealobserver.model.terms import Bias, Term

# Positions run from −1 to 1. A threshold beyond this one is not reported.
OUT_OF_RANGE = 3
# Only a misfit this significant makes the test of whether the curve rises allow for overdispersion.
_CLEAR_MISFIT = 0.001
# The grid of starts has this many midpoints, at quantiles of the levels, for each slope and lapse rate. Its
# slopes stay short of the steepest, where their cost begins. The fit climbs from the best few.
_N_MIDDLES = 9
_N_SLOPES = 4
_SHARE_OF_STEEPEST = 0.7
_START_LAPSES = (0.005, 0.1)
_N_STARTS = 4


class CurveFit(LevelFit):
    """A rising curve. Raises `NotMeasurableError` where performance does not rise.

    With ``slope_fixed`` the user will fix the slope, so that the levels need not show a rise.

    Attributes
    ----------
    switch : pair of levels, or None
        Where the responses switch all at once, if they do.
    held : collection of str
        The terms that were fixed, or fitted with other curves.
    """

    held: Collection[str] = ()
    _slope_given = False

    def __init__(
        self,
        course: Course,
        curve: CurveModel,
        overdispersion: Overdispersion = "auto",
        covariates: Sequence[Term] = (),
        *,
        slope_fixed: bool = False,
    ) -> None:
        super().__init__(course, curve, overdispersion, covariates)
        misfit = self.dispersion if self.goodness.p < _CLEAR_MISFIT else 1.0
        slope_known = slope_fixed or self.adaptive
        check_rise(course.success, curve, self._of_levels_alone, misfit, slope_known=slope_known)

    def _check(self, levels: Floats, successes: Floats, sizes: Floats) -> None:
        check_counts(levels, successes, sizes, self.curve)
        self.switch = switch_of(levels, successes, sizes, self.curve)

    @property
    def too_steep(self) -> bool:
        """Whether the curve rises between neighbouring levels, so that they do not measure its slope."""
        if self._slope_given:
            return False
        return bool(self.switch or self.parameters[self.model.index(Slope.name)] > self._steepness.most)

    def level_at(self, criterion: float | None) -> float:
        """The level at which the curve reaches a criterion, or with None its midpoint."""
        return float(self.curve.off_axis(self.on_axis(criterion)[self.model.index(Bias.name)]))

    def check_reaches(self, criterion: float | None) -> None:
        """Refuse a curve that does not reach the criterion near the tested levels."""
        guess, lapse = self._rates(self.parameters)
        if criterion is not None and not guess < criterion < 1 - lapse:
            raise NotMeasurableError(
                "criterion never reached",
                f"the fitted curve runs from {guess:.3f} to {1 - lapse:.3f}. Choose a {option('criterion')} "
                "between those",
            )
        position = self.positions(self.on_axis(criterion)[self.model.index(Bias.name)])
        if self.switch and self.too_steep and abs(position) > 1:
            raise NotMeasurableError(
                SEPARATION,
                f"the responses switch all at once, between the levels {self.switch[0]:g} and "
                f"{self.switch[1]:g}, and do not bracket the threshold. Test a wider range of levels",
            )
        if abs(position) > OUT_OF_RANGE:
            side = "above" if position > 0 else "below"
            raise NotMeasurableError(
                "out of range", f"the threshold lies far {side} the tested levels. Test there"
            )

    def on_axis(self, criterion: float | None) -> Floats:
        """The parameters as they are profiled, fixed and shared.

        The threshold, on the axis, takes the place of the intercept a. The slope is per unit of the axis.
        """
        threshold = self.model.index(Bias.name)
        slope = self.model.index(Slope.name)
        mean, _, _ = self.curve.crossing(criterion, *self._rates(self.parameters[None]))
        reported = self.parameters.copy()
        reported[slope] /= self.half_range
        reported[threshold] = self.centre + (mean[0] - reported[threshold]) / reported[slope]
        return reported

    def from_axis(self, reported: Floats, criterion: float | None) -> tuple[Floats, Floats]:
        """The inverse of `on_axis` for a batch, with its derivatives."""
        index = self.model.index
        threshold = index(Bias.name)
        slope = index(Slope.name)
        distance = reported[:, threshold] - self.centre
        mean, in_guess, in_lapse = self.curve.crossing(criterion, *self._rates(reported))
        internal = reported.copy()
        internal[:, threshold] = mean - reported[:, slope] * distance
        internal[:, slope] *= self.half_range

        jacobian = np.tile(np.eye(reported.shape[1]), (len(reported), 1, 1))
        jacobian[:, threshold, threshold] = -reported[:, slope]
        jacobian[:, threshold, slope] = -distance
        jacobian[:, threshold, index(Guess.name)] = in_guess
        jacobian[:, threshold, index(LAPSE)] = in_lapse
        jacobian[:, slope, slope] = self.half_range
        return internal, jacobian

    def objective(self, criterion: float | None, *, pooled: bool = False) -> Mapped:
        """The penalised log-likelihood in the parameters of `on_axis`."""
        model = self.pooled if pooled else self.model
        objective = Mapped(
            model, lambda reported: self.from_axis(reported, criterion), self.on_axis(criterion)
        )
        for bounds, side in ((objective.lower, -1), (objective.upper, 1)):
            # A hair beyond `far`, which rounding could otherwise fall short of.
            bounds[model.index(Bias.name)] = self.centre + side * 1.001 * self.far * self.half_range
            bounds[model.index(Slope.name)] /= self.half_range
        return objective

    def moved_to(
        self, reported: Floats, criterion: float | None, held: Collection[str], *, slope_given: bool
    ) -> Self:
        """The curve with these parameters of `on_axis`. Its goodness of fit stays that of its own peak.

        With ``slope_given``, the user or another curve has settled the slope, however steep it is.
        """
        moved = copy(self)
        moved.parameters = self.from_axis(reported[None], criterion)[0][0]
        moved.held = held
        moved._slope_given = slope_given
        return moved

    def of_trials(self, origin: float = 0.0, covariance: Floats | None = None) -> Fit:
        """The same fit with a row for each trial, and with its intercept at the position ``origin``."""
        covariates = at_rows(self.covariates, np.arange(len(self.rows)))
        model = self.curve.of_rows(self._positions - origin, self.course.success, self._steepness, covariates)
        parameters = self.parameters.copy()
        parameters[model.index(Bias.name)] += origin * parameters[model.index(Slope.name)]
        for name in set(self.held) - {Bias.name}:
            model.free[model.index(name)] = False
        value, _, information = model.evaluate(parameters[None])
        return Fit(model, parameters, float(value[0]), information[0], OK, covariance)

    def _rates(self, parameters: Floats) -> tuple[Floats, Floats]:
        """γ and λ, at one point or for a batch."""
        return parameters[..., self.model.index(Guess.name)], parameters[..., self.model.index(LAPSE)]

    def _peak(self, counts: Counts) -> Floats:
        """Climb from the best points of a grid, each with its own slope and lapse rate."""
        model = self.pooled
        positions = counts.positions[np.isfinite(counts.positions)]
        middles = np.quantile(positions, np.linspace(0, 1, _N_MIDDLES))
        slopes = np.geomspace(1, _SHARE_OF_STEEPEST * self._steepness.most, _N_SLOPES)
        lapses = _START_LAPSES if self.curve.lapse == "fit" else (self.curve.lapse,)
        slope, lapse, middle = np.transpose(list(product(slopes, lapses, middles)))
        grid = np.tile(model.start, (len(slope), 1))
        grid[:, model.index(Bias.name)] = -slope * middle
        grid[:, model.index(Slope.name)] = slope
        for name in self.curve.lapse_terms:
            grid[:, model.index(name)] = lapse / len(self.curve.lapse_terms)
        if self.curve.chance == "fit":
            at_lowest = (counts.successes[0] + 0.5) / (counts.sizes[0] + 1)  # half a trial keeps it off zero
            grid[:, model.index(Guess.name)] = min(at_lowest, 0.5)

        values = model.log_likelihood(grid).reshape(-1, len(middles))  # (shape, middle)
        best_middles = np.arange(len(values)) * len(middles) + values.argmax(axis=1)
        best_shapes = np.argsort(-values.max(axis=1))[:_N_STARTS]
        return self._climbed(grid[best_middles[best_shapes]])
