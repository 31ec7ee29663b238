"""The finding of `threshold` in a sentence, and a line for each group."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK
from idealobserver.core.wording import cause, counted, p_text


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
        return f"not measurable ({cause(str(row['status']))})"
    if row.get("exact"):
        return f"{row['threshold']:.6g} (exact)"
    interval = f"{row['threshold']:.4g} (95% interval {row['low']:.4g} to {row['high']:.4g})"
    return interval if row["status"] == OK else f"{interval}, {cause(row['status'])}"


def threshold_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, then the trials, the model and each group's fit."""
    by, table, name = settings["by"], tables["thresholds"], threshold_name(settings)
    measured = table["threshold"].dropna()
    if not by:
        finding = f"The {name} was {threshold_text(table)}."
    elif measured.empty:
        finding = f"No group's {name} could be measured ({cause(table['status'].iloc[0])})."
    else:
        n_extrapolated = table["extrapolated"].sum()
        finding = (
            f"The {name} was measured in {len(measured)} of {counted(len(table), 'group')}: median "
            f"{measured.median():.4g}, from {measured.min():.4g} to {measured.max():.4g}"
            + (f", with {n_extrapolated} extrapolated." if n_extrapolated else ".")
        )
    facts = [
        trials_line(int(table["n_trials"].sum()), tables["dropped"]),
        f"The curve is {curve_text(settings)}.",
    ]
    if settings["log"] and (tables["levels"]["level"] == 0).any():
        facts.append(
            "A level of 0 is taken to be no stimulus. If the levels are logarithms, use `--scale linear`."
        )
    if not settings["forced_choice"]:
        facts.append(f"The positive response is `{settings['positive']}`.")
    if len(by) == 1 and "differences" in tables:
        facts += [
            f"`{row.compared}` less `{row.compared_with}`: {row.difference:.3g} ({row.difference_low:.3g} to "
            f"{row.difference_high:.3g}, {p_text(float(row.p_corrected), named=True)})."  # type: ignore[arg-type]
            for row in tables["differences"].dropna(subset="difference").head(3).itertuples()
        ]
    lines = group_lines(table, by, threshold_text) if by else []
    return "\n".join([finding, *facts, *settings["notes"], "", *lines]).rstrip()


def curve_text(settings: Mapping[str, Any]) -> str:
    """The model in words."""
    chance, lapse = settings["chance"], settings["lapse"]
    shape = {
        "weibull": "a Weibull" if settings["log"] else "a Gumbel (log-Weibull)",
        "normal": "a cumulative normal",
        "logistic": "a logistic",
    }
    rates = "a fitted lapse rate" if lapse == "fit" else f"a lapse rate of {lapse:g}"
    if chance is not None:
        guessing = "a fitted guess rate" if chance == "fit" else f"a guess rate of {chance:.3g}"
        rates = f"{guessing} and {rates}"
    scale = "log" if settings["log"] else "linear"
    name, level = shape[settings["curve"]], settings["level"]
    return f"{name} function of `{level}`, on a {scale} scale, with {rates}"
