"""Trials from events: blocks of volumes, or one estimate per event."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.fmri.reading import events as timing
from idealobserver.fmri.reading.labelling import REST, Labelled, is_rest, rest_note, separating_labels
from idealobserver.fmri.reading.runs import Reading, Run
from idealobserver.fmri.reading.tables import read_events
from idealobserver.fmri.reading.times import check_fit, clock, described

# An event needs this many seconds of scanning after it for its response to be seen.
_RESPONSE_SECONDS = 4.0
# The response to an event this many seconds before the first volume is still seen.
_LEAD_IN_SECONDS = 10
_LONGEST_DELAY = 30
# Cues and key presses between blocks have a few labels. More are the values of a quantity, each of them rare.
_MOST_STRAY_LABELS = 10
_OUTSIDE = "event outside the scan"


class _Trials(NamedTuple):
    """What each run's events became.

    Attributes
    ----------
    events, tables : lists of DataFrames
        Each run's blocks or usable events, and its rows of trials.
    lost : list of str
        The reason for each event that was left out.
    description : str
        What was done, to begin a note.
    """

    events: list[pd.DataFrame]
    tables: list[pd.DataFrame]
    lost: list[str]
    description: str


def from_events(images: list[Run], options: Reading) -> Labelled:
    """Blocks of volumes, or one estimate per event. Each image is a run."""
    if options.design not in ("auto", "blocks", "trials") or not 0 <= options.delay <= _LONGEST_DELAY:
        raise InputError(
            f"With events, {option('design')} is `blocks` or `trials`, and {option('delay')} is from 0 to "
            f"{_LONGEST_DELAY} seconds."
        )
    clocks = [clock(image, options.start) for image in images]
    times = [each.times for each in clocks]
    sources = [image.events for image in images]
    runs, notes, label = read_events(
        sources, label=options.label, task=options.task_column, derive=options.derive
    )
    notes += check_fit(runs, images, clocks)

    every = pd.concat(runs, keys=range(len(runs)))["label"].dropna()
    resting = separating_labels(every.to_numpy(), every.index.get_level_values(0).to_numpy())
    resting = [name for name in resting if label_key(name) != 0 or not timing.like_the_others(runs, name)]
    notes += rest_note(resting)
    conditions = [name for name in dict.fromkeys(every) if not is_rest(name) and name not in resting]
    in_blocks = _block_labels(runs, conditions, options.design)
    if in_blocks is None:
        trials = _as_single_events(runs, times)
        table = _joined(trials.tables)
        table["block"] = timing.stretches(encode(table["label"].to_numpy()).codes, table["run"].to_numpy())
        if not table["block"].is_unique:
            notes.append("Events of one label come in stretches, which are permuted whole.")
    else:
        trials = _as_blocks(runs, times, in_blocks, options.delay)
        table = _joined(trials.tables)
        brief = [name for name in conditions if name not in in_blocks]
        if brief:
            notes.append(
                f"Left out, as forming no blocks: {listing(brief)}. {option('design', 'trials')} keeps every "
                "event."
            )
            if options.design == "auto":
                _check_plain(runs, trials.events, brief)

    trs = sorted({each.tr for each in clocks if each.tr is not None})
    labelled = Labelled(
        table,
        groups=table["run"].to_numpy(),
        volume_runs=np.repeat(np.arange(len(images)), list(map(len, times))),
        notes=[f"{trials.description} ({described(clocks)}).", *notes],
        settings={
            "design": "blocks",
            "tr": trs,
            "delay": options.delay,
            "label": label,
            "rest_labels": resting,
        },
        volume_times=np.concatenate(times),
        lost=trials.lost,
    )
    if in_blocks is None:
        labelled.settings |= {"design": "trials", "delay": None}
        labelled.trial_events = trials.events
    return labelled


def _block_labels(runs: list[pd.DataFrame], conditions: list[Any], design: str) -> list[Any] | None:
    """The labels that form blocks, or None for an event-related design."""
    if design == "trials":
        return None
    labels = timing.block_labels(runs, any_length=design == "blocks")
    n_needed = 2 if len(conditions) > 1 else 1
    if design == "blocks" or sum(name in labels for name in conditions) >= n_needed:
        return labels
    return None


def _as_blocks(runs: list[pd.DataFrame], times: list[Floats], labels: list[Any], delay: float) -> _Trials:
    kept = [timing.complete(events[events["label"].isin(labels)]) for events in runs]
    blocks = [timing.merged(events) for events in kept]
    tables = [_volumes(own, seconds, delay) for own, seconds in zip(blocks, times, strict=True)]
    n_kept = sum(map(len, kept))
    n_blocks = sum(map(len, blocks))
    lost = ["event that is part of no block"] * (sum(map(len, runs)) - n_kept)
    for events, seconds in zip(kept, times, strict=True):
        starts = events["onset"] + delay
        is_outside = (starts > seconds[-1]) | (starts + events["duration"] < seconds[0])
        lost += [_OUTSIDE] * int(is_outside.sum())
    opening = f"{n_kept:,} events were merged into" if n_blocks < n_kept else "The events are"
    description = f"{opening} {n_blocks:,} blocks, which label the volumes {delay:g} s later"
    return _Trials(blocks, tables, lost, description)


def _as_single_events(runs: list[pd.DataFrame], times: list[Floats]) -> _Trials:
    kept = [
        events[events["onset"].between(seconds[0] - _LEAD_IN_SECONDS, seconds[-1] - _RESPONSE_SECONDS)]
        for events, seconds in zip(runs, times, strict=True)
    ]
    tables = [events.assign(seconds=events["onset"]).drop(columns=["onset", "duration"]) for events in kept]
    lost = [_OUTSIDE] * (sum(map(len, runs)) - sum(map(len, kept)))
    return _Trials(
        kept, tables, lost, "The design is event-related, so each event has an estimate of its own"
    )


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The runs' trials in one table."""
    numbered = [table.assign(run=index + 1, image=index) for index, table in enumerate(tables)]
    joined = pd.concat(numbered, ignore_index=True)
    if not len(joined):
        raise InputError(
            f"No event falls within the scans. Check the onsets, and the repetition time ({option('tr')})."
        )
    return joined


def _check_plain(runs: list[pd.DataFrame], blocks: list[pd.DataFrame], brief: list[Any]) -> None:
    """Refuse to guess where several kinds of brief event fall between the long ones: either may be meant."""
    between = [
        events.loc[timing.covering_block(own, events["onset"].to_numpy()) == timing.NO_BLOCK, "label"]
        for events, own in zip(runs, blocks, strict=True)
    ]
    n_between = pd.concat(between).value_counts()
    frequent = [name for name in brief if n_between.get(name, 0) >= max(len(runs), 2)]
    stray = [name for name in brief if name in n_between]
    if len(frequent) > 1 or len(stray) > _MOST_STRAY_LABELS:
        raise InputError(
            f"The events hold long blocks, and between them the brief {listing(stray)}. Decode the "
            f"first with {option('design', 'blocks')}, or every event with {option('design', 'trials')}."
        )


def _volumes(blocks: pd.DataFrame, seconds: Floats, delay: float) -> pd.DataFrame:
    """Each volume's block. One outside all blocks is rest, and one inside two has no label."""
    covering = timing.covering_block(blocks, seconds - delay)
    table = blocks.drop(columns=["onset", "duration"]).astype(object).reindex(covering).reset_index(drop=True)
    table.loc[covering == timing.NO_BLOCK, "label"] = REST[0]
    if "task" in table:
        table["task"] = table["task"].ffill().bfill()
    return table.assign(block=covering, seconds=seconds)
