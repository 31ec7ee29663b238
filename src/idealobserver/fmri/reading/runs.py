"""The images to be read, each with its sidecar, events and confounds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading.folders import sidecar
from idealobserver.fmri.reading.hemispheres import joined
from idealobserver.fmri.reading.names import (
    best_versions,
    bids_columns,
    check_one_version,
    entities,
    subjects_in,
    without_version,
)
from idealobserver.fmri.reading.pairing import by_number, check_order, files, is_path, several, ten_before_two
from idealobserver.fmri.reading.tables import read_confounds
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.media.images import ImageSource, Series
from idealobserver.io.paths import SUBJECT, names_subject, natural_order, with_subject
from idealobserver.io.where import Where

_PATH_OPTIONS = ("labels", "events", "mask", "atlas", "confounds")


@dataclass(frozen=True)
class Reading:
    """The keywords of `read_scans`."""

    labels: Any = None
    events: Any = None
    mask: Any = None
    atlas: Any = None
    confounds: Any = None
    confound_columns: str | Sequence[str] | None = None
    label: str | None = None
    run: str | None = None
    task: str | Sequence[str] | None = None
    tr: float | Sequence[float | None] | None = None
    delay: float = 4.0
    design: str = "auto"
    start: float | None = None
    independent_runs: bool = False
    derive: Derive = None
    where: Where = None

    @property
    def task_column(self) -> str | None:
        """The column of tasks, if ``task`` is a single name."""
        return self.task if isinstance(self.task, str) else None

    @property
    def task_names(self) -> list[str] | None:
        """Each image's task, if ``task`` is a list."""
        return None if self.task is None or isinstance(self.task, str) else list(self.task)

    def of_subject(self, subject: str | None) -> "Reading":
        """The same, with ``{subject}`` filled in."""
        return replace(self, **{name: filled(getattr(self, name), subject) for name in _PATH_OPTIONS})


@dataclass(frozen=True)
class Run:
    """An image, which is usually one run, and what belongs to it.

    Attributes
    ----------
    sidecar : dict
        The fields of its JSON files.
    columns : dict
        Its session, task and run, if it has a BIDS name.
    tr, task
        What the user gave for it.
    """

    series: Series
    sidecar: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    events: Any = None
    confounds: Any = None
    mask: Path | None = None
    tr: float | None = None
    task: str | None = None


def filled(given: Any, subject: str | None) -> Any:
    """Paths with the subject's name in them."""
    if subject is not None:
        return with_subject(given, str(subject))
    for path in several(given):
        if names_subject(path):
            raise InputError(f"`{path}` has `{SUBJECT}` in it. Say who is meant with {option('subject')}.")
    return given


def opened(images: Sequence[ImageSource]) -> tuple[list[Series], list[str]]:
    """The images, with each run's hemispheres joined; and a note of that. Their volumes are not read yet."""
    series = joined([Series(image) for image in images])
    if not series:
        raise InputError("No scans were given. Name one image, or one per run.")
    first = series[0]
    for other in series[1:]:
        if not other.space.same_as(first.space):
            raise InputError(
                f"{other.name} is on another grid than {first.name}: {other.space}, against {first.space}. "
                "Bring all runs into one space first."
            )
    if len(series) == len(images):
        return series, []
    return series, [f"Each run's hemispheres are joined into one image, of {first.space}."]


def named_runs(images: list[ImageSource]) -> tuple[list[Run], list[str]]:
    """The runs among images that the user named, and the guesses that were made."""
    notes: list[str] = []
    paths = [Path(image) for image in images if is_path(image)]  # type: ignore[arg-type]
    if len(paths) == len(images):
        paths, notes = best_versions(paths, without_version)
        check_one_version(paths, without_version)
        images = list(paths)
    series, joining = opened(images)
    if len(subjects := subjects_in(paths)) > 1:
        notes.append(
            f"The images of subjects {listing(subjects, most=3)} are taken as runs of one brain. To decode "
            f"each alone, write `sub-{SUBJECT}` in the paths."
        )
    in_bids = all({"sub", "task"} <= set(entities(path)) for path in paths) and len(paths) == len(images)
    runs = []
    for each in series:
        if each.path is None:
            runs.append(Run(each))
        else:
            columns = bids_columns(each.path) if in_bids and each.n_volumes > 1 else {}
            runs.append(Run(each, sidecar(each.path), columns))
    return runs, notes + joining


