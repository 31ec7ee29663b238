"""One observer's thresholds beside another's."""

from numbers import Real

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.labels import label_key
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import cause, listing
from idealobserver.stats.intervals import UNKNOWN, Estimate, ratio

_LIMITS = ["threshold", "low", "high"]


def efficiency(observer: Result | float, reference: Result | float, *, exponent: float = 2.0) -> pd.DataFrame:
    """Measure efficiency as the squared ratio of the reference's threshold to the observer's.

    Parameters
    ----------
    observer, reference : Result or float
        From `threshold`, `observer_threshold` or `dots.threshold`, at one criterion; or a known threshold.
        Each of the observer's groups is set beside the reference's that agree with it in the columns that
        both have, such as ``n_dots``.
    exponent : float
        2 where d′ is proportional to the level, as for contrast and coherence; 1 for an energy.

    Returns
    -------
    DataFrame
        The groups' labels, then ``threshold``, ``reference_threshold``, ``efficiency``, its 95% ``low`` and
        ``high``, and ``status``.

    Examples
    --------
    >>> efficiency(0.4, 0.01)["efficiency"].round(6).item()
    0.000625
    """
    mine, own_labels, own_criterion = _thresholds(observer)
    theirs, their_labels, criterion = _thresholds(reference)
    if None not in (own_criterion, criterion) and own_criterion != criterion:
        raise InputError(
            f"The thresholds have the criteria {own_criterion} and {criterion}. Measure both at one."
        )
    if isinstance(observer, Result) and isinstance(reference, Result):
        _check_tasks(observer, reference)
    if not exponent > 0:
        raise InputError(f"`exponent` is {exponent}. Give a positive number, usually 2.")
    shared = [name for name in their_labels if name in own_labels and name != "observer"]
    extra = {
        name: f"reference_{name}" if name in (*own_labels, "observer") else name
        for name in their_labels
        if name not in shared
    }
    if unmatched := [name for name in extra if name != "observer" and theirs[name].nunique() > 1]:
        raise InputError(
            f"The reference has a threshold for each {listing(unmatched)}, and the observer has no "
            "such groups. Fit the observer with `--by` and a column of that name."
        )
    rows = []
    for own in mine.to_dict("records"):
        alike = [
            other
            for other in theirs.to_dict("records")
            if all(label_key(own[name]) == label_key(other[name]) for name in shared)
        ]
        for other in alike or [{**dict.fromkeys(_LIMITS, np.nan), "status": "no reference for this group"}]:
            first, second = (Estimate(*(row[name] for name in _LIMITS)) for row in (own, other))
            faults = [cause(row["status"]) for row in (own, other) if row["status"] != OK]
            if min(first.value, second.value) <= 0:
                faults.append("a threshold is not positive")
            found = UNKNOWN if np.isnan([first.value, second.value]).any() else ratio(second, first)
            labels = [*(own[name] for name in own_labels), *(other.get(name) for name in extra)]
            rows.append(
                [*labels, first.value, second.value, *np.power(found, exponent), "; ".join(faults) or OK]
            )
    columns = ["threshold", "reference_threshold", "efficiency", "low", "high", "status"]
    return pd.DataFrame(rows, columns=[*own_labels, *extra.values(), *columns])


def _check_tasks(*results: Result) -> None:
    """A share of yes responses is no accuracy, and one accuracy means different d′ with more alternatives."""
    chances = {
        round(chance, 3) for each in results if isinstance(chance := each.settings.get("chance"), float)
    }
    if len(chances) > 1 or len({each.settings.get("forced_choice", True) for each in results}) > 1:
        raise InputError(
            "The thresholds are from different tasks: their guess rates differ, or only one is of accuracy. "
            "Measure both in one task."
        )


def _thresholds(source: Result | float) -> tuple[pd.DataFrame, list[str], object]:
    """The table, the columns that label its rows, and the criterion if it is known."""
    if isinstance(source, Real):
        return pd.DataFrame([{**dict.fromkeys(_LIMITS, float(source)), "status": OK}]), [], None
    if not isinstance(source, Result) or "thresholds" not in source.tables:
        raise InputError("Efficiency compares thresholds. Give results that have them, or numbers.")
    return source.tables["thresholds"], list(source.settings["by"]), source.settings["criterion"]
