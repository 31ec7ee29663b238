"""The figures of `fuse`."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from idealobserver.behaviour.figures import drift_drawings, history_drawings
from idealobserver.behaviour.population.figures import (
    MEAN,
    PEOPLE,
    ROOM,
    draw_features,
    mean_over_people,
    means_of,
    people_of,
    population_drawings,
    small_points,
)
from idealobserver.behaviour.population.summary import factor_columns
from idealobserver.core.group_tables import split_table
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import COLUMN_AND_HALF, Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.overlay import (
    Panel,
    by_key,
    coloured_conditions,
    first_panels,
    label_outer,
    overlaid,
    own_panels,
    panel_grid,
)
from idealobserver.reporting.style import (
    GREY,
    label_categories,
    not_measurable,
    plain_log,
    points,
    prose,
    series_look,
    short_name,
    shortened,
)

_CUE = "weight of"  # the column that names a series' cue, as the legend words it
_CONFLICT_ROOM = 0.06  # of the x axis, over which the series at one conflict are spread
_WEIGHT_MARGIN = 0.08
_OFF_THE_PAGE = 1e6  # times the estimate: where an interval without an upper end is drawn to


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    tables = result.tables
    found = {}
    if len(means_of(result, "predicted_sigma")) and len(means_of(result, "combined_sigma")):
        caption = (
            "Observed against predicted: the weight (first panel) and σ with the cues combined (second). "
            "Optimal fusion lies on the line. Large markers are the population's means, with 95% confidence "
            f"intervals. {PEOPLE}"
        )
        found["population"] = Drawing(_population, caption)
    if tables["fusion"]["sigma_difference"].notna().any():
        caption = "Observed against predicted. Optimal fusion lies on the line."
        if result.settings["by"]:
            caption += " Each point is one group's own fit."
        found["fusion"] = Drawing(_fusion, f"{caption} Bars are 95% confidence intervals.")
    if tables["conditions"]["sigma"].notna().any():
        found["sigmas"] = _sigma_drawing(result)
    if tables["conflict"]["weight"].notna().any():
        found["conflict"] = _conflict_drawing(result)
    found |= drift_drawings(result, "Bias or weight") | history_drawings(result)
    main = found.get("population")
    return found | population_drawings(result, main, ["observed_weight", "sigma"] if main else [])


def _with_series(result: Result, name: str) -> pd.DataFrame:
    """A table of weights with each row's series. Of two cues the last is enough, as the weights sum to 1."""
    table = result.tables[name]
    cues = result.settings["cues"]
    if len(cues) == 2:
        return table.loc[table["cue"].eq(cues[1])].assign(series=shortened(cues[1], 20))
    series = table["cue"]
    if result.tables["fusion"]["combination"].nunique() > 1:
        series = series + " in " + table["combination"]
    return table.assign(series=series.map(shortened))


def _weight_label(result: Result) -> str:
    cues = result.settings["cues"]
    return f"weight of {shortened(prose(cues[1]), 20)}" if len(cues) == 2 else "weight"


def _weight_span(weights: "pd.Series[float]") -> tuple[float, float]:
    """From 0 to 1, and further if weights lie beyond."""
    measured = weights.dropna()
    return min([0, *measured]) - _WEIGHT_MARGIN, max([1, *measured]) + _WEIGHT_MARGIN


def _population(canvas: Canvas, result: Result) -> None:
    left, right = canvas.panels(2, height=2.45, width=COLUMN_AND_HALF)
    cues = result.settings["cues"]
    table = result.tables["population"]
    if len(cues) == 2:  # the last is enough, as the weights sum to 1
        table = table[table["feature"] != cues[0]]

    weights = _means_against_predicted(left, result, table, "predicted_weight", "observed_weight")
    if weights.empty:
        not_measurable(left)
    left.set(xlabel=f"Predicted {_weight_label(result)}", ylabel=f"Observed {_weight_label(result)}")
    _identity_line(left, _weight_span(weights))

    sigmas = _means_against_predicted(right, result, table, "predicted_sigma", "combined_sigma")
    right.set(xlabel="Predicted σ (cue units)", ylabel="Observed σ (cue units)")
    if len(sigmas):
        _identity_line(right, (sigmas.min() / 1.4, sigmas.max() * 1.4))
        plain_log(right, "xy")
    canvas.finish()
    canvas.letter_panels()