def with_given(runs: list[Run], options: Reading) -> tuple[list[Run], list[str]]:
    """Give each run what the user named for it, and note how files were paired."""
    paths = [run.series.path for run in runs]
    notes: list[str] = []
    given: dict[str, list[Any]] = {}
    if options.labels is not None:
        check_order(paths, "the labels")
    if options.task_names is not None:
        given["task"] = one_each(options.task_names, paths, "task")
    if np.ndim(options.tr):  # type: ignore[arg-type]
        given["tr"] = one_each(np.asarray(options.tr).tolist(), paths, "tr")
    elif options.tr is not None:
        given["tr"] = [options.tr] * len(runs)
    for role in ("events", "confounds"):
        named = getattr(options, role)
        # A single image's events may be spread over the files of a pattern.
        sources = files(named) if len(runs) > 1 or len(several(named)) > 1 else several(named)
        if role == "confounds" and len(sources) == 1:  # one table for all the runs
            check_order(paths, "the rows of the confounds")
            given[role] = sources + [None] * (len(runs) - 1)
        elif sources:
            given[role], pairing = _paired(sources, paths, role)
            notes += pairing

    runs = [
        replace(run, **{name: own[index] for name, own in given.items()}) for index, run in enumerate(runs)
    ]
    if ten_before_two(paths):
        runs.sort(key=lambda run: natural_order(str(run.series.path)))
    return runs, notes


def one_each(values: list[Any], paths: Sequence[Path | None], given_as: str) -> list[Any]:
    """Values that go with the images by their order."""
    _check_count(values, paths, given_as)
    if len(set(values)) > 1:
        check_order(paths, option(given_as))
    return values


def _check_count(values: list[Any], paths: Sequence[Path | None], given_as: str) -> None:
    if len(values) != len(paths):
        raise InputError(
            f"{option(given_as)} has {counted(len(values), 'value')} for {counted(len(paths), 'image')}. "
            "Give one per image."
        )


def _paired(sources: list[Any], paths: list[Path | None], role: str) -> tuple[list[Any], list[str]]:
    """The sources in the order of their images: by their numbers, or else as they were listed."""
    _check_count(sources, paths, role)
    order = by_number(paths, sources)
    if order is not None:
        notes = []
        if order != sorted(order):
            notes.append(f"The {role} are paired with the images by their numbers.")
        other = by_number(paths, sources, mirrored=True) or order
        if doubtful := [position for position, index in enumerate(order) if index != other[position]]:
            image = paths[doubtful[0]]
            source = sources[order[doubtful[0]]]
            notes.append(
                f"The names do not say which number is which, so `{source}` is taken to go with `{image}`. "
                "If it does not, write `run` before the run's number in both."
            )
        return [sources[index] for index in order], notes
    if len({str(each) if is_path(each) else id(each) for each in sources}) == 1:  # one design for all runs
        return sources, []
    check_order(paths, f"the {role}")
    check_order(sources, "the images")
    if paths[-1] is None or not is_path(sources[-1]):
        return sources, []
    return sources, [
        f"The {role} are not numbered like the images, so they are paired in the order given, down to "
        f"`{Path(sources[-1]).name}` with `{paths[-1].name}`."
    ]


def regressors(runs: list[Run], options: Reading) -> pd.DataFrame | None:
    """The confounds, one row per volume. One that only some runs have, such as a spike, is zero in others."""
    columns = as_names(options.confound_columns)
    sources = [run.confounds for run in runs if run.confounds is not None]
    if not sources:
        if columns:
            raise InputError(
                f"{option('confound_columns')} needs confounds. Give their files with {option('confounds')}."
            )
        return None
    lengths = [run.series.n_volumes for run in runs]
    if len(sources) == 1:
        lengths = [sum(lengths)]
    tables = read_confounds(sources, columns)
    for source, table, length in zip(sources, tables, lengths, strict=True):
        if len(table) != length:
            raise InputError(
                f"`{file_name(source)}` has {len(table):,} rows for {length:,} volumes. Give one row per "
                "volume."
            )
    return pd.concat(tables).fillna(0)


def file_name(source: Any) -> str:
    """How a result records a source."""
    return Path(source).name if is_path(source) else "(in memory)"
