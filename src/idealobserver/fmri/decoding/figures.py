"""The figures of `decode`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_name
from idealobserver.core.result import Result
from idealobserver.fmri.brain_figures import Brain, Colours
from idealobserver.fmri.decoding.group import group_table_name
from idealobserver.fmri.decoding.summary import contrast_label
from idealobserver.fmri.layout import AGAINST_OTHERS, broadest, is_pair
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import BLUE, GREY, PAGE_WIDTH, PaperFigure, panels, shortened

_MOST_ROWS = 60
_MOST_MAPS = 8
_MOST_MATRICES = 4
_LEADS = ("region", "task")


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables, prefixes = result.tables, result.settings["map_prefixes"]
    over = " Values are means over subjects." if "group" in tables else ""
    first = (
        f" At most the best {_MOST_MATRICES} regions or tasks are drawn."
        if set(_LEADS) & set(tables["accuracy"])
        else ""
    )
    some = " Only the broadest contrasts are drawn." if len(_overall(result, "accuracy")) > _MOST_ROWS else ""
    found = {
        "accuracy": Drawing(
            _accuracy,
            "Balanced accuracy on held-out data, with 95% intervals. Grey ticks mark chance, and "
            f"filled markers a corrected p of at most 0.05.{over}{some}",
        ),
        "confusion": Drawing(_confusion, f"What each class's held-out trials were taken for.{over}{first}"),
    }
    if prefixes and f"{prefixes[0]}affine" in result.arrays:
        whose = f" Files beginning `{prefixes[0]}` are shown." if prefixes[0] else ""
        meanings = {
            "patterns": "Patterns: where activity goes with the decision",
            "weights": "Weights: how the classifier combines voxels, some only to cancel noise",
        }
        for kind, meaning in meanings.items():
            if prefixes[0] + kind in result.arrays:
                caption = (
                    f"{meaning}. Red favours the class named first. Each slice passes through its map's "
                    f"peak; colours are not tests of significance.{whose}"
                )
                found[kind] = Drawing(partial(_maps, kind=kind), caption)
    if "transfer" in tables:
        found["transfer"] = Drawing(
            _transfer,
            "Balanced accuracy when trained on one thing and tested on another. Grey cells were not "
            f"tested.{over}",
        )
    if "overlap" in tables:
        found["overlap"] = Drawing(
            _overlap, f"The change in balanced accuracy when an axis is removed.{over}"
        )
    return found


def _overall(result: Result, name: str) -> pd.DataFrame:
    """The group's version of a table, if there is one."""
    return result.tables.get(group_table_name(name), result.tables[name])


def _parts(table: pd.DataFrame, leads: Sequence[str] = _LEADS) -> list[tuple[str, pd.DataFrame]]:
    names = [name for name in leads if name in table]
    if not names:
        return [("", table)]
    return [(shortened(group_name(names, labels)), rows) for labels, rows in table.groupby(names, sort=False)]


def _accuracy(result: Result) -> Figure:
    table = _overall(result, "accuracy").dropna(subset="balanced_accuracy")
    if len(table) > _MOST_ROWS:
        wide = table[~is_pair(table["contrast"])]
        table = broadest(table) if set(_LEADS) & set(table) or wide.empty else wide
        table = table.nlargest(_MOST_ROWS, "balanced_accuracy").sort_index()
    leads = [name for name in _LEADS if name in table]
    names = [contrast_label(row, leads) for _, row in table.iterrows()]
    figure = PaperFigure(figsize=(0.8 * PAGE_WIDTH, 0.8 + 0.15 * len(table)), layout="constrained")
    axes, y = figure.add_subplot(), np.arange(len(table))
    axes.hlines(y, table["low"], table["high"], color=BLUE)
    axes.plot(table["chance"], y, "|", color=GREY, markersize=7)
    faces = np.where(table["p_corrected"] <= 0.05, BLUE, "white")
    axes.scatter(table["balanced_accuracy"], y, s=16, facecolors=faces, edgecolors=BLUE, zorder=3)
    axes.set_yticks(y, [shortened(name, 44) for name in names])
    axes.set(xlabel="Balanced accuracy", xlim=(0, 1.02), ylim=(len(table) - 0.3, -0.7))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _confusion(result: Result) -> Figure:
    table = broadest(result.tables["confusion"])
    parts = _parts(table[table["contrast"] == table["contrast"].iloc[0]])
    if len(parts) > _MOST_MATRICES:
        parts.sort(key=lambda part: -part[1].query("state == predicted")["share"].mean())
    return _matrices(
        parts[:_MOST_MATRICES],
        ("state", "predicted", "share"),
        ("True class", "Predicted class", "Share of trials (%)"),
        (0, 100),
    )


