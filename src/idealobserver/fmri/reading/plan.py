"""All that is decided about the rows before the voxels are loaded: labels, runs, columns and confounds."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading.event_labels import from_events
from idealobserver.fmri.reading.first_level import FirstLevel
from idealobserver.fmri.reading.labelling import Labelled, from_labels
from idealobserver.fmri.reading.models import NO_CONDITION, spm_conditions
from idealobserver.fmri.reading.pairing import check_order, files
from idealobserver.fmri.reading.runs import Reading, Run, one_each, regressors, with_given
from idealobserver.fmri.reading.tables import FROM_FILE, read_volume_labels
from idealobserver.fmri.reading.voxels import FirstVolumes
from idealobserver.io.expressions.derived import add_derived, derivations
from idealobserver.io.tables.cells import Table


@dataclass(frozen=True)
class Plan:
    """The images that will be read, their trials, and the confounds with one row per volume.

    ``first`` is there if the first volumes had to be read to tell a series from estimates.
    """

    runs: list[Run]
    labelled: Labelled
    mask: Any
    confounds: pd.DataFrame | None = None
    first: FirstVolumes | None = None


def plan_images(runs: list[Run], notes: list[str], options: Reading) -> Plan:
    """Label images by a table of volumes, or by events. ``notes`` say how they were chosen."""
    runs, pairing = with_given(runs, options)
    has_events = all(run.events is not None for run in runs)
    has_neither = options.labels is None and not has_events
    has_both = options.labels is not None and options.events is not None
    if has_neither or has_both:
        raise InputError(
            f"Give either {option('labels')}, with one row per volume, or {option('events')}, with one file "
            "per run."
        )
    first = None
    if options.labels is None:
        labelled = from_events(runs, options)
        runs_from_file = False
    else:
        table, label = _given_labels(options)
        runs_from_file = "run" in table
        design = options.design
        are_conditions = spm_conditions([run.series for run in runs])
        if are_conditions is not None:
            if len(table) == len(runs):
                table = table[are_conditions].reset_index(drop=True)
            runs = list(compress(runs, are_conditions))
            design = "estimates" if design == "auto" else design
        first = FirstVolumes([run.series for run in runs])
        labelled = from_labels(table, runs, design, raw=first.raw)
        labelled.settings["label"] = label
        if n_others := (are_conditions or []).count(False):
            labelled.lost += [NO_CONDITION] * n_others
            labelled.notes.append(
                f"Left out: {counted(n_others, 'beta')} that SPM describes as no condition's first regressor."
            )

    _add_columns(labelled, runs, runs_from_file)
    confounds = regressors(runs, options)
    labelled.notes[:0] = [*notes, *pairing]
    if confounds is not None:
        labelled.notes.append(f"Confounds taken out: {listing(confounds.columns)}.")
    masks = [run.mask for run in runs]
    mask = options.mask
    if mask is None and all(masks):  # a BIDS folder had one for every run
        mask = list(dict.fromkeys(masks))
    return Plan(runs, labelled, mask, confounds, first)


def _given_labels(options: Reading, *, runs_known: bool = False) -> tuple[pd.DataFrame, str]:
    """The table that the user gave as ``labels``, and the name of its column of labels."""
    return read_volume_labels(
        options.labels,
        label=options.label,
        run=options.run,
        task=options.task_column,
        derive=options.derive,
        runs_known=runs_known,
    )


def _add_columns(labelled: Labelled, runs: list[Run], runs_from_file: bool) -> None:
    """Add each image's task if one was given, and what its BIDS name says."""
    table = labelled.table
    if runs[0].task is not None:
        table["task"] = np.array([run.task for run in runs], dtype=object)[table["image"]]
    if "task" in table:
        labelled.settings["task"] = "task"
    named = pd.DataFrame([run.columns for run in runs]).iloc[table["image"]]
    for name, values in named.items():
        is_taken = runs_from_file if name == "run" else name in table
        gives_way = values.isna().all() and f"{FROM_FILE}{name}" in table
        if not is_taken and not gives_way:
            table[name] = values.to_numpy()
    # Results name a run by its group, so that is its own number unless another image has it too.
    numbers = {run.columns.get("run") for run in runs}
    if not runs_from_file and len(numbers) == len(runs) and all(isinstance(each, int) for each in numbers):
        labelled.groups = table["run"].to_numpy()


def check_found(runs: list[Run], options: Reading) -> None:
    """Refuse a BIDS folder that lacks events, or that has confounds for only some of its runs."""
    for role in ("events", "confounds"):
        if getattr(options, role) is not None or (role == "events" and options.labels is not None):
            continue
        lacking = [run.series.name for run in runs if getattr(run, role) is None]
        if lacking and (role == "events" or len(lacking) < len(runs)):
            raise InputError(
                f"No {role} were found for {listing(lacking, quote='', most=2)}. Name the BIDS folder that "
                f"holds them and `derivatives`, or give the files with {option(role)}."
            )


def plan_first_level(found: FirstLevel, named: list[Any], options: Reading) -> Plan:
    """Label the estimates of first-level folders, as their models do or by a table with one row for each."""
    unused = ["events", "confounds", "confound_columns", "tr", "start"]
    if options.labels is None:
        unused += ["label", "run"]
        if options.task_column is not None:
            unused.append("task")
    given = [name for name in unused if getattr(options, name) is not None]
    if options.delay != Reading.delay:
        given.append("delay")
    if options.design not in ("auto", "estimates"):
        given.append("design")
    if given:
        raise InputError(
            f"{listing(map(option, given), quote='')} would have no effect with a folder of estimates. "
            "Leave that out."
        )
    table, label = _first_level_table(found, named, options)
    if options.task_names is not None:
        tasks = dict(zip(found.names, one_each(options.task_names, named, "task"), strict=True))
        table["task"] = table["folder"].map(tasks)
    runs = [Run(each) for each in found.series(files(options.mask) or options.atlas)]
    labelled = from_labels(table, runs, "estimates", raw=False)
    labelled.settings["label"] = label
    _add_columns(labelled, runs, runs_from_file=True)
    return Plan(runs, replace(labelled, notes=found.notes + labelled.notes, lost=found.lost), options.mask)


def _first_level_table(found: FirstLevel, named: list[Any], options: Reading) -> tuple[pd.DataFrame, str]:
    own = found.table
    without_design = InputError(
        f"GLMsingle's `DESIGNINFO` is missing. Give each trial's label and run with {option('labels')}, and "
        "any tasks as a column there."
    )
    if options.labels is None:
        if own is None:
            raise without_design
        conditions = Table(own.copy(), "the estimates' table")
        add_derived(derivations(options.derive), conditions)
        return conditions.cells, "label"
    check_order(named, "the labels")
    table, label = _given_labels(options, runs_known=own is not None)
    if own is None:
        if "run" not in table or options.task_names is not None:
            raise without_design
        return table, label
    if len(table) != len(own):
        raise InputError(
            f"There are {counted(len(table), 'label')} for {counted(len(own), 'estimate')} of conditions. "
            f"Give one row for each, or leave out {option('labels')}."
        )
    return table.assign(run=table.get("run", own["run"]), folder=own["folder"]), label
