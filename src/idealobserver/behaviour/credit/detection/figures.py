"""The figure of the ROC."""

from idealobserver.behaviour.credit.detection.summary import roc_columns
from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, count_groups, drawn_groups, first_groups

_MOST_LARGE_PANELS = 6
_LIMITS = (-0.03, 1.03)


def drawings(result: Result) -> dict[str, Drawing]:
    """Those of a result without features."""
    return roc_drawings(result) | population_drawings(result)


def roc_drawings(result: Result) -> dict[str, Drawing]:
    """The figure ``roc``, if there are points to draw."""
    roc = result.tables.get("roc")
    if roc is None or roc.empty:
        return {}
    first, second = result.settings["roc_states"]
    caption = (
        f"The receiver operating characteristic (ROC). Each point has the shares of `{second}` (hits) and of "
        f"`{first}` (false alarms) that were rated beyond one criterion, and the curve is the fitted model's."
    )
    return {
        "roc": Drawing(_roc, caption + first_groups(count_groups(roc, roc_columns(roc, result.settings))))
    }


def _roc(canvas: Canvas, result: Result) -> None:
    roc = result.tables["roc"]
    groups = drawn_groups(roc, roc_columns(roc, result.settings))
    if len(groups) > _MOST_LARGE_PANELS:
        panels = canvas.panels(len(groups), most_across=4, height=1.9, same_y=True)
    else:
        panels = canvas.panels(len(groups), height=2.4 if groups[1:] else 3.2, same_y=True)
    for axes, (name, rows) in zip(panels, groups, strict=True):
        axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.5)
        for kind, marks, colour in (("fitted", "-", GREY), ("observed", "o", BLUE)):
            own = rows[rows["kind"] == kind]
            axes.plot(own["false_alarm_rate"], own["hit_rate"], marks, color=colour, label=kind.capitalize())
        if not (rows["kind"] == "fitted").any():
            axes.text(0.97, 0.03, "no fit", ha="right", color=GREY)
        axes.set(title=name, xlabel="False-alarm rate", xlim=_LIMITS, ylim=_LIMITS, box_aspect=1)
    canvas.finish("Hit rate")
