"""The efficiencies of ratings, choices among several, measurements and angles."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

N = 4000
SIGNALS = np.array([1.2, 0.6])
CRITERIA = [-1.5, -0.7, 0, 0.7, 1.5]


def analysed(features, state, response, *, level=None, **options):
    trials = ido.Trials(features, state=state, response=response, level=level)
    return ido.credit(trials, n_permutations=0, n_resamples=0, **options)


def check(result, ideal, **truths):
    rows = result.tables["efficiency"].set_index("measure")
    for name, truth in truths.items():
        assert rows["efficiency"][name] == pytest.approx(truth, abs=0.06), name
    assert result.tables["weights"]["ideal_relative"].tolist() == pytest.approx(
        ideal / np.linalg.norm(ideal), abs=0.05
    )


@pytest.mark.parametrize(("sign", "levels"), [(1, False), (-1, False), (1, True)])
def test_ratings(sign, levels):
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=N)
    level = rng.choice([0.5, 1.5], N) if levels else np.ones(N)
    features = np.outer((state - 0.5) * level, SIGNALS) + rng.normal(size=(N, 2))
    rating = sign * np.digitize(features[:, 0] + rng.normal(size=N), CRITERIA)
    result = analysed(features, state, rating, level=level if levels else None, response_type="ordinal")
    check(result, sign * SIGNALS, d_prime=0.4, weights=0.8)
    assert len(result.tables["detection"]) == 1 + levels
    assert ("level_check" in result.tables) == levels


def test_an_ideal_rater_of_features_that_are_not_gaussian():
    rng = np.random.default_rng(1)
    state = rng.integers(2, size=N)
    features = (state[:, None] - 0.5) * 1.5 + rng.logistic(size=(N, 2))
    rating = np.digitize(features.sum(axis=1) + 0.2 * rng.normal(size=N), np.multiply(CRITERIA, 2))
    check(
        analysed(features, state, rating, response_type="ordinal", lapse=0), np.ones(2), d_prime=1, weights=1
    )


@pytest.mark.parametrize(("weights", "share"), [(SIGNALS, 1), ([1.2, 0], 0.8)])
def test_a_choice_among_four(weights, share):
    rng = np.random.default_rng(2)
    state = rng.integers(4, size=N)
    features = np.eye(4)[state][:, :, None] * SIGNALS + rng.normal(size=(N, 4, 2))
    choice = (10 * features @ weights + rng.gumbel(size=(N, 4))).argmax(axis=1)
    names = [f"{feature}_{place}" for place in range(4) for feature in "ab"]
    table = pd.DataFrame(features.reshape(N, -1), columns=names).assign(state=state, choice=choice)
    result = ido.credit(
        table, features=["a_{}", "b_{}"], state="state", response="choice", n_permutations=0, n_resamples=0
    )
    check(result, SIGNALS, d_prime=share, weights=share)
    assert result.tables["efficiency"]["observer"][0] == pytest.approx(np.sqrt(1.8 * share), abs=0.07)


def test_weights_for_each_class():
    rng = np.random.default_rng(3)
    means = np.array([[-1.0, 0, 1], [0.5, -1, 0.5]])
    state = rng.integers(3, size=N)
    features = means.T[state] + rng.normal(size=(N, 2))
    choice = (features[:, :1] * means[0] + rng.gumbel(size=(N, 3))).argmax(axis=1)
    check(analysed(features, state, choice, response_type="nominal"), means.ravel(), weights=2 / 3.5)


@pytest.mark.parametrize(
    ("weights", "noise", "truths"), [([0.5, 0.5], 2, (3.2 / 9, 0.64)), ([0.8, 0.2], 0.1, (1, 1))]
)
@pytest.mark.parametrize("period", [None, 180])
def test_measurements_and_angles_with_lapses(weights, noise, truths, period):
    rng = np.random.default_rng(4)
    state = rng.uniform(0, 180, N)
    features = state[:, None] + rng.normal(size=(N, 2)) * [2, 4]
    response = features @ weights + noise * rng.normal(size=N)
    response = np.where(rng.random(N) < 0.05, rng.uniform(0, 1800, N), response)
    if period:
        features %= period
    result = analysed(
        features, state, response, response_type=None if period else "continuous", period=period
    )
    check(result, np.array([4, 1]), d_prime=truths[0], weights=truths[1])
    assert result.tables["efficiency"]["status"][2].startswith("not defined")
    assert result.tables["information"]["added_nats"].isna().all() == bool(period)


@pytest.mark.parametrize("response_type", ["ordinal", "nominal", "continuous", "circular"])
@pytest.mark.parametrize("fault", ["noiseless", "unrelated", "words", "one state", "few"])
@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_what_cannot_be_measured_has_a_status(response_type, fault):
    rng = np.random.default_rng(5)
    n = 12 if fault == "few" else 300
    state = rng.integers(2 if response_type == "ordinal" else 3, size=n)
    features = rng.normal(size=(n, 2))
    if fault == "noiseless":
        features[:, 0] = state
    response = np.digitize(features.sum(axis=1) + rng.normal(size=n), [0, 1])
    if response_type in ("continuous", "circular"):
        response = response + rng.normal(size=n)
    state = {
        "words": rng.choice(list("abc"), n),
        "one state": np.ones(n),
        "unrelated": rng.integers(90, size=n) * 4,
    }.get(fault, state)
    period = 360 if response_type == "circular" else None
    if period and fault == "one state":  # which is no fault in angles
        return
    rows = analysed(features, state, response, response_type=response_type, period=period).tables[
        "efficiency"
    ]
    assert rows["efficiency"][:2].isna().all()
    assert (rows["status"][:2] != "ok").all()
