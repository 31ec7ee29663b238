"""Directions of whitened features along which the classes' moments differ: where searches begin."""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.design import TINY_SINGLE

# Only this many of the largest classes suggest starts, which bounds the cost.
_MOST_CLASSES = 8
# A direction with less than this share of the largest variance varies by rounding alone.
_NO_VARIANCE = 1e-10

# The search for odd shapes begins at the lowest eigenvectors of the fourth moments, at the highest one, and
# at random. It keeps the few directions with the least weight near zero, and the one with the most.
_N_LOW_EIGENVECTORS = 6
_N_RANDOM_STARTS = 9
_N_SHAPE_STEPS = 12
_N_FLAT_SHAPES = 3
# The mean of exp(−x²) for a standard Gaussian.
_GAUSSIAN_BELL = 1 / np.sqrt(3)
# A shorter vector is the rounding of single precision, and has no direction.
_LEAST_LENGTH = 1e-6


def whitening(features: Floats) -> Floats:
    """A matrix that gives centred features unit covariance, and drops directions that do not vary.

    Its columns run from the direction of least variance to that of most.
    """
    variances, axes = np.linalg.eigh(features.T @ features / len(features))
    kept = variances > _NO_VARIANCE * max(variances[-1], _NO_VARIANCE)
    basis: Floats = axes[:, kept] / np.sqrt(variances[kept])
    return basis


def discriminant_axes(white: Floats, classes: Ints) -> Floats:
    """Fisher's discriminants, best first, as rows. With unit total covariance they span the class means."""
    members = classes == np.unique(classes)[:, None]  # (n_classes, n_trials)
    class_sums = members.astype(float) @ (white - white.mean(axis=0))
    weighted_means = class_sums / np.sqrt(members.sum(axis=1))[:, None]
    n_axes = max(len(members) - 1, 1)
    axes: Floats = np.linalg.svd(weighted_means, full_matrices=False).Vh[:n_axes]
    return axes


def moment_axes(white: Floats, classes: Ints, rng: np.random.Generator, *, shapes: bool) -> Floats:
    """Rows of unit length on which each large class differs in variance, and with ``shapes`` in shape."""
    n_dimensions = white.shape[1]
    sizes = np.bincount(classes)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    found: list[Floats] = [np.empty((0, n_dimensions))]
    for code in largest:
        if sizes[code] <= n_dimensions + 1:
            continue  # too few trials for a covariance
        own = white[classes == code]
        own -= own.mean(axis=0)
        basis = whitening(own)
        if not basis.size:
            continue
        found.append(basis.T[[0, -1]])  # where it is narrowest and widest
        if shapes:
            found.append(_odd_shapes(own @ basis, rng) @ basis.T)
    axes = np.concatenate(found)
    unit: Floats = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return unit


def _odd_shapes(white: Floats, rng: np.random.Generator) -> Floats:
    """Directions, as rows, in which one class, whitened, is far from Gaussian.

    A class can match the others in mean and variance, and yet be bimodal or skewed. From a random start
    equation 6 is then too flat to climb. The extreme eigenvectors of the fourth moments lie close enough,
    and fixed-point steps on a bounded contrast, as in independent component analysis, close the gap.
    """
    white = white.astype(np.float32)
    n_dimensions = white.shape[1]
    # A Gaussian's squared length is χ². Its excess is capped softly at 3 SDs, so that no outlier decides.
    squared_lengths = np.einsum("nk,nk->n", white, white)
    excess = np.tanh((squared_lengths - n_dimensions) / (3 * np.sqrt(2 * n_dimensions)))
    skew = (excess @ white)[:, None]
    eigenvectors = np.linalg.eigh((white.T * excess) @ white).eigenvectors
    at_random = rng.normal(size=(n_dimensions, _N_RANDOM_STARTS))
    starts = [eigenvectors[:, :_N_LOW_EIGENVECTORS], eigenvectors[:, -1:], at_random]
    axes = np.hstack(starts).astype(np.float32)  # (n_dimensions, n_starts)

    for _ in range(_N_SHAPE_STEPS):
        axes /= np.linalg.norm(axes, axis=0) + TINY_SINGLE  # an axis can vanish
        scores = white @ axes
        squares = scores * scores
        bell = np.exp(-squares)
        contrast = bell.mean(axis=0) - _GAUSSIAN_BELL
        axes = white.T @ (scores * bell) - axes * (bell * (1 - 2 * squares)).sum(axis=0)

    order = np.argsort(contrast)
    flattest = axes[:, order[:_N_FLAT_SHAPES]]
    most_peaked = axes[:, order[-1:]]
    chosen = np.hstack([flattest, most_peaked, skew]).T.astype(float)
    usable: Floats = chosen[np.linalg.norm(chosen, axis=1) > _LEAST_LENGTH]
    return usable
