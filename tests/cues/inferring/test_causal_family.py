import numpy as np
import pytest
from scipy.special import logit

import idealobserver as ido
from idealobserver.cues.inferring.family import CHANNELS, CausalFamily, Reports

CUES = np.array([[4, -6], [-12, 3], [1, 2], [5, np.nan], [np.nan, -2]])


def probability(task, point, response, *, cues=CUES, judged=0, observer="causal"):
    cues = np.transpose(cues)
    ones = np.ones(cues.shape[1])
    judged = np.where(np.isnan(cues[judged]), 1 - judged, judged)
    family = CausalFamily(Reports(cues, judged, response * ones, ones, cues[:0]), task, observer)
    channels = {name: np.array([[value]]) for name, value in zip(CHANNELS, point, strict=True)}
    return family.probability(channels, slice(None))


def point_of(p_common, sigmas, prior_sigma, prior_mean=0):
    return np.array([logit(p_common), *np.log(sigmas), prior_mean, np.log(prior_sigma)])


@pytest.mark.parametrize(
    ("task", "response", "right"), [("pointing", 0, 0.08214), ("choice", 1, 0.49572), ("same", 1, 0.57162)]
)
def test_reference_values(task, response, right):
    found = probability(task, point_of(0.6, [6, 3], 15), response).value
    assert found[0, 0] == pytest.approx(right, abs=1e-5)


@pytest.mark.parametrize(
    ("observer", "p_common", "sigmas", "judged"),
    [
        ("causal", 0.6, [6, 3], 0),
        ("causal", 0.15, [2, 5], 0),
        ("causal", 0.97, [1, 9], 1),
        ("fusion", 1, [6, 3], 1),
        ("segregation", 0, [6, 3], 0),
    ],
)
def test_agrees_with_a_simulated_observer(observer, p_common, sigmas, judged):
    n_draws = 40_000
    sensed = CUES[:, None] + np.random.default_rng(0).normal(size=(n_draws, 2)) * sigmas
    belief = ido.cues.causal_inference(sensed, sigmas, prior_sigma=9, prior_mean=2, p_common=p_common)
    estimates = belief.estimates[range(5), :, [judged] * 3 + [0, 1]]
    point = point_of(np.clip(p_common, 0.01, 0.99), sigmas, 9, 2)

    def value(task, response):
        return probability(task, point, response, judged=judged, observer=observer).value[0]

    assert value("choice", 1) == pytest.approx((estimates > 2).mean(axis=1), abs=0.008)
    between = sum(0.1 * value("pointing", report) for report in np.arange(-3, 1, 0.1) + 0.05)
    assert between == pytest.approx((np.abs(estimates + 1) < 2).mean(axis=1), abs=0.008)
    if observer == "causal":
        said = np.vstack([belief.common[:3] > 0.5, estimates[3:] > 2])
        assert value("same", -1) == pytest.approx(1 - said.mean(axis=1), abs=0.008)


@pytest.mark.parametrize("task", ["pointing", "choice", "same"])
@pytest.mark.parametrize("p_common", [0.2, 0.8])
def test_slopes(task, p_common):
    point = point_of(p_common, [3, 5], 12, 1)
    slopes = probability(task, point, -1).slopes
    for name, step in zip(CHANNELS, 1e-4 * np.eye(5), strict=True):
        rise = probability(task, point + step, -1).value - probability(task, point - step, -1).value
        assert slopes[name] == pytest.approx(rise / 2e-4, abs=1e-4)


@pytest.mark.parametrize("ratio", [0.3, 2, 4, 9])
def test_high_odds_give_fusion(ratio):
    point = point_of(0.5, [4 * ratio, 4], 20) + np.array([150, 0, 0, 0, 0])
    fused = probability("pointing", point, 1, observer="fusion").value
    assert probability("pointing", point, 1).value == pytest.approx(fused, rel=1e-3, abs=1e-5)
