"""The figures of `threshold`."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.figures import drift_drawings, history_drawings
from idealobserver.behaviour.population.figures import (
    MEAN,
    PEOPLE,
    draw_conditions,
    mean_over_people,
    means_of,
    population_drawings,
)
from idealobserver.behaviour.population.summary import factor_columns
from idealobserver.behaviour.thresholds.summary import threshold_name
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.group_tables import split_table
from idealobserver.core.result import Result
from idealobserver.model.goodness import equal_bins
from idealobserver.reporting.canvas import COLUMN_AND_HALF, Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import (
    MOST_LARGE_PANELS,
    Panel,
    by_key,
    first_panels,
    label_outer,
    overlaid,
    own_panels,
    panel_grid,
)
from idealobserver.reporting.style import (
    band,
    capitalised,
    category_limits,
    dodge,
    not_measurable,
    plain_log,
    points,
    prose,
    series_look,
    short_name,
    shortened,
)

# Draws a group's estimates, from its row of the table ``thresholds``, on its fitted curve and in its colour.
Mark: TypeAlias = Callable[[Axes, Any, pd.DataFrame, str], None]

_MOST_TICKS = 60
_MOST_LEVEL_LETTERS = 70  # of tick labels, that fit side by side
# Where participants had more different levels than this, their responses are averaged in bins.
_MOST_MEAN_LEVELS = 15
_N_BINS = 8


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    table = result.tables["thresholds"]
    found = group_drawings(result, "threshold")
    if len(result.tables["levels"]):
        caption = "Observed proportions, and the fitted curve"
        if "low" in result.tables["curve"]:
            caption += " with its pointwise 95% confidence band"
        caption += f". The open marker is the {threshold_name(result.settings)}, and bars are 95% confidence "
        caption += "intervals."
        found["curves"] = curves_drawing(result, "threshold", _mark_threshold, caption)
    if len(table) > 1 and table["threshold"].notna().any():
        caption = "Each group's threshold with its 95% confidence interval. Open markers are extrapolated."
        if len(table) > _MOST_TICKS:
            caption += f" At most {_MOST_TICKS} are drawn across."
        found["thresholds"] = Drawing(_thresholds, caption)
    found |= drift_drawings(result, "Estimate") | history_drawings(result)
    return found | population_drawings(result, found.get("population"), ["threshold"])


def group_drawings(result: Result, quantity: str) -> dict[str, Drawing]:
    """The figure ``population``: the conditions' curves, beside the quantity that is read from them."""
    means = means_of(result, quantity)
    if means.empty:
        return {}
    panels, only_first = first_panels(overlaid(means, factor_columns(means)))
    caption = "Points are the means of the participants' observed proportions"
    if "population_curve" in result.tables:
        caption += (
            ". Each curve is that of a participant with the population's mean parameters, with its pointwise "
            "95% confidence band. Where people differ, it is steeper than the mean of their proportions."
        )
    else:
        caption += ", with Student's 95% confidence intervals."
    if result.tables["levels"]["level"].nunique() > _MOST_MEAN_LEVELS:
        caption += f" More than {_MOST_MEAN_LEVELS} levels in a condition are put into {_N_BINS} bins."
    caption += f"{_zero_sentence(result)} The last panel has the population's {quantity}, with its 95% "
    caption += f"confidence interval. {PEOPLE}{only_first}"
    return {"population": Drawing(partial(_population, panels=panels, means=means), caption)}


