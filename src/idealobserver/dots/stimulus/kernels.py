"""Compiled loops that move dots and count their matches, both in time proportional to their number."""

from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.compiling import compiled
from idealobserver.dots.stimulus.field import Field
from idealobserver.dots.stimulus.trials import NOISE, PLACED, SIGNAL

_POSITION, _WALK, _DIRECTION = range(3)
NOISE_CODES = {"position": _POSITION, "walk": _WALK, "direction": _DIRECTION}


class Rules(NamedTuple):
    """`RandomDots`' rules as numbers. A lifetime of 0 is endless."""

    same_signal: bool
    noise: int
    lifetime: int
    lag: int
    jitter: float


@compiled
def _inside(field: Field, x: float, y: float) -> bool:
    if field.round:
        return 4 * (x * x + y * y) < field.width**2
    return 2 * abs(x) <= field.width and 2 * abs(y) <= field.height


@compiled
def _snapped(field: Field, x: float, y: float) -> tuple[float, float]:
    """The centre of the lattice's cell that holds a point."""
    if not field.pitch:
        return x, y
    left, bottom = -field.width / 2, -field.height / 2
    return (
        left + (np.floor((x - left) / field.pitch) + 0.5) * field.pitch,
        bottom + (np.floor((y - bottom) / field.pitch) + 0.5) * field.pitch,
    )


