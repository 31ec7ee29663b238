"""A yes/no criterion learnt on practice trials, for observers whose evidence has no known distribution."""

from collections.abc import Callable

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.sampling import sample
from idealobserver.dots.stimulus.trials import DotTrials


def practised_criterion(
    stimulus: Display, evidence: Callable[[DotTrials], Floats], n_trials: int = 2000
) -> float:
    """The evidence that best divides the two states, on trials that are always the same."""
    size = 10**7 // (stimulus.n_dots * stimulus.n_frames)
    found = []
    for rows in blocks(n_trials, size):
        batch = sample(stimulus, rows.stop - rows.start, seed=2**32 + rows.start)
        found.append(np.array([evidence(batch), np.asarray(batch.state)]))
    values, moving = np.hstack(found)
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0])
    gains = np.cumsum(np.bincount(codes, np.where(moving, -1 / moving.sum(), 1 / (1 - moving).sum())))[:-1]
    # The middle of the nearly best places is steadier than the best one.
    good = np.flatnonzero(gains >= gains.max() - 0.5 / np.sqrt(n_trials))
    return float(levels[good[len(good) // 2] :][:2].mean())