def _means_against_predicted(
    axes: Axes, result: Result, table: pd.DataFrame, x: str, y: str
) -> "pd.Series[float]":
    """Two quantities of the table ``population``, with people behind them. Gives the values to keep in view.

    A series is a condition. With more than two cues, it is a cue or a set of them in a condition.
    """
    factors = factor_columns(table)
    predicted, observed = (by_key(table[table["quantity"] == name], [*factors, "feature"]) for name in (x, y))
    has_two_cues = len(result.settings["cues"]) == 2
    conditions = [key for key, _ in split_table(table, factors)]
    # Cues and sets of cues are in different panels, and must not share their colours.
    features = table.loc[table["quantity"].isin(["observed_weight", "combined_sigma"]), "feature"].unique()
    values = []
    for key in (key for key in observed if key in predicted):
        *condition, feature = key
        number = conditions.index(tuple(condition))
        label = short_name(factors, condition)
        if not has_two_cues:
            number += len(conditions) * features.tolist().index(feature)
            label = ", ".join(filter(None, [shortened(feature), label]))
        pair = {x: predicted[key], y: observed[key]}
        people = pd.DataFrame(
            {name: people_of(result, rows).set_index("person")["estimate"] for name, rows in pair.items()}
        )
        small_points(axes, people[x], people[y], series_look(number)["color"])
        means = {
            f"{name}{suffix}": rows[column].to_numpy()
            for name, rows in pair.items()
            for suffix, column in zip(("", "_low", "_high"), MEAN, strict=True)
        }
        _crosses(axes, pd.DataFrame(means), x, y, number, label or None)
        values += [*people.to_numpy().ravel(), *means[x], *means[y]]
    return pd.Series(values, dtype=float).dropna()


def _fusion(canvas: Canvas, result: Result) -> None:
    left, right = canvas.panels(2, height=2.45, width=COLUMN_AND_HALF)
    _weights_against_predicted(left, result)
    canvas.finish(f"Observed {_weight_label(result)}")
    _sigmas_against_predicted(right, result)  # after `finish`, since it has a y label of its own
    canvas.letter_panels()


def _weights_against_predicted(axes: Axes, result: Result) -> None:
    """Colours tell conditions apart where there are two cues, and otherwise cues."""
    conditions = coloured_conditions(result, result.tables["fusion"])
    table = _with_series(result, "fusion")
    if len(result.settings["cues"]) == 2:
        for index, (labels, rows) in enumerate(split_table(table, conditions)):
            label = short_name(conditions, labels)
            _crosses(axes, table.iloc[rows], "predicted_weight", "observed_weight", index, label)
    else:
        series = table["series"].unique().tolist()
        for (label,), rows in split_table(table, ["series"]):
            _crosses(
                axes, table.iloc[rows], "predicted_weight", "observed_weight", series.index(label), label
            )
    observed = table.loc[table["weight_difference"].notna(), "observed_weight"]
    if observed.empty:
        not_measurable(axes)
    axes.set_xlabel(f"Predicted {_weight_label(result)}")
    _identity_line(axes, _weight_span(observed))


def _sigmas_against_predicted(axes: Axes, result: Result) -> None:
    by = result.settings["by"]
    table = result.tables["fusion"].drop_duplicates([*by, "combination"])
    if len(result.settings["cues"]) == 2:
        for index, (_, rows) in enumerate(split_table(table, coloured_conditions(result, table))):
            _crosses(axes, table.iloc[rows], "predicted_sigma", "combined_sigma", index)
    else:
        _crosses(axes, table, "predicted_sigma", "combined_sigma", None)
    sigmas = table.loc[table["sigma_difference"].notna(), ["predicted_sigma", "combined_sigma"]].to_numpy()
    axes.set(xlabel="Predicted σ (cue units)", ylabel="Observed σ (cue units)")
    _identity_line(axes, (sigmas.min() / 1.6, sigmas.max() * 1.6))
    plain_log(axes, "xy")


def _identity_line(axes: Axes, span: tuple[float, float]) -> None:
    axes.set(xlim=span, ylim=span, box_aspect=1)
    axes.plot(span, span, color=GREY, linewidth=0.6, zorder=0)


def _crosses(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, series: int | None, label: str | None = None
) -> None:
    """Points with a confidence interval along each axis, in a series' colour or else in grey."""
    rows = rows.dropna(subset=[x, y])
    look: dict[str, Any] = {"color": GREY, "marker": "o"} if series is None else series_look(series)
    bars: dict[str, Any] = {"color": look["color"], "linewidth": 0.8, "alpha": 0.3 if len(rows) > 3 else 1}

    def ends(name: str) -> tuple[Any, Any]:
        return rows[f"{name}_low"], rows[f"{name}_high"].clip(upper=_OFF_THE_PAGE * (1 + rows[name].abs()))

    axes.hlines(rows[y], *ends(x), **bars)
    axes.vlines(rows[x], *ends(y), **bars)
    axes.plot(rows[x], rows[y], linestyle="none", label=label, **look)


