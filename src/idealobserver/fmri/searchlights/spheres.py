"""Spheres of voxels, in compact chunks that each need only their own part of the data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option

# Every sphere's covariance is factorised, at a cost that grows with the cube of its size.
MOST_VOXELS = 1000
# A voxel exactly one radius away belongs to the sphere, despite rounding: in voxels, and in millimetres.
_SLACK_VOXELS = 1e-6
SLACK_MM = 1e-9


class Neighbourhoods(ABC):
    """The voxels around each voxel of a mask, or the vertices around each vertex.

    Attributes
    ----------
    size : int
        The most that one holds. One at the mask's edge has fewer.
    millimetres : array, shape (n_voxels, 3)
        Where each centre lies.
    """

    size: int
    millimetres: Floats

    @abstractmethod
    def around(self, centres: Ints) -> Ints:
        """The voxels around each of these centres, of shape (n_centres, width), filled up with −1."""

    @abstractmethod
    def neighbours(self) -> Ints:
        """Likewise, the voxels that touch each voxel. Clusters grow through them."""

    def location(self, centre: int) -> dict[str, Any]:
        """The cells that say where a centre is."""
        x, y, z = self.millimetres[centre].round(1)
        return {"x_mm": x, "y_mm": y, "z_mm": z}

    def members(self, centres: Ints) -> tuple[Ints, Ints]:
        """The voxels that these spheres need, and each sphere's positions among them, shape (n, width).

        A position that is outside the mask is given as the number of needed voxels.
        """
        members = self.around(centres)
        is_needed = np.zeros(len(self.millimetres) + 1, dtype=bool)  # the last serves the −1 of outside
        is_needed[members] = True
        is_needed[-1] = True
        positions = np.cumsum(is_needed, dtype=np.int32) - 1
        return np.flatnonzero(is_needed[:-1]), positions[members]

    def chunks(self, most: int, centres: Ints | None = None) -> Iterator[Ints]:
        """Halve the centres across their longest side until no part has more than ``most``."""
        if centres is None:
            centres = np.arange(len(self.millimetres))
        if len(centres) <= most:
            yield centres
            return
        positions_mm = self.millimetres[centres]
        longest_side = np.ptp(positions_mm, axis=0).argmax()
        in_order = centres[np.argsort(positions_mm[:, longest_side], kind="stable")]
        for half in np.array_split(in_order, 2):
            yield from self.chunks(most, half)


class Spheres(Neighbourhoods):
    """Around each voxel, the voxels whose centres lie within a radius in millimetres."""

    def __init__(self, voxels: Ints, shape: tuple[int, ...], affine: Floats, radius: float) -> None:
        to_mm = affine[:3, :3]
        # How many voxels a sphere can reach along each axis of the grid, which may be sheared.
        reach = radius * np.linalg.norm(np.linalg.inv(to_mm), axis=1) + _SLACK_VOXELS
        reach = np.minimum(reach, np.array(shape) - 1).astype(int)
        offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        offsets = offsets[np.linalg.norm(offsets @ to_mm.T, axis=1) <= radius + SLACK_MM]
        self.size = len(offsets)
        check_size(self.size, radius, "spheres", "voxels")

        # In a flat grid with a margin, every sphere's cells lie at the same offsets from its centre's.
        ijk = np.column_stack(np.unravel_index(voxels, shape, order="F"))
        self.millimetres = ijk @ to_mm.T + affine[:3, 3]
        margin = np.maximum(reach, 1)
        padded = np.array(shape) + 2 * margin
        self._strides = np.append(1, np.cumprod(padded[:2]))
        self._cells: Ints = (ijk + margin) @ self._strides
        self._offsets: Ints = offsets @ self._strides
        self._voxel_at: Ints = np.full(int(padded.prod()), -1, dtype=np.int32)
        self._voxel_at[self._cells] = np.arange(len(voxels))

    def around(self, centres: Ints) -> Ints:
        """The voxels of these spheres."""
        return self._voxel_at.take(self._cells[centres, None] + self._offsets)

    def neighbours(self) -> Ints:
        """The voxels that share a face with each."""
        steps: Ints = np.append(self._strides, -self._strides)
        return self._voxel_at.take(self._cells[:, None] + steps)


def check_size(size: int, radius: float, shapes: str, points: str) -> None:
    """Refuse spheres or discs that would take too long."""
    if size > MOST_VOXELS:
        raise InputError(
            f"A radius of {radius:g} mm gives {shapes} of {size:,} {points}, and the limit is "
            f"{MOST_VOXELS:,}. Give a smaller {option('radius')}."
        )
