"""Excel workbooks, and any other table that comes as rows of cells."""

import re
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_bytes
from idealobserver.io.tables.cells import Table, as_text, check_size, typed
from idealobserver.io.tables.layouts import header_row

MOST_CELLS = 30_000_000
_MOST_BYTES = 2**30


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
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
                for row in rows[top + 1 : bottom + 1] if rows and left < len(rows[0]) else []:
                    row[left] = rows[top][left]
            if sum(any(cell != "" for cell in row) for row in rows[:500]) > 1:
                tables[title] = from_rows(rows, path, f"the sheet `{title}` of a workbook", has_header)
    return tables


def from_rows(rows: list[list[Any]], path: Path, form: str, has_header: bool) -> Table:
    """A table from rows of one length, with its header among the first."""
    name = f"`{path.name}`"
    start, header, notes = header_row(
        [[as_text(cell).strip() for cell in row] for row in rows[:500]], name, has_header
    )
    table, cells = (
        Table(pd.DataFrame(), name, path.name, notes, form),
        pd.DataFrame(rows[start:], columns=range(len(rows[0])), dtype=object),
    )
    columns = [
        typed(cells[place].where(cells[place] != "", None), table, title).rename(title)
        for place, title in enumerate(header)
        if title
    ]
    table.cells = pd.concat(columns, axis=1)
    return table


def _check_extent(path: Path) -> None:
    """A sheet is read as a whole rectangle, so one stray cell far away would take all memory."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(entry.file_size for entry in archive.infolist()), path, _MOST_BYTES)
        for entry in filter(re.compile(r"xl/worksheets/[^/]*xml").fullmatch, archive.namelist()):
            n_rows = n_columns = 0
            with archive.open(entry) as stream:
                while part := stream.read(2**22):
                    filled = re.findall(rb'r="([A-Z]{1,3})(\d+)"[^>/]*>', part)
                    letters = max({b"", *(each[0] for each in filled)}, key=lambda each: (len(each), each))
                    n_columns = max(
                        n_columns, reduce(lambda number, letter: 26 * number + letter - 64, letters, 0)
                    )
                    n_rows = max(n_rows, int(filled[-1][1]) if filled else 0)
                    try:
                        check_size(n_rows, n_columns, f"A sheet of `{path.name}`", MOST_CELLS)
                    except InputError as error:
                        raise InputError(
                            f"{error} Delete any stray cell that lies far from the table."
                        ) from None
