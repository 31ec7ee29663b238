"""The report of `check`."""

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_COLUMNS: Columns = {
    "Column": "column",
    "Kind": "kind",
    "Empty": "n_empty",
    "Distinct": "n_distinct",
    "Values": "values",
}


def sections(result: Result) -> list[Section]:
    """A table's columns."""
    return [
        Section(
            "Columns",
            "",
            [],
            [grid("Columns", name, table.assign(values=table["values"].str.replace("`", "")), _COLUMNS, [])],
        )
        for name, table in result.tables.items()
    ]
