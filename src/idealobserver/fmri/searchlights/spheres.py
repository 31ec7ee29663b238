"""Spheres of voxels, in compact chunks that each need only their own part of the data."""

from collections.abc import Iterator

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option

# Every sphere's covariance is factorised, at a cost that grows with the cube of its size.
MOST_VOXELS = 1000
# A voxel exactly one radius away belongs to the sphere, despite rounding: in voxels, and in millimetres.
_SLACK_VOXELS = 1e-6
_SLACK_MM = 1e-9


class Spheres:
    """Around each voxel, the voxels whose centres lie within a radius in millimetres.

    Attributes
    ----------
    size : int
        The voxels of a whole sphere. One at the mask's edge has fewer.
    """

    def __init__(self, voxels: Ints, shape: tuple[int, ...], affine: Floats, radius: float) -> None:
        if not isinstance(radius, int | float | np.number) or not 0 < radius < np.inf:
            raise InputError(f"{option('radius')} is {radius!r}. Give a positive number of millimetres.")
        to_mm = affine[:3, :3]
        # How many voxels a sphere can reach along each axis of the grid, which may be sheared.
        reach = radius * np.linalg.norm(np.linalg.inv(to_mm), axis=1) + _SLACK_VOXELS
        reach = np.minimum(reach, np.array(shape) - 1).astype(int)
        offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        offsets = offsets[np.linalg.norm(offsets @ to_mm.T, axis=1) <= radius + _SLACK_MM]
        self.size = len(offsets)
        if self.size > MOST_VOXELS:
            raise InputError(
                f"A radius of {radius:g} mm gives spheres of {self.size:,} voxels, and the limit is "
                f"{MOST_VOXELS:,}. Give a smaller {option('radius')}."
            )

        # In a flat grid with a margin, every sphere's cells lie at the same offsets from its centre's.
        self._ijk = np.column_stack(np.unravel_index(voxels, shape, order="F"))
        padded = np.array(shape) + 2 * reach
        strides = np.append(1, np.cumprod(padded[:2]))
        self._cells = (self._ijk + reach) @ strides
        self._offsets = offsets @ strides
        self._voxel_at = np.full(int(padded.prod()), -1, dtype=np.int32)
        self._voxel_at[self._cells] = np.arange(len(voxels))

    def members(self, centres: Ints) -> tuple[Ints, Ints]:
        """The voxels that these spheres need, and each sphere's positions among them, shape (n, size).

        A position that is outside the mask is given as the number of needed voxels.
        """
        members = self._voxel_at[self._cells[centres, None] + self._offsets]
        is_needed = np.zeros(len(self._cells) + 1, dtype=bool)  # the last serves the −1 of outside
        is_needed[members] = True
        is_needed[-1] = True
        positions = np.cumsum(is_needed, dtype=np.int32) - 1
        return np.flatnonzero(is_needed[:-1]), positions[members]

    def chunks(self, most: int, centres: Ints | None = None) -> Iterator[Ints]:
        """Halve the centres across their longest side until no part has more than ``most``."""
        if centres is None:
            centres = np.arange(len(self._cells))
        if len(centres) <= most:
            yield centres
            return
        ijk = self._ijk[centres]
        longest_side = np.ptp(ijk, axis=0).argmax()
        in_order = centres[np.argsort(ijk[:, longest_side], kind="stable")]
        for half in np.array_split(in_order, 2):
            yield from self.chunks(most, half)
