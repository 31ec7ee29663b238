"""One group's tables ``detection`` and ``roc``, and what it adds to the means over groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from idealobserver.behaviour.credit.detection.binormal import (
    D_A,
    LOG_RATIO,
    area,
    counted_ratings,
    finite_d_a,
    fit_roc,
    state_sd,
)
from idealobserver.behaviour.credit.detection.reading import Rated
from idealobserver.behaviour.design import trial_order
from idealobserver.behaviour.population.quantities import LOG, Own, Quantity, bounded
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.status import OK, Status
from idealobserver.core.trials import Trials
from idealobserver.stats.dependence import TrialOrder, inflation
from idealobserver.stats.intervals import UNKNOWN, Estimate

# The curve has a point at each of these scores in each state, so that both of its arms are smooth.
_CURVE_Z = np.linspace(-3.5, 3.5, 29)
_FOR_MEANS = "d_a_for_means"
_QUANTITIES = (
    Quantity("d_a", has_null=True),
    Quantity("area", scale=bounded(0, 1)),
    Quantity("sd_ratio", scale=LOG, has_null=True),
)


def measure_detection(trials: Trials, rated: Rated) -> Findings:
    """A row of ``detection``, and an ROC, for each of the signal's levels."""
    rows = []
    rocs = []
    warnings = []
    for level in rated.levels_of(trials):
        own = trials.take(rated.at_level(trials, level))
        ratings = rated.ratings(own)
        second = rated.second(own)
        row = _row(ratings, second, trial_order(own))
        row[_FOR_MEANS] = row["d_a"] if row["status"] == OK else finite_d_a(ratings, second)
        roc = _points(ratings, second, -1 if rated.falling else 1)
        if row["status"] == OK:
            roc = pd.concat([roc, roc_curve(row["d_a"], row["sd_ratio"])], ignore_index=True)
        if rated.levels:
            row = {"level": level, **row}
            roc.insert(0, "level", level)
        rows.append(row)
        rocs.append(roc)
        warnings += unmeasured("d_a" if level is None else f"d_a at level {level}", row["status"])
    return Findings({"detection": pd.DataFrame(rows), "roc": pd.concat(rocs, ignore_index=True)}, warnings)


def take_own_estimates(tables: Mapping[str, pd.DataFrame]) -> list[Own]:
    """What is averaged over groups. The stand-ins for d_a are taken out of the table.

    Ratings without a fit are mostly the best performers', so leaving them out would bias every mean.
    """
    if (table := tables.get("detection")) is None:
        return []
    d_a = table.pop(_FOR_MEANS)
    filled = table.assign(d_a=d_a, area=area(d_a.to_numpy()))
    levels = table["level"].astype(str) if "level" in table else ""
    return [Own.of(quantity, filled, quantity.name, features=levels) for quantity in _QUANTITIES]


def _row(ratings: Floats, second: Bools, order: TrialOrder) -> dict[str, Any]:
    """Wald's intervals for d_a and ln s, under the rule for dependence."""
    d_a = log_ratio = np.array(UNKNOWN)
    design_effect = log_likelihood = np.nan
    status: Status = OK
    try:
        fit, influence = fit_roc(ratings, second)
    except NotMeasurableError as error:
        status = error.reason
    else:
        own = [fit.model.index(D_A), fit.model.index(LOG_RATIO)]
        errors = fit.errors[own]
        if TrialOrder.of(ratings, alike=ratings).units is None:  # sorted, as when made from a table of counts
            order = TrialOrder(order.stimuli)
        dependence = inflation(influence[own], order, variances=errors**2)
        d_a, log_ratio = fit.estimates[own, None] + np.outer(dependence.radius * errors, [0, -1, 1])
        design_effect = dependence.design_effect[0]
        log_likelihood = fit.log_likelihood
    return {
        **Estimate(*d_a).columns("d_a"),
        **Estimate(*np.exp(log_ratio)).columns("sd_ratio"),
        **Estimate(*area(d_a)).columns("area"),
        "design_effect": design_effect,
        "log_likelihood": log_likelihood,
        "n_trials": len(ratings),
        "status": status,
    }


def _points(ratings: Floats, second: Bools, sign: int) -> pd.DataFrame:
    """Each state's share of trials with each rating or a higher one. The lowest gives (1, 1), and no row."""
    labels, categories = np.unique(ratings, return_inverse=True)
    at_least = counted_ratings(categories, second)[:, ::-1].cumsum(axis=1)
    with np.errstate(invalid="ignore"):  # a state may have no trials
        rates = at_least[:, :-1] / at_least[:, -1:]
    return _roc("observed", sign * labels[:0:-1], rates)


def roc_curve(d_a: float, sd_ratio: float) -> pd.DataFrame:
    """The binormal model's ROC, as rows of the table ``roc``."""
    means = np.array([[-d_a / 2], [d_a / 2]])
    sds = state_sd(np.log(sd_ratio) * np.array([[-1], [1]]))
    criteria = np.sort(means + sds * _CURVE_Z, axis=None)[::-1]
    return _roc("fitted", np.nan, ndtr((means - np.r_[np.inf, criteria, -np.inf]) / sds))


def _roc(kind: str, rating: Floats | float, rates: Floats) -> pd.DataFrame:
    return pd.DataFrame({"kind": kind, "rating": rating, "false_alarm_rate": rates[0], "hit_rate": rates[1]})
