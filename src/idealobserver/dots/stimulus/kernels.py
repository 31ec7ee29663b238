"""Compiled loops that move dots and count their matches, both in time proportional to their number.

Both need the same geometry, and a kernel calls none from another file, so they share this one.
"""

from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.compiling import compiled
from idealobserver.dots.stimulus.field import Field
from idealobserver.dots.stimulus.trials import NOISE, PLACED, SIGNAL

_POSITION, _WALK, _DIRECTION = range(3)
NOISE_CODES = {"position": _POSITION, "walk": _WALK, "direction": _DIRECTION}


class Rules(NamedTuple):
    """A display's rules as numbers. A ``lifetime`` of 0 is endless, and ``lag`` is its ``interleave``."""

    same_signal: bool
    noise: int
    lifetime: int
    lag: int
    jitter: float


class _Cells(NamedTuple):
    """Which cells of a lattice hold a dot in the frame that is being made.

    Each frame has its own ``stamp``, which it writes in the cells that it uses, so none is ever cleared.
    """

    stamps: Ints
    stamp: int


class _Boxes(NamedTuple):
    """One frame's dots, in a linked list for each box of a square grid. An index of −1 ends a list."""

    n_across: int
    first_dot: Ints  # of each box
    next_dot: Ints  # of each dot, in the same box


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
    left = -field.width / 2
    bottom = -field.height / 2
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
    """The index of the lattice's cell that holds a point."""
    n_columns = int(field.width / field.pitch + 0.5)
    column = int((x + field.width / 2) / field.pitch)
    row = int((y + field.height / 2) / field.pitch)
    return row * n_columns + column


@compiled
def _noise_step(field: Field, length: float, heading: float) -> tuple[float, float]:
    """A step of this length and heading in radians. On a lattice, the nearest one in whole cells."""
    dx = length * np.cos(heading)
    dy = length * np.sin(heading)
    if field.pitch:
        dx = np.rint(dx / field.pitch) * field.pitch
        dy = np.rint(dy / field.pitch) * field.pitch
    return dx, dy


@compiled
def _choose_signal_dots(order: Ints, mean_number: float, rng: Any) -> int:
    """Shuffle a random set of dots to the front of ``order``, and give their number."""
    n_dots = len(order)
    n_signal = min(int(mean_number + rng.random()), n_dots)
    for rank in range(n_signal):
        other = rank + int(rng.random() * (n_dots - rank))
        order[rank], order[other] = order[other], order[rank]
    return n_signal


@compiled
def _move_dots(
    earlier: Floats,
    frame: tuple[Floats, Ints],
    dots: tuple[Ints, int, Floats, int],
    step: tuple[float, float],
    field: Field,
    rules: Rules,
    cells: _Cells,
    rng: Any,
) -> None:
    """Step the dots from their ``earlier`` positions. One that dies, leaves or is blocked stays `PLACED`."""
    positions, moves = frame
    order, n_signal, headings, age = dots
    length = np.hypot(step[0], step[1])
    n_moving = n_signal if rules.noise == _POSITION else len(order)
    # Signal dots come first in the order, so a noise dot never takes their cells.
    for rank in range(n_moving):
        dot = order[rank]
        if rules.lifetime and (dot + age) % rules.lifetime == 0:
            continue
        dx, dy = step
        if rank >= n_signal:
            heading = 2 * np.pi * rng.random() if rules.noise == _WALK else headings[dot]
            dx, dy = _noise_step(field, length, heading)
        elif rules.jitter:
            dx += rules.jitter * rng.standard_normal()
            dy += rules.jitter * rng.standard_normal()
        x, y = _moved(field, np.float64(earlier[dot, 0]), np.float64(earlier[dot, 1]), dx, dy)
        x, y = _snapped(field, x, y)
        if not _inside(field, x, y):
            continue
        if field.pitch:
            cell = _cell(field, x, y)
            if cells.stamps[cell] == cells.stamp:
                continue
            cells.stamps[cell] = cells.stamp
        positions[dot, 0] = x
        positions[dot, 1] = y
        moves[dot] = SIGNAL if rank < n_signal else NOISE


@compiled
def _place_dots(
    frame: tuple[Floats, Ints], headings: Floats, field: Field, rules: Rules, cells: _Cells, rng: Any
) -> None:
    """Put each dot that has not moved at a random free position in the aperture."""
    positions, moves = frame
    for dot in range(len(moves)):
        if moves[dot] != PLACED:
            continue
        while True:
            x = (rng.random() - 0.5) * field.width
            y = (rng.random() - 0.5) * field.height
            x, y = _snapped(field, x, y)
            if not _inside(field, x, y):
                continue
            if not field.pitch:
                break
            cell = _cell(field, x, y)
            if cells.stamps[cell] != cells.stamp:
                cells.stamps[cell] = cells.stamp
                break
        positions[dot, 0] = x
        positions[dot, 1] = y
        if rules.noise == _DIRECTION:
            headings[dot] = 2 * np.pi * rng.random()


