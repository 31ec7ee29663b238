import numpy as np
import pytest

from idealobserver.model.families import Probit
from idealobserver.model.fitting import fit_probit
from idealobserver.model.intervals import likelihood_intervals
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.resampling import resample_counts


def experiment(n_trials, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_trials, n_features))
    weights = np.linspace(2.5, 0, n_features) / np.sqrt(n_features)
    return X, weights, X @ weights + rng.normal(size=n_trials) > 0


def test_information_is_the_slope_of_the_gradient():
    X, weights, said = experiment(300, 70)
    rng = np.random.default_rng(1)
    model = Model(Probit(rng.permutation(said)), [Features(X), Bias(), Lapse()])
    counts = resample_counts(300, rng, 3)
    point = np.tile([*weights, 0.1, 0.05], (3, 1))
    step = 1e-6 * rng.normal(size=72)
    fall = (model.gradient(point - step, counts) - model.gradient(point + step, counts)) / 2
    assert model.evaluate(point, counts).information @ step == pytest.approx(fall, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_lapses_that_could_explain_every_error_leave_the_weights_limits_finite(seed):
    X, _, said = experiment(220, 40, seed)
    fit = fit_probit(said, [Features(X), Bias()])
    intervals = likelihood_intervals(with_lapses(fit, "auto"))
    low, high = intervals.limits["features"]
    assert intervals.open_ended
    assert (np.minimum(fit.estimates[:-1] - low, high - fit.estimates[:-1]) > 1.95 * fit.errors[:-1]).all()
    assert (high - low < 8 * fit.errors[:-1]).all()
