import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from idealobserver.model.families import Logistic, Probit, Weibull
from idealobserver.model.fitting import SEPARATION, fit_model
from idealobserver.model.goodness import goodness_of_fit
from idealobserver.model.intervals import likelihood_intervals
from idealobserver.model.lapses import Lapse
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.profile import Profile
from idealobserver.model.responses.measurements import LogSigma, Normal
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Columns, Features
from idealobserver.model.variances import TIED, CountVariance
from idealobserver.stats.resampling import resample_counts

ORDER = ["features", "bias", "delta", "lapse"]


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

    terms = [Features(X), Bias()]
    if variance != "constant":
        terms.append(CountVariance(np.log(count)) if variance == "count" else TIED[variance](total))
    return Model(Probit(y), terms), log_likelihood, truth, X


def in_order(model, parameters):
    """The weights, b, δ and λ, as `probability` takes them."""
    return np.concatenate([parameters[model.block(name)] if name in model.terms else [0] for name in ORDER])


def check_derivatives(model, at, batch=1):
    _, gradient, information = (part[-1] for part in model.evaluate(np.tile(at, (batch, 1))))
    slopes = approx_fprime(at, lambda x: model.evaluate(x[None]).value[0], centered=True)
    curvatures = -approx_fprime(at, lambda x: model.evaluate(x[None]).gradient[0], centered=True)
    assert gradient == pytest.approx(slopes, abs=1e-4)
    assert information == pytest.approx(curvatures, abs=1e-3)
    rows = slice(0, model.n_rows)
    scores = model.per_trial(model.log_probability(at[None], rows).slopes, rows)
    assert scores.sum(axis=1) == pytest.approx(gradient)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["constant", "count", "tied", "linear"]),
    st.booleans(),
    st.sampled_from([1, 5]),
)
def test_derivatives_match_finite_differences(seed, variance, lapses, batch):
    model, plain, _, _ = experiment(seed, variance, n=200)
    model = model.with_terms(Lapse()) if lapses else model
    at = np.random.default_rng(seed).uniform(-0.3, 0.3, len(model.free))
    if variance != "constant":
        at[model.index("delta")] /= 2
    if lapses:
        at[model.index("lapse")] = 0.07
    assert model.evaluate(at[None]).value[0] == pytest.approx(plain(in_order(model, model.in_user_units(at))))
    check_derivatives(model, at, batch)


@given(st.integers(0, 10**6), st.sampled_from([Probit, Logistic, Weibull, Normal]), st.booleans())
def test_every_family_takes_lapses_and_variances(seed, family, lapses):
    rng = np.random.default_rng(seed)
    responses = rng.normal(size=100)
    terms = [Features(rng.normal(size=(100, 2))), Bias(), CountVariance(rng.random(100))]
    if family is Normal:
        terms.append(LogSigma())
    if lapses:
        terms.append(Lapse(guesses=rng.random(100)))
    model = Model(family(responses if family is Normal else responses > 0), terms)
    at = model.start + rng.uniform(0.05, 0.2, len(model.free))
    check_derivatives(model, at)


def test_terms_are_found_by_name_in_whatever_order_they_are_given():
    model, _, _, X = experiment(0, "count", 0.5)
    terms = [*model.terms.values(), Lapse(0.02), Columns(X[:, :2] ** 2, name="squares")]
    first, second = (fit_model(Model(model.family, each)) for each in (terms, terms[::-1]))
    for name in first.model.terms:
        assert first.estimates[first.model.block(name)] == pytest.approx(
            second.estimates[second.model.block(name)]
        )
    assert (first.estimate("lapse"), first.n_parameters) == (0.02, 7)


def test_plain_probit_equals_statsmodels():
    model, _, _, X = experiment(0)
    fit = fit_model(model)
    peer = sm.Probit(model.family.positive, sm.add_constant(X, prepend=False)).fit(disp=0, tol=1e-12)
    assert fit.estimates == pytest.approx(peer.params, rel=1e-9)
    assert fit.covariance == pytest.approx(peer.cov_params(), rel=1e-5)
    assert (fit.log_likelihood, fit.bic) == pytest.approx((peer.llf, peer.bic))


def test_continuous_responses_equal_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal(5, 3, size=(300, 2))
    y = X @ [1, -2] + rng.normal(size=300)
    fit = fit_model(Model(Normal(y), [Features(X), Bias(), LogSigma()]))
    peer = sm.OLS(y, sm.add_constant(X, prepend=False)).fit()
    assert fit.estimates[:3] == pytest.approx(peer.params)
    assert fit.log_likelihood == pytest.approx(peer.llf)


