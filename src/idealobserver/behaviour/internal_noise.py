"""The table of internal noise, for trials in which stimuli were shown again."""

from dataclasses import replace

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
    values, row = measured["internal_noise"], measured.iloc[0]
    if len(table) == 1:
        detail = f"{row['low']:.2f} to {row['high']:.2f}, from {row['n_repeated']:,} repeated stimuli"
        return f"Internal noise was {values.item():.2f} times the external ({detail})."
    others = f" In {len(table) - len(values)} of {len(table)} groups it was not measurable."
    return f"Internal noise was {values.min():.2f} to {values.max():.2f} times the external." + others * (
        len(values) < len(table)
    )
