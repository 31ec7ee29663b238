"""One observer's thresholds beside another's."""

from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.labels import label_key
from idealobserver.core.options import option
from idealobserver.core.result import Result
from idealobserver.core.status import OK, Reason
from idealobserver.core.wording import listing
from idealobserver.stats.intervals import UNKNOWN, Estimate, ratio

_Row: TypeAlias = dict[Any, Any]

_ESTIMATE = ["threshold", "low", "high"]
_RATIO = ["threshold_ratio", "threshold_ratio_low", "threshold_ratio_high"]
_COLUMNS = ["threshold", "reference_threshold", "efficiency", "low", "high", *_RATIO, "status"]
_NO_REFERENCE: _Row = {**dict.fromkeys(_ESTIMATE, np.nan), "status": Reason("no reference for this group")}
_NOT_IDEAL = "no efficiency: the reference is not known to be ideal"


class _Thresholds(NamedTuple):
    """A table of thresholds, its group columns, and the criterion if it is known."""

    table: pd.DataFrame
    by: list[str]
    criterion: object


def efficiency(
    observer: Result | float, reference: Result | float, *, exponent: float = 2.0, ideal: bool = False
) -> pd.DataFrame:
    """Measure efficiency as the squared ratio of an ideal observer's threshold to the observer's.

    Against any other reference that ratio can pass 100% and is no efficiency, so there is only the
    ``threshold_ratio``.

    Parameters
    ----------
    observer, reference : Result or float
        From `threshold`, `observer_threshold` or `dots.threshold`, at one criterion; or a known threshold.
        Each of the observer's groups is set beside the reference's that agree with it in the columns that
        both have, such as ``n_dots``.
    exponent : float
        2 where d′ is proportional to the level, as for contrast and coherence; 1 for an energy.
    ideal : bool
        Take the reference to be ideal, even if its table does not say so. A number always is.

    Returns
    -------
    DataFrame
        The groups' labels, then ``threshold``, ``reference_threshold``, ``efficiency`` with its 95% ``low``
        and ``high``, ``threshold_ratio`` (the observer's over the reference's) with its own, and ``status``.

    See Also
    --------
    threshold : A person's threshold.
    observer_threshold : The ideal observer's.

    References
    ----------
    - Lu, H. Motion perception under uncertainty. Lecture slides.

    Examples
    --------
    A person needs 40% coherence where the ideal observer needs 1%. The efficiency is (0.01 / 0.4)²:

    >>> efficiency(0.4, 0.01)["efficiency"].round(6).item()
    0.000625
    """
    own = _thresholds(observer)
    other = _thresholds(reference)
    if None not in (own.criterion, other.criterion) and own.criterion != other.criterion:
        raise InputError(
            f"The thresholds have the criteria {own.criterion} and {other.criterion}. Measure both at one."
        )
    if isinstance(observer, Result) and isinstance(reference, Result):
        _check_tasks(observer, reference)
    if not exponent > 0:
        raise InputError(f"`exponent` is {exponent}. Give a positive number, usually 2.")

    # The column `observer` names a reference's models. Each group is set beside every one of them.
    shared = [name for name in other.by if name in own.by and name != "observer"]
    extra = [name for name in other.by if name not in shared]
    unmatched = [name for name in extra if name != "observer" and other.table[name].nunique() > 1]
    if unmatched:
        raise InputError(
            f"The reference has a threshold for each {listing(unmatched)}, and the observer has no "
            f"such groups. Fit the observer with {option('by')} and a column of that name."
        )

    references = other.table.to_dict("records")
    rows = []
    for group in own.table.to_dict("records"):
        alike = [
            row
            for row in references
            if all(label_key(row[name]) == label_key(group[name]) for name in shared)
        ]
        if not alike:
            alike = [_NO_REFERENCE]
        for row in alike:
            labels = [group[name] for name in own.by] + [row.get(name) for name in extra]
            rows.append([*labels, *_compared(group, row, exponent, ideal or row.get("ideal", False))])
    extra_columns = ["reference_observer" if name == "observer" else name for name in extra]
    return pd.DataFrame(rows, columns=[*own.by, *extra_columns, *_COLUMNS])


def _compared(own: _Row, reference: _Row, exponent: float, is_ideal: bool) -> list[object]:
    """The cells of ``_COLUMNS`` for one pair of thresholds. A status of either is passed on."""
    threshold = Estimate(*(own[name] for name in _ESTIMATE))
    reference_threshold = Estimate(*(reference[name] for name in _ESTIMATE))
    faults = [str(row["status"]) for row in (own, reference) if row["status"] != OK]
    if min(threshold.value, reference_threshold.value) <= 0:
        faults.append("a threshold is not positive")
    threshold_ratio = UNKNOWN
    inverse = UNKNOWN
    if not np.isnan([threshold.value, reference_threshold.value]).any():
        threshold_ratio = ratio(threshold, reference_threshold)
        if is_ideal:
            inverse = ratio(reference_threshold, threshold)
        else:
            faults.append(_NOT_IDEAL)
    status = "; ".join(faults) if faults else OK
    return [
        threshold.value,
        reference_threshold.value,
        *np.power(inverse, exponent),
        *threshold_ratio,
        status,
    ]


def _check_tasks(*results: Result) -> None:
    """A share of yes responses is no accuracy, and one accuracy means different d′ with more alternatives."""
    chances = [result.settings.get("chance") for result in results]
    guess_rates = {round(chance, 3) for chance in chances if isinstance(chance, float)}  # 0.333 is a third
    forced_choice = {result.settings.get("forced_choice", True) for result in results}
    if len(guess_rates) > 1 or len(forced_choice) > 1:
        raise InputError(
            "The thresholds are from different tasks: their guess rates differ, or only one is of accuracy. "
            "Measure both in one task."
        )


def _thresholds(source: Result | float) -> _Thresholds:
    if isinstance(source, Real):
        row = {**dict.fromkeys(_ESTIMATE, float(source)), "ideal": True, "status": OK}
        return _Thresholds(pd.DataFrame([row]), by=[], criterion=None)
    if not isinstance(source, Result) or "threshold" not in source.tables.get("thresholds", ()):
        raise InputError("Efficiency compares thresholds. Give results that have them, or numbers.")
    return _Thresholds(source.tables["thresholds"], list(source.settings["by"]), source.settings["criterion"])
