"""Writing a result's folder whole or not at all, and never over anything else."""

import json
import os
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing

MANIFEST = "result.json"
REPORT = "report.html"
FORMAT = "idealobserver result"
_STAGING = ".idealobserver-"
_DESKTOP_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def earlier_files(folder: str | PathLike[str]) -> list[str]:
    """Name the files of the earlier result in a folder, and refuse a folder that holds anything else."""
    path = Path(folder)
    if not path.exists():
        return []
    if not path.is_dir():
        raise InputError(f"`{folder}` is a file. Name a new or empty folder for the result (`--out`).")
    names = {
        entry.name for entry in path.iterdir() if not entry.name.startswith((_STAGING, "._"))
    } - _DESKTOP_FILES
    ours = _listed(path / MANIFEST)
    # A report may have been written again, with `report`.
    checked = names - {REPORT} if ours and is_report(path / REPORT) else names
    if foreign := sorted(checked - set(ours)):
        raise InputError(
            f"`{folder}` holds {listing(foreign, most=3)}, which no earlier result wrote. "
            "Name a new or empty folder for the result (`--out`)."
        )
    if changed := [name for name in sorted(checked) if not _intact(path / name, ours[name])]:
        raise InputError(
            f"In `{folder}`, {listing(changed, most=3)} changed after the earlier result was written, "
            "and would be lost. Move that away, or name another folder (`--out`)."
        )
    return sorted(names)


def is_report(path: Path) -> bool:
    """Whether a file is a report of ours."""
    return path.is_file() and b'<meta name="generator" content="idealobserver' in path.read_bytes()


def replace_files(folder: str | PathLike[str], files: Mapping[str, bytes], stale: list[str]) -> None:
    """Put these files in place of the stale ones. After any failure the folder is as it was."""
    path = Path(folder)
    is_new = not os.path.lexists(path)
    moves: list[tuple[Path, Path]] = []
    try:
        path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=path) as staging:
            for name, content in files.items():
                Path(staging, f"new-{name}").write_bytes(content)
            plan = [(path / name, Path(staging, f"old-{name}")) for name in stale]
            plan += [(Path(staging, f"new-{name}"), path / name) for name in files]
            try:
                for source, target in plan:
                    moves.append((source, target))
                    source.replace(target)
            except BaseException:
                for source, target in reversed(moves):
                    if not source.exists():
                        target.replace(source)
                raise
    except OSError as error:
        raise InputError(
            f"Could not write to `{folder}`: {error.strerror}. Nothing there was changed. "
            "Close any of its files that are open, free some space, or name another folder."
        ) from error
    finally:
        if is_new:
            with suppress(OSError):
                path.rmdir()  # which succeeds only if nothing was written


def _listed(manifest: Path) -> dict[str, int | None]:
    """An earlier result's files, with their checksums where it has them."""
    try:
        record = json.loads(manifest.read_bytes())
        names = [MANIFEST, *record["files"]] if record["format"] == FORMAT else []
        return {name: record.get("checksums", {}).get(name) for name in names}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _intact(path: Path, checksum: int | None) -> bool:
    if checksum is None or not path.is_file():
        return path.is_file()
    found = 0
    with path.open("rb") as stream:
        while part := stream.read(2**22):
            found = zlib.crc32(part, found)
    return found == checksum
