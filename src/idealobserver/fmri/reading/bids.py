"""Finding one subject's runs in a BIDS or fMRIPrep folder."""

from collections.abc import Sequence
from enum import IntEnum
from os import PathLike
from pathlib import Path

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.reading.folders import find_roots, holds_preprocessed, inherited, sidecar, visible
from idealobserver.fmri.reading.names import (
    acquisition,
    best_versions,
    bids_columns,
    check_one_version,
    entities,
)
from idealobserver.fmri.reading.runs import Run, opened
from idealobserver.io.media.images import Series
from idealobserver.io.paths import names_subject, natural_order, short_names, subjects_matching

_SCANS = tuple(f"_bold.{kind}" for kind in ("nii.gz", "nii", "dtseries.nii", "func.gii", "mgz", "mgh"))


class _Stage(IntEnum):
    """How far a scan has been processed. Only the scans of the first stage that a subject has are read."""

    PREPROCESSED = 0
    OTHERWISE_DESCRIBED = 1  # smoothed or denoised, for example
    UNDESCRIBED = 2
    RAW = 3


def list_subjects(folder: str | PathLike[str]) -> list[str]:
    """A BIDS folder's subjects, without ``sub-``; or the names that ``{subject}`` stands for in a path.

    Parameters
    ----------
    folder : path
        A BIDS or fMRIPrep folder, or any path with ``{subject}`` in it.

    Returns
    -------
    list of str

    See Also
    --------
    read_bids, read_scans : Read one of the subjects.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Path(folder, "sub-01", "model").mkdir(parents=True)
    ...     list_subjects(folder), list_subjects(Path(folder, "sub-{subject}", "model"))
    (['01'], ['01'])
    """
    if names_subject(folder):
        return subjects_matching(folder)
    roots = find_roots(folder)
    found = [path for root in roots.raw for path in root.glob("sub-*") if path.is_dir()]
    # Other derivatives have `sub-` folders too, as FreeSurfer has for each session.
    found += [path for root in roots.derived for path in root.glob("sub-*") if _scans(path)]
    return sorted({path.name.removeprefix("sub-") for path in found})


def _scans(subject_folder: Path) -> list[Path]:
    return [path for path in visible(subject_folder, "**/func/*") if path.name.endswith(_SCANS)]


