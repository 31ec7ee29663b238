"""Means over groups, with the group as the unit of analysis."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.grouping import Findings, split_table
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
    levels, rows = found.by[1:], []
    for name, table, column, lowest, highest in quantities:
        for labels, positions in split_table(table, levels):
            for feature, values in table.iloc[positions].groupby("feature", sort=False)[column]:
                measured = values.dropna().to_numpy()
                mean = np.clip(mean_interval(measured), lowest, highest)
                rows.append([*labels, name, feature, len(measured), *mean])
    return replace(found, tables={**found.tables, "group": pd.DataFrame(rows, columns=[*levels, *_COLUMNS])})


def credit_quantities(tables: dict[str, pd.DataFrame]) -> Iterator[Quantity]:
    """What `credit` and `information` average."""
    for column, bound in {"weight": np.inf, "relative": 1, "ideal_relative": 1}.items():
        if "weights" in tables and column in tables["weights"]:
            yield Quantity(column, tables["weights"], column, -bound, bound)
    for target, table in tables["information"].groupby("target", sort=False):
        yield Quantity(f"information_{target}", table, "information_nats", 0)
    if "efficiency" in tables:
        for measure, table in tables["efficiency"].groupby("measure", sort=False):
            highest = 1 if measure == "weights" else np.inf
            yield Quantity(f"efficiency_{measure}", table.assign(feature=""), "efficiency", 0, highest)
