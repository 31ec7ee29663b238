"""A person's responses to dots, in the coding of the task."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import response_labels
from idealobserver.core.arrays import Floats, Ints, Labels
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.grouping import usable
from idealobserver.core.labels import label_key
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import Table

_MEANINGS = {"2afc": "the second interval", "yes-no": "that there was motion"}
# Fewer angles than this could look like choices, radians or codes by chance.
_FEWEST_TO_JUDGE = 10
# An angle of more than two turns is taken for a code, such as 999.
_WILD_DEG = 720
# 2π, perhaps rounded up, and the range over which angles in radians would spread: about half the circle.
_MOST_RADIANS = 2 * np.pi + 1e-3
_LEAST_SPREAD_RADIANS = 3


def coded_trials(trials: Trials, by: str | Sequence[str] | None = None) -> DotTrials:
    """The trials that have dots and any response, which becomes degrees or a state. Notes say how."""
    dots = copy(dot_trials(trials))
    dots.level = None  # an unknown coherence loses no trial
    has_dots = ~np.isnan(dots.positions[..., 0]).all(axis=-1)  # (trial, interval, frame)
    fewest_frames = has_dots.sum(axis=-1).min(axis=-1)
    kept = dot_trials(usable(dots.drop(fewest_frames < 2, "fewer than two frames of dots")))
    _add_signal(kept)
    groups = [kept.condition(name, "by") for name in as_names(by)]
    # The group columns already come first in every table.
    kept.keys = tuple(name for name in kept.keys if name not in groups)
    if kept.response is None:
        return kept
    if kept.task == "report":
        kept.response = _degrees(kept.response)
    else:
        _code_choices(kept)
    return kept


def _add_signal(trials: DotTrials) -> None:
    """Check the columns of the signal, and let its state and its direction stand in for each other."""
    task = trials.task
    table = trials.table.copy()
    trials.table = table
    if task == "report" and "direction_deg" not in table and trials.state is not None:
        table["direction_deg"] = trials.state
    for name in ("coherence", "direction_deg", "displacement_deg"):
        if name in table:
            table[name] = numbers(Table(table, "the table of trials"), name, np.ones(len(table), dtype=bool))
    if task in ("direction", "2afc") and "coherence" in table and (table["coherence"] < 0).any():
        # The sign of a signed coherence is the state.
        trials.state = (table["coherence"] > 0).to_numpy(int)
        table["coherence"] = table["coherence"].abs()
    if "direction_deg" not in table:
        return
    directions = table["direction_deg"]
    if task == "report":
        _check_angles(directions.dropna().to_numpy(), "true direction")
    elif task == "direction" and trials.state is None and directions.notna().all():
        trials.state = directions.to_numpy()


def _code_choices(trials: DotTrials) -> None:
    """Replace each choice by the state that it names."""
    if trials.stimulus is not None and trials.task == "direction":
        directions = trials.stimulus.directions.tolist()
        states = _named_directions(trials, directions)
        if states is not None:
            trials.response = states
            return
        meaning = f"motion towards {directions[1]:g}°"
    else:
        meaning = _MEANINGS[trials.task]
    positive = _positive(trials)
    trials.response = trials.coded("response").means(positive).astype(int)
    trials.notes += (
        f"The response `{positive}` is taken to mean {meaning}. If not, use {option('positive')}.",
    )


def _named_directions(trials: DotTrials, directions: list[float]) -> Ints | None:
    """The states that the responses name by angle or by index, or None for two choices of another kind."""
    codes, labels = trials.coded("response")
    keys = [label_key(label) for label in labels]
    state_of_angle: dict[float | str, int] = {
        angle + turn: state for state, angle in enumerate(directions) for turn in (0, -360)
    }
    are_angles = set(keys) <= set(state_of_angle)
    are_indices = set(keys) <= set(range(len(directions)))
    if are_angles and not are_indices and trials.positive is None:
        return np.array([state_of_angle[key] for key in keys])[codes]
    if len(directions) == 2:
        return None
    if not are_indices:
        raise InputError(
            f"Give each response as one of the directions {listing(directions)}, or as its index from 0."
        )
    return np.array(keys, dtype=int)[codes]


def _positive(trials: DotTrials) -> Any:
    """The positive response. Someone who always answered 0, or always 1, is still understood."""
    labels = trials.coded("response").labels
    if len(labels) == 1 and label_key(labels[0]) in (0, 1):
        return 1 if trials.positive is None else trials.positive
    _, positive = response_labels(trials, otherwise="If they are directions, the task is `report`.")
    return positive


def _degrees(values: Labels) -> Floats:
    responses = pd.Series(values)
    angles: Floats = pd.to_numeric(responses, errors="coerce").to_numpy(float)
    not_numbers = responses[~np.isfinite(angles)]
    look_like_choices = len(angles) >= _FEWEST_TO_JUDGE and len(np.unique(angles)) <= 2
    if len(not_numbers) or look_like_choices:
        odd = not_numbers if len(not_numbers) else responses
        raise InputError(
            "Reports must be directions in degrees, but the responses include "
            f"{listing(odd.unique().tolist(), most=4)}. For choices, describe the stimulus and its "
            f"{option('task')}."
        )
    _check_angles(angles, "report")
    return angles % 360


def _check_angles(angles: Floats, what: str) -> None:
    """Refuse radians, and a likely code for a missing angle."""
    if len(angles) < _FEWEST_TO_JUDGE:
        return
    code = _missing_code(angles)
    if code is not None:
        raise InputError(
            f"A {what} is {code:g}°, unlike the others. If that codes for a missing one, empty those cells."
        )
    if np.abs(angles).max() <= _MOST_RADIANS and np.ptp(angles) > _LEAST_SPREAD_RADIANS:
        raise InputError(
            f"Every {what} is within 2π of zero, so they seem to be radians. Give them in degrees."
        )


def _missing_code(angles: Floats) -> float | None:
    """A wild angle, or the one negative value among angles that run from 0 to 360."""
    largest = angles[np.abs(angles).argmax()]
    if abs(largest) > _WILD_DEG:
        return float(largest)
    negative = np.unique(angles[angles < 0])
    if angles.max() > 180 and len(negative) == 1:
        return float(negative[0])
    return None
