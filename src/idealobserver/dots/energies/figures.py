"""The figure of `dots.energy`."""

import numpy as np

from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, ORANGE


def drawings(result: Result) -> dict[str, Drawing]:
    """The time courses."""
    caption = (
        "Mean opponent energy over time, with a band of one standard deviation between trials. "
        "It should have the sign of the signal, and lags the dots by the filters' delay."
    )
    if result.settings["until"]:
        caption += " A trial that has ended counts as zero, so the mean falls."
    if result.arrays["energy"].ndim == 3:
        caption += " Each trial is its second interval less its first."
    return {"energy": Drawing(_time_courses, caption)}


def _time_courses(canvas: Canvas, result: Result) -> None:
    courses = result.arrays["energy"]
    if courses.ndim == 3:
        courses = courses[:, 1] - courses[:, 0]
    kinds = [("All trials", GREY, np.ones(len(courses), dtype=bool))]
    if "signal" in result.tables["energy"]:
        signal = result.tables["energy"]["signal"].to_numpy()
        kinds = [
            ("Positive signal", ORANGE, signal > 0),
            ("None", GREY, signal == 0),
            ("Negative", BLUE, signal < 0),
        ]

    axes = canvas.panel()
    seconds = np.arange(courses.shape[1]) / result.settings["frame_rate"]
    for name, colour, is_own in kinds:
        if is_own.any():
            mean = courses.mean(axis=0, where=is_own[:, None], dtype=float)
            spread = courses.std(axis=0, where=is_own[:, None], dtype=float)
            axes.fill_between(seconds, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
            axes.plot(seconds, mean, color=colour, label=name)
    axes.set(xlabel="Time from onset (s)")
    canvas.finish("Opponent motion energy")
