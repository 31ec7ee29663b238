"""The figures of `credit` and `information`."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtr

from idealobserver.behaviour.credit import sphere_figures as sphere
from idealobserver.behaviour.credit.detection.figures import group_roc, roc_drawings
from idealobserver.behaviour.figures import drift_drawings, history_drawings
from idealobserver.behaviour.population.figures import (
    MEAN,
    PEOPLE,
    ROOM,
    draw_features,
    means_of,
    population_drawings,
    small_points,
)
from idealobserver.behaviour.population.quantities import feature_names
from idealobserver.behaviour.population.summary import factor_columns
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.arrays import Floats
from idealobserver.core.columns import as_names
from idealobserver.core.result import Result
from idealobserver.model.lapses import lapsing
from idealobserver.reporting.canvas import COLUMN_AND_HALF, Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import (
    MOST_LARGE_PANELS,
    Panel,
    Series,
    by_key,
    first_panels,
    label_outer,
    overlaid,
    own_panels,
    panel_grid,
)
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
    kernel,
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
_FIRST_ENERGY_BINS = ("energy_1", "first_energy_1", "second_energy_1")  # as `dots energy` names them
_FEW_FEATURES = 10  # fit into one column
_MANY_FEATURES = 30  # more need the page's whole width
_SHIFT = 0.1  # along the axis of features, so that neighbouring marks do not overlap
_USED = "Used"
_IDEAL_COLOUR = "0.25"
_TARGET_LOOKS = {"state": (ORANGE, "s"), "response": (BLUE, "o"), "response_within_state": (GREEN, "^")}


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    n_groups = count_groups(result.tables["information"], result.settings["by"])
    only_first = first_groups(n_groups)
    main = _group_weights(result)
    shown = ["weight"]
    if main is None:
        main = group_roc(result)
        shown = ["d_a"] if main else []
    found = {} if main is None else {"population": main}
    if _measured(result, "weights", "weight"):
        found.update(_weight_drawings(result, n_groups))
    found.update(roc_drawings(result))
    found.update(drift_drawings(result, _weight_label(result)))
    found.update(history_drawings(result))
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
    return found | population_drawings(result, main, shown)


def _measured(result: Result, table: str, column: str) -> bool:
    if table not in result.tables or column not in result.tables[table]:
        return False
    return bool(result.tables[table][column].notna().any())


def _weight_sentence(result: Result) -> str:
    words = words_for(result.settings)
    if words:
        return f"{words.weight}."
    return "A weight is in standard deviations of internal noise per unit of the feature."


def _ideal_sentence(result: Result) -> str:
    if not _measured(result, "weights", "ideal_relative"):
        return ""
    source = result.tables["weights"].dropna(subset="ideal_relative")["ideal_source"].iloc[0]
    return f" Ideal weights are those of {source}, scaled to the same length."


def _group_weights(result: Result) -> Drawing | None:
    means = means_of(result, "weight")
    if means.empty:
        return None
    panels, only_first = first_panels(overlaid(means, factor_columns(means)))
    caption = (
        "The population's mean weight of each feature, with its 95% confidence interval (a band, along a "
        f"numbered series). {PEOPLE} {_weight_sentence(result)}{_ideal_sentence(result)}{only_first}"
    )
    return Drawing(partial(_population, panels=panels), caption)


def _weight_drawings(result: Result, n_groups: int) -> dict[str, Drawing]:
    weights = result.tables["weights"]
    ideal = _ideal_sentence(result)
    panels, only_first = own_panels(result, weights)
    caption = (
        "Each feature's weight, with its 95% confidence interval (a band, along a numbered series). "
        f"{_weight_sentence(result)}{ideal}{only_first}"
    )
    found = {"weights": Drawing(partial(_weights, panels=panels), caption)}
    if sphere.are_bands(weights["feature"].unique().tolist()):
        caption = sphere.CAPTION + ideal
        if n_groups > sphere.MOST_SPHERES:
            caption += f" The first {sphere.MOST_SPHERES} groups are drawn."
        found["sphere"] = Drawing(sphere.spheres, caption)
    if n_groups > 1:
        caption = (
            f"Weights scaled to unit length: the mean over `{result.settings['by'][0]}` with its 95% "
            "confidence interval, and each one's own as small points."
        )
        found["group"] = Drawing(_mean_weights, caption)
    return found


def _weight_axes(canvas: Canvas, n_panels: int, n_features: int) -> list[Axes]:
    if n_features > _MANY_FEATURES:
        return panel_grid(canvas, n_panels, most_across=1, same_y=True)
    if n_panels == 1 and n_features > _FEW_FEATURES:
        return [canvas.panel(width=COLUMN_AND_HALF)]
    if n_features > _FEW_FEATURES and n_panels <= MOST_LARGE_PANELS:
        return panel_grid(canvas, n_panels, most_across=2, same_y=True)
    return panel_grid(canvas, n_panels, most_across=4, same_y=True)


def _label_features(axes: Axes, result: Result, names: list[str]) -> bool:
    """Samples are counted by the column that gave their position, and our own energies by band or bin."""
    if positions := as_names(result.settings.get("position")):
        return label_features(axes, names, ", ".join(positions))
    if sphere.are_bands(names):
        return label_features(axes, names, "Band")
    if names[0] in _FIRST_ENERGY_BINS:
        return label_features(axes, names, "Energy bin")
    return label_features(axes, names)


def _population(canvas: Canvas, result: Result, *, panels: list[Panel]) -> None:
    means = means_of(result, "weight")
    names = means["feature"].unique().tolist()
    table = result.tables["population"]
    ideals = by_key(table[table["quantity"] == "ideal_relative"], factor_columns(means))
    all_axes = _weight_axes(canvas, len(panels), len(names))
    for axes, panel in zip(all_axes, panels, strict=True):
        is_series = _label_features(axes, result, names)
        if not panel.series[0].label:
            panel = panel._replace(series=[panel.series[0]._replace(label=_USED)])
        draw_features(axes, result, panel, names, is_kernel=is_series)
        for series in panel.series:
            if series.key in ideals and len(ideals[series.key]):
                ideal = ideals[series.key].set_index("feature")["mean"].reindex(names)
                scale = _length(series.rows["mean"]) / _length(ideal)
                _draw_ideal(axes, series, scale * ideal.to_frame(), is_series=is_series)
    _finish_weights(canvas, all_axes, _weight_label(result))


def _weights(canvas: Canvas, result: Result, *, panels: list[Panel]) -> None:
    all_axes = _weight_axes(canvas, len(panels), len(panels[0].series[0].rows))
    for axes, panel in zip(all_axes, panels, strict=True):
        is_series = _label_features(axes, result, feature_names(panel.series[0].rows))
        axes.set_title(panel.title)
        measured = [series for series in panel.series if series.rows["weight"].notna().any()]
        if not measured:
            not_measurable(axes)
        for series in measured:
            _draw_used(axes, series, series.rows[["weight", "low", "high"]], is_series=is_series)
        for series in measured:
            rows = series.rows
            if "ideal_relative" in rows:
                ideal = rows[["ideal_relative", "ideal_relative_low", "ideal_relative_high"]]
                _draw_ideal(axes, series, ideal * _length(rows["weight"]), is_series=is_series)
    _finish_weights(canvas, all_axes, _weight_label(result))


def _length(weights: "pd.Series[float]") -> float:
    return float(np.sqrt((weights**2).sum(min_count=1)))


def _draw_used(axes: Axes, series: Series, estimates: pd.DataFrame, *, is_series: bool) -> None:
    x = np.arange(len(estimates), dtype=float)
    label = series.label or _USED
    if is_series:
        kernel(axes, x, estimates, label=label, **series.look)
    else:
        points(axes, x + ROOM * series.shift, estimates, label=label, **series.look)


def _draw_ideal(axes: Axes, series: Series, estimates: pd.DataFrame, *, is_series: bool) -> None:
    """A dashed line, or open squares with any limits. Among several conditions each has its own colour."""
    values = estimates.iloc[:, 0]
    if values.isna().all():
        return
    x = np.arange(len(values), dtype=float)
    colour = series.look["color"] if series.n_series > 1 else _IDEAL_COLOUR
    look: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8}
    if not is_series:
        look = {"linestyle": "none", "marker": "s", "markerfacecolor": "white", "markeredgewidth": 0.8}
        x += ROOM * series.shift + _SHIFT
    if not is_series and estimates.shape[1] > 1:
        axes.vlines(x, estimates.iloc[:, 1], estimates.iloc[:, 2], color=colour, linewidth=0.6)
    axes.plot(x, values, color=colour, **look)
    axes.plot([], [], color=_IDEAL_COLOUR, label="Ideal", **look)  # one entry in the legend serves them all


def _finish_weights(canvas: Canvas, all_axes: list[Axes], ylabel: str) -> None:
    label_outer(canvas, all_axes)
    canvas.finish(ylabel)


def _weight_label(result: Result) -> str:
    words = words_for(result.settings)
    return f"Weight ({words.unit if words else 'noise SDs/unit'})"


def _mean_weights(canvas: Canvas, result: Result) -> None:
    """Means over the first group column, with the levels of the others overlaid."""
    conditions = result.settings["by"][1:]
    panels, _ = first_panels(overlaid(result.tables["group"], conditions))
    own = by_key(result.tables["weights"], conditions)
    names = list(dict.fromkeys(feature_names(result.tables["weights"])))
    all_axes = _weight_axes(canvas, len(panels), len(names))
    for axes, panel in zip(all_axes, panels, strict=True):
        is_series = _label_features(axes, result, names)
        axes.set_title(panel.title)
        for series in panel.series:
            means = series.rows
            each = own[series.key]["relative"]
            x = np.arange(len(each)) % len(names) + ROOM * series.shift - _SHIFT
            small_points(axes, x, each, series.look["color"])
            _draw_used(axes, series, means.loc[means["quantity"] == "relative", MEAN], is_series=is_series)
        for series in panel.series:
            ideal = series.rows.loc[series.rows["quantity"] == "ideal_relative", MEAN]
            _draw_ideal(axes, series, ideal, is_series=is_series)
    _finish_weights(canvas, all_axes, "Weight (unit length)")


def _information(canvas: Canvas, result: Result) -> None:
    table = result.tables["information"]
    features = table["feature"].unique().tolist()
    targets = list(table.groupby("target", sort=False))
    titles = {"information_nats": "Each feature alone", "added_nats": "Added, given the others"}
    columns = [column for column in titles if table[column].notna().any()]
    most_across = 1 if len(features) > _MANY_FEATURES else 2
    panels = canvas.panels(len(columns), most_across=most_across, same_y=True)
    for axes, column in zip(panels, columns, strict=True):
        _label_features(axes, result, features)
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
    if len(groups) > MOST_LARGE_PANELS:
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
        is_series = _label_features(axes, result, features)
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
