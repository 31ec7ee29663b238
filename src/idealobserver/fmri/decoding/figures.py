"""The figures of `decode`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.group_tables import group_name
from idealobserver.core.result import Result
from idealobserver.fmri.brain_figures import (
    COLD_WARM,
    FAINT,
    FAINT_CAPTION,
    Brain,
    Colours,
    anatomy_caption,
    colour_bar,
)
from idealobserver.fmri.decoding.summary import contrast_label
from idealobserver.fmri.layout import AGAINST_OTHERS, broadest, is_pair
from idealobserver.fmri.links.figures import link_drawings
from idealobserver.fmri.study import group_table_name
from idealobserver.fmri.subject_figures import draw_subjects
from idealobserver.reporting.canvas import COLUMN_AND_HALF, ONE_COLUMN, Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, SIGNIFICANT, SLANTED, shortened

_MOST_ROWS = 60
_MOST_MAPS = 8
_MOST_MATRICES = 4
_SMALL_MATRIX = 12  # rows: up to this, two fit side by side, with a number in each cell
_LONGEST_LEVEL_NAME = 2  # letters that fit under a cell without a slant
_DARK = 0.6  # of the colours' range: beyond it a cell needs a white number
_SATURATED = 0.999  # the quantile of a map's magnitudes at which its colours end
_MOST_IN_THREE_VIEWS = 2  # maps. With more, each gets only its axial slice
_LONGEST_IN_ONE_COLUMN = 24  # letters of a contrast's name
_GROUP_COLUMNS = ("region", "task")
_MAP_MEANINGS = {
    "patterns": "Patterns: where activity goes with the decision",
    "weights": "Weights: how the classifier combines voxels, some only to cancel noise",
}
_REMOVALS = {"refit": "Classifier trained anew", "frozen": "Classifier kept"}


class _Column(NamedTuple):
    """A table's column, and its label in a figure."""

    name: str
    label: str


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables = result.tables
    averaged = " Values are means over subjects." if "group" in tables else ""
    caption = (
        "Balanced accuracy on held-out data, with 95% confidence intervals. Grey ticks mark chance, and "
        f"filled markers a corrected p of at most 0.05.{averaged}"
    )
    if "group" in tables:
        caption += " Each grey point is one subject."
    if len(_overall(result, "accuracy")) > _MOST_ROWS:
        caption += " Only the broadest contrasts are drawn."
    found = {"accuracy": Drawing(_accuracy, caption)}

    caption = f"What each class's held-out trials were taken for.{averaged}"
    if _held(tables["accuracy"], _GROUP_COLUMNS):
        caption += f" At most the best {_MOST_MATRICES} regions or tasks are drawn."
    found["confusion"] = Drawing(_confusion, caption)

    found.update(link_drawings(result))
    if "distances" in tables and tables["distances"]["distance"].notna().any():
        caption = f"Cross-validated Mahalanobis distances between the classes, per voxel.{averaged}"
        if _held(tables["distances"], _GROUP_COLUMNS):
            caption += f" At most the {_MOST_MATRICES} regions or tasks with the largest are drawn."
        found["distances"] = Drawing(_distances, caption)
    found.update(_map_drawings(result))
    if "transfer" in tables:
        caption = (
            "Balanced accuracy when trained on one thing and tested on another. Grey cells were not "
            f"tested.{averaged}"
        )
        found["transfer"] = Drawing(_transfer, caption)
    if "overlap" in tables:
        caption = f"The change in balanced accuracy when an axis is removed.{averaged}"
        if _held(tables["overlap"], _GROUP_COLUMNS):
            caption += " Only the first region or task is drawn."
        found["overlap"] = Drawing(_overlap, caption)
    return found


def _map_drawings(result: Result) -> dict[str, Drawing]:
    if not result.settings["map_prefixes"]:
        return {}
    prefix = result.settings["map_prefixes"][0]
    if f"{prefix}affine" not in result.arrays:
        return {}
    whose = f" Files beginning `{prefix}` are shown." if prefix else ""
    if _significant(result) is None:
        threshold = FAINT_CAPTION
    else:
        threshold = "Only voxels whose corrected p over subjects is at most 0.05 are drawn."
    threshold += anatomy_caption(result.arrays, prefix)
    found = {}
    for kind, meaning in _MAP_MEANINGS.items():
        if prefix + kind in result.arrays:
            caption = f"{meaning}. Red and yellow favour the class named first. {threshold}{whose}"
            found[kind] = Drawing(partial(_maps, kind=kind), caption)
    return found


def _drawn_maps(result: Result) -> pd.DataFrame:
    """Rows of the table ``maps``: each class against the others, if there are such, and else the pairs."""
    prefix = result.settings["map_prefixes"][0]
    table = result.tables["maps"].iloc[: len(result.arrays[f"{prefix}patterns"])]
    against_others = table["contrast"].str.contains(AGAINST_OTHERS)
    if against_others.any():
        table = table[against_others]
    return table.head(_MOST_MAPS)


