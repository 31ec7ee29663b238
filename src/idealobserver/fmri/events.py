"""From events to labelled volumes: recognising a block design, and placing its blocks in time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.io.images import Series

_LONGEST_PAUSE = 4.0
_SHORTEST_BLOCK = 8.0
# Blocks that follow each other directly may overlap by this many seconds.
_SLACK = 0.5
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
    """Refuse events that plainly do not span this run, as happens if a unit or the TR is wrong."""
    length, last = series.n_volumes * tr, (events["onset"] + events["duration"]).max()
    if (
        (events["onset"] >= length).mean() > 0.1
        or last < 0.2 * length
        or events["duration"].median() > length
    ):
        raise InputError(
            f"{series.name} lasts {length:g} s ({series.n_volumes} volumes at a repetition time of "
            f"{tr:g} s), but its events end at {last:g} s. Check that onsets and durations are in "
            "seconds, that the files are in the same order, and the repetition time (`--tr`)."
        )


def merged(events: pd.DataFrame) -> pd.DataFrame:
    """Join the events of one label and task that follow each other closely, whatever lies between them."""
    events = events.dropna()
    kinds = [events[name] for name in ("label", "task") if name in events]
    ends = events["onset"] + events["duration"]
    starts_block = ~(events["onset"] - ends.groupby(kinds).shift() <= _LONGEST_PAUSE)
    block_ends = ends.groupby([*kinds, starts_block.groupby(kinds).cumsum()]).transform("max")
    return events.assign(duration=block_ends - events["onset"])[starts_block].reset_index(drop=True)


def block_labels(runs: Sequence[pd.DataFrame], *, any_length: bool = False) -> list[Any]:
    """The labels whose events form blocks: they last several volumes, and lie outside each other's.

    Responses and fixations that are logged among a block's stimuli, and cues before it, are left out. In a
    random order, at most half of a label's stretches are long.
    """
    spans = pd.concat([merged(events).assign(run=run) for run, events in enumerate(runs)])
    labels, n_spans = list(dict.fromkeys(spans["label"])), spans["label"].value_counts()
    clashes: Counter[tuple[Any, Any]] = Counter()
    for _, run in spans.groupby("run"):
        starts, ends, names = (
            run["onset"].to_numpy(),
            (run["onset"] + run["duration"]).to_numpy(),
            run["label"].tolist(),
        )
        inside = (starts[:, None] >= starts) & (starts[:, None] < ends - _SLACK)
        clashes.update((names[one], names[other]) for one, other in np.argwhere(inside | inside.T))

    def rivals(label: Any) -> int:
        others = (other for other in labels if other != label)
        return sum(clashes[label, other] > 0.3 * min(n_spans[label], n_spans[other]) for other in others)

    while labels and rivals(worst := max(labels, key=lambda label: (rivals(label), n_spans[label]))):
        labels.remove(worst)
    long_share = (spans["duration"] >= _SHORTEST_BLOCK).groupby(spans["label"]).mean()
    return [label for label in labels if any_length or long_share[label] >= 0.75]


def covering_block(found: pd.DataFrame, times: Floats) -> Ints:
    """For each time, the row of the block that covers it: −1 for none, and −2 for more than one."""
    since = times[:, None] - found["onset"].to_numpy() + 1e-6
    inside = (since >= 0) & (since < found["duration"].to_numpy())
    number = inside.sum(axis=1)
    return np.where(number == 1, inside @ np.arange(len(found)), -1 - (number > 1))
