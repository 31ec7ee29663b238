"""The findings of `predict` and `fit` in a sentence, and a few lines of detail."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import cause, counted, p_text

MODEL_NAMES = {"slow_smooth": "slow and smooth", "nearest_neighbour": "nearest neighbour", "ideal": "ideal"}


def parameter_text(model: Mapping[str, Any]) -> str:
    """The model's four parameters."""
    return "σ = {sigma:.3g}°, λ = {stiffness:.3g}, T = {temperature:.3g}, ξ = {outlier_cost:.3g}".format_map(
        model
    )


def prediction_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The agreement at the lowest coherence, then a line for each."""
    n_trials, by = len(tables["predictions"]), settings["by"]
    facts = [
        trials_line(n_trials, tables["dropped"]),
        f"The model had {parameter_text(settings['model'])}.",
        *settings["notes"],
    ]
    if "agreement" not in tables:
        return "\n".join([f"Predicted what is seen on {counted(n_trials, 'trial')}.", *facts])
    table = tables["agreement"]
    tested = table[table["status"] == OK]
    if tested.empty:
        finding = f"The model could not be tested ({cause(table['status'].iloc[0])})."
    else:
        level = tested["coherence"].min()
        lowest = tested if pd.isna(level) else tested[tested["coherence"] == level]
        where = "Over all coherences" if pd.isna(level) else f"At a coherence of {level:g}"
        beyond = "chance" if level == 0 else "following the signal"
        agreed = int((lowest["model_p"] <= 0.05).sum())
        how = "agreed" if agreed else "did not agree"
        count = f"{agreed} of" if agreed else "any of"
        detail = f"in {count} {counted(len(lowest), 'group')}" if by else f"({_agreement(lowest)})"
        finding = f"{where}, responses {how} with the model beyond {beyond} {detail}."
        if not agreed and level == 0 and "axial_p" in lowest and (lowest["axial_p"] <= 0.01).all():
            finding += " They did agree on its axis, if reversals are allowed."
    return "\n".join([finding, *facts, "", *group_lines(table, [*by, "coherence"], _agreement)])


def fit_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The held-out scores, then each group's parameters."""
    scores, by = tables["scores"], settings["by"]
    means = scores.groupby("model", sort=False)["held_out_nats"].mean().dropna()
    if means.empty:
        finding = f"The model could not be fitted ({cause(scores['status'].iloc[0])})."
    else:
        each = ", ".join(f"{MODEL_NAMES[str(name)]} {nats:z.3f}" for name, nats in means.items())
        average = ", on average" if by else ""
        finding = f"On held-out trials, the models gained these nats a trial over guessing{average}: {each}."

    def fitted(rows: pd.DataFrame) -> str:
        row = rows.iloc[0]
        return (
            parameter_text(dict(row)) if row["status"] == OK else f"not measurable ({cause(row['status'])})"
        )

    unscored = scores[scores["held_out_nats"].isna() & (scores["model"] == "ideal")]
    if len(means) and len(unscored):
        finding += f" The ideal observer could not be scored ({cause(unscored['status'].iloc[0])})."
    facts = [trials_line(int(tables["parameters"]["n_trials"].sum()), tables["dropped"]), *settings["notes"]]
    return "\n".join([finding, *facts, "", *group_lines(tables["parameters"], by, fitted)])


def _agreement(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if pd.isna(row["p"]):
        return f"not measurable ({cause(row['status'])})"
    if "agreement" in row:
        test = p_text(row["p"], named=True) if row["status"] == OK else cause(row["status"])
        return f"{row['agreement']:.0%} alike, {row['by_chance']:.0%} by chance, {test}"
    parts = [
        f"{words} {row[f'{name}correlation']:z.2f}, {p_text(row[f'{name}p'], named=True)}"
        for name, words in {
            "": "circular correlation",
            "residual_": "beyond the true direction",
            "axial_": "as axes",
        }.items()
        if pd.notna(row[f"{name}p"])
    ]
    return "; ".join([*parts, f"{row['reversed']:.0%} reversed"])
