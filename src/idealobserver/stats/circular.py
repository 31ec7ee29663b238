"""Statistics of angles, which are in radians here."""

from dataclasses import dataclass

import numpy as np
from scipy.special import i0e, i1e

from idealobserver.core.arrays import Floats

# Angles lie on one axis if the determinant of their unit vectors' mean products is below this. It is 1/4 at
# most, for uniform angles.
_ON_ONE_AXIS = 1e-12
# Errors that are all zero would have an infinite concentration. This one is an SD of 1.8°.
_MOST_CONCENTRATION = 1000.0
_N_EM_STEPS = 40


def unit_vectors(angles: Floats) -> Floats:
    """Cosines and sines, on a new last axis."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def circular_correlation(first: Floats, second: Floats) -> Floats:
    """Fisher and Lee's correlation between two sets of angles.

    It needs no mean direction, so it stays valid for angles that are nearly uniform.

    Parameters
    ----------
    first : array, shape (n_trials, 2)
    second : array, shape (..., n_trials, 2)
        Both from `unit_vectors`.

    Returns
    -------
    array, shape (...)
        1 if the angles differ by a constant, −1 if they mirror each other, and NaN if either set lies on
        one axis.
    """
    first_spread = _determinant(first.T @ first)
    second_spread = _determinant(second.mT @ second)
    defined = np.minimum(first_spread, second_spread) > _ON_ONE_AXIS * len(first) ** 2
    scale = np.sqrt(np.where(defined, first_spread * second_spread, np.nan))
    correlation: Floats = _determinant(first.T @ second) / scale
    return correlation


def _determinant(matrices: Floats) -> Floats:
    return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]


@dataclass(frozen=True)
class ErrorMixture:
    """Errors that are von Mises about 0, or as wide about π (reversals), or uniform (guesses).

    Attributes
    ----------
    concentration : float
        The κ of both von Mises distributions.
    reversals, guesses : float
        Their proportions of the trials.
    """

    concentration: float
    reversals: float
    guesses: float

    @classmethod
    def fit(cls, errors: Floats) -> "ErrorMixture":
        """Maximise the likelihood by EM. An imaginary trial of each kind keeps every share above zero."""
        cosines = np.cos(errors[~np.isnan(errors)])
        model = cls(concentration=4.0, reversals=0.1, guesses=0.3)
        for _ in range(_N_EM_STEPS):
            memberships = model._densities(cosines)
            memberships /= memberships.sum(axis=0)
            sizes = memberships.sum(axis=1) + 1
            # A reversal's cosine is taken about π, which negates it.
            summed_cosine = (memberships[0] - memberships[1]) @ cosines
            mean_cosine = max(float(summed_cosine / (sizes[0] + sizes[1] - 1)), 0)
            _, reversals, guesses = sizes / sizes.sum()
            model = cls(_concentration(mean_cosine), reversals, guesses)
        return model

    def gains(self, errors: Floats) -> Floats:
        """Each error's log density less the uniform's. NaN, where nothing was predicted, gains nothing."""
        density = self._densities(np.cos(errors)).sum(axis=0)
        gains: Floats = np.nan_to_num(np.log(density))
        return gains

    def _densities(self, cosines: Floats) -> Floats:
        """Each kind's share times its density over the uniform's: rows on target, reversal and guess."""
        on_target = 1 - self.reversals - self.guesses
        peaks = np.exp(self.concentration * (np.array([cosines, -cosines]) - 1)) / i0e(self.concentration)
        uniform = np.full(len(cosines), self.guesses)
        return np.vstack([on_target * peaks[0], self.reversals * peaks[1], uniform])


def _concentration(mean_cosine: float) -> float:
    """The κ of the von Mises distribution with this mean cosine: an approximation, and one Newton step."""
    kappa = mean_cosine * (2 - mean_cosine**2) / (1 - mean_cosine**2)
    kappa += 1e-9  # the slope divides by it
    reached = i1e(kappa) / i0e(kappa)
    slope = 1 - reached**2 - reached / kappa
    kappa += (mean_cosine - reached) / slope
    return float(np.clip(kappa, 0, _MOST_CONCENTRATION))
