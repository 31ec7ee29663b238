"""The table of agreement between predictions and responses, with a row a coherence."""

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
from idealobserver.core.arrays import Ints
from idealobserver.core.errors import IdealObserverWarning
from idealobserver.core.group_tables import split_table
from idealobserver.core.status import OK

_MOST_LEVELS = 30
_TOO_FEW = f"too few stimuli: {FEWEST} with a prediction are needed, and angles must not all lie on one axis"
_UNKNOWN = (
    "unknown signal: any two observers who follow it would agree. Give each trial's `state` or "
    "`direction_deg`, and its `coherence`"
)


def agreement_table(table: pd.DataFrame, task: str, n_permutations: int, seed: int) -> pd.DataFrame:
    """Compare a table of predictions with its responses. Very many coherences share a row, except for zero.

    ``model_p`` is the test of the model: of all agreement without a signal, and of that beyond it otherwise.
    """
    levels = table["coherence"]
    levels = levels.where(levels == 0) if levels.nunique() > _MOST_LEVELS else levels
    groups = list(split_table(levels.to_frame(), ["coherence"])) or [((None,), np.zeros(0, dtype=int))]
    rows = []
    for (coherence,), places in groups:
        own = table.iloc[places].dropna(subset="predicted_direction_deg" if task == "report" else [])
        # The same dots give the same velocity to the last digit, and other dots do not.
        stimuli = np.unique(own.filter(like="predicted_speed").sum(axis=1), return_inverse=True)[1]
        compare = _reports if task == "report" else _choices
        row = compare(own, Shuffles(stimuli, n_permutations, seed), coherence != 0)
        status = _UNKNOWN if np.isnan(row["model_p"]) else OK
        rows.append(
            {
                "coherence": np.nan if coherence is None else coherence,
                "n_trials": len(own),
                "n_stimuli": len(set(stimuli)),
                **row,
                "status": _TOO_FEW if np.isnan(row["p"]) else status,
            }
        )
    return pd.DataFrame(rows)


def convention_warnings(agreement: pd.DataFrame) -> list[IdealObserverWarning]:
    """A warning where the reports follow the predictions, but mirrored or turned."""
    if "correlation" not in agreement:
        return []
    strong = agreement["correlation"].abs() > np.maximum(0.1, 12 / agreement["n_stimuli"].clip(lower=1))
    mirrored = strong & (agreement["correlation"] < 0)
    if not (mirrored | (strong & (agreement["offset_deg"].abs() > 45))).any():
        return []
    fault = "mirror" if mirrored.any() else "are turned from"
    return [
        IdealObserverWarning(
            f"The reports {fault} the predictions. Both must be anticlockwise from rightwards, with y "
            "upwards."
        )
    ]


def _reports(own: pd.DataFrame, shuffles: Shuffles, signal: bool) -> dict[str, Any]:
    predicted, reported, true = (
        own[["predicted_direction_deg", "response", "true_direction_deg"]].to_numpy(float).T
    )
    known = ~np.isnan(true) & signal
    tests = {
        "": angle_correlation(predicted, reported, shuffles),
        "axial_": angle_correlation(2 * predicted, 2 * reported, shuffles),
        "residual_": angle_correlation(
            (predicted - true)[known],
            (reported - true)[known],
            replace(shuffles, stimuli=shuffles.stimuli[known]),
        ),
    }
    row = {
        f"{name}{part}": value
        for name, pair in tests.items()
        for part, value in zip(("correlation", "p"), pair, strict=True)
    }
    return {
        **row,
        **angle_shares(predicted, reported, shuffles),
        "model_p": row["residual_p" if signal else "p"],
    }


def _choices(own: pd.DataFrame, shuffles: Shuffles, signal: bool) -> dict[str, Any]:
    """Two right answers always agree, so with a signal, stimuli change places only with their like."""
    within = replace(shuffles, strata=_strata(own)) if signal and len(own) else shuffles
    row = choice_agreement(own["predicted_response"].to_numpy(), own["response"].to_numpy(), within)
    return {**row, "model_p": np.nan if signal and own["state"].isna().any() else row["p"]}


def _strata(own: pd.DataFrame) -> Ints:
    """Trials of one state, coherence, displacement and direction. Very many values are put in bins."""
    keys = [own["state"]]
    for name, n_bins in (
        ("coherence", len(own) // 12 + 1),
        ("displacement_deg", 5),
        ("true_direction_deg", 1),
    ):
        many = own[name].nunique() > (8 if n_bins == 1 else _MOST_LEVELS)
        keys.append(np.ceil(own[name].rank(pct=True) * n_bins) if many else own[name])  # type: ignore[arg-type]
    strata: Ints = own.groupby(keys, dropna=False).ngroup().to_numpy()
    return strata
