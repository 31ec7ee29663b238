"""The table of scores: slow and smooth against its rivals, on held-out stimuli."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.labels import encode
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK, Reason
from idealobserver.dots.percepts.rivals import Tuned, tuned_rivals
from idealobserver.dots.percepts.scoring import scorer_of
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.stats.intervals import UNKNOWN, mean_interval

# Simplest first.
MODEL_NAMES = {
    "ideal": "ideal",
    "motion_energy": "motion energy",
    "pair_sum": "pair sum",
    "nearest_neighbour": "nearest neighbour",
    "slow_smooth": "slow and smooth",
}
_FEWEST_STIMULI = 60
_ONE_HELD_OUT_IN = 3


class Split(NamedTuple):
    """Each trial's stimulus and whether it is held out, and the training trials' indices in random order."""

    stimuli: Ints
    held_out: Bools
    training: Ints


def split_stimuli(trials: DotTrials, rng: np.random.Generator) -> Split:
    """Hold out a third of the stimuli, with all their presentations."""
    stimuli = _stimuli(trials)
    held_out = (rng.permutation(stimuli.max() + 1) % _ONE_HELD_OUT_IN == 0)[stimuli]
    return Split(stimuli, held_out, rng.permutation(np.flatnonzero(~held_out)))


def why_unscorable(trials: DotTrials) -> Reason | None:
    """Why no model can be scored on these trials, if that is so."""
    if has_many_alternatives(trials):
        return Reason("more than two alternatives", "models are scored on reports and on two-way choices")
    if trials.stimulus is not None and trials.stimulus.pattern != "translation":
        # Slow and smooth alone is told the pattern, so it would win whoever had responded.
        return Reason("unsuited stimulus", "the rivals see only translation")
    n_stimuli = int(_stimuli(trials).max(initial=-1)) + 1
    if n_stimuli < _FEWEST_STIMULI:
        return Reason("too few stimuli", f"{n_stimuli}, and {_FEWEST_STIMULI} are needed")
    if np.ptp(np.asarray(trials.response)) == 0:
        return Reason("one response only")
    return None


def has_many_alternatives(trials: DotTrials) -> bool:
    """Whether the person chose among more than two directions."""
    return trials.task == "direction" and trials.stimulus is not None and len(trials.stimulus.directions) > 2


def unscored_table(reason: Reason) -> pd.DataFrame:
    """The table of scores, with no numbers."""
    return _table(dict.fromkeys(MODEL_NAMES, reason), {}, n_held_out=0)


def score_table(trials: DotTrials, split: Split, slow_smooth: Tuned, jobs: Jobs) -> pd.DataFrame:
    """Tune the rivals and every model's response noise on the training trials, and score the others."""
    models = tuned_rivals(trials, split.training, jobs) | {"slow_smooth": slow_smooth}
    scorer = scorer_of(trials)
    gains = {}
    for name, model in models.items():
        if isinstance(model, Tuned):
            by_trial = pd.Series(scorer.gains(model.evidence, ~split.held_out)[split.held_out])
            gains[name] = by_trial.groupby(split.stimuli[split.held_out]).mean().to_numpy()
    return _table(models, gains, n_held_out=int(split.held_out.sum()))


def _stimuli(trials: DotTrials) -> Ints:
    return encode(trials.table["trial"]).codes if "trial" in trials.table else np.arange(len(trials))


def _table(
    models: Mapping[str, Tuned | Reason], gains: Mapping[str, Floats], *, n_held_out: int
) -> pd.DataFrame:
    """``gains`` are by stimulus, which is the unit of every confidence interval."""
    top = max(gains, key=lambda name: gains[name].mean(), default=None)
    rows = []
    for name, model in models.items():
        gain = difference = shortfall = UNKNOWN
        outcome: dict[str, Any] = {"setting": None, "n_held_out": 0, "status": model}
        if isinstance(model, Tuned):
            outcome = {"setting": model.setting or None, "n_held_out": n_held_out, "status": OK}
            gain = mean_interval(gains[name])
            if name != "slow_smooth":
                difference = mean_interval(gains[name] - gains["slow_smooth"])
            if top is not None:
                shortfall = mean_interval(gains[top] - gains[name])
        estimates = gain.row("held_out_nats") | difference.columns("difference")
        rows.append({"model": name, **estimates, **shortfall.columns("shortfall"), "best": False, **outcome})
    table = pd.DataFrame(rows)
    # Where no model beats guessing, none is named.
    if (table["low"] > 0).any():
        not_beaten = table["shortfall_low"] <= 0
        table.loc[not_beaten.idxmax(), "best"] = True
    return table
