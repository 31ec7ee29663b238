import numpy as np
import pytest
from scipy import stats

from idealobserver import cues

GRID = np.linspace(-30, 30, 1201)


def test_an_absent_cue_has_no_weight():
    fused = cues.weak_fusion([[1, np.nan], [np.nan, np.nan]], [2, 1])
    assert (fused.estimate[0], fused.sigma[0], fused.weights[0].tolist()) == (1, 2, [1, 0])
    assert np.isnan(fused.estimate[1])
    assert fused.sigma[1] == np.inf


def test_correlated_fusion_is_generalised_least_squares_on_the_cues_present():
    covariance = np.array([[1, 1.5, 0.2], [1.5, 4, 0], [0.2, 0, 2]])
    values = np.array([[0.3, 2, -1], [0.3, 2, np.nan]])
    for given_covariance in (covariance, [covariance] * 2):
        fused = cues.correlated_fusion(values, given_covariance)
        for trial, size in enumerate([3, 2]):
            logs = stats.multivariate_normal(cov=covariance[:size, :size]).logpdf(
                values[trial, :size] - GRID[:, None]
            )
            strong = cues.strong_fusion(logs, grid=GRID)
            assert [fused.estimate[trial], fused.sigma[trial]] == pytest.approx([strong.mean, strong.sigma])
    assert fused.weights[1, 1] < 0


def test_fisher_information_approximates_the_posterior_of_poisson_counts():
    seconds = np.array([10, 40])
    counts = np.array([1010, 3980])
    rates = np.linspace(80, 120, 801)
    fused = cues.fisher_fusion(counts / seconds, lambda rate: seconds / rate)
    strong = cues.strong_fusion(*stats.poisson.logpmf(counts[:, None], seconds[:, None] * rates), grid=rates)
    assert [fused.estimate, fused.sigma] == pytest.approx([strong.mean, strong.sigma], rel=1e-3)
