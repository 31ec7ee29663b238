"""Delimited text, as experiment programs and spreadsheets save it."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.io.tables.cells import MISSING, NUMBER, Table, check_size, from_texts, own_mark
from idealobserver.io.tables.dialects import SEPARATORS, Dialect, find_dialect

# The start of a label that pandas cannot take for a number or a truth value.
_WORD = re.compile(r"(?!true|false|inf|nan)[a-z]", re.IGNORECASE)
# Short labels are read as eight bytes, which can be compared as one integer. One that fills all eight may
# have been cut short, so this type is tried only if the first rows' labels leave room to spare.
_SHORT = "S8"
_SHORT_BYTES = 8
_LONGEST_SHORT = 6
# With more distinct values than this in the first rows, numbers are measurements, and words no categories.
_MOST_LABELS = 100


class _Texts(NamedTuple):
    """A column as its distinct texts, and each row's index among them, or −1."""

    codes: Ints
    distinct: list[str]


def read_delimited(path: Path, numbers: Sequence[str], has_header: bool) -> Table:
    """``numbers`` are the names or patterns of the columns that pandas may parse as numbers."""
    dialect = find_dialect(path, has_header)
    separators = SEPARATORS[dialect.separator]
    form = f"text in {dialect.encoding}, separated by {separators}"
    table = Table(pd.DataFrame(), f"`{path.name}`", path.name, dialect.notes, form)
    n_named = len(dialect.header)
    width = max(map(len, [dialect.header, *dialect.first_rows]))
    check_size(dialect.n_lines, width, table.name)

    dtypes = _dtypes(dialect, width, numbers)
    try:
        parsed = _parsed(path, dialect, dtypes)
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        # Further down, a label is longer than any above, or a row ends with a separator.
        roomier = [object if dtype == _SHORT else dtype for dtype in dtypes]
        parsed = _parsed(path, dialect, [*roomier, object])

    names = [*dialect.header, *[""] * (len(parsed) - n_named)]
    columns = {}
    for index, (name, column) in enumerate(zip(names, parsed, strict=True)):
        if isinstance(column, _Texts):
            _check_quotes(column.distinct, table.name, dialect.separator, width)
            mark = dialect.decimal
            if dialect.separator != ",":
                mark = own_mark(column.distinct, mark)
            column = from_texts(column.codes, column.distinct, table, name, mark)
        if index >= n_named and column.notna().any():
            raise InputError(
                f"Row {column.notna().argmax() + 1} below the header of {table.name} has more cells than the "
                f"header's {n_named}. Name every column, any row names too, and quote cells that hold "
                f"{separators}."
            )
        if name:
            columns[index] = column
    table.cells = pd.DataFrame(columns, copy=False).set_axis([names[index] for index in columns], axis=1)
    return table


def _dtypes(dialect: Dialect, width: int, numbers: Sequence[str]) -> list[Any]:
    """The type in which to parse each column, with None where pandas may choose."""
    numeric = {column for pattern in numbers for column in matching(pattern, dialect.header)}
    names = [*dialect.header, *[""] * (width - len(dialect.header))]
    dtypes: list[Any] = []
    for index, name in enumerate(names):
        if name in numeric:
            dtypes.append(None)
        else:
            dtypes.append(_label_dtype({row[index] for row in dialect.first_rows if index < len(row)}))
    return dtypes


def _label_dtype(seen: set[str]) -> Any:
    """The fastest type in which pandas leaves a column's labels as written, or None for measurements."""
    if len(seen) > _MOST_LABELS and all(NUMBER.fullmatch(cell) for cell in seen - {"", *MISSING}):
        return None
    if all(len(cell) <= _LONGEST_SHORT and cell.isascii() for cell in seen):
        return _SHORT
    # pandas 3.1 makes numbers of categories, unless one is a word.
    if len(seen) < _MOST_LABELS and any(map(_WORD.match, seen)):
        return "category"
    return object


def _parsed(path: Path, dialect: Dialect, dtypes: list[Any]) -> list["pd.Series[Any] | _Texts"]:
    """Each column as numbers, or as texts."""
    # Among labels only an empty cell is missing, since NA or None may be a label.
    missing: dict[Any, list[str]] = {
        index: ["", *MISSING] if dtype is None else [""] for index, dtype in enumerate(dtypes)
    }
    with path.open(encoding=dialect.encoding) as stream, warnings.catch_warnings():
        # Text among numbers is named where it matters.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        for _ in range(dialect.n_skipped):
            next(stream)
        # pandas is fastest on a plain file that it opens itself.
        plain = dialect.has_plain_encoding and dialect.n_skipped == 1 and stream.newlines in ("\n", "\r\n")
        cells = pd.read_csv(
            path.absolute() if plain else stream,
            skiprows=1 if plain else 0,
            sep=dialect.separator,
            decimal=dialect.decimal,
            compression=None,
            skipinitialspace=True,
            names=list(missing),
            index_col=False,
            dtype={index: dtype for index, dtype in enumerate(dtypes) if dtype is not None},
            keep_default_na=False,
            na_values=missing,
        )
    return [_numbers_or_texts(cells[index], dtype, dialect.decimal) for index, dtype in enumerate(dtypes)]


def _numbers_or_texts(column: "pd.Series[Any]", dtype: Any, decimal: str) -> "pd.Series[Any] | _Texts":
    if dtype == _SHORT:
        codes, packed = pd.factorize(column.to_numpy(_SHORT).view(np.uint64))
        labels = packed.view(_SHORT).tolist()
        if any(len(label) == _SHORT_BYTES for label in labels):
            raise OverflowError
        return _Texts(codes, [label.decode() for label in labels])
    if dtype == "category":
        return _Texts(column.cat.codes.to_numpy(), column.cat.categories.tolist())
    if column.dtype.kind != "O":
        return column
    codes, found = pd.factorize(column.to_numpy())
    if dtype is not None:
        return _Texts(codes, found.tolist())
    # Where pandas met text after it had read numbers, those are written back as the file had them.
    return _Texts(
        codes, [each if isinstance(each, str) else str(each).replace(".", decimal) for each in found]
    )


def _check_quotes(texts: list[str], name: str, separator: str, width: int) -> None:
    """A quote that is never closed on its line makes one cell of all the rows up to the next."""
    # With two columns, or spaces between them, ordinary text of several lines would look like rows.
    if width <= 2 or separator == " " or "\n" not in "".join(texts):
        return
    per_row = width - 1
    for text in texts:
        counts = [line.count(separator) for line in text.split("\n")]
        if len(counts) < 2 or any(count != per_row for count in counts[1:-1]):
            continue
        has_whole_rows = len(counts) > 3
        ends_make_a_row = separator == "\t" and counts[0] + counts[-1] == per_row
        if has_whole_rows or ends_make_a_row:
            raise InputError(
                f"In {name}, a stray quote before `{text.split(separator)[0][:30]}` makes one cell of "
                f"{len(counts):,} rows. Remove it, or quote the whole cell."
            )
