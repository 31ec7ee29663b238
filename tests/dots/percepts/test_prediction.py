import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.dots import RandomDots, SlowSmooth

REPORTS = RandomDots(50, [0, 0.3], task="report")


def test_a_simulated_person_agrees_at_zero_coherence_and_reversals_are_counted():
    trials = ido.simulate(REPORTS, SlowSmooth(report_noise_deg=10), n_trials=600)
    flipped = np.arange(600) % 5 == 0
    table = ido.dots.predict(trials.with_response(trials.response + 180 * flipped), SlowSmooth()).tables[
        "agreement"
    ]
    assert (table["p"] < 0.001).all()
    assert (table["axial_correlation"] > 0.8).all()
    assert table["n_reversed"].sum() == pytest.approx(120, abs=2)
    assert table["residual_p"][1] < 0.001


def test_a_person_who_only_follows_the_signal_agrees_no_further():
    trials = REPORTS.sample(1200)
    rng = np.random.default_rng(1)
    cardinal = 90 * rng.integers(4, size=1200)
    reports = np.where(trials.level > 0, trials.state, cardinal) + rng.normal(0, 20, 1200)
    table = ido.dots.predict(trials.with_response(reports)).tables["agreement"]
    assert table["p"][0] > 0.05
    assert table["p"][1] < 0.001
    assert table["residual_p"][1] > 0.05


def test_real_reports_do_not_agree_with_stimuli_that_were_never_shown(data):
    reports = pd.read_csv(data / "direction_reports/trials.csv").query("coherence == 0")["response"]
    trials = RandomDots(50, 0, task="report").sample(len(reports)).with_response(reports.to_numpy())
    result = ido.dots.predict(trials, SlowSmooth.preset("human"), n_permutations=199)
    assert result.tables["agreement"][["p", "axial_p"]].min(axis=None) > 0.05
    assert result.tables["dropped"]["n_trials"].sum() == reports.isna().sum()


@pytest.mark.parametrize("task", ["2afc", "yes-no", "direction"])
def test_choices_agree_beyond_being_right(task):
    trials = ido.simulate(RandomDots(50, 0.2, task=task), SlowSmooth(decision_noise=0.02), n_trials=400)
    keys = np.array(["f", "j"])
    right = np.where(np.random.default_rng(0).random(400) < 0.8, trials.state, 1 - trials.state)
    same, other = (
        ido.dots.predict(trials.with_response(keys[each]), SlowSmooth()).tables["agreement"]["p"].item()
        for each in (trials.response, right)
    )
    assert same < 0.001
    assert other > 0.02


def test_repeated_stimuli_are_shuffled_as_one():
    stimuli = RandomDots(30, 0, task="report").sample(30)
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows = np.arange(30).repeat(8)
        trials = stimuli.take(rows).with_response(
            (rng.uniform(0, 360, 30)[rows] + rng.normal(0, 10, 240)) % 360
        )
        found.append(
            ido.dots.predict(trials, SlowSmooth(), n_permutations=99).tables["agreement"]["model_p"].item()
        )
    assert np.mean(np.array(found) <= 0.05) <= 0.125


def test_easy_conditions_are_no_agreement_and_an_unknown_signal_is_no_test():
    trials = RandomDots(50, np.linspace(0.01, 0.9, 200), task="direction", displacement=[0.3, 1.5]).sample(
        1500
    )
    sure = (trials.table["displacement_deg"] < 1) & (trials.level > 0.3)
    choices = np.where(sure, trials.state, np.random.default_rng(0).integers(2, size=1500))
    assert (
        ido.dots.predict(trials.with_response(180 * (1 - choices)))
        .tables["agreement"]
        .eval("model_p > 0.05 and agreement > 0.6")
        .item()
    )
    bare = ido.dots.DotTrials(trials.positions, stimulus=trials.stimulus, response=choices)
    assert ido.dots.predict(bare).tables["agreement"]["status"].item().startswith("unknown signal")


def test_other_conventions_for_angles_are_noticed():
    trials = ido.simulate(REPORTS, SlowSmooth(report_noise_deg=20), n_trials=200)
    for reports, words in ((-trials.response, "mirror"), (trials.response + 90, "turned")):
        with pytest.warns(ido.IdealObserverWarning, match=words):
            ido.dots.predict(trials.with_response(reports))
    with pytest.raises(ido.InputError, match="radians"):
        ido.dots.predict(trials.with_response(np.radians(trials.response)))


def test_the_commands_go_from_files_to_reports(capsys):
    words = "dots make --task report --n-dots 40 --coherence 0 0.4 --n-trials 90 --out made"
    main(words.split())
    stimuli = ido.dots.read_dots("made")
    people = [
        stimuli.table.assign(who=who, said=SlowSmooth(report_noise_deg=15).respond(stimuli, seed=who))
        for who in (1, 2)
    ]
    pd.concat(people).sample(frac=1, random_state=0).to_csv("said.csv", index=False)
    flags = ["--responses", "said.csv", "--response", "said"]
    for source in ("made", "made/positions.csv", "made/positions.npy"):
        main(["dots", "predict", source, *flags, "--preset", "tracking", "--by", "who", "--out", "out"])
        assert (
            "At a coherence of 0, responses agreed with the model beyond chance in 2 of 2"
            in capsys.readouterr().out
        )
    main(["dots", "fit", "made", *flags, "--n-settings", "60", "--out", "fitted"])
    assert ido.load("fitted").tables["scores"]["n_held_out"].tolist() == [60] * 5
    main(
        ["dots", "predict", "made/positions.npy", "--task", "direction", "--fitted", "fitted", "--out", "out"]
    )
    assert set(ido.load("out").tables["predictions"]["predicted_response"]) == {0, 1}
    words = "dots threshold --observer slow-smooth --preset tracking --n-dots 50 --n-trials 1000 --out out"
    main(words.split())
    assert ido.load("out").tables["thresholds"]["threshold"].item() == pytest.approx(0.25, abs=0.06)


def test_the_default_model_is_scaled_to_a_display_of_another_size():
    trials = ido.dots.RandomDots(50, 0.6, task="report").sample(20)
    np.save("pixels.npy", 40 * trials.positions)
    in_pixels = ido.dots.read_dots("pixels.npy")
    result = ido.dots.predict(in_pixels)
    seen = result.tables["predictions"]["predicted_direction_deg"]
    error = (seen - trials.table["direction_deg"] + 180) % 360 - 180
    assert np.median(np.abs(error)) < 5
    assert "scaled to the span of the dots" in result.summary
    with pytest.warns(ido.PoorFitWarning), pytest.warns(ido.IdealObserverWarning, match="preset is for 10°"):
        ido.dots.predict(in_pixels, ido.dots.SlowSmooth.preset("general"))
