"""A table with one row a pattern, and one column a voxel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import as_names
from idealobserver.core.trials import Trials
from idealobserver.fmri.reading.tables import without_missing
from idealobserver.io.features import numbers, select
from idealobserver.io.labels import Filter
from idealobserver.io.tables.reading import Source, read_table


def read_patterns(
    source: Source,
    *,
    features: str | Sequence[str],
    label: str,
    run: str,
    where: Mapping[str, Any] | None = None,
) -> Trials:
    """Read patterns for `decode`. An empty cell costs its voxel, and not its trial.

    Parameters
    ----------
    source : path or DataFrame
    features : str or sequence of str
        Names or shell patterns of the voxels' columns.
    label, run : str
        The columns that hold each pattern's class and run.
    where : mapping of column to value or values, optional
        Keep only the rows that match every entry.
    """
    table = read_table(source, numbers=as_names(features))
    roles = {"label": table.find(label, "label"), "run": table.find(run, "run")}
    chosen = set(select(as_names(features), [table], reserved=roles.values(), given_as="features"))
    voxels, wanted = [column for column in table.columns if column in chosen], Filter(table, where)
    labels = without_missing(table.cells[list(roles.values())])
    needed = wanted.passing & pd.notna(labels).all(axis=1).to_numpy()
    trials = Trials(
        np.column_stack([numbers(table, column, needed) for column in voxels]),
        names=voxels,
        state=labels.iloc[:, 0].to_numpy(),
        groups=labels.iloc[:, 1].to_numpy(),
        table=table.cells.drop(columns=voxels),
    )
    trials.notes = tuple(table.notes)
    trials.source = {"table": table.file, **roles, "features": as_names(features), "where": wanted.values}
    return wanted.apply(trials)
