"""A searchlight's finding: a sentence per map."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.group_tables import MOST_LINES, group_name
from idealobserver.core.wording import counted
from idealobserver.fmri.decoding.summary import (
    contrast_text,
    decoded_trials,
    other_classes,
    training_set_lines,
)
from idealobserver.fmri.searchlights.peaks import SIGNED

# Another sphere may have a higher accuracy or correlation.
_TOP_PEAK = "the peak with the lowest p"


def searchlight_summary(tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> str:
    """Lines for each of the group's maps, or else for each subject's, and then the data."""
    prefix = "group_" if "group_maps" in tables else ""
    maps = tables[f"{prefix}maps"].dropna(subset="chance")
    group_columns = [name for name in (*settings["by"], "train_task", "test_task") if name in maps]
    shape = "disc" if settings["mesh"] else "sphere"

    def first_peak(table: str, row: "pd.Series[Any]") -> pd.DataFrame:
        peaks = tables[prefix + table]
        return peaks[(peaks[group_columns] == row[group_columns]).all(axis=1)].head(1)

    lines = []
    for _, row in maps.head(MOST_LINES).iterrows():
        over = f"Over {row['n_subjects']} subjects, " if prefix else ""
        peak = first_peak("peaks", row).iloc[0]
        lines.append(f"{over}{_spheres(row, group_columns, shape)}; {_peak(row, peak)}.")
        if prefix:
            lines.append(
                f"Significant clusters hold {counted(int(row['n_in_significant_clusters']), shape)}."
            )
        for name in SIGNED:
            if f"{prefix}{name}_peaks" in tables:
                peaks = first_peak(f"{name}_peaks", row)
                lines += [_correlation(name, row, peak, shape) for _, peak in peaks.iterrows()]

    size = settings["sphere_voxels"]
    held = counted(size, "voxel")
    if settings["mesh"]:
        held = "1 vertex" if size == 1 else f"{size:,} vertices"
    lines.append(
        f"{decoded_trials(tables)} {shape.title()}s of radius {settings['radius']:g} mm hold up to {held}."
    )
    lines += training_set_lines(tables, settings)
    lines += other_classes(tables["classes"], lent=True)
    return "\n".join([*lines, *settings["notes"]])


def _spheres(row: "pd.Series[Any]", group_columns: list[str], shape: str) -> str:
    spheres = f"{row['n_spheres']:,.0f} {shape}s"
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
    best = "the best" if pd.isna(row["n_significant"]) else _TOP_PEAK
    return f"{best} reached {peak['accuracy']:.1%} (chance {row['chance']:.1%}), at {_position(peak)}"


def _correlation(name: str, row: "pd.Series[Any]", peak: "pd.Series[Any]", shape: str) -> str:
    best = f"r = {peak['correlation']:z.2f}, at {_position(peak)}"
    n_significant = row[f"n_{name}_significant"]
    if pd.isna(n_significant):
        return f"The strongest correlation with the {SIGNED[name].compared} was {best}."
    text = f"{counted(int(n_significant), shape)} {SIGNED[name].finding}"
    if row.get(f"n_{name}_subjects") != row.get("n_subjects"):
        text += f" in the {counted(int(row[f'n_{name}_subjects']), 'subject')} with such a map"
    return f"{text}, after correction; {_TOP_PEAK} had {best}."


def _position(peak: "pd.Series[Any]") -> str:
    return f"({peak['x_mm']:zg}, {peak['y_mm']:zg}, {peak['z_mm']:zg}) mm"
