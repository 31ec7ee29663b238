"""The figures of `demo` and `reproduce`, drawn from the descriptions in their settings."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.kinds import drawings_of
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    arrows,
    dodge,
    guide_line,
    plain_log,
    points,
    series_look,
)

_FIELD_SPAN = (-6, 6)  # degrees
_TICK_LETTERS = 12  # that fit on one line under each of five categories


def drawings(result: Result) -> dict[str, Drawing]:
    """Every part's figures."""
    found = {}
    for part in result.settings["parts"]:
        for name, description in part["figures"].items():
            found[name] = _described(result, description)
    return found


def _described(result: Result, description: Mapping[str, Any]) -> Drawing:
    """One of the forms below, or a figure of the analysis that the part ran."""
    stored = description["stored"]  # the part's own name for each table or array, and its name in the result
    part = Result(
        kind=description.get("kind", ""),
        summary="",
        tables={own: result.tables[name] for own, name in stored.items() if name in result.tables},
        arrays={own: result.arrays[name] for own, name in stored.items() if name in result.arrays},
        settings=description.get("settings", description),
    )
    forms = {"chart": _chart, "curves": _curves, "traces": _traces, "pictures": _pictures, "fields": _fields}
    form = description["form"]
    drawing = Drawing(forms[form], "") if form in forms else drawings_of(part)[form]
    caption = f"{description['caption']} {drawing.caption}".strip()
    return Drawing(lambda canvas, _: drawing.draw(canvas, part), caption)


def _chart(canvas: Canvas, part: Result) -> None:
    """Series against numbers on a logarithmic axis, or else against categories."""
    table = part.tables["table"]
    chart = part.settings
    log = "log" in chart
    ticks = table[chart["x"]].unique().tolist()
    series = table.groupby(chart["series"], sort=False)
    axes = canvas.panel(height=2.5)
    for index, (name, rows) in enumerate(series):
        x = rows[chart["x"]].to_numpy()
        if not log:
            in_every_category = len(rows) == len(ticks)  # so that it shares each one with other series
            shift = 0.12 * dodge(index, series.ngroups) if in_every_category else 0.0
            x = np.array([ticks.index(each) for each in x]) + shift
        estimates = rows.reindex(columns=[chart["y"], "low", "high"])
        points(axes, x, estimates, joined=log, label=name, **series_look(index))
    if "line" in chart:
        guide_line(axes, chart["line"])
    if "band" in chart:
        axes.axhspan(*chart["band"], color=GREY, alpha=0.15, linewidth=0)

    axes.set_xlabel(chart["xlabel"])
    if log:
        axes.set_xlim(min(ticks) / 1.3, max(ticks) * 1.3)
        bottom = 0.02 if "y" in chart["log"] else 0  # a logarithmic axis cannot reach zero
        axes.set_ylim(bottom, 1.25 * axes.get_ylim()[1])
        plain_log(axes, chart["log"])
    else:
        axes.set_xticks(range(len(ticks)), [_tick_label(tick) for tick in ticks])
        axes.set_xlim(-0.5, len(ticks) - 0.5)
        if "log_range" in chart:
            axes.set_ylim(chart["log_range"])
            plain_log(axes, "y")
    canvas.finish(chart["ylabel"])


def _tick_label(tick: object) -> str:
    lines = str(tick).replace(" vs ", "\nvs ").splitlines()
    return "\n".join(textwrap.fill(line, _TICK_LETTERS, break_long_words=False) for line in lines)


def _curves(canvas: Canvas, part: Result) -> None:
    layout = part.settings
    by_panel = part.tables["table"].groupby("xlabel", sort=False)
    height = 2.5 if by_panel.ngroups == 1 else 1.7
    panels = canvas.panels(by_panel.ngroups, height=height, same_y=True)
    for axes, (xlabel, table) in zip(panels, by_panel, strict=True):
        for index, (name, rows) in enumerate(table.groupby("series", sort=False)):
            style = "o" if name in layout.get("markers", ()) else "-"
            axes.plot(rows["x"], rows["y"], style, color=series_look(index)["color"], label=name)
        axes.set_xlabel(str(xlabel))
        if "log_range" in layout:
            axes.set(yscale="log", ylim=layout["log_range"])
            plain_log(axes, "y")
    canvas.finish(layout["ylabel"])


def _traces(canvas: Canvas, part: Result) -> None:
    """Each column against the first, one above another. The last is 0 or 1."""
    table = part.tables["table"]
    x, *names = table.columns
    panels = canvas.panels(len(names), most_across=1, height=0.55)
    for axes, name in zip(panels, names, strict=True):
        axes.plot(table[x], table[name], "o" if name == names[-1] else ".-", color=BLUE, markersize=3)
        axes.set_ylabel(name.replace("_", " ").capitalize(), rotation=0, ha="right", va="center")
        axes.tick_params(labelbottom=name == names[-1])
    panels[-1].set(xlabel=x.capitalize(), yticks=[0, 1], ylim=(-0.4, 1.4))


def _pictures(canvas: Canvas, part: Result) -> None:
    (pictures,) = part.arrays.values()
    labels = part.settings
    panels = canvas.panels(len(pictures), most_across=5 if len(pictures) % 5 == 0 else 4, height=1.5)
    for axes, picture, title, ylabel in zip(
        panels, pictures, labels["titles"], labels["ylabels"], strict=True
    ):
        axes.imshow(picture, cmap="gray", extent=labels.get("extent"))
        axes.set(title=title, xlabel=labels["xlabel"], ylabel=ylabel)
        axes.tick_params(labelleft=bool(ylabel))


def _fields(canvas: Canvas, part: Result) -> None:
    (fields,) = part.arrays.values()  # (n_fields, n_dots, 4): a position, and then a velocity
    panels = canvas.panels(len(fields), height=2.1)
    for axes, field, title in zip(panels, fields, part.settings["titles"], strict=True):
        positions, velocities = np.hsplit(field, 2)
        arrows(axes, positions, velocities, scale=np.hypot(*velocities.T).max(), width=0.008)
        vx, vy = velocities.mean(axis=0)
        direction_deg = np.degrees(np.arctan2(vy, vx)) % 360
        axes.set(title=f"{title}: sees {direction_deg:.0f}°", xlabel="x (°)")
        axes.set(aspect="equal", xlim=_FIELD_SPAN, ylim=_FIELD_SPAN)
    canvas.finish("y (°)")
