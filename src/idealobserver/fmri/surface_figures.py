"""Maps drawn on the cortical surface, as seen from the side, from the middle and from below."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.brain_figures import Colours

# A picture's longer side.
_PIXELS = 400
_GREY = 0.8
# The brightness of a triangle that is seen edge on. One that faces the viewer has 1.
_DARKEST = 0.55
# A pixel on the edge between two triangles belongs to both, despite rounding.
_SLACK = 1e-9
# The picture's rightwards and upwards, in space. The viewer looks along neither, and sees no mirror image.
_FROM_LEFT = ((0, -1, 0), (0, 0, 1))
_FROM_RIGHT = ((0, 1, 0), (0, 0, 1))
_FROM_BELOW = ((0, 1, 0), (1, 0, 0))
# For the left hemisphere, the right one, and a mesh that names no side.
_VIEWS = {
    -1: {"left, lateral": _FROM_LEFT, "left, medial": _FROM_RIGHT, "left, ventral": _FROM_BELOW},
    1: {"right, lateral": _FROM_RIGHT, "right, medial": _FROM_LEFT, "right, ventral": _FROM_BELOW},
    0: {"from the left": _FROM_LEFT, "from the right": _FROM_RIGHT, "from below": _FROM_BELOW},
}


class _View(NamedTuple):
    """For each pixel, the vertex that it shows, or −1, and how brightly."""

    name: str
    vertices: Ints
    light: Floats
    front: str


class Cortex:
    """The surface of a result, which is drawn as `Brain` draws a grid.

    Parameters
    ----------
    arrays : mapping
        A result's arrays, among them ``voxels`` and those of the mesh.
    prefix : str
        What the name of ``voxels`` begins with.
    """

    def __init__(self, arrays: Mapping[str, Any], prefix: str) -> None:
        coordinates = arrays["mesh_coordinates"].astype(float)
        faces = arrays["mesh_faces"]
        self._vertices = arrays["mesh_vertex_of"][arrays[f"{prefix}voxels"]]
        self._n_vertices = len(coordinates)
        half_of = np.searchsorted(arrays["mesh_starts"], faces[:, 0], side="right") - 1
        self._views = []
        for half, side in enumerate(arrays["mesh_sides"]):
            for name, (right, up) in _VIEWS[int(side)].items():
                turned = coordinates @ np.transpose([right, up, np.cross(right, up)])
                front = "right" if right[1] > 0 else "left"
                self._views.append(_View(name, *_picture(turned, faces[half_of == half]), front))

    def slices(self, values: Floats, most: int) -> list[int]:
        """All the views, since each hides what the others show."""
        return list(range(len(self._views)))

    def draw(self, axes: Axes, values: Floats, index: int, colours: Colours) -> str:
        """Draw one view, and name it."""
        view = self._views[index]
        whole = np.zeros(self._n_vertices + 1)  # the last serves the pixels beside the surface
        whole[self._vertices] = np.nan_to_num(values)
        seen = whole[view.vertices]
        picture = colormaps.get_cmap(colours.scale)(Normalize(colours.low, colours.high)(seen))
        picture[np.abs(seen) <= colours.threshold] = _GREY
        picture[..., :3] *= view.light[..., None]
        picture[..., 3] = view.vertices >= 0
        axes.imshow(picture, origin="lower", interpolation="none")
        axes.set(xticks=[], yticks=[], frame_on=False, xlabel=f"front at the {view.front}")
        return view.name


def _picture(points: Floats, faces: Ints) -> tuple[Ints, Floats]:
    """Each pixel's nearest corner of the foremost triangle, and its light. z points to the viewer."""
    corners = points[faces]  # (n_triangles, 3, 3)
    corners -= corners.min(axis=(0, 1))
    corners *= _PIXELS / (corners.max() or 1)
    n_columns, n_rows = corners.max(axis=(0, 1))[:2].astype(int) + 1
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])

    # Every pixel in the box around each triangle, unless that is seen edge on.
    low = np.ceil(corners[..., :2].min(axis=1)).astype(int)
    sides = np.floor(corners[..., :2].max(axis=1)).astype(int) - low + 1
    counts = sides.prod(axis=1) * (normals[:, 2] != 0)
    triangle = np.repeat(np.arange(len(faces)), counts)
    in_box = np.arange(len(triangle)) - (np.cumsum(counts) - counts)[triangle]
    pixels = low[triangle] + np.column_stack(np.divmod(in_box, sides[triangle, 1]))

    # Barycentric weights: a corner's is the area between the pixel and the two others.
    x, y = np.moveaxis(corners[triangle, :, :2] - pixels[:, None], 2, 0)
    areas = np.roll(x, -1, axis=1) * np.roll(y, -2, axis=1) - np.roll(x, -2, axis=1) * np.roll(y, -1, axis=1)
    weights = areas / normals[triangle, 2:]
    inside = np.flatnonzero(weights.min(axis=1) >= -_SLACK)
    depths = np.sum(weights[inside] * corners[triangle[inside], :, 2], axis=1)
    nearest_first = inside[np.argsort(-depths)]
    covered, first = np.unique(pixels[nearest_first] @ [1, n_columns], return_index=True)
    shown = nearest_first[first]

    vertices = np.full((n_rows, n_columns), -1)
    vertices.flat[covered] = faces[triangle[shown], weights[shown].argmax(axis=1)]
    facing = np.abs(normals[triangle[shown], 2]) / np.linalg.norm(normals[triangle[shown]], axis=1)
    light = np.ones((n_rows, n_columns))
    light.flat[covered] = _DARKEST + (1 - _DARKEST) * facing
    return vertices, light
