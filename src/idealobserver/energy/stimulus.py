"""Trials of filtered Gaussian noise in white noise, shown in one of two intervals."""

from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.seeds import generator
from idealobserver.energy.observers import BandIdeal, EnergyDetector
from idealobserver.energy.signal_in_noise import SignalInNoise, likelihood_weights
from idealobserver.energy.spectrum import AXES, bin_energies, multiplicity
from idealobserver.energy.trials import POOLINGS, EnergyTrials

MOST_PIXELS = 2**29  # 2 GiB of movies, in single precision
MOST_TRIALS = 10_000_000  # 2.4 GB of energies, with 13 bands
_DRAWS_AT_ONCE = 2**17  # bounds the memory of the random energies


class _Design(NamedTuple):
    """Each trial's signal interval, and the index of its level."""

    state: Ints
    level_index: Ints


class FilteredNoise(SignalInNoise):
    """A detection task with two movies of white noise, of which one also holds filtered noise.

    The filtered noise is the signal, and the observer says which movie held it. The state is that interval, 0
    or 1, and ``level`` is the signal's expected energy. The white noise has unit variance. A movie's energy
    is never normalised, because its fluctuations from trial to trial are what reveal the observer's weights.

    Parameters
    ----------
    signal : Filter
        Such as `component`, `planar` or a sum of them.
    energy : float or sequence
        E, the signal's expected sum of squares. With several, each trial takes one.
    shape : (n_frames, n_rows, n_columns)
        The size of each movie, in frames and pixels.
    partition : Partition, optional
        By default the 13 bands about the signal's velocity.

    See Also
    --------
    make : Write the movies to a folder, to show them.
    EnergyDetector, BandObserver : Model observers for this task.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    >>> from idealobserver.energy import component
    >>> task = FilteredNoise(component(), energy=25)
    >>> task.sample(1000)
    <Trials: 1,000 trials, 13 features, with state and versus>
    >>> round(task.ideal.accuracy(task), 6)
    0.888938
    """

    @property
    def ideal(self) -> EnergyDetector:
        """The detector that weighs each bin by s/(1 + s), for its ratio s of signal to noise."""
        return EnergyDetector()

    def sample(self, n_trials: int, *, seed: int = 0) -> EnergyTrials:
        """Draw trials' energies from their exact distribution, without making any movie.

        A conjugate pair's energy is 2(1 + s) times a unit exponential, for its ratio s of signal to noise.
        """
        rng = generator(seed, "filtered noise")
        design = self._draw_design(n_trials, rng)
        n_bands = len(self.partition.names)
        in_band = self.pair_bands[:, None] == np.arange(1, n_bands + 1)  # (pair, band)
        sums = np.zeros((n_trials, 2, n_bands + len(POOLINGS)))
        for index, level in enumerate(self.levels):
            at_level = np.flatnonzero(design.level_index == index)
            ratios = level * self.pair_power
            # One product gives the energy of every band and of both poolings.
            in_noise = 2 * np.column_stack([in_band, likelihood_weights(ratios), self.pair_power])
            in_signal = (1 + ratios[:, None]) * in_noise
            for interval, scales in ((1 - design.state, in_noise), (design.state, in_signal)):
                sums[at_level, interval[at_level]] = _exponential_sums(len(at_level), scales, rng)
        bands = sums[..., :n_bands]
        pooled = sums[..., n_bands:]
        # A band's pairs without signal are all alike, and a sum of unit exponentials is a gamma.
        bands += 2 * rng.standard_gamma(self.n_noise_pairs[1:], bands.shape)
        return self._trials(design, bands, pooled, movies=None)

    def sample_movies(self, n_trials: int, *, seed: int = 0) -> EnergyTrials:
        """Draw trials as movies, and measure their energies. These are other trials than `sample`'s."""
        if 2 * float(n_trials) * prod(self.shape) > MOST_PIXELS:
            raise InputError(
                f"These movies would hold more than {MOST_PIXELS:,} pixels. Make fewer at a time, each "
                "batch with its own seed."
            )
        rng = generator(seed, "filtered noise")
        design = self._draw_design(n_trials, rng)
        movies = np.empty((n_trials, 2, *self.shape), dtype=np.float32)
        bands = np.empty((n_trials, 2, 1 + len(self.partition.names)))  # with the residual first
        pooled = np.empty((n_trials, 2, len(POOLINGS)))
        noise_alone = self._amplitudes(1.0)
        for index, level in enumerate(self.levels):
            ratios = level * self.power
            with_signal = self._amplitudes(1 + ratios)
            poolings = np.stack([likelihood_weights(ratios).ravel(), self.power.ravel()])
            for trial in np.flatnonzero(design.level_index == index):
                for interval in (0, 1):
                    amplitudes = with_signal if interval == design.state[trial] else noise_alone
                    movies[trial, interval] = self._draw_movie(amplitudes, rng)
                energies = bin_energies(movies[trial])
                bands[trial] = self.partition.sums(energies)
                pooled[trial] = energies.reshape(2, -1) @ poolings.T
        trials = self._trials(design, bands[..., 1:], pooled, movies)
        trials.table = trials.table.assign(residual_first=bands[:, 0, 0], residual_second=bands[:, 1, 0])
        return trials

    def signal_movies(self, n_movies: int, *, seed: int = 0) -> Floats:
        """Movies of the signal alone, at the highest energy: shape ``(n_movies, *shape)``."""
        check_count("n_movies", n_movies, least=1, most=MOST_PIXELS // prod(self.shape))
        rng = generator(seed, "signal alone")
        amplitudes = self._amplitudes(self.levels.max() * self.power)
        movies = np.empty((n_movies, *self.shape), dtype=np.float32)
        for movie in movies:
            movie[:] = self._draw_movie(amplitudes, rng)
        return movies

    def _draw_design(self, n_trials: int, rng: np.random.Generator) -> _Design:
        check_count("n_trials", n_trials, least=1, most=MOST_TRIALS)
        state = rng.integers(2, size=n_trials)
        level_index = rng.integers(len(self.levels), size=n_trials)
        return _Design(state, level_index)

    def _amplitudes(self, variances: Floats | float) -> Floats:
        """The standard deviation of the real and of the imaginary part of each bin.

        Each part has half of the bin's variance. A column that holds its own conjugates needs twice that,
        since the inverse transform keeps only its symmetric half.
        """
        amplitudes: Floats = np.sqrt(variances / multiplicity(self.shape)).astype(np.float32)
        return amplitudes

    def _draw_movie(self, amplitudes: Floats, rng: np.random.Generator) -> Floats:
        real_and_imaginary = rng.standard_normal((*self.power.shape, 2), np.float32)
        spectrum = real_and_imaginary.view(np.complex64)[..., 0]
        spectrum *= amplitudes
        movie: Floats = fft.irfftn(spectrum, self.shape, axes=AXES, norm="ortho", overwrite_x=True)
        return movie

    def _trials(self, design: _Design, bands: Floats, pooled: Floats, movies: Floats | None) -> EnergyTrials:
        levels = self.levels[design.level_index]
        trials = EnergyTrials(
            bands[:, 1],
            versus=bands[:, 0],
            names=self.partition.names,
            state=design.state,
            level=levels,
            table=pd.DataFrame({"trial": np.arange(1, len(levels) + 1), "energy": levels}),
            ideal=self._band_ideal(),
        )
        trials.stimulus = self
        trials.pooled = pooled
        trials.movies = movies
        trials.source = {"level": "energy"}
        return trials

    def _band_ideal(self) -> BandIdeal:
        """One set of weights has to serve all the levels, so it is that of the median one."""
        with_signal = self.levels[self.levels > 0]
        typical_level = float(np.median(with_signal)) if len(with_signal) else 1.0
        return BandIdeal(self.band_weights(typical_level), noise=0, labels=(0, 1))


def _exponential_sums(n_trials: int, scales: Floats, rng: np.random.Generator) -> Floats:
    """Weighted sums of unit exponentials: (n_trials, n_sums), from scales of shape (n_pairs, n_sums)."""
    n_pairs, n_sums = scales.shape
    scales = scales.astype(np.float32)
    sums = np.empty((n_trials, n_sums), dtype=np.float32)
    for rows in blocks(n_trials, _DRAWS_AT_ONCE // n_pairs):
        sums[rows] = rng.standard_exponential((rows.stop - rows.start, n_pairs), np.float32) @ scales
    return sums
