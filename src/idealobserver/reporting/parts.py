"""The parts of a report, and how numbers are written in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.core.wording import p_text

# Headings, each for a column or for the two columns of an interval.
Columns: TypeAlias = dict[str, str | tuple[str, str]]

INTERVAL: Columns = {"95% interval": ("low", "high")}
MEANS: Columns = {"Mean": "mean", **INTERVAL, "Groups": "n_groups"}
MOST_ROWS = 400


class Drawing(NamedTuple):
    """A figure that a result can have: how to draw it, and what it shows."""

    draw: Callable[[Result], Figure]
    caption: str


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
    """A heading, a paragraph, the names of figures, tables, and lists of terms with their texts."""

    title: str
    text: str
    figures: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    lists: Sequence[dict[str, str]] = ()


def with_intervals(**headings: str) -> Columns:
    """Each column under its heading, followed by the interval in its ``_low`` and ``_high`` columns."""
    columns: Columns = {}
    for heading, name in headings.items():
        columns |= {heading: name, f"{heading}, 95% interval": (f"{name}_low", f"{name}_high")}
    return columns


def dropped_section(dropped: pd.DataFrame, leads: Sequence[str]) -> Section:
    """The trials that were left out, by reason."""
    total = int(dropped["n_trials"].sum())
    reasons = grid("Dropped trials", "dropped", dropped, {"Reason": "reason", "Trials": "n_trials"}, leads)
    return Section("Dropped trials", f"{total:,} in all." if total else "None.", [], [reasons])


def internal_noise_section(table: pd.DataFrame, leads: Sequence[str]) -> Section:
    """The noise that repeated stimuli showed."""
    columns: Columns = {
        "Internal over external noise": "internal_noise",
        **INTERVAL,
        "Repeated stimuli": "n_repeated",
        "Agreement": "agreement",
    }
    text = (
        "From how often a repeated stimulus got the same response. Both noises are standard deviations of "
        "the decision variable."
    )
    return Section("Internal noise", text, [], [grid("Double pass", "internal_noise", table, columns, leads)])


def group_section(means: pd.DataFrame, leads: Sequence[str], words: dict[str, str], feature: str) -> Section:
    """The means over groups. ``words`` name their quantities, and ``feature`` heads what those belong to."""
    columns: Columns = {"Quantity": "quantity", feature: "feature", **MEANS}
    text = f"Means over `{leads[0]}`, in which each counts once, however many trials it has."
    table = grid("Means", "group", means.replace({"quantity": words}), columns, leads)
    return Section("Across groups", text, [], [table])


def grid(title: str, source: str, table: pd.DataFrame, columns: Columns, leads: Sequence[str]) -> Grid:
    """Format a table under new headings, between its labels and its status, without empty columns."""
    shown = table.head(MOST_ROWS).astype({lead: "string" for lead in leads if lead in table})
    columns = {**{f"`{lead}`": lead for lead in leads}, **columns, "Status": "status"}
    header, cells, numeric = [], [], []
    for heading, names in columns.items():
        parts = [names] if isinstance(names, str) else list(names)
        if not set(parts) <= set(table.columns):
            continue
        written = [[_cell(value, part) for value in shown[part]] for part in parts]
        texts = written[0] if len(parts) == 1 else list(map(_interval, *written))
        if set(texts) - {"", "ok"}:
            header.append(heading)
            cells.append(texts)
            numeric.append(table[parts[0]].dtype.kind in "iuf" and not heading.startswith("`"))
    return Grid(title, source, header, [list(row) for row in zip(*cells, strict=True)], numeric, len(table))


def _interval(low: str, high: str) -> str:
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else high and f"at most {high}"


def _cell(value: Any, column: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else ""
    if not isinstance(value, float):
        return f"{value:,}" if column.startswith("n_") and isinstance(value, int) else str(value)
    if abs(value) == float("inf"):
        return "∞" if value > 0 else "−∞"
    if column == "p" or column.startswith("p_") or column.endswith("_p"):
        return p_text(value)
    if column.endswith("_nats") or "relative" in column or column in ("change", "difference"):
        text = f"{value:z.3f}"
    elif column.startswith(("log_likelihood", "bic")) or column.endswith("_mm"):
        text = f"{value:z,.1f}"
    elif column.startswith("n_") or value == 0 or abs(value) >= 100:
        text = f"{value:z,.0f}"
    else:
        text = f"{value:z#.3g}"
    return text.replace("-", "−")
