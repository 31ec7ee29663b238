"""How the order and the repeats of the stimuli bear on information and efficiency."""

from dataclasses import replace

import numpy as np

from idealobserver.behaviour.design import trial_order
from idealobserver.behaviour.double_pass import repeats
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.labels import combined
from idealobserver.core.trials import Trials
from idealobserver.stats.dependence import TrialOrder, seem_sorted
from idealobserver.stats.stimulus_permutations import Exchange

# Fewer stimuli have too few rotations for a small p-value.
_FEWEST_TO_ROTATE = 100
# A sorted feature steps one way this many times as often as the other. A staircase does not.
_ONE_WAY = 5
_ENOUGH_ROWS = 5000  # to see that. Of a longer table, evenly spaced rows are taken
# One rotation in every period of regular states would restore them, so they are rotated in pieces: few and
# long ones that keep runs whole, or else many.
_PIECES_OF_RUNS = 10
_PIECES_OF_CYCLES = 40
# A longer period is restored by under 2% of rotations.
_LONGEST_PERIOD = 50
# Random states agree beyond this z at some lag in about 1% of experiments.
_REGULAR_Z = 3.5


def stimulus_order(trials: Trials) -> TrialOrder:
    """`trial_order`, unless the rows were sorted by a feature.

    A model's residuals are unharmed by such sorting, but measures of the stimuli would seem to drift.
    """
    order = trial_order(trials)
    if order.units is None:
        return order
    rows = slice(None, None, len(trials) // _ENOUGH_ROWS + 1)
    steps = np.diff(trials.take(rows).evidence, axis=0)
    fewer, more = np.sort([(steps > 0).sum(axis=0), (steps < 0).sum(axis=0)], axis=0)
    is_clock = steps.std(axis=0) < np.abs(steps.mean(axis=0)) / 2  # sorted values rise unevenly
    is_sorted = (more > _ONE_WAY * fewer) & ~is_clock
    return TrialOrder(order.stimuli) if is_sorted.any() else order


def exchanges(trials: Trials, order: TrialOrder) -> dict[str, Exchange]:
    """How the labels of each target of information are permuted."""
    n_trials = len(trials)
    blocks = None if trials.context is None else trials.context.blocks
    if blocks is not None or trials.groups is not None:
        blocks = combined(n_trials, blocks, trials.group_codes)
    stimuli: Ints = np.arange(n_trials)
    signs = None
    if order.stimuli is not None:
        stimuli, signs = repeats(trials.intervals)
        if blocks is not None and combined(n_trials, blocks, stimuli).max() == blocks.max():
            blocks = None  # they only mark the passes of each stimulus
    firsts = np.unique(stimuli, return_index=True)[1]
    shuffled = Exchange(order.stimuli, signs, blocks)
    can_rotate = order.units is not None and len(firsts) >= _FEWEST_TO_ROTATE
    rotated = replace(shuffled, n_pieces=int(can_rotate))
    found = {"state": shuffled, "response": rotated, "response_within_state": rotated}
    if trials.state is None or not n_trials:
        return found

    states = trials.coded("state").codes
    if can_rotate:
        regular = _agreement_z(states[firsts]) > _REGULAR_Z
        if seem_sorted(states[firsts]):
            found["response"] = shuffled
        elif regular[0]:
            found["state"] = found["response"] = replace(shuffled, n_pieces=_PIECES_OF_RUNS)
        elif regular.any():
            found["response"] = replace(shuffled, n_pieces=_PIECES_OF_CYCLES)
    if blocks is not None and combined(n_trials, blocks, states).max() == blocks.max():
        # Each block has one state, so whole blocks exchange theirs.
        found["state"] = Exchange(combined(n_trials, blocks[firsts][stimuli]), signs)
    return found


def held_out_together(trials: Trials, order: TrialOrder) -> Ints | None:
    """The groups, unless a stimulus would then be both held out and trained on; and then the stimuli.

    Where states come in runs, a slow feature would tell a trial's state from its neighbours': use batches.
    """
    groups = trials.group_codes
    if order.stimuli is None:
        in_runs = groups is None and exchanges(trials, order)["state"].n_pieces > 0
        return order.batches if in_runs else groups
    if groups is not None and combined(len(trials), order.stimuli, groups).max() == order.stimuli.max():
        return groups
    return order.stimuli


def _agreement_z(states: Ints) -> Floats:
    """How far above chance states equal those 1, 2, … trials before, in standard errors."""
    chance = np.sum((np.bincount(states) / len(states)) ** 2)
    agreement = np.array([np.mean(states == np.roll(states, lag + 1)) for lag in range(_LONGEST_PERIOD)])
    variance = max(chance * (1 - chance), 1e-12)  # above zero even if there is one state only
    z: Floats = (agreement - chance) * np.sqrt(len(states) / variance)
    return z
