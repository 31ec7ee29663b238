"""One group's tables of the history, the controls and drift."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.behaviour.covariates import covariate_tables
from idealobserver.behaviour.drift import Paths, attempted, measure_drift, parameter_paths
from idealobserver.core.arrays import Floats
from idealobserver.core.findings import Findings
from idealobserver.core.status import Reason
from idealobserver.core.timeline import Context
from idealobserver.cues.fusing.cue_sets import Cues
from idealobserver.cues.fusing.families import PRECISION, SHIFT
from idealobserver.cues.fusing.group_fit import GroupFit
from idealobserver.cues.fusing.joint_fit import JointFit
from idealobserver.model.drift import Walk, random_walk, walk_with_earned_lapses
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import Fit, fit_model
from idealobserver.model.lapses import LAPSE
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Columns, Term
from idealobserver.stats.intervals import Z95

_NO_ORDER = Reason("rows not in order of time", "they seem to be sorted, or are too few")


def time_findings(group: GroupFit, *, drift: bool) -> Findings:
    """The tables ``history``, ``controls`` and ``drift``, where they were asked for."""
    joint = group.joint
    if joint is None:
        reason = next(iter(group.faults.values()))
        unmeasured = covariate_tables(group.trials, reason)
        if drift:
            unmeasured |= measure_drift(reason).tables
        return Findings(unmeasured)
    context = joint.trials.context
    assert context is not None
    followed = [cues for cues, each in group.conditions.items() if len(cues) > 1 and each.in_conflict.any()]
    walking = []
    if drift:
        walking = [f"{name} {cues}" for cues in followed for name in ("slope", "conflict")]

    def tables(fit: Fit, covariates: Context) -> dict[str, pd.DataFrame]:
        trials = copy(joint.trials)
        trials.context = covariates
        inflation = joint.inflation(np.eye(len(joint.fit.parameters)))
        return covariate_tables(trials, fit, inflation, walking=walking)

    # The controls are read from the steady fit, and the history from one in which the bias can drift.
    found = Findings({})
    if context.controls is not None:
        found.tables.update(tables(joint.fit, replace(context, history=None)))
    if context.history is None and not drift:
        return found
    fit = _ready_to_walk(joint)
    found.tables.update(tables(fit, replace(context, controls=None)))
    if not drift:
        return found
    walk: Walk | Reason = _NO_ORDER
    if joint.order.units is not None:
        has_lapses = joint.model.lapse == "fit" and fit.estimate(LAPSE) > 0 and not joint.model.continuous
        follow = walk_with_earned_lapses if has_lapses else random_walk
        walk = attempted(partial(follow, fit, [Bias.name, *walking], blocks=context.blocks))
    return Findings.joined(found, measure_drift(walk, partial(_paths, group, followed)))


def _ready_to_walk(joint: JointFit) -> Fit:
    """The fit with one bias, and for continuous responses a precision that is free of that bias's drift.

    A walk keeps the precision. The steady one counts drift as noise, and would leave some to the history.
    """
    model = joint.fit.model
    if not joint.model.continuous:
        return _with_one_bias(joint)
    precisions = joint.fit.parameters[model.channels[PRECISION].block]
    fit = _with_one_bias(joint, precisions)
    walk = attempted(partial(random_walk, fit, [Bias.name], returning=True))
    if isinstance(walk, Reason):
        return fit
    steady = np.concatenate([walk.steady(name)[0] for name in fit.model.terms])
    steady[fit.model.index(Bias.name)] = 0
    unit = precisions[joint.sets]
    errors = unit * (model.family.responses - walk.means[walk.stretch, 0])
    errors -= fit.model.decision_variable(steady).value[0]
    squares = errors**2 + unit**2 * walk.covariances[walk.stretch, 0, 0]  # one step of EM
    # Each trial counts by the probability that it was no lapse.
    density = model.probability(joint.fit.parameters[None]).value[0]
    guessed = joint.fit.estimate(LAPSE) * model.family.guessing
    attended = 1 - np.divide(guessed, density, out=np.zeros_like(density), where=density > 0)
    variances = np.bincount(joint.sets, attended * squares) / np.bincount(joint.sets, attended)
    return _with_one_bias(joint, precisions / np.sqrt(variances))


def _with_one_bias(joint: JointFit, precisions: Floats | None = None) -> Fit:
    """The fit with its intercepts as a mean bias, and the sets' departures from that.

    Only the mean walks, so the rest is held. What shifts continuous responses joins the mean, times each
    set's precision, and so stays in their units.
    """
    fit = joint.fit
    in_set = joint.sets[:, None] == np.arange(len(joint.conditions))
    unit: Floats = np.ones((1, 1))
    bias: Term = Bias()
    start = fit.parameters.copy()
    intercepts = [f"intercept {cues}" for cues in joint.conditions]
    biases = start[[fit.model.index(name) for name in intercepts]]
    if precisions is not None:
        block = fit.model.channels[PRECISION].block
        for cues, factor in zip(joint.conditions, precisions / start[block], strict=True):
            for name in joint.conditions[cues].parts:
                start[joint.positions(f"{name} {cues}")] *= factor
        biases /= start[block]
        start[block] = precisions
        unit = precisions[joint.sets, None]
        bias = Columns(unit, name=Bias.name)

    # Every term starts where it was, or good responses could be taken for outliers.
    departures = Columns(unit * (in_set - in_set.mean(axis=0))[:, 1:], name="departures")
    departures.start = biases[1:] - biases[0]
    bias.start = in_set.mean(axis=0) @ biases
    terms = [bias, departures]
    for name, term in fit.model.terms.items():
        if name in intercepts:
            continue
        own = copy(term)
        if term.channel == SHIFT:
            assert term.columns is not None
            own = Columns(unit * term.columns, name=name)
        own.start = start[fit.model.block(name)]
        own.fitted = own.channel == MEAN
        terms.append(own)
    return fit_model(Model(fit.model.family, terms))


def _paths(group: GroupFit, followed: list[Cues], walk: Walk) -> Paths:
    """The bias, and each cue's weight with a band by the delta method, while its combination was shown."""
    assert group.joint is not None
    paths = {Bias.name: parameter_paths(walk)[Bias.name]}
    for cues in followed:
        condition = group.conditions[cues]
        own = [index for index, name in enumerate(walk.names) if str(cues) in name]
        n_betas = 1 + condition.contrasts.shape[1]  # the slope, and one for each conflict
        betas = np.tile(walk.fit.estimate(f"{PRECISION} {cues}"), (len(walk.means), n_betas))
        betas[:, -len(own) :] = walk.means[:, own]  # at unit gain the slope is that precision
        weights, gradients = condition.weights(betas)
        gradients = gradients[..., -len(own) :]
        variances = np.einsum("tck,tkl,tcl->tc", gradients, walk.covariances[:, own][:, :, own], gradients)
        bands = weights + np.multiply.outer([0, -Z95, Z95], np.sqrt(variances))
        bands[:, betas[:, 0] <= 0] = np.nan  # no sensitivity, so no weights
        shown = walk.stretch[group.joint.rows(cues)]
        bands[:, : shown[0]] = np.nan
        bands[:, shown[-1] + 1 :] = np.nan
        for index in np.flatnonzero(condition.in_conflict):
            cue = group.trials.names[cues[index]]
            name = f"{cue} in {group.name(cues)}" if len(group.combinations) > 1 else f"weight of {cue}"
            paths[name] = bands[..., index]
    return paths