@pytest.mark.parametrize(("variance", "delta"), [("count", 1.2), ("tied", 0.4)])
def test_fit_recovers_the_truth_and_equals_a_general_optimiser(variance, delta):
    model, log_likelihood, truth, _ = experiment(1, variance, delta, lapse=0.06, n=8000)
    fit = with_lapses(fit_model(model), "fit").best
    bounds = [(None, None)] * 5 + [(0.001, 0.2)]
    peer = optimize.minimize(lambda x: -log_likelihood(x), truth, bounds=bounds, tol=1e-13)
    assert fit.estimates == pytest.approx(peer.x, abs=1e-3)
    assert fit.covariance == pytest.approx(
        np.linalg.inv(-approx_hess(fit.estimates, log_likelihood)), abs=1e-5
    )
    assert (np.abs(fit.estimates - truth) < 3.5 * np.sqrt(np.diag(fit.covariance))).all()


@pytest.mark.parametrize(("lapse", "kept"), [(0.0, False), (0.08, True)])
def test_lapses_are_kept_where_they_pay_their_price(lapse, kept):
    fit = fit_model(experiment(4, lapse=lapse)[0])
    assert (with_lapses(fit, "auto").best is not fit) == kept
    assert with_lapses(fit, "auto", price=1e6).best is fit
    assert with_lapses(fit, 0.05).best.estimate("lapse") == 0.05


@pytest.mark.parametrize(("name", "index"), [("features", 0), ("lapse", 5)])
def test_limits_are_where_the_profile_likelihood_has_fallen_by_1_92(name, index):
    model, log_likelihood, _, _ = experiment(2, lapse=0.08, n=6000)
    candidate = with_lapses(fit_model(model), "fit")
    start = in_order(candidate.best.model, candidate.best.estimates)
    for limit in likelihood_intervals(candidate).limits[name][:, 0]:
        bounds = [(None, None)] * 5 + [(0.001, 0.2)]
        bounds[index] = (limit, limit)
        profile = -optimize.minimize(lambda x: -log_likelihood(x), start, bounds=bounds).fun
        fall = candidate.best.log_likelihood - profile
        assert fall == pytest.approx(1.92, abs=0.02 if name == "lapse" else 0.25)


def test_the_profile_of_one_proportion_has_its_closed_form():
    fit = fit_model(Model(Probit(np.array([True, False])), [Bias()], frequencies=np.array([3.0, 27.0])))
    limits = Profile(fit.model, fit.parameters, fit.model.free).limits([0], precision=0.02)
    falls = fit.log_likelihood - 3 * stats.norm.logcdf(limits) - 27 * stats.norm.logsf(limits)
    assert falls == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, abs=1e-4)


def test_batched_resamples_equal_separate_fits():
    model, _, _, X = experiment(3, n=1000)
    fit = fit_model(model)
    counts = resample_counts(1000, np.random.default_rng(0), 12)
    optima = maximise(model, fit.parameters[None], model.free, counts=counts, tolerance=1e-2)
    for times, ours in zip(counts, model.in_user_units(optima.parameters), strict=True):
        rows = np.repeat(np.arange(1000), times.astype(int))
        peer = sm.Probit(model.family.positive[rows], sm.add_constant(X[rows], prepend=False)).fit(disp=0)
        assert (np.abs(ours - peer.params) < 0.005 * peer.bse).all()


def test_an_absurd_trial_keeps_its_exact_log_likelihood():
    model = Model(Probit(np.array([False, False])), [Features(np.array([1.0, -1.0]))])
    value, gradient, _ = model.evaluate(np.array([[60.0]]))
    assert (value[0], gradient[0, 0]) == pytest.approx((stats.norm.logcdf(-60), -60), rel=1e-3)


def test_separation_is_a_status():
    x = np.linspace(-1, 1, 50)
    assert fit_model(Model(Probit(x > 0), [Features(x), Bias()])).failed_by(SEPARATION)


def test_goodness_of_fit_holds_its_level_and_finds_a_wrong_curve():
    fits = (fit_model(experiment(seed, n=600)[0]) for seed in range(300))
    assert 5 <= sum(goodness_of_fit(fit).p < 0.05 for fit in fits) <= 26
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    bent = Model(Probit(x**3 + rng.normal(size=2000) > 0), [Features(x), Bias()])
    assert goodness_of_fit(fit_model(bent)).p < 1e-4