def _significant(result: Result) -> Bools | None:
    """Where the group's drawn patterns are significant, if anywhere. A subject's have no test."""
    p = result.arrays.get("group_p_corrected")
    if p is None:
        return None
    significant: Bools = p[_drawn_maps(result)["volume"].to_numpy()] <= SIGNIFICANT
    return significant if significant.any() else None


def _overall(result: Result, name: str) -> pd.DataFrame:
    """The group's version of a table, if there is one."""
    return result.tables.get(group_table_name(name), result.tables[name])


def _held(table: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    return [name for name in columns if name in table]


def _parts(table: pd.DataFrame, columns: Sequence[str] = _GROUP_COLUMNS) -> list[tuple[str, pd.DataFrame]]:
    """The name and rows of each group, by those of these columns that the table has."""
    by = _held(table, columns)
    if not by:
        return [("", table)]
    return [(shortened(group_name(by, labels)), rows) for labels, rows in table.groupby(by, sort=False)]


def _accuracy(canvas: Canvas, result: Result) -> None:
    table = _overall(result, "accuracy").dropna(subset="balanced_accuracy")
    by = _held(table, _GROUP_COLUMNS)
    if len(table) > _MOST_ROWS:
        without_pairs = table[~is_pair(table["contrast"])]
        table = broadest(table) if by or without_pairs.empty else without_pairs
        table = table.nlargest(_MOST_ROWS, "balanced_accuracy").sort_index()
    names = [shortened(contrast_label(row, by), 44) for _, row in table.iterrows()]
    y = np.arange(len(table))
    faces = np.where(table["p_corrected"] <= SIGNIFICANT, BLUE, "white")

    is_group = "group" in result.tables
    row_height = 0.24 if is_group else 0.14  # inches
    width = ONE_COLUMN if max(map(len, names), default=0) <= _LONGEST_IN_ONE_COLUMN else COLUMN_AND_HALF
    axes = canvas.panel(height=0.3 + row_height * len(table), width=width)
    if is_group:
        draw_subjects(axes, table, result.tables["accuracy"], "balanced_accuracy")
    axes.hlines(y, table["low"], table["high"], color=BLUE)
    axes.plot(table["chance"], y, "|", color=GREY, markersize=7)
    axes.scatter(table["balanced_accuracy"], y, s=16, facecolors=faces, edgecolors=BLUE, zorder=3)
    axes.set_yticks(y, names)
    axes.set(xlabel="Balanced accuracy", xlim=(0, 1.02), ylim=(len(table) - 0.3, -0.7))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _confusion(canvas: Canvas, result: Result) -> None:
    table = broadest(result.tables["confusion"])
    parts = _parts(table[table["contrast"] == table["contrast"].iloc[0]])
    if len(parts) > _MOST_MATRICES:
        parts.sort(key=lambda part: -part[1].query("state == predicted")["share"].mean())
    _matrices(
        canvas,
        parts[:_MOST_MATRICES],
        down=_Column("state", "True class"),
        across=_Column("predicted", "Predicted class"),
        cell=_Column("share", "Share of trials (%)"),
    )


def _distances(canvas: Canvas, result: Result) -> None:
    table = _overall(result, "distances").dropna(subset="distance")
    swapped = table.rename(columns={"label_1": "label_2", "label_2": "label_1"})
    parts = _parts(pd.concat([table, swapped]))
    parts = sorted(parts, key=lambda part: -part[1]["distance"].mean())[:_MOST_MATRICES]
    largest = max(rows["distance"].abs().max() for _, rows in parts) or 1.0
    # Cells are written as whole numbers of two digits, in a unit that the colour bar names.
    power = int(np.floor(np.log10(largest))) - 1
    _matrices(
        canvas,
        parts,
        down=_Column("label_1", ""),
        across=_Column("label_2", ""),
        cell=_Column("distance", f"Distance per voxel (× {10.0**power:g})"),
        span=(0, largest / 10.0**power),
        unit=10.0**power,
    )


def _transfer(canvas: Canvas, result: Result) -> None:
    table = _overall(result, "transfer")
    if "train_task" in table:
        between = "task"
        parts = _parts(_within_and_between_tasks(result), ("region", "contrast"))[:_MOST_MATRICES]
    else:
        between = "contrast"
        parts = _parts(table)[:1]
    _matrices(
        canvas,
        parts,
        down=_Column(f"train_{between}", "Trained on"),
        across=_Column(f"test_{between}", "Tested on"),
        cell=_Column("balanced_accuracy", "Balanced accuracy (%)"),
    )


def _within_and_between_tasks(result: Result) -> pd.DataFrame:
    """Transfer between tasks, with each task's own accuracy for the diagonal."""
    transfer = _overall(result, "transfer")
    between = transfer[transfer["train_task"] != transfer["test_task"]]
    between = between.rename(columns={"test_contrast": "contrast"})
    within = _overall(result, "accuracy").dropna(subset="balanced_accuracy")
    within = within.assign(train_task=within["task"], test_task=within["task"])
    return broadest(pd.concat([within, between]))


def _overlap(canvas: Canvas, result: Result) -> None:
    name, table = _parts(_overall(result, "overlap"))[0]
    parts = [
        (f"{title}\n{name}".strip(), table[table["method"] == method]) for method, title in _REMOVALS.items()
    ]
    _matrices(
        canvas,
        parts,
        down=_Column("removed", "Axis removed"),
        across=_Column("contrast", "Contrast decoded"),
        cell=_Column("change", "Change in accuracy (points)"),
        colour_map="RdBu",
        span=(-50, 50),
    )


def _matrices(
    canvas: Canvas,
    parts: list[tuple[str, pd.DataFrame]],
    *,
    down: _Column,
    across: _Column,
    cell: _Column,
    colour_map: str = "Blues",
    span: tuple[float, float] = (0, 100),
    unit: float = 0.01,
) -> None:
    """One heat map for each part, by default of percentages."""
    lowest, highest = span
    size = max(rows[down.name].nunique() for _, rows in parts)
    most_across = 2 if size <= _SMALL_MATRIX else 1
    panels = canvas.panels(len(parts), most_across=most_across, height=min(1.3 + 0.16 * size, 6.5))
    for axes, (title, rows) in zip(panels, parts, strict=True):
        row_names = rows[down.name].unique().tolist()
        column_names = rows[across.name].unique().tolist()
        if set(column_names) <= set(row_names):  # in one order, like meets like on the diagonal
            column_names = [name for name in row_names if name in column_names]
        means = rows.groupby([down.name, across.name])[cell.name].mean().unstack()
        cells = means.loc[row_names, column_names].to_numpy(float) / unit
        image = axes.imshow(cells, vmin=lowest, vmax=highest, cmap=colour_map, interpolation="none")
        _label_matrix(axes, row_names, column_names)
        if len(row_names) <= _SMALL_MATRIX:
            _write_cells(axes, cells, dark=_DARK * highest)
        axes.set(facecolor="0.8", title=title, ylabel=down.label, xlabel=across.label)
    canvas.colour_bar(image, panels, cell.label, shrink=0.7)


def _label_matrix(axes: Axes, row_names: list[object], column_names: list[object]) -> None:
    size = 7 if len(row_names) <= 30 else 5.5
    rows = [shortened(str(name), 24) for name in row_names]
    columns = [shortened(str(name), 24) for name in column_names]
    axes.set_yticks(range(len(rows)), rows, size=size)
    look = SLANTED if max(map(len, columns)) > _LONGEST_LEVEL_NAME else {}
    axes.set_xticks(range(len(columns)), columns, size=size, **look)


def _write_cells(axes: Axes, cells: Floats, *, dark: float) -> None:
    for row, column in np.argwhere(np.isfinite(cells)):
        value = cells[row, column]
        colour = "white" if abs(value) > dark else "black"
        number = f"{value:z.0f}".replace("-", "−")
        axes.text(column, row, number, ha="center", va="center", size=6.5, color=colour)


def _maps(canvas: Canvas, result: Result, kind: str) -> None:
    prefix = result.settings["map_prefixes"][0]
    table = _drawn_maps(result)
    maps = result.arrays[prefix + kind][table["volume"].to_numpy()]  # (n_maps, n_voxels)
    reach = float(np.quantile(np.abs(maps), _SATURATED)) or 1.0
    colours = Colours(COLD_WARM, -reach, reach, FAINT * reach)
    significant = _significant(result)
    if significant is not None:
        maps = maps * significant
        colours = colours.down_to(maps)

    brain = Brain(result.arrays, prefix)
    n_views = 3 if len(maps) <= _MOST_IN_THREE_VIEWS else 1
    cuts = [(index, cut) for index, each in enumerate(np.abs(maps)) for cut in brain.slices(each, n_views)]
    if n_views == 3:
        panels = canvas.panels(len(cuts), height=1.8)
    else:
        panels = canvas.panels(len(cuts), most_across=4, height=1.45)
    for axes, (index, cut) in zip(panels, cuts, strict=True):
        where = brain.draw(axes, maps[index], cut, colours)
        if n_views == 1:  # all are cut one way, so the outer panels' labels serve
            axes.xaxis.label.set_visible(canvas.ends_column(axes))
            axes.yaxis.label.set_visible(canvas.starts_row(axes))
        row = table.iloc[index]
        title = ", ".join(str(row[name]) for name in ("task", "contrast") if name in row)
        axes.set_title(f"{shortened(title, 28)}\n{where}")
    if prefix == "group_":
        label = "Mean pattern"
    elif kind == "weights":
        label = "Weight (log odds per unit)"
    else:
        label = "Pattern (units per SD)"
    colour_bar(canvas, panels, colours, label)
