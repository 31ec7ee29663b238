"""The types of response that `fuse` takes, and the numbers as which it takes them."""

from copy import copy
from dataclasses import dataclass
from typing import Literal

import numpy as np

from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.choosing import TypeName, response_type_of
from idealobserver.behaviour.responses.types import Measurements, Ratings, ResponseType, numbers_of
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.cues.conflict import cue_values
from idealobserver.cues.fusing.families import Rated, Reports
from idealobserver.io.labels import MOST_CODES
from idealobserver.model.families import Family, Probit
from idealobserver.model.responses.measurements import spread_of

# Gaussian values all but never lie more interquartile ranges than this from their median: it is 4 SDs.
_USUAL_RANGES = 3


@dataclass(frozen=True)
class ResponseModel:
    """How responses arise.

    ``unit_gain`` says that continuous ones move one for one with the cues. With ``from_zero``, intercepts
    are the biases where every cue is zero; otherwise they are at the mean level, which any origin suits.
    """

    kind: ResponseType
    unit_gain: bool = False
    lapse: Literal["fit"] | float = "fit"
    from_zero: bool = False

    @property
    def continuous(self) -> bool:
        """Whether they are measurements or angles."""
        return isinstance(self.kind, Measurements)

    @property
    def rated(self) -> bool:
        """Whether they are ratings."""
        return isinstance(self.kind, Ratings)

    @property
    def period(self) -> float | None:
        """The period of angles, and None for other responses."""
        return self.kind.period if isinstance(self.kind, Directions) else None

    def family(self, responses: Floats, origins: Floats | float = 0.0, unit: float = 1.0) -> Family:
        """The likelihood of responses from `as_numeric`. Continuous ones may be divided by a ``unit``."""
        if self.continuous:
            period = None if self.period is None else self.period / unit
            return Reports(responses, origins, period)
        return Rated(responses) if self.rated else Probit(responses > 0)


def fused_type(trials: Trials, name: TypeName | None, period: float | None, continuous: bool) -> ResponseType:
    """The type of these responses, if they can follow a level."""
    if name == "nominal":
        raise InputError(
            "Nominal responses have no level that cues could be fused into. If their classes lie along the "
            f"cues' scale, number them in that order and give {option('response_type', 'ordinal')}. "
            f"Otherwise join them into two with {option('derive')}."
        )
    if continuous and name not in (None, "continuous", "circular"):
        raise InputError(
            f"{option('continuous', True)} contradicts {option('response_type', name)}. Leave one out."
        )
    if continuous and name is None and period is None:
        name = "continuous"
    return response_type_of(trials, name, period, most_categories=MOST_CODES)


def as_numeric(trials: Trials, model: ResponseModel) -> Trials:
    """Two responses as ±1, and ratings as ranks about zero, so that a change of sign reverses either."""
    coded = copy(trials)
    labels = model.kind.labels
    if model.rated:
        coded.response = np.searchsorted(labels, numbers_of(trials, "response")) - (len(labels) - 1) / 2
    elif not model.continuous:
        coded.response = np.where(model.kind.values(trials), 1.0, -1.0)
    elif np.asarray(trials.response).dtype != float:  # a new array would be encoded anew
        coded.response = numbers_of(trials, "response")
    return coded


def with_unwrapped_cues(trials: Trials, period: float) -> Trials:
    """Move cues by whole turns, so that each trial's lie together, near the mean direction of them all."""
    values = cue_values(trials)
    levels = unwrapped(mean_direction(values, period, axis=1), period)
    moved = copy(trials)
    moved.features = np.nan_to_num(unwrapped(values, period, levels))
    moved.shown = ~np.isnan(values)
    moved.versus = None
    return moved


def unwrapped(angles: Floats, period: float, near: Floats | None = None) -> Floats:
    """Angles moved by whole turns to where they are nearest these, or their own mean direction."""
    near = mean_direction(angles, period) if near is None else near
    moved: Floats = angles - period * np.round((angles - near) / period)
    return moved


def mean_direction(angles: Floats, period: float, axis: int | None = None) -> Floats:
    """The circular mean of the angles that are not NaN, with the axis kept."""
    unit = period / (2 * np.pi)
    radians = angles / unit
    sines, cosines = (np.nansum(part(radians), axis=axis, keepdims=True) for part in (np.sin, np.cos))
    direction: Floats = unit * np.arctan2(sines, cosines)
    return direction


def winsorised(values: Floats) -> Floats:
    """Values with any outliers drawn in, so that no slip decides their mean, spread or trend."""
    reach = _USUAL_RANGES * spread_of(values)
    middle = float(np.median(values))
    return values.clip(middle - reach, middle + reach)


def levels_of(trials: Trials) -> Floats:
    """The mean of each trial's cues."""
    assert trials.shown is not None
    levels: Floats = trials.features.sum(axis=1) / trials.shown.sum(axis=1)
    return levels
