"""The weight model fitted to one group's trials, or to several groups with parameters fixed or in common."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.constraints import Constraints, SetFit, SetFits, fit_sets, together
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.design import trial_order
from idealobserver.behaviour.evidence import centred_evidence, neutral_values, without_rare_samples
from idealobserver.behaviour.responses.types import Weighed
from idealobserver.behaviour.terms import CountBias
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.constraints import Constrained, Member
from idealobserver.model.fitting import Fit, check_enough_trials, first_fit
from idealobserver.model.intervals import Intervals, likelihood_intervals
from idealobserver.model.lapses import Lapse
from idealobserver.model.objective import Mapped
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import Candidate, choose, with_optional
from idealobserver.model.terms import Features, Term
from idealobserver.model.variances import DELTA, TIED, CountVariance, Variance, VarianceTerm
from idealobserver.stats.dependence import Inflation, TrialOrder
from idealobserver.stats.design import collinear, varies

SHARED = "the sum of the features"
# With fewer trials per parameter, optional terms would only make the fit unstable.
_TRIALS_FOR_OPTIONAL = 10
_FIRST_LAPSE = 0.05  # until it is fitted


class Estimates(NamedTuple):
    """What is reported of one observer.

    Attributes
    ----------
    fit : Fit
        It gives the estimates.
    tested : Fit
        It has the optional terms too, and gives the tests.
    inflation : Inflation
        Of each of the tested fit's parameters.
    intervals : Intervals
    """

    fit: Fit
    tested: Fit
    inflation: Inflation
    intervals: Intervals

    def inflation_of(self, name: str) -> Inflation:
        """The inflation of the variances of one term's parameters."""
        if name not in self.tested.model.terms:  # lapses, which only the simpler fit needed
            return Inflation.none(1)
        return self.inflation.of(self.tested.model.block(name))


class FittedObserver:
    """Each variance model, fitted to the features that vary. Raises `NotMeasurableError` if none can be.

    Attributes
    ----------
    candidates : dict of variance to Candidate
    chosen : Candidate
    constrained : Estimates or None
        With parameters fixed or common, what `constrained_fits` found.
    order : TrialOrder
    to_features : array, shape (n_features, n_weights)
        From the fitted weights to all the features'.
    neutral : array, shape (n_features,)
        The value from which each sample was measured.
    warnings : list
    """

    def __init__(self, trials: Trials, model: WeightModel) -> None:
        self._trials = trials
        self._model = model
        self.responses = model.responses
        check_enough_trials(self.responses.values(trials), 0)
        self._terms = model.terms(trials)
        self.warnings: list[IdealObserverWarning] = []
        self.neutral: Floats = np.zeros(len(trials.names))
        self.candidates, self.to_features = self._fit(self.neutral)
        features = np.array(self.responses.rows(trials)["feature"])
        if lost := list(dict.fromkeys(features[~np.isin(features, features[self.measured])])):
            self.warnings.append(NotMeasurableWarning(f"No weight for {listing(lost)}, which did not vary."))
        if self.responses.has_free_weights and (midpoints := neutral_values(trials)).any():
            self._try_centring(midpoints)
        candidates = list(self.candidates.values())
        self.chosen = candidates[choose(candidates)]
        self.responses.check(self.chosen.best)
        self.constrained: Estimates | None = None
        self.order = trial_order(trials)

    @property
    def measured(self) -> Bools:
        """Which features have a weight."""
        has_weight: Bools = self.to_features.sum(axis=1) > 0
        return has_weight

    def by_feature(self, values: Floats) -> Floats:
        """A number for each fitted weight, as one for each feature."""
        return np.where(self.measured, values[self.to_features.argmax(axis=1)], np.nan)

    def estimates(self) -> Estimates:
        """The estimates of the chosen model, which must have a finite fit."""
        if self.constrained is not None:
            return self.constrained
        tested = self.chosen.fullest.best
        inflation = tested.inflation(self.order)
        radii = {name: inflation.radius[tested.model.block(name)] for name in tested.model.terms}
        intervals = likelihood_intervals(self.chosen, list(self.candidates.values()), radii)
        return Estimates(self.chosen.best, tested, inflation, intervals)

    def _try_centring(self, midpoints: Floats) -> None:
        """Measure off-centre samples from their midpoint, if that fits better than zero."""
        outcome = "Zero is taken to favour neither response. If that is wrong, centre them."
        if self._model.variance != "constant":
            centred, to_features = self._fit(midpoints)
            if _least_bic(centred) < _least_bic(self.candidates):
                self.candidates = centred
                self.to_features = to_features
                self.neutral = midpoints
                outcome = (
                    "They are measured from their midpoint (`neutral` in the weights), which fits better."
                )
        self.warnings.append(PoorFitWarning(f"The samples are not centred on zero. {outcome}"))

    def _fit(self, neutral: Floats) -> tuple[dict[Variance, Candidate], Floats]:
        trials = self._trials
        model = self._model
        required = [term for term in self._terms if not term.optional]
        first, to_features = weighed(trials, model, required, neutral)
        check_enough_trials(first.family.responses, int(first.free.sum()))
        variances = {
            name: variance_term(name, trials, model, to_features) for name in model.variances(trials)
        }
        if first.family.has_outliers and model.lapse != 0:  # one slip could leave no fit without lapses
            first = first.with_terms(Lapse(_FIRST_LAPSE))
        plain = first_fit(first)
        optional = [term for term in self._terms if term.optional and _has_room(plain, term)]
        candidates = {}
        for name, variance in variances.items():
            fit = plain if variance is None else plain.with_term(variance)
            own = [term for term in optional if term.under in (None, name)]
            candidates[name] = with_optional(fit, own, model.lapse)
        return candidates, to_features


