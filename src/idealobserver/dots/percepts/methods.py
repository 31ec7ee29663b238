"""The methods paragraph of `dots.predict` and `dots.fit`."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.dots.percepts.summary import parameter_text
from idealobserver.reporting.sentences import mean_sentences, trial_sentences


def methods(result: Result) -> str:
    """The paragraph."""
    tables = result.tables
    n_trials = (
        tables["parameters"]["n_trials"].sum() if "parameters" in tables else len(tables["predictions"])
    )
    return " ".join(
        [
            *trial_sentences(result, n_trials),
            *_model(result),
            *(mean_sentences(result) if "group" in tables else []),
        ]
    )


def _model(result: Result) -> Iterator[str]:
    settings, reports = result.settings, result.settings["task"] == "report"
    given = f" ({parameter_text(settings['model'])})" if "model" in settings else ""
    yield (
        f"A slow-and-smooth velocity field{given} was fitted to each pair of frames, by EM over soft "
        "correspondences and outliers from zero velocity. Predictions rest on its mean over dots and steps."
    )
    if "agreement" in result.tables:
        measure = "Fisher and Lee's circular correlation" if reports else "the share of equal choices"
        within = "" if reports else " and, with a signal, each state, direction and displacement"
        yield (
            f"Agreement is {measure}, tested by {settings['n_permutations']:,} shuffles of the stimuli "
            f"within each coherence{within}."
        )
        if reports:
            yield "A reversal is a report within 30° of the opposite of the prediction."
    if "scores" in result.tables:
        noise = (
            "a mixture of von Mises errors, reversals and guesses"
            if reports
            else "a probit of its evidence, with a bias and 2% lapses"
        )
        yield (
            f"We tried about {settings['n_settings']} settings of its four parameters by random "
            f"search, and chose by likelihood. Each model's response noise was {noise}. Scores are "
            "from a third of the stimuli that took no part in that fit, with Student's intervals. The "
            "reported parameters were then refined on all."
        )
