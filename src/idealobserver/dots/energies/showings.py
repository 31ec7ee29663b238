"""What is known of each showing of the dots: its row of responses, its end, its signal and its speed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.options import option
from idealobserver.core.trials import Trials, empty_cell
from idealobserver.core.wording import counted, listing
from idealobserver.dots.energies.filters import Filters, size_for
from idealobserver.dots.reading import Recording, presentations
from idealobserver.dots.signals import motion_axis, signal_signs
from idealobserver.dots.stimulus.display import Display, Task
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.features import as_numbers, numbers
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# A median time of more than this many seconds is in milliseconds.
_LONGEST_MEDIAN_SECONDS = 30
_INDEX, _SECONDS = range(2)


@dataclass(frozen=True)
class Showings:
    """A row for each time that stored dots were shown.

    Attributes
    ----------
    indices : array
        The index of the stored trial that each row showed.
    seconds : array or None
        How long each showing counts, if a column says so.
    dropped : Index
        The reason for each row that was left out.
    """

    table: pd.DataFrame
    indices: Ints
    seconds: Floats | None
    dropped: "pd.Index[Any]"
    notes: tuple[str, ...]
    source: dict[str, Any]


def read_showings(
    recording: Recording, table: Source | None, derive: Derive, where: Where, until: str | None
) -> Showings:
    """The rows of a table of responses. Without one, each stored trial was shown once."""
    if table is None:
        table = recording.table
    rows, indices, conditions = presentations(recording, table, response=None, derive=derive, where=where)
    unnamed = np.setdiff1d(np.arange(len(recording.table)), indices)
    if len(unnamed):
        raise InputError(
            f"{rows.table.name} has no row for {counted(len(unnamed), 'trial')} of the positions: "
            f"{listing(recording.table['trial'].iloc[unnamed], most=4)}. Number both alike, and give a trial "
            "without a response a row too."
        )
    seconds: Floats = np.ones(len(indices))
    if until is not None:
        cells = Table(conditions, rows.table.name, unclear=rows.table.unclear)
        until = cells.find(until, "until")
        seconds = numbers(cells, until, rows.wanted)
    # `Trials` counts the rows that are dropped, and as its features these two stay aligned with the rest.
    kept = rows.finished(Trials(np.column_stack([indices, seconds]), table=conditions))
    kept = kept.drop(kept.features[:, _INDEX] < 0, empty_cell("trial"))
    kept = kept.drop(~np.isfinite(kept.features[:, _SECONDS]), empty_cell(str(until)))
    kept = kept.drop(kept.features[:, _SECONDS] <= 0, f"{until} not above zero")
    if not len(kept):
        raise InputError(
            f"No trial is left: {listing(kept.dropped.index.unique(), quote='')}. Check {option('until')}."
        )
    seconds = kept.features[:, _SECONDS]
    median = np.median(seconds)
    if median > _LONGEST_MEDIAN_SECONDS:
        raise InputError(f"The median of `{until}` is {median:g}. Give {option('until')} in seconds.")
    return Showings(
        kept.table,
        kept.features[:, _INDEX].astype(int),
        None if until is None else seconds,
        kept.dropped.index,
        notes=(*recording.notes, *kept.notes),
        source={"table": recording.file, "responses": rows.table.file, **rows.asked},
    )


def suited_filters(
    stimulus: Display | None,
    table: pd.DataFrame,
    frame_rate: float | None,
    speed: float | None,
    interleave: int | None,
    direction_deg: float | None,
    filter_size: Sequence[float] | None,
) -> Filters:
    """The filters for the user's settings, or else for the stimulus's own, or for the trials' axis."""
    if stimulus is not None:
        if stimulus.pattern != "translation":
            raise InputError(
                f"Summed over space, {stimulus.pattern} has no energy in one direction. "
                "Give dots that translate."
            )
        other_rate = frame_rate not in (None, stimulus.frame_rate)
        other_sets = interleave not in (None, stimulus.interleave)
        if other_rate or other_sets or speed:
            raise InputError("These dots know their stimulus. Leave out its frame rate, speed and sets.")
        frame_rate = stimulus.frame_rate
        interleave = stimulus.interleave
        speed = float(stimulus.lengths.max()) * frame_rate / interleave
        if direction_deg is None:
            # Of two directions, that of state 1 is taken, so that positive weights favour it.
            state = 1 if len(stimulus.directions) == 2 else 0
            direction_deg = float(stimulus.directions[state])
    if direction_deg is None:
        direction_deg = motion_axis(table)
    lacking = []
    if frame_rate is None:
        lacking.append(option("frame_rate"))
    if speed is None and filter_size is None:
        lacking.append(option("speed"))
    if lacking:
        raise InputError(
            f"Recorded positions need {listing(lacking, quote='')}: the filters work in seconds, and must be "
            "large enough for the dots' step."
        )
    assert frame_rate is not None
    if filter_size is None:
        if interleave is None:
            interleave = 1
        check_count("interleave", interleave, least=1)
        if speed is None or not 0 < speed < np.inf:
            raise InputError(f"{option('speed')} is {speed}. Give a positive number of degrees per second.")
        step_seconds = interleave / frame_rate if frame_rate else 0  # a rate of 0 is refused below
        filter_size = size_for(speed, step_seconds)
    return Filters.of(frame_rate, filter_size, direction_deg)


def signal_column(
    table: pd.DataFrame, recording: Recording, task: Task | None, direction_deg: float, seconds: Floats
) -> tuple[dict[str, Floats], list[str]]:
    """``signal``, the signed coherence times the seconds shown; or a note of what it would need."""
    sheets = None
    if recording.stimulus is not None:
        task = recording.stimulus.task
        sheets = recording.stimulus.sheets
    if recording.shape[1] == 2:
        task = "2afc"
    signs = signal_signs(table, task or "direction", direction_deg, sheets)
    if "coherence" in table and signs is not None:
        coherence = np.abs(as_numbers(table["coherence"]))
        # A trial without coherence need not have a direction. Adding zero turns −0 into 0.
        return {"signal": np.where(coherence == 0, 0, signs * coherence * seconds) + 0.0}, []
    note = (
        "Without `signal`, a kernel also holds what the signal does by any other route. To get it, give the "
        "responses a `coherence` that is signed, or one with `direction_deg` or a `state` of two values."
    )
    return {}, [note]
