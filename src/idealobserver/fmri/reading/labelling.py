"""What a row is: a volume of a series or an estimate, a class or rest."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints, Labels
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, combined, encode, label_key
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import consecutive_blocks, looks_blocked
from idealobserver.fmri.reading.cleaning import clean, nuisance_basis, trial_filters
from idealobserver.fmri.reading.runs import Run
from idealobserver.fmri.reading.tables import FROM_FILE
from idealobserver.fmri.reading.times import stated_tr

REST = ("rest", "baseline", "fixation")
# These, and a blank, may also be classes. They are rest if they follow this share of the others' stretches,
# which in a random order of three or more classes happens to half at most.
_MAYBE_REST = (0, "iti", "isi", "null")
_LEAST_FOLLOWED = 0.9
# Of two classes each always follows the other, and a rare third, such as errors, does not change that. So no
# one label may have more than this share of the stretches that are followed.
_MOST_OF_ONE_LABEL = 0.8
_SESSION_COLUMNS = (f"{FROM_FILE}session", f"{FROM_FILE}ses")
# With labels, the repetition time is not checked, and only sets the gap around the held-out part of a single
# run. One that is too long would narrow that gap, so at most this many seconds are believed.
_LONGEST_TRUSTED_TR = 3.0
# For the same reason, a short one is assumed for a 4-D image whose header was never set.
_ASSUMED_TR = 1.0


@dataclass
class Labelled:
    """The trials, and how to get their patterns from the volumes.

    Attributes
    ----------
    table : DataFrame
        One row per trial, with its ``label``, ``run``, ``block`` and ``image``.
    groups : array, shape (n_trials,)
        Each trial's run. Unlike the table's, these differ between sessions.
    volume_runs : array, shape (n_volumes,)
        Each volume's run, from 0.
    volume_times : array, shape (n_volumes,), or None
        The times of a series, which is detrended and z-scored. Estimates have none.
    trial_events : list of DataFrames, optional
        For an event-related design, each run's events.
    lost : list of str
        The reason for each row that was left out.
    """

    table: pd.DataFrame
    groups: Labels
    volume_runs: Ints
    notes: list[str]
    settings: dict[str, Any]
    volume_times: Floats | None = None
    trial_events: list[pd.DataFrame] | None = None
    lost: list[str] = field(default_factory=list)

    @property
    def cleaned(self) -> bool:
        """Whether the volumes are a series in time."""
        return self.volume_times is not None

    def patterns(self, volumes: Floats, confounds: Floats | None) -> Floats:
        """Clean the volumes in place, and give them, or the trials' estimates."""
        if self.volume_times is None:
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
                times = self.volume_times[part]
                basis = nuisance_basis(times, None if confounds is None else confounds[part])
                clean(volumes[part], basis)
                if self.trial_events is not None and len(self.trial_events[run]):
                    filters = trial_filters(self.trial_events[run], times, basis)
                    estimates.append(filters.astype(volumes.dtype) @ volumes[part])
                advance()
        return np.concatenate(estimates) if estimates else volumes


def is_rest(label: object) -> bool:
    """Whether a label is one of the usual names for no stimulus."""
    return label_key(label) in REST


def separating_labels(labels: Labels, runs: Ints) -> list[Any]:
    """The labels, such as 0 or ``ITI``, that are rest because they lie between the others. None is a blank.

    Examples
    --------
    >>> separating_labels(np.array([0, 1, 1, 0, 2, 2, 0]), np.zeros(7, dtype=int))
    [0]
    >>> separating_labels(np.array([0, 0, 1, 1, 2, 2, 0]), np.zeros(7, dtype=int))
    []
    """
    coded = encode(labels)
    names = [*coded.labels, None]  # the last serves the code −1
    is_class = np.array([not is_rest(name) for name in names])
    # Each change of label within a run. The stretch that ends a run can be followed by nothing.
    changes = np.flatnonzero((np.diff(coded.codes) != 0) & (np.diff(runs) == 0))
    before = coded.codes[changes]
    after = coded.codes[changes + 1]
    found = []
    for code in np.unique(after):
        if names[code] is None or label_key(names[code]) in _MAYBE_REST:
            others = is_class[before] & (before != code) & (before >= 0)
            followed = after[others] == code
            n_followed = np.bincount(before[others][followed], minlength=1)
            are_several = 0 < n_followed.max() <= _MOST_OF_ONE_LABEL * n_followed.sum()
            if are_several and followed.mean() >= _LEAST_FOLLOWED:
                found.append(names[code])
    return found


def rest_note(labels: list[Any]) -> list[str]:
    """What the summary says of the labels that were recognised as rest."""
    notes = []
    for label in labels:
        if label is None:
            notes.append("Rows without a label lie between the others, and are taken as rest.")
        else:
            notes.append(
                f"The label `{label}` lies between the others, and is taken as rest. To decode it, name it "
                f"in {option('classes')}."
            )
    return notes