class SubjectScans:
    """The scans that a study holds of one subject: preprocessed ones, if there are any, and else raw ones."""

    def __init__(self, folder: str | PathLike[str], subject: str) -> None:
        subject = subject.removeprefix("sub-")
        roots = find_roots(folder)
        self._raw = roots.raw
        self._root_of = {
            scan: root for root in (*roots.raw, *roots.derived) for scan in _scans(root / f"sub-{subject}")
        }
        if not self._root_of:
            raise InputError(
                f"`{folder}` holds no functional scans of subject `{subject}`. Its subjects are "
                f"{listing(list_subjects(folder)) or 'none'}. Name one with {option('subject')}."
            )
        self._stage = min(map(self._stage_of, self._root_of))
        if self._stage == _Stage.RAW and any(map(holds_preprocessed, roots.derived)):
            raise InputError(
                f"Subject `{subject}` has only raw scans, while others are preprocessed. Preprocess them "
                "too, or name the raw files."
            )
        self._scans = [scan for scan in self._root_of if self._stage_of(scan) == self._stage]

    @property
    def tasks(self) -> list[str]:
        """The names of the tasks."""
        return sorted(set(map(_task, self._scans)))

    def tasks_with_events(self) -> list[str]:
        """The tasks apart from those, such as rest, that have no events."""
        return sorted({_task(scan) for scan in self._scans if self._inherited(scan, "events.tsv")})

    def spaces(self, task: str) -> list[str]:
        """The spaces that a task's scans are in."""
        scans = [scan for scan in self._scans if _task(scan) == task]
        best, _ = best_versions(scans, acquisition)
        return sorted(set(map(_space, best)))

    def runs(self, tasks: Sequence[str], space: str | None) -> tuple[list[Run], list[str]]:
        """The runs of these tasks in order, with what the folder holds for each; and notes on the choice."""
        scans = _choose(self._scans, list(map(_task, self._scans)), tasks, "task")
        if space is not None:
            scans = _in_space(scans, space)
        self._check_one_pipeline(scans)
        scans, notes = best_versions(scans, acquisition)
        if space is None:
            scans = _in_space(scans, space)
        check_one_version(scans, lambda scan: (acquisition(scan), entities(scan).get("hemi")))
        series, joining = opened(sorted(scans, key=lambda scan: natural_order(scan.name)))
        runs = [self._run(each) for each in series]
        return runs, [*self._origin_notes(scans, len(runs)), *notes, *joining]

    def _stage_of(self, scan: Path) -> _Stage:
        named = entities(scan)
        if named.get("desc", "preproc") != "preproc":
            return _Stage.OTHERWISE_DESCRIBED
        if "desc" in named or "space" in named:
            return _Stage.PREPROCESSED
        return _Stage.RAW if self._root_of[scan] in self._raw else _Stage.UNDESCRIBED

    def _check_one_pipeline(self, scans: list[Path]) -> None:
        first_root: dict[object, Path] = {}
        for scan in scans:
            root = self._root_of[scan]
            other = first_root.setdefault(acquisition(scan), root)
            if other != root:
                raise InputError(
                    f"Two pipelines hold the run of `{scan.name}`: {listing(short_names([other, root]))}. "
                    f"Name the folder of the one that you want, such as `{root}`, in place of the study's."
                )

    def _inherited(self, scan: Path, ending: str) -> list[Path]:
        return inherited(scan, self._root_of[scan], self._raw, ending)

    def _run(self, series: Series) -> Run:
        scan = series.path
        assert scan is not None
        masks = []
        if series.space.affine is not None:
            # A mask that names no space would be inherited by a scan in any space, whatever its grid.
            masks = self._inherited(scan, "_desc-brain_mask.nii*")
            masks = [mask for mask in masks if entities(mask).get("space") == entities(scan).get("space")]
        return Run(
            series,
            sidecar(scan, self._root_of[scan], self._raw),
            bids_columns(scan),
            events=_last(self._inherited(scan, "events.tsv")),
            confounds=_last(self._inherited(scan, "_desc-confounds_*.tsv")),
            mask=_last(masks),
        )

    def _origin_notes(self, scans: list[Path], n_runs: int) -> list[str]:
        """Where the runs came from, and which other scans of their tasks were passed over."""
        roots = {self._root_of[scan] for scan in scans}
        if self._stage == _Stage.RAW:
            notes = [f"The folder gave {counted(n_runs, 'raw run')}, not corrected for motion."]
        else:
            names = listing(sorted(root.name for root in roots))
            notes = [f"The folder gave {counted(n_runs, 'preprocessed run')}, from {names}."]
        tasks = set(map(_task, scans))
        read = set(map(acquisition, scans))
        others = [scan for scan in self._root_of if _task(scan) in tasks]
        missing = [scan for scan in others if acquisition(scan) not in read]
        if missing:
            names = listing(sorted(scan.name for scan in missing), most=3)
            notes.append(f"Left out, because they were not preprocessed like the others: {names}.")
        pipelines = {self._root_of[scan] for scan in others} - roots - set(self._raw)
        if pipelines:
            names = listing(sorted(root.name for root in pipelines))
            notes.append(f"The scans in {names} were passed over. To read them, name their folder.")
        return notes


def _last(paths: list[Path]) -> Path | None:
    return paths[-1] if paths else None


def _task(path: Path) -> str:
    return entities(path).get("task", "")


def _space(path: Path) -> str:
    """A scan's space with its resolution, as in ``MNI152NLin2009cAsym_res-2``."""
    named = entities(path)
    details = [f"{key}-{named[key]}" for key in ("cohort", "res", "den") if key in named]
    return "_".join([named.get("space", "native"), *details])


def _in_space(scans: list[Path], space: str | None) -> list[Path]:
    """The scans in one space. Its name alone will do if it has one resolution, and ``_hemi-L`` may follow."""
    space, _, side = (space or "").partition("_hemi-")
    if side:
        scans = [scan for scan in scans if entities(scan).get("hemi") == side]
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
