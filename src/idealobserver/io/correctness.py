"""Responses that were recorded only as correct or incorrect."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, decode, encode
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing

# Features are taken for the signal's interval if their difference from the other's is beyond doubt over all
# trials, in standard errors, while none of them clearly follows the state.
_CERTAIN_Z = 6
_CLEAR_Z = 4
# With fewer trials, a standard error is too rough to judge that by.
_FEWEST_TRIALS = 20


def answered_by_state(trials: Trials, states: Coded) -> Trials:
    """Turn responses of 1 for correct and 0 for incorrect into the states that they name."""
    if len(states.labels) != 2:
        raise InputError(
            f"{option('correct')} gives the response only with two states, and there are "
            f"{listing(states.labels)}. Use {option('response')}."
        )
    answered = copy(trials)
    answered.response = decode(states.labels, _chosen(np.asarray(trials.response), states.codes))
    timeline = trials.timeline
    if timeline is not None and timeline.state is not None and timeline.response is not None:
        first, second = map(encode(timeline.state).means, states.labels)
        known = (first | second) & pd.notna(timeline.response)
        chosen = np.where(known, _chosen(timeline.response, 1 * second), -1)
        answered.timeline = replace(timeline, response=decode([*states.labels, None], chosen))
    return answered


def _chosen(correct: Labels, states: Ints) -> Ints:
    return np.where(correct == 1, states, 1 - states)


def by_interval(trials: Trials) -> Trials:
    """Turn the features of the signal's interval and of the other into those of the second and the first.

    The states say which interval held the signal. Without them every other trial is taken to have had it
    first, which leaves the weights as they are if no bias is fitted.
    """
    assert trials.versus is not None
    swapped = copy(trials)
    if trials.state is None:
        swapped.state = np.arange(len(trials)) % 2
    signal_first = (swapped.coded("state").codes == 0)[:, None]
    swapped.features = np.where(signal_first, trials.versus, trials.features)
    swapped.versus = np.where(signal_first, trials.features, trials.versus)
    return swapped


def check_by_interval(trials: Trials, states: Coded) -> None:
    """Refuse features that favour the same side in both states, as those of the signal's interval do."""
    n_trials = len(trials)
    if trials.versus is None or n_trials < _FEWEST_TRIALS:
        return
    evidence = trials.evidence
    signs = 2.0 * states.codes - 1
    spread = np.maximum(evidence.std(axis=0), 1e-300)  # a feature may be constant
    se = spread / np.sqrt(n_trials)
    overall_z = np.abs(evidence.mean(axis=0) / se).max()
    state_z = np.abs((signs - signs.mean()) @ evidence / n_trials / se).max()
    if overall_z > _CERTAIN_Z and state_z < _CLEAR_Z:
        raise InputError(
            f"The features exceed {option('versus')} in both states alike, as if they were the signal's "
            "interval and not the second. If so, name the column that says where the signal was with "
            f"{option('signal_in')}, not {option('state')}."
        )
