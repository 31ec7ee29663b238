import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import idealobserver as ido

QUICK = {"n_permutations": 0, "n_resamples": 0}


def efficiencies(trials):
    return ido.credit(trials, **QUICK).tables["efficiency"].set_index("measure")


def without_ideal(trials):
    return ido.Trials(trials.features, state=trials.state, response=trials.response)


@pytest.mark.parametrize("known", [True, False])
def test_efficiencies_match_their_closed_forms(known):
    covariance = np.array([[1, 0.5], [0.5, 2.0]])
    shift, weights = np.array([2.0, 1.0]), np.array([1.0, 0.5])  # the ideal's d′ is 2, from the first alone
    trials = ido.simulate(
        ido.cues.GaussianTask(shift, covariance=covariance), ido.LinearObserver(weights), n_trials=100_000
    )
    result = ido.credit(trials if known else without_ideal(trials), **QUICK)
    signal, noise = weights @ shift, weights @ covariance @ weights
    correct = stats.norm.cdf(signal / np.sqrt(noise + 1) / 2)
    truth = [
        signal**2 / (noise + 1) / 4,
        signal**2 / noise / 4,
        (np.log(2) - stats.bernoulli(correct).entropy()) / 0.336831,
    ]
    assert result.tables["efficiency"]["efficiency"].to_numpy() == pytest.approx(truth, abs=0.015)
    assert result.tables["weights"]["ideal_relative"].to_numpy() == pytest.approx([1, 0], abs=0.01)
    assert ("ensemble" in result.tables["weights"]["ideal_source"][0]) == known


def test_an_ideal_that_never_errs_is_measured_only_if_gaussian():
    task = ido.cues.GaussianTask([8.0, 6.0])
    trials = without_ideal(ido.simulate(task, ido.LinearObserver([0.1, 0.1]), n_trials=4000))
    row = efficiencies(trials).loc["d_prime"]
    assert row["low"] < 1.4**2 / 1.02 / 100 < row["high"]
    assert "Gaussian" in row["reference"]

    features = np.random.default_rng(0).normal(size=(4000, 2))
    decided = ido.simulate(ido.Trials(features, state=(features[:, 0] > 0) * 1), ido.LinearObserver([1, 0.3]))
    decided.features[:, 0] += decided.state - 0.5
    with pytest.warns(ido.IdealObserverWarning) as caught:
        table = efficiencies(decided)
    assert any("decide the state" in str(warning.message) for warning in caught)
    assert table["efficiency"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("shift", "weights", "cause"), [([0, 0], [1, 1], "uninformative"), ([1, 1], [-1, -1], "reversed")]
)
def test_meaningless_efficiencies_are_left_empty(shift, weights, cause):
    trials = without_ideal(
        ido.simulate(ido.cues.GaussianTask(shift), ido.LinearObserver(weights), n_trials=1000)
    )
    with pytest.warns(ido.NotMeasurableWarning, match=cause):
        table = efficiencies(trials).loc[["d_prime", "weights"]]
    assert table[["efficiency", "low", "high"]].isna().all(axis=None)


def test_information_tells_offered_from_used(trials):
    """`a` is informative and used, `b` only informative, and `c` only used."""
    table = ido.credit(trials, participant="none", n_permutations=199, n_resamples=0).tables["information"]
    found = table[table["p_corrected"] < 0.05].groupby("target")["feature"].agg("".join)
    assert (found["state"], found["response_within_state"]) == ("ab", "ac")
    added = table.set_index(["target", "feature"])["added_nats"]
    assert abs(added["response", "b"]) < 0.005 < 0.04 < added["state", "b"]


def test_many_states_keep_their_information_and_its_efficiency():
    rng = np.random.default_rng(0)
    state = rng.integers(-1, 2, 3000)
    trials = ido.simulate(
        ido.Trials(rng.normal(size=(3000, 2)) + state[:, None], state=state), ido.LinearObserver([1, 1])
    )
    with pytest.warns(ido.NotMeasurableWarning, match="more than two states"):
        table = efficiencies(trials)
    assert table["efficiency"].notna().tolist() == [False, False, True]
    many = ido.information(
        trials.with_response(np.digitize(trials.features[:, 0], [-1, 0, 1])), n_permutations=0
    )
    assert many.tables["information"].query("target == 'response'")["information_nats"].iloc[0] > 1.3


def test_a_group_equals_its_own_analysis_and_workers_change_nothing(trials, result, simulated):
    options = {"n_permutations": 99, "n_resamples": 100}
    parallel = ido.credit(trials, by="subject", jobs=2, **options)
    one = ido.read_trials(
        simulated[simulated["subject"] == "1"], features=["a", "b", "c"], state="state", response="choice"
    )
    alone = ido.credit(one, jobs=2, **options)
    assert result.tables["fit"]["subject"].tolist() == ["01", "1", "None"]
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(parallel.tables[name], table, check_exact=True)
        if name in ("weights", "information", "efficiency"):
            part = table[table["subject"] == "1"].drop(columns="subject").reset_index(drop=True)
            pd.testing.assert_frame_equal(alone.tables[name], part)


