"""Informative axes for the state and for the response, as tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from idealobserver.behaviour.credit.ordering import held_out_together, stimulus_order
from idealobserver.behaviour.evidence import centred_evidence, neutral_values
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    NotMeasurableError,
    check_count,
    unmeasured,
)
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK, Status
from idealobserver.core.trials import Trials
from idealobserver.stats.design import check_trial_count

MOST_AXES = 20
_PADDED = (
    "The axes count samples that were not shown as zeros, so they can favour the early samples, which are "
    "shown most. The weights allow for that."
)


def check_axes(trials: Trials, n_axes: int) -> None:
    """Refuse more axes than there can be."""
    check_count("axes", n_axes, most=MOST_AXES)
    if n_axes > len(trials.names):
        raise InputError(
            f"{option('axes')} is {n_axes}, and there can be only one per feature. "
            f"Ask for {len(trials.names)}."
        )


def measure_axes(trials: Trials, n_axes: int, *, seed: int, jobs: Jobs) -> Findings:
    """One group's tables ``axes``, ``axis_information`` and ``axis_classes``, if any axes are wanted."""
    if not n_axes:
        return Findings({})
    from idealobserver.stats.axes.search import Axes, AxisSearch  # scipy's optimiser is slow to import

    evidence = centred_evidence(trials, neutral_values(trials))
    order = stimulus_order(trials)
    groups = held_out_together(trials, order)
    numbers = np.arange(1, n_axes + 1)
    parts: dict[str, list[pd.DataFrame]] = {"axes": [], "axis_information": [], "axis_classes": []}
    warnings = [IdealObserverWarning(_PADDED)] if trials.shown is not None and not trials.shown.all() else []
    for target in ("state", "response"):
        if getattr(trials, target) is None:
            continue
        classes, labels = trials.coded(target)
        status: Status = OK
        try:
            check_trial_count(len(trials))
            found = AxisSearch(n_axes, seed=seed).run(evidence, classes, groups, jobs, order)
        except NotMeasurableError as error:
            per_feature = np.full((n_axes, len(trials.names)), np.nan)
            per_axis = np.full(n_axes, np.nan)
            found = Axes(per_feature, per_feature, per_axis, per_axis)
            status = error.reason
        warnings += unmeasured(f"The {target}'s axes", status)
        scores = pd.DataFrame(evidence @ found.weights.T)
        by_class = ((scores - scores.mean()) / scores.std(ddof=0)).groupby(classes)
        columns: Mapping[str, Mapping[str, object]] = {
            "axes": {
                "axis": numbers.repeat(len(trials.names)),
                "feature": trials.names * n_axes,
                "weight": found.weights.ravel(),
                "pattern": found.patterns.ravel(),
            },
            "axis_information": {"axis": numbers, "information_nats": found.information, "p": found.p},
            "axis_classes": {
                "axis": numbers.repeat(len(labels)),
                "label": list(map(str, labels)) * n_axes,
                "score_mean": by_class.mean().to_numpy().T.ravel(),
                "score_sd": by_class.std().to_numpy().T.ravel(),
            },
        }
        for name, table in columns.items():
            parts[name].append(pd.DataFrame({"target": target, **table, "status": status}))
    return Findings({name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}, warnings)
