from math import factorial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.core.seeds import generator
from idealobserver.dots import DotTrials, NearestNeighbour, RandomDots, SlowSmooth
from idealobserver.dots.percepts import pair_sums
from idealobserver.dots.percepts.comparison import MODEL_NAMES, split_stimuli

REPORTS = RandomDots(30, [0, 0.3], task="report", size=8)


def steps_over(trials, lag):
    """Every step as a complex number: (trial, interval, frame, dot, partner)."""
    dots = trials.positions.astype(float) @ [1, 1j]
    return dots[:, :, lag:, None, :] - dots[:, :, :-lag, :, None]


def pairs_within(trials, radius, lag=1):
    steps = steps_over(trials, lag)
    return (steps * (np.abs(steps) < radius)).sum(axis=(2, 3, 4))


def plain_energy(trials, a, frame_rate):
    """Every pair's energy in 90 directions, summed over time and then as vectors."""
    u = 60 * np.arange(0, 0.3, 1 / frame_rate)
    fast, slow = (u**n * np.exp(-u) * (1 / factorial(n) - u**2 / factorial(n + 2)) for n in (3, 5))
    total = 0
    for lag in range(1, trials.positions.shape[2]):
        in_time = np.sum(slow[lag:] * fast[:-lag] - fast[lag:] * slow[:-lag])
        for direction in np.exp(2j * np.pi * np.arange(90) / 90):
            steps = steps_over(trials, lag) / direction
            kernel = ((1 - 0.5j * steps.real / a) ** -7).imag * np.exp(-((steps.imag * 3.5 / a) ** 2))
            total += direction * in_time * kernel.sum(axis=(2, 3, 4))
    return total


def reports(trials, percept, seed=0):
    noise = np.random.default_rng(seed).normal(0, 15, len(trials))
    return trials.with_response((np.degrees(np.angle(percept[:, 0])) + noise) % 360)


def best(result):
    scores = result.tables["scores"]
    return scores.loc[scores["best"], "model"].tolist()


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 3), st.floats(0.01, 2), st.floats(0, 20))
def test_sums_over_pairs_equal_their_definitions(seed, n_dots, lag, temperature, cost):
    rng = np.random.default_rng(seed)
    positions = rng.uniform(-1, 1, (3, 2, 5, n_dots + 1, 2))
    positions[..., 1:, :][rng.random((3, 2, 5, n_dots)) < 0.2] = np.nan
    trials = DotTrials(positions, stimulus=RandomDots(n_dots + 1, n_frames=5, interleave=lag))
    steps = steps_over(trials, lag)

    rings = pair_sums.ring_sums(trials, {lag: 1.0}, 0.01, jobs=1)
    units = np.where(np.abs(steps) < 0.7, np.exp(1j * np.angle(steps)), 0)
    np.testing.assert_allclose(rings[..., :70].sum(axis=-1) @ [1, 1j], units.sum(axis=(2, 3, 4)), atol=1e-9)

    weights = np.nan_to_num(np.exp(-(np.abs(steps) ** 2) / temperature))
    pulls = (weights * np.nan_to_num(steps)).sum(axis=-1) / (weights.sum(axis=-1) + np.exp(-cost))
    n_present = np.isfinite(positions[:, :, :-lag, :, 0]).sum(axis=(2, 3))
    ours = pair_sums.nearest_steps(trials, np.array([temperature]), np.array([cost]), jobs=1)[0, 0]
    np.testing.assert_allclose(ours @ [1, 1j], pulls.sum(axis=(2, 3)) / n_present, atol=1e-4)


def test_the_coldest_match_without_outliers_is_the_nearest_neighbour():
    trials = REPORTS.sample(5)
    ours = pair_sums.nearest_steps(trials, np.array([1e-7]), np.array([np.inf]), jobs=1)[0, 0]
    np.testing.assert_allclose(ours, NearestNeighbour().mean_velocity(trials), atol=1e-6)


