"""The figures of `observer_threshold` and `dots.threshold`."""

import pandas as pd

from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    drawn_groups,
    first_groups,
    guide_line,
    plain_log,
    points,
    series_look,
)

_ESTIMATE = ["threshold", "low", "high"]
_NEAR = 2.5  # levels are drawn up to this many times the threshold's distance from the lowest


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table = result.tables["thresholds"]
    found = {}
    if "n_dots" in table and table["threshold"].notna().any():
        caption = f"The {threshold_name(result.settings)} against the number of dots."
        if "recorded" in result.tables or not table["exact"].all():
            caption += " Bars are 95% intervals."
        if "recorded" in result.tables:
            caption += " Grey markers are recorded thresholds."
        found["thresholds"] = Drawing(_thresholds, caption)
    caption = "Accuracy at the levels near the threshold, with 95% intervals where it was simulated."
    found["accuracy"] = Drawing(_accuracy, caption + first_groups(len(table)))
    return found


def _thresholds(canvas: Canvas, result: Result) -> None:
    table = result.tables["thresholds"]
    recorded = result.tables.get("recorded")
    drawn = [table] if recorded is None else [table, recorded]
    every = pd.concat([each[["n_dots", "threshold"]].astype(float) for each in drawn])
    x_span = (every["n_dots"].min() / 1.4, every["n_dots"].max() * 1.4)
    y_span = (every["threshold"].min() / 2.5, min(every["threshold"].max() * 2.5, 1.05))

    axes = canvas.panel(height=2.8)
    for index, (name, rows) in enumerate(table.groupby("observer", sort=False)):
        # Open markers of growing size stay visible where two observers have the same threshold.
        look = series_look(index) | {"markersize": 4 + 2.5 * index, "markerfacecolor": "none"}
        points(
            axes, rows["n_dots"].to_numpy(), rows[_ESTIMATE].clip(*y_span), joined=True, label=name, **look
        )
    if recorded is not None:
        n_dots = recorded["n_dots"].to_numpy(float)
        points(axes, n_dots, recorded[_ESTIMATE].clip(*y_span), color=GREY, label="recorded")
    axes.set(xlabel="Number of dots", xlim=x_span, ylim=y_span)
    plain_log(axes, "xy")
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
