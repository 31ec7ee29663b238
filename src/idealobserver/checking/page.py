"""The report of `check`."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_COLUMNS: Columns = {
    "Column": "column",
    "Kind": "kind",
    "Empty": "n_empty",
    "Distinct": "n_distinct",
    "Values": "values",
}
_RUNS: Columns = {
    "Subject": "subject",
    "Run": "run",
    "Scan": "scan",
    "Volumes": "n_volumes",
    "Events": "events",
    "Confounds": "confounds",
}


def sections(result: Result) -> Iterator[Section]:
    """A table's columns, or a study's runs."""
    for name, table in result.tables.items():
        if name == "runs":
            shown = table.astype(object).fillna("")
            yield Section("Runs", "", grids=[grid(result, "Runs", name, _RUNS, table=shown, by=[])])
        else:
            shown = table.assign(values=table["values"].str.replace("`", ""))
            yield Section("Columns", "", grids=[grid(result, "Columns", name, _COLUMNS, table=shown, by=[])])


def methods(result: Result) -> list[str]:
    """None, since nothing was analysed."""
    return []
