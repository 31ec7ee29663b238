"""The report of `threshold`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.page import (
    dependence_sentence,
    design_sections,
    design_sentences,
    drift_sections,
    drift_sentences,
)
from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.behaviour.thresholds.checks import PEAKED
from idealobserver.behaviour.thresholds.summary import curve_text, order_matters
from idealobserver.core.result import Result
from idealobserver.core.wording import counted
from idealobserver.reporting.parts import (
    INTERVAL,
    MEANS,
    Columns,
    Section,
    dropped_section,
    grid,
    mean_sections,
    with_intervals,
)
from idealobserver.reporting.sentences import trial_sentences

THRESHOLDS: Columns = {"Threshold": "threshold", **INTERVAL, "Trials": "n_trials"}
LAPSE_PENALTY = "(10 λ, with λ at most 0.2)"
_SHAPE = with_intervals({"Slope": "slope", "JND": "jnd", "Lapse": "lapse", "Guess": "guess"})
_ENDS = with_intervals({"Floor": "floor", "Ceiling": "ceiling"})
FIT: Columns = {
    "Log-likelihood": "log_likelihood",
    "χ²": "goodness_chi2",
    "p": "goodness_p",
    "Dispersion": "dispersion",
    "Design effect": "design_effect",
}
_DIFFERENCES: Columns = {
    "Condition": "compared",
    "Compared with": "compared_with",
    **with_intervals({"Difference": "in_levels", "Ratio": "ratio"}),
    "p, corrected": "p_corrected",
}
_DETECTION: Columns = {
    "Level": "level",
    **with_intervals({"d′": "d_prime", "Criterion": "criterion"}),
    "Rate of 0 or 1": "corrected",
}
_WORDS = {"threshold": "Threshold", "slope": "Slope", "difference": "Difference"}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    settings = result.settings
    yield from population_sections(result)
    columns = THRESHOLDS
    if settings["criterion"] != 0.5:  # at 0.5 the threshold is the PSE
        columns = columns | with_intervals({"PSE": "pse"})
    yield Section(
        "Thresholds",
        f"Thresholds are in the units of `{settings['level']}`.",
        figures=["curves", "thresholds"],
        grids=[grid(result, "Thresholds", "thresholds", columns)],
    )
    yield _curves_section(result)
    if "detection" in result.tables:
        yield Section(
            "Detection",
            "Each level against the trials of level zero. A rate of 0 or 1 is moved by half a trial.",
            grids=[grid(result, "d′ and criterion", "detection", _DETECTION)],
        )
    if "differences" in result.tables:
        yield _differences_section(result)
    yield from design_sections(result)
    yield from drift_sections(result)
    yield from mean_sections(result, _WORDS, "Of")
    yield dropped_section(result)


def _curves_section(result: Result) -> Section:
    table = result.tables["thresholds"]
    measured = table[table["threshold"].notna()].drop(columns="status")
    shapes = measured.rename(columns={"slope_status": "status"})
    ends = _ENDS if result.settings["chance"] is None else {}  # or they would repeat the two rates
    unit = "natural log unit" if result.settings["log"] else "unit"
    return Section(
        "The curves",
        f"The slope is that of the curve's argument, per {unit} of the level. A small p means that the "
        "responses scatter about the curve more than chance allows, and a dispersion above 1 that the "
        "intervals were widened for it. A design effect above 1 is the threshold's variance over that of "
        "independent trials.",
        grids=[
            grid(result, "Parameters", "thresholds", _SHAPE | ends, table=shapes),
            grid(result, "Goodness of fit", "thresholds", FIT, table=measured),
        ],
    )


def _differences_section(result: Result) -> Section:
    others = [name for name in result.settings["by"] if name in result.tables["differences"]]
    (compared,) = set(result.settings["by"]) - set(others)
    grids = []
    if "group_differences" in result.tables:
        title = f"Mean differences over {others[0]}"
        grids.append(grid(result, title, "group_differences", {"Conditions": "feature", **MEANS}, by=others))
    # A column's name sets its format. A `difference` gets three decimals, which small contrasts lie below.
    renamed = {f"difference{end}": f"in_levels{end}" for end in ("", "_low", "_high")}
    table = result.tables["differences"].rename(columns=renamed)
    grids.append(grid(result, "Differences", "differences", _DIFFERENCES, table=table, by=others))
    text = f"Each pair of levels of `{compared}`. The p-values are corrected over those pairs."
    return Section("Differences between conditions", text, grids=grids)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    table = result.tables["thresholds"]
    yield from trial_sentences(result, int(table["n_trials"].sum()))
    outcome = "a correct response" if settings["forced_choice"] else f"the response `{settings['positive']}`"
    yield f"The probability of {outcome} was {curve_text(settings)}."
    lapses = ""
    if settings["lapse"] == "fit":
        two_ends = settings["chance"] is None and "floor" in table
        rates = "the lapses at each end" if two_ends else "the lapse rate"
        lapses = f"on {rates} {LAPSE_PENALTY} and "
    yield (
        f"We maximised its likelihood, with a weak penalty {lapses}on slopes too steep for the levels' "
        "spacing."
    )
    if "adaptive" in table and table["adaptive"].any():
        yield (
            f"For {counted(int(table['adaptive'].sum()), 'curve')} the levels followed the responses, which "
            "makes a fit too steep. There the slope had a log-normal prior instead (SD 0.75), centred on a "
            "rise from 5% to 95% twice as wide as the tested range."
        )
    if n_peaked := int(table["status"].str.startswith(PEAKED).sum()):
        yield (
            f"We left out {counted(n_peaked, 'curve')} whose responses rose and fell again, or fell and "
            "rose, as judged by isotonic regression."
        )
    yield from design_sentences(result)
    if settings["criterion"] == "midpoint":
        height = "midway between its asymptotes"
    else:
        height = f"at {settings['criterion']:g}, lapses included"
    yield (
        f"The threshold is the level at which the curve was {height}, with a 95% profile-likelihood interval."
    )
    yield from scatter_sentences(result)
    if "differences" in result.tables:
        yield "Intervals on differences combine those of both thresholds, and p-values are Holm-corrected."
    if "drift" in result.tables:
        with_slope = (result.tables["drift"]["term"] == "slope").any()
        walking = "the curve's position and, where the trials could follow it, its slope"
        yield from drift_sentences(result, walking if with_slope else "the curves' positions")
    scaled = "thresholds and slopes" if settings["log"] else "slopes"
    yield from population_sentences(result, f"{scaled} on a log scale, and any fitted rates on a logit scale")


def scatter_sentences(result: Result) -> Iterator[str]:
    """How intervals allowed for dependence and overdispersion."""
    table = result.tables["thresholds"]
    if order_matters(table, result.settings):
        yield from dependence_sentence(result, repeats=False)
    yield "Goodness of fit is a score test over levels and blocks."
    if n_widened := int((table["dispersion"] > 1).sum()):
        yield f"For {counted(n_widened, 'curve')}, intervals were widened for overdispersion."
