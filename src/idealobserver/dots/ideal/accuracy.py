"""The exact accuracy of decisions from one count. Ties count half."""

from functools import lru_cache
from math import gcd, lcm

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, Ints
from idealobserver.dots.ideal.distributions import (
    Counts,
    binomial,
    hypergeometric,
    mixture,
    neighbour_pairs,
    rounded,
)
from idealobserver.dots.ideal.matches import Matches
from idealobserver.dots.stimulus.display import Display


def is_plain(matches: Matches) -> bool:
    """Whether the counts have their exact distributions, and the observer looks where the signal is."""
    return matches.modelled and matches.on_target and matches.survival == 1 and not matches.windowed


def signal_dots(dots: Display, coherences: ArrayLike) -> list[Counts]:
    """The distribution of s, the number of signal dots, at each coherence."""
    return [rounded(coherence * dots.n_dots) for coherence in np.ravel(coherences)]


def true_signal_dots(dots: Display) -> Counts:
    """The distribution of s over all of a stimulus's coherences."""
    return mixture((each, 1) for each in signal_dots(dots, dots.coherence))


def both_supports(null: Counts, signal: Counts) -> Ints:
    """Every count that either distribution gives."""
    return np.union1d(null.values, signal.values)


def two_intervals(null: Floats, signal: Floats, scores: Floats) -> float:
    """The chance that the signal's interval scores higher, given each count's probabilities and score."""
    ranks = np.unique(scores, return_inverse=True)[1]
    under_null, under_signal = np.bincount(ranks, null), np.bincount(ranks, signal)
    return float(under_signal @ (np.cumsum(under_null) - under_null / 2))


def yes_no(null: Floats, signal: Floats, says_yes: Floats) -> float:
    """The accuracy on equally likely states, given the chance of saying yes at each count."""
    return float(signal @ says_yes + null @ (1 - says_yes)) / 2


def opposite_directions(matches: Matches) -> float | None:
    """The accuracy of comparing ψ(t) with ψ(−t), over two frames of a square lattice."""
    dots, field = matches.dots, matches.dots.field
    if dots.n_frames != dots.interleave + 1 or not np.allclose(dots.vectors[0], -dots.vectors[1]):
        return None
    signal = true_signal_dots(dots)
    if not field.pitch:  # one signal dot settles it
        return 1 - float(signal.at(np.zeros(1, dtype=int))[0]) / 2
    if field.round:
        return None
    twice = np.rint(2 * dots.vectors[1, 0] / field.pitch).astype(int).tolist()
    loop = lcm(*(side // gcd(side, step) for side, step in zip(field.cells, twice, strict=True)))
    return sum(
        chance * _left_or_right(field.n_cells, dots.n_dots, n_signal, loop)
        for n_signal, chance in signal.items()
    )


@lru_cache(maxsize=4096)
def _left_or_right(n_cells: int, n_dots: int, n_signal: int, loop: int) -> float:
    """The two counts are dependent. Their targets share m cells, and they compete for the same noise dots.

    Given m, and the j signal dots among those cells, noise dots fall on the other targets of each direction
    as a multivariate hypergeometric, which is a product of binomials with a fixed total.
    """
    n_noise, n_free = n_dots - n_signal, n_cells - n_signal
    share, accuracy = n_noise / max(n_free, 1), 0.0
    if n_signal == 0:
        return 0.5
    for m, chance_of_m in _shared_targets(n_cells, n_dots, loop).items():
        wrong = binomial(n_dots - m, share)
        for j, chance_of_j in hypergeometric(n_dots, m, n_signal).items():
            lead, weight = n_signal - j, chance_of_m * chance_of_j
            if weight < 1e-12 or 2 * (n_dots - m) - lead > n_free:
                continue
            right = binomial(n_dots - m - lead, share)
            rest = binomial(n_free - 2 * (n_dots - m) + lead, share)
            # Over both counts, one factor depends on their sum and the other on their difference.
            width, steps = len(wrong.chances), np.arange(len(right.chances) + len(wrong.chances) - 1)
            by_sum = rest.at(n_noise - right.start - wrong.start - steps)
            by_gap = (1 + np.sign(lead + right.start - wrong.start + steps - width + 1)) / 2
            wins = sliding_window_view(by_sum, width) * sliding_window_view(by_gap, width)[:, ::-1]
            total = np.convolve(right.chances, wrong.chances) @ by_sum
            accuracy += weight * float(right.chances @ wins @ wrong.chances / total)
    return accuracy


_shared_targets = lru_cache(maxsize=16)(neighbour_pairs)
