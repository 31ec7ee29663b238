"""A result's finding in a sentence, and a few lines of detail."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from idealobserver.behaviour.covariates import design_lines
from idealobserver.behaviour.credit.detection.summary import detection_lines
from idealobserver.behaviour.drift import drift_lines
from idealobserver.behaviour.internal_noise import internal_noise_line
from idealobserver.behaviour.population.quantities import feature_names
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_lines, split_table, trials_line
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing, p_text

_MOST_WEIGHTS = 8  # that fit on a line
_MEASURE_NAMES = {"d_prime": "d′", "weights": "weights", "information": "information"}


class _Reliable(NamedTuple):
    """Two parts of a sentence, such as "both features" and " in 5 of 6 subjects"."""

    which: str
    where: str


def credit_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the coding and each group's fit."""
    by = settings["by"]
    fit = tables["fit"]
    chosen = fit[fit["chosen"]].reset_index(drop=True)
    lines = [
        _finding(tables, settings),
        trials_line(int(chosen["n_trials"].sum()), tables["dropped"]),
        _coding(settings),
        *detection_lines(tables, settings),
        *design_lines(tables, settings, tables["weights"]["design_effect"].tolist()),
        *drift_lines(tables),
        *_variances(fit, by),
        *_state_gain(chosen, by),
        *_axes(tables, by),
    ]
    if "internal_noise" in tables:
        lines.append(internal_noise_line(tables["internal_noise"]))
    weights = tables["weights"]["weight"].to_numpy().reshape(len(chosen), -1)  # (group, feature)
    details = group_lines(chosen, by, lambda rows: _fit(rows.iloc[0], weights[rows.index[0]]))
    return "\n".join([*lines, *settings["notes"], "", *details])


def _coding(settings: Mapping[str, Any]) -> str:
    """Which response the weights favour."""
    if words := words_for(settings):
        return words.coding
    positive = f"The positive response is `{settings['positive']}`"
    negative = f"the other is `{settings['negative']}`."
    if not settings["versus_of"] or "no_interval" in settings:
        return f"{positive}; {negative}"
    return (
        f"{positive}, taken to mean a choice of the interval with {listing(settings['versus_of'], most=1)}; "
        f"{negative} If it is the reverse, use {option('positive')}."
    )


def information_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """Which features carry information about each target."""
    clauses = []
    for target, rows in tables["information"].groupby("target", sort=False):
        which, where = _reliable(rows, settings)
        clauses.append(f"about the {str(target).replace('_', ' ')}, {which}{where}")
    finding = "No tests were run."
    if settings["n_permutations"]:
        finding = f"Features that carried information: {'; '.join(clauses)}."
    n_trials = sum(
        tables["information"]["n_trials"].iloc[rows].max()
        for _, rows in split_table(tables["information"], settings["by"])
    )
    details = [trials_line(n_trials, tables["dropped"]), *_axes(tables, settings["by"]), *settings["notes"]]
    return "\n".join([finding, *details])


def _axes(tables: Mapping[str, pd.DataFrame], by: Sequence[str]) -> list[str]:
    """A line for each target's axes."""
    if "axis_information" not in tables:
        return []
    lines = []
    for target, rows in tables["axis_information"].dropna(subset="p").groupby("target", sort=False):
        axes = [axis for _, axis in rows.groupby("axis")]
        nats = listing((f"{axis['information_nats'].mean():.3f}" for axis in axes), quote="")
        if by:
            n_reliable = listing(((axis["p"] <= 0.05).sum() for axis in axes), quote="")
            tests = f"means; reliable in {n_reliable} of {counted(len(axes[0]), 'group')}"
        else:
            tests = ", ".join(p_text(p, named=True) for p in rows["p"])
        noun = "axes" if len(axes) > 1 else "axis"
        lines.append(f"Held out, the {target}'s {noun} added {nats} nats ({tests}).")
    return lines


