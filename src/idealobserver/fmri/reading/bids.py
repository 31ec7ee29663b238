"""Finding one subject's runs in a BIDS or fMRIPrep folder."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import natural_order

_SCANS = ("_bold.nii.gz", "_bold.nii", "_bold.dtseries.nii", "_bold.func.gii")
# Entities that tell one run from another, and not one version of a run from another.
_RUN_ENTITIES = {"sub", "ses", "task", "acq", "ce", "rec", "dir", "run"}


@dataclass(frozen=True)
class RunFiles:
    """One run's scan, with what the folder holds for it. ``sidecar`` merges the JSON files that apply."""

    image: Path
    task: str
    events: Path | None
    confounds: Path | None
    mask: Path | None
    sidecar: dict[str, Any]
    preprocessed: bool


def list_subjects(folder: str | PathLike[str]) -> list[str]:
    """A BIDS folder's subjects, without ``sub-``."""
    return sorted(
        {path.name[4:] for root in _roots(Path(folder)) for path in root.glob("sub-*") if path.is_dir()}
    )


def find_runs(
    folder: Path, subject: str, *, tasks: Sequence[str], space: str | None
) -> tuple[list[RunFiles], list[str]]:
    """The subject's runs in order, preprocessed ones in preference to raw; and raw ones so passed over."""
    subject, roots = subject.removeprefix("sub-"), _roots(folder)
    scans = [
        path for root in roots for path in root.glob(f"sub-{subject}/**/func/*") if path.name.endswith(_SCANS)
    ]
    if not scans:
        raise InputError(
            f"`{folder}` holds no functional scans of subject `{subject}`. Its subjects are "
            f"{listing(list_subjects(folder)) or 'none'}. Name one with `--subject`."
        )
    scans = [path for path in scans if _entities(path).get("desc", "preproc") == "preproc"] or scans
    processed = [path for path in scans if {"desc", "space"} & set(_entities(path))]
    raw, scans = [path for path in scans if path not in processed], processed or scans
    scans = _choose(scans, [_entities(path).get("task", "") for path in scans], tasks, "task")
    spaces = [_space(path) for path in scans]
    meant = {name for name in spaces if name.split("_")[0] == space}
    scans = _choose(scans, spaces, list(meant) if len(meant) == 1 else [space] if space else [], "space")
    runs = [_run(path) for path in scans]
    own_tasks = {run.get("task") for run in runs}
    passed_over = [
        path.name for path in raw if _run(path) not in runs and _run(path).get("task") in own_tasks
    ]
    if repeated := [path.name for path, run in zip(scans, runs, strict=True) if runs.count(run) > 1]:
        raise InputError(
            f"One run has several scans: {listing(repeated, most=2)}. Name the files that you want."
        )
    found = [
        RunFiles(
            path,
            _entities(path).get("task", ""),
            _nearest(path, roots, "_events.tsv"),
            _nearest(path, roots, "_desc-confounds_*.tsv"),
            _nearest(path, roots, "_desc-brain_mask.nii*", exactly="space")
            if path.name.endswith(_SCANS[:2])
            else None,
            _sidecar(path, roots),
            bool(processed),
        )
        for path in sorted(scans, key=lambda path: natural_order(path.name))
    ]
    return found, sorted(passed_over)


def _roots(folder: Path) -> list[Path]:
    """The raw data's folder, then fMRIPrep's, whichever of them was named."""
    folder = folder.expanduser().resolve()
    if folder.parent.name == "derivatives":
        return [folder.parent.parent, folder]
    return [folder / "sourcedata" / "raw", folder, *sorted(folder.glob("derivatives/fmriprep*"))[-1:]]


def _entities(path: Path) -> dict[str, str]:
    parts = (part.partition("-") for part in path.name.split(".")[0].split("_"))
    return {key: value.lstrip("0") if key == "run" else value for key, dash, value in parts if dash}


def _run(path: Path) -> dict[str, str]:
    return {key: value for key, value in _entities(path).items() if key in _RUN_ENTITIES}


def _space(path: Path) -> str:
    entities = _entities(path)
    return "_".join(
        [
            entities.get("space", "native"),
            *(f"{key}-{entities[key]}" for key in ("res", "den", "hemi") if key in entities),
        ]
    )


def _choose(scans: list[Path], kinds: list[str], wanted: Sequence[str], entity: str) -> list[Path]:
    if set(wanted) - set(kinds) or (not wanted and len(set(kinds)) > 1):
        raise InputError(
            f"This subject's {entity}s are {listing(sorted(set(kinds)))}. Choose with `--{entity}`."
        )
    return [path for path, kind in zip(scans, kinds, strict=True) if not wanted or kind in wanted]


def _applying(scan: Path, roots: list[Path], ending: str) -> Iterable[Path]:
    """Files that BIDS's inheritance applies to a scan, the most specific last."""
    own = _entities(scan)
    inner = scan.relative_to(next(root for root in reversed(roots) if scan.is_relative_to(root))).parents
    found = [
        path for root in roots for level in reversed(inner) for path in (root / level).glob(f"*{ending}")
    ]
    fitting = [
        path
        for path in found
        if all(own.get(key) == value for key, value in _entities(path).items() if key != "desc")
    ]
    return sorted(fitting, key=lambda path: len(_entities(path)))


def _nearest(scan: Path, roots: list[Path], ending: str, exactly: str = "") -> Path | None:
    found = [
        path
        for path in _applying(scan, roots, ending)
        if _entities(path).get(exactly) == _entities(scan).get(exactly)
    ]
    return found[-1] if found else None


def _sidecar(scan: Path, roots: list[Path]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in _applying(scan, roots, "_bold.json"):
        try:
            merged |= json.loads(path.read_bytes())
        except (ValueError, TypeError) as error:
            raise InputError(f"`{path.name}` is not a JSON object ({error}). Correct it.") from error
    return merged
