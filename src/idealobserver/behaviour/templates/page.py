"""The sections of the report of `template`."""

from idealobserver.core.result import Result
from idealobserver.reporting.parts import (
    INTERVAL,
    Columns,
    Section,
    dropped_section,
    grid,
    group_section,
    internal_noise_section,
)

_TESTS: Columns = {
    "Map": "map",
    "Blur": "scale",
    "Peak z": "peak_z",
    "p, corrected": "p",
    "Reliable alone": "n_significant",
    "p, best cluster": "cluster_p",
    "In reliable clusters": "n_in_clusters",
    "p, for the population": "population_p",
}
_CLUSTERS: Columns = {
    "Map": "map",
    "Size": "n_pixels",
    "Peak z": "peak_z",
    "Peak at (from 0)": "peak_at",
    "p, corrected": "p_cluster",
}
_FIT: Columns = {
    "Trials": "n_trials",
    "Noise": "noise",
    "Checks": "checks",
    "Bias": "bias",
    **{f"Prior's blur, axis {axis}": f"blur_{axis}" for axis in range(3)},
}
_EFFICIENCY: Columns = {"Measure": "measure", "Efficiency": "efficiency", **INTERVAL}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    tables, settings, by = result.tables, result.settings, result.settings["by"]
    lead, pooled = ("group_", " Pooled tests speak of these observers alone.") if by else ("", "")
    each_tests = [grid("Tests", "tests", tables["tests"], _TESTS, by)] if by else []
    found = [
        Section(
            "What the observer used",
            f"Positive values favour the response `{settings['positive']}`. z is blurred, so a "
            "reliable pixel marks its neighbourhood, and a reliable cluster says only that some part "
            f"of it was used.{pooled}",
            ["template", "difference"],
            [
                grid("Tests", f"{lead}tests", tables[f"{lead}tests"], _TESTS, []),
                grid("Clusters", f"{lead}clusters", tables[f"{lead}clusters"], _CLUSTERS, []),
            ],
        ),
        Section(
            "Each group" if by else "The fit",
            "Each is analysed as it would be alone."
            if by
            else "How the noise was read, and what prior the responses chose.",
            ["groups"],
            [*each_tests, grid("Fits", "fit", tables["fit"], _FIT, by)],
        ),
    ]
    if "efficiency" in tables:
        text = (
            "Absolute efficiency counts every loss of a linear observer. Sampling efficiency counts only "
            "the loss from the template's shape, so the gap between them is due to internal noise."
        )
        efficiency = grid("Efficiencies", "efficiency", tables["efficiency"], _EFFICIENCY, by)
        found.append(Section("How efficiently", text, [], [efficiency]))
    if "internal_noise" in tables:
        found.append(internal_noise_section(tables["internal_noise"], by))
    if "group" in tables:
        found.append(group_section(tables["group"], by, {"efficiency": "Efficiency"}, "Measure"))
    return [*found, dropped_section(tables["dropped"], by)]
