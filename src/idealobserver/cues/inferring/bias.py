"""Bias against conflict: what was observed, and what each fitted observer would do on the same trials."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.group_tables import split_table
from idealobserver.cues.causal import causal_inference
from idealobserver.cues.inferring.family import (
    CAUSAL,
    FUSION,
    LOG_ODDS,
    LOG_PRIOR,
    LOG_SIGMAS,
    SEGREGATION,
    Reports,
)
from idealobserver.cues.inferring.fitting import GroupFits, ObserverFit
from idealobserver.cues.inferring.reading import SAME, Coding
from idealobserver.model.families import MEAN
from idealobserver.model.lapses import LAPSE, lapsing
from idealobserver.stats.intervals import Z95

_MOST_SIZES = 7  # of conflict; with both signs, a panel has room for their points
# Both cues' noise, on a Fibonacci lattice of 89 points. A mean report is then right to a line's width.
_NOISE = ndtri((np.outer(np.arange(89), [1, 55]) % 89 + 0.5) / 89)
_SHIFTS = np.linspace(-5, 5, 401)  # in units of the cues' spread


def conflict_bins(sizes: Floats) -> Floats:
    """The sizes of conflict to which all are rounded: each one if they are few, or else some quantiles."""
    sizes = sizes[~np.isnan(sizes)].round(9)
    if len(distinct := np.unique(sizes)) <= _MOST_SIZES:
        return distinct
    return np.unique(np.quantile(sizes, (np.arange(_MOST_SIZES) + 0.5) / _MOST_SIZES, method="nearest"))


def bias_table(
    reports: Reports, group: GroupFits, coding: Coding, bins: Floats, cues: Sequence[str]
) -> pd.DataFrame:
    """A row for each judged cue and conflict, which is the other cue less the judged one."""
    both = np.flatnonzero(~np.isnan(reports.cues).any(axis=0))
    reports = reports.take(both)
    rows = group.rows[both]
    own, other = np.where(reports.judged == 0, reports.cues, reports.cues[::-1])
    conflicts = (other - own) * coding.spread
    nearest = np.abs(np.abs(conflicts)[:, None] - bins).argmin(axis=1)
    conflicts = np.sign(conflicts) * bins[nearest] + 0.0  # adding zero turns −0 into 0
    causal = group.fits[CAUSAL]
    made = {name: fit.model.probability(fit.peak[None]).value[0, rows] for name, fit in group.fits.items()}
    if coding.task == "pointing":
        attended = 1 - causal.value(LAPSE) * reports.guessing / made[CAUSAL]
        values = {name: _mean_reports(reports, name, fit, coding) - own for name, fit in group.fits.items()}
        values["observed"] = reports.responses - own
    else:
        values = {name: np.where(reports.responses > 0, each, 1 - each) for name, each in made.items()}
        values["observed"] = 1.0 * (reports.responses > 0)

    table = []
    keys = pd.DataFrame({"judged": reports.judged, "conflict": conflicts})
    for (cue, conflict), some in split_table(keys, ["judged", "conflict"]):
        if coding.task == "pointing":
            found = _means(values, some, attended[some]) * coding.spread
        else:
            found = _shares(values, some)
        if coding.task == "choice":
            found[:] = _shifts(found.to_numpy(), own[some], cue, causal) * coding.spread
        judged = SAME if coding.task == "same" else cues[cue]
        table.append({"judged": judged, "conflict": conflict, "n_trials": len(some), **found.to_dict()})
    return pd.DataFrame(table)[["judged", "conflict", "n_trials", "observed", "low", "high", *group.fits]]


def _mean_reports(reports: Reports, observer: str, fit: ObserverFit, coding: Coding) -> Floats:
    """A fitted observer's mean report on each trial, over its sensory noise."""
    sigmas = np.exp([fit.value(name) for name in LOG_SIGMAS])
    pairs, pair = np.unique(reports.cues.T, axis=0, return_inverse=True)
    belief = causal_inference(
        pairs[:, None] + _NOISE * sigmas,
        sigmas,
        prior_sigma=np.exp(fit.value(LOG_PRIOR)),
        prior_mean=fit.value(MEAN),
        p_common={FUSION: 1, SEGREGATION: 0}.get(observer, expit(fit.value(LOG_ODDS))),
    )
    estimates = belief.estimates
    if len(coding.answers):
        estimates = coding.answers[np.searchsorted(coding.edges[1:-1], estimates)]
    means: Floats = estimates.mean(axis=1)[pair, reports.judged]
    return means


def _means(values: Mapping[str, Floats], rows: Ints, weights: Floats) -> "pd.Series[float]":
    """Mean reports, with a confidence interval. Each counts by the probability that it was no lapse."""
    weights = weights + 1e-12  # every report may have been a lapse
    shares = weights / weights.sum()
    means = {name: shares @ each[rows] for name, each in values.items()}
    error = np.linalg.norm(shares * (values["observed"][rows] - means["observed"]))
    limits = {"low": means["observed"] - Z95 * error, "high": means["observed"] + Z95 * error}
    return pd.Series(means | limits)


def _shares(values: Mapping[str, Floats], rows: Ints) -> "pd.Series[float]":
    """Shares of positive responses, with Agresti and Coull's confidence interval for the observed one."""
    means = {name: each[rows].mean() for name, each in values.items()}
    middle = (means["observed"] * len(rows) + 2) / (len(rows) + 4)
    error = np.sqrt(middle * (1 - middle) / (len(rows) + 4))
    return pd.Series(means | {"low": max(middle - Z95 * error, 0), "high": min(middle + Z95 * error, 1)})


def _shifts(shares: Floats, levels: Floats, cue: int, fit: ObserverFit) -> Floats:
    """How far the judged cue would have to move for it alone to give these shares of positive responses."""
    levels, counts = np.unique(levels, return_counts=True)
    alone = ndtr((_SHIFTS[:, None] + levels - fit.value(MEAN)) / np.exp(fit.value(LOG_SIGMAS[cue])))
    curve = lapsing(alone @ counts / counts.sum(), fit.value(LAPSE))
    return np.interp(shares, curve, _SHIFTS, left=np.nan, right=np.nan)
