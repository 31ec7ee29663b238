"""What a template predicts, and among which trials that may be permuted."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_correct, is_label, response_labels, sizes_text
from idealobserver.core.arrays import Floats, Ints, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import combined, encode, label_key, matches
from idealobserver.core.trials import Trials
from idealobserver.stats.noise import Noise

_MOST_LEVELS = 10


def outcomes(trials: Trials, *, bubbles: bool) -> tuple[Trials, tuple[Any, Any]]:
    """The trials with the response that is predicted, and its two labels. Bubbles predict correctness."""
    if bubbles and _holds_choices(trials):
        trials = trials.with_response(np.where(is_correct(trials), "correct", "incorrect"))
        return trials, ("incorrect", "correct")
    labels = response_labels(trials)
    if (
        bubbles
        and trials.positive is None
        and [label_key(each) for each in labels] == ["correct", "incorrect"]
    ):
        return trials, labels[::-1]
    return trials, labels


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
    values = np.asarray(trials.state if by_state else trials.table[trials.condition(compare, "--compare")])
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


def stratified(trials: Trials, others: list[Labels | Ints], *, bubbles: bool) -> Noise:
    """The noise within each state, block, level and combination of these other labels.

    Many levels, as of a staircase, are put in bins, and the stimulus's slope in the level is taken out within
    each. For Bubbles the level is their number, or else the area that they reveal.
    """
    intervals, level, covariate = trials.intervals, trials.level, None
    if bubbles:
        intervals = [getattr(trials, "masks", trials.features)]
        level = intervals[0].sum(axis=1, dtype=float) if level is None else level
    if level is not None and pd.Series(level).nunique() > _MOST_LEVELS:
        covariate = _numbers(level)
        n_bins = int(np.clip(len(trials) // 100, 1, _MOST_LEVELS))
        level = np.searchsorted(np.quantile(covariate, np.arange(1, n_bins) / n_bins), covariate)
    strata = combined(len(trials), trials.state, trials.groups, level, *others)
    return Noise(intervals, trials.feature_shape, strata, covariate)


def _numbers(level: Labels) -> Floats:
    try:
        return level.astype(float)
    except ValueError as error:
        raise InputError(
            f"More than {_MOST_LEVELS} levels must be numbers ({error}). Check `--level`."
        ) from error
