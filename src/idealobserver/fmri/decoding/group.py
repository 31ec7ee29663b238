"""Accuracies over subjects, with the subject as the unit."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.errors import IdealObserverWarning
from idealobserver.core.findings import Findings
from idealobserver.core.wording import listing
from idealobserver.fmri.layout import is_pair
from idealobserver.fmri.links.estimates import group_links
from idealobserver.fmri.study import few_subjects, group_table_name
from idealobserver.stats.block_permutations import sign_flip_p
from idealobserver.stats.intervals import mean_interval


class _Measure(NamedTuple):
    """A column of numbers, the columns that name its rows, whether it may be negative, and its limit."""

    column: str
    keys: list[str]
    two_sided: bool
    limit: float = 1.0


_MEASURES = {
    "accuracy": _Measure("balanced_accuracy", ["region", "task", "contrast"], two_sided=False),
    "transfer": _Measure(
        "balanced_accuracy",
        ["region", "train_task", "test_task", "train_contrast", "test_contrast"],
        two_sided=False,
    ),
    "comparison": _Measure("difference", ["region", "task", "other_task", "contrast"], two_sided=True),
    "distances": _Measure("distance", ["region", "task", "label_1", "label_2"], two_sided=True, limit=np.inf),
    "overlap": _Measure("change", ["region", "task", "removed", "method", "contrast"], two_sided=True),
}
_CONTRAST_COLUMNS = ("contrast", "train_contrast", "test_contrast", "removed")


def group_findings(tables: dict[str, pd.DataFrame], subject: str, seed: int) -> Findings:
    """``group`` for the accuracies, and ``group_transfer`` and so on for the further analyses.

    Each has the mean with Student's confidence interval, and sign-flip p-values against chance or against
    no change. ``subject`` is the name of the subjects' column.
    """
    class_sets = tables["classes"].query("decoded").groupby(subject, sort=False)["label"].agg(frozenset)
    [(usual, _)] = Counter(class_sets).most_common(1)
    unusual = [name for name, classes in class_sets.items() if classes != usual]
    warnings = few_subjects(len(class_sets))
    if unusual:
        text = (
            f"The classes of {listing(unusual)} differ from the others', so only their pairs enter the "
            "group's means."
        )
        warnings.append(IdealObserverWarning(text))

    found = {}
    for name, measure in _MEASURES.items():
        if name in tables and measure.column in tables[name]:
            rows = _comparable(tables[name].dropna(subset=measure.column), subject, unusual)
            if len(rows):
                found[group_table_name(name)] = _over_subjects(rows, subject, measure, seed)
    return Findings(found | group_links(tables), warnings)


def _comparable(table: pd.DataFrame, subject: str, unusual: list[Any]) -> pd.DataFrame:
    """Keep only the pairs of subjects with unusual classes, since their "others" and "all" differ."""
    for column in _CONTRAST_COLUMNS:
        if column in table:
            table = table[~table[subject].isin(unusual) | is_pair(table[column])]
    return table


def _over_subjects(table: pd.DataFrame, subject: str, measure: _Measure, seed: int) -> pd.DataFrame:
    keys = [key for key in measure.keys if key in table]
    by_row = table.groupby(keys, sort=False)
    subject_codes, subjects = pd.factorize(table[subject])
    values = np.full((len(subjects), by_row.ngroups), np.nan)
    values[subject_codes, by_row.ngroup()] = table[measure.column]

    shown = [name for name in (*keys, "chance") if name in table]
    summary = table.drop_duplicates(keys)[shown].reset_index(drop=True)
    summary["n_subjects"] = np.isfinite(values).sum(axis=0)
    means = [mean_interval(column[np.isfinite(column)]) for column in values.T]
    least = -measure.limit if measure.two_sided else 0
    summary[[measure.column, "low", "high"]] = np.clip(means, least, measure.limit)
    # A subject who lacks a row gets an effect of zero there, which no flip of its sign changes.
    effects = np.zeros(values.shape)
    effects[subject_codes, by_row.ngroup()] = _effects(table, measure)
    summary["p"], summary["p_corrected"] = sign_flip_p(effects, two_sided=measure.two_sided, seed=seed)
    return summary


def _effects(table: pd.DataFrame, measure: _Measure) -> "pd.Series[float]":
    """Accuracies are put in units of their SD at chance, or the noisiest contrasts would hide the others."""
    if measure.two_sided:
        return table[measure.column]
    return (table[measure.column] - table["chance"]) / table["chance_sd"]
