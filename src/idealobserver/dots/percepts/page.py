"""The report of `dots.predict` and `dots.fit`: its sections, and its methods paragraph."""

from collections.abc import Iterator
from math import log

from idealobserver.behaviour.population.page import population_sentences
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.dots.percepts.comparison import BEATING_RATIO, MODEL_NAMES
from idealobserver.dots.percepts.search import INTERVAL_ERRORS
from idealobserver.dots.percepts.summary import parameter_text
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
    "correlation": "Correlation",
    "residual_correlation": "Beyond the true direction",
    "agreement": "Alike",
    "by_chance": "Alike by chance",
}
_AGREEMENT: Columns = {
    "Coherence": "coherence",
    "Trials": "n_trials",
    _WORDS["correlation"]: "correlation",
    _WORDS["agreement"]: "agreement",
    _WORDS["by_chance"]: "by_chance",
    "p": "p",
    _WORDS["residual_correlation"]: "residual_correlation",
    "Its p": "residual_p",
    "As axes": "axial_correlation",
    "As axes, p": "axial_p",
    "Within 30°": "within_30",
    "By chance": "within_30_by_chance",
    "Reversed": "reversed",
    "Reversed by chance": "reversed_by_chance",
}
_SCORES: Columns = {
    "Model": "model",
    "Simplest not beaten": "best",
    "Nats per trial": "held_out_nats",
    **INTERVAL,
    **with_intervals({"Less slow and smooth": "difference"}),
    "Short of the top on all trials (nats)": "shortfall_nats",
    "Setting": "setting",
    "Trials": "n_held_out",
}
_PARAMETERS: Columns = {
    **with_intervals({"σ (°)": "sigma", "λ": "stiffness", "T": "temperature", "ξ": "outlier_cost"}),
    "κ": "concentration",
    "Reversals": "reversals",
    "Guesses": "guesses",
    "Intervals": "interval_status",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    tables = result.tables
    if "scores" in tables:
        yield _score_section(result)
    if "parameters" in tables:
        yield Section(
            "The slow-and-smooth fit",
            "The parameters, and any confidence intervals, assume that this model is true. They are no "
            "evidence of a prior unless it beat its rivals. They trade off, so quite different ones can "
            "predict alike.",
            figures=["directions"],
            grids=[grid(result, "Parameters", "parameters", _PARAMETERS)],
        )
    if "agreement" in tables:
        yield Section(
            "Agreement",
            "With a signal, any two observers agree because both follow it. Agreement at a coherence "
            "of zero, or beyond the true answer, shows that the responses depend on the noise dots. It does "
            "not show a prior, since plain sums over pairs of dots also agree with the model. Chance comes "
            "from shuffled stimuli, and p-values are not corrected over rows.",
            figures=["directions"],
            grids=[grid(result, "Agreement", "agreement", _AGREEMENT)],
        )
    yield from mean_sections(result, _WORDS, "Coherence")
    if "em_frames" in result.arrays:
        text = "`predictions.csv` has every trial's prediction."
        yield Section("One trial", text, figures=["iterations", "free_energy"])
    yield dropped_section(result)


def _score_section(result: Result) -> Section:
    scores = result.tables["scores"].replace({"model": MODEL_NAMES})
    text = "Each model has its own fitted response noise."
    if _has_four_rivals(result):
        scores["best"] = scores["best"].map({True: "yes", False: ""})
        text += (
            f" The simplest come first, and one is beaten if it is over {log(BEATING_RATIO):.1f} nats short "
            "of the top. Responses favour slow and smooth only if it beats all the others, "
            "and even then a model that was not tried may do better."
        )
    else:
        text += " Motion energy and sums over pairs were not scored, and they may do as well. Fit it again."
    table = grid(result, "Held-out scores", "scores", _SCORES, table=scores)
    return Section("Which model?", text, figures=["scores"], grids=[table])


def _has_four_rivals(result: Result) -> bool:
    """Version 0.2.0 saved two rivals, and searched in another way."""
    return "best" in result.tables["scores"]


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    tables = result.tables
    settings = result.settings
    if "parameters" in tables:
        yield from trial_sentences(result, tables["parameters"]["n_trials"].sum())
    else:
        yield from trial_sentences(result, len(tables["predictions"]))
    given = f" ({parameter_text(settings['model'])})" if "model" in settings else ""
    has_second_start = bool(settings.get("model", {}).get("shift_reach"))
    starts = "zero velocity"
    if has_second_start:
        starts += " and from the commonest step, keeping the lower free energy"
    yield (
        f"A slow-and-smooth velocity field{given} was fitted to each pair of frames, by EM over soft "
        f"correspondences and outliers from {starts}. Predictions rest on its mean over dots and steps."
    )
    if has_second_start and settings["task"] in ("2afc", "yes-no"):
        yield "Motion was detected by that field's free energy per dot, and not by its speed."
    if "agreement" in tables:
        yield from _agreement_sentences(result)
    if "scores" in tables and (tables["scores"]["status"] == OK).any():
        if "parameters" in tables:
            yield _search_sentence(result)
        yield from _score_sentences(result)
    yield from population_sentences(result)


def _agreement_sentences(result: Result) -> Iterator[str]:
    shuffles = f"{result.settings['n_permutations']:,} shuffles of the stimuli within each coherence"
    if result.settings["task"] == "report":
        yield f"Agreement is Fisher and Lee's circular correlation, tested by {shuffles}."
        yield "A reversal is a report within 30° of the opposite of the prediction."
    else:
        yield (
            f"Agreement is the share of equal choices, tested by {shuffles} and, with a signal, each state, "
            "direction and displacement."
        )


def _search_sentence(result: Result) -> str:
    tried = f"We tried about {result.settings['n_settings']} settings of its four parameters"
    if not _has_four_rivals(result):
        return (
            f"{tried} by random search, and chose by likelihood. Those reported were refined on all trials."
        )
    return (
        f"{tried}, from a Latin hypercube and then by Gauss–Newton steps on the likelihood. Any that are "
        f"reported were refined on all trials, and their 95% confidence intervals are ±{INTERVAL_ERRORS:g} "
        "standard errors, on a log scale for σ, λ and T."
    )


def _score_sentences(result: Result) -> Iterator[str]:
    if result.settings["task"] == "report":
        noise = "a mixture of von Mises errors, reversals and guesses"
    else:
        lapses = "a lapse rate of at least 2%" if _has_four_rivals(result) else "2% lapses"
        noise = f"a probit of its evidence, with a bias and {lapses}"
    scores = result.tables["scores"]
    scored = set(scores.loc[scores["status"] == OK, "model"])
    names = ", ".join(words for name, words in MODEL_NAMES.items() if name in scored)
    yield (
        f"We compared these models: {names}. Each one's response noise was {noise}. Scores are "
        "log-likelihoods on a third of the stimuli that took no part in fitting, with Student's intervals."
    )
    if _has_four_rivals(result):
        yield (
            "The rivals' settings were chosen from grids on the other stimuli. Each model's log-likelihood "
            "was then summed over all stimuli, less one nat for each tuned setting. We name the first model "
            f"in that order whose likelihood was within a factor of {BEATING_RATIO} of the highest."
        )
