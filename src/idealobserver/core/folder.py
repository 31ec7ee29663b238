"""Writing a result's folder whole or not at all, and never over anything else."""

import json
import tempfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from idealobserver.core.errors import InputError, listing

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
    names = {entry.name for entry in path.iterdir() if not entry.name.startswith(_STAGING)} - _DESKTOP_FILES
    if foreign := sorted(names - _listed(path / MANIFEST)):
        raise InputError(
            f"`{folder}` holds {listing(foreign, most=3)}, which no earlier result wrote. "
            "Name a new or empty folder for the result (`--out`)."
        )
    return sorted(names)


def replace_files(folder: str | PathLike[str], files: Mapping[str, bytes], stale: list[str]) -> None:
    """Put these files in place of the stale ones. After any failure the folder is as it was."""
    path = Path(folder)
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


def _listed(manifest: Path) -> set[str]:
    try:
        record = json.loads(manifest.read_bytes())
        return {MANIFEST, REPORT, *record["files"]} if record["format"] == FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
