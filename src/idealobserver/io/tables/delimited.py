"""Delimited text, as experiment programs and spreadsheets save it."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import InputError
from idealobserver.io.tables.cells import (
    MISSING,
    Expected,
    Table,
    check_size,
    from_texts,
    measurements,
    own_mark,
)
from idealobserver.io.tables.dialects import SEPARATORS, UNDECODABLE, Dialect, find_dialect

# Each call opens the rows anew, and gives the arguments by which `read_csv` finds them.
_Rows: TypeAlias = Callable[[], AbstractContextManager[dict[str, Any]]]

# Columns without a numeric role are read as text. That takes five times as long as numbers where few cells
# repeat, so the first rows of a long file show which columns can be read in a faster way.
_TRIAL_ROWS = 5000
_FEWEST_TRIAL_ROWS = 200
_TRIAL_CELLS = 500_000
# Numbers of which this share of those rows is distinct are measurements or counters: that is 2,000 values,
# the most groups that an analysis allows.
_DISTINCT_SHARE = 0.4
# The start of a label that pandas cannot take for a number or a truth value.
_WORD = re.compile(r"(?!true|false|inf|nan)[a-z]", re.IGNORECASE)
# Short labels are read as eight bytes, which can be compared as one integer. One that fills all eight may
# have been cut short, so this type is tried only if the first rows' labels leave room to spare.
_SHORT = "S8"
_SHORT_BYTES = 8
_LONGEST_SHORT = 6


class _Texts(NamedTuple):
    """A column as its distinct texts, and each row's index among them, or −1."""

    codes: Ints
    distinct: list[str]


_Column: TypeAlias = "pd.Series[Any] | _Texts"


def read_delimited(path: Path, expected: Expected) -> Table:
    """One file."""
    dialect = find_dialect(path, expected.header)
    return _table(dialect, partial(_rows_of_file, dialect), dialect.n_lines, expected)


def read_bodies(dialect: Dialect, bodies: Sequence[str], expected: Expected) -> Table:
    """The rows of several files of one dialect, as if they were one file."""
    data = "\n".join(bodies).encode()

    def rows() -> AbstractContextManager[dict[str, Any]]:
        return nullcontext({"filepath_or_buffer": io.BytesIO(data)})

    return _table(dialect, rows, data.count(b"\n") + 1, expected)


@contextmanager
def _rows_of_file(dialect: Dialect) -> Iterator[dict[str, Any]]:
    with dialect.body() as stream:
        # pandas is fastest on a plain file that it opens itself.
        if dialect.has_plain_encoding and dialect.n_skipped == 1 and stream.newlines in ("\n", "\r\n"):
            yield {
                "filepath_or_buffer": dialect.path.absolute(),
                "skiprows": 1,
                "encoding_errors": UNDECODABLE,
            }
        else:
            yield {"filepath_or_buffer": stream}


def _table(dialect: Dialect, rows: _Rows, n_lines: int, expected: Expected) -> Table:
    separators = SEPARATORS[dialect.separator]
    form = f"text in {dialect.encoding}, separated by {separators}"
    file = dialect.path.name
    table = Table(pd.DataFrame(), f"`{file}`", file, list(dialect.notes), form)
    n_named = len(dialect.header)
    width = max(map(len, [dialect.header, *dialect.first_rows]))
    check_size(n_lines, width, table.name)

    names = [*dialect.header, *[""] * (width - n_named)]
    numeric = expected.numbers_among(dialect.header)
    dtypes: list[Any] = [None if name in numeric else object for name in names]
    try:
        parsed = _parsed(rows, dialect, _faster(rows, dialect, dtypes, n_lines, expected))
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        # Further down, a label is longer than any above, or a row ends with a separator.
        parsed = _parsed(rows, dialect, [*dtypes, object])
        names.append("")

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


def _faster(rows: _Rows, dialect: Dialect, dtypes: list[Any], n_lines: int, expected: Expected) -> list[Any]:
    """For a long file, the fastest type that leaves each column's labels as written. None is for numbers."""
    n_rows = max(min(_TRIAL_ROWS, _TRIAL_CELLS // len(dtypes)), _FEWEST_TRIAL_ROWS)
    if n_lines <= 2 * n_rows:
        return dtypes
    labelled = expected.labels_among(dialect.header)
    faster = list(dtypes)
    first_rows = _parsed(rows, dialect, dtypes, n_rows)
    for index, (name, first) in enumerate(zip(dialect.header, first_rows, strict=False)):
        if dtypes[index] is None or not isinstance(first, _Texts):
            continue
        if len(first.distinct) > _DISTINCT_SHARE * n_rows:
            texts = [text.replace(dialect.decimal, ".") for text in first.distinct]
            if name not in labelled and measurements(texts) is not None:
                faster[index] = None
        elif all(len(text) <= _LONGEST_SHORT and text.isascii() for text in first.distinct):
            faster[index] = _SHORT
        elif any(map(_WORD.match, first.distinct)):  # pandas 3.1 makes numbers of categories without a word
            faster[index] = "category"
    return faster


def _parsed(rows: _Rows, dialect: Dialect, dtypes: list[Any], n_rows: int | None = None) -> list[_Column]:
    """Each column as numbers, or as texts."""
    # Among labels only an empty cell is missing, since NA or None may be a label.
    missing: dict[Any, list[str]] = {
        index: ["", *MISSING] if dtype is None else [""] for index, dtype in enumerate(dtypes)
    }
    with rows() as source, warnings.catch_warnings():
        # Text among numbers is named where it matters.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        cells: Any = pd.read_csv(
            **source,
            nrows=n_rows,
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


def _numbers_or_texts(column: "pd.Series[Any]", dtype: Any, decimal: str) -> _Column:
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
    texts = [each if isinstance(each, str) else str(each).replace(".", decimal) for each in found]
    return _Texts(codes, texts)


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
