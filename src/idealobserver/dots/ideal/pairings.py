"""The likelihood ratio of jittered dots, by summing over every pairing of a few."""

import numpy as np
from scipy.special import comb, perm

from idealobserver.core.arrays import Floats, blocks
from idealobserver.dots.stimulus.display import Display

MOST_PAIRED = 12


def pairing_log_ratios(first: Floats, second: Floats, step: Floats, dots: Display) -> Floats:
    """The log of Λ for each number s of signal dots: shape (n_movies, n_dots + 1).

    Λ is the mean, over all one-to-one pairings of s dots, of ∏ A k(y − x − t), for the area A and the
    jitter's density k. The sum is built up dot by dot, over the sets of second-frame dots that are used.
    """
    n_dots, sets = dots.n_dots, np.arange(2**dots.n_dots)
    sizes, logs = np.bitwise_count(sets), []
    for rows in blocks(len(first), 2**20 >> n_dots):
        errors = second[rows, None].astype(float) - first[rows, :, None] - step
        errors -= dots.size * np.rint(errors / dots.size)
        exponents = -0.5 * (errors**2).sum(axis=-1) / dots.jitter**2
        weights = (np.exp(exponents) * dots.size**2 / (2 * np.pi * dots.jitter**2)).transpose(1, 2, 0)
        sums = np.zeros((len(sets), weights.shape[-1]))
        sums[0] = 1
        for own in weights:
            before = sums.copy()
            for other, weight in enumerate(own):
                halves = (-1, 2, 2**other, len(weight))
                sums.reshape(halves)[:, 1] += before.reshape(halves)[:, 0] * weight
        counts = np.arange(n_dots + 1)
        with np.errstate(divide="ignore"):
            logs.append(
                np.log(sums.T @ (sizes[:, None] == counts) / (comb(n_dots, counts) * perm(n_dots, counts)))
            )
    return np.concatenate(logs)
