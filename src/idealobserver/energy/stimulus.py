"""Filtered Gaussian noise in white noise, shown in one of two intervals."""

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft

from idealobserver.behaviour.observer import LinearObserver
from idealobserver.core.arrays import Floats, Ints, as_floats, blocks
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.energy.bands import Partition
from idealobserver.energy.filters import Filter
from idealobserver.energy.spectrum import AXES, bin_energies, checked_shape, mirrored, multiplicity

if TYPE_CHECKING:
    from idealobserver.energy.observers import EnergyDetector

MOST_PIXELS = 2**29
MOST_TRIALS = 10_000_000


class EnergyTrials(Trials):
    """Two-interval trials. ``features`` are the second interval's band energies, and ``versus`` the first's.

    Attributes
    ----------
    stimulus : FilteredNoise
    pooled : array, shape (n_trials, 2 intervals, 2)
        The energy pooled with the ideal's weights at the trial's level, and with the filter's power.
    movies : array, shape (n_trials, 2 intervals, n_frames, n_rows, n_columns), or None
    """

    per_trial = (*Trials.per_trial, "pooled", "movies")
    stimulus: "FilteredNoise"
    pooled: Floats
    movies: Floats | None


@dataclass(frozen=True, eq=False)
class BandIdeal(LinearObserver):
    """The reference of `credit`, which sees only bands. The detector that weighs each bin does far better."""

    description = "the ideal weighting of whole bands"


