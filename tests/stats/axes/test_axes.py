import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.stats.axes.models import axis_model


def planted(kinds, seed=0, n_trials=5000, n_features=30):
    """Correlated features, their labels, and the weights that isolate each planted source."""
    rng = np.random.default_rng(seed)
    y, sources = rng.integers(2, size=n_trials), rng.normal(size=(n_trials, n_features))
    for place, kind in enumerate(kinds):
        own = sources[:, place]
        changed = {
            "shift": own + 1,
            "variance": 3 * own,
            "bimodal": 0.95 * rng.choice([-1, 1], n_trials) + 0.312 * own,
        }
        sources[:, place] = np.where(y, changed[kind], own)
    mixing = np.linalg.qr(rng.normal(size=(n_features,) * 2))[0] * rng.uniform(0.5, 2, n_features)
    mixing = mixing @ np.linalg.qr(rng.normal(size=(n_features,) * 2))[0]
    return sources @ mixing.T, y, np.linalg.inv(mixing)[: len(kinds)]


def cosine(first, second):
    return abs(first @ second) / np.linalg.norm(first) / np.linalg.norm(second)


@parametrize_with_checks([ido.InformativeAxes(model=model) for model in ("kernel", "quadratic", "linear")])
def test_it_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize("removal", ["subspace", "pursuit"])
def test_the_linear_model_is_scikit_learns_discriminant(removal):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 900, p=[0.1, 0.2, 0.3, 0.4])
    X = (rng.normal(size=(900, 6)) + rng.normal(size=(4, 6))[y]) @ rng.normal(size=(6, 6))
    axes = ido.InformativeAxes(3, model="linear", removal=removal).fit(X, y)
    theirs = LinearDiscriminantAnalysis().fit(X, y).scalings_.T
    assert list(map(cosine, axes.components_, theirs)) == pytest.approx([1, 1, 1], abs=1e-10)
    with pytest.raises(ido.InputError, match="one fewer"):
        ido.InformativeAxes(4, model="linear").fit(X, y)


def test_equation_9_peaks_at_the_discriminant_and_the_pattern_is_the_shift():
    X, y, _ = planted(["shift"], n_trials=600, n_features=5)
    best = optimize.minimize(lambda weights: -ido.signed_log_ratio(X, y, weights), np.ones(5)).x
    assert cosine(best, LinearDiscriminantAnalysis().fit(X, y).coef_[0]) == pytest.approx(1, abs=1e-7)
    axes, shift = ido.InformativeAxes(model="linear").fit(X, y), X[y == 1].mean(0) - X[y == 0].mean(0)
    assert cosine(axes.patterns_[0], shift) == pytest.approx(1) and axes.components_[0] @ shift > 0


@given(st.integers(0, 1000), st.sampled_from(["kernel", "quadratic", "linear"]))
def test_gradients_match_finite_differences(seed, name):
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=60)
    scores, step, model = rng.normal(classes / 2), 1e-7 * rng.normal(size=60), axis_model(name, classes, 3)
    change = model.objective(scores + step)[0] - model.objective(scores - step)[0]
    assert 2 * model.objective(scores)[1] @ step == pytest.approx(change, rel=1e-4, abs=1e-14)


@pytest.mark.parametrize(
    ("kind", "model", "nats"),
    [
        ("shift", "kernel", 0.111),
        ("variance", "kernel", 0.186),
        ("variance", "quadratic", 0.186),
        ("bimodal", "kernel", 0.13),
    ],
)
def test_a_planted_axis_is_found_with_its_information(kind, model, nats):
    X, y, truth = planted([kind])
    axes = ido.InformativeAxes(model=model).fit(X, y)
    assert cosine(axes.components_[0], truth[0]) > 0.95
    assert axes.information_[0] == pytest.approx(nats, abs=0.025) and axes.pvalues_[0] < 1e-6


