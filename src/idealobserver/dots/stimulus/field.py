"""Where dots can be: the aperture, its edges and its lattice."""

import math
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, check_count

MOST_POSITIONS = 10**8
# A lattice may be a strip only while it is tiny.
_MOST_COLUMNS = 50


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
        across = np.sqrt(columns**2 - (2 * np.arange(rows) + 1 - rows) ** 2)
        return int((2 * ((across + 1 - columns % 2) // 2) + columns % 2).sum())

    @property
    def precision(self) -> float:
        """The distance within which two positions are the same."""
        return 0.25 * self.pitch or 4e-7 * self.width


def make_field(size: float, positions: int | None, *, is_round: bool, wraps: bool) -> Field:
    """A square of this side, or the lattice of as many cells and the same area that is nearest a square."""
    if positions is None:
        return Field(size, size, 0.0, is_round, wraps)
    check_count("positions", positions, least=2, most=MOST_POSITIONS)
    side = math.isqrt(positions)
    rows = next(rows for rows in range(side, 0, -1) if positions % rows == 0)
    if rows**2 != positions and (is_round or positions // rows > max(4 * rows, _MOST_COLUMNS)):
        raise InputError(f"{positions:,} positions fill nothing near a square. Use {side**2:,}.")
    pitch = size / math.sqrt(positions)
    return Field(positions // rows * pitch, rows * pitch, pitch, is_round, wraps)


def displacement_vectors(field: Field, lengths: Floats, directions_deg: Floats) -> Floats:
    """Every direction at every length, shape (n_directions, n_lengths, 2). On a lattice, in whole cells."""
    angles = np.radians(directions_deg)[:, None]
    vectors = np.stack([np.cos(angles) * lengths, np.sin(angles) * lengths], axis=-1)
    if not field.pitch:
        return vectors
    cells = vectors / field.pitch
    if (off := np.abs(cells - cells.round()).max(axis=-1)).max() > 0.01:
        x, y = cells.reshape(-1, 2)[off.argmax()]
        raise InputError(
            f"On this lattice of {field.pitch:.6g}° cells, dots would move by ({x:z.3g}, {y:z.3g}) "
            "cells. Choose a displacement and direction that make whole cells, or use continuous "
            "positions (`--continuous`, or no `positions`)."
        )
    snapped: Floats = cells.round() * field.pitch
    return snapped
