"""Excel workbooks, and any other table that comes as rows of cells."""

import re
import zipfile
from pathlib import Path
from typing import IO, Any

import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_bytes
from idealobserver.io.tables.cells import Table, as_text, check_size, typed
from idealobserver.io.tables.layouts import HEAD_ROWS, header_row

MOST_CELLS = 30_000_000
_MOST_BYTES = 2**30  # once unpacked
# The start of a cell that has content, in a sheet's XML: its column's letters and its row's number.
_FILLED_CELL = re.compile(rb'r="([A-Z]{1,3})(\d+)"[^>/]*>')


def read_sheets(path: Path, has_header: bool) -> dict[str, Table]:
    """Every sheet that holds a table, by name. A cell that is merged down over rows fills them."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_extent(path)
    tables = {}
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            rows = sheet.to_python(skip_empty_area=False)
            _fill_merged(rows, sheet.merged_cell_ranges or [])
            n_filled = sum(any(cell != "" for cell in row) for row in rows[:HEAD_ROWS])
            if n_filled > 1:
                tables[title] = from_rows(rows, path, f"the sheet `{title}` of a workbook", has_header)
    return tables


def from_rows(rows: list[list[Any]], path: Path, form: str, has_header: bool) -> Table:
    """A table from rows of one length, with its header among the first."""
    name = f"`{path.name}`"
    head = [[as_text(cell).strip() for cell in row] for row in rows[:HEAD_ROWS]]
    start, header, notes = header_row(head, name, has_header)
    table = Table(pd.DataFrame(), name, path.name, notes, form)
    cells = pd.DataFrame(rows[start:], columns=range(len(rows[0])), dtype=object)
    columns = [
        typed(cells[index].where(cells[index] != "", None), table, title).rename(title)
        for index, title in enumerate(header)
        if title
    ]
    table.cells = pd.concat(columns, axis=1)
    return table


def _fill_merged(rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    for (top, left), (bottom, _) in ranges:
        if rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _check_extent(path: Path) -> None:
    """A sheet is read as a whole rectangle, so one stray cell far away would take all memory."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(entry.file_size for entry in archive.infolist()), path, _MOST_BYTES)
        for entry in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]*xml", entry):
                with archive.open(entry) as sheet:
                    _check_sheet(sheet, path)


def _check_sheet(sheet: IO[bytes], path: Path) -> None:
    n_rows = 0
    n_columns = 0
    while part := sheet.read(2**22):
        filled = _FILLED_CELL.findall(part)
        if not filled:
            continue
        n_rows = max(n_rows, int(filled[-1][1]))
        n_columns = max(n_columns, *map(_column_number, {letters for letters, _ in filled}))
        try:
            check_size(n_rows, n_columns, f"A sheet of `{path.name}`", MOST_CELLS)
        except InputError as error:
            raise InputError(f"{error} Delete any stray cell that lies far from the table.") from None


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
