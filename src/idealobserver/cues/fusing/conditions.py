"""Fits of the trials that show one set of cues, alone and together with other such conditions.

Binary or continuous, a response depends on Σ βⱼ xⱼ plus noise of unit size. The sum of the β, the
``slope``, is 1/σ, and each one's share of it is that cue's weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import block_diag

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.goodness import goodness_of_fit
from idealobserver.model.likelihood import Mapped, Objective, covariance_of, maximise
from idealobserver.model.probit import BIAS, LAPSE, MOST_LAPSE, ProbitData, ProbitLikelihood
from idealobserver.model.probit_fit import check_enough_trials, fit_candidates
from idealobserver.model.regression import RegressionLikelihood
from idealobserver.model.small_samples import Expansion
from idealobserver.stats.design import check_trial_count, collinear
from idealobserver.stats.intervals import ratio_limits

# A conflict this small beside the spread of the levels is the rounding of a saved file.
NEGLIGIBLE = 0.005
_SEPARATED = (
    "separation: the cue values predict the responses perfectly{}, so σ is too small to measure at these "
    "levels. Collect harder trials"
)


@dataclass(frozen=True)
class ResponseModel:
    """How responses arise. ``unit_gain`` says that continuous ones move one for one with the cues."""

    continuous: bool
    unit_gain: bool = False
    lapse: Literal["fit"] | float = 0.0


class UnknownGainError(NotMeasurableError):
    """Continuous responses to cues whose common value never varied."""


class Condition:
    """One set of cues, fitted alone. Raises `NotMeasurableError` if its σ is not determined.

    Its parameters are the slope, one weight for each independent kind of conflict, an intercept, and for
    continuous responses of free gain the inverse of their noise.

    Attributes
    ----------
    contrasts : array, shape (n_cues, n_kinds)
        Orthonormal patterns of conflict that vary over the trials. β is slope / n_cues plus their sum.
    details : dict
        Further numbers for the table of conditions.
    gain_z : float
        By how many standard errors the gain of continuous responses differs from 1, where that shows.
    """

    def __init__(self, values: Floats, responses: Floats, model: ResponseModel) -> None:
        check_trial_count(len(values))
        self.responses = responses
        level = values.mean(axis=1)
        conflicts, rounding = values - level[:, None], 1e-7 * np.abs(values).max()
        _, sizes, axes = np.linalg.svd(conflicts - conflicts.mean(axis=0), full_matrices=False)
        self.contrasts = axes[sizes > max(rounding, NEGLIGIBLE * level.std()) * np.sqrt(len(values))].T
        columns = np.column_stack([level - level.mean(), conflicts @ self.contrasts, np.ones(len(level))])
        varied = (
            level.std() > max(rounding, NEGLIGIBLE * conflicts.std())
            and not collinear(np.cov(columns[:, :-1].T).reshape(len(columns.T) - 1, -1)).any()
        )
        self.details: dict[str, float] = {}
        self.gain_z = 0.0
        if model.continuous:
            if varied:
                self.design, self.start = self._regression(columns, level, free_gain=True)
                se = self.details["residual_sigma"] * np.sqrt(np.linalg.inv(columns.T @ columns)[0, 0])
                self.gain_z = (self.details["gain"] - 1) / se
            elif not model.unit_gain:
                raise UnknownGainError(
                    "one level only: the gain of these responses cannot be fitted, and that of the others is "
                    "not 1. Vary the cues' common value, or give responses in the cues' units"
                )
            if model.unit_gain:
                self.design, self.start = self._regression(columns, level, free_gain=False)
        elif varied:
            self.design, self.start = columns, self._probit(columns, level, model)
        else:
            raise NotMeasurableError(
                "one level only: the cues' common value must vary between trials, apart from their conflict"
            )
        if self.start[0] <= 0:
            raise NotMeasurableError(
                "no sensitivity: the responses do not follow these cues, or follow them the opposite way "
                "from the others. Check their signs, or collect easier trials"
            )

    def weights(self, parameters: Floats, covariance: Floats) -> Floats:
        """Each cue's weight: rows value, standard error, low, high. NaN where it is not determined."""
        n_cues, n_kinds = self.contrasts.shape
        above = np.zeros((n_cues, len(parameters)))
        above[:, 0], above[:, 1 : 1 + n_kinds] = 1 / n_cues, self.contrasts
        found = ratio_limits(above, np.eye(len(parameters))[0], parameters, covariance)
        return np.where(self.in_conflict & (found[3] - found[2] < 10), found, np.nan)

    @property
    def in_conflict(self) -> Bools:
        """Which cues were varied against all the others, so that their own weight shows."""
        apart: Bools = np.isclose((self.contrasts**2).sum(axis=1), 1 - 1 / len(self.contrasts), atol=1e-4)
        return apart

    def _probit(self, columns: Floats, level: Floats, model: ResponseModel) -> Floats:
        lapse, positive = 0.0 if model.lapse == "fit" else model.lapse, self.responses > 0
        check_enough_trials(positive, columns.shape[1])
        names = ["the level", *["a conflict"] * self.contrasts.shape[1]]
        try:
            data = ProbitData(columns[:, :-1], positive)
            fit = fit_candidates(data, names, ["constant"], lapse=lapse)[0].best
        except NotMeasurableError as error:
            raise NotMeasurableError(
                _SEPARATED.format("") if "separation" in str(error) else str(error)
            ) from error
        if fit.status != OK:
            raise NotMeasurableError(
                _SEPARATED.format(" but for a few lapses") if "separation" in fit.status else fit.status
            )
        start = fit.estimates[: BIAS + 1]
        pse = level.mean() - start[-1] / start[0] if start[0] else np.nan
        self.details = {
            "pse": pse,
            "log_likelihood": fit.log_likelihood,
            "goodness_p": goodness_of_fit(fit)[2],
        }
        return start

    def _regression(self, columns: Floats, level: Floats, free_gain: bool) -> tuple[Floats, Floats]:
        errors = self.responses - level
        used, target = (columns, self.responses) if free_gain else (columns[:, 1:], errors)
        target = target - target.mean()
        weights = np.linalg.lstsq(used / np.abs(used).max(axis=0), target)[0] / np.abs(used).max(axis=0)
        residuals, self.freedom = target - used @ weights, len(used) - used.shape[1]
        noise = np.sqrt(residuals @ residuals / self.freedom)
        if noise <= 1e-6 * np.abs(target).max():
            raise NotMeasurableError("no noise: the responses are constant, or an exact function of the cues")
        self.details = {"gain": weights[0] if free_gain else 1, "residual_sigma": noise}
        # The median absolute residual resists stray responses, and is the same multiple of a Gaussian's σ.
        self.stray = int((np.abs(residuals) > 6 * np.median(np.abs(residuals)) / 0.6745).sum())
        self.precision_at = used.shape[1] if free_gain else 0
        start = np.insert(weights, self.precision_at, 1) / noise
        return np.insert(used, self.precision_at, -target, axis=1), start


