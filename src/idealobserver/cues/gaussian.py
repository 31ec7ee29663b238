"""Two states, told apart by Gaussian features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.errors import InputError
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials


class GaussianTask:
    """An ensemble of two equally likely states, 0 and 1, with one covariance.

    Parameters
    ----------
    shift : array, shape (n_features,)
        Δ, the features' mean in state 1 less that in state 0. The means are ±Δ/2.
    covariance : array, shape (n_features, n_features), optional
        C. By default the identity.
    names : sequence of str, optional

    Attributes
    ----------
    ideal : LinearObserver
        The noiseless observer with weights C⁻¹Δ (Schrater's equation 10).
    d_prime : float
        Its sensitivity, √(ΔᵀC⁻¹Δ).

    Examples
    --------
    >>> GaussianTask([3.0, 4.0]).d_prime
    5.0
    """

    def __init__(
        self, shift: ArrayLike, *, covariance: ArrayLike | None = None, names: Sequence[str] | None = None
    ) -> None:
        self.shift = np.array(shift, dtype=float, ndmin=1)
        self.covariance = np.eye(len(self.shift)) if covariance is None else np.array(covariance, dtype=float)
        self.names = names
        if self.covariance.shape != self.shift.shape * 2 or self.shift.ndim != 1:
            raise InputError(
                f"`shift` has shape {self.shift.shape} and `covariance` has {self.covariance.shape}. "
                "Give a vector, and a square matrix of its size."
            )
        if not np.allclose(self.covariance, self.covariance.T) or np.linalg.eigvalsh(self.covariance)[0] <= 0:
            raise InputError("`covariance` must be symmetric and positive definite. Check its correlations.")
        self.ideal = LinearObserver(np.linalg.solve(self.covariance, self.shift), noise=0, labels=(0, 1))
        self.d_prime = float(np.sqrt(self.ideal.weights @ self.shift))

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw states and their features."""
        rng = generator(seed, "Gaussian task")
        state = rng.integers(2, size=n_trials)
        features = rng.normal(size=(n_trials, len(self.shift))) @ np.linalg.cholesky(self.covariance).T
        features += np.outer(state - 0.5, self.shift)
        return Trials(features, state=state, names=self.names, ideal=self.ideal)
