"""The power spectra of moving noise. The paper's own filters are not published: these shapes are ours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.energy.spectrum import (
    EDGE_DECIMALS,
    FREQUENCY,
    THICKNESS,
    Coordinates,
    Shape,
    axial_deg,
    bump,
    check_frequency,
    checked_velocity,
    frequencies,
    multiplicity,
    on_nyquist,
    ring,
)

Spectrum: TypeAlias = Callable[[Floats, Floats, Floats], ArrayLike]

# Band 4 reaches this far each way from the motion, so the Component lies wholly in it.
_COMPONENT_HALF_WIDTH_DEG = 20
# In pixels per frame, at the default frequency. A filter's highest temporal frequency is
# speed × 2 × FREQUENCY × (1 + THICKNESS), which reaches the Nyquist frequency at a speed of 1.379.
_FASTEST = 1.37
# A scrambled stimulus has six sectors of orientation, whose velocities are turned by these angles. No two
# neighbours share a plane, and no plane holds more than two sectors.
_SCRAMBLING_TURNS_DEG = (0, 120, 240, 0, 120, 240)


@dataclass(frozen=True)
class Filter:
    """The power spectrum of a noise stimulus: how much of each spatial and temporal frequency it holds.

    Filters can be added, and multiplying one by a number scales its share of the sum.

    Parameters
    ----------
    spectrum : function
        Gives the power from the frequencies in t, y and x, in cycles per frame and per pixel. Only its shape
        matters. It is averaged with its mirror image, and is left out at zero and on the Nyquist planes.
    velocity, frequency
        The velocity and the middle spatial frequency about which the 13 bands are laid by default. A sum
        has its first filter's.
    name : str
        What summaries call the filter.
    share, others
        Its share of a sum, and the sum's other filters. ``*`` and ``+`` set them.

    See Also
    --------
    planar, component, scrambled : Ready-made filters.
    FilteredNoise : The task in which a filter is the signal.

    Examples
    --------
    A plaid of two components, one with twice the share of the other:

    >>> plaid = component(azimuth_deg=-50) + 2 * component(azimuth_deg=50)
    >>> plaid.power((16, 16, 16)).shape
    (16, 16, 9)
    """

    spectrum: Spectrum
    velocity: tuple[float, float] = (1.0, 0.0)
    frequency: float = FREQUENCY
    name: str = "a filter of the user's own"
    share: float = 1.0
    others: tuple["Filter", ...] = ()

    def __add__(self, other: "Filter") -> "Filter":
        return replace(self, others=(*self.others, replace(other, others=()), *other.others))

    def __radd__(self, zero: int) -> "Filter":
        return self if zero == 0 else NotImplemented  # `sum` starts from zero

    def __rmul__(self, factor: float) -> "Filter":
        if not 0 < factor < np.inf:
            raise InputError(f"A filter's share is {factor}. Give a positive number.")
        return replace(self, share=factor * self.share, others=tuple(factor * part for part in self.others))

    __mul__ = __rmul__

    def __str__(self) -> str:
        if not self.others:
            return self.name
        return " plus ".join(part._name_in_sum() for part in (self, *self.others))

    def power(self, shape: Shape) -> Floats:
        """The power in each bin of a real transform. Over the full transform it sums to 1."""
        parts = (self, *self.others)
        total: Floats = np.sum([part.share * part._own_power(shape) for part in parts], axis=0)
        total /= sum(part.share for part in parts)
        return total

    def _name_in_sum(self) -> str:
        return self.name if self.share == 1 else f"{self.share:g} × {self.name}"

    def _own_power(self, shape: Shape) -> Floats:
        """The power of this filter without the others of its sum."""
        t, y, x = frequencies(shape)
        # A real movie has the same power at a frequency and at its negative.
        given = as_floats(self.spectrum(t, y, x), "spectrum")
        mirror_image = as_floats(self.spectrum(-t, -y, -x), "spectrum")
        power = (given + mirror_image) * ~on_nyquist(shape)
        power[0, 0, 0] = 0
        if not (np.isfinite(power) & (power >= 0)).all() or not power.any():
            raise InputError(
                f"In a movie of shape {shape}, {self.name} has no power, or some that is negative or "
                "not finite. Make the movie larger, or check the filter."
            )
        normalised: Floats = power / (power * multiplicity(shape)).sum()
        return normalised


def planar(velocity: ArrayLike = (1.0, 0.0), *, frequency: float = FREQUENCY) -> Filter:
    """Noise of every orientation that moves at one velocity: Schrater's Planar stimulus.

    Parameters
    ----------
    velocity : (x, y)
        Pixels per frame. y runs down the rows.
    frequency : float
        The middle spatial frequency, in cycles per pixel. Power falls to zero one octave each way.

    Returns
    -------
    Filter
        A signal for `FilteredNoise`.

    See Also
    --------
    component : One band of orientations.
    scrambled : A control whose orientations do not move together.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.1.

    Examples
    --------
    >>> print(planar((0, 1)))
    Planar noise at (0, 1) pixels per frame, 0.125 cycles per pixel
    """
    motion = _checked_motion(velocity, frequency)
    name = f"Planar noise at {_motion_text(motion, frequency)}"
    return Filter(partial(_plane_power, motion, frequency, None), motion, frequency, name)


def component(
    velocity: ArrayLike = (1.0, 0.0), *, frequency: float = FREQUENCY, azimuth_deg: float = 0.0
) -> Filter:
    """Moving noise with a narrow band of orientations: Schrater's Component stimulus.

    The frequencies of a moving pattern lie on a plane. This is the part of `planar` within 20° of one
    direction in that plane, which is called its azimuth.

    Parameters
    ----------
    velocity, frequency
        As in `planar`.
    azimuth_deg : float
        The angle from the motion, in the plane. At 0, the stripes lie across the motion.

    Returns
    -------
    Filter
        A signal for `FilteredNoise`. The sum of two is a plaid.

    See Also
    --------
    planar : All orientations.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.1.

    Examples
    --------
    >>> print(component(azimuth_deg=50))
    Component noise at (1, 0) pixels per frame, 0.125 cycles per pixel and an azimuth of 50°
    """
    motion = _checked_motion(velocity, frequency)
    name = f"Component noise at {_motion_text(motion, frequency)}"
    if azimuth_deg:
        name += f" and an azimuth of {azimuth_deg:g}°"
    return Filter(partial(_plane_power, motion, frequency, azimuth_deg), motion, frequency, name)


def scrambled(velocity: ArrayLike = (1.0, 0.0), *, frequency: float = FREQUENCY) -> Filter:
    """Noise whose single frames look like those of `planar`, but whose orientations do not move together.

    Of six sectors of orientation, two keep the velocity. The others move at the same speed in directions 120°
    and 240° from it. The design is ours.

    Parameters
    ----------
    velocity, frequency
        As in `planar`.

    Returns
    -------
    Filter
        A signal for `FilteredNoise`.

    See Also
    --------
    planar : The stimulus for which this is a control.

    Examples
    --------
    >>> print(scrambled())
    Scrambled noise about (1, 0) pixels per frame, 0.125 cycles per pixel
    """
    motion = _checked_motion(velocity, frequency)
    name = f"Scrambled noise about {_motion_text(motion, frequency)}"
    return Filter(partial(_scrambled_power, motion, frequency), motion, frequency, name)


def _scrambled_power(
    velocity: tuple[float, float], frequency: float, t: Floats, y: Floats, x: Floats
) -> Floats:
    """In each sector of orientation, the power near the plane of that sector's own velocity."""
    motion = complex(*velocity)
    width_deg = 180 / len(_SCRAMBLING_TURNS_DEG)
    # Rounded, so that a wave on an edge lies in the same sector as its conjugate.
    orientation_deg = np.angle((x + 1j * y) / motion, deg=True).round(EDGE_DECIMALS)
    sector = (orientation_deg + width_deg / 2) % 180 // width_deg  # the first is centred on the motion
    powers = []
    for index, turn_deg in enumerate(_SCRAMBLING_TURNS_DEG):
        turned = motion * np.exp(1j * np.radians(turn_deg))
        powers.append((sector == index) * _plane_power((turned.real, turned.imag), frequency, None, t, y, x))
    total: Floats = np.sum(powers, axis=0)
    return total


