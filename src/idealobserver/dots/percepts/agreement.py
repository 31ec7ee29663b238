"""The table of agreement between predictions and responses, with one row per coherence."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.agreement import (
    FEWEST,
    Shuffles,
    angle_correlation,
    angle_shares,
    choice_agreement,
)
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning
from idealobserver.core.group_tables import split_table
from idealobserver.core.status import OK, Reason, Status

SIGNIFICANT = 0.05
# With more values than this, a coherence or a displacement is taken to vary continuously.
_MOST_LEVELS = 30
# Such a one is put in bins: of about this many trials for the coherence, and this many for the displacement.
_TRIALS_PER_BIN = 12
_DISPLACEMENT_BINS = 5
# More true directions than this are not told apart, and the state alone stands for them.
_MOST_DIRECTIONS = 8
# A correlation shows which way the reports turn if it exceeds both this, and this over the number of stimuli.
_LEAST_CORRELATION = 0.1
_CORRELATION_TIMES_STIMULI = 12
# Half of the right angle by which another convention would differ.
_MOST_OFFSET_DEG = 45

_TOO_FEW = Reason(
    "too few stimuli", f"{FEWEST} with a prediction are needed, and angles must not all lie on one axis"
)
_UNKNOWN_SIGNAL = Reason(
    "unknown signal",
    "any two observers who follow it would agree. Give each trial's `state` or `direction_deg`, and its "
    "`coherence`",
)


def agreement_table(predictions: pd.DataFrame, task: str, n_permutations: int, seed: int) -> pd.DataFrame:
    """Compare a table of predictions with its responses. Very many coherences share a row, except for zero.

    ``model_p`` is the test of the model: of all agreement without a signal, and of that beyond it otherwise.
    """
    if task == "report":
        compare = _compare_reports
        needed = ["predicted_direction_deg"]
    else:
        compare = _compare_choices
        needed = []
    rows = []
    for coherence, indices in _by_coherence(predictions["coherence"]):
        trials = predictions.iloc[indices].dropna(subset=needed)
        # The same dots give the same velocity to the last digit, and other dots do not.
        speeds, stimuli = np.unique(trials.filter(like="predicted_speed").sum(axis=1), return_inverse=True)
        tests = compare(trials, Shuffles(stimuli, n_permutations, seed), has_signal=coherence != 0)
        sizes = {"coherence": coherence, "n_trials": len(trials), "n_stimuli": len(speeds)}
        rows.append({**sizes, **tests, "status": _status(tests)})
    return pd.DataFrame(rows)


def convention_warnings(agreement: pd.DataFrame) -> list[IdealObserverWarning]:
    """A warning where the reports follow the predictions, but mirrored or turned."""
    if "correlation" not in agreement:
        return []
    by_chance = _CORRELATION_TIMES_STIMULI / agreement["n_stimuli"].clip(lower=1)
    strong = agreement[agreement["correlation"].abs() > np.maximum(_LEAST_CORRELATION, by_chance)]
    if (strong["correlation"] < 0).any():
        fault = "mirror"
    elif (strong["offset_deg"].abs() > _MOST_OFFSET_DEG).any():
        fault = "are turned from"
    else:
        return []
    text = f"The reports {fault} the predictions. Both must be anticlockwise from rightwards, with y upwards."
    return [IdealObserverWarning(text)]


def _by_coherence(coherences: "pd.Series[float]") -> list[tuple[float, Ints]]:
    """Each row's coherence, or NaN where that is unknown or pooled, with its trials' indices."""
    if coherences.empty:
        return [(np.nan, np.zeros(0, dtype=int))]
    if coherences.nunique() > _MOST_LEVELS:
        coherences = coherences.where(coherences == 0)
    groups = split_table(coherences.to_frame(), ["coherence"])
    return [(np.nan if coherence is None else coherence, indices) for (coherence,), indices in groups]


def _status(tests: dict[str, Any]) -> Status:
    if np.isnan(tests["p"]):
        return _TOO_FEW
    if np.isnan(tests["model_p"]):
        return _UNKNOWN_SIGNAL
    return OK


def _compare_reports(trials: pd.DataFrame, shuffles: Shuffles, *, has_signal: bool) -> dict[str, Any]:
    predicted: Floats = trials["predicted_direction_deg"].to_numpy(float)
    reported: Floats = trials["response"].to_numpy(float)
    true: Floats = trials["true_direction_deg"].to_numpy(float)
    known = ~np.isnan(true) & has_signal
    among_known = replace(shuffles, stimuli=shuffles.stimuli[known])

    row: dict[str, Any] = {}
    row["correlation"], row["p"] = angle_correlation(predicted, reported, shuffles)
    row["axial_correlation"], row["axial_p"] = angle_correlation(2 * predicted, 2 * reported, shuffles)
    row["residual_correlation"], row["residual_p"] = angle_correlation(
        (predicted - true)[known], (reported - true)[known], among_known
    )
    row |= angle_shares(predicted, reported, shuffles)
    row["model_p"] = row["residual_p"] if has_signal else row["p"]
    return row


def _compare_choices(trials: pd.DataFrame, shuffles: Shuffles, *, has_signal: bool) -> dict[str, Any]:
    """Two right answers always agree, so with a signal, stimuli are shuffled only among their like."""
    if has_signal and len(trials):
        shuffles = replace(shuffles, strata=_strata(trials))
    row = choice_agreement(trials["predicted_response"].to_numpy(), trials["response"].to_numpy(), shuffles)
    signal_is_unknown = has_signal and trials["state"].isna().any()
    return {**row, "model_p": np.nan if signal_is_unknown else row["p"]}


def _strata(trials: pd.DataFrame) -> Ints:
    """Number the sets of trials that have one state, coherence, displacement and direction."""
    keys = [
        trials["state"],
        _binned(trials["coherence"], _MOST_LEVELS, n_bins=len(trials) // _TRIALS_PER_BIN + 1),
        _binned(trials["displacement_deg"], _MOST_LEVELS, n_bins=_DISPLACEMENT_BINS),
        _binned(trials["true_direction_deg"], _MOST_DIRECTIONS, n_bins=1),
    ]
    strata: Ints = trials.groupby(keys, dropna=False).ngroup().to_numpy()
    return strata


def _binned(values: "pd.Series[float]", most_values: int, *, n_bins: int) -> Any:
    """The values, or if very many differ, their bins of equal size."""
    if values.nunique() <= most_values:
        return values
    return np.ceil(values.rank(pct=True) * n_bins)
