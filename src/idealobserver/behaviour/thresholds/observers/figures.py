"""The figures of `observer_threshold` and `dots.threshold`."""

import pandas as pd

from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_name
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    category_limits,
    drawn_groups,
    first_groups,
    guide_line,
    plain_log,
    points,
    series_look,
)

_ESTIMATE = ["threshold", "low", "high"]
_AXIS_LABELS = {
    "n_dots": "Number of dots",
    "n_frames": "Number of frames",
    "displacement": "Displacement (°)",
    "speed": "Speed (°/s)",
    "duration": "Duration (s)",
    "density": "Density (dots per square degree)",
    "size": "Size (°)",
    "jitter": "Jitter (°)",
    "direction_deg": "Direction (°)",
    "direction_sd": "Spread of directions (°)",
}
_NEAR = 2.5  # levels are drawn up to this many times the threshold's distance from the lowest


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table = result.tables["thresholds"]
    found = {}
    if "n_dots" in table and table["threshold"].notna().any():
        against = _varied(result)
        words = "the number of dots" if against == "n_dots" else f"`{against}`"
        caption = f"The {threshold_name(result.settings)} against {words}."
        if "recorded" in result.tables or not table["exact"].all():
            caption += " Bars are 95% intervals."
        if "recorded" in result.tables:
            caption += " Grey markers are recorded thresholds."
        found["thresholds"] = Drawing(_thresholds, caption)
    caption = "Accuracy at the levels near the threshold, with 95% intervals where it was simulated."
    found["accuracy"] = Drawing(_accuracy, caption + first_groups(len(table)))
    return found


def _varied(result: Result) -> str:
    """The setting on the x axis: the first swept one that has several values, or else the number of dots."""
    table = result.tables["thresholds"]
    swept = [name for name in result.settings["by"] if name not in ("observer", "n_dots")]
    return next((name for name in swept if table[name].nunique() > 1), "n_dots")


def _thresholds(canvas: Canvas, result: Result) -> None:
    table = result.tables["thresholds"]
    recorded = result.tables.get("recorded")
    every = pd.concat([table] if recorded is None else [table, recorded])
    y_span = (every["threshold"].min() / 2.5, min(every["threshold"].max() * 2.5, 1.05))
    against = _varied(result)
    # A column that follows from the x axis, as the number of dots does from a density, makes no series.
    at_each_x = table.groupby(against)
    others = [name for name in result.settings["by"][1:] if at_each_x[name].nunique().max() > 1]
    is_numeric = pd.api.types.is_numeric_dtype(table[against])
    categories = pd.Index([] if is_numeric else every[against].astype(str).unique())

    def x_of(rows: pd.DataFrame) -> Floats:
        if is_numeric:
            return rows[against].to_numpy(float)
        return categories.get_indexer(pd.Index(rows[against].astype(str))).astype(float)

    axes = canvas.panel(height=2.8)
    observers = table["observer"].unique().tolist()
    for index, ((observer, *labels), rows) in enumerate(table.groupby(["observer", *others], sort=False)):
        # Open markers of growing size stay visible where two observers have the same threshold.
        look = series_look(index) | {"markersize": 4 + 2.5 * observers.index(observer)}
        name = f"{observer}, {group_name(others, labels)}" if others else observer
        estimates = rows[_ESTIMATE].clip(*y_span)
        points(axes, x_of(rows), estimates, joined=is_numeric, label=name, markerfacecolor="none", **look)
    if recorded is not None:
        points(axes, x_of(recorded), recorded[_ESTIMATE].clip(*y_span), color=GREY, label="recorded")

    axes.set(xlabel=_AXIS_LABELS.get(against, against), ylim=y_span)
    plain_log(axes, "y")
    if not is_numeric:
        axes.set_xticks(range(len(categories)), map(str, categories))
        axes.set_xlim(category_limits(len(categories)))
    elif every[against].min() > 0:
        axes.set_xlim(every[against].min() / 1.4, every[against].max() * 1.4)
        plain_log(axes, "x")
    canvas.finish("Coherence threshold (proportion)")


def _accuracy(canvas: Canvas, result: Result) -> None:
    settings = result.settings
    criterion = settings["criterion"]
    lowest, highest = settings["levels"]
    groups = drawn_groups(result.tables["levels"], settings["by"])
    fits = drawn_groups(result.tables["thresholds"], settings["by"])
    panels = canvas.panels(len(groups), height=2.2 if len(groups) <= 6 else 1.7)
    for axes, (name, rows), (_, fit) in zip(panels, groups, fits, strict=True):
        threshold = fit["threshold"].item()
        if pd.notna(threshold):
            rows = rows[rows["level"] <= lowest + _NEAR * (threshold - lowest)]
        accuracy = rows[["observed", "low", "high"]]
        exact = fit["exact"].item()
        points(axes, rows["level"].to_numpy(), accuracy, joined=exact, color=BLUE, markersize=2.5)
        guide_line(axes, criterion)
        interval = fit[["low", "high"]].clip(upper=highest).iloc[0]
        axes.plot(interval, [criterion, criterion], color=ORANGE)
        axes.plot(threshold, criterion, "s", color=ORANGE)
        axes.set(title=name.removeprefix("observer "), xlabel=settings["level"].capitalize())
    canvas.finish("Accuracy")
