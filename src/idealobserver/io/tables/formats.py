"""One file as a table: the reader for its format, and the sheet or variable that holds the trials."""

import re
from collections.abc import Sequence
from pathlib import Path

from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import opening
from idealobserver.io.paths import split_name
from idealobserver.io.tables.blocks import FEWEST_ROWS
from idealobserver.io.tables.cells import Expected, Table
from idealobserver.io.tables.delimited import read_delimited
from idealobserver.io.tables.frames import read_parquet, read_r, read_spss
from idealobserver.io.tables.layouts import trial_rows
from idealobserver.io.tables.records import read_json, read_variables, tables_in
from idealobserver.io.tables.stacking import stacked
from idealobserver.io.tables.workbooks import read_sheets

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_JSON = (".json", ".jsonl", ".ndjson")
# For each suffix: the format's name, the reader of its objects, and what to do with a file that it refuses.
_R = ("R", read_r, "Save the data frame alone with `saveRDS`.")
_PARQUET = ("Parquet", read_parquet, "Export it again.")
_SPSS = ("SPSS", read_spss, "Save it again, or export it as CSV.")
_FRAMES = {
    ".rda": _R,
    ".rdata": _R,
    ".rds": _R,
    ".parquet": _PARQUET,
    ".pqt": _PARQUET,
    ".sav": _SPSS,
    ".zsav": _SPSS,
}
# The first bytes of a zip archive, which .xlsx is, and of the older binary workbook.
_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")


def read_file(source: str, expected: Expected) -> Table:
    """Read ``FILE`` or ``FILE:PART``."""
    numbers = expected.numbers
    path, part = split_name(source)
    if _is_workbook(path):
        with opening(path, "a whole workbook", "Save it again as .xlsx, without a password."):
            return _chosen(read_sheets(path, expected.header), path, part, numbers)
    if _is_json(path):
        with opening(path, "a table in JSON", "Correct it there, or export it again."):
            return _chosen(read_json(path, expected), path, part, numbers)
    if path.suffix.lower() == ".mat":
        with opening(path, "a table in a MATLAB file", "Save a struct of columns, or use `writetable`."):
            return _chosen(read_variables(path, part, expected), path, part, numbers)
    if path.suffix.lower() in _FRAMES:
        program, read, cure = _FRAMES[path.suffix.lower()]
        with opening(path, f"a whole {program} file", cure):
            tables = tables_in(read(path), path, f"the {program} format", expected)
            return _chosen(tables, path, part, numbers)
    cure = (
        "Check that no row has more cells than the header, and that cells which hold the separator are "
        "quoted."
    )
    with opening(path, "a regular table", cure):
        return trial_rows(read_delimited(path, expected))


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
