"""Stored dots filtered a batch at a time, with each trial's energy summed in bins of time."""

from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.dots.energies.filters import Filters, movie_batches
from idealobserver.dots.energies.showings import Showings
from idealobserver.dots.reading import Recording

# More columns than this could not be fitted, and mean that times were given in another unit.
_MOST_BINS = 1000
# In bins. A frame that starts exactly where a bin does belongs to it.
_ROUNDING = 1e-9
# Few screens reach this many degrees from their centre, and nearly every aperture reaches this many pixels.
_FARTHEST_DEG = 60


class Energies(NamedTuple):
    """The energy of every showing.

    Attributes
    ----------
    courses : array, shape (n_trials, n_intervals, n_frames + n_tail)
    bins : array, shape (n_trials, n_intervals, n_bins.max())
        NaN beyond a trial's own bins.
    n_bins, seconds : array, shape (n_trials,)
        Each trial's number of bins, and for how long its dots were counted.
    """

    courses: Floats
    bins: Floats
    n_bins: Ints
    seconds: Floats


class TimeBins:
    """Bins of ``width`` seconds, which count from each showing's onset or back from its end."""

    def __init__(
        self, recording: Recording, showings: Showings, filters: Filters, width: float, align: str
    ) -> None:
        self.recording = recording
        self.showings = showings
        self.filters = filters
        self.from_end = align == "end"
        self.frames_per_bin = width * filters.frame_rate
        if not 1 - _ROUNDING <= self.frames_per_bin < np.inf:
            raise InputError(
                f"{option('bin')} is {width:g} s. Give at least one frame, {1 / filters.frame_rate:.3g} s."
            )

        most_frames = recording.shape[2]
        if showings.seconds is not None and self.from_end:
            most_frames = self._n_frames(showings.seconds.max())
        self.most_bins = int(self._n_bins(most_frames))
        if self.most_bins > _MOST_BINS:
            raise InputError(
                f"The longest trial would have {self.most_bins:,} bins, and the limit is {_MOST_BINS:,}. "
                f"Give a longer {option('bin')}, and times in seconds."
            )

    def measure(self, jobs: Jobs) -> Energies:
        """Filter every showing."""
        n_trials = len(self.showings.indices)
        n_intervals, n_stored = self.recording.shape[1:3]
        courses = np.empty((n_trials, n_intervals, n_stored + self.filters.n_tail), np.float32)
        bins = np.empty((n_trials, n_intervals, self.most_bins))
        n_frames = np.empty(n_trials, dtype=int)
        batches = movie_batches(n_trials, self.recording.shape[1:], self.filters)
        measured = run_each(self._measure_batch, batches, jobs=jobs, description="Filtering")
        for batch, found in zip(batches, measured, strict=True):
            courses[batch], bins[batch], n_frames[batch] = found

        n_bins = self._n_bins(n_frames)
        is_reached = np.arange(self.most_bins) < n_bins[:, None, None]
        bins = np.where(is_reached, bins, np.nan)[..., : n_bins.max()]
        seconds = np.minimum(n_frames, n_stored) / self.filters.frame_rate
        return Energies(courses, bins, n_bins, seconds)

    def _measure_batch(self, batch: slice) -> tuple[Floats, Floats, Ints]:
        """Time courses and bins, each by trial and interval; and each trial's frames up to its end."""
        positions = self.recording.positions(self.showings.indices[batch])
        self._check_units(positions)
        n_trials, n_intervals, n_stored = positions.shape[:3]
        frames = np.arange(n_stored)
        # Shorter recordings are padded with frames that hold no dot.
        has_dots = np.isfinite(positions[..., 0]).any(axis=(1, 3))
        n_frames = np.max(np.where(has_dots, frames + 1, 1), axis=1)
        if self.showings.seconds is not None:
            until = self._n_frames(self.showings.seconds[batch])
            # A response may come after the last frame, and bins that count back from it then start empty.
            n_frames = until if self.from_end else np.minimum(until, n_frames)

        is_counted = frames < n_frames[:, None]
        sums = self.filters.pair_sums(positions.reshape(-1, *positions.shape[2:]))
        sums *= np.repeat(is_counted, n_intervals, axis=0)[..., None]
        whole = self.filters.whole_energies(sums).reshape(n_trials, n_intervals, n_stored)
        courses = self.filters.time_courses(sums).reshape(n_trials, n_intervals, -1)
        return courses.astype(np.float32), self._binned(whole, n_frames), n_frames

    def _binned(self, energies: Floats, n_frames: Ints) -> Floats:
        """Sum energies of shape (trial, interval, frame), which are 0 after a trial's end, into time bins."""
        n_trials, n_intervals, n_stored = energies.shape
        frames = np.arange(n_stored)
        elapsed = n_frames[:, None] - 1 - frames if self.from_end else frames
        elapsed = np.where(frames < n_frames[:, None], elapsed, 0)
        bin_of_frame = self._n_bins(elapsed + 1) - 1  # (trial, frame)

        # Each movie gets its own stretch of one long row of bins, so that one call sums them all.
        n_movies = n_trials * n_intervals
        first_bins = self.most_bins * np.arange(n_movies).reshape(n_trials, n_intervals, 1)
        indices = first_bins + bin_of_frame[:, None]
        totals = np.bincount(indices.ravel(), energies.ravel(), self.most_bins * n_movies)
        return totals.reshape(n_trials, n_intervals, self.most_bins).astype(float)

    def _check_units(self, positions: Floats) -> None:
        if self.recording.stimulus is not None or self.recording.pixels_per_degree is not None:
            return
        if (np.abs(positions) > _FARTHEST_DEG).any():
            raise InputError(
                f"The positions reach {np.nanmax(np.abs(positions)):.4g}, so they seem to be pixels. Give "
                f"{option('pixels_per_degree')}, which is 1 if they are degrees."
            )

    def _n_bins(self, n_frames: Any) -> Any:
        """How many bins so many frames reach into."""
        return np.floor((n_frames - 1) / self.frames_per_bin + _ROUNDING).astype(int) + 1

    def _n_frames(self, seconds: Any) -> Any:
        """The nearest whole number of frames, and at least one."""
        return np.maximum(np.rint(seconds * self.filters.frame_rate), 1).astype(int)
