"""The figures of `template`."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from idealobserver.core.arrays import Floats
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    ORANGE,
    drawn_groups,
    finish,
    first_groups,
    guide_line,
    label_features,
    not_measurable,
    panels,
)

_UNITS = {
    "smooth": "Weight (noise SDs/unit)",
    "average": "Mean difference (stimulus units)",
    "bubbles": "Mean difference in the mask",
}
_MOST_SLICES = 12


def drawings(result: Result) -> dict[str, Drawing]:
    """The template beside its z map, any difference, and each group's template."""
    found, n_dimensions = {}, len(result.settings["shape"])
    marks = (
        "Large dots are reliable alone (corrected p ≤ 0.05), and shading marks reliable clusters."
        if n_dimensions == 1
        else (
            "Solid outlines hold pixels that are reliable alone (corrected p ≤ 0.05), and dotted ones "
            "reliable clusters."
        )
    )
    if not result.settings["n_permutations"]:
        marks = ""
    if n_dimensions == 3:
        marks += f" At most {_MOST_SLICES} slices of the first axis are drawn."
    words = {
        "template": "The template",
        "difference": "The difference between the conditions' classification images",
    }
    for name, what in words.items():
        if name in result.arrays and np.isfinite(result.arrays[name]).all():
            mean = ", averaged over groups," if result.settings["by"] else ""
            found[name] = Drawing(partial(_with_z, name=name), f"{what}{mean} and its z map. {marks}")
    if found and (n_groups := len(result.tables["fit"])) > 1:
        found["groups"] = Drawing(
            _groups, f"Each group's template, on one scale. {marks}{first_groups(n_groups)}"
        )
    return found


def _with_z(result: Result, name: str) -> Figure:
    arrays, lead = result.arrays, "" if name == "template" else "difference_"
    n_dimensions = arrays[name].ndim
    figure, grid = panels(2, most_across=1 if n_dimensions == 3 else 2, height=2.4)
    unit = "Difference (stimulus units)" if lead else _UNITS[result.settings["method"]]
    tests = (arrays[f"{lead}p_corrected"], arrays[f"{lead}p_cluster"])
    for axes, values, label in zip(grid, (arrays[name], arrays[f"{lead}z"]), (unit, "z"), strict=True):
        image = _draw(axes, result, values, tests, np.abs(np.nan_to_num(values)).max())
        if image is None:
            axes.set_ylabel(label)
        else:
            figure.colorbar(image, ax=axes, label=label, shrink=0.85)
    return figure


def _groups(result: Result) -> Figure:
    groups, arrays = drawn_groups(result.tables["fit"], result.settings["by"]), result.arrays
    n_dimensions, unit = arrays["template"].ndim, _UNITS[result.settings["method"]]
    figure, grid = panels(len(groups), most_across=2 if n_dimensions == 3 else 4, height=1.7)
    reach, image = np.nanmax(np.abs(arrays["each_template"])), None
    for axes, (name, rows) in zip(grid, groups, strict=True):
        values, *tests = (
            arrays[f"each_{each}"][rows.index[0]] for each in ("template", "p_corrected", "p_cluster")
        )
        axes.set_title(name)
        if np.isnan(values).any():
            not_measurable(axes)
        else:
            image = _draw(axes, result, values, tests, reach)
    if image is None:
        return finish(figure, unit.split(" (")[0])
    figure.colorbar(image, ax=grid, label=unit, shrink=min(1, 6 / len(groups)))
    return figure


def _draw(axes: Axes, result: Result, values: Floats, tests: Any, reach: float) -> Any:
    """A line or an image, with its reliable parts marked. Gives the image, for its colour bar."""
    alone, clustered = (p <= 0.05 for p in tests)
    reach = reach or 1
    if values.ndim == 1:
        x = np.arange(len(values))
        if names := result.settings["names"]:
            label_features(axes, names)
        else:
            axes.set_xlabel("Feature (from 0)")
            guide_line(axes, 0)
        for start, stop in np.flatnonzero(np.diff(clustered, prepend=False, append=False)).reshape(-1, 2):
            axes.axvspan(start - 0.5, stop - 0.5, color=GREY, alpha=0.15, linewidth=0)
        axes.plot(x, values, color=BLUE)
        axes.plot(x[alone], values[alone], "o", color=ORANGE, markersize=4 if len(x) < 60 else 2)
        axes.set_ylim(-1.1 * reach, 1.1 * reach)
        return None
    if values.ndim == 3:
        values, alone, clustered = (_tiled(each, axes) for each in (values, alone, clustered))
    else:
        axes.set(xlabel="Column (pixels)", ylabel="Row (pixels)")
    aspect: Any = "equal" if max(values.shape) < 8 * min(values.shape) else "auto"
    image = axes.imshow(
        values, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest", aspect=aspect
    )
    for marked, style in ((clustered == 1, "dotted"), (alone == 1, "solid")):
        _outline(axes, marked, style)
    return image


def _outline(axes: Axes, marked: Any, style: Any) -> None:
    """Draw the pixels' edges that lie between marked and unmarked ones, as one broken line."""
    down, across = (np.nonzero(np.diff(marked, axis=axis, prepend=False, append=False)) for axis in (1, 0))
    x = np.vstack([down[1][:, None] + [0, 0, np.nan], across[1][:, None] + [0, 1, np.nan]])
    y = np.vstack([down[0][:, None] + [0, 1, np.nan], across[0][:, None] + [0, 0, np.nan]])
    axes.plot(
        x.ravel() - 0.5,
        y.ravel() - 0.5,
        color="black",
        linewidth=0.7,
        linestyle=style,
        scalex=False,
        scaley=False,
    )


def _tiled(volume: Any, axes: Axes) -> Floats:
    """Evenly spaced slices side by side, in one or two rows, with their numbers along the axis."""
    slices = np.unique(np.linspace(0, len(volume) - 1, _MOST_SLICES).round().astype(int))
    n_rows = 2 if len(slices) > 6 else 1
    across = -(-len(slices) // n_rows)
    tiles = np.pad(
        volume[slices].astype(float),
        [(0, n_rows * across - len(slices)), (0, 1), (0, 1)],
        constant_values=np.nan,
    )
    labels = [" / ".join(map(str, slices[place::across])) for place in range(across)]
    axes.set_xticks((np.arange(across) + 0.5) * tiles.shape[2] - 1, labels)
    axes.set(xlabel="Slice (from 0): upper / lower row" if n_rows == 2 else "Slice (from 0)", yticks=[])
    return np.vstack([np.hstack(list(tiles[row * across : (row + 1) * across])) for row in range(n_rows)])
