"""The table of internal noise, for trials in which stimuli were shown again."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from idealobserver.behaviour.double_pass import FEWEST_REPEATED, double_pass, repeats
from idealobserver.behaviour.evidence import level_bins
from idealobserver.core.arrays import Bools, Labels
from idealobserver.core.findings import Findings
from idealobserver.core.labels import combined
from idealobserver.core.trials import Trials
from idealobserver.core.wording import span

# On fewer trials, a block's rate of responses is too rough a measure of its criterion.
_TRIALS_PER_CRITERION = 30


def measure_internal_noise(trials: Trials, positive: Bools, blocks: Sequence[Labels] = ()) -> Findings:
    """Each state and level has its own criterion, and so has each of the ``blocks`` unless they are short."""
    states = None if trials.state is None else trials.coded("state").codes
    stimuli, signs = repeats(trials.intervals)
    # With one interval, the same noise on another signal is another stimulus.
    signal = states if trials.versus is None else None
    stimuli = combined(len(trials), stimuli, trials.level, trials.count, signal)
    strata = combined(len(trials), states, level_bins(trials.level)[0], trials.count)
    named = None if trials.context is None else trials.context.blocks
    finer = combined(len(trials), strata, trials.group_codes, named, *blocks)
    if len(trials) >= _TRIALS_PER_CRITERION * (finer.max(initial=0) + 1):
        strata = finer
    found = double_pass(stimuli, signs, positive, strata)
    row = {
        **found.noise.row("internal_noise"),
        "n_repeated": found.n_repeated,
        "agreement": found.agreement,
        "status": found.status,
    }
    return Findings({"internal_noise": pd.DataFrame([row])})


def only_if_repeated(found: Findings) -> Findings:
    """Leave the table out where no group has enough repeats."""
    tables = dict(found.tables)
    if "internal_noise" in tables and tables["internal_noise"]["n_repeated"].max() < FEWEST_REPEATED:
        del tables["internal_noise"]
    return replace(found, tables=tables)


def internal_noise_line(table: pd.DataFrame) -> str:
    """The finding in a sentence."""
    measured = table.dropna(subset="internal_noise")
    if measured.empty:
        return "Repeated stimuli got the same response no more often than by chance."
    values = measured["internal_noise"]
    if len(table) == 1:
        row = measured.iloc[0]
        interval = f"{row['low']:.2f} to {row['high']:.2f}".replace("to inf", "or more")
        detail = f"{interval}, from {row['n_repeated']:,} repeated stimuli"
        return f"Internal noise was {values.item():.2f} times the external ({detail})."
    line = f"Internal noise was {span(values, '.2f')} times the external"
    if len(values) == len(table):
        return f"{line}."
    line += f" in the {len(values)} of {len(table)} groups where it was measurable."
    limits = table.loc[table["internal_noise"].isna(), "low"].dropna()
    if len(limits):
        line += (
            f" That leaves out the least consistent: in {len(limits)} it has no upper limit, and is at least "
            f"{span(limits, '.2f')}."
        )
    return line
