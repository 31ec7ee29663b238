"""Weights on the 13 bands, drawn on the sphere of directions in frequency space."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from idealobserver.core.arrays import Floats
from idealobserver.core.result import Result
from idealobserver.reporting.style import drawn_groups, panels
from idealobserver.stats.bands import AZIMUTH_EDGES, ELEVATION_EDGES

MOST_SPHERES = 6
CAPTION = (
    "Weights at unit length on the sphere of directions in frequency space, taking the features to be the 13 "
    "standard bands. The rim is the signal's velocity plane, with its own stripes at the right, and "
    "the centre is their reverse. The hidden half of the sphere mirrors this one."
)


def are_bands(features: Sequence[str]) -> bool:
    """Whether features are named as the 13 bands are, in their order."""
    found = [re.fullmatch(r"(?:.*[_. ])?band_0?(\d+)", name) for name in features]
    return [int(each[1]) if each else 0 for each in found] == list(range(1, 14))


def sphere(result: Result) -> Figure:
    """The used weights beside the ideal's, for the first few groups."""
    groups = drawn_groups(result.tables["weights"], result.settings["by"])[:MOST_SPHERES]
    columns = {"Used": "relative", "Ideal": "ideal_relative"}
    columns = {title: name for title, name in columns.items() if name in groups[0][1]}
    figure, grid = panels(len(groups) * len(columns), most_across=2, height=2.5)
    cells = [
        (f"{title}: {name}" if name else title, rows[column])
        for name, rows in groups
        for title, column in columns.items()
    ]
    for axes, (title, weights) in zip(grid, cells, strict=True):
        colours = _draw(axes, weights.to_numpy())
        axes.set_title(f"{title} (not measurable)" if weights.isna().all() else title)
    figure.colorbar(colours, ax=grid, label="Weight (unit length)", shrink=min(1.0, 1.5 / len(groups)))
    return figure


def _draw(axes: Axes, weights: Floats) -> PatchCollection:
    outer, inner = (1 - edge / 90 for edge in ELEVATION_EDGES)
    rim = [
        (place + 1, AZIMUTH_EDGES[place] + turn, AZIMUTH_EDGES[place + 1] + turn, outer, 1.0)
        for place in range(6)
        for turn in (0, 180)
    ]
    cells = [
        *rim,
        *((7 + place, 60 * place - 30, 60 * place + 30, inner, outer) for place in range(6)),
        (13, 0, 360, 0, inner),
    ]
    wedges = [
        Wedge((0, 0), far, start, stop, width=far - near if near else None)
        for _, start, stop, near, far in cells
    ]
    collection = PatchCollection(
        wedges, cmap="RdBu_r", norm=Normalize(-1, 1), edgecolor="grey", linewidth=0.4
    )
    collection.set_array(weights[[cell[0] - 1 for cell in cells]])
    axes.add_collection(collection)
    for band, start, stop, near, far in cells:
        angle, radius = np.radians(start + stop) / 2, (near + far) / 2 if near else 0
        colour = "white" if abs(weights[band - 1]) > 0.6 else "black"
        axes.text(
            radius * np.cos(angle),
            radius * np.sin(angle),
            str(band),
            ha="center",
            va="center",
            color=colour,
            fontsize=7,
        )
    axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    axes.axis("off")
    return collection
