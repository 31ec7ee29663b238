"""Internal noise, from how often a stimulus that is shown again gets the same response."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq, minimize_scalar
from scipy.special import log_ndtr, logsumexp, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.labels import combined
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK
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


def repeats(intervals: list[Floats]) -> tuple[Ints, Ints]:
    """Each trial's stimulus, numbered from 0, and −1 or 1 for the order of its intervals."""
    width = intervals[0].shape[1]
    factors = generator(0, "fingerprints").bit_generator.random_raw(2 * width)
    prints = np.zeros((2, len(intervals[0])), dtype=np.uint64)
    for own, values in zip(prints, intervals, strict=False):
        for rows in blocks(len(values), 2**17 // width):
            words = np.add(values[rows], 0, order="C").view(np.uint32)  # adding zero makes −0 into 0
            own[rows] = words.astype(np.uint64) @ factors[: words.shape[1]]
    stimuli = combined(prints.shape[1], prints.min(axis=0), prints.max(axis=0))
    signs = np.where(prints[0] >= prints[1], 1, -1)
    first = np.unique(stimuli, return_index=True)[1]
    return stimuli, signs * signs[first][stimuli]


def double_pass(stimuli: Ints, signs: Ints, positive: Bools, strata: Ints) -> DoublePass:
    """Fit Burgess and Colborne's (1988) observer, with a profile-likelihood interval.

    Its decision adds Gaussian internal noise, new on every pass, to a Gaussian external part that is fixed
    for each stimulus, but for its sign. Each stratum has its own criterion, and small strata are left out.
    """
    sizes = np.bincount(strata)
    rates = np.bincount(strata, positive) / sizes
    used = ((sizes >= FEWEST_REPEATED) & (rates > 0) & (rates < 1))[strata]
    used &= np.bincount(stimuli, used)[stimuli] > 1
    _, stimuli, passes = np.unique(stimuli[used], return_inverse=True, return_counts=True)
    if (n_repeated := len(passes)) < FEWEST_REPEATED:
        status = f"too few repeats: {n_repeated} stimuli were shown again, and {FEWEST_REPEATED} are needed"
        return DoublePass(UNKNOWN, n_repeated, np.nan, status)
    # A pass is known by the criterion and the sign with which it favours the response that was made.
    said = 2 * positive[used] - 1
    kinds, kind_of = np.unique(
        np.column_stack([said * ndtri(rates[strata[used]]), said * signs[used]]), axis=0, return_inverse=True
    )
    made = sparse.csr_array((np.ones(len(stimuli)), (stimuli, kind_of.ravel())))
    _, first, counts = np.unique(
        np.bincount(stimuli, generator(0, "patterns").random(len(kinds))[kind_of.ravel()]),
        return_index=True,
        return_counts=True,
    )
    patterns, yes = made[first], np.bincount(stimuli, said * signs[used] > 0)

    def deviance(angle: float) -> float:
        t = (kinds[:, :1] + kinds[:, 1:] * np.cos(angle) * _EXTERNAL) / np.sin(angle)
        logs, total = log_ndtr(t), 0.0
        for rows in blocks(len(counts), 2000):
            total += float(counts[rows] @ logsumexp(patterns[rows] @ logs - _EXTERNAL**2 / 2, axis=1))
        return -2 * total

    best = minimize_scalar(deviance, bounds=_ANGLES, method="bounded", options={"xatol": 1e-6})

    def limit(end: float, beyond: float) -> float:
        level = best.fun + Z95**2
        if deviance(end) <= level:
            return beyond
        return float(np.tan(brentq(lambda angle: deviance(angle) - level, best.x, end, xtol=1e-6)))

    low, high = limit(_ANGLES[0], 0.0), limit(_ANGLES[1], np.inf)
    agreement = float(np.mean(1 - 2 * yes * (passes - yes) / (passes * (passes - 1))))
    if np.isinf(high):
        status = (
            "agreement at chance: the responses agreed no more than guesses would, so only a lower limit "
            "is known"
        )
        return DoublePass(Estimate(np.nan, low, np.nan), n_repeated, agreement, status)
    noise = float(np.tan(best.x)) if agreement < 1 else 0.0
    return DoublePass(Estimate(noise, low, high), n_repeated, agreement, OK)