@compiled
def _moved(field: Field, x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """Where a step leads. Wrapping is one to one, so it keeps the density uniform."""
    if not field.wraps or _inside(field, x + dx, y + dy):
        return x + dx, y + dy
    if not field.round:
        x, y = x + dx, y + dy
        x -= field.width * np.floor(x / field.width + 0.5)
        y -= field.height * np.floor(y / field.height + 0.5)
        return x, y
    while _inside(field, x - dx, y - dy):  # back along its own track, to where that enters the circle
        x, y = x - dx, y - dy
    return x, y


@compiled
def _cell(field: Field, x: float, y: float) -> int:
    columns = int(field.width / field.pitch + 0.5)
    return int((y + field.height / 2) / field.pitch) * columns + int((x + field.width / 2) / field.pitch)


@compiled
def animate(
    positions: Floats,
    moves: Ints,
    n_signal: Floats,
    steps: Floats,
    field: Field,
    rules: Rules,
    taken: Ints,
    rng: Any,
) -> None:
    """Fill ``positions`` (movie, frame, dot, 2), and ``moves``, which starts as zeros.

    Each movie has a mean number of signal dots and a step. ``taken`` is a zero for each lattice cell. It
    holds the number of the last frame that used the cell, and so never needs clearing.
    """
    n_movies, n_frames, n_dots, _ = positions.shape
    order, headings, stamp, chosen = np.arange(n_dots), np.zeros(n_dots), 0, 0
    for movie in range(n_movies):
        step_x, step_y = steps[movie, 0], steps[movie, 1]
        length = np.hypot(step_x, step_y)
        for first in range(rules.lag):
            age = int(rng.random() * rules.lifetime)
            for frame in range(first, n_frames, rules.lag):
                stamp, age = stamp + 1, age + 1
                if frame >= rules.lag and (frame < 2 * rules.lag or not rules.same_signal):
                    chosen = min(int(n_signal[movie] + rng.random()), n_dots)
                    for place in range(chosen):
                        other = place + int(rng.random() * (n_dots - place))
                        order[place], order[other] = order[other], order[place]
                n_moving = chosen if rules.noise == _POSITION else n_dots
                # Signal dots come first in the order, so a noise dot never takes their cells.
                for place in range(n_moving if frame >= rules.lag else 0):
                    dot = order[place]
                    if rules.lifetime and (dot + age) % rules.lifetime == 0:
                        continue
                    dx, dy = step_x, step_y
                    if place >= chosen:
                        heading = 2 * np.pi * rng.random() if rules.noise == _WALK else headings[dot]
                        dx, dy = length * np.cos(heading), length * np.sin(heading)
                        if field.pitch:
                            dx = np.rint(dx / field.pitch) * field.pitch
                            dy = np.rint(dy / field.pitch) * field.pitch
                    elif rules.jitter:
                        dx += rules.jitter * rng.standard_normal()
                        dy += rules.jitter * rng.standard_normal()
                    x = positions[movie, frame - rules.lag, dot, 0]
                    y = positions[movie, frame - rules.lag, dot, 1]
                    x, y = _moved(field, np.float64(x), np.float64(y), dx, dy)
                    x, y = _snapped(field, x, y)
                    if not _inside(field, x, y) or (field.pitch and taken[_cell(field, x, y)] == stamp):
                        continue
                    if field.pitch:
                        taken[_cell(field, x, y)] = stamp
                    positions[movie, frame, dot, 0], positions[movie, frame, dot, 1] = x, y
                    moves[movie, frame, dot] = SIGNAL if place < chosen else NOISE
                for dot in range(n_dots):
                    if moves[movie, frame, dot] != PLACED:
                        continue
                    while True:
                        x, y = _snapped(
                            field, (rng.random() - 0.5) * field.width, (rng.random() - 0.5) * field.height
                        )
                        if _inside(field, x, y) and not (field.pitch and taken[_cell(field, x, y)] == stamp):
                            break
                    if field.pitch:
                        taken[_cell(field, x, y)] = stamp
                    positions[movie, frame, dot, 0], positions[movie, frame, dot, 1] = x, y
                    if rules.noise > _WALK:
                        headings[dot] = 2 * np.pi * rng.random()


@compiled
def count_matches(
    positions: Floats, steps: Floats, field: Field, radius: float, lag: int, tracks: bool
) -> tuple[Ints, Ints]:
    """Count the pairs of dots, ``lag`` frames apart, that each step brings within ``radius`` of each other.

    Gives those counts, and the numbers of dots that the step keeps inside, as (movie, step, pair of frames).
    With ``tracks``, a dot takes part only if it ends an unbroken chain of such matches.
    """
    n_movies, n_frames, n_dots, _ = positions.shape
    counts = np.zeros((n_movies, len(steps), n_frames - lag), dtype=np.int64)
    kept = np.zeros_like(counts)
    # The later frame's dots are listed by the box that they fall in. Few share one.
    side = max(min(int(2 * np.sqrt(n_dots)), int(min(field.width, field.height) / radius / 2)), 1)
    across, up = side / field.width, side / field.height
    heads, following = np.empty(side * side, dtype=np.int32), np.empty(n_dots, dtype=np.int32)
    alive: Bools = np.ones((len(steps), 2, n_dots), dtype=np.bool_)
    torus = field.wraps and not field.round
    for movie in range(n_movies):
        for first in range(lag):
            if tracks:
                alive[:] = True
            for frame in range(first, n_frames - lag, lag):
                now, later = frame // lag % 2, 1 - frame // lag % 2
                heads[:] = -1
                for dot in range(n_dots):
                    column = min(
                        max(int((positions[movie, frame + lag, dot, 0] + field.width / 2) * across), 0),
                        side - 1,
                    )
                    row = min(
                        max(int((positions[movie, frame + lag, dot, 1] + field.height / 2) * up), 0), side - 1
                    )
                    following[dot], heads[row * side + column] = heads[row * side + column], dot
                for step in range(len(steps)):
                    if tracks:
                        alive[step, later] = False
                    for dot in range(n_dots):
                        here = positions[movie, frame, dot, 0], positions[movie, frame, dot, 1]
                        x, y = _moved(
                            field, np.float64(here[0]), np.float64(here[1]), steps[step, 0], steps[step, 1]
                        )
                        if not (alive[step, now, dot] and (field.wraps or _inside(field, x, y))):
                            continue
                        kept[movie, step, frame] += 1
                        left = int(np.floor((x + field.width / 2 - radius) * across))
                        bottom = int(np.floor((y + field.height / 2 - radius) * up))
                        for row in range(
                            bottom, min(int((y + field.height / 2 + radius) * up) + 1, bottom + side)
                        ):
                            for column in range(
                                left, min(int((x + field.width / 2 + radius) * across) + 1, left + side)
                            ):
                                other = heads[_wrapped(row, side) * side + _wrapped(column, side)]
                                while other >= 0:
                                    dx = abs(positions[movie, frame + lag, other, 0] - x)
                                    dy = abs(positions[movie, frame + lag, other, 1] - y)
                                    if torus:
                                        dx, dy = min(dx, field.width - dx), min(dy, field.height - dy)
                                    if dx * dx + dy * dy <= radius * radius:
                                        counts[movie, step, frame] += 1
                                        alive[step, later, other] = True
                                    other = following[other]
    return counts, kept


@compiled
def _wrapped(place: int, side: int) -> int:
    return place if 0 <= place < side else place % side
