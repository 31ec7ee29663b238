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
        One row a volume, with its label and its run. Labels are not shifted in time.
    events : path or DataFrame, one an image, optional
        BIDS events, in place of ``labels``.
    mask : image or several, optional
        The voxels to use: of several masks, those in all. By default those that are not background.
    atlas : image, optional
        Whole numbers that mark regions, each of which is analysed alone. Zero is no region.
    confounds : path or DataFrame, one an image, optional
    confound_columns : str or sequence of str, optional
        Names or patterns. By default fMRIPrep's motion and tissue signals, or all columns of another table.
    label, run : str, optional
        The columns that hold them. For events the label's is by default ``trial_type``.
    task : str, or one str an image, optional
        The column that says which task each label belongs to, or each image's task.
    tr : float, optional
        The repetition time in seconds, where the header's is wrong. It may be one an image.
    delay : float
        Seconds from a block of events to the volumes that it labels.
    design : {"auto", "blocks", "trials", "series", "estimates"}
        Whether events label blocks of volumes, or each gets an estimate of its own; and whether labelled
        images are a series in time, or estimates that must not be detrended.
    start : float
        The time of the first volume, on the events' clock.
    """
    if (labels is None) == (events is None):
        raise InputError("Give either `--labels`, with one row a volume, or `--events`, with one file a run.")
    series = [Series(image) for image in _several(images)]
    if not series:
        raise InputError("No scans were given. Name one image, or one a run.")
    space = series[0].space
    for other in series[1:]:
        if not other.space.same_as(space):
            raise InputError(
                f"{other.name} is on another grid than {series[0].name}: {other.space}, against {space}. "
                "Bring all runs into one space first."
            )
    tasks = None if task is None or isinstance(task, str) else _one_each(task, series, "task")
    column = task if isinstance(task, str) else None
    trs: list[Any] = (
        [tr] * len(series)
        if np.ndim(np.asarray(tr)) == 0
        else _one_each(np.asarray(tr).tolist(), series, "tr")
    )
    first = np.concatenate(list(series[0].volumes(most=20)))
    background, raw = first.mean(axis=0, dtype=float), _is_raw(first[0])
    options = Timing(trs, delay, design, start)
    if labels is not None:
        found = from_labels(labels, series, options, raw=raw, label=label, run=run, task=column)
    else:
        found = from_events(_one_each(events, series, "events"), series, options, label=label, task=column)
    if tasks is not None:
        found.table["task"] = np.array(tasks, dtype=object)[found.table["image"]]
    regressors, names = _confounds(confounds, as_names(confound_columns), series)

    regions = None if atlas is None else _regions(read_volume(atlas, space, "atlas"))
    given = [read_volume(each, space, "mask") for each in _several(mask)]
    if any(((values > 0) & (values < 0.5)).any() for values in given):
        found.notes.append("The mask holds fractions. Every voxel that is not zero in it is used.")
    masks = [values != 0 for values in given]
    masks += [] if regions is None else [regions != 0]
    voxels = np.flatnonzero(np.all(masks or [_foreground(background, raw)], axis=0))
    if not len(voxels):
        raise InputError("No voxel is left: the masks and the atlas have none in common. Check them.")

    table = found.table.drop(columns="image")
    scans = Scans(
        found.patterns(_load(series, voxels), regressors),
        state=table["label"],
        groups=table["run"],
        table=table,
    )
    scans.space, scans.voxels, scans.background = space, voxels, np.nan_to_num(background)
    scans.regions = None if regions is None else regions[voxels]
    scans.cleaned, scans.dropped = found.cleaned, found.dropped
    if not masks:
        found.notes.append(f"An automatic mask kept {len(voxels):,} of {len(background):,} voxels.")
    if names:
        found.notes.append(f"Confounds taken out: {listing(names)}.")
    scans.notes = tuple(found.notes)
    scans.source = {
        "scans": [_file(image) for image in _several(images)],
        **{
            role: [_file(each) for each in _several(files)]
            for role, files in {"labels": labels, "events": events, "mask": mask, "atlas": atlas}.items()
        },
        "confound_columns": names,
        **found.settings,
    }
    return scans


def read_bids(
    folder: str | PathLike[str],
    subject: str,
    *,
    task: str | Sequence[str] | None = None,
    space: str | None = None,
    **options: Any,
) -> Scans:
    """Read one subject from a BIDS or fMRIPrep folder, with the events, confounds and masks found there.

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
    """
    runs, unprocessed = find_runs(Path(folder), str(subject), tasks=as_names(task), space=space)
    found: dict[str, Any] = {
        "tr": [each.sidecar.get("RepetitionTime") for each in runs],
        "start": runs[0].sidecar.get("StartTime", 0.0),
        "task": [each.task for each in runs] if len(as_names(task)) > 1 else None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    for role in ("events", "confounds", "mask"):
        lacking = [each.image.name for each in runs if getattr(each, role) is None]
        if role in given or (role == "events" and "labels" in given):
            continue
        if not lacking:
            found[role] = [getattr(each, role) for each in runs]
        elif role == "events" or (role == "confounds" and len(lacking) < len(runs)):
            raise InputError(
                f"No {role} were found for {listing(lacking, most=2)}. Name the BIDS folder that holds "
                f"them and `derivatives`, or give the files with `--{role}`."
            )
    scans = read_scans([each.image for each in runs], **(found | given))
    kind = "preprocessed runs" if runs[0].preprocessed else "raw runs, which are not corrected for motion"
    scans.notes = (f"The folder gave {len(runs)} {kind}.", *scans.notes)
    if unprocessed:
        scans.notes += (f"Left out, because they were not preprocessed: {listing(unprocessed, most=3)}.",)
    return scans


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _one_each(given: Any, series: list[Series], given_as: str) -> list[Any]:
    if len(items := _several(given)) != len(series):
        raise InputError(
            f"{option(given_as)} has {counted(len(items), 'value')} for {counted(len(series), 'image')}. "
            "Give one an image, in the same order."
        )
    return items


def _file(source: object) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else "(in memory)"


def _confounds(given: Any, columns: list[str], series: list[Series]) -> tuple[Floats | None, list[str]]:
    """One row a volume. A regressor that only some runs have, such as a spike's, is zero in the others."""
    if given is None:
        if columns:
            raise InputError("`--confound-columns` needs confounds. Give their files with `--confounds`.")
        return None, []
    whole = len(_several(given)) == 1
    lengths = [sum(each.n_volumes for each in series)] if whole else [each.n_volumes for each in series]
    tables = []
    for source, length in zip(
        _several(given) if whole else _one_each(given, series, "confounds"), lengths, strict=True
    ):
        values, names = read_confounds(source, columns)
        if len(values) != length:
            raise InputError(
                f"`{_file(source)}` has {len(values):,} rows for {length:,} volumes. Give one row a volume."
            )
        tables.append(pd.DataFrame(values, columns=names))
    joined = pd.concat(tables).fillna(0)
    return joined.to_numpy(), list(joined.columns)