def _finding(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    weights = tables["weights"].assign(feature=feature_names(tables["weights"]))
    fit = tables["fit"]
    information = tables["information"]
    about_state = information[information["target"] == "state"]
    clauses = []
    if about_state["p_corrected"].notna().any():
        which, where = _reliable(about_state, settings)
        clauses.append(f"{which} carried information about the state{where}")
    if weights["weight"].isna().all():
        clauses.append(f"the weights could not be measured ({weights['status'].iloc[0].cause})")
    elif len(weights) == fit["chosen"].sum() and settings.get("period"):  # its one weight is 1
        clauses.append(f"the responses followed {listing(weights['feature'][:1])}")
    elif settings["shared"]:
        shared = fit[fit["chosen"]].assign(feature="their sum", p_corrected=fit["weights_p"])
        _, where = _reliable(shared, settings)
        verdict = "reliable" if (shared["p_corrected"] <= 0.05).any() else "not reliable"
        clauses.append(f"the shared weight was {verdict}{where}")
    else:
        clauses.append(_reliable_weights(weights, fit[fit["chosen"]], settings))
    anything_used = (fit["weights_p"] <= 0.05).any() or (weights["p_corrected"] <= 0.05).any()
    if anything_used and "efficiency" in tables and (efficiency := _efficiency(tables["efficiency"])):
        clauses.append(efficiency)
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _reliable_weights(weights: pd.DataFrame, chosen: pd.DataFrame, settings: Mapping[str, Any]) -> str:
    """Correlated features can be reliable together, and none of them alone. Fixed weights have no test."""
    is_fixed = weights["feature"].isin(list(settings["fix"]))
    if is_fixed.all():
        return "every weight was fixed"
    if is_fixed.any():
        held = listing(list(dict.fromkeys(weights["feature"][is_fixed])), most=4)
        return f"with {held} fixed, {_reliable_weights(weights[~is_fixed], chosen, settings)}"
    n_together = int((chosen["weights_p"] <= 0.05).sum())
    if (weights["p_corrected"] <= 0.05).any() or not n_together:
        which, where = _reliable(weights, settings)
        return f"{which} had a reliable weight in the decision{where}"
    where = f" in {n_together} of {counted(len(chosen), 'group')}" if settings["by"] else ""
    return f"together the features moved the decision{where}, though none could be singled out"


def _state_gain(chosen: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """A line if the state gain was kept, which is where it has a standard error."""
    n_kept = int(chosen.filter(regex=r"^state_gain.*_se$").notna().any(axis=1).sum())
    where = f" in {counted(n_kept, 'group')}" if by else ""
    line = f"The state moved the responses beyond the features{where}, and the weights allow for that."
    return [line] if n_kept else []


def _reliable(rows: pd.DataFrame, settings: Mapping[str, Any]) -> _Reliable:
    """The features with corrected p ≤ 0.05 in most groups, and in how many groups all of them have it."""
    features = list(dict.fromkeys(rows["feature"]))
    hits = (rows["p_corrected"] <= 0.05).to_numpy().reshape(-1, len(features))  # (group, feature)
    usual = hits.mean(axis=0) > 0.5
    n_groups = len(hits)
    are_people = settings["participant"] is not None and len(settings["by"]) == 1
    groups = f"{n_groups} subjects" if are_people else f"{n_groups} groups"
    if not hits.any():
        return _Reliable("no feature", "")
    if not usual.any():
        where = f" in {hits.any(axis=1).sum()} of {groups}, though no single one did in more than half"
        return _Reliable("at least one feature", where)

    found = [feature for feature, holds in zip(features, usual, strict=True) if holds]
    if len(features) == 1:
        which = listing(found)
    elif len(found) == len(features):
        which = "both features" if len(found) == 2 else f"all {len(found)} features"
    else:
        which = f"{len(found)} of {len(features)} features ({listing(found, most=4)})"

    n_with_all = int(hits[:, usual].all(axis=1).sum())
    if n_groups == 1:
        where = ""
    elif n_with_all == n_groups:
        where = f" in each of {groups}"
    elif n_with_all > n_groups / 2:
        where = f" in {n_with_all} of {groups}"
    else:
        where = f", each in most of {groups}"
    return _Reliable(which, where)


def _efficiency(table: pd.DataFrame) -> str:
    medians = table[table["status"] == OK].groupby("measure", sort=False)["efficiency"].median()
    parts = [f"{_percent(share)} by {_MEASURE_NAMES[str(name)]}" for name, share in medians.items()]
    lead = "efficiency" if len(table) == len(_MEASURE_NAMES) else "median efficiency"
    return f"{lead} was {listing(parts, quote='')}" if parts else ""


def _percent(share: float) -> str:
    """Whole per cents, with a decimal where they would say too little or round to 100."""
    return f"{share:.1%}" if share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def _variances(fit: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """A line for each variance model, other than the plain one, that won a comparison."""
    wins = Counter(fit.loc[fit["chosen"] & (fit["status"] == OK), "variance"])
    were_compared = not fit["chosen"].all()
    lines = []
    for name, driver in {"count": "the number of samples", "tied": "the sum of both intervals"}.items():
        if wins[name] and were_compared:
            where = f" in {counted(wins[name], 'group')}" if by else ""
            lines.append(f"The internal noise changed with {driver} (`{name}` variance){where}.")
    return lines


def _fit(row: "pd.Series[Any]", weights: Floats) -> str:
    if row["status"] != OK:
        return f"not measurable ({row['status'].cause})"
    values = " ".join("-" if pd.isna(weight) else f"{weight:.3g}" for weight in weights)
    noise = f"σ {row['sigma']:.3g}" if "sigma" in row else f"{row['variance']} variance"
    model = f"{noise}, lapse {row['lapse']:.2g}, log-likelihood {row['log_likelihood']:.3f}"
    return f"{model}, weights {values}" if len(weights) <= _MOST_WEIGHTS else model
