"""What was found over participants, in sentences that can be quoted."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.group_tables import group_name
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, listing, p_text

# What the sentences and the figure are about. The tables hold the rest.
LEADING = (
    "threshold",
    "slope",
    "d_a",
    "centre",
    "width",
    "weight",
    "area",
    "sd_ratio",
    "weight_difference",
    "sigma_ratio",
    "observed_weight",
    "p_common",
    "sigma",
    "prior_sigma",
    "efficiency",
    "efficiency_d_prime",
    "internal_noise",
)
_WORDS = {
    "weight_difference": "departure from the predicted weight",
    "sigma_ratio": "ratio of observed to predicted σ",
    "sigma": "σ",
    "d_a": "sensitivity d_a",
    "area": "area under the ROC",
    "sd_ratio": "ratio of the states' SDs",
    "p_common": "prior probability of one cause",
    "prior_sigma": "width of the prior",
    "efficiency_d_prime": "efficiency by d′",
}
_MOST_IN_SUMMARY = 5  # sentences on the population. The report has more


def words(quantity: str, feature: str = "") -> str:
    """A quantity in prose."""
    name = _WORDS.get(quantity, quantity.replace("_", " "))
    if quantity == "efficiency":
        return f"{feature} efficiency"
    if feature and quantity in ("d_a", "area", "sd_ratio"):
        return f"{name} at level {feature}"
    return f"{name} of `{feature}`" if feature else name


def factor_columns(table: pd.DataFrame) -> list[str]:
    """The columns that come before ``parameter``."""
    return list(table.columns[: list(table.columns).index("parameter")])


def leading(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the `LEADING` quantities, in that order."""
    ranks = table["quantity"].map({name: rank for rank, name in enumerate(LEADING)}).dropna()
    return table.loc[ranks.sort_values(kind="stable").index]


def _to_quote(table: pd.DataFrame) -> Iterator[Mapping[Any, Any]]:
    """The leading rows. Of many, the clearest come first; and of two cues' mirrored weights, one will do."""
    for _, rows in leading(table).groupby("quantity", sort=False):
        p = rows["p"].astype(np.float32)
        if rows["feature"].nunique() > 1:
            rows = rows[p.isna() | ~p.duplicated()]
        if len(rows) > _MOST_IN_SUMMARY:
            rows = rows.sort_values("p", kind="stable")
        yield from rows.to_dict("records")


def with_population(summary: str, tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """A summary of the own fits, led by the population's first sentences and its design."""
    if "population" not in tables:
        return summary
    means = list(mean_sentences(tables))
    contrasts = list(contrast_sentences(tables))
    # Contrasts may take most of the lines, and any that the means leave.
    room = max(_MOST_IN_SUMMARY // 2 + 1, _MOST_IN_SUMMARY - len(means))
    n_contrasts = min(len(contrasts), room)
    lines = contrasts[:n_contrasts] + means[: _MOST_IN_SUMMARY - n_contrasts]
    return "\n".join(
        [*lines, design_sentence(tables, settings), f"Own fits: {summary[0].lower()}{summary[1:]}"]
    )


def design_sentence(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """How many participants there were, and which factors varied between and within them."""
    n_participants = settings["n_participants"]
    parts = [
        f"{listing(settings[kind])} varied {kind} them" for kind in ("between", "within") if settings[kind]
    ]
    unit = f"There {'was' if n_participants == 1 else 'were'} {counted(n_participants, 'participant')}"
    return "; ".join([unit, *parts]) + "."


def mean_sentences(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """A sentence for each leading quantity in each condition."""
    table = tables["population"]
    factors = factor_columns(table)
    for row in _to_quote(table):
        labels = [f"`{row[name]}`" for name in factors]
        where = f" for {group_name(factors, labels)}" if factors else ""
        mean = "geometric mean" if row["scale"] == "log" else "mean"
        subject = f"The {mean} {words(row['quantity'], row['feature'])}{where}"
        if np.isnan(row["low"]):
            if row["n_participants"]:
                yield f"{subject} could not be estimated ({_cause(row['status'])})."
            continue
        details = [_interval(row), counted(row["n_participants"], "participant")]
        if not np.isnan(row["p"]):
            details.append(("against a ratio of 1, " if row["scale"] == "log" else "") + _test(row))
        if row["status"] != OK:
            details.append(_cause(row["status"]))
        yield f"{subject} was {_number(row, 'mean')} ({'; '.join(details)})."


def contrast_sentences(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    """A sentence for each test of a leading quantity."""
    if "contrasts" in tables:
        yield from map(_contrast_sentence, _to_quote(tables["contrasts"]))


def _contrast_sentence(row: Mapping[Any, Any]) -> str:
    what = f"the {words(row['quantity'], row['feature'])}"
    term = row["contrast"]
    if row["status"] != OK:
        return f"`{term}` could not be tested on {what} ({_cause(row['status'])})."
    effect = "interaction" if row["kind"] == "interaction" else "effect of"
    if np.isnan(row["estimate"]):
        verdict = "was reliable" if row["p_corrected"] <= 0.05 else "was not reliable"
        return f"The {effect} `{term}` on {what} {verdict} ({_test(row)})."

    is_ratio = row["scale"] in ("log", "logit")
    size = _number(row, "estimate")
    details = f"({_interval(row)}; {_test(row)})"
    if row["kind"] == "pair":
        return f"{_pair_clause(row, what, size)} {details}."
    if row["kind"] == "covariate":
        change = f"a factor of {size}" if is_ratio else size
        return f"Per unit of `{term}`, {what} changed by {change} {details}."
    comparison = "ratio of ratios" if is_ratio else "difference of differences"
    return f"The interaction `{term}` on {what} was a {comparison} of {size} {details}."


def _pair_clause(row: Mapping[Any, Any], what: str, size: str) -> str:
    later = f"{row['factor']} `{row['later']}`"
    earlier = f"`{row['earlier']}`"
    if row["scale"] == "log":
        return f"For {later}, {what} was {size} times that for {earlier}"
    if row["scale"] == "logit":
        return f"For {later} against {earlier}, {what} had an odds ratio of {size}"
    scale = "" if row["scale"] == "linear" else f" on the {row['scale']} scale"
    return f"From {row['factor']} {earlier} to `{row['later']}`, {what} changed by {size}{scale}"


def _interval(row: Mapping[Any, Any]) -> str:
    if np.isinf(row["high"]):
        return f"95% CI {_number(row, 'low')} or more"
    return f"95% CI {_number(row, 'low')} to {_number(row, 'high')}"


def _test(row: Mapping[Any, Any]) -> str:
    statistic = f"t({row['df']:.1f}) = {row['t']:z.2f}"
    if np.isnan(row["t"]):
        statistic = f"F({row['df_effect']:.0f}, {row['df']:.1f}) = {row['f']:.2f}"
    parts = [statistic, p_text(row["p"], named=True)]
    if p_text(row["p_corrected"]) != p_text(row["p"]):
        parts.append(f"corrected {p_text(row['p_corrected'], named=True)}")
    return ", ".join(parts)


def _number(row: Mapping[Any, Any], column: str) -> str:
    """A number to three significant digits, or to more if its interval's width would show fewer than two."""
    value = row[column]
    width = row["high"] - row["low"]
    digits = 3
    if 0 < width < abs(value) < np.inf:
        digits = max(digits, 2 + int(np.floor(np.log10(abs(value))) - np.floor(np.log10(width))))
    return f"{value:z,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:z#.{digits}g}"


def _cause(status: object) -> str:
    """A result's tables hold each status in words, which begin with the cause."""
    return str(status).partition(":")[0]
