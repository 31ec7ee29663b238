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
    EDGE_DECIMALS,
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

_MOST_BANDS = 500  # as many features as `credit` takes
# The 13 bands span these radii, in units of the middle spatial frequency: by default from 1/16 to 0.45
# cycles per pixel.
_INNER_RADIUS = 0.5
_OUTER_RADIUS = 3.6
# Bands 7 to 12 are equal sectors, the first of which is centred on the motion.
_FIRST_SECTOR = 7
_SECTOR_DEG = 60
_PIXELS_AT_ONCE = 2**18  # bounds the memory of the transforms


def sphere_bands(about: Coordinates) -> Ints:
    """The band, from 1 to 13, of each direction in frequency space. Each band holds its lower edge."""
    in_plane = 1 + np.digitize(about.azimuth_deg, AZIMUTH_EDGES[1:-1])
    sector = (about.bearing_deg + _SECTOR_DEG / 2) % 360 // _SECTOR_DEG
    above_plane = _FIRST_SECTOR + sector.astype(int)
    at_pole = N_BANDS
    zone = np.digitize(about.elevation_deg, ELEVATION_EDGES)
    return np.choose(zone, [in_plane, above_plane, at_pole])


class Partition:
    """A division of a movie's spatial and temporal frequencies into bands.

    `about` gives Schrater's 13 bands about a velocity, and `energies` measures movies in them. A bin is one
    element of a movie's Fourier transform, and the residual is all bins that are in no band.

    Parameters
    ----------
    labels : array of int, shape (n_frames, n_rows, n_columns)
        Each bin's band, in the order of ``numpy.fft.fftn``. Bands count from 1, and 0 is the residual. A
        frequency and its negative are the same wave, so they must share a band, unless one is left at 0.
    names : sequence of str, optional
        By default ``part_1``, ``part_2`` and so on.

    Attributes
    ----------
    labels : array of int, shape (n_frames, n_rows, n_columns // 2 + 1)
        The band of each bin of the real transform.

    See Also
    --------
    band_table : Measure stored movies in these bands.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    The number of bins in the residual and in the first four bands:

    >>> Partition.about((1, 0), (32, 32, 32)).counts.tolist()[:5]
    [20262, 696, 486, 458, 942]
    """

    def __init__(self, labels: ArrayLike, names: Sequence[str] | None = None) -> None:
        given = np.asarray(labels)
        self.shape = checked_shape(given.shape, "partition")
        self.labels = _real_transform_labels(given)
        n_bands = int(given.max())
        if names is None:
            names = [f"part_{band}" for band in range(1, n_bands + 1)]
        self.names = tuple(names)
        if len(self.names) < n_bands:
            raise InputError(f"There are {n_bands} bands and {len(self.names)} names. Give one per band.")

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """The partition whose labels are in a .npy file."""
        return cls(map_array(Path(path)))

    @classmethod
    def about(cls, velocity: ArrayLike, shape: ArrayLike, *, frequency: float = FREQUENCY) -> Self:
        """The 13 bands about a velocity's plane, for signals of this middle spatial frequency.

        Bands 1 to 6 lie within 20° of the plane, 7 to 12 up to 60° from it, and 13 beyond. The bands are
        those of Schrater's section 5, whose edges are not published: these are ours.
        """
        sizes = checked_shape(shape)
        check_frequency(frequency)
        about = Coordinates.about(checked_velocity(velocity), *frequencies(sizes))
        radius = (about.radius / frequency).round(EDGE_DECIMALS)
        in_a_band = (radius >= _INNER_RADIUS) & (radius < _OUTER_RADIUS) & ~on_nyquist(sizes)
        labels = np.zeros(sizes, dtype=np.int16)
        labels[..., : sizes[2] // 2 + 1] = sphere_bands(about) * in_a_band
        return cls(labels, [f"band_{band}" for band in range(1, N_BANDS + 1)])

    @cached_property
    def counts(self) -> Ints:
        """The number of bins of the full transform in the residual and in each band."""
        return self.sums(multiplicity(self.shape) * np.ones(self.labels.shape)).round().astype(int)

    def sums(self, values: Floats) -> Floats:
        """Add up values on the real transform's bins: (..., 1 + n_bands), with the residual first."""
        flat = values.reshape(-1, self.labels.size)
        totals: Floats = (self._members @ flat.T).T
        return totals.reshape(*values.shape[:-3], -1)

    def energies(self, movies: ArrayLike) -> Floats:
        """Each band's energy, with the residual first: (..., 1 + n_bands). Together they are the movie's."""
        given = np.asarray(movies)
        if given.shape[-3:] != self.shape or given.dtype.kind not in "iuf" or not given.size:
            sizes = ", ".join(map(str, self.shape))
            raise InputError(
                f"The movies have shape {given.shape}, and the bands are for numbers in (..., {sizes})."
            )
        stack = given.reshape(-1, *self.shape)
        batches = blocks(len(stack), _PIXELS_AT_ONCE // stack[0].size)
        energies = np.concatenate([self.sums(bin_energies(stack[batch])) for batch in batches])
        if not np.isfinite(energies).all():
            raise InputError("Some movie has missing or infinite pixels. Fill them in, or leave it out.")
        return energies.reshape(*given.shape[:-3], -1)

    @cached_property
    def _members(self) -> sparse.csr_array:
        """1 where a bin is in a band: (1 + n_bands, n_bins)."""
        n_bins = self.labels.size
        positions = (self.labels.ravel(), np.arange(n_bins))
        return sparse.csr_array((np.ones(n_bins), positions), shape=(1 + len(self.names), n_bins))


def _real_transform_labels(labels: Ints) -> Ints:
    """Check the labels of a full transform, and keep the half that a real transform has."""
    whole = labels.dtype.kind in "iubf" and (labels == labels.round()).all()
    if not whole or labels.min() < 0 or not 0 < labels.max() <= _MOST_BANDS:
        raise InputError(f"A partition needs whole numbers from 0 to {_MOST_BANDS}, with at least one band.")
    opposite = mirrored(labels)
    if ((labels != opposite) & (labels > 0) & (opposite > 0)).any():
        raise InputError(
            "Some frequency is in another band than its negative, which is the same wave. Give "
            "labels in the order of `numpy.fft.fftn`, not shifted, and leave the Nyquist planes at 0."
        )
    either = np.maximum(labels, opposite)
    return either[..., : labels.shape[2] // 2 + 1].astype(np.int16)
