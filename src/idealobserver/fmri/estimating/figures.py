"""The figures of `decode` for a quantity or an angle."""

import numpy as np
import pandas as pd

from idealobserver.core.group_tables import group_name
from idealobserver.core.result import Result
from idealobserver.fmri.estimating.scales import Angle, Quantity
from idealobserver.fmri.links.figures import link_drawings
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, shortened

_MOST_PANELS = 6
# More points than this would hide each other, and make a large file.
_MOST_POINTS = 2000
_N_BINS = 5


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    whose = " Subjects' trials are pooled." if "group" in result.tables else ""
    if len(_parts(result)) == _MOST_PANELS:
        whose += f" At most the best {_MOST_PANELS} regions or tasks are drawn."
    caption = "Each held-out trial's estimate against its label. On the grey line they are equal."
    if result.settings["period"] is not None:
        caption += " An angle is drawn within half a period of its label."
    return {
        "estimates": Drawing(_estimates, caption + whose),
        "uncertainty": Drawing(
            _uncertainty,
            "Trials in fifths of their decoded uncertainty. If that is right, the root mean square error "
            f"lies on the grey line.{whose}",
        ),
        **link_drawings(result),
    }


def _parts(result: Result) -> list[tuple[str, pd.DataFrame]]:
    """The name and trials of the best regions and tasks, with each trial's ``error``."""
    table = result.tables["evidence"]
    labels = table["label"].to_numpy(float)
    period = result.settings["period"]
    scale = Quantity(labels) if period is None else Angle(labels, period)
    table = table.assign(error=scale.errors(table["estimate"].to_numpy(float), labels))
    by = [name for name in ("region", "task") if name in table]
    if not by:
        return [("", table)]
    parts = [(shortened(group_name(by, key)), rows) for key, rows in table.groupby(by, sort=False)]
    return sorted(parts, key=lambda part: part[1]["error"].abs().mean())[:_MOST_PANELS]


def _estimates(canvas: Canvas, result: Result) -> None:
    name = "value" if result.settings["period"] is None else "angle"
    parts = _parts(result)
    for axes, (title, rows) in zip(canvas.panels(len(parts), same_y=True), parts, strict=True):
        shown = rows.iloc[:: len(rows) // _MOST_POINTS + 1]
        ends = [rows["label"].min(), rows["label"].max()]
        axes.plot(ends, ends, color=GREY, linewidth=0.8)
        unwrapped = shown["label"] + shown["error"]
        axes.scatter(shown["label"], unwrapped, s=5, color=BLUE, alpha=0.4, linewidths=0)
        axes.set(title=title, xlabel=f"True {name}")
    canvas.finish(f"Decoded {name}")


def _uncertainty(canvas: Canvas, result: Result) -> None:
    parts = _parts(result)
    for axes, (title, rows) in zip(canvas.panels(len(parts)), parts, strict=True):
        fifths = (rows["sd"].rank(method="first") - 1) * _N_BINS // len(rows)
        roots = np.sqrt((rows[["sd", "error"]] ** 2).groupby(fifths).mean())
        largest = 1.1 * np.max(roots)
        axes.plot([0, largest], [0, largest], color=GREY, linewidth=0.8)
        axes.plot(*np.transpose(np.asarray(roots)), "o-", color=BLUE, markersize=4)
        axes.set(title=title, xlabel="Decoded standard deviation")
    canvas.finish("Root mean square error")
