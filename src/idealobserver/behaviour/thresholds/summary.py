"""The finding of `threshold` in a sentence, and a line for each group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.behaviour.covariates import comparison_lines, design_lines
from idealobserver.behaviour.drift import drift_lines
from idealobserver.behaviour.thresholds.checks import PEAKED
from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.core.wording import counted, p_text
from idealobserver.io.long_files import ROWS

_MOST_DIFFERENCES = 3  # in a summary: all the pairs of three conditions


def threshold_name(settings: Mapping[str, Any]) -> str:
    """What the threshold is called under this criterion."""
    criterion = settings["criterion"]
    if criterion == "midpoint":
        return "midpoint"
    equality = criterion == 0.5 and settings.get("chance", 0) is None
    return "point of subjective equality" if equality else f"{100 * criterion:g}% threshold"


def threshold_text(rows: pd.DataFrame) -> str:
    """The first row's threshold with its interval, or why there is none."""
    row = rows.iloc[0]
    if pd.isna(row["threshold"]):
        return f"not measurable ({row['status'].cause})"
    if row.get("exact"):
        return f"{row['threshold']:.6g} (exact)"
    if pd.isna(row["low"]):
        return f"{row['threshold']:.4g} (fixed)"
    interval = f"{row['threshold']:.4g} (95% CI {row['low']:.4g} to {row['high']:.4g})"
    return interval if row["status"] == OK else f"{interval}, {row['status'].cause}"


def threshold_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the model and each group's fit."""
    by = settings["by"]
    table = tables["thresholds"]
    facts = [
        trials_line(int(table["n_trials"].sum()), tables["dropped"]),
        f"The curve is {curve_text(settings)}.",
    ]
    if settings["log"] and (tables["levels"]["level"] == 0).any():
        facts.append(
            "A level of 0 is taken to be no stimulus. If the levels are logarithms, use "
            f"{option('scale', 'linear')}."
        )
    if not settings["forced_choice"]:
        facts.append(f"The positive response is `{settings['positive']}`.")
    if n_adaptive := int(table["adaptive"].sum()):
        where = f" in {n_adaptive} of {counted(len(table), 'group')}" if by else ""
        facts.append(f"The levels followed the responses{where}, and were fitted as adaptive tracks.")
    if order_matters(table, settings):
        facts += design_lines(tables, settings, table["design_effect"].tolist())
    elif "comparisons" in tables:
        facts += comparison_lines(tables["comparisons"], settings)
    if by and (peaked := [each for each in table["status"] if each != OK and each.cause == PEAKED]):
        facts.append(f"{counted(len(peaked), 'group')} got no curve and no part in any mean ({peaked[0]}).")
    facts += drift_lines(tables)
    if len(by) == 1 and "differences" in tables:
        pairs = tables["differences"].dropna(subset="difference").head(_MOST_DIFFERENCES)
        facts += [_difference_line(pair, by[0], threshold_name(settings)) for _, pair in pairs.iterrows()]
    lines = group_lines(table, by, threshold_text) if by else []
    finding = _finding(table, threshold_name(settings), grouped=bool(by))
    return "\n".join([finding, *facts, *settings["notes"], "", *lines]).rstrip()


def order_matters(table: pd.DataFrame, settings: Mapping[str, Any]) -> bool:
    """Whether the order of the rows is worth a word. That of counts is only where it showed dependence."""
    return settings.get(ROWS, "trials") == "trials" or bool((table["design_effect"] > 1).any())


def _difference_line(pair: "pd.Series[Any]", factor: str, name: str) -> str:
    return (
        f"From {factor} `{pair['compared_with']}` to `{pair['compared']}`, the {name} changed by "
        f"{pair['difference']:.3g} (95% CI {pair['difference_low']:.3g} to {pair['difference_high']:.3g}; "
        f"{p_text(pair['p_corrected'], named=True)})."
    )


def _finding(table: pd.DataFrame, name: str, *, grouped: bool) -> str:
    if not grouped:
        return f"The {name} was {threshold_text(table)}."
    measured = table["threshold"].dropna()
    if measured.empty:
        return f"No group's {name} could be measured ({table['status'].iloc[0].cause})."
    finding = (
        f"The {name} was measured in {len(measured)} of {counted(len(table), 'group')}: median "
        f"{measured.median():.4g}, from {measured.min():.4g} to {measured.max():.4g}"
    )
    if n_extrapolated := table["extrapolated"].sum():
        return f"{finding}, with {n_extrapolated} extrapolated."
    return f"{finding}."


def curve_text(settings: Mapping[str, Any]) -> str:
    """The model in words."""
    chance = settings["chance"]
    lapse = settings["lapse"]
    fixed = settings.get("fix", {})
    shape = {
        "weibull": "a Weibull" if settings["log"] else "a Gumbel (log-Weibull)",
        "normal": "a cumulative normal",
        "logistic": "a logistic",
    }

    def rate(name: str, words: str, given: Any) -> str:
        value = fixed.get(name, given)
        return f"a fitted {words}" if value == "fit" else f"a {words} of {value:.3g}"

    # Results without the setting `fix` had one lapse rate for both ends.
    two_ends = chance is None and lapse == "fit" and "fix" in settings and "lapse" not in fixed
    rates = []
    if two_ends or "floor" in fixed:
        rates.append(rate("floor", "floor", "fit"))
    elif chance is not None:
        rates.append(rate("guess", "guess rate", chance))
    if two_ends or "ceiling" in fixed:
        rates.append(rate("ceiling", "ceiling", "fit"))
    else:
        rates.append(rate("lapse", "lapse rate", lapse))
    scale = "log" if settings["log"] else "linear"
    function = f"{shape[settings['curve']]} function of `{settings['level']}`"
    return f"{function}, on a {scale} scale, with {' and '.join(rates)}"
