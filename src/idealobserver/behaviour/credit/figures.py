"""The figures of `credit` and `information`."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtr

from idealobserver.behaviour.credit import sphere_figures as sphere
from idealobserver.behaviour.credit.detection.figures import roc_drawings
from idealobserver.behaviour.figures import drift_drawings
from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.population.quantities import feature_names
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.arrays import Floats
from idealobserver.core.result import Result
from idealobserver.model.lapses import lapsing
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    SIGNIFICANT,
    category_limits,
    count_groups,
    dodge,
    drawn_groups,
    first_groups,
    label_features,
    not_measurable,
    points,
    shortened,
)

TARGET_NAMES = {"state": "State", "response": "Response", "response_within_state": "Response, within state"}
MEASURE_NAMES = {
    "d_prime": "(d′/d′ideal)²",
    "weights": "Squared cosine of weights",
    "information": "Share of information",
}
_MOST_AXES = 6
_MOST_LARGE_PANELS = 6
_MANY_FEATURES = 30  # more need the page's whole width
_SHIFT = 0.1  # along the axis of features, so that neighbouring marks do not overlap
_USED: dict[str, Any] = {"color": BLUE, "label": "Used"}
_IDEAL: dict[str, Any] = {"color": ORANGE, "label": "Ideal", "marker": "s", "markerfacecolor": "white"}
_TARGET_LOOKS = {"state": (ORANGE, "s"), "response": (BLUE, "o"), "response_within_state": (GREEN, "^")}


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    n_groups = count_groups(result.tables["information"], result.settings["by"])
    only_first = first_groups(n_groups)
    found = {}
    if _measured(result, "weights", "weight"):
        found.update(_weight_drawings(result, n_groups))
    found.update(roc_drawings(result))
    found.update(drift_drawings(result, _weight_label(result)))
    if _measured(result, "information", "information_nats"):
        caption = "The information in each feature alone, and what it adds given the others."
        if n_groups > 1:
            caption += " Large markers are means over groups, and small ones the groups."
        else:
            caption += " Filled markers in the first panel have a corrected p of at most 0.05."
        found["information"] = Drawing(_information, caption)
    if _measured(result, "efficiency", "efficiency"):
        found["efficiency"] = Drawing(_efficiency, f"The efficiencies, with 95% intervals.{only_first}")
    if _measured(result, "calibration", "observed"):
        caption = f"The fitted curve, and the responses in tenths of the trials.{only_first}"
        found["calibration"] = Drawing(_calibration, caption)
    if _measured(result, "axes", "weight"):
        caption = (
            "The informative axes. Weights say how to compute an axis, and patterns how each feature "
            "goes with it; both are at unit length. An axis that is not reliable on held-out trials "
            "(p > 0.05) is faint."
        )
        if n_groups > 1:
            caption += f" Each line is a group.{only_first}"
        if result.settings["axes"] > _MOST_AXES:
            caption += f" The first {_MOST_AXES} axes are drawn."
        found["axes"] = Drawing(_informative_axes, caption)
    return found | population_drawings(result)


def _measured(result: Result, table: str, column: str) -> bool:
    if table not in result.tables or column not in result.tables[table]:
        return False
    return bool(result.tables[table][column].notna().any())


def _weight_drawings(result: Result, n_groups: int) -> dict[str, Drawing]:
    weights = result.tables["weights"]
    ideal = ""
    if _measured(result, "weights", "ideal_relative"):
        source = weights.dropna(subset="ideal_relative")["ideal_source"].iloc[0]
        ideal = f" Ideal weights are those of {source}, scaled to the same length."
    meaning = "A weight is in standard deviations of internal noise per unit of the feature"
    words = words_for(result.settings)
    caption = f"Each feature's weight, with its 95% interval. {words.weight if words else meaning}."
    caption += ideal + first_groups(n_groups)
    found = {"weights": Drawing(_weights, caption)}
    if sphere.are_bands(weights["feature"].unique().tolist()):
        caption = sphere.CAPTION + ideal
        if n_groups > sphere.MOST_SPHERES:
            caption += f" The first {sphere.MOST_SPHERES} groups are drawn."
        found["sphere"] = Drawing(sphere.spheres, caption)
    if n_groups > 1:
        caption = (
            f"Weights scaled to unit length: the mean over `{result.settings['by'][0]}` with its 95% "
            "interval, and each one's own in grey."
        )
        found["group"] = Drawing(_mean_weights, caption)
    return found


def _weight_panels(canvas: Canvas, n_panels: int, n_features: int, *, same_y: bool) -> list[Axes]:
    small = n_panels > _MOST_LARGE_PANELS
    if n_features > _MANY_FEATURES:
        most_across = 1
    elif small:
        most_across = 4
    elif n_features > 10:
        most_across = 2
    else:
        most_across = 3
    return canvas.panels(n_panels, most_across=most_across, height=1.6 if small else 2.3, same_y=same_y)


def _weights(canvas: Canvas, result: Result) -> None:
    groups = drawn_groups(result.tables["weights"], result.settings["by"])
    n_features = len(groups[0][1])
    panels = _weight_panels(canvas, len(groups), n_features, same_y=True)
    for axes, (name, rows) in zip(panels, groups, strict=True):
        is_series = label_features(axes, feature_names(rows))
        axes.set_title(name)
        x = np.arange(len(rows), dtype=float)
        used = rows[["weight", "low", "high"]]
        if rows["weight"].isna().all():
            not_measurable(axes)
        elif "ideal_relative" in rows and rows["ideal_relative"].notna().any():
            ideal = rows[["ideal_relative", "ideal_relative_low", "ideal_relative_high"]]
            used_length = np.sqrt((rows["weight"] ** 2).sum())
            points(axes, x - _SHIFT, used, joined=is_series, **_USED)
            points(axes, x + _SHIFT, ideal * used_length, **_IDEAL)
        else:
            points(axes, x, used, joined=is_series, **_USED)
    canvas.finish(_weight_label(result))


def _weight_label(result: Result) -> str:
    words = words_for(result.settings)
    return f"Weight ({words.unit if words else 'noise SDs/unit'})"


def _mean_weights(canvas: Canvas, result: Result) -> None:
    """Means over the first group column, in one panel for each level of the others."""
    conditions = result.settings["by"][1:]
    all_means = drawn_groups(result.tables["group"], conditions)
    all_weights = drawn_groups(result.tables["weights"], conditions)
    n_features = len(set(feature_names(result.tables["weights"])))
    panels = _weight_panels(canvas, len(all_means), n_features, same_y=False)
    for axes, (name, means), (_, weights) in zip(panels, all_means, all_weights, strict=True):
        used = means[means["quantity"] == "relative"]
        ideal = means[means["quantity"] == "ideal_relative"]
        is_series = label_features(axes, used["feature"].tolist())
        x = np.arange(len(used), dtype=float)
        each = weights["relative"].to_numpy().reshape(-1, len(used)).T  # (n_features, n_groups)
        axes.plot(x - _SHIFT, each, "-" if is_series else ".", color=GREY, alpha=0.4, linewidth=0.6)
        points(axes, x - _SHIFT, used[["mean", "low", "high"]], joined=is_series, **_USED)
        if ideal["mean"].notna().any():
            points(axes, x + _SHIFT, ideal[["mean", "low", "high"]], **_IDEAL)
        axes.set_title(name)
    canvas.finish("Weight (unit length)")


def _information(canvas: Canvas, result: Result) -> None:
    table = result.tables["information"]
    features = table["feature"].unique().tolist()
    targets = list(table.groupby("target", sort=False))
    titles = {"information_nats": "Each feature alone", "added_nats": "Added, given the others"}
    columns = [column for column in titles if table[column].notna().any()]
    most_across = 1 if len(features) > _MANY_FEATURES else 2
    panels = canvas.panels(len(columns), most_across=most_across, height=2.4, same_y=True)
    for axes, column in zip(panels, columns, strict=True):
        label_features(axes, features)
        axes.set_title(titles[column])
        for index, (target, rows) in enumerate(targets):
            x = np.arange(len(features)) + 0.22 * dodge(index, len(targets))
            _information_marks(axes, x, rows, column, str(target))
    canvas.finish("Information (nats)")


def _information_marks(axes: Axes, x: Floats, rows: pd.DataFrame, column: str, target: str) -> None:
    colour, marker = _TARGET_LOOKS[target]
    values = rows[column].to_numpy().reshape(-1, len(x))  # (n_groups, n_features)
    means = pd.DataFrame(values).mean().to_numpy()  # over the groups that were measured
    axes.plot(x, means, marker, color=colour, label=TARGET_NAMES[target])
    if len(values) > 1:
        axes.plot(np.tile(x, len(values)), values.ravel(), ".", color=colour, alpha=0.4, markersize=2.5)
    elif column == "information_nats":
        reliable = (rows["p_corrected"] <= SIGNIFICANT).to_numpy()
        axes.plot(x[~reliable], means[~reliable], marker, color=colour, markerfacecolor="white")


def _efficiency(canvas: Canvas, result: Result) -> None:
    groups = drawn_groups(result.tables["efficiency"], result.settings["by"])
    names = [name for name, _ in groups]
    upper_ends = pd.concat([rows["high"] for _, rows in groups])
    top = max(1.0, float(upper_ends.fillna(1).max()))
    titles = dict(MEASURE_NAMES)
    if result.settings.get("response_type") in ("continuous", "circular"):
        del titles["information"]
    panels = canvas.panels(len(titles), height=0.45 + 0.22 * len(groups))
    for axes, (measure, title) in zip(panels, titles.items(), strict=True):
        for y, (_, rows) in enumerate(groups):
            row = rows[rows["measure"] == measure].iloc[0]
            if pd.isna(row["efficiency"]):
                axes.text(top / 2, y, "not measurable", ha="center", va="center", color=GREY)
            else:
                axes.plot([row["low"], row["high"]], [y, y], color=BLUE)
                axes.plot(row["efficiency"], y, "o", color=BLUE)
        axes.set(title=title, xlabel="Efficiency", xlim=(-0.03 * top, 1.04 * top))
        axes.set_ylim(category_limits(len(groups))[::-1])
        axes.set_yticks(range(len(groups)), names if canvas.starts_row(axes) else [""] * len(groups))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.axvline(1, color=GREY, linewidth=0.5, zorder=0)


def _calibration(canvas: Canvas, result: Result) -> None:
    by = result.settings["by"]
    fit = result.tables["fit"]
    groups = drawn_groups(result.tables["calibration"], by)
    models = drawn_groups(fit[fit["chosen"] & fit["lapse"].notna()], by)
    if len(groups) > _MOST_LARGE_PANELS:
        panels = canvas.panels(len(groups), most_across=4, height=1.6)
    else:
        panels = canvas.panels(len(groups), height=2.0)
    for axes, (name, rows), (_, model) in zip(panels, groups, models, strict=True):
        reach = 1.15 * rows["decision_variable"].abs().max() + 0.1
        z = np.linspace(-reach, reach, 101)
        axes.plot(z, lapsing(ndtr(z), model["lapse"].item()), color=GREY, label="Fitted")
        axes.plot(rows["decision_variable"], rows["observed"], "o", color=BLUE, label="Observed")
        axes.set(title=name, xlabel="Decision variable (SDs)", ylim=(-0.04, 1.04))
    positive = shortened(str(result.settings["positive"]), 12)
    canvas.finish(f"P(response “{positive}”)")


def _informative_axes(canvas: Canvas, result: Result) -> None:
    """One row for each axis, with its weights on the left and its patterns on the right."""
    by = result.settings["by"]
    table = result.tables["axes"]
    features = table["feature"].unique().tolist()
    reliable = (result.tables["axis_information"]["p"] <= SIGNIFICANT).to_numpy()
    table = table.assign(reliable=np.repeat(reliable, len(features)))
    each_axis = list(table.groupby("axis"))[:_MOST_AXES]
    contents = list(product(each_axis, ("weight", "pattern")))
    reliable_alpha = 0.6 if by else 1
    panels = canvas.panels(len(contents), most_across=2, height=2.0)
    for axes, ((number, rows), column) in zip(panels, contents, strict=True):
        is_series = label_features(axes, features)
        linestyle = "-" if is_series or by else "none"
        axes.set(title=f"Axis {number}: {column}s", ylim=(-1.05, 1.05))
        for index, (target, target_rows) in enumerate(rows.groupby("target", sort=False)):
            colour, marker = _TARGET_LOOKS[str(target)]
            look: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": linestyle}
            axes.plot([], [], label=TARGET_NAMES[str(target)], **look)  # for the legend, at full strength
            for _, group in drawn_groups(target_rows, by):
                values = group[column].to_numpy()
                x = np.arange(len(values)) + _SHIFT * index
                alpha = reliable_alpha if group["reliable"].all() else 0.2
                axes.plot(x, values / np.linalg.norm(values), alpha=alpha, **look)
    canvas.finish("Loading (unit length)")
