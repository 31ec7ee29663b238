"""From events to labelled volumes: recognising a block design, and placing its blocks in time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.io.images import Series

_LONGEST_PAUSE = 4.0
_SHORTEST_BLOCK = 8.0
_PLAUSIBLE_TR = (0.05, 30.0)


def repetition_time(series: Series, given: float | None) -> float:
    """Seconds between volumes: those given, or else the header's."""
    tr = series.repetition_time if given is None else given
    if tr is None:
        raise InputError(
            f"The header of {series.name} has no repetition time. Give it in seconds with `--tr`."
        )
    if not _PLAUSIBLE_TR[0] <= tr <= _PLAUSIBLE_TR[1]:
        origin = "in its header" if given is None else "as given"
        raise InputError(
            f"The repetition time of {series.name} is {tr:g} seconds {origin}, which cannot be right. "
            "Give the true one, in seconds, with `--tr`."
        )
    return tr


def check_fits(events: pd.DataFrame, series: Series, tr: float) -> None:
    """Refuse events that plainly belong to a longer run, as they do if a unit or the TR is wrong."""
    length = series.n_volumes * tr
    if (events["onset"] >= length).mean() > 0.1:
        raise InputError(
            f"{series.name} lasts {length:g} s ({series.n_volumes} volumes at a repetition time of "
            f"{tr:g} s), but its events go on until {events['onset'].max():g} s. Check that onsets are "
            "in seconds, that the files are in the same order, and the repetition time (`--tr`)."
        )


def merged(events: pd.DataFrame) -> pd.DataFrame:
    """Join consecutive labelled events of one label and task that follow each other closely."""
    events = events.dropna()
    ends, kind = events["onset"] + events["duration"], events.drop(columns=["onset", "duration"])
    starts_block = (kind != kind.shift()).any(axis=1) | (events["onset"] - ends.shift() > _LONGEST_PAUSE)
    found = events[starts_block].reset_index(drop=True)
    return found.assign(duration=ends.groupby(starts_block.cumsum()).max().to_numpy() - found["onset"])


def is_block_design(runs: Sequence[pd.DataFrame]) -> bool:
    """Whether most stretches of one label last for several volumes. Random orders give half at the most."""
    durations = np.concatenate([merged(events)["duration"] for events in runs])
    return bool(len(durations) and np.mean(durations >= _SHORTEST_BLOCK) >= 0.75)


def covering_block(found: pd.DataFrame, times: Floats) -> Ints:
    """For each time, the row of the block that covers it: −1 for none, and −2 for more than one."""
    since = times[:, None] - found["onset"].to_numpy() + 1e-6
    inside = (since >= 0) & (since < found["duration"].to_numpy())
    number = inside.sum(axis=1)
    return np.where(number == 1, inside @ np.arange(len(found)), -1 - (number > 1))
