"""The parts of a report, and how numbers are written in it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import pandas as pd

from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import p_text

# Headings, each for a column or for the two columns of a confidence interval.
Columns: TypeAlias = dict[str, str | tuple[str, str]]

INTERVAL: Columns = {"95% interval": ("low", "high")}
MEANS: Columns = {"Mean": "mean", **INTERVAL, "Groups": "n_groups"}
MOST_ROWS = 400  # of a table in the report, which then names the file that has them all


@dataclass(frozen=True)
class Grid:
    """A table ready to show. ``source`` names the result's table that holds all of it."""

    title: str
    source: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    n_rows: int


@dataclass(frozen=True)
class Section:
    """A heading, a paragraph, figures by name, sentences to quote, tables, and lists of terms with texts.

    A figure that the result lacks is left out, and so is a table without rows.
    """

    title: str
    text: str
    _: KW_ONLY
    figures: Sequence[str] = ()
    sentences: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    lists: Sequence[dict[str, str]] = ()


def with_intervals(names: Mapping[str, str]) -> Columns:
    """Each column under its heading, followed by the interval in its ``_low`` and ``_high`` columns."""
    columns: Columns = {}
    for heading, name in names.items():
        columns[heading] = name
        columns[f"{heading}, 95% interval"] = (f"{name}_low", f"{name}_high")
    return columns


def dropped_section(result: Result, by: Sequence[str] | None = None) -> Section:
    """The trials that were left out, by reason."""
    total = int(result.tables["dropped"]["n_trials"].sum())
    reasons = grid(result, "Dropped trials", "dropped", {"Reason": "reason", "Trials": "n_trials"}, by=by)
    return Section("Dropped trials", f"{total:,} in all." if total else "None.", grids=[reasons])


def mean_sections(result: Result, quantities: dict[str, str], feature: str) -> Iterator[Section]:
    """The means over groups, if there are any and they are not known to be participants.

    ``quantities`` has the words for what was averaged, and ``feature`` heads what those belong to.
    """
    if "group" not in result.tables or "population" in result.tables:
        return
    columns: Columns = {"Quantity": "quantity", feature: "feature", **MEANS}
    table = result.tables["group"].replace({"quantity": quantities})
    yield Section(
        "Across groups",
        f"Means over `{result.settings['by'][0]}`, whose levels are the unit, and not their trials.",
        grids=[grid(result, "Means", "group", columns, table=table)],
    )


def grid(
    result: Result,
    title: str,
    source: str,
    columns: Columns,
    *,
    table: pd.DataFrame | None = None,
    by: Sequence[str] | None = None,
) -> Grid:
    """Format a table under new headings, between its group columns and its status.

    Parameters
    ----------
    result : Result
    title : str
    source : str
        The name of the result's table.
    columns : dict
        What to show. Columns that are absent or empty are left out.
    table : DataFrame, optional
        A selection or a rewording of that table, to show in its place.
    by : sequence of str, optional
        The group columns, by default those of the result's settings.
    """
    if table is None:
        table = result.tables[source]
    if by is None:
        by = result.settings["by"]
    shown = table.head(MOST_ROWS).astype({name: "string" for name in by if name in table})
    group_columns: Columns = {f"`{name}`": name for name in by}

    header = []
    cells = []  # one list per column
    numeric = []
    for heading, held in {**group_columns, **columns, "Status": "status"}.items():
        names = [held] if isinstance(held, str) else list(held)
        if not set(names) <= set(table.columns):
            continue
        texts = _column_texts(shown, names)
        if set(texts) <= {"", OK}:
            continue
        header.append(heading)
        cells.append(texts)
        numeric.append(table[names[0]].dtype.kind in "iuf" and heading not in group_columns)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Grid(title, source, header, rows, numeric, len(table))


def _column_texts(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The cells of one column, or of the two that hold an interval."""
    texts = [[_cell(value, name) for value in table[name]] for name in names]
    if len(names) == 1:
        return texts[0]
    return [_interval(low, high) for low, high in zip(*texts, strict=True)]


def _interval(low: str, high: str) -> str:
    if low and high:
        return f"{low} to {high}"
    if low:
        return f"at least {low}"
    if high:
        return f"at most {high}"
    return ""


def _cell(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return _number(value, column).replace("-", "−")
    if isinstance(value, int) and column.startswith("n_"):
        return f"{value:,}"
    return str(value)


def _number(value: float, column: str) -> str:
    """Three significant digits, unless the column's name calls for fixed decimals."""
    if abs(value) == float("inf"):
        return "∞" if value > 0 else "-∞"
    if column == "p" or column.startswith("p_") or column.endswith("_p"):
        return p_text(value)
    if column.endswith("_nats") or "relative" in column or column in ("change", "difference"):
        return f"{value:z.3f}"
    if column.startswith(("log_likelihood", "bic")) or column.endswith("_mm"):
        return f"{value:z,.1f}"
    if column == "df":
        return f"{value:,.1f}".removesuffix(".0")
    if column.startswith("n_") or value == 0 or abs(value) >= 100:
        return f"{value:z,.0f}"
    return f"{value:z#.3g}"
