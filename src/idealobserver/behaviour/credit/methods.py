"""A methods paragraph, written from a result's settings and from what was in fact computed."""

from collections import Counter
from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing
from idealobserver.reporting.sentences import internal_noise_sentences, mean_sentences, trial_sentences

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


def methods(result: Result) -> str:
    """The paragraph."""
    parts = (_trials, _weights, _information, _axes, _efficiency, internal_noise_sentences, mean_sentences)
    return " ".join(sentence for part in parts for sentence in part(result))


def noise_reference(result: Result) -> str:
    """On which trials the internal noise is 1, under the variance models that were chosen."""
    fit = result.tables["fit"]
    chosen = set(fit.loc[fit["chosen"], "variance"])
    places = {
        "count": " on a trial of one sample",
        **dict.fromkeys(("tied", "linear"), " at the mean stimulus"),
    }
    return " or".join(place for name, place in places.items() if name in chosen)


def _trials(result: Result) -> Iterator[str]:
    settings, tables = result.settings, result.tables
    fit = tables.get("fit")
    yield from trial_sentences(result, None if fit is None else fit.loc[fit["chosen"], "n_trials"].sum())
    if settings.get("versus_of"):
        yield "Each feature was the difference between the two intervals."
    if settings.get("absent_samples"):
        yield "Samples that were not shown counted as zero evidence."
    if "weights" in tables and "neutral" in tables["weights"] and tables["weights"]["neutral"].any():
        yield "Those that were shown were measured from their midpoint, where that fitted better than zero."


def _weights(result: Result) -> Iterator[str]:
    if "fit" not in result.tables:
        return
    settings, fit = result.settings, result.tables["fit"]
    yield (
        f"We modelled the probability of the response `{settings['positive']}` as λ/2 + (1 − λ) Φ(("
        f"{'b + ' if settings['bias'] else ''}w·x)/s), after Schrater's observer model, and fitted it by "
        f"maximum likelihood{', with one weight shared by all features' if settings['shared'] else ''}."
    )
    variances = list(dict.fromkeys(fit["variance"]))
    chosen = fit[fit["chosen"] & (fit["status"] == OK)]
    fixed = "" if settings["delta"] is None else f", with δ fixed at {settings['delta']:g}"
    yield f"The noise variance was {', or '.join(_VARIANCES[name] for name in variances)}{fixed}."
    if len(variances) > 1 and len(chosen):
        wins = [
            f"`{name}`" + (f" for {counted(n, 'group')}" if settings["by"] else "")
            for name, n in Counter(chosen["variance"]).items()
        ]
        guard = ""
        if "tied" in variances:
            guard = ", with a likelihood-ratio test to guard against a chance win of `tied`,"
        yield f"Comparison by BIC{guard} chose {listing(wins, quote='')}."
        yield "Intervals allow for the variance models that were passed over."
    if isinstance(settings["lapse"], str):
        kept = ", and kept only where it lowered BIC" if settings["lapse"] == "auto" else ""
        yield f"The lapse rate λ was fitted between 0 and 0.2{kept}."
        intervals = "profiled over λ"
    else:
        yield f"The lapse rate λ was fixed at {settings['lapse']:g}."
        intervals = "from the likelihood's curvature"
    yield (
        f"Weights are in standard deviations of the internal noise{noise_reference(result)}. "
        f"Standard errors come from the observed information, 95% intervals are {intervals}, and "
        "Wald p-values are Holm-corrected over features."
    )
    if (chosen["n_resamples"] > 0).any():
        widened = (
            ", widened like the others for terms that were not kept" if settings["lapse"] == "auto" else ""
        )
        unit = "whole groups of trials" if settings["grouped"] else "trials"
        yield (
            f"Bootstrap intervals are bias-corrected percentiles of {settings['n_resamples'] or 1000:,} "
            f"resamples of {unit}, under the chosen model{widened}."
        )
    if "level_check" in result.tables:
        yield (
            "A likelihood-ratio test asked whether each signal level needed an intercept towards the "
            "right answer."
        )
    if chosen["goodness_p"].notna().any():
        yield "Goodness of fit is a score test over bins of the decision variable."


def _information(result: Result) -> Iterator[str]:
    table = result.tables["information"]
    if table["information_nats"].isna().all():
        return
    targets = listing((f"the {name.replace('_', ' ')}" for name in dict.fromkeys(table["target"])), quote="")
    shown = ", on the trials that showed it" if result.settings.get("absent_samples") else ""
    yield f"Each feature's mutual information with {targets} came from smoothed rank histograms{shown}."
    if n_permutations := result.settings["n_permutations"]:
        yield (
            f"Its p-values come from {counted(n_permutations, 'permutation')} of the labels, corrected over "
            "features by the maximum statistic."
        )
    if table["added_nats"].notna().any():
        yield (
            "What a feature adds is the leave-one-out log-likelihood that a ridge logistic regression "
            "loses without it."
        )


def _efficiency(result: Result) -> Iterator[str]:
    if "efficiency" not in result.tables:
        return
    weights, table = result.tables["weights"], result.tables["efficiency"]
    if sources := list(dict.fromkeys(weights.loc[weights["ideal_relative"].notna(), "ideal_source"])):
        yield f"Ideal weights are those of {' or '.join(sources)}."
        cells = f"a state and a level of `{level}`" if (level := result.settings.get("level")) else "a state"
        yield f"Stimulus noise was all variation within {cells}."
    measures = [
        _MEASURES[str(name)].format(" or ".join(dict.fromkeys(rows["reference"])))
        for name, rows in table[table["status"] == OK].groupby("measure", sort=False)
    ]
    if measures:
        yield f"Efficiency was measured as {'; as '.join(measures)}."
    if set(table.loc[table["status"] == OK, "measure"]) - {"weights"}:
        yield "Intervals on ratios are percentiles of their resampled values."


def _axes(result: Result) -> Iterator[str]:
    if "axes" in result.tables:
        yield (
            "Informative axes maximised the mean log posterior of the labels under binned kernel densities, "
            "with each axis projected out of the whitened features before the next was sought. Their "
            "information and p-values come from repeating the search without each fifth of the trials."
        )
