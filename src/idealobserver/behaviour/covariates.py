"""The tables ``history`` and ``controls``, and the summary's lines on the design."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.drift import attempted
from idealobserver.behaviour.terms import Controls, Covariates, History
from idealobserver.core.arrays import Floats
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing, p_text
from idealobserver.model.drift import random_walk
from idealobserver.model.drift_stretches import free_parameters
from idealobserver.model.fitting import Fit
from idealobserver.model.responses.choices import for_classes
from idealobserver.model.terms import Bias, Term
from idealobserver.stats import dependence
from idealobserver.stats.dependence import Inflation, TrialOrder

_REDUNDANT = Reason("constant feature", "it does not vary on these trials, or follows from the others")
_NUMBERS = ["weight", "se", "low", "high", "p", "design_effect"]
# A design effect below this widens an interval by under a tenth, which is not worth a line.
_NOTABLE = 1.2
_MOST_LISTED = 4  # constraints in a summary. The table `comparisons` holds them all
# Each cosine makes responses seem to alternate a little, and many are slow to fit.
_N_WAVES = (2, 4, 8, 16)
# Over all classes, the cosines get at most one weight per this many trials, and this many weights in all.
_TRIALS_PER_WAVE = 10
_MOST_WAVES = 100


def covariate_terms(trials: Trials) -> list[Covariates]:
    """The terms for the history and the controls that these trials carry."""
    terms = [History.for_trials(trials, {}), Controls.for_trials(trials, {})]
    return [term for term in terms if term is not None]


def covariate_tables(
    trials: Trials,
    fit: Fit | Reason,
    inflation: Inflation | None = None,
    limits: Mapping[str, Floats] | None = None,
    walking: Sequence[str] = (),
) -> dict[str, pd.DataFrame]:
    """One group's tables for its `covariate_terms`.

    Parameters
    ----------
    trials : Trials
    fit : Fit, or the reason why there is none
        Its model has those terms.
    inflation : Inflation
        Of all its parameters.
    limits : mapping of term to array of shape (2, n_parameters), optional
        The controls' confidence intervals, in place of Wald's.
    walking : sequence of str
        The terms that drift beside the bias while the history is measured.
    """
    tables = {}
    for term in covariate_terms(trials):
        if isinstance(fit, Fit) and isinstance(fitted := fit.model.terms.get(term.name), Covariates):
            term = fitted  # which may have a weight for each class
        numbers = np.full((len(term.rows), len(_NUMBERS)), np.nan)
        statuses: Any = fit
        if isinstance(fit, Fit) and inflation is not None:
            found: Floats | Reason
            if not isinstance(term, History):
                block = fit.model.block(term.name)
                own_limits = (limits or {}).get(term.name)
                found = _numbers(fit.estimates[block], fit.errors[block], inflation.of(block), own_limits)
            elif term.branches:
                found = _history_beside_waves(trials, fit)
            else:
                found = _history_beside_drift(trials, fit, walking)
            if isinstance(found, Reason):
                statuses = found
            else:
                numbers[term.measured] = found
                statuses = [OK if each else _REDUNDANT for each in term.measured]
        tables[term.name] = term.rows.assign(**dict(zip(_NUMBERS, numbers.T, strict=True)), status=statuses)
    return tables


def _numbers(weights: Floats, errors: Floats, inflation: Inflation, limits: Floats | None = None) -> Floats:
    """A row of `_NUMBERS` for each weight."""
    if limits is None:
        limits = weights + np.outer([-1, 1], inflation.radius * errors)
    se = errors * np.sqrt(inflation.design_effect)
    return np.transpose([weights, se, *limits, inflation.p(weights / errors), inflation.design_effect])


def _history_beside_drift(trials: Trials, fit: Fit, walking: Sequence[str]) -> Floats | Reason:
    """The history's numbers while the bias wanders, which a steady fit would take for repeated responses."""
    model = fit.model
    if Bias.name not in model.terms or not free_parameters(fit)[model.index(Bias.name)]:
        bias = Bias()  # one that is held on average can still wander
        if Bias.name in model.terms:
            bias.start = fit.parameters[model.index(Bias.name)]
        fit = fit.with_terms(bias)
    assert trials.context is not None
    blocks = trials.context.blocks
    walk = attempted(partial(random_walk, fit, [*walking, Bias.name], blocks=blocks, returning=True))
    if isinstance(walk, Reason):
        return _history_beside_drift(trials, fit, ()) if walking else walk
    weights, covariance = walk.steady(History.name)
    order = TrialOrder.of(model.family.responses, alike=np.arange(model.n_rows), blocks=blocks)
    inflation = dependence.inflation(walk.influence(History.name), order)
    return _numbers(weights, np.sqrt(np.diag(covariance)), inflation)


