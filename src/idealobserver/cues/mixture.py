"""Gaussians that belong to states: their likelihoods and their samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from idealobserver.core.arrays import Floats, Ints, as_floats
from idealobserver.core.errors import InputError, check_count
from idealobserver.stats.decisions import checked_prior


class Mixture:
    """The arguments are those of `GaussianTask`.

    Attributes
    ----------
    states : tuple
        The labels, each once.
    codes, prior : array, shape (n_gaussians,)
        Each Gaussian's place in ``states``, and its probability.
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
            raise InputError("`means` needs finite numbers, with one row a state and one column a feature.")
        size, width = self.means.shape
        labels = list(range(size) if states is None else states)
        self.states = tuple(dict.fromkeys(labels))
        if len(labels) != size or len(self.states) < 2:
            raise InputError(f"A task needs two states or more, and a label for each of its {size} means.")
        self.codes = np.array([self.states.index(label) for label in labels])
        self.prior = checked_prior(1 / np.bincount(self.codes)[self.codes] if prior is None else prior, size)
        self.covariances = checked_covariances(
            np.eye(width) if covariance is None else covariance, size, width
        )
        self.shared = bool((self.covariances == self.covariances[0]).all())
        self.roots = np.linalg.cholesky(self.covariances)

    def draw(self, n_trials: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Features, and the codes of their states."""
        check_count("n_trials", n_trials, least=1)
        size, even = len(self.means), np.ptp(self.prior) == 0
        drawn = rng.integers(size, size=n_trials) if even else rng.choice(size, n_trials, p=self.prior)
        features = rng.normal(size=(n_trials, self.means.shape[1]))
        for place, root in enumerate(self.roots[: 1 if self.shared else None]):
            rows = slice(None) if self.shared else drawn == place
            features[rows] = features[rows] @ root.T
        features += self.means[drawn]
        return features, self.codes[drawn]

    def log_joint(self, features: Floats) -> Floats:
        """The log of p(state, features), up to one constant: shape (n_trials, n_states)."""
        logs = np.full((len(self.states), len(features)), -np.inf)
        for mean, root, code, chance in zip(self.means, self.roots, self.codes, self.prior, strict=True):
            if chance > 0:
                white = solve_triangular(root, (features - mean).T, lower=True, check_finite=False)
                own = np.log(chance) - np.log(np.diag(root)).sum() - 0.5 * np.einsum("kn,kn->n", white, white)
                logs[code] = np.logaddexp(logs[code], own)
        return logs.T

    def sufficient_axis(self) -> Floats | None:
        """Weights whose sum holds all that the features say of the state, if there are such."""
        if self.means.shape[1] == 1:
            return np.ones(1)
        if not self.shared:
            return None
        white = np.linalg.solve(self.roots[0], (self.means - self.means[0]).T)
        axes, sizes, _ = np.linalg.svd(white, full_matrices=False)
        return np.linalg.solve(self.roots[0].T, axes[:, 0]) if sizes[1] <= 1e-12 * sizes[0] else None

    def along(self, axis: Floats) -> "Mixture":
        """The mixture of one weighted sum of the features."""
        variances = (self.covariances @ axis @ axis)[:, None, None]
        labels = [self.states[code] for code in self.codes]
        return Mixture((self.means @ axis)[:, None], variances, labels, self.prior)


def checked_covariances(covariance: ArrayLike, size: int, width: int) -> Floats:
    """``size`` symmetric, positive definite matrices, from that many or from one."""
    given = as_floats(covariance, "covariance")
    if given.shape not in ((width, width), (size, width, width)):
        raise InputError(
            f"`covariance` has shape {given.shape}. Give a {width} × {width} matrix, or {size} of them."
        )
    variances = np.einsum("...kk->...k", given)
    if np.isfinite(given).all() and (variances > 0).all():
        correlations = given / np.sqrt(variances[..., None] * variances[..., None, :])
        if np.allclose(correlations, correlations.mT) and np.linalg.eigvalsh(correlations).min() > 1e-13:
            return np.broadcast_to(given, (size, width, width))
    raise InputError("`covariance` must be symmetric and positive definite. Check its correlations.")
