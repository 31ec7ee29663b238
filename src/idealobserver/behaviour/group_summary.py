"""Means over groups, with the group as the unit of analysis."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.stats.intervals import mean_interval

_COLUMNS = ["quantity", "feature", "n_groups", "mean", "low", "high"]


class Quantity(NamedTuple):
    """A column to average for each ``feature`` of its table, and the values that it can take."""

    name: str
    table: pd.DataFrame
    column: str
    lowest: float = -np.inf
    highest: float = np.inf


def add_group_summary(found: Findings, quantities: Iterable[Quantity]) -> Findings:
    """Add the ``group`` table: means over the first ``by`` column, at each level of the others.

    With ``--by subject condition``, a subject's conditions are not independent, so they are never pooled.
    """
    if not found.by:
        return found
    levels = found.by[1:]
    rows = []
    for name, table, column, lowest, highest in quantities:
        for labels, positions in split_table(table, levels):
            for feature, values in table.iloc[positions].groupby("feature", sort=False)[column]:
                measured = values.dropna().to_numpy()
                mean = np.clip(mean_interval(measured), lowest, highest)
                rows.append([*labels, name, feature, len(measured), *mean])
    return replace(found, tables={**found.tables, "group": pd.DataFrame(rows, columns=[*levels, *_COLUMNS])})
