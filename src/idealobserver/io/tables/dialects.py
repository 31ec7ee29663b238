"""How a text file is written: its encoding, separator and decimal mark, and where its header is."""

import codecs
import csv
import io
import locale
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_bytes
from idealobserver.io.tables.cells import NUMBER, decimal_mark
from idealobserver.io.tables.layouts import HEAD_ROWS, header_row

MOST_BYTES = 2**31
# In the order in which they are tried. Commas and spaces come last, since cells often hold them.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_PLAIN_ENCODINGS = ("ascii", "utf-8", "utf-8-sig")
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
UNDECODABLE = "backslashreplace"
# A file is scanned in parts of about this many bytes. Those in plain ASCII say nothing of its encoding, and
# to go through them would take chardet half as long as pandas needs to parse them.
_PART_BYTES = 2**18
# The first lines are read up to a limit in characters. Once there are a few, a smaller size is enough.
_MOST_HEAD_SIZE = 2**24
_ENOUGH_HEAD_SIZE = 2**21
_ENOUGH_LINES = 20
# The decimal mark is judged from this many first rows and columns.
_SAMPLE_SIDE = 200


@dataclass(frozen=True)
class Dialect:
    """What the first lines say about a file of delimited text.

    Attributes
    ----------
    n_lines : int
        In the whole file.
    n_skipped : int
        The lines above the first row of data.
    header : list of str
        A column without a name has an empty one.
    first_rows : list of lists of str
        The first rows of data.
    notes : list of str
        The guesses that are worth a mention.
    """

    path: Path
    encoding: str
    separator: str
    decimal: str
    n_lines: int
    n_skipped: int
    header: list[str]
    first_rows: list[list[str]]
    notes: list[str]

    @property
    def has_plain_encoding(self) -> bool:
        """Whether it is ASCII or UTF-8."""
        return self.encoding.lower() in _PLAIN_ENCODINGS

    @contextmanager
    def body(self) -> Iterator[TextIO]:
        """The file, open at its first row of data."""
        with as_text_file(self.path, self.encoding) as stream:
            for _ in range(self.n_skipped):
                next(stream)
            yield stream


def find_dialect(path: Path, has_header: bool, n_head_rows: int = HEAD_ROWS) -> Dialect:
    """Look at a file's first lines."""
    name = f"`{path.name}`"
    encoding, n_lines = scanned(path, MOST_BYTES)
    with as_text_file(path, encoding) as stream:
        lines = _head(stream, name, n_head_rows)
    separator, rows, last_lines = _split(lines)
    start, header, header_notes = header_row(rows, name, has_header)
    first_rows = [row for row in rows[start:] if any(row)]
    n_skipped = last_lines[start - 1] if start else 0
    if start and _has_row_names(lines[n_skipped - 1 : n_skipped + 1], header, first_rows):
        header = ["", *header]
    decimal = _decimal(first_rows, separator)

    notes = []
    if encoding.lower().startswith(("utf-16", "utf-32")):
        notes.append(f"{name} has the encoding {encoding}.")
    elif encoding.lower() not in _PLAIN_ENCODINGS:
        notes.append(f"{name} is read in the encoding {encoding}. If letters look wrong, save it as UTF-8.")
    if separator not in (",", "\t"):
        notes.append(f"{name} is separated by {SEPARATORS[separator]}.")
    if decimal == ",":
        notes.append(f"{name} has decimal commas.")
    notes += header_notes
    if separator == " ":
        notes += _short_row_notes(name, header, first_rows)
    return Dialect(path, encoding, separator, decimal, n_lines, n_skipped, header, first_rows, notes)


def scanned(path: Path, most_bytes: int) -> tuple[str, int]:
    """A text file's encoding (Unicode, or this system's code page), and its number of lines."""
    check_bytes(path.stat().st_size, path, most_bytes)
    telling = b""
    n_lines = 0
    with path.open("rb") as stream:
        while part := stream.read(_PART_BYTES) + stream.readline(_PART_BYTES):
            n_newlines = int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord("\n")))
            n_lines += n_newlines or part.count(b"\r")
            if len(telling) < _PART_BYTES and (not part.isascii() or b"\0" in part):
                telling += part
    if not telling:
        return "ascii", n_lines
    import chardet  # slow to import, and most tables are ASCII

    system = codecs.lookup(locale.getencoding()).name
    known = [*_UNICODE, "cp1252" if system in _PLAIN_ENCODINGS else system]
    encoding = chardet.detect(telling, max_bytes=len(telling), include_encodings=known)["encoding"]
    if encoding is None:
        raise InputError(f"`{path.name}` is not a text file. Save the table as CSV, .xlsx, .json or .mat.")
    return encoding, n_lines


