"""Maps drawn on slices of the head. Each image is placed by its own affine, so their grids may differ."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, Normalize, to_rgba
from matplotlib.ticker import MaxNLocator

from idealobserver.core.arrays import Floats
from idealobserver.fmri.underlay import Volume, transformed
from idealobserver.reporting.canvas import Canvas

# Both grow brighter away from zero, and hold no grey that could be taken for anatomy.
WARM = LinearSegmentedColormap.from_list("warm", ["#B2182B", "#F46D20", "#FFF04D"])
COLD_WARM = LinearSegmentedColormap.from_list(
    "cold_warm",
    [
        (0, "#8CF5FF"),
        (0.2, "#1E90FF"),
        (0.49, "#1B2FA8"),
        (0.51, "#9E1020"),
        (0.8, "#F46D20"),
        (1, "#FFF04D"),
    ],
)

# Of a map without a test, this lowest share of the colours' range is left out, so that the anatomy shows.
FAINT = 1 / 3
FAINT_CAPTION = "The lowest third of the scale is not drawn; this is no test of significance."

_AXIS_NAMES = "xyz"
_ENDS = ("LR", "PA")  # of x and of y: left and right, posterior and anterior
_THICKEST_SLAB = 3  # voxels
_PIXELS = 300  # along a picture's longer side: about 150 per inch in a row of three
_MARGIN = 1.08  # the field of view, over the size of the head
_BRIGHTEST = 0.995  # the quantile of the head that is drawn brightest
_HEADROOM = 1.15  # above that, so that the head is grey and never white
_SLAB_MARGIN = 1.2  # further, since a slab may fill the corners in which the sides are named
_JUST_BELOW = 0.999  # of the weakest value that must be drawn
_LETTER: dict[str, Any] = {"color": "white", "bbox": {"color": "black", "pad": 0.5}}  # even over the head
_MASK_GREY = 0.35
_HIDDEN = "0.6"  # in a colour bar, the values that are not drawn


class Colours(NamedTuple):
    """A colour map with its range. Values nearer to zero than ``threshold`` are not drawn."""

    scale: str | Colormap
    low: float
    high: float
    threshold: float

    def down_to(self, drawn: Floats) -> "Colours":
        """With the threshold just below the weakest of these values that is not zero."""
        weakest = np.abs(drawn[drawn != 0]).min(initial=self.high)
        return self._replace(threshold=_JUST_BELOW * float(weakest))


class Cut(NamedTuple):
    """A slice across x, y or z (0, 1 or 2), through a point in millimetres."""

    axis: int
    through: Floats


def colour_bar(canvas: Canvas, panels: Sequence[Axes], colours: Colours, label: str) -> None:
    """One key for all slices, which is grey below the threshold."""
    scale = colormaps.get_cmap(colours.scale)
    shades = scale(np.arange(scale.N))
    shades[np.abs(np.linspace(colours.low, colours.high, scale.N)) < colours.threshold] = to_rgba(_HIDDEN)
    key = ScalarMappable(Normalize(colours.low, colours.high), ListedColormap(shades))
    canvas.colour_bar(key, panels, label, shrink=min(0.75, 4 / len(panels)))


def anatomy_caption(arrays: Mapping[str, Any], prefix: str) -> str:
    """A caption's sentence on what lies under the maps. A surface needs none."""
    if f"{prefix}affine" not in arrays:
        return ""
    if "underlay" in arrays:
        grey = "the anatomical image, with the analysed voxels outlined"
    elif _is_mask(arrays[f"{prefix}background"]):
        grey = "the mask of analysed voxels"
    else:
        grey = "the mean of the first scans, with the analysed voxels outlined"
    return f" Slices pass through each map's peak. Grey is {grey}."


def _is_mask(background: Floats) -> bool:
    return bool(np.isin(background, (0, 1)).all())


