"""Responses that were recorded only as correct or incorrect."""

from copy import copy

import numpy as np

from idealobserver.core.errors import InputError
from idealobserver.core.labels import decode, encode
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing


def answered_by_state(trials: Trials) -> Trials:
    """Turn responses of 1 for correct and 0 for incorrect into the states that they name."""
    codes, labels = encode(np.asarray(trials.state))
    if len(labels) != 2:
        raise InputError(
            f"`--correct` gives the response only with two states, and there are {listing(labels)}. "
            "Use `--response`."
        )
    answered = copy(trials)
    answered.response = decode(labels, np.where(np.asarray(trials.response) == 1, codes, 1 - codes))
    return answered


def by_interval(trials: Trials) -> Trials:
    """Turn the features of the signal's interval and of the other into those of the second and the first.

    The states say which interval held the signal. Without them every other trial is taken to have had it
    first, which leaves the weights as they are if no bias is fitted.
    """
    assert trials.versus is not None
    swapped = copy(trials)
    swapped.state = np.arange(len(trials)) % 2 if trials.state is None else trials.state
    first = (encode(swapped.state)[0] == 0)[:, None]
    swapped.features = np.where(first, trials.versus, trials.features)
    swapped.versus = np.where(first, trials.features, trials.versus)
    return swapped


def check_by_interval(trials: Trials) -> None:
    """Refuse features that favour the same side in both states, as those of the signal's interval do."""
    if trials.versus is None or len(trials) < 20:
        return
    evidence, signs = trials.evidence, 2.0 * encode(np.asarray(trials.state))[0] - 1
    spread = np.maximum(evidence.std(axis=0), 1e-300) / np.sqrt(len(signs))
    overall, by_state = (
        np.abs(weights @ evidence / len(signs) / spread).max()
        for weights in (np.ones(len(signs)), signs - signs.mean())
    )
    if overall > 6 and by_state < 4:
        raise InputError(
            "The features exceed `--versus` in both states alike, as if they were the signal's "
            "interval and not the second. If so, name the column that says where the signal was with "
            "`--signal-in`, not `--state`."
        )
