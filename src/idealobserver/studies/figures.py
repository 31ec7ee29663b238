"""The figures of `demo` and `reproduce`, drawn from the descriptions in their settings."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.report import drawings as drawings_of
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    finish,
    guide_line,
    panels,
    plain_log,
    points,
    series_look,
)


def drawings(result: Result) -> dict[str, Drawing]:
    """Every part's figures."""
    found = {}
    for name, layout in (each for part in result.settings["parts"] for each in part["figures"].items()):
        stored = layout["stored"].items()
        tables = {own: result.tables[key] for own, key in stored if key in result.tables}
        arrays = {own: result.arrays[key] for own, key in stored if key in result.arrays}
        own = Result(layout.get("kind", ""), "", tables, arrays, settings=layout.get("settings", layout))
        forms = {"chart": _chart, "pictures": _pictures, "fields": _fields}
        draw, caption = (
            (forms[layout["form"]], "") if layout["form"] in forms else drawings_of(own)[layout["form"]]
        )
        caption = f"{layout['caption']} {caption}".strip()
        found[name] = Drawing(partial(lambda draw, own, _: draw(own), draw, own), caption)
    return found


def _chart(result: Result) -> Figure:
    table, layout = result.tables["table"], result.settings
    figure, (axes,) = panels(1, height=2.5)
    names, series = table[layout["x"]].unique().tolist(), table.groupby(layout["series"], sort=False)
    for place, (name, rows) in enumerate(series):
        x = rows[layout["x"]].to_numpy()
        if "log" not in layout:
            shift = 0.12 * (place - (series.ngroups - 1) / 2) if len(rows) == len(names) else 0.0
            x = np.array([names.index(each) for each in x]) + shift
        limits = rows.reindex(columns=[layout["y"], "low", "high"])
        points(axes, x, limits, joined="log" in layout, label=name, **series_look(place))
    if "line" in layout:
        guide_line(axes, layout["line"])
    if "band" in layout:
        axes.axhspan(*layout["band"], color=GREY, alpha=0.15, linewidth=0)
    _scale(axes, names, layout)
    return finish(figure, layout["ylabel"])


def _scale(axes: Any, names: list[Any], layout: Mapping[str, Any]) -> None:
    axes.set_xlabel(layout["xlabel"])
    if "log" in layout:
        axes.set_xlim(min(names) / 1.3, max(names) * 1.3)
        axes.set_ylim(0.02 if "y" in layout["log"] else 0, 1.25 * axes.get_ylim()[1])
        plain_log(axes, layout["log"])
    else:
        axes.set_xticks(range(len(names)), [str(name).replace(" vs ", "\nvs ") for name in names])
        axes.set_xlim(-0.5, len(names) - 0.5)


def _pictures(result: Result) -> Figure:
    (pictures,), layout = result.arrays.values(), result.settings
    figure, grid = panels(len(pictures), most_across=4, height=1.5)
    for axes, picture, title, label in zip(grid, pictures, layout["titles"], layout["ylabels"], strict=True):
        axes.imshow(picture, cmap="gray")
        axes.set(title=title, xlabel=layout["xlabel"], ylabel=label)
    return figure


def _fields(result: Result) -> Figure:
    (fields,) = result.arrays.values()
    figure, grid = panels(len(fields), height=2.1)
    for axes, field, title in zip(grid, fields, result.settings["titles"], strict=True):
        x, y = field[:, 2:].mean(axis=0)
        axes.quiver(
            *field.T,
            color=BLUE,
            angles="xy",
            scale_units="xy",
            scale=np.hypot(*field.T[2:]).max(),
            width=0.008,
        )
        axes.set(
            title=f"{title}: sees {np.degrees(np.arctan2(y, x)) % 360:.0f}°",
            xlabel="x (°)",
            aspect="equal",
            xlim=(-6, 6),
            ylim=(-6, 6),
        )
    return finish(figure, "y (°)")
