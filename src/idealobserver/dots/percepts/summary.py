"""The findings of `predict` and `fit` in a sentence, and a few lines of detail."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from idealobserver.core.arrays import Bools
from idealobserver.core.group_tables import group_lines, split_table, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, p_text
from idealobserver.dots.percepts.agreement import SIGNIFICANT
from idealobserver.dots.percepts.comparison import MODEL_NAMES

_PARAMETER_FORMS = {
    "sigma": ("σ", "°"),
    "stiffness": ("λ", ""),
    "temperature": ("T", ""),
    "outlier_cost": ("ξ", ""),
}
# Agreement on the axis alone is a second look at the same reports, and so must meet a stricter level.
_AXIS_SIGNIFICANT = 0.01
# The circular correlations, by the prefix of their columns.
_CORRELATIONS = {"": "circular correlation", "residual_": "beyond the true direction", "axial_": "as axes"}


def parameter_text(model: Mapping[str, Any]) -> str:
    """The model's four parameters, with any confidence intervals."""
    parts = []
    for name, (symbol, unit) in _PARAMETER_FORMS.items():
        text = f"{symbol} = {model[name]:.3g}{unit}"
        if pd.notna(model.get(f"{name}_low")):
            text += f" ({model[f'{name}_low']:.3g} to {model[f'{name}_high']:.3g})"
        elif f"{name}_low" in model:
            text += " (not determined)"
        parts.append(text)
    if model.get("shift_reach"):
        parts.append(f"a second start within {model['shift_reach']:.3g}°")
    return ", ".join(parts)


def prediction_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The simplest model that is not beaten, the agreement at the lowest coherence, and a line for each."""
    n_trials = len(tables["predictions"])
    facts = [
        trials_line(n_trials, tables["dropped"]),
        f"The slow-and-smooth model had {parameter_text(settings['model'])}.",
        *settings["notes"],
    ]
    if "agreement" not in tables:
        return "\n".join([f"Predicted what is seen on {counted(n_trials, 'trial')}.", *facts])
    agreement = tables["agreement"]
    findings = [
        *_score_findings(tables["scores"], settings["by"]),
        _agreement_finding(agreement, grouped=bool(settings["by"])),
        "Observers with no prior also agree with that model, so agreement alone is no evidence for it.",
    ]
    if (tables["scores"]["status"] == OK).any():
        facts.append("The rivals were tuned to these responses, and that model was not: `dots fit` tunes it.")
    known = ["coherence"] if agreement["coherence"].notna().any() else []
    lines = group_lines(agreement, [*settings["by"], *known], _agreement_text)
    return "\n".join([*findings, *facts, "", *lines])


def fit_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The simplest model that is not beaten, the held-out scores, and each group's parameters."""
    parameters = tables["parameters"]
    scores = tables["scores"]
    facts = [trials_line(int(parameters["n_trials"].sum()), tables["dropped"]), *settings["notes"]]
    is_fitted = (parameters["status"] == OK).to_numpy()
    is_best = scores.loc[scores["model"] == "slow_smooth", "best"].to_numpy(bool)
    if is_fitted.any():
        facts.append("Below are the slow-and-smooth parameters, with 95% intervals that assume that model.")
    if (is_fitted & ~is_best).any():
        facts.append("Where a simpler model is not beaten, they are no evidence of a prior.")
    if (is_best & ~is_fitted).any():
        facts.append("Where they are not measurable, that model's lead may come from the signal alone.")
    lines = group_lines(parameters, settings["by"], _fitted_text)
    return "\n".join([*_score_findings(scores, settings["by"]), *facts, "", *lines])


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


def _score_findings(scores: pd.DataFrame, by: Sequence[str]) -> list[str]:
    scored = scores[scores["status"] == OK]
    if scored.empty:
        return [f"The models could not be compared ({scores['status'].iloc[0].cause})."]
    finding = _group_finding(scored, by) if by else _best_finding(scored)
    means = scored.groupby("model")["held_out_nats"].mean()
    gains = ", ".join(f"{words} {means[name]:z.3f}" for name, words in MODEL_NAMES.items() if name in means)
    average = ", on average" if by else ""
    lines = [finding]
    if by:
        lines += [f"  {line}" for line in group_lines(scored, by, _best_name)]
    lines.append(f"Nats per held-out trial gained over guessing{average}: {gains}.")
    ideal = scores[scores["model"] == "ideal"]
    unscored = ideal[(ideal["status"] != OK).to_numpy() & _was_compared(scores)]
    if len(unscored):
        lines.append(
            f"The ideal observer could not be scored ({unscored['status'].iloc[0].cause}), so another model "
            "may lead only because it follows the signal."
        )
    return lines


def _best_name(scores: pd.DataFrame) -> str:
    if not scores["best"].any():
        return "none"
    return MODEL_NAMES[scores.loc[scores["best"], "model"].item()]


def _was_compared(scores: pd.DataFrame) -> Bools:
    """For each group, whether any model was scored."""
    return (scores.loc[scores["model"] == "slow_smooth", "status"] == OK).to_numpy()


def _best_finding(scores: pd.DataFrame) -> str:
    if not scores["best"].any():
        return "On held-out trials, no model predicted the responses better than guessing."
    finding = f"The simplest model that is not beaten is {_best_name(scores)}."
    others = scores[~scores["best"]]
    unbeaten = [MODEL_NAMES[name] for name in others.loc[~others["beaten"], "model"]]
    if unbeaten:
        return f"{finding} These trials do not rule out {' or '.join(unbeaten)}."
    return f"{finding} It beat every other model that was scored."


def _group_finding(scores: pd.DataFrame, by: Sequence[str]) -> str:
    n_groups = len(list(split_table(scores, by)))
    counts = scores.loc[scores["best"], "model"].value_counts()
    if counts.empty:
        return "On held-out trials, no model predicted any group's responses better than guessing."
    tally = ", ".join(f"{words} in {counts[name]}" for name, words in MODEL_NAMES.items() if name in counts)
    finding = f"The simplest model that is not beaten is {tally} of {counted(n_groups, 'scored group')}."
    if counts.sum() < n_groups:
        finding += " In the rest, no model did better than guessing."
    return finding


def _fitted_text(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if row["status"] != OK:
        return f"not measurable ({row['status'].cause})"
    return parameter_text(dict(row))
