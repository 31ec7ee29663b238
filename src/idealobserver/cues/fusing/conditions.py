"""The fit of the trials that show one set of cues.

Whatever its type, a response depends on Σ βⱼ xⱼ plus noise of unit size. The sum of the β, the ``slope``,
is 1/σ, and each one's share of it is that cue's weight. These fits have no lapses: they find what cannot be
measured, and start the joint fit.
"""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.cues.fusing.families import Rated
from idealobserver.cues.fusing.responses import ResponseModel, unwrapped
from idealobserver.model.fitting import SEPARATION, check_enough_trials, first_fit
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.measurements import least_deviations
from idealobserver.model.responses.ratings import Criteria
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.stats.design import check_trial_count, collinear

# A conflict this small beside the spread of the levels is the rounding of a saved file.
NEGLIGIBLE = 0.005
# A difference this small beside the values themselves is the rounding of single precision.
ROUNDING = 1e-7
# Gaussian noise never reaches this many σ.
_STRAY = 6
# Rayleigh's test: uniform angles give n·R² above this with p = 0.01.
_ABOVE_CHANCE = -np.log(0.01)
# A gain this many standard errors from a value is not that value (p < 0.01).
OTHER_GAIN = 2.58

NO_SENSITIVITY = Reason(
    "no sensitivity",
    "the responses do not follow these cues, or follow them the opposite way from the others. Check their "
    "signs, or collect easier trials",
)


class UnknownGainError(NotMeasurableError):
    """Continuous responses to cues whose common value never varied."""


class Part(NamedTuple):
    """Some of a condition's parameters: their columns, (n_trials, n_parameters), and their estimates."""

    columns: Floats
    start: Floats