def test_energy_by_rings_equals_energy_by_directions():
    trials = DotTrials(np.random.default_rng(0).uniform(-0.8, 0.8, (20, 8, 4, 2)))
    rings = pair_sums.ring_sums(trials, pair_sums.energy_lags(75, 8), 0.01, jobs=1)
    ours = rings @ pair_sums.energy_weights(0.5) @ [1, 1j]
    # The rings' weights are sums over a quarter turn of 128 directions.
    plain = plain_energy(trials, 0.5, 75) * 128 / 90
    assert np.abs(ours - plain).max() < 0.02 * np.abs(plain).max()


def test_a_pair_sum_agrees_with_the_model_but_is_named_for_what_it_is():
    trials = REPORTS.sample(300)
    result = ido.dots.predict(reports(trials, pairs_within(trials, 0.6)), n_permutations=199)
    assert result.tables["agreement"]["model_p"][0] < 0.05
    assert result.tables["scores"]["model"].tolist() == list(MODEL_NAMES)
    assert best(result) == ["pair_sum"]
    assert result.summary.startswith("The simplest model that is not beaten is pair sum.")
    assert "Which model?" in ido.save_report(result, "out").read_text(encoding="utf-8")


def test_a_pair_sum_that_favours_the_middle_is_no_prior():
    shown = REPORTS.sample(300)
    steps = steps_over(shown, 1)
    attention = np.exp(-np.sum(shown.positions[:, :, :1, :, None] ** 2, axis=-1) / (2 * 2.4**2))
    percept = (steps * attention * np.exp(-((np.abs(steps) / 0.5) ** 2))).sum(axis=(2, 3, 4))
    from_a_corner = DotTrials(shown.positions + 4, table=shown.table)
    result = ido.dots.predict(reports(from_a_corner, percept), SlowSmooth(3, 200, 0.25, 0), n_permutations=19)
    assert best(result) == ["pair_sum"]
    assert result.tables["scores"]["setting"][2].endswith("in a window of 2.4°")


def test_a_few_hundred_choices_tell_a_pair_sum_from_energy():
    trials = RandomDots(30, [0, 0.1], task="direction", size=8).sample(300)
    choices = pairs_within(trials, 0.6)[:, 0].real + np.random.default_rng(0).normal(0, 0.4, 300) > 0
    scores = ido.dots.predict(trials.with_response(choices), SlowSmooth(), n_permutations=19).tables["scores"]
    assert scores["best"].tolist() == [False, False, True, False, False]
    assert scores["beaten"].equals(scores["shortfall_nats"] > np.log(20))


def test_energy_is_named_in_an_interleaved_movie():
    movie = RandomDots(5, [0, 0.2], task="report", size=3, displacement=0.2, n_frames=6, interleave=3)
    trials = movie.sample(180)
    result = ido.dots.predict(
        reports(trials, plain_energy(trials, 0.35, 60)), SlowSmooth(), n_permutations=19
    )
    assert best(result) == ["motion_energy"]


def test_a_pair_sum_is_named_from_biased_choices_with_lapses():
    trials = RandomDots(30, [0, 0.1], task="direction", size=8).sample(1500)
    rng = np.random.default_rng(0)
    choices = pairs_within(trials, 0.6)[:, 0].real + rng.normal(0.4, 0.2, 1500) > 0
    choices = np.where(rng.random(1500) < 0.15, rng.integers(2, size=1500), choices)
    assert best(ido.dots.predict(trials.with_response(choices), SlowSmooth(), n_permutations=19)) == [
        "pair_sum"
    ]


def test_choices_that_only_improve_with_coherence_are_the_ideals():
    trials = RandomDots(30, [0.1, 0.3, 0.9], task="direction").sample(900)
    choices = 3 * trials.level * (2 * trials.state - 1) + np.random.default_rng(0).normal(size=900) > 0
    assert best(ido.dots.predict(trials.with_response(choices), n_permutations=19)) == ["ideal"]


