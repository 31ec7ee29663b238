"""The one reader of tables: delimited text, as experiment programs and spreadsheets save it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from unicodedata import normalize

import chardet
import numpy as np
import pandas as pd

from idealobserver.core.columns import find_column, matching
from idealobserver.core.errors import InputError, counted

Source: TypeAlias = str | PathLike[str] | pd.DataFrame

# What R, MATLAB, Python and spreadsheets write for a missing number.
MISSING = ("NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_LINES = 500
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class Table:
    """A table's cells, its name for messages, and the guesses made in reading it."""

    cells: pd.DataFrame
    name: str
    file: str | None = None
    decimal: str = "."
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The column names, in the file's order."""
        return list(self.cells.columns)

    def find(self, name: str, flag: str) -> str:
        """The one column that a name means."""
        return find_column(name, self.columns, table=self.name, flag=flag)


def read_table(source: Source, *, numbers: Sequence[str] = (), header: bool = True) -> Table:
    """Read a file, or adopt a DataFrame. Labels stay as written: ``01`` is not ``1``.

    ``numbers`` are names or patterns of the columns that are expected to hold numbers. Without a
    ``header``, a file's columns are named 1, 2 and so on.
    """
    if isinstance(source, pd.DataFrame):
        if any(source.index.names) and not set(source.index.names) & set(source.columns):
            source = source.reset_index()
        cells = source.reset_index(drop=True).rename(columns=lambda name: str(name).strip())
        return Table(cells.replace("", None), "the table")
    path = Path(source).expanduser()
    try:
        return _read_text(path, numbers, header)
    except OSError as error:
        raise InputError(f"Could not open `{source}`: {error.strerror}. Check the path.") from error
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error, UnicodeError) as error:
        raise InputError(
            f"`{path.name}` is not a regular table ({str(error).strip().rstrip('.')}). Check that no row "
            "has more cells than the header, and that cells which hold the separator are quoted."
        ) from error


def _read_text(path: Path, numbers: Sequence[str], has_header: bool) -> Table:
    name, encoding = f"`{path.name}`", _encoding(path)
    with path.open(encoding=encoding) as stream:
        head = "".join(islice(stream, _HEAD_LINES))
    separator, rows = _split(head)
    filled = [sum(map(bool, row)) for _, row in rows]
    if sum(map(bool, filled)) < 2:
        raise InputError(f"{name} holds no trials. It needs a row of column names, then one row a trial.")
    # A title fills a cell or two; the header fills about as many as the fullest rows do.
    first = next(index for index, size in enumerate(filled) if size > max(filled) / 2)
    (header_end, header), body = rows[first], [row for _, row in rows[first + 1 :] if any(row)]
    if not has_header:
        header_end, body = rows[first - 1][0] if first else 0, [header, *body]
        header = [
            str(place + 1) if any(row[place:][:1] != [""] for row in body) else ""
            for place in range(len(header))
        ]
    decimal = _decimal_mark(body, separator)

    table = Table(pd.DataFrame(), name, path.name, decimal)
    guesses = {
        f"has the encoding {encoding}": encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"),
        f"is separated by {_SEPARATORS[separator]}": separator not in ",\t",
        "has decimal commas": decimal == ",",
        f"has {counted(sum(map(bool, filled[:first])), 'title row')} above its header": any(filled[:first]),
    }
    table.notes += [f"{name} {guess}." for guess, holds in guesses.items() if holds]

    wanted = {column for pattern in numbers for column in matching(pattern, header)}
    places = range(max(len(row) for row in [header, *body]))
    text = {
        place
        for place in places
        if not (place < len(header) and header[place] in wanted)
        and not _is_measurement({row[place] for row in body if place < len(row)})
    }
    empty: dict[Any, list[str]] = {place: [""] if place in text else ["", *MISSING] for place in places}
    with path.open(encoding=encoding) as stream, warnings.catch_warnings():
        # Text among numbers is named where it matters.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        for _ in range(header_end):
            next(stream)
        cells = pd.read_csv(
            stream,
            sep=separator,
            skipinitialspace=True,
            decimal=decimal,
            names=list(places),
            index_col=False,
            dtype=dict.fromkeys(text, object),
            keep_default_na=False,
            na_values=empty,
        )
    for place in text:
        cells[place] = _labels(cells[place], decimal)
    for place in places[len(header) :]:
        if (extra := cells[place].notna()).any():
            raise InputError(
                f"Row {extra.argmax() + 1} below the header of {name} has more cells than the header's "
                f"{len(header)}. Name every column, and quote cells that hold {_SEPARATORS[separator]}."
            )
    for place in places:
        if place >= len(header) or not header[place]:
            del cells[place]
    cells.columns = pd.Index([column for column in header if column])
    table.cells = cells if (has_content := cells.notna().any(axis=1)).all() else cells[has_content]
    return table


def _encoding(path: Path) -> str:
    """Ask chardet, showing it the file's start and its later parts that are not ASCII, to bound memory."""
    with path.open("rb") as stream:
        parts = iter(lambda: stream.read(2**20) + stream.readline(2**20), b"")
        data = next(parts, b"") + b"".join(islice((part for part in parts if not part.isascii()), 3))
    encoding = chardet.detect(data, max_bytes=max(len(data), 1))["encoding"]
    if encoding is None:
        raise InputError(f"`{path.name}` is not a text file. Save the table as CSV or tab-separated text.")
    return encoding


def _split(head: str) -> tuple[str, list[tuple[int, list[str]]]]:
    """Find the separator that most rows hold, and give each row with the line on which it ends."""
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        split = Counter(len(row) > 1 for _, row in rows if any(row))
        if split[True] > split[False] and not (separator != "," and _header_lacks(rows)):
            break
    return separator, rows


def _header_lacks(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether the separator is only inside cells: the line above the first split row is a CSV header."""
    filled = [row for _, row in rows if any(row)]
    first = next(index for index, row in enumerate(filled) if len(row) > 1)
    commas = [sum(cell.count(",") for cell in row) for row in filled[max(first - 1, 0) : first + 1]]
    return first > 0 and 0 < commas[0] <= commas[1]


def _decimal_mark(body: list[list[str]], separator: str) -> str:
    cells = [cell for row in body[:200] for cell in row]
    commas = [cell for cell in cells if "," in cell and _NUMBER.fullmatch(cell)]
    # 1,234 alone may be thousands, unless semicolons show that the comma is taken for decimals.
    sure = separator == ";" or not all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    if not (commas and sure):
        return "."
    return "," if len(commas) > sum("." in cell and bool(_NUMBER.fullmatch(cell)) for cell in cells) else "."


def _is_measurement(cells: set[str]) -> bool:
    return len(cells) > 100 and all(_NUMBER.fullmatch(cell) for cell in cells - {"", *MISSING})


def _labels(column: "pd.Series[Any]", decimal: str) -> "pd.Series[Any]":
    """Strip text, and turn it into numbers only where they print exactly as the text was written."""
    codes, distinct = pd.factorize(column)
    texts = [normalize("NFC", text).strip() for text in distinct]
    numerals = [text.replace(decimal, ".") for text in texts]
    values: list[Any] = [text or None for text in texts]
    if all(_NUMBER.fullmatch(text) and "," not in text for text in numerals if text):
        read = [
            int(text) if text.lstrip("-").isdigit() else float(text) if text else None for text in numerals
        ]
        spelled = [("" if number is None else str(number)) for number in read]
        values = read if spelled == numerals else [text or None for text in numerals]
    labels = pd.Series(np.array([*values, None], dtype=object)[codes], dtype=object)
    return labels if labels.isna().any() else labels.infer_objects()
