"""A yes/no criterion learnt on practice trials, for observers whose evidence has no known distribution."""

from collections.abc import Callable

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.sampling import sample
from idealobserver.dots.stimulus.trials import DotTrials

# The dot positions in one interval of a batch of trials, which bounds the memory that is used.
_POSITIONS_AT_ONCE = 10**7
# Above every `child_seed`, so that an observer is not tested on the trials on which it practised.
_FIRST_SEED = 2**32


def practised_criterion(
    stimulus: Display, evidence_of: Callable[[DotTrials], Floats], n_trials: int = 2000
) -> float:
    """The evidence that best divides the two states, on trials that are always the same."""
    evidence = np.empty(n_trials)
    moving = np.empty(n_trials, dtype=bool)
    for rows in blocks(n_trials, _POSITIONS_AT_ONCE // (stimulus.n_dots * stimulus.n_frames)):
        batch = sample(stimulus, rows.stop - rows.start, seed=_FIRST_SEED + rows.start)
        evidence[rows] = evidence_of(batch)
        moving[rows] = batch.state

    levels, codes = np.unique(evidence, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0])
    # For a criterion just above each level: the rate of correct rejections less that of misses.
    weights = np.where(moving, -1 / moving.sum(), 1 / (~moving).sum())
    gains = np.cumsum(np.bincount(codes, weights))[:-1]
    # The middle of the criteria that are best within sampling error is steadier than the very best.
    good = np.flatnonzero(gains >= gains.max() - 0.5 / np.sqrt(n_trials))
    middle = good[len(good) // 2]
    return float(levels[middle : middle + 2].mean())
