from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from idealobserver.stats.block_permutations import block_labellings, sign_flip_p


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=3), min_size=1, max_size=3))
def test_enumeration_gives_each_labelling_within_runs_once(runs):
    runs = [[0, 1], *runs]
    labels, run_of = np.concatenate(runs), np.repeat(np.arange(len(runs)), list(map(len, runs)))
    found = block_labellings(labels, run_of, 1000, seed=0)
    expected = {sum(choice, ()) for choice in product(*map(permutations, runs))}
    assert found.complete
    assert found.labels[0].tolist() == labels.tolist()
    assert Counter(map(tuple, found.labels.tolist())) == Counter(expected)


def test_pairs_share_their_swaps_whatever_the_order_of_blocks():
    runs = np.arange(24) // 2
    first, second = (
        np.arange(24) % 2,
        np.random.default_rng(0).permuted(np.tile([0, 1], (12, 1)), axis=1).ravel(),
    )
    swaps = [
        (each := block_labellings(labels, runs, 200, seed=1)).labels[each.drawn] != labels
        for labels in (first, second)
    ]
    assert (swaps[0] == swaps[1]).all()
    assert swaps[0].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("two_sided", [False, True])
def test_sign_flips_equal_scipy(two_sided):
    effects = np.random.default_rng(0).normal(0.5, 1, size=(9, 3))
    alone, corrected = sign_flip_p(effects, two_sided=two_sided, seed=0)
    exact = stats.permutation_test(
        [effects], np.mean, permutation_type="samples", alternative="two-sided" if two_sided else "greater"
    )
    assert alone == pytest.approx(exact.pvalue)
    assert (corrected >= alone).all()
