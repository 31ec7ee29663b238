import numpy as np
import pytest
from scipy import stats

import idealobserver as ido
from idealobserver import cues


@pytest.mark.parametrize(
    ("weights", "weight", "sigma"), [("optimal", 0.8, 0.8**0.5), ("best", 1, 1), ([1, 3], 0.25, 37**0.5 / 4)]
)
def test_observers_have_the_weights_and_noise_that_they_claim(weights, weight, sigma):
    trials = ido.Trials(np.tile([1.0, 0.0], (50_000, 1)))
    reports = cues.FusionObserver([1, 2], weights=weights, continuous=True).respond(trials)
    assert [reports.mean(), reports.std()] == pytest.approx([weight, sigma], abs=0.02)
    choices = cues.FusionObserver([1, 2], weights=weights, lapse=0.2).respond(trials)
    assert choices.mean() == pytest.approx(0.1 + 0.8 * stats.norm.cdf(weight / sigma), abs=0.007)


@pytest.mark.parametrize("lapse", [0, 0.3, 1])
def test_half_of_the_lapses_are_errors(lapse):
    obvious = ido.Trials(np.full((20_000, 2), 100.0))
    responses = cues.FusionObserver([1, 1], lapse=lapse).respond(obvious)
    assert responses.mean() == pytest.approx(1 - lapse / 2, abs=0.01)
