"""Where dots can be: the aperture, its edges and its lattice."""

import math
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.options import on_command_line, option

MOST_POSITIONS = 10**8  # drawing dots takes four bytes for each cell of the lattice: 400 MB
# A lattice is at most this many times as wide as high, unless it is tiny and has at most this many columns.
_MOST_ASPECT = 4
_MOST_COLUMNS = 50
# Positions are kept as float32, whose spacing is at most 1.2e-7 of a number. This allows for a few roundings.
_FLOAT_PRECISION = 4e-7
# How far, in cells, a step may be from a whole number of them, so that it can be typed to a few digits.
_CELL_TOLERANCE = 0.01


class Field(NamedTuple):
    """A region centred on the origin, in degrees. ``pitch`` is a lattice cell's side, or 0 without one."""

    width: float
    height: float
    pitch: float
    round: bool
    wraps: bool

    @property
    def area(self) -> float:
        """In square degrees."""
        return self.width * self.height * (math.pi / 4 if self.round else 1)

    @property
    def cells(self) -> tuple[int, int]:
        """A lattice's columns and rows."""
        return round(self.width / self.pitch), round(self.height / self.pitch)

    @property
    def n_cells(self) -> int:
        """The number of a lattice's cells whose centres are in the aperture."""
        columns, rows = self.cells
        if not self.round:
            return columns * rows
        # In half cells every centre is at whole numbers, and none lies on the circle.
        heights = 2 * np.arange(rows) + 1 - rows
        half_chords = np.sqrt(columns**2 - heights**2)
        n_central = columns % 2
        n_each_side = (half_chords + 1 - n_central) // 2
        return int((2 * n_each_side + n_central).sum())

    @property
    def precision(self) -> float:
        """The distance within which two positions are the same."""
        return self.pitch / 4 if self.pitch else _FLOAT_PRECISION * self.width


def make_field(size: float, positions: int | None, *, is_round: bool, wraps: bool) -> Field:
    """A square of this side, or the lattice of as many cells and the same area that is nearest a square."""
    if positions is None:
        return Field(size, size, 0.0, is_round, wraps)
    check_count("positions", positions, least=2, most=MOST_POSITIONS)
    side = math.isqrt(positions)
    rows = next(rows for rows in range(side, 0, -1) if positions % rows == 0)
    columns = positions // rows
    is_strip = columns > max(_MOST_ASPECT * rows, _MOST_COLUMNS)
    if is_strip or (is_round and rows != columns):
        raise InputError(f"{positions:,} positions fill nothing near a square. Use {side**2:,}.")
    pitch = size / math.sqrt(positions)
    return Field(columns * pitch, rows * pitch, pitch, is_round, wraps)


def displacement_vectors(field: Field, lengths: Floats, directions_deg: Floats) -> Floats:
    """Every direction at every length: shape (n_directions, n_lengths, 2)."""
    return step_vectors(field, lengths, directions_deg[:, None])


def step_vectors(field: Field, lengths: Floats, directions_deg: Floats) -> Floats:
    """The x and y of steps whose lengths and directions broadcast together. On a lattice, in whole cells."""
    angles = np.radians(directions_deg)
    vectors = np.stack([np.cos(angles) * lengths, np.sin(angles) * lengths], axis=-1)
    if not field.pitch:
        return vectors
    cells = vectors / field.pitch
    misfit = np.abs(cells - cells.round()).max(axis=-1)
    if misfit.max() > _CELL_TOLERANCE:
        x, y = cells.reshape(-1, 2)[misfit.argmax()]
        cure = f"no {option('positions')}"
        if on_command_line():  # where `dots threshold` has a lattice by default
            cure = f"{option('continuous')}, or {cure}"
        raise InputError(
            f"On this lattice of {field.pitch:.6g}° cells, dots would move by ({x:z.3g}, {y:z.3g}) "
            "cells. Choose a displacement and direction that make whole cells, or use continuous "
            f"positions ({cure})."
        )
    snapped: Floats = cells.round() * field.pitch
    return snapped