class FilteredNoise:
    """An ensemble of two movies of white noise, of which one also holds filtered noise.

    The white noise has unit variance. A sample's energy is never normalised: its fluctuations are the data.
    The state is the signal's interval, 0 or 1, and ``level`` its expected energy.

    Parameters
    ----------
    signal : Filter
        Such as `component`, `planar` or a sum of them.
    energy : float or sequence
        E, the signal's expected sum of squares. With several, each trial takes one.
    shape : (n_frames, n_rows, n_columns)
    partition : Partition, optional
        By default the 13 bands about the signal's velocity.

    Examples
    --------
    >>> from idealobserver.energy import component
    >>> task = FilteredNoise(component(), energy=25)
    >>> task.sample(1000)
    <Trials: 1,000 trials, 13 features, with state and versus>
    >>> round(task.ideal.accuracy(task), 6)
    0.888938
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
        self.signal, self.shape, self.levels = signal, checked_shape(shape), _checked_levels(energy)
        self.partition = partition or Partition.about(signal.velocity, self.shape, frequency=signal.frequency)
        if self.partition.shape != self.shape:
            raise InputError(
                f"The partition is for movies of shape {self.partition.shape}. Make one for {self.shape}."
            )
        self.power = signal.power(self.shape)
        # A frequency and its negative are one pair, with one exponentially distributed energy.
        paired = self.power > 0
        places = np.arange(paired[..., 0].size).reshape(paired.shape[:2])
        paired[..., 0] &= places < mirrored(places)
        self.pair_power, self.pair_bands = self.power[paired], self.partition.labels[paired]

    @property
    def ideal(self) -> "EnergyDetector":
        """The detector that weighs each bin by s/(1 + s), for its ratio s of signal to noise."""
        from idealobserver.energy.observers import EnergyDetector

        return EnergyDetector()

    @property
    def shares(self) -> Floats:
        """The share of the signal's energy in the residual and in each band."""
        return self.partition.sums(self.power * multiplicity(self.shape))

    def band_weights(self, level: float | Floats) -> Floats:
        """The best weight for each band, s̄/(1 + s̄) with its mean ratio s̄: shape (..., n_bands)."""
        ratios = np.multiply.outer(level, (self.shares / np.maximum(self.partition.counts, 1))[1:])
        weights: Floats = ratios / (1 + ratios)
        return weights

    def at(self, energy: float) -> Self:
        """The same stimulus at another energy. `observer_threshold` takes this method."""
        other = copy(self)
        other.levels = _checked_levels(energy)
        return other

    def sample(self, n_trials: int, *, seed: int = 0) -> EnergyTrials:
        """Draw trials' energies from their exact distribution, without making any movie."""
        state, places, rng = self._plan(n_trials, seed)
        members = self.pair_bands[:, None] == np.arange(1, len(self.partition.counts))
        others = self.partition.counts[1:] / 2 - members.sum(axis=0)
        found = np.zeros((n_trials, 2, len(others) + 2))
        for place, level in enumerate(self.levels):
            ratios, own = level * self.pair_power, np.flatnonzero(places == place)
            pooling = 2 * np.column_stack([members, ratios / (1 + ratios), self.pair_power])
            for interval, gains in ((1 - state, 1.0), (state, 1 + ratios[:, None])):
                matrix = (gains * pooling).astype(np.float32)
                for rows in (own[rows] for rows in blocks(len(own), 2**17 // len(ratios))):
                    found[rows, interval[rows]] = (
                        rng.standard_exponential((len(rows), len(ratios)), np.float32) @ matrix
                    )
        found[..., :-2] += 2 * rng.standard_gamma(others, (n_trials, 2, len(others)))
        return self._trials(found[..., :-2], found[..., -2:], state, places, None)

    def sample_movies(self, n_trials: int, *, seed: int = 0) -> EnergyTrials:
        """Draw trials as movies, and measure their energies. These are other trials than `sample`'s."""
        if 2 * float(n_trials) * np.prod(self.shape) > MOST_PIXELS:
            raise InputError(
                f"These movies would hold more than {MOST_PIXELS:,} pixels. Make fewer at a time, each "
                "batch with its own seed."
            )
        state, places, rng = self._plan(n_trials, seed)
        movies = np.empty((n_trials, 2, *self.shape), dtype=np.float32)
        bands, pooled = np.empty((n_trials, 2, len(self.partition.counts))), np.empty((n_trials, 2, 2))
        noise = self._amplitudes(1.0)
        for place, level in enumerate(self.levels):
            ratios = level * self.power
            amplitudes = self._amplitudes(1 + ratios)
            pooling = np.stack([ratios / (1 + ratios), self.power]).reshape(2, -1)
            for trial in np.flatnonzero(places == place):
                for interval in (0, 1):
                    movies[trial, interval] = self._synthesise(
                        amplitudes if interval == state[trial] else noise, rng
                    )
                energies = bin_energies(movies[trial])
                bands[trial] = self.partition.sums(energies)
                pooled[trial] = energies.reshape(2, -1) @ pooling.T
        trials = self._trials(bands[..., 1:], pooled, state, places, movies)
        trials.table = trials.table.assign(residual_first=bands[:, 0, 0], residual_second=bands[:, 1, 0])
        return trials

    def signal_movies(self, n_movies: int, *, seed: int = 0) -> Floats:
        """Movies of the signal alone, at the highest energy: shape (n_movies, *shape)."""
        check_count("n_movies", n_movies, least=1, most=MOST_PIXELS // int(np.prod(self.shape)))
        rng, amplitudes = generator(seed, "signal alone"), self._amplitudes(self.levels.max() * self.power)
        movies = np.empty((n_movies, *self.shape), dtype=np.float32)
        for movie in movies:
            movie[:] = self._synthesise(amplitudes, rng)
        return movies

    def _amplitudes(self, variances: Floats | float) -> Floats:
        """The spread of each real and imaginary part. A column of its own conjugates loses half."""
        amplitudes: Floats = np.sqrt(variances / multiplicity(self.shape)).astype(np.float32)
        return amplitudes

    def _synthesise(self, amplitudes: Floats, rng: np.random.Generator) -> Floats:
        waves = rng.standard_normal((*self.power.shape, 2), np.float32).view(np.complex64)[..., 0]
        waves *= amplitudes
        movie: Floats = fft.irfftn(waves, self.shape, axes=AXES, norm="ortho", overwrite_x=True)
        return movie

    def _plan(self, n_trials: int, seed: int) -> tuple[Ints, Ints, np.random.Generator]:
        check_count("n_trials", n_trials, least=1, most=MOST_TRIALS)
        rng = generator(seed, "filtered noise")
        return rng.integers(2, size=n_trials), rng.integers(len(self.levels), size=n_trials), rng

    def _trials(self, bands: Floats, pooled: Floats, state: Ints, places: Ints, movies: Any) -> EnergyTrials:
        weights = self.band_weights(
            float(np.median(self.levels[self.levels > 0])) if self.levels.any() else 1.0
        )
        trials = EnergyTrials(
            bands[:, 1],
            versus=bands[:, 0],
            names=self.partition.names,
            state=state,
            level=self.levels[places],
            table=pd.DataFrame({"trial": np.arange(1, len(state) + 1), "energy": self.levels[places]}),
            ideal=BandIdeal(weights, noise=0, labels=(0, 1)),
        )
        trials.stimulus, trials.pooled, trials.movies = self, pooled, movies
        trials.source = {"level": "energy"}
        return trials


def _checked_levels(energy: ArrayLike) -> Floats:
    levels = as_floats(energy, "energy").ravel()
    if not len(levels) or not ((levels >= 0) & (levels <= 1e15)).all():
        raise InputError(f"`energy` is {energy!r}. Give one or more numbers that are not negative.")
    return levels
