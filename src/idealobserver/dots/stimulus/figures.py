"""The figure of `dots.make`."""

import numpy as np

from idealobserver.core.result import Result
from idealobserver.dots.stimulus.trials import NOISE, SIGNAL
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, ORANGE

_MOST_DRAWN = 2000  # dots
_STEPS = ((SIGNAL, ORANGE, "Signal step"), (NOISE, BLUE, "Noise step"))


def drawings(result: Result) -> dict[str, Drawing]:
    """The one figure."""
    caption = (
        f"The first step of trial {result.settings['previewed']}, with its true correspondences, for up to "
        f"{_MOST_DRAWN:,} dots."
    )
    return {"step": Drawing(_step, caption)}


def _step(canvas: Canvas, result: Result) -> None:
    stimulus = result.settings["stimulus"]
    trial = result.settings["previewed"] - 1
    positions = result.arrays["positions"][trial, :, :, :_MOST_DRAWN]  # (n_intervals, n_frames, n_dots, 2)
    moves = result.arrays["moves"][trial, :, :, :_MOST_DRAWN]
    next_frame = stimulus["interleave"]  # the one that shows the first frame's dots again
    # A dot that seems to go further has wrapped round the field, and its line would cross the picture.
    longest_step = 1.5 * np.max(stimulus["displacement"]) + 5 * stimulus["jitter"]

    panels = canvas.panels(len(positions), height=3.2)
    for interval, axes in enumerate(panels):
        before = positions[interval, 0]
        after = positions[interval, next_frame]
        axes.plot(*before.T, "o", color=GREY, markerfacecolor="white", markersize=3, label="Before")
        axes.plot(*after.T, "o", color="black", markersize=2.5, label="After")
        unwrapped = np.linalg.norm(after - before, axis=1) < longest_step
        for kind, colour, label in _STEPS:
            dots = unwrapped & (moves[interval, next_frame] == kind)
            if dots.any():
                breaks = np.full_like(before[dots], np.nan)
                lines = np.stack([before[dots], after[dots], breaks], axis=1).reshape(-1, 2)
                axes.plot(*lines.T, color=colour, label=label, zorder=1)
        axes.set(title=f"Interval {interval}" if len(panels) > 1 else "", xlabel="x (°)", aspect="equal")
    canvas.finish("y (°)")
