"""Undoing the correlation that a control puts into the noise, where it was itself made of that noise.

Among trials of one mean luminance, a bright pixel goes with darker ones elsewhere. Those would then seem to
have been used, with the opposite sign. A control that adds its own pattern to the noise does no such harm.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.stats.design import TINY

# A control goes with the noise if the share of it that the pixels explain is this many standard errors.
_PLAIN_Z = 4
# Where it leaves less than this share of the variance along its pattern, too little is there to restore.
_LEAST_LEFT = 0.02


def decorrelated(noise: Noise, observers: Ints) -> Noise:
    """The noise times the inverse of the covariance that holding the controls gave it."""
    if noise.held is None:
        return noise
    stimuli = None
    for observer in np.unique(observers):
        rows = observers == observer
        columns = np.unique(noise.held[rows].indices)
        for amounts, pattern in _corrections(noise, noise.held[:, columns].toarray().T, rows):
            if stimuli is None:
                stimuli = reduce(np.subtract, noise.intervals).copy()
            stimuli[rows] += np.outer(amounts.astype(stimuli.dtype), pattern.astype(stimuli.dtype))
    if stimuli is None:
        return noise
    restored = Noise([stimuli], noise.shape, noise.strata, noise.covariate, noise.held)
    restored.repeats = noise.repeats
    return restored


def _corrections(noise: Noise, held: Floats, rows: Bools) -> Iterator[tuple[Floats, Floats]]:
    """For one observer's trials, how much to add of each pattern.

    With pixels in units of their SD, holding a control with the correlations b turns the covariance I into
    I − bb'. The inverse of that is I + bb' / (1 − b'b).
    """
    n_trials = rows.sum()
    covariances = noise.unheld.summed(held) * noise.varies / np.sqrt(n_trials)  # (control, pixel)
    sds = np.sqrt(noise.variance + (covariances**2).sum(axis=0) + TINY)
    left = noise.variance / sds**2
    _, sizes, directions = np.linalg.svd(covariances / sds, full_matrices=False)
    by_chance = left.sum() * noise.passes[rows].mean() / n_trials  # what sampling adds to each b'b
    for pattern in sizes[:, None] * directions:
        explained = pattern @ pattern - by_chance
        if explained <= _PLAIN_Z * by_chance * np.sqrt(2 / noise.varies.sum()):
            continue
        along = noise.times(pattern / sds)[rows]
        # Independent pixels would give the first variance, and pixels that made the control the second.
        if_independent = pattern**2 @ left
        if_made = if_independent - explained**2 + (pattern**4).sum()
        unexplained = (along.var() - by_chance) / explained
        if along.var() < (if_independent + if_made) / 2 and unexplained > _LEAST_LEFT:
            yield along / unexplained, pattern * sds
