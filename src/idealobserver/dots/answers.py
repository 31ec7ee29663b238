"""A person's responses to dots, in the coding of the task."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_label, response_counts, response_labels
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, listing
from idealobserver.core.grouping import usable
from idealobserver.core.labels import label_key
from idealobserver.core.trials import Trials
from idealobserver.dots.global_motion import task_of
from idealobserver.dots.trials import DotTrials, dot_trials

_MEANINGS = {
    "2afc": "the second interval",
    "yes-no": "that there was motion",
    "direction": "the stimulus's (last) direction",
}


def coded_trials(trials: Trials) -> DotTrials:
    """The trials that have dots and any response, which becomes degrees or a state. Notes say how."""
    dots = copy(dot_trials(trials))
    dots.level = None  # an unknown coherence loses no trial
    blank = np.isnan(dots.positions[..., 0]).all(axis=-1)
    kept = dot_trials(
        usable(dots.drop((~blank).sum(axis=-1).min(axis=-1) < 2, "fewer than two frames of dots"))
    )
    if kept.response is None:
        return kept
    if (task := task_of(kept)) == "report":
        kept.response = _degrees(kept)
    elif kept.stimulus is not None and task == "direction" and len(kept.stimulus.directions) > 2:
        places = {float(place): place for place in range(len(kept.stimulus.directions))}
        angles = {float(angle): place for place, angle in enumerate(kept.stimulus.directions)}
        keys = [label_key(label) for label in kept.response]
        if (meanings := next((each for each in (places, angles) if set(keys) <= set(each)), None)) is None:
            raise InputError(
                f"Give each response as one of the directions {listing(angles)}, or as its place from 0."
            )
        kept.response = np.array([meanings[float(key)] for key in keys])
    else:
        positive = _positive(kept)
        kept.response = is_label(kept.response, positive) * 1
        kept.notes += (
            f"The response `{positive}` is taken to mean {_MEANINGS[task]}. If not, use `--positive`.",
        )
    return kept


def _positive(trials: DotTrials) -> Any:
    if len(response_counts(trials)) == 1 and set(map(label_key, response_counts(trials))) <= {0, 1}:
        return 1 if trials.positive is None else trials.positive
    return response_labels(trials, otherwise="If they are directions, the task is `report`.")[1]


def _degrees(trials: DotTrials) -> Floats:
    responses = pd.Series(trials.response)
    angles: Floats = pd.to_numeric(responses, errors="coerce").to_numpy(float)
    if not np.isfinite(angles).all() or (len(angles) >= 10 and len(np.unique(angles)) <= 2):
        odd = responses[~np.isfinite(angles)].unique().tolist() or responses.unique().tolist()
        raise InputError(
            "Reports must be directions in degrees, but the responses include "
            f"{listing(odd, most=4)}. For choices, "
            "describe the stimulus and its `--task`."
        )
    if np.abs(angles).max() > 720:
        raise InputError(
            f"A report is {angles[np.abs(angles).argmax()]:g}°. If that codes for no response, empty "
            "those cells."
        )
    if (
        len(angles) >= 10
        and np.abs(angles).max() <= 2 * np.pi + 1e-3
        and np.ptp(angles) > np.pi
        and (trials.stimulus is None or trials.stimulus.task == "report")
    ):
        raise InputError(
            "Every report is within 2π of zero, so they seem to be radians. Give them in degrees."
        )
    return angles % 360
