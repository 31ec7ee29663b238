import numpy as np
import pytest
from scipy import stats

import idealobserver as ido


def test_samples_and_ideal_accuracy_match_the_parameters():
    task = ido.cues.GaussianTask([1.0, 0.0], covariance=[[1, 0.8], [0.8, 1]])
    trials = ido.simulate(task, task.ideal, n_trials=100_000)
    assert task.d_prime == pytest.approx(1 / 0.6)
    assert np.cov(trials.features[trials.state == 1].T) == pytest.approx(task.covariance, abs=0.02)
    assert np.mean(trials.response == trials.state) == pytest.approx(
        stats.norm.cdf(task.d_prime / 2), abs=0.004
    )


@pytest.mark.parametrize("covariance", [np.eye(3), [[1, 2], [2, 1]], [[1, 0], [0.5, 1]]])
def test_an_impossible_covariance_is_refused(covariance):
    with pytest.raises(ido.InputError, match="covariance"):
        ido.cues.GaussianTask([1, 1], covariance=covariance)
