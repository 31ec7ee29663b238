"""The figures of `dots.predict` and `dots.fit`."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.dots.percepts.flow import mean_over_dots
from idealobserver.dots.percepts.illustration import MOST_FOLLOWED
from idealobserver.dots.percepts.summary import MODEL_NAMES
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
    points,
    series_look,
)

_MOST_POINTS = 1500


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables, found = result.tables, {}
    if "scores" in tables and tables["scores"]["held_out_nats"].notna().any():
        text = "Each model's log-likelihood over guessing, on held-out trials, with 95% intervals."
        found["scores"] = Drawing(_scores, text + first_groups(len(tables["parameters"])))
    if (
        "response" in tables["predictions"]
        and len(tables["predictions"])
        and result.settings["task"] == "report"
    ):
        text = (
            "Reported against predicted direction. Agreement lies on the solid line, and reversals on "
            f"the dashed ones. At most {_MOST_POINTS:,} trials are drawn in a panel, with all groups "
            "together."
        )
        found["directions"] = Drawing(_directions, text)
    if "em_frames" in result.arrays:
        text = (
            f"EM on one step of the trial in place {result.settings['shown']}. Above, the first frame "
            "(open), the second (filled), and matches that are darker the likelier they are. Below, "
            f"the velocity field, with arrows to one scale. At most {MOST_FOLLOWED} dots are followed."
        )
        found["iterations"] = Drawing(_iterations, text)
        found["free_energy"] = Drawing(_free_energy, "That step's free energy.")
    return found


def _scores(result: Result) -> Figure:
    groups = drawn_groups(result.tables["scores"], result.settings["by"])
    figure, (axes,) = panels(1, most_across=3 if len(groups) < 6 else 1)
    for place, (model, label) in enumerate(MODEL_NAMES.items()):
        limits = [
            rows.loc[rows["model"] == model, ["held_out_nats", "low", "high"]].iloc[0] for _, rows in groups
        ]
        points(axes, np.arange(len(groups)) + 0.2 * (place - 1), limits, label=label, **series_look(place))
    axes.set_xticks(range(len(groups)), [name for name, _ in groups], rotation=45 * (len(groups) > 3))
    axes.set(xlim=(-0.6, len(groups) - 0.4), xlabel="Group" if result.settings["by"] else "Model")
    guide_line(axes, 0)
    return finish(figure, "Held-out gain (nats a trial)")


def _directions(result: Result) -> Figure:
    table = result.tables["predictions"]
    levels = drawn_groups(table, ["coherence"] if 0 < table["coherence"].nunique() <= 12 else [])
    figure, grid = panels(len(levels), height=2.3)
    for axes, (name, rows) in zip(grid, levels, strict=True):
        rows = rows.iloc[:: len(rows) // _MOST_POINTS + 1]
        for shift in (0, -180, 180):
            axes.plot(
                [0, 360], [shift, 360 + shift], color=GREY, linewidth=0.6, linestyle="--" if shift else "-"
            )
        axes.plot(
            rows["predicted_direction_deg"],
            rows["response"],
            "o",
            color=BLUE,
            markersize=2,
            alpha=0.6,
            markeredgewidth=0,
        )
        ticks = range(0, 361, 90)
        axes.set(
            title=name,
            xlim=(0, 360),
            ylim=(0, 360),
            xticks=ticks,
            yticks=ticks,
            aspect="equal",
            xlabel="Predicted direction (°)",
        )
    return finish(figure, "Reported direction (°)")


def _iterations(result: Result) -> Figure:
    (first, second), counts, velocities, matches = (
        result.arrays[f"em_{name}"] for name in ("frames", "iterations", "velocity", "matches")
    )
    figure, grid = panels(2 * len(counts), most_across=len(counts), height=2.3)
    drawn, size = first[: velocities.shape[1]], min(3, 25 / np.sqrt(len(first)))
    longest = float(np.nanmax(np.linalg.norm(velocities, axis=-1), initial=0))
    extent = np.nanmax(first) - np.nanmin(first)
    for stage, (count, above, below) in enumerate(zip(counts, grid, grid[len(counts) :], strict=False)):
        _, dots, partners, shares = matches[matches[:, 0] == stage].T
        lines = np.stack([first[dots.astype(int)], second[partners.astype(int)]], axis=1)
        above.add_collection(
            LineCollection(
                list(lines),
                colors=[(*to_rgb(ORANGE), min(share, 1)) for share in shares],
                linewidths=2.2,
                zorder=3,
            )
        )
        above.plot(*drawn.T, "o", color=GREY, markerfacecolor="none", markersize=size, markeredgewidth=0.5)
        above.plot(*second[: 2 * len(drawn)].T, "o", color="black", markersize=0.7 * size, markeredgewidth=0)
        below.quiver(
            *drawn.T,
            *velocities[stage].T,
            color=BLUE,
            angles="xy",
            scale_units="xy",
            scale=(longest or 1) / (0.1 * extent or 1),
            width=0.008,
        )
        above.set(title=f"Iteration {count}", aspect="equal")
        speed = np.linalg.norm(mean_over_dots(velocities[stage]))
        below.set(
            title=f"Mean {speed:.2g}° a step",
            xlabel="x (°)",
            xlim=above.get_xlim(),
            ylim=above.get_ylim(),
            aspect="equal",
        )
    return finish(figure, "y (°)")


def _free_energy(result: Result) -> Figure:
    figure, (axes,) = panels(1, height=1.5)
    axes.plot(result.arrays["em_free_energy"], color=BLUE)
    axes.set_xlabel("Iteration")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return finish(figure, "F (square degrees)")