def variance_term(
    name: str, trials: Trials, model: WeightModel, to_features: Floats, pivot: float | None = None
) -> VarianceTerm | None:
    """The term of one variance model. ``pivot`` is as for `CountVariance`."""
    term: VarianceTerm
    if name == "count" and trials.count is not None:
        if model.delta is None and not varies(trials.count):
            raise NotMeasurableError("one count only", "every trial has as many samples, so δ is undefined")
        term = CountVariance(np.log(trials.count), pivot)
    elif name in TIED and trials.versus is not None:
        term = TIED[name]((trials.features + trials.versus) @ to_features)
    else:
        return None
    return term if model.delta is None else term.held_at(model.delta)


def weighed(trials: Trials, model: WeightModel, terms: list[Term], neutral: Floats | None) -> Weighed:
    """The model of these terms and of the features that vary. Samples count from ``neutral``."""
    evidence = centred_evidence(trials, neutral)
    names = list(trials.names)
    if model.shared:
        evidence = evidence.sum(axis=1, keepdims=True)
        names = [SHARED]
    # Beside a bias, a constant feature has no weight of its own. Without one, it stands in for the bias.
    kept = varies(evidence) if model.bias else np.asarray(evidence.any(axis=0))
    if not kept.any() and model.responses.has_free_weights:
        raise NotMeasurableError("constant features", "none of them varies over these trials")
    found = model.responses.weighed(trials, evidence, names, kept, terms)
    return found._replace(to_rows=np.ones((len(trials.names), 1))) if model.shared else found


def constrained_fits(
    trials: Trials, by: str | Sequence[str] | None, model: WeightModel, constraints: Constraints, jobs: Jobs
) -> SetFits[FittedObserver | Reason]:
    """Each group's fit under the constraints, if there are any."""
    fit_set = partial(_fit_together, model=model, constraints=constraints)
    return fit_sets(trials, by, constraints, fit_set, jobs, prepare=without_rare_samples)


def _fit_together(
    whole: Trials, conditions: list[Trials], model: WeightModel, constraints: Constraints
) -> SetFit[FittedObserver | Reason]:
    """Fit each condition alone, and then all that could be measured as one, under the constraints."""
    each: list[FittedObserver | Reason] = []
    for trials in conditions:
        try:
            each.append(FittedObserver(trials, model))
        except NotMeasurableError as error:
            each.append(error.reason)
    usable = {
        index: observer
        for index, observer in enumerate(each)
        if isinstance(observer, FittedObserver) and observer.chosen.best.status == OK
    }
    applied = constraints.among(len(usable))
    if not usable:
        return SetFit(
            each, constraints.untested(Reason("no weights", "the observer's could not be measured"))
        )
    if not applied:
        return SetFit(each, constraints.untested())

    trials, positions = together(whole, [conditions[index] for index in usable])
    try:
        tests = _constrain(list(usable.values()), positions, trial_order(trials), applied)
    except NotMeasurableError as error:
        failed = [error.reason if index in usable else own for index, own in enumerate(each)]
        return SetFit(failed, constraints.untested(error.reason))
    return SetFit(each, tests + constraints.untested(done=applied.names))