class Condition:
    """One set of cues, fitted alone. Raises `NotMeasurableError` if its σ is not determined.

    Attributes
    ----------
    rows : int array
        Where its trials stand among the group's.
    centre : float
        The level at which the intercept is taken.
    contrasts : array, shape (n_cues, n_kinds)
        Orthonormal patterns of conflict that vary over the trials. β is slope / n_cues plus their sum.
    parts : dict
        What feeds the mean: the ``slope``, one weight for each kind of ``conflict``, and the ``intercept``.
        At unit gain there is no slope, for the precision of the responses is then 1/σ itself.
    responses : array
        As `as_numeric` gives them. Angles are unwrapped about the level.
    origins : array or float
        What continuous ones are measured from: the level at unit gain, and their mean unless ``from_zero``.
    precision : float
        1 over their residual spread, without outliers unless there are to be no lapses.
    gain_z : float
        By how many standard errors the gain of continuous responses differs from 1, where that shows.
    """

    def __init__(self, values: Floats, responses: Floats, rows: Ints, model: ResponseModel) -> None:
        check_trial_count(len(values))
        self.responses = responses
        self.rows = rows
        self.origins: Floats | float = 0.0
        self.gain_z = 0.0

        level = values.mean(axis=1)
        self.centre = 0.0 if model.from_zero else level.mean()
        conflicts = values - level[:, None]
        rounding = ROUNDING * np.abs(values).max()
        _, sizes, axes = np.linalg.svd(conflicts - conflicts.mean(axis=0), full_matrices=False)
        least_size = max(rounding, NEGLIGIBLE * level.std()) * np.sqrt(len(values))
        self.contrasts = axes[sizes > least_size].T
        columns = {
            "slope": (level - self.centre)[:, None],
            "conflict": conflicts @ self.contrasts,
            "intercept": np.ones((len(level), 1)),
        }
        varying = np.hstack([columns["slope"], columns["conflict"]])
        level_varies = level.std() > max(rounding, NEGLIGIBLE * conflicts.std())
        has_slope = level_varies and not collinear(np.atleast_2d(np.cov(varying.T))).any()

        if model.continuous:
            self._fit_continuous(columns, level, model, has_slope=has_slope)
        elif has_slope:
            self._fit_categories(columns, varying, model)
        else:
            raise NotMeasurableError(
                "one level only", "the cues' common value must vary between trials, apart from their conflict"
            )
        if "slope" in self.parts and self.parts["slope"].start[0] <= 0:
            raise NotMeasurableError(NO_SENSITIVITY.cause, NO_SENSITIVITY.detail)

    @property
    def to_betas(self) -> Floats:
        """The matrix that gives each cue's β from the slope and the conflicts' weights."""
        n_cues = len(self.contrasts)
        return np.column_stack([np.full(n_cues, 1 / n_cues), self.contrasts])

    def weights(self, estimates: Floats) -> tuple[Floats, Floats]:
        """Each cue's weight from those estimates, (..., n_cues), and its gradient in them."""
        slope = estimates[..., :1]
        weights = estimates @ self.to_betas.T / slope
        of_slope = np.eye(estimates.shape[-1])[0]
        return weights, (self.to_betas - weights[..., None] * of_slope) / slope[..., None]

    @property
    def in_conflict(self) -> Bools:
        """Which cues were varied against all the others, so that their own weight shows."""
        leverage = (self.contrasts**2).sum(axis=1)
        full_leverage = 1 - 1 / len(self.contrasts)  # as a trial's conflicts sum to zero
        apart: Bools = np.isclose(leverage, full_leverage, atol=1e-4)
        return apart

    def _fit_categories(self, columns: dict[str, Floats], varying: Floats, model: ResponseModel) -> None:
        check_enough_trials(self.responses, varying.shape[1] + 1)
        family = model.family(self.responses)
        names = ["the level", *["a conflict"] * self.contrasts.shape[1]]
        terms: list[Term] = [Features(varying, names), Bias()]
        if isinstance(family, Rated) and family.n_categories > 2:
            terms.append(Criteria(family))
        try:
            fit = first_fit(Model(family, terms))
        except NotMeasurableError as error:
            if error.reason.cause != SEPARATION:
                raise
            raise NotMeasurableError(
                SEPARATION,
                "the cue values predict the responses perfectly, so σ is too small to measure at these "
                "levels. Collect harder trials",
            ) from error
        weights = fit.estimates[fit.model.block(Features.name)]
        self.parts = _parts(columns, np.append(weights, fit.estimate(Bias.name)))

    def _fit_continuous(
        self, columns: dict[str, Floats], level: Floats, model: ResponseModel, *, has_slope: bool
    ) -> None:
        if model.period:
            self.responses = level + unwrapped(self.responses - level, model.period)
        if has_slope:  # even at unit gain, to test that assumption
            self._regress(columns, np.zeros(1), model)
            gain = self.parts["slope"].start[0] / self.precision
            design = np.hstack(list(columns.values()))
            se = np.sqrt(np.linalg.inv(design.T @ design)[0, 0]) / self.precision
            self.gain_z = (gain - 1) / se
            if model.period and gain < -OTHER_GAIN * se:
                raise NotMeasurableError(
                    "reversed responses", "they turn the other way from the cues. Change their sign"
                )
        elif not model.unit_gain:
            raise UnknownGainError(
                "one level only",
                "the gain of these responses cannot be fitted, and that of the others is not 1. Vary the "
                "cues' common value, or give responses in the cues' units",
            )
        if model.unit_gain:
            without_slope = {name: each for name, each in columns.items() if name != "slope"}
            errors = self._regress(without_slope, level, model)
            if model.period:
                _check_above_chance(errors, model.period)

    def _regress(self, columns: dict[str, Floats], origins: Floats, model: ResponseModel) -> Floats:
        """Least squares, which is the peak of measurements without lapses. It gives the residuals."""
        target = self.responses - origins
        design = np.hstack(list(columns.values()))
        scale = np.abs(design).max(axis=0)
        design /= scale
        kept = self._inliers(design, target) if model.lapse and np.ptp(target) else slice(None)
        self.origins = origins if model.from_zero else origins + target[kept].mean()
        target = self.responses - self.origins
        weights = np.linalg.lstsq(design[kept], target[kept])[0]
        residuals: Floats = target - design @ weights
        df = max(len(design[kept]) - len(weights), 1)
        noise = np.sqrt(residuals[kept] @ residuals[kept] / df)
        if noise <= 10 * ROUNDING * np.abs(target[kept]).max():
            raise NotMeasurableError(
                "no noise", "the responses are constant, or an exact function of the cues"
            )
        self.precision = 1 / noise
        self.parts = _parts(columns, weights / scale / noise)
        return residuals

    def _inliers(self, design: Floats, target: Floats) -> Bools:
        """The trials whose error from a robust fit could be Gaussian noise."""
        weights, noise = least_deviations(design.T, target)
        steps = np.diff(np.unique(self.responses))
        least = np.median(steps) / 2 if len(steps) else 0  # on a coarse scale, most errors can be zero
        inliers: Bools = np.abs(target - design @ weights) <= _STRAY * max(noise, least)
        return inliers


def _check_above_chance(errors: Floats, period: float) -> None:
    resultant = abs(np.exp(2j * np.pi * errors / period).sum())
    if resultant**2 < _ABOVE_CHANCE * len(errors):
        raise NotMeasurableError(
            "at chance",
            f"the errors are spread evenly round the circle. Check {option('period')}, and that responses "
            "and cues turn the same way",
        )


def _parts(columns: dict[str, Floats], estimates: Floats) -> dict[str, Part]:
    ends = np.cumsum([each.shape[1] for each in columns.values()])
    starts = np.split(estimates, ends[:-1])
    return {name: Part(each, start) for (name, each), start in zip(columns.items(), starts, strict=True)}
