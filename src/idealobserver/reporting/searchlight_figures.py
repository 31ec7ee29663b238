"""The figures of `searchlight`."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.reporting.brain import Colours, draw_slice, slice_positions
from idealobserver.reporting.page import Drawing
from idealobserver.reporting.style import PAGE_WIDTH, PaperFigure, shortened

_MOST_MAPS = 4


def drawings(result: Result) -> dict[str, Drawing]:
    """The accuracy map, its significant part, and the information map."""
    prefix = result.settings["map_prefixes"][0]
    whose = (
        f" Files beginning `{prefix}` are shown."
        if prefix
        else " Means over subjects." * ("group_maps" in result.tables)
    )
    whose += f" The first {_MOST_MAPS} maps are drawn." * (
        len(result.arrays[f"{prefix}accuracy"]) > _MOST_MAPS
    )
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
    positions = [slice_positions(values, arrays, prefix, 4) for values in accuracy]
    across, down = max(map(len, positions)), len(maps)
    figure = PaperFigure(figsize=(min(3.0 * across + 0.9, PAGE_WIDTH), 2.0 * down + 0.1))
    for place, (_, row) in enumerate(index.iterrows()):
        top = 1 - place / down
        for column, position in enumerate(positions[place]):
            axes = figure.add_axes(
                (0.82 * column / across + 0.005, top - 0.97 / down, 0.82 / across - 0.01, 0.83 / down)
            )
            draw_slice(axes, maps[place] * shown[place], arrays, prefix, position, colours)
        tasks = f"trained on {row['train_task']}, tested on {row['test_task']}" if "train_task" in row else ""
        title = tasks or str(row["contrast"]).replace("all", "all classes", row["contrast"] == "all")
        figure.text(0.41, top - 0.1 / down, shortened(title, 60), ha="center")
    figure.colorbar(colours.scale(), cax=figure.add_axes((0.85, 0.12, 0.018, 0.76)), label=label)
    return figure
