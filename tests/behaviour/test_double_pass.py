import numpy as np
import pytest
from scipy import optimize, stats

import idealobserver as ido
from idealobserver.behaviour.double_pass import _PassLikelihood, double_pass, repeats
from idealobserver.core.status import OK

QUICK = {"n_permutations": 0}


def two_passes(n_same, n_different):
    """An unbiased observer, who gave so many stimuli the same response twice."""
    first = np.arange(n_same + n_different) % 2 == 0
    second = first ^ (np.arange(len(first)) >= n_same)
    stimuli = np.tile(np.arange(len(first)), 2)
    return double_pass(stimuli, np.ones_like(stimuli), np.append(first, second), np.zeros_like(stimuli))


def noise_at(agreement):
    """Such an observer's passes disagree on arccos(ρ)/π of the stimuli, and ρ = 1/(1 + noise²)."""
    return np.sqrt(1 / np.cos(np.pi * (1 - agreement)) - 1)


def binomial_end(n_same, n_different, bracket):
    """An end of the likelihood-ratio interval of the agreement."""
    n = n_same + n_different
    level = stats.binom.logpmf(n_same, n, n_same / n) - stats.chi2.ppf(0.95, 1) / 2
    return optimize.brentq(lambda agreement: stats.binom.logpmf(n_same, n, agreement) - level, *bracket)


@pytest.mark.parametrize(
    ("n_same", "n_different"), [(16, 4), (60, 40), (58, 38), (122, 92), (190, 10), (5200, 4800)]
)
def test_an_unbiased_observer_has_the_binomial_estimate_and_interval(n_same, n_different):
    found = two_passes(n_same, n_different)
    agreement = n_same / (n_same + n_different)
    most = binomial_end(n_same, n_different, (agreement, 1 - 1e-9))
    least = binomial_end(n_same, n_different, (0.5, agreement))
    assert found.status == OK and found.agreement == pytest.approx(agreement)
    assert found.noise == pytest.approx(noise_at(np.array([agreement, most, least])), rel=1e-3)


def test_perfect_agreement_is_no_noise():
    noise = two_passes(20, 0).noise
    assert noise.value == noise.low == 0
    assert 0.1 < noise.high < 0.3


def test_agreement_at_chance_gives_only_the_lower_end():
    found = two_passes(50, 50)
    assert found.status.cause == "agreement at chance"
    assert np.isnan([found.noise.value, found.noise.high]).all()
    assert found.noise.low == pytest.approx(noise_at(binomial_end(50, 50, (0.5, 0.9))), rel=1e-3)


def test_a_few_repeats_are_not_fitted():
    assert two_passes(10, 8).status.cause == "too few repeats"


@pytest.mark.parametrize("angle", [0.03, 0.4, 1.0, 1.55])
def test_derivatives_match_finite_differences(angle):
    rng = np.random.default_rng(0)
    likelihood = _PassLikelihood(np.arange(90) % 30, rng.choice([-0.7, 0.2], 90), rng.choice([-1, 1], 90))
    step = 1e-6
    value, gradient, information = likelihood.evaluate(angle + step * np.array([[-1], [0], [1]]))
    assert gradient[1, 0] == pytest.approx((value[2] - value[0]) / (2 * step), rel=1e-5)
    assert information[1, 0, 0] == pytest.approx((gradient[0, 0] - gradient[2, 0]) / (2 * step), rel=1e-5)


def test_swapped_intervals_are_one_stimulus_with_the_other_sign():
    a, b, c = np.random.default_rng(0).normal(size=(3, 5))
    found = repeats([np.array([a, b, a, a]), np.array([b, a, c, b])])
    assert found.stimuli.tolist() == [0, 0, 1, 0]
    assert found.signs.tolist() == [1, -1, 1, 1]


def test_double_pass_is_the_tetrachoric_correlation_and_credit_has_it():
    trials = ido.simulate(
        ido.PixelNoise(np.zeros(5), n_passes=2),
        ido.TemplateObserver(np.ones(5), internal_noise=0.8, bias=0.5),
        n_trials=6000,
    )
    trials.state = None
    row = ido.credit(trials, n_permutations=0, n_resamples=0).tables["internal_noise"].iloc[0]
    shared, cut = 1 / (1 + row["internal_noise"] ** 2), stats.norm.ppf(trials.response.mean())
    both = stats.multivariate_normal(cov=[[1, shared], [shared, 1]]).cdf([cut, cut])
    assert both == pytest.approx((trials.response[:3000] & trials.response[3000:]).mean(), abs=1e-4)
    assert row["low"] < 0.8 < row["high"] and row["n_repeated"] == 3000
    guessing = (
        ido.template(trials.with_response(np.random.default_rng(1).integers(2, size=6000)), **QUICK)
        .tables["internal_noise"]
        .iloc[0]
    )
    assert (
        np.isnan(guessing["internal_noise"])
        and guessing["low"] > 2
        and guessing["status"].startswith("agreement at chance")
    )


def test_double_pass_allows_for_swapped_intervals_and_for_a_criterion_that_moves():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 2000, 50))
    features, versus, session = (
        np.vstack([second, first]),
        np.vstack([first, second]),
        np.repeat([0, 1], 2000),
    )
    said = (features - versus)[:, 0] / np.sqrt(2) + rng.normal(size=4000) + 1.5 * session - 0.3 > 0
    result = ido.template(
        ido.Trials(features, versus=versus, response=said, table={"session": session}),
        block="session",
        scales=[0],
        **QUICK,
    )
    row = result.tables["internal_noise"].iloc[0]
    assert row["low"] < 1 < row["high"] < 1.3 and row["n_repeated"] == 2000


def test_drifting_noise_widens_the_interval():
    rng = np.random.default_rng(0)
    stimuli = np.arange(4000) % 2000
    internal = np.geomspace(0.1, 6, 2000)[stimuli] * rng.normal(size=4000)
    positive = rng.normal(size=2000)[stimuli] + internal > 0
    ones = np.ones(4000, dtype=int)
    in_time, mixed = (
        double_pass(stimuli[rows], ones, positive[rows], 0 * ones).noise
        for rows in (np.arange(4000), rng.permutation(4000))
    )
    assert in_time.value == pytest.approx(mixed.value)
    assert in_time.high - in_time.low > 2 * (mixed.high - mixed.low)
