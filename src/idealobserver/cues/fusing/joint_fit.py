"""The joint model fitted to one group's trials, and what dependence between them does to its estimates."""

from copy import copy
from functools import cached_property

import numpy as np

from idealobserver.behaviour.covariates import covariate_terms
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.cue_sets import Cues
from idealobserver.cues.fusing.design import time_order, with_measurable_covariates
from idealobserver.cues.fusing.families import PRECISION
from idealobserver.cues.fusing.joint_model import Conditions, trial_model, with_restrained_slopes
from idealobserver.cues.fusing.responses import ResponseModel
from idealobserver.model.constraints import Constrained
from idealobserver.model.families import MEAN, Probit
from idealobserver.model.fitting import Fit, fit_model
from idealobserver.model.goodness import goodness_of_fit
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.objective import Objective
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import with_lapses
from idealobserver.model.small_samples import Expansion
from idealobserver.model.terms import Columns
from idealobserver.stats.dependence import Inflation, inflation
from idealobserver.stats.intervals import Z95, ratio_limits

WEIGHT_NUMBERS = ("weight", "se", "low", "high", "design_effect")
# A weight whose interval is wider than this says nothing.
_WIDEST_WEIGHT = 10
# A spread that falls this far below its start, which has no outliers, has collapsed onto tied responses.
_MOST_NARROWING = 100
# A typical lapse rate, from which a fit starts.
FIRST_LAPSE = 0.02


