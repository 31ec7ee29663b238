"""The fit of the trials that show one set of cues.

Binary or continuous, a response depends on Σ βⱼ xⱼ plus noise of unit size. The sum of the β, the
``slope``, is 1/σ, and each one's share of it is that cue's weight.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.fitting import SEPARATION, check_enough_trials, fit_probit
from idealobserver.model.goodness import goodness_of_fit
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.design import check_trial_count, collinear
from idealobserver.stats.intervals import ratio_limits

# A conflict this small beside the spread of the levels is the rounding of a saved file.
NEGLIGIBLE = 0.005
# A difference this small beside the values themselves is the rounding of single precision.
ROUNDING = 1e-7
# A weight whose interval is wider than this says nothing.
_WIDEST_WEIGHT = 10
# Gaussian noise never reaches this many σ. Its median absolute value is 0.6745 σ.
_STRAY = 6 / 0.6745


@dataclass(frozen=True)
class ResponseModel:
    """How responses arise. ``unit_gain`` says that continuous ones move one for one with the cues."""

    continuous: bool
    unit_gain: bool = False
    lapse: Literal["fit"] | float = 0.0


class UnknownGainError(NotMeasurableError):
    """Continuous responses to cues whose common value never varied."""


class Part(NamedTuple):
    """Some of a condition's parameters: their columns, (n_trials, n_parameters), and their estimates."""

    columns: Floats
    start: Floats


def separated(*, with_lapses: bool, cure: str = "") -> NotMeasurableError:
    """The error for responses that leave σ no size."""
    but = " but for a few lapses" if with_lapses else ""
    return NotMeasurableError(
        SEPARATION,
        f"the cue values predict the responses perfectly{but}, so σ is too small to measure at these levels. "
        f"Collect harder trials{cure}",
    )


