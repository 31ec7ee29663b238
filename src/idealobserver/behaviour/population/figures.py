"""The paper's figure: each participant, and the population's mean with its interval, by condition."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.population.summary import factor_columns, leading, words
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.labels import combined, encode
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    SLANTED,
    category_limits,
    dodge,
    guide_line,
    label_features,
    plain_log,
    points,
    series_look,
    shortened,
)

_MOST_PANELS = 4
_MOST_SERIES = 8
_MOST_LEVEL_LETTERS = 28  # that fit side by side under a panel
_MANY_TICKS = 12  # need the whole width of the page
_MOST_TICKS = 30
_ROOM = 0.7  # of the space between two ticks, for all the series
# Beyond this many participants, lines between their points would hide them.
_MOST_JOINED = 40


def population_drawings(result: Result) -> dict[str, Drawing]:
    """The figure ``population``, if there are means with intervals."""
    if "participants" not in result.tables or not _panels(result):
        return {}
    caption = (
        "The population's mean with its 95% confidence interval, and beside it each participant's partially "
        "pooled value. These are not their own fits: they are drawn towards the mean, and coincide where "
        "people differ no more than their trials' noise explains."
    )
    return {"population": Drawing(_population, caption)}


def _panels(result: Result) -> list[pd.DataFrame]:
    means = leading(result.tables["population"])
    return [rows for _, rows in means.groupby("quantity", sort=False) if rows["low"].notna().any()][
        :_MOST_PANELS
    ]


def _population(canvas: Canvas, result: Result) -> None:
    quantities = _panels(result)
    is_wide = max(map(len, quantities)) > _MANY_TICKS
    panels = canvas.panels(len(quantities), most_across=1 if is_wide else 2, height=2.5)
    labels = [_draw(axes, means, result) for axes, means in zip(panels, quantities, strict=True)]
    _key(panels[-1])
    canvas.finish("")
    for axes, label in zip(panels, labels, strict=True):
        axes.set_ylabel(label[0].upper() + label[1:] if label.isascii() or len(label) > 1 else label)


def _key(axes: Axes) -> None:
    """Name both kinds of mark in the legend, since the figure may be shown without its caption."""
    look: dict[str, Any] = {"color": "0.3", "linestyle": "none", "marker": "o", "markeredgewidth": 0}
    axes.plot([], [], markersize=5, label="Population mean", **look)
    axes.plot([], [], markersize=2.5, alpha=0.5, label="Participants, partially pooled", **look)


def _draw(axes: Axes, means: pd.DataFrame, result: Result) -> str:
    """Features run along the x axis, or else a factor, at best one within participants. Others are series."""
    factors = factor_columns(means)
    each = result.tables["participants"]
    person, *own_factors = factor_columns(each)
    keys = [*own_factors, "parameter"]
    labels = means[[*factors, "parameter"]].set_axis(keys, axis=1)
    each = each.merge(labels.assign(_row=range(len(means))), on=keys)

    names = means["feature"].unique().tolist()
    is_within = [name in result.settings["within"] for name in factors]
    if len(names) > 1:
        joined = (
            label_features(axes, names) if means["quantity"].iloc[0] == "weight" else _label(axes, names, "")
        )
        ticks: Ints = pd.factorize(means["feature"])[0]
    elif factors:
        across = factors.pop(int(np.argmax(is_within)))
        ticks, levels = encode(means[across].to_numpy())
        _label(axes, levels, across)
        joined = any(is_within)
    else:
        ticks = np.zeros(1, dtype=int)
        joined = _label(axes, [""], "")

    series = combined(len(means), *(means[name] for name in factors))
    n_series = min(series.max() + 1, _MOST_SERIES)
    width = _ROOM / n_series
    x = ticks + width * np.array([dodge(number, n_series) for number in series])
    people = combined(len(each), each[person])
    scatter = width * (0.15 + 0.3 * (people * 0.618 % 1))  # the golden ratio spreads any number evenly
    rows = each["_row"].to_numpy()
    for number in range(n_series):
        own = series == number
        look = series_look(number)
        label = ", ".join(shortened(f"{name} {means.loc[own, name].iloc[0]}", 24) for name in factors)
        theirs = own[rows]
        _people(
            axes,
            (x[rows] - scatter)[theirs],
            each["estimate"].to_numpy()[theirs],
            people[theirs],
            look,
            joined=joined,
        )
        points(
            axes,
            x[own] + 0.1 * width,
            means.loc[own, ["mean", "low", "high"]],
            joined=joined,
            label=label or None,
            markersize=5,
            **look,
        )

    first = means.iloc[0]
    lowest, highest = axes.dataLim.intervaly
    if first["scale"] == "log" and highest > 2 * lowest:  # a shorter log axis may have a single tick
        plain_log(axes, "y")
    if means["t"].notna().any():
        guide_line(axes, 1 if first["scale"] == "log" else 0)
    if first["quantity"] in ("threshold", "centre", "width"):
        return f"{first['quantity']} ({shortened(result.settings['level'], 20)})"
    alone = first["feature"] if len(names) == 1 and first["quantity"] != "sigma_ratio" else ""
    return words(first["quantity"], shortened(alone, 16)).replace("`", "").strip()


def _people(
    axes: Axes, x: Floats, values: Floats, people: Any, look: dict[str, Any], *, joined: bool
) -> None:
    """All participants as one line with gaps, which keeps the figure small."""
    order = np.lexsort([x, people])
    gaps = np.flatnonzero(np.diff(people[order])) + 1
    few = len(gaps) < _MOST_JOINED
    axes.plot(
        *np.insert([x[order], values[order]], gaps, np.nan, axis=1),
        color=look["color"],
        alpha=0.35 if few else 0.2,
        linestyle="-" if joined and few else "none",
        linewidth=0.4,
        marker="o",
        markersize=2.5,
        markeredgewidth=0,
    )


def _label(axes: Axes, levels: list[Any], title: str) -> bool:
    step = -(-len(levels) // _MOST_TICKS)
    texts = [shortened(str(level), 20) for level in levels[::step]]
    look = SLANTED if len(texts) * max(map(len, texts)) > _MOST_LEVEL_LETTERS else {}
    axes.set_xticks(range(0, len(levels), step), texts, **look)
    axes.set(xlabel=shortened(title), xlim=category_limits(len(levels)))
    return False
