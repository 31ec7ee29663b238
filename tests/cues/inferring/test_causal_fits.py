import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core.errors import NotMeasurableWarning

TASK = ido.cues.CueConflict([-12, -4, 0, 4, 12], [-24, -12, -5, 5, 12, 24], combined_share=0.6)
TRUTH = {"p_common": 0.6, "sigma_a": 6, "sigma_b": 3, "prior_mean": 0, "prior_sigma": 15}
OBSERVERS = {"pointing": {"continuous": True}, "choice": {"by_mean": True}, "same": {"target": "same"}}


def simulated(task, n_trials=1500, p_common=0.6, seed=0):
    observer = ido.cues.CausalObserver([6, 3], prior_sigma=15, p_common=p_common, **OBSERVERS[task])
    trials = ido.simulate(TASK, observer, n_trials=n_trials, seed=seed)
    return pd.DataFrame(trials.features, columns=["a", "b"]).assign(said=trials.response)


def fit(table, judged="a", **options):
    options = {"cues": ["a", "b"], "model": "causal", "jobs": 1} | options
    return ido.cues.fuse(table, response="said", judged=judged, **options)


def estimates(result):
    return result.tables["causal"].set_index("parameter")


def chosen(result):
    return result.tables["models"].query("chosen")["model"].tolist()


@pytest.mark.parametrize(("task", "n_trials"), [("pointing", 600), ("choice", 20_000), ("same", 4000)])
def test_recovers_the_observer(task, n_trials, tmp_path):
    result = fit(simulated(task, n_trials), "same" if task == "same" else "a")
    found = estimates(result).loc[list(TRUTH)]
    truth = pd.Series(TRUTH)
    assert ((found["estimate"] - truth).abs() < 0.75 * (found["high"] - found["low"])).all()
    assert found["estimate"][["sigma_a", "sigma_b"]].tolist() == pytest.approx([6, 3], rel=0.15)
    assert chosen(result) == ["causal"]
    bias = result.tables["bias"]
    assert bias["causal"].between(bias["low"], bias["high"]).mean() > 0.6
    result.save(tmp_path / "saved")
    ido.load(tmp_path / "saved").report(tmp_path / "report.html")
    assert "Körding" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("p_common", "model"), [(0, "segregation"), (1, "fusion")])
def test_simpler_observers_get_their_model_and_their_sigmas(p_common, model):
    result = fit(simulated("pointing", 400, p_common))
    assert chosen(result) == [model]
    expected = [p_common, 6, 3]
    assert estimates(result)["estimate"][:3].tolist() == pytest.approx(expected, rel=0.15, abs=0.1)


def test_outliers_and_units_change_nothing_else():
    table = simulated("pointing", 400)
    clean = estimates(fit(table))["estimate"]
    table.loc[::25, "said"] = 9999
    found = estimates(fit(1000 * table + 500))["estimate"]
    assert 0.04 <= found["lapse"] < 0.1
    assert found["p_common"] == pytest.approx(clean["p_common"], abs=0.05)
    assert found["sigma_a"] == pytest.approx(1000 * clean["sigma_a"], rel=0.05)


def test_reports_of_few_values_are_rounded_estimates():
    table = simulated("pointing", 2000)
    result = fit(table.assign(said=10 * (table["said"] / 10).round().clip(-2, 2)), continuous=True)
    assert estimates(result)["estimate"][:3].tolist() == pytest.approx([0.6, 6, 3], rel=0.1, abs=0.15)
    bias = result.tables["bias"]
    assert bias["causal"].between(bias["low"], bias["high"]).mean() > 0.6


def test_reports_from_another_origin_get_a_status():
    table = simulated("pointing", 200)
    with pytest.warns(NotMeasurableWarning, match="same origin"):
        fit(table.assign(said=table["said"] + 90))


def test_counts_only_parameters_that_matter():
    assert fit(simulated("choice")).tables["models"]["n_parameters"].tolist() == [6, 4, 4]
    combined = simulated("same", 600).dropna()
    assert fit(combined, "same", lapse=0).tables["models"]["n_parameters"].tolist() == [5, 1]


