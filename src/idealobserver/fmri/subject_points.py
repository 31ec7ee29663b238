"""Each subject's own value, drawn beside the group's mean."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.reporting.style import GREY

# In rows: the strip of points lies below the mean and its confidence interval, so that neither is hidden.
_STRIP = (0.2, 0.42)


def draw_subjects(axes: Axes, means: pd.DataFrame, subjects: pd.DataFrame, column: str) -> None:
    """Put points by the rows of ``means``, which are drawn at y = 0, 1, 2 and so on."""
    keys = [name for name in ("region", "task", "contrast") if name in means]
    rows = means[keys].assign(y=np.arange(len(means)))
    for y, own in rows.merge(subjects[[*keys, column]], on=keys).groupby("y")[column]:
        heights = np.linspace(*_STRIP, len(own)) + y
        axes.plot(own, heights, "o", color=GREY, alpha=0.7, markersize=2.2, markeredgewidth=0)
