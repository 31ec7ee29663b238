"""The figures of `fuse`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.figures import drift_drawings
from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.core.group_tables import group_name, split_table
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    GREY,
    count_groups,
    drawn_groups,
    first_groups,
    not_measurable,
    plain_log,
    points,
    series_look,
    shortened,
)

_WEIGHT_MARGIN = 0.08
_OFF_THE_PAGE = 1e6  # times the estimate: where an interval without an upper end is drawn to


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables = result.tables
    by = result.settings["by"]
    if by:
        marks = "Each point is a group, with its 95% intervals."
        lines = f"Each line is one `{by[0]}`."
        reference = "Thick lines are medians."
    else:
        marks = lines = "Bars are 95% intervals."
        reference = "Dashed lines are the predicted weights."
    only_first = first_groups(count_groups(tables["fusion"], by[1:]))

    found = {}
    if tables["fusion"]["sigma_difference"].notna().any():
        caption = f"Observed against predicted. Optimal fusion lies on the line. {marks}"
        found["fusion"] = Drawing(_fusion, caption)
    if tables["conditions"]["sigma"].notna().any():
        found["sigmas"] = Drawing(_sigmas, f"σ with each cue alone and in combination. {lines}{only_first}")
    if tables["conflict"]["weight"].notna().any():
        caption = f"The observed weight at each size of conflict. {lines} {reference}{only_first}"
        found["conflict"] = Drawing(_conflict, caption)
    return found | drift_drawings(result, "Bias or weight") | population_drawings(result)


def _with_series(result: Result, name: str) -> pd.DataFrame:
    """A table of weights with each row's series. Of two cues the last is enough, as the weights sum to 1."""
    table = result.tables[name]
    cues = result.settings["cues"]
    if len(cues) == 2:
        return table.loc[table["cue"].eq(cues[1])].assign(series=shortened(cues[1], 20))
    series = table["cue"]
    if result.tables["fusion"]["combination"].nunique() > 1:
        series = series + " in " + table["combination"]
    return table.assign(series=series.map(shortened))


def _weight_label(result: Result) -> str:
    cues = result.settings["cues"]
    return f"weight of {shortened(cues[1], 20)}" if len(cues) == 2 else "weight"


def _weight_span(weights: "pd.Series[float]") -> tuple[float, float]:
    """From 0 to 1, and further if weights lie beyond."""
    measured = weights.dropna()
    return min([0, *measured]) - _WEIGHT_MARGIN, max([1, *measured]) + _WEIGHT_MARGIN


def _fusion(canvas: Canvas, result: Result) -> None:
    left, right = canvas.panels(2, height=2.9)
    _weights_against_predicted(left, result)
    canvas.finish(f"Observed {_weight_label(result)}")
    _sigmas_against_predicted(right, result)  # after `finish`, since it has a y label of its own


def _weights_against_predicted(axes: Axes, result: Result) -> None:
    """Colours tell conditions apart where there are two cues, and otherwise cues."""
    conditions = result.settings["by"][1:]
    table = _with_series(result, "fusion")
    if len(result.settings["cues"]) == 2:
        for index, (labels, rows) in enumerate(split_table(table, conditions)):
            label = shortened(group_name(conditions, labels))
            _crosses(axes, table.iloc[rows], "predicted_weight", "observed_weight", index, label)
    else:
        series = table["series"].unique().tolist()
        for (label,), rows in split_table(table, ["series"]):
            _crosses(
                axes, table.iloc[rows], "predicted_weight", "observed_weight", series.index(label), label
            )
    observed = table.loc[table["weight_difference"].notna(), "observed_weight"]
    if observed.empty:
        not_measurable(axes)
    axes.set_xlabel(f"Predicted {_weight_label(result)}")
    _identity_line(axes, _weight_span(observed))


def _sigmas_against_predicted(axes: Axes, result: Result) -> None:
    by = result.settings["by"]
    table = result.tables["fusion"].drop_duplicates([*by, "combination"])
    if len(result.settings["cues"]) == 2:
        for index, (_, rows) in enumerate(split_table(table, by[1:])):
            _crosses(axes, table.iloc[rows], "predicted_sigma", "combined_sigma", index)
    else:
        _crosses(axes, table, "predicted_sigma", "combined_sigma", None)
    sigmas = table.loc[table["sigma_difference"].notna(), ["predicted_sigma", "combined_sigma"]].to_numpy()
    axes.set(xlabel="Predicted σ (cue units)", ylabel="Observed σ (cue units)")
    _identity_line(axes, (sigmas.min() / 1.6, sigmas.max() * 1.6))
    plain_log(axes, "xy")


