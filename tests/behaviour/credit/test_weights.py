import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido


def answered(observer, n=3000, seed=0, **extra):
    rng = np.random.default_rng(seed)
    return ido.simulate(ido.Trials(rng.normal(size=(n, len(observer.weights))), **extra), observer, seed=seed)


@pytest.mark.parametrize(("variance", "delta"), [("constant", 0), ("count", 1), ("tied", 0.5)])
@pytest.mark.parametrize("lapse", [0, 0.08])
def test_auto_finds_the_true_model_and_its_parameters(variance, delta, lapse):
    rng = np.random.default_rng(5)
    observer = ido.LinearObserver([1.5, -0.8, 0], bias=0.3, variance=variance, delta=delta, lapse=lapse)
    trials = answered(
        observer, 20_000, count=rng.integers(3, 12, 20_000), versus=rng.normal(size=(20_000, 3))
    )
    fit = ido.fit_weights(trials)
    assert fit.tables["fit"]["variance"].tolist() == ["constant", "count", "tied"]
    assert (fit.variance, fit.lapse > 0) == (variance, lapse > 0)
    assert (np.abs(fit.weights - observer.weights) < 3.5 * fit.se).all()
    assert (fit.bias, fit.delta) == pytest.approx((0.3, delta), abs=0.15)
    assert fit.lapse == pytest.approx(lapse, abs=0.025)
    # The fit is an observer: its probabilities are the ones whose likelihood was maximised.
    p = fit.probability(trials)
    assert np.log(np.where(trials.response == 1, p, 1 - p)).sum() == pytest.approx(fit.log_likelihood)
    assert ido.simulate(trials, fit).response.mean() == pytest.approx(trials.response.mean(), abs=0.015)


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
@pytest.mark.parametrize("lapse", [0, 0.05])
def test_intervals_cover_even_where_bic_drops_a_real_lapse(lapse):
    observer, covered = ido.LinearObserver([0.9, 0.6, -0.4, 0.2, 0], lapse=lapse), []
    for seed in range(100):
        fit = ido.fit_weights(answered(observer, seed=seed))
        row = fit.tables["fit"].iloc[0]
        weights = (fit.low < observer.weights) & (observer.weights < fit.high)
        covered.append([weights.mean(), row["lapse_low"] <= lapse <= row["lapse_high"]])
    assert (np.mean(covered, axis=0) > 0.91).all()


def test_bootstrap_agrees_with_the_analytic_errors_and_keeps_groups_whole():
    trials = answered(ido.LinearObserver([1, 0.3]), 800)
    table = ido.fit_weights(trials, lapse=0, n_resamples=1000).tables["weights"]
    assert table["bootstrap_se"].to_numpy() == pytest.approx(table["se"], rel=0.15)
    copies = np.tile(np.arange(800), 4)
    repeated = ido.Trials(trials.features[copies], response=trials.response[copies], groups=copies)
    with pytest.warns(ido.PoorFitWarning, match="depart from the fitted curve"):
        fourfold = ido.fit_weights(repeated, lapse=0, n_resamples=1000).tables["weights"]
    widths = [(each["high"] - each["low"]).to_numpy() for each in (fourfold, table)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)
    assert fourfold["bootstrap_se"].to_numpy() == pytest.approx(table["bootstrap_se"], rel=0.05)


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
@given(st.integers(0, 10**6), st.floats(-8, 8), st.floats(-1000, 1000))
def test_units_the_direction_of_time_and_labels_change_nothing(seed, log_scale, offset):
    trials, scale = answered(ido.LinearObserver([0.8, -0.4]), 400, seed), 10**log_scale
    order = np.arange(400)[::-1]
    labels = np.array(["yes", "no"])[trials.response]
    changed = ido.Trials(
        (trials.features[order] + offset) * [scale, 1], response=labels[order], positive="no"
    )
    fit, refit = ido.fit_weights(trials), ido.fit_weights(changed)
    for name in ("weights", "se", "low", "high"):
        assert getattr(refit, name) * [scale, 1] == pytest.approx(getattr(fit, name), rel=1e-3, abs=1e-5)


