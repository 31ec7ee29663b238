"""Partitions of frequency space into bands, and the energy in each."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.energy.spectrum import (
    FREQUENCY,
    Coordinates,
    bin_energies,
    check_frequency,
    checked_shape,
    checked_velocity,
    frequencies,
    mirrored,
    multiplicity,
    on_nyquist,
)
from idealobserver.io.media.arrays import map_array
from idealobserver.stats.bands import AZIMUTH_EDGES, ELEVATION_EDGES, N_BANDS

_MOST_BANDS = 500


def sphere_bands(about: Coordinates) -> Ints:
    """The band, from 1 to 13, of each direction in frequency space. Each interval holds its lower edge."""
    in_plane = np.digitize(about.azimuth_deg, AZIMUTH_EDGES[1:-1]) + 1
    above = ((about.bearing_deg + 30) % 360 // 60).astype(int) + 7
    return np.choose(np.digitize(about.elevation_deg, ELEVATION_EDGES), [in_plane, above, N_BANDS])


class Partition:
    """Bands of the frequencies of movies of one shape.

    Parameters
    ----------
    labels : array of int, shape (n_frames, n_rows, n_columns)
        Each bin's band, in the order of ``numpy.fft.fftn``. Bands count from 1, and 0 is the residual. A
        frequency and its negative are the same wave, so they must share a band, unless one is left at 0.
    names : sequence of str, optional
        By default ``part_1``, ``part_2`` and so on.

    Examples
    --------
    >>> Partition.about((1, 0), (32, 32, 32)).counts.tolist()[:5]
    [20262, 696, 486, 458, 942]
    """

    def __init__(self, labels: ArrayLike, names: Sequence[str] | None = None) -> None:
        given = np.asarray(labels)
        self.shape = checked_shape(given.shape)
        if (
            given.dtype.kind not in "iubf"
            or (given != given.round()).any()
            or given.min() < 0
            or not 0 < given.max() <= _MOST_BANDS
        ):
            raise InputError(
                f"A partition needs whole numbers from 0 to {_MOST_BANDS}, with at least one band."
            )
        opposite = mirrored(given)
        if ((given != opposite) & (given > 0) & (opposite > 0)).any():
            raise InputError(
                "Some frequency is in another band than its negative, which is the same wave. Give "
                "labels in the order of `numpy.fft.fftn`, not shifted, and leave the Nyquist planes at 0."
            )
        self.labels: Ints = np.maximum(given, opposite)[..., : self.shape[2] // 2 + 1].astype(np.int16)
        n_bands = int(given.max())
        self.names = tuple(f"part_{place + 1}" for place in range(n_bands)) if names is None else tuple(names)
        if len(self.names) < n_bands:
            raise InputError(f"There are {n_bands} bands and {len(self.names)} names. Give one a band.")

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """The partition whose labels are in a .npy file."""
        return cls(map_array(Path(path)))

    @classmethod
    def about(cls, velocity: ArrayLike, shape: ArrayLike, *, frequency: float = FREQUENCY) -> Self:
        """The 13 bands about a velocity's plane, for signals of this middle spatial frequency.

        Bands 1 to 6 lie within 20° of the plane, 7 to 12 up to 60° from it, and 13 beyond. The edges are
        ours.
        """
        sizes = checked_shape(shape)
        check_frequency(frequency)
        about = Coordinates.about(checked_velocity(velocity), *frequencies(sizes))
        scaled = (about.radius / frequency).round(9)
        labels = np.zeros(sizes, dtype=np.int16)
        labels[..., : sizes[2] // 2 + 1] = sphere_bands(about) * (
            (scaled >= 0.5) & (scaled < 3.6) & ~on_nyquist(sizes)
        )
        return cls(labels, [f"band_{place + 1}" for place in range(N_BANDS)])

    @cached_property
    def counts(self) -> Ints:
        """The bins of the full transform in the residual and in each band."""
        return self.sums(multiplicity(self.shape) * np.ones(self.labels.shape)).round().astype(int)

    def sums(self, values: Floats) -> Floats:
        """Add up values on the real transform's bins: (..., 1 + n_bands), with the residual first."""
        totals: Floats = (self._members @ values.reshape(-1, self.labels.size).T).T
        return totals.reshape(*values.shape[:-3], -1)

    def energies(self, movies: ArrayLike) -> Floats:
        """Each band's energy, with the residual first: (..., 1 + n_bands). Together they are the movie's."""
        given = np.asarray(movies)
        if given.shape[-3:] != self.shape or given.dtype.kind not in "iuf" or not given.size:
            raise InputError(
                f"The movies have shape {given.shape}, and the bands are for numbers in (..., "
                f"{str(self.shape)[1:]}."
            )
        flat = given.reshape(-1, *self.shape)
        found = np.concatenate(
            [self.sums(bin_energies(flat[rows])) for rows in blocks(len(flat), 2**18 // flat[0].size)]
        )
        if not np.isfinite(found).all():
            raise InputError("Some movie has missing or infinite pixels. Fill them in, or leave it out.")
        return found.reshape(*given.shape[:-3], -1)

    @cached_property
    def _members(self) -> sparse.csr_array:
        places = np.arange(self.labels.size)
        return sparse.csr_array(
            (np.ones(len(places)), (self.labels.ravel(), places)), shape=(1 + len(self.names), len(places))
        )
