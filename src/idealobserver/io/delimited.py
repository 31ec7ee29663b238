"""Delimited text, as experiment programs and spreadsheets save it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd

from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.io.arrays import check_bytes
from idealobserver.io.cells import (
    MISSING,
    NUMBER,
    Table,
    check_size,
    decimal_mark,
    header_row,
    labels,
)

MOST_BYTES = 2**31
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_PLAIN = ("ascii", "utf-8", "utf-8-sig")
_WORD = re.compile(r"(?!true|false|inf|nan)[a-z]", re.IGNORECASE)
_HEAD_LINES = 500
_HEAD_SIZE = 2**24


def scanned(path: Path, most_bytes: int) -> tuple[str, int]:
    """A text file's encoding, and its number of lines.

    chardet is shown the file's start and its first later parts that are not ASCII, to bound memory.
    """
    check_bytes(path.stat().st_size, path, most_bytes)
    shown, n_lines = list[bytes](), 0
    with path.open("rb") as stream:
        while part := stream.read(2**18) + stream.readline(2**18):
            n_lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == 10)) or part.count(b"\r")
            shown += [part] * (not shown or (len(shown) < 4 and not part.isascii()))
    data = b"".join(shown)
    if (encoding := chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]) is None:
        raise InputError(f"`{path.name}` is not a text file. Save the table as CSV, .xlsx, .json or .mat.")
    return encoding, n_lines


def read_delimited(path: Path, numbers: Sequence[str], has_header: bool) -> Table:
    """``numbers`` are the names or patterns of the columns that pandas may parse as numbers."""
    name, (encoding, n_lines) = f"`{path.name}`", scanned(path, MOST_BYTES)
    separator, rows, ends = _split(_head(path, encoding))
    start, header, titles = header_row(rows, name, has_header)
    body = [row for row in rows[start:] if any(row)]
    places, decimal = (
        range(max(map(len, [header, *body]))),
        decimal_mark([cell for row in body[:200] for cell in row[:200]], likely=separator == ";"),
    )
    check_size(n_lines, len(places), name)
    guesses = {
        f"has the encoding {encoding}": encoding.lower() not in _PLAIN,
        f"is separated by {_SEPARATORS[separator]}": separator not in ",\t",
        "has decimal commas": decimal == ",",
    }
    notes = [f"{name} {guess}." for guess, holds in guesses.items() if holds] + titles
    table = Table(
        pd.DataFrame(), name, path.name, notes, f"text in {encoding}, separated by {_SEPARATORS[separator]}"
    )
    wanted = {column for pattern in numbers for column in matching(pattern, header)}
    text: dict[Any, Any] = {}
    for place in places:
        if not (place < len(header) and header[place] in wanted):
            seen = {row[place] for row in body if place < len(row)}
            if not _is_measurement(seen):
                # Categories are faster, but pandas 3.1 makes numbers of them unless one is a word.
                text[place] = "category" if len(seen) < 100 and any(map(_WORD.match, seen)) else object
    empty: dict[Any, list[str]] = {place: [""] if place in text else ["", *MISSING] for place in places}
    with path.open(encoding=encoding) as stream, warnings.catch_warnings():
        # Text among numbers is named where it matters.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # pandas is fastest on a plain file that it opens itself.
        stream.readline()
        plain = encoding.lower() in _PLAIN and start == ends[0] == 1 and stream.newlines in ("\n", "\r\n")
        stream.seek(0)
        for _ in range(ends[start - 1] if start else 0):
            next(stream)
        cells = pd.read_csv(
            path.absolute() if plain else stream,
            skiprows=int(plain),
            compression=None,
            sep=separator,
            skipinitialspace=True,
            decimal=decimal,
            names=list(places),
            index_col=False,
            dtype=text,
            keep_default_na=False,
            na_values=empty,
        )
    for place in [place for place, kind in enumerate(cells.dtypes) if kind.kind == "O"]:
        column = cells[place].array
        codes, distinct = (
            (column.codes, column.categories)
            if isinstance(column, pd.Categorical)
            else pd.factorize(np.asarray(column))
        )
        # Where pandas met text after it had read numbers, those are written back as the file had them.
        texts = [
            each if isinstance(each, str) else str(each).replace(".", decimal) for each in distinct.tolist()
        ]
        cells[place] = labels(codes, texts, table, [*header[place : place + 1], ""][0], decimal)
    for place in places[len(header) :]:
        if (extra := cells[place].notna()).any():
            raise InputError(
                f"Row {extra.argmax() + 1} below the header of {name} has more cells than the header's "
                f"{len(header)}. Name every column, and quote cells that hold {_SEPARATORS[separator]}."
            )
    table.cells = cells[[place for place, title in enumerate(header) if title]].set_axis(
        list(filter(None, header)), axis=1
    )
    return table


def _head(path: Path, encoding: str) -> list[str]:
    """The first lines, as many as are whole within a bounded size."""
    lines, left = list[str](), _HEAD_SIZE
    with path.open(encoding=encoding) as stream:
        while len(lines) < _HEAD_LINES and (line := stream.readline(left)) and (left := left - len(line)):
            lines.append(line)
            if len(lines) > 20 and left < _HEAD_SIZE - 2**21:
                break
    if not left and len(lines) < 2:
        raise InputError(
            f"`{path.name}` begins with lines of over {_HEAD_SIZE // 2:,} characters. Give one row a trial."
        )
    if lines and lines[0].startswith("*** Header Start ***"):
        raise InputError(
            f"`{path.name}` is E-Prime's raw log, not a table. Open its .edat file in E-DataAid, "
            "choose File, Export, and save it for Excel or StatView."
        )
    return lines


def _split(lines: list[str]) -> tuple[str, list[list[str]], list[int]]:
    """Find the separator that most rows hold, and give the rows, and the line on which each ends."""
    usual_limit, head = csv.field_size_limit(_HEAD_SIZE), "".join(lines)
    try:
        for separator in [*(each for each in _SEPARATORS if each in head), ","]:
            reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
            ended = [(reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, _HEAD_LINES)]
            rows = [row for _, row in ended]
            split = Counter(len(row) > 1 for row in rows if any(row))
            if split[True] > split[False] and not (separator != "," and _header_lacks(rows)):
                break
    finally:
        csv.field_size_limit(usual_limit)
    return separator, rows, [end for end, _ in ended]


def _header_lacks(rows: list[list[str]]) -> bool:
    """Whether the separator is only inside cells: the line above the first split row is a CSV header."""
    filled = [row for row in rows if any(row)]
    first = next(index for index, row in enumerate(filled) if len(row) > 1)
    commas = [sum(cell.count(",") for cell in row) for row in filled[max(first - 1, 0) : first + 1]]
    return first > 0 and 0 < commas[0] <= commas[1]


def _is_measurement(cells: set[str]) -> bool:
    return len(cells) > 100 and all(NUMBER.fullmatch(cell) for cell in cells - {"", *MISSING})
