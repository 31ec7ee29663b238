"""Weights on the 13 bands, drawn on the sphere of directions in frequency space."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Wedge

from idealobserver.core.arrays import Floats
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.style import drawn_groups
from idealobserver.stats.bands import AZIMUTH_EDGES, ELEVATION_EDGES

MOST_SPHERES = 6
CAPTION = (
    "Weights at unit length on the sphere of directions in frequency space, taking the features to be the 13 "
    "standard bands. The rim is the signal's velocity plane, with its own stripes at the right, and "
    "the centre is their reverse. The hidden half of the sphere mirrors this one."
)
_N_BANDS = 13
_DARK = 0.6  # a weight beyond which the colour needs a white label


class _Cell(NamedTuple):
    """A band's part of the disc, between two angles in degrees and two radii."""

    band: int
    start: float
    stop: float
    inner: float
    outer: float

    def wedge(self) -> Wedge:
        width = self.outer - self.inner if self.inner else None
        return Wedge((0, 0), self.outer, self.start, self.stop, width=width)

    def middle(self) -> tuple[float, float]:
        angle = np.radians(self.start + self.stop) / 2
        radius = (self.inner + self.outer) / 2 if self.inner else 0
        return radius * np.cos(angle), radius * np.sin(angle)


def are_bands(features: Sequence[str]) -> bool:
    """Whether features are named as the 13 bands are, in their order."""
    matches = [re.fullmatch(r"(?:.*[_. ])?band_0?(\d+)", name) for name in features]
    numbers = [int(match[1]) for match in matches if match]
    return len(features) == _N_BANDS and numbers == list(range(1, _N_BANDS + 1))


def spheres(canvas: Canvas, result: Result) -> None:
    """The used weights beside the ideal's, for the first few groups."""
    groups = drawn_groups(result.tables["weights"], result.settings["by"])[:MOST_SPHERES]
    contents = []
    for name, rows in groups:
        for whose, column in (("Used", "relative"), ("Ideal", "ideal_relative")):
            if column in rows:
                contents.append((f"{whose}: {name}" if name else whose, rows[column]))
    panels = canvas.panels(len(contents), most_across=2, height=2.5)
    for axes, (title, weights) in zip(panels, contents, strict=True):
        colours = _draw_sphere(axes, weights.to_numpy())
        axes.set_title(f"{title} (not measurable)" if weights.isna().all() else title)
    canvas.colour_bar(colours, panels, "Weight (unit length)", shrink=min(1.0, 1.5 / len(groups)))


def _cells() -> list[_Cell]:
    """Bands 1 to 6 on the rim, each on two opposite sides; 7 to 12 in a ring; and 13 at the centre."""
    rim_radius, cap_radius = (1 - elevation / 90 for elevation in ELEVATION_EDGES)
    rim = [
        _Cell(1 + index, AZIMUTH_EDGES[index] + turn, AZIMUTH_EDGES[index + 1] + turn, rim_radius, 1.0)
        for index in range(6)
        for turn in (0, 180)
    ]
    ring = [_Cell(7 + index, 60 * index - 30, 60 * index + 30, cap_radius, rim_radius) for index in range(6)]
    return [*rim, *ring, _Cell(13, 0, 360, 0, cap_radius)]


def _draw_sphere(axes: Axes, weights: Floats) -> PatchCollection:
    cells = _cells()
    cell_weights = weights[[cell.band - 1 for cell in cells]]
    wedges = PatchCollection(
        [cell.wedge() for cell in cells],
        cmap="RdBu_r",
        norm=Normalize(-1, 1),
        edgecolor="grey",
        linewidth=0.4,
    )
    wedges.set_array(cell_weights)
    axes.add_collection(wedges)
    for cell, weight in zip(cells, cell_weights, strict=True):
        colour = "white" if abs(weight) > _DARK else "black"
        axes.text(*cell.middle(), str(cell.band), ha="center", va="center", color=colour, fontsize=7)
    axes.set(xlim=(-1.02, 1.02), ylim=(-1.02, 1.02), aspect="equal")
    axes.axis("off")
    return wedges