class JointFit:
    """Conditions fitted together, which share only a lapse rate: the model of free weights.

    ``parameters`` holds each condition's in turn, at its ``places``, and last the lapse rate. A slope
    without a finite value is allowed ``for_tests``, since the likelihood still has a finite supremum.
    """

    def __init__(
        self, conditions: Sequence[Condition], model: ResponseModel, *, for_tests: bool = False
    ) -> None:
        ends = np.cumsum([len(each.start) for each in conditions])
        self.places = [slice(end - len(each.start), end) for each, end in zip(conditions, ends, strict=True)]
        start = np.concatenate(
            [*(each.start for each in conditions), [0.02 if model.lapse == "fit" else model.lapse]]
        )
        self.n_trials = sum(len(each.responses) for each in conditions)
        self.objective = self._objective(conditions, model, start)
        self.objective.lower[-1], self.objective.upper[-1] = 0, MOST_LAPSE
        self.free = np.append(np.ones(ends[-1], dtype=bool), model.lapse == "fit")
        found = maximise(self.objective, start[None], self.free)
        if not (found.converged[0] or (for_tests and found.diverged[0])):
            raise NotMeasurableError(_SEPARATED.format(" but for a few lapses") + ", or fix `--lapse`")
        self.parameters, self.log_likelihood = found.parameters[0], float(found.value[0])
        self._information = found.information[0]

    def expansion(self, parameters: Floats, jacobian: Floats | None = None) -> Expansion | None:
        """Small-sample terms for binary responses, within the directions of ``jacobian`` if it is given."""
        if self._design is None:
            return None
        design = self._design if jacobian is None else self._design @ jacobian[:-1]
        return Expansion(design, self._design @ parameters[:-1], parameters[-1])

    def weights(self, conditions: Sequence[Condition], index: int) -> Floats:
        """One condition's `Condition.weights`."""
        place = self.places[index]
        covariance = covariance_of(self._information, self.free & self.objective.interior(self.parameters))
        return conditions[index].weights(self.parameters[place], covariance[place, place])

    def _objective(self, conditions: Sequence[Condition], model: ResponseModel, start: Floats) -> Objective:
        design = block_diag(*(each.design for each in conditions))
        self._design = None if model.continuous else design
        if model.continuous:
            places = [
                place.start + each.precision_at for place, each in zip(self.places, conditions, strict=True)
            ]
            freedoms = np.array([each.freedom for each in conditions], dtype=float)
            return RegressionLikelihood(np.pad(design, ((0, 0), (0, 1))), np.array(places), freedoms)
        data = ProbitData(design, np.concatenate([each.responses for each in conditions]) > 0, bias=False)
        probit = ProbitLikelihood(data, "constant")
        matrix = np.zeros((len(start) + 2, len(start)))
        matrix[:BIAS, :-1], matrix[LAPSE, -1] = np.diag(data.scale), 1
        return Mapped(
            probit.with_lapses() if model.lapse else probit,
            lambda ours: (ours @ matrix.T, matrix[None]),
            start,
        )
