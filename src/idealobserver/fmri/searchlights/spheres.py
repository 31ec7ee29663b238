"""Spheres of voxels, in compact chunks that each need only their own part of the data."""

from collections.abc import Iterator

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError

MOST_VOXELS = 1000


class Spheres:
    """Around each voxel, the voxels whose centres lie within a radius in millimetres.

    Attributes
    ----------
    size : int
        The voxels of a whole sphere. One at the mask's edge has fewer.
    """

    def __init__(self, voxels: Ints, shape: tuple[int, ...], affine: Floats, radius: float) -> None:
        if not isinstance(radius, int | float | np.number) or not 0 < radius < np.inf:
            raise InputError(f"`--radius` is {radius!r}. Give a positive number of millimetres.")
        reach = np.minimum(
            radius * np.linalg.norm(np.linalg.inv(affine[:3, :3]), axis=1) + 1e-6, np.array(shape) - 1
        ).astype(int)
        steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        steps = steps[np.linalg.norm(steps @ affine[:3, :3].T, axis=1) <= radius + 1e-9]
        self.size = len(steps)
        if self.size > MOST_VOXELS:
            raise InputError(
                f"A radius of {radius:g} mm gives spheres of {self.size:,} voxels, and the limit is "
                f"{MOST_VOXELS:,}. Give a smaller `--radius`."
            )
        self._places = np.column_stack(np.unravel_index(voxels, shape, order="F"))
        padded = np.array(shape) + 2 * reach
        strides = np.append(1, np.cumprod(padded[:2]))
        self._cells, self._steps = (self._places + reach) @ strides, steps @ strides
        self._voxel_at = np.full(int(padded.prod()), -1, dtype=np.int32)
        self._voxel_at[self._cells] = np.arange(len(voxels))

    def members(self, centres: Ints) -> tuple[Ints, Ints]:
        """The voxels that these spheres need, and each sphere's places among them, shape (n, size).

        A place that is outside the mask is given as the number of needed voxels.
        """
        members = self._voxel_at[self._cells[centres, None] + self._steps]
        is_needed = np.zeros(len(self._cells) + 1, dtype=bool)
        is_needed[members], is_needed[-1] = True, True
        return np.flatnonzero(is_needed[:-1]), (np.cumsum(is_needed, dtype=np.int32) - 1)[members]

    def chunks(self, most: int, centres: Ints | None = None) -> Iterator[Ints]:
        """Halve the centres across their longest side until no part has more than ``most``."""
        centres = np.arange(len(self._cells)) if centres is None else centres
        if len(centres) <= most:
            yield centres
            return
        places = self._places[centres]
        order = centres[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
        for half in np.array_split(order, 2):
            yield from self.chunks(most, half)
