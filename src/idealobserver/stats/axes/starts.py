"""Directions of whitened features along which the classes' moments differ: where searches begin."""

import numpy as np

from idealobserver.core.arrays import Floats, Ints

_MOST_CLASSES = 8
_N_SHAPES = 3
_SHAPE_STEPS = 12


def whitening(features: Floats) -> Floats:
    """A matrix that gives centred features unit covariance, and drops directions that do not vary."""
    values, axes = np.linalg.eigh(features.T @ features / len(features))
    kept = values > 1e-10 * max(values[-1], 1e-10)
    basis: Floats = axes[:, kept] / np.sqrt(values[kept])
    return basis


def discriminant_axes(white: Floats, classes: Ints) -> Floats:
    """Fisher's discriminants, best first, as rows. With unit total covariance they span the class means."""
    members = classes == np.unique(classes)[:, None]
    scaled_means = (members * 1.0) @ (white - white.mean(axis=0)) / np.sqrt(members.sum(axis=1))[:, None]
    axes: Floats = np.linalg.svd(scaled_means, full_matrices=False)[2][: max(len(members) - 1, 1)]
    return axes


def moment_axes(white: Floats, classes: Ints, rng: np.random.Generator, *, shapes: bool) -> Floats:
    """Rows of unit length on which each large class differs in variance, and with ``shapes`` in shape."""
    sizes = np.bincount(classes)
    found: list[Floats] = [np.empty((0, white.shape[1]))]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    for code in largest[sizes[largest] > white.shape[1] + 1]:
        own = white[classes == code]
        own -= own.mean(axis=0)
        basis = whitening(own)
        if basis.size:
            found.append(basis.T[[0, -1]])
        if basis.size and shapes:
            found.append(_odd_shapes(own @ basis, rng) @ basis.T)
    axes = np.concatenate(found)
    unit: Floats = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return unit


def _odd_shapes(white: Floats, rng: np.random.Generator) -> Floats:
    """Directions in which one class, whitened, is far from Gaussian.

    A class can match the others in mean and variance, and yet be bimodal or skewed. From a random start
    equation 6 is then too flat to climb. The extreme eigenvectors of the fourth moments lie close enough,
    and fixed-point steps on a bounded contrast, as in independent component analysis, close the gap.
    """
    white = white.astype(np.float32)
    width = white.shape[1]
    lengths = np.einsum("nk,nk->n", white, white)
    excess = np.tanh((lengths - width) / (3 * np.sqrt(2 * width)))
    fourth = np.linalg.eigh((white.T * excess) @ white)[1]
    skew = (excess @ white)[:, None]
    axes = np.hstack([fourth[:, :6], fourth[:, -1:], rng.normal(size=(width, 9))]).astype(np.float32)
    for _ in range(_SHAPE_STEPS):
        axes /= np.linalg.norm(axes, axis=0) + 1e-30
        scores = white @ axes
        squares = scores * scores
        bell = np.exp(-squares)
        contrast = bell.mean(axis=0) - 1 / np.sqrt(3)
        axes = white.T @ (scores * bell) - axes * (bell * (1 - 2 * squares)).sum(axis=0)
    order = np.argsort(contrast)
    chosen = np.hstack([axes[:, order[:_N_SHAPES]], axes[:, order[-1:]], skew]).T.astype(float)
    usable: Floats = chosen[np.linalg.norm(chosen, axis=1) > 1e-6]
    return usable
