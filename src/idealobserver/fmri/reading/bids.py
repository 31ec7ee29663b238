"""Finding one subject's runs in a BIDS or fMRIPrep folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.paths import natural_order

_VOLUMES = ("_bold.nii.gz", "_bold.nii")
_SCANS = (*_VOLUMES, "_bold.dtseries.nii", "_bold.func.gii")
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
    """A BIDS folder's subjects, without ``sub-``.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "sub-01").mkdir()
    ...     list_subjects(folder)
    ['01']
    """
    folders = [path for root in _roots(Path(folder)) for path in root.glob("sub-*") if path.is_dir()]
    return sorted({path.name.removeprefix("sub-") for path in folders})


def find_runs(
    folder: Path, subject: str, *, tasks: Sequence[str], space: str | None
) -> tuple[list[RunFiles], list[str]]:
    """The subject's runs in order, preprocessed ones in preference to raw; and raw ones so passed over."""
    subject = subject.removeprefix("sub-")
    roots = _roots(folder)
    files = [path for root in roots for path in root.glob(f"sub-{subject}/**/func/*")]
    scans = [path for path in files if path.name.endswith(_SCANS)]
    if not scans:
        raise InputError(
            f"`{folder}` holds no functional scans of subject `{subject}`. Its subjects are "
            f"{listing(list_subjects(folder)) or 'none'}. Name one with {option('subject')}."
        )
    # Versions with another description, such as smoothed ones, are used only if there is nothing else.
    scans = [path for path in scans if _entities(path).get("desc", "preproc") == "preproc"] or scans
    processed = [path for path in scans if {"desc", "space"} & set(_entities(path))]
    raw = [path for path in scans if path not in processed]
    scans = processed or raw
    scans = _choose(scans, [_task(path) for path in scans], tasks, "task")
    scans = _in_space(scans, space)

    runs = [_run(path) for path in scans]
    repeated = [path.name for path in scans if runs.count(_run(path)) > 1]
    if repeated:
        raise InputError(
            f"One run has several scans: {listing(repeated, most=2)}. Name the files that you want."
        )
    own_tasks = {_task(path) for path in scans}
    passed_over = [path.name for path in raw if _run(path) not in runs and _task(path) in own_tasks]
    scans.sort(key=lambda path: natural_order(path.name))
    return [_files_of(path, roots, preprocessed=bool(processed)) for path in scans], sorted(passed_over)


def _files_of(scan: Path, roots: list[Path], *, preprocessed: bool) -> RunFiles:
    masks = []
    if scan.name.endswith(_VOLUMES):
        # A mask that names no space would be inherited by a scan in any space, whatever its grid.
        space = _entities(scan).get("space")
        masks = _applying(scan, roots, "_desc-brain_mask.nii*")
        masks = [path for path in masks if _entities(path).get("space") == space]
    return RunFiles(
        image=scan,
        task=_task(scan),
        events=_most_specific(_applying(scan, roots, "_events.tsv")),
        confounds=_most_specific(_applying(scan, roots, "_desc-confounds_*.tsv")),
        mask=_most_specific(masks),
        sidecar=_sidecar(scan, roots),
        preprocessed=preprocessed,
    )


def _roots(folder: Path) -> list[Path]:
    """The raw data's folder, then fMRIPrep's, whichever of them was named."""
    folder = folder.expanduser().resolve()
    if folder.parent.name == "derivatives":
        return [folder.parent.parent, folder]
    latest_fmriprep = sorted(folder.glob("derivatives/fmriprep*"))[-1:]
    return [folder / "sourcedata" / "raw", folder, *latest_fmriprep]


def _entities(path: Path) -> dict[str, str]:
    """The pairs in a file's name, such as ``{"sub": "01", "run": "2"}``."""
    entities = {}
    for part in path.name.split(".")[0].split("_"):
        key, dash, value = part.partition("-")
        if dash:
            entities[key] = value.lstrip("0") if key == "run" else value  # run-01 is run-1
    return entities


def _run(path: Path) -> dict[str, str]:
    return {key: value for key, value in _entities(path).items() if key in _RUN_ENTITIES}


def _task(path: Path) -> str:
    return _entities(path).get("task", "")


def _space(path: Path) -> str:
    """A scan's space with its resolution, as in ``MNI152NLin2009cAsym_res-2``."""
    entities = _entities(path)
    details = [f"{key}-{entities[key]}" for key in ("res", "den", "hemi") if key in entities]
    return "_".join([entities.get("space", "native"), *details])


def _in_space(scans: list[Path], space: str | None) -> list[Path]:
    """The scans in one space. Its name alone will do if it has one resolution."""
    spaces = [_space(path) for path in scans]
    wanted = list({name for name in spaces if name.split("_")[0] == space})
    if len(wanted) != 1:
        wanted = [space] if space else []
    return _choose(scans, spaces, wanted, "space")


def _choose(scans: list[Path], kinds: list[str], wanted: Sequence[str], entity: str) -> list[Path]:
    """The scans of the wanted kinds. None need be named if all are of one kind."""
    if not wanted and len(set(kinds)) == 1:
        return scans
    if not wanted or not set(wanted) <= set(kinds):
        raise InputError(
            f"This subject's {entity}s are {listing(sorted(set(kinds)))}. Choose with {option(entity)}."
        )
    return [path for path, kind in zip(scans, kinds, strict=True) if kind in wanted]


def _applying(scan: Path, roots: list[Path], ending: str) -> list[Path]:
    """Files that BIDS's inheritance applies to a scan, the most specific last."""
    own = _entities(scan)
    own_root = next(root for root in reversed(roots) if scan.is_relative_to(root))
    levels = list(reversed(scan.relative_to(own_root).parents))  # from the top down to the scan's folder
    found = [path for root in roots for level in levels for path in (root / level).glob(f"*{ending}")]

    def applies(path: Path) -> bool:
        return all(own.get(key) == value for key, value in _entities(path).items() if key != "desc")

    return sorted(filter(applies, found), key=lambda path: len(_entities(path)))


def _most_specific(applying: list[Path]) -> Path | None:
    return applying[-1] if applying else None


def _sidecar(scan: Path, roots: list[Path]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in _applying(scan, roots, "_bold.json"):
        try:
            merged |= json.loads(path.read_bytes())
        except (ValueError, TypeError) as error:
            raise InputError(f"`{path.name}` is not a JSON object ({error}). Correct it.") from error
    return merged
