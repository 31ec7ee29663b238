import numpy as np
import pytest
from scipy import stats

from idealobserver.stats.intervals import (
    Z95,
    Estimate,
    bootstrap_limits,
    draws_within,
    from_draws,
    mean_interval,
    proportion,
    ratio_limits,
    unit_length,
)


def test_mean_interval_equals_scipy():
    values = np.array([1.0, 2.5, 0.3, 4.0])
    assert mean_interval(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert np.isnan(mean_interval(values[:1]).low)


def test_bootstrap_limits_undo_a_median_bias():
    resamples = np.random.default_rng(0).normal(0.3, 1, size=(200_000, 1))
    assert bootstrap_limits(np.zeros(1), resamples)[:, 0] == pytest.approx([-2.26, 1.66], abs=0.03)


def test_unit_length_intervals_cover_a_dominant_weight():
    truth, rng = np.eye(30)[0], np.random.default_rng(0)
    _, low, high = np.stack(
        [unit_length(truth + rng.normal(0, 0.04, 30), 0.04**2 * np.eye(30)) for _ in range(400)], 1
    )
    covered = (low <= truth) & (truth <= high)
    assert covered[:, 0].mean() > 0.93
    assert 0.93 < covered.mean() < 0.97


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_proportion_equals_scipy(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    assert proportion(successes, 20)[1:] == pytest.approx(expected)


def test_fiellers_interval_ends_where_the_test_of_the_ratio_rejects():
    estimates = np.array([1.0, 2.0])
    covariance = np.array([[0.2, 0.05], [0.05, 0.3]])
    for end in ratio_limits(np.eye(2)[:1], np.eye(2)[1], estimates, covariance)[2:, 0]:
        contrast = np.array([1, -end])
        assert abs(contrast @ estimates) == pytest.approx(Z95 * np.sqrt(contrast @ covariance @ contrast))


@pytest.mark.parametrize("estimate", [Estimate(1.0, 0.5, 3.0), Estimate(-1.0, -1.2, 4.0)])
def test_draws_give_their_interval_back(estimate):
    assert from_draws(draws_within(estimate, np.random.default_rng(0))) == pytest.approx(estimate, rel=1e-3)
