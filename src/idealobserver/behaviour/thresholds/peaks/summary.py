"""The finding of ``threshold --curve peak`` in a sentence, and a line for each group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.behaviour.covariates import design_lines
from idealobserver.behaviour.thresholds.summary import order_matters
from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing


def peak_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the model and each group's fit."""
    by = settings["by"]
    table = tables["thresholds"]
    measured = table.dropna(subset="centre")
    finding = f"The peak was {_peak_text(table)}."
    if by:
        finding = f"The peak was measured in {len(measured)} of {counted(len(table), 'group')}."
    facts = [trials_line(int(table["n_trials"].sum()), tables["dropped"]), curve_sentence(table, settings)]
    if order_matters(table, settings):
        facts += design_lines(tables, settings, table["design_effect"].tolist())
    lines = group_lines(table, by, _peak_text) if by else []
    return "\n".join([finding, *facts, *settings["notes"], "", *lines]).rstrip()


def curve_sentence(table: pd.DataFrame, settings: Mapping[str, Any]) -> str:
    """The model in words, with the response that peaked."""
    peaked = table["peaked_response"].dropna().unique()
    response = f"the response {listing(peaked)}" if len(peaked) == 1 else "whichever response peaked"
    lapse = (
        "a fitted lapse rate" if settings["lapse"] == "fit" else f"a lapse rate of {settings['lapse']:.3g}"
    )
    return (
        f"The probability of {response} is the difference of two cumulative normal functions of "
        f"`{settings['level']}`, each with its own σ, with {lapse}."
    )


def _peak_text(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if pd.isna(row["centre"]):
        return f"not measurable ({row['status'].cause})"
    centre, width = (
        f"{row[name]:.4g} (95% CI {row[f'{name}_low']:.4g} to {row[f'{name}_high']:.4g})"
        for name in ("centre", "width")
    )
    text = f"centred on {centre}, with a width of {width}"
    return text if row["status"] == OK else f"{text}, {row['status'].cause}"