def unmeasurable_cases():
    rng = np.random.default_rng(0)
    X, coin = rng.normal(size=(400, 2)), rng.random(400) < 0.5
    rare = np.arange(400) < 3
    yield "separation", X, X @ [1, 2] > 0.3
    yield "separation", np.column_stack([X, rare]), coin | rare
    yield "separation", [-2, -1, 0, 0, 1, 2], [0, 0, 0, 1, 1, 1]
    yield "apart from a few lapses", X[:, :1], (X[:, 0] > 0) ^ (np.abs(X[:, 0]) > 2.3)
    yield (
        "collinear features: `x1`, `x2` and `x4`",
        np.column_stack([X, coin, X.sum(1).round(4)]),
        X[:, 0] > X[::-1, 1],
    )
    yield "too few trials", X[:5], [0, 1, 0, 1, 1]
    yield "too few trials", X[:16], coin[:16]
    yield "constant features", np.ones((400, 2)), coin


@pytest.mark.parametrize(("cause", "features", "response"), list(unmeasurable_cases()))
def test_what_cannot_be_measured_is_named_and_left_empty(cause, features, response):
    trials = ido.Trials(features, response=response)
    with pytest.warns(ido.NotMeasurableWarning, match=cause):
        fit = ido.fit_weights(trials)
    assert cause in fit.status
    assert np.isnan([*fit.weights, *fit.se, *fit.low, fit.log_likelihood]).all()
    with pytest.raises(ido.InputError, match="not measured"):
        fit.respond(trials)


@pytest.mark.filterwarnings("ignore:`x1` is mostly")
def test_one_wild_value_is_not_separation():
    trials = answered(ido.LinearObserver([1, 0.5]), 1000)
    features, row = trials.features.copy(), trials.response.argmax()
    features[row, 0] = 1e5
    fit = ido.fit_weights(ido.Trials(features, response=trials.response), lapse=0)
    assert fit.weights == pytest.approx(ido.fit_weights(trials, lapse=0).weights, abs=0.01)


def test_a_constant_feature_does_not_cost_the_others():
    trials = answered(ido.LinearObserver([1, 0.5]), 500)
    with pytest.warns(ido.NotMeasurableWarning, match="`x2`"):
        fit = ido.fit_weights(ido.Trials(np.insert(trials.features, 1, 7, axis=1), response=trials.response))
    assert fit.weights[[0, 2]] == pytest.approx(ido.fit_weights(trials).weights)
    assert fit.tables["weights"]["weight"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"variance": "count"}, "number of samples"),
        ({"variance": "tied"}, "two intervals"),
        ({"variance": "cubic"}, "Choose from"),
        ({"lapse": 0.5}, "0 to 0.2"),
        ({"delta": 1}, "variance='count'"),
        ({"n_resamples": 5}, "n_resamples"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_bad_options_are_named(trials, options, cause):
    with pytest.raises(ido.InputError, match=cause):
        ido.fit_weights(trials, **options)


@pytest.mark.parametrize(("n_trials", "slope"), [(1000, 2.5), (300, 5)])
def test_with_lapses_an_unused_feature_is_not_reliable(n_trials, slope):
    rng = np.random.default_rng(0)
    for _ in range(4):
        X = rng.normal(size=(n_trials, 4))
        said = (slope * X @ [0.7, 0.6, 0.4, 0] + rng.normal(size=n_trials) > 0) ^ (
            rng.random(n_trials) < 0.04
        )
        table = pd.DataFrame(X).add_prefix("x").assign(said=said)
        with warnings.catch_warnings(action="ignore"):
            fit = ido.fit_weights(table, features="x*", response="said", lapse="fit")
        *used, unused = fit.tables["weights"]["p_corrected"]
        assert max(used) < 0.001 < unused
