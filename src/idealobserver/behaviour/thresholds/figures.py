"""The figures of `threshold`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.figures import drift_drawings
from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_name, split_table
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    category_limits,
    dodge,
    drawn_groups,
    first_groups,
    not_measurable,
    plain_log,
    points,
    series_look,
    shortened,
)

# Draws a group's estimates, from its row of the table ``thresholds``, on its fitted curve.
Mark: TypeAlias = Callable[[Axes, Any, pd.DataFrame], None]

_MOST_TICKS = 60
_MOST_LEVEL_LETTERS = 70  # of tick labels, that fit side by side
_MOST_LARGE_PANELS = 6
_MOST_ACROSS = 4


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table = result.tables["thresholds"]
    levels = result.tables["levels"]
    found = {}
    if len(levels):
        caption = (
            f"The responses and the fitted curve, and the {threshold_name(result.settings)}, with 95% "
            "intervals."
        )
        if result.settings["log"] and (levels["level"] == 0).any():
            caption += " Trials of level zero are drawn at the left edge."
        found["curves"] = Drawing(
            partial(draw_curves, column="threshold", mark=_mark_threshold), caption + first_groups(len(table))
        )
    if len(table) > 1 and table["threshold"].notna().any():
        caption = "Each group's threshold with its 95% interval. Open markers are extrapolated."
        if len(table) > _MOST_TICKS:
            caption += f" At most {_MOST_TICKS} are drawn across."
        found["thresholds"] = Drawing(_thresholds, caption)
    return found | drift_drawings(result, "Estimate") | population_drawings(result)


def draw_curves(canvas: Canvas, result: Result, *, column: str, mark: Mark) -> None:
    """A panel for each group. Those that have a number in ``column`` get their ``mark``."""
    settings = result.settings
    by = settings["by"]
    levels = result.tables["levels"]
    observed = _by_labels(levels, by)
    fitted = _by_labels(result.tables["curve"], by)
    groups = drawn_groups(result.tables["thresholds"], by)
    log = settings["log"] and bool(levels["level"].max() > 0)
    if settings["forced_choice"]:
        bottom = min(levels["observed"].min() - 0.1, 0.4)
        ylabel = "P(correct)"
    else:
        bottom = -0.04
        ylabel = f"P(“{shortened(str(settings['positive']), 12)}”)"

    if len(groups) > _MOST_LARGE_PANELS:
        panels = canvas.panels(len(groups), most_across=_MOST_ACROSS, height=1.5)
    else:
        panels = canvas.panels(len(groups), height=2.4)
    for axes, (name, rows) in zip(panels, groups, strict=True):
        labels = tuple(rows[column].iloc[0] for column in by)
        axes.set(title=name, ylim=(bottom, 1.04))
        if labels not in observed:
            not_measurable(axes)
            continue
        fit = rows.iloc[0]
        _curve(axes, observed[labels], fitted.get(labels), fit[column], log=log)
        if np.isnan(fit[column]):
            axes.text(0.04, 0.9, "not measurable", transform=axes.transAxes, color=GREY)
        else:
            mark(axes, fit, fitted[labels])
    for axes in panels[-_MOST_ACROSS:]:
        axes.set_xlabel(shortened(settings["level"], 24))
    canvas.finish(ylabel)


def _by_labels(table: pd.DataFrame, by: list[str]) -> dict[tuple[Any, ...], pd.DataFrame]:
    return {labels: table.iloc[rows] for labels, rows in split_table(table, by)}


def _curve(
    axes: Axes, observed: pd.DataFrame, fitted: pd.DataFrame | None, estimate: float, *, log: bool
) -> None:
    """One group's responses, with its curve if it has one, on an axis that holds its estimate."""
    levels = observed["level"].to_numpy()
    if log:
        levels = _without_zero(levels)
    lowest = np.nanmin([*levels, estimate])
    highest = np.nanmax([*levels, estimate])
    if log:
        axes.set_xlim(lowest / 1.15, highest * 1.15)
    else:
        margin = 0.08 * (highest - lowest or 1)
        axes.set_xlim(lowest - margin, highest + margin)

    points(axes, levels, observed[["observed", "low", "high"]], color=BLUE, label="Observed")
    if fitted is not None:
        axes.plot(fitted["level"], fitted["fitted"], color=GREY, label="Fitted")
    if log:
        plain_log(axes, "x")


def _mark_threshold(axes: Axes, fit: Any, fitted: pd.DataFrame) -> None:
    height = np.interp(fit["threshold"], fitted["level"], fitted["fitted"])
    interval = np.clip([fit["low"], fit["high"]], *axes.get_xlim())
    axes.plot(interval, [height, height], color=ORANGE)
    axes.plot(fit["threshold"], height, "s", color=ORANGE, label="Threshold")


def _without_zero(levels: Floats) -> Floats:
    """Move a level of zero, which a logarithmic axis cannot show, to just left of the lowest other."""
    positive = levels[levels > 0]
    lowest = positive.min() if len(positive) else 1e-9
    moved: Floats = np.maximum(levels, lowest / 1.5)
    return moved


def _thresholds(canvas: Canvas, result: Result) -> None:
    """The first group column along the x axis, and one series for each level of the others."""
    across, *others = result.settings["by"]
    table = result.tables["thresholds"]
    ticks = [labels[0] for labels, _ in split_table(table, [across])][:_MOST_TICKS]
    series = _by_labels(table, others)
    span = _threshold_span(table, log=result.settings["log"])

    (axes,) = canvas.panels(1, most_across=1 if len(table) > 8 else 3, height=2.6)
    for index, (labels, rows) in enumerate(series.items()):
        rows = rows[rows[across].isin(ticks)]
        look = series_look(index)
        shift = 0.6 * dodge(index, len(series)) / len(series)
        x = np.array([ticks.index(label) for label in rows[across]]) + shift
        estimates = rows[["threshold", "low", "high"]].clip(*span)
        points(axes, x, estimates, label=shortened(group_name(others, labels)), **look)
        extrapolated = rows["threshold"].where(rows["extrapolated"])
        axes.plot(x, extrapolated, linestyle="none", markerfacecolor="white", **look)

    names = [str(tick) for tick in ticks]
    crowded = len(names) * max(map(len, names)) > _MOST_LEVEL_LETTERS
    axes.set_xticks(range(len(names)), [shortened(name, 16) for name in names], rotation=90 if crowded else 0)
    axes.set(xlabel=shortened(across), xlim=category_limits(len(names)), ylim=span)
    if result.settings["log"]:
        plain_log(axes, "y")
    canvas.finish(f"Threshold ({shortened(result.settings['level'], 20)})")


def _threshold_span(table: pd.DataFrame, *, log: bool) -> tuple[float, float]:
    """A range that holds every threshold and a typical interval. Wider intervals are cut off."""
    lowest = table["threshold"].min()
    highest = table["threshold"].max()
    if log:
        return lowest / 2.5, highest * 2.5
    typical_width = np.nan_to_num((table["high"] - table["low"]).median(), posinf=abs(highest))
    margin = max(highest - lowest, typical_width)
    return lowest - margin, highest + margin
