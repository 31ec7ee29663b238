"""The figures of `searchlight`."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.fmri.brain_figures import Brain, Colours
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import panels, shortened

_MOST_MAPS = 4


def drawings(result: Result) -> dict[str, Drawing]:
    """The accuracy map, its significant part, and the information map."""
    prefix = result.settings["map_prefixes"][0]
    whose = " Means over subjects." if "group_maps" in result.tables else ""
    if prefix:
        whose = f" Files beginning `{prefix}` are shown."
    if len(result.arrays[f"{prefix}accuracy"]) > _MOST_MAPS:
        whose += f" The first {_MOST_MAPS} maps are drawn."
    captions = {
        "significant": "Balanced accuracy of the spheres whose corrected p is at most 0.05.",
        "accuracy": "Balanced accuracy wherever it is above chance, as by luck about half of any map is.",
        "information": "Held-out information about the class.",
    }
    if not (result.arrays.get(f"{prefix}p_corrected", np.ones(1)) <= 0.05).any():
        del captions["significant"]
    return {kind: Drawing(partial(_slices, kind=kind), caption + whose) for kind, caption in captions.items()}


def _slices(result: Result, kind: str) -> Figure:
    prefix, arrays = result.settings["map_prefixes"][0], result.arrays
    accuracy = arrays[f"{prefix}accuracy"][:_MOST_MAPS]
    index = result.tables.get("group_maps", result.tables["maps"]).dropna(subset="chance").head(len(accuracy))
    floor, label, maps = 100 * index["chance"].iloc[0], "Balanced accuracy (%)", 100 * accuracy
    if kind == "information":
        floor, label, maps = 0.0, "Information (nats)", arrays[f"{prefix}information"][:_MOST_MAPS]
    shown = arrays[f"{prefix}p_corrected"][:_MOST_MAPS] <= 0.05 if kind == "significant" else maps > floor
    colours = Colours("YlOrRd", floor, max(float(maps.max()), floor + 0.01), 1e-9)
    brain = Brain(arrays, prefix)
    cuts = [(place, cut) for place, values in enumerate(maps) for cut in brain.slices(values, 3)]
    figure, grid = panels(len(cuts), height=2.0)
    for axes, (place, cut) in zip(grid, cuts, strict=True):
        where = brain.draw(axes, maps[place] * shown[place], cut, colours)
        row = index.iloc[place]
        title = "all classes" if row["contrast"] == "all" else str(row["contrast"])
        if "train_task" in row:
            title = f"{row['train_task']} to {row['test_task']}"
        axes.set_title(f"{shortened(title, 28)}\n{where}")
    figure.colorbar(colours.scale(), ax=grid, shrink=min(1, 4 / len(grid)), label=label)
    return figure
