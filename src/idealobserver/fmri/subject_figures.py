"""Each subject's own value, drawn beside the group's mean."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.reporting.style import GREY

# In rows: the strip of points lies below the mean and its confidence interval, so that neither is hidden.
_STRIP = (0.2, 0.42)


def draw_subjects(axes: Axes, means: pd.DataFrame, subjects: pd.DataFrame, column: str) -> None:
    """Put points by the rows of ``means``, which are drawn at y = 0, 1, 2 and so on."""
    keys = [name for name in ("region", "task", "contrast") if name in means and name in subjects]
    for y in range(len(means)):
        is_own = subjects[keys].eq(means[keys].iloc[y]).all(axis=1)
        own = subjects.loc[is_own, column]
        heights = np.linspace(*_STRIP, len(own)) + y
        axes.plot(own, heights, "o", color=GREY, alpha=0.7, markersize=2.6, markeredgewidth=0)
