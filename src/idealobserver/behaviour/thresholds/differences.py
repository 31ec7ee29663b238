"""Differences between the thresholds of conditions, and means over groups."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr

from idealobserver.behaviour.group_summary import Quantity, add_group_summary
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table, stacked
from idealobserver.core.status import OK, Reason
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate, difference, ratio
from idealobserver.stats.resampling import holm

# A column with more levels than this holds people, not conditions: 28 pairs are the most to read.
MOST_COMPARED = 8
DIFFERENCE_COLUMNS = ("compared", "compared_with", "difference", "ratio", "p_corrected")


def add_differences(found: Findings) -> Findings:
    """Compare each pair of levels of the last ``by`` column within the others, and average over the first."""
    by = found.by
    table = found.tables["thresholds"]
    if not by:
        return found
    quantities = [Quantity(name, table.assign(feature=""), name) for name in ("threshold", "slope")]
    found = add_group_summary(found, quantities)
    if not 2 <= table[by[-1]].nunique() <= MOST_COMPARED:
        return found
    groups = [(labels, _pairs(table.iloc[rows], by[-1])) for labels, rows in split_table(table, by[:-1])]
    differences = stacked(by[:-1], [labels for labels, _ in groups], [pairs for _, pairs in groups])
    tables = {**found.tables, "differences": differences}
    if by[1:]:
        named = differences.assign(feature=differences["compared"] + " less " + differences["compared_with"])
        paired = add_group_summary(Findings({}, by=by[:-1]), [Quantity("difference", named, "difference")])
        tables["group_differences"] = paired.tables["group"]
    return replace(found, tables=tables)


def _pairs(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    found = []
    z = []
    estimates = [Estimate(*each) for each in rows[["threshold", "low", "high"]].to_numpy()]
    for (baseline, first), (condition, second) in combinations(zip(rows[column], estimates, strict=True), 2):
        gap = difference(second, first)
        # The test is the interval's own: zero lies this many of its standard errors away.
        towards_zero = gap.low if gap.value > 0 else gap.high
        z.append(Z95 * gap.value / (gap.value - towards_zero))
        found.append([str(condition), str(baseline), *gap, *ratio(second, first)])
    numbers = dict.fromkeys([*UNKNOWN.columns("difference"), *UNKNOWN.columns("ratio")], float)
    table = pd.DataFrame(found, columns=["compared", "compared_with", *numbers]).astype(numbers)
    p = 2 * ndtr(-np.abs(z))
    tested = ~np.isnan(p)
    p[tested] = holm(p[tested])
    statuses = [OK if each else Reason("a threshold was not measurable") for each in tested]
    return table.assign(p_corrected=p, status=pd.Series(statuses, dtype=object))
