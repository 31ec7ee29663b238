"""A fitted velocity field, with its correspondences."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, Ints, as_floats, blocks, unwrapped
from idealobserver.core.errors import InputError

_MOST_PAIRS = 10**8  # 800 MB
_DISTANCES_AT_ONCE = 2**22
# The energy of matching a dot that is not there. It is finite, so that two can be subtracted.
_ABSENT = 1e300


def direction_of(velocity: Floats) -> Floats:
    """The angle of vectors in degrees, from 0 to 360. It is NaN where there is no motion at all."""
    # Rounded, so that a hair below 0° does not become 360°.
    angles = np.degrees(np.arctan2(velocity[..., 1], velocity[..., 0])).round(10) % 360
    return unwrapped(np.where(velocity.any(axis=-1), angles, np.nan))


def mean_over_dots(velocity: Floats) -> Floats:
    """The mean velocity of the dots that are present, or zero if there are none."""
    n_present = np.isfinite(velocity).sum(axis=-2)
    mean: Floats = np.nansum(velocity, axis=-2) / np.maximum(n_present, 1)
    return mean


def mean_over_steps(velocity: Floats) -> Floats:
    """The mean over both steps and dots, from (n_trials, n_intervals, n_steps, n_dots, 2)."""
    return mean_over_dots(velocity.reshape(*velocity.shape[:2], -1, 2))


@dataclass(frozen=True, eq=False)
class Flow:
    """What `SlowSmooth` makes of pairs of frames. Velocities are in degrees per step.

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
    start : array, shape (..., 2)
        The uniform velocity from which EM reached this field.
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
    start: Floats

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
        targets = as_floats(points, "points")
        if (
            targets.ndim < 2
            or targets.shape[-1] != 2
            or targets.shape[:-2] not in ((), self.first.shape[:-2])
        ):
            raise InputError(
                f"`points` has shape {targets.shape}. Give rows of x and y, once or for each pair."
            )
        # A dot that is not there gets a coefficient of zero.
        dots = np.nan_to_num(self.first)
        coefficients = np.nan_to_num(self.coefficients)
        parts = [
            np.exp(-_squared_distances(targets[..., rows, :], dots) / (2 * self.sigma**2)) @ coefficients
            for rows in blocks(max(targets.shape[-2], 1), _DISTANCES_AT_ONCE // dots.size)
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
        energies = np.nan_to_num(_squared_distances(self.first + self.velocity, self.second), nan=_ABSENT)
        weights = np.exp((energies.min(axis=-1, keepdims=True) - energies) / self.temperature)
        shares: Floats = weights * ((1 - self.outlier) / weights.sum(axis=-1))[..., None]
        return shares


def _squared_distances(points: Floats, others: Floats) -> Floats:
    across, up = (points[..., :, None, axis] - others[..., None, :, axis] for axis in (0, 1))
    return across**2 + up**2
