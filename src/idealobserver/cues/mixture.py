"""Gaussians that belong to states: their likelihoods and their samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, Ints, as_floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.stats.decisions import checked_prior

# Means lie on a line if their second singular value is at most this share of the first: rounding error.
_COLLINEAR = 1e-12
# A correlation matrix whose least eigenvalue is no greater than this is singular, but for rounding.
_SINGULAR = 1e-13


class Mixture:
    """Gaussians, each of which belongs to a state. The arguments are those of `GaussianTask`.

    Attributes
    ----------
    states : tuple
        The labels, each once.
    codes, prior : array, shape (n_gaussians,)
        Each Gaussian's index in ``states``, and its probability.
    covariances, roots : array, shape (n_gaussians, n_features, n_features)
        Each one's covariance, and its lower Cholesky factor.
    shared : bool
        Whether all have one covariance.
    """

    def __init__(
        self,
        means: ArrayLike,
        covariance: ArrayLike | None,
        states: Sequence[Any] | None,
        prior: ArrayLike | None,
    ) -> None:
        self.means = as_floats(means, "means")
        if self.means.ndim != 2 or not self.means.size or not np.isfinite(self.means).all():
            raise InputError("`means` needs finite numbers, with a row per state and a column per feature.")
        n_gaussians, n_features = self.means.shape

        labels = list(range(n_gaussians) if states is None else states)
        self.states = tuple(dict.fromkeys(labels))
        if len(labels) != n_gaussians or len(self.states) < 2:
            raise InputError(
                f"A task needs two states or more, and a label for each of its {n_gaussians} means."
            )
        self.codes = np.array([self.states.index(label) for label in labels])

        if prior is None:
            gaussians_per_state = np.bincount(self.codes)
            prior = 1 / gaussians_per_state[self.codes]
        self.prior = checked_prior(prior, n_gaussians)

        if covariance is None:
            covariance = np.eye(n_features)
        self.covariances = checked_covariances(covariance, n_gaussians, n_features)
        self.shared = bool((self.covariances == self.covariances[0]).all())
        self.roots = np.linalg.cholesky(self.covariances)

    def draw(self, n_trials: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Features, and the codes of their states."""
        check_count("n_trials", n_trials, least=1)
        n_gaussians, n_features = self.means.shape
        if np.ptp(self.prior) == 0:
            drawn = rng.integers(n_gaussians, size=n_trials)
        else:
            drawn = rng.choice(n_gaussians, n_trials, p=self.prior)
        features = rng.normal(size=(n_trials, n_features))
        if self.shared:
            features = features @ self.roots[0].T
        else:
            for gaussian, root in enumerate(self.roots):
                rows = drawn == gaussian
                features[rows] = features[rows] @ root.T
        features += self.means[drawn]
        return features, self.codes[drawn]

    def log_joint(self, features: Floats) -> Floats:
        """The log of p(state, features), up to one constant: shape (n_trials, n_states)."""
        logs = np.full((len(self.states), len(features)), -np.inf)
        for mean, root, code, prior in zip(self.means, self.roots, self.codes, self.prior, strict=True):
            if prior == 0:
                continue
            whitened = scipy.linalg.solve_triangular(
                root, (features - mean).T, lower=True, check_finite=False
            )
            squared_distance = np.einsum("kn,kn->n", whitened, whitened)
            log_volume = np.log(np.diag(root)).sum()
            logs[code] = np.logaddexp(logs[code], np.log(prior) - log_volume - 0.5 * squared_distance)
        return logs.T

    def sufficient_axis(self) -> Floats | None:
        """Weights whose sum holds all that the features say of the state, if there are such.

        There are with one feature, and with one covariance and means that lie on a line.
        """
        if self.means.shape[1] == 1:
            return np.ones(1)
        if not self.shared:
            return None
        root = self.roots[0]
        whitened_shifts = np.linalg.solve(root, (self.means - self.means[0]).T)
        directions, singular_values, _ = np.linalg.svd(whitened_shifts, full_matrices=False)
        if singular_values[1] > _COLLINEAR * singular_values[0]:
            return None
        return np.linalg.solve(root.T, directions[:, 0])

    def along(self, axis: Floats) -> "Mixture":
        """The mixture of one weighted sum of the features."""
        means = (self.means @ axis)[:, None]
        variances = (self.covariances @ axis @ axis)[:, None, None]
        labels = [self.states[code] for code in self.codes]
        return Mixture(means, variances, labels, self.prior)


def checked_covariances(covariance: ArrayLike, n_matrices: int, size: int) -> Floats:
    """So many symmetric, positive definite matrices, from that many or from one."""
    given = as_floats(covariance, "covariance")
    if given.shape not in ((size, size), (n_matrices, size, size)):
        raise InputError(
            f"`covariance` has shape {given.shape}. Give a {size} × {size} matrix, or {n_matrices} of them."
        )
    if not _are_covariances(given):
        raise InputError("`covariance` must be symmetric and positive definite. Check its correlations.")
    return np.broadcast_to(given, (n_matrices, size, size))


def _are_covariances(matrices: Floats) -> bool:
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if not (np.isfinite(matrices).all() and (variances > 0).all()):
        return False
    # Correlations are judged, so that the features' units do not matter.
    correlations = matrices / np.sqrt(variances[..., None] * variances[..., None, :])
    if not np.allclose(correlations, correlations.mT):
        return False
    return bool(np.linalg.eigvalsh(correlations).min() > _SINGULAR)
