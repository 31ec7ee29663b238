"""The figures of `searchlight`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.result import Result
from idealobserver.fmri.brain_figures import (
    COLD_WARM,
    FAINT,
    FAINT_CAPTION,
    WARM,
    Brain,
    Colours,
    anatomy_caption,
    colour_bar,
)
from idealobserver.fmri.surface_figures import Cortex
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import SIGNIFICANT, shortened

_MOST_MAPS = 4
_SLICES_PER_MAP = 3
# The colours need a range, even if no correlation differs from zero.
_LEAST_RANGE = 0.01
# It hides the voxels that are set to zero.
_THRESHOLD = 1e-9


class _Figure(NamedTuple):
    """The kind of map that is drawn, and the kind that holds its p if only significant spheres are."""

    kind: str
    p: str | None
    label: str
    caption: str


_ACCURACY = "Balanced accuracy (%)"
_FIGURES = {
    "significant": _Figure(
        "accuracy",
        "p_corrected",
        _ACCURACY,
        "Balanced accuracy of the spheres whose corrected p is at most 0.05.",
    ),
    "clusters": _Figure(
        "accuracy",
        "p_cluster",
        _ACCURACY,
        "Balanced accuracy in the clusters whose corrected p is at most 0.05.",
    ),
    "accuracy": _Figure(
        "accuracy",
        None,
        _ACCURACY,
        "Balanced accuracy, on a scale from chance.",
    ),
    "information": _Figure(
        "information", None, "Information (nats)", "Held-out information about the class."
    ),
    "distance": _Figure(
        "distance",
        None,
        "Distance per voxel",
        "The mean cross-validated distance between two classes.",
    ),
    "model": _Figure(
        "model_correlation",
        "model_p_corrected",
        "Correlation with the model",
        "The distances' correlation with the model, where its corrected p is at most 0.05.",
    ),
    "model_correlation": _Figure(
        "model_correlation",
        None,
        "Correlation with the model",
        "The distances' correlation with the model, significant or not.",
    ),
    "behaviour": _Figure(
        "behaviour_correlation",
        "behaviour_p_corrected",
        "Partial correlation",
        "The held-out evidence's correlation with the response, where its corrected p is at most 0.05.",
    ),
    "behaviour_correlation": _Figure(
        "behaviour_correlation",
        None,
        "Partial correlation",
        "The held-out evidence's correlation with the response, significant or not.",
    ),
}


def drawings(result: Result) -> dict[str, Drawing]:
    """Each map that could be measured, and the significant part of each that has one."""
    prefix = result.settings["map_prefixes"][0]
    if prefix:
        whose = f" Files beginning `{prefix}` are shown."
    elif "group_maps" in result.tables:
        whose = " Means over subjects."
    else:
        whose = ""
    if len(result.arrays[f"{prefix}accuracy"]) > _MOST_MAPS:
        whose += f" The first {_MOST_MAPS} maps are drawn."
    whose = anatomy_caption(result.arrays, prefix) + whose
    found = {}
    for name, figure in _FIGURES.items():
        needed = result.arrays.get(prefix + (figure.p or figure.kind))
        if needed is not None and (needed <= (SIGNIFICANT if figure.p else np.inf)).any():
            caption = figure.caption if figure.p else f"{figure.caption} {FAINT_CAPTION}"
            found[name] = Drawing(partial(_slices, figure=figure), caption + whose)
    return found


def _slices(canvas: Canvas, result: Result, figure: _Figure) -> None:
    arrays = result.arrays
    prefix = result.settings["map_prefixes"][0]
    table = result.tables.get("group_maps", result.tables["maps"]).dropna(subset="chance")  # a row per map
    maps = np.nan_to_num(arrays[prefix + figure.kind][:_MOST_MAPS])
    floor = 0.0
    if figure.kind == "accuracy":
        maps = 100 * maps
        floor = 100 * table["chance"].iloc[0]
    if figure.kind.endswith("correlation"):
        reach = max(float(np.abs(maps).max()), _LEAST_RANGE)
        colours = Colours(COLD_WARM, -reach, reach, _THRESHOLD)
        shown = maps != 0
    else:
        shown = maps > floor + _THRESHOLD
        colours = Colours(WARM, floor, float(maps.max()) if shown.any() else floor + 1, _THRESHOLD)
    if figure.p:
        shown = arrays[prefix + figure.p][:_MOST_MAPS] <= SIGNIFICANT
        colours = colours.down_to(maps[shown])
    else:
        colours = colours._replace(threshold=floor + FAINT * (colours.high - floor))
    maps = maps * shown

    brain: Any = Cortex(arrays, prefix) if "mesh_faces" in arrays else Brain(arrays, prefix)
    cuts = [
        (index, cut)
        for index, values in enumerate(np.abs(maps))
        for cut in brain.slices(values, _SLICES_PER_MAP)
    ]
    panels = canvas.panels(len(cuts), height=1.8)
    for axes, (index, cut) in zip(panels, cuts, strict=True):
        where = brain.draw(axes, maps[index], cut, colours)
        axes.set_title(f"{shortened(_map_name(table.iloc[index]), 28)}\n{where}")
    colour_bar(canvas, panels, colours, figure.label)


def _map_name(row: Any) -> str:
    if "train_task" in row:
        return f"{row['train_task']} to {row['test_task']}"
    if row["contrast"] == "all":
        return "all classes"
    return str(row["contrast"])
