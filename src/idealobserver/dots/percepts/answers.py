"""A person's responses to dots, in the coding of the task."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_label, response_counts, response_labels
from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.grouping import usable
from idealobserver.core.labels import label_key
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.dots.percepts.global_motion import task_of
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import Table

_MEANINGS = {"2afc": "the second interval", "yes-no": "that there was motion"}


def coded_trials(trials: Trials) -> DotTrials:
    """The trials that have dots and any response, which becomes degrees or a state. Notes say how."""
    dots = copy(dot_trials(trials))
    dots.level = None  # an unknown coherence loses no trial
    blank = np.isnan(dots.positions[..., 0]).all(axis=-1)
    kept = dot_trials(
        usable(dots.drop((~blank).sum(axis=-1).min(axis=-1) < 2, "fewer than two frames of dots"))
    )
    task, stimulus = task_of(kept), kept.stimulus
    _add_signal(kept, task)
    if kept.response is None:
        return kept
    keys = [label_key(label) for label in kept.response]
    directions = [] if stimulus is None or task != "direction" else stimulus.directions.tolist()
    angles = {angle + turn: place for place, angle in enumerate(directions) for turn in (0, -360)}
    if task == "report":
        kept.response = _degrees(kept.response)
    elif set(keys) <= set(angles) and not set(keys) <= set(range(len(directions))) and kept.positive is None:
        kept.response = np.array([angles[key] for key in keys])
    elif len(directions) > 2:
        if not set(keys) <= set(range(len(directions))):
            raise InputError(
                f"Give each response as one of the directions {listing(directions)}, or as its place from 0."
            )
        kept.response = np.array(keys, dtype=int)
    else:
        positive = _positive(kept)
        meaning = f"motion towards {directions[1]:g}°" if directions else _MEANINGS[task]
        kept.response = is_label(kept.response, positive) * 1
        kept.notes += (f"The response `{positive}` is taken to mean {meaning}. If not, use `--positive`.",)
    return kept


def _add_signal(trials: DotTrials, task: str) -> None:
    """Check the columns of the signal, and let its state and its direction stand in for each other."""
    trials.table = table = trials.table.copy()
    if task == "report" and "direction_deg" not in table and trials.state is not None:
        table["direction_deg"] = trials.state
    for name in ("coherence", "direction_deg", "displacement_deg"):
        if name in table:
            table[name] = numbers(Table(table, "the table of trials"), name, np.ones(len(table), dtype=bool))
    if task == "report" and "direction_deg" in table:
        _check_angles(table["direction_deg"].dropna().to_numpy(), "true direction")
    if task == "direction" and trials.state is None and "direction_deg" in table:
        trials.state = table["direction_deg"].to_numpy() if table["direction_deg"].notna().all() else None


def _positive(trials: DotTrials) -> Any:
    if len(response_counts(trials)) == 1 and set(map(label_key, response_counts(trials))) <= {0, 1}:
        return 1 if trials.positive is None else trials.positive
    return response_labels(trials, otherwise="If they are directions, the task is `report`.")[1]


def _degrees(values: Labels) -> Floats:
    responses = pd.Series(values)
    angles: Floats = pd.to_numeric(responses, errors="coerce").to_numpy(float)
    if not np.isfinite(angles).all() or (len(angles) >= 10 and len(np.unique(angles)) <= 2):
        odd = responses[~np.isfinite(angles)].unique().tolist() or responses.unique().tolist()
        raise InputError(
            f"Reports must be directions in degrees, but the responses include {listing(odd, most=4)}. "
            "For choices, describe the stimulus and its `--task`."
        )
    _check_angles(angles, "report")
    return angles % 360


def _check_angles(angles: Floats, what: str) -> None:
    """Refuse radians, and a likely code for a missing angle: a wild one, or the one negative value."""
    if len(angles) < 10:
        return
    negative = angles[angles < 0]
    if np.abs(angles).max() > 720 or (angles.max() > 180 and len(negative) and np.ptp(negative) == 0):
        odd = angles[np.abs(angles).argmax()] if np.abs(angles).max() > 720 else negative[0]
        raise InputError(
            f"A {what} is {odd:g}°, unlike the others. If that codes for a missing one, empty those cells."
        )
    if np.abs(angles).max() <= 2 * np.pi + 1e-3 and np.ptp(angles) > 3:
        raise InputError(
            f"Every {what} is within 2π of zero, so they seem to be radians. Give them in degrees."
        )
