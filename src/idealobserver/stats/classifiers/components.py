"""Principal components of weighted trials, and weights that resist whole outlying trials."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from idealobserver.core.arrays import Floats
from idealobserver.stats.design import TINY

# In robust standard deviations. About one clean trial in a thousand lies beyond it.
_CUTOFF = 3.0
_MOST_ROUNDS = 5
# The standard deviation of a normal distribution, over its median absolute deviation.
_MAD_TO_SD = 1.4826
# A variance below this share of the largest, or of the mean, is rounding error.
_ROUNDING = 1e-9
# The spatial median only has to be near enough to tell which trials are far from it.
_MEDIAN_STEPS = 6
# A few more components than wanted are found, so that a direction which the outliers share is among them.
_SPARE_COMPONENTS = 3
# If a round takes away more weight than this, in trials, the components are found again.
_NOTABLE_LOSS = 0.5
# Another round follows only if it took away this share of all the trials as well.
_SHARE_TO_GO_ON = 0.02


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
    kept = np.flatnonzero(values > _ROUNDING * max(values[-1], 0))[::-1]  # the largest first
    variances = values[kept]
    axes = vectors[:, kept]
    if wide:  # the eigenvectors weigh the trials, and not the features
        axes = scaled.T @ (axes / np.sqrt(variances))
    return Components(centre, axes, variances, weights)


def robust_components(features: Floats, weights: Floats, n_components: int) -> Components:
    """Principal components in which outlying trials, such as spikes and head movements, count little.

    Trials that are unusually far from the spatial median are weighted down first. In the components that
    result, so are those with unusual scores or an unusual remainder, and the components are found again,
    until few more are caught.
    """
    squared_lengths = np.einsum("np,np->n", features, features)

    def squared_distances(centre: Floats) -> Floats:
        squares: Floats = squared_lengths - 2 * (features @ centre) + centre @ centre
        return squares

    # Weiszfeld's iteration for the spatial median. The small term keeps a trial that lies on it finite.
    nearness = weights
    for _ in range(_MEDIAN_STEPS):
        from_median = np.maximum(squared_distances(nearness @ features / nearness.sum()), 0)
        nearness = weights / np.sqrt(from_median + 1e-6 * from_median.mean() + TINY)
    trust = _trust(from_median)

    n_found = n_components + _SPARE_COMPONENTS
    found = principal_components(features, weights * trust, n_found)
    if not len(found.variances):
        return found
    for _ in range(_MOST_ROUNDS):
        scores = features @ found.axes - found.centre @ found.axes
        from_centre = squared_distances(found.centre)
        remainders = from_centre - np.einsum("nk,nk->n", scores, scores)
        remainders = np.maximum(remainders, _ROUNDING * from_centre.mean())
        distances = _core_distances(scores / np.sqrt(found.variances), from_centre)
        lowered = np.min([trust, _trust(remainders), _trust(distances)], axis=0)
        lost = float((trust - lowered).sum())
        trust = lowered
        if lost > _NOTABLE_LOSS:
            found = principal_components(features, weights * trust, n_found)
        if lost < _SHARE_TO_GO_ON * len(trust) + _NOTABLE_LOSS:
            break
    return found._replace(axes=found.axes[:, :n_components], variances=found.variances[:n_components])


def _core_distances(scores: Floats, squares: Floats) -> Floats:
    """Squared Mahalanobis distances from the most central three quarters of the trials, found in two steps.

    Outliers that share a direction would hide each other in a covariance that held them. ``scores`` have
    unit variance, and ``squares`` are the distances by which the first core is chosen.
    """
    core_size = max(3 * len(scores) // 4, 2)
    scores = scores[:, : max(core_size // 3, 1)]  # at least three trials per dimension of the covariance
    ridge = 1e-4 * core_size * np.eye(scores.shape[1])  # the core may not vary along an outlier's component
    for _ in range(2):
        core = np.argsort(squares)[:core_size]
        centred = scores - scores[core].mean(axis=0)
        scatter = centred[core].T @ centred[core] + ridge
        squares = np.einsum("nk,nk->n", centred @ np.linalg.inv(scatter), centred)
        squares[core] /= np.maximum(1 - squares[core], _ROUNDING)  # as if each had been left out
    return squares


def _trust(squares: Floats) -> Floats:
    """One up to the cutoff, then falling as its fourth power. Cube roots of squares are near normal."""
    roots = np.cbrt(squares)
    middle = np.median(roots)
    robust_sd = _MAD_TO_SD * float(np.median(np.abs(roots - middle)))
    # Where most trials are equally far, a difference of a few percent is not to make an outlier.
    spread = max(robust_sd, 0.01 * float(roots.mean()), TINY)
    trust: Floats = (_CUTOFF / np.maximum((roots - middle) / spread, _CUTOFF)) ** 4
    return trust
