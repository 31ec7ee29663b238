import numpy as np
import pytest
import statsmodels.api as sm

from idealobserver.behaviour.terms import StateGain
from idealobserver.model.families import Logistic, Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.lapses import Lapse
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.quasi_newton import climb_without
from idealobserver.model.quick_refits import QuickRefits
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.resampling import resample_counts


def experiment(n_trials, n_resamples=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_trials, 3))
    return X, X @ [1, 0.3, 0] + rng.normal(size=n_trials) > 0, resample_counts(n_trials, rng, n_resamples)


@pytest.mark.parametrize(("n_trials", "binary"), [(500, False), (20_000, True)])
def test_refits_equal_statsmodels(n_trials, binary):
    X, said, counts = experiment(n_trials, 8)
    if binary:  # many trials then share the rounding of one entry of the table
        X = np.sign(X)
    fit = fit_model(Model(Probit(said), [Features(X), Bias()]))
    for times, ours in zip(counts, fit.model.in_user_units(QuickRefits(fit)(counts)), strict=True):
        rows = np.repeat(np.arange(n_trials), times.astype(int))
        peer = sm.Probit(said[rows], sm.add_constant(X[rows], prepend=False)).fit(disp=0)
        assert (np.abs(ours - peer.params) < 0.02 * peer.bse).all()


@pytest.mark.parametrize("third", ["rare", "penalised"])
def test_only_finite_fits_are_given_and_they_are_newtons(third):
    X, said, counts = experiment(300)
    rare = np.zeros(300)
    rare[[*np.flatnonzero(said)[:2], *np.flatnonzero(~said)[:2]]] = 1
    term = StateGain(0.05 * np.sign(X[:, 2])) if third == "penalised" else Features(rare, name="rare")
    fit = fit_model(Model(Probit(said), [Features(X[:, :2]), Bias(), term]))
    ours = QuickRefits(fit)(counts)
    exact = maximise(fit.model, fit.parameters[None], fit.model.free, counts=counts)
    given = ~np.isnan(ours[:, 0])
    assert exact.converged.all() == (third == "penalised")
    assert given.mean() > 0.5
    assert exact.converged[given].all()
    assert (np.abs(ours - exact.parameters)[given] < 0.03 * np.sqrt(np.diag(fit.own_covariance))).all()


@pytest.mark.parametrize(
    ("family", "n_trials", "n_features", "slope", "lapse"),
    [
        pytest.param(Probit, 1000, 5, 1.5, 0, id="plain"),
        pytest.param(Probit, 300, 3, 7, 0, id="near separation"),
        pytest.param(Probit, 1000, 5, 2.5, 0.1, id="lapses"),
        pytest.param(Probit, 600, 3, 2.5, 0.02, id="lapses near their bound"),
        pytest.param(Logistic, 600, 35, 1, 0, id="wide"),
    ],
)
def test_bootstrap_intervals_are_newtons(family, n_trials, n_features, slope, lapse):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_trials, n_features))
    said = slope * X.sum(axis=1) / np.sqrt(n_features) + rng.normal(size=n_trials) > 0
    said ^= rng.random(n_trials) < lapse / 2
    fit = fit_model(Model(family(said), [Features(X), Bias()]))
    if lapse:
        fit = fit.with_terms(Lapse())
    counts = resample_counts(n_trials, rng, 200)
    quick = QuickRefits(fit)(counts)
    exact = maximise(fit.model, fit.parameters[None], fit.model.free, counts=counts)
    given = ~np.isnan(quick[:, 0])
    assert given.mean() > 0.5
    assert exact.converged[given].all()
    errors = exact.parameters[exact.converged].std(axis=0)
    assert (np.abs(quick - exact.parameters)[given] < 0.05 * errors).all()
    ours = np.where(given[:, None], quick, exact.parameters)
    limits = np.quantile(np.array([ours, exact.parameters])[:, exact.converged], [0.025, 0.975], axis=1)
    assert (np.ptp(limits, axis=1) < 0.02 * errors).all()


@pytest.mark.parametrize("lapse", [0, 0.05])
def test_held_parameters_stay_and_the_rest_are_newtons(lapse):
    X, said, counts = experiment(500, 20)
    fit = fit_model(Model(Probit(said), [Features(X), Bias().held_at(0.2), Lapse(lapse)]))
    exact = maximise(fit.model, fit.parameters[None], fit.model.free, counts=counts)
    errors = np.sqrt(np.diag(fit.own_covariance))
    assert (np.abs(QuickRefits(fit)(counts) - exact.parameters) <= 0.03 * errors).all()


def test_peaks_without_each_feature_are_statsmodels():
    X, said, _ = experiment(500)
    fit = fit_model(Model(Probit(said), [Features(X), Bias()]))
    model = fit.model
    found = climb_without(
        model, model.gradient, fit.parameters, fit.information, fit.own_covariance, np.arange(3)[:, None]
    )
    for dropped, ours in enumerate(model.in_user_units(found)):
        peer = sm.Probit(said, sm.add_constant(np.delete(X, dropped, axis=1), prepend=False)).fit(disp=0)
        assert ours[dropped] == 0
        assert (np.abs(np.delete(ours, dropped) - peer.params) < 0.02 * peer.bse).all()


def test_other_narrow_models_are_left_to_newton():
    X, said, counts = experiment(300, 4)
    assert np.isnan(QuickRefits(fit_model(Model(Logistic(said), [Features(X), Bias()])))(counts)).all()
