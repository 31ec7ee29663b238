"""From events to labelled volumes: recognising a block design, and placing its blocks in time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.fmri.layout import MOST_CONDITIONS, consecutive_blocks, looks_blocked
from idealobserver.io.media.images import Series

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
    is_long = (spans["duration"] >= _SHORTEST_BLOCK).groupby(spans["label"]).mean() >= 0.75
    labels = [label for label in dict.fromkeys(spans["label"]) if any_length or is_long[label]]
    n_spans = spans["label"].value_counts()
    starts_within: Counter[tuple[Any, Any]] = Counter()
    for _, run in spans.groupby("run"):
        starts, ends = run["onset"].to_numpy(), (run["onset"] + run["duration"]).to_numpy()
        names = run["label"].tolist()
        inside = (starts[:, None] >= starts) & (starts[:, None] < ends - _SLACK)
        starts_within.update((names[one], names[other]) for one, other in np.argwhere(inside))

    def intrusion(label: Any) -> tuple[bool, bool, int, int]:
        """Of labels that overlap, the brief one goes first, then the one with most rivals, then the later."""
        rivals = [
            other
            for other in labels
            if other != label
            and starts_within[label, other] + starts_within[other, label]
            > 0.3 * min(n_spans[label], n_spans[other])
        ]
        return (
            bool(rivals),
            not is_long[label],
            len(rivals),
            sum(starts_within[label, other] for other in rivals),
        )

    while labels and intrusion(worst := max(labels, key=intrusion))[0]:
        labels.remove(worst)
    return labels


def stretches(labels: Ints, runs: Ints) -> Ints:
    """Number the events that must be permuted together: those of a label that come in stretches.

    Two labels come in stretches if they do with all other events, such as responses, set aside.
    """
    numbers = np.arange(len(labels))
    codes = np.flatnonzero(np.bincount(labels[labels >= 0], minlength=1) > 2)[:MOST_CONDITIONS]

    def among(chosen: list[int]) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(np.isin(labels, chosen))
        return rows, consecutive_blocks(labels[rows], runs[rows])

    for code in codes:
        if partners := [other for other in codes if other != code and looks_blocked(among([code, other])[1])]:
            rows, blocks = among([code, *partners])
            own = labels[rows] == code
            numbers[rows[own]] = rows[np.searchsorted(blocks, blocks[own])]
    return numbers


def covering_block(found: pd.DataFrame, times: Floats) -> Ints:
    """For each time, the row of the block that covers it: −1 for none, and −2 for more than one."""
    since = times[:, None] - found["onset"].to_numpy() + 1e-6
    inside = (since >= 0) & (since < found["duration"].to_numpy())
    number = inside.sum(axis=1)
    return np.select([number == 0, number > 1], [-1, -2], inside @ np.arange(len(found)))
