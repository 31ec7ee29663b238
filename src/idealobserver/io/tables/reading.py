"""The one reader of tables: any format, one file or several, or a DataFrame."""

import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import opening
from idealobserver.io.paths import expanded, split_name
from idealobserver.io.tables.cells import Table, text_places
from idealobserver.io.tables.delimited import read_delimited
from idealobserver.io.tables.layouts import NoTrialsError, trial_rows
from idealobserver.io.tables.records import read_json, read_variables
from idealobserver.io.tables.spellings import one_spelling
from idealobserver.io.tables.stacking import stacked
from idealobserver.io.tables.workbooks import read_sheets

File: TypeAlias = str | PathLike[str]
Source: TypeAlias = File | Sequence[File] | pd.DataFrame
_WORKBOOKS, _JSON = (".xlsx", ".xlsm", ".xls"), (".json", ".jsonl", ".ndjson")


def read_table(source: Source, *, numbers: Sequence[str] = (), header: bool = True) -> Table:
    """Read files, or adopt a DataFrame. Labels stay as written: ``01`` is not ``1``.

    ``numbers`` are names or patterns of the columns that are expected to hold numbers. Without a
    ``header``, a file's columns are named 1, 2 and so on.
    """
    if isinstance(source, pd.DataFrame):
        return one_spelling(_adopted(source))
    named = [source] if isinstance(source, str | PathLike) else source
    if (
        not isinstance(named, list | tuple)
        or not named
        or not all(isinstance(each, str | PathLike) for each in named)
    ):
        raise InputError("Give a table as a path, a list of paths or a DataFrame.")
    files = list({os.path.realpath(file): file for each in named for file in expanded(each)}.values())
    if files == [os.fspath(named[0])]:
        return one_spelling(_read_file(files[0], numbers, header))
    # Files in folders of their own often share a name, so each is named from the folder that holds them all.
    root = os.path.commonpath([Path(file).absolute().parent for file in files])
    tables, empty = dict[str, Table](), list[str]()
    for file in files:
        name = Path(file).absolute().relative_to(root).as_posix()
        try:
            tables[name] = _read_file(file, numbers, header)
        except NoTrialsError:
            empty.append(name)
    if not tables:
        raise InputError(f"None of {listing(empty, most=4)} holds any trials. Check the files.")
    whole = stacked(tables, "file")
    if empty:
        whole.notes.append(f"There are no trials in {listing(empty, most=4)}.")
    return one_spelling(whole, whole.cells.iloc[:, 0].to_numpy())


def _read_file(source: str, numbers: Sequence[str], has_header: bool) -> Table:
    path, part = split_name(source)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS and (suffix != ".xls" or _start(path).startswith((b"PK", b"\xd0\xcf"))):
        with opening(path, "a whole workbook", "Save it again as .xlsx, without a password."):
            return _chosen(read_sheets(path, has_header), path, part, numbers)
    if suffix in _JSON or (suffix == ".txt" and re.match(rb'\s*\[?\s*\{\s*"', _start(path))):
        with opening(path, "a table in JSON", "Correct it there, or export it again."):
            return _chosen(read_json(path, has_header), path, part, numbers)
    if suffix == ".mat":
        with opening(path, "a table in a MATLAB file", "Save a struct of columns, or use `writetable`."):
            return _chosen(read_variables(path, part, has_header), path, part, numbers)
    cure = (
        "Check that no row has more cells than the header, and that cells which hold the separator are "
        "quoted."
    )
    with opening(path, "a regular table", cure):
        return trial_rows(read_delimited(path, numbers, has_header))


def _start(path: Path) -> bytes:
    """E-Prime gives tab-separated text the suffix .xls, and JATOS gives JSON the suffix .txt."""
    with opening(path, "a file", ""), path.open("rb") as stream:
        return stream.read(100)


def _chosen(tables: dict[str, Table], path: Path, part: str | None, numbers: Sequence[str]) -> Table:
    """The sheets or variables that are named, or else the one that plainly holds the trials."""
    if not tables:
        raise InputError(
            f"`{path.name}` holds no trials. It needs named columns, and one row or record a trial."
        )
    tables = {name: trial_rows(table) for name, table in tables.items()}
    if part is not None and (named := matching(part, list(tables))):
        noun = "sheet" if path.suffix.lower() in _WORKBOOKS else "part"
        return stacked({name: tables[name] for name in named}, noun) if named[1:] else tables[named[0]]
    fitting = [
        name for name, table in tables.items() if all(matching(each, table.columns) for each in numbers)
    ]
    first, *others = sorted(fitting or tables, key=lambda name: -tables[name].cells.size)
    if part is not None or any(
        len(tables[name].cells) >= min(20, len(tables[first].cells))
        or tables[name].columns == tables[first].columns
        for name in others
    ):
        example = first or others[0]
        raise InputError(
            f"`{path.name}` holds the tables {listing(filter(None, tables))}. Name one, as in "
            f"`{path.name}:{example}`, or stack them all with `{path.name}:*`."
        )
    if len(tables) > 1:
        tables[first].notes.append(
            f"Of the {len(tables)} tables in `{path.name}`, {tables[first].form} is read."
        )
    return tables[first]


def _adopted(frame: pd.DataFrame) -> Table:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    cells = frame.reset_index(drop=True).rename(columns=lambda name: str(name).strip())
    for place in text_places(cells):
        column = cells.iloc[:, place]
        if column.dtype == object and pd.api.types.infer_dtype(column) == "mixed":
            column = column.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
        if untidy := {
            cell: cell.strip() or None
            for cell in column.unique()
            if isinstance(cell, str) and (cell != cell.strip() or not cell)
        }:
            column = column.astype(object).map(lambda cell, untidy=untidy: untidy.get(cell, cell))
        cells.isetitem(place, column)  # type: ignore[arg-type]
    return Table(cells, "the table")
