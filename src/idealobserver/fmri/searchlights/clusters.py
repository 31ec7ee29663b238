"""Clusters of touching voxels or vertices."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from idealobserver.core.arrays import Bools, Floats, Ints


def cluster_sums(inside: Bools, values: Floats, neighbours: Ints) -> Floats:
    """At each voxel that is ``inside`` a cluster, the sum of the values over that cluster; elsewhere zero.

    ``inside`` and ``values`` have shape (n_maps, n_voxels). ``neighbours`` has a row per voxel, filled up
    with −1.
    """
    n_maps, n_voxels = inside.shape
    maps, voxels = np.nonzero(inside)
    sums = np.zeros(inside.shape, dtype=values.dtype)
    if not len(voxels):
        return sums
    # All the maps make one graph. The last column serves the neighbour −1.
    node_at = np.full((n_maps, n_voxels + 1), -1, dtype=np.int32)
    node_at[maps, voxels] = np.arange(len(voxels))
    touching = node_at[maps[:, None], neighbours[voxels]]
    nodes, sides = np.nonzero(touching >= 0)
    graph = sparse.coo_array((np.ones(len(nodes)), (nodes, touching[nodes, sides])), (len(voxels),) * 2)
    _, clusters = connected_components(graph, directed=False)
    sums[maps, voxels] = np.bincount(clusters, values[maps, voxels])[clusters]
    return sums
