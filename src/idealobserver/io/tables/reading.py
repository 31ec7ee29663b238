"""The one reader of tables: any format, one file or several, or a DataFrame."""

import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import opening
from idealobserver.io.paths import expanded, split_name
from idealobserver.io.tables.cells import Table, text_columns
from idealobserver.io.tables.delimited import read_delimited
from idealobserver.io.tables.layouts import NoTrialsError, trial_rows
from idealobserver.io.tables.records import FEWEST_ROWS, read_json, read_variables
from idealobserver.io.tables.spellings import one_spelling
from idealobserver.io.tables.stacking import stacked
from idealobserver.io.tables.workbooks import read_sheets

File: TypeAlias = str | PathLike[str]
Source: TypeAlias = File | Sequence[File] | pd.DataFrame
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_JSON = (".json", ".jsonl", ".ndjson")
# The first bytes of a zip archive, which .xlsx is, and of the older binary workbook.
_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")


def read_table(source: Source, *, numbers: Sequence[str] = (), header: bool = True) -> Table:
    """Read files, or adopt a DataFrame. Labels stay as written: ``01`` is not ``1``.

    ``numbers`` are names or patterns of the columns that are expected to hold numbers. Without a
    ``header``, a file's columns are named 1, 2 and so on.
    """
    if isinstance(source, pd.DataFrame):
        return one_spelling(_adopted(source))
    named = [source] if isinstance(source, str | PathLike) else source
    is_list = isinstance(named, list | tuple) and len(named) > 0
    if not is_list or not all(isinstance(each, str | PathLike) for each in named):
        raise InputError("Give a table as a path, a list of paths or a DataFrame.")
    # A file that is named twice, or that two patterns match, is read once.
    files = list({os.path.realpath(file): file for each in named for file in expanded(each)}.values())
    if files == [os.fspath(named[0])]:
        return one_spelling(_read_file(files[0], numbers, header))
    whole = _read_files(files, numbers, header)
    return one_spelling(whole, files=whole.cells.iloc[:, 0].to_numpy())


def _read_files(files: list[str], numbers: Sequence[str], has_header: bool) -> Table:
    # Files in folders of their own often share a name, so each is named from the folder that holds them all.
    root = os.path.commonpath([Path(file).absolute().parent for file in files])
    tables = {}
    empty = []
    for file in files:
        name = Path(file).absolute().relative_to(root).as_posix()
        try:
            tables[name] = _read_file(file, numbers, has_header)
        except NoTrialsError:
            empty.append(name)
    if not tables:
        raise InputError(f"None of {listing(empty, most=4)} holds any trials. Check the files.")
    whole = stacked(tables, "file")
    if empty:
        whole.notes.append(f"There are no trials in {listing(empty, most=4)}.")
    return whole


def _read_file(source: str, numbers: Sequence[str], has_header: bool) -> Table:
    path, part = split_name(source)
    if _is_workbook(path):
        with opening(path, "a whole workbook", "Save it again as .xlsx, without a password."):
            return _chosen(read_sheets(path, has_header), path, part, numbers)
    if _is_json(path):
        with opening(path, "a table in JSON", "Correct it there, or export it again."):
            return _chosen(read_json(path, has_header), path, part, numbers)
    if path.suffix.lower() == ".mat":
        with opening(path, "a table in a MATLAB file", "Save a struct of columns, or use `writetable`."):
            return _chosen(read_variables(path, part, has_header), path, part, numbers)
    cure = (
        "Check that no row has more cells than the header, and that cells which hold the separator are "
        "quoted."
    )
    with opening(path, "a regular table", cure):
        return trial_rows(read_delimited(path, numbers, has_header))


def _is_workbook(path: Path) -> bool:
    if path.suffix.lower() == ".xls":  # E-Prime gives tab-separated text this suffix
        return _start(path).startswith(_WORKBOOK_STARTS)
    return path.suffix.lower() in _WORKBOOKS


def _is_json(path: Path) -> bool:
    if path.suffix.lower() == ".txt":  # JATOS gives JSON this suffix
        return re.match(rb'\s*\[?\s*\{\s*"', _start(path)) is not None
    return path.suffix.lower() in _JSON


def _start(path: Path) -> bytes:
    with opening(path, "a file", ""), path.open("rb") as stream:
        return stream.read(100)


def _chosen(tables: dict[str, Table], path: Path, part: str | None, numbers: Sequence[str]) -> Table:
    """The sheets or variables that are named, or else the one that plainly holds the trials."""
    if not tables:
        raise InputError(
            f"`{path.name}` holds no trials. It needs named columns, and one row or record per trial."
        )
    tables = {name: trial_rows(table) for name, table in tables.items()}
    named = [] if part is None else matching(part, list(tables))
    if len(named) == 1:
        return tables[named[0]]
    if named:
        noun = "sheet" if path.suffix.lower() in _WORKBOOKS else "part"
        return stacked({name: tables[name] for name in named}, noun)

    fitting = [
        name for name, table in tables.items() if all(matching(each, table.columns) for each in numbers)
    ]
    largest, *others = sorted(fitting or tables, key=lambda name: -tables[name].cells.size)
    table = tables[largest]
    if part is not None or any(_rivals(tables[name], table) for name in others):
        example = largest or others[0]  # a file's loose vectors have no name
        raise InputError(
            f"`{path.name}` holds the tables {listing(filter(None, tables))}. Name one, as in "
            f"`{path.name}:{example}`, or stack them all with `{path.name}:*`."
        )
    if len(tables) > 1:
        table.notes.append(f"Of the {len(tables)} tables in `{path.name}`, {table.form} is read.")
    return table


def _rivals(other: Table, largest: Table) -> bool:
    """Whether a smaller table could hold trials too."""
    return len(other.cells) >= min(FEWEST_ROWS, len(largest.cells)) or other.columns == largest.columns


def _adopted(frame: pd.DataFrame) -> Table:
    """A user's DataFrame, which is left as it is. An index that has a name becomes a column."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    cells = frame.reset_index(drop=True).rename(columns=lambda name: str(name).strip())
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
