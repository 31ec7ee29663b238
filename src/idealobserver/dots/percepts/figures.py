"""The figures of `dots.predict` and `dots.fit`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.ticker import AutoLocator

from idealobserver.core.arrays import Floats
from idealobserver.core.result import Result
from idealobserver.dots.percepts.comparison import MODEL_NAMES
from idealobserver.dots.percepts.flow import mean_over_dots
from idealobserver.dots.percepts.illustration import MOST_FOLLOWED
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    arrows,
    count_groups,
    drawn_groups,
    first_groups,
)

_MOST_POINTS = 1500
_MOST_COHERENCES = 12  # that get a panel each
_LONGEST_ARROW = 0.1  # as a share of the field's width


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables = result.tables
    found = {}
    if "scores" in tables and tables["scores"]["held_out_nats"].notna().any():
        caption = "Each model's log-likelihood over guessing, on held-out trials, with 95% intervals."
        if "best" in tables["scores"]:
            caption += (
                " The simplest is at the top. Models are compared on all trials, so one may be beaten "
                "although the intervals overlap."
            )
        n_groups = count_groups(tables["scores"], result.settings["by"])
        found["scores"] = Drawing(_scores, caption + first_groups(n_groups))
    predictions = tables["predictions"]
    if "response" in predictions and len(predictions) and result.settings["task"] == "report":
        caption = (
            "Reported against predicted direction. Agreement lies on the solid line, and reversals on "
            f"the dashed ones. At most {_MOST_POINTS:,} trials are drawn in a panel, with all groups "
            "together."
        )
        found["directions"] = Drawing(_directions, caption)
    if "em_frames" in result.arrays:
        caption = (
            f"EM on one step of trial {result.settings['shown']}, counting from 1. Above, the first frame "
            "(open), the second (filled), and matches that are darker the likelier they are. Below, "
            f"the velocity field, with arrows to one scale. At most {MOST_FOLLOWED} dots are followed."
        )
        found["iterations"] = Drawing(_iterations, caption)
        found["free_energy"] = Drawing(_free_energy, "That step's free energy.")
    return found


def _scores(canvas: Canvas, result: Result) -> None:
    """One panel for each group, with the models from the simplest down."""
    groups = drawn_groups(result.tables["scores"], result.settings["by"])
    models = [name for name in MODEL_NAMES if name in set(result.tables["scores"]["model"])]
    panels = canvas.panels(len(groups), height=1.6)
    for axes, (name, rows) in zip(panels, groups, strict=True):
        _draw_scores(axes, rows.set_index("model").loc[models])
        labels = [MODEL_NAMES[model] if canvas.starts_row(axes) else "" for model in models]
        axes.set_yticks(range(len(models)), labels)
        axes.set(title=name, xlabel="Held-out gain (nats per trial)", ylim=(len(models) - 0.5, -0.5))
    canvas.finish("")


def _draw_scores(axes: Axes, scores: pd.DataFrame) -> None:
    axes.axvline(0, color=GREY, linewidth=0.5, zorder=0)
    for height, (_, row) in enumerate(scores.iterrows()):
        if pd.isna(row["held_out_nats"]):
            axes.text(
                0.5,
                height,
                "not scored",
                color=GREY,
                ha="center",
                va="center",
                transform=axes.get_yaxis_transform(),
            )
            continue
        look = _score_look(row)
        axes.hlines(height, row["low"], row["high"], color=look["color"], linewidth=0.9)
        axes.plot(row["held_out_nats"], height, linestyle="none", **look)


def _score_look(row: "pd.Series[Any]") -> dict[str, Any]:
    if "best" not in row:  # version 0.2.0 made no comparison with the top scorer
        return {"color": BLUE, "marker": "o"}
    if row["best"]:
        return {"color": ORANGE, "marker": "D", "label": "Simplest not beaten"}
    if row["beaten"]:
        return {"color": GREY, "marker": "o", "markerfacecolor": "white", "label": "Beaten"}
    return {"color": BLUE, "marker": "o", "label": "Not beaten"}


def _directions(canvas: Canvas, result: Result) -> None:
    table = result.tables["predictions"]
    few_coherences = 0 < table["coherence"].nunique() <= _MOST_COHERENCES
    levels = drawn_groups(table, ["coherence"] if few_coherences else [])
    ticks = range(0, 361, 90)
    for axes, (name, rows) in zip(canvas.panels(len(levels)), levels, strict=True):
        for shift, linestyle in ((0, "-"), (-180, "--"), (180, "--")):
            axes.plot([0, 360], [shift, 360 + shift], color=GREY, linewidth=0.6, linestyle=linestyle)
        step = len(rows) // _MOST_POINTS + 1
        predicted = rows["predicted_direction_deg"].iloc[::step]
        reported = rows["response"].iloc[::step]
        axes.plot(predicted, reported, "o", color=BLUE, markersize=2, alpha=0.6, markeredgewidth=0)
        axes.set(title=name, xlabel="Predicted direction (°)")
        axes.set(xlim=(0, 360), ylim=(0, 360), xticks=ticks, yticks=ticks, aspect="equal")
    canvas.finish("Reported direction (°)")


def _iterations(canvas: Canvas, result: Result) -> None:
    """One column for each stage of EM, with its matches above its velocity field."""
    first, second = result.arrays["em_frames"]  # each (n_dots, 2)
    iterations = result.arrays["em_iterations"]
    velocities = result.arrays["em_velocity"]  # (n_stages, n_followed, 2)
    matches = result.arrays["em_matches"]  # rows of stage, dot, partner and probability
    n_stages, n_followed, _ = velocities.shape
    followed = first[:n_followed]
    size = min(3, 25 / np.sqrt(len(first)))
    fastest = float(np.nanmax(np.linalg.norm(velocities, axis=-1), initial=0))
    field_width = np.nanmax(first) - np.nanmin(first)
    scale = (fastest or 1) / (_LONGEST_ARROW * field_width or 1)

    panels = canvas.panels(2 * n_stages, most_across=n_stages)
    for stage, iteration in enumerate(iterations):
        above = panels[stage]
        _draw_matches(above, first, second, matches[matches[:, 0] == stage])
        above.plot(*followed.T, "o", color=GREY, markerfacecolor="none", markersize=size, markeredgewidth=0.5)
        above.plot(*second[: 2 * n_followed].T, "o", color="black", markersize=0.7 * size, markeredgewidth=0)
        above.set(title=f"Iteration {iteration}", aspect="equal")

        below = panels[n_stages + stage]
        arrows(below, followed, velocities[stage], scale=scale, width=0.008)
        speed = np.linalg.norm(mean_over_dots(velocities[stage]))
        below.set(title=f"Mean {speed:.2g}° per step", xlabel="x (°)")
        below.set(xlim=above.get_xlim(), ylim=above.get_ylim(), aspect="equal")
    canvas.finish("y (°)")


def _draw_matches(axes: Axes, first: Floats, second: Floats, matches: Floats) -> None:
    _, dots, partners, probabilities = matches.T
    lines = np.stack([first[dots.astype(int)], second[partners.astype(int)]], axis=1)
    colours = [(*to_rgb(ORANGE), min(probability, 1)) for probability in probabilities]
    axes.add_collection(LineCollection(list(lines), colors=colours, linewidths=2.2, zorder=3))


def _free_energy(canvas: Canvas, result: Result) -> None:
    axes = canvas.panel(height=1.5)
    axes.plot(result.arrays["em_free_energy"], color=BLUE)
    axes.set_xlabel("Iteration")
    whole_numbers = AutoLocator()
    whole_numbers.set_params(integer=True)
    axes.xaxis.set_major_locator(whole_numbers)
    canvas.finish("F (square degrees)")
