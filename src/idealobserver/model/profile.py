"""Profile-likelihood intervals for any parameters of any objective."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.model.likelihood import Objective, covariance_of, maximise
from idealobserver.stats.intervals import Z95


def profile_limits(
    objective: Objective,
    peak: Floats,
    free: Bools,
    indices: Sequence[int],
    *,
    radius: float = Z95,
    fan: Sequence[float] = (0.95, 1.05),
    elsewhere: Sequence[Floats] = (),
    most_steps: int = 40,
) -> Floats:
    """How far each parameter can move, with the others refitted, before the root deviance is ``radius``.

    Returns the rows low and high. A limit is the parameter's bound, or infinite, where the likelihood
    never falls that far. Each round refits one batch: a few points on both sides of every parameter.

    Parameters
    ----------
    fan : sequence of float
        The first round's points, as multiples of Wald's limit. A wide fan saves rounds where trials are few.
    elsewhere : sequence of arrays
        Further starts for each refit, where the likelihood can have several peaks.
    """
    top, _, information = (part[0] for part in objective.evaluate(peak[None]))
    covariance = covariance_of(information, free & objective.interior(peak))
    searches = [
        _Side(objective, peak, covariance[index], index, sign, radius)
        for sign in (-1, 1)
        for index in indices
    ]
    for _ in range(20):
        if not (going := [side for side in searches if side.limit is None]):
            break
        distances = np.array([side.proposals(np.array(fan)) for side in going])
        ahead = np.array([side.starts(row) for side, row in zip(going, distances, strict=True)])
        others = np.repeat([free & (np.arange(len(peak)) != side.index) for side in going], len(fan), axis=0)
        ahead = ahead.reshape(others.shape)
        starts = np.clip(
            [ahead, *(np.where(others, other, ahead) for other in elsewhere)],
            objective.lower,
            objective.upper,
        )
        found = maximise(
            objective,
            np.vstack(list(starts)),
            np.tile(others, (len(starts), 1)),
            tolerance=1e-3,
            most_steps=most_steps,
        )
        values = np.nan_to_num(found.value, nan=-1e100, neginf=-1e100).reshape(len(starts), -1)
        best = found.parameters.reshape(starts.shape)[values.argmax(axis=0), np.arange(len(ahead))]
        roots = np.sqrt(2 * np.maximum(top - values.max(axis=0), 0)).reshape(distances.shape)
        for side, *outcome in zip(going, distances, roots, best.reshape(*distances.shape, -1), strict=True):
            side.update(*outcome)
    return np.reshape(
        [
            peak[side.index] + side.sign * (side.crossing() if side.limit is None else side.limit)
            for side in searches
        ],
        (2, -1),
    )


class _Side:
    """The search for one limit. It keeps the farthest point found inside the interval, and the next."""

    def __init__(
        self, objective: Objective, peak: Floats, covariance: Floats, index: int, sign: int, radius: float
    ) -> None:
        self.index, self.sign, self.radius, self.anchor = index, sign, radius, peak
        self.room = abs((objective.upper if sign > 0 else objective.lower)[index] - peak[index])
        spread = np.sqrt(abs(covariance[index]))
        self.guess = radius * spread or 0.03 / max(objective.reach[index], 1)
        self.drift = sign * (covariance / covariance[index] if spread else np.eye(len(peak))[index])
        self.near, self.low, self.far, self.high = 0.0, 0.0, np.inf, np.inf
        self.limit: float | None = None if self.room else 0.0

    def crossing(self) -> float:
        """The limit's distance from the peak, by a straight line between the two points."""
        if np.isinf(self.far):
            return float(self.room)
        return float(self.near + (self.far - self.near) * (self.radius - self.low) / (self.high - self.low))

    def proposals(self, fan: Floats) -> Floats:
        if np.isfinite(self.far):
            return np.linspace(self.near, self.far, len(fan) + 2)[1:-1]
        farthest = 1.1 + 3 * len(fan) * (1 - self.low / self.radius)
        beyond = self.near * np.geomspace(1, farthest, len(fan) + 1)[1:]
        first = min(self.guess, self.room / fan.mean()) * fan
        distances: Floats = np.minimum(beyond if self.near else first, self.room)
        return distances

    def starts(self, distances: Floats) -> Floats:
        """Points on the line along which the other parameters have so far moved."""
        starts: Floats = self.anchor + np.outer(distances - self.near, self.drift)
        return starts

    def update(self, distances: Floats, roots: Floats, parameters: Floats) -> None:
        if len(inside := np.flatnonzero(roots < self.radius)):
            last = inside[-1]
            self.drift = (parameters[last] - self.anchor) / (distances[last] - self.near)
            self.near, self.low, self.anchor = distances[last], roots[last], parameters[last]
        if len(outside := np.flatnonzero(distances > self.near)):
            self.far, self.high = distances[outside[0]], roots[outside[0]]
        if (
            self.near >= self.room
            or self.high - self.low < 0.13 * self.radius
            or self.far - self.near < 0.01 * self.near
        ):
            self.limit = self.crossing()
