"""Maps drawn on the scans' own mean image, voxel for voxel.

``arrays`` holds a result's ``voxels``, ``background`` and ``affine``, each under ``prefix``.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from nibabel import orientations

from idealobserver.core.arrays import Floats


class Colours(NamedTuple):
    """A colour map with its range. Values nearer to zero than ``threshold`` are not drawn."""

    name: str
    low: float
    high: float
    threshold: float

    def scale(self) -> ScalarMappable:
        """What a colour bar needs."""
        return ScalarMappable(Normalize(self.low, self.high), self.name)


class Brain:
    """The voxel grid, with its axes turned to run rightwards, forwards and upwards.

    Slices are axial, unless the image is a thin slab, which is then seen whole.
    """

    def __init__(self, arrays: Mapping[str, Any], prefix: str) -> None:
        self._voxels, background, affine = (
            arrays[f"{prefix}{name}"] for name in ("voxels", "background", "affine")
        )
        turning: Any = orientations
        self._shape, turn = background.shape, turning.io_orientation(affine)
        self._turned: Callable[[Floats], Floats] = lambda volume: turning.apply_orientation(volume, turn)
        self._background = self._turned(background)
        self._affine = affine @ turning.inv_ornt_aff(turn, self._shape)
        self._axis = 2 if min(self._shape) > 3 else int(np.argmin(self._background.shape))

    def slices(self, values: Floats, most: int) -> list[int]:
        """Where to cut: through the largest value in each of a few equal bands of slices."""
        peaks = np.moveaxis(self._volume(values, -np.inf), self._axis, 0).max(axis=(1, 2))
        held = np.flatnonzero(peaks > -np.inf)
        return [int(band[peaks[band].argmax()]) for band in np.array_split(held, min(most, len(held)))]

    def draw(self, axes: Axes, values: Floats, place: int, colours: Colours) -> str:
        """Draw one slice, and say where it is. On an oblique grid, positions hold along its middle lines."""
        across, up = (axis for axis in range(3) if axis != self._axis)
        sizes = np.array(self._background.shape)
        middle = np.where(np.arange(3) == self._axis, place, (sizes - 1) / 2)
        centre, half = self._affine[:3] @ [*middle, 1], np.diag(self._affine)[:3] * sizes / 2
        low, high = centre - half, centre + half
        look: dict[str, Any] = {
            "origin": "lower",
            "extent": (low[across], high[across], low[up], high[up]),
            "interpolation": "none",
        }
        grey, shown = (each.take(place, self._axis).T for each in (self._background, self._volume(values, 0)))
        axes.imshow(
            np.ma.masked_equal(grey, 0),
            cmap="gray",
            vmin=min(self._background.min(), 0),
            vmax=1.3 * self._background.max(),
            **look,
        )
        axes.imshow(
            np.ma.masked_where(~(np.abs(shown) > colours.threshold), shown),
            cmap=colours.name,
            vmin=colours.low,
            vmax=colours.high,
            **look,
        )
        axes.set(
            xlabel=f"{'xyz'[across]} (mm, {'left to right' if across == 0 else 'back to front'})",
            ylabel=f"{'xyz'[up]} (mm)",
        )
        return f"{'xyz'[self._axis]} = {centre[self._axis]:z.0f} mm"

    def _volume(self, values: Floats, fill: float) -> Floats:
        whole = np.full(self._background.size, fill, dtype=float)
        whole[self._voxels] = np.nan_to_num(values)
        volume: Floats = self._turned(whole.reshape(self._shape, order="F"))
        return volume