def test_any_coding_gives_the_same_answer():
    table = simulated("same")
    right = estimates(fit(table, "same"))["estimate"]
    both = table.notna().all(axis=1)
    keys = table["said"].mask(both, 1 - table["said"]) + 1
    words = np.where(both, np.where(table["said"], "one", "two"), np.where(table["said"], "right", "left"))
    for said in (keys, words):
        result = fit(table.assign(said=said), "same")
        assert estimates(result)["estimate"].tolist() == pytest.approx(right.tolist(), abs=0.01)
        assert "other way round" in result.summary


def test_a_column_names_the_judged_cue():
    table = simulated("choice")
    right = estimates(fit(table))["estimate"]
    asked = pd.Series("A", table.index).where(table.notna().all(axis=1))
    found = estimates(fit(table.assign(asked=asked, said=1 - table["said"]), "asked", cues=["b", "a"]))
    assert found["estimate"][right.index].tolist() == pytest.approx(right.tolist(), abs=0.05, nan_ok=True)


def test_a_wandering_bias_widens_the_interval():
    table = simulated("same", 3000)
    wander = 3 * np.sin(np.arange(len(table)) / 150)
    result = fit(table.assign(a=table["a"] + wander.round(), b=table["b"] + wander.round()), "same")
    assert estimates(result).loc["prior_mean", "design_effect"] > 3


def test_everyone_counts_in_the_population(tmp_path):
    people = [simulated("same", 500, p, seed) for seed, p in enumerate([0.5, 0.6, 0.7, 0.8])]
    people.append(simulated("same", 40))
    table = pd.concat(people, keys=range(5), names=["subject", None]).reset_index(level=0)
    with pytest.warns(NotMeasurableWarning, match="too few trials"):
        result = fit(table, "same")
    means = result.tables["population"].set_index("parameter")
    assert (means["n_participants"] == 5).all()
    assert means.loc["p_common", "low"] < 0.65 < means.loc["p_common", "high"]
    assert means.loc[["p_common", "sigma_a", "prior_sigma"], "scale"].tolist() == ["logit", "log", "log"]
    assert "causal inference for 4; 1 could not be fitted" in result.summary
    result.report(tmp_path / "report.html")


def test_choices_do_not_vouch_for_the_mean_width():
    table = pd.concat(simulated("choice", seed=seed).assign(subject=seed) for seed in range(3))
    status = fit(table, lapse=0).tables["population"].set_index("parameter")["status"]
    assert "prior_sigma" not in status
    assert status["sigma_a"] == "ok"


def test_guessing_gets_a_status(tmp_path):
    table = simulated("choice", 300).assign(said=np.arange(300) % 2)
    with pytest.warns(NotMeasurableWarning, match="at chance"):
        result = fit(table)
    assert estimates(result)["estimate"].isna().all()
    result.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judged": None}, "`judged` is missing"),
        ({"judged": "z"}, "`judged` is `z`"),
        ({"judged": "c"}, "Column `c` holds"),
        ({"judged": "same"}, "needs two responses"),
        ({"cues": ["a", "b", "c"]}, "takes two cues"),
        ({"model": "linear"}, "`judged` needs"),
        ({"model": "bayes"}, "Choose from"),
        ({"max_conflict": 0, "history": 1}, "`max_conflict` and `history` cannot"),
    ],
)
def test_refuses_options(options, message):
    table = simulated("pointing", 200)
    with pytest.raises(ido.InputError, match=message):
        fit(table.assign(c=table["a"]), **options)


def test_refuses_codings_that_cannot_be_told():
    table = simulated("pointing", 200)
    for gain in (-1, 30):
        with pytest.raises(ido.InputError, match="own unit and direction"):
            fit(table.assign(said=gain * table["said"]))
    steady = table.dropna().assign(said=lambda rows: 1 + np.arange(len(rows)) % 2)
    with pytest.raises(ido.InputError, match="which one means one cause"):
        fit(steady, "same")
    assert chosen(fit(steady, "same", positive=1)) == ["constant"]
