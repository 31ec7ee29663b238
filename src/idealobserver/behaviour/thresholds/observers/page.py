"""The sections of the report of `observer_threshold` and `dots.threshold`."""

from idealobserver.behaviour.thresholds.page import THRESHOLDS
from idealobserver.core.result import Result
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid

_EFFICIENCY: Columns = {
    "Threshold": "threshold",
    "Model's threshold": "reference_threshold",
    "Efficiency": "efficiency",
    **INTERVAL,
}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables = result.tables
    thresholds = grid(
        "Thresholds",
        "thresholds",
        tables["thresholds"],
        {**THRESHOLDS, "Exact": "exact"},
        result.settings["by"],
    )
    text = "A threshold is exact, or comes from simulated trials."
    found = [Section("Thresholds", text, ["thresholds", "accuracy"], [thresholds])]
    if "efficiency" in tables:
        leads = list(tables["efficiency"].loc[:, :"threshold"].columns[:-1])
        text = "The square of the model's threshold over the recorded one. The stimuli must have been alike."
        efficiency = grid("Efficiency", "efficiency", tables["efficiency"], _EFFICIENCY, leads)
        found.append(Section("Efficiency", text, [], [efficiency]))
    return found
