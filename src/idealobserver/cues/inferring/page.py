"""The report of the causal model: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.page import dependence_sentence
from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.core.result import Result
from idealobserver.cues.inferring.summary import MODEL_NAMES, finding
from idealobserver.reporting.parts import INTERVAL, Columns, Section, dropped_section, grid, mean_sections
from idealobserver.reporting.sentences import trial_sentences

_MODELS: Columns = {
    "Model": "model",
    "Lowest BIC": "chosen",
    "Parameters": "n_parameters",
    "Log-likelihood": "log_likelihood",
    "BIC over lowest": "bic_over_chosen",
}
_ESTIMATES: Columns = {
    "Parameter": "parameter",
    "Estimate": "estimate",
    **INTERVAL,
    "Design effect": "design_effect",
}
_RESPONSES = {
    "pointing": "Each report was the posterior mean of the judged cue's cause.",
    "choice": "Each choice said whether the posterior mean of the judged cue's cause lay above the "
    "prior's mean.",
    "same": "The observer reported one cause where that was the likelier, and on any single-cue trial said "
    "whether the cue lay above the prior's mean.",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    models = result.tables["models"]
    yield from population_sections(result, figures=("bias",))
    yield Section(
        "Which model fits",
        "An observer who infers causes joins two cues that nearly agree, and lets go as they part. The other "
        "models treat every conflict alike. A lead in BIC of under 6 is weak evidence.",
        figures=["bias_each" if "population" in result.tables else "bias"],
        sentences=[finding(models, result.settings)],
        grids=[grid(result, "Models", "models", _MODELS, table=models.replace({"model": MODEL_NAMES}))],
    )
    yield Section(
        "The causal observer",
        "`p_common` is the prior probability of one cause. Each σ, and the mean and width of the prior over "
        "causes, are in the cues' units. Two responses hardly separate `p_common` from that width, so judge "
        "both by their intervals. Where another model fits better, they say little.",
        grids=[grid(result, "Estimates", "causal", _ESTIMATES)],
    )
    yield from mean_sections(result, {}, "Cue")
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    task = settings["task"]
    yield from trial_sentences(result, settings["n_trials"])
    yield (
        "We fitted the causal-inference model of Körding and others (2007) by maximum likelihood, with "
        "Gaussian noise on each cue, a Gaussian prior over causes, and a prior probability of one cause."
    )
    yield _RESPONSES[task]
    if settings["n_answers"]:
        yield f"It was rounded to the nearest of the {settings['n_answers']} values that occurred."
    if settings["lapse"]:
        share = "a fitted share" if settings["lapse"] == "fit" else f"{settings['lapse']:g}"
        guess = "each response equally often"
        if task == "pointing" and not settings["n_answers"]:
            guess = "from a Cauchy distribution with the reports' median and interquartile range"
        yield f"On {share} of the trials the observer guessed, {guess}."
    rivals = "a constant rate of reporting one cause" if task == "same" else "forced fusion and segregation"
    yield (
        "The likelihood was integrated numerically, and maximised from several starts. 95% "
        f"confidence intervals come from its profile. The model was compared by BIC with {rivals}."
    )
    yield from dependence_sentence(result, repeats=False)
    yield from population_sentences(result)
    if "group" in result.tables:
        yield (
            "The causal observer's parameters came from one fit to everyone's trials, with `p_common` on a "
            "logit scale and each σ on a log scale. Each likelihood was expanded about its posterior's mode, "
            "means had weak priors, and variances were estimated by restricted maximum likelihood."
        )
