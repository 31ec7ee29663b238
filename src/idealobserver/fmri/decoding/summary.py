"""A decoding's finding in a sentence, and a few lines of detail."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import MOST_LINES, group_name, trials_line
from idealobserver.core.wording import counted, span
from idealobserver.fmri.layout import broadest, is_pair
from idealobserver.fmri.links.words import link_lines
from idealobserver.fmri.study import ALPHA
from idealobserver.fmri.wording import inference

_MOST_TRANSFER_LINES = 4


def decode_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, the data, then the broadest contrast of each subject, region and task."""
    accuracy = tables["accuracy"].dropna(subset="balanced_accuracy")
    sizes = span(accuracy["n_voxels"], ",.0f")
    voxels = "1 voxel" if sizes == "1" else f"{sizes} voxels"
    lines = [
        _finding(tables.get("group", accuracy), over_subjects="group" in tables),
        *link_lines(tables),
        f"{decoded_trials(tables)} {voxels}.",
        *training_set_lines(tables, settings),
        *other_classes(tables["classes"], lent=settings["model"] == "shrinkage"),
        *settings["notes"],
        "",
        *_accuracy_lines(accuracy, settings["by"]),
        *_transfer_lines(tables.get("group_transfer", tables.get("transfer"))),
    ]
    return "\n".join(lines)


def decoded_trials(tables: Mapping[str, pd.DataFrame]) -> str:
    """Say how many trials were decoded, and how many were dropped and why."""
    classes = tables["classes"]
    return trials_line(int(classes.loc[classes["decoded"], "n_trials"].sum()), tables["dropped"])


def training_set_lines(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> list[str]:
    """A line on the training set and the test set, if the user chose them."""
    if not settings["train"]:
        return []
    sizes = tables["classes"].query("decoded").groupby("task")["n_trials"].sum()
    return [f"Trained on {counted(sizes['train'], 'trial')}, and tested on {sizes['test']:,} others."]


def other_classes(classes: pd.DataFrame, *, lent: bool) -> list[str]:
    """A line on the trials of conditions that were not decoded, if there are any."""
    n_trials = int(classes.loc[~classes["decoded"], "n_trials"].sum())
    if not n_trials:
        return []
    use = "lent only their noise" if lent else "were not used"
    return [f"{counted(n_trials, 'trial')} of other classes {use}."]


def contrast_label(row: "pd.Series[Any]", group_columns: list[str]) -> str:
    """A row's contrast, after its subject, region and task."""
    if not group_columns:
        return str(row["contrast"])
    return f"{group_name(group_columns, row[group_columns].tolist())}, {row['contrast']}"


def contrast_text(row: "pd.Series[Any]") -> str:
    """A row's contrast as the object of a sentence."""
    if row["contrast"] == "all":
        return f"the {round(1 / row['chance'])} classes"
    return f"`{row['contrast']}`"


def _finding(table: pd.DataFrame, *, over_subjects: bool) -> str:
    rows = broadest(table)
    if over_subjects:  # a region that few subjects have would win by luck
        rows = rows[2 * rows["n_subjects"] > rows["n_subjects"].max()]
    best = rows.iloc[int(rows["balanced_accuracy"].argmax())]
    group_columns = [name for name in ("region", "task") if name in table]

    measure = "Balanced accuracy"
    if over_subjects:
        measure = f"Over {counted(best['n_subjects'], 'subject')}, mean balanced accuracy"
    if len(rows) == 1:
        clauses = [f"{measure} for {contrast_text(best)} was {_accuracy(best)}"]
    else:
        where = f" in {group_name(group_columns, best[group_columns].tolist())}" if group_columns else ""
        clauses = [f"{measure} was highest for {contrast_text(best)}{where}: {_accuracy(best, chosen=True)}"]

    beside_best = table[(table[group_columns] == best[group_columns]).all(axis=1)]
    pairs = beside_best[is_pair(beside_best["contrast"])]
    if len(pairs) > 1:
        clauses.append(f"pairs averaged {pairs['balanced_accuracy'].mean():.1%}")
    if len(table) > 1 and table["p_corrected"].notna().any():
        n_reliable = (table["p_corrected"] <= ALPHA).sum()
        clauses.append(f"{n_reliable} of {len(table)} contrasts were reliably above chance, after correction")
    return "; ".join(clauses) + "."


def _accuracy_lines(accuracy: pd.DataFrame, by: list[str]) -> list[str]:
    group_columns = [name for name in (*by, "region", "task") if name in accuracy]
    if group_columns or len(accuracy) > MOST_LINES:
        accuracy = broadest(accuracy)
    shown = accuracy.head(MOST_LINES)
    lines = [f"{contrast_label(row, group_columns)}: {_accuracy(row)}" for _, row in shown.iterrows()]
    if len(accuracy) > MOST_LINES:
        lines.append(f"The tables hold {len(accuracy) - MOST_LINES:,} more such lines.")
    return lines


def _transfer_lines(transfer: pd.DataFrame | None) -> list[str]:
    if transfer is None or "train_task" not in transfer:
        return []
    across = transfer[transfer["train_task"] != transfer["test_task"]]
    across = broadest(across.rename(columns={"test_contrast": "contrast"}))
    lines = []
    for _, row in across.head(_MOST_TRANSFER_LINES).iterrows():
        region = f"region {row['region']}, " if "region" in row else ""
        tasks = f"trained on {row['train_task']}, tested on {row['test_task']}"
        lines.append(f"{region}{tasks}, {row['contrast']}: {_accuracy(row)}")
    return lines


def _accuracy(row: "pd.Series[Any]", *, chosen: bool = False) -> str:
    """A balanced accuracy, with chance and its test."""
    parts = [f"chance {row['chance']:.1%}", *inference(row, ".1%", chosen=chosen)]
    return f"{row['balanced_accuracy']:.1%} ({', '.join(parts)})"
