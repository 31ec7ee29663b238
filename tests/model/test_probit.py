import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from idealobserver.model.goodness import goodness_of_fit
from idealobserver.model.likelihood import maximise
from idealobserver.model.probit import ProbitData, ProbitLikelihood
from idealobserver.model.probit_fit import fit_candidates
from idealobserver.model.probit_intervals import likelihood_limits
from idealobserver.stats.resampling import resample_counts

NAMES = ["a", "b", "c"]


def probability(parameters, X, variance, count, total):
    """The model, written out plainly."""
    *w, bias, delta, lapse = parameters
    driven = delta * (total - total.mean(0)) @ w
    variances = {"constant": 1, "count": count**delta, "tied": np.exp(driven), "linear": 1 + driven}
    return lapse / 2 + (1 - lapse) * stats.norm.cdf((bias + X @ w) / np.sqrt(variances[variance]))


def experiment(seed, variance="constant", delta=0.0, lapse=0.0, n=2000):
    rng = np.random.default_rng(seed)
    X, total = rng.normal(size=(2, n, 3)) * [1, 2, 0.5] + [0.3, 0, -1]
    count = rng.integers(1, 6, n).astype(float)
    truth = np.array([1.5, -0.5, 0.8, 0.3, delta, lapse])
    y = rng.random(n) < probability(truth, X, variance, count, total)

    def log_likelihood(parameters):
        p = probability(parameters, X, variance, count, total)
        return np.log(np.where(y, p, 1 - p)).sum()

    return ProbitData(X, y, count=count, total=total), log_likelihood, truth, X


@given(
    st.integers(0, 10**6),
    st.sampled_from(["constant", "count", "tied", "linear"]),
    st.booleans(),
    st.sampled_from([1, 5]),
)
def test_derivatives_match_finite_differences(seed, variance, lapses, batch):
    data, plain, _, _ = experiment(seed, variance, n=200)
    model = ProbitLikelihood(data, variance).with_lapses() if lapses else ProbitLikelihood(data, variance)
    at = np.append(np.random.default_rng(seed).uniform(-0.4, 0.4, 5) * [1, 1, 1, 1, 0.5], 0.07 * lapses)
    value, gradient, information = (part[-1] for part in model.evaluate(np.tile(at, (batch, 1))))
    assert value == pytest.approx(plain(model.external(at)))
    assert gradient == pytest.approx(
        approx_fprime(at, lambda x: model.evaluate(x[None])[0][0], centered=True), abs=1e-4
    )
    assert information == pytest.approx(
        -approx_fprime(at, lambda x: model.evaluate(x[None])[1][0], centered=True), abs=1e-3
    )


def test_plain_probit_equals_statsmodels():
    data, _, _, X = experiment(0)
    fit = fit_candidates(data, NAMES, ["constant"], lapse=0)[0].best
    peer = sm.Probit(data.positive, sm.add_constant(X, prepend=False)).fit(disp=0, tol=1e-12)
    assert fit.estimates[:4] == pytest.approx(peer.params, rel=1e-9)
    assert fit.covariance[:4, :4] == pytest.approx(peer.cov_params(), rel=1e-5)
    assert (fit.log_likelihood, fit.bic) == pytest.approx((peer.llf, peer.bic))


@pytest.mark.parametrize(("variance", "delta"), [("count", 1.2), ("tied", 0.4)])
def test_fit_recovers_the_truth_and_equals_a_general_optimiser(variance, delta):
    data, log_likelihood, truth, _ = experiment(1, variance, delta, lapse=0.06, n=8000)
    fit = fit_candidates(data, NAMES, [variance], lapse="fit")[0].best
    bounds = [(None, None)] * 5 + [(0.001, 0.2)]
    peer = optimize.minimize(lambda x: -log_likelihood(x), truth, bounds=bounds, tol=1e-13)
    assert fit.estimates == pytest.approx(peer.x, abs=1e-3)
    assert fit.covariance == pytest.approx(
        np.linalg.inv(-approx_hess(fit.estimates, log_likelihood)), abs=1e-5
    )
    assert (np.abs(fit.estimates - truth) < 3.5 * np.sqrt(np.diag(fit.covariance))).all()


@pytest.mark.parametrize("index", [0, 5])
def test_limits_are_where_the_profile_likelihood_has_fallen_by_1_92(index):
    data, log_likelihood, _, _ = experiment(2, lapse=0.08, n=6000)
    candidate = fit_candidates(data, NAMES, ["constant"], lapse="fit")[0]
    limits, start = likelihood_limits(candidate), candidate.best.estimates
    for limit in (limits.low[index], limits.high[index]):
        bounds = [(None, None)] * 5 + [(0.001, 0.2)]
        bounds[index] = (limit, limit)
        profile = -optimize.minimize(lambda x: -log_likelihood(x), start, bounds=bounds).fun
        assert candidate.best.log_likelihood - profile == pytest.approx(
            1.92, abs=0.05 if index == 5 else 0.25
        )


def test_batched_resamples_equal_separate_fits():
    data, _, _, X = experiment(3, n=1000)
    fit = fit_candidates(data, NAMES, ["constant"], lapse=0)[0].best
    counts = resample_counts(1000, np.random.default_rng(0), 12)
    optima = maximise(fit.likelihood, fit.parameters[None], fit.free, counts=counts, tolerance=1e-2)
    for times, ours in zip(counts, fit.likelihood.external(optima.parameters), strict=True):
        rows = np.repeat(np.arange(1000), times.astype(int))
        peer = sm.Probit(data.positive[rows], sm.add_constant(X[rows], prepend=False)).fit(disp=0)
        assert (np.abs(ours[:4] - peer.params) < 0.005 * peer.bse).all()


def test_an_absurd_trial_keeps_its_exact_log_likelihood():
    model = ProbitLikelihood(ProbitData(np.array([[1.0], [-1.0]]), np.array([False, False])), "constant")
    value, gradient, _ = model.evaluate(np.array([[60.0, 0, 0, 0]]))
    assert (value[0], gradient[0, 0]) == pytest.approx((stats.norm.logcdf(-60), -60), rel=1e-3)


def test_goodness_of_fit_holds_its_level_and_finds_a_wrong_curve():
    fits = (
        fit_candidates(experiment(seed, n=600)[0], NAMES, ["constant"], lapse=0)[0].best
        for seed in range(300)
    )
    assert 5 <= sum(goodness_of_fit(fit)[2] < 0.05 for fit in fits) <= 26
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1))
    bent = ProbitData(x, x[:, 0] ** 3 + rng.normal(size=2000) > 0)
    assert goodness_of_fit(fit_candidates(bent, ["x"], ["constant"], lapse=0)[0].best)[2] < 1e-4
