"""Delimited text, as experiment programs and spreadsheets save it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd

from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_bytes
from idealobserver.io.tables.cells import (
    MISSING,
    NUMBER,
    Table,
    check_size,
    decimal_mark,
    labels,
    own_mark,
)
from idealobserver.io.tables.layouts import header_row

MOST_BYTES = 2**31
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_PLAIN = ("ascii", "utf-8", "utf-8-sig")
_WORD = re.compile(r"(?!true|false|inf|nan)[a-z]", re.IGNORECASE)
_SHORT = "S8"
_HEAD_LINES = 500
_HEAD_SIZE = 2**24


def scanned(path: Path, most_bytes: int) -> tuple[str, int]:
    """A text file's encoding, and its number of lines.

    chardet is shown the first lines that are not ASCII, since thousands of numbers would drown a few names.
    """
    check_bytes(path.stat().st_size, path, most_bytes)
    shown, n_lines = list[bytes](), 0
    with path.open("rb") as stream:
        while part := stream.read(2**18) + stream.readline(2**18):
            n_lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == 10)) or part.count(b"\r")
            shown += [part] * (not shown or (len(shown) < 4 and not part.isascii()))
    data = b"".join(shown)
    if b"\0" not in data:
        data = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii()) or data
    if (encoding := chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]) is None:
        raise InputError(f"`{path.name}` is not a text file. Save the table as CSV, .xlsx, .json or .mat.")
    return encoding, n_lines


def read_delimited(path: Path, numbers: Sequence[str], has_header: bool) -> Table:
    """``numbers`` are the names or patterns of the columns that pandas may parse as numbers."""
    name, (encoding, n_lines) = f"`{path.name}`", scanned(path, MOST_BYTES)
    lines = _head(path, encoding)
    separator, rows, ends = _split(lines)
    start, header, titles = header_row(rows, name, has_header)
    body, n_skipped = [row for row in rows[start:] if any(row)], ends[start - 1] if start else 0
    # R's write.table quotes its header and the rows' names, and has no name for those.
    if (
        start
        and all(line[0] == '"' for line in lines[n_skipped - 1 : n_skipped + 1])
        and all(len(row) == len(header) + 1 and row[-1] for row in body)
    ):
        header = ["", *header]
    width = max(map(len, [header, *body]))
    check_size(n_lines, width, name)
    sample = [cell for row in body[:200] for cell in row[:200]]
    # Between commas, a quoted 1,2 is as likely a list, so any decimal point settles it.
    pointed = separator == "," and any("." in cell and NUMBER.fullmatch(cell) for cell in sample)
    decimal = "." if pointed else decimal_mark(sample, likely=separator == ";")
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
    names = [*header, *[""] * (width - len(header))]
    kinds = [
        None if title in wanted else _kind({row[place] for row in body if place < len(row)})
        for place, title in enumerate(names)
    ]
    parse = partial(_parsed, path, encoding, n_skipped, sep=separator, decimal=decimal)
    try:
        columns = parse(kinds)
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        # Further down, a label is longer than any above, or a row ends with a separator.
        columns, names = (
            parse([*(object if kind == _SHORT else kind for kind in kinds), object]),
            [*names, ""],
        )
    for place, column in enumerate(columns):
        if isinstance(column, tuple):
            _check_quotes(column[1], name, separator, width)
            mark = decimal if separator == "," else own_mark(column[1], decimal)
            columns[place] = column = labels(column[0], column[1], table, names[place], mark)
        if place >= len(header) and (extra := column.notna()).any():
            raise InputError(
                f"Row {extra.argmax() + 1} below the header of {name} has more cells than the header's "
                f"{len(header)}. Name every column, any row names too, and quote cells that hold "
                f"{_SEPARATORS[separator]}."
            )
    named = {place: column for place, column in enumerate(columns) if names[place]}
    table.cells = pd.DataFrame(named, copy=False).set_axis(list(filter(None, names)), axis=1)
    return table


def _kind(seen: set[str]) -> Any:
    """The fastest type in which pandas leaves a column's labels as written, or None for measurements."""
    if len(seen) > 100 and all(NUMBER.fullmatch(cell) for cell in seen - {"", *MISSING}):
        return None
    if all(len(cell) < 7 and cell.isascii() for cell in seen):
        return _SHORT
    # pandas 3.1 makes numbers of categories, unless one is a word.
    return "category" if len(seen) < 100 and any(map(_WORD.match, seen)) else object


def _parsed(path: Path, encoding: str, n_skipped: int, kinds: list[Any], **dialect: Any) -> list[Any]:
    """Each column as a Series of numbers, or as codes and the distinct texts."""
    empty: dict[Any, list[str]] = {
        place: [""] if kind else ["", *MISSING] for place, kind in enumerate(kinds)
    }
    with path.open(encoding=encoding) as stream, warnings.catch_warnings():
        # Text among numbers is named where it matters.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        for _ in range(n_skipped):
            next(stream)
        # pandas is fastest on a plain file that it opens itself.
        plain = encoding.lower() in _PLAIN and n_skipped == 1 and stream.newlines in ("\n", "\r\n")
        cells = pd.read_csv(
            path.absolute() if plain else stream,
            skiprows=int(plain),
            compression=None,
            skipinitialspace=True,
            names=list(empty),
            index_col=False,
            dtype={place: kind for place, kind in enumerate(kinds) if kind},
            keep_default_na=False,
            na_values=empty,
            **dialect,
        )
    return [
        _coded(column, kind, dialect["decimal"])
        for (_, column), kind in zip(cells.items(), kinds, strict=True)
    ]


def _coded(column: "pd.Series[Any]", kind: Any, decimal: str) -> Any:
    if kind == _SHORT:
        codes, packed = pd.factorize(column.to_numpy(_SHORT).view(np.uint64))
        if max(map(len, distinct := packed.view(_SHORT).tolist()), default=0) == 8:
            raise OverflowError
        return codes, [each.decode() for each in distinct]
    if kind == "category":
        return column.cat.codes.to_numpy(), column.cat.categories.tolist()
    if column.dtype.kind != "O":
        return column
    codes, found = pd.factorize(column.to_numpy())
    # Where pandas met text after it had read numbers, those are written back as the file had them.
    return codes, found.tolist() if kind else [
        each if isinstance(each, str) else str(each).replace(".", decimal) for each in found
    ]


def _check_quotes(texts: list[str], name: str, separator: str, width: int) -> None:
    """A quote that is never closed on its line makes one cell of all the rows up to the next."""
    for text in texts if "\n" in "".join(texts) else []:
        counts = [line.count(separator) for line in text.split("\n")]
        if (
            width > 2
            and len(counts) > 1
            and (len(counts) > 3 or (separator == "\t" and counts[0] + counts[-1] == width - 1))
            and set(counts[1:-1]) <= {width - 1}
            and separator != " "
        ):
            raise InputError(
                f"In {name}, a stray quote before `{text.split(separator)[0][:30]}` makes one cell of "
                f"{len(counts):,} rows. Remove it, or quote the whole cell."
            )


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
