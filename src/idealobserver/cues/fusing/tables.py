"""One group's tables of `fuse`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.evidence import wild_values
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason, Status
from idealobserver.cues.fusing.comparison import compare_models, no_comparison
from idealobserver.cues.fusing.conditions import Condition
from idealobserver.cues.fusing.cue_sets import Cues
from idealobserver.cues.fusing.estimates import Measured, fusion_numbers
from idealobserver.cues.fusing.group_fit import GroupFit
from idealobserver.cues.fusing.joint_fit import WEIGHT_NUMBERS, JointFit
from idealobserver.model.lapses import LAPSE

_NO_CONFLICT = Reason(
    "no conflict", "a weight shows only if its cue's conflict with the others varies between trials"
)
_SHALLOW = Reason(
    "unbounded weight", "the conflicts are too small, or the responses follow these cues too weakly"
)
# More sizes of conflict than this are put in a few bins, each with enough trials for a weight.
_MOST_CONFLICTS = 8
_MOST_BINS = 5
_TRIALS_PER_BIN = 100
# Each set of cues is tested, so a warning needs p < 0.002, or the z of that.
_WARNING_P = 0.002
_WARNING_Z = 3.08
_CONFLICT_COLUMNS = {
    **dict.fromkeys(("combination", "cue"), str),
    "conflict": float,
    "n_trials": int,
    **dict.fromkeys(WEIGHT_NUMBERS, float),
    "status": object,
}


def fusion_findings(group: GroupFit, seed: int) -> Findings:
    """The tables ``fusion``, ``models``, ``conditions`` and ``conflict``."""
    group.measure()
    fusion = [row for cues in group.combinations for row in _fusion_rows(group, cues, seed)]
    conflict = [row for cues in group.combinations for row in _conflict_rows(group, cues)]
    tables = {
        "fusion": pd.DataFrame(fusion),
        "models": _models(group),
        "conditions": pd.DataFrame([_condition_row(group, cues) for cues in group.rows]),
        "conflict": pd.DataFrame(conflict, columns=list(_CONFLICT_COLUMNS)).astype(_CONFLICT_COLUMNS),
    }
    return Findings(tables, _warnings(group) + wild_values(group.trials))


def _models(group: GroupFit) -> pd.DataFrame:
    tested = [cues for cues in group.combinations if not group.faults_of(cues)]
    if group.joint is None or not tested:
        table = no_comparison(group.faults_of(group.combinations[0])[0])
    else:
        table = compare_models(group.joint, tested)
    table.insert(1, "tested_on", ", ".join(map(group.name, tested)))
    table.insert(2, "lapses_allowed", group.joint is not None and LAPSE in group.joint.fit.model.terms)
    return table


def _fusion_rows(group: GroupFit, cues: Cues, seed: int) -> list[dict[str, Any]]:
    rows = []
    faults = group.faults_of(cues)
    for index, numbers in enumerate(fusion_numbers(group.joint, group.slopes, cues, seed)):
        weight = numbers["observed_weight"]
        status = _all_of(faults) if faults else _weight_status(group.conditions[cues], index, weight)
        names = {"combination": group.name(cues), "cue": group.trials.names[cues[index]]}
        rows.append({**names, **numbers, "status": status})
    return rows


def _all_of(faults: list[Reason]) -> Reason:
    """The first fault, with the others after its detail."""
    first, *others = dict.fromkeys(faults)
    return Reason(first.cause, "; ".join([first.detail, *map(str, others)]))


def _weight_status(condition: Condition, index: int, weight: float) -> Status:
    if not condition.in_conflict[index]:
        return _NO_CONFLICT
    return _SHALLOW if np.isnan(weight) else OK


def _condition_row(group: GroupFit, cues: Cues) -> dict[str, Any]:
    slope = group.slopes.get(cues, Measured())
    row: dict[str, Any] = {
        "cues": group.name(cues),
        "n_trials": int((group.rows[cues] & group.near).sum()),
        "n_beyond": int((group.rows[cues] & ~group.near).sum()),
        **slope.inverse.columns("sigma"),
        "design_effect": slope.design_effect,
    }
    details = group.details.get(cues, {})
    names = []
    if group.model.continuous:
        names = ["gain", "residual_sigma"]
    elif not group.model.rated:
        names = ["pse", "log_likelihood", "goodness_p"]
    row |= {name: float(details.get(name, np.nan)) for name in names}
    row |= group.lapse.estimate.columns("lapse") | {"lapse_design_effect": group.lapse.design_effect}
    return row | {"reversed": group.reversed, "status": group.faults.get(cues, OK)}


def _conflict_rows(group: GroupFit, cues: Cues) -> list[list[Any]]:
    """Weights at each size of conflict, or in bins of equally many trials where the sizes are many."""
    conflicting = group.rows[cues] & (group.sizes > 0)
    edges = np.unique(group.sizes[conflicting])
    if len(edges) > _MOST_CONFLICTS:
        n_bins = int(np.clip(conflicting.sum() // _TRIALS_PER_BIN, 1, _MOST_BINS))
        shares = np.arange(1, n_bins + 1) / n_bins
        edges = np.unique(np.quantile(group.sizes[conflicting], shares, method="higher"))
    bins = np.searchsorted(edges, group.sizes)

    found = []
    for number in range(len(edges)):
        rows = conflicting & (bins == number)
        sizes = group.sizes[rows]
        size = sizes.mean() if np.ptp(sizes) else sizes[0]  # a mean would not be exactly that size
        weights, statuses = _weights_on(group, cues, rows)
        for cue, weight, status in zip(cues, weights.T, statuses, strict=True):
            found.append([group.name(cues), group.trials.names[cue], size, len(sizes), *weight, status])
    return found


def _weights_on(group: GroupFit, cues: Cues, rows: Bools) -> tuple[Floats, list[Status]]:
    """The cues' weights on these trials alone, as from `JointFit.weights`, and each one's status."""
    # A conflict of one sign looks like a bias, unless the trials without conflict show the bias.
    signs = np.sign(np.diff(group.trials.features[rows][:, cues]))
    if (signs == signs[0]).all():
        rows = rows | (group.rows[cues] & (group.sizes == 0))
    model = replace(group.model, from_zero=False)
    # The group's rate holds here too, unless it is zero only because these trials have all the outliers.
    rate = group.lapse.estimate.value
    if rate > 0 or (rate == 0 and not model.continuous):
        model = replace(model, lapse=rate)
    try:
        condition = group.condition(cues, rows, model)
        joint = JointFit(group.trials, {cues: condition}, model)
    except NotMeasurableError as error:
        return np.full((len(WEIGHT_NUMBERS), len(cues)), np.nan), [error.reason] * len(cues)
    weights = joint.weights(cues, joint.inflation(joint.weight_gradients(cues)))
    return weights, [_weight_status(condition, index, value) for index, value in enumerate(weights[0])]


def _warnings(group: GroupFit) -> list[IdealObserverWarning]:
    warnings: list[IdealObserverWarning] = [
        NotMeasurableWarning(f"Not measurable: {fault}.") for fault in dict.fromkeys(group.faults.values())
    ]
    if group.assumed_gain:
        text = (
            "Some set of cues had one level only, so responses are taken to move one for one with the cues."
        )
        warnings.append(IdealObserverWarning(text))
    for cues, condition in group.conditions.items():
        warnings += map(PoorFitWarning, _poor_fits(group, cues, condition))
    return warnings


def _poor_fits(group: GroupFit, cues: Cues, condition: Condition) -> list[str]:
    name = group.name(cues, "`")
    texts = []
    if group.details.get(cues, {}).get("goodness_p", 1) < _WARNING_P:
        texts.append(f"With {name}, the responses depart from the fitted curve.")
    if group.model.unit_gain and abs(condition.gain_z) > _WARNING_Z:
        cure = f"Leave out {option('unit_gain')}"
        if group.model.period:
            cure = f"To fit one, unwrap the angles and give {option('response_type', 'continuous')}"
        texts.append(f"With {name}, the gain is not 1. {cure}.")
    if group.slopes[cues].estimate.low <= 0:
        texts.append(f"σ has no upper limit for {name}: the responses may be guesses.")
    return texts
