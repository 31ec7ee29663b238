"""Compiled sums over every pair of dots in two frames. A dot that is NaN is in no pair."""

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.compiling import compiled

# A match that costs this many temperatures more than a dot's best has 6e-6 of its weight, and is left out.
_DEPTH = 12.0


@compiled
def _steps_from(dot: Floats, partners: Floats, steps: Floats) -> None:
    """Fill ``steps`` with rows of dx, dy and squared length, from a dot to each of ``partners``, (2, n)."""
    for other in range(partners.shape[1]):
        dx = partners[0, other] - dot[0]
        dy = partners[1, other] - dot[1]
        steps[0, other] = dx
        steps[1, other] = dy
        steps[2, other] = dx * dx + dy * dy


@compiled
def _keep_within(steps: Floats, n_steps: int, limit: float) -> int:
    """Move to the front those of the first steps whose squared length is below a limit, and count them."""
    n_kept = 0
    for index in range(n_steps):
        square = steps[2, index]
        steps[0, n_kept] = steps[0, index]
        steps[1, n_kept] = steps[1, index]
        steps[2, n_kept] = square
        n_kept += square < limit
    return n_kept


@compiled
def step_histograms(first: Floats, second: Floats, width: float, counts: Floats) -> None:
    """Count the steps of each pair of frames, (pair, dot, 2), in square bins of this width.

    ``counts`` has the shape (pair, x, y), and its middle bin is centred on no motion.
    """
    n_bins = counts.shape[1]
    half_side = n_bins * width / 2
    steps = np.empty((3, second.shape[1]))
    for pair in range(len(first)):
        partners = second[pair].T.copy()
        for dot in first[pair]:
            _steps_from(dot, partners, steps)
            for index in range(_keep_within(steps, steps.shape[1], 2 * half_side**2)):
                column = (steps[0, index] + half_side) / width
                row = (steps[1, index] + half_side) / width
                if 0 <= column < n_bins and 0 <= row < n_bins:
                    counts[pair, int(column), int(row)] += 1


@compiled
def _attention(dot: Floats, window: Floats) -> float:
    """A dot's weight under a Gaussian window: its centre's x and y, and its standard deviation."""
    weight: float = np.exp(-((dot[0] - window[0]) ** 2 + (dot[1] - window[1]) ** 2) / (2 * window[2] ** 2))
    return weight


@compiled
def add_rings(movies: Floats, lag: int, weight: float, width: float, window: Floats, rings: Floats) -> None:
    """Add the unit vectors of all steps over ``lag`` frames, times ``weight``, to the rings of their lengths.

    ``movies`` has the shape (movie, frame, dot, 2), and ``rings`` (movie, 2, ring).
    """
    n_rings = rings.shape[2]
    steps = np.empty((3, movies.shape[2]))
    for movie in range(len(movies)):
        for frame in range(movies.shape[1] - lag):
            partners = movies[movie, frame + lag].T.copy()
            for dot in movies[movie, frame]:
                _steps_from(dot, partners, steps)
                own_weight = weight * _attention(dot, window)
                for index in range(_keep_within(steps, steps.shape[1], (n_rings * width) ** 2)):
                    length = np.sqrt(steps[2, index])
                    if length > 0:
                        ring = min(int(length / width), n_rings - 1)
                        rings[movie, 0, ring] += own_weight * steps[0, index] / length
                        rings[movie, 1, ring] += own_weight * steps[1, index] / length


@compiled
def soft_matches(
    movies: Floats, lag: int, temperatures: Floats, costs: Floats, window: Floats, means: Floats
) -> None:
    """The mean over dots of the expected step to a partner, which is one E step from rest.

    ``temperatures`` must fall, and ``costs`` are values of ξ/T. ``means`` begins as zeros of the shape
    (movie, temperature, cost, 2).
    """
    steps = np.empty((3, movies.shape[2]))
    for movie in range(len(movies)):
        n_dots = 0
        for frame in range(movies.shape[1] - lag):
            partners = movies[movie, frame + lag].T.copy()
            for dot in movies[movie, frame]:
                _steps_from(dot, partners, steps)
                least = np.inf
                for square in steps[2]:
                    if square < least:
                        least = square
                if least < np.inf:
                    n_dots += 1
                    _add_matches(steps, least, _attention(dot, window), temperatures, costs, means[movie])
        means[movie] /= max(n_dots, 1)


@compiled
def _add_matches(
    steps: Floats, least: float, attention: float, temperatures: Floats, costs: Floats, sums: Floats
) -> None:
    """Add one dot's expected steps. Weights are relative to its nearest partner's, lest they underflow."""
    n_near = steps.shape[1]
    for row, temperature in enumerate(temperatures):
        n_near = _keep_within(steps, n_near, least + _DEPTH * temperature)
        total = pull_x = pull_y = 0.0
        for index in range(n_near):
            weight = np.exp((least - steps[2, index]) / temperature)
            total += weight
            pull_x += weight * steps[0, index]
            pull_y += weight * steps[1, index]
        for column, cost in enumerate(costs):
            share = attention / (total + np.exp(least / temperature - cost))
            sums[row, column, 0] += share * pull_x
            sums[row, column, 1] += share * pull_y
