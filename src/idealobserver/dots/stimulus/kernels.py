"""Compiled loops that move dots and count their matches, both in time proportional to their number.

Both need the same geometry, and a kernel calls none from another file, so they share this one.
Steps that work on arrays are inner functions, which numba inlines: with a few dots per frame, passing
arrays to other kernels doubles the time.
"""

from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.compiling import compiled
from idealobserver.dots.stimulus.field import Field
from idealobserver.dots.stimulus.motions import Motions
from idealobserver.dots.stimulus.trials import NOISE, PLACED, SIGNAL

_POSITION, _WALK, _DIRECTION = range(3)
NOISE_CODES = {"position": _POSITION, "walk": _WALK, "direction": _DIRECTION}
# The smallest pattern frees one place in 50,000. Only a dot that rounding pushed out of a turning circle,
# which frees none, uses up these tries.
_MOST_TRIES = 1_000_000


class Rules(NamedTuple):
    """A display's rules as numbers. A ``lifetime`` of 0 is endless, and ``lag`` is its ``interleave``."""

    same_signal: bool
    noise: int
    lifetime: int
    lag: int
    jitter: float
    direction_sd: float  # in radians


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
def _refill(field: Field, scale: complex, rng: Any) -> tuple[float, float]:
    """A random place, in proportion to the density that is lost there when points are multiplied by a scale.

    That is everywhere for an expansion, the rim for a contraction, and the corners of a square that turns.
    """
    share_kept = min(1 / abs(scale) ** 2, 1.0)
    x = y = 0.0
    for _ in range(_MOST_TRIES):
        x = (rng.random() - 0.5) * field.width
        y = (rng.random() - 0.5) * field.height
        source = complex(x, y) / scale
        is_fed = _inside(field, source.real, source.imag)
        if _inside(field, x, y) and not (is_fed and rng.random() < share_kept):
            break
    return x, y


@compiled
def animate(
    positions: Floats,
    moves: Ints,
    mean_signal: Floats,
    motions: Motions,
    field: Field,
    rules: Rules,
    stamps: Ints,
    rng: Any,
) -> None:
    """Fill ``positions`` (movie, frame, dot, 2), and ``moves``, which starts as zeros.

    ``mean_signal`` (movie, frame) is the mean number of signal dots, and is negative where they go the
    opposite way. ``stamps`` is a zero for each lattice cell. Every frame writes a stamp of its own in the
    cells that it uses, so they never need clearing. A rule that is not in use draws no random number.
    """
    n_movies, n_frames, n_dots, _ = positions.shape
    shifts, gains = motions
    n_sheets = shifts.shape[2]
    order = np.arange(n_dots)  # signal dots come first, so that a noise dot never takes their cells
    headings = np.zeros(n_dots)  # of each dot's noise steps
    turns = np.ones(n_dots, dtype=np.complex128)  # of each dot's signal steps
    refilled = np.zeros(n_dots, dtype=np.bool_)  # the dots of this frame that a pattern has placed anew

    def choose_signal_dots(n_signal: int) -> None:
        """Shuffle a random set of dots to the front of the order."""
        for rank in range(min(n_signal, n_dots)):
            other = rank + int(rng.random() * (n_dots - rank))
            order[rank], order[other] = order[other], order[rank]

    def put(movie: int, frame: int, dot: int, x: float, y: float, stamp: int) -> bool:
        """Put a dot here, unless that is outside the aperture or in a cell that is taken."""
        x, y = _snapped(field, x, y)
        if not _inside(field, x, y):
            return False
        if field.pitch:
            cell = _cell(field, x, y)
            if stamps[cell] == stamp:
                return False
            stamps[cell] = stamp
        positions[movie, frame, dot, 0] = x
        positions[movie, frame, dot, 1] = y
        return True

    def move_dots(movie: int, frame: int, rounding: float, first_sheet: int, age: int, stamp: int) -> None:
        """Step the dots from their set's last frame. One that dies, leaves or is blocked stays `PLACED`."""
        n_signal = min(int(abs(mean_signal[movie, frame]) + rounding), n_dots)
        way = int(mean_signal[movie, frame] < 0)
        n_moving = n_signal if rules.noise == _POSITION else n_dots
        length = 0.0 if n_moving == n_signal else abs(shifts[movie, 0, 0])
        for rank in range(n_moving):
            dot = order[rank]
            if rules.lifetime and (dot + age) % rules.lifetime == 0:
                continue
            from_x = np.float64(positions[movie, frame - rules.lag, dot, 0])
            from_y = np.float64(positions[movie, frame - rules.lag, dot, 1])
            gain = 0j
            if rank < n_signal:
                sheet = (first_sheet + rank) % n_sheets if n_sheets > 1 else 0
                gain = gains[movie, way, sheet]
                step = turns[dot] * (shifts[movie, way, sheet] + gain * complex(from_x, from_y))
                dx, dy = step.real, step.imag
                if rules.jitter:
                    dx += rules.jitter * rng.standard_normal()
                    dy += rules.jitter * rng.standard_normal()
            else:
                heading = 2 * np.pi * rng.random() if rules.noise == _WALK else headings[dot]
                dx, dy = _noise_step(field, length, heading)

            if gain != 0 and field.wraps:
                # A pattern has no opposite side. A contraction also drops the dots that it would crowd.
                x, y = from_x + dx, from_y + dy
                if not _inside(field, x, y) or rng.random() > abs(1 + gain) ** 2:
                    x, y = _refill(field, 1 + gain, rng)
                    refilled[dot] = put(movie, frame, dot, x, y, stamp)
                    continue
            else:
                x, y = _moved(field, from_x, from_y, dx, dy)
            if put(movie, frame, dot, x, y, stamp):
                moves[movie, frame, dot] = SIGNAL if rank < n_signal else NOISE

    def place_dots(movie: int, frame: int, stamp: int) -> None:
        """Put each dot that has not moved at a random free position."""
        for dot in range(n_dots):
            if moves[movie, frame, dot] != PLACED:
                continue
            placed = refilled[dot]
            refilled[dot] = False
            while not placed:
                x = (rng.random() - 0.5) * field.width
                y = (rng.random() - 0.5) * field.height
                placed = put(movie, frame, dot, x, y, stamp)
            if rules.noise == _DIRECTION:
                headings[dot] = 2 * np.pi * rng.random()
            if rules.direction_sd:
                turns[dot] = np.exp(1j * rules.direction_sd * rng.standard_normal())

    stamp = 0
    rounding = 0.0  # added to a fractional number of signal dots before it is rounded down
    first_sheet = 0  # signal dots are dealt to the sheets in turn, so a random one gets any that are left
    for movie in range(n_movies):
        most_signal = 0.0
        for frame in range(n_frames):
            most_signal = max(most_signal, abs(mean_signal[movie, frame]))
        for start in range(rules.lag):  # each interleaved set of dots in turn
            age = int(rng.random() * rules.lifetime)
            for frame in range(start, n_frames, rules.lag):
                stamp += 1
                age += 1
                if frame > start:
                    if frame == start + rules.lag or not rules.same_signal:
                        rounding = rng.random()
                        choose_signal_dots(int(most_signal + rounding))
                        if n_sheets > 1:
                            first_sheet = int(rng.random() * n_sheets)
                    move_dots(movie, frame, rounding, first_sheet, age, stamp)
                place_dots(movie, frame, stamp)


