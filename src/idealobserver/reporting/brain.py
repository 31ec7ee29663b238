"""Maps drawn on the scans' own mean image, with nilearn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from idealobserver.core.arrays import Floats


def draw_map(axes: Axes, values: Floats, arrays: Mapping[str, Any], prefix: str, *, limit: float) -> Any:
    """Draw the slice through a map's largest value, and give what a colour bar needs.

    ``arrays`` holds the result's ``voxels``, ``background`` and ``affine`` under this prefix.
    """
    import nibabel as nib
    from matplotlib.cm import ScalarMappable
    from nilearn.plotting import plot_stat_map  # slow to import

    voxels, background, affine = (arrays[f"{prefix}{name}"] for name in ("voxels", "background", "affine"))
    whole = np.zeros(background.size, dtype=np.float32)
    whole[voxels] = values
    image: Any = nib.Nifti1Image
    peak = affine @ [*np.unravel_index(voxels[np.abs(values).argmax()], background.shape, order="F"), 1]
    # Cut across the thinnest side, so that a single slice is seen whole.
    thinnest = (
        2 if min(background.shape) > 3 else int(np.abs(affine[:3, np.argmin(background.shape)]).argmax())
    )
    display = plot_stat_map(
        image(whole.reshape(background.shape, order="F"), affine),
        bg_img=image(background, affine),
        display_mode="xyz"[thinnest],
        cut_coords=[float(peak[thinnest])],
        axes=axes,
        figure=axes.figure,
        colorbar=False,
        annotate=False,
        cmap="RdBu_r",
        vmax=limit,
        symmetric_cbar=True,
        threshold=0.15 * limit,
        black_bg=False,
        resampling_interpolation="nearest",
    )
    display.annotate(size=6)
    return ScalarMappable(Normalize(-limit, limit), "RdBu_r")
