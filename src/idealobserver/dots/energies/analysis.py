"""Each trial's motion energy in bins of time: the table from which `credit` finds a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import matching
from idealobserver.core.errors import IdealObserverWarning, InputError, check_choice
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import dropped_table, trials_line
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.dots.energies.filters import Filters, movie_batches
from idealobserver.dots.energies.showings import Showings, read_showings, signal_column, suited_filters
from idealobserver.dots.reading import Recording, read_recording
from idealobserver.dots.stimulus.display import Task
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.io.credit_columns import credit_hint, interval_columns
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# More columns than this could not be fitted, and mean that times were given in another unit.
MOST_BINS = 1000
# In bins. A frame that starts exactly where a bin does belongs to it.
_ROUNDING = 1e-9
# Few screens reach this many degrees from their centre, and nearly every aperture reaches this many pixels.
_FARTHEST_DEG = 60
# In standard errors: how far energy must go with the signal to follow it, and against it to oppose it.
_WITH_SIGNAL = 2
_AGAINST_SIGNAL = -3
# Energy is sure to follow a signal on this many trials whose root sum of squares, in coherence × seconds, is
# this large: as for 50 trials of 0.5 s at a coherence of 0.28.
_FEWEST_WITH_SIGNAL = 50
_PLAIN_SIGNAL = 1.0


def energy(
    source: Source | DotTrials,
    *,
    frame_rate: float | None = None,
    speed: float | None = None,
    interleave: int | None = None,
    direction_deg: float | None = None,
    task: Task | None = None,
    filter_size: Sequence[float] | None = None,
    pixels_per_degree: float | None = None,
    table: Source | None = None,
    derive: Derive = None,
    where: Where = None,
    until: str | None = None,
    bin: float = 0.1,
    align: Literal["onset", "end"] = "onset",
    jobs: Jobs = None,
) -> Result:
    """Turn dots' positions into a table of motion energy over time, from which `credit` finds a kernel.

    The kernel says how much the motion at each moment of a trial weighed in the observer's choice. The energy
    of each pair of dots is counted whole in the time bin of its later dot, so the filters' delay does not
    blur the kernel.

    Parameters
    ----------
    source : path, DataFrame or DotTrials
        As for `read_dots`. A folder from `make` knows the next five settings.
    frame_rate, speed : float
        Frames per second, and the signal dots' speed in degrees per second.
    interleave : int, optional
        The number of independent sets of dots that took turns, frame by frame.
    direction_deg : float, optional
        The direction that counts as positive. By default the stimulus's; or the one axis of the table's
        ``direction_deg``, taken from 0 to under 180°; or else rightwards.
    task : str, optional
        Only ``"yes-no"`` needs to be given. The ``state`` that sorts first then means no motion, and not
        motion in the opposite direction.
    filter_size : (a, b), optional
        As in `motion_energy`. By default the published size, or a larger one that suits the speed.
    pixels_per_degree, table, derive, where : optional
        As in `read_dots`. The table must name every trial, and its columns are kept.
    until : str, optional
        The column of ``table`` that says how many seconds of each trial to use, such as its duration or
        reaction time.
    bin : float
        The width of a time bin, in seconds.
    align : {"onset", "end"}
        Whether bin 1 is a trial's first or its last.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the table ``energy``, and the array ``energy`` of time courses, as from `motion_energy`.

    See Also
    --------
    motion_energy : The energy at every frame, as an array.
    idealobserver.credit : Find the kernel from this table and the choices.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - Kiani, Hanks and Shadlen (2008), for the filters' constants.

    Examples
    --------
    >>> from idealobserver.dots import RandomDots
    >>> trials = RandomDots(20, 0.8, task="direction", speed=5, duration=0.3).sample(4)
    >>> table = energy(trials).tables["energy"]
    >>> table.filter(regex="energy|n_bins|signal").columns.tolist()
    ['energy_1', 'energy_2', 'energy_3', 'n_bins', 'signal']
    >>> bool((np.sign(table["energy_2"]) == np.sign(table["signal"])).all())
    True
    """
    check_choice("align", align, ("onset", "end"))
    if task is not None:
        check_choice("task", task, get_args(Task))
    recording = read_recording(source, pixels_per_degree=pixels_per_degree)
    showings = read_showings(recording, table, derive, where, until)
    filters = suited_filters(
        recording.stimulus, showings.table, frame_rate, speed, interleave, direction_deg, filter_size
    )
    if not 1 - _ROUNDING <= bin * filters.frame_rate < np.inf:
        raise InputError(
            f"{option('bin')} is {bin:g} s. Give at least one frame, {1 / filters.frame_rate:.3g} s."
        )
    measure = _Measure(recording, showings, filters, bin * filters.frame_rate, align)
    n_bins = measure.most_bins()

    batches = movie_batches(len(showings.indices), recording.shape[1:], filters)
    n_trials = len(showings.indices)
    n_intervals, n_stored = recording.shape[1:3]
    n_tail = len(filters.responses) - 1  # the frames for which the filters go on responding
    courses = np.empty((n_trials, n_intervals, n_stored + n_tail), np.float32)
    bins = np.empty((n_trials, n_intervals, n_bins))
    n_frames = np.empty(n_trials, dtype=int)
    measured = run_each(measure, batches, jobs=jobs, description="Filtering")
    for part, found in zip(batches, measured, strict=True):
        courses[part], bins[part], n_frames[part] = found

    counts = measure.n_bins(n_frames)
    bins = np.where(np.arange(n_bins) < counts[:, None, None], bins, np.nan)[..., : counts.max()]
    names = [f"energy_{number + 1}" for number in range(bins.shape[2])]
    seconds = np.minimum(n_frames, n_stored) / filters.frame_rate
    signal, signal_notes = signal_column(showings.table, recording, task, filters.direction_deg, seconds)
    columns = pd.DataFrame(interval_columns(names, bins) | {"n_bins": counts} | signal)
    if taken := [name for name in columns if matching(str(name), list(map(str, showings.table.columns)))]:
        raise InputError(
            f"The responses already have {listing(taken, most=3)}, which would be written. Rename that."
        )

    tables = {
        "energy": pd.concat([showings.table, columns], axis=1),
        "dropped": dropped_table(showings.dropped),
    }
    settings = {**showings.source, "frame_rate": filters.frame_rate, "filter_size": list(filters.size)}
    settings |= {"direction_deg": filters.direction_deg, "until": until, "bin": bin, "align": align, "by": []}
    further = {"count": "n_bins"}
    if signal:
        further["control"] = "signal"
    a, b = filters.size
    summary = [
        f"Found the motion energy towards {filters.direction_deg:g}° in up to {counted(len(names), 'bin')} "
        f"of {bin:g} s from each trial's {align}, with filters of {a:.3g}° by {b:.3g}°.",
        trials_line(len(counts), tables["dropped"]),
        *showings.notes,
        *signal_notes,
        f"{credit_hint('energy', names, n_intervals, further)} Add the choices with {option('response')}.",
    ]
    arrays = {"energy": courses[:, 0] if courses.shape[1] == 1 else courses}
    warnings = Findings({}, _signal_warnings(bins, signal["signal"]) if signal else []).warn()
    return Result("dots_energy", "\n".join(summary), tables, arrays, warnings=warnings, settings=settings)


def _signal_warnings(bins: Floats, signal: Floats) -> list[IdealObserverWarning]:
    """A warning if the energy, (trial, interval, bin), does not go the way of the signal."""
    totals = np.nansum(bins, axis=2)
    net = totals[:, 1] - totals[:, 0] if totals.shape[1] == 2 else totals[:, 0]
    signal = np.nan_to_num(signal)
    products = net * signal
    # The standard error is that of signs which are drawn at random.
    z = products.sum() / np.linalg.norm(products) if products.any() else 0.0
    is_plain = np.count_nonzero(signal) >= _FEWEST_WITH_SIGNAL and np.linalg.norm(signal) >= _PLAIN_SIGNAL
    if z < _AGAINST_SIGNAL:
        text = (
            "The energy opposes the signal. Check that y runs upwards and directions anticlockwise, that a "
            f"positive coherence means {option('direction_deg')}, and that the filters suit the speed."
        )
    elif is_plain and z < _WITH_SIGNAL:
        text = (
            f"The energy does not follow the signal. Check {option('direction_deg')}, the units of positions "
            "and speed, and that the responses name the right trials."
        )
    else:
        return []
    return [IdealObserverWarning(text)]


@dataclass(frozen=True)
class _Measure:
    """The work on a batch of showings."""

    recording: Recording
    showings: Showings
    filters: Filters
    frames_per_bin: float
    align: str

    def __call__(self, part: slice) -> tuple[Floats, Floats, Ints]:
        """Time courses and bins, each by trial and interval; and each trial's frames up to its end."""
        positions = self.recording.positions(self.showings.indices[part])
        self._check_units(positions)
        n_trials, n_intervals, n_stored = positions.shape[:3]
        frames = np.arange(n_stored)
        # Shorter recordings are padded with frames that hold no dot.
        has_dots = np.isfinite(positions[..., 0]).any(axis=(1, 3))
        n_frames = np.max(np.where(has_dots, frames + 1, 1), axis=1)
        if self.showings.seconds is not None:
            until = self._frames(self.showings.seconds[part])
            # A response may come after the last frame, and bins that count back from it then start empty.
            n_frames = until if self.align == "end" else np.minimum(until, n_frames)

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
        elapsed = n_frames[:, None] - 1 - frames if self.align == "end" else frames
        elapsed = np.where(frames < n_frames[:, None], elapsed, 0)
        bin_of_frame = self.n_bins(elapsed + 1) - 1  # (trial, frame)

        # Each movie gets its own stretch of one long row of bins, so that one call sums them all.
        n_bins = self.most_bins()
        n_movies = n_trials * n_intervals
        first_bins = n_bins * np.arange(n_movies).reshape(n_trials, n_intervals, 1)
        indices = first_bins + bin_of_frame[:, None]
        totals = np.bincount(indices.ravel(), energies.ravel(), n_bins * n_movies)
        return totals.reshape(n_trials, n_intervals, n_bins).astype(float)

    def _check_units(self, positions: Floats) -> None:
        if self.recording.stimulus is not None or self.recording.pixels_per_degree is not None:
            return
        if (np.abs(positions) > _FARTHEST_DEG).any():
            raise InputError(
                f"The positions reach {np.nanmax(np.abs(positions)):.4g}, so they seem to be pixels. Give "
                f"{option('pixels_per_degree')}, which is 1 if they are degrees."
            )

    def n_bins(self, n_frames: Any) -> Any:
        """How many bins so many frames reach into."""
        return np.floor((n_frames - 1) / self.frames_per_bin + _ROUNDING).astype(int) + 1

    def most_bins(self) -> int:
        """The number of bins in the longest trial."""
        n_frames = self.recording.shape[2]
        if self.showings.seconds is not None and self.align == "end":
            n_frames = self._frames(self.showings.longest)
        n_bins = int(self.n_bins(n_frames))
        if n_bins > MOST_BINS:
            raise InputError(
                f"The longest trial would have {n_bins:,} bins, and the limit is {MOST_BINS:,}. "
                f"Give a longer {option('bin')}, and times in seconds."
            )
        return n_bins

    def _frames(self, seconds: Any) -> Any:
        return np.maximum(np.rint(seconds * self.filters.frame_rate), 1).astype(int)
