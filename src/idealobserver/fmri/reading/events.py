"""From events to labelled volumes: recognising a block design, and placing its blocks in time."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.layout import MOST_CONDITIONS, consecutive_blocks, looks_blocked
from idealobserver.fmri.reading.tables import FROM_FILE

# What `covering_block` gives for a time that is in no block, and for one that is in several.
NO_BLOCK = -1
_SEVERAL_BLOCKS = -2

# In seconds: the longest pause between the events of one block, and the shortest span that is a block.
_LONGEST_PAUSE = 4.0
_SHORTEST_BLOCK = 8.0
# A label forms blocks if this share of its spans are long. In a random order, at most half are.
_LEAST_LONG_SHARE = 0.75
# Two labels are rivals if they overlap more often than this share of the rarer one's spans.
_MOST_OVERLAP = 0.3
# Logged times may be off by this many seconds, so that blocks which follow each other directly overlap.
_SLACK = 0.5
# In seconds. A volume exactly at a block's onset belongs to it, and one exactly at its end does not.
_ROUNDING = 1e-6


def complete(events: pd.DataFrame) -> pd.DataFrame:
    """The events that have a time and a label, and a task if there are tasks."""
    return events.dropna(subset=[name for name in events.columns if not name.startswith(FROM_FILE)])


def merged(events: pd.DataFrame) -> pd.DataFrame:
    """Join the events of one label and task that follow each other closely, whatever lies between them.

    In the file's own columns a block has the value of its events, or none if they disagree.
    """
    events = complete(events)
    kinds = [events[name] for name in ("label", "task") if name in events]
    ends = events["onset"] + events["duration"]
    pauses = events["onset"] - ends.groupby(kinds).shift()
    starts_block = pauses.isna() | (pauses > _LONGEST_PAUSE)
    blocks = [*kinds, starts_block.groupby(kinds).cumsum()]
    found = {"duration": ends.groupby(blocks).transform("max") - events["onset"]}
    for name in events.columns:
        if name.startswith(FROM_FILE):
            values = events[name].groupby(blocks)
            found[name] = values.transform("first").where(values.transform("nunique") == 1)
    return events.assign(**found)[starts_block].reset_index(drop=True)


def like_the_others(runs: Sequence[pd.DataFrame], label: Any) -> bool:
    """Whether a label's events follow a pause and last as long as the others, as rest would not."""
    events = pd.concat(
        [own.assign(pause=own["onset"] - (own["onset"] + own["duration"]).shift()) for own in runs]
    ).dropna(subset="label")
    is_own = events["label"] == label
    difference = events.loc[is_own, "duration"].median() - events.loc[~is_own, "duration"].median()
    follow_a_pause = events.loc[is_own, "pause"].median() > _SLACK
    return bool(follow_a_pause and abs(difference) <= _SLACK)


def block_labels(runs: Sequence[pd.DataFrame], *, any_length: bool = False) -> list[Any]:
    """The labels whose events form blocks: they last several volumes, and lie outside each other's.

    Responses and fixations that are logged among a block's stimuli, and cues before it, are left out.
    """
    plain = [events.filter(["onset", "duration", "label", "task"]) for events in runs]
    spans = pd.concat([merged(events).assign(run=run) for run, events in enumerate(plain)])
    is_long = (spans["duration"] >= _SHORTEST_BLOCK).groupby(spans["label"]).mean() >= _LEAST_LONG_SHARE
    labels = [label for label in dict.fromkeys(spans["label"]) if any_length or is_long[label]]
    n_spans = spans["label"].value_counts()
    starts_within = _starts_within(spans)

    def rivals(label: Any) -> list[Any]:
        found = []
        for other in labels:
            n_overlaps = starts_within[label, other] + starts_within[other, label]
            if other != label and n_overlaps > _MOST_OVERLAP * min(n_spans[label], n_spans[other]):
                found.append(other)
        return found

    def intrusion(label: Any) -> tuple[bool, int, int]:
        """Of labels that overlap, the brief one goes first, then the one with most rivals, then the later."""
        own = rivals(label)
        return not is_long[label], len(own), sum(starts_within[label, other] for other in own)

    while overlapping := [label for label in labels if rivals(label)]:
        labels.remove(max(overlapping, key=intrusion))
    return labels


def _starts_within(spans: pd.DataFrame) -> Counter[tuple[Any, Any]]:
    """For each pair of labels, how often a span of the first starts within one of the second."""
    counts: Counter[tuple[Any, Any]] = Counter()
    for _, run in spans.groupby("run"):
        starts = run["onset"].to_numpy()
        ends = starts + run["duration"].to_numpy()
        labels = run["label"].tolist()
        inside = (starts[:, None] >= starts) & (starts[:, None] < ends - _SLACK)
        counts.update((labels[one], labels[other]) for one, other in np.argwhere(inside))
    return counts


def stretches(labels: Ints, runs: Ints) -> Ints:
    """Number the events that must be permuted together: those of a label that come in stretches.

    Two labels come in stretches if they do with all other events, such as responses, set aside. A stretch
    has the number of its first event.
    """
    numbers = np.arange(len(labels))
    n_events = np.bincount(labels[labels >= 0], minlength=1)
    codes = np.flatnonzero(n_events > 2)[:MOST_CONDITIONS]

    def among(chosen: list[int]) -> tuple[Ints, Ints]:
        """The events of these labels, and their stretches."""
        rows = np.flatnonzero(np.isin(labels, chosen))
        return rows, consecutive_blocks(labels[rows], runs[rows])

    for code in codes:
        partners = [other for other in codes if other != code and looks_blocked(among([code, other])[1])]
        if partners:
            rows, blocks = among([code, *partners])
            own = labels[rows] == code
            numbers[rows[own]] = rows[np.searchsorted(blocks, blocks[own])]
    return numbers


def covering_block(blocks: pd.DataFrame, times: Floats) -> Ints:
    """For each time, the row of the block that covers it. It is negative for none, or for more than one."""
    since_onset = times[:, None] - blocks["onset"].to_numpy() + _ROUNDING
    inside = (since_onset >= 0) & (since_onset < blocks["duration"].to_numpy())  # (n_times, n_blocks)
    n_covering = inside.sum(axis=1)
    rows = inside @ np.arange(len(blocks))
    return np.select([n_covering == 0, n_covering > 1], [NO_BLOCK, _SEVERAL_BLOCKS], rows)
