"""The report of ``threshold --curve peak``: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.behaviour.thresholds.page import FIT, LAPSE_PENALTY, scatter_sentences
from idealobserver.behaviour.thresholds.peaks.summary import curve_sentence
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Section, dropped_section, grid, mean_sections, with_intervals
from idealobserver.reporting.sentences import trial_sentences

_PEAK = with_intervals({"Centre": "centre", "Width": "width"})
_PEAK |= {"Peaked response": "peaked_response", "Trials": "n_trials"}
_FLANKS = with_intervals({"σ of the rise": "sigma_rise", "σ of the fall": "sigma_fall", "Lapse": "lapse"})


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    measured = result.tables["thresholds"].dropna(subset="centre").drop(columns="status")
    flanks = measured.rename(columns={"sigma_status": "status"})
    yield from population_sections(result)
    yield Section(
        "Centres and widths",
        "The peaked response is made between two boundaries. The centre is midway between them, and the "
        f"width is their distance. These and each σ are in the units of `{result.settings['level']}`.",
        figures=["curves"],
        grids=[
            grid(result, "Peaks", "thresholds", _PEAK),
            grid(result, "Flanks", "thresholds", _FLANKS, table=flanks),
            grid(result, "Goodness of fit", "thresholds", FIT, table=measured),
        ],
    )
    yield from mean_sections(result, {}, "Of")
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    table = result.tables["thresholds"]
    yield from trial_sentences(result, int(table["n_trials"].sum()))
    yield curve_sentence(table, result.settings)
    lapses = f"on the lapse rate {LAPSE_PENALTY} and " if result.settings["lapse"] == "fit" else ""
    yield (
        f"We maximised its likelihood, with a weak penalty {lapses}on flanks too steep for the levels' "
        "spacing. The centre is the mean of the two functions' midpoints, and the width is their distance, "
        "each with a 95% profile-likelihood interval."
    )
    yield from scatter_sentences(result)
    yield from population_sentences(
        result, "widths and σ on a log scale, and any fitted lapses on a logit scale"
    )
