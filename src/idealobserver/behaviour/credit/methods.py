"""The methods paragraph of `credit` and `information`."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from idealobserver.behaviour.credit.detection.page import detection_sentences
from idealobserver.behaviour.credit.weight_model import USUAL_RESAMPLES
from idealobserver.behaviour.page import (
    allows_for_dependence,
    dependence_sentence,
    design_sentences,
    drift_sentences,
    internal_noise_sentences,
)
from idealobserver.behaviour.population.page import population_sentences
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing
from idealobserver.reporting.sentences import trial_sentences

_VARIANCES = {
    "constant": "constant (s = 1)",
    "count": "a power of the number of samples n (s² = n^δ)",
    "tied": "tied to the weighted, centred sum Z of both intervals (s² = exp(δ w·Z))",
    "linear": "linear in the weighted, centred sum Z of both intervals (s² = 1 + δ w·Z)",
}
_MEASURES = {
    "d_prime": "(d′/d′ideal)², against {}",
    "weights": "the squared cosine between used and ideal weights in the metric of the stimulus noise, "
    "corrected for estimation noise by simulation",
    "information": "the response's information about the state as a share of the features', the latter "
    "being a lower bound from {}",
}
SENSITIVITIES = {
    "ordinal": "For ratings, d′ is d_a or, across levels, the slope of an ordered probit.",
    "nominal": "For a choice among several, d′ is the one that gives an unbiased observer the same "
    "proportion correct, averaged over the states.",
    "continuous": "For measurements, d′ is the slope on the state over the SD about that line, with lapses "
    "fitted apart.",
    "circular": "For angles, d′ is one over the circular SD about the state, with guesses fitted apart.",
}
# The trials on which each variance model has an internal noise of 1.
_UNIT_NOISE = {
    "count": " on a trial of one sample",
    "tied": " at the mean stimulus",
    "linear": " at the mean stimulus",
}


def chosen_fits(result: Result) -> pd.DataFrame:
    """The rows of the table `fit` whose models were chosen."""
    fit = result.tables["fit"]
    return fit[fit["chosen"]]


def where_noise_is_one(result: Result) -> str:
    """On which trials the internal noise is 1, under the variance models that were chosen."""
    chosen = set(chosen_fits(result)["variance"])
    return " or".join(words for variance, words in _UNIT_NOISE.items() if variance in chosen)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    yield from _trial_sentences(result)
    if "fit" in result.tables:
        yield from _model_sentences(result)
        yield from design_sentences(result)
        yield from _variance_sentences(result)
        yield from _interval_sentences(result)
        yield from dependence_sentence(result)
        yield from drift_sentences(result)
    yield from detection_sentences(result)
    yield from _information_sentences(result)
    if "axes" in result.tables:
        yield (
            "Informative axes maximised the mean log posterior of the labels under binned kernel densities, "
            "with each axis projected out of the whitened features before the next was sought. Their "
            "information and p-values come from repeating the search without each fifth of the trials."
        )
    if "efficiency" in result.tables:
        yield from _efficiency_sentences(result)
    yield from internal_noise_sentences(result)
    yield from population_sentences(result, _population_model(result))


def _population_model(result: Result) -> str:
    variance = result.settings.get("population_variance")
    if variance is None:
        return ""
    lapses = ", and lapses on a logit scale" if isinstance(result.settings["lapse"], str) else ""
    return f"`{variance}` variance for all, every term that applied{lapses}"


def _trial_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    tables = result.tables
    n_trials = chosen_fits(result)["n_trials"].sum() if "fit" in tables else None
    yield from trial_sentences(result, n_trials)
    if settings.get("versus_of"):
        yield "Each feature was the difference between the two intervals."
    if settings.get("absent_samples"):
        yield "Samples that were not shown counted as zero evidence."
    if "weights" in tables and "neutral" in tables["weights"] and tables["weights"]["neutral"].any():
        yield "Those that were shown were measured from their midpoint, where that fitted better than zero."


def _model_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    evidence = "b + w·x" if settings["bias"] else "w·x"
    shared = ", with one weight shared by all features" if settings["shared"] else ""
    model = (
        f"We modelled the probability of the response `{settings['positive']}` as "
        f"λ/2 + (1 − λ) Φ(({evidence})/s), after Schrater's observer model"
    )
    words = words_for(settings)
    yield f"{words.model if words else model}, and fitted it by maximum likelihood{shared}."
    for term in settings.get("terms", []):
        if term["sentence"]:
            yield term["sentence"]
    if any(term.get("optional") for term in settings.get("terms", [])):
        yield "Such terms were kept where they lowered BIC. Intervals and tests always allow for them."


def _variance_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    tried = result.tables["fit"]["variance"].unique().tolist()
    fixed = "" if settings["delta"] is None else f", with δ fixed at {settings['delta']:g}"
    if settings.get("response_type", "binary") in ("binary", "ordinal"):
        forms = ", or ".join(_VARIANCES[name] for name in tried)
        yield f"The noise variance was {forms}{fixed}."

    chosen = chosen_fits(result)
    wins = Counter(chosen.loc[chosen["status"] == OK, "variance"])
    if len(tried) == 1 or not wins:
        return
    if settings["by"]:
        winners = [f"`{name}` for {counted(n_groups, 'group')}" for name, n_groups in wins.items()]
    else:
        winners = [f"`{name}`" for name in wins]
    guard = ""
    if "tied" in tried:
        guard = ", with a likelihood-ratio test to guard against a chance win of `tied`,"
    yield f"Comparison by BIC{guard} chose {listing(winners, quote='')}."
    yield "Intervals allow for the variance models that were passed over."


def _lapse_sentence(result: Result) -> str:
    lapse = result.settings["lapse"]
    if not isinstance(lapse, str):
        return f"The lapse rate λ was fixed at {lapse:g}."
    words = words_for(result.settings)
    if words and (lapse == "auto" or result.settings.get("positive") is None):
        return f"The lapse rate λ was fitted {words.lapses}."
    kept = ""
    if lapse == "auto":
        kept = ", and kept only where it lowered BIC"
        if allows_for_dependence(result):  # older results had no rule on plateaus either
            kept += " and 20 trials lay on the curve's plateaus"
    return f"The lapse rate λ was fitted between 0 and 0.2{kept}."


def _interval_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    chosen = chosen_fits(result)
    chosen = chosen[chosen["status"] == OK]
    yield _lapse_sentence(result)
    if settings.get("fix") or settings.get("common"):
        intervals = "from the profile likelihood"
    elif isinstance(settings["lapse"], str):
        intervals = "profiled over λ"
    else:
        intervals = "from the likelihood's curvature"
    if settings["positive"] is not None:
        yield f"Weights are in standard deviations of the internal noise{where_noise_is_one(result)}."
    yield (
        f"Standard errors come from the observed information, 95% intervals are {intervals}, and "
        "Wald p-values are Holm-corrected over features."
    )
    if allows_for_dependence(result) and not words_for(settings):
        yield "Near separation, likelihood ratios took the place of Wald's tests."
    if (chosen["n_resamples"] > 0).any():
        widened = ""
        if settings["lapse"] == "auto":
            widened = ", widened like the others for terms that were not kept"
        unit = "whole groups of trials" if settings["grouped"] else "trials"
        if allows_for_dependence(result) and not settings["grouped"]:
            unit = "trials, or of the stimuli or batches that showed dependence"
        n_resamples = settings["n_resamples"] or USUAL_RESAMPLES
        yield (
            f"Bootstrap intervals are bias-corrected percentiles of {n_resamples:,} "
            f"resamples of {unit}, under the chosen model{widened}."
        )
    if "level_check" in result.tables:
        yield (
            "A likelihood-ratio test asked whether each signal level needed an intercept towards the "
            "right answer."
        )
    if chosen["goodness_p"].notna().any():
        yield "Goodness of fit is a score test over bins of the decision variable."


def _information_sentences(result: Result) -> Iterator[str]:
    table = result.tables["information"]
    if table["information_nats"].isna().all():
        return
    targets = listing((f"the {name.replace('_', ' ')}" for name in table["target"].unique()), quote="")
    shown = ", on the trials that showed it" if result.settings.get("absent_samples") else ""
    yield f"Each feature's mutual information with {targets} came from smoothed rank histograms{shown}."
    if result.settings.get("response_type") in ("continuous", "circular"):
        yield "For that, responses and numeric states were put in quarters, so it is a lower bound."
    n_permutations = result.settings["n_permutations"]
    if n_permutations:
        yield (
            f"Its p-values come from {counted(n_permutations, 'permutation')} of the labels, corrected over "
            "features by the maximum statistic."
        )
        if "block" in result.settings:  # an analysis that did not take trials to be independent
            within = f", within each `{result.settings['block']}`" if result.settings["block"] else ""
            yield (
                f"Permutations moved whole stimuli{within}. Responses, and states that came in runs, were "
                "rotated in time, unless the rows were sorted or held under 100 stimuli."
            )
    if table["added_nats"].notna().any():
        yield (
            "What a feature adds is the log-likelihood that a ridge logistic regression loses without it, "
            "with one stimulus left out at a time."
        )


def _efficiency_sentences(result: Result) -> Iterator[str]:
    weights = result.tables["weights"]
    sources = weights.loc[weights["ideal_relative"].notna(), "ideal_source"].unique()
    if len(sources):
        yield f"Ideal weights are those of {' or '.join(sources)}."
        level = result.settings.get("level")
        cells = f"a state and a level of `{level}`" if level else "a state"
        yield f"Stimulus noise was all variation within {cells}."

    table = result.tables["efficiency"]
    measured = table[table["status"] == OK]
    measures = [
        _MEASURES[str(name)].format(" or ".join(rows["reference"].unique()))
        for name, rows in measured.groupby("measure", sort=False)
    ]
    if measures:
        yield f"Efficiency was measured as {'; as '.join(measures)}."
    if (measured["measure"] == "d_prime").any() and result.settings.get("response_type") in SENSITIVITIES:
        yield SENSITIVITIES[result.settings["response_type"]]
    if (measured["measure"] != "weights").any():
        yield "Intervals on ratios are percentiles of their resampled values."
    if measures and "design_effect" in table:
        yield "The intervals of ideal weights and efficiencies were widened by their own design effects."