def test_workers_change_nothing_within_one_analysis(trials):
    serial, parallel = (
        ido.credit(trials, participant="none", n_permutations=300, n_resamples=300, jobs=jobs)
        for jobs in (1, 2)
    )
    for name, table in serial.tables.items():
        pd.testing.assert_frame_equal(parallel.tables[name], table, check_exact=True)


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_failed_groups_stop_no_other_and_drops_are_counted(simulated):
    table = simulated.astype({"choice": object})
    table.loc[:2, "subject"], table.loc[3:6, "subject"], table.loc[7, "subject"] = "brief", "silent", None
    table.loc[[3, 4, 5, 6, 400], "choice"] = None
    trials = ido.read_trials(table, features=["a", "b", "c"], state="state", response="choice")
    tables = ido.credit(trials, by="subject", **QUICK).tables
    fit = tables["fit"].set_index("subject")
    assert fit["n_trials"].to_dict() == {"01": 292, "1": 299, "brief": 3, "None": 300, "silent": 0}
    assert fit["status"].str.startswith("too few").to_dict() == {
        name: name in ("brief", "silent") for name in fit.index
    }
    assert fit.loc["silent", "n_dropped"] == 4
    assert tables["dropped"]["n_trials"].sum() + fit["n_trials"].sum() == 900
    counted = tables["group"].groupby("quantity")["n_groups"].max()
    assert (counted["weight"], counted["relative"]) == (4, 3)  # only own fits leave anyone out


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_group_means_never_pool_a_subjects_conditions(simulated):
    trials = ido.read_trials(
        simulated.assign(target=np.arange(900) % 2), features=["a", "c"], response="choice"
    )
    tables = ido.credit(trials, by=["subject", "target"], **QUICK).tables
    row = tables["group"].query("by_target == 1 and quantity == 'weight' and feature == 'a'").iloc[0]
    values = tables["weights"].query("by_target == 1 and feature == 'a'")["weight"]
    assert row["n_groups"] == 3
    assert row["mean"] == pytest.approx(values.mean(), abs=0.1)


def test_a_saved_fit_can_be_simulated_on_reordered_features(result, trials):
    observer = ido.LinearObserver.from_result(ido.load(result.save("out")), subject="01")
    fit = ido.fit_weights(trials.take(np.arange(300)))
    reordered = ido.Trials(trials.features[:, ::-1], names=trials.names[::-1])
    assert observer.probability(reordered) == pytest.approx(fit.probability(trials))
    assert set(observer.respond(trials)) == {"left", "right"}


def test_a_users_own_classes_work():
    class Coins:
        def sample(self, n_trials, *, seed=0):
            rng = np.random.default_rng(seed)
            state = rng.integers(2, size=n_trials)
            return ido.Trials(rng.normal(size=(n_trials, 2)) + state[:, None], state=state, ideal=Careless(0))

    class Careless:
        def __init__(self, noise):
            self.noise = noise

        def respond(self, trials, *, seed=0):
            return (
                trials.features.sum(axis=1) + np.random.default_rng(seed).normal(0, self.noise, len(trials))
                > 1
            )

    row = efficiencies(ido.simulate(Coins(), Careless(2**0.5), n_trials=20_000)).loc["d_prime"]
    assert row["efficiency"] == pytest.approx(0.5, abs=0.04)
    assert "ensemble" in row["reference"]


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
@given(
    st.integers(0, 10**6), st.integers(2, 90), st.integers(1, 4), st.sampled_from([0, 1, 30]), st.booleans()
)
def test_any_small_table_gives_numbers_or_a_status(seed, n, n_features, strength, two_intervals):
    rng = np.random.default_rng(seed)
    state = rng.integers(2, size=n)
    first, second = (rng.normal(size=(2, n, n_features)) + strength * state[:, None] * [[[1]], [[0]]]).round(
        seed % 3
    )
    response = np.append([0, 1], (first[:, 0] - strength / 2 + rng.normal(size=n) > 0)[2:])
    trials = ido.Trials(
        first,
        versus=second if two_intervals else None,
        state=state,
        response=response,
        count=rng.integers(5, 8, n),
    )
    tables = ido.credit(trials, n_permutations=19, n_resamples=100).tables
    assert tables["fit"]["chosen"].sum() == 1
    for name, value in (("weights", "weight"), ("efficiency", "efficiency")):
        table = tables[name]
        assert (table[value].notna() == (table["status"] == "ok")).all()
        assert table[value].between(table["low"], table["high"]).eq(table[value].notna()).all()
