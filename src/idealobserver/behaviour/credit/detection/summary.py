"""The ROC in a few lines."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import group_lines, trials_line
from idealobserver.core.status import OK


def detection_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The summary of a result without features: the finding, the trials, and each of several ROCs."""
    finding, coding = detection_lines(tables, settings)
    lines = [finding, trials_line(settings["n_trials"], tables["dropped"]), coding, *settings["notes"]]
    table = tables["detection"]
    if len(table) > 1:
        lines += ["", *group_lines(table, roc_columns(table, settings), lambda rows: _fit(rows.iloc[0]))]
    return "\n".join(lines)


def detection_lines(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> list[str]:
    """The finding and the coding, if there is an ROC."""
    if "detection" not in tables:
        return []
    table = tables["detection"]
    d_a = table["d_a"].dropna()
    if d_a.empty:
        finding = f"No ROC could be fitted ({table['status'].iloc[0].cause})."
    elif len(table) == 1:
        finding = f"The ROC has {_fit(table.iloc[0])}."
    else:
        finding = (
            f"In {len(d_a)} of {len(table)} ROCs d_a was measured, from {d_a.min():z.2f} to {d_a.max():z.2f}."
        )
    return [finding, coding_sentence(settings)]


def coding_sentence(settings: Mapping[str, Any]) -> str:
    """Which way the ratings were read."""
    first, second = settings["roc_states"]
    return (
        f"For the ROC, {'lower' if settings['roc_falling'] else 'higher'} ratings mean `{second}`, and the "
        f"ratio of SDs is that of `{second}` over that of `{first}`."
    )


def roc_columns(table: pd.DataFrame, settings: Mapping[str, Any]) -> list[str]:
    """The columns whose labels make one ROC."""
    return list(dict.fromkeys([*settings["by"], *table.columns.intersection(["level"])]))


def _fit(row: "pd.Series[Any]") -> str:
    if row["status"] != OK:
        return f"not measurable ({row['status'].cause})"
    return (
        f"d_a {row['d_a']:z.2f} (95% CI {row['d_a_low']:z.2f} to {row['d_a_high']:z.2f}), "
        f"area {row['area']:.3f}, ratio of SDs {row['sd_ratio']:.2f}"
    )
