"""The weight model with parameters that are fixed, or that several conditions share."""

from collections.abc import Sequence
from copy import copy
from functools import partial

import numpy as np

from idealobserver.behaviour.constraints import Constraints, SetFit, SetFits, fit_sets, together
from idealobserver.behaviour.credit.fitting import NO_WEIGHTS, Estimates, FittedObserver
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.design import trial_order
from idealobserver.behaviour.evidence import without_rare_samples
from idealobserver.behaviour.terms import CountBias
from idealobserver.core.arrays import Ints
from idealobserver.core.errors import (
    NotMeasurableError,
)
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.constraints import Constrained, Member
from idealobserver.model.fitting import Fit
from idealobserver.model.intervals import Intervals
from idealobserver.model.objective import Mapped
from idealobserver.model.terms import Features
from idealobserver.model.variances import DELTA, Variance
from idealobserver.stats.dependence import TrialOrder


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
        return SetFit(each, constraints.untested(NO_WEIGHTS))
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
    totals = {}  # a model that some condition chose comes first, and then the one of least summed BIC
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
    for name, term in model.terms.items():
        if term.parameters != features:
            names[name] = every[model.block(name)]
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
