"""Accuracies over subjects, with the subject as the unit."""

import numpy as np
import pandas as pd

from idealobserver.stats.block_permutations import sign_flip_p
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


def group_tables(tables: dict[str, pd.DataFrame], subject: str, seed: int) -> dict[str, pd.DataFrame]:
    """``group`` for the accuracies, and ``group_transfer`` and so on for the further analyses.

    Each has the mean with Student's interval, and sign-flip p-values against chance or against no change.
    """
    found = {}
    for name, (keys, measure, two_sided) in _MEASURES.items():
        if name not in tables or measure not in tables[name]:
            continue
        table = tables[name].dropna(subset=measure)
        keys = [key for key in keys if key in table]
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
        found["group" if name == "accuracy" else f"group_{name}"] = summary
    return found