def _regions(atlas: Floats) -> Ints:
    if not np.allclose(atlas, atlas.round(), atol=0.01):
        raise InputError("The atlas holds fractions. Give one with a whole number for each region.")
    return atlas.round().astype(int)


def _is_raw(volume: Floats) -> bool:
    """Whether values are a scanner's intensities, which are hardly ever negative, unlike estimates."""
    known = volume[np.isfinite(volume) & (volume != 0)]
    return bool(len(known)) and bool(np.quantile(known, 0.02) > -0.05 * np.quantile(known, 0.98))


def _foreground(mean: Floats, raw: bool) -> Bools:
    """In raw intensities, background is below a tenth of the bright voxels. In estimates it is constant."""
    known = np.isfinite(mean) & (mean != 0)
    return known & (mean > 0.1 * np.quantile(mean[known], 0.98)) if raw and known.any() else np.isfinite(mean)


def _load(series: list[Series], voxels: Ints) -> Floats:
    volumes, row = np.empty((sum(each.n_volumes for each in series), len(voxels)), dtype=np.float32), 0
    with stage("Reading scans", len(series)) as advance:
        for each in series:
            for batch in each.volumes():
                volumes[row : row + len(batch)] = batch.take(voxels, axis=1)
                row += len(batch)
            advance()
    return volumes
