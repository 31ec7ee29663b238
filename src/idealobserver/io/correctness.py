"""Responses that were recorded only as correct or incorrect."""

from copy import copy

import numpy as np

from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, decode
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing

# Features are taken for the signal's interval if their difference from the other's is beyond doubt over all
# trials, in standard errors, while none of them clearly follows the state.
_CERTAIN_Z = 6
_CLEAR_Z = 4
_FEWEST_TRIALS = 20


def answered_by_state(trials: Trials, states: Coded) -> Trials:
    """Turn responses of 1 for correct and 0 for incorrect into the states that they name."""
    if len(states.labels) != 2:
        raise InputError(
            f"{option('correct')} gives the response only with two states, and there are "
            f"{listing(states.labels)}. Use {option('response')}."
        )
    was_correct = np.asarray(trials.response) == 1
    answered = copy(trials)
    answered.response = decode(states.labels, np.where(was_correct, states.codes, 1 - states.codes))
    return answered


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