@pytest.mark.parametrize("removal", ["subspace", "pursuit"])
def test_two_planted_axes_are_both_found_and_a_third_holds_nothing(removal):
    X, y, truth = planted(["variance", "bimodal"], seed=1)
    axes = ido.InformativeAxes(3, removal=removal).fit(X, y)
    assert min(map(cosine, axes.components_, truth)) > 0.95
    assert axes.information_[2] < 0.005


def test_noise_holds_no_information_when_held_out():
    for seed in range(5):
        X, y, _ = planted([], seed, n_trials=400)
        assert ido.InformativeAxes(2).fit(X, y).information_.max() < 0.015


@pytest.mark.parametrize("removal", ["subspace", "pursuit"])
@pytest.mark.parametrize("discrete", [False, True])
def test_a_later_axis_gets_no_credit_for_an_earlier_ones_information(removal, discrete):
    rng = np.random.default_rng(2)
    X = rng.integers(2, size=(2000, 5)) * 1.0 if discrete else rng.normal(size=(2000, 5))
    axes = ido.InformativeAxes(2, removal=removal).fit(X, (X[:, 0] > 0.5) ^ (rng.random(2000) < 0.1))
    assert axes.information_[1] < 0.01 < 0.25 < axes.information_[0] and axes.pvalues_[1] > 0.01


@pytest.mark.parametrize("fault", ["outlier", "skew"])
def test_wild_values_do_not_hide_an_axis(fault):
    X, y = np.random.default_rng(0).normal(size=(2000, 5)), np.arange(2000) % 2
    X[:, 0] += 2 * y
    X[0, 0] = 1e5 if fault == "outlier" else 0
    X[:, 0] = np.exp(X[:, 0]) if fault == "skew" else X[:, 0]
    axes = ido.InformativeAxes().fit(X, y)
    assert np.corrcoef(axes.transform(X)[:, 0], X[:, 0])[0, 1] > 0.98 and axes.information_[
        0
    ] == pytest.approx(0.337, abs=0.05)


def test_features_that_decide_the_class_keep_their_discriminant(data):
    trials = ido.read_trials(
        data / "rat/trials.csv", features=["s1", "s2", "s_avg", "h", "c"], state="answer"
    )
    for seed in range(3):
        axes = ido.InformativeAxes(random_state=seed).fit(trials.features, trials.state)
        assert np.sort(np.abs(axes.components_[0])) == pytest.approx([0, 0, 0, 0.707, 0.707], abs=0.03)


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(10)
    X, y = rng.normal(size=(40, 25))[groups] + 0.1 * rng.normal(size=(400, 25)), groups % 2
    assert (
        ido.InformativeAxes().fit(X, y, groups).information_[0]
        < 0.05
        < 0.3
        < ido.InformativeAxes().fit(X, y).information_[0]
    )


def test_units_and_redundant_features_change_nothing():
    X, y, _ = planted(["variance"], n_trials=2000, n_features=4)
    changed = np.column_stack([X * [1e-8, 1, 1e6, 1] + [0, 1e4, 0, 0], X.sum(axis=1), np.ones(2000)])
    assert cosine(*(ido.InformativeAxes().fit_transform(each, y)[:, 0] for each in (X, changed))) > 0.999


def test_credit_reports_axes_and_takes_three_responses(simulated, capsys):
    simulated.assign(rating=np.digitize(simulated["a"].abs(), [0.5, 1.2])).to_csv("t.csv", index=False)
    command = "credit t.csv --features a b c --state state --permutations 0 --out out --response"
    with pytest.raises(SystemExit):
        main(f"{command} rating".split())
    assert "`--response-type`" in capsys.readouterr().err
    for response, has_weights in (("choice", True), ("rating", False)):
        main(f"{command} {response} --axes 2".split())
        result = ido.load("out")
        assert ("weights" in result.tables) == has_weights and ido.plot(result, "axes").axes
        first_axis = result.tables["axes"].query("target == 'response' and axis == 1")
        heaviest = first_axis.groupby("subject")["weight"].agg(lambda weights: weights.abs().argmax())
        assert heaviest.tolist() == [0, 0, 0]
