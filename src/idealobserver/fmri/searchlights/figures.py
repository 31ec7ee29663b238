"""The figures of `searchlight`."""

from functools import partial
from typing import Any

from idealobserver.core.result import Result
from idealobserver.fmri.brain_figures import Brain, Colours, colour_bar
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import SIGNIFICANT, shortened

_MOST_MAPS = 4
_SLICES_PER_MAP = 3
_CAPTIONS = {
    "significant": "Balanced accuracy of the spheres whose corrected p is at most 0.05.",
    "accuracy": "Balanced accuracy wherever it is above chance, as by luck about half of any map is.",
    "information": "Held-out information about the class.",
}


def drawings(result: Result) -> dict[str, Drawing]:
    """The accuracy map, its significant part, and the information map."""
    prefix = result.settings["map_prefixes"][0]
    if prefix:
        whose = f" Files beginning `{prefix}` are shown."
    elif "group_maps" in result.tables:
        whose = " Means over subjects."
    else:
        whose = ""
    if len(result.arrays[f"{prefix}accuracy"]) > _MOST_MAPS:
        whose += f" The first {_MOST_MAPS} maps are drawn."
    found = {kind: Drawing(partial(_slices, kind=kind), text + whose) for kind, text in _CAPTIONS.items()}
    p_corrected = result.arrays.get(f"{prefix}p_corrected")
    if p_corrected is None or not (p_corrected <= SIGNIFICANT).any():
        del found["significant"]
    return found


def _slices(canvas: Canvas, result: Result, kind: str) -> None:
    arrays = result.arrays
    prefix = result.settings["map_prefixes"][0]
    table = result.tables.get("group_maps", result.tables["maps"]).dropna(subset="chance")  # a row per map
    if kind == "information":
        maps = arrays[f"{prefix}information"][:_MOST_MAPS]
        floor = 0.0
        label = "Information (nats)"
    else:
        maps = 100 * arrays[f"{prefix}accuracy"][:_MOST_MAPS]
        floor = 100 * table["chance"].iloc[0]
        label = "Balanced accuracy (%)"
    shown = maps > floor
    if kind == "significant":
        shown = arrays[f"{prefix}p_corrected"][:_MOST_MAPS] <= SIGNIFICANT
    ceiling = max(float(maps.max()), floor + 0.01)  # the colours need a range, even if all is at chance
    colours = Colours("YlOrRd", floor, ceiling, threshold=1e-9)  # hides the voxels that are set to zero

    brain = Brain(arrays, prefix)
    cuts = [
        (index, cut) for index, values in enumerate(maps) for cut in brain.slices(values, _SLICES_PER_MAP)
    ]
    panels = canvas.panels(len(cuts), height=2.0)
    for axes, (index, cut) in zip(panels, cuts, strict=True):
        where = brain.draw(axes, maps[index] * shown[index], cut, colours)
        axes.set_title(f"{shortened(_map_name(table.iloc[index]), 28)}\n{where}")
    colour_bar(canvas, panels, colours, label)


def _map_name(row: Any) -> str:
    if "train_task" in row:
        return f"{row['train_task']} to {row['test_task']}"
    if row["contrast"] == "all":
        return "all classes"
    return str(row["contrast"])
