"""What each volume, or each trial's estimate, is labelled: from a table of volumes, or from events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key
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


class Timing(NamedTuple):
    """The options that place events among the volumes."""

    trs: Sequence[float | None]
    delay: float
    design: str
    start: float


@dataclass
class Labelled:
    """One row a trial (``label``, ``run``, ``block``, ``image``), and how to get its pattern.

    ``trial_events`` holds, for an event-related design, each run's events and its volumes' times.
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
                raise InputError("These images are estimates, not a time series. Leave out `--confounds`.")
            return volumes
        runs, estimates = np.unique(self.volume_runs), []
        with stage("Cleaning runs", len(runs)) as advance:
            for run in runs:
                rows = np.flatnonzero(self.volume_runs == run)
                part = slice(rows[0], rows[-1] + 1)
                basis = nuisance_basis(len(rows), None if confounds is None else confounds[part])
                clean(volumes[part], basis)
                if self.trial_events is not None and len(self.trial_events[run][0]):
                    events, times = self.trial_events[run]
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
        raise InputError(f"With `--labels`, `--design` is `series` or `estimates`, not `{options.design}`.")
    names = [each.name for each in series]
    if names == sorted(names) != sorted(names, key=natural_order):
        raise InputError(
            f"The images are in a shell's order ({listing(names[:4], quote='')}), not in that of their "
            "numbers, so they would not match the labels. List them by number, for example as "
            "run{1..12}.nii.gz."
        )
    table = read_volume_labels(source, label=label, run=run, task=task)
    lengths = [each.n_volumes for each in series]
    if len(table) != sum(lengths):
        raise InputError(
            f"There are {counted(len(table), 'label')} for {counted(sum(lengths), 'volume')}. Give one "
            "row a volume, rest included, and check for dummy scans that were removed from one but "
            "not the other."
        )
    table["image"] = np.repeat(np.arange(len(series)), lengths)
    if "run" not in table:
        table["run"] = table["image"] + 1 if max(lengths) > 1 else 1
    if table["run"].isna().any():
        raise InputError(
            f"Row {table['run'].isna().argmax() + 1} of the labels has no run. Give every volume one."
        )
    codes = {role: encode(table[role].to_numpy()) for role in ("label", "run", "task") if role in table}
    table["block"] = consecutive_blocks(*(each[0] for each in codes.values()))
    runs = codes["run"][0]
    blocked = looks_blocked(table["block"].to_numpy())
    # Estimates are often sorted: every run then has each label once, in the same order.
    orders = table.drop_duplicates("block").assign(code=lambda rows: codes["label"][0][rows.index])
    is_sorted = (
        orders.groupby("run")["code"].agg(tuple).nunique() == 1
        and not orders.duplicated(["run", "code"]).any()
    )
    resting = table["label"].isna().any() or any(map(is_rest, codes["label"][1]))
    estimates = not (blocked or resting) if raw else (is_sorted or not blocked)
    if options.design == "estimates" or (options.design == "auto" and estimates):
        table["block"] = table["block"] if blocked else np.arange(len(table))
        note = (
            "The images are taken as estimates, and not detrended. For a series in time, use `--design "
            "series`."
        )
        notes = [note] if options.design == "auto" else []
        if blocked:
            notes.append("Stretches of one label are permuted whole.")
        return Labelled(table, runs, notes, {"design": "estimates"}, cleaned=False)
    if consecutive_blocks(runs)[-1] != runs.max():
        raise InputError(
            "A run's volumes are not all together. List volumes in order of time, and number each run "
            "once. For estimates, use `--design estimates`."
        )
    if tr := options.trs[0] or series[0].repetition_time:
        table["seconds"] = table.groupby("run").cumcount() * min(tr, 3.0)
    note = "The images are taken as a series in time, and detrended. For estimates, use `--design estimates`."
    doubtful = options.design == "auto" and (is_sorted or not raw)
    return Labelled(table, runs, [note] if doubtful else [], {"design": "series"})


