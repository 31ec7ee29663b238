"""The table of scores: slow and smooth against its rivals, and the simplest that is not beaten."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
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
# How many settings each model tunes. Each costs one nat, as in Akaike's criterion.
_N_TUNED = {"ideal": 1, "motion_energy": 2, "pair_sum": 4, "nearest_neighbour": 3, "slow_smooth": 4}
# A model is beaten if another then makes the responses this many times as likely. For two given models, the
# true one is beaten at most once in so many experiments.
BEATING_RATIO = 20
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
    stimulus_is_held_out = rng.permutation(stimuli.max() + 1) % _ONE_HELD_OUT_IN == 0
    held_out = stimulus_is_held_out[stimuli]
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
    return _table(dict.fromkeys(MODEL_NAMES, reason), {}, {}, n_held_out=0)


def score_table(trials: DotTrials, split: Split, slow_smooth: Tuned, jobs: Jobs) -> pd.DataFrame:
    """Tune the rivals and every model's response noise on the training trials, and score the others.

    Models are then compared on all the trials, since a third of them tells like models apart too seldom.
    """
    models = tuned_rivals(trials, split.training, jobs) | {"slow_smooth": slow_smooth}
    scorer = scorer_of(trials)
    everywhere = np.ones(len(trials), dtype=bool)

    def by_stimulus(evidence: Floats, *, fitted: Bools, scored: Bools) -> Floats:
        by_trial = pd.Series(scorer.gains(evidence, fitted)[scored])
        return by_trial.groupby(split.stimuli[scored]).mean().to_numpy()

    gains = {}
    supports = {}
    for name, model in models.items():
        if isinstance(model, Tuned):
            gains[name] = by_stimulus(model.evidence, fitted=~split.held_out, scored=split.held_out)
            total = by_stimulus(model.evidence, fitted=everywhere, scored=everywhere).sum()
            supports[name] = total - _N_TUNED[name]
    return _table(models, gains, supports, n_held_out=int(split.held_out.sum()))


def _stimuli(trials: DotTrials) -> Ints:
    """Number the stimuli by their dots, since trial numbers may recur and new ones may show old dots."""
    digests = [sha256(dots.tobytes()).digest() for dots in trials.positions]
    stimuli: Ints = pd.factorize(np.array(digests, dtype=object))[0]
    return stimuli


def _table(
    models: Mapping[str, Tuned | Reason],
    gains: Mapping[str, Floats],
    supports: Mapping[str, float],
    *,
    n_held_out: int,
) -> pd.DataFrame:
    """``gains`` are by held-out stimulus, and ``supports`` are penalised log-likelihoods of all stimuli."""
    rows = []
    for name, model in models.items():
        gain = difference = UNKNOWN
        shortfall = np.nan
        outcome: dict[str, Any] = {"setting": None, "n_held_out": 0, "status": model}
        if isinstance(model, Tuned):
            outcome = {"setting": model.setting or None, "n_held_out": n_held_out, "status": OK}
            gain = mean_interval(gains[name])
            shortfall = max(supports.values()) - supports[name]
            if name != "slow_smooth":
                difference = mean_interval(gains[name] - gains["slow_smooth"])
        estimates = gain.row("held_out_nats") | difference.columns("difference")
        verdict = {
            "shortfall_nats": shortfall,
            "beaten": bool(shortfall > np.log(BEATING_RATIO)),
            "best": False,
        }
        rows.append({"model": name, **estimates, **verdict, **outcome})
    table = pd.DataFrame(rows)
    # Where no model beats guessing, none is named.
    if (table["low"] > 0).any():
        is_standing = table["shortfall_nats"].notna() & ~table["beaten"]
        table.loc[is_standing.idxmax(), "best"] = True
    return table
