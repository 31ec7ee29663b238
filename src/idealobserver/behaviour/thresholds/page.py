"""The sections of the report of `threshold`."""

from idealobserver.core.result import Result
from idealobserver.reporting.parts import (
    INTERVAL,
    MEANS,
    Columns,
    Section,
    dropped_section,
    grid,
    group_section,
    with_intervals,
)

THRESHOLDS: Columns = {"Threshold": "threshold", **INTERVAL, "Trials": "n_trials"}
_SHAPE = with_intervals(Slope="slope", JND="jnd", Lapse="lapse", Guess="guess")
_FIT: Columns = {
    "Log-likelihood": "log_likelihood",
    "χ²": "goodness_chi2",
    "p": "goodness_p",
    "Dispersion": "dispersion",
}
_DIFFERENCES: Columns = {
    "Condition": "compared",
    "Compared with": "compared_with",
    **with_intervals(Difference="difference", Ratio="ratio"),
    "p, corrected": "p_corrected",
}
_DETECTION: Columns = {
    "Level": "level",
    **with_intervals(**{"d′": "d_prime", "Criterion": "criterion"}),
    "Rate of 0 or 1": "corrected",
}
_WORDS = {"threshold": "Threshold", "slope": "Slope", "difference": "Difference"}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables, settings, by = result.tables, result.settings, result.settings["by"]
    table, unit = tables["thresholds"], "natural log unit" if settings["log"] else "unit"
    pse = {} if settings["criterion"] == 0.5 else with_intervals(PSE="pse")
    shapes = (
        table[table["threshold"].notna()].drop(columns="status").rename(columns={"slope_status": "status"})
    )
    found = [
        Section(
            "Thresholds",
            f"Thresholds are in the units of `{settings['level']}`.",
            ["curves", "thresholds"],
            [grid("Thresholds", "thresholds", table, {**THRESHOLDS, **pse}, by)],
        ),
        Section(
            "The curves",
            f"The slope is that of the curve's argument, per {unit} of the level. A small p means that the "
            "responses scatter about the curve more than chance allows, and a dispersion above 1 that the "
            "intervals were widened for it.",
            [],
            [
                grid("Parameters", "thresholds", shapes, _SHAPE, by),
                grid("Goodness of fit", "thresholds", shapes.drop(columns="status"), _FIT, by),
            ],
        ),
    ]
    if "detection" in tables:
        text = "Each level against the trials of level zero. A rate of 0 or 1 is moved by half a trial."
        detection = grid("d′ and criterion", "detection", tables["detection"], _DETECTION, by)
        found.append(Section("Detection", text, [], [detection]))
    if "differences" in tables:
        grids = [grid("Differences", "differences", tables["differences"], _DIFFERENCES, by[:-1])]
        if "group_differences" in tables:
            title, means = f"Mean differences over {by[0]}", tables["group_differences"]
            columns: Columns = {"Conditions": "feature", **MEANS}
            grids.insert(0, grid(title, "group_differences", means, columns, by[:-1]))
        text = f"Each pair of levels of `{by[-1]}`. The p-values are corrected over those pairs."
        found.append(Section("Differences between conditions", text, [], grids))
    if by:
        found.append(group_section(tables["group"], by, _WORDS, "Of"))
    return [*found, dropped_section(tables["dropped"], by)]
