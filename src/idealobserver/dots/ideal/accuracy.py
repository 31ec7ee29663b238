"""The exact accuracy of decisions from one count. Ties count half."""

from functools import lru_cache
from math import gcd, lcm

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from idealobserver.core.arrays import Floats
from idealobserver.dots.ideal.distributions import (
    Counts,
    binomial,
    hypergeometric,
    mixture,
    neighbour_pairs,
    rounded,
)
from idealobserver.dots.stimulus.display import Display

# Cases that are less likely than this are left out of a sum of probabilities.
_NEGLIGIBLE = 1e-12


def signal_dots(n_dots: int, coherences: Floats) -> list[Counts]:
    """The distribution of s, the number of signal dots, at each coherence."""
    return [rounded(coherence * n_dots) for coherence in coherences]


def true_signal_dots(dots: Display) -> Counts:
    """The distribution of s over all of a stimulus's coherences."""
    return mixture((each, 1) for each in signal_dots(dots.n_dots, dots.coherences))


class StateCounts:
    """A count's distributions in the two states, over every value that either gives.

    Attributes
    ----------
    counts : array
    null, signal : array
        The probability of each count without a signal, and with one.
    """

    def __init__(self, null: Counts, signal: Counts) -> None:
        self.counts = np.union1d(null.values, signal.values)
        self.null = null.at(self.counts)
        self.signal = signal.at(self.counts)

    def two_interval_accuracy(self, scores: Floats) -> float:
        """The chance that the signal's interval scores higher, given each count's score."""
        _, ranks = np.unique(scores, return_inverse=True)
        null = np.bincount(ranks, self.null)
        signal = np.bincount(ranks, self.signal)
        return float(signal @ (np.cumsum(null) - null / 2))

    def yes_no_accuracy(self, says_yes: Floats) -> float:
        """The accuracy on equally likely states, given the chance of saying yes at each count."""
        return float(self.signal @ says_yes + self.null @ (1 - says_yes)) / 2


def opposite_directions(dots: Display) -> float | None:
    """The accuracy of comparing ψ(t) with ψ(−t), over one step. A round lattice has no formula."""
    field = dots.field
    if dots.n_steps != 1 or not np.allclose(dots.vectors[0], -dots.vectors[1]):
        return None
    signal = true_signal_dots(dots)
    if not field.pitch:  # one signal dot settles it
        no_signal_dot = float(signal.at(np.array([0]))[0])
        return 1 - no_signal_dot / 2
    if field.round:
        return None
    # Two dots 2t apart have a target in common. Steps of 2t lead round the wrapped lattice in closed loops.
    double_step = np.rint(2 * dots.vectors[1, 0] / field.pitch).astype(int).tolist()
    loop = lcm(*(side // gcd(side, step) for side, step in zip(field.cells, double_step, strict=True)))
    return sum(
        chance * _left_or_right(field.n_cells, dots.n_dots, n_signal, loop)
        for n_signal, chance in signal.items()
    )


@lru_cache(maxsize=4096)
def _left_or_right(n_cells: int, n_dots: int, n_signal: int, loop: int) -> float:
    """The accuracy of telling two opposite directions apart, for one number of signal dots.

    The two counts are dependent: some cells are targets of both directions, and the others compete for the
    same noise dots. Given the shared targets, and the signal dots on them, noise dots fall on the remaining
    cells as a multivariate hypergeometric, which is a product of binomials with a fixed total.
    """
    if n_signal == 0:
        return 0.5
    n_noise = n_dots - n_signal
    n_free = n_cells - n_signal
    share = n_noise / max(n_free, 1)
    accuracy = 0.0
    for n_shared, chance_of_shared in neighbour_pairs(n_cells, n_dots, loop).items():
        n_own = n_dots - n_shared  # the targets that each direction has to itself
        wrong = binomial(n_own, share)
        for signal_on_shared, chance_of_signal in hypergeometric(n_dots, n_shared, n_signal).items():
            weight = chance_of_shared * chance_of_signal
            lead = n_signal - signal_on_shared  # signal dots that count for the correct direction alone
            n_elsewhere = n_free - 2 * n_own + lead
            if weight < _NEGLIGIBLE or n_elsewhere < 0:
                continue
            correct = binomial(n_own - lead, share)
            elsewhere = binomial(n_elsewhere, share)
            accuracy += weight * _chance_of_winning(correct, wrong, elsewhere, n_noise, lead)
    return accuracy


def _chance_of_winning(correct: Counts, wrong: Counts, elsewhere: Counts, total: int, lead: int) -> float:
    """The chance that correct + lead exceeds wrong, given that the three counts have this total."""
    # In the table of (correct, wrong), one factor depends on their sum and the other on their difference.
    width = len(wrong.chances)
    diagonals = np.arange(len(correct.chances) + width - 1)
    sums = correct.start + wrong.start + diagonals
    differences = correct.start - wrong.start + diagonals - (width - 1)
    by_sum = elsewhere.at(total - sums)
    by_difference = (1 + np.sign(lead + differences)) / 2
    wins = sliding_window_view(by_sum, width) * sliding_window_view(by_difference, width)[:, ::-1]
    chance_of_total = np.convolve(correct.chances, wrong.chances) @ by_sum
    return float(correct.chances @ wins @ wrong.chances / chance_of_total)
