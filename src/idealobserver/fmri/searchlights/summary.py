"""A searchlight's finding: a sentence per map."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import MOST_LINES, group_name
from idealobserver.core.wording import counted
from idealobserver.fmri.decoding.summary import contrast_text, decoded_trials, other_classes


def searchlight_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """A line for each of the group's maps, or else for each subject's, and then the data."""
    prefix = "group_" if "group_maps" in tables else ""
    maps = tables[f"{prefix}maps"].dropna(subset="chance")
    peaks = tables[f"{prefix}peaks"]
    group_columns = [name for name in (*settings["by"], "train_task", "test_task") if name in maps]
    lines = []
    for _, row in maps.head(MOST_LINES).iterrows():
        own_peaks = peaks[(peaks[group_columns] == row[group_columns]).all(axis=1)]
        over = f"Over {row['n_subjects']} subjects, " if prefix else ""
        lines.append(f"{over}{_spheres(row, group_columns)}; {_peak(row, own_peaks.iloc[0])}.")

    size = counted(settings["sphere_voxels"], "voxel")
    lines.append(f"{decoded_trials(tables)} Spheres of radius {settings['radius']:g} mm hold up to {size}.")
    lines += other_classes(tables["classes"], lent=True)
    return "\n".join([*lines, *settings["notes"]])


def _spheres(row: "pd.Series[Any]", group_columns: list[str]) -> str:
    spheres = f"{row['n_spheres']:,.0f} spheres"
    contrast = contrast_text(row)
    if pd.isna(row["n_significant"]):
        text = f"{spheres} were tried on {contrast}"
    else:
        text = f"{row['n_significant']:,.0f} of {spheres} decoded {contrast} reliably, after correction"
    if group_columns:
        names = [name.replace("_", " ") for name in group_columns]
        text += f" ({group_name(names, row[group_columns].tolist())})"
    return text


def _peak(row: "pd.Series[Any]", peak: "pd.Series[Any]") -> str:
    best = "the best of them" if row["n_significant"] > 0 else "the best"
    position = f"({peak['x_mm']:zg}, {peak['y_mm']:zg}, {peak['z_mm']:zg}) mm"
    return f"{best} reached {peak['accuracy']:.1%} (chance {row['chance']:.1%}), at {position}"
