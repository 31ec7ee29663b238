"""The figure of drift, which the analyses of behaviour share."""

import math
from functools import partial

from matplotlib.ticker import MaxNLocator

from idealobserver.behaviour.drift import DRIFT
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, count_groups, drawn_groups, shortened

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
    caption = "Each estimate over the trials, with its 95% band. The dashed line is its mean."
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
    panels = canvas.panels(len(paths), most_across=across, height=1.8)
    for axes, (title, rows) in zip(panels, paths, strict=True):
        shown = rows.iloc[:: math.ceil(len(rows) / _MOST_POINTS)]
        axes.fill_between(shown["trial"], shown["low"], shown["high"], color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(shown["trial"], shown["weight"], color=BLUE)
        axes.axhline(rows["weight"].mean(), color=GREY, linewidth=0.6, linestyle="--", zorder=0)
        axes.set(title=title, xlabel="Trial", xlim=(0, rows["trial"].max()))
        axes.xaxis.set_major_locator(MaxNLocator(3 if across <= _USUAL_ACROSS else 2, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    canvas.finish(ylabel)
