"""A movie's frequencies, and their coordinates about a velocity. Movies are (t, y, x)."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from idealobserver.core.arrays import Bools, Floats, Ints, as_floats
from idealobserver.core.errors import InputError, check_count

Shape: TypeAlias = tuple[int, int, int]
MOST_VOXELS = 2**26
AXES = (-3, -2, -1)
# The usual middle spatial frequency, in cycles a pixel.
FREQUENCY = 1 / 8
# A plane's half thickness, as a share of the spatial frequency.
THICKNESS = 0.45


def checked_shape(shape: ArrayLike) -> Shape:
    """Frames, rows and columns."""
    sizes = np.ravel(shape).tolist()
    if len(sizes) != 3:
        raise InputError(f"`shape` is {shape!r}. Give the numbers of frames, rows and columns.")
    for name, size in zip(("n_frames", "n_rows", "n_columns"), sizes, strict=True):
        check_count(name, size, least=4)
    if np.prod(sizes, dtype=float) > MOST_VOXELS:
        raise InputError(
            f"A movie of shape {tuple(sizes)} has more than {MOST_VOXELS:,} pixels. Use a part of it."
        )
    return sizes[0], sizes[1], sizes[2]


def checked_velocity(velocity: ArrayLike) -> tuple[float, float]:
    """Pixels a frame along x and along y, which runs down the rows."""
    given = as_floats(velocity, "velocity")
    if given.shape != (2,) or not 1e-6 < np.hypot(*given) < np.inf:
        raise InputError(f"`velocity` is {velocity!r}. Give its x and y, not both zero.")
    return float(given[0]), float(given[1])


def check_frequency(frequency: float) -> None:
    """Refuse a middle spatial frequency whose upper octave does not fit the pixels."""
    if not 0 < frequency <= 0.25:
        raise InputError(
            f"{frequency:g} cycles a pixel would alias or vanish. Give a frequency above 0, up to 0.25."
        )


def mirrored(values: Ints) -> Ints:
    """At each bin of a full transform, the value of its negative."""
    return np.roll(np.flip(values), 1, axis=tuple(range(values.ndim)))


def frequencies(shape: Shape) -> tuple[Floats, Floats, Floats]:
    """The cycles a frame and a pixel of a real transform's bins, as t, y and x arrays that broadcast."""
    return fft.fftfreq(shape[0])[:, None, None], fft.fftfreq(shape[1])[:, None], fft.rfftfreq(shape[2])


def multiplicity(shape: Shape) -> Floats:
    """How many bins of the full transform each column of the real one stands for."""
    return np.where(2 * np.arange(shape[2] // 2 + 1) % shape[2] == 0, 1.0, 2.0)


def on_nyquist(shape: Shape) -> Bools:
    """The bins whose direction is ambiguous."""
    t, y, x = (np.abs(each) > 0.5 - 1e-12 for each in frequencies(shape))
    ambiguous: Bools = t | y | x
    return ambiguous


def bin_energies(movies: Floats) -> Floats:
    """|X|² under the unitary transform, counted with its conjugate, so that it sums to the movie's energy."""
    spectra = fft.rfftn(movies, axes=AXES, norm="ortho")
    energies: Floats = spectra.real**2 + spectra.imag**2
    energies *= multiplicity(checked_shape(movies.shape[-3:])).astype(energies.dtype)
    return energies


def bump(x: Floats) -> Floats:
    """cos²(πx/2) between −1 and 1, and 0 beyond."""
    return np.where(np.abs(x) < 1, np.cos(np.pi / 2 * np.clip(x, -1, 1)) ** 2, 0)


def ring(spatial: Floats, frequency: float) -> Floats:
    """A bump of one octave each way about a spatial frequency."""
    return bump(np.log2(np.maximum(spatial, 1e-300) / frequency))


class Coordinates(NamedTuple):
    """Frequencies about a velocity's plane: in it along the motion, across the motion, and off the plane."""

    along: Floats
    across: Floats
    off: Floats

    @classmethod
    def about(cls, velocity: tuple[float, float], t: Floats, y: Floats, x: Floats) -> "Coordinates":
        """Time is scaled by the speed, so the plane lies at 45°. Rounding keeps conjugates alike."""
        speed = np.hypot(*velocity)
        p = (x * velocity[0] + y * velocity[1]) / speed
        q = (y * velocity[0] - x * velocity[1]) / speed
        u = t / speed
        return cls(
            *(each.round(12) for each in np.broadcast_arrays((p - u) / np.sqrt(2), q, (p + u) / np.sqrt(2)))
        )

    @property
    def radius(self) -> Floats:
        """The distance from zero."""
        return np.sqrt(self.along**2 + self.across**2 + self.off**2).round(12)

    @property
    def elevation_deg(self) -> Floats:
        """The angle from the plane, from 0 to 90."""
        return np.degrees(np.arctan2(np.abs(self.off), np.hypot(self.along, self.across))).round(9)

    @property
    def azimuth_deg(self) -> Floats:
        """The angle from the motion, from −90 to 90, of the conjugate that points along it."""
        first = np.where(self.along != 0, self.along, np.where(self.off != 0, self.off, self.across))
        return self._angle(np.sign(first))

    @property
    def bearing_deg(self) -> Floats:
        """The angle from the motion, from −180 to 180, of the conjugate above the plane."""
        return self._angle(np.sign(self.off))

    def _angle(self, signs: Floats) -> Floats:
        return np.degrees(np.arctan2(signs * self.across + 0.0, signs * self.along + 0.0)).round(9)
