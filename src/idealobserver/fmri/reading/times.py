"""When each volume was taken, and whether the events fit those times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.fmri.reading.runs import Run

_GIVEN = "as given"
_SIDECAR = "in the sidecar"
_HEADER = "in the header"
# A repetition time outside this range of seconds is probably in another unit.
_PLAUSIBLE_TR = (0.05, 30.0)
# Events do not fit a run if more than this share begin after its end, or all end in its first fifth.
_MOST_LATE_EVENTS = 0.1
_LEAST_SPAN = 0.2
# No run that was cut short explains events that last this many times as long as the longest scan.
_MOST_SPAN = 20


class Clock(NamedTuple):
    """A run's times in seconds, their spacing if that is even, and where they were found."""

    times: Floats
    tr: float | None
    origin: str

    @property
    def step(self) -> float:
        """The seconds that a volume usually takes."""
        return self.tr or float(np.median(np.diff(self.times)))

    @property
    def end(self) -> float:
        """When the last volume is over."""
        return float(self.times[-1]) + self.step


def stated_tr(run: Run) -> tuple[float | None, str]:
    """The repetition time that was given, or else the sidecar's, or else the header's; and which it is."""
    if run.tr is not None:
        return run.tr, _GIVEN
    if "RepetitionTime" in run.sidecar:
        return float(_seconds(run, "RepetitionTime", ())), _SIDECAR
    return run.series.repetition_time, _HEADER


def clock(run: Run, start: float | None) -> Clock:
    """The times of a run's volumes. ``start`` takes the place of the sidecar's ``StartTime``."""
    series = run.series
    if start is None:  # fMRIPrep's is the moment within each volume to which it moved the slices
        start = float(_seconds(run, "StartTime", ())) if "StartTime" in run.sidecar else 0.0
    if run.tr is None and "VolumeTiming" in run.sidecar and series.n_volumes > 1:
        found = Clock(start + _seconds(run, "VolumeTiming", (series.n_volumes,)), None, _SIDECAR)
        if (np.diff(found.times) <= 0).any():
            raise InputError(f"The `VolumeTiming` of {series.name} does not rise. Correct its sidecar.")
    else:
        tr, origin = stated_tr(run)
        if tr is None:
            raise InputError(
                f"Neither the header of {series.name} nor a JSON file beside it has a repetition time. "
                f"Give it in seconds with {option('tr')}."
            )
        found = Clock(start + tr * np.arange(series.n_volumes), tr, origin)
    shortest, longest = _PLAUSIBLE_TR
    if found.tr == 0 or not shortest <= found.step <= longest:
        raise InputError(
            f"The repetition time of {series.name} is {found.step:g} seconds {found.origin}, which cannot "
            f"be right. Give the true one, in seconds, with {option('tr')}."
        )
    return found


def _seconds(run: Run, key: str, shape: tuple[int, ...]) -> Floats:
    """A sidecar's number, or its list of one per volume."""
    try:
        seconds = np.array(run.sidecar[key], dtype=float)
    except (TypeError, ValueError):
        seconds = np.array(np.nan)
    if seconds.shape != shape or not np.isfinite(seconds).all():
        needed = f"one time for each of its {shape[0]:,} volumes" if shape else "a number of seconds"
        raise InputError(f"In the sidecar of {run.series.name}, `{key}` must be {needed}. Correct it.")
    return seconds


def described(clocks: Sequence[Clock]) -> str:
    """The runs' timing, in a phrase."""
    phrases = []
    for origin in (_GIVEN, _SIDECAR, _HEADER):
        trs = sorted({each.tr for each in clocks if each.tr and each.origin == origin})
        if trs:
            phrases.append(f"repetition time {listing((f'{tr:g}' for tr in trs), quote='')} s {origin}")
    if any(each.tr is None for each in clocks):
        phrases.append("times from `VolumeTiming`")
    starts = sorted({each.times[0] for each in clocks})
    if any(starts):
        phrases.append(f"first volume at {listing((f'{start:g}' for start in starts), quote='')} s")
    return "; ".join(phrases)


def check_fit(events: Sequence[pd.DataFrame], runs: Sequence[Run], clocks: Sequence[Clock]) -> list[str]:
    """Refuse events that do not span their runs, as when a unit or the TR is wrong. Note short runs."""
    longest = max(each.end for each in clocks)
    short = []
    misfits = []
    for own, run, times in zip(events, runs, clocks, strict=True):
        last = (own["onset"] + own["duration"]).max()
        misfit = InputError(
            f"{run.series.name} lasts {times.end:g} s ({run.series.n_volumes} volumes, "
            f"{described([times])}), but its events end at {last:g} s. Check that onsets and durations "
            "are in seconds and that they belong to this run, and give the repetition time with "
            f"{option('tr')}."
        )
        too_brief = last < _LEAST_SPAN * times.end
        too_long = last > _MOST_SPAN * longest or own["duration"].median() > longest
        if too_brief or too_long:
            raise misfit
        ends_late = last > times.end + times.step
        many_late = (own["onset"] >= times.end).mean() > _MOST_LATE_EVENTS
        if many_late or (ends_late and times.origin == _HEADER):
            misfits.append(misfit)
        if many_late or ends_late:
            short.append(run.series.name)
    if len(misfits) > len(runs) / 2:
        raise misfits[0]
    if short:
        return [f"The events go on after the end of {listing(short, quote='', most=3)}."]
    return []