def from_labels(table: pd.DataFrame, images: list[Run], design: str, *, raw: bool) -> Labelled:
    """Volumes labelled row by row. Without a column of runs, each image is a run.

    ``raw`` says that the values are a scanner's intensities, and so most likely a series in time.
    """
    if design not in ("auto", "series", "estimates"):
        raise InputError(
            f"With {option('labels')}, {option('design')} is `series` or `estimates`, not `{design}`."
        )
    table = _with_runs(table, images)
    groups, notes = _distinct_runs(table)
    runs = encode(groups).codes
    coded = {role: encode(table[role].to_numpy()) for role in ("label", "task") if role in table}
    table["block"] = consecutive_blocks(runs, *(each.codes for each in coded.values()))
    blocked = looks_blocked(table["block"].to_numpy())
    is_sorted = _is_sorted(table["block"], runs, coded["label"])
    resting = separating_labels(table["label"].to_numpy(), runs)

    if design != "auto":
        are_estimates = design == "estimates"
    elif raw:
        has_rest = resting or table["label"].isna().any() or any(map(is_rest, coded["label"].labels))
        are_estimates = not blocked and not has_rest
    else:
        are_estimates = is_sorted or not blocked

    if are_estimates:
        if design == "auto":
            notes.append(
                "The images are taken as estimates, and not detrended. For a series in time, use "
                f"{option('design', 'series')}."
            )
        if blocked:
            notes.append("Stretches of one label are permuted whole.")
        else:
            table["block"] = np.arange(len(table))
        return Labelled(table, groups, runs, notes, {"design": "estimates"})

    as_estimates = f"For estimates, use {option('design', 'estimates')}."
    if consecutive_blocks(runs)[-1] != runs.max():
        raise InputError(
            "A run's volumes are not all together. List volumes in order of time, and number each run "
            f"once. {as_estimates}"
        )
    positions: Floats = np.asarray(table.groupby(runs).cumcount(), dtype=float)
    trs = [stated_tr(image)[0] or _assumed_tr(image) for image in images]
    if all(trs):
        table["seconds"] = positions * np.minimum(np.array(trs), _LONGEST_TRUSTED_TR)[table["image"]]
    if design == "auto" and (is_sorted or not raw):
        notes.append(f"The images are taken as a series in time, and detrended. {as_estimates}")
    if None in resting:
        table["label"] = table["label"].astype(object).where(table["label"].notna(), REST[0])
    settings = {"design": "series", "rest_labels": [label for label in resting if label is not None]}
    return Labelled(table, groups, runs, notes + rest_note(resting), settings, volume_times=positions)


def _assumed_tr(image: Run) -> float | None:
    is_4d = image.series.space.affine is not None and image.series.n_volumes > 1
    return _ASSUMED_TR if is_4d else None


def _with_runs(table: pd.DataFrame, images: list[Run]) -> pd.DataFrame:
    """The labels with each volume's image and run."""
    lengths = [each.series.n_volumes for each in images]
    if len(table) != sum(lengths):
        raise InputError(
            f"There are {counted(len(table), 'label')} for {counted(sum(lengths), 'volume')}. Give one "
            "row per volume, rest included, and check for dummy scans that were removed from one but "
            "not the other."
        )
    table = table.assign(image=np.repeat(np.arange(len(images)), lengths))
    if "run" not in table:  # images of one volume each make up a single run
        table["run"] = table["image"] + 1 if max(lengths) > 1 else 1
    if table["run"].isna().any():
        raise InputError(
            f"Row {table['run'].isna().argmax() + 1} of the labels has no run. Give every volume one."
        )
    return table


def _distinct_runs(table: pd.DataFrame) -> tuple[Labels, list[str]]:
    """Each row's run. If a column of sessions shows that their numbers start anew, they are numbered on."""
    sessions = [column for column in table.columns if folded(column) in _SESSION_COLUMNS]
    runs = combined(len(table), *(table[column] for column in (*sessions, "run")))
    if runs.max() + 1 == table["run"].nunique():
        return table["run"].to_numpy(), []
    names = listing(column.removeprefix(FROM_FILE) for column in sessions)
    return runs + 1, [f"Runs of one number that differ in {names} are taken as different runs."]


def _is_sorted(blocks: "pd.Series[int]", runs: Ints, labels: Coded) -> bool:
    """Whether every run has each label once, in the same order, as estimates often have."""
    first = pd.DataFrame({"run": runs, "code": labels.codes})[~blocks.duplicated().to_numpy()]
    same_order = first.groupby("run")["code"].agg(tuple).nunique() == 1
    return same_order and not first.duplicated().any()
