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
    values = rng.normal(0, 3, (5, n_cues))
    sigmas = rng.uniform(0.5, 3, (5, n_cues))
    grid = 4 * np.sinh(GRID / 10) if uneven else GRID
    logs = stats.norm.logpdf(values.T[..., None], grid, sigmas.T[..., None])
    strong = cues.strong_fusion(*logs, grid=grid, prior=stats.norm.pdf(grid, 1, 4))
    weak = cues.weak_fusion(values, sigmas, prior_mean=1, prior_sigma=4)
    assert strong.estimate() == pytest.approx(weak.estimate, abs=1e-9)
    assert strong.sigma == pytest.approx(weak.sigma, abs=1e-9)
    assert weak.weights.sum(axis=1) + weak.prior_weight == pytest.approx(1)
    for loss in ("absolute", "map", lambda guess, truth: (guess - truth) ** 2):
        assert strong.estimate(loss) == pytest.approx(weak.estimate, abs=0.06)


def test_von_mises_cues_add_as_vectors_across_the_end_of_the_circle():
    grid = np.arange(0, 360, 0.5)
    vector = 3 * np.exp(1j * np.radians(340)) + 8 * np.exp(1j * np.radians(5))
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
    x = np.linspace(-4, 6, 61)
    y = np.linspace(-5, 3, 49)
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


def test_a_warning_about_the_grid_points_at_the_callers_line():
    with pytest.warns(ido.IdealObserverWarning, match="end of the grid") as caught:
        cues.strong_fusion(np.zeros(len(GRID)), grid=GRID)
    assert caught[0].filename == __file__
