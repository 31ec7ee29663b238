"""What each volume, or each trial's estimate, is labelled: from a table of volumes, or from events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode, label_key
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import consecutive_blocks, looks_blocked
from idealobserver.fmri.reading import events as timing
from idealobserver.fmri.reading.cleaning import clean, nuisance_basis, trial_filters
from idealobserver.fmri.reading.tables import read_events, read_volume_labels
from idealobserver.io.media.images import Series
from idealobserver.io.paths import natural_order
from idealobserver.io.tables.reading import Source

REST = ("rest", "baseline", "fixation")
# An event needs this many seconds of scanning after it for its response to be seen.
_RESPONSE_SECONDS = 4.0
# The response to an event this many seconds before the first volume is still seen.
_LEAD_IN_SECONDS = 10
_LONGEST_DELAY = 30
# With labels, the repetition time is not checked, and only sets the gap around the held-out part of a single
# run. One that is too long would narrow that gap, so at most this many seconds are believed.
_LONGEST_TRUSTED_TR = 3.0


class Timing(NamedTuple):
    """The options that place events among the volumes."""

    trs: Sequence[float | None]
    delay: float
    design: str
    start: float


@dataclass
class Labelled:
    """The trials, and how to get their patterns from the volumes.

    Attributes
    ----------
    table : DataFrame
        One row per trial, with its ``label``, ``run``, ``block`` and ``image``.
    volume_runs : array, shape (n_volumes,)
        Each volume's run, from 0.
    cleaned : bool
        Whether the volumes are a series in time, to be detrended and z-scored.
    trial_events : list, optional
        For an event-related design, each run's events and its volumes' times.
    """

    table: pd.DataFrame
    volume_runs: Ints
    notes: list[str]
    settings: dict[str, Any]
    cleaned: bool = True
    trial_events: list[tuple[pd.DataFrame, Floats]] | None = None
    dropped: pd.DataFrame = field(default_factory=pd.DataFrame)

    def patterns(self, volumes: Floats, confounds: Floats | None) -> Floats:
        """Clean the volumes in place, and give them, or the trials' estimates."""
        if not self.cleaned:
            if confounds is not None:
                raise InputError(
                    f"These images are estimates, not a time series. Leave out {option('confounds')}."
                )
            return volumes
        runs = np.unique(self.volume_runs)
        estimates = []
        with stage("Cleaning runs", len(runs)) as advance:
            for run in runs:
                rows = np.flatnonzero(self.volume_runs == run)
                part = slice(rows[0], rows[-1] + 1)
                basis = nuisance_basis(len(rows), None if confounds is None else confounds[part])
                clean(volumes[part], basis)
                if self.trial_events is not None:
                    events, times = self.trial_events[run]
                    if len(events):
                        filters = trial_filters(events, times, basis)
                        estimates.append(filters.astype(volumes.dtype) @ volumes[part])
                advance()
        return np.concatenate(estimates) if estimates else volumes


def is_rest(label: object) -> bool:
    """Whether a label is one of the usual names for no stimulus."""
    return label_key(label) in REST


def from_labels(
    source: Source,
    series: list[Series],
    options: Timing,
    *,
    raw: bool,
    label: str | None,
    run: str | None,
    task: str | None,
) -> Labelled:
    """Volumes labelled row by row. Without a column of runs, each image is a run.

    ``raw`` says that the values are a scanner's intensities, and so most likely a series in time.
    """
    if options.design not in ("auto", "series", "estimates"):
        raise InputError(
            f"With {option('labels')}, {option('design')} is `series` or `estimates`, not `{options.design}`."
        )
    _check_order([each.name for each in series])
    table = _with_runs(read_volume_labels(source, label=label, run=run, task=task), series)
    coded = {role: encode(table[role].to_numpy()) for role in ("label", "run", "task") if role in table}
    table["block"] = consecutive_blocks(*(each.codes for each in coded.values()))
    runs = coded["run"].codes
    blocked = looks_blocked(table["block"].to_numpy())
    is_sorted = _is_sorted(table, coded["label"])

    if options.design != "auto":
        are_estimates = options.design == "estimates"
    elif raw:
        has_rest = table["label"].isna().any() or any(map(is_rest, coded["label"].labels))
        are_estimates = not blocked and not has_rest
    else:
        are_estimates = is_sorted or not blocked

    notes = []
    if are_estimates:
        if options.design == "auto":
            notes.append(
                "The images are taken as estimates, and not detrended. For a series in time, use "
                f"{option('design', 'series')}."
            )
        if blocked:
            notes.append("Stretches of one label are permuted whole.")
        else:
            table["block"] = np.arange(len(table))
        return Labelled(table, runs, notes, {"design": "estimates"}, cleaned=False)

    as_estimates = f"For estimates, use {option('design', 'estimates')}."
    if consecutive_blocks(runs)[-1] != runs.max():
        raise InputError(
            "A run's volumes are not all together. List volumes in order of time, and number each run "
            f"once. {as_estimates}"
        )
    tr = options.trs[0] or series[0].repetition_time
    if tr:
        table["seconds"] = table.groupby("run").cumcount() * min(tr, _LONGEST_TRUSTED_TR)
    if options.design == "auto" and (is_sorted or not raw):
        notes.append(f"The images are taken as a series in time, and detrended. {as_estimates}")
    return Labelled(table, runs, notes, {"design": "series"})


