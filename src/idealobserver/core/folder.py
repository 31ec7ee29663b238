"""Writing a result's folder whole or not at all, and never over anything that would be lost."""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import listing

MANIFEST = "result.json"
REPORT = "report.html"
FORMAT = "idealobserver result"
# An analysis can be run again. Stimuli that people were shown cannot, so these kinds are never replaced.
STIMULUS_KINDS = ("dots", "energy")
_STAGING = ".idealobserver-"
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_SEAL = b"\n<!-- idealobserver checksum %08x -->\n"
_READ_BYTES = 2**22  # movies can be larger than the memory


def as_path(typed: str | PathLike[str]) -> Path:
    """A path in which ``~`` is the home folder, as it is for the readers."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib's raises for an unknown user)


def earlier_files(folder: str | PathLike[str], *, for_stimuli: bool = False) -> list[str]:
    """Name the files of the earlier result in a folder, and refuse a folder where anything would be lost.

    A folder of stimuli passes only ``for_stimuli``, which `check_same_stimuli` must then compare with them.
    """
    path = as_path(folder)
    if not path.exists():
        return []
    if not path.is_dir():
        raise InputError(
            f"`{folder}` is a file. Name a new or empty folder for the result ({option('folder')})."
        )
    names = {entry.name for entry in path.iterdir() if not entry.name.startswith((_STAGING, "._"))}
    names -= _DESKTOP_FILES
    record = _record(path)
    if record.get("kind") in STIMULUS_KINDS and not for_stimuli:
        raise _holds_stimuli(folder)

    checksums = _checksums(record)
    checked = names
    if record and _is_sealed(path / REPORT):  # it may have been written later, by `report`
        checked = names - {REPORT}
    if foreign := sorted(checked - set(checksums)):
        raise InputError(
            f"`{folder}` holds {listing(foreign, most=3)}, which no earlier result wrote. "
            f"Name a new or empty folder for the result ({option('folder')})."
        )
    if changed := [name for name in sorted(checked) if not _intact(path / name, checksums[name])]:
        raise InputError(
            f"In `{folder}`, {listing(changed, most=3)} changed after the earlier result was written, "
            f"and would be lost. Move that away, or name another folder ({option('folder')})."
        )
    if REPORT in checked and checksums[REPORT] is None:  # 0.1.0 kept no checksums
        raise InputError(
            f"In `{folder}`, `{REPORT}` has no checksum to show that it is unedited. "
            f"Delete it or move it away, or name another folder ({option('folder')})."
        )
    return sorted(names)


def check_same_stimuli(folder: str | PathLike[str], record: Mapping[str, Any]) -> None:
    """Refuse to replace a folder's stimuli, unless the result with this manifest holds them all again."""
    earlier = _record(as_path(folder))
    if earlier.get("kind") not in STIMULUS_KINDS:
        return
    before, after = _checksums(earlier), _checksums(record)
    stimuli = [f"{name}.npy" for name in earlier.get("arrays", [])] + earlier.get("images", [])
    same_recipe = all(earlier.get(key) == record[key] for key in ("kind", "seed", "settings"))
    same_files = all(before.get(name) == after.get(name) for name in stimuli)
    if not (same_recipe and same_files):
        raise _holds_stimuli(folder)


def sealed(report: bytes) -> bytes:
    """A report that ends with its own checksum, so that any later edit shows."""
    return report + _SEAL % zlib.crc32(report)


def is_unedited_report(path: Path) -> bool:
    """Whether a file is a report of ours, just as it was written."""
    if _is_sealed(path):
        return True
    checksum = _checksums(_record(path.parent)).get(REPORT)
    return checksum is not None and _intact(path, checksum)


def replace_files(folder: str | PathLike[str], files: Mapping[str, bytes], stale: list[str]) -> None:
    """Put these files in place of the stale ones. After any failure the folder is as it was."""
    path = as_path(folder)
    is_new = not os.path.lexists(path)
    # Not from `tempfile`: on Windows its folders are the owner's alone, and their files stay so when moved.
    staging = path / f"{_STAGING}{secrets.token_hex(4)}"
    try:
        staging.mkdir(parents=True)
        for name, content in files.items():
            (staging / f"new-{name}").write_bytes(content)
        moves = [(path / name, staging / f"old-{name}") for name in stale]
        moves += [(staging / f"new-{name}", path / name) for name in files]
        _move_all_or_none(moves)
    except OSError as error:
        raise InputError(
            f"Could not write to `{folder}`: {error.strerror}. Nothing there was changed. "
            "Close any of its files that are open, free some space, or name another folder."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                path.rmdir()  # which succeeds only if nothing was written


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _holds_stimuli(folder: str | PathLike[str]) -> InputError:
    return InputError(
        f"`{folder}` holds stimuli, which may have been shown, so they are never replaced. "
        f"Name a new or empty folder ({option('folder')}), or delete that one yourself."
    )


def _record(folder: Path) -> dict[str, Any]:
    """The manifest of the result in a folder. It is empty if there is none of ours."""
    try:
        record: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        _checksums(record)
        return record if record["format"] == FORMAT else {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _checksums(record: Mapping[str, Any]) -> dict[str, int | None]:
    """A result's files, with their checksums where it has them."""
    if not record:
        return {}
    known = record.get("checksums", {})
    return {name: known.get(name) for name in [MANIFEST, *record["files"]]}


def _is_sealed(path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes()
    return content == sealed(content[: -len(_SEAL % 0)])


def _intact(path: Path, checksum: int | None) -> bool:
    if checksum is None or not path.is_file():
        return path.is_file()
    found = 0
    with path.open("rb") as stream:
        while part := stream.read(_READ_BYTES):
            found = zlib.crc32(part, found)
    return found == checksum
