"""A fitted velocity field, with its correspondences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, Ints, as_floats, blocks, unwrapped
from idealobserver.core.errors import InputError

_MOST_PAIRS = 10**8


def direction_of(velocity: Floats) -> Floats:
    """The angle of vectors in degrees, from 0 to 360. It is NaN where there is no motion at all."""
    angles = np.degrees(np.arctan2(velocity[..., 1], velocity[..., 0])).round(10) % 360
    return unwrapped(np.where(velocity.any(axis=-1), angles, np.nan))


def mean_over_dots(velocity: Floats) -> Floats:
    """The mean velocity of the dots that are present, or zero if there are none."""
    mean: Floats = np.nansum(velocity, axis=-2) / np.maximum(np.isfinite(velocity).sum(axis=-2), 1)
    return mean


@dataclass(frozen=True, eq=False)
class Flow:
    """What `SlowSmooth` makes of pairs of frames. Velocities are in degrees a step.

    Attributes
    ----------
    velocity : array, shape (..., n_dots, 2)
        At each dot of the first frame, and NaN where there is none.
    outlier : array, shape (..., n_dots)
        The probability that the dot has no partner.
    free_energy : array, shape (..., n_iterations.max() + 1)
        Before the first iteration and after each. It is NaN after a pair's last.
    n_iterations, converged : array, shape (...)
    coefficients : array, shape (..., n_dots, 2)
        β, with which v(p) = Σ βᵢ exp(−|p − xᵢ|²/2σ²) once EM has converged.
    """

    first: Floats
    second: Floats
    velocity: Floats
    outlier: Floats
    coefficients: Floats
    free_energy: Floats
    n_iterations: Ints
    converged: Bools
    sigma: float
    temperature: float

    @property
    def direction_deg(self) -> Floats:
        """The global direction: that of the mean velocity."""
        return direction_of(mean_over_dots(self.velocity))

    @property
    def speed(self) -> Floats:
        """The length of the mean velocity."""
        return unwrapped(np.linalg.norm(mean_over_dots(self.velocity), axis=-1))

    def at(self, points: ArrayLike) -> Floats:
        """The velocity at any points, (n_points, 2) or (..., n_points, 2): shape (..., n_points, 2)."""
        places = as_floats(points, "points")
        if places.ndim < 2 or places.shape[-1] != 2 or places.shape[:-2] not in ((), self.first.shape[:-2]):
            raise InputError(
                f"`points` has shape {places.shape}. Give rows of x and y, once or for each pair."
            )
        dots, weights = np.nan_to_num(self.first), np.nan_to_num(self.coefficients)
        parts = [
            np.exp(-_squared_distances(places[..., rows, :], dots) / (2 * self.sigma**2)) @ weights
            for rows in blocks(max(places.shape[-2], 1), 2**22 // dots.size)
        ]
        return np.concatenate(parts, axis=-2)

    def correspondences(self) -> Floats:
        """The probability that each dot went to each of the second frame: shape (..., n_dots, n_second).

        With ``outlier``, a row sums to 1. This is the one result whose size is the square of the dots'.
        """
        if self.outlier.size * self.second.shape[-2] > _MOST_PAIRS:
            raise InputError(
                f"There are more than {_MOST_PAIRS:,} correspondences. Fit fewer pairs of frames at once."
            )
        energies = np.nan_to_num(_squared_distances(self.first + self.velocity, self.second), nan=1e300)
        weights = np.exp((energies.min(axis=-1, keepdims=True) - energies) / self.temperature)
        shares: Floats = weights * ((1 - self.outlier) / weights.sum(axis=-1))[..., None]
        return shares


def _squared_distances(points: Floats, others: Floats) -> Floats:
    across, up = (points[..., :, None, axis] - others[..., None, :, axis] for axis in (0, 1))
    return across**2 + up**2