class Condition:
    """One set of cues, fitted alone. Raises `NotMeasurableError` if its σ is not determined.

    Attributes
    ----------
    contrasts : array, shape (n_cues, n_kinds)
        Orthonormal patterns of conflict that vary over the trials. β is slope / n_cues plus their sum.
    parts : dict
        What feeds the mean: the ``slope``, one weight for each kind of ``conflict``, and the ``intercept``.
        At unit gain there is no slope, for the precision of the responses is then 1/σ itself.
    responses : array
        ±1; or continuous ones about their mean, which at unit gain are errors.
    precision, df, n_stray
        For continuous responses: 1 over the residual spread, its degrees of freedom, and the outliers.
    details : dict
        Further numbers for the table of conditions.
    gain_z : float
        By how many standard errors the gain of continuous responses differs from 1, where that shows.
    """

    def __init__(self, values: Floats, responses: Floats, model: ResponseModel) -> None:
        check_trial_count(len(values))
        self.responses = responses
        self.details: dict[str, float] = {}
        self.gain_z = 0.0

        level = values.mean(axis=1)
        conflicts = values - level[:, None]
        rounding = ROUNDING * np.abs(values).max()
        _, sizes, axes = np.linalg.svd(conflicts - conflicts.mean(axis=0), full_matrices=False)
        self.contrasts = axes[sizes > max(rounding, NEGLIGIBLE * level.std()) * np.sqrt(len(values))].T
        columns = {
            "slope": (level - level.mean())[:, None],
            "conflict": conflicts @ self.contrasts,
            "intercept": np.ones((len(level), 1)),
        }
        varying = np.hstack([columns["slope"], columns["conflict"]])
        level_varies = level.std() > max(rounding, NEGLIGIBLE * conflicts.std())
        has_slope = level_varies and not collinear(np.atleast_2d(np.cov(varying.T))).any()

        if model.continuous:
            self._fit_continuous(columns, level, has_slope=has_slope, unit_gain=model.unit_gain)
        elif has_slope:
            self._fit_binary(columns, varying, level, 0.0 if model.lapse == "fit" else model.lapse)
        else:
            raise NotMeasurableError(
                "one level only", "the cues' common value must vary between trials, apart from their conflict"
            )
        if "slope" in self.parts and self.parts["slope"].start[0] <= 0:
            raise NotMeasurableError(
                "no sensitivity",
                "the responses do not follow these cues, or follow them the opposite way from the others. "
                "Check their signs, or collect easier trials",
            )

    def weights(self, estimates: Floats, covariance: Floats) -> Floats:
        """Each cue's weight, from the slope and the conflicts' weights.

        The rows are value, standard error, low and high, and are NaN where a weight is not determined.
        """
        n_cues = len(self.contrasts)
        betas = np.column_stack([np.full(n_cues, 1 / n_cues), self.contrasts])
        slope = np.eye(len(estimates))[0]
        found = ratio_limits(betas, slope, estimates, covariance)
        _, _, low, high = found
        return np.where(self.in_conflict & (high - low < _WIDEST_WEIGHT), found, np.nan)

    @property
    def in_conflict(self) -> Bools:
        """Which cues were varied against all the others, so that their own weight shows."""
        leverage = (self.contrasts**2).sum(axis=1)
        apart: Bools = np.isclose(leverage, 1 - 1 / len(self.contrasts), atol=1e-4)
        return apart

    def _fit_binary(self, columns: dict[str, Floats], varying: Floats, level: Floats, lapse: float) -> None:
        positive = self.responses > 0
        check_enough_trials(positive, varying.shape[1] + 1)
        names = ["the level", *["a conflict"] * self.contrasts.shape[1]]
        try:
            fit = with_lapses(fit_probit(positive, [Features(varying, names), Bias()]), lapse).best
        except NotMeasurableError as error:
            if error.reason.cause == SEPARATION:
                raise separated(with_lapses=False) from error
            raise
        if fit.failed_by(SEPARATION):
            raise separated(with_lapses=True)
        if fit.status != OK:
            raise NotMeasurableError(fit.status.cause, fit.status.detail)

        weights = fit.estimates[fit.model.block(Features.name)]
        bias = fit.estimate(Bias.name)
        self.parts = _parts(columns, np.append(weights, bias))
        self.details = {
            "pse": level.mean() - bias / weights[0] if weights[0] else np.nan,
            "log_likelihood": fit.log_likelihood,
            "goodness_p": goodness_of_fit(fit).p,
        }

    def _fit_continuous(
        self, columns: dict[str, Floats], level: Floats, *, has_slope: bool, unit_gain: bool
    ) -> None:
        reports = self.responses
        if has_slope:  # even at unit gain, to test that assumption
            self._regress(columns, reports)
            gain = self.parts["slope"].start[0] / self.precision
            design = np.hstack(list(columns.values()))
            se = np.sqrt(np.linalg.inv(design.T @ design)[0, 0]) / self.precision
            self.gain_z = (gain - 1) / se
        elif not unit_gain:
            raise UnknownGainError(
                "one level only",
                "the gain of these responses cannot be fitted, and that of the others is not 1. Vary the "
                "cues' common value, or give responses in the cues' units",
            )
        if unit_gain:
            self._regress({name: each for name, each in columns.items() if name != "slope"}, reports - level)
            gain = 1.0
        self.details = {"gain": gain, "residual_sigma": 1 / self.precision}

    def _regress(self, columns: dict[str, Floats], target: Floats) -> None:
        """Least squares, which is this model's peak in closed form."""
        self.responses = target - target.mean()
        design = np.hstack(list(columns.values()))
        scale = np.abs(design).max(axis=0)
        weights = np.linalg.lstsq(design / scale, self.responses)[0] / scale
        residuals = self.responses - design @ weights
        self.df = len(design) - design.shape[1]
        noise = np.sqrt(residuals @ residuals / self.df)
        if noise <= 10 * ROUNDING * np.abs(self.responses).max():
            raise NotMeasurableError(
                "no noise", "the responses are constant, or an exact function of the cues"
            )
        self.precision = 1 / noise
        self.parts = _parts(columns, weights / noise)
        self.n_stray = int((np.abs(residuals) > _STRAY * np.median(np.abs(residuals))).sum())


def _parts(columns: dict[str, Floats], estimates: Floats) -> dict[str, Part]:
    ends = np.cumsum([each.shape[1] for each in columns.values()])
    starts = np.split(estimates, ends[:-1])
    return {name: Part(each, start) for (name, each), start in zip(columns.items(), starts, strict=True)}