@compiled
def _box_of(distance: float, scale: float, n_across: int) -> int:
    """The row or column of a point at this distance from the grid's edge. ``scale`` is boxes per degree."""
    return min(max(int(distance * scale), 0), n_across - 1)


@compiled
def _boxes_within(distance: float, radius: float, scale: float, n_across: int) -> tuple[int, int]:
    """The range of those within ``radius`` of it, which may run over the edge but holds none twice."""
    first = int(np.floor((distance - radius) * scale))
    last = int((distance + radius) * scale)
    return first, min(last + 1, first + n_across)


@compiled
def _wrapped(index: int, n_across: int) -> int:
    return index if 0 <= index < n_across else index % n_across


@compiled
def _within(field: Field, dx: float, dy: float, radius: float) -> bool:
    """Whether an error is within the radius, the shorter way round if the field is a wrapped square."""
    dx, dy = abs(dx), abs(dy)
    if field.wraps and not field.round:
        dx = min(dx, field.width - dx)
        dy = min(dy, field.height - dy)
    return dx * dx + dy * dy <= radius * radius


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
    # The later frame's dots are kept in a linked list for each box of a grid, and −1 ends a list. There are
    # about four boxes per dot, so that few dots share one, but none is narrower than a window of matches.
    n_windows = int(min(field.width, field.height) / radius / 2)
    n_across = max(min(int(2 * np.sqrt(n_dots)), n_windows), 1)
    x_scale = n_across / field.width
    y_scale = n_across / field.height
    first_in_box = np.empty(n_across**2, dtype=np.int32)
    next_in_box = np.empty(n_dots, dtype=np.int32)
    # For each step, the dots that end a chain. Two rows take turns as the earlier and the later frame.
    chained: Bools = np.ones((len(steps), 2, n_dots), dtype=np.bool_)

    def sort_into_boxes(movie: int, frame: int) -> None:
        first_in_box[:] = -1
        for dot in range(n_dots):
            column = _box_of(positions[movie, frame, dot, 0] + field.width / 2, x_scale, n_across)
            row = _box_of(positions[movie, frame, dot, 1] + field.height / 2, y_scale, n_across)
            box = row * n_across + column
            next_in_box[dot] = first_in_box[box]
            first_in_box[box] = dot

    def count_partners(movie: int, frame: int, x: float, y: float, step: int, turn: int) -> int:
        """Count the dots of the sorted frame that are near a point, and mark them as chained."""
        n_partners = 0
        left, right = _boxes_within(x + field.width / 2, radius, x_scale, n_across)
        bottom, top = _boxes_within(y + field.height / 2, radius, y_scale, n_across)
        for row in range(bottom, top):
            for column in range(left, right):
                other = first_in_box[_wrapped(row, n_across) * n_across + _wrapped(column, n_across)]
                while other >= 0:
                    dx = positions[movie, frame, other, 0] - x
                    dy = positions[movie, frame, other, 1] - y
                    if _within(field, dx, dy, radius):
                        n_partners += 1
                        chained[step, turn, other] = True
                    other = next_in_box[other]
        return n_partners

    def count_step(movie: int, frame: int, step: int) -> None:
        turn = frame // lag % 2
        if tracks:
            chained[step, 1 - turn] = False
        for dot in range(n_dots):
            from_x = np.float64(positions[movie, frame, dot, 0])
            from_y = np.float64(positions[movie, frame, dot, 1])
            x, y = _moved(field, from_x, from_y, steps[step, 0], steps[step, 1])
            if chained[step, turn, dot] and (field.wraps or _inside(field, x, y)):
                inside[movie, step, frame] += 1
                counts[movie, step, frame] += count_partners(movie, frame + lag, x, y, step, 1 - turn)

    for movie in range(n_movies):
        for start in range(lag):  # each interleaved set of dots in turn
            if tracks:
                chained[:] = True
            for frame in range(start, n_frames - lag, lag):
                sort_into_boxes(movie, frame + lag)
                for step in range(len(steps)):
                    count_step(movie, frame, step)
    return counts, inside
