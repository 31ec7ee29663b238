"""Changing a folder's files so that a whole result can be seen in it at every moment.

No file system swaps many files in one step. Nor can the folder itself be swapped: it may be a mount point or
a shell's current folder, and other programs keep files in it. So the new result is written out of sight, and
appears in one step as the subfolder `WHOLE`. Then the old files leave, and second names for the new ones come
in. ``result.json`` leaves first and comes in last, and only then does the subfolder go.
"""

import os
import secrets
import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from idealobserver.core.manifest import MANIFEST

if TYPE_CHECKING:
    from filelock import BaseFileLock

WHOLE = "whole-result-of-interrupted-save"
_PREFIX = ".idealobserver-"
LOCK = f"{_PREFIX}lock"
_STAGING = f"{_PREFIX}staging"
REPLACED = f"{_STAGING}/old"  # where the files go that leave
_WRITTEN = f"{_STAGING}/whole"
_ARRIVING = f"{_STAGING}/new"
# Saving takes seconds. A run that holds the folder for longer than this has probably been suspended.
_WAIT_SECONDS = 60


def lock(folder: Path) -> "BaseFileLock":
    """The right to change a folder. The system takes it back from a process that dies."""
    from filelock import FileLock

    # Locking needs the right to write, and colleagues may share the folder.
    return FileLock(folder / LOCK, timeout=_WAIT_SECONDS, mode=0o666)


def try_writing(folder: Path) -> None:
    """Raise the `OSError` that saving in this folder would, and leave no trace.

    The folder is not made and removed again, since another run may be about to use it or its parents.
    """
    nearest = next((each for each in (folder, *folder.parents) if os.path.lexists(each)), folder)
    trial = nearest / f".{secrets.token_hex(4)}"
    try:
        twin = trial / folder.relative_to(nearest)
        (twin / WHOLE).mkdir(parents=True)
        with lock(twin):
            (twin / WHOLE / MANIFEST).write_bytes(b"{}")
    finally:
        shutil.rmtree(trial, ignore_errors=True)


@contextmanager
def staged(folder: Path, files: Mapping[str, bytes]) -> Iterator[None]:
    """Hold these files out of sight in a locked folder, ready for `swap`."""
    try:
        # Not from `tempfile`: on Windows its folders are the owner's alone, and their files stay so.
        (folder / _WRITTEN).mkdir(parents=True)
        _write(folder / _WRITTEN, files)
        yield
    finally:
        clear(folder)


def swap(folder: Path, stale: Collection[str], new: Collection[str]) -> None:
    """Put the staged files, or those of an interrupted save, in place of the stale ones: all or none."""
    whole = folder / WHOLE
    source = whole if whole.exists() else folder / _WRITTEN
    names = sorted(new, key=lambda name: name == MANIFEST)
    shutil.rmtree(folder / _ARRIVING, ignore_errors=True)
    for part in (_ARRIVING, REPLACED):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name in names:
        _duplicate(source / name, folder / _ARRIVING / name)

    leaving = sorted(stale, key=lambda name: name != MANIFEST)
    moves = [] if source == whole else [(source, whole)]
    moves += [(folder / name, folder / REPLACED / name) for name in leaving]
    moves += [(folder / _ARRIVING / name, folder / name) for name in names]
    moves += [(whole, folder / _WRITTEN)]
    _move_all_or_none(moves)


def clear(folder: Path) -> None:
    """Remove the staging in a locked folder, whichever run left it, unless it is needed to finish a save."""
    if (folder / WHOLE / MANIFEST).exists():
        return
    for staging in list(folder.glob(f"{_PREFIX}*")):
        if staging.is_dir():
            shutil.rmtree(staging, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """Write one file in one step, and remove what killed attempts at it have left."""
    prefix = f"{_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"
    name = prefix + secrets.token_hex(4)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _write(path.parent, {name: content})
        path.with_name(name).replace(path)
    finally:
        for partial in list(path.parent.glob(f"{prefix}*")):
            with suppress(OSError):
                partial.unlink()


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for name in files:  # they must be on the disk before the old ones go, in case the power fails
        with (folder / name).open("r+b") as stream:
            os.fsync(stream.fileno())


def _duplicate(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # memory sticks and some shares have no hard links
        _write(target.parent, {target.name: source.read_bytes()})


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if target.exists() and not source.exists():
                target.replace(source)
        raise
