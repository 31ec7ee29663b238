"""Scans as trials: masked, cleaned within runs, and labelled."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading.bids import find_runs
from idealobserver.fmri.reading.labelling import Timing, from_events, from_labels
from idealobserver.fmri.reading.tables import read_confounds
from idealobserver.io.media.images import ImageSource, Series, Space, read_volume
from idealobserver.io.tables.reading import Source

# The background, and with it the automatic mask, is the mean of this many volumes.
_BACKGROUND_VOLUMES = 20
# An image's bright and dark levels are these quantiles, which a few extreme voxels do not move.
_BRIGHT = 0.98
_DARK = 0.02
# As shares of the bright level: where a raw image's background ends, and the least that its dark level is.
_BACKGROUND_LEVEL = 0.1
_LEAST_RAW_LEVEL = -0.05
# How far from whole an atlas's numbers may be, since a file may store them with a scale factor.
_ATLAS_ROUNDING = 0.01


class Scans(Trials):
    """Trials whose features are voxels. `read_scans` and `read_bids` make them.

    ``table`` has the columns ``label``, ``run`` and ``block``, and ``task`` and ``seconds`` where known.

    Attributes
    ----------
    space : Space
    voxels : array, shape (n_features,)
        Each feature's index in the space.
    regions : array or None
        Each feature's number in the atlas.
    background : array
        The mean of the first volumes, over the whole space.
    cleaned : bool
        False for images of estimates, which are treated like a table of patterns.
    """

    space: Space
    voxels: Ints
    regions: Ints | None
    background: Floats
    cleaned: bool


def read_scans(
    images: ImageSource | Sequence[ImageSource],
    *,
    labels: Source | None = None,
    events: Source | Sequence[Source] | None = None,
    mask: ImageSource | Sequence[ImageSource] | None = None,
    atlas: ImageSource | None = None,
    confounds: Source | Sequence[Source] | None = None,
    confound_columns: str | Sequence[str] | None = None,
    label: str | None = None,
    run: str | None = None,
    task: str | Sequence[str] | None = None,
    tr: float | Sequence[float | None] | None = None,
    delay: float = 4.0,
    design: Literal["auto", "blocks", "trials", "series", "estimates"] = "auto",
    start: float = 0.0,
) -> Scans:
    """Read scans with their labels or events. Each voxel is detrended and z-scored within each run.

    Parameters
    ----------
    images : path, nibabel image, or a sequence of them
        NIfTI, Analyze, AFNI, MGH, GIFTI or CIFTI, in order of time.
    labels : path, DataFrame or array, optional
        One row per volume, with its label and its run. Labels are not shifted in time.
    events : path or DataFrame, one per image, optional
        BIDS events, in place of ``labels``.
    mask : image or several, optional
        The voxels to use: of several masks, those in all. By default those that are not background.
    atlas : image, optional
        Whole numbers that mark regions, each of which is analysed alone. Zero is no region.
    confounds : path or DataFrame, one per image, optional
    confound_columns : str or sequence of str, optional
        Names or patterns. By default fMRIPrep's motion and tissue signals, or all columns of another table.
    label, run : str, optional
        The columns that hold them. For events the label's is by default ``trial_type``.
    task : str, or one str per image, optional
        The column that says which task each label belongs to, or each image's task.
    tr : float, optional
        The repetition time in seconds, where the header's is wrong. It may be one per image.
    delay : float
        Seconds from a block of events to the volumes that it labels.
    design : {"auto", "blocks", "trials", "series", "estimates"}
        Whether events label blocks of volumes, or each gets an estimate of its own; and whether labelled
        images are a series in time, or estimates that must not be detrended.
    start : float
        The time of the first volume, on the events' clock.

    Returns
    -------
    Scans
        One trial per volume, or in an event-related design one per event.

    Examples
    --------
    >>> import nibabel as nib
    >>> data = 100 + np.random.default_rng(0).normal(size=(3, 3, 3, 40))
    >>> labels = pd.DataFrame({"label": np.repeat(["face", "house"] * 4, 5), "run": np.repeat([1, 2], 20)})
    >>> read_scans(nib.Nifti1Image(data, np.eye(4)), labels=labels)
    <Trials: 40 trials, 27 features, with state>
    """
    if (labels is None) == (events is None):
        raise InputError(
            f"Give either {option('labels')}, with one row per volume, or {option('events')}, with one file "
            "per run."
        )
    series = _open(images)
    space = series[0].space
    task_column = task if isinstance(task, str) else None
    image_tasks = None if task is None or isinstance(task, str) else _one_each(task, series, "task")
    timing = Timing(_repetition_times(tr, series), delay, design, start)
    first_volumes = np.concatenate(list(series[0].volumes(most=_BACKGROUND_VOLUMES)))
    background = first_volumes.mean(axis=0, dtype=float)
    raw = _is_raw(first_volumes[0])

    if labels is not None:
        found = from_labels(labels, series, timing, raw=raw, label=label, run=run, task=task_column)
    else:
        each_run = _one_each(events, series, "events")
        found = from_events(each_run, series, timing, label=label, task=task_column)
    if image_tasks is not None:
        found.table["task"] = np.array(image_tasks, dtype=object)[found.table["image"]]
    regressors, regressor_names = _confounds(confounds, as_names(confound_columns), series)
    regions = None if atlas is None else _regions(read_volume(atlas, space, "atlas"))
    masks = [read_volume(each, space, "mask") for each in _several(mask)]
    voxels, notes = _voxels(masks, regions, background, raw)
    if regressor_names:
        notes.append(f"Confounds taken out: {listing(regressor_names)}.")

    table = found.table.drop(columns="image")
    patterns = found.patterns(_load(series, voxels), regressors)
    scans = Scans(patterns, state=table["label"], groups=table["run"], table=table)
    scans.space = space
    scans.voxels = voxels
    scans.regions = None if regions is None else regions[voxels]
    scans.background = np.nan_to_num(background)
    scans.cleaned = found.cleaned
    scans.dropped = found.dropped
    scans.notes = (*found.notes, *notes)
    inputs = {"scans": images, "labels": labels, "events": events, "mask": mask, "atlas": atlas}
    files = {role: [_file(each) for each in _several(given)] for role, given in inputs.items()}
    scans.source = {**files, "confound_columns": regressor_names, **found.settings}
    return scans


def read_bids(
    folder: str | PathLike[str],
    subject: str,
    *,
    task: str | Sequence[str] | None = None,
    space: str | None = None,
    **options: Any,
) -> Scans:
    r"""Read one subject from a BIDS or fMRIPrep folder, with the events, confounds and masks found there.

    Parameters
    ----------
    folder : path
        Preprocessed scans under ``derivatives/fmriprep`` are taken in preference to raw ones.
    subject : str
    task : str or sequence of str, optional
        Needed where there are several. Two or more are decoded separately, and compared.
    space : str, optional
        fMRIPrep's output space, where there are several.
    **options
        As for `read_scans`. They take the place of what the folder holds.

    Returns
    -------
    Scans

    Examples
    --------
    >>> import tempfile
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
    runs, unprocessed = find_runs(Path(folder), str(subject), tasks=as_names(task), space=space)
    found: dict[str, Any] = {
        "tr": [each.sidecar.get("RepetitionTime") for each in runs],
        "start": runs[0].sidecar.get("StartTime", 0.0),
        "task": [each.task for each in runs] if len(as_names(task)) > 1 else None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    for role in ("events", "confounds", "mask"):
        if role in given or (role == "events" and "labels" in given):
            continue
        lacking = [each.image.name for each in runs if getattr(each, role) is None]
        if not lacking:
            found[role] = [getattr(each, role) for each in runs]
        elif role == "events" or (role == "confounds" and len(lacking) < len(runs)):
            raise InputError(
                f"No {role} were found for {listing(lacking, most=2)}. Name the BIDS folder that holds "
                f"them and `derivatives`, or give the files with {option(role)}."
            )
    scans = read_scans([each.image for each in runs], **(found | given))
    kind = "preprocessed runs" if runs[0].preprocessed else "raw runs, which are not corrected for motion"
    scans.notes = (f"The folder gave {len(runs)} {kind}.", *scans.notes)
    if unprocessed:
        scans.notes += (f"Left out, because they were not preprocessed: {listing(unprocessed, most=3)}.",)
    return scans


def _open(images: ImageSource | Sequence[ImageSource]) -> list[Series]:
    """The images, which must share one grid. Their volumes are not read yet."""
    series = [Series(image) for image in _several(images)]
    if not series:
        raise InputError("No scans were given. Name one image, or one per run.")
    first = series[0]
    for other in series[1:]:
        if not other.space.same_as(first.space):
            raise InputError(
                f"{other.name} is on another grid than {first.name}: {other.space}, against {first.space}. "
                "Bring all runs into one space first."
            )
    return series


def _repetition_times(tr: float | Sequence[float | None] | None, series: list[Series]) -> list[Any]:
    """What the user gave for each image, or None."""
    given = np.asarray(tr)
    if given.ndim == 0:
        return [tr] * len(series)
    return _one_each(given.tolist(), series, "tr")


def _voxels(
    masks: list[Floats], regions: Ints | None, background: Floats, raw: bool
) -> tuple[Ints, list[str]]:
    """The voxels in every mask and in the atlas, or without those in the foreground; and notes on them."""
    inside = [values != 0 for values in masks]
    if regions is not None:
        inside.append(regions != 0)
    notes = []
    if inside:
        voxels = np.flatnonzero(np.all(inside, axis=0))
    else:
        voxels = np.flatnonzero(_foreground(background, raw))
        notes.append(f"An automatic mask kept {len(voxels):,} of {len(background):,} voxels.")
    if not len(voxels):
        raise InputError("No voxel is left: the masks and the atlas have none in common. Check them.")
    if any(((values > 0) & (values < 0.5)).any() for values in masks):
        notes.append("The mask holds fractions. Every voxel that is not zero in it is used.")
    return voxels, notes


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _one_each(given: Any, series: list[Series], given_as: str) -> list[Any]:
    items = _several(given)
    if len(items) != len(series):
        raise InputError(
            f"{option(given_as)} has {counted(len(items), 'value')} for {counted(len(series), 'image')}. "
            "Give one per image, in the same order."
        )
    return items


def _file(source: object) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "(in memory)"


def _confounds(given: Any, columns: list[str], series: list[Series]) -> tuple[Floats | None, list[str]]:
    """One row per volume. A regressor that only some runs have, such as a spike's, is zero in the others."""
    if given is None:
        if columns:
            raise InputError(
                f"{option('confound_columns')} needs confounds. Give their files with {option('confounds')}."
            )
        return None, []
    sources = _several(given)
    lengths = [each.n_volumes for each in series]
    if len(sources) == 1:  # one table for all the runs
        lengths = [sum(lengths)]
    else:
        sources = _one_each(given, series, "confounds")
    tables = []
    for source, length in zip(sources, lengths, strict=True):
        values, names = read_confounds(source, columns)
        if len(values) != length:
            raise InputError(
                f"`{_file(source)}` has {len(values):,} rows for {length:,} volumes. Give one row per volume."
            )
        tables.append(pd.DataFrame(values, columns=names))
    joined = pd.concat(tables).fillna(0)
    return joined.to_numpy(), list(joined.columns)


def _regions(atlas: Floats) -> Ints:
    if not np.allclose(atlas, atlas.round(), atol=_ATLAS_ROUNDING):
        raise InputError("The atlas holds fractions. Give one with a whole number for each region.")
    return atlas.round().astype(int)


def _is_raw(volume: Floats) -> bool:
    """Whether values are a scanner's intensities, which are hardly ever negative, unlike estimates."""
    known = volume[np.isfinite(volume) & (volume != 0)]
    if not len(known):
        return False
    return bool(np.quantile(known, _DARK) > _LEAST_RAW_LEVEL * np.quantile(known, _BRIGHT))


def _foreground(mean: Floats, raw: bool) -> Bools:
    """In raw intensities, background is dark. In estimates it is constant, and so is left out later."""
    known = np.isfinite(mean) & (mean != 0)
    if not raw or not known.any():
        return np.isfinite(mean)
    bright = float(np.quantile(mean[known], _BRIGHT))
    foreground: Bools = known & (mean > _BACKGROUND_LEVEL * bright)
    return foreground


def _load(series: list[Series], voxels: Ints) -> Floats:
    """Every volume's values at these voxels. No whole run is ever held."""
    volumes = np.empty((sum(each.n_volumes for each in series), len(voxels)), dtype=np.float32)
    row = 0
    with stage("Reading scans", len(series)) as advance:
        for each in series:
            for batch in each.volumes():
                volumes[row : row + len(batch)] = batch.take(voxels, axis=1)
                row += len(batch)
            advance()
    return volumes
