"""The figures of ``threshold --curve peak``."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.thresholds.figures import draw_curves
from idealobserver.core.result import Result
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import ORANGE, first_groups


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    caption = "The responses and the centre with 95% intervals, the fitted curve, and the width between its "
    caption += f"boundaries.{first_groups(len(result.tables['thresholds']))}"
    curves = Drawing(partial(draw_curves, column="centre", mark=_mark), caption)
    return {"curves": curves} | population_drawings(result)


def _mark(axes: Axes, fit: Any, _: pd.DataFrame) -> None:
    boundaries = fit["centre"] + np.array([-0.5, 0.5]) * fit["width"]
    axes.plot(boundaries, [0.5, 0.5], "|:", color=ORANGE, label="Width")
    axes.plot(np.clip([fit["centre_low"], fit["centre_high"]], *axes.get_xlim()), [0.5, 0.5], color=ORANGE)
    axes.plot(fit["centre"], 0.5, "s", color=ORANGE, label="Centre")
