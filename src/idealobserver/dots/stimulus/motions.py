"""How signal dots move: one rule for translation, sheets, rotation and expansion.

Points and steps are complex numbers x + iy. A signal dot at z steps by shift + gain·z, and each sheet has its
own shift and gain. A translation has no gain, and a rotation or an expansion has no shift.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.arrays import Floats
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.field import step_vectors

# A frame whose coherence has fluctuated below zero moves its signal dots the opposite way.
_WAYS_DEG = np.array([0.0, 180.0])


class Motions(NamedTuple):
    """Each movie's signal, as arrays of shape (n_movies, n_ways, n_sheets). A second way is the opposite."""

    shifts: NDArray[np.complex128]
    gains: NDArray[np.complex128]


def signal_motions(dots: Display, directions_deg: Floats, lengths: Floats) -> Motions:
    """The motions of movies with these directions and displacements."""
    ways_deg = _WAYS_DEG if dots.coherence_sd else _WAYS_DEG[:1]
    angles_deg = directions_deg[:, None, None] + ways_deg[:, None] + dots.sheet_turns_deg
    vectors = step_vectors(dots.field, lengths[:, None, None], angles_deg)
    steps = vectors[..., 0] + 1j * vectors[..., 1]
    none = np.zeros_like(steps)
    if dots.pattern == "translation":
        return Motions(shifts=steps, gains=none)
    # A pattern's directions are 0 or 180, so the real part is the displacement with its sign.
    share_of_radius = steps.real / dots.rim
    if dots.pattern == "expansion":
        return Motions(shifts=none, gains=share_of_radius + 0j)
    # The step is a chord of the dot's circle. Along the tangent, dots would spiral outwards.
    angle = 2 * np.arcsin(share_of_radius / 2)
    return Motions(shifts=none, gains=np.expm1(1j * angle))


def along_pattern(dots: Display, positions: Floats, velocity: Floats) -> Floats:
    """Velocities in the terms of the stimulus's directions, so that their mean measures its motion.

    A translation leaves them as they are. Otherwise x becomes v·pattern(position), for the anticlockwise or
    outward pattern of length 1 at the rim, and y becomes 0.
    """
    if dots.pattern == "translation":
        return velocity
    x, y = np.moveaxis(positions / dots.rim, -1, 0)
    vx, vy = np.moveaxis(velocity, -1, 0)
    along = x * vx + y * vy if dots.pattern == "expansion" else x * vy - y * vx
    return np.stack([along, 0 * along], axis=-1)  # a missing dot stays NaN in both
