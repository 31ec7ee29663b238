"""Means over groups, with the group as the unit of analysis."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from idealobserver.core.grouping import Findings, split_table
from idealobserver.stats.intervals import mean_interval

_COLUMNS = ["quantity", "feature", "n_groups", "mean", "low", "high"]


def add_group_summary(found: Findings) -> Findings:
    """Add the ``group`` table: means over the first ``by`` column, at each level of the others.

    With ``--by subject condition``, a subject's conditions are not independent, so they are never pooled.
    """
    if not found.by:
        return found
    levels, rows = found.by[1:], []
    for quantity, table, column in _quantities(found.tables):
        for labels, positions in split_table(table, levels):
            level = table.iloc[positions]
            for feature, values in level.groupby("feature", sort=False)[column]:
                measured = values.dropna().to_numpy()
                rows.append(
                    [
                        *labels,
                        quantity,
                        feature,
                        len(measured),
                        *np.clip(mean_interval(measured), *_range(quantity)),
                    ]
                )
    return replace(found, tables={**found.tables, "group": pd.DataFrame(rows, columns=[*levels, *_COLUMNS])})


def _range(quantity: str) -> tuple[float, float]:
    """The values that a quantity can take."""
    if quantity.endswith("relative"):
        return -1, 1
    return (-np.inf if quantity == "weight" else 0), (1 if quantity == "efficiency_weights" else np.inf)


def _quantities(tables: dict[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame, str]]:
    for column in ("weight", "relative", "ideal_relative"):
        if "weights" in tables and column in tables["weights"]:
            yield column, tables["weights"], column
    for target, table in tables["information"].groupby("target", sort=False):
        yield f"information_{target}", table, "information_nats"
    if "efficiency" in tables:
        for measure, table in tables["efficiency"].groupby("measure", sort=False):
            yield f"efficiency_{measure}", table.assign(feature=""), "efficiency"
