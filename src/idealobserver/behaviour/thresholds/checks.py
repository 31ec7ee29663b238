"""Counts from which no threshold can be measured, told before the fit and after it."""

import numpy as np
from scipy.special import xlogy

from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.thresholds.curves import CurveModel
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.behaviour.thresholds.turns import Turn, by_rank, turn_of
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.group_tables import split_table
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.stats.design import check_trial_count

PEAKED = "peaked"
# Noise passes each of these once in a hundred times.
_FALL = -2.33  # z, one-sided
_RISE = 5.41  # a deviance with one degree of freedom, one-sided
_ABOVE_CHANCE = 9.21  # a deviance with two degrees of freedom


def peaked_groups(trials: Trials, study: Study, model: CurveModel) -> tuple[dict[int, Reason], Bools]:
    """The groups whose responses turn, by the time of their first trial; and which trials are theirs.

    Each participant may have too few trials to show a turn. So in each condition, those who show none are
    judged together, or go with the others if those are most.
    """
    assert trials.context is not None
    floor = model.fixed_floor
    reasons = {}
    in_peak = np.zeros(len(trials), dtype=bool)
    for _, rows in split_table(trials.table, study.by[1:]):
        groups = [rows[own] for _, own in split_table(trials.table.iloc[rows], study.by[:1])]
        courses = [Course.of(trials, own) for own in groups]
        turns = [turn_of(course, floor=floor) for course in courses]
        others = [course for course, turn in zip(courses, turns, strict=True) if turn is None]
        shared = turn_of(by_rank(others), floor=floor) if len(others) > 1 else None
        if study.participant and len(others) < len(groups) / 2:
            shared = max(filter(None, turns))
        for own, turn in zip(groups, turns, strict=True):
            if found := turn or shared:
                in_peak[own] = True
                reasons[trials.context.times[own[0]]] = _peaked(found, trials, pooled=turn is None)
    return reasons, in_peak


def _peaked(turn: Turn, trials: Trials, *, pooled: bool) -> Reason:
    shape = "falls and then rises" if turn.trough else "rises and then falls"
    whose = "judged with the other participants or groups, " if pooled else ""
    cure = f"Use {option('curve', 'peak')}"
    if trials.state is not None:
        cure = (
            "Give signed levels without their sign, or leave out those beyond the turn. For judgements such "
            f"as simultaneity, use {option('response')} and {option('curve', 'peak')}"
        )
    return Reason(PEAKED, f"{whose}the share of responses {shape} with the level. {cure}")


def check_counts(levels: Floats, successes: Floats, sizes: Floats, model: CurveModel) -> None:
    """Refuse counts, at distinct and rising levels, to which no rising curve can be fitted."""
    n_trials = int(sizes.sum())
    on_axis = levels[levels > 0] if model.log else levels
    if len(on_axis) < 2:
        raise NotMeasurableError(
            "too few levels", "a curve needs two or more, not counting a zero on a log axis"
        )
    if successes.sum() in (0, n_trials):
        outcome = "correct or positive" if successes.any() else "wrong or negative"
        raise NotMeasurableError("one outcome only", f"every response was {outcome}. Test other levels")
    check_trial_count(n_trials)
    if _trend(successes, sizes) < _FALL:
        raise NotMeasurableError(
            "decreasing",
            "the share of correct or positive responses falls as the level rises. Check the coding "
            f"({option('positive')}), or give levels that grow as the task gets easier",
        )


def switch_of(
    levels: Floats, successes: Floats, sizes: Floats, model: CurveModel
) -> tuple[float, float] | None:
    """The last level with a failure and the first with a success, if they separate the responses.

    Where guesses succeed, the lack of any at the low levels is luck, and says nothing of the slope.
    """
    last_failure = float(levels[successes < sizes].max())
    first_success = float(levels[successes > 0].min())
    if model.fixed_floor > 0 or last_failure > first_success:
        return None
    return last_failure, first_success


def check_rise(
    success: Bools, model: CurveModel, log_likelihood: float, misfit: float, *, slope_known: bool
) -> None:
    """Refuse a fitted curve that is no better than a flat line.

    ``misfit`` is the dispersion of responses that plainly depart from the curve, and otherwise 1. Where a
    prior or the user gives the slope, the levels need not show it, and must only be above chance.
    """
    n_successes = success.sum()

    def deviance(share: float) -> float:
        flat = xlogy(n_successes, share) + xlogy(len(success) - n_successes, 1 - share)
        return float(2 * (log_likelihood - flat))

    mean = success.mean()
    if isinstance(model.chance, float) and deviance(model.chance) < _ABOVE_CHANCE:
        raise NotMeasurableError(
            "at chance",
            f"{mean:.0%} correct is not reliably above the guess rate. Test higher levels, and check "
            f"{option('chance')}",
        )
    if slope_known:
        return
    if deviance(mean) < _RISE:
        raise NotMeasurableError(
            "no reliable rise",
            f"the share is {mean:.0%} overall, and any rise could be chance. Test a wider range of levels, "
            "give signed ones without their sign if the outcome is correctness, and name any interleaved "
            f"staircases with {option('block')}",
        )
    if deviance(mean) < _RISE * misfit:
        raise NotMeasurableError(
            "misfit",
            "the share changes with the level, but not along a rising curve. Leave out the levels at which "
            "it falls again",
        )


def _trend(successes: Floats, sizes: Floats) -> float:
    """Cochran and Armitage's z, on the levels' ranks."""
    mean = successes.sum() / sizes.sum()
    centred_ranks = np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2
    return float(centred_ranks @ successes / np.sqrt(mean * (1 - mean) * sizes @ centred_ranks**2))
