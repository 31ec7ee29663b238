"""The figures of a population: its means with confidence intervals, and each participant beside them."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from pandas.api.typing import SeriesGroupBy
from scipy.special import stdtrit

from idealobserver.behaviour.population.summary import factor_columns, leading, words
from idealobserver.core.arrays import Floats
from idealobserver.core.labels import combined
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import Panel, overlaid
from idealobserver.reporting.style import (
    GREY,
    capitalised,
    guide_line,
    kernel,
    label_categories,
    label_features,
    plain_log,
    points,
    prose,
    shortened,
)

MEAN = ["mean", "low", "high"]
PEOPLE = "Small points are the participants' own estimates, where they have any."
_MOST_QUANTITIES = 4
_MOST_PANELS = 12
_MANY_TICKS = 12  # need the whole width of the page
ROOM = 0.7  # of the space between two ticks, for all the series
# Beyond this many participants, lines between their points would hide them.
_MOST_JOINED = 40
_GOLDEN_RATIO = 0.618  # its multiples spread any number of points evenly


def population_drawings(
    result: Result, main: Drawing | None = None, shown: Collection[str] = ()
) -> dict[str, Drawing]:
    """The figure ``population``, if there are means with confidence intervals.

    An analysis may bring its own ``main`` figure to take that name. The quantities that it has not ``shown``
    are then in the figure ``parameters``.
    """
    found = {} if main is None else {"population": main}
    if "participants" not in result.tables:
        return found
    names = leading(result.tables["population"]).dropna(subset="low")["quantity"].unique()
    quantities = [name for name in names if name not in shown][:_MOST_QUANTITIES]
    if quantities:
        caption = f"The population's means, with 95% confidence intervals. {PEOPLE}"
        if np.isposinf(result.tables["participants"]["own_estimate"]).any():
            caption += " Triangles at the top are those whose estimate is infinite."
        name = "population" if main is None else "parameters"
        found[name] = Drawing(partial(_quantities, quantities=quantities), caption)
    return found


def means_of(result: Result, quantity: str) -> pd.DataFrame:
    """A quantity's rows of the table ``population``. There are none unless some have limits."""
    if "population" not in result.tables:
        return pd.DataFrame()
    table = result.tables["population"]
    rows = table[table["quantity"] == quantity]
    return rows if rows["low"].notna().any() else rows.iloc[:0]


def people_of(result: Result, means: pd.DataFrame) -> pd.DataFrame:
    """Each ``person``'s own ``estimate`` behind some rows of ``population``, and the ``row`` among them."""
    if "participants" not in result.tables:
        return pd.DataFrame({"person": [], "estimate": [], "row": []}).astype({"person": int, "row": int})
    each = result.tables["participants"]
    person, *factors = factor_columns(each)
    keys = [*factors, "parameter"]
    labels = means[[*factor_columns(result.tables["population"]), "parameter"]].set_axis(keys, axis=1)
    each = each.assign(_person=combined(len(each), each[person]))
    each = each.merge(labels.assign(_row=range(len(means))), on=keys)
    return each[["_person", "own_estimate", "_row"]].set_axis(["person", "estimate", "row"], axis=1)


def mean_over_people(values: "SeriesGroupBy[Any, Any]") -> pd.DataFrame:
    """Each group's ``mean``, with Student's 95% limits ``low`` and ``high``."""
    mean = values.mean()
    margin = stdtrit(values.count() - 1, 0.975) * values.sem()
    return pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin})


def small_points(axes: Axes, x: Any, y: Any, colour: str) -> None:
    """Draw participants, behind the population."""
    axes.plot(x, y, "o", color=colour, alpha=0.35, markersize=2.4, markeredgewidth=0, zorder=1.5)


def draw_features(
    axes: Axes, result: Result, panel: Panel, names: Sequence[str], *, is_kernel: bool = False
) -> None:
    """Means against features, which are on the x axis already. A kernel is a line in its band."""
    axes.set_title(panel.title)
    for series in panel.series:
        means = series.rows
        people = people_of(result, means)
        x = pd.Index(names).get_indexer(pd.Index(means["feature"])).astype(float)
        width = ROOM / series.n_series
        beside = x[people["row"]]
        if is_kernel:
            beside += ROOM / 2 * series.shift + width / 4 * (_scatter(people) - 0.5)
            kernel(axes, x, means[MEAN], label=series.label or None, **series.look)
        else:
            beside += ROOM * series.shift - min(width, 0.4) * (0.2 + 0.35 * _scatter(people))
            points(axes, x + ROOM * series.shift, means[MEAN], label=series.label or None, **series.look)
        small_points(axes, beside, people["estimate"], series.look["color"])


