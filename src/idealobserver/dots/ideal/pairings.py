"""The likelihood ratio of jittered dots, by summing over every pairing of a few."""

import numpy as np
from scipy.special import comb, perm

from idealobserver.core.arrays import Floats, blocks
from idealobserver.dots.stimulus.display import Display

# The work doubles with each dot.
MOST_PAIRED = 12
_SUMS_AT_ONCE = 2**20


def pairing_log_ratios(first: Floats, second: Floats, step: Floats, dots: Display) -> Floats:
    """The log of Λ for each number s of signal dots: shape (n_movies, n_dots + 1).

    Λ is the mean, over all one-to-one pairings of s dots, of ∏ A k(y − x − t), for the area A and the
    jitter's density k.
    """
    n_sets = 2**dots.n_dots
    n_signal = np.arange(dots.n_dots + 1)
    has_size = np.bitwise_count(np.arange(n_sets))[:, None] == n_signal  # (set, s)
    n_pairings = comb(dots.n_dots, n_signal) * perm(dots.n_dots, n_signal)
    logs = []
    for movies in blocks(len(first), _SUMS_AT_ONCE // n_sets):
        sums = _sums_over_pairings(_pair_weights(first[movies], second[movies], step, dots))
        with np.errstate(divide="ignore"):
            logs.append(np.log(sums.T @ has_size / n_pairings))
    return np.concatenate(logs)


def _pair_weights(first: Floats, second: Floats, step: Floats, dots: Display) -> Floats:
    """A k(y − x − t), the shorter way round the wrapped square: shape (first dot, second dot, movie)."""
    errors = second[:, None].astype(float) - first[:, :, None] - step
    errors -= dots.size * np.rint(errors / dots.size)
    exponents = -0.5 * (errors**2).sum(axis=-1) / dots.jitter**2
    weights: Floats = np.exp(exponents) * dots.size**2 / (2 * np.pi * dots.jitter**2)
    return weights.transpose(1, 2, 0)


def _sums_over_pairings(weights: Floats) -> Floats:
    """For each set of second-frame dots, the sum over the pairings that use just those: (set, movie).

    The bits of a set's index say which dots it holds. Each first-frame dot in turn stays unpaired, or adds
    to a set one partner that it does not hold yet.
    """
    n_dots, _, n_movies = weights.shape
    sums = np.zeros((2**n_dots, n_movies))
    sums[0] = 1
    for own_weights in weights:
        before = sums.copy()
        for partner, weight in enumerate(own_weights):
            by_bit = (-1, 2, 2**partner, n_movies)  # the second axis is this partner's bit
            sums.reshape(by_bit)[:, 1] += before.reshape(by_bit)[:, 0] * weight
    return sums
