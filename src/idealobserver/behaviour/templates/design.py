"""What a template predicts, and among which trials that may be permuted."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_correct, response_labels, sizes_text
from idealobserver.behaviour.design import Past
from idealobserver.behaviour.evidence import level_bins
from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.types import ResponseType, numbers_of
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Floats, Ints, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, combined, encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.io.labels import SCORES
from idealobserver.model.responses.angles import in_radians

# Responses of 0 and 1 are taken for correctness if more than this share are 1 in both states.
_MOSTLY = 0.55
# But if 1 is commoner in state 1 by more than this, they could as well be a biased observer's choices.
_FOLLOWS_STATE = 0.2
# A column follows from the strata if they leave less than this share of its largest value.
_ROUNDING = 1e-6


def outcomes(trials: Trials, *, bubbles: bool) -> tuple[Trials, tuple[Any, Any]]:
    """The trials with the response that is predicted, and its negative and positive label.

    Bubbles predict correctness, and the other methods predict the choice.
    """
    if bubbles and _holds_choices(trials):
        correctness = np.where(is_correct(trials), "correct", "incorrect")
        return trials.with_response(correctness).with_codes(), ("incorrect", "correct")
    labels = response_labels(trials)
    if not bubbles or trials.positive is not None:
        return trials, labels
    first, second = labels
    score_of = {**SCORES, -1: 0}
    scores = (score_of.get(label_key(first)), score_of.get(label_key(second)))
    if scores == (0, 1):
        return trials, (first, second)
    if scores == (1, 0):
        return trials, (second, first)
    raise InputError(
        f"Bubbles needs to know which trials were correct, and the responses are `{first}` and `{second}`. "
        f"Name {option('state')}, with {option('state_map')} if its labels differ, or name the one that "
        f"means correct with {option('positive')}."
    )


def remembered(trials: Trials) -> Past:
    """What of earlier trials can act on this one in Bubbles: their outcomes."""
    holds_choices = _holds_choices(trials)
    _, (_, correct) = outcomes(trials, bubbles=True)

    def past_outcomes(whole: Trials) -> dict[str, Floats]:
        was_correct = is_correct(whole) if holds_choices else whole.coded("response").means(correct)
        is_unanswered = pd.isna(np.asarray(whole.response))
        return {"correct": np.where(is_unanswered, np.nan, 2.0 * was_correct - 1)}

    return past_outcomes


def _holds_choices(trials: Trials) -> bool:
    """Whether the responses name states, and are not already 1 for correct and 0 for incorrect."""
    if trials.state is None or trials.response is None or trials.source.get("scored"):
        return False
    states = trials.coded("state")
    responses = trials.coded("response")
    if not all(matches(label, states.labels) for label in responses.labels):
        return False
    known_to_be_choices = "simulated" in trials.source or "chose_state" in trials.source
    if known_to_be_choices or [label_key(label) for label in responses.labels] != [0, 1]:
        return True
    if len(states.labels) != 2:
        return False
    share_of_ones = np.bincount(states.codes, responses.means(1)) / np.bincount(states.codes)
    if share_of_ones.min() <= _MOSTLY:
        return True
    if share_of_ones[1] - share_of_ones[0] > _FOLLOWS_STATE:
        raise InputError(
            "The responses are mostly 1 in both states, so they could be choices or their correctness. Give "
            f"Bubbles a column of correctness, with {option('correct')}."
        )
    return False


def conditions(trials: Trials, compare: str) -> Coded:
    """The compared condition of each trial. ``"state"`` means the state, unless a column has that name."""
    if compare == "state" and "state" not in trials.table and trials.state is not None:
        return trials.coded("state")
    return encode(trials.table[trials.condition(compare, "compare")])


def two_conditions(trials: Trials, compare: str) -> list[Any]:
    """The labels of the two conditions that are compared."""
    found = conditions(trials, compare)
    if len(found.labels) != 2:
        raise InputError(
            f"{option('compare')} needs two conditions, and `{compare}` has {sizes_text(found.counts)}. "
            f"Keep two with {option('where')}."
        )
    return found.labels


def stratified(
    trials: Trials, others: list[Labels], *, bubbles: bool, observers: Ints | None = None, n_classes: int = 0
) -> Noise:
    """The noise within each state, block, level and combination of these other labels.

    Within bins of many levels, the stimulus's slope in the level is taken out. For Bubbles that slope is in
    the area that they reveal, which is binned too. So as to hold the history and the controls constant,
    each observer's slopes in those are taken out as well. A choice among ``n_classes`` has a slope
    in each class that came before.
    """
    level, covariate = level_bins(trials.level)
    if bubbles:
        masks = getattr(trials, "masks", trials.features)
        intervals = [masks]
        area, covariate = level_bins(masks.sum(axis=1, dtype=float))
    else:
        intervals = trials.intervals
        area = None
    states, values = _state_bins(trials)
    if values is not None:
        covariate = values if covariate is None else np.array([values, covariate])
    strata = combined(len(trials), states, trials.group_codes, level, area, *others)
    noise = Noise(intervals, trials.feature_shape, strata, covariate)
    columns = _covariates(trials)
    if not columns:
        return noise
    if n_classes and "history" in columns:
        came_before = [columns["history"] == number + 1 for number in range(n_classes)]
        columns["history"] = np.hstack(came_before).astype(float)
    held = np.hstack(list(columns.values()))
    return noise.holding(held, np.zeros_like(strata) if observers is None else observers)


def _state_bins(trials: Trials) -> tuple[Ints | None, Floats | None]:
    """Each trial's state. For more than two responses, many true values are put in bins, and given too.

    The signal and the response may both bend with the true value. With √n / 2 bins, a line in each takes up
    a share of only 1/√n of the trials, and what the lines miss shrinks faster than the error does.
    """
    if trials.state is None:
        return None, None
    states = trials.coded("state")
    n_bins = int(np.sqrt(len(trials)) / 2)
    if len(states.labels) <= 2 * n_bins or len(trials.coded("response").labels) <= 2:
        return states.codes, None
    values = true_values(trials)
    if not values.any():
        return states.codes, None
    edges = np.quantile(values, np.arange(1, n_bins) / n_bins)
    return np.searchsorted(edges, values), values


def true_values(trials: Trials) -> Floats:
    """The states if they are numbers, and otherwise zeros."""
    if trials.state is not None:
        values = numbers_of(trials, "state")
        if np.isfinite(values).all():
            return values
    return np.zeros(len(trials))


def with_pulls(trials: Trials, kind: ResponseType) -> Trials:
    """For angles, the trials with each earlier angle in their history replaced by its pull.

    The pull is the sine of its distance from the true angle, or without one from the mean response.
    """
    if not isinstance(kind, Directions) or trials.context is None or trials.context.history is None:
        return trials
    values = true_values(trials)
    now = in_radians(values, kind.period)[:, None]
    if not values.any():
        now += np.angle(np.exp(1j * kind.values(trials)).sum())
    earlier = trials.context.history
    pulled = copy(trials)
    pulled.context = replace(trials.context, history=np.sin(earlier - now) * (earlier != 0))
    return pulled


def beyond_strata(trials: Trials, noise: Noise) -> Trials:
    """The trials with zeros for the history and controls that follow from the strata and earlier columns.

    Their weights cannot be told from the strata's own criteria.
    """
    if trials.context is None:
        return trials
    earlier = np.zeros((len(trials), 0))  # orthonormal
    changed: dict[str, Any] = {}
    for name, columns in _covariates(trials).items():
        changed[name] = columns.copy()
        for index, left in enumerate(noise.unheld.residual(columns.T)):
            left = left - earlier @ (left @ earlier)
            if left.std() > _ROUNDING * np.abs(columns[:, index]).max():
                earlier = np.column_stack([earlier, left / np.linalg.norm(left)])
            else:
                changed[name][:, index] = 0
    measurable = copy(trials)
    measurable.context = replace(trials.context, **changed)
    return measurable


def _covariates(trials: Trials) -> dict[str, Floats]:
    found = {name: getattr(trials.context, name, None) for name in ("history", "controls")}
    return {name: columns for name, columns in found.items() if columns is not None}
