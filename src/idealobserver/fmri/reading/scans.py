"""Scans as trials: masked, cleaned within runs, and labelled."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.reading.bids import SubjectScans
from idealobserver.fmri.reading.copies import find_copy
from idealobserver.fmri.reading.first_level import FirstLevel
from idealobserver.fmri.reading.labelling import is_rest
from idealobserver.fmri.reading.pairing import files, several
from idealobserver.fmri.reading.plan import Plan, check_found, plan_first_level, plan_images
from idealobserver.fmri.reading.runs import Reading, file_name, filled, named_runs
from idealobserver.fmri.reading.tables import with_own_names
from idealobserver.fmri.reading.voxels import FirstVolumes, choose_voxels, load
from idealobserver.io.expressions.derived import Derive, derivations
from idealobserver.io.media.images import ImageSource, Space
from idealobserver.io.near_labels import near_label_notes
from idealobserver.io.paths import is_folder
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Filter, Where, criteria


class Scans(Trials):
    """Trials whose features are voxels. `read_scans` and `read_bids` make them.

    ``table`` has the columns ``label``, ``run`` and ``block``; ``session``, ``task`` and ``seconds`` where
    known; and every column of the labels or events. Run numbers may recur in it, but not in ``groups``.

    Attributes
    ----------
    space : Space
    voxels : array, shape (n_features,)
        Each feature's index in the space.
    regions : array or None
        Each feature's number in the atlas.
    background : array
        The mean of the first volumes, over the whole space.
    head : array or None
        The same, if it is a picture of the head. Estimates and centred series have none.
    cleaned : bool
        False for images of estimates, which are treated like a table of patterns.
    subject : str or None
        The subject who was asked for.

    See Also
    --------
    read_scans, read_bids

    Examples
    --------
    >>> import nibabel as nib
    >>> data = 100 + np.random.default_rng(0).normal(size=(3, 3, 3, 40))
    >>> labels = pd.DataFrame({"label": np.repeat(["face", "house"] * 4, 5), "run": np.repeat([1, 2], 20)})
    >>> scans = read_scans(nib.Nifti1Image(data, np.eye(4)), labels=labels)
    >>> scans.features.shape, scans.space.shape
    ((40, 27), (3, 3, 3))
    """

    space: Space
    voxels: Ints
    regions: Ints | None
    background: Floats
    head: Floats | None = None
    cleaned: bool
    subject: str | None = None


def read_scans(
    images: ImageSource | Sequence[ImageSource],
    *,
    labels: Source | None = None,
    events: Source | Sequence[Source] | None = None,
    mask: ImageSource | Sequence[ImageSource] | None = None,
    atlas: ImageSource | Sequence[ImageSource] | None = None,
    confounds: Source | Sequence[Source] | None = None,
    confound_columns: str | Sequence[str] | None = None,
    label: str | None = None,
    run: str | None = None,
    task: str | Sequence[str] | None = None,
    tr: float | Sequence[float | None] | None = None,
    delay: float = 4.0,
    design: Literal["auto", "blocks", "trials", "series", "estimates"] = "auto",
    start: float | None = None,
    subject: str | None = None,
    independent_runs: bool = False,
    derive: Derive = None,
    where: Where = None,
) -> Scans:
    """Read scans with their labels or events, or the estimates in SPM, FEAT or GLMsingle folders.

    In a series, each voxel is detrended and z-scored within each run.

    Parameters
    ----------
    images : path, pattern, nibabel image, or a sequence of them
        NIfTI, Analyze, AFNI, MGH, GIFTI or CIFTI, in order of time; or first-level folders. The two
        hemispheres of a run count as one image.
    labels : path, DataFrame or array, optional
        One row per volume, with its label and its run. Labels are not shifted in time.
    events : path or DataFrame, one per image, optional
        BIDS events, in place of ``labels``. Files are paired with the images by their numbers.
    mask : image or several, optional
        The voxels to use: of several masks, those in all. By default those that are not background.
    atlas : image, or one per hemisphere, optional
        Whole numbers that mark regions, each of which is analysed alone. Zero is no region.
    confounds : path or DataFrame, one per image, optional
    confound_columns : str or sequence of str, optional
        Names or patterns. By default fMRIPrep's motion and tissue signals, or all columns of another table.
    label, run : str, optional
        The columns that hold them. For events the label's is by default ``trial_type``.
    task : str, or one str per image, optional
        The column that says which task each label belongs to, or each image's task.
    tr : float, optional
        The repetition time in seconds, in place of the sidecars' or the header's. It may be one per image.
    delay : float
        Seconds from a block of events to the volumes that it labels.
    design : {"auto", "blocks", "trials", "series", "estimates"}
        Whether events label blocks of volumes, or each gets an estimate of its own; and whether labelled
        images are a series in time, or estimates that must not be detrended.
    start : float, optional
        The time of the first volume, on the events' clock. By default the sidecar's ``StartTime``, or 0.
    subject : str, optional
        What ``{subject}`` stands for in any of the paths.
    independent_runs : bool
        Read runs even if they look like copies of each other, as two viewings of one film may.
    derive : optional
        Columns to make in the labels or events, as in `read_trials`. ``label`` may name one.
    where : optional
        Keep only the trials that meet this, as in `read_trials`. The others are still cleaned and modelled.

    Returns
    -------
    Scans
        One trial per volume, or in an event-related design one per event.

    See Also
    --------
    read_bids : Finds the files in a BIDS or fMRIPrep folder.
    read_patterns : For patterns that are already in a table.
    decode, searchlight : Analyse the scans.

    Examples
    --------
    >>> import nibabel as nib
    >>> data = 100 + np.random.default_rng(0).normal(size=(3, 3, 3, 40))
    >>> labels = pd.DataFrame({"label": np.repeat(["face", "house"] * 4, 5), "run": np.repeat([1, 2], 20)})
    >>> read_scans(nib.Nifti1Image(data, np.eye(4)), labels=labels)
    <Trials: 40 trials, 27 features, with state>
    """
    options = Reading(
        labels=labels,
        events=events,
        mask=mask,
        atlas=atlas,
        confounds=confounds,
        confound_columns=confound_columns,
        label=label,
        run=run,
        task=task,
        tr=tr,
        delay=delay,
        design=design,
        start=start,
        independent_runs=independent_runs,
        derive=derive,
        where=where,
    ).of_subject(subject)
    sources = files(filled(images, subject))
    if any(map(is_folder, sources)):
        found = FirstLevel(sources)
        return _loaded(plan_first_level(found, sources, options), options, subject, found)

    runs, notes = named_runs(sources)
    try:
        plan = plan_images(runs, notes, options)
    except InputError as error:
        if len(runs) == len(sources):
            raise
        # The message counts fewer images than were named, and the notes say why.
        raise InputError(" ".join([str(error), *notes])) from error
    return _loaded(plan, options, subject)


def read_bids(
    folder: str | PathLike[str],
    subject: str,
    *,
    task: str | Sequence[str] | None = None,
    space: str | None = None,
    pool_tasks: bool = False,
    **options: Any,
) -> Scans:
    r"""Read one subject from a BIDS or fMRIPrep folder, with the events, confounds and masks found there.

    Parameters
    ----------
    folder : path
        Preprocessed scans, in a ``derivatives`` inside or beside it, are taken in preference to raw ones.
    subject : str
    task : str or sequence of str, optional
        Needed where there are several. Two or more are decoded separately, and compared.
    space : str, optional
        fMRIPrep's output space, where there are several.
    pool_tasks : bool
        Read the tasks as further runs, and do not decode them separately. By default all that have events.
    **options
        As for `read_scans`. They take the place of what the folder holds.

    Returns
    -------
    Scans

    See Also
    --------
    list_subjects : The subjects that a folder holds.
    read_scans : For files that are named one by one.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import nibabel as nib
    >>> data = 100 + np.random.default_rng(0).normal(size=(3, 3, 3, 40))
    >>> events = pd.DataFrame({"onset": [0, 40], "duration": 20, "trial_type": ["face", "house"]})
    >>> with tempfile.TemporaryDirectory() as study:
    ...     func = Path(study, "sub-01", "func")
    ...     func.mkdir(parents=True)
    ...     nib.save(nib.Nifti1Image(data, np.eye(4)), func / "sub-01_task-view_bold.nii.gz")
    ...     events.to_csv(func / "sub-01_task-view_events.tsv", sep="\t", index=False)
    ...     scans = read_bids(study, "01", tr=2)
    >>> scans.table["label"].value_counts().to_dict()
    {'rest': 20, 'face': 10, 'house': 10}
    """
    given = {name: value for name, value in options.items() if value is not None}
    reading = Reading(**given).of_subject(str(subject).removeprefix("sub-"))
    found = SubjectScans(filled(folder, str(subject)), str(subject))
    tasks = as_names(task)
    pooling = []
    if pool_tasks:
        tasks = tasks or found.tasks_with_events()
        if len(tasks) > 1:
            pooling = [f"The runs of {listing(tasks)} are read together."]
    runs, notes = found.runs(tasks, space)
    if len(tasks) > 1 and not pool_tasks:
        runs = [replace(run, task=run.columns["task"]) for run in runs]
    check_found(runs, reading)
    return _loaded(plan_images(runs, notes + pooling, reading), reading, str(subject))


def _loaded(
    plan: Plan, options: Reading, subject: str | None, first_level: FirstLevel | None = None
) -> Scans:
    """Read the voxels. First-level folders bring their names, and a correction of their estimates."""
    found = plan.labelled
    table, column_notes = with_own_names(found.table.drop(columns="image"))
    resting = found.settings.get("rest_labels", [])
    picked = Filter(Table(table, "the trials"), criteria(options.where), partial(_blank_at_rest, resting))
    series = [run.series for run in plan.runs]
    space = series[0].space
    first = plan.first or FirstVolumes(series)
    shows_head = first.positive if found.cleaned else first.raw
    foreground = first.foreground(shows_head)
    if first_level is not None:  # FEAT and GLMsingle write zeros outside the brain
        foreground = np.isfinite(first.mean) & (first.mean != 0)
    voxels, regions, voxel_notes = choose_voxels(plan.mask, options.atlas, space, foreground)
    volumes = load(series, voxels)
    copy_notes = _check_independent(volumes, plan, vouched_for=options.independent_runs)
    if first_level is not None:
        first_level.correct(volumes, found.volume_runs)
    patterns = found.patterns(volumes, None if plan.confounds is None else plan.confounds.to_numpy())

    scans = Scans(patterns, state=table["label"], groups=found.groups, table=table)
    scans.space = space
    scans.voxels = voxels
    scans.regions = regions
    scans.background = np.nan_to_num(first.mean)
    if shows_head and first_level is None:
        scans.head = scans.background
    scans.subject = subject
    scans.cleaned = found.cleaned
    scans.dropped = pd.DataFrame(index=found.lost)
    own_name = found.settings.get("label", "label")
    named = table["label"].to_frame(own_name)
    scans.notes = (
        *found.notes,
        *copy_notes,
        *column_notes,
        *near_label_notes(named, [own_name]),
        *voxel_notes,
    )
    inputs = {
        "scans": [half.path for each in series for half in getattr(each, "halves", [each])],
        "labels": [] if options.labels is None else [options.labels],
        "events": [run.events for run in plan.runs if options.labels is None and run.events is not None],
        "mask": several(plan.mask),
        "atlas": several(options.atlas),
    }
    scans.source = {role: list(map(file_name, sources)) for role, sources in inputs.items()}
    if first_level is not None:
        scans.source["scans"] = first_level.names
    scans.source["confound_columns"] = [] if plan.confounds is None else list(plan.confounds.columns)
    scans.source |= {**found.settings, "derive": list(map(str, derivations(options.derive)))}
    return picked.apply(scans)


def _blank_at_rest(resting: list[Any], table: Table, column: str) -> Bools:
    """Volumes of rest have no value in the events' columns, and are not left out for that."""
    codes, labels = table.encoded("label")
    at_rest = np.array([*(is_rest(label) or label in resting for label in labels), False])[codes]
    return np.asarray(at_rest & table.cells[column].isna())


def _check_independent(volumes: Floats, plan: Plan, *, vouched_for: bool) -> list[str]:
    """Refuse a run that is a copy of another, and so would be its own training data; or only note it."""
    runs = plan.labelled.volume_runs
    copy = find_copy(volumes, runs, series=plan.labelled.cleaned)
    if copy is None:
        return []
    image_of = np.repeat(np.arange(len(plan.runs)), [run.series.n_volumes for run in plan.runs])
    names = []
    for code in (copy.first, copy.second):
        image = plan.runs[image_of[np.argmax(runs == code)]].series
        names.append(f"{code + 1} ({image.name})")
    finding = (
        f"Runs {listing(names, quote='')}, counted from 1, look like copies or versions of one acquisition: "
        f"their changes from volume to volume correlate at {copy.correlation:.2f}, and those of the median "
        f"pair at {copy.usual:.2f}."
    )
    override = option("independent_runs", True)
    if vouched_for:
        return [f"{finding} They are read because of {override}."]
    raise InputError(
        f"{finding} Each would be the other's training data. Leave one of them out, or give {override} if "
        "they were acquired separately, with the same stimuli."
    )
