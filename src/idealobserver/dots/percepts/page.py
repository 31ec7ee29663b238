"""The report of `dots.predict` and `dots.fit`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.behaviour.population.page import population_sentences
from idealobserver.core.result import Result
from idealobserver.dots.percepts.summary import MODEL_NAMES, parameter_text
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
    **{_WORDS[name]: name for name in ("correlation", "agreement", "by_chance")},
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
    "Nats a trial": "held_out_nats",
    **INTERVAL,
    **with_intervals({"Less slow and smooth": "difference"}),
    "Trials": "n_held_out",
}
_PARAMETERS: Columns = {
    "σ (°)": "sigma",
    "λ": "stiffness",
    "T": "temperature",
    "ξ": "outlier_cost",
    "κ": "concentration",
    "Reversals": "reversals",
    "Guesses": "guesses",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    tables = result.tables
    if "scores" in tables:
        scores = tables["scores"].replace({"model": MODEL_NAMES})
        yield Section(
            "The fit",
            "Each model has its own fitted response noise. The parameters trade off, so quite "
            "different ones can predict alike: rely on the scores and the predictions.",
            figures=["scores", "directions"],
            grids=[
                grid(result, "Held-out scores", "scores", _SCORES, table=scores),
                grid(result, "Parameters", "parameters", _PARAMETERS),
            ],
        )
    if "agreement" in tables:
        yield Section(
            "Agreement",
            "With a signal, any two observers agree because both follow it. Agreement at a coherence "
            "of zero, or beyond the true answer, is what tests the model. Chance comes from shuffled "
            "stimuli, and p-values are not corrected over rows.",
            figures=["directions"],
            grids=[grid(result, "Agreement", "agreement", _AGREEMENT)],
        )
    yield from mean_sections(result, _WORDS, "Coherence")
    if "em_frames" in result.arrays:
        text = "`predictions.csv` has every trial's prediction."
        yield Section("One trial", text, figures=["iterations", "free_energy"])
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    tables = result.tables
    settings = result.settings
    if "parameters" in tables:
        yield from trial_sentences(result, tables["parameters"]["n_trials"].sum())
    else:
        yield from trial_sentences(result, len(tables["predictions"]))
    given = f" ({parameter_text(settings['model'])})" if "model" in settings else ""
    yield (
        f"A slow-and-smooth velocity field{given} was fitted to each pair of frames, by EM over soft "
        "correspondences and outliers from zero velocity. Predictions rest on its mean over dots and steps."
    )
    if "agreement" in tables:
        yield from _agreement_sentences(result)
    if "scores" in tables:
        yield _search_sentence(result)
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
    if result.settings["task"] == "report":
        noise = "a mixture of von Mises errors, reversals and guesses"
    else:
        noise = "a probit of its evidence, with a bias and 2% lapses"
    return (
        f"We tried about {result.settings['n_settings']} settings of its four parameters by random "
        f"search, and chose by likelihood. Each model's response noise was {noise}. Scores are "
        "from a third of the stimuli that took no part in that fit, with Student's intervals. The "
        "reported parameters were then refined on all."
    )