def from_events(
    sources: list[Source], series: list[Series], options: Timing, *, label: str | None, task: str | None
) -> Labelled:
    """Blocks of volumes, or one estimate an event. Each image is a run."""
    if options.design not in ("auto", "blocks", "trials") or not 0 <= options.delay <= 30:
        raise InputError(
            "With events, `--design` is `blocks` or `trials`, and `--delay` is from 0 to 30 seconds."
        )
    trs = [timing.repetition_time(each, tr) for each, tr in zip(series, options.trs, strict=True)]
    runs, notes = read_events(sources, label=label, task=task)
    for events, each, tr in zip(runs, series, trs, strict=True):
        timing.check_fits(events, each, tr)
    times = [options.start + tr * np.arange(each.n_volumes) for each, tr in zip(series, trs, strict=True)]
    in_blocks = (
        [] if options.design == "trials" else timing.block_labels(runs, any_length=options.design == "blocks")
    )
    present = [name for name in dict.fromkeys(pd.concat(runs)["label"].dropna()) if not is_rest(name)]
    needed = 2 if len(present) > 1 else 1
    blocked = options.design == "blocks" or sum(name in in_blocks for name in present) >= needed
    n_events = sum(map(len, runs))

    if blocked:
        kept = [events[events["label"].isin(in_blocks)].dropna() for events in runs]
        found = [timing.merged(events) for events in kept]
        tables = [_volumes(each, seconds, options.delay) for each, seconds in zip(found, times, strict=True)]
        n_kept, n_blocks, trial_events = sum(map(len, kept)), sum(map(len, found)), None
        lost = ["event that is part of no block"] * (n_events - n_kept)
        what = f"{n_kept:,} events were merged into" if n_blocks < n_kept else "The events are"
        note = f"{what} {n_blocks:,} blocks, which label the volumes {options.delay:g} s later"
        if brief := [name for name in present if name not in in_blocks]:
            notes.append(
                f"Left out, as forming no blocks: {listing(brief)}. `--design trials` keeps every event."
            )
            if options.design == "auto":
                _check_plain(runs, found, brief)
    else:
        found = [
            events[events["onset"].between(t[0] - 10, t[-1] - _RESPONSE_SECONDS)]
            for events, t in zip(runs, times, strict=True)
        ]
        tables = [each.assign(seconds=each["onset"]).drop(columns=["onset", "duration"]) for each in found]
        trial_events = list(zip(found, times, strict=True))
        lost = ["event outside the scan"] * (n_events - sum(map(len, found)))
        note = "The design is event-related, so each event has an estimate of its own"
    table = pd.concat(
        [each.assign(run=index + 1, image=index) for index, each in enumerate(tables)], ignore_index=True
    )
    if not len(table):
        raise InputError(
            "No event falls within the scans. Check the onsets, and the repetition time (`--tr`)."
        )
    if not blocked:
        table["block"] = timing.stretches(encode(table["label"].to_numpy())[0], table["run"].to_numpy())
        if not table["block"].is_unique:
            notes.append("Events of one label come in stretches, which are permuted whole.")
    spacing = listing((f"{tr:g}" for tr in sorted(set(trs))), quote="")
    return Labelled(
        table,
        np.repeat(np.arange(len(series)), [each.n_volumes for each in series]),
        [f"{note} (repetition time {spacing} s).", *notes],
        {
            "design": "blocks" if blocked else "trials",
            "tr": sorted(set(trs)),
            "delay": options.delay if blocked else None,
        },
        trial_events=trial_events,
        dropped=pd.DataFrame(index=lost),
    )


def _check_plain(runs: list[pd.DataFrame], blocks: list[pd.DataFrame], brief: list[Any]) -> None:
    """Refuse to guess where several kinds of brief event fall between the long ones: either may be meant."""
    between = pd.concat(
        events.loc[timing.covering_block(found, events["onset"].to_numpy()) == -1, "label"]
        for events, found in zip(runs, blocks, strict=True)
    ).value_counts()
    if len(frequent := [name for name in brief if between.get(name, 0) >= max(len(runs), 2)]) > 1:
        raise InputError(
            f"The events hold long blocks, and between them the brief {listing(frequent)}. Decode the "
            "first with `--design blocks`, or every event with `--design trials`."
        )


def _volumes(found: pd.DataFrame, seconds: Floats, delay: float) -> pd.DataFrame:
    """Each volume's block. One outside all blocks is rest, and one inside two has no label."""
    covering = timing.covering_block(found, seconds - delay)
    table = found.drop(columns=["onset", "duration"]).astype(object).reindex(covering).reset_index(drop=True)
    table.loc[covering == -1, "label"] = REST[0]
    if "task" in table:
        table["task"] = table["task"].ffill().bfill()
    return table.assign(block=covering, seconds=seconds)
