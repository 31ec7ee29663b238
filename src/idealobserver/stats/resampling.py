"""Permutations, bootstrap resamples, and the p-values drawn from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError, check_count
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator

MOST_REPLICATES = 1_000_000
_FEWEST_GROUPS = 20
_CELLS_AT_ONCE = 2**25
_MOST_CLUSTERS = 500
_N_RESAMPLED_SUMS = 2000


def check_permutations(n_permutations: int) -> None:
    """Allow none, or enough for a p-value to reach 0.05."""
    if n_permutations != 0:
        check_count("n_permutations", n_permutations, least=19, most=MOST_REPLICATES)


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
    """
    batches = list(blocks(n_replicates, min(most, _CELLS_AT_ONCE // cells_each)))

    def run(batch: slice) -> Floats:
        return work(generator(seed, purpose, batch.start), batch.stop - batch.start)

    return np.concatenate(run_each(run, batches, jobs=jobs, description=purpose))


class Shuffler:
    """Shuffles labels within strata.

    Each label is packed into the low bits of a random key, with its stratum in the high bits, and the
    keys are sorted. That is several times faster than swapping, and as fast for many strata as for one.
    """

    def __init__(self, labels: Ints, strata: Ints | None = None) -> None:
        self._dtype, self._mask = labels.dtype, np.uint64(2 ** int(labels.max()).bit_length() - 1)
        self._fixed, self._random, self._order = labels.astype(np.uint64), ~self._mask, None
        if strata is not None and (strata := np.unique(strata, return_inverse=True)[1]).any():
            shift = np.uint64(64 - int(strata.max()).bit_length())
            self._fixed |= strata.astype(np.uint64) << shift
            self._random &= (np.uint64(1) << shift) - np.uint64(1)
            self._order = np.argsort(np.argsort(strata, kind="stable"))

    def draw(self, rng: np.random.Generator, size: int) -> Ints:
        """Labellings of shape (size, n_trials)."""
        shuffled = np.empty((size, len(self._fixed)), dtype=self._dtype)
        for rows in blocks(size, 2**15 // len(self._fixed)):
            keys = rng.bit_generator.random_raw(shuffled[rows].shape)
            keys &= self._random
            keys |= self._fixed
            keys.sort(axis=1)
            np.bitwise_and(keys, self._mask, out=shuffled[rows], casting="unsafe")
        return shuffled if self._order is None else shuffled.take(self._order, axis=1)


def count_groups(groups: Ints) -> int:
    """The number of groups, which must be enough: resampling a few gives intervals that are too narrow."""
    if (n_groups := int(groups.max()) + 1) < _FEWEST_GROUPS:
        raise NotMeasurableError(
            "too few groups", f"resampling them needs {_FEWEST_GROUPS}, and there are {n_groups}"
        )
    return n_groups


def resample_counts(n_units: int, rng: np.random.Generator, size: int) -> Floats:
    """How often each unit is drawn in each bootstrap resample: shape (size, n_units)."""
    draws = rng.integers(n_units, size=(size, n_units), dtype=np.int32)
    return np.array([np.bincount(row, minlength=n_units) for row in draws], dtype=float)


def resampled_sums(terms: Floats, groups: Ints | None, *, seed: int) -> Floats:
    """The column sums of per-trial terms in the first row, and those of bootstrap resamples below it.

    Independent trials are first dealt at random into a few hundred clusters. That leaves the
    distribution of a sum as it was, and frees the cost from the number of trials.
    """
    rng = generator(seed, "sums")
    clusters = rng.permutation(len(terms)) % _MOST_CLUSTERS if groups is None else groups
    n_clusters = min(len(terms), _MOST_CLUSTERS) if groups is None else count_groups(groups)
    sums = np.column_stack([np.bincount(clusters, term, n_clusters) for term in terms.T])
    resampled = replicate(
        lambda rng, size: resample_counts(len(sums), rng, size) @ sums,
        _N_RESAMPLED_SUMS,
        cells_each=len(sums),
        seed=seed,
        purpose="Resampling",
    )
    return np.vstack([sums.sum(axis=0), resampled])


def max_statistic_p(observed: Floats, null: Floats) -> Floats:
    """Permutation p-values corrected over a family of tests, by the maximum statistic.

    ``observed`` has shape (n_tests,) and ``null`` (n_permutations, n_tests). Each test is first
    standardised by its own null, so that a noisy one does not mask the others. The true labelling is
    treated as one more permutation throughout, which keeps the test exact.
    """
    every = np.vstack([observed, null])
    spread = every.std(axis=0)
    varies = spread > 1e-12
    scores = np.where(varies, (every - every.mean(axis=0)) / np.where(varies, spread, 1), -np.inf)
    return share_reaching(scores.max(axis=1), scores[0] - 1e-7)


def share_reaching(null: Any, observed: Any) -> Floats:
    """The share of the null's values that are at least each observed one."""
    share: Floats = (len(null) - np.searchsorted(np.sort(null), observed)) / len(null)
    return share


def holm(p: Floats) -> Floats:
    """Correct p-values over a family of tests by Holm's step-down rule."""
    order = np.argsort(p)
    corrected = np.empty_like(p)
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected
