"""Which groups share a panel: conditions are overlaid, each in one colour throughout a figure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from idealobserver.core.group_tables import GroupKey, split_table
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.style import N_COLOURS, count_groups, series_look, short_name

# A page holds two rows of three large panels, four rows of four medium ones, or six rows of six small ones.
MOST_LARGE_PANELS = 6
_MOST_MEDIUM_PANELS = 16
_MOST_PANELS = 36


class Series(NamedTuple):
    """One group in its panel. ``number`` counts the conditions of the whole figure."""

    key: GroupKey
    rows: pd.DataFrame
    label: str
    number: int
    n_series: int

    @property
    def look(self) -> dict[str, Any]:
        """Its colour and marker."""
        return series_look(self.number)

    @property
    def shift(self) -> float:
        """Its offset from a tick, as a share of the room that all the series have there."""
        return (self.number + 0.5) / self.n_series - 0.5


class Panel(NamedTuple):
    """The groups that are overlaid."""

    title: str
    series: list[Series]


def overlaid(table: pd.DataFrame, by: Sequence[str], n_apart: int = 0) -> list[Panel]:
    """The first ``n_apart`` columns make panels, and the others make series.

    Further columns make panels if there would be more series than colours.
    """
    n_apart = len(by) - len(_coloured(table, by[n_apart:]))
    conditions = [key for key, _ in split_table(table, by[n_apart:])]
    panels: dict[GroupKey, Panel] = {}
    for key, rows in split_table(table, by):
        apart = key[:n_apart]
        condition = key[n_apart:]
        panel = panels.setdefault(apart, Panel(short_name(by[:n_apart], apart), []))
        label = short_name(by[n_apart:], condition)
        panel.series.append(
            Series(key, table.iloc[rows], label, conditions.index(condition), len(conditions))
        )
    return list(panels.values())


def own_panels(result: Result, table: pd.DataFrame, by: Sequence[str] = ()) -> tuple[list[Panel], str]:
    """A panel for each participant, and a caption's last sentence where not all can be drawn."""
    return first_panels(overlaid(table, by or result.settings["by"], int(_has_people(result))))


def coloured_conditions(result: Result, table: pd.DataFrame) -> Sequence[str]:
    """The group columns that colours tell apart, where all participants share one panel."""
    return _coloured(table, result.settings["by"][int(_has_people(result)) :])


def _coloured(table: pd.DataFrame, by: Sequence[str]) -> Sequence[str]:
    """As many of the last columns as there are colours for."""
    while count_groups(table, by) > N_COLOURS:
        by = by[1:]
    return by


def _has_people(result: Result) -> bool:
    # Version 0.2.0 named no participant, and took the first group column for one.
    return bool(result.settings["by"] and result.settings.get("participant", True))


def first_panels(panels: list[Panel]) -> tuple[list[Panel], str]:
    """As many as a page holds, and a caption's last sentence if there are more."""
    if len(panels) <= _MOST_PANELS:
        return panels, ""
    return panels[:_MOST_PANELS], f" The first {_MOST_PANELS} of {len(panels)} panels are drawn."


def panel_grid(canvas: Canvas, n_panels: int, *, most_across: int = 6, same_y: bool = False) -> list[Axes]:
    """Axes that are smaller the more there are."""
    if n_panels <= MOST_LARGE_PANELS:
        across = 3
        height = 2.1 if n_panels == 1 else 1.7
    elif n_panels <= _MOST_MEDIUM_PANELS:
        across = 4
        height = 1.3
    else:
        across = 6
        height = 1.15
    return canvas.panels(n_panels, most_across=min(across, most_across), height=height, same_y=same_y)


def label_outer(canvas: Canvas, panels: Sequence[Axes]) -> None:
    """Of panels with the same scales, leave labels only to those on the left and at the bottom."""
    for axes in panels:
        if not canvas.starts_row(axes):
            axes.tick_params(labelleft=False)
        if not canvas.ends_column(axes):
            axes.tick_params(labelbottom=False)
            axes.set_xlabel("")


def by_key(table: pd.DataFrame, by: Sequence[str]) -> dict[GroupKey, pd.DataFrame]:
    """Each group's rows, by its labels."""
    return {key: table.iloc[rows] for key, rows in split_table(table, by)}
