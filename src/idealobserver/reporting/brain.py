"""Maps drawn on the scans' own mean image, with nilearn.

``arrays`` holds a result's ``voxels``, ``background`` and ``affine``, each under ``prefix``.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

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


def slice_positions(values: Floats, arrays: Mapping[str, Any], prefix: str, most: int) -> list[float]:
    """Where to cut, in millimetres: through the largest value in each of a few equal bands of slices."""
    background, affine = arrays[f"{prefix}background"], arrays[f"{prefix}affine"]
    cells = np.array(np.unravel_index(arrays[f"{prefix}voxels"], background.shape, order="F"))
    direction = affine[_cut_axis(background, affine)]
    slices = cells[np.abs(direction[:3]).argmax()]
    bands = (slices - slices.min()) * most // (np.ptp(slices) + 1)
    peaks = [np.where(bands == band, values, -np.inf).argmax() for band in np.unique(bands)]
    return sorted(float(direction @ [*cells[:, peak], 1]) for peak in peaks)


def draw_slice(
    axes: Axes, values: Floats, arrays: Mapping[str, Any], prefix: str, position: float, colours: Colours
) -> None:
    """Draw one slice of a map."""
    from nilearn.image import reorder_img
    from nilearn.plotting import plot_anat  # slow to import

    voxels, background, affine = (arrays[f"{prefix}{name}"] for name in ("voxels", "background", "affine"))
    whole = np.zeros(background.size, dtype=np.float32)
    whole[voxels] = values
    image: Any = nib.Nifti1Image
    display = plot_anat(
        image(background, affine),
        display_mode="xyz"[_cut_axis(background, affine)],
        cut_coords=[position],
        axes=axes,
        figure=axes.figure,
        colorbar=False,
        annotate=False,
        black_bg=False,
        threshold=1e-9,
        dim=0.5,
    )
    if (np.abs(values) > colours.threshold).any():
        display.add_overlay(
            # On an oblique grid nilearn would interpolate, and draw values that no voxel has.
            reorder_img(image(whole.reshape(background.shape, order="F"), affine), resample="nearest"),
            threshold=colours.threshold,
            cmap=colours.name,
            vmin=colours.low,
            vmax=colours.high,
            interpolation="nearest",
        )
    display.annotate(size=6)


def _cut_axis(background: Floats, affine: Floats) -> int:
    """Axial, unless the image is a thin slab, which is then seen whole."""
    return 2 if min(background.shape) > 3 else int(np.abs(affine[:3, np.argmin(background.shape)]).argmax())
