"""A fitted observer, read back from the tables ``weights`` and ``fit``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.status import OK
from idealobserver.io.features import ALTERNATIVES


def observer_settings(
    weights: pd.DataFrame, fit: pd.DataFrame, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `LinearObserver` that one group's tables and its result's settings describe."""
    chosen = fit[fit["chosen"]].iloc[0]
    name = settings.get("response_type", "binary")
    found = {
        "weights": weights["weight"].fillna(0 if chosen["status"] == OK else np.nan).to_numpy(),
        "response_type": name,
        "period": settings.get("period"),
        "bias": float(chosen["bias"]),
        "count_bias": float(np.nan_to_num(chosen.get("count_bias", 0.0))),
        "state_gain": _state_gain(chosen),
        "variance": chosen["variance"],
        "delta": 0.0 if chosen["variance"] == "constant" else float(chosen["delta"]),
        "lapse": float(chosen["lapse"]),
        "noise": float(chosen.get("sigma", 1.0)),
        "labels": (settings["negative"], settings["positive"]),
        "mean_total": weights["mean_total"].to_numpy() if "mean_total" in weights else None,
        "neutral": weights["neutral"].to_numpy() if "neutral" in weights else None,
        "names": tuple(weights["feature"]),
    }
    if name == "ordinal":
        criteria = chosen.filter(regex="^criterion_").dropna()
        above = [float(str(column).removeprefix("criterion_")) for column in criteria.index]
        found |= {"criteria": tuple(criteria), "labels": (float(chosen.get("lowest_rating", np.nan)), *above)}
    if name == "nominal":
        found |= _for_classes(weights.assign(weight=found["weights"]), chosen, settings)
    return found


def _for_classes(weights: pd.DataFrame, fit: "pd.Series[Any]", settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each column's weight for each class. A class that was never chosen has a bias of −∞."""
    classes = settings["classes"]
    matrix: dict[str, list[float]] = {}
    for feature, weight in zip(weights["feature"], weights["weight"], strict=True):
        columns = settings.get(ALTERNATIVES, {}).get(feature, {})
        for label, column in columns.items():  # an alternative's own column counts for its class alone
            matrix[column] = [weight * (str(each) == label) for each in classes]
        if not columns:
            matrix.setdefault(feature, []).append(weight)
    biases = fit.reindex([f"bias_{label}" for label in classes]).astype(float)
    bias = biases.fillna(-np.inf if biases.notna().any() else 0).to_numpy()
    return {
        "weights": np.array(list(matrix.values())),
        "names": tuple(matrix),
        "bias": bias,
        "labels": tuple(classes),
    }


def _state_gain(fit: "pd.Series[Any]") -> float | dict[Any, float]:
    """The gain at each level that a row of the table ``fit`` has one for, or else its one gain."""
    levels = fit.filter(regex=r"^state_gain.*_level$").dropna()
    gains = {level: float(fit[str(name).removesuffix("_level")]) for name, level in levels.items()}
    return gains if any(gains.values()) else float(np.nan_to_num(fit.get("state_gain", 0.0)))