@pytest.mark.parametrize("is_signed", [False, True])
def test_the_ideal_is_named_from_rounded_positions_of_an_undescribed_step(is_signed):
    trials = RandomDots(20, [0, 0.2, 0.4], task="direction", displacement=0.3, direction_deg=90).sample(300)
    signed = trials.level * (2 * trials.state - 1)
    table = pd.DataFrame({"coherence": signed}) if is_signed else trials.table[["coherence", "direction_deg"]]
    is_up = 6 * signed + np.random.default_rng(0).normal(size=300) > 0
    table.assign(trial=np.arange(1, 301), key=np.where(is_up, "up", "down")).to_csv("a.csv", index=False)
    np.save("dots.npy", trials.positions.round(2))
    options = ["--responses", "a.csv", "--response", "key", "--task", "direction", "--permutations", "19"]
    main(["dots", "predict", "dots.npy", *options, *["--direction", "90"] * is_signed, "--out", "out"])
    result = ido.load("out")
    assert best(result) == ["ideal"]
    assert result.tables["scores"]["low"][0] > 0.1
    assert "motion towards 90°" in result.summary


def test_stimuli_are_known_by_their_dots_and_not_by_their_numbers():
    positions = np.tile(REPORTS.sample(30).positions, (2, 1, 1, 1, 1))
    split = split_stimuli(DotTrials(positions, table={"trial": np.arange(60) % 4}), generator(0, "fit"))
    assert split.stimuli.tolist() == 2 * list(range(30))


@pytest.mark.parametrize("participant", [None, "subject", "none"])
def test_predictions_keep_what_names_a_trial_and_part_the_participants(participant):
    keys = pd.MultiIndex.from_product([["A", "B"], [1, 2], range(1, 4)], names=["subject", "Block", "trial"])
    answers = keys.to_frame(index=False)
    log = answers.merge(pd.DataFrame({"frame": [1, 2]}), how="cross")
    log[["x", "y"]] = np.random.default_rng(0).uniform(0, 0.1, (24, 2))
    trials = ido.dots.read_dots(log, table=answers.assign(angle=30 * np.arange(12)), response="angle")
    result = ido.dots.predict(trials, participant=participant, n_permutations=19)
    assert result.tables["predictions"][keys.names].to_numpy().tolist() == answers.to_numpy().tolist()
    assert ("subject" in result.tables["agreement"]) == (participant != "none")
    assert ido.report(result, "report.html").exists()


def test_the_default_model_sees_a_long_step():
    trials = RandomDots(50, 0.5, task="report", displacement=1.5).sample(20)
    predicted = ido.dots.predict(trials).tables["predictions"]["predicted_direction_deg"]
    assert np.median(np.abs((predicted - trials.state + 180) % 360 - 180)) < 2


def test_no_model_is_named_for_guesses():
    trials = REPORTS.sample(150).with_response(np.random.default_rng(0).uniform(0, 360, 150))
    result = ido.dots.predict(trials, n_permutations=19)
    assert best(result) == []
    assert "no model predicted the responses better than guessing" in result.summary


@pytest.mark.parametrize(
    ("stimulus", "n_trials", "cause"),
    [
        (REPORTS, 30, "too few stimuli"),
        (
            RandomDots(20, 0.5, task="direction", direction_deg=[0, 120, 240]),
            90,
            "more than two alternatives",
        ),
    ],
)
def test_what_cannot_be_scored_says_why(stimulus, n_trials, cause):
    result = ido.dots.predict(ido.simulate(stimulus, SlowSmooth(), n_trials=n_trials), n_permutations=19)
    assert result.tables["scores"]["status"].str.startswith(cause).all()
    assert best(result) == []
    assert result.summary.startswith(f"The models could not be compared ({cause})")
    assert ido.save_report(result, "out").exists()


def test_held_out_responses_choose_no_setting():
    trials = ido.simulate(REPORTS, SlowSmooth(report_noise_deg=20), n_trials=90)
    held_out = split_stimuli(trials, generator(0, "fit")).held_out
    spoiled = trials.with_response(np.where(held_out, trials.response[::-1], trials.response))
    with pytest.warns(ido.IdealObserverWarning):
        first, second = (ido.dots.fit(each, n_settings=60).tables["scores"] for each in (trials, spoiled))
    pd.testing.assert_series_equal(first["setting"], second["setting"])
