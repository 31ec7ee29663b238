"""The figures of `fuse`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from idealobserver.core.group_tables import group_name, split_table
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import (
    GREY,
    drawn_groups,
    finish,
    first_groups,
    not_measurable,
    panels,
    plain_log,
    points,
    series_look,
    shortened,
)


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables, by, found = result.tables, result.settings["by"], {}
    each = "Each point is a group, with its 95% intervals." if by else "Bars are 95% intervals."
    limit = first_groups(len(list(split_table(tables["fusion"], by[1:]))))
    if tables["fusion"]["sigma_difference"].notna().any():
        found["fusion"] = Drawing(
            _fusion, f"Observed against predicted. Optimal fusion lies on the line. {each}"
        )
    lines = f"Each line is one `{by[0]}`." if by else "Bars are 95% intervals."
    if tables["conditions"]["sigma"].notna().any():
        found["sigmas"] = Drawing(_sigmas, f"σ with each cue alone and in combination. {lines}{limit}")
    if tables["conflict"]["weight"].notna().any():
        mark = "Thick lines are medians." if by else "Dashed lines are the predicted weights."
        found["conflict"] = Drawing(
            _conflict, f"The observed weight at each size of conflict. {lines} {mark}{limit}"
        )
    return found


def _cues(table: pd.DataFrame, result: Result) -> pd.DataFrame:
    """Name each row's series. Of two cues the last is enough, as their weights sum to 1."""
    cues = result.settings["cues"]
    if len(cues) == 2:
        return table.loc[table["cue"].eq(cues[1])].assign(series=shortened(cues[1], 20))
    several = result.tables["fusion"]["combination"].nunique() > 1
    return table.assign(
        series=(table["cue"] + (" in " + table["combination"] if several else "")).map(shortened)
    )


def _weight_label(result: Result) -> str:
    cues = result.settings["cues"]
    return f"weight of {shortened(cues[1], 20)}" if len(cues) == 2 else "weight"


def _fusion(result: Result) -> Figure:
    by, fusion = result.settings["by"], result.tables["fusion"]
    figure, (left, right) = panels(2, height=2.9)
    weights, whole = _cues(fusion, result), fusion.drop_duplicates([*by, "combination"])
    two = len(result.settings["cues"]) == 2
    for place, (labels, rows) in enumerate(split_table(weights, by[1:] if two else ["series"])):
        label = shortened(group_name(by[1:], labels)) if two else labels[0]
        look = series_look(place if two else list(weights["series"].unique()).index(label))
        _crosses(left, weights.iloc[rows], "predicted_weight", "observed_weight", label=label, **look)
    for place, (_, rows) in enumerate(split_table(whole, by[1:] if two else [])):
        look = series_look(place) if two else {"color": GREY, "marker": "o"}
        _crosses(right, whole.iloc[rows], "predicted_sigma", "combined_sigma", **look)
    seen = weights.loc[weights["weight_difference"].notna(), "observed_weight"]
    if seen.empty:
        not_measurable(left)
    span = (min([0, *seen]) - 0.08, max([1, *seen]) + 0.08)
    left.set(xlim=span, ylim=span, xlabel=f"Predicted {_weight_label(result)}")
    sigmas = whole.loc[whole["sigma_difference"].notna(), ["predicted_sigma", "combined_sigma"]].to_numpy()
    wide = (sigmas.min() / 1.6, sigmas.max() * 1.6)
    right.set(xlim=wide, ylim=wide, xlabel="Predicted σ (cue units)", ylabel="Observed σ (cue units)")
    plain_log(right, "xy")
    for axes, ends in ((left, span), (right, wide)):
        axes.plot(ends, ends, color=GREY, linewidth=0.6, zorder=0)
        axes.set_box_aspect(1)
    return finish(figure, f"Observed {_weight_label(result)}")


def _crosses(axes: Axes, rows: pd.DataFrame, x: str, y: str, **look: Any) -> None:
    rows = rows.dropna(subset=[x, y])
    bars: dict[str, Any] = {"color": look["color"], "linewidth": 0.7, "alpha": 0.4 if len(rows) > 3 else 1}
    axes.hlines(rows[y], rows[f"{x}_low"], rows[f"{x}_high"].clip(upper=1e6 * (1 + rows[x].abs())), **bars)
    axes.vlines(rows[x], rows[f"{y}_low"], rows[f"{y}_high"].clip(upper=1e6 * (1 + rows[y].abs())), **bars)
    axes.plot(rows[x], rows[y], linestyle="none", **look)


def _sigmas(result: Result) -> Figure:
    by, table = result.settings["by"], result.tables["conditions"]
    levels, names = drawn_groups(table, by[1:]), list(dict.fromkeys(table["cues"]))
    figure, grid = panels(len(levels), most_across=3 if len(names) < 5 else 2)
    x, top = np.arange(len(names), dtype=float), 2 * table["sigma"].max()
    for axes, (name, rows) in zip(grid, levels, strict=True):
        if by:
            axes.plot(x, rows["sigma"].to_numpy().reshape(-1, len(names)).T, alpha=0.5, **series_look(0))
        else:
            points(axes, x, rows[["sigma", "sigma_low", "sigma_high"]].clip(upper=top), **series_look(0))
        axes.set_xticks(x, [shortened(cues, 24) for cues in names], rotation=25, ha="right")
        axes.set(
            title=name,
            xlabel="Cues shown",
            xlim=(-0.5, len(names) - 0.5),
            ylim=(table["sigma"].min() / 2, top),
        )
        plain_log(axes, "y")
    return finish(figure, "σ (cue units)")


def _conflict(result: Result) -> Figure:
    by, table = result.settings["by"], _cues(result.tables["conflict"], result)
    levels, fusion = drawn_groups(table, by[1:]), _cues(result.tables["fusion"], result)
    series = list(fusion["series"].unique())
    predicted = fusion.groupby("series")["predicted_weight"].first()
    figure, grid = panels(len(levels))
    for axes, (name, level) in zip(grid, levels, strict=True):
        for label, rows in level.groupby("series", sort=False):
            look = series_look(series.index(label))
            if not by:
                points(
                    axes,
                    rows["conflict"].to_numpy(),
                    rows[["weight", "low", "high"]],
                    joined=True,
                    label=label,
                    **look,
                )
                axes.axhline(predicted[str(label)], color=look["color"], linestyle="--", linewidth=0.7)
                continue
            for _, own in rows.groupby(by[0]):
                axes.plot(own["conflict"], own["weight"], ".-", color=look["color"], alpha=0.3, linewidth=0.7)
            # Where groups have their own sizes of conflict, the median joins the first of each, and so on.
            shared = rows["conflict"].nunique() <= rows.groupby(by[0]).size().max()
            sizes = rows["conflict"] if shared else rows.groupby(by[0]).cumcount()
            medians = rows.groupby(sizes)[["conflict", "weight"]].median()
            axes.plot(medians["conflict"], medians["weight"], linewidth=2, label=label, **look)
        span = (min(0, table["weight"].min()) - 0.08, max(1, table["weight"].max()) + 0.08)
        axes.set(
            title=name, xlabel="Conflict (cue units)", xlim=(0, 1.08 * table["conflict"].max()), ylim=span
        )
    return finish(figure, f"Observed {_weight_label(result)}")
