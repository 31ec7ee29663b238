"""First-order corrections to a probit's likelihood theory, which matter below a few hundred trials."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Floats
from idealobserver.model.families import normal_density
from idealobserver.model.lapses import lapsing

# Beyond this many trials per parameter, Bartlett's term is too small to be worth its cost.
_PLENTY = 1000
# Beyond this decision variable, 1 − Φ is lost to rounding.
_CERTAIN = 7
# This share of information is added in every direction, so that one without any moves no trial.
_FLAT = 1e-12


class Expansion:
    """The terms of order 1/n of a probit with this design, (n_trials, n_parameters), and predictor."""

    def __init__(self, design: Floats, predictor: Floats, lapse: float) -> None:
        self.needed = len(design) < _PLENTY * design.shape[1]
        z = np.clip(predictor, -_CERTAIN, _CERTAIN)
        mean = lapsing(ndtr(z), lapse)
        self.first = (1 - lapse) * normal_density(z)  # the derivatives of the mean in z
        self.second = -z * self.first
        self.variance = mean * (1 - mean)
        self.tilt = 1 - 2 * mean  # the derivative of the variance in the mean
        self.weights = self.first**2 / self.variance

        # `root` is a square root of the estimates' covariance. `white` is the design in its coordinates.
        # The root is triangular, with the sparsest columns first, so that a condition's own stay its own.
        information = (design.T * self.weights) @ design
        scale = np.sqrt(np.diag(information))
        scale[scale == 0] = 1
        information = information / scale / scale[:, None] + _FLAT * np.eye(len(scale))
        order = np.argsort(np.count_nonzero(design, axis=0), kind="stable")
        factor = np.linalg.cholesky(information[np.ix_(order, order)])
        self.root = np.linalg.inv(factor.T)[np.argsort(order)] / scale[:, None]
        self.white = design @ self.root
        self.spreads = np.einsum("nk,nk->n", self.white, self.white)  # the variance of each fitted z

    def median_bias(self, index: int) -> float:
        """How far the centre of one parameter's profile interval lies above the truth, on average."""
        own = self.white @ self.root[index]
        along = own**2 / (self.root[index] @ self.root[index])
        bend = self.first * self.second / self.variance
        skew = self.first**3 * self.tilt / self.variance**2
        return float(own @ (skew * along / 6 - bend * (self.spreads - along) / 2))

    def excess(self) -> float:
        """By how much twice the maximised log-likelihood ratio exceeds, on average, its degrees of freedom.

        This is Bartlett's term for a generalised linear model. f, g and h are those of Cordeiro (1983).
        """
        if not self.needed:
            return 0.0
        f = self.first * self.second / self.variance
        g = f - self.tilt * self.first * self.weights / self.variance
        h = self.second / self.variance * (self.second - 4 * self.weights * self.tilt)
        h += 2 * self.weights**2 * (self.tilt**2 / self.variance + 1)
        cubic = 0.0
        for cubes_f, cubes_g in self._third_moments(np.array([f, g])):
            cubic += (cubes_f**2).sum() / 6 - (cubes_g * (cubes_f + cubes_g)).sum() / 3
        drift = (f * self.spreads) @ self.white
        return float(h @ self.spreads**2 / 4 + cubic + drift @ drift / 4)

    def _third_moments(self, weights: Floats) -> Iterator[Floats]:
        """For each white column, the weighted sums over trials of its products with each pair of columns.

        Pairs whose products are all zero are left out. Each row of ``weights`` gives one matrix.
        """
        for column in self.white.T:
            rows = np.flatnonzero(column)
            others = self.white[rows]
            others = others[:, others.any(axis=0)]
            yield (others.T * (weights[:, None, rows] * column[rows])) @ others