class JointFit:
    """Some conditions of a group's ``trials``, fitted together. Raises `NotMeasurableError` if they fail.

    Attributes
    ----------
    trials : Trials
        Those that were fitted, in order of time.
    sets : int array
        The number of each one's condition.
    fit : Fit
        Its rows are those trials.
    objective, peak, free, height
        What profiles and tests climb, its maximum, and the log-likelihood there. Where parameters are in
        common with other groups, those groups' parameters follow this one's.
    """

    def __init__(self, trials: Trials, conditions: Conditions, model: ResponseModel) -> None:
        self.conditions = conditions
        self.model = model
        sets = np.full(len(trials), -1)
        for number, condition in enumerate(conditions.values()):
            sets[condition.rows] = number
        self.sets = sets[sets >= 0]
        if len(self.sets) < len(trials):
            trials = trials.take(sets >= 0)
        self.trials = with_measurable_covariates(trials, self.sets, centred=not model.from_zero)
        self.order = time_order(self.trials, self.sets)

        shared = covariate_terms(self.trials)
        attentive = trial_model(conditions, self.sets, shared, model)
        fit = _beside_outliers(attentive, model) if model.continuous else fit_model(attentive)
        if fit.status != OK and shared:
            raise NotMeasurableError(
                fit.status.cause,
                f"there is no finite fit with this {option('history')} or {option('control')}. Leave out a "
                "control that gives the response away, or ask for fewer lags",
            )
        if fit.status == OK and model.lapse and not model.continuous:
            fit = self._with_lapses(fit)
        if fit.status != OK:
            cure = f", or try {option('lapse', 0)}" if model.lapse else ""
            raise NotMeasurableError(fit.status.cause, f"there is no finite fit. Collect more trials{cure}")
        self._hold(fit)

    def _with_lapses(self, fit: Fit) -> Fit:
        """The fit with lapses. A rate that is to be fitted is left out unless the trials determine it."""
        lapse = self.model.lapse
        fit = with_restrained_slopes(fit, self.conditions)
        lapsing = with_lapses(fit, "auto" if lapse == "fit" else lapse, price=-np.inf).best
        return fit if lapsing.status != OK and lapse == "fit" else lapsing

    def _hold(self, fit: Fit) -> None:
        """Take this fit, and forget all that followed from an earlier one."""
        self.fit = fit
        self.objective: Objective = fit.model
        self.peak = fit.parameters
        self.free = fit.model.free
        self.height = fit.log_likelihood
        self._constrained: Constrained | None = None
        vars(self).pop("_influences", None)

    def with_fit(self, fit: Fit) -> "JointFit":
        """The same conditions under another fit."""
        other = copy(self)
        other._hold(fit)
        return other

    def within(self, constrained: Constrained) -> "JointFit":
        """The fit as the first member of a constrained one."""
        own = constrained.indices[0]
        parameters = constrained.parameters[own]
        model = copy(self.fit.model)
        model.free = constrained.free[own]
        (height,), _, (information,) = model.evaluate(parameters[None])
        covariance = constrained.covariance[np.ix_(own, own)]
        other = self.with_fit(Fit(model, parameters, float(height), information, OK, covariance))
        other.objective = constrained.objective
        other.peak = constrained.parameters
        other.free = constrained.free
        other.height = constrained.value
        other._constrained = constrained
        return other

    def rows(self, cues: Cues) -> Bools:
        """Which of the fitted trials show this set of cues."""
        rows: Bools = self.sets == list(self.conditions).index(cues)
        return rows

    def positions(self, name: str) -> Ints:
        """Where a term's parameters are."""
        return np.arange(len(self.fit.parameters))[self.fit.model.block(name)]

    def slope(self, cues: Cues) -> int:
        """Where a condition's 1/σ is among the parameters."""
        name = "slope" if "slope" in self.conditions[cues].parts else PRECISION
        return self.fit.model.index(f"{name} {cues}")

    def betas(self, cues: Cues) -> Ints:
        """Where the parameters that make its β are: the slope, and then the conflicts' weights."""
        return np.append(self.slope(cues), self.positions(f"conflict {cues}"))

    @cached_property
    def _influences(self) -> tuple[Floats, bool]:
        """Each trial's influence on the parameters, and whether the noise level wandered.

        It does so for all sets of cues at once, so their trials together show it far more surely than one's.
        """
        fit = self.fit
        scores = fit.model.scores(fit.parameters)
        in_noise_units = np.zeros(len(scores))
        for name in {MEAN, PRECISION} & set(fit.model.channels):
            in_noise_units[fit.model.channels[name].block] = 1
        of_noise = (fit.parameters * in_noise_units) @ scores
        wanders = len(self.conditions) > 1 and inflation(of_noise[None], self.order).serial[0]
        return fit.own_covariance @ scores, bool(wanders)

    def inflation(self, gradients: Floats) -> Inflation:
        """How dependence inflates the variance of estimates with these gradients: (estimate, parameter)."""
        if self.order.units is None:
            return Inflation.none(len(gradients))
        of_parameters, noise_wanders = self._influences
        variances = (gradients @ self.fit.own_covariance * gradients).sum(axis=1)
        return inflation(gradients @ of_parameters, self.order, found=noise_wanders, variances=variances)

    def lapse_inflation(self) -> Inflation:
        """The `inflation` of the lapse rate, to which other groups' trials may contribute."""
        position = self.positions(LAPSE)
        if self._constrained is not None:
            return self._constrained.inflation.of(position)
        return self.inflation(np.eye(len(self.peak))[position])

    def weight_gradients(self, cues: Cues) -> Floats:
        """The gradient of each cue's weight in the parameters: shape (n_cues, n_parameters)."""
        own = self.betas(cues)
        gradients = np.zeros((len(cues), len(self.fit.parameters)))
        gradients[:, own] = self.conditions[cues].weights(self.fit.parameters[own])[1]
        return gradients

    def weights(self, cues: Cues, inflation: Inflation) -> Floats:
        """A column of `WEIGHT_NUMBERS` for each cue, which is NaN where its weight is not determined."""
        own = self.betas(cues)
        condition = self.conditions[cues]
        covariance = self.fit.own_covariance[np.ix_(own, own)]
        slope = np.eye(len(own))[0]
        widenings = inflation.radius / Z95
        weight, se, low, high = np.hstack(
            [
                ratio_limits(beta[None], slope, self.fit.parameters[own], covariance * widening**2)
                for beta, widening in zip(condition.to_betas, widenings, strict=True)
            ]
        )
        se *= np.sqrt(inflation.design_effect) / widenings
        determined = condition.in_conflict & (high - low < _WIDEST_WEIGHT)
        return np.where(determined, [weight, se, low, high, inflation.design_effect], np.nan)

    def details(self, cues: Cues) -> dict[str, float]:
        """Further numbers for the table of conditions."""
        fit = self.fit
        condition = self.conditions[cues]
        slope = fit.parameters[self.slope(cues)]
        if self.model.rated:
            return {}
        if self.model.continuous:
            precision = fit.estimate(f"{PRECISION} {cues}")
            return {"gain": slope / precision, "residual_sigma": 1 / precision}

        # The condition's own trials and parameters, with the shared ones held.
        own = np.concatenate([self.positions(f"{name} {cues}") for name in condition.parts])
        columns = np.hstack([part.columns for part in condition.parts.values()])
        term = Columns(columns, name="own")
        term.start = fit.parameters[own]
        term.fitted = fit.model.free[own]
        offset = fit.decision_variable[self.rows(cues)] - columns @ term.start
        model = Model(Probit(condition.responses > 0), [term, Lapse(fit.estimate(LAPSE))], offset=offset)
        (height,), _, (information,) = model.evaluate(model.start[None])
        return {
            "pse": condition.centre - fit.estimate(f"intercept {cues}") / slope,
            "log_likelihood": height,
            "goodness_p": goodness_of_fit(Fit(model, model.start, height, information, OK)).p,
        }

    def expansion(self, parameters: Floats, directions: Floats | None = None) -> Expansion | None:
        """Small-sample terms for binary responses, if need be within ``directions``: (n_parameters, n)."""
        model = self.fit.model
        mean, design = model.channels[MEAN]
        if not isinstance(model.family, Probit) or design is None:
            return None
        lapse = parameters[model.index(LAPSE)] if LAPSE in model.terms else 0.0
        columns = design.T * model.free[mean] if directions is None else design.T @ directions[mean]
        return Expansion(columns, parameters[mean] @ design, lapse)


def _beside_outliers(attentive: Model, responses: ResponseModel) -> Fit:
    """The fit of continuous responses. Lapses are in it from the start, since one slip can ruin any other."""
    if responses.lapse:
        term = Lapse(responses.lapse, most=attentive.family.most_lapse)
        if term.fitted:
            term.start = FIRST_LAPSE
        model = attentive.with_terms(term)
        fit = fit_model(model)
        precisions = model.channels[PRECISION].block
        collapsed = fit.parameters[precisions] > _MOST_NARROWING * model.start[precisions]
        if fit.status == OK and not collapsed.any():
            return fit
    return fit_model(attentive)