def _identity_line(axes: Axes, span: tuple[float, float]) -> None:
    axes.set(xlim=span, ylim=span, box_aspect=1)
    axes.plot(span, span, color=GREY, linewidth=0.6, zorder=0)


def _crosses(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, series: int | None, label: str | None = None
) -> None:
    """Points with a confidence interval along each axis, in a series' colour or else in grey."""
    rows = rows.dropna(subset=[x, y])
    look: dict[str, Any] = {"color": GREY, "marker": "o"} if series is None else series_look(series)
    bars: dict[str, Any] = {"color": look["color"], "linewidth": 0.7, "alpha": 0.4 if len(rows) > 3 else 1}

    def ends(name: str) -> tuple[Any, Any]:
        return rows[f"{name}_low"], rows[f"{name}_high"].clip(upper=_OFF_THE_PAGE * (1 + rows[name].abs()))

    axes.hlines(rows[y], *ends(x), **bars)
    axes.vlines(rows[x], *ends(y), **bars)
    axes.plot(rows[x], rows[y], linestyle="none", label=label, **look)


def _sigmas(canvas: Canvas, result: Result) -> None:
    by = result.settings["by"]
    table = result.tables["conditions"]
    conditions = drawn_groups(table, by[1:])
    cue_sets = table["cues"].unique().tolist()
    x = np.arange(len(cue_sets), dtype=float)
    bottom = table["sigma"].min() / 2
    top = table["sigma"].max() * 2
    panels = canvas.panels(len(conditions), most_across=3 if len(cue_sets) < 5 else 2)
    for axes, (name, rows) in zip(panels, conditions, strict=True):
        if by:
            each = rows["sigma"].to_numpy().reshape(-1, len(cue_sets)).T  # (n_cue_sets, n_groups)
            axes.plot(x, each, alpha=0.5, **series_look(0))
        else:
            points(axes, x, rows[["sigma", "sigma_low", "sigma_high"]].clip(upper=top), **series_look(0))
        axes.set_xticks(x, [shortened(cues, 24) for cues in cue_sets], rotation=25, ha="right")
        axes.set(title=name, xlabel="Cues shown", xlim=(-0.5, len(cue_sets) - 0.5), ylim=(bottom, top))
        plain_log(axes, "y")
    canvas.finish("σ (cue units)")


def _conflict(canvas: Canvas, result: Result) -> None:
    by = result.settings["by"]
    table = _with_series(result, "conflict")
    fusion = _with_series(result, "fusion")
    series = fusion["series"].unique().tolist()
    predicted = fusion.groupby("series")["predicted_weight"].first()
    conditions = drawn_groups(table, by[1:])
    for axes, (name, condition) in zip(canvas.panels(len(conditions)), conditions, strict=True):
        for label, rows in condition.groupby("series", sort=False):
            look = series_look(series.index(label)) | {"label": label}
            if by:
                _lines_and_median(axes, rows, by[0], look)
            else:
                points(
                    axes, rows["conflict"].to_numpy(), rows[["weight", "low", "high"]], joined=True, **look
                )
                axes.axhline(predicted[str(label)], color=look["color"], linestyle="--", linewidth=0.7)
        axes.set(title=name, xlabel="Conflict (cue units)")
        axes.set(xlim=(0, 1.08 * table["conflict"].max()), ylim=_weight_span(table["weight"]))
    canvas.finish(f"Observed {_weight_label(result)}")


def _lines_and_median(axes: Axes, rows: pd.DataFrame, group_column: str, look: dict[str, Any]) -> None:
    groups = rows.groupby(group_column)
    for _, own in groups:
        axes.plot(own["conflict"], own["weight"], ".-", color=look["color"], alpha=0.3, linewidth=0.7)
    # Where groups have their own sizes of conflict, the median joins the first of each, and so on.
    same_sizes = rows["conflict"].nunique() <= groups.size().max()
    sizes = rows["conflict"] if same_sizes else groups.cumcount()
    medians = rows.groupby(sizes)[["conflict", "weight"]].median()
    axes.plot(medians["conflict"], medians["weight"], linewidth=2, **look)