def _plane_power(
    velocity: tuple[float, float],
    frequency: float,
    azimuth_deg: float | None,
    t: Floats,
    y: Floats,
    x: Floats,
) -> Floats:
    """The power near a velocity's plane: at every azimuth, or about the given one."""
    spatial = np.hypot(x, y)
    about = Coordinates.about(velocity, t, y, x)
    # The plane lies at 45°, so the distance to it along the temporal axis is √2 times the shortest.
    distance = np.sqrt(2) * about.off
    half_thickness = THICKNESS * np.maximum(spatial, 1e-9)  # the floor only avoids 0/0 outside the ring
    power = ring(spatial, frequency) * bump(distance / half_thickness)
    if azimuth_deg is None:
        return power
    return power * bump(axial_deg(about.azimuth_deg - azimuth_deg) / _COMPONENT_HALF_WIDTH_DEG)


def _checked_motion(velocity: ArrayLike, frequency: float) -> tuple[float, float]:
    """The velocity, if noise of this spatial frequency can move so fast without aliasing."""
    motion = checked_velocity(velocity)
    check_frequency(frequency)
    speed = np.hypot(*motion)
    fastest = _FASTEST * FREQUENCY / frequency
    if speed >= fastest:
        raise InputError(
            f"A speed of {speed:.3g} pixels per frame would alias at this spatial frequency. Keep it below "
            f"{fastest:.3g}, lower {option('frequency')}, or raise the frame rate."
        )
    return motion


def _motion_text(velocity: tuple[float, float], frequency: float) -> str:
    return f"({velocity[0]:z.3g}, {velocity[1]:z.3g}) pixels per frame, {frequency:.3g} cycles per pixel"
