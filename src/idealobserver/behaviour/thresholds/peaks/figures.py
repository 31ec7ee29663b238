"""The figures of ``threshold --curve peak``."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.thresholds.figures import curves_drawing, group_drawings
from idealobserver.core.result import Result
from idealobserver.reporting.drawing import Drawing


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    caption = (
        "Observed proportions, and the fitted curve with its pointwise 95% confidence band. The open marker "
        "is the centre, the dotted line is the width between the boundaries, and bars are 95% confidence "
        "intervals."
    )
    found = group_drawings(result, "centre")
    found["curves"] = curves_drawing(result, "centre", _mark, caption)
    return found | population_drawings(result, found.get("population"), ["centre"])


def _mark(axes: Axes, fit: Any, _: pd.DataFrame, colour: str) -> None:
    boundaries = fit["centre"] + np.array([-0.5, 0.5]) * fit["width"]
    axes.plot(boundaries, [0.5, 0.5], "|:", color=colour, linewidth=0.7)
    axes.plot(np.clip([fit["centre_low"], fit["centre_high"]], *axes.get_xlim()), [0.5, 0.5], color=colour)
    axes.plot(fit["centre"], 0.5, "o", color=colour, markerfacecolor="white", markersize=3.5, zorder=3)
