"""How well a quantity or an angle was decoded, in a few lines."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import MOST_LINES, group_name, trials_line
from idealobserver.core.wording import counted, span
from idealobserver.fmri.links.words import link_lines
from idealobserver.fmri.wording import inference


def estimation_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The best region's error, the link to behaviour, the data, and then each row."""
    accuracy = tables["accuracy"].dropna(subset="mean_error")
    overall = tables.get("group", accuracy)
    best = overall.iloc[int(overall["mean_error"].argmin())]
    measure = "The mean absolute error"
    if "group" in tables:
        measure = f"Over {counted(int(best['n_subjects']), 'subject')}, the mean absolute error"
    if len(overall) == 1:
        finding = f"{measure} was {_error(best)}"
    else:
        finding = f"{measure} was least in {_name(overall, best.name, [])}: {_error(best, chosen=True)}"
    # The settings give each subject's number of trials, or one number if all have the same.
    sizes = settings["for_each_subject"].get("n_trials", {None: settings["n_trials"]})
    n_subjects = accuracy[settings["by"]].value_counts().size if settings["by"] else 1
    n_trials = sum(sizes.values()) * n_subjects // len(sizes)
    lines = [
        f"{finding}; the trials' 95% intervals held {best['coverage']:.1%} of the labels.",
        *link_lines(tables),
        f"{trials_line(n_trials, tables['dropped'])} {span(accuracy['n_voxels'], ',.0f')} voxels.",
        *settings["notes"],
    ]
    if len(accuracy) > 1:
        shown = accuracy.head(MOST_LINES)
        lines.append("")
        for index, row in shown.iterrows():
            lines.append(f"{_name(shown, index, settings['by'])}: {_error(row)}")
    if len(accuracy) > MOST_LINES:
        lines.append(f"The tables hold {len(accuracy) - MOST_LINES:,} more such lines.")
    return "\n".join(lines)


def _name(table: pd.DataFrame, index: Any, by: list[str]) -> str:
    columns = [name for name in (*by, "region", "task") if name in table]
    return group_name(columns, [table[name][index] for name in columns])


def _error(row: Any, *, chosen: bool = False) -> str:
    """A mean error, with chance and its test."""
    parts = [f"by chance {row['chance_error']:.3g}", *inference(row, ".3g", chosen=chosen)]
    return f"{row['mean_error']:.3g} ({', '.join(parts)})"
