"""The figure that sets what a region holds beside its link to the response."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from idealobserver.core.group_tables import group_name
from idealobserver.core.result import Result
from idealobserver.fmri.links.pairing import beside_accuracy
from idealobserver.fmri.subject_figures import draw_subjects
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, ORANGE, SIGNIFICANT, shortened

_MOST_ROWS = 40


def link_drawings(result: Result) -> dict[str, Drawing]:
    """The figure ``behaviour``, if any link has a weight."""
    table = result.tables.get("group_behaviour", result.tables.get("behaviour"))
    if table is None or table["weight"].isna().all():
        return {}
    caption = (
        "Left: what the held-out evidence says about the state, with grey ticks at chance. Right: its "
        "weight on the response among trials of one state, filled where the corrected p is at most 0.05. "
        "Bars are 95% confidence intervals."
    )
    if "group_behaviour" in result.tables:
        caption += " Values are means over subjects, and each grey point is one subject."
    if table["weight"].count() > _MOST_ROWS:
        caption += f" The {_MOST_ROWS} links with the least p are drawn."
    return {"behaviour": Drawing(_links, caption)}


def _links(canvas: Canvas, result: Result) -> None:
    name = "group_behaviour" if "group_behaviour" in result.tables else "behaviour"
    table = (
        beside_accuracy(result, name).dropna(subset="weight").sort_values("p").head(_MOST_ROWS).sort_index()
    )
    columns = [each for each in ("region", "task") if each in table]
    names = [
        shortened(", ".join(filter(None, [group_name(columns, row[columns].tolist()), row["contrast"]])), 36)
        for _, row in table.iterrows()
    ]
    y = np.arange(len(table))
    state, response = canvas.panels(2, height=0.5 + 0.24 * len(table), same_y=True)

    state.hlines(y, table["state_low"], table["state_high"], color=BLUE)
    if "mean_error" in table:
        state.plot(table["mean_error"], y, "o", color=BLUE, markersize=4)
        state.plot(table["chance_error"], y, "|", color=GREY, markersize=7)
        state.set(xlabel="Mean absolute error", xlim=(0, None))
    else:
        state.plot(table["balanced_accuracy"], y, "o", color=BLUE, markersize=4)
        state.plot(table["chance"], y, "|", color=GREY, markersize=7)
        state.set(xlabel="Balanced accuracy", xlim=(0, 1.02))
        state.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if name == "group_behaviour":
        measure = "mean_error" if "mean_error" in table else "balanced_accuracy"
        draw_subjects(state, table, result.tables["accuracy"], measure)
    state.set_yticks(y, names)
    state.set(title="About the state", ylim=(len(table) - 0.3, -0.7))

    faces = np.where(table["p_corrected"] <= SIGNIFICANT, ORANGE, "white")
    response.axvline(0, color=GREY, linewidth=0.8)
    if name == "group_behaviour":
        draw_subjects(response, table, result.tables["behaviour"], "weight")
    response.hlines(y, table["low"], table["high"], color=ORANGE)
    response.scatter(table["weight"], y, s=16, facecolors=faces, edgecolors=ORANGE, zorder=3)
    response.set(title="On the response", xlabel="Weight (per SD of the evidence)")
    response.tick_params(labelleft=False)