def draw_conditions(axes: Axes, result: Result, means: pd.DataFrame) -> None:
    """One quantity against the conditions, in the colours that `overlaid` gives them."""
    factors = factor_columns(means)
    panels = overlaid(means, factors)
    ordered = [(tick, series) for tick, panel in enumerate(panels) for series in panel.series]
    means = pd.concat([series.rows for _, series in ordered])
    if len(panels) > 1:
        x = np.array([tick + ROOM * series.shift for tick, series in ordered])
        width = ROOM / ordered[0][1].n_series
        label_categories(axes, [panel.title for panel in panels], "")
    else:
        x = np.arange(len(ordered), dtype=float)
        width = 0.6
        ticks = ["\n".join(shortened(str(level), 16) for level in series.key) for _, series in ordered]
        title = capitalised(", ".join(map(prose, factors)))
        label_categories(axes, ticks if factors else [f"{means['n_participants'].max()} participants"], title)

    people = people_of(result, means)
    rows = people["row"].to_numpy()
    is_infinite = np.isposinf(people["estimate"].to_numpy(float))
    beside = x[rows] - width * (0.2 + 0.3 * _scatter(people))
    if factors and factors[-1] in result.settings["within"]:
        # A line joins the conditions of one person that differ only in the last factor.
        sets = combined(len(means), *(means[name] for name in factors[:-1]))
        _join(axes, beside, people, sets[rows])
    for row, (_, series) in enumerate(ordered):
        small_points(axes, beside[rows == row], people["estimate"][rows == row], series.look["color"])
        if is_infinite[rows == row].any():
            off_scale = beside[(rows == row) & is_infinite]
            look = {"color": series.look["color"], "alpha": 0.35, "markersize": 3, "clip_on": False}
            axes.plot(off_scale, np.ones(len(off_scale)), "^", transform=axes.get_xaxis_transform(), **look)
        label = series.label if len(panels) > 1 else None  # or else the ticks name the conditions
        points(axes, x[[row]], series.rows[MEAN], label=label, markersize=5, **series.look)
    finish_quantity(axes, result, means)


def finish_quantity(axes: Axes, result: Result, means: pd.DataFrame) -> None:
    """Give the y axis its scale and its label, and mark the value against which the means were tested."""
    first = means.iloc[0]
    quantity = first["quantity"]
    lowest, highest = axes.dataLim.intervaly
    if first["scale"] == "log" and highest > 2 * lowest:  # a shorter log axis may have a single tick
        plain_log(axes, "y")
    if means["t"].notna().any():
        guide_line(axes, 1 if first["scale"] == "log" else 0)
    if quantity in ("threshold", "centre", "width"):
        label = f"{quantity} ({shortened(prose(result.settings['level']), 20)})"
    elif quantity == "internal_noise":
        label = "internal noise / external noise"
    elif means["feature"].nunique() == 1 and quantity != "sigma_ratio":
        label = words(quantity, shortened(first["feature"], 16))
    else:
        label = words(quantity)
    axes.set_ylabel(capitalised(label.replace("`", "").strip()))


def _quantities(canvas: Canvas, result: Result, *, quantities: Sequence[str]) -> None:
    contents: list[tuple[pd.DataFrame, Panel | None]] = []
    for quantity in quantities:
        means = means_of(result, quantity)
        if means["feature"].nunique() > 1:
            contents += [(means, panel) for panel in overlaid(means, factor_columns(means))]
        else:
            contents.append((means, None))
    contents = contents[:_MOST_PANELS]
    is_wide = max(len(means) for means, _ in contents) > _MANY_TICKS
    across = 3 if len(contents) == 3 else 2
    panels = canvas.panels(len(contents), most_across=1 if is_wide else across)
    for axes, (means, panel) in zip(panels, contents, strict=True):
        if panel is None:
            draw_conditions(axes, result, means)
            continue
        names = means["feature"].unique().tolist()
        is_kernel = False
        if means["quantity"].iloc[0] == "weight":
            is_kernel = label_features(axes, names)
        else:
            label_categories(axes, names, "")
        draw_features(axes, result, panel, names, is_kernel=is_kernel)
        finish_quantity(axes, result, means)
    canvas.finish()
    canvas.letter_panels()


def _scatter(people: pd.DataFrame) -> Floats:
    """A number between 0 and 1 for each value, the same for all of one person's."""
    scatter: Floats = people["person"].to_numpy() * _GOLDEN_RATIO % 1
    return scatter


def _join(axes: Axes, x: Floats, people: pd.DataFrame, sets: Any) -> None:
    """Join each person's values in each set. All are one line with gaps, which keeps the figure small."""
    if people["person"].nunique() > _MOST_JOINED:
        return
    lines = combined(len(people), people["person"], sets)
    order = np.lexsort([x, lines])
    gaps = np.flatnonzero(np.diff(lines[order])) + 1
    path = np.insert([x[order], people["estimate"].to_numpy()[order]], gaps, np.nan, axis=1)
    axes.plot(*path, color=GREY, alpha=0.3, linewidth=0.4, zorder=1)