@compiled
def animate(
    positions: Floats,
    moves: Ints,
    mean_signal: Floats,
    steps: Floats,
    field: Field,
    rules: Rules,
    stamps: Ints,
    rng: Any,
) -> None:
    """Fill ``positions`` (movie, frame, dot, 2), and ``moves``, which starts as zeros.

    Each movie has a mean number of signal dots and a step. ``stamps`` is a zero for each lattice cell.
    """
    n_movies, n_frames, n_dots, _ = positions.shape
    order = np.arange(n_dots)
    headings = np.zeros(n_dots)
    stamp = 0
    n_signal = 0
    for movie in range(n_movies):
        step = (steps[movie, 0], steps[movie, 1])
        for start in range(rules.lag):  # each interleaved set of dots in turn
            age = int(rng.random() * rules.lifetime)
            for index in range(start, n_frames, rules.lag):
                stamp += 1
                age += 1
                cells = _Cells(stamps, stamp)
                frame = (positions[movie, index], moves[movie, index])
                if index > start:
                    if index == start + rules.lag or not rules.same_signal:
                        n_signal = _choose_signal_dots(order, mean_signal[movie], rng)
                    earlier = positions[movie, index - rules.lag]
                    dots = (order, n_signal, headings, age)
                    _move_dots(earlier, frame, dots, step, field, rules, cells, rng)
                _place_dots(frame, headings, field, rules, cells, rng)


@compiled
def _sort_into_boxes(dots: Floats, field: Field, boxes: _Boxes) -> None:
    n_across = boxes.n_across
    x_scale = n_across / field.width
    y_scale = n_across / field.height
    boxes.first_dot[:] = -1
    for dot in range(len(dots)):
        column = min(max(int((dots[dot, 0] + field.width / 2) * x_scale), 0), n_across - 1)
        row = min(max(int((dots[dot, 1] + field.height / 2) * y_scale), 0), n_across - 1)
        box = row * n_across + column
        boxes.next_dot[dot] = boxes.first_dot[box]
        boxes.first_dot[box] = dot


@compiled
def _boxes_within(distance: float, radius: float, scale: float, n_across: int) -> tuple[int, int]:
    """The range of rows or columns within ``radius`` of a point at this distance from the grid's edge."""
    first = int(np.floor((distance - radius) * scale))
    last = int((distance + radius) * scale)
    return first, min(last + 1, first + n_across)


@compiled
def _wrapped(index: int, n_across: int) -> int:
    return index if 0 <= index < n_across else index % n_across


@compiled
def _count_step(
    earlier: Floats,
    later: Floats,
    step: tuple[float, float],
    field: Field,
    radius: float,
    boxes: _Boxes,
    taking_part: Bools,
    matched: Bools,
) -> tuple[int, int]:
    """The matches of one step, and the dots that it keeps inside. Marks the later dots that are ``matched``."""
    n_across = boxes.n_across
    x_scale = n_across / field.width
    y_scale = n_across / field.height
    torus = field.wraps and not field.round
    n_matches = 0
    n_inside = 0
    for dot in range(len(earlier)):
        if not taking_part[dot]:
            continue
        x, y = _moved(field, np.float64(earlier[dot, 0]), np.float64(earlier[dot, 1]), step[0], step[1])
        if not (field.wraps or _inside(field, x, y)):
            continue
        n_inside += 1
        left, right = _boxes_within(x + field.width / 2, radius, x_scale, n_across)
        bottom, top = _boxes_within(y + field.height / 2, radius, y_scale, n_across)
        for row in range(bottom, top):
            for column in range(left, right):
                other = boxes.first_dot[_wrapped(row, n_across) * n_across + _wrapped(column, n_across)]
                while other >= 0:
                    dx = abs(later[other, 0] - x)
                    dy = abs(later[other, 1] - y)
                    if torus:
                        dx = min(dx, field.width - dx)
                        dy = min(dy, field.height - dy)
                    if dx * dx + dy * dy <= radius * radius:
                        n_matches += 1
                        matched[other] = True
                    other = boxes.next_dot[other]
    return n_matches, n_inside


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
    inside = np.zeros_like(counts)
    # About four boxes per dot, so that few dots share one, but none narrower than a window of matches.
    n_windows = int(min(field.width, field.height) / radius / 2)
    n_across = max(min(int(2 * np.sqrt(n_dots)), n_windows), 1)
    boxes = _Boxes(n_across, np.empty(n_across**2, dtype=np.int32), np.empty(n_dots, dtype=np.int32))
    # For each step, the dots that end a chain, in two rows that take turns as the earlier and the later frame.
    chained: Bools = np.ones((len(steps), 2, n_dots), dtype=np.bool_)
    for movie in range(n_movies):
        for start in range(lag):
            if tracks:
                chained[:] = True
            for index in range(start, n_frames - lag, lag):
                earlier = positions[movie, index]
                later = positions[movie, index + lag]
                turn = index // lag % 2
                _sort_into_boxes(later, field, boxes)
                for which in range(len(steps)):
                    step = (steps[which, 0], steps[which, 1])
                    matched = chained[which, 1 - turn]
                    if tracks:
                        matched[:] = False
                    counts[movie, which, index], inside[movie, which, index] = _count_step(
                        earlier, later, step, field, radius, boxes, chained[which, turn], matched
                    )
    return counts, inside
