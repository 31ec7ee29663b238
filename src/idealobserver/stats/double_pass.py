"""Internal noise, from how often a stimulus that is shown again gets the same response."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import log_ndtr, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import OK
from idealobserver.core.seeds import generator
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate

FEWEST_REPEATED = 20
# The angle whose tangent is the noise ratio runs between these.
_ANGLES = (0.01, np.pi / 2)
_EXTERNAL = np.linspace(-6, 6, 1201)


class DoublePass(NamedTuple):
    """Internal over external noise, the repeated stimuli, and the share of their pairs that agreed."""

    noise: Estimate
    n_repeated: int
    agreement: float
    status: str


def fingerprints(intervals: list[Floats], strata: Ints) -> Ints:
    """A number for each trial that only the same stimulus in the same stratum shares."""
    rng, prints = generator(0, "fingerprints"), strata.astype(np.uint64)
    for values in intervals:
        factors = rng.bit_generator.random_raw(values.shape[1] * values.itemsize // 4)
        for rows in blocks(len(values), 2**17 // values.shape[1]):
            words = np.add(values[rows], 0, order="C").view(np.uint32)  # adding zero makes −0 into 0
            prints[rows] += words.astype(np.uint64) @ factors
    return prints


def double_pass(stimuli: Ints, positive: Bools, strata: Ints) -> DoublePass:
    """Fit Burgess and Colborne's (1988) observer, with a profile-likelihood interval.

    Its decision adds Gaussian internal noise, new on every pass, to a Gaussian external part that is fixed
    for each stimulus. Each stratum has its own criterion, and small strata are left out.
    """
    sizes = np.bincount(strata)
    rates = np.bincount(strata, positive) / sizes
    _, first, which, passes = np.unique(stimuli, return_index=True, return_inverse=True, return_counts=True)
    own = strata[first]
    used = (passes > 1) & (sizes[own] >= FEWEST_REPEATED) & (rates[own] > 0) & (rates[own] < 1)
    if (n_repeated := int(used.sum())) < FEWEST_REPEATED:
        status = f"too few repeats: {n_repeated} stimuli were shown again, and {FEWEST_REPEATED} are needed"
        return DoublePass(UNKNOWN, n_repeated, np.nan, status)
    yes = np.bincount(which, positive)
    patterns, counts = np.unique(
        np.column_stack([rates[own], yes, passes - yes])[used], axis=0, return_counts=True
    )
    criteria, row = np.unique(ndtri(patterns[:, 0]), return_inverse=True)
    said, unsaid = patterns[:, 1:2], patterns[:, 2:]

    def deviance(angle: float) -> float:
        t = (criteria[:, None] + np.cos(angle) * _EXTERNAL) / np.sin(angle)
        logs = said * log_ndtr(t)[row] + unsaid * log_ndtr(-t)[row] - _EXTERNAL**2 / 2
        top = logs.max(axis=1)
        return float(-2 * counts @ (top + np.log(np.exp(logs - top[:, None]).sum(axis=1))))

    best = minimize_scalar(deviance, bounds=_ANGLES, method="bounded", options={"xatol": 1e-6})

    def limit(end: float, beyond: float) -> float:
        level = best.fun + Z95**2
        inside = deviance(end) <= level
        return (
            beyond
            if inside
            else float(np.tan(brentq(lambda angle: deviance(angle) - level, best.x, end, xtol=1e-6)))
        )

    low, high = limit(_ANGLES[0], 0.0), limit(_ANGLES[1], np.inf)
    agreement = float(np.mean((1 - 2 * yes * (passes - yes) / np.maximum(passes * (passes - 1), 1))[used]))
    if np.isinf(high):
        status = (
            "agreement at chance: the responses agreed no more than guesses would, so only a lower limit "
            "is known"
        )
        return DoublePass(Estimate(np.nan, low, np.nan), n_repeated, agreement, status)
    return DoublePass(Estimate(float(np.tan(best.x)) * (agreement < 1), low, high), n_repeated, agreement, OK)
