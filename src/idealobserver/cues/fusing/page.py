"""The report of `fuse`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.page import (
    dependence_sentence,
    design_sections,
    design_sentences,
    drift_sections,
    drift_sentences,
)
from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.core.result import Result
from idealobserver.cues.fusing.summary import MODEL_NAMES
from idealobserver.reporting.parts import (
    INTERVAL,
    Columns,
    Section,
    dropped_section,
    grid,
    mean_sections,
    with_intervals,
)
from idealobserver.reporting.sentences import trial_sentences

_WORDS = {
    "predicted_weight": "Predicted weight",
    "observed_weight": "Observed weight",
    "weight_difference": "Weight, observed less predicted",
    "predicted_sigma": "Predicted σ",
    "combined_sigma": "Observed σ",
    "sigma_difference": "σ, observed less predicted",
}
_WEIGHTS = with_intervals(
    {"Predicted": "predicted_weight", "Observed": "observed_weight", "Difference": "weight_difference"}
)
_SIGMAS = with_intervals(
    {"Predicted": "predicted_sigma", "Observed": "combined_sigma", "Difference": "sigma_difference"}
)
_MODELS: Columns = {
    "Model": "model",
    "With lapses": "lapses_allowed",
    "Lowest BIC": "chosen",
    "Parameters": "n_parameters",
    "Log-likelihood": "log_likelihood",
    "BIC over lowest": "bic_over_chosen",
    "χ²": "chi2",
    "Constraints": "n_constraints",
    "p": "p",
    "Design effect": "design_effect",
}
_CONDITIONS: Columns = {
    "Cues": "cues",
    "Trials": "n_trials",
    **with_intervals({"σ": "sigma"}),
    "Design effect": "design_effect",
    "PSE": "pse",
    "Gain": "gain",
    "Residual SD": "residual_sigma",
    "Goodness of fit, p": "goodness_p",
}
_GUESSES = {
    "binary": "either response with equal probability",
    "ordinal": "any rating with equal probability",
    "continuous": "draws from a Cauchy distribution with the responses' median and interquartile range",
    "circular": "uniform on the circle",
}
_CONFLICT: Columns = {"Conflict": "conflict", "Trials": "n_trials", "Weight": "weight", **INTERVAL}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    tables = result.tables
    fusion = tables["fusion"]
    yield from population_sections(result)
    # With one combination of cues, these columns would say the same in every row.
    combination: Columns = {}
    tested_on: Columns = {}
    if fusion["combination"].nunique() > 1:
        combination["Cues"] = "combination"
        tested_on["Tested on"] = "tested_on"
    cue: Columns = {**combination, "Cue": "cue"}

    sigmas = fusion.drop_duplicates([*result.settings["by"], "combination"]).drop(columns="status")
    yield Section(
        "Predicted and observed",
        "An optimal observer weighs each cue by its inverse variance, and is more precise with "
        "them all than with any one. The single-cue trials predict both, and the combined trials "
        "show what happened.",
        figures=["fusion"],
        grids=[
            grid(result, "Weights", "fusion", cue | _WEIGHTS),
            grid(result, "Combined σ", "fusion", combination | _SIGMAS, table=sigmas),
        ],
    )
    models = tables["models"].replace({"model": MODEL_NAMES})
    yield Section(
        "Which model fits",
        "Each p tests all of a model's predictions at once, against free weights and a free σ. A "
        "model that is not rejected is not thereby proved: where one cue is far better than the others, "
        "optimal fusion and the best cue alone predict nearly the same.",
        grids=[grid(result, "Models", "models", tested_on | _MODELS, table=models)],
    )
    lapse = with_intervals({"Lapse": "lapse"}) if result.settings["lapse"] else {}
    yield Section(
        "Each set of cues",
        "σ is in the cues' units.",
        figures=["sigmas"],
        grids=[grid(result, "Fits", "conditions", _CONDITIONS | lapse)],
    )
    if len(tables["conflict"]):
        yield Section(
            "Weight against conflict",
            "Weights that change with the conflict mean that the cues are not always taken to have one "
            "cause.",
            figures=["conflict"],
            grids=[grid(result, "Weights", "conflict", cue | _CONFLICT)],
        )
    yield from drift_sections(result)
    yield from design_sections(result)
    yield from mean_sections(result, _WORDS, "Cues")
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    yield from trial_sentences(result, settings["n_trials"])
    yield from _model_sentences(result)
    yield from _lapse_sentences(result)
    yield from design_sentences(result)
    if settings["max_conflict"] is not None:
        yield (
            f"Trials whose cues differed by more than {settings['max_conflict']:g} counted only for weight "
            "against conflict."
        )
    if _response_type(result) == "binary":
        yield "Intervals and tests have first-order corrections for small samples."
    yield (
        "Predicted weights are proportional to the inverse variances of the single cues, and the predicted "
        "variance is the inverse of their sum. 95% intervals come from the profile likelihood for σ and from "
        "Fieller's method for observed weights, and were carried to predictions and differences by "
        "simulation."
    )
    if result.tables["models"]["chosen"].any():
        yield (
            "Optimal fusion and the use of the most reliable cue alone were each fitted to single-cue and "
            "combined trials together, and tested against free weights and a free combined σ by one "
            "likelihood-ratio test."
        )
        is_older = "response_type" not in settings  # its tests could have lapses that its estimates lacked
        if is_older and settings["lapse"] == 0 and result.tables["models"]["lapses_allowed"].any():
            yield "Those tests included a lapse rate wherever it improved the fit significantly."
    yield from dependence_sentence(result, repeats=False)
    yield from drift_sentences(result, "the bias and the slopes on combined trials")
    lapses = ", and lapses on a logit scale" if result.settings.get("population_lapse") == "fit" else ""
    departures = "the observed less the predicted weights, and the log ratio of observed to predicted σ"
    yield from population_sentences(result, f"each cue's log σ, {departures}{lapses}")


def _response_type(result: Result) -> str:
    """Results of version 0.2.0 recorded only whether the responses were continuous."""
    unrecorded = "continuous" if result.settings["continuous"] else "binary"
    return str(result.settings.get("response_type", unrecorded))


def _model_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    name = _response_type(result)
    if name == "circular":
        yield (
            "For each set of cues we modelled the response as a bias plus the weighted mean of their angles, "
            f"with conflicts wrapped at a period of {settings['period']:g}, and von Mises noise. σ is the "
            "circular standard deviation."
        )
        return
    if name == "continuous":
        yield "For each set of cues we regressed the response on their values, with an intercept."
    elif name == "ordinal":
        yield (
            "For each set of cues we fitted an ordered probit of the rating on their values, with an "
            "intercept. The sets shared their criteria, up to a factor for each."
        )
    else:
        yield (
            f"For each set of cues we fitted a probit of the response `{settings['positive']}` on their "
            "values by maximum likelihood, with an intercept."
        )
    if name != "continuous":
        yield "σ is the inverse of the sum of the slopes."
    elif settings["unit_gain"]:
        yield "The slopes were held to a sum of 1, and σ is the residual standard deviation."
    else:
        yield (
            "σ is the residual standard deviation divided by the gain, which is the sum of the slopes, "
            "or 1 throughout a group in which some set of cues had one level only."
        )
    yield "An observed weight is a cue's share of that sum."


def _lapse_sentences(result: Result) -> Iterator[str]:
    lapse = result.settings["lapse"]
    if lapse == 0:
        yield "The estimates assume no lapses."
        return
    rate = "one fitted rate for all sets of cues" if lapse == "fit" else f"a rate of {lapse:g}"
    yield f"Lapses had {rate}, and were {_GUESSES[_response_type(result)]}."
    if not result.settings["continuous"] and "response_type" in result.settings:
        yield "A weak penalty on slopes beyond twice their size without lapses kept them finite."
    models = result.tables["models"]
    if (models["chosen"] & ~models["lapses_allowed"]).any():
        yield "They were left out where the trials could not determine their rate."
