"""The figures of `credit` and `information`."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtr

from idealobserver.behaviour.credit import sphere_figures as sphere
from idealobserver.core.group_tables import split_table
from idealobserver.core.result import Result
from idealobserver.model.probit import lapsing
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    drawn_groups,
    finish,
    first_groups,
    label_features,
    not_measurable,
    panels,
    points,
    shortened,
)

_MOST_AXES = 6
TARGET_NAMES = {"state": "State", "response": "Response", "response_within_state": "Response, within state"}
MEASURE_NAMES = {
    "d_prime": "(d′/d′ideal)²",
    "weights": "Squared cosine of weights",
    "information": "Share of information",
}
_USED: dict[str, Any] = {"color": BLUE, "label": "Used"}
_IDEAL: dict[str, Any] = {"color": ORANGE, "label": "Ideal", "marker": "s", "markerfacecolor": "white"}
_TARGET_LOOKS = {"state": (ORANGE, "s"), "response": (BLUE, "o"), "response_within_state": (GREEN, "^")}


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables, by = result.tables, result.settings["by"]
    found = {}

    def measured(table: str, column: str) -> bool:
        return table in tables and column in tables[table] and bool(tables[table][column].notna().any())

    n_groups = len(list(split_table(tables["information"], by)))
    limit = first_groups(n_groups)
    if measured("weights", "weight"):
        ideal = ""
        if measured("weights", "ideal_relative"):
            source = tables["weights"].dropna(subset="ideal_relative")["ideal_source"].iloc[0]
            ideal = f" Ideal weights are those of {source}, scaled to the same length."
        found["weights"] = Drawing(
            _weights,
            "The weight of each feature in the decision, in standard deviations of internal noise per unit "
            f"of the feature, with 95% intervals.{ideal}{limit}",
        )
        if sphere.are_bands(tables["weights"]["feature"].unique().tolist()):
            caption = sphere.CAPTION + ideal
            if n_groups > sphere.MOST_SPHERES:
                caption += f" The first {sphere.MOST_SPHERES} groups are drawn."
            found["sphere"] = Drawing(sphere.sphere, caption)
        if n_groups > 1:
            found["group"] = Drawing(
                _group,
                f"Weights scaled to unit length: the mean over `{by[0]}` with its 95% interval, and each "
                "one's own in grey.",
            )
    if measured("information", "information_nats"):
        marks = (
            "Large markers are means over groups, and small ones the groups."
            if n_groups > 1
            else "Filled markers in the first panel have a corrected p of at most 0.05."
        )
        found["information"] = Drawing(
            _information, f"The information in each feature alone, and what it adds given the others. {marks}"
        )
    if measured("efficiency", "efficiency"):
        found["efficiency"] = Drawing(_efficiency, f"The three efficiencies, with 95% intervals.{limit}")
    if measured("calibration", "observed"):
        found["calibration"] = Drawing(
            _calibration, f"The fitted curve, and the responses in tenths of the trials.{limit}"
        )
    if measured("axes", "weight"):
        lines = f" Each line is a group.{limit}" if n_groups > 1 else ""
        some = f" The first {_MOST_AXES} axes are drawn." if result.settings["axes"] > _MOST_AXES else ""
        found["axes"] = Drawing(
            _axes,
            "The informative axes. Weights say how to compute an axis, and patterns how each feature "
            "goes with it; both are at unit length. An axis that is not reliable on held-out trials "
            f"(p > 0.05) is faint.{lines}{some}",
        )
    return found


def _weight_panels(n_panels: int, n_features: int) -> tuple[Figure, list[Axes]]:
    if n_features > 30:
        across = 1
    elif n_panels > 6:
        across = 4
    else:
        across = 3 if n_features <= 10 else 2
    return panels(n_panels, most_across=across, height=2.3 if n_panels <= 6 else 1.6)


def _weights(result: Result) -> Figure:
    groups = drawn_groups(result.tables["weights"], result.settings["by"])
    figure, grid = _weight_panels(len(groups), len(groups[0][1]))
    for axes, (name, rows) in zip(grid, groups, strict=True):
        if axes is not grid[0]:
            axes.sharey(grid[0])
        series, x = label_features(axes, rows["feature"].tolist()), np.arange(len(rows), dtype=float)
        axes.set_title(name)
        if rows["weight"].isna().all():
            not_measurable(axes)
            continue
        paired = "ideal_relative" in rows and rows["ideal_relative"].notna().any()
        points(axes, x - 0.1 * paired, rows[["weight", "low", "high"]], joined=series, **_USED)
        if paired:
            ideal = rows[["ideal_relative", "ideal_relative_low", "ideal_relative_high"]]
            points(axes, x + 0.1, ideal * np.sqrt((rows["weight"] ** 2).sum()), **_IDEAL)
    return finish(figure, "Weight (noise SDs/unit)")


def _group(result: Result) -> Figure:
    by = result.settings["by"]
    levels = drawn_groups(result.tables["group"], by[1:])
    figure, grid = _weight_panels(len(levels), result.tables["weights"]["feature"].nunique())
    for axes, (name, means), (_, weights) in zip(
        grid, levels, drawn_groups(result.tables["weights"], by[1:]), strict=True
    ):
        used, ideal = (means[means["quantity"] == quantity] for quantity in ("relative", "ideal_relative"))
        series, x = label_features(axes, used["feature"].tolist()), np.arange(len(used), dtype=float)
        each = weights["relative"].to_numpy().reshape(-1, len(used)).T
        axes.plot(x - 0.1, each, "-" if series else ".", color=GREY, alpha=0.4, linewidth=0.6)
        points(axes, x - 0.1, used[["mean", "low", "high"]], joined=series, **_USED)
        if ideal["mean"].notna().any():
            points(axes, x + 0.1, ideal[["mean", "low", "high"]], **_IDEAL)
        axes.set_title(name)
    return finish(figure, "Weight (unit length)")


def _information(result: Result) -> Figure:
    table = result.tables["information"]
    features = list(dict.fromkeys(table["feature"]))
    titles = {"information_nats": "Each feature alone", "added_nats": "Added, given the others"}
    columns = [column for column in titles if table[column].notna().any()]
    figure, grid = panels(len(columns), most_across=2 if len(features) <= 30 else 1, height=2.4)
    targets = list(table.groupby("target", sort=False))
    for axes, column in zip(grid, columns, strict=True):
        label_features(axes, features)
        axes.set_title(titles[column])
        if axes is not grid[0]:
            axes.sharey(grid[0])
        for place, (target, rows) in enumerate(targets):
            colour, marker = _TARGET_LOOKS[str(target)]
            x = np.arange(len(features)) + 0.22 * (place - (len(targets) - 1) / 2)
            values = pd.DataFrame(rows[column].to_numpy().reshape(-1, len(features)))
            means = values.mean().to_numpy()
            axes.plot(x, means, marker, color=colour, label=TARGET_NAMES[str(target)])
            if len(values) > 1:
                axes.plot(
                    np.tile(x, len(values)),
                    values.to_numpy().ravel(),
                    ".",
                    color=colour,
                    alpha=0.4,
                    markersize=2.5,
                )
            elif column == "information_nats":
                unsure = ~(rows["p_corrected"] <= 0.05).to_numpy()
                axes.plot(x[unsure], means[unsure], marker, color=colour, markerfacecolor="white")
    return finish(figure, "Information (nats)")


def _efficiency(result: Result) -> Figure:
    groups = drawn_groups(result.tables["efficiency"], result.settings["by"])
    figure, grid = panels(len(MEASURE_NAMES), height=0.45 + 0.22 * len(groups))
    top = max(1.0, float(pd.concat([rows["high"] for _, rows in groups]).fillna(1).max()))
    for axes, (measure, title) in zip(grid, MEASURE_NAMES.items(), strict=True):
        for place, (_, rows) in enumerate(groups):
            row = rows[rows["measure"] == measure].iloc[0]
            if pd.isna(row["efficiency"]):
                axes.text(top / 2, place, "not measurable", ha="center", va="center", color=GREY)
            else:
                axes.plot([row["low"], row["high"]], [place, place], color=BLUE)
                axes.plot(row["efficiency"], place, "o", color=BLUE)
        axes.set(
            title=title, xlabel="Efficiency", xlim=(-0.03 * top, 1.04 * top), ylim=(len(groups) - 0.4, -0.6)
        )
        axes.set_yticks(range(len(groups)), [name if axes is grid[0] else "" for name, _ in groups])
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.axvline(1, color=GREY, linewidth=0.5, zorder=0)
    return figure


def _calibration(result: Result) -> Figure:
    by, fit = result.settings["by"], result.tables["fit"]
    groups = drawn_groups(result.tables["calibration"], by)
    fits = drawn_groups(fit[fit["chosen"] & fit["lapse"].notna()], by)
    figure, grid = panels(
        len(groups), most_across=3 if len(groups) <= 6 else 4, height=2.0 if len(groups) <= 6 else 1.6
    )
    for axes, (name, rows), (_, model) in zip(grid, groups, fits, strict=True):
        reach = 1.15 * rows["decision_variable"].abs().max() + 0.1
        z = np.linspace(-reach, reach, 101)
        axes.plot(z, lapsing(ndtr(z), model["lapse"].item()), color=GREY, label="Fitted")
        axes.plot(rows["decision_variable"], rows["observed"], "o", color=BLUE, label="Observed")
        axes.set(title=name, xlabel="Decision variable (SDs)", ylim=(-0.04, 1.04))
    return finish(figure, f"P(response “{shortened(str(result.settings['positive']), 12)}”)")


def _axes(result: Result) -> Figure:
    by, table = result.settings["by"], result.tables["axes"]
    features = list(dict.fromkeys(table["feature"]))
    reliable = np.repeat((result.tables["axis_information"]["p"] <= 0.05).to_numpy(), len(features))
    axes_rows = list(table.assign(reliable=reliable).groupby("axis"))[:_MOST_AXES]
    figure, grid = panels(2 * len(axes_rows), most_across=2, height=2.0)
    full = 0.6 if by else 1
    for axes, ((number, rows), column) in zip(grid, product(axes_rows, ("weight", "pattern")), strict=True):
        series = label_features(axes, features)
        axes.set(title=f"Axis {number}: {column}s", ylim=(-1.05, 1.05))
        for place, (target, own) in enumerate(rows.groupby("target", sort=False)):
            colour, marker = _TARGET_LOOKS[str(target)]
            look: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "linestyle": "-" if series or by else "none",
            }
            axes.plot([], [], label=TARGET_NAMES[str(target)], **look)
            for _, group in drawn_groups(own, by):
                values = group[column].to_numpy()
                alpha = full if group["reliable"].all() else 0.2
                axes.plot(
                    np.arange(len(values)) + 0.1 * place, values / np.linalg.norm(values), alpha=alpha, **look
                )
    return finish(figure, "Loading (unit length)")
