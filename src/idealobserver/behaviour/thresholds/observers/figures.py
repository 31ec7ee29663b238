"""The figures of `observer_threshold` and `dots.threshold`."""

import pandas as pd
from matplotlib.figure import Figure

from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    drawn_groups,
    finish,
    first_groups,
    guide_line,
    panels,
    plain_log,
    points,
    series_look,
)


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table, found = result.tables["thresholds"], {}
    if "n_dots" in table and table["threshold"].notna().any():
        text = f"The {threshold_name(result.settings)} against the number of dots."
        if "recorded" in result.tables or not table["exact"].all():
            text += " Bars are 95% intervals."
        if "recorded" in result.tables:
            text += " Grey markers are recorded thresholds."
        found["thresholds"] = Drawing(_thresholds, text)
    text = "Accuracy at the levels near the threshold, with 95% intervals where it was simulated."
    return found | {"accuracy": Drawing(_accuracy, text + first_groups(len(table)))}


def _thresholds(result: Result) -> Figure:
    table, recorded = result.tables["thresholds"], result.tables.get("recorded")
    figure, (axes,) = panels(1, height=2.8)
    every = pd.concat(
        [each[["n_dots", "threshold"]].astype(float) for each in (table, recorded) if each is not None]
    )
    span = (every["threshold"].min() / 2.5, min(every["threshold"].max() * 2.5, 1.05))
    for place, (name, rows) in enumerate(table.groupby("observer", sort=False)):
        points(
            axes,
            rows["n_dots"].to_numpy(),
            rows[["threshold", "low", "high"]].clip(*span),
            joined=True,
            label=name,
            markersize=4 + 2.5 * place,
            markerfacecolor="none",
            **series_look(place),
        )
    if recorded is not None:
        points(
            axes,
            recorded["n_dots"].to_numpy(float),
            recorded[["threshold", "low", "high"]].clip(*span),
            color=GREY,
            label="recorded",
        )
    axes.set(
        xlabel="Number of dots", xlim=(every["n_dots"].min() / 1.4, every["n_dots"].max() * 1.4), ylim=span
    )
    plain_log(axes, "xy")
    return finish(figure, "Coherence threshold (proportion)")


def _accuracy(result: Result) -> Figure:
    by, criterion = result.settings["by"], result.settings["criterion"]
    groups, found = drawn_groups(result.tables["levels"], by), drawn_groups(result.tables["thresholds"], by)
    figure, grid = panels(len(groups), height=2.2 if len(groups) <= 6 else 1.7)
    for axes, (name, rows), (_, row) in zip(grid, groups, found, strict=True):
        level, lowest = row["threshold"].item(), result.settings["levels"][0]
        near = rows if pd.isna(level) else rows[rows["level"] <= lowest + 2.5 * (level - lowest)]
        points(
            axes,
            near["level"].to_numpy(),
            near[["observed", "low", "high"]],
            joined=row["exact"].item(),
            color=BLUE,
            markersize=2.5,
        )
        guide_line(axes, criterion)
        axes.plot(
            row[["low", "high"]].clip(upper=result.settings["levels"][1]).iloc[0],
            [criterion] * 2,
            color=ORANGE,
        )
        axes.plot(level, criterion, "s", color=ORANGE)
        axes.set(title=name.removeprefix("observer "), xlabel=result.settings["level"].capitalize())
    return finish(figure, "Accuracy")