def as_text_file(path: Path, encoding: str) -> TextIO:
    """Open a file. A byte that its encoding lacks is written out, so that labels stay distinct."""
    return path.open(encoding=encoding, errors=UNDECODABLE)


def _head(stream: TextIO, name: str, n_lines: int) -> list[str]:
    """The first lines, as many as are whole within a bounded size."""
    lines: list[str] = []
    size = 0
    while len(lines) < n_lines:
        line = stream.readline(_MOST_HEAD_SIZE - size)
        size += len(line)
        if not line or size == _MOST_HEAD_SIZE:
            break
        lines.append(line)
        if len(lines) > _ENOUGH_LINES and size > _ENOUGH_HEAD_SIZE:
            break
    if size == _MOST_HEAD_SIZE and len(lines) < 2:
        raise InputError(
            f"{name} begins with lines of over {_MOST_HEAD_SIZE // 2:,} characters. Give one row per trial."
        )
    if lines and lines[0].startswith("*** Header Start ***"):
        raise InputError(
            f"{name} is E-Prime's raw log, not a table. Open its .edat file in E-DataAid, "
            "choose File, Export, and save it for Excel or StatView."
        )
    return lines


def _split(lines: list[str]) -> tuple[str, list[list[str]], list[int]]:
    """Find the separator that most rows hold, and give the rows, and the line on which each ends."""
    head = "".join(lines)
    for separator in SEPARATORS:
        if separator not in head:
            continue
        rows, last_lines = _rows(head, separator)
        is_split = Counter(len(row) > 1 for row in rows if any(row))
        if is_split[True] > is_split[False] and (separator == "," or not _header_lacks(rows)):
            return separator, rows, last_lines
    return ",", *_rows(head, ",")


def _rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    rows = []
    last_lines = []
    usual_limit = csv.field_size_limit(_MOST_HEAD_SIZE)
    try:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for row in islice(reader, HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
            last_lines.append(reader.line_num)
    finally:
        csv.field_size_limit(usual_limit)
    return rows, last_lines


def _header_lacks(rows: list[list[str]]) -> bool:
    """Whether the separator is only inside cells: the line above the first split row is a CSV header."""
    filled = [row for row in rows if any(row)]
    first_split = next(index for index, row in enumerate(filled) if len(row) > 1)
    if first_split == 0:
        return False
    commas_above = "".join(filled[first_split - 1]).count(",")
    return 0 < commas_above <= "".join(filled[first_split]).count(",")


def _has_row_names(first_lines: list[str], header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table quotes its header and the rows' names, and has no name for the column of those."""
    quoted = all(line[0] == '"' for line in first_lines)
    return quoted and all(len(row) == len(header) + 1 and row[-1] for row in rows)


def _short_row_notes(name: str, header: list[str], rows: list[list[str]]) -> list[str]:
    """Spaces cannot mark an empty cell, and split a name of two words. Either shifts the columns."""
    n_names = sum(map(bool, header))
    widths = [sum(map(bool, row)) for row in rows]
    if len(set(widths)) == 1 and widths[0] < n_names:
        raise InputError(
            f"{name} is separated by spaces, and has {n_names} names above rows of {widths[0]} cells. Give "
            "each column a name of one word, or save the table with commas."
        )
    if min(widths, default=n_names) >= n_names:
        return []
    return [
        f"Some rows of {name} have fewer cells than it has columns, and are taken to lack the last. If they "
        "lack others, write NaN there."
    ]


def _decimal(rows: list[list[str]], separator: str) -> str:
    sample = [cell for row in rows[:_SAMPLE_SIDE] for cell in row[:_SAMPLE_SIDE]]
    if "," not in "".join(sample):
        return "."
    # Between commas, a quoted 1,2 is as likely a list, so any decimal point settles it.
    if separator == "," and any("." in cell and NUMBER.fullmatch(cell) for cell in sample):
        return "."
    return decimal_mark(sample, likely=separator == ";")
