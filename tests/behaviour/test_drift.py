"""Drift and history through `credit` and `fit_weights`, on simulated observers."""

import warnings

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.behaviour import drift

QUICK = {"n_permutations": 0, "n_resamples": 0}


def learner(n_trials=3000, seed=0, repeat=0.0):
    """The first weight rises from 0.3 to 1.3, the second is 0.5, and the bias swings."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_trials, 2))
    time = np.linspace(0, 1, n_trials)
    choice = (0.3 + time) * x[:, 0] + 0.5 * x[:, 1] + 0.7 * np.sin(12 * time) + rng.normal(size=n_trials)
    last = 0
    for trial, evidence in enumerate(choice):
        last = choice[trial] = np.sign(evidence + repeat * last)
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "choice": choice, "day": np.arange(n_trials) // 300})


def fitted(table, **options):
    return ido.fit_weights(table, features=["a", "b"], response="choice", **options).tables


def test_learning_is_not_taken_for_lapses_and_lapses_are_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 2))
    weight = np.linspace(0.1, 2, 8000)
    table = pd.DataFrame(x, columns=["a", "b"]).assign(choice=weight * x[:, 0] > rng.normal(size=8000))
    assert fitted(table)["fit"]["lapse"].item() > 0.05
    with warnings.catch_warnings(action="ignore", category=ido.PoorFitWarning):  # no steady curve fits
        tables = fitted(table, drift=True)
        assert tables["weights"].equals(fitted(table, lapse=0)["weights"])
    assert tables["drift"].query("term == 'a'")["weight"].mean() == pytest.approx(weight.mean(), rel=0.08)

    attentive = 2 * x[:, 0] > rng.normal(size=8000)
    tables = fitted(table.assign(choice=attentive ^ (rng.random(8000) < 0.05)), drift=True)
    assert tables["drift"].query("term == 'a'")["weight"].mean() == pytest.approx(2, rel=0.1)


def test_paths_follow_a_learner_and_the_weights_stay_steady():
    tables = fitted(learner(), drift=True, block="day")
    paths = tables["drift"].pivot(index="trial", columns="term", values="weight")
    assert list(tables["drift"].columns) == ["trial", "term", "weight", "low", "high"]
    assert paths.index.tolist() == list(range(1, 3001))
    assert paths["a"].iloc[[300, 2700]].tolist() == pytest.approx([0.4, 1.2], abs=0.3)
    assert np.corrcoef(paths["bias"], np.sin(np.linspace(0, 12, 3000)))[0, 1] > 0.9
    assert tables["comparisons"][["parameter", "df", "status"]].values.tolist() == [["drift", 6, "ok"]]
    assert tables["comparisons"]["p"].item() < 1e-6
    pd.testing.assert_frame_equal(tables["weights"], fitted(learner(), block="day")["weights"])


@pytest.mark.parametrize("options", [{}, {"drift": True}, {"bias": False}, {"fix": {"bias": 0}}])
@pytest.mark.parametrize("repeat", [0, 0.6])
def test_history_is_measured_beside_the_drift(repeat, options):
    row = fitted(learner(repeat=repeat), history=1, **options)["history"].iloc[0]
    assert row["low"] < repeat < row["high"] < row["low"] + 0.2


def test_what_is_fixed_does_not_drift():
    table = learner().eval("a = a + 2")
    free = fitted(table, drift=True, fix={"b": 0.5})["drift"]
    assert free["term"].unique().tolist() == ["bias", "a"]

    # With the bias at zero, only the weight of a feature that is always positive can carry a swing.
    rng = np.random.default_rng(1)
    weight = 0.4 * np.sin(np.linspace(0, 6, 3000))
    table["a"] = rng.uniform(1, 3, 3000)
    table["choice"] = np.sign(weight * table["a"] + table["b"] + rng.normal(size=3000))
    paths = fitted(table, drift=True, fix={"bias": 0})["drift"].set_index("term")["weight"]
    assert "bias" not in paths
    assert np.abs(paths["a"] - weight).mean() < 0.06


def test_a_feature_may_be_called_bias():
    table = learner().rename(columns={"b": "bias"})
    paths = ido.fit_weights(table, features=["a", "bias"], response="choice", drift=True).tables["drift"]
    assert paths["term"].unique().tolist() == ["bias", "a", "bias (2)"]


def test_a_long_table_has_a_row_per_stretch(monkeypatch):
    whole = fitted(learner(), drift=True)["drift"]
    monkeypatch.setattr(drift, "_MOST_ROWS", 5000)
    short = fitted(learner(), drift=True)["drift"]
    pd.testing.assert_frame_equal(short, whole[whole["trial"] % 10 == 1].reset_index(drop=True))


def test_groups_that_fail_get_a_status_and_the_rest_a_report(tmp_path):
    parts = {"S1": learner(5), "S2": learner(1000), "S3": learner(300).sort_values("choice")}
    table = pd.concat(parts, names=["subject"]).reset_index("subject")
    with pytest.warns(ido.IdealObserverWarning):
        result = ido.credit(table, features=["a", "b"], response="choice", by="subject", drift=True, **QUICK)
    causes = result.tables["comparisons"]["status"].str.split(":").str[0]
    assert causes.tolist() == ["too few trials", "ok", "rows not in order of time"]
    assert "reliable in 1 of 1 group where it was measurable" in result.summary
    assert len(result.plot("drift").axes) == 3
    assert "Gaussian random walks" in result.report(tmp_path / "report.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_the_rat_learns_as_psytrack_finds(data):
    fit = ido.fit_weights(data / "rat" / "trials.csv", features=["s1", "s2"], response="y", drift=True)
    paths = fit.tables["drift"].pivot(index="trial", columns="term", values="weight")
    # Means of psytrack's paths, divided by 1.63 for the probit's scale.
    assert paths.iloc[:2000].mean().tolist() == pytest.approx([0.29, 0.31, -0.49], abs=0.02)
    assert paths.iloc[-2000:].mean().tolist() == pytest.approx([0.05, 0.62, -0.74], abs=0.02)
