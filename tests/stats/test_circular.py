from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from idealobserver.stats.circular import ErrorMixture, circular_correlation, unit_vectors


@given(st.integers(0, 1000))
def test_the_correlation_is_fisher_and_lees_sum_over_pairs(seed):
    a, b = np.random.default_rng(seed).vonmises(1, [[0.01], [2]], (2, 12))
    sines = np.array([[np.sin(a[i] - a[j]), np.sin(b[i] - b[j])] for i, j in combinations(range(12), 2)])
    expected = sines.prod(axis=1).sum() / np.sqrt((sines**2).sum(axis=0).prod())
    assert circular_correlation(unit_vectors(a), unit_vectors(b)) == pytest.approx(expected)
    assert circular_correlation(unit_vectors(a), unit_vectors(a + 2)) == pytest.approx(1)


def test_the_mixture_of_errors_is_recovered():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 20_000, p=[0.6, 0.15, 0.25])
    found = ErrorMixture.fit(rng.vonmises(np.pi * (kind == 1), np.where(kind == 2, 0, 6)))
    assert [found.concentration, found.reversals, found.guesses] == pytest.approx([6, 0.15, 0.25], rel=0.12)
    assert np.exp(found.gains(np.linspace(0, 2 * np.pi, 500, endpoint=False))).mean() == pytest.approx(1)
