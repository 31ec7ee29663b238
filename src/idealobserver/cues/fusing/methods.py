"""The methods paragraph of `fuse`."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.reporting.sentences import mean_sentences, trial_sentences


def methods(result: Result) -> str:
    """The paragraph."""
    return " ".join(
        [*trial_sentences(result, result.settings["n_trials"]), *_fits(result), *mean_sentences(result)]
    )


def _fits(result: Result) -> Iterator[str]:
    settings = result.settings
    if settings["continuous"]:
        yield "For each set of cues we regressed the response on their values, with an intercept."
        yield (
            "The slopes were held to a sum of 1, and σ is the residual standard deviation."
            if settings["unit_gain"]
            else "σ is the residual standard deviation divided by the gain, which is the sum of the slopes, "
            "or 1 throughout a group in which some set of cues had one level only."
        )
    else:
        named = {0: "no lapses", "fit": "one fitted lapse rate for all sets"}
        lapses = named.get(settings["lapse"]) or f"a lapse rate of {settings['lapse']:g}"
        yield (
            f"For each set of cues we fitted a probit of the response `{settings['positive']}` on their "
            f"values by maximum likelihood, with an intercept and {lapses}."
        )
        yield "σ is the inverse of the sum of the slopes."
    yield "An observed weight is a cue's share of that sum."
    if settings["max_conflict"] is not None:
        yield (
            f"Trials whose cues differed by more than {settings['max_conflict']:g} counted only for weight "
            "against conflict."
        )
    if not settings["continuous"]:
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
        if settings["lapse"] == 0 and result.tables["models"]["lapses_allowed"].any():
            yield "Those tests included a lapse rate wherever it improved the fit significantly."