def _transfer(result: Result) -> Figure:
    table = _overall(result, "transfer")
    labels = ("Trained on", "Tested on", "Balanced accuracy (%)")
    if "train_task" not in table:
        return _matrices(
            _parts(table)[:1], ("train_contrast", "test_contrast", "balanced_accuracy"), labels, (0, 100)
        )
    across = table[table["train_task"] != table["test_task"]].rename(columns={"test_contrast": "contrast"})
    own = _overall(result, "accuracy").dropna(subset="balanced_accuracy")
    both = broadest(pd.concat([own.assign(train_task=own["task"], test_task=own["task"]), across]))
    parts = _parts(both, ("region", "contrast"))[:_MOST_MATRICES]
    return _matrices(parts, ("train_task", "test_task", "balanced_accuracy"), labels, (0, 100))


def _overlap(result: Result) -> Figure:
    parts = _parts(_overall(result, "overlap"), (*_LEADS, "method"))[:2]
    return _matrices(
        parts,
        ("removed", "contrast", "change"),
        ("Axis removed", "Contrast decoded", "Change (points)"),
        (-50, 50),
    )


def _matrices(
    parts: list[tuple[str, pd.DataFrame]],
    columns: tuple[str, str, str],
    labels: tuple[str, str, str],
    limits: tuple[int, int],
) -> Figure:
    """Heat maps of percentages: ``columns`` and ``labels`` are for the rows, columns and cells."""
    size = max(rows[columns[0]].nunique() for _, rows in parts)
    figure, grid = panels(len(parts), most_across=2 if size <= 12 else 1, height=min(1.7 + 0.2 * size, 6.5))
    for axes, (title, rows) in zip(grid, parts, strict=True):
        down, across = (list(dict.fromkeys(rows[name])) for name in columns[:2])
        across = [name for name in down if name in across] if set(across) <= set(down) else across
        means = rows.groupby(list(columns[:2]))[columns[2]].mean().unstack()
        cells = 100 * means.loc[down, across].to_numpy(float)
        image = axes.imshow(
            cells,
            vmin=limits[0],
            vmax=limits[1],
            cmap="Blues" if limits[0] == 0 else "RdBu",
            interpolation="none",
        )
        _label_matrix(axes, cells, down, across, dark=0.6 * limits[1])
        axes.set(facecolor="0.8", title=title, ylabel=labels[0], xlabel=labels[1])
    figure.colorbar(image, ax=grid, label=labels[2], shrink=0.7)
    return figure


def _label_matrix(
    axes: Axes, cells: Floats, down: list[object], across: list[object], *, dark: float
) -> None:
    size = 7.5 if len(down) <= 30 else 5.5
    axes.set_yticks(range(len(down)), [shortened(str(name), 24) for name in down], size=size)
    names = [shortened(str(name), 24) for name in across]
    axes.set_xticks(range(len(across)), names, size=size, rotation=45, ha="right", rotation_mode="anchor")
    for row, column in np.argwhere(np.isfinite(cells)) if len(down) <= 12 else []:
        colour = "white" if abs(cells[row, column]) > dark else "black"
        axes.text(column, row, f"{cells[row, column]:z.0f}", ha="center", va="center", size=6.5, color=colour)


def _maps(result: Result, kind: str) -> Figure:
    prefix, index = result.settings["map_prefixes"][0], result.tables["maps"]
    index = index.iloc[: len(result.arrays[prefix + kind])]
    against_rest = index[index["contrast"].str.contains(AGAINST_OTHERS)]
    index = (against_rest if len(against_rest) else index).head(_MOST_MAPS)
    maps = result.arrays[prefix + kind][index["volume"].to_numpy()]
    brain = Brain(result.arrays, prefix)
    figure, grid = panels(len(maps), height=2.0)
    limit = float(np.quantile(np.abs(maps), 0.999)) or 1.0
    colours = Colours("RdBu_r", -limit, limit, 0.15 * limit)
    for axes, (_, row), values in zip(grid, index.iterrows(), maps, strict=True):
        where = brain.draw(axes, values, brain.slices(np.abs(values), 1)[0], colours)
        title = ", ".join(str(row[name]) for name in ("task", "contrast") if name in row)
        axes.set_title(f"{shortened(title, 28)}\n{where}")
    unit = "Weight (log odds per unit)" if kind == "weights" else "Pattern (units per SD)"
    figure.colorbar(
        colours.scale(),
        ax=grid,
        shrink=min(1, 4 / len(grid)),
        label="Mean pattern" if prefix == "group_" else unit,
    )
    return figure
