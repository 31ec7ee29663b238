"""The finding of `fuse` in a sentence, and a line for each group."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.behaviour.covariates import design_lines
from idealobserver.behaviour.drift import drift_lines
from idealobserver.core.group_tables import group_lines, split_table, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing, p_text

MODEL_NAMES = {"optimal": "optimal fusion", "best_cue": "the best cue alone", "free": "free weights"}


def fusion_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the coding and each group's numbers."""
    by = settings["by"]
    fusion = tables["fusion"]
    conditions = tables["conditions"]
    facts = [trials_line(settings["n_trials"], tables["dropped"])]
    if n_beyond := int(conditions["n_beyond"].sum()):
        limit = settings["max_conflict"]
        facts.append(
            f"{n_beyond:,} of them, with a conflict above {limit:g}, count only for weight against conflict."
        )
    facts += [_coding(settings), *_lapse_lines(conditions, settings)]
    n_reversed = sum(conditions["reversed"].iloc[rows[0]] for _, rows in split_table(conditions, by))
    if n_reversed:
        where = f" in {counted(n_reversed, 'group')}" if by else ""
        facts.append(f"Responses fell as the cues rose{where}, and were read the other way round.")
    facts += _untested_lines(tables, by)
    design_effects = [*conditions["design_effect"], *fusion["design_effect"]]
    facts += design_lines(tables, settings, design_effects) + drift_lines(tables)
    lines = group_lines(fusion, by, _numbers)
    return "\n".join([_finding(tables["models"], bool(by)), *facts, *settings["notes"], "", *lines])


def _untested_lines(tables: Mapping[str, pd.DataFrame], by: list[str]) -> list[str]:
    """A line if some group was tested on only a part of the combinations of cues."""
    cues = tables["conditions"]["cues"]
    combinations = cues[cues.isin(tables["fusion"]["combination"])].unique()
    tested_on = tables["models"].drop_duplicates(by or "tested_on")["tested_on"]
    none_or_all = ["", ", ".join(combinations)]
    n_partly_tested = int((~tested_on.isin(none_or_all)).sum())
    if len(combinations) < 2 or not n_partly_tested:
        return []
    where = f"In {counted(n_partly_tested, 'group')}, some" if by else "Some"
    return [f"{where} combinations of cues could not be tested. See `tested_on` in the models' table."]


def _coding(settings: Mapping[str, Any]) -> str:
    if "period" in settings:
        return f"The cues and the responses are angles with a period of {settings['period']:g}."
    if settings["continuous"]:
        return "The responses are continuous."
    if settings["response_type"] == "ordinal":
        return f"The responses are ratings from {settings['negative']:g} to {settings['positive']:g}."
    return f"The positive response is `{settings['positive']}`; the other is `{settings['negative']}`."


def _lapse_lines(conditions: pd.DataFrame, settings: Mapping[str, Any]) -> list[str]:
    fitted = conditions.dropna(subset="lapse_high")
    if fitted.empty:
        return []
    if settings["by"]:
        return [f"The median of the fitted lapse rates is {fitted['lapse'].median():.1%}."]
    rate, low, high = fitted[["lapse", "lapse_low", "lapse_high"]].iloc[0]
    return [f"The lapse rate is {rate:.1%} ({low:.1%} to {high:.1%})."]


def _finding(models: pd.DataFrame, grouped: bool) -> str:
    optimal = models[models["model"] == "optimal"]
    tested = optimal[optimal["status"] == OK]
    wins = Counter(models.loc[models["chosen"], "model"])
    if tested.empty:
        return f"Optimal fusion could not be tested ({optimal['status'].iloc[0].cause})."
    if not grouped:
        p = models.set_index("model")["p"]
        return (
            f"Optimal fusion {_verdict(p['optimal'])}, and the best cue alone {_verdict(p['best_cue'])}; "
            f"BIC favours {MODEL_NAMES[next(iter(wins))]}."
        )
    favoured = listing((f"{MODEL_NAMES[name]} in {number}" for name, number in wins.most_common()), quote="")
    n_untested = len(optimal) - len(tested)
    untested = f", and could not be tested in {n_untested} more" if n_untested else ""
    return (
        f"Optimal fusion was rejected (p ≤ 0.05, uncorrected) in {(tested['p'] <= 0.05).sum()} of "
        f"{counted(len(tested), 'group')}{untested}; BIC favours {favoured}."
    )


def _verdict(p: float) -> str:
    return f"{'was rejected' if p <= 0.05 else 'was not rejected'} ({p_text(p, named=True)})"


def _numbers(rows: pd.DataFrame) -> str:
    """The largest combination's weights and σ, each beside its prediction."""
    rows = rows[rows["combination"] == rows["combination"].iloc[0]]
    numbers = [
        (f"{row.cue} weight", row.observed_weight, row.predicted_weight, "z.2f") for row in rows.itertuples()
    ]
    numbers.append(("σ", rows["combined_sigma"].iloc[0], rows["predicted_sigma"].iloc[0], "#.3g"))
    parts = []
    for name, observed, predicted, form in numbers:
        if pd.notna(observed):
            prediction = f" (predicted {predicted:{form}})" if pd.notna(predicted) else ""
            parts.append(f"{name} {observed:{form}}{prediction}")
    faults = [status for status in rows["status"] if status != OK]
    if faults:
        extent = "partly " if parts else ""
        parts.append(f"{extent}not measurable ({faults[0].cause})")
    return ", ".join(parts)
