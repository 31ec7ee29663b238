"""One map of a template in one panel: a line, an image, or a volume's slices side by side."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    band,
    guide_line,
    label_features,
)

MOST_SLICES = 12
_MOST_ELONGATION = 8  # a longer and thinner image is stretched to fill its panel


class Map(NamedTuple):
    """Values for each pixel, with the pixels that are reliable alone and those in reliable clusters."""

    values: Floats
    alone: Bools
    clustered: Bools


def draw_profile(axes: Axes, profile: Floats, reach: float) -> None:
    """A stimulus of one dimension, as tall as the template."""
    profile = np.nan_to_num(profile, posinf=0, neginf=0)
    heights = reach * profile / (np.abs(profile).max() or 1)
    axes.plot(heights, color=GREY, linestyle="dashed", linewidth=0.9)


def draw_line(
    axes: Axes,
    shown: Map,
    reach: float,
    names: list[str] | None,
    limits: tuple[Floats, Floats] | None = None,
) -> None:
    """Values from ``-reach`` to ``reach``, perhaps in a band between their confidence ``limits``."""
    x = np.arange(len(shown.values))
    if names:
        label_features(axes, names)
    else:
        axes.set_xlabel("Feature (from 0)")
        axes.locator_params("x", integer=True)
        guide_line(axes, 0)
    (edges,) = _edges(shown.clustered, axis=0)
    for start, stop in edges.reshape(-1, 2):
        axes.axvspan(start - 0.5, stop - 0.5, color=GREY, alpha=0.15, linewidth=0)
    if limits is not None:
        band(axes, x, *limits, BLUE)
        reach = max(reach, np.abs(np.nan_to_num(limits)).max())
    axes.plot(x, shown.values, color=BLUE)
    axes.plot(
        x[shown.alone], shown.values[shown.alone], "o", color=ORANGE, markersize=3 if len(x) < 60 else 2
    )
    axes.set_ylim(-1.1 * reach, 1.1 * reach)


def draw_image(axes: Axes, shown: Map, reach: float) -> AxesImage:
    """Values from ``-reach`` in blue to ``reach`` in red, with outlines around what is reliable."""
    if shown.values.ndim == 3:
        _label_slices(axes, shown.values.shape)
        values = flat(shown.values.astype(float), np.nan)
        shown = Map(values, flat(shown.alone, False), flat(shown.clustered, False))
    else:
        axes.set(xlabel="Column (pixels)", ylabel="Row (pixels)")
    shape = shown.values.shape
    aspect: Any = "equal" if max(shape) < _MOST_ELONGATION * min(shape) else "auto"
    image = axes.imshow(
        shown.values, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest", aspect=aspect
    )
    _outline(axes, shown.clustered, "dotted")
    _outline(axes, shown.alone, "solid")
    return image


def _edges(marked: Bools, axis: int) -> tuple[Ints, ...]:
    """The indices at which a run of marked pixels begins, or has just ended, along an axis."""
    return np.nonzero(np.diff(marked, axis=axis, prepend=False, append=False))


def _outline(axes: Axes, marked: Bools, linestyle: Any) -> None:
    """Draw the pixels' edges that lie between marked and unmarked ones, as one broken line."""
    # Each edge is two points and a NaN, which lifts the pen.
    stays = [0, 0, np.nan]
    moves = [0, 1, np.nan]
    upright_rows, upright_columns = _edges(marked, axis=1)
    level_rows, level_columns = _edges(marked, axis=0)
    x = np.vstack([upright_columns[:, None] + stays, level_columns[:, None] + moves]).ravel()
    y = np.vstack([upright_rows[:, None] + moves, level_rows[:, None] + stays]).ravel()
    axes.plot(x - 0.5, y - 0.5, color="black", linewidth=0.7, linestyle=linestyle, scalex=False, scaley=False)


def _drawn_slices(n_slices: int) -> tuple[Ints, int, int]:
    """Evenly spaced slices of a movie or a volume, and the rows and columns in which they are laid out."""
    slices = np.unique(np.linspace(0, n_slices - 1, MOST_SLICES).round().astype(int))
    n_rows = 2 if len(slices) > MOST_SLICES / 2 else 1
    return slices, n_rows, math.ceil(len(slices) / n_rows)


def flat(values: Any, blank: float) -> Any:
    """An image as it is, or a volume's slices side by side."""
    if values.ndim < 3:
        return values
    slices, n_rows, n_columns = _drawn_slices(len(values))
    # Blank tiles fill the last row, and a blank line follows each tile.
    padding = [(0, n_rows * n_columns - len(slices)), (0, 1), (0, 1)]
    tiles = np.pad(values[slices], padding, constant_values=blank)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, n_rows)])


def _label_slices(axes: Axes, shape: tuple[int, ...]) -> None:
    n_slices, _, width = shape
    slices, n_rows, n_columns = _drawn_slices(n_slices)
    labels = [" / ".join(map(str, slices[column::n_columns])) for column in range(n_columns)]
    axes.set_xticks((np.arange(n_columns) + 0.5) * (width + 1) - 1, labels)
    axes.set(xlabel="Slice (from 0): upper / lower row" if n_rows == 2 else "Slice (from 0)", yticks=[])
