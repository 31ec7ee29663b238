"""The fit of the trials that show one set of cues.

Binary or continuous, a response depends on Σ βⱼ xⱼ plus noise of unit size. The sum of the β, the
``slope``, is 1/σ, and each one's share of it is that cue's weight.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK, Reason
from idealobserver.model.fitting import SEPARATION, check_enough_trials, fit_probit
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.design import check_trial_count, collinear

# A conflict this small beside the spread of the levels is the rounding of a saved file.
NEGLIGIBLE = 0.005
# A difference this small beside the values themselves is the rounding of single precision.
ROUNDING = 1e-7
# Gaussian noise never reaches this many σ. Its median absolute value is 0.6745 σ.
_STRAY = 6 / 0.6745

NO_SENSITIVITY = Reason(
    "no sensitivity",
    "the responses do not follow these cues, or follow them the opposite way from the others. Check their "
    "signs, or collect easier trials",
)


@dataclass(frozen=True)
class ResponseModel:
    """How responses arise.

    ``unit_gain`` says that continuous ones move one for one with the cues. With ``from_zero``, intercepts
    are the biases where every cue is zero; otherwise they are at the mean level, which any origin suits.
    """

    continuous: bool
    unit_gain: bool = False
    lapse: Literal["fit"] | float = 0.0
    from_zero: bool = False

    @property
    def known_lapse(self) -> float:
        """The rate, or none if it is yet to be fitted."""
        return 0.0 if self.lapse == "fit" else self.lapse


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
        ±1; or continuous ones, which at unit gain are errors, about their mean unless ``from_zero``.
    precision, df, n_stray
        For continuous responses: 1 over the residual spread, its degrees of freedom, and the outliers.
    gain_z : float
        By how many standard errors the gain of continuous responses differs from 1, where that shows.
    """

    def __init__(self, values: Floats, responses: Floats, rows: Ints, model: ResponseModel) -> None:
        check_trial_count(len(values))
        self.responses = responses
        self.rows = rows
        self.continuous = model.continuous
        self.gain_z = 0.0

        level = values.mean(axis=1)
        self.centre = 0.0 if model.from_zero else level.mean()
        conflicts = values - level[:, None]
        rounding = ROUNDING * np.abs(values).max()
        _, sizes, axes = np.linalg.svd(conflicts - conflicts.mean(axis=0), full_matrices=False)
        self.contrasts = axes[sizes > max(rounding, NEGLIGIBLE * level.std()) * np.sqrt(len(values))].T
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
            self._fit_binary(columns, varying, model.known_lapse)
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
        apart: Bools = np.isclose(leverage, 1 - 1 / len(self.contrasts), atol=1e-4)
        return apart

    def _fit_binary(self, columns: dict[str, Floats], varying: Floats, lapse: float) -> None:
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

    def _fit_continuous(
        self, columns: dict[str, Floats], level: Floats, model: ResponseModel, *, has_slope: bool
    ) -> None:
        reports = self.responses
        if has_slope:  # even at unit gain, to test that assumption
            self._regress(columns, reports, model)
            gain = self.parts["slope"].start[0] / self.precision
            design = np.hstack(list(columns.values()))
            se = np.sqrt(np.linalg.inv(design.T @ design)[0, 0]) / self.precision
            self.gain_z = (gain - 1) / se
        elif not model.unit_gain:
            raise UnknownGainError(
                "one level only",
                "the gain of these responses cannot be fitted, and that of the others is not 1. Vary the "
                "cues' common value, or give responses in the cues' units",
            )
        if model.unit_gain:
            without_slope = {name: each for name, each in columns.items() if name != "slope"}
            self._regress(without_slope, reports - level, model)

    def _regress(self, columns: dict[str, Floats], target: Floats, model: ResponseModel) -> None:
        """Least squares, which is this model's peak in closed form."""
        self.responses = target if model.from_zero else target - target.mean()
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
