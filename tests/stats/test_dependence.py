import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from idealobserver.stats.dependence import Inflation, TrialOrder, inflation


def order_of(n_trials, **more):
    return TrialOrder.of(np.arange(n_trials) % 2, alike=np.arange(n_trials), **more)


def test_a_dependent_mean_has_students_interval_over_the_batches_means():
    values = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=4000))
    found = inflation(np.sign(values - np.median(values))[None], order_of(4000))
    signs = np.sign(values - np.median(values))
    batch_means = signs.reshape(10, -1).mean(axis=1)
    half_width = stats.t.ppf(0.975, 9) * stats.sem(batch_means)
    assert found.radius * signs.std() / np.sqrt(4000) == pytest.approx(half_width)
    assert found.df == pytest.approx(9)


def test_repeated_stimuli_give_the_cluster_robust_variance():
    rng = np.random.default_rng(1)
    stimuli = rng.permutation(600) % 200
    values = rng.normal(size=200)[stimuli] + rng.normal(size=600)
    peer = sm.OLS(values, np.ones(600))
    clustered = peer.fit(cov_type="cluster", cov_kwds={"groups": stimuli, "use_correction": False})
    found = inflation(values[None], TrialOrder(stimuli))
    assert found.design_effect == pytest.approx((clustered.bse / peer.fit(cov_type="HC0").bse) ** 2)
    assert found.radius == pytest.approx(1.959964 * np.sqrt(found.design_effect))


def test_independent_trials_are_seldom_widened_and_never_narrowed():
    found = inflation(np.random.default_rng(2).normal(size=(2000, 800)), order_of(800))
    assert 0.05 < found.serial.mean() < 0.11
    assert found.radius.min() == pytest.approx(1.959964)
    assert found.radius.mean() < 1.06 * 1.96


def test_sorted_rows_say_nothing_of_time():
    levels = np.repeat(np.arange(10), 100)
    assert TrialOrder.of(np.arange(1000) % 2, alike=levels).batches is None
    assert TrialOrder.of(np.arange(1000) // 500, alike=np.arange(1000)).batches is None


def test_batches_are_whole_blocks_unless_those_are_few_or_interleaved():
    blocks = np.repeat(np.arange(6), [100, 150, 100, 200, 150, 100])
    assert order_of(800, blocks=blocks).batches.tolist() == blocks.tolist()
    for others in (np.arange(800) // 400, np.arange(800) % 6):
        assert order_of(800, blocks=others).batches.tolist() == (np.arange(800) // 80).tolist()


def test_a_condition_that_fills_a_tenth_of_the_session_is_judged_by_short_batches():
    influence = np.zeros((1, 4000))
    influence[0, :400] = np.repeat([1.0, -1.0, 1.0, -1.0], 100)
    assert inflation(influence, order_of(4000)).design_effect > 50


@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_the_unit_of_an_estimate_does_not_matter(seed, factor):
    influence = lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=(3, 400)))
    influence[0] = 0
    first, second = (inflation(each, order_of(400)) for each in (influence, factor * influence))
    assert first.radius == pytest.approx(second.radius)
    assert first.design_effect[0] == 1


def test_tests_are_the_usual_ones_without_dependence_and_agree_with_the_interval_with_it():
    assert Inflation.none(2).ratio_test(5.0, 2)[1] == pytest.approx(stats.chi2.sf(5, 2), rel=1e-5)
    serial = Inflation(np.array([3.0]), np.array([9.0]))
    assert serial.p(serial.radius) == pytest.approx(0.05)
    assert serial.ratio_test(serial.radius.item() ** 2, 1)[1] == pytest.approx(0.05)
