"""Relabellings that keep blocks whole, and sign flips of subjects."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from math import factorial, prod

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.seeds import generator
from idealobserver.stats.resampling import Shuffler, share_reaching

_MOST_FLIPS = 2048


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

    def p(self, statistics: Floats) -> float:
        """The share of labellings that score as well as the true one: exact where they are complete."""
        return float(np.mean(self._null(statistics) >= statistics[0] - 1e-9)) if len(self.drawn) else np.nan

    def corrected_p(self, observed: Floats, largest: Floats) -> Floats:
        """Family-wise p-values of many tests, from each labelling's largest score in any of them.

        Those scores may have been summed in single precision.
        """
        return share_reaching(self._null(largest), observed - 1e-5)

    @property
    def smallest_p(self) -> float:
        """The least p that these labellings can give. One that only renames the classes always ties."""
        _, first, classes = np.unique(self.labels[0], return_index=True, return_inverse=True)
        return self.p((self.labels == self.labels[:, first[classes]]).all(axis=1) * 1.0)

    def _null(self, statistics: Floats) -> Floats:
        return statistics if self.complete else statistics[np.append(0, self.drawn)]


def block_labellings(labels: Ints, runs: Ints, n_permutations: int, seed: int) -> Labellings:
    """Permute blocks' labels within runs, or whole runs' labels where no run holds two classes.

    Contrasts of the same layout get the same swaps, so that their nulls are correlated as their true
    scores are.
    """
    if not n_permutations:
        return Labellings(labels[None], np.array([], dtype=int), complete=False)
    _, first, run_of = np.unique(runs, return_index=True, return_inverse=True)
    if (labels == labels[first][run_of]).all():
        units, unit_labels, strata = run_of, labels[first], np.zeros(len(first), dtype=int)
    else:
        units, unit_labels, strata = np.arange(len(labels)), labels, run_of
    order = np.lexsort([unit_labels, strata])
    unit_labels, strata, units = unit_labels[order], strata[order], np.argsort(order)[units]

    rows = [unit_labels[None], Shuffler(unit_labels, strata).draw(generator(seed, "blocks"), n_permutations)]
    parts = np.split(unit_labels, np.flatnonzero(np.diff(strata)) + 1)
    n_orders = prod(
        factorial(len(part)) // prod(map(factorial, np.bincount(part).tolist())) for part in parts
    )
    if complete := n_orders <= n_permutations + 1:
        rows.append(np.array([np.concatenate(choice) for choice in product(*map(_orders, parts))]))
    every = np.concatenate(rows)
    number: dict[bytes, int] = {}
    places = np.array([number.setdefault(row.tobytes(), len(number)) for row in every])
    distinct = every[np.unique(places, return_index=True)[1]]
    return Labellings(distinct[:, units], places[1 : n_permutations + 1], complete)


def sign_flip_p(effects: Floats, *, two_sided: bool, seed: int) -> tuple[Floats, Floats]:
    """Test each column's mean over subjects against zero: p alone, and corrected by the maximum statistic.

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
    scaled = effects / np.maximum(np.linalg.norm(effects, axis=0), 1e-30) if two_sided else effects
    observed, alone, largest = np.empty(n_tests), np.empty(n_tests), np.full(len(flips), -np.inf)
    for tests in blocks(n_tests, 2**20 // len(flips)):
        null = np.abs(flips @ scaled[:, tests]) if two_sided else flips @ scaled[:, tests]
        observed[tests] = null[0] - 1e-9
        alone[tests] = (null >= observed[tests]).mean(axis=0)
        largest = np.maximum(largest, null.max(axis=1))
    return alone, share_reaching(largest, observed)


def smallest_flip_p(n_subjects: int) -> float:
    """The least one-sided p that `sign_flip_p` can give."""
    return float(1 / min(2**n_subjects, _MOST_FLIPS))


def _orders(labels: Ints) -> Iterator[Ints]:
    """Every distinct order of sorted labels."""
    others = labels[labels != labels[0]]
    for rest in _orders(others) if len(others) else [others]:
        for places in combinations(range(len(labels)), len(others)):
            order = np.full_like(labels, labels[0])
            order[list(places)] = rest
            yield order
