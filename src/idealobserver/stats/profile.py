"""Profile-likelihood intervals for any parameters of any objective."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.stats.intervals import Z95
from idealobserver.stats.likelihood import Objective, covariance_of, maximise


def profile_limits(
    objective: Objective, peak: Floats, free: Bools, indices: Sequence[int], *, radius: float = Z95
) -> Floats:
    """How far each parameter can move, with the others refitted, before the root deviance is ``radius``.

    Returns the rows low and high. A limit is the parameter's bound, or infinite, where the likelihood
    never falls that far. Both sides of all the parameters are sought in one batch.
    """
    top, _, information = (part[0] for part in objective.evaluate(peak[None]))
    places, sides = np.tile(indices, 2), np.repeat([-1.0, 1.0], len(indices))
    covariance = covariance_of(information, free & objective.interior(peak))
    spread = np.sqrt(np.abs(covariance[places, places]))
    room = np.where(sides < 0, (peak - objective.lower)[places], (objective.upper - peak)[places])
    others = free & (np.arange(len(peak)) != places[:, None])

    # Each search keeps the farthest point found inside the interval, and the nearest outside.
    inner, outer = np.zeros((2, len(places))), np.full((2, len(places)), np.inf)
    anchors = np.tile(peak, (len(places), 1))
    drift = covariance[places] * (sides / np.maximum(spread**2, 1e-300))[:, None]
    distance = np.minimum(
        np.where(spread > 0, radius * spread, 0.01 / np.maximum(objective.reach[places], 1)), room
    )
    active = np.flatnonzero(room > 0)
    for _ in range(30):
        starts = anchors[active] + drift[active] * (distance - inner[0])[active, None]
        starts[np.arange(len(active)), places[active]] = (peak[places] + sides * distance)[active]
        starts = np.clip(starts, objective.lower, objective.upper)
        found = maximise(objective, starts, others[active], tolerance=1e-3, most_steps=40)
        roots = np.sqrt(2 * np.maximum(top - np.nan_to_num(found.value, nan=-1e100, neginf=-1e100), 0))
        inside = roots < radius
        moved = active[inside]
        drift[moved] = (found.parameters[inside] - anchors[moved]) / (distance - inner[0])[moved, None]
        anchors[moved] = found.parameters[inside]
        inner[:, moved] = distance[moved], roots[inside]
        outer[:, active[~inside]] = distance[active[~inside]], roots[~inside]

        (near, low), (far, high) = inner[:, active], outer[:, active]
        with np.errstate(divide="ignore", invalid="ignore"):
            close = np.abs(roots - radius) < 0.01
            share = np.clip((radius - low) / (high - low), 0.02, 0.98)
            beyond = near * np.minimum((radius / low) ** 1.3, 4)
            proposal = np.where(np.isfinite(far), near + share * (far - near), beyond)
            proposal = np.where(close, distance[active] * radius / roots, proposal)
        distance[active] = np.minimum(proposal, room[active])
        active = active[~close & (near < room[active]) & (far - near > 1e-4 * near)]
        if not len(active):
            break
    unbounded = active[np.isinf(outer[0, active])]
    distance[unbounded] = room[unbounded]
    limits: Floats = (peak[places] + sides * distance).reshape(2, -1)
    return limits
