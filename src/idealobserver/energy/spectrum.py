"""A movie's frequencies, and their coordinates about a velocity.

Movies are (frame, row, column), or (t, y, x). Spectra are those of the real Fourier transform, which keeps
only the columns from zero to the Nyquist frequency: the other bins are their complex conjugates.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from idealobserver.core.arrays import Bools, Floats, Ints, as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option

Shape: TypeAlias = tuple[int, int, int]
AXES = (-3, -2, -1)
NYQUIST = 0.5
# The default middle spatial frequency, in cycles per pixel.
FREQUENCY = 1 / 8
# Filters reach one octave above their middle frequency.
HIGHEST_FREQUENCY = NYQUIST / 2
# A plane's half thickness, as a share of the spatial frequency.
THICKNESS = 0.45
# Stands in for zero under a logarithm or in a denominator.
TINY = 1e-300

_SHORTEST_SIDE = 4  # one period of `HIGHEST_FREQUENCY`
_MOST_PIXELS = 2**26  # a movie is transformed whole, and this is 512 MiB in double precision
_SLOWEST = 1e-6  # in pixels per frame; temporal frequencies are divided by the speed
# Rounding keeps a bin that lies on the edge of a band on the same side of it as its conjugate.
_COORDINATE_DECIMALS = 12
EDGE_DECIMALS = 9


def checked_shape(shape: ArrayLike, what: str = "movie") -> Shape:
    """The numbers of frames, rows and columns of a movie, or of a window in one."""
    sizes = tuple(np.ravel(shape).tolist())
    if len(sizes) != 3 or not all(isinstance(size, int) and size >= _SHORTEST_SIDE for size in sizes):
        raise InputError(
            f"The {what}'s shape is {sizes}. It needs whole numbers of frames, rows and columns, each at "
            f"least {_SHORTEST_SIDE}."
        )
    if np.prod(sizes, dtype=float) > _MOST_PIXELS:
        raise InputError(
            f"A {what} of shape {sizes} has more than {_MOST_PIXELS:,} pixels. Use a part of it."
        )
    n_frames, n_rows, n_columns = sizes
    return n_frames, n_rows, n_columns


def checked_velocity(velocity: ArrayLike) -> tuple[float, float]:
    """Pixels per frame along x and along y, which runs down the rows."""
    given = as_floats(velocity, "velocity")
    if given.shape != (2,) or not _SLOWEST < np.hypot(*given) < np.inf:
        raise InputError(f"{option('velocity')} is {velocity!r}. Give its x and y, not both zero.")
    return float(given[0]), float(given[1])


def check_frequency(frequency: float) -> None:
    """Refuse a middle spatial frequency whose upper octave does not fit the pixels."""
    if not 0 < frequency <= HIGHEST_FREQUENCY:
        raise InputError(
            f"{frequency:g} cycles per pixel would alias or vanish. Give a {option('frequency')} above 0, "
            f"up to {HIGHEST_FREQUENCY} cycles per pixel."
        )


def mirrored(values: Ints) -> Ints:
    """At each bin of a full transform, the value at the negative of its frequency."""
    return np.roll(np.flip(values), 1, axis=tuple(range(values.ndim)))


def frequencies(shape: Shape) -> tuple[Floats, Floats, Floats]:
    """Each bin's cycles per frame and per pixel, as t, y and x arrays that broadcast."""
    n_frames, n_rows, n_columns = shape
    return fft.fftfreq(n_frames)[:, None, None], fft.fftfreq(n_rows)[:, None], fft.rfftfreq(n_columns)


def multiplicity(shape: Shape) -> Floats:
    """How many bins of the full transform each column of the real one stands for.

    The columns at zero and at the Nyquist frequency hold their own conjugates. Any other stands for two.
    """
    n_columns = shape[2]
    columns = np.arange(n_columns // 2 + 1)
    holds_conjugates = (columns == 0) | (2 * columns == n_columns)
    return np.where(holds_conjugates, 1.0, 2.0)


def on_nyquist(shape: Shape) -> Bools:
    """The bins at the Nyquist frequency of any axis, whose direction is ambiguous."""
    # At some sizes, such as 98, the computed frequency falls a rounding error short of a half.
    t, y, x = (np.abs(axis).round(_COORDINATE_DECIMALS) == NYQUIST for axis in frequencies(shape))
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
    octaves = np.log2(np.maximum(spatial, TINY) / frequency)
    return bump(octaves)


def axial_deg(angle_deg: Floats) -> Floats:
    """An angle from −90 to 90, where opposite directions are the same wave."""
    return (angle_deg + 90) % 180 - 90


class Coordinates(NamedTuple):
    """Frequencies about the plane that holds all the energy of a pattern that moves at one velocity.

    Attributes
    ----------
    along, across : array
        In the plane: along the motion, and across it.
    off : array
        The signed distance from the plane.
    """

    along: Floats
    across: Floats
    off: Floats

    @classmethod
    def about(cls, velocity: tuple[float, float], t: Floats, y: Floats, x: Floats) -> "Coordinates":
        """The coordinates of these frequencies. Time is scaled by the speed, so the plane lies at 45°."""
        vx, vy = velocity
        speed = np.hypot(vx, vy)
        parallel = (x * vx + y * vy) / speed
        across = (y * vx - x * vy) / speed
        temporal = t / speed
        along = (parallel - temporal) / np.sqrt(2)
        off = (parallel + temporal) / np.sqrt(2)
        return cls(*(axis.round(_COORDINATE_DECIMALS) for axis in np.broadcast_arrays(along, across, off)))

    @property
    def radius(self) -> Floats:
        """The distance from zero."""
        return np.sqrt(self.along**2 + self.across**2 + self.off**2).round(_COORDINATE_DECIMALS)

    @property
    def elevation_deg(self) -> Floats:
        """The angle from the plane, from 0 to 90."""
        in_plane = np.hypot(self.along, self.across)
        return np.degrees(np.arctan2(np.abs(self.off), in_plane)).round(EDGE_DECIMALS)

    @property
    def azimuth_deg(self) -> Floats:
        """The angle from the motion, from −90 to 90, of the conjugate that points along it."""
        first_nonzero = np.select([self.along != 0, self.off != 0], [self.along, self.off], self.across)
        return self._angle_deg(np.sign(first_nonzero))

    @property
    def bearing_deg(self) -> Floats:
        """The angle from the motion, from −180 to 180, of the conjugate above the plane."""
        return self._angle_deg(np.sign(self.off))

    def _angle_deg(self, signs: Floats) -> Floats:
        # Adding zero turns −0 into +0, which arctan2 tells apart.
        across = signs * self.across + 0.0
        along = signs * self.along + 0.0
        return np.degrees(np.arctan2(across, along)).round(EDGE_DECIMALS)
