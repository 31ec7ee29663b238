"""A link in numbers: its row of the table ``behaviour``, and the means over subjects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, unmeasured
from idealobserver.core.status import OK, Reason
from idealobserver.core.wording import counted
from idealobserver.fmri.links.link import Link, independent_columns, student_t
from idealobserver.model.families import Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.observer_model import Model
from idealobserver.model.population.design import Design
from idealobserver.model.population.fitting import fit_estimates
from idealobserver.model.population.inference import Readout
from idealobserver.model.terms import Bias, Columns, Features, Penalty
from idealobserver.stats.design import TINY
from idealobserver.stats.intervals import Z95
from idealobserver.stats.resampling import holm

_NUMBERS = ("choice_probability", "correlation", "weight", "low", "high", "p", "p_corrected")
# The SD of the prior on each term that is held constant, per SD of that term. It is far wider than any
# observer's weight, and keeps the fit finite where one kind of stimulus always got the same response.
_TERM_SD = 10.0


class _HeldConstant(Columns):
    name = "held_constant"

    def penalty(self, values: Floats) -> Penalty:
        precision = _TERM_SD**-2
        return Penalty(precision * values**2 / 2, precision * values, np.full(values.shape, precision))


def link_row(link: Link, evidence: Floats, *, is_binary: bool) -> dict[str, Any]:
    """The test of a link, and its size. ``evidence`` is of every decoded row.

    The weight is per residual standard deviation of the evidence: a probit's for a choice, and else in the
    response's own units.
    """
    row: dict[str, Any] = {"n_trials": float(len(link.response)), **dict.fromkeys(_NUMBERS, np.nan)}
    try:
        link.check()
        [parts] = link.parts(evidence[None])
        residuals = link.residuals(link.of_trials(evidence))
        if not parts.any():
            raise NotMeasurableError("no evidence", "the decoder gave every trial of a state the same")
    except NotMeasurableError as error:
        return row | {"status": error.reason}
    t = float(student_t(parts))
    df = len(parts) - 1
    row |= {"correlation": parts.sum(), "p": 2 * stdtr(df, -abs(t))}

    residuals /= np.sqrt(residuals @ residuals / link.df)
    if is_binary:
        row["choice_probability"] = _choice_probability(link, residuals)
        terms = independent_columns(link.nuisance - link.nuisance.mean(axis=0), link.nuisance)
        held = _HeldConstant(terms * np.sqrt(len(terms)))
        fit = fit_model(Model(Probit(link.response > 0), [Features(residuals), Bias(), held]))
        if fit.status != OK:
            reason = Reason(fit.status.cause, "the evidence and the stimuli decide every response")
            return row | {"status": reason}
        weight = fit.estimate("features")
    else:
        weight = float(residuals @ link.response / link.df)
    # The confidence interval excludes zero just when the test does.
    half_width = abs(weight) * stdtrit(df, 0.975) / max(abs(t), TINY)
    return row | {"weight": weight, "low": weight - half_width, "high": weight + half_width, "status": OK}


def _choice_probability(link: Link, residuals: Floats) -> float:
    """The area under the ROC between the two responses, over all pairs of trials that share a state."""
    n_ordered = n_pairs = 0.0
    for state in (0, 1):
        is_second = link.response[link.state == state] > 0
        n_second = is_second.sum()
        ranks = pd.Series(residuals[link.state == state]).rank()
        n_ordered += ranks[is_second].sum() - n_second * (n_second + 1) / 2  # Mann and Whitney's U
        n_pairs += n_second * (len(is_second) - n_second)
    return n_ordered / n_pairs


def correct_links(tables: dict[str, pd.DataFrame]) -> list[IdealObserverWarning]:
    """Correct the p-values of a subject's table ``behaviour``, and warn once of links without a weight."""
    if "behaviour" not in tables:
        return []
    table = _with_holm(tables["behaviour"])
    tables["behaviour"] = table
    failed = table.loc[table["weight"].isna(), "status"]
    if failed.empty:
        return []
    return unmeasured(f"Of {counted(len(table), 'link')} to the response, {len(failed):,}", failed.iloc[0])


def _with_holm(table: pd.DataFrame) -> pd.DataFrame:
    """The table with ``p_corrected``, by Holm's correction over all of its tests."""
    p = table["p"].dropna()
    return table.assign(p_corrected=pd.Series(holm(p.to_numpy(float)), p.index, dtype=float))


def group_links(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The table ``group_behaviour``: the population's weight for each region, task and pair."""
    if "behaviour" not in tables:
        return {}
    table = tables["behaviour"]
    keys = [name for name in ("region", "task", "contrast") if name in table]
    rows = []
    for key, own in table.dropna(subset="weight").groupby(keys, sort=False):
        row: dict[Any, Any] = dict(zip(keys, key, strict=True)) | {"n_subjects": len(own)}
        row |= own[["choice_probability", "correlation", "weight"]].mean().to_dict()
        row |= dict.fromkeys(["low", "high", "sd_between", "p", "p_corrected"], np.nan)
        rows.append(row | _population(own))
    return {"group_behaviour": _with_holm(pd.DataFrame(rows))} if rows else {}


def _population(own: pd.DataFrame) -> dict[str, Any]:
    """The mean of the subjects' weights in a random-effects model, with its test."""
    if len(own) < 2:
        return {"status": Reason("too few subjects", "their spread shows only in two or more")}
    # A weight and its own error rise together, and weighing by that would bias the mean.
    per_trial = np.median(((own["high"] - own["low"]) / (2 * Z95)) ** 2 * own["n_trials"])
    errors = np.sqrt(per_trial / own["n_trials"].to_numpy(float))
    design = Design(np.arange(len(own)), np.zeros((len(own), 0), dtype=int))
    [population] = fit_estimates(design, own["weight"].to_numpy(float)[None], errors[None])
    readout = Readout.linear(design, np.ones((1, 1)), np.zeros(1))
    test = population.tests(np.ones((1, 1, 1)), readout).of(0, 0)
    if test.alike:
        return {"status": Reason("no spread", "every subject has the same weight")}
    low, high = test.limits
    spread = population.spreads(readout)[0, 0]
    return {
        "weight": test.estimate,
        "low": low,
        "high": high,
        "sd_between": spread,
        "p": test.p,
        "status": OK,
    }
