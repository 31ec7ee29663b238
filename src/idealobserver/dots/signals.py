"""What a table of trials says of each one's signal: its axis, and which answer it favours."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.labels import encode
from idealobserver.dots.stimulus.display import Task
from idealobserver.io.features import as_numbers

# So that motion across a direction favours it by exactly zero.
_DECIMALS = 12
# Directions in degrees are the same if they agree to this many decimals.
_ANGLE_DECIMALS = 3


def motion_axis(table: pd.DataFrame) -> float:
    """The one axis along which all signals move, from 0 to under 180°. Without one, rightwards."""
    if "direction_deg" not in table:
        return 0.0
    directions = as_numbers(table["direction_deg"])
    has_signal = np.isfinite(directions)
    if "coherence" in table:
        has_signal &= as_numbers(table["coherence"]) != 0
    axes = np.unique((directions[has_signal] % 180).round(_ANGLE_DECIMALS) % 180)
    return float(axes[0]) if len(axes) == 1 else 0.0


def signal_signs(
    table: pd.DataFrame, task: Task, direction_deg: float, sheets: tuple[float, ...] | None = None
) -> Floats | None:
    """How far each trial's signal, from −1 to 1, favours this direction; or None if the table does not say.

    Of two intervals the second is positive. A yes/no trial without a signal has 0.
    """
    if "coherence" in table:
        coherence = as_numbers(table["coherence"])
        if (coherence < 0).any():
            signs: Floats = np.sign(coherence)
            return signs

    along: Floats | None = None
    if "direction_deg" in table:
        angles = as_numbers(table["direction_deg"])[:, None] + np.array(sheets or [0]) - direction_deg
        along = np.cos(np.radians(angles)).mean(axis=1).round(_DECIMALS)
    if along is not None and task in ("direction", "report"):
        return along

    if "state" not in table:
        return None
    states = encode(table["state"].to_numpy())
    if len(states.labels) != 2 and not set(states.labels) <= {0, 1}:
        return None
    # A few trials may all have one state, which is the later if it is 1.
    later = states.labels[-1] if len(states.labels) == 2 else 1
    is_later = np.where(states.codes < 0, np.nan, states.means(later))
    signs = is_later if task == "yes-no" else 2 * is_later - 1
    return signs if along is None else signs * along
