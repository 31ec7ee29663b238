"""The finding of the causal model in a sentence, and a line for each group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.behaviour.covariates import design_lines
from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.wording import counted, listing
from idealobserver.cues.inferring.family import CAUSAL, CONSTANT, FUSION, SEGREGATION

MODEL_NAMES = {
    CAUSAL: "causal inference",
    FUSION: "forced fusion",
    SEGREGATION: "segregation",
    CONSTANT: "a constant rate",
}


def causal_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the coding and each group's numbers."""
    by = settings["by"]
    models = tables["models"]
    facts = [trials_line(settings["n_trials"], tables["dropped"])]
    if settings["task"] == "pointing":
        rounded = f"estimates, rounded to {settings['n_answers']} values"
        facts.append(f"The responses are {rounded if settings['n_answers'] else 'continuous'}.")
    else:
        meaning = "one cause" if settings["task"] == "same" else "a higher value"
        facts.append(f"The response `{settings['positive']}` is taken to mean {meaning}.")
    if n_reversed := int(models.loc[models["model"] == CAUSAL, "reversed"].sum()):
        where = f" in {counted(n_reversed, 'group')}" if by else ""
        facts.append(f"Responses that ran against the cues{where} were read the other way round.")
    facts += design_lines(tables, settings, tables["causal"]["design_effect"].tolist())
    lines = group_lines(tables["causal"], by, _numbers)
    return "\n".join([finding(models, settings), *facts, *settings["notes"], "", *lines])


def finding(models: pd.DataFrame, settings: Mapping[str, Any]) -> str:
    """Which model won and by how much, or how often each did."""
    by = settings["by"]
    if not models["chosen"].any():
        # The page calls this too, when the status has already become the text "cause: detail".
        cause, _, _ = str(models["status"].iloc[0]).partition(":")
        return f"Causal inference could not be fitted ({cause})."
    if not by:
        best, *others = models.sort_values("bic", kind="stable").to_dict("records")
        margins = (f"{row['bic_over_chosen']:,.1f} over {MODEL_NAMES[row['model']]}" for row in others)
        return f"BIC favours {MODEL_NAMES[best['model']]}, by {listing(margins, quote='')}."

    unit = "participant" if settings["participant"] else "group"
    over = ""
    if settings["within"]:
        over = f", summed over {listing(settings['within'])},"
    unit_columns = by[:1] if settings["participant"] else by
    bics = models.groupby([*unit_columns, "model"])["bic"].sum(min_count=1).unstack()
    wins = bics.dropna().idxmin(axis=1).value_counts()
    favoured = listing((f"{MODEL_NAMES[str(name)]} for {number}" for name, number in wins.items()), quote="")
    unfitted = f"; {len(bics) - wins.sum()} could not be fitted" if wins.sum() < len(bics) else ""
    return f"Of {counted(len(bics), unit)}, BIC{over} favours {favoured}{unfitted}."


def _numbers(rows: pd.DataFrame) -> str:
    if rows["low"].isna().all():
        return f"not measurable ({rows['status'].iloc[0].cause})"
    parts = []
    for row in rows[~rows["parameter"].isin(["prior_mean", "lapse"])].to_dict("records"):
        estimate = f"{row['estimate']:.3g}" if pd.notna(row["estimate"]) else row["status"].cause
        parts.append(f"{row['parameter']} {estimate} ({row['low']:.3g} to {row['high']:.3g})")
    return ", ".join(parts).replace(" to inf)", " to ∞)")
