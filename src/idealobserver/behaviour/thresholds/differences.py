"""Differences between the thresholds of conditions, within each participant."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table, stacked
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.model.population.design import MOST_COMPARED
from idealobserver.stats.dependence import inflation
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate, difference, ratio
from idealobserver.stats.resampling import holm

DIFFERENCE_COLUMNS = ("compared", "compared_with", "difference", "ratio", "p_corrected")
# The column of `thresholds` in which each group's `Influence` comes here. It goes no further.
INFLUENCE = "_influence"


@dataclass(frozen=True)
class Influence:
    """How the trials at some ``times`` move a threshold on its axis.

    Its interval has the ``radius``, and would have had ``own_radius`` but for dependence between trials.
    """

    times: Ints
    values: Floats
    radius: float
    own_radius: float


def add_differences(
    found: Findings, trials: Trials, compared: int | None, constraints: Constraints, *, log: bool
) -> Findings:
    """Compare each pair of levels of the ``by`` column at this index, within the others."""
    with_influences = found.tables["thresholds"]
    table = with_influences.drop(columns=INFLUENCE, errors="ignore")
    tables = {**found.tables, "thresholds": table}
    if compared is not None and "threshold" not in constraints.names:
        column = found.by[compared]
        others = [name for name in found.by if name != column]
        if 2 <= table[column].nunique() <= MOST_COMPARED:
            keys, rows = zip(*split_table(table, others), strict=True)
            pairs = [_pairs(with_influences.iloc[own], column, trials, log=log) for own in rows]
            tables["differences"] = stacked(others, keys, pairs)
    return replace(found, tables=tables)


def _pairs(rows: pd.DataFrame, column: str, trials: Trials, *, log: bool) -> pd.DataFrame:
    found = []
    for first, second in combinations(rows.to_dict("records"), 2):
        found.append([str(second[column]), str(first[column]), *_compared([second, first], trials, log=log)])
    names = [*UNKNOWN.columns("difference"), *UNKNOWN.columns("ratio"), "design_effect", "p_corrected"]
    table = pd.DataFrame(found, columns=["compared", "compared_with", *names])
    table = table.astype(dict.fromkeys(names, float))
    tested = table["p_corrected"].notna()
    table.loc[tested, "p_corrected"] = holm(table.loc[tested, "p_corrected"].to_numpy())
    statuses = [OK if each else Reason("a threshold was not measurable") for each in tested]
    return table.assign(status=pd.Series(statuses, dtype=object))


def _compared(pair: list[Any], trials: Trials, *, log: bool) -> list[float]:
    """The difference and the ratio of two rows' thresholds, the difference's design effect, and its p.

    The intervals are combined as they would be for independent trials. The rule for dependence is then
    applied to the comparison's own influences, in which a drift that both conditions share cancels.
    """
    influences: list[Influence] = [row[INFLUENCE] for row in pair]
    if None in influences:
        return [*UNKNOWN, *UNKNOWN, np.nan, np.nan]
    first, second = (
        Estimate(row["threshold"], row["low"], row["high"]).widened(own.own_radius / own.radius, log=log)
        for row, own in zip(pair, influences, strict=True)
    )
    times = np.flatnonzero(np.bincount(np.concatenate([own.times for own in influences])))
    on_axis = np.zeros((2, len(times)))
    positions = [np.searchsorted(times, own.times) for own in influences]
    for values, where, own in zip(on_axis, positions, influences, strict=True):
        values[where] = own.values
    # Only a parameter in common lets one trial move both thresholds.
    products = on_axis @ on_axis.T
    correlation = 0.0
    if products[0, 1]:
        correlation = np.clip(products[0, 1] / np.sqrt(products.diagonal().prod()), -1, 1)

    thresholds = np.array([first.value, second.value])
    in_levels = thresholds if log else np.ones(2)
    in_logs = np.ones(2) if log else thresholds[::-1]  # up to a factor
    weights = np.array([in_levels, in_logs]) * [1, -1]
    serial = inflation(weights @ on_axis, Course.of(trials, times).order().with_conditions(positions))
    # Overdispersion has widened the intervals already. Only what the rule asks beyond that is added.
    shares = weights**2 * products.diagonal() + np.finfo(float).tiny
    radius = np.sqrt(shares @ [own.own_radius**2 for own in influences] / shares.sum(axis=1))
    factors = np.maximum(serial.radius / radius, 1)

    gap = difference(first, second, correlation)
    # The test is the interval's own: zero lies this share of the way to a limit.
    nearer_limit = gap.low if gap.value > 0 else gap.high
    reach = gap.value / (gap.value - nearer_limit)
    p = max(2 * ndtr(-Z95 * abs(reach)), serial.p(reach * radius)[0])
    quotient = ratio(first, second, correlation).widened(factors[1], log=True)
    return [*gap.widened(factors[0]), *quotient, serial.design_effect[0], p]
