"""What each volume, or each trial's estimate, is labelled: from a table of volumes, or from events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, counted, listing
from idealobserver.core.labels import encode, label_key
from idealobserver.core.parallel import stage
from idealobserver.fmri import events as timing
from idealobserver.fmri.cleaning import clean, nuisance_basis, trial_filters
from idealobserver.fmri.layout import consecutive_blocks, looks_blocked
from idealobserver.io.images import Series
from idealobserver.io.scan_tables import read_events, read_volume_labels
from idealobserver.io.tables import Source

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
    source: Source, series: list[Series], *, label: str | None, run: str | None, task: str | None
) -> Labelled:
    """Volumes labelled row by row. Without a column of runs, each image is a run."""
    table, lengths = (
        read_volume_labels(source, label=label, run=run, task=task),
        [each.n_volumes for each in series],
    )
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
    resting = table["label"].isna().any() or any(map(is_rest, codes["label"][1]))
    if not resting and not looks_blocked(table["block"].to_numpy()):
        table["block"] = np.arange(len(table))
        note = (
            "The labels form no blocks and hold no rest, so the images are taken as estimates, and not "
            "detrended."
        )
        return Labelled(table, runs, [note], {"design": "estimates"}, cleaned=False)
    if consecutive_blocks(runs)[-1] != runs.max():
        raise InputError(
            "A run's volumes are not all together. List volumes in order of time, and number each run once."
        )
    if tr := series[0].repetition_time:
        table["seconds"] = table.groupby("run").cumcount() * min(tr, 3.0)
    return Labelled(table, runs, [], {"design": "labels"})


def from_events(
    sources: list[Source], series: list[Series], options: Timing, *, label: str | None, task: str | None
) -> Labelled:
    """Blocks of volumes, or one estimate an event. Each image is a run."""
    if options.design not in ("auto", "blocks", "trials") or not 0 <= options.delay <= 30:
        raise InputError("`--design` is `auto`, `blocks` or `trials`, and `--delay` is from 0 to 30 seconds.")
    trs = [timing.repetition_time(each, tr) for each, tr in zip(series, options.trs, strict=True)]
    runs = [read_events(source, label=label, task=task) for source in sources]
    for events, each, tr in zip(runs, series, trs, strict=True):
        timing.check_fits(events, each, tr)
    times = [options.start + tr * np.arange(each.n_volumes) for each, tr in zip(series, trs, strict=True)]
    blocked = timing.is_block_design(runs) if options.design == "auto" else options.design == "blocks"
    n_events = sum(map(len, runs))

    if blocked:
        found = [timing.merged(events) for events in runs]
        tables = [_volumes(each, seconds, options.delay) for each, seconds in zip(found, times, strict=True)]
        lost = ["event without a label or an onset"] * (
            n_events - sum(len(events.dropna()) for events in runs)
        )
        n_blocks = sum(map(len, found))
        what = (
            f"{n_events:,} events were merged into {n_blocks:,} blocks"
            if n_blocks < n_events - len(lost)
            else f"The events are {n_blocks:,} blocks"
        )
        note, trial_events = f"{what}, which label the volumes {options.delay:g} s later", None
    else:
        found = [
            events[events["onset"].between(t[0] - 10, t[-1] - _RESPONSE_SECONDS)]
            for events, t in zip(runs, times, strict=True)
        ]
        tables = [
            each.assign(seconds=each["onset"], block=np.arange(len(each))).drop(columns=["onset", "duration"])
            for each in found
        ]
        lost = ["event outside the scan"] * (n_events - sum(map(len, found)))
        note, trial_events = (
            "The design is event-related, so each event has an estimate of its own",
            list(zip(found, times, strict=True)),
        )
    table = pd.concat(
        [each.assign(run=index + 1, image=index) for index, each in enumerate(tables)], ignore_index=True
    )
    if not len(table):
        raise InputError(
            "No event falls within the scans. Check the onsets, and the repetition time (`--tr`)."
        )
    table["block"] = consecutive_blocks(table["block"].to_numpy(), table["run"].to_numpy())
    spacing = listing((f"{tr:g}" for tr in sorted(set(trs))), quote="")
    return Labelled(
        table,
        np.repeat(np.arange(len(series)), [each.n_volumes for each in series]),
        [f"{note} (repetition time {spacing} s)."],
        {
            "design": "blocks" if blocked else "trials",
            "tr": sorted(set(trs)),
            "delay": options.delay if blocked else None,
        },
        trial_events=trial_events,
        dropped=pd.DataFrame(index=lost),
    )


def _volumes(found: pd.DataFrame, seconds: Floats, delay: float) -> pd.DataFrame:
    """Each volume's block. One outside all blocks is rest, and one inside two has no label."""
    covering = timing.covering_block(found, seconds - delay)
    table = found.drop(columns=["onset", "duration"]).astype(object).reindex(covering).reset_index(drop=True)
    table.loc[covering == -1, "label"] = REST[0]
    if "task" in table:
        table["task"] = table["task"].ffill().bfill()
    return table.assign(block=covering, seconds=seconds)
