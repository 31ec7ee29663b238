"""A result's finding in a sentence, and a few lines of detail."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import group_name, trials_line
from idealobserver.core.wording import counted, p_text, span
from idealobserver.fmri.layout import broadest, is_pair

_MOST_LINES = 12


def decode_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, the data, then the broadest contrast of each subject, region and task."""
    classes, accuracy = tables["classes"], tables["accuracy"].dropna(subset="balanced_accuracy")
    sizes = span(accuracy["n_voxels"].agg(["min", "max"]), ",.0f")
    data = trials_line(int(classes.loc[classes["decoded"], "n_trials"].sum()), tables["dropped"])
    lines = [
        _finding(tables.get("group", accuracy), grouped="group" in tables),
        f"{data} {sizes} voxel{'s' * (sizes != '1')}.",
    ]
    lines += _other_classes(classes, lent=settings["model"] == "shrinkage")
    lines += [*settings["notes"], ""]
    leads = [name for name in (*settings["by"], "region", "task") if name in accuracy]
    shown = broadest(accuracy) if leads or len(accuracy) > _MOST_LINES else accuracy
    for _, row in shown.head(_MOST_LINES).iterrows():
        lines.append(f"{contrast_label(row, leads)}: {_accuracy(row)}")
    if len(shown) > _MOST_LINES:
        lines.append(f"The tables hold {len(shown) - _MOST_LINES:,} more such lines.")
    transfer = tables.get("group_transfer", tables.get("transfer"))
    if transfer is not None and "train_task" in transfer:
        across = transfer[transfer["train_task"] != transfer["test_task"]]
        for _, row in broadest(across.rename(columns={"test_contrast": "contrast"})).head(4).iterrows():
            region = f"region {row['region']}, " if "region" in row else ""
            tasks = f"trained on {row['train_task']}, tested on {row['test_task']}"
            lines.append(f"{region}{tasks}, {row['contrast']}: {_accuracy(row)}")
    return "\n".join(lines)


def searchlight_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding of the first map, the data, then a line for each other map."""
    classes, grouped = tables["classes"].query("decoded"), "group_maps" in tables
    maps, peaks = (tables[f"group_{name}" if grouped else name] for name in ("maps", "peaks"))
    leads = [name for name in (*settings["by"], "train_task", "test_task") if name in maps]
    lines = []
    for _, row in maps.dropna(subset="chance").head(_MOST_LINES).iterrows():
        peak = peaks[(peaks[leads] == row[leads]).all(axis=1)].iloc[0]
        spheres = f"{row['n_spheres']:,.0f} spheres"
        if pd.isna(row["n_significant"]):
            found = f"{spheres} were tried on {_decoded(row)}"
        else:
            found = (
                f"{row['n_significant']:,.0f} of {spheres} decoded {_decoded(row)} reliably, after correction"
            )
        if where := group_name([name.replace("_", " ") for name in leads], row[leads].tolist()):
            found += f" ({where})"
        over = f"Over {row['n_subjects']} subjects, " if grouped else ""
        best = "the best of them" if row["n_significant"] > 0 else "the best"
        lines.append(
            f"{over}{found}; {best} reached {peak['accuracy']:.1%} (chance {row['chance']:.1%}), at "
            f"({peak['x_mm']:zg}, {peak['y_mm']:zg}, {peak['z_mm']:zg}) mm."
        )
    data = trials_line(int(classes["n_trials"].sum()), tables["dropped"])
    spheres = (
        f"Spheres of radius {settings['radius']:g} mm hold up to "
        f"{counted(settings['sphere_voxels'], 'voxel')}."
    )
    return "\n".join(
        [*lines, f"{data} {spheres}", *_other_classes(tables["classes"], lent=True), *settings["notes"]]
    )


def _other_classes(classes: pd.DataFrame, *, lent: bool) -> list[str]:
    n_trials = int(classes.loc[~classes["decoded"], "n_trials"].sum())
    use = "lent only their noise" if lent else "were not used"
    return [f"{counted(n_trials, 'trial')} of other classes {use}."] if n_trials else []


def contrast_label(row: "pd.Series[Any]", leads: list[str]) -> str:
    """A row's contrast, after its subject, region and task."""
    return ", ".join(filter(None, [group_name(leads, row[leads].tolist()), row["contrast"]]))


def _decoded(row: "pd.Series[Any]") -> str:
    return f"the {round(1 / row['chance'])} classes" if row["contrast"] == "all" else f"`{row['contrast']}`"


def _finding(table: pd.DataFrame, *, grouped: bool) -> str:
    rows = broadest(table)
    best = rows.loc[[rows["balanced_accuracy"].idxmax()]].iloc[0]
    leads = [name for name in ("region", "task") if name in table]
    what = _decoded(best)
    lead = f"Over {counted(best['n_subjects'], 'subject')}, mean balanced" if grouped else "Balanced"
    where = f" in {group_name(leads, best[leads].tolist())}" if leads else ""
    claim = f"for {what} was" if len(rows) == 1 else f"was highest for {what}{where}:"
    clauses = [f"{lead} accuracy {claim} {_accuracy(best, chosen=len(rows) > 1)}"]
    same = table[(table[leads] == best[leads]).all(axis=1)]
    pairs = same[is_pair(same["contrast"])]
    if len(pairs) > 1:
        clauses.append(f"pairs averaged {pairs['balanced_accuracy'].mean():.1%}")
    if len(table) > 1 and table["p_corrected"].notna().any():
        clauses.append(
            f"{(table['p_corrected'] <= 0.05).sum()} of {len(table)} contrasts were reliably above "
            "chance, after correction"
        )
    return "; ".join(clauses) + "."


def _accuracy(row: "pd.Series[Any]", *, chosen: bool = False) -> str:
    """A row that was ``chosen`` for being the best gets only its corrected p."""
    parts = [f"chance {row['chance']:.1%}"]
    if pd.notna(row["low"]) and not chosen:
        parts.append(f"95% interval {row['low']:.1%} to {row['high']:.1%}")
    name, p = ("corrected ", row["p_corrected"]) if chosen else ("", row["p"])
    if pd.notna(p):
        parts.append(name + p_text(p, named=True))
    return f"{row['balanced_accuracy']:.1%} ({', '.join(parts)})"