def _history_beside_waves(trials: Trials, fit: Fit) -> Floats:
    """The same for a choice among several, whose biases follow as many slow cosines as lower AIC."""
    n_trials = fit.model.n_rows
    classes = range(int(fit.model.family.responses.max()) + 1)
    times = np.pi * (np.arange(n_trials)[:, None] + 0.5) / n_trials
    fits = [fit]
    for n_waves in _N_WAVES:
        if n_waves * len(classes) > min(n_trials / _TRIALS_PER_WAVE, _MOST_WAVES):
            break
        waves = np.cos(times * np.arange(1, n_waves + 1))
        term = for_classes(Term(waves, name="waves"), classes, n_trials, common=waves, centred=False)
        fits.append(fit.with_terms(term))
    finite = [each for each in fits if each.status == OK]
    best = min(finite, key=lambda each: each.n_parameters - each.log_likelihood)  # half of AIC
    assert trials.context is not None
    order = TrialOrder.of(fit.model.family.responses, alike=np.arange(n_trials), blocks=trials.context.blocks)
    block = best.model.block(History.name)
    return _numbers(best.estimates[block], best.errors[block], best.inflation(order).of(block))


def design_lines(
    tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any], design_effects: Sequence[float]
) -> list[str]:
    """What dependence did to the main estimates' intervals, and what the further tables hold."""
    line = "The order of the rows is taken as that of the trials."
    effects = np.asarray(design_effects, dtype=float)
    if (effects > _NOTABLE).any():
        raised = counted(int((effects > _NOTABLE).sum()), "standard error")
        most = np.sqrt(np.nanmax(effects))
        line += f" Dependence between trials raised {raised}, by up to {most:.1f} times."
    lines = [line]
    if "history" in tables:
        lines += _history_lines(tables["history"], grouped=bool(settings["by"]))
    if "comparisons" in tables:
        lines += comparison_lines(tables["comparisons"], settings)
    return lines


def _history_lines(table: pd.DataFrame, *, grouped: bool) -> list[str]:
    last = table[(table["lag"] == 1) & (table["status"] == OK)]
    parts = []
    for term, rows in last.groupby("term", sort=False):
        if grouped:
            n_reliable = int((rows["p"] <= 0.05).sum())
            size = (
                f"a median weight of {rows['weight'].median():.2f} (reliable in {n_reliable} of {len(rows)})"
            )
        else:
            row = rows.iloc[0]
            size = f"a weight of {row['weight']:.2f} ({row['low']:.2f} to {row['high']:.2f})"
        what = "outcome" if term == "correct" else str(term)
        parts.append(f"the last {what} had {size}")
    return [f"In the decision, {listing(parts, quote='')}."] if parts else []


def comparison_lines(table: pd.DataFrame, settings: Mapping[str, Any]) -> list[str]:
    """The verdict on each fixed or common parameter."""
    claims = {name: f"`{name}` = {value:g}" for name, value in settings.get("fix", {}).items()}
    claims |= {name: f"A common `{name}`" for name in settings.get("common", [])}
    lines = []
    for name, claim in list(claims.items())[:_MOST_LISTED]:
        rows = table[table["parameter"] == name]
        p = rows["p"].dropna()
        if p.empty:
            lines.append(f"{claim} could not be tested ({rows['status'].iloc[0].cause}).")
        elif len(rows) == 1:
            verdict = "was rejected" if p.item() <= 0.05 else "was not rejected"
            lines.append(f"{claim} {verdict} ({p_text(p.item(), named=True)}).")
        else:
            lines.append(
                f"{claim} was rejected (p ≤ 0.05, uncorrected) in {(p <= 0.05).sum()} of {len(p)} tests."
            )
    return lines
