"""A result's folder: what may be replaced in it, and where the result goes if that is not possible."""

import json
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from idealobserver.core import staging
from idealobserver.core.errors import InputError
from idealobserver.core.manifest import MANIFEST, REPORT, checksums_of, is_intact, is_sealed, record_in
from idealobserver.core.options import option
from idealobserver.core.wording import listing

Typed: TypeAlias = str | PathLike[str]
Record: TypeAlias = Mapping[str, Any]

# An analysis can be run again. Stimuli that people were shown cannot, so these kinds are never replaced.
STIMULUS_KINDS = ("dots", "energy")
# What other programs keep in a folder without being asked. It is left alone.
_OTHER_PROGRAMS = re.compile(
    r"""
    \..*                                                    # hidden: git, Jupyter, LibreOffice, the Finder
    | ~\$.* | .*~ | \#.*\#                                  # Office's locks, and editors' backups
    | (eh)?thumbs\.db | desktop\.ini | icon\r | @eadir      # file browsers, and Synology's servers
    | lost\+found | \$recycle\.bin | system\ volume\ information    # the top of a disk
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MOST_LETTERS = 50  # of a folder's name that its neighbour takes over: 200 bytes, of the 255 allowed
# Within `checked`, the checksums of the result that the folder held before the work.
_before_the_work: ContextVar[Mapping[str, int | None] | None] = ContextVar("before_the_work", default=None)


def as_path(typed: Typed) -> Path:
    """A path in which ``~`` is the home folder, as it is for the readers."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib's raises for an unknown user)


def real_path(typed: Typed) -> Path:
    """The full path, with its links followed."""
    return Path(os.path.realpath(as_path(typed)))


@contextmanager
def checked(folder: Typed, *, for_stimuli: bool = False) -> Iterator[None]:
    """Refuse an unusable folder at once. A result that another run saves there meanwhile is not replaced.

    A folder of stimuli passes only ``for_stimuli``, since whether they are the same is known only later.
    """
    with writing_to(folder):
        path = _as_folder(folder)
        staging.try_writing(path)
        if _is_ours(path):
            with _held(folder):
                earlier = record_in(path)
                _replaceable(folder, earlier)
        else:  # someone's own folder gets no lock file
            earlier = {}
            _replaceable(folder, earlier)
    if earlier.get("kind") in STIMULUS_KINDS and not for_stimuli:
        raise _holds_stimuli(folder)

    token = _before_the_work.set(earlier.get("checksums", {}))
    try:
        yield
    finally:
        _before_the_work.reset(token)


def save_files(folder: Typed, files: Mapping[str, bytes]) -> None:
    """Make these files the folder's one result. If that fails, save them elsewhere, and raise to say where.

    A folder that was plainly the wrong one to name, being neither ours nor `checked`, is only refused.
    """
    if misnamed := [name for name in files if Path(name).name != name]:
        raise InputError(f"{listing(misnamed)} cannot be a file's name. Rename that part of the result.")
    try:
        with writing_to(folder):
            _replace(folder, files)
    except InputError as error:
        write_failed = isinstance(error.__cause__, OSError)
        if not (write_failed or _before_the_work.get() is not None or _is_ours(as_path(folder))):
            raise
        for make_folder in (_new_beside, _new_temporary):
            with suppress(OSError):
                other = make_folder(folder)
                with _removed_if_empty(other):
                    _replace(other, files)
                raise InputError(f"{error}\nThe new result was saved in `{other}` instead.") from error
        raise


@contextmanager
def writing_to(path: Typed) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except TimeoutError as error:
        raise InputError(
            f"`{path}` stayed busy: another run may be saving there. Let it finish, or name another place."
        ) from error
    except OSError as error:
        raise InputError(
            f"Could not write to `{path}`: {error.strerror}. Nothing there was changed. "
            "Check the path and the free space, close any of its files that are open, or name another place."
        ) from error


def _replace(folder: Typed, files: Mapping[str, bytes]) -> None:
    new = json.loads(files[MANIFEST])
    with _held(folder) as path, staging.staged(path, files):
        # Writing takes time, so the folder is judged after it.
        earlier = record_in(path)
        _check_same_stimuli(folder, earlier, new)
        _check_no_other_run(folder, earlier, new)
        stale = _replaceable(folder, earlier, arriving=files)
        for name in stale:
            if name not in files and name in new["settings"].values():
                raise InputError(
                    f"This result was computed from `{name}`, which saving in `{folder}` would delete. "
                    "Name a new or empty folder."
                )
        staging.swap(path, stale, files)


@contextmanager
def _held(folder: Typed) -> Iterator[Path]:
    """Make the folder and lock it, and finish or clear away what a killed run has left."""
    path = _as_folder(folder)
    with _removed_if_empty(path) if not path.exists() else nullcontext():
        path.mkdir(parents=True, exist_ok=True)
        with staging.lock(path):
            try:
                if interrupted := record_in(path / staging.WHOLE):
                    earlier = record_in(path) or record_in(path / staging.REPLACED)
                    new = _replaceable(Path(folder, staging.WHOLE), interrupted)
                    staging.swap(path, _replaceable(folder, earlier, interrupted), new)
                staging.clear(path)
                yield path
            except BaseException:
                if not _holds_result(path):
                    with suppress(OSError):  # a run that waits for this lock notices, and makes another
                        (path / staging.LOCK).unlink()
                raise


def _as_folder(folder: Typed) -> Path:
    path = real_path(folder)
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(
            f"`{folder}` is a file. Name a new or empty folder for the result ({option('folder')})."
        )
    return path


def _is_ours(path: Path) -> bool:
    return os.path.lexists(path / staging.LOCK) or _holds_result(path)


def _holds_result(path: Path) -> bool:
    return bool(record_in(path / staging.WHOLE) or record_in(path))


def _replaceable(folder: Typed, *records: Record, arriving: Collection[str] = ()) -> list[str]:
    """The files in a folder that these results wrote. Refuse a folder where anything else would be lost."""
    path = as_path(folder)
    if not path.exists():
        return []
    written = [(checksums_of(record), record) for record in records]
    ours = {name for checksums, _ in written for name in checksums}
    names = {entry.name for entry in path.iterdir()}
    names -= {name for name in names - ours - set(arriving) if _OTHER_PROGRAMS.fullmatch(name)}
    if record_in(path / staging.WHOLE):
        names.discard(staging.WHOLE)

    to_check = names
    if ours and is_sealed(path / REPORT):  # it may have been written later, by `report`
        to_check = names - {REPORT}
    if foreign := sorted(to_check - ours):
        raise InputError(
            f"`{folder}` holds {listing(foreign, most=3)}, which no earlier result wrote. "
            f"Name a new or empty folder for the result ({option('folder')})."
        )
    changed = [
        name
        for name in sorted(to_check)
        if not any(name in checksums and is_intact(path / name, record) for checksums, record in written)
    ]
    if changed:
        raise InputError(
            f"In `{folder}`, {listing(changed, most=3)} changed after the earlier result was written, "
            f"and would be lost. Move that away, or name another folder ({option('folder')})."
        )
    if REPORT in to_check and all(checksums.get(REPORT) is None for checksums, _ in written):
        raise InputError(
            f"In `{folder}`, `{REPORT}` has no checksum to show that it is unedited. "
            f"Delete it or move it away, or name another folder ({option('folder')})."
        )
    return sorted(names)


def _check_same_stimuli(folder: Typed, earlier: Record, new: Record) -> None:
    """Refuse to replace a folder's stimuli, unless the new result holds them all again."""
    if earlier.get("kind") not in STIMULUS_KINDS:
        return
    before = checksums_of(earlier)
    after = checksums_of(new)
    stimuli = [f"{name}.npy" for name in earlier.get("arrays", [])] + earlier.get("images", [])
    same_recipe = all(earlier.get(key) == new[key] for key in ("kind", "seed", "settings"))
    same_files = all(before.get(name) == after.get(name) for name in stimuli)
    if not (same_recipe and same_files):
        raise _holds_stimuli(folder)


def _check_no_other_run(folder: Typed, earlier: Record, new: Record) -> None:
    """Refuse to replace a result that was not there when the user chose the folder."""
    before = _before_the_work.get()
    if before is not None and earlier and earlier.get("checksums", {}) not in (before, new["checksums"]):
        raise InputError(
            f"Another run saved its result in `{folder}` while this one was working, and it is kept. "
            f"Give each run a folder of its own ({option('folder')})."
        )


def _holds_stimuli(folder: Typed) -> InputError:
    return InputError(
        f"`{folder}` holds stimuli, which may have been shown, so they are never replaced. "
        f"Name a new or empty folder ({option('folder')}), or delete that one yourself."
    )


def _new_beside(folder: Typed) -> Path:
    """Make ``out-2`` beside ``out``, or else the next that is free."""
    path = Path(os.path.abspath(as_path(folder)))  # noqa: PTH100 (pathlib's keeps `..`, or follows links)
    numbers = count(2)
    while True:
        other = path.parent / f"{path.name[:_MOST_LETTERS]}-{next(numbers)}"
        with suppress(FileExistsError):
            other.mkdir()
            return other


def _new_temporary(_: Typed) -> Path:
    return Path(tempfile.mkdtemp(prefix="idealobserver-result-"))


@contextmanager
def _removed_if_empty(path: Path) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError):
            path.rmdir()
