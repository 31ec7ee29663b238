"""Compiled loops for the discriminants of many small sets of voxels.

The kernels are serial and release the interpreter's lock, so workers run them side by side. Their last
axis is of spheres, which lets the compiler use vector instructions.
"""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.compiling import compiled

# The spheres that are solved side by side.
LANES = 64
# The vectors that are gathered into a contiguous scratch array at a time.
_SLAB = 24


@compiled
def _subtract_products(out: Floats, first: Floats, second: Floats, start: int, stop: int) -> None:
    """Take ``first[k] * second[k]`` from ``out`` for each k in a range, four at a time."""
    for first_of_four in range(start, stop - 3, 4):
        for lane in range(LANES):
            total = 0.0
            for offset in range(4):
                row = np.uint64(first_of_four) + np.uint64(offset)  # unsigned, so never checked for wrapping
                total += first[row, lane] * second[row, lane]
            out[lane] -= total
    for k in range(stop - (stop - start) % 4, stop):
        for lane in range(LANES):
            out[lane] -= first[k, lane] * second[k, lane]


@compiled
def subtract_scatter(matrices: Floats, vectors: Floats, spheres: Ints) -> None:
    """Take the scatter of ``vectors`` (n_voxels, n) from each sphere's lower triangle.

    ``spheres`` has shape (n_batches, size, LANES), and ``matrices`` (n_batches, size, size, LANES).
    """
    size = spheres.shape[1]
    slab = np.empty((size, _SLAB, LANES))
    for batch in range(len(spheres)):
        for start in range(0, vectors.shape[1], _SLAB):
            n = min(_SLAB, vectors.shape[1] - start)
            for i in range(size):
                for lane in range(LANES):
                    source = vectors[spheres[batch, i, lane], start:]
                    for k in range(n):
                        slab[i, k, lane] = source[k]
            for i in range(size):
                for j in range(i + 1):
                    _subtract_products(matrices[batch, i, j], slab[i], slab[j], 0, n)


@compiled
def solve(
    total: Floats, removed: Floats, ridges: Floats, vectors: Floats, spheres: Ints, n_units: int
) -> Floats:
    """Apply each sphere's (total − scatter of ``removed`` + ridge)⁻¹ to the vectors, by Cholesky's method.

    The first ``n_units`` unit vectors follow the others. The answer has shape (n_spheres, n_vectors, size).
    """
    size = spheres.shape[1]
    n_vectors = vectors.shape[1]
    answer = np.empty((len(spheres) * LANES, n_vectors + n_units, size))
    one_batch = np.empty((1, size, size, LANES))
    factor = one_batch[0]
    x = np.empty((size, LANES))
    for batch in range(len(spheres)):
        for i in range(size):
            for j in range(i + 1):
                for lane in range(LANES):
                    factor[i, j, lane] = total[batch, i, j, lane]
        subtract_scatter(one_batch, removed, spheres[batch : batch + 1])
        # The diagonal ends up holding reciprocals, and the upper triangle the transpose.
        for i in range(size):
            for j in range(i):
                _subtract_products(factor[i, j], factor[i], factor[j], 0, j)
                for lane in range(LANES):
                    factor[i, j, lane] *= factor[j, j, lane]
                for lane in range(LANES):
                    factor[j, i, lane] = factor[i, j, lane]
            _subtract_products(factor[i, i], factor[i], factor[i], 0, i)
            for lane in range(LANES):
                factor[i, i, lane] = 1 / np.sqrt(factor[i, i, lane] + ridges[batch, lane])
        # Forward substitution, and then backward.
        for m in range(n_vectors + n_units):
            for i in range(size):
                for lane in range(LANES):
                    x[i, lane] = vectors[spheres[batch, i, lane], m] if m < n_vectors else i == m - n_vectors
                _subtract_products(x[i], factor[i], x, 0, i)
                for lane in range(LANES):
                    x[i, lane] *= factor[i, i, lane]
            for i in range(size - 1, -1, -1):
                _subtract_products(x[i], factor[i], x, i + 1, size)
                for lane in range(LANES):
                    x[i, lane] *= factor[i, i, lane]
                    answer[batch * LANES + lane, m, i] = x[i, lane]
    return answer
