"""A lapse rate or biases that are fixed, or common to several groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from idealobserver.behaviour.constraints import Constraints, SetFit
from idealobserver.core.arrays import Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.cues.fusing.design import time_order
from idealobserver.cues.fusing.group_fit import GroupFit
from idealobserver.cues.fusing.joint_fit import FIRST_LAPSE, JointFit
from idealobserver.cues.fusing.responses import ResponseModel
from idealobserver.model.constraints import Constrained, Member
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.terms import Bias


def checked_constraints(
    fix: Mapping[str, Any] | None, common: str | Sequence[str] | None, model: ResponseModel
) -> Constraints:
    """The user's constraints, which must name parameters that the model fits."""
    ranges = {Bias.name: (-np.inf, np.inf)}
    if model.lapse == "fit":
        ranges[LAPSE] = (0, model.kind.family.most_lapse)
    return Constraints.checked(fix, common, ranges)


def fit_together(
    whole: Trials, parts: list[Trials], fit_group: Callable[[Trials], GroupFit], constraints: Constraints
) -> SetFit[GroupFit]:
    """Fit each group alone, and then under the constraints, beside the other groups.

    Groups may share single-cue trials, which must count once. So each is fitted with all its own trials and
    what the others add to them. The tests are those of the first group's fit.
    """
    groups = [fit_group(trials) for trials in parts]
    alone = [(group, _with_rate(group.joint, constraints)) for group in groups if group.joint is not None]
    tests: list[dict[str, Any]] = []
    reason = Reason("no fit", "no set of cues could be measured")
    for group, joint in alone:
        rest = [(other, own) for other, own in alone if other is not group]
        others = _counted_once(joint, rest, fit_group, constraints)
        applied = constraints.among(1 + len(others))
        try:
            constrained = _constrained(whole, [joint, *others], applied)
        except NotMeasurableError as error:
            reason = error.reason
            group.give_up(reason)
            continue
        tests = tests or constrained.tests() + constraints.untested(done=applied.names)
        group.joint = joint.within(constrained)
    return SetFit(groups, tests or constraints.untested(reason))


def _counted_once(
    first: JointFit,
    others: list[tuple[GroupFit, JointFit]],
    fit_group: Callable[[Trials], GroupFit],
    constraints: Constraints,
) -> list[JointFit]:
    """The other groups' fits, each without the trials that the first or an earlier one already holds."""
    fits: list[JointFit] = []
    for group, joint in others:
        counted = np.concatenate([_times(each.trials) for each in [first, *fits]])
        is_new = ~np.isin(_times(group.trials), counted)
        if is_new.all():
            fits.append(joint)
        elif refitted := fit_group(group.trials.take(is_new)).joint:
            fits.append(_with_rate(refitted, constraints))
    return fits


def _with_rate(joint: JointFit, constraints: Constraints) -> JointFit:
    """A lapse rate that is named joins the model unfitted, where one group alone did not determine it."""
    if LAPSE not in constraints.names or LAPSE in joint.fit.model.terms:
        return joint
    model = joint.fit.model.with_terms(Lapse(most=joint.fit.model.family.most_lapse))
    start = joint.fit.as_start(model)
    start[model.index(LAPSE)] = FIRST_LAPSE
    return joint.with_fit(replace(joint.fit, model=model, parameters=start))


def _constrained(whole: Trials, joints: list[JointFit], constraints: Constraints) -> Constrained:
    """The groups' fits as one. A common bias is one for each set of cues that all the groups measured."""
    times = np.sort(np.concatenate([_times(joint.trials) for joint in joints]))
    sets = np.zeros(len(times), dtype=int)
    members = []
    n_sets = 0
    for joint in joints:
        biased = list(joint.conditions)
        if Bias.name in constraints.common:
            biased = [cues for cues in biased if all(cues in other.conditions for other in joints)]
        if not biased:
            raise NotMeasurableError("unlike conditions", "no set of cues was measured in every group")
        names = {Bias.name: np.concatenate([joint.positions(f"intercept {cues}") for cues in biased])}
        if LAPSE in constraints.names:
            names[LAPSE] = joint.positions(LAPSE)
        rows = np.searchsorted(times, _times(joint.trials))
        members.append(Member(joint.fit.model, joint.peak, joint.free, names, rows))
        sets[rows] = n_sets + joint.sets
        n_sets += len(joint.conditions)
    order = time_order(whole.take(np.searchsorted(_times(whole), times)), sets)
    return Constrained(members, order, constraints.fixed, constraints.common)


def _times(trials: Trials) -> Ints:
    assert trials.context is not None
    return trials.context.times
