"""Whether responses rise and fall again, or fall and rise, judged without any curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from idealobserver.behaviour.thresholds.tracks import Course, are_blocks
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.labels import combined
from idealobserver.model.goodness import equal_bins
from idealobserver.stats.dependence import runs, seem_sorted

_MOST_BINS = 12
# In that many bins, a flat observer passes this deviance under once in a hundred times.
_BEYOND_CHANCE = 14
# The smaller flank as a share of the larger. Under the first, it is a few more lapses. Under the second, it
# may be one block's good or bad spell, so a block counts as at most so many trials.
_LEAST_RETURN = 0.1
_SURE_RETURN = 2 / 3
_MOST_IN_BLOCK = 20


class Turn(NamedTuple):
    """Twice the gain in log-likelihood of the best shape with one turn, over the best monotone shape."""

    deviance: float
    trough: bool


def turn_of(
    course: Course, least: float = _BEYOND_CHANCE, *, floor: float = 0.0, expected: bool = False
) -> Turn | None:
    """The turn, if its deviance over the blocks' dispersion reaches ``least``.

    No shape goes below ``floor``. Where a turn is ``expected``, a flank that returns part of the way counts
    in full.
    """
    levels, codes = np.unique(course.levels, return_inverse=True)
    at_levels = np.array(sums_by(codes, 1.0 * course.success, np.ones(len(codes))))  # successes and trials
    bins = np.arange(len(levels))
    if len(levels) > _MOST_BINS:
        bins = np.unique(equal_bins(1.0 * bins, at_levels[1], _MOST_BINS), return_inverse=True)[1]
    counts = np.array(sums_by(bins, *at_levels))
    successes, sizes = counts

    def log_likelihood(shares: Floats) -> float:
        return float(np.sum(xlogy(successes, shares) + xlogy(sizes - successes, 1 - shares)))

    monotone = max(log_likelihood(_shape(counts, 0, trough, floor)) for trough in (False, True))
    if 2 * (log_likelihood(successes / sizes) - monotone) < least:  # no shape can gain more
        return None
    turns = [(split, trough) for split in range(1, len(sizes)) for trough in (False, True)]
    split, trough = max(turns, key=lambda turn: log_likelihood(_shape(counts, turn[0], turn[1], floor)))
    best = _shape(counts, split, trough, floor)
    at_turn = best.min() if trough else best.max()
    smaller, larger = np.sort(np.abs(best[[0, -1]] - at_turn))  # the heights of the two flanks
    if smaller <= _LEAST_RETURN * larger:
        return None

    dispersion = 1.0
    cells = _cells(course, codes)
    if are_blocks(in_cells := np.bincount(cells)):
        shares = _shape(at_levels, int(np.searchsorted(bins, split)), trough, floor)
        dispersion = max(dispersion, _dispersion(course, cells, shares[codes]))
        if smaller < _SURE_RETURN * larger and not expected:
            dispersion = max(dispersion, in_cells[cells].mean() / _MOST_IN_BLOCK)
    deviance = 2 * (log_likelihood(best) - monotone) / dispersion
    return Turn(deviance, trough) if deviance >= least else None


def by_rank(courses: Sequence[Course]) -> Course:
    """Several observers' trials as one course. Ranks among each one's own levels stand for the levels.

    Observers who were each tested about their own threshold would otherwise rise and fall by turns.
    """
    ranks = np.concatenate(
        [equal_bins(each.levels, np.ones(len(each.levels)), _MOST_BINS) for each in courses]
    )
    observers = np.arange(len(courses)).repeat([len(each.levels) for each in courses])
    return Course(1.0 * ranks, np.concatenate([each.success for each in courses]), observers, "frequencies")


def _shape(counts: Floats, split: int, trough: bool, floor: float) -> Floats:
    """The best shares that rise up to the split and fall from it, or for a trough the reverse."""
    sign = -1 if trough else 1
    return np.maximum(_isotonic(counts[:, :split], sign) + _isotonic(counts[:, split:], -sign), floor)


def _isotonic(counts: Floats, sign: int) -> list[float]:
    """The best shares that rise, or with a sign of −1 fall, by pooling adjacent violators."""
    pools: list[tuple[float, float, int]] = []
    for successes, size in counts.T.tolist():
        length = 1
        while pools and sign * (successes / size - pools[-1][0] / pools[-1][1]) < 0:
            successes, size, length = np.add((successes, size, length), pools.pop()).tolist()
        pools.append((successes, size, int(length)))
    return [successes / size for successes, size, length in pools for _ in range(length)]


def _cells(course: Course, codes: Ints) -> Ints:
    """Number the runs of trials at one level of one block or, where the order is lost, all such trials."""
    cells = combined(len(codes), codes, course.blocks)
    return cells if course.rows == "frequencies" or seem_sorted(course.success) else runs(cells)


def _dispersion(course: Course, cells: Ints, shares: Floats) -> float:
    """Pearson's χ² of the cells about each trial's share, over its degrees of freedom."""
    errors, variances = sums_by(cells, course.success - shares, shares * (1 - shares))
    varies = variances > 0
    df = varies.sum() - len(np.unique(shares[varies[cells]]))
    return float(np.sum(errors[varies] ** 2 / variances[varies]) / max(df, 1))
