"""Accuracies over subjects, with the subject as the unit."""

from collections import Counter

import numpy as np
import pandas as pd

from idealobserver.core.errors import IdealObserverWarning
from idealobserver.core.findings import Findings
from idealobserver.core.wording import listing
from idealobserver.fmri.layout import is_pair
from idealobserver.stats.block_permutations import sign_flip_p, smallest_flip_p
from idealobserver.stats.intervals import mean_interval

# For each table: the columns that name a row, the measure, and whether it may differ from zero both ways.
_MEASURES = {
    "accuracy": (["region", "task", "contrast"], "balanced_accuracy", False),
    "transfer": (
        ["region", "train_task", "test_task", "train_contrast", "test_contrast"],
        "balanced_accuracy",
        False,
    ),
    "comparison": (["region", "task", "other_task", "contrast"], "difference", True),
    "overlap": (["region", "task", "removed", "method", "contrast"], "change", True),
}


def group_findings(tables: dict[str, pd.DataFrame], subject: str, seed: int) -> Findings:
    """``group`` for the accuracies, and ``group_transfer`` and so on for the further analyses.

    Each has the mean with Student's interval, and sign-flip p-values against chance or against no change.
    """
    found, decoded = {}, tables["classes"].query("decoded")
    class_sets = decoded.groupby(subject, sort=False)["label"].agg(frozenset)
    usual = Counter(class_sets).most_common(1)[0][0]
    odd = [name for name, classes in class_sets.items() if classes != usual]
    warnings = few_subjects(len(class_sets))
    if odd:
        text = (
            f"The classes of {listing(odd)} differ from the others', so only their pairs enter the group's "
            "means."
        )
        warnings.append(IdealObserverWarning(text))
    for name, (keys, measure, two_sided) in _MEASURES.items():
        if name not in tables or measure not in tables[name]:
            continue
        table = tables[name].dropna(subset=measure)
        keys = [key for key in keys if key in table]
        for key in (key for key in keys if key.endswith(("contrast", "removed"))):
            table = table[~table[subject].isin(odd) | is_pair(table[key])]
        if table.empty:
            continue
        by_row = table.groupby(keys, sort=False)
        values = np.full((table[subject].nunique(), by_row.ngroups), np.nan)
        values[pd.factorize(table[subject])[0], by_row.ngroup()] = table[measure]
        summary = table.drop_duplicates(keys)[
            [*keys, *(["chance"] if "chance" in table else [])]
        ].reset_index(drop=True)
        summary["n_subjects"] = np.isfinite(values).sum(axis=0)
        means = [mean_interval(column[np.isfinite(column)]) for column in values.T]
        summary[[measure, "low", "high"]] = np.clip(means, -1 if two_sided else 0, 1)
        effects = np.nan_to_num(values - np.asarray(summary.get("chance", 0)))
        summary["p"], summary["p_corrected"] = sign_flip_p(effects, two_sided=two_sided, seed=seed)
        found[group_table_name(name)] = summary
    return Findings(found, warnings)


def group_table_name(name: str) -> str:
    """The name of the table that holds another's means over subjects."""
    return "group" if name == "accuracy" else f"group_{name}"


def few_subjects(n_subjects: int) -> list[IdealObserverWarning]:
    """A warning if the group's tests cannot reach 0.05."""
    floor = smallest_flip_p(n_subjects)
    text = (
        f"With {n_subjects} subjects the group's p cannot go below {floor:.3g}. Read each subject's own "
        "tests."
    )
    return [IdealObserverWarning(text)] if floor > 0.05 else []
