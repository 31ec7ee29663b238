"""Compiled loops for the discriminants of many small sets of voxels.

The kernels are serial and release the interpreter's lock, so workers run them side by side. Their last
axis is of independent problems (spheres, or labellings), which lets the compiler use vector instructions.
"""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.compiling import compiled

# The spheres that are solved side by side.
LANES = 64
# The vectors, and the labellings, that are gathered into contiguous scratch arrays at a time.
_SLAB = 24
_LABELLINGS_AT_ONCE = 128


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


@compiled
def score_two_classes(
    accuracy: Floats,
    solved: Floats,
    spheres: Ints,
    shifts: Floats,
    lean: Floats,
    floor: Floats,
    gains: Floats,
) -> None:
    """Add each labelling's gains (n_trials, n_labellings) for the trials that it assigns to the second class.

    ``solved`` holds each sphere's A⁻¹ applied to the trials and then, unless ``lean`` is zero, A⁻¹ itself.
    ``shifts`` are δ, the classes' difference at each voxel. The threshold is floor + lean·δᵀA⁻¹δ.
    """
    n_trials, n_labellings = gains.shape
    size = spheres.shape[1]
    shift = np.empty((size, n_labellings), np.float32)
    products = np.empty((solved.shape[1], n_labellings), np.float32)
    for sphere in range(len(spheres)):
        for i in range(size):
            source = shifts[spheres[sphere, i]]
            for p in range(n_labellings):
                shift[i, p] = source[p]
        np.dot(solved[sphere], shift, products)
        threshold = floor.copy()
        for i in range(len(products) - n_trials):
            for p in range(n_labellings):
                threshold[p] += lean[p] * shift[i, p] * products[n_trials + i, p]
        for trial in range(n_trials):
            for p in range(n_labellings):
                accuracy[sphere, p] += gains[trial, p] * np.float32(products[trial, p] > threshold[p])


@compiled
def score_many_classes(
    accuracy: Floats, solved: Floats, spheres: Ints, shifts: Floats, pulls: Floats, truth: Ints, gains: Floats
) -> None:
    """Add each labelling's gains for the trials that it classifies rightly.

    ``solved`` holds each sphere's A⁻¹ applied to the trials, and then A⁻¹ itself. ``shifts`` (n_voxels,
    n_classes, n_labellings) are the class means less their weighted mean, and ``pulls`` each class's weight
    in the scatter between classes, or −1 for a class without training trials. The update is `Relabeller`'s.
    """
    n_trials, n_labellings = gains.shape
    size = spheres.shape[1]
    k = len(pulls)  # the number of classes
    for start in range(0, n_labellings, _LABELLINGS_AT_ONCE):
        n = min(_LABELLINGS_AT_ONCE, n_labellings - start)
        # Each class's row of the system: I − between·pulls, then between, then the class's mean.
        rows = np.empty((k, 2 * k + size, n), np.float32)
        pull = np.maximum(pulls[:, start : start + n], np.float32(0))
        own = truth[:, start : start + n].copy()
        gain = gains[:, start : start + n].copy()
        whitened = np.empty((size, n), np.float32)
        scores = np.empty((n_trials, n), np.float32)
        best = np.empty((n_trials, n), np.float32)
        chosen = np.zeros((n_trials, n), np.int32)
        for sphere in range(len(spheres)):
            for a in range(k):
                for i in range(size):
                    source = shifts[spheres[sphere, i], a, start:]
                    for p in range(n):
                        rows[a, 2 * k + i, p] = source[p]
                np.dot(solved[sphere, n_trials:], rows[a, 2 * k :], whitened)
                for b in range(a + 1):
                    between = rows[a, k + b]
                    between[:] = 0
                    for i in range(size):
                        mean = rows[b, 2 * k + i]
                        for p in range(n):
                            between[p] += whitened[i, p] * mean[p]
                    for p in range(n):
                        value = between[p]
                        rows[b, k + a, p] = value
                        rows[a, b, p] = np.float32(a == b) - value * pull[b, p]
                        rows[b, a, p] = np.float32(a == b) - value * pull[a, p]
            _eliminate(rows)
            best[:] = -np.inf
            for a in range(k):
                np.dot(solved[sphere, :n_trials], rows[a, 2 * k :], scores)
                half = np.where(
                    pulls[a, start : start + n] < 0, np.float32(np.inf), rows[a, k + a] / np.float32(2)
                )
                for trial in range(n_trials):
                    for p in range(n):
                        score = scores[trial, p] - half[p]
                        chosen[trial, p] = a if score > best[trial, p] else chosen[trial, p]
                        best[trial, p] = max(score, best[trial, p])
            total = accuracy[sphere, start:]
            for trial in range(n_trials):
                for p in range(n):
                    total[p] += gain[trial, p] * np.float32(chosen[trial, p] == own[trial, p])


@compiled
def _eliminate(rows: Floats) -> None:
    """Gauss-Jordan elimination. The matrix is similar to a positive definite one, so needs no pivots."""
    k, width, n = rows.shape
    for a in range(k):
        reciprocal = np.float32(1) / rows[a, a]
        for column in range(a + 1, width):
            pivot = rows[a, column]
            for p in range(n):
                pivot[p] *= reciprocal[p]
            for b in range(k):
                if b != a:
                    out = rows[b, column]
                    factor = rows[b, a]
                    for p in range(n):
                        out[p] -= factor[p] * pivot[p]