def _population(canvas: Canvas, result: Result, *, panels: list[Panel], means: pd.DataFrame) -> None:
    person, *factors = result.settings["by"]
    observed = by_key(result.tables["levels"], factors)
    curves = {}
    if "population_curve" in result.tables:
        table = result.tables["population_curve"]
        curves = by_key(table, list(table.columns[: len(factors)]))
    if len(panels) == 1:
        *left, right = canvas.panels(2, height=2.3, width=1 if len(means) > 3 else COLUMN_AND_HALF)
    else:
        *left, right = panel_grid(canvas, len(panels) + 1, most_across=4)

    averages = {key: _mean_proportions(rows, person) for key, rows in observed.items()}
    levels = pd.concat([*averages.values(), *curves.values()])["level"].to_numpy()
    lowest = min(rows["mean"].min() for rows in averages.values())
    for axes, panel in zip(left, panels, strict=True):
        to_axis = _set_axes(axes, result, levels, lowest, narrow=len(panels) > 1)
        axes.set(title=panel.title, ylabel=_response_label(result))
        for series in panel.series:
            rows = averages[series.key]
            x = to_axis(rows["level"].to_numpy())
            if series.key in curves:
                _curve(axes, curves[series.key], series.look["color"])
                axes.plot(x, rows["mean"], linestyle="none", label=series.label, **series.look)
            else:
                points(axes, x, rows[MEAN], joined=True, label=series.label, **series.look)
    draw_conditions(right, result, means)
    canvas.finish()
    canvas.letter_panels()


def _mean_proportions(rows: pd.DataFrame, person: str) -> pd.DataFrame:
    """The mean over participants of one condition's proportions, at each level or in each bin of levels."""
    distinct, codes = np.unique(rows["level"], return_inverse=True)
    n_trials = rows["n_trials"].to_numpy(float)
    bins: Ints = codes
    if len(distinct) > _MOST_MEAN_LEVELS:
        (sizes,) = sums_by(codes, n_trials)
        bins = equal_bins(np.arange(len(distinct), dtype=float), sizes, _N_BINS)[codes]
    totals = rows[["level", "observed"]].mul(n_trials, axis=0).assign(n_trials=n_trials)
    totals = totals.groupby([bins, rows[person].to_numpy()]).sum()
    own = totals[["level", "observed"]].div(totals["n_trials"], axis=0).groupby(level=0)
    return mean_over_people(own["observed"]).assign(level=own["level"].mean())


def curves_drawing(result: Result, column: str, mark: Mark, caption: str) -> Drawing:
    """A panel for each participant. The groups that have a number in ``column`` get their ``mark``."""
    table = result.tables["thresholds"]
    panels, only_first = own_panels(result, table)
    if table[column].isna().any():
        caption += f" Points without a curve are those whose {column} could not be measured."
    draw = partial(_own_curves, panels=panels, column=column, mark=mark)
    return Drawing(draw, caption + _zero_sentence(result) + only_first)


def _own_curves(canvas: Canvas, result: Result, *, panels: list[Panel], column: str, mark: Mark) -> None:
    by = result.settings["by"]
    table = result.tables["levels"]
    observed = by_key(table, by)
    curves = by_key(result.tables["curve"], by)
    is_small = len(panels) > MOST_LARGE_PANELS
    levels = table["level"].to_numpy()
    if not is_small:  # one far extrapolation must not squeeze everyone's data
        levels = np.append(levels, result.tables["thresholds"][column].dropna())

    all_axes = panel_grid(canvas, len(panels))
    for axes, panel in zip(all_axes, panels, strict=True):
        to_axis = _set_axes(axes, result, levels, table["observed"].min(), narrow=len(panels) > 2)
        axes.set_title(panel.title)
        with_trials = [series for series in panel.series if series.key in observed]
        if not with_trials:
            not_measurable(axes)
        for series in with_trials:
            rows = observed[series.key]
            x = to_axis(rows["level"].to_numpy())
            look = series.look
            look.update(label=series.label or None, markersize=2.5 if is_small else 3.5)
            if series.n_series > 1:  # the bars of several conditions would hide each other
                axes.plot(x, rows["observed"], linestyle="none", **look)
            else:
                points(axes, x, rows[["observed", "low", "high"]], **look)
            fit = series.rows.iloc[0]
            if not np.isnan(fit[column]):
                _curve(axes, curves[series.key], look["color"])
                mark(axes, fit, curves[series.key], look["color"])
    label_outer(canvas, all_axes)
    canvas.finish(_response_label(result))


