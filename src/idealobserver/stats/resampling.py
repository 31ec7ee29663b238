"""Permutations, bootstrap resamples, and the p-values drawn from them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError, check_count
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator

MOST_REPLICATES = 1_000_000
# With 19, the smallest p is 1/20.
_FEWEST_PERMUTATIONS = 19
# Resampling fewer groups gives confidence intervals that are too narrow.
_FEWEST_GROUPS = 20
# Bounds the memory of a batch of replicates. The batches set the random streams, so a change here changes
# the results of every seed.
_CELLS_AT_ONCE = 2**25
# Random keys are sorted, and draws counted, in blocks of this many, to stay in the processor's cache.
_KEYS_AT_ONCE = 2**15
# `resampled_sums` deals trials into at most this many clusters, and resamples those this many times.
_MOST_CLUSTERS = 500
_N_RESAMPLED_SUMS = 2000
# A statistic whose SD over permutations is below this is constant but for rounding.
_CONSTANT_SD = 1e-12
# Standardised statistics this close are equal but for rounding, and a tie counts against significance.
_TIE = 1e-7


def check_permutations(n_permutations: int, given_as: str = "n_permutations") -> None:
    """Allow none, or enough for a p-value to reach 0.05."""
    if n_permutations != 0:
        check_count(given_as, n_permutations, least=_FEWEST_PERMUTATIONS, most=MOST_REPLICATES)


def replicate(
    work: Callable[[np.random.Generator, int], Floats],
    n_replicates: int,
    *,
    cells_each: int,
    seed: int,
    purpose: str,
    most: int = 125,
    jobs: Jobs = 1,
) -> Floats:
    """Stack the rows of ``work(generator, size)`` over batches that bound memory.

    The batches, and each one's random stream, do not depend on the number of workers.

    Parameters
    ----------
    work : function
        Gives ``size`` replicates, one per row.
    n_replicates : int
    cells_each : int
        About how many numbers one replicate holds in memory.
    seed : int
    purpose : str
        Names the random streams, and the progress bar.
    most : int
        The most replicates in a batch.
    jobs : int
    """
    batches = list(blocks(n_replicates, min(most, _CELLS_AT_ONCE // cells_each)))

    def run(batch: slice) -> Floats:
        return work(generator(seed, purpose, batch.start), batch.stop - batch.start)

    return np.concatenate(run_each(run, batches, jobs=jobs, description=purpose))


class Shuffler:
    """Shuffles labels within strata.

    Each trial gets a 64-bit key: its stratum in the high bits, its label in the low bits, and random bits
    between them. Sorting the keys shuffles the labels of each stratum. That is several times faster than
    swapping, and as fast for many strata as for one.

    Parameters
    ----------
    labels : array, shape (n_trials,)
        Whole numbers, none negative.
    strata : array, shape (n_trials,), optional
    """

    def __init__(self, labels: Ints, strata: Ints | None = None) -> None:
        self._dtype = labels.dtype
        self._label_mask = np.uint64(2 ** int(labels.max()).bit_length() - 1)
        self._random_mask = ~self._label_mask
        self._fixed_bits = labels.astype(np.uint64)
        self._sorted_positions: Ints | None = None  # of each trial, once the strata are in order
        if strata is None:
            return
        codes = np.unique(strata, return_inverse=True)[1]
        if codes.any():
            shift = np.uint64(64 - int(codes.max()).bit_length())
            self._fixed_bits |= codes.astype(np.uint64) << shift
            self._random_mask &= (np.uint64(1) << shift) - np.uint64(1)
            self._sorted_positions = np.argsort(np.argsort(codes, kind="stable"))

    def draw(self, rng: np.random.Generator, size: int) -> Ints:
        """Labellings of shape (size, n_trials)."""
        n_trials = len(self._fixed_bits)
        shuffled = np.empty((size, n_trials), dtype=self._dtype)
        for rows in blocks(size, _KEYS_AT_ONCE // n_trials):
            keys = rng.bit_generator.random_raw(shuffled[rows].shape)
            keys &= self._random_mask
            keys |= self._fixed_bits
            keys.sort(axis=1)
            np.bitwise_and(keys, self._label_mask, out=shuffled[rows], casting="unsafe")
        if self._sorted_positions is None:
            return shuffled
        return shuffled.take(self._sorted_positions, axis=1)


def count_groups(groups: Ints) -> int:
    """The number of groups, which must be enough to resample."""
    n_groups = int(groups.max()) + 1
    if n_groups < _FEWEST_GROUPS:
        raise NotMeasurableError(
            "too few groups", f"resampling them needs {_FEWEST_GROUPS}, and there are {n_groups}"
        )
    return n_groups


def resample_counts(n_units: int, rng: np.random.Generator, size: int) -> Floats:
    """How often each unit is drawn in each bootstrap resample: shape (size, n_units)."""
    draws = rng.integers(n_units, size=(size, n_units), dtype=np.int32)
    counts = np.empty((size, n_units))
    for rows in blocks(size, _KEYS_AT_ONCE // n_units):
        cells = draws[rows] + n_units * np.arange(len(counts[rows]))[:, None]  # one call counts them all
        counts[rows] = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
    return counts


def resampled_sums(terms: Floats, groups: Ints | None, *, seed: int) -> Floats:
    """The column sums of per-trial terms in the first row, and those of bootstrap resamples below it.

    Trials, or whole groups, are first dealt at random into a few hundred clusters. That leaves the
    distribution of a sum as it was, and frees the cost from the number of trials.
    """
    rng = generator(seed, "sums")
    n_units = len(terms) if groups is None else count_groups(groups)
    n_clusters = min(n_units, _MOST_CLUSTERS)
    clusters = rng.permutation(n_units) % _MOST_CLUSTERS
    if groups is not None:
        clusters = clusters[groups]
    sums = np.column_stack([np.bincount(clusters, term, n_clusters) for term in terms.T])
    return np.vstack([sums.sum(axis=0), _cluster_counts(n_clusters, seed) @ sums])


@lru_cache(maxsize=2)  # every measure of every participant draws the same
def _cluster_counts(n_clusters: int, seed: int) -> Floats:
    draw = partial(resample_counts, n_clusters)
    return replicate(draw, _N_RESAMPLED_SUMS, cells_each=n_clusters, seed=seed, purpose="Resampling")


def max_statistic_p(observed: Floats, null: Floats) -> Floats:
    """Permutation p-values corrected over a family of tests, by the maximum statistic.

    ``observed`` has shape (n_tests,) and ``null`` (n_permutations, n_tests). Each test is first
    standardised by its own null, so that a noisy one does not mask the others. The true labelling is
    treated as one more permutation throughout, which keeps the test exact.
    """
    every = np.vstack([observed, null])
    spread = every.std(axis=0)
    varies = spread > _CONSTANT_SD
    scores = (every - every.mean(axis=0)) / np.where(varies, spread, 1)
    scores[:, ~varies] = -np.inf
    return share_reaching(scores.max(axis=1), scores[0] - _TIE)


def share_reaching(null: Any, observed: Any) -> Floats:
    """The share of the null's values that are at least each observed one."""
    share: Floats = (len(null) - np.searchsorted(np.sort(null), observed)) / len(null)
    return share


def holm(p: Floats) -> Floats:
    """Correct p-values over a family of tests by Holm's step-down rule."""
    order = np.argsort(p)
    n_remaining = np.arange(len(p), 0, -1)
    rising = np.maximum.accumulate(p[order] * n_remaining)
    corrected = np.empty_like(p)
    corrected[order] = np.minimum(rising, 1)
    return corrected
