"""Statistics of angles, which are in radians here."""

from dataclasses import dataclass

import numpy as np
from scipy.special import i0e, i1e

from idealobserver.core.arrays import Floats

_MOST_CONCENTRATION = 1000.0


def unit_vectors(angles: Floats) -> Floats:
    """Cosines and sines, on a new last axis."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def circular_correlation(first: Floats, second: Floats) -> Floats:
    """Fisher and Lee's correlation of `unit_vectors`: (n, 2) with (..., n, 2).

    It needs no mean direction, so it stays valid for angles that are nearly uniform. It is 1 if the angles
    differ by a constant and −1 if they mirror each other, and NaN if either set lies on one axis.
    """

    def determinant(matrix: Floats) -> Floats:
        return matrix[..., 0, 0] * matrix[..., 1, 1] - matrix[..., 0, 1] * matrix[..., 1, 0]

    own, other = determinant(first.T @ first), determinant(second.mT @ second)
    scale = np.sqrt(np.where(np.minimum(own, other) > 1e-12 * len(first) ** 2, own * other, np.nan))
    correlation: Floats = determinant(first.T @ second) / scale
    return correlation


@dataclass(frozen=True)
class ErrorMixture:
    """Errors that are von Mises about 0, or as wide about π (reversals), or uniform (guesses)."""

    concentration: float
    reversals: float
    guesses: float

    @classmethod
    def fit(cls, errors: Floats) -> "ErrorMixture":
        """Maximise the likelihood by EM. An imaginary trial of each kind keeps every share above zero."""
        cosines = np.cos(errors[~np.isnan(errors)])
        model = cls(4.0, 0.1, 0.3)
        for _ in range(40):
            parts = model._parts(cosines)
            parts /= parts.sum(axis=0)
            sizes = parts.sum(axis=1) + 1
            length = max(float((parts[0] - parts[1]) @ cosines / (sizes[0] + sizes[1] - 1)), 0)
            concentration = length * (2 - length**2) / (1 - length**2) + 1e-9
            reached = i1e(concentration) / i0e(concentration)  # one of Newton's steps mends that guess
            concentration += (length - reached) / (1 - reached**2 - reached / concentration)
            concentration = float(np.clip(concentration, 0, _MOST_CONCENTRATION))
            model = cls(concentration, *(sizes[1:] / sizes.sum()))
        return model

    def gains(self, errors: Floats) -> Floats:
        """Each error's log density less the uniform's. NaN, where nothing was predicted, gains nothing."""
        gains: Floats = np.nan_to_num(np.log(self._parts(np.cos(errors)).sum(axis=0)))
        return gains

    def _parts(self, cosines: Floats) -> Floats:
        peaks = np.exp(self.concentration * (np.array([cosines, -cosines]) - 1)) / i0e(self.concentration)
        return np.vstack(
            [
                peaks * [[1 - self.reversals - self.guesses], [self.reversals]],
                np.full(len(cosines), self.guesses),
            ]
        )
