"""The parts of a report, and how numbers are written in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

MOST_ROWS = 400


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
    """A heading, a paragraph, the names of figures, and tables."""

    title: str
    text: str
    figures: Sequence[str] = ()
    grids: Sequence[Grid] = ()


def grid(title: str, source: str, table: pd.DataFrame, columns: Mapping[str, str | tuple[str, str]]) -> Grid:
    """Format a table under new headings. A pair of columns is an interval. Empty columns are left out."""
    shown = table.head(MOST_ROWS)
    header, cells, numeric = [], [], []
    for heading, names in columns.items():
        parts = [names] if isinstance(names, str) else list(names)
        if not set(parts) <= set(table.columns):
            continue
        written = [[_cell(value, part) for value in shown[part]] for part in parts]
        texts = [" to ".join(filter(None, pair)) for pair in zip(*written, strict=True)]
        if set(texts) - {"", "ok"}:
            header.append(heading)
            cells.append(texts)
            numeric.append(table[parts[0]].dtype.kind in "iuf" and not heading.startswith("`"))
    return Grid(title, source, header, [list(row) for row in zip(*cells, strict=True)], numeric, len(table))


def _cell(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if not isinstance(value, float):
        return f"{value:,}" if column.startswith("n_") and isinstance(value, int) else str(value)
    if column.startswith("p_") or column.endswith("_p"):
        return "≤ 0.001" if value <= 0.001 else f"{value:.3f}"
    if column.endswith("_nats") or "relative" in column:
        text = f"{value:z.3f}"
    elif column.startswith(("log_likelihood", "bic")):
        text = f"{value:z,.1f}"
    elif column.startswith("n_") or value == 0 or abs(value) >= 100:
        text = f"{value:z,.0f}"
    else:
        text = f"{value:z#.3g}"
    return text.replace("-", "−")
