"""Random walks against dense algebra, exact integrals and simulated observers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.drift import MOST_WALKS, random_walk
from idealobserver.model.drift_posterior import Information, Links, Posterior
from idealobserver.model.families import Logistic, Probit, Weibull
from idealobserver.model.fitting import fit_model
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Features, Penalty, Term
from idealobserver.model.variances import CountVariance

BOTH = ["features", "bias"]


def probit(positive, *terms, **options):
    return fit_model(Model(Probit(positive), [*terms, Bias()], **options))


def errors(walk, truth):
    """Each trial's error in each walk, in standard errors."""
    se = np.sqrt(np.einsum("tkk->tk", walk.covariances))
    return (walk.means[walk.stretch] - truth) / se[walk.stretch]


def changing(n_trials, seed=0):
    """One feature, whose weight rises while the bias swings."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, n_trials)
    truth = np.column_stack([0.5 + time, 0.6 * np.sin(9 * time)])
    x = rng.normal(size=n_trials)
    return rng, x, truth, truth[:, 0] * x + truth[:, 1]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 13), st.integers(1, 4), st.integers(0, 3))
def test_the_banded_posterior_is_the_dense_one(n_stretches, k, m):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(n_stretches, k + m, 9))
    products = columns @ columns.mT
    information = Information(products[:, :k, :k], products[:, :k, k:], products[:, k:, k:].sum(axis=0))
    variances = rng.uniform(0.01, 1, (n_stretches - 1, k))
    n_walking = n_stretches * k
    kept = rng.uniform(0.5, 1, variances.shape)
    shape = (variances.size, n_walking + m)
    moves = np.eye(*shape, k) - kept.reshape(-1, 1) * np.eye(*shape)
    between = information.between.reshape(n_walking, m)
    precision = np.block([[block_diag(*information.walks), between], [between.T, information.steady]])
    precision += moves.T @ (moves / variances.reshape(-1, 1))
    covariance = np.linalg.inv(precision)

    posterior = Posterior(information, Links(kept, variances))
    assert posterior.log_determinant == pytest.approx(np.linalg.slogdet(precision)[1])
    assert np.allclose(posterior.solve(np.eye(len(precision))), covariance)
    assert np.allclose(posterior.move_variances().ravel(), np.diag(moves @ covariance @ moves.T))
    loadings = posterior.walks(posterior.loadings)
    own = np.einsum("titj->tij", covariance[:n_walking, :n_walking].reshape(n_stretches, k, n_stretches, k))
    assert np.allclose(posterior.covariances + loadings @ loadings.mT, own)


def test_the_step_and_the_statistic_are_those_of_a_filter_on_a_grid():
    rng = np.random.default_rng(1)
    positive = np.cumsum(rng.normal(0, 0.02, 1500)) + rng.normal(size=1500) > 0
    walk = random_walk(probit(positive), ["bias"])
    signs = 2.0 * positive - 1
    last = np.append(0, signs[:-1])
    grid = np.linspace(-3, 3, 241)

    def log_evidence(step, last_weights=(0,)):
        means = grid[:, None] + last[:, None, None] * last_weights  # (trial, bias, weight)
        likelihoods = ndtr(signs[:, None, None] * means).reshape(150, 10, len(grid), -1).prod(axis=1)
        move = np.exp(-0.5 * (grid - grid[:, None]) ** 2 / (10 * step**2))
        move /= move[120].sum()
        belief = 1
        for likelihood in likelihoods:
            belief = 500 * move @ (belief * likelihood)  # the factor keeps it from underflowing
        return np.log(belief.sum())

    step = walk.steps.item()
    assert log_evidence(step) > max(log_evidence(step / 1.15), log_evidence(step * 1.15))
    weights = np.linspace(-0.15, 0.35, 13)
    gain = log_evidence(step, weights) - log_evidence(1e-9, weights)
    assert walk.statistic == pytest.approx(2 * gain, abs=1)


@pytest.mark.parametrize(
    ("family", "curve"), [(Probit, ndtr), (Logistic, expit), (Weibull, lambda z: -np.expm1(-np.exp(z)))]
)
def test_every_family_recovers_paths_through_lapses_and_an_offset(family, curve):
    rng, x, truth, mean = changing(12_000)
    offset = rng.normal(size=len(x))
    positive = rng.random(len(x)) < 0.04 + 0.92 * curve(mean + offset)
    fit = fit_model(Model(family(positive), [Features(x), Bias(), Lapse(0.08)], offset=offset))
    walk = random_walk(fit, BOTH)
    assert walk.names == ("features", "bias")
    assert walk.p < 1e-6
    assert np.abs(walk.means[walk.stretch] - truth).mean() < 0.1
    assert (np.abs(errors(walk, truth)) < 1.96).mean() > 0.88


def test_paths_are_in_the_users_units_under_a_variance():
    rng, x, truth, mean = changing(12_000)
    count = rng.integers(2, 9, len(x))
    positive = mean + rng.normal(size=len(x)) * count**0.25 > 0
    variance = CountVariance(np.log(count)).held_at(0.5)
    plain = random_walk(probit(positive, Features(x), variance), BOTH)
    assert (np.abs(errors(plain, truth)) < 1.96).mean() > 0.88

    moved = random_walk(probit(positive, Features(1000 * (x + 50)), variance), BOTH)
    back = np.array([[1000, 0], [50_000, 1]])
    assert np.allclose(moved.means @ back.T, plain.means, atol=1e-5)
    assert np.allclose(back @ moved.covariances @ back.T, plain.covariances, atol=1e-6)
    assert moved.statistic == pytest.approx(plain.statistic)


class Shrunk(Term):
    name = "shrunk"
    standardised = False

    def penalty(self, values):
        return Penalty(250 * values**2, 500 * values, np.array(500.0))


@pytest.mark.parametrize("walking", [["bias"], ["bias", "shrunk", "fixed", "absent"]])
def test_a_steady_observer_keeps_the_steady_fit_with_its_penalty_and_fixed_terms(walking):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(2000, 3))
    positive = x.sum(axis=1) + rng.normal(size=2000) > 0
    fit = probit(positive, Features(x[:, 0]), Shrunk(x[:, 1]), Term(x[:, 2], name="fixed").held_at(1))
    walk = random_walk(fit, walking)
    assert walk.names == tuple(walking[:2])
    assert walk.p > 0.3
    assert walk.means.mean(axis=0) == pytest.approx([fit.estimate(name) for name in walk.names], abs=0.01)
    estimate, covariance = walk.steady("features")
    assert estimate == pytest.approx(fit.estimate("features"), abs=0.01)
    assert covariance == pytest.approx(fit.covariance[0, 0], rel=0.1)


@pytest.mark.parametrize("weight", [0, 0.6])
def test_a_wandering_bias_is_not_taken_for_history(weight):
    rng = np.random.default_rng(4)
    x = rng.normal(size=10_000)
    signs = x + np.sin(np.arange(10_000) / 100) + rng.normal(size=10_000)
    last = 0
    for trial, evidence in enumerate(signs):
        last = signs[trial] = np.sign(evidence + weight * last)
    fit = probit(signs > 0, Features(x), Term(np.append(0, signs[:-1]), name="history"))
    estimate, covariance = random_walk(fit, ["bias"], returning=True).steady("history")
    assert fit.estimate("history") > weight + 0.1
    assert abs(estimate - weight) < 2.5 * np.sqrt(covariance)


def test_a_bias_that_returns_to_its_level_is_not_taken_for_history_either():
    rng = np.random.default_rng(0)
    bias = lfilter([0.2], [1, -0.94], rng.normal(size=30_000))
    signs = np.sign(bias + rng.normal(size=30_000))
    fit = probit(signs > 0, Term(np.append(0, signs[:-1]), name="history"))
    assert random_walk(fit, ["bias"]).steady("history")[0] > 0.035
    walk = random_walk(fit, ["bias"], returning=True)
    estimate, covariance = walk.steady("history")
    assert abs(estimate) < 0.025
    assert np.square(walk.influence("history")).sum() == pytest.approx(covariance.item(), rel=0.15)


def test_an_observer_who_repeats_responses_does_not_seem_to_drift():
    rng = np.random.default_rng(7)
    p = [random_walk(probit(np.cumsum(rng.random(1000) < 0.2) % 2 == 1), ["bias"]).p for _ in range(20)]
    assert np.mean(np.less(p, 0.05)) <= 0.1


def test_blocks_take_a_step_of_their_own_unless_they_are_interleaved():
    rng = np.random.default_rng(5)
    blocks = np.arange(12_000) // 203
    bias = np.cumsum(rng.normal(0, 0.2, 60))[blocks]
    x = rng.normal(size=12_000)
    fit = probit(x + bias + rng.normal(size=12_000) > 0, Features(x))
    walk = random_walk(fit, ["bias"], blocks=blocks % 3)
    assert walk.df == 2
    assert walk.steps[0] < 0.005
    assert walk.steps[1] == pytest.approx(0.2, abs=0.05)
    assert np.diff(walk.stretch)[np.diff(blocks) > 0].all()
    assert random_walk(fit, ["bias"], blocks=rng.integers(2, size=12_000)).df == 1


def test_what_cannot_be_fitted_has_a_cause():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(1000, MOST_WALKS))
    positive = rng.random(1000) < 0.5
    for fit, walking, cause in [
        (probit(positive, Features(x)), BOTH, "too many weights"),
        (probit(positive[:12]), BOTH, "too few trials"),
        (probit(np.sort(positive)), BOTH, "not in order of time"),
        (probit(positive), ["features"], "nothing to drift"),
        (probit(x[:, 0] > 0, Features(x[:, 0])), BOTH, "separation"),
    ]:
        with pytest.raises(NotMeasurableError, match=cause):
            random_walk(fit, walking)