def _check_order(names: list[str]) -> None:
    """Refuse numbered files in a shell's order: 1, 10, 2."""
    if names == sorted(names) and names != sorted(names, key=natural_order):
        raise InputError(
            f"The images are in a shell's order ({listing(names[:4], quote='')}), not in that of their "
            "numbers, so they would not match the labels. List them by number, for example as "
            "run{1..12}.nii.gz."
        )


def _with_runs(table: pd.DataFrame, series: list[Series]) -> pd.DataFrame:
    """The labels with each volume's image and run."""
    lengths = [each.n_volumes for each in series]
    if len(table) != sum(lengths):
        raise InputError(
            f"There are {counted(len(table), 'label')} for {counted(sum(lengths), 'volume')}. Give one "
            "row per volume, rest included, and check for dummy scans that were removed from one but "
            "not the other."
        )
    table["image"] = np.repeat(np.arange(len(series)), lengths)
    if "run" not in table:  # images of one volume each make up a single run
        table["run"] = table["image"] + 1 if max(lengths) > 1 else 1
    if table["run"].isna().any():
        raise InputError(
            f"Row {table['run'].isna().argmax() + 1} of the labels has no run. Give every volume one."
        )
    return table


def _is_sorted(table: pd.DataFrame, labels: Coded) -> bool:
    """Whether every run has each label once, in the same order, as estimates often have."""
    blocks = table.assign(code=labels.codes).drop_duplicates("block")
    same_order = blocks.groupby("run")["code"].agg(tuple).nunique() == 1
    return same_order and not blocks.duplicated(["run", "code"]).any()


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


def from_events(
    sources: list[Source], series: list[Series], options: Timing, *, label: str | None, task: str | None
) -> Labelled:
    """Blocks of volumes, or one estimate per event. Each image is a run."""
    if options.design not in ("auto", "blocks", "trials") or not 0 <= options.delay <= _LONGEST_DELAY:
        raise InputError(
            f"With events, {option('design')} is `blocks` or `trials`, and {option('delay')} is from 0 to "
            f"{_LONGEST_DELAY} seconds."
        )
    trs = [timing.repetition_time(image, tr) for image, tr in zip(series, options.trs, strict=True)]
    runs, notes = read_events(sources, label=label, task=task)
    times = []
    for events, image, tr in zip(runs, series, trs, strict=True):
        timing.check_fits(events, image, tr)
        times.append(options.start + tr * np.arange(image.n_volumes))

    conditions = [name for name in dict.fromkeys(pd.concat(runs)["label"].dropna()) if not is_rest(name)]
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

    distinct_trs = sorted(set(trs))
    spacing = listing((f"{tr:g}" for tr in distinct_trs), quote="")
    labelled = Labelled(
        table,
        volume_runs=np.repeat(np.arange(len(series)), [image.n_volumes for image in series]),
        notes=[f"{trials.description} (repetition time {spacing} s).", *notes],
        settings={"design": "blocks", "tr": distinct_trs, "delay": options.delay},
        dropped=pd.DataFrame(index=trials.lost),
    )
    if in_blocks is None:
        labelled.settings |= {"design": "trials", "delay": None}
        labelled.trial_events = list(zip(trials.events, times, strict=True))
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
    kept = [events[events["label"].isin(labels)].dropna() for events in runs]
    blocks = [timing.merged(events) for events in kept]
    tables = [_volumes(own, seconds, delay) for own, seconds in zip(blocks, times, strict=True)]
    n_kept = sum(map(len, kept))
    n_blocks = sum(map(len, blocks))
    lost = ["event that is part of no block"] * (sum(map(len, runs)) - n_kept)
    opening = f"{n_kept:,} events were merged into" if n_blocks < n_kept else "The events are"
    description = f"{opening} {n_blocks:,} blocks, which label the volumes {delay:g} s later"
    return _Trials(blocks, tables, lost, description)


def _as_single_events(runs: list[pd.DataFrame], times: list[Floats]) -> _Trials:
    kept = [
        events[events["onset"].between(seconds[0] - _LEAD_IN_SECONDS, seconds[-1] - _RESPONSE_SECONDS)]
        for events, seconds in zip(runs, times, strict=True)
    ]
    tables = [events.assign(seconds=events["onset"]).drop(columns=["onset", "duration"]) for events in kept]
    lost = ["event outside the scan"] * (sum(map(len, runs)) - sum(map(len, kept)))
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
    if len(frequent) > 1:
        raise InputError(
            f"The events hold long blocks, and between them the brief {listing(frequent)}. Decode the "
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
