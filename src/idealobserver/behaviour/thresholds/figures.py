"""The figures of `threshold`."""

import numpy as np
from matplotlib.figure import Figure

from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.group_tables import group_name, split_table
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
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

_MOST_PLACES = 60


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table, found = result.tables["thresholds"], {}
    if len(result.tables["levels"]):
        at_edge = result.settings["log"] and (result.tables["levels"]["level"] == 0).any()
        zero = " Trials of level zero are drawn at the left edge." if at_edge else ""
        text = (
            f"The responses and the fitted curve, and the {threshold_name(result.settings)}, with 95% "
            "intervals."
        )
        found["curves"] = Drawing(_curves, text + zero + first_groups(len(table)))
    if len(table) > 1 and table["threshold"].notna().any():
        text = "Each group's threshold with its 95% interval. Open markers are extrapolated."
        if len(table) > _MOST_PLACES:
            text += f" At most {_MOST_PLACES} are drawn across."
        found["thresholds"] = Drawing(_thresholds, text)
    return found


def _curves(result: Result) -> Figure:
    settings, by = result.settings, result.settings["by"]
    data, curves = (
        {labels: result.tables[name].iloc[rows] for labels, rows in split_table(result.tables[name], by)}
        for name in ("levels", "curve")
    )
    groups = drawn_groups(result.tables["thresholds"], by)
    figure, grid = panels(
        len(groups), most_across=3 if len(groups) <= 6 else 4, height=2.4 if len(groups) <= 6 else 1.5
    )
    log = settings["log"] and bool(result.tables["levels"]["level"].max() > 0)
    bottom = min(result.tables["levels"]["observed"].min() - 0.1, 0.4) if settings["forced_choice"] else -0.04
    for axes, (name, rows) in zip(grid, groups, strict=True):
        labels, row = tuple(rows[lead].iloc[0] for lead in by), rows.iloc[0]
        axes.set(title=name, ylim=(bottom, 1.04))
        if axes in grid[-4:]:
            axes.set_xlabel(shortened(settings["level"], 24))
        if labels not in data:
            not_measurable(axes)
            continue
        levels = data[labels]["level"].to_numpy()
        if log:
            levels = np.maximum(levels, levels.min(where=levels > 0, initial=max(levels.max(), 1e-9)) / 1.5)
        ends = np.nanmin([*levels, row["threshold"]]), np.nanmax([*levels, row["threshold"]])
        margin = 0.08 * (np.ptp(ends) or 1)
        axes.set_xlim((ends[0] / 1.15, ends[1] * 1.15) if log else (ends[0] - margin, ends[1] + margin))
        points(axes, levels, data[labels][["observed", "low", "high"]], color=BLUE, label="Observed")
        if labels in curves:
            axes.plot(curves[labels]["level"], curves[labels]["fitted"], color=GREY, label="Fitted")
        if np.isnan(row["threshold"]):
            axes.text(0.04, 0.9, "not measurable", transform=axes.transAxes, color=GREY)
        else:
            height = np.interp(row["threshold"], curves[labels]["level"], curves[labels]["fitted"])
            axes.plot(np.clip([row["low"], row["high"]], *axes.get_xlim()), [height] * 2, color=ORANGE)
            axes.plot(row["threshold"], height, "s", color=ORANGE, label="Threshold")
        if log:
            plain_log(axes, "x")
    outcome = (
        "P(correct)" if settings["forced_choice"] else f"P(“{shortened(str(settings['positive']), 12)}”)"
    )
    return finish(figure, outcome)


def _thresholds(result: Result) -> Figure:
    by, table = result.settings["by"], result.tables["thresholds"]
    places = [labels[0] for labels, _ in split_table(table, by[:1])][:_MOST_PLACES]
    series = list(split_table(table, by[1:]))
    figure, (axes,) = panels(1, most_across=1 if len(table) > 8 else 3, height=2.6)
    low, high = table["threshold"].min(), table["threshold"].max()
    spread = max(high - low, np.nan_to_num((table["high"] - table["low"]).median(), posinf=abs(high)))
    span = (low / 2.5, high * 2.5) if result.settings["log"] else (low - spread, high + spread)
    for index, (labels, positions) in enumerate(series):
        rows, look = table.iloc[positions], series_look(index)
        rows = rows[rows[by[0]].isin(places)]
        shift = 0.6 * (index - (len(series) - 1) / 2) / len(series)
        x = np.array([places.index(label) for label in rows[by[0]]]) + shift
        points(
            axes,
            x,
            rows[["threshold", "low", "high"]].clip(*span),
            label=shortened(group_name(by[1:], labels)),
            **look,
        )
        axes.plot(
            x,
            rows["threshold"].where(rows["extrapolated"]),
            linestyle="none",
            markerfacecolor="white",
            **look,
        )
    crowded = len(places) * max(len(str(place)) for place in places) > 70
    axes.set_xticks(
        range(len(places)), [shortened(str(place), 16) for place in places], rotation=90 * crowded
    )
    axes.set(xlabel=shortened(by[0]), xlim=(-0.6, len(places) - 0.4), ylim=span)
    if result.settings["log"]:
        plain_log(axes, "y")
    return finish(figure, f"Threshold ({shortened(result.settings['level'], 20)})")
