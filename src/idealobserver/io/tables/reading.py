"""The one reader of tables: any format, one file or several, or a DataFrame."""

import os
from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.paths import all_expanded, short_names
from idealobserver.io.tables.cells import Expected, Table, text_columns, with_named_index
from idealobserver.io.tables.formats import read_file
from idealobserver.io.tables.many_files import read_batches
from idealobserver.io.tables.stacking import stacked

File: TypeAlias = str | PathLike[str]
Source: TypeAlias = File | Sequence[File] | pd.DataFrame


def read_table(
    source: Source,
    *,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
    header: bool = True,
    outcomes: Sequence[str] = (),
) -> Table:
    """Read files, or adopt a DataFrame. Labels stay as written: ``01`` is not ``1``, nor ``Av`` ``AV``.

    The keywords are those of `Expected`.
    """
    if isinstance(source, pd.DataFrame):
        return _adopted(source)
    named = [source] if isinstance(source, str | PathLike) else source
    is_list = isinstance(named, list | tuple) and len(named) > 0
    if not is_list or not all(isinstance(each, str | PathLike) for each in named):
        raise InputError("Give a table as a path, a list of paths or a DataFrame.")
    # A file that is named twice, or that two patterns match, is read once.
    files = list({os.path.realpath(file): file for file in all_expanded(named)}.values())
    expected = Expected(numbers, labels, header, outcomes)
    if files == [os.fspath(named[0])]:
        return read_file(files[0], expected)
    return _read_files(files, expected)


def _read_files(files: list[str], expected: Expected) -> Table:
    # Files in folders of their own often share a name, so each is named from the folder that holds them all.
    names = dict(zip(files, short_names(files), strict=True))
    tables = {}
    sizes: dict[str, int] = {}
    empty = []
    for table, own_sizes in read_batches(files, expected):
        first = names[next(iter(own_sizes))]
        if table is None:
            empty.append(first)
        else:
            tables[first] = table
            sizes |= {names[file]: size for file, size in own_sizes.items()}
    if not tables:
        raise InputError(f"None of {listing(empty, most=4)} holds any trials. Check the files.")
    whole = stacked(tables, "file", sizes)
    if empty:
        whole.notes.append(f"There are no trials in {listing(empty, most=4)}.")
    return whole


def _adopted(frame: pd.DataFrame) -> Table:
    """A user's DataFrame, which is left as it is. An index that has a name becomes a column."""
    cells = with_named_index(frame).reset_index(drop=True).rename(columns=lambda name: str(name).strip())
    for index in text_columns(cells):
        cells.isetitem(index, _stripped(cells.iloc[:, index]))  # type: ignore[arg-type]
    return Table(cells, "the table")


def _stripped(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text without stray spaces, None for blank text, and lists and their like as text."""
    if column.dtype == object and pd.api.types.infer_dtype(column) == "mixed":
        column = column.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
    texts = [cell for cell in column.unique() if isinstance(cell, str)]
    tidied = {text: text.strip() or None for text in texts if text != text.strip() or not text}
    if not tidied:
        return column
    return column.astype(object).map(lambda cell: tidied.get(cell, cell))
