"""The power spectra of moving noise. The paper's own filters are not published: these shapes are ours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError
from idealobserver.energy.spectrum import (
    FREQUENCY,
    THICKNESS,
    Coordinates,
    Shape,
    bump,
    check_frequency,
    checked_velocity,
    frequencies,
    multiplicity,
    on_nyquist,
    ring,
)

Spectrum: TypeAlias = Callable[[Floats, Floats, Floats], ArrayLike]


@dataclass(frozen=True)
class Filter:
    """A power spectrum. Filters add, and a number scales one's share of a sum.

    Parameters
    ----------
    spectrum : function
        Gives the power from the frequencies in t, y and x, in cycles a frame and a pixel. Only its shape
        matters. It is averaged with its mirror image, and is left out at zero and on the Nyquist planes.
    velocity, frequency
        About what the 13 bands are laid by default. A sum has its first filter's.
    name : str

    Examples
    --------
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
        return replace(self, share=factor * self.share, others=tuple(factor * each for each in self.others))

    __mul__ = __rmul__

    def __str__(self) -> str:
        if not self.others:
            return self.name
        parts = (self, *self.others)
        return " plus ".join(
            each.name if each.share == 1 else f"{each.share:g} × {each.name}" for each in parts
        )

    def power(self, shape: Shape) -> Floats:
        """P on the bins of a real transform. Over the full transform it sums to 1."""
        parts = (self, *self.others)
        total: Floats = np.sum([each.share * each._alone(shape) for each in parts], axis=0)
        total /= sum(each.share for each in parts)
        return total

    def _alone(self, shape: Shape) -> Floats:
        t, y, x = frequencies(shape)
        power = (
            as_floats(self.spectrum(t, y, x), "spectrum") + as_floats(self.spectrum(-t, -y, -x), "spectrum")
        ) * ~on_nyquist(shape)
        power[0, 0, 0] = 0
        if not (np.isfinite(power) & (power >= 0)).all() or not power.any():
            raise InputError(
                f"In a movie of shape {shape}, {self.name} has no power, or some that is negative or "
                "not finite. Make the movie larger, or check the filter."
            )
        scaled: Floats = power / (power * multiplicity(shape)).sum()
        return scaled


def planar(velocity: ArrayLike = (1.0, 0.0), *, frequency: float = FREQUENCY) -> Filter:
    """Noise of every orientation that moves at one velocity.

    Parameters
    ----------
    velocity : (x, y)
        Pixels a frame. y runs down the rows.
    frequency : float
        The middle spatial frequency, in cycles a pixel. Power falls to zero one octave each way.
    """
    moving = _checked(velocity, frequency)
    return Filter(
        partial(_plane, moving, frequency, None),
        moving,
        frequency,
        f"Planar noise at {_text(moving, frequency)}",
    )


def component(
    velocity: ArrayLike = (1.0, 0.0), *, frequency: float = FREQUENCY, azimuth_deg: float = 0.0
) -> Filter:
    """The part of `planar` within 20° of one azimuth in the plane. At 0, stripes lie across the motion."""
    moving = _checked(velocity, frequency)
    name = f"Component noise at {_text(moving, frequency)}"
    if azimuth_deg:
        name += f" and an azimuth of {azimuth_deg:g}°"
    return Filter(partial(_plane, moving, frequency, azimuth_deg), moving, frequency, name)


def _plane(
    velocity: tuple[float, float],
    frequency: float,
    azimuth_deg: float | None,
    t: Floats,
    y: Floats,
    x: Floats,
) -> Floats:
    spatial, about = np.hypot(x, y), Coordinates.about(velocity, t, y, x)
    power = ring(spatial, frequency) * bump(np.sqrt(2) * about.off / (THICKNESS * np.maximum(spatial, 1e-9)))
    if azimuth_deg is None:
        return power
    return power * bump(((about.azimuth_deg - azimuth_deg + 90) % 180 - 90) / 20)


def _checked(velocity: ArrayLike, frequency: float) -> tuple[float, float]:
    moving = checked_velocity(velocity)
    check_frequency(frequency)
    if (speed := np.hypot(*moving)) >= (fastest := 1.37 * FREQUENCY / frequency):
        raise InputError(
            f"A speed of {speed:.3g} pixels a frame would alias at this spatial frequency. Keep it below "
            f"{fastest:.3g}, lower the frequency, or raise the frame rate."
        )
    return moving


def _text(velocity: tuple[float, float], frequency: float) -> str:
    return f"({velocity[0]:z.3g}, {velocity[1]:z.3g}) pixels a frame, {frequency:.3g} cycles a pixel"


@dataclass(frozen=True)
class Screen:
    """Turns degrees and seconds into pixels and frames.

    Examples
    --------
    >>> screen = Screen(pixels_per_degree=30, frame_rate=60)
    >>> screen.velocity((2, 0)), screen.frequency(3), screen.shape(0.5, 2)
    ((1.0, 0.0), 0.1, (30, 60, 60))
    """

    pixels_per_degree: float
    frame_rate: float

    def __post_init__(self) -> None:
        if not (0 < self.pixels_per_degree < 1e9 and 0 < self.frame_rate < 1e9):
            raise InputError("`pixels_per_degree` and `frame_rate` must be positive.")

    def velocity(self, degrees_per_second: ArrayLike) -> tuple[float, float]:
        """In pixels a frame."""
        return checked_velocity(
            as_floats(degrees_per_second, "velocity") * self.pixels_per_degree / self.frame_rate
        )

    def frequency(self, cycles_per_degree: float) -> float:
        """In cycles a pixel."""
        return cycles_per_degree / self.pixels_per_degree

    def shape(self, seconds: float, height_deg: float, width_deg: float | None = None) -> Shape:
        """Frames, rows and columns. By default the movie is square."""
        sides = (height_deg, height_deg if width_deg is None else width_deg)
        if not all(0 < each < 1e9 for each in (seconds, *sides)):
            raise InputError("The duration and the size must be positive.")
        rows, columns = (round(side * self.pixels_per_degree) for side in sides)
        return round(seconds * self.frame_rate), rows, columns
