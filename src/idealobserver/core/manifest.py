"""``result.json``, and the checksums that show whether a result's files are as they were written."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MANIFEST = "result.json"
REPORT = "report.html"
FORMAT = "idealobserver result"
# The record's own entry among its checksums. It covers the content, so that git may change the line endings.
_OWN = "this record"
_SEAL = b"\n<!-- idealobserver checksum %08x -->\n"
_READ_BYTES = 2**22  # movies can be larger than the memory


def manifest(record: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    """The record as it is saved beside these files, with their checksums and its own."""
    checksums = {name: zlib.crc32(content) for name, content in files.items()}
    whole = {"format": FORMAT, **record, "files": sorted(files), "checksums": checksums}
    checksums[_OWN] = _own_checksum(whole)
    return json.dumps(whole, indent=1, allow_nan=False).encode()


def record_in(folder: Path) -> dict[str, Any]:
    """The record of the result in a folder. It is empty if there is none of ours."""
    try:
        record: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        checksums_of(record)
        return record if record["format"] == FORMAT else {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def checksums_of(record: Mapping[str, Any]) -> dict[str, int | None]:
    """A result's files, with their checksums. Version 0.1.0 kept none."""
    if not record:
        return {}
    known = record.get("checksums", {})
    return {name: known.get(name) for name in [MANIFEST, *record["files"]]}


def is_intact(path: Path, record: Mapping[str, Any]) -> bool:
    """Whether one of this record's files is as it was written, as far as the record can tell."""
    if not path.is_file():
        return False
    known = record.get("checksums", {})
    if path.name == MANIFEST:
        return _OWN not in known or known[_OWN] == _own_checksum(record)
    return path.name not in known or known[path.name] == _checksum(path)


def sealed(report: bytes) -> bytes:
    """A report that ends with its own checksum, so that any later edit shows."""
    return report + _SEAL % zlib.crc32(report)


def is_sealed(path: Path) -> bool:
    """Whether a file ends with the right checksum."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return content == sealed(content[: -len(_SEAL % 0)])


def is_unedited_report(path: Path) -> bool:
    """Whether a file is a report of ours, just as it was written."""
    return is_sealed(path) or checksums_of(record_in(path.parent)).get(REPORT) == _checksum(path)


def _own_checksum(record: Mapping[str, Any]) -> int:
    others = {name: checksum for name, checksum in record["checksums"].items() if name != _OWN}
    return zlib.crc32(json.dumps({**record, "checksums": others}).encode())


def _checksum(path: Path) -> int:
    found = 0
    with path.open("rb") as stream:
        while part := stream.read(_READ_BYTES):
            found = zlib.crc32(part, found)
    return found
