import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.dots import NearestNeighbour, RandomDots, SlowSmooth

REPORTS = RandomDots(50, [0, 0.3], task="report")


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_a_fit_recovers_a_persons_predictions_on_new_stimuli():
    person = {"sigma": 4, "stiffness": 20, "temperature": 0.12, "outlier_cost": 0.2}
    result = ido.dots.fit(
        ido.simulate(REPORTS, SlowSmooth(**person, report_noise_deg=25), n_trials=450), n_settings=200, jobs=2
    )
    fresh = RandomDots(50, 0, task="report").sample(300, seed=9)
    gaps = [
        np.median(np.abs((model.respond(fresh) - SlowSmooth(**person).respond(fresh) + 180) % 360 - 180))
        for model in (SlowSmooth.from_result(result), SlowSmooth())
    ]
    assert gaps[0] < 5 < 15 < gaps[1]
    assert (result.tables["scores"]["difference"][:-1] < 0).all()
    assert result.tables["scores"]["beaten"][:-1].all()
    row = result.tables["parameters"].iloc[0]
    assert all(row[f"{name}_low"] < value < row[f"{name}_high"] for name, value in person.items())
    assert row["interval_status"] == "ok"
    assert row["temperature_high"] < 1.5 * row["temperature_low"]


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_a_parameter_that_choices_do_not_bound_has_no_interval():
    person = SlowSmooth(15, 200, 0.1, 0.2, decision_noise=0.0005)  # so stiff that λ only scales the speed
    trials = ido.simulate(RandomDots(20, [0, 0.2], task="direction", size=7), person, n_trials=300)
    result = ido.dots.fit(trials, n_settings=60)
    row = result.tables["parameters"].iloc[0]
    assert row["status"] == "ok"
    assert np.isnan(row["stiffness_low"])
    assert np.isnan(row["stiffness_high"])
    assert row["interval_status"].startswith("not determined")
    assert "stiffness" in row["interval_status"]
    assert "(not determined)" in result.summary


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_workers_do_not_change_a_fit():
    trials = ido.simulate(RandomDots(15, 0.3, task="report"), SlowSmooth(report_noise_deg=15), n_trials=90)
    one, two = (ido.dots.fit(trials, n_settings=60, jobs=jobs).tables for jobs in (1, 2))
    for name in ("parameters", "scores"):
        pd.testing.assert_frame_equal(one[name], two[name], check_exact=True)


def test_responses_that_only_follow_the_signal_get_no_parameters():
    trials = REPORTS.at(0.5).sample(150)
    trials = trials.with_response((trials.state + np.random.default_rng(0).normal(0, 30, 150)) % 360)
    with pytest.warns(ido.NotMeasurableWarning, match="no predictive fit"):
        result = ido.dots.fit(trials, n_settings=60)
    assert result.tables["parameters"]["sigma"].isna().all()
    assert ido.save_report(result, "out").exists()


@pytest.mark.parametrize(
    ("observer", "best"), [(NearestNeighbour(), "nearest_neighbour"), (ido.dots.BayesObserver(), "ideal")]
)
@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_a_rival_wins_on_its_own_choices(observer, best):
    trials = ido.simulate(RandomDots(30, 0.08, positions=400, task="direction"), observer, n_trials=450)
    scores = ido.dots.fit(trials, n_settings=60).tables["scores"]
    assert scores.loc[scores["best"], "model"].item() == best


def test_groups_that_cannot_be_fitted_say_why():
    trials = RandomDots(10, 0.3, task="direction").sample(90)
    trials.table["who"] = np.repeat(["brief", "stuck"], [20, 70])
    responses = np.where(trials.table["who"] == "stuck", 1, trials.state)
    with pytest.warns(ido.NotMeasurableWarning):
        result = ido.dots.fit(trials.with_response(responses), by="who")
    statuses = result.tables["parameters"]["status"].tolist()
    assert statuses == ["too few stimuli: 20, and 60 are needed", "one response only"]
    assert "who stuck: not measurable (one response only)" in result.summary


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_many_trials_are_first_searched_on_a_few():
    trials = ido.simulate(RandomDots(8, 0.3, task="report"), SlowSmooth(report_noise_deg=10), n_trials=1230)
    scores = ido.dots.fit(trials, n_settings=60).tables["scores"].set_index("model")
    assert scores["held_out_nats"].idxmax() == "slow_smooth"
