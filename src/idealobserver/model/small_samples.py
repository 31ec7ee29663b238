"""First-order corrections to a probit's likelihood theory, which matter below a few hundred trials."""

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Floats
from idealobserver.model.probit import lapsing, steepness

# Beyond this many trials a parameter, the corrections are too small to be worth their cost.
_PLENTY = 1000


class Expansion:
    """The terms of order 1/n of a probit with this design, (n_trials, n_parameters), and predictor."""

    def __init__(self, design: Floats, predictor: Floats, lapse: float) -> None:
        self.needed = len(design) < _PLENTY * design.shape[1]
        z = np.clip(predictor, -7, 7)
        mean, self.first = lapsing(ndtr(z), lapse), steepness(z, lapse)
        self.second, self.variance, self.tilt = -z * self.first, mean * (1 - mean), 1 - 2 * mean
        self.weights = self.first**2 / self.variance
        scale = np.sqrt(self.weights @ design**2) + 1e-300
        values, axes = np.linalg.eigh((design.T * self.weights) @ design / scale / scale[:, None])
        self.root = (axes / np.sqrt(np.where(values > 1e-12, values, np.inf))) / scale[:, None]
        self.white = design @ self.root
        self.spreads = np.einsum("nk,nk->n", self.white, self.white)

    def median_bias(self, index: int) -> float:
        """How far the centre of one parameter's profile interval lies above the truth, on average."""
        own = self.white @ self.root[index]
        along = own**2 / (self.root[index] @ self.root[index])
        bend = self.first * self.second / self.variance
        skew = self.first**3 * self.tilt / self.variance**2
        return float(own @ (skew * along / 6 - bend * (self.spreads - along) / 2))

    def excess(self) -> float:
        """By how much twice the maximised log-likelihood ratio exceeds, on average, its degrees of freedom.

        This is Bartlett's term for a generalised linear model, in Cordeiro's (1983) form.
        """
        if not self.needed:
            return 0.0
        w, variance, tilt = self.weights, self.variance, self.tilt
        f = self.first * self.second / variance
        g = f - tilt * self.first * w / variance
        h = self.second / variance * (self.second - 4 * w * tilt) + 2 * w**2 * (tilt**2 / variance + 1)
        cubes_f, cubes_g = (
            np.array([(self.white.T * (each * column)) @ self.white for column in self.white.T])
            for each in (f, g)
        )
        drift = (f * self.spreads) @ self.white
        cubic = (cubes_f**2).sum() / 6 - (cubes_g * (cubes_f + cubes_g)).sum() / 3
        return float(h @ self.spreads**2 / 4 + cubic + drift @ drift / 4)
