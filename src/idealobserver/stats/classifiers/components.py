"""Principal components of weighted trials, and weights that resist whole outlying trials."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from idealobserver.core.arrays import Floats

# In robust standard deviations. About one clean trial in a thousand lies beyond it.
_CUTOFF = 3.0
_MOST_ROUNDS = 5
_MAD_TO_SD = 1.4826


class Components(NamedTuple):
    """The weighted mean, orthonormal axes of shape (n_features, k), their variances, and the weights."""

    centre: Floats
    axes: Floats
    variances: Floats
    weights: Floats


def principal_components(features: Floats, weights: Floats, n_components: int) -> Components:
    """The leading axes, from the smaller of the two Gram matrices. Axes without variance are left out."""
    shares = weights / weights.sum()
    centre = shares @ features
    scaled = features - centre
    scaled *= np.sqrt(shares)[:, None]
    wide = len(scaled) < scaled.shape[1]
    gram = scaled @ scaled.T if wide else scaled.T @ scaled
    leading = (max(len(gram) - n_components, 0), len(gram) - 1)
    values, vectors = eigh(gram.T, subset_by_index=leading, overwrite_a=True, check_finite=False)
    real = np.flatnonzero(values > 1e-9 * max(values[-1], 0))[::-1]
    values, vectors = values[real], vectors[:, real]
    return Components(centre, scaled.T @ (vectors / np.sqrt(values)) if wide else vectors, values, weights)


def robust_components(features: Floats, weights: Floats, n_components: int) -> Components:
    """Principal components in which outlying trials, such as spikes and head movements, count little.

    Trials that are unusually far from the spatial median are weighted down first. In the components that
    result, so are those with unusual scores or an unusual remainder, and the components are found again,
    until few more are caught.
    """
    lengths = np.einsum("np,np->n", features, features)
    centre, nearness = np.zeros(features.shape[1]), weights
    for _ in range(6):  # Weiszfeld's iteration
        centre = nearness @ features / nearness.sum()
        squares = np.maximum(lengths - 2 * (features @ centre) + centre @ centre, 0)
        nearness = weights / np.sqrt(squares + 1e-6 * squares.mean() + 1e-300)
    trust = _trust(squares)
    # A few more components than wanted, so that a direction which the outliers share is among them.
    found = principal_components(features, weights * trust, n_components + 3)
    for _ in range(_MOST_ROUNDS if len(found.variances) else 0):
        scores = features @ found.axes - found.centre @ found.axes
        whole = lengths - 2 * (features @ found.centre) + found.centre @ found.centre
        remainders = np.maximum(whole - np.einsum("nk,nk->n", scores, scores), 1e-9 * whole.mean())
        distances = _core_distances(scores / np.sqrt(found.variances), whole)
        before, trust = trust, np.min([trust, _trust(remainders), _trust(distances)], axis=0)
        if (lost := float((before - trust).sum())) > 0.5:
            found = principal_components(features, weights * trust, n_components + 3)
        if lost < 0.02 * len(trust) + 0.5:
            break
    return found._replace(axes=found.axes[:, :n_components], variances=found.variances[:n_components])


def _core_distances(scores: Floats, squares: Floats) -> Floats:
    """Squared Mahalanobis distances from the most central three quarters of the trials, found in two steps.

    Outliers that share a direction would hide each other in a covariance that held them.
    """
    size = max(3 * len(scores) // 4, 2)
    scores = scores[:, : max(size // 3, 1)]
    for _ in range(2):
        core = np.argsort(squares)[:size]
        centred = scores - scores[core].mean(axis=0)
        scatter = centred[core].T @ centred[core] + 1e-4 * size * np.eye(scores.shape[1])
        squares = np.einsum("nk,nk->n", centred @ np.linalg.inv(scatter), centred)
        squares[core] /= np.maximum(1 - squares[core], 1e-9)  # as if each had been left out
    return squares


def _trust(squares: Floats) -> Floats:
    """One up to the cutoff, then falling as its fourth power. Cube roots of squares are near normal."""
    roots = np.cbrt(squares)
    middle = np.median(roots)
    spread = max(_MAD_TO_SD * float(np.median(np.abs(roots - middle))), 0.01 * float(roots.mean()), 1e-300)
    trust: Floats = (_CUTOFF / np.maximum((roots - middle) / spread, _CUTOFF)) ** 4
    return trust
