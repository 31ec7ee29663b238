"""Where a BIDS study keeps its raw data and derivatives, and which files a scan inherits there."""

import json
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from idealobserver.core.errors import InputError
from idealobserver.fmri.reading.names import entities
from idealobserver.io.paths import absolute

_DERIVATIVES = "derivatives"
# Where a study's raw data may be, from its top.
_SOURCE_DATA = "sourcedata/raw"
_RAW = (_SOURCE_DATA, "rawbids", "rawdata", "bids", ".")
# How many folders deep in `derivatives` a pipeline's subjects may be.
_DEEPEST = 2
_EXTENSION = re.compile(r"\.[^.]+(\.gz)?$")
# A sidecar gives one of these, and so overrules both in the sidecars above it.
_TIMING = ("RepetitionTime", "VolumeTiming")


class Roots(NamedTuple):
    """The folders that hold ``sub-`` folders: of raw data, and of derivatives."""

    raw: list[Path]
    derived: list[Path]


def visible(folder: Path, pattern: str) -> list[Path]:
    """What matches in a folder, apart from anything whose name, or whose folder's, starts with a dot."""
    found = sorted(folder.glob(pattern))
    return [path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts)]


def holds_preprocessed(folder: Path) -> bool:
    """Whether any subject in a folder has scans that are named as fMRIPrep names its own."""
    return any(folder.glob("sub-*/**/func/sub-*_desc-preproc_bold.*"))


def find_roots(named: str | PathLike[str]) -> Roots:
    """The study that a folder belongs to. Naming a pipeline's folder leaves the other pipelines out."""
    folder = absolute(named)
    for depth, above in enumerate([folder, *folder.parents][: _DEEPEST + 1]):
        if above.name.lower() == _DERIVATIVES:
            return Roots(_raw(above.parent, folder), _pipelines(folder, _DEEPEST - depth))
    if holds_preprocessed(folder):  # a pipeline that is kept elsewhere
        return Roots(_raw(folder.parent, folder), [folder])
    top = folder.parent.parent if folder.match(_SOURCE_DATA) else folder.parent
    holders = [inner for each in (folder, top) for inner in visible(each, "[Dd]erivatives")]
    derived = [root for each in holders for root in _pipelines(each, _DEEPEST)]
    return Roots(_with_subjects(folder / name for name in _RAW), derived)


def _raw(top: Path, pipeline: Path) -> list[Path]:
    return _with_subjects([pipeline / _SOURCE_DATA, *(top / name for name in _RAW)])


def _pipelines(folder: Path, depth: int) -> list[Path]:
    """The folders with subjects, from this one down."""
    found = _with_subjects([folder])
    if depth:
        for inner in visible(folder, "*"):
            if inner.is_dir() and not inner.name.startswith("sub-") and inner.name != "sourcedata":
                found += _pipelines(inner, depth - 1)
    return found


def _with_subjects(folders: Iterable[Path]) -> list[Path]:
    return [each for each in dict.fromkeys(folders) if any(path.is_dir() for path in each.glob("sub-*"))]


def inherited(scan: Path, root: Path, raw: list[Path], ending: str) -> list[Path]:
    """The files that BIDS's inheritance applies to a scan in ``root``, the one that counts most last.

    Derivatives rank above raw data, a lower folder above a higher one, and then a longer name.
    """
    own = entities(scan)
    levels = list(reversed(scan.relative_to(root).parents))  # from the top down to the scan's folder
    found = []
    tops = [root] if root in raw else [*raw, root]
    for top in tops:
        for level in levels:
            found += sorted(visible(top / level, f"*{ending}"), key=lambda path: len(entities(path)))

    def applies(path: Path) -> bool:
        named = entities(path)
        if path.suffix != ".json":  # here `desc-` says what the file is, as in `desc-confounds`
            named.pop("desc", None)
        *pairs, suffix = path.name.split("_")
        is_bids_name = all("-" in pair for pair in pairs) and (ending.startswith("_") or suffix == ending)
        return is_bids_name and named.items() <= own.items()

    return list(filter(applies, found))


def sidecar(scan: Path, root: Path | None = None, raw: list[Path] | None = None) -> dict[str, Any]:
    """The fields of a scan's JSON files: those that it inherits in a study, and the one of its own name."""
    scan = absolute(scan)
    if root is None:
        root = next((each for each in scan.parents if (each / "dataset_description.json").exists()), None)
    paths = []
    if root is not None and "_bold." in scan.name:
        paths = inherited(scan, root, _raw_of(root) if raw is None else raw, "bold.json")
    stem = _EXTENSION.sub("", scan.name)
    for name in (re.sub(r"\.(func|[dp]tseries)$", "", stem), stem):
        beside = scan.with_name(f"{name}.json")
        if beside.is_file():
            paths.append(beside)

    merged: dict[str, Any] = {}
    for path in paths:
        try:
            fields = {key: value for key, value in json.loads(path.read_bytes()).items() if value is not None}
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"`{path.name}` is not a JSON object ({error}). Correct it.") from error
        if any(key in fields for key in _TIMING):
            merged = {key: value for key, value in merged.items() if key not in _TIMING}
        merged |= fields
    return merged


def _raw_of(root: Path) -> list[Path]:
    """The raw data that a folder was derived from, or the folder itself."""
    for above in (root, *root.parents[:_DEEPEST]):
        if above.name.lower() == _DERIVATIVES:
            return _raw(above.parent, root)
    return _raw(root, root)
