"""The report of `template`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.page import (
    dependence_sentence,
    design_sections,
    design_sentences,
    internal_noise_sections,
    internal_noise_sentences,
)
from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.behaviour.templates.pixel_tests import CLUSTER_Z
from idealobserver.behaviour.templates.scores.words import words_of
from idealobserver.behaviour.templates.summary import map_sentences
from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.reporting.parts import INTERVAL, Columns, Section, dropped_section, grid, mean_sections
from idealobserver.reporting.sentences import trial_sentences

_TESTS: Columns = {
    "Map": "map",
    "Blur": "scale",
    "Peak's class": "class",
    "Peak z": "peak_z",
    "p, corrected": "p",
    "Reliable alone": "n_significant",
    "p, best cluster": "cluster_p",
    "In reliable clusters": "n_in_clusters",
    "p, for the population": "population_p",
}
_POPULATION_TESTS: Columns = {
    "Map": "map",
    "Participants": "n_participants",
    "Blur": "scale",
    "Peak's class": "class",
    "Peak at (from 0)": "peak_at",
    "Peak t": "t",
    "df": "df",
    "p, corrected in the map": "p",
    "p, and over pairs": "p_corrected",
    "Reliable alone": "n_significant",
}
_CLUSTERS: Columns = {
    "Map": "map",
    "Size": "n_pixels",
    "Class": "class",
    "Peak z": "peak_z",
    "Peak at (from 0)": "peak_at",
    "p, corrected": "p_cluster",
}
_FIT: Columns = {
    "Trials": "n_trials",
    "Noise": "noise",
    "Checks": "checks",
    "Bias": "bias",
    "Lapse rate": "lapse",
    **{f"Prior's blur, axis {axis}": f"blur_{axis}" for axis in range(3)},
}
_EFFICIENCY: Columns = {"Measure": "measure", "Efficiency": "efficiency", **INTERVAL}

_ESTIMATES = {
    "smooth": (
        "The template is the weights of {model} under a Gaussian prior with a Gaussian "
        "spectrum, whose width along each axis and whose strength maximised the marginal likelihood "
        "of the classification image."
    ),
    "average": "The template is {average}.",
    "bubbles": (
        "The template is the mean mask of correct trials less that of errors, given the area that "
        "they revealed."
    ),
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    settings = result.settings
    coding = words_of(settings).coding
    title = "What the observer used"
    if "population_tests" in result.tables:
        title = "What these observers used"
        yield Section(
            "The population's template",
            "The participant is the unit of these tests, so they speak of other people too. "
            f"{coding} t is blurred, so a reliable pixel marks its neighbourhood.",
            figures=["overlay", "population_template", "conditions", "contrasts"],
            sentences=list(map_sentences(result.tables, settings)),
            grids=[grid(result, "Tests over participants", "population_tests", _POPULATION_TESTS, by=[])],
        )
    yield from population_sections(result)
    text = (
        f"{coding} z is blurred, so a reliable pixel marks its neighbourhood, and a reliable cluster says "
        "only that some part of it was used."
    )
    prefix = ""
    if settings["by"]:
        text += " Pooled tests speak of these observers alone."
        prefix = "group_"
    figures = ["template", "difference"] if settings["compare"] else ["template"]
    if "population_tests" not in result.tables:
        figures.insert(0, "overlay")
    yield Section(
        title,
        text,
        figures=figures,
        grids=[
            grid(result, "Tests", f"{prefix}tests", _TESTS, by=[]),
            grid(result, "Clusters", f"{prefix}clusters", _CLUSTERS, by=[]),
        ],
    )

    fits = grid(result, "Fits", "fit", _FIT)
    if settings["by"]:
        tests = grid(result, "Tests", "tests", _TESTS)
        text = "Each is analysed as it would be alone."
        yield Section("Each group", text, figures=["groups"], grids=[tests, fits])
    else:
        yield Section("The fit", "How the noise was read, and what prior the responses chose.", grids=[fits])

    if "efficiency" in result.tables:
        yield Section(
            "How efficiently",
            "Absolute efficiency counts every loss of a linear observer. Sampling efficiency counts only "
            "the loss from the template's shape, so the gap between them is due to internal noise.",
            grids=[grid(result, "Efficiencies", "efficiency", _EFFICIENCY)],
        )
    yield from design_sections(result)
    yield from internal_noise_sections(result)
    yield from mean_sections(result, {"efficiency": "Efficiency"}, "Measure")
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    fit = result.tables["fit"]
    yield from trial_sentences(result, int(fit["n_trials"].sum()))
    words = words_of(settings)
    if words.scores:
        yield words.scores
    yield _ESTIMATES[settings["method"]].format(**words._asdict())
    if settings["method"] == "average" and (fit["noise"] == "correlated").any():
        yield (
            "It was multiplied by the inverse of the noise's covariance, with a ridge chosen by "
            "marginal likelihood."
        )
    yield from _lapse_sentences(result)
    yield from design_sentences(result)
    has_covariates = "history" in result.tables or "controls" in result.tables
    if has_covariates:
        yield (
            "These terms were fitted beside a smooth template, and what they explain was taken "
            "out of both stimuli and responses before the images were made and tested."
        )
    yield from _test_sentences(result)
    if settings["by"]:
        yield f"The group template is the mean over `{settings['by'][0]}`, and its tests pool all trials."
        yield from _population_test_sentences(result)
    if "efficiency" in result.tables and "classes" not in settings:
        yield (
            "Absolute efficiency is the squared correlation of the observer's decision variable with "
            "the ideal's, and sampling efficiency the squared cosine of their templates, corrected "
            "for estimation noise."
        )
    if has_covariates or "efficiency" in result.tables:
        yield from dependence_sentence(result)
    yield from internal_noise_sentences(result)
    yield from population_sentences(result)


def _lapse_sentences(result: Result) -> Iterator[str]:
    lapse = result.settings.get("lapse")
    response_type = result.settings.get("response_type", "binary")
    fitted = "A lapse rate was fitted to each trial's decision variable as the other trials predict it"
    fixed = f"The lapse rate was fixed at {lapse}."
    if response_type in ("continuous", "circular"):
        yield "The lapse rate was taken from the fit without pixels." if lapse in ("auto", "fit") else fixed
    elif result.settings["method"] != "smooth" or not lapse:
        return
    elif lapse == "auto":
        bic = " and it lowered BIC" if response_type == "binary" else ""
        yield f"{fitted}, and kept where enough trials were easy to determine it{bic}."
    elif lapse == "fit":
        yield f"{fitted}."
    else:
        yield fixed


def _population_test_sentences(result: Result) -> Iterator[str]:
    if "population_tests" not in result.tables:
        if "p_population" in result.arrays:
            yield "Tests for the population flip the signs of whole observers."
        return
    if result.tables["population_tests"]["p"].isna().all():
        return
    yield (
        f"In the tests for the population, `{result.settings['participant']}` was random and any factors and "
        "covariates were fixed: each participant gave one classification image per condition, scaled so "
        "that their criterion did not matter."
    )
    yield (
        "t had a heteroscedasticity-consistent standard error (HC2), plus the sampling error of any stimuli "
        "that participants shared. Its two-sided p was corrected over pixels and blurs by the maximum t, "
        "with whole participants' signs flipped for the mean and for effects within them."
    )
    if "contrast_t" in result.arrays:
        yield (
            "For effects between participants their labels were permuted, both as they were and with each "
            "group keeping its spread, and the larger p was taken. Pairs of a factor's levels were "
            "Holm-corrected."
        )


def _test_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    roles = settings.get("strata", settings["within"])  # 0.2.0 saved them under the second name
    strata = ["block" if role == "groups" else role for role in roles]
    strata += [f"`{name}`" for name in (*settings["by"], settings["block"], settings["compare"]) if name]
    if strata:
        within = listing(strata, quote="")
        yield f"Stimuli and responses were centred, and responses permuted, within each {within}."
    if "state" in roles and settings.get("response_type", "binary") != "binary":
        yield "If n trials had over √n numerical states, those were put in √n/2 bins with a slope each."
    if "internal_noise" in result.tables:
        yield "The responses to a repeated stimulus were permuted together."

    centred = "score" if words_of(settings).scores else "response"
    if settings["scales"]:
        blurs = listing((f"{scale:g}" for scale in settings["scales"]), quote="") + " pixels"
    else:
        blurs = "0, 1, 2, 4 and 8 pixels, up to a twelfth of the longest side"
    yield (
        f"z is the standardised sum of the noise times the {centred}, at the Gaussian blur with the "
        f"highest peak ({blurs})."
    )
    if not settings["n_permutations"]:
        return
    sides = "One" if settings["method"] == "bubbles" else "Two"
    yield (
        f"{sides}-sided p-values come from {settings['n_permutations']:,} permutations, corrected over "
        f"pixels and blurs by the maximum z, or by the maximum mass of clusters beyond z = {CLUSTER_Z}."
    )
    if settings["compare"]:
        yield (
            "The difference between conditions was tested likewise, on two sides, by flipping the "
            "signs of single trials' terms."
        )
