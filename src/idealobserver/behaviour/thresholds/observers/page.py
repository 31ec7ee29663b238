"""The report of `observer_threshold` and `dots.threshold`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.thresholds.page import THRESHOLDS
from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid
from idealobserver.reporting.sentences import software

_EFFICIENCY: Columns = {
    "Threshold": "threshold",
    "Model's threshold": "reference_threshold",
    "Threshold ratio": "threshold_ratio",
    "Its interval": ("threshold_ratio_low", "threshold_ratio_high"),
    "Efficiency": "efficiency",
    **INTERVAL,
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "Thresholds",
        "A threshold is exact, or comes from simulated trials.",
        figures=["thresholds", "accuracy"],
        grids=[grid(result, "Thresholds", "thresholds", {**THRESHOLDS, "Exact": "exact", "Ideal": "ideal"})],
    )
    if "efficiency" in result.tables:
        columns = list(result.tables["efficiency"].columns)
        group_columns = columns[: columns.index("threshold")]
        yield Section(
            "Efficiency",
            "The ratio is the recorded threshold over the model's. Only against an ideal observer is its "
            "inverse square an efficiency. The stimuli must have been alike.",
            grids=[grid(result, "Efficiency", "efficiency", _EFFICIENCY, by=group_columns)],
        )


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    table = result.tables["thresholds"]
    observers = listing(table["observer"].unique()) if "observer" in table else settings["observer"]
    yield (
        f"With {software(result)} we found the {settings['level']} at which {observers} reached an "
        f"accuracy of {settings['criterion']:g}."
    )
    yield from settings.get("descriptions", [])
    if table["exact"].any():
        yield "Exact thresholds solve for the observer's computed accuracy, in which ties count half."
    if not table["exact"].all():
        yield (
            f"Simulated thresholds rest on up to {table['n_trials'].max():,} trials each, placed "
            "adaptively. A straight line was fitted to the accuracy near the criterion, and gave a 95% "
            "confidence interval by Fieller's method."
        )
    compared = result.tables.get("efficiency")
    if compared is None:
        return
    if "threshold_ratio" in compared:
        yield "The threshold ratio is the recorded threshold over the model's."
    if compared["efficiency"].notna().any():
        yield "Efficiency is the squared ratio of the ideal observer's threshold to the recorded one."
