import numpy as np
import pytest
from matplotlib.figure import Figure

from idealobserver.fmri.brain_figures import Brain, Colours


@pytest.mark.parametrize(
    "axes", [np.diag([2, 3, 4]), np.diag([-2, 3, 4]), [[0, 0, 2], [-3, 0, 0], [0, -4, 0]]]
)
def test_a_voxel_is_drawn_at_its_place_in_space_however_the_grid_is_stored(axes):
    affine = np.block([[np.array(axes), np.array([[5], [-7], [9]])], [0, 0, 0, 1]]).astype(float)
    x, y, z, _ = affine @ [1, 4, 2, 1]
    values = np.zeros((5, 6, 7))
    values[1, 4, 2] = 1
    brain, flat = (
        Brain({"voxels": np.arange(210), "background": np.ones((5, 6, 7)), "affine": affine}, ""),
        values.ravel("F"),
    )
    panel = Figure().add_subplot()
    assert (
        brain.draw(panel, flat, brain.slices(flat, 1)[0], Colours("viridis", 0, 1, 0.5)) == f"z = {z:.0f} mm"
    )
    picture, (left, right, bottom, top) = panel.images[1].get_array(), panel.images[1].get_extent()
    row, column = (np.argwhere(~picture.mask)[0] + 0.5) / picture.shape
    assert (left + column * (right - left), bottom + row * (top - bottom)) == pytest.approx((x, y))
