"""The statistics of a filtered signal in white noise: what trials are drawn from, and what observers know."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, as_floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.energy.bands import Partition
from idealobserver.energy.filters import Filter
from idealobserver.energy.spectrum import checked_shape, mirrored, multiplicity

_HIGHEST_ENERGY = 1e15  # keeps energies well inside the range of single precision, in which they are drawn


def likelihood_weights(ratios: Floats) -> Floats:
    """The weight s/(1 + s) that the likelihood ratio gives to energy whose ratio of signal to noise is s."""
    return ratios / (1 + ratios)


class SignalInNoise:
    """A signal's power in every bin and band, against white noise of unit variance.

    The arguments are those of `FilteredNoise`, which adds the drawing of trials. A frequency and its
    negative are one conjugate pair, with one exponentially distributed energy.

    Attributes
    ----------
    levels : array, shape (n_levels,)
        The signal's expected energies. A bin's ratio of signal to noise is the level times its power.
    power : array, shape (n_frames, n_rows, n_columns // 2 + 1)
        The signal's power in each bin of the real transform.
    pair_power, pair_bands : array, shape (n_pairs,)
        The power and the band of each pair that carries signal.
    """

    def __init__(
        self,
        signal: Filter,
        energy: ArrayLike = 100.0,
        *,
        shape: ArrayLike = (32, 32, 32),
        partition: Partition | None = None,
    ) -> None:
        if not isinstance(signal, Filter):
            raise InputError("`signal` must be a filter, such as `ido.energy.component()`.")
        self.signal = signal
        self.shape = checked_shape(shape)
        self.levels = _checked_levels(energy)
        if partition is None:
            partition = Partition.about(signal.velocity, self.shape, frequency=signal.frequency)
        if partition.shape != self.shape:
            raise InputError(
                f"The partition is for movies of shape {partition.shape}. Make one for {self.shape}."
            )
        self.partition = partition
        self.power = signal.power(self.shape)
        pairs = _signal_pairs(self.power)
        self.pair_power = self.power[pairs]
        self.pair_bands = partition.labels[pairs]

    @property
    def shares(self) -> Floats:
        """The share of the signal's energy in the residual and in each band."""
        return self.partition.sums(self.power * multiplicity(self.shape))

    @property
    def has_standard_bands(self) -> bool:
        """Whether the bands can be made again from the signal's velocity and frequency."""
        standard = Partition.about(self.signal.velocity, self.shape, frequency=self.signal.frequency)
        return np.array_equal(self.partition.labels, standard.labels)

    @property
    def n_noise_pairs(self) -> Floats:
        """The number of pairs that carry no signal, in the residual and in each band."""
        n_pairs = self.partition.counts / 2
        return n_pairs - np.bincount(self.pair_bands, minlength=len(n_pairs))

    def band_weights(self, level: float | Floats) -> Floats:
        """The best weight for each band, s̄/(1 + s̄) with its mean ratio s̄: shape (..., n_bands)."""
        mean_power = self.shares / np.maximum(self.partition.counts, 1)
        return likelihood_weights(np.multiply.outer(level, mean_power[1:]))

    def at(self, energy: float) -> Self:
        """The same stimulus at another energy. `observer_threshold` takes this method."""
        other = copy(self)
        other.levels = _checked_levels(energy)
        return other


def _signal_pairs(power: Floats) -> Bools:
    """Mark one bin of each conjugate pair that has power."""
    marked = power > 0
    # The column at zero holds both bins of its pairs, so the earlier is taken. So does the column at the
    # Nyquist frequency, but filters have no power there.
    n_frames, n_rows, _ = power.shape
    order = np.arange(n_frames * n_rows).reshape(n_frames, n_rows)
    marked[..., 0] &= order < mirrored(order)
    return marked


def _checked_levels(energy: ArrayLike) -> Floats:
    levels = as_floats(energy, "energy").ravel()
    if not len(levels) or not ((levels >= 0) & (levels <= _HIGHEST_ENERGY)).all():
        raise InputError(
            f"{option('energy')} is {energy!r}. Give one or more numbers from 0 to {_HIGHEST_ENERGY:g}."
        )
    return levels
