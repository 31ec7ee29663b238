import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from statsmodels.stats.multivariate import test_mvmean_2indep as hotelling

from idealobserver.behaviour.credit.efficiency.alignment import noise_cosine
from idealobserver.stats.classifiers.discriminant import discriminant

NAMES = ["a", "b", "c"]


def samples(rng, n):
    """Equally reliable samples on trials of one, two or three."""
    y = rng.random(n) < 0.4
    shown = np.arange(3) <= rng.integers(3, size=(n, 1))
    return (rng.normal(size=(n, 3)) + 1.4 * y[:, None] - 0.7) * shown, y, shown


def test_equals_scikit_learn_and_hotelling():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.4
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + 0.2 * y[:, None] + 50
    ours = discriminant(X, y, names=NAMES)
    assert ours.weights == pytest.approx(
        LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).coef_[0] * 198 / 200
    )
    assert ours.p == pytest.approx(hotelling(X[y], X[~y]).pvalue)


def test_absent_samples_give_no_false_primacy():
    X, y, shown = samples(np.random.default_rng(0), 100_000)
    assert discriminant(X, y, names=NAMES, shown=shown).weights == pytest.approx([1.4] * 3, abs=0.05)
    zero_filled = discriminant(X, y, names=NAMES).weights
    assert zero_filled[0] > 1.1 * zero_filled[2]


def test_covariance_and_distance_match_repeated_experiments():
    rng = np.random.default_rng(0)
    fits = [
        discriminant(X, y, names=NAMES, shown=shown)
        for X, y, shown in (samples(rng, 900) for _ in range(600))
    ]
    spread = np.std([fit.weights for fit in fits], axis=0)
    assert np.sqrt(np.mean([np.diag(fit.covariance) for fit in fits], axis=0)) == pytest.approx(
        spread, rel=0.08
    )
    assert np.mean([fit.distance**2 for fit in fits]) == pytest.approx(2 * 1.4**2, rel=0.02)


@pytest.mark.parametrize("truth", [1.0, 0.7])
def test_cosine_is_corrected_for_estimation_noise(truth):
    rng, estimates, raw = np.random.default_rng(0), [], []
    for seed in range(100):
        y = np.arange(600) % 2 == 0
        task = discriminant(rng.normal(size=(600, 20)) + np.outer(y, np.eye(20)[0]), y, names=list("x" * 20))
        weights = np.array([truth, np.sqrt(1 - truth**2), *np.zeros(18)]) + 0.08 * rng.normal(size=20)
        estimates.append(noise_cosine(weights, 0.08**2 * np.eye(20), task, seed=seed))
        raw.append(
            weights @ task.shift / np.sqrt(weights @ task.noise @ weights * (task.weights @ task.shift))
        )
    value, low, high = np.transpose(estimates)
    assert np.median(raw) < truth - 0.06
    assert np.median(value) == pytest.approx(truth, abs=0.025)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
