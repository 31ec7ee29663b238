"""Relabellings that keep blocks whole, and sign flips of subjects."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import factorial, prod

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.seeds import generator
from idealobserver.stats.design import TINY_SINGLE
from idealobserver.stats.resampling import Shuffler, share_reaching

# All the sign flips of up to 11 subjects. For more, this many are drawn.
_MOST_FLIPS = 2048
# Statistics that differ by less than these are ties, in double and in single precision.
_TIE = 1e-9
_TIE_SINGLE = 1e-5
# The flipped means are found for this many values at a time: 8 MB.
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Labellings:
    """Distinct labellings of some blocks, of shape (n_labellings, n_blocks). The true one is the first.

    Attributes
    ----------
    drawn : array, shape (n_permutations,)
        The labelling that each random permutation gave.
    complete : bool
        Whether they are all that exist.
    """

    labels: Ints
    drawn: Ints
    complete: bool

    @staticmethod
    def only(labels: Ints) -> "Labellings":
        """The true labelling alone, which gives no p-value."""
        return Labellings(labels[None], np.array([], dtype=int), complete=False)

    def p(self, statistics: Floats) -> float:
        """The share of labellings that score as well as the true one: exact where they are complete."""
        if not len(self.drawn):
            return np.nan
        return float(np.mean(self._null(statistics) >= statistics[0] - _TIE))

    def corrected_p(self, observed: Floats, largest: Floats) -> Floats:
        """Family-wise p-values of many tests, from each labelling's largest score in any of them.

        Those scores may have been summed in single precision.
        """
        return share_reaching(self._null(largest), observed - _TIE_SINGLE)

    @cached_property
    def smallest_p(self) -> float:
        """The least p that these labellings can give. One that only renames the classes always ties."""
        return self.p(self.only_renames.astype(float))

    @cached_property
    def only_renames(self) -> Bools:
        """Which labellings keep the true classes together."""
        _, first, classes = np.unique(self.labels[0], return_index=True, return_inverse=True)
        same_classes: Bools = (self.labels == self.labels[:, first[classes]]).all(axis=1)
        return same_classes

    def _null(self, statistics: Floats) -> Floats:
        return statistics if self.complete else statistics[np.append(0, self.drawn)]


def block_labellings(labels: Ints, runs: Ints, n_permutations: int, seed: int) -> Labellings:
    """Permute blocks' labels within runs, or whole runs' labels where no run holds two classes.

    Contrasts of the same layout get the same swaps, so that their nulls are correlated as their true
    scores are.
    """
    if not n_permutations:
        return Labellings.only(labels)
    # Units are what moves: blocks within their run, or runs within the experiment.
    _, first, run_of = np.unique(runs, return_index=True, return_inverse=True)
    if (labels == labels[first][run_of]).all():
        unit_of = run_of
        unit_labels = labels[first]
        strata = np.zeros(len(first), dtype=int)
    else:
        unit_of = np.arange(len(labels))
        unit_labels = labels
        strata = run_of
    order = np.lexsort([unit_labels, strata])
    unit_of = np.argsort(order)[unit_of]
    unit_labels = unit_labels[order]
    strata = strata[order]

    rows = [unit_labels[None], Shuffler(unit_labels, strata).draw(generator(seed, "blocks"), n_permutations)]
    by_stratum = np.split(unit_labels, np.flatnonzero(np.diff(strata)) + 1)
    complete = prod(map(_n_orders, by_stratum)) <= n_permutations + 1
    if complete:
        rows.append(np.array([np.concatenate(choice) for choice in product(*map(_orders, by_stratum))]))
    every = np.concatenate(rows)

    # Each distinct labelling is numbered when it first occurs, and is then decoded only once.
    number_of: dict[bytes, int] = {}
    numbers = np.array([number_of.setdefault(row.tobytes(), len(number_of)) for row in every])
    _, firsts = np.unique(numbers, return_index=True)
    return Labellings(every[firsts][:, unit_of], numbers[1 : n_permutations + 1], complete)


def sign_labellings(n_subjects: int, n_permutations: int, seed: int) -> Labellings:
    """Signs for a two-sided test. Flipping everyone changes nothing there, so the first is never flipped."""
    unflipped = np.ones(n_subjects, dtype=int)
    if not n_permutations:
        return Labellings.only(unflipped)
    if 2 ** (n_subjects - 1) <= n_permutations + 1:
        every = np.array(list(product([1], *[[1, -1]] * (n_subjects - 1))))
        return Labellings(every, np.arange(len(every)), complete=True)
    drawn = generator(seed, "sign flips").choice([1, -1], (n_permutations, n_subjects))
    return Labellings(np.vstack([unflipped, drawn * drawn[:, :1]]), 1 + np.arange(len(drawn)), complete=False)


def sign_flip_p(effects: Floats, *, two_sided: bool, seed: int) -> tuple[Floats, Floats]:
    """Test each column's mean over subjects against zero: p alone, and corrected over the columns.

    The correction steps down (Westfall and Young, 1993): a column is compared with the largest statistic
    among itself and the weaker ones.

    On two sides, the statistic rises with Student's t. The one-sided test is for accuracies above chance,
    and uses the plain mean: cross-validated accuracy has a long tail below chance, which gives t one above
    it, and t's maximum then finds too much. All flips are used where there are no more than 2,048.
    """
    n_subjects, n_tests = effects.shape
    if 2**n_subjects <= _MOST_FLIPS:
        flips = np.array(list(product([1.0, -1.0], repeat=n_subjects)))
    else:
        flips = generator(seed, "sign flips").choice([1.0, -1.0], (_MOST_FLIPS, n_subjects))
        flips[0] = 1
    if two_sided:  # flips keep a column's length, so its sum over that length rises with t
        effects = effects / np.maximum(np.linalg.norm(effects, axis=0), TINY_SINGLE)
    weakest_first = np.argsort(_flipped(flips[:1], effects, two_sided)[0], kind="stable")
    uncorrected = np.empty(n_tests)
    corrected = np.empty(n_tests)
    largest = np.full((len(flips), 1), -np.inf)
    for part in blocks(n_tests, _VALUES_AT_ONCE // len(flips)):
        tests = weakest_first[part]
        null = _flipped(flips, effects[:, tests], two_sided)  # the first flips nobody
        observed = null[0] - _TIE
        largest = np.maximum(np.maximum.accumulate(null, axis=1), largest[:, -1:])
        uncorrected[tests] = (null >= observed).mean(axis=0)
        corrected[tests] = (largest >= observed).mean(axis=0)
    # No column is more significant than a stronger one.
    strongest_first = weakest_first[::-1]
    corrected[strongest_first] = np.maximum.accumulate(corrected[strongest_first])
    return uncorrected, corrected


def _flipped(flips: Floats, effects: Floats, two_sided: bool) -> Floats:
    """The statistics, of shape (n_flips, n_tests)."""
    sums = flips @ effects
    return np.abs(sums) if two_sided else sums


def smallest_flip_p(n_subjects: int) -> float:
    """The least one-sided p that `sign_flip_p` can give."""
    return float(1 / min(2**n_subjects, _MOST_FLIPS))


def _n_orders(labels: Ints) -> int:
    """How many distinct orders these labels have: the multinomial coefficient."""
    return factorial(len(labels)) // prod(map(factorial, np.bincount(labels).tolist()))


def _orders(labels: Ints) -> Iterator[Ints]:
    """Every distinct order of sorted labels."""
    others = labels[labels != labels[0]]
    if not len(others):
        yield labels
        return
    for rest in _orders(others):
        for positions in combinations(range(len(labels)), len(others)):
            order = np.full_like(labels, labels[0])
            order[list(positions)] = rest
            yield order
