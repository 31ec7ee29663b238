"""The figure of `dots.make`."""

import numpy as np
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.dots.stimulus.trials import NOISE, SIGNAL
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import BLUE, GREY, ORANGE, finish, panels

_MOST_DRAWN = 2000


def drawings(result: Result) -> dict[str, Drawing]:
    """The one figure."""
    text = (
        f"The first step of trial {result.settings['previewed']}, with its true correspondences, for up to "
        f"{_MOST_DRAWN:,} dots."
    )
    return {"step": Drawing(_step, text)}


def _step(result: Result) -> Figure:
    trial, stimulus = result.settings["previewed"] - 1, result.settings["stimulus"]
    positions, moves = (
        result.arrays[name][trial, :, [0, stimulus["interleave"]], :_MOST_DRAWN].swapaxes(0, 1)
        for name in ("positions", "moves")
    )
    figure, grid = panels(len(positions), height=3.2)
    for interval, (axes, (first, second), (_, move)) in enumerate(zip(grid, positions, moves, strict=True)):
        axes.plot(*first.T, "o", color=GREY, markerfacecolor="white", markersize=3, label="Before")
        axes.plot(*second.T, "o", color="black", markersize=2.5, label="After")
        unwrapped = (
            np.linalg.norm(second - first, axis=1)
            < 1.5 * np.max(stimulus["displacement"]) + 5 * stimulus["jitter"]
        )
        for kind, colour, label in ((SIGNAL, ORANGE, "Signal step"), (NOISE, BLUE, "Noise step")):
            if (rows := (move == kind) & unwrapped).any():
                lines = np.stack([first[rows], second[rows], first[rows] * np.nan], axis=1).reshape(-1, 2)
                axes.plot(*lines.T, color=colour, label=label, zorder=1)
        axes.set(title=f"Interval {interval}" if len(grid) > 1 else "", xlabel="x (°)", aspect="equal")
    return finish(figure, "y (°)")
