import numpy as np
import pytest
import statsmodels.api as sm

from idealobserver.behaviour.terms import StateGain
from idealobserver.model.families import Logistic, Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.lapses import Lapse
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.quick_refits import quick_refits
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
    for times, ours in zip(counts, fit.model.in_user_units(quick_refits(fit, counts)), strict=True):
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
    ours = quick_refits(fit, counts)
    exact = maximise(fit.model, fit.parameters[None], fit.model.free, counts=counts)
    given = ~np.isnan(ours[:, 0])
    assert exact.converged.all() == (third == "penalised")
    assert given.mean() > 0.5
    assert exact.converged[given].all()
    assert (np.abs(ours - exact.parameters)[given] < 0.03 * np.sqrt(np.diag(fit.own_covariance))).all()


@pytest.mark.parametrize(
    ("family", "terms"), [(Logistic, [Bias()]), (Probit, [Lapse(0.05)]), (Probit, [Bias().held_at(0.2)])]
)
def test_other_models_are_left_to_newton(family, terms):
    X, said, counts = experiment(300, 4)
    assert np.isnan(quick_refits(fit_model(Model(family(said), [Features(X), *terms])), counts)).all()
