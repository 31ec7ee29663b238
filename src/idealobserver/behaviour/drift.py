"""Drift as tables: each quantity's path over the trials, and the test of whether anything drifted."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.wording import counted, p_text
from idealobserver.model.drift import Walk
from idealobserver.stats.intervals import Z95

# Each quantity over the stretches, with its 95% band: the rows value, low and high.
Paths: TypeAlias = Mapping[str, Floats]

DRIFT = "drift"
# A spreadsheet holds about this many rows. Beyond them, a stretch's first trial stands for all of its trials.
_MOST_ROWS = 1_000_000


def attempted(fit_walk: Callable[[], Walk]) -> Walk | Reason:
    """The walk, or why there is none."""
    try:
        return fit_walk()
    except NotMeasurableError as error:
        return error.reason


def parameter_paths(walk: Walk) -> Paths:
    """The paths of the walking parameters themselves."""
    half_widths = Z95 * np.sqrt(np.einsum("tkk->kt", walk.covariances))
    paths = {}
    for name, mean, half_width in zip(walk.names, walk.means.T, half_widths, strict=True):
        distinct = f"{name} (2)" if name in paths else name  # a feature may be called `bias`
        paths[distinct] = np.array([mean, mean - half_width, mean + half_width])
    return paths


def measure_drift(walk: Walk | Reason, paths: Callable[[Walk], Paths] = parameter_paths) -> Findings:
    """The table ``drift``, and the row ``drift`` of the table ``comparisons``.

    ``paths`` gives what is to be tabled, such as a threshold that follows from the walking parameters.
    """
    status: Status = OK
    if isinstance(walk, Reason):
        status = walk
        table = _table({DRIFT: np.zeros((3, 0))}, np.zeros(0, dtype=int))
        test = {"statistic": np.nan, "df": np.nan, "p": np.nan}
    else:
        table = _table(paths(walk), walk.stretch)
        test = {"statistic": walk.statistic, "df": walk.df, "p": walk.p}
    row = pd.DataFrame([{"parameter": DRIFT, **test, "status": status}])
    return Findings({DRIFT: table, "comparisons": row}, unmeasured("Drift", status))


def _table(paths: Paths, stretch: Ints) -> pd.DataFrame:
    trials = np.arange(len(stretch))
    if len(trials) * len(paths) > _MOST_ROWS:
        trials = np.flatnonzero(np.diff(stretch, prepend=-1))
    weight, low, high = np.hstack([path[:, stretch[trials]] for path in paths.values()])
    terms = pd.Series(list(paths), dtype=str).repeat(len(trials)).reset_index(drop=True)
    return pd.DataFrame(
        {"trial": np.tile(trials + 1, len(paths)), "term": terms, "weight": weight, "low": low, "high": high}
    )


def drift_tests(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each group's row ``drift`` of the comparisons."""
    comparisons = tables["comparisons"]
    return comparisons[comparisons["parameter"] == DRIFT]


def drift_lines(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """The finding in a sentence, if drift was asked for."""
    if DRIFT not in tables:
        return []
    tests = drift_tests(tables)
    p = tests["p"].dropna()
    if p.empty:
        return [f"Drift could not be measured ({tests['status'].iloc[0].cause})."]
    if len(tests) == 1:
        finding = "The observer drifted" if p.item() <= 0.05 else "There was no reliable drift"
        return [f"{finding} over the trials ({p_text(p.item(), named=True)})."]
    where = "" if len(p) == len(tests) else " where it was measurable"
    return [
        f"Drift over the trials was reliable in {(p <= 0.05).sum()} of {counted(len(p), 'group')}{where}."
    ]
