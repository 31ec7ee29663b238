"""Maps drawn on the scans' own mean image, voxel for voxel."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from nibabel import orientations

from idealobserver.core.arrays import Floats
from idealobserver.reporting.canvas import Canvas

_ORIENTATIONS: Any = orientations  # whose functions have no type annotations
_AXIS_NAMES = "xyz"
_THICKEST_SLAB = 3  # voxels
_HEADROOM = 1.3  # above the brightest voxel, so that the background is grey and never white


class Colours(NamedTuple):
    """A colour map with its range. Values nearer to zero than ``threshold`` are not drawn."""

    name: str
    low: float
    high: float
    threshold: float


def colour_bar(canvas: Canvas, panels: Sequence[Axes], colours: Colours, label: str) -> None:
    """One key for all slices."""
    scale = ScalarMappable(Normalize(colours.low, colours.high), colours.name)
    canvas.colour_bar(scale, panels, label, shrink=min(1, 4 / len(panels)))


class Brain:
    """The voxel grid, with its axes turned to run rightwards, forwards and upwards.

    Slices are axial, unless the image is a thin slab, which is then seen whole.

    Parameters
    ----------
    arrays : mapping
        A result's arrays, among them ``voxels``, ``background`` and ``affine``.
    prefix : str
        What those three names begin with.
    """

    def __init__(self, arrays: Mapping[str, Any], prefix: str) -> None:
        background = arrays[f"{prefix}background"]
        affine = arrays[f"{prefix}affine"]
        self._voxels = arrays[f"{prefix}voxels"]
        self._stored_shape = background.shape
        self._turn = _ORIENTATIONS.io_orientation(affine)
        self._background = self._turned(background)
        self._affine = affine @ _ORIENTATIONS.inv_ornt_aff(self._turn, self._stored_shape)
        is_slab = min(self._stored_shape) <= _THICKEST_SLAB
        self._cut_axis = int(np.argmin(self._background.shape)) if is_slab else 2

    def slices(self, values: Floats, most: int) -> list[int]:
        """Where to cut: through the largest value in each of a few equal bands of slices."""
        volume = self._volume(values, outside=-np.inf)
        peaks = np.moveaxis(volume, self._cut_axis, 0).max(axis=(1, 2))
        in_mask = np.flatnonzero(peaks > -np.inf)
        bands = np.array_split(in_mask, min(most, len(in_mask)))
        return [int(band[peaks[band].argmax()]) for band in bands]

    def draw(self, axes: Axes, values: Floats, index: int, colours: Colours) -> str:
        """Draw one slice, and say where it is. On an oblique grid, positions hold along its middle lines."""
        across, up = (axis for axis in range(3) if axis != self._cut_axis)
        n_voxels = np.array(self._background.shape)
        middle_voxel = (n_voxels - 1) / 2
        middle_voxel[self._cut_axis] = index
        centre_mm = self._affine[:3] @ [*middle_voxel, 1]
        half_size_mm = np.diag(self._affine)[:3] * n_voxels / 2
        low = centre_mm - half_size_mm
        high = centre_mm + half_size_mm
        look: dict[str, Any] = {
            "origin": "lower",
            "extent": (low[across], high[across], low[up], high[up]),
            "interpolation": "none",
        }

        grey = np.ma.masked_equal(self._background.take(index, self._cut_axis).T, 0)
        darkest = min(self._background.min(), 0)
        axes.imshow(grey, cmap="gray", vmin=darkest, vmax=_HEADROOM * self._background.max(), **look)
        in_slice = self._volume(values, outside=0).take(index, self._cut_axis).T
        overlay = np.ma.masked_where(np.abs(in_slice) <= colours.threshold, in_slice)
        axes.imshow(overlay, cmap=colours.name, vmin=colours.low, vmax=colours.high, **look)

        direction = "left to right" if across == 0 else "back to front"
        axes.set(xlabel=f"{_AXIS_NAMES[across]} (mm, {direction})", ylabel=f"{_AXIS_NAMES[up]} (mm)")
        return f"{_AXIS_NAMES[self._cut_axis]} = {centre_mm[self._cut_axis]:z.0f} mm"

    def _volume(self, values: Floats, *, outside: float) -> Floats:
        """One value per voxel of the mask, on the whole grid."""
        whole = np.full(self._background.size, outside, dtype=float)
        whole[self._voxels] = np.nan_to_num(values)
        return self._turned(whole.reshape(self._stored_shape, order="F"))

    def _turned(self, volume: Floats) -> Floats:
        turned: Floats = _ORIENTATIONS.apply_orientation(volume, self._turn)
        return turned
