"""A decoding result's finding in a sentence, and a few lines of detail."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.errors import counted, p_text
from idealobserver.core.grouping import group_name, trials_line

_MOST_LINES = 12


def decode_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, the data, then the broadest contrast of each subject, region and task."""
    classes, accuracy = tables["classes"], tables["accuracy"].dropna(subset="balanced_accuracy")
    sizes = " to ".join(dict.fromkeys(f"{size:,.0f}" for size in accuracy["n_voxels"].agg(["min", "max"])))
    data = trials_line(int(classes.loc[classes["decoded"], "n_trials"].sum()), tables["dropped"])
    lines = [_finding(tables.get("group", accuracy), grouped="group" in tables), f"{data} {sizes} voxels."]
    if n_lent := int(classes.loc[~classes["decoded"], "n_trials"].sum()):
        use = "lent only their noise" if settings["model"] == "shrinkage" else "were not used"
        lines.append(f"{counted(n_lent, 'trial')} of other classes {use}.")
    lines += [*settings["notes"], ""]
    leads = [name for name in (*settings["by"], "region", "task") if name in accuracy]
    shown = broadest(accuracy) if leads or len(accuracy) > _MOST_LINES else accuracy
    for _, row in shown.head(_MOST_LINES).iterrows():
        name = ", ".join(filter(None, [group_name(leads, row[leads].tolist()), row["contrast"]]))
        lines.append(f"{name}: {_accuracy(row)}")
    if "transfer" in tables and "train_task" in (
        transfer := tables.get("group_transfer", tables["transfer"])
    ):
        across = transfer[transfer["train_task"] != transfer["test_task"]]
        for _, row in broadest(across.rename(columns={"test_contrast": "contrast"})).head(4).iterrows():
            region = f"region {row['region']}, " if "region" in row else ""
            tasks = f"trained on {row['train_task']}, tested on {row['test_task']}"
            lines.append(f"{region}{tasks}, {row['contrast']}: {_accuracy(row)}")
    return "\n".join(lines)


def broadest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the contrast of all classes, if there is one."""
    return table[table["contrast"] == "all"] if (table["contrast"] == "all").any() else table


def _finding(table: pd.DataFrame, *, grouped: bool) -> str:
    rows = broadest(table)
    best = rows.loc[[rows["balanced_accuracy"].idxmax()]].iloc[0]
    leads = [name for name in ("region", "task") if name in table]
    what = (
        f"the {round(1 / best['chance'])} classes" if best["contrast"] == "all" else f"`{best['contrast']}`"
    )
    lead = f"Over {counted(best['n_subjects'], 'subject')}, mean balanced" if grouped else "Balanced"
    where = f" in {group_name(leads, best[leads].tolist())}" if leads else ""
    claim = f"for {what} was" if len(rows) == 1 else f"was highest for {what}{where}:"
    clauses = [f"{lead} accuracy {claim} {_accuracy(best)}"]
    same = table[(table[leads] == best[leads]).all(axis=1)]
    pairs = same[(same["contrast"] != "all") & ~same["contrast"].str.endswith("others")]
    if len(pairs) > 1:
        clauses.append(f"pairs averaged {pairs['balanced_accuracy'].mean():.1%}")
    if len(table) > 1 and table["p_corrected"].notna().any():
        clauses.append(
            f"{(table['p_corrected'] <= 0.05).sum()} of {len(table)} contrasts were reliably above "
            "chance, after correction"
        )
    return "; ".join(clauses) + "."


def _accuracy(row: "pd.Series[Any]") -> str:
    parts = [f"chance {row['chance']:.1%}"]
    parts += [f"95% interval {row['low']:.1%} to {row['high']:.1%}"] * int(pd.notna(row["low"]))
    parts += [p_text(row["p"], named=True)] if pd.notna(row["p"]) else []
    return f"{row['balanced_accuracy']:.1%} ({', '.join(parts)})"