def _set_axes(
    axes: Axes, result: Result, levels: Floats, lowest_share: float, *, narrow: bool
) -> Callable[[Floats], Floats]:
    """Make room for these levels, and for proportions. Gives the function from levels to x values."""
    settings = result.settings
    bottom = max(min(lowest_share - 0.05, 0.4), -0.04) if settings["forced_choice"] else -0.04
    axes.set(xlabel=capitalised(shortened(prose(settings["level"]), 24)), ylim=(bottom, 1.04))
    if not len(levels):
        return np.asarray
    if settings["log"] and levels.max() > 0:
        # A level of zero, which a logarithmic axis cannot show, goes just left of the lowest other.
        leftmost = levels[levels > 0].min() / 1.5
        axes.set_xlim(max(levels.min(), leftmost) / 1.15, levels.max() * 1.15)
        plain_log(axes, "x", narrow=narrow)
        return partial(np.maximum, leftmost)
    margin = 0.06 * (np.ptp(levels) or 1)
    axes.set_xlim(levels.min() - margin, levels.max() + margin)
    axes.locator_params(axis="x", nbins=4 if narrow else 6, steps=[1, 2, 5, 10])
    return np.asarray


def _response_label(result: Result) -> str:
    if result.settings["forced_choice"]:
        return "Proportion correct"
    return f"Proportion “{shortened(str(result.settings['positive']), 12)}”"


def _zero_sentence(result: Result) -> str:
    if result.settings["log"] and (result.tables["levels"]["level"] == 0).any():
        return " Trials of level zero are drawn at the left edge."
    return ""


def _curve(axes: Axes, curve: pd.DataFrame, colour: str) -> None:
    if "low" in curve:  # version 0.2.0 saved no band
        band(axes, curve["level"], curve["low"], curve["high"], colour)
    axes.plot(curve["level"], curve["fitted"], color=colour)


def _mark_threshold(axes: Axes, fit: Any, curve: pd.DataFrame, colour: str) -> None:
    height = np.interp(fit["threshold"], curve["level"], curve["fitted"])
    interval = np.clip([fit["low"], fit["high"]], *axes.get_xlim())
    axes.plot(interval, [height, height], color=colour, linewidth=0.7)
    axes.plot(fit["threshold"], height, "o", color=colour, markerfacecolor="white", markersize=3.5, zorder=3)


def _thresholds(canvas: Canvas, result: Result) -> None:
    """The first group column along the x axis, and one series for each level of the others."""
    across, *others = result.settings["by"]
    table = result.tables["thresholds"]
    ticks = [labels[0] for labels, _ in split_table(table, [across])][:_MOST_TICKS]
    series = by_key(table, others)
    span = _threshold_span(table, log=result.settings["log"])

    (axes,) = canvas.panels(1, most_across=1 if len(table) > 8 else 3, height=2.2)
    for index, (labels, rows) in enumerate(series.items()):
        rows = rows[rows[across].isin(ticks)]
        look = series_look(index)
        shift = 0.6 * dodge(index, len(series)) / len(series)
        x = np.array([ticks.index(label) for label in rows[across]]) + shift
        estimates = rows[["threshold", "low", "high"]].clip(*span)
        points(axes, x, estimates, label=short_name(others, labels), **look)
        extrapolated = rows["threshold"].where(rows["extrapolated"])
        axes.plot(x, extrapolated, linestyle="none", markerfacecolor="white", **look)

    names = [str(tick) for tick in ticks]
    crowded = len(names) * max(map(len, names)) > _MOST_LEVEL_LETTERS
    axes.set_xticks(range(len(names)), [shortened(name, 16) for name in names], rotation=90 if crowded else 0)
    axes.set(xlabel=capitalised(shortened(prose(across))), xlim=category_limits(len(names)), ylim=span)
    if result.settings["log"]:
        plain_log(axes, "y")
    canvas.finish(f"Threshold ({shortened(prose(result.settings['level']), 20)})")


def _threshold_span(table: pd.DataFrame, *, log: bool) -> tuple[float, float]:
    """A range that holds every threshold and a typical interval. Wider intervals are cut off."""
    lowest = table["threshold"].min()
    highest = table["threshold"].max()
    if log:
        return lowest / 2.5, highest * 2.5
    typical_width = np.nan_to_num((table["high"] - table["low"]).median(), posinf=abs(highest))
    margin = max(highest - lowest, typical_width)
    return lowest - margin, highest + margin
