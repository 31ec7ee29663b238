import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import idealobserver as ido
from idealobserver import cues

GRID = np.linspace(-30, 30, 1201)


@given(st.integers(0, 10_000), st.integers(1, 4), st.booleans())
def test_strong_fusion_equals_weak_fusion_for_independent_gaussians(seed, n_cues, uneven):
    rng = np.random.default_rng(seed)
    values, sigmas = rng.normal(0, 3, (5, n_cues)), rng.uniform(0.5, 3, (5, n_cues))
    grid = 4 * np.sinh(GRID / 10) if uneven else GRID
    logs = stats.norm.logpdf(values.T[..., None], grid, sigmas.T[..., None])
    strong = cues.strong_fusion(*logs, grid=grid, prior=stats.norm.pdf(grid, 1, 4))
    weak = cues.weak_fusion(values, sigmas, prior_mean=1, prior_sigma=4)
    assert strong.estimate() == pytest.approx(weak.estimate, abs=1e-9)
    assert strong.sigma == pytest.approx(weak.sigma, abs=1e-9)
    assert weak.weights.sum(axis=1) + weak.prior_weight == pytest.approx(1)
    for loss in ("absolute", "map", lambda guess, truth: (guess - truth) ** 2):
        assert strong.estimate(loss) == pytest.approx(weak.estimate, abs=0.06)


def test_an_absent_cue_has_no_weight():
    fused = cues.weak_fusion([[1, np.nan], [np.nan, np.nan]], [2, 1])
    assert (fused.estimate[0], fused.sigma[0], fused.weights[0].tolist()) == (1, 2, [1, 0])
    assert np.isnan(fused.estimate[1]) and fused.sigma[1] == np.inf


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
    seconds, counts, rates = np.array([10, 40]), np.array([1010, 3980]), np.linspace(80, 120, 801)
    fused = cues.fisher_fusion(counts / seconds, lambda rate: seconds / rate)
    strong = cues.strong_fusion(*stats.poisson.logpmf(counts[:, None], seconds[:, None] * rates), grid=rates)
    assert [fused.estimate, fused.sigma] == pytest.approx([strong.mean, strong.sigma], rel=1e-3)


def test_von_mises_cues_add_as_vectors_across_the_end_of_the_circle():
    grid, vector = np.arange(0, 360, 0.5), 3 * np.exp(1j * np.radians(340)) + 8 * np.exp(1j * np.radians(5))
    found = cues.strong_fusion(
        3 * np.cos(np.radians(grid - 340)), 8 * np.cos(np.radians(grid - 5)), grid=grid, period=360
    )
    assert found.mean == pytest.approx(np.degrees(np.angle(vector)) % 360)
    assert found.sigma == pytest.approx(
        np.degrees(np.sqrt(-2 * np.log(special.i1(abs(vector)) / special.i0(abs(vector)))))
    )
    for loss in ("squared", "absolute", "map"):
        assert found.estimate(loss) == pytest.approx(found.mean, abs=0.3)


def test_an_asymmetric_loss_gives_a_quantile():
    found = cues.strong_fusion(stats.norm.logpdf(GRID, 2, 3), grid=GRID)
    guess = found.estimate(lambda guess, truth: np.where(guess < truth, 9, 1) * np.abs(guess - truth))
    assert guess == pytest.approx(stats.norm.ppf(0.9, 2, 3), abs=0.03)


def test_two_parameters_give_the_intersection_of_constraints():
    x, y = np.linspace(-4, 6, 61), np.linspace(-5, 3, 49)
    found = cues.strong_fusion(-2 * (x[:, None] + y) ** 2, -2 * (x[:, None] - y - 2) ** 2, grid=(x, y))
    for loss in ("squared", "map", lambda guess, truth: np.abs(guess - truth).sum(axis=-1)):
        assert found.estimate(loss) == pytest.approx([1, -1])
    assert found.sigma == pytest.approx([8**-0.5] * 2)


def test_a_grid_that_distorts_the_posterior_is_reported():
    for mean, sigma, words in ((29, 2, "end of the grid"), (0, 0.01, "finer")):
        with pytest.warns(ido.IdealObserverWarning, match=words):
            cues.strong_fusion(stats.norm.logpdf(GRID, mean, sigma), grid=GRID)
    with pytest.raises(ido.InputError, match="twice"):
        cues.strong_fusion(np.zeros(361), grid=np.arange(361), period=360)


@given(st.floats(-8, 8), st.floats(-8, 8), st.floats(0, 1))
def test_causal_inference_is_strong_fusion_with_a_ridge_in_the_prior(first, second, p_common):
    grid = np.linspace(-30, 30, 241)
    density = stats.norm.pdf(grid, 1, 5)
    prior = p_common * np.diag(density) / 0.25 + (1 - p_common) * np.outer(density, density)
    logs = stats.norm.logpdf(first, grid, 1)[:, None], stats.norm.logpdf(second, grid, 2.5)
    found = cues.causal_inference([first, second], [1, 2.5], prior_sigma=5, prior_mean=1, p_common=p_common)
    assert found.estimates == pytest.approx(
        cues.strong_fusion(*logs, grid=(grid, grid), prior=prior).mean, abs=1e-6
    )


@pytest.mark.parametrize(
    ("weights", "weight", "sigma"), [("optimal", 0.8, 0.8**0.5), ("best", 1, 1), ([1, 3], 0.25, 37**0.5 / 4)]
)
def test_observers_have_the_weights_and_noise_that_they_claim(weights, weight, sigma):
    trials = ido.Trials(np.tile([1.0, 0.0], (50_000, 1)))
    reports = cues.FusionObserver([1, 2], weights=weights, continuous=True).respond(trials)
    assert [reports.mean(), reports.std()] == pytest.approx([weight, sigma], abs=0.02)
    choices = cues.FusionObserver([1, 2], weights=weights, lapse=0.2).respond(trials)
    assert choices.mean() == pytest.approx(0.1 + 0.8 * stats.norm.cdf(weight / sigma), abs=0.007)
