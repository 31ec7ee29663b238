"""The findings of `predict` and `fit` in a sentence, and a few lines of detail."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, p_text
from idealobserver.dots.percepts.agreement import SIGNIFICANT

MODEL_NAMES = {"slow_smooth": "slow and smooth", "nearest_neighbour": "nearest neighbour", "ideal": "ideal"}
# Agreement on the axis alone is a second look at the same reports, and so must meet a stricter level.
_AXIS_SIGNIFICANT = 0.01
# The circular correlations, by the prefix of their columns.
_CORRELATIONS = {"": "circular correlation", "residual_": "beyond the true direction", "axial_": "as axes"}


def parameter_text(model: Mapping[str, Any]) -> str:
    """The model's four parameters."""
    template = "σ = {sigma:.3g}°, λ = {stiffness:.3g}, T = {temperature:.3g}, ξ = {outlier_cost:.3g}"
    return template.format_map(model)


def prediction_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The agreement at the lowest coherence, then a line for each."""
    n_trials = len(tables["predictions"])
    facts = [
        trials_line(n_trials, tables["dropped"]),
        f"The model had {parameter_text(settings['model'])}.",
        *settings["notes"],
    ]
    if "agreement" not in tables:
        return "\n".join([f"Predicted what is seen on {counted(n_trials, 'trial')}.", *facts])
    agreement = tables["agreement"]
    finding = _agreement_finding(agreement, grouped=bool(settings["by"]))
    lines = group_lines(agreement, [*settings["by"], "coherence"], _agreement_text)
    return "\n".join([finding, *facts, "", *lines])


def fit_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The held-out scores, then each group's parameters."""
    parameters = tables["parameters"]
    finding = _score_finding(tables["scores"], grouped=bool(settings["by"]))
    facts = [trials_line(int(parameters["n_trials"].sum()), tables["dropped"]), *settings["notes"]]
    return "\n".join([finding, *facts, "", *group_lines(parameters, settings["by"], _fitted_text)])


def _agreement_finding(agreement: pd.DataFrame, *, grouped: bool) -> str:
    tested = agreement[agreement["status"] == OK]
    if tested.empty:
        return f"The model could not be tested ({agreement['status'].iloc[0].cause})."
    coherence = tested["coherence"].min()
    if pd.isna(coherence):
        lowest = tested
        where = "Over all coherences"
    else:
        lowest = tested[tested["coherence"] == coherence]
        where = f"At a coherence of {coherence:g}"

    n_agreed = int((lowest["model_p"] <= SIGNIFICANT).sum())
    verb = "agreed" if n_agreed else "did not agree"
    beyond = "chance" if coherence == 0 else "following the signal"
    if grouped:
        detail = f"in {n_agreed or 'any'} of {counted(len(lowest), 'group')}"
    else:
        detail = f"({_agreement_text(lowest)})"
    finding = f"{where}, responses {verb} with the model beyond {beyond} {detail}."
    same_axis = "axial_p" in lowest and (lowest["axial_p"] <= _AXIS_SIGNIFICANT).all()
    if same_axis and not n_agreed and coherence == 0:
        finding += " They did agree on its axis, if reversals are allowed."
    return finding


def _agreement_text(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if pd.isna(row["p"]):
        return f"not measurable ({row['status'].cause})"
    if "agreement" in row:
        test = p_text(row["p"], named=True) if row["status"] == OK else row["status"].cause
        return f"{row['agreement']:.0%} alike, {row['by_chance']:.0%} by chance, {test}"
    parts = []
    for prefix, words in _CORRELATIONS.items():
        correlation = row[f"{prefix}correlation"]
        p = row[f"{prefix}p"]
        if pd.notna(p):
            parts.append(f"{words} {correlation:z.2f}, {p_text(p, named=True)}")
    return "; ".join([*parts, f"{row['reversed']:.0%} reversed"])


def _score_finding(scores: pd.DataFrame, *, grouped: bool) -> str:
    means = scores.groupby("model", sort=False)["held_out_nats"].mean().dropna()
    if means.empty:
        return f"The model could not be fitted ({scores['status'].iloc[0].cause})."
    gains = ", ".join(f"{MODEL_NAMES[str(name)]} {nats:z.3f}" for name, nats in means.items())
    average = ", on average" if grouped else ""
    finding = f"On held-out trials, the models gained these nats per trial over guessing{average}: {gains}."
    unscored = scores[(scores["model"] == "ideal") & (scores["status"] != OK)]
    if len(unscored):
        finding += f" The ideal observer could not be scored ({unscored['status'].iloc[0].cause})."
    return finding


def _fitted_text(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if row["status"] != OK:
        return f"not measurable ({row['status'].cause})"
    return parameter_text(dict(row))
