"""The causal model's figure: bias against conflict, with each model's curve."""

from functools import partial

import pandas as pd

from idealobserver.behaviour.population.figures import mean_over_people, population_drawings
from idealobserver.core.result import Result
from idealobserver.cues.inferring.summary import MODEL_NAMES
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import count_groups, drawn_groups, first_groups, points, series_look

_SHOWN = {
    "pointing": "The mean report less the judged cue, without likely lapses, against the other cue less it",
    "choice": "The shift of the judged cue that would alone give the same share of positive responses, "
    "against the other cue less the judged one",
    "same": "The share of judgements of one cause, against the second cue less the first",
}
_LINES = ("-", "--", ":")
_MOST_WIDE_PANELS = 9


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers, the main one first."""
    found = {}
    if "bias" in result.tables:
        settings = result.settings
        table = result.tables["bias"]
        by = list(settings["by"])
        if table["judged"].nunique() > 1:
            by.append("judged")
        shown = f"{_SHOWN[settings['task']]}. Lines are the fitted models on the same trials."
        caption = f"{shown} Bars are 95% intervals.{first_groups(count_groups(table, by))}"
        found["bias"] = Drawing(partial(_bias, table, by), caption)
        if "population" in result.tables:
            caption = f"{shown} All are means over participants, and bars are their 95% intervals."
            means = Drawing(partial(_bias, _over_participants(table, by[1:]), by[1:]), caption)
            found = {"bias": means, "bias_each": found["bias"]}
    return found | population_drawings(result)


def _over_participants(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    columns = ["observed", *(name for name in MODEL_NAMES if name in table)]
    cells = table.dropna(subset=columns).groupby([*by, "conflict"])
    limits = mean_over_people(cells["observed"])[["low", "high"]]
    return cells[columns].mean().join(limits).reset_index()


def _bias(table: pd.DataFrame, by: list[str], canvas: Canvas, result: Result) -> None:
    groups = drawn_groups(table, by)
    is_few = len(groups) <= _MOST_WIDE_PANELS
    panels = canvas.panels(
        len(groups), most_across=3 if is_few else 4, height=2.0 if is_few else 1.4, same_y=True
    )
    is_same = result.settings["task"] == "same"
    models = [name for name in MODEL_NAMES if name in table]
    for axes, (title, rows) in zip(panels, groups, strict=True):
        for index, name in enumerate(models):
            colour = series_look(index)["color"]
            axes.plot(rows["conflict"], rows[name], _LINES[index], color=colour, label=MODEL_NAMES[name])
        observed = rows[["observed", "low", "high"]]
        points(axes, rows["conflict"].to_numpy(), observed, color="black", markersize=3, label="observed")
        axes.set(title=title, xlabel="Conflict (cue units)")
    canvas.finish("Share of “one cause”" if is_same else "Bias (cue units)")
