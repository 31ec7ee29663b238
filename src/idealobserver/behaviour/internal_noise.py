"""The table of internal noise, for trials in which stimuli were shown again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools
from idealobserver.core.grouping import Findings
from idealobserver.core.labels import combined
from idealobserver.core.trials import Trials
from idealobserver.stats.double_pass import FEWEST_REPEATED, double_pass, fingerprints


def measure_internal_noise(trials: Trials, positive: Bools) -> Findings:
    """Repeats are trials with exactly the same stimulus, state and level."""
    strata = combined(len(trials), trials.state, trials.level, trials.count)
    found = double_pass(fingerprints(trials.intervals, strata), positive, strata)
    row = {
        **dict(zip(["internal_noise", "low", "high"], found.noise, strict=True)),
        **{name: getattr(found, name) for name in ("n_repeated", "agreement", "status")},
    }
    return Findings({"internal_noise": pd.DataFrame([row])})


def only_if_repeated(found: Findings) -> Findings:
    """Leave the table out where no group has enough repeats."""
    if found.tables["internal_noise"]["n_repeated"].max() >= FEWEST_REPEATED:
        return found
    return replace(
        found, tables={name: table for name, table in found.tables.items() if name != "internal_noise"}
    )


def internal_noise_line(table: pd.DataFrame) -> str:
    """The finding in a sentence."""
    measured = table.dropna(subset="internal_noise")
    if measured.empty:
        return "Repeated stimuli got the same response no more often than by chance."
    row, value = measured.iloc[0], np.median(measured["internal_noise"])
    detail = f"{row['low']:.2f} to {row['high']:.2f}, from {row['n_repeated']:,} repeated stimuli"
    if len(table) > 1:
        detail = f"the median of the {len(measured)} of {len(table)} groups in which it was measurable"
    return f"Internal noise was {value:.2f} times the external ({detail})."
