"""Curves with parameters that are fixed, or that several conditions share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from idealobserver.behaviour.constraints import Constraints, SetFit, together
from idealobserver.behaviour.thresholds.curves import MOST_GUESS, CurveModel, Guess, Slope
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.intervals import Peak
from idealobserver.behaviour.thresholds.tables import Fitted, Plan, attempted_fit, measure_threshold
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Ints, sums_by
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.constraints import Constrained, Member
from idealobserver.model.lapses import LAPSE, MOST_LAPSE
from idealobserver.model.terms import Bias
from idealobserver.stats.dependence import Inflation

# Without lapses, a constraint could make some response impossible at the start, and leave no slope to climb.
_LEAST_START_RATE = 0.005
# Each curve's limits are sought apart, and from rival starts, among at most this many. More share one search.
_MOST_APART = 4
_TERMS = {
    "threshold": Bias.name,
    "slope": Slope.name,
    "guess": Guess.name,
    "floor": Guess.name,
    "ceiling": LAPSE,
}


def checked_constraints(
    fix: Mapping[str, float] | None, common: str | Sequence[str] | None, curve: CurveModel, *, forced: bool
) -> Constraints:
    """Check that ``fix`` and ``common`` name parameters that this curve fits, and each of them once."""
    ranges = {"threshold": (-np.inf, np.inf), "slope": (-np.inf, np.inf)}
    if curve.lapse == "fit":
        ranges["lapse"] = (0, MOST_LAPSE)
    if curve.chance == "fit":
        ranges["guess"] = (0, MOST_GUESS)
    if not forced and curve.chance == "fit":
        ranges["floor"] = ranges["guess"]
    if not forced and curve.lapse == "fit":
        ranges["ceiling"] = (1 - MOST_LAPSE, 1)
        if curve.chance is None:
            ranges["floor"] = (0, MOST_LAPSE)
    constraints = Constraints.checked(fix, common, ranges)

    for name in ["slope", "threshold"] if curve.log else ["slope"]:
        if (value := constraints.fixed.get(name, 1)) <= 0:
            raise InputError(f"{option('fix')} gives `{name}` the value `{value:g}`. Give a number above 0.")
    for term in (Guess.name, LAPSE):
        if len(names := [name for name in constraints.names if term in terms_of(name, curve)]) > 1:
            raise InputError(
                f"{listing(names)} set the same end of the curve. Name one in {option('fix')} or "
                f"{option('common')}."
            )
    return constraints


def measure_together(whole: Trials, conditions: list[Trials], plan: Plan) -> SetFit[Findings]:
    """Fit each condition alone, and then all that have a curve as one, under the constraints."""
    constraints = plan.constraints
    each: list[Fitted | CurveFit | Reason] = [attempted_fit(trials, plan) for trials in conditions]
    fits = {index: fit for index, fit in enumerate(each) if isinstance(fit, CurveFit)}
    applied = constraints.among(len(fits))
    tests = constraints.untested()
    if not fits:
        tests = constraints.untested(Reason("no curve", "none could be fitted"))
    elif applied:
        trials, positions = together(whole, [conditions[index] for index in fits])
        try:
            fitted, tests = _constrained(list(fits.values()), trials, positions, applied, plan.criterion)
            tests += constraints.untested(done=applied.names)
            outcomes: Sequence[Fitted | Reason] = fitted
        except NotMeasurableError as error:
            outcomes = [error.reason] * len(fits)
            tests = constraints.untested(error.reason)
        for index, outcome in zip(fits, outcomes, strict=True):
            each[index] = outcome
    return SetFit([measure_threshold(*own, plan) for own in zip(conditions, each, strict=True)], tests)


def _constrained(
    fits: list[CurveFit],
    trials: Trials,
    positions: list[Ints],
    constraints: Constraints,
    criterion: float | None,
) -> tuple[list[Fitted], list[dict[str, Any]]]:
    """Each curve at the joint peak, and the constraints' tests."""
    curve = fits[0].curve
    members = [
        _member(fit, own, constraints.names, criterion) for fit, own in zip(fits, positions, strict=True)
    ]
    fixed = {name: in_fitted_units(name, value, curve) for name, value in constraints.fixed.items()}
    for objective, _, _, names, *_ in members:
        for name, value in fixed.items():
            if not objective.lower[names[name][0]] <= value <= objective.upper[names[name][0]]:
                raise NotMeasurableError(
                    "out of range",
                    f"the fixed `{name}` is far from what these levels can show. Check its units",
                )
    joint = Constrained(members, Course.of(trials).order(), fixed, constraints.common)

    # A shared parameter has the mean overdispersion of the curves that share it.
    every = np.concatenate(joint.indices)
    scatters = np.hstack([fit.scatter for fit in fits])  # (design effect or df, curve)
    dispersions, df = scatters.repeat(list(map(len, joint.indices)), axis=1)
    dispersions, df = sums_by(every, dispersions, df)
    scatter = Inflation(dispersions / np.bincount(every), df)
    overall = Inflation(scatters[:1].mean(axis=1), scatters[1:].sum(axis=1))
    arrays = joint.parameters, joint.free, joint.covariance, joint.influence
    peak = Peak(joint.objective, *arrays, slice(None), joint.order, scatter, joint.parts)
    if len(fits) > _MOST_APART:
        peak.limits(np.arange(len(joint.free)))

    assert trials.context is not None
    held = [term for name in constraints.names for term in terms_of(name, curve)]
    given = "slope" in fixed or ("slope" in constraints.common and not all(fit.too_steep for fit in fits))
    fitted = [
        Fitted(
            fit.moved_to(joint.parameters[own], criterion, held, slope_given=given),
            peak,
            own,
            trials.context.times,
        )
        for fit, own in zip(fits, joint.indices, strict=True)
    ]
    return fitted, joint.tests(overall)


def _member(fit: CurveFit, positions: Ints, names: list[str], criterion: float | None) -> Member:
    model = fit.model
    start = fit.on_axis(criterion)
    threshold = model.index(Bias.name)
    start[threshold] = np.clip(start[threshold], *fit.ends)
    rates = [model.index(name) for name in (Guess.name, LAPSE) if model.terms[name].fitted]
    start[rates] = np.maximum(start[rates], _LEAST_START_RATE)
    indices = {name: np.array([model.index(term) for term in terms_of(name, fit.curve)]) for name in names}
    return Member(fit.objective(criterion), start, model.free, indices, positions, fit.rows, fit.order)


def terms_of(name: str, curve: CurveModel) -> list[str]:
    """The terms that one of the user's names stands for. The threshold takes the place of the bias."""
    if name == "lapse":
        return curve.lapse_terms
    return [_TERMS[name]]


def in_fitted_units(name: str, value: float, curve: CurveModel) -> float:
    """The value of each of those terms, where the user's parameter has this one."""
    if name == "threshold":
        return float(curve.on_axis(np.array(value)))
    if name == "ceiling":
        return 1 - value
    return value / len(terms_of(name, curve))
