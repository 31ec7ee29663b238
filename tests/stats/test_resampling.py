from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from idealobserver.stats.resampling import Shuffler, holm, max_statistic_p, resampled_sums


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(-2, 5)), min_size=1, max_size=60))
def test_labels_stay_in_their_strata(pairs):
    labels, strata = np.transpose(pairs)
    for shuffled in Shuffler(labels, strata).draw(np.random.default_rng(0), 3):
        assert Counter(zip(shuffled, strata, strict=True)) == Counter(pairs)


def test_every_order_is_equally_likely():
    draws = Shuffler(np.arange(5), np.array([1, 0, 1, 0, 1])).draw(np.random.default_rng(0), 12_000)
    counts = list(Counter(map(tuple, draws)).values())
    assert len(counts) == 12
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_noisy_test_does_not_mask_a_quiet_one():
    null = np.random.default_rng(0).normal(size=(999, 3)) * [1, 100, 0]
    quiet, noisy, constant = max_statistic_p(np.array([6.0, 6.0, 0.0]), null)
    assert (quiet, constant) == (0.001, 1)
    assert noisy > 0.5


@given(st.lists(st.floats(0, 1), min_size=1, max_size=10))
def test_holm_equals_statsmodels(p):
    with mock.patch("gc.collect"):  # statsmodels calls it each time, which takes seconds late in the tests
        expected = multipletests(p, method="holm")[1]
    assert holm(np.array(p)) == pytest.approx(expected)


def test_resampled_sums_have_the_spread_of_their_unit():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 25)
    terms = rng.normal(size=200)[groups, None]
    assert resampled_sums(terms, None, seed=0)[1:].std() == pytest.approx(terms.std() * 5000**0.5, rel=0.1)
    assert resampled_sums(terms, groups, seed=0)[1:].std() == pytest.approx(
        terms.std() * 25 * 200**0.5, rel=0.1
    )
