"""The figure of the ROC."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.credit.detection.summary import roc_columns
from idealobserver.behaviour.credit.detection.tables import roc_curve
from idealobserver.behaviour.population.figures import (
    PEOPLE,
    draw_conditions,
    means_of,
    population_drawings,
    small_points,
)
from idealobserver.behaviour.population.summary import factor_columns
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import COLUMN_AND_HALF, Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import (
    Panel,
    by_key,
    first_panels,
    label_outer,
    overlaid,
    own_panels,
    panel_grid,
)
from idealobserver.reporting.style import GREY

_LIMITS = (-0.03, 1.03)


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures of a result without features, the main one first."""
    main = group_roc(result)
    if main is None:
        return roc_drawings(result) | population_drawings(result)
    return {"population": main} | roc_drawings(result) | population_drawings(result, main, ["d_a"])


def roc_drawings(result: Result) -> dict[str, Drawing]:
    """The figure ``roc``, if there are points to draw."""
    roc = result.tables.get("roc")
    if roc is None or roc.empty:
        return {}
    panels, only_first = own_panels(result, roc, roc_columns(roc, result.settings))
    caption = (
        f"The receiver operating characteristic (ROC). Each point has {_shares(result)}, and the curve is "
        f"the fitted model's. Points without a curve had no fit.{only_first}"
    )
    return {"roc": Drawing(partial(_own_rocs, panels=panels), caption)}


def group_roc(result: Result) -> Drawing | None:
    """The population's ROC in each condition, beside its sensitivity."""
    means = _by_level(result, means_of(result, "d_a"))
    if means.empty:
        return None
    panels, only_first = first_panels(overlaid(means, factor_columns(means)))
    caption = (
        "Each curve is the receiver operating characteristic (ROC) of the binormal model with the "
        "population's mean d_a and its geometric mean ratio of SDs. Each point around the curves has one "
        f"participant's {_shares(result).removeprefix('the ')}. The last panel has the population's d_a, "
        f"with its 95% confidence interval. {PEOPLE} Those whose ratings had no fit have the stand-in that "
        f"the mean uses.{only_first}"
    )
    return Drawing(partial(_population, panels=panels, means=means), caption)


def _shares(result: Result) -> str:
    first, second = result.settings["roc_states"]
    return f"the shares of `{second}` (hits) and of `{first}` (false alarms) rated beyond one criterion"


def _by_level(result: Result, means: pd.DataFrame) -> pd.DataFrame:
    """Rows of ``population``, with any levels of the signal as a last factor, as in the table ``roc``."""
    if means.empty:
        return means
    roc = result.tables["roc"]
    if roc_columns(roc, result.settings) == result.settings["by"]:
        return means
    levels = {str(level): level for level in roc["level"].unique()}
    with_level = means.assign(feature="")
    with_level.insert(len(factor_columns(means)), "signal level", means["feature"].map(levels))
    return with_level.dropna(subset="signal level")


def _population(canvas: Canvas, result: Result, *, panels: list[Panel], means: pd.DataFrame) -> None:
    roc = result.tables["roc"]
    observed = by_key(roc[roc["kind"] == "observed"], roc_columns(roc, result.settings)[1:])
    table = result.tables["population"]
    ratios = _by_level(result, table[table["quantity"] == "sd_ratio"].dropna(subset="mean"))
    sd_ratios = by_key(ratios, factor_columns(means)) if len(ratios) else {}
    if len(panels) == 1:
        *left, right = canvas.panels(2, height=2.45, width=COLUMN_AND_HALF)
    else:
        *left, right = panel_grid(canvas, len(panels) + 1, most_across=4)
    for axes, panel in zip(left, panels, strict=True):
        _set_axes(axes, panel.title)
        axes.set_ylabel("Hit rate")
        for series in panel.series:
            colour = series.look["color"]
            if series.key in observed:
                rates = observed[series.key]
                small_points(axes, rates["false_alarm_rate"], rates["hit_rate"], colour)
            if series.key in sd_ratios:
                curve = roc_curve(series.rows["mean"].item(), sd_ratios[series.key]["mean"].item())
                axes.plot(curve["false_alarm_rate"], curve["hit_rate"], color=colour, label=series.label)
    draw_conditions(right, result, means)
    canvas.finish()
    canvas.letter_panels()


def _own_rocs(canvas: Canvas, result: Result, *, panels: list[Panel]) -> None:
    all_axes = panel_grid(canvas, len(panels))
    for axes, panel in zip(all_axes, panels, strict=True):
        _set_axes(axes, panel.title)
        for series in panel.series:
            is_fitted = series.rows["kind"] == "fitted"
            rates = series.rows[["false_alarm_rate", "hit_rate"]].to_numpy()
            axes.plot(*rates[is_fitted].T, color=series.look["color"], linewidth=0.9)
            look = series.look
            look.update(label=series.label or None, markersize=2.5 if panels[1:] else 4)
            axes.plot(*rates[~is_fitted].T, linestyle="none", **look)
    label_outer(canvas, all_axes)
    canvas.finish("Hit rate")


def _set_axes(axes: Axes, title: str) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.5)
    axes.set(title=title, xlabel="False-alarm rate", xlim=_LIMITS, ylim=_LIMITS, box_aspect=1)
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
