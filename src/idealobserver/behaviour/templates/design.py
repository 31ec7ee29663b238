"""What a template predicts, and among which trials that may be permuted."""

from typing import Any

import numpy as np

from idealobserver.behaviour.coding import is_correct, is_label, response_labels, sizes_text
from idealobserver.behaviour.evidence import level_bins
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import combined, encode, label_key, matches
from idealobserver.core.trials import Trials
from idealobserver.io.labels import SCORES


def outcomes(trials: Trials, *, bubbles: bool) -> tuple[Trials, tuple[Any, Any]]:
    """The trials with the response that is predicted, and its two labels. Bubbles predict correctness."""
    if bubbles and _holds_choices(trials):
        trials = trials.with_response(np.where(is_correct(trials), "correct", "incorrect"))
        return trials, ("incorrect", "correct")
    labels = response_labels(trials)
    if not bubbles or trials.positive is not None:
        return trials, labels
    scores = [{**SCORES, -1: 0}.get(label_key(each)) for each in labels]
    if set(scores) != {0, 1}:
        raise InputError(
            f"Bubbles needs to know which trials were correct, and the responses are `{labels[0]}` and "
            f"`{labels[1]}`. Name `--state`, with `--map` if its labels differ, or name the one that "
            "means correct with `--positive`."
        )
    return trials, labels if scores[1] else labels[::-1]


def _holds_choices(trials: Trials) -> bool:
    """Whether the responses name states, and are not already 1 for correct and 0 for incorrect."""
    if trials.state is None or trials.response is None or trials.source.get("scored"):
        return False
    (codes, states), said = encode(trials.state), encode(trials.response)[1]
    if not all(matches(label, states) for label in said):
        return False
    if [label_key(label) for label in said] != [0, 1] or {"simulated", "chose_state"} & set(trials.source):
        return True
    rates = np.bincount(codes, is_label(trials.response, 1)) / np.bincount(codes)
    if len(states) == 2 and rates.min() > 0.55 and rates[1] - rates[0] > 0.2:
        raise InputError(
            "The responses are mostly 1 in both states, so they could be choices or their correctness. Give "
            "Bubbles a column of correctness, with `--correct`."
        )
    return bool(len(states) == 2 and rates.min() <= 0.55)


def conditions(trials: Trials, compare: str) -> tuple[Labels, list[Any]]:
    """The compared condition of each trial, and its labels."""
    by_state = compare == "state" and "state" not in trials.table and trials.state is not None
    values = np.asarray(trials.state if by_state else trials.table[trials.condition(compare, "compare")])
    return values, encode(values)[1]


def two_conditions(trials: Trials, compare: str) -> list[Any]:
    """The labels of the two conditions that are compared."""
    values, labels = conditions(trials, compare)
    if len(labels) != 2:
        sizes = dict(zip(labels, np.bincount(encode(values)[0]).tolist(), strict=True))
        raise InputError(
            f"`--compare` needs two conditions, and `{compare}` has {sizes_text(sizes)}. Keep two with "
            "`--where`."
        )
    return labels


def stratified(trials: Trials, others: list[Labels], *, bubbles: bool) -> Noise:
    """The noise within each state, block, level and combination of these other labels.

    Within bins of many levels, the stimulus's slope in the level is taken out. For Bubbles that slope is in
    the area that they reveal, which is binned too.
    """
    level, covariate = level_bins(trials.level)
    intervals, area = trials.intervals, None
    if bubbles:
        intervals = [getattr(trials, "masks", trials.features)]
        area, covariate = level_bins(intervals[0].sum(axis=1, dtype=float))
    strata = combined(len(trials), trials.state, trials.groups, level, area, *others)
    return Noise(intervals, trials.feature_shape, strata, covariate)
