"""Discs of vertices, which follow the cortical surface and so do not cross a sulcus."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from idealobserver.core.arrays import Ints
from idealobserver.fmri.searchlights.meshes import Surface
from idealobserver.fmri.searchlights.spheres import SLACK_MM, Neighbourhoods, Spheres, check_size
from idealobserver.io.media.images import Space

# Paths are found from this many centres at a time, each to all the vertices near any of them.
_CENTRES_AT_ONCE = 256


def neighbourhoods(space: Space, surface: Surface | None, voxels: Ints, radius: float) -> Neighbourhoods:
    """Discs on a surface, and else spheres."""
    if surface is None:
        return Spheres(voxels, space.shape, space.in_millimetres, radius)
    return Discs(surface, surface.vertex_of[voxels], radius)


class Discs(Neighbourhoods):
    """Around each of some vertices, those of them that lie within a radius along the mesh's edges.

    A path may pass through vertices that have no data.
    """

    def __init__(self, surface: Surface, vertices: Ints, radius: float) -> None:
        self._surface = surface
        self._vertices = vertices
        coordinates = surface.coordinates
        self.millimetres = coordinates[vertices]
        n_vertices = len(coordinates)
        corners = surface.faces.ravel()
        next_corners = np.roll(surface.faces, 1, axis=1).ravel()
        edges = sparse.csr_array((np.ones(len(corners)), (corners, next_corners)), (n_vertices, n_vertices))
        starts, ends = (edges + edges.T).nonzero()
        lengths = np.linalg.norm(coordinates[starts] - coordinates[ends], axis=1)
        self._edges = sparse.csr_array((lengths, (starts, ends)), (n_vertices, n_vertices))

        position_of = np.full(n_vertices, -1, dtype=np.int32)
        position_of[vertices] = np.arange(len(vertices))
        along_axes = np.ascontiguousarray(coordinates.T)
        reach = radius + SLACK_MM
        chunks = list(self.chunks(_CENTRES_AT_ONCE))
        discs = []
        for centres in chunks:
            # No path is shorter than the straight line, so none leaves this box.
            low = self.millimetres[centres].min(axis=0)[:, None] - reach
            high = self.millimetres[centres].max(axis=0)[:, None] + reach
            near = np.flatnonzero(((along_axes >= low) & (along_axes <= high)).all(axis=0))
            sources = np.searchsorted(near, vertices[centres])
            distances = dijkstra(self._edges[near][:, near], indices=sources, limit=reach)
            is_member = np.isfinite(distances) & (position_of[near] >= 0)
            check_size(int(is_member.sum(axis=1).max()), radius, "discs", "vertices")
            rows, columns = np.nonzero(is_member)
            entries = (rows.astype(np.int32), position_of[near[columns]])
            discs.append(
                sparse.csr_array((np.ones(len(rows), dtype=bool), entries), (len(centres), len(vertices)))
            )
        self._discs = sparse.vstack(discs, format="csr")[np.argsort(np.concatenate(chunks))]
        self.size = int(np.diff(self._discs.indptr).max())

    def around(self, centres: Ints) -> Ints:
        """The vertices of these discs."""
        return _padded(self._discs[centres])

    def neighbours(self) -> Ints:
        """The vertices that share an edge with each."""
        return _padded(self._edges[self._vertices][:, self._vertices])

    def location(self, centre: int) -> dict[str, Any]:
        """With the hemisphere, and the vertex's number in it."""
        starts = self._surface.starts
        half = int(np.searchsorted(starts, self._vertices[centre], side="right")) - 1
        vertex = int(self._vertices[centre] - starts[half])
        return {"hemisphere": self._surface.meshes[half].side, "vertex": vertex, **super().location(centre)}


def _padded(matrix: Any) -> Ints:
    """The columns that each row of a sparse matrix holds, filled up with −1."""
    counts = np.diff(matrix.indptr)
    table = np.full((len(counts), counts.max()), -1, dtype=np.int32)
    table[np.arange(table.shape[1]) < counts[:, None]] = matrix.indices
    return table