class Brain:
    """A result's voxels, and the anatomy under them. The subject's left is drawn on the left.

    Slices follow the axes of space, however the grid is tilted. Only a thin slab is seen in its own plane.

    Parameters
    ----------
    arrays : mapping
        A result's arrays, among them ``voxels``, ``background`` and ``affine``, and perhaps ``underlay``.
    prefix : str
        What the first three names begin with.
    """

    def __init__(self, arrays: Mapping[str, Any], prefix: str) -> None:
        background = arrays[f"{prefix}background"]
        self._shape = background.shape
        self._affine = arrays[f"{prefix}affine"]
        self._indices = np.unravel_index(arrays[f"{prefix}voxels"], self._shape, order="F")
        self._mask = self._volume(np.ones(len(self._indices[0])))
        self._has_anatomy = "underlay" in arrays or not _is_mask(background)
        if "underlay" in arrays:
            self._anatomy = _in_greys(Volume(arrays["underlay"], arrays["underlay_affine"]))
        elif self._has_anatomy:
            self._anatomy = _in_greys(Volume(background, self._affine))
        else:
            self._anatomy = self._volume(np.full(len(self._indices[0]), _MASK_GREY))

        thin_axis = int(np.argmin(self._shape))
        self._is_slab = self._shape[thin_axis] <= _THICKEST_SLAB
        # A slab's planes are those on which its thin index is constant.
        self._slab_normal = np.linalg.inv(self._affine)[thin_axis, :3]
        self._slab_axis = int(np.abs(self._slab_normal).argmax())
        corners = np.vstack([_corners(self._anatomy), _corners(self._mask)])
        self._centre_mm = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self._size_mm = _MARGIN * np.ptp(corners, axis=0)
        if self._is_slab:
            self._size_mm[1 if self._slab_axis == 0 else 0] *= _SLAB_MARGIN
        else:
            self._size_mm[:] = self._size_mm.max()  # so that all three views have one size and scale

    def slices(self, values: Floats, most: int) -> list[Cut]:
        """Where to cut, through the largest value: sagittal, coronal and axial, or the last few of those."""
        values = np.nan_to_num(values)
        peaks = transformed(self._affine, np.column_stack(self._indices)[values == values.max()])
        peak = peaks[np.linalg.norm(peaks - peaks.mean(axis=0), axis=1).argmin()]  # the middle of a plateau
        if self._is_slab:
            return [Cut(self._slab_axis, peak)]
        return [Cut(axis, peak) for axis in range(3)][-most:]

    def draw(self, axes: Axes, values: Floats, cut: Cut, colours: Colours) -> str:
        """Draw one slice, and say where it is."""
        across, up = (axis for axis in range(3) if axis != cut.axis)
        low = self._centre_mm - self._size_mm / 2
        high = self._centre_mm + self._size_mm / 2
        extent = (low[across], high[across], low[up], high[up])
        points = self._pixels(cut, across, up)
        look: dict[str, Any] = {"origin": "lower", "extent": extent, "interpolation": "none"}

        axes.imshow(self._anatomy.at(points, smooth=self._has_anatomy), cmap="gray", vmin=0, vmax=1, **look)
        in_slice = self._volume(values).at(points)
        overlay = np.ma.masked_where(np.abs(in_slice) <= colours.threshold, in_slice)
        axes.imshow(overlay, cmap=colours.scale, vmin=colours.low, vmax=colours.high, **look)
        in_mask = self._mask.at(points)
        axes.contour(points[..., across], points[..., up], in_mask, [0.5], colors="white", linewidths=0.4)

        for letter, x, side in zip(_ENDS[across], (0.02, 0.98), ("left", "right"), strict=True):
            axes.text(x, 0.97, letter, transform=axes.transAxes, ha=side, va="top", **_LETTER)
        axes.set(xlim=extent[:2], xlabel=f"{_AXIS_NAMES[across]} (mm)")
        axes.set(ylim=extent[2:], ylabel=f"{_AXIS_NAMES[up]} (mm)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        return f"{_AXIS_NAMES[cut.axis]} = {cut.through[cut.axis]:z.0f} mm".replace("-", "−")

    def _pixels(self, cut: Cut, across: int, up: int) -> Floats:
        """Where in space each pixel of a slice is: shape (n_rows, n_columns, 3)."""
        step_mm = self._size_mm[[across, up]].max() / _PIXELS
        lines = []
        for axis in (across, up):
            n_pixels = max(round(self._size_mm[axis] / step_mm), 2)
            shares = (np.arange(n_pixels) + 0.5) / n_pixels - 0.5
            lines.append(self._centre_mm[axis] + self._size_mm[axis] * shares)
        points = np.tile(cut.through, (len(lines[1]), len(lines[0]), 1))
        points[..., across], points[..., up] = np.meshgrid(*lines)
        if self._is_slab:  # move each pixel along the line of sight, into the slab's plane
            points[..., cut.axis] -= (points - cut.through) @ self._slab_normal / self._slab_normal[cut.axis]
        return points

    def _volume(self, values: Floats) -> Volume:
        """One value per voxel of the mask, on the whole grid."""
        whole = np.zeros(self._shape)
        whole[self._indices] = np.nan_to_num(values)
        return Volume(whole, self._affine)


def _in_greys(image: Volume) -> Volume:
    """With 0 for black and 1 for white."""
    brightest = np.quantile(np.abs(image.values[image.values != 0]), _BRIGHTEST)
    return Volume(image.values / (_HEADROOM * brightest), image.affine)


def _corners(volume: Volume) -> Floats:
    """In millimetres, the eight corners of the box around the voxels that are not zero."""
    ends = [(index.min() - 0.5, index.max() + 0.5) for index in np.nonzero(volume.values)]
    return transformed(volume.affine, np.array(list(product(*ends))))
