"""A table with one row per pattern, and one column per voxel."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Labels
from idealobserver.core.columns import as_names
from idealobserver.core.labels import combined
from idealobserver.core.trials import Trials
from idealobserver.fmri.reading.tables import without_missing
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.roles import Role, TrialTable
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# The column that says which of a MATLAB file's cells or structs a row came from.
_ELEMENT = "element"


def read_patterns(
    source: Source,
    *,
    features: str | Sequence[str],
    label: str,
    run: str,
    conditions: str | Sequence[str] | None = None,
    derive: Derive = None,
    where: Where = None,
) -> Trials:
    """Read patterns for `decode`. An empty cell costs its voxel, and not its trial.

    Cells or structs of a MATLAB file that repeat the same runs and labels are taken as participants.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
    features : str or sequence of str
        Names or shell patterns of the voxels' columns.
    label, run : str
        The columns that hold each pattern's class and run.
    conditions, derive, where : optional
        As in `read_trials`.

    Returns
    -------
    Trials
        With the labels as ``state``, and the runs as ``groups``.

    See Also
    --------
    read_scans : For images, whose maps can be drawn on the brain.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"v1": [0.1, 0.4], "v2": [1.0, None], "shown": ["face", "house"], "run": 1})
    >>> read_patterns(table, features="v*", label="shown", run="run")
    <Trials: 2 trials, 2 features, with state>
    """
    roles = {
        "label": Role(label, "label", _read_as_written, essential=True),
        "run": Role(run, "run", _read_as_written, essential=True),
    }
    rows = TrialTable(
        source, roles, derive=derive, where=where, numeric=as_names(features), conditions=as_names(conditions)
    )
    chosen = set(rows.select(as_names(features), "features"))
    voxels = [column for column in rows.table.columns if column in chosen]
    trials = rows.trials(
        np.column_stack([rows.numbers(column) for column in voxels]),
        names=voxels,
        without=voxels,
        state=rows.values["label"],
        groups=rows.values["run"],
        source={"features": as_names(features)},
    )
    if ".mat" in (rows.table.file or "").lower() and _elements_are_participants(trials):
        trials.source["by"] = _ELEMENT
        trials.notes += ("The file's cells or structs repeat the same runs and labels, as participants do.",)
    return trials


def _elements_are_participants(trials: Trials) -> bool:
    """Whether most pairs of run and label recur in several elements, which those of one brain would not."""
    if _ELEMENT not in trials.table:
        return False
    cells = combined(len(trials), trials.groups, trials.state)
    n_elements = trials.table[_ELEMENT].groupby(cells).nunique()
    return bool(n_elements.median() > 1)


def _read_as_written(table: Table, column: str, _needed: Bools) -> Labels:
    return without_missing(table.cells[[column]])[column].to_numpy()
