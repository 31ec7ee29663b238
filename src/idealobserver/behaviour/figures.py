"""The figures of drift and of history, which the analyses of behaviour share."""

import math
from functools import partial

import pandas as pd
from matplotlib.ticker import MaxNLocator

from idealobserver.behaviour.drift import DRIFT
from idealobserver.behaviour.population.figures import PEOPLE, draw_features, means_of
from idealobserver.behaviour.population.summary import factor_columns
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import Panel, first_panels, label_outer, overlaid, own_panels, panel_grid
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    band,
    capitalised,
    count_groups,
    drawn_groups,
    guide_line,
    label_categories,
    points,
    shortened,
)

# More panels than this are too small to read, though one group's are always drawn.
_MOST_PANELS = 36
# A group has a row to itself if its terms fit into one. Otherwise panels are wider.
_MOST_ACROSS = 6
_USUAL_ACROSS = 4
# A panel is too narrow to show more points, and they would swell the report.
_MOST_POINTS = 500


def drift_drawings(result: Result, ylabel: str = "Weight (noise SDs/unit)") -> dict[str, Drawing]:
    """The figure ``drift``, if there are paths."""
    if DRIFT not in result.tables or result.tables[DRIFT]["weight"].isna().all():
        return {}
    table = result.tables[DRIFT]
    n_groups = count_groups(table, result.settings["by"])
    room = max(_MOST_PANELS // table["term"].nunique(), 1)
    n_drawn = min(len(drawn_groups(table, result.settings["by"])), room)
    caption = "Each estimate over the trials, with its pointwise 95% band. The dashed line is its mean."
    if n_drawn < n_groups:
        caption += f" The first {n_drawn} of {n_groups} groups are drawn."
    return {DRIFT: Drawing(partial(_paths, n_groups=n_drawn, ylabel=ylabel), caption)}


def _paths(canvas: Canvas, result: Result, *, n_groups: int, ylabel: str) -> None:
    """A panel for each group and term, since terms differ in their units."""
    table = result.tables[DRIFT]
    paths = [
        (", ".join(filter(None, [group, shortened(str(term), 24)])), rows)
        for group, own in drawn_groups(table, result.settings["by"])[:n_groups]
        for term, rows in own.groupby("term", sort=False)
    ]
    n_terms = table["term"].nunique()
    across = n_terms if 1 < n_terms <= _MOST_ACROSS else _USUAL_ACROSS
    panels = canvas.panels(len(paths), most_across=across, height=1.4)
    for axes, (title, rows) in zip(panels, paths, strict=True):
        shown = rows.iloc[:: math.ceil(len(rows) / _MOST_POINTS)]
        band(axes, shown["trial"], shown["low"], shown["high"], BLUE)
        axes.plot(shown["trial"], shown["weight"], color=BLUE)
        axes.axhline(rows["weight"].mean(), color=GREY, linewidth=0.6, linestyle="--", zorder=0)
        axes.set(title=title, xlabel="Trial", xlim=(0, rows["trial"].max()))
        axes.xaxis.set_major_locator(MaxNLocator(3 if across <= _USUAL_ACROSS else 2, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    canvas.finish(ylabel)


def history_drawings(result: Result) -> dict[str, Drawing]:
    """The figure ``history``, if earlier trials have weights: the population's, or else each group's."""
    table = result.tables.get("history")
    if table is None or table["weight"].isna().all():
        return {}
    means = means_of(result, "history")
    if len(means):
        panels, only_first = first_panels(overlaid(means, factor_columns(means)))
        caption = f"The population's mean weights of earlier trials, with 95% confidence intervals. {PEOPLE}"
    else:
        panels, only_first = own_panels(result, table)
        caption = "The weights of earlier trials, with 95% confidence intervals."
    draw = partial(_history, panels=panels, of_population=len(means) > 0)
    return {"history": Drawing(draw, caption + only_first)}


def _history(canvas: Canvas, result: Result, *, panels: list[Panel], of_population: bool) -> None:
    terms = result.tables["history"][["term", "lag"]].drop_duplicates()
    names = [f"{term}_{lag}" for term, lag in terms.to_numpy()]  # as in the table ``population``
    ticks = [f"{capitalised(term)}\n{lag} back" for term, lag in terms.to_numpy()]
    all_axes = panel_grid(canvas, len(panels), most_across=4, same_y=True)
    for axes, panel in zip(all_axes, panels, strict=True):
        label_categories(axes, ticks, "Earlier trial")
        guide_line(axes, 0)
        if of_population:
            draw_features(axes, result, panel, names)
            continue
        axes.set_title(panel.title)
        for series in panel.series:
            rows = series.rows
            x = pd.Index(names).get_indexer(pd.Index(rows["term"] + "_" + rows["lag"].astype(str)))
            estimates = rows[["weight", "low", "high"]]
            points(axes, x + 0.5 * series.shift, estimates, label=series.label or None, **series.look)
    label_outer(canvas, all_axes)
    canvas.finish("History weight")