def _sigma_drawing(result: Result) -> Drawing:
    caption = "σ with each cue alone and in combination, with 95% confidence intervals."
    of_population = len(means_of(result, "sigma")) > 0
    if of_population:
        table = result.tables["population"]
        means = table[table["quantity"].isin(["sigma", "combined_sigma"])]
        panels, only_first = first_panels(overlaid(means, factor_columns(means)))
        caption += f" Large markers are the population's geometric means. {PEOPLE}"
    else:
        panels, only_first = own_panels(result, result.tables["conditions"])
    return Drawing(partial(_sigmas, panels=panels, of_population=of_population), caption + only_first)


def _sigmas(canvas: Canvas, result: Result, *, panels: list[Panel], of_population: bool) -> None:
    table = result.tables["conditions"]
    cue_sets = table["cues"].unique().tolist()
    ticks = [prose(cues).replace(" + ", "\n+ ") for cues in cue_sets]
    bottom = table["sigma"].min() / 2
    top = table["sigma"].max() * 2
    all_axes = panel_grid(canvas, len(panels), most_across=4 if len(cue_sets) < 5 else 2)
    for axes, panel in zip(all_axes, panels, strict=True):
        label_categories(axes, ticks, "Cues shown")
        axes.set(title=panel.title, ylim=(bottom, top))
        plain_log(axes, "y")
        if of_population:
            draw_features(axes, result, panel, cue_sets)
            continue
        for series in panel.series:
            x = pd.Index(cue_sets).get_indexer(pd.Index(series.rows["cues"])) + ROOM * series.shift
            estimates = series.rows[["sigma", "sigma_low", "sigma_high"]].clip(upper=top)
            points(axes, x, estimates, label=series.label or None, **series.look)
    label_outer(canvas, all_axes)
    canvas.finish("σ (cue units)")


def _conflict_drawing(result: Result) -> Drawing:
    """Of more than two cues, each is a series of its own."""
    by = result.settings["by"]
    table = _with_series(result, "conflict").rename(columns={"series": _CUE})
    cue = [_CUE] if table[_CUE].nunique() > 1 else []
    caption = "The observed weight at each size of conflict"
    of_population = "population" in result.tables
    if of_population:
        panels, only_first = first_panels(overlaid(table, [*by[1:], *cue]))
        caption += (
            ": the mean of the participants' own weights, where those could be measured, with Student's 95% "
            "confidence interval. Small points are the participants."
        )
    else:
        panels, only_first = own_panels(result, table, [*by, *cue])
        caption += ", with its 95% confidence interval. Dashed lines are the predicted weights."
    return Drawing(partial(_conflict, panels=panels, of_population=of_population), caption + only_first)


def _conflict(canvas: Canvas, result: Result, *, panels: list[Panel], of_population: bool) -> None:
    by = result.settings["by"]
    table = _with_series(result, "conflict")
    predicted = by_key(_with_series(result, "fusion"), [*by, "series"])
    widest = table["conflict"].max()
    all_axes = panel_grid(canvas, len(panels), most_across=4)
    for axes, panel in zip(all_axes, panels, strict=True):
        for series in panel.series:
            rows = series.rows
            shift = _CONFLICT_ROOM * widest * series.shift
            if of_population:
                small_points(axes, rows["conflict"] + shift, rows["weight"], series.look["color"])
                sizes, estimates = _mean_by_conflict(rows, by[0])
            else:
                sizes = rows["conflict"]
                estimates = rows[["weight", "low", "high"]]
                own = predicted[*series.key[: len(by)], rows[_CUE].iloc[0]]
                height = own["predicted_weight"].iloc[0]
                axes.axhline(height, color=series.look["color"], linestyle="--", linewidth=0.7)
            x = sizes.to_numpy() + shift
            points(axes, x, estimates, joined=True, label=series.label or None, **series.look)
        axes.set(title=panel.title, xlabel="Conflict (cue units)")
        axes.set(xlim=(0, 1.08 * widest), ylim=_weight_span(table["weight"]))
    label_outer(canvas, all_axes)
    canvas.finish(f"Observed {_weight_label(result)}")


def _mean_by_conflict(rows: pd.DataFrame, person: str) -> tuple["pd.Series[float]", pd.DataFrame]:
    """The sizes of conflict, and the mean weight at each."""
    people = rows.groupby(person)
    # Where people have their own sizes of conflict, the mean joins the first of each, and so on.
    same_sizes = rows["conflict"].nunique() <= people.size().max()
    sizes = rows.groupby(rows["conflict"] if same_sizes else people.cumcount())
    return sizes["conflict"].mean(), mean_over_people(sizes["weight"])