def _constrain(
    observers: list[FittedObserver], positions: list[Ints], order: TrialOrder, constraints: Constraints
) -> list[dict[str, object]]:
    """Give each observer its constrained estimates, and return the tests.

    As for one observer, estimates come from the terms that it needed, and the rest from the fullest model.
    """
    variance = _one_variance(observers, constraints.names)
    fullest = []
    needed = []
    for observer in observers:
        observer.chosen = observer.candidates[variance]
        full = observer.chosen.fullest.with_lapse
        if full is None or full.status != OK:
            full = observer.chosen.fullest.best
        unneeded = set(full.model.terms) - set(observer.chosen.best.model.terms) - set(constraints.names)
        fullest.append(full)
        needed.append(full.with_terms(without=list(unneeded)) if unneeded else full)

    def joint(fits: list[Fit]) -> Constrained:
        members = [
            _member(fit, own, observer.order, constraints.names)
            for fit, own, observer in zip(fits, positions, observers, strict=True)
        ]
        return Constrained(members, order, constraints.fixed, constraints.common)

    estimated = joint(needed)
    tested = joint(fullest)
    limits = tested.limits()
    for index, observer in enumerate(observers):
        fit = _part_of(estimated, index, needed[index])
        own = tested.indices[index]
        model = fullest[index].model
        by_term = {name: limits[:, own[model.block(name)]] for name in model.terms}
        for name in fit.model.terms:  # an interval holds its estimate
            low, high = by_term[name]
            estimates = fit.estimates[fit.model.block(name)]
            by_term[name] = np.array([np.minimum(low, estimates), np.maximum(high, estimates)])
        observer.constrained = Estimates(
            fit, _part_of(tested, index, fullest[index]), tested.inflation.of(own), Intervals(by_term)
        )
    return tested.tests()


def _one_variance(observers: list[FittedObserver], named: list[str]) -> Variance:
    """Weights are in units of the noise, so conditions that share any need one variance model."""
    chosen = {
        name for each in observers for name, candidate in each.candidates.items() if candidate is each.chosen
    }
    totals = {}
    for name in observers[0].candidates:
        if (DELTA in named and name == "constant") or (CountBias.name in named and name != CountBias.under):
            continue
        fits = [each.candidates[name].best for each in observers if name in each.candidates]
        if len(fits) == len(observers) and all(fit.status == OK for fit in fits):
            totals[name] = (name not in chosen, sum(fit.bic for fit in fits))
    if not totals:
        raise NotMeasurableError("unlike conditions", "no one variance model can be fitted to them all")
    return min(totals, key=totals.__getitem__)


def _member(fit: Fit, trials: Ints, order: TrialOrder, named: list[str]) -> Member:
    model = fit.model
    every = np.arange(len(model.free))
    features = model.terms[Features.name].parameters
    names = {name: every[model.block(Features.name)][[index]] for index, name in enumerate(features)}
    names |= {
        name: every[model.block(name)] for name, term in model.terms.items() if term.parameters != features
    }
    if missing := [name for name in named if name not in names]:
        raise NotMeasurableError(
            "unlike conditions", f"{listing(missing)} cannot be fitted to some of the trials"
        )
    objective = Mapped(model, model.from_user_units, fit.estimates)
    return Member(objective, fit.estimates, model.free, names, trials, order=order)


def _part_of(joint: Constrained, index: int, alone: Fit) -> Fit:
    """One member's part of a joint fit."""
    own = joint.indices[index]
    (parameters,), (jacobian,) = alone.model.from_user_units(joint.parameters[None, own])
    covariance = jacobian @ joint.covariance[np.ix_(own, own)] @ jacobian.T
    model = copy(alone.model)
    model.free = joint.free[own]
    log_likelihood = float(model.evaluate(parameters[None]).value[0])
    return Fit(model, parameters, log_likelihood, alone.information, OK, joint_covariance=covariance)


def _has_room(fit: Fit, term: Term) -> bool:
    """Whether there are trials enough for one more term, and it adds anything."""
    return fit.model.n_rows >= _TRIALS_FOR_OPTIONAL * (fit.n_parameters + term.size) and stands_apart(
        fit.model, term
    )


def stands_apart(model: Model, term: Term) -> bool:
    """Whether a term is no weighted sum of those in the model."""
    if term.branches:
        return True
    design = model.channels[term.channel].design
    assert design is not None and term.columns is not None
    across = design @ term.columns
    moments = np.block([[design @ design.T, across], [across.T, term.columns.T @ term.columns]])
    return not collinear(moments).any()


def _least_bic(candidates: dict[Variance, Candidate]) -> float:
    return min(candidate.best.bic for candidate in candidates.values())
