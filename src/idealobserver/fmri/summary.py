"""A result's finding in a sentence, a few lines of detail, and doubts about what its tests can show."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from idealobserver.core.errors import IdealObserverWarning, counted, p_text
from idealobserver.core.grouping import group_name, trials_line
from idealobserver.fmri.layout import AGAINST_OTHERS
from idealobserver.stats.block_permutations import smallest_flip_p

_MOST_LINES = 12


def decode_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding, the data, then the broadest contrast of each subject, region and task."""
    classes, accuracy = tables["classes"], tables["accuracy"].dropna(subset="balanced_accuracy")
    sizes = " to ".join(dict.fromkeys(f"{size:,.0f}" for size in accuracy["n_voxels"].agg(["min", "max"])))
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
        name = ", ".join(filter(None, [group_name(leads, row[leads].tolist()), row["contrast"]]))
        lines.append(f"{name}: {_accuracy(row)}")
    if len(shown) > _MOST_LINES:
        lines.append(f"The tables hold {len(shown) - _MOST_LINES:,} more such lines.")
    if "transfer" in tables and "train_task" in (
        transfer := tables.get("group_transfer", tables["transfer"])
    ):
        across = transfer[transfer["train_task"] != transfer["test_task"]]
        for _, row in broadest(across.rename(columns={"test_contrast": "contrast"})).head(4).iterrows():
            region = f"region {row['region']}, " if "region" in row else ""
            tasks = f"trained on {row['train_task']}, tested on {row['test_task']}"
            lines.append(f"{region}{tasks}, {row['contrast']}: {_accuracy(row)}")
    return "\n".join(lines)


def searchlight_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """The finding of the first map, the data, then a line for each other map."""
    classes, grouped = tables["classes"].query("decoded"), "group_maps" in tables
    maps, peaks = (tables[f"{'group_' * grouped}{name}"] for name in ("maps", "peaks"))
    leads = [name for name in (*settings["by"], "train_task", "test_task") if name in maps]
    lines = []
    for _, row in maps.dropna(subset="chance").head(_MOST_LINES).iterrows():
        peak = peaks[(peaks[leads] == row[leads]).all(axis=1)].iloc[0]
        what = (
            f"the {round(1 / row['chance'])} classes" if row["contrast"] == "all" else f"`{row['contrast']}`"
        )
        reliable = "" if pd.isna(row["n_significant"]) else f"{row['n_significant']:,.0f} of "
        verb = "decoded {} reliably, after correction" if reliable else "were tried on {}"
        where = group_name([name.replace("_", " ") for name in leads], row[leads].tolist())
        over = f"Over {row['n_subjects']} subjects, " if grouped else ""
        lines.append(
            f"{over}{reliable}{row['n_spheres']:,.0f} spheres "
            f"{verb.format(what)}{f' ({where})' * bool(where)}; the "
            f"best{' of them' * bool(row['n_significant'] > 0)} reached {peak['accuracy']:.1%} (chance "
            f"{row['chance']:.1%}), at ({peak['x_mm']:zg}, {peak['y_mm']:zg}, {peak['z_mm']:zg}) mm."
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
    return [f"{counted(n_trials, 'trial')} of other classes {use}."] * bool(n_trials)


def few_permutations(smallest: Sequence[float]) -> list[IdealObserverWarning]:
    """A doubt if any test's smallest possible p is above 0.05."""
    floors = [p for p in smallest if p > 0.05]
    text = (
        f"In {counted(len(floors), 'test')} there are so few distinct permutations that p cannot go below "
        f"{min(floors, default=1):.3g}, however well the classes decode. More runs or blocks would be needed."
    )
    return [IdealObserverWarning(text)] if floors else []


def few_subjects(n_subjects: int) -> list[IdealObserverWarning]:
    """A doubt if the group's tests cannot reach 0.05."""
    floor = smallest_flip_p(n_subjects)
    text = (
        f"With {n_subjects} subjects the group's p cannot go below {floor:.3g}. Read each subject's own "
        "tests."
    )
    return [IdealObserverWarning(text)] if floor > 0.05 else []


def is_pair(contrasts: "pd.Series[Any]") -> "pd.Series[bool]":
    """Which contrasts are of two single classes."""
    return (contrasts != "all") & ~contrasts.str.contains(AGAINST_OTHERS)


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
    if chosen:
        row = row.copy()
        row["low"], row["p"] = float("nan"), row["p_corrected"]
    parts += [f"95% interval {row['low']:.1%} to {row['high']:.1%}"] * int(pd.notna(row["low"]))
    parts += ["corrected " * chosen + p_text(row["p"], named=True)] if pd.notna(row["p"]) else []
    return f"{row['balanced_accuracy']:.1%} ({', '.join(parts)})"
