"""`template` with a signal that was not named, with lapses, and with history and controls. All simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import ndtr

import idealobserver as ido
from idealobserver.behaviour.levels import with_level
from idealobserver.behaviour.templates.noise import Noise

QUICK = {"n_permutations": 0, "scales": [0]}


def gabor(side):
    y, x = (np.indices((side, side)) - (side - 1) / 2) / side
    pattern = np.exp(-(x**2 + y**2) / 0.03) * np.cos(8 * np.pi * x)
    return pattern / np.linalg.norm(pattern)


GABOR = gabor(16)


def detection(strength=2.0, n_trials=1500, bias=0.0):
    """Images, states and responses. The observer uses the upper half of the signal."""
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=n_trials)
    images = rng.normal(size=(n_trials, 16, 16)) + (strength * state)[:, None, None] * GABOR
    evidence = np.tensordot(images[:, :8], GABOR[:8])
    decision = 1.5 * (evidence - evidence.mean()) + bias + rng.normal(size=n_trials)
    return images, state, decision


def analysed(images, said, table, **options):
    return ido.template(ido.Trials(images, response=said, table=table), **QUICK, **options)


def test_a_level_is_found_where_each_pixel_hardly_shows_it():
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=1500)
    level = rng.choice([0.4, 0.8, 1.2, 1.6], 1500)
    movie = np.exp(-((np.arange(12) - 4) ** 2) / 4)[:, None, None] * gabor(32)
    movies = rng.standard_normal((1500, *movie.shape), dtype=np.float32)
    movies += np.multiply.outer(state * level, movie / np.linalg.norm(movie))
    table = {"contrast": level, "room_level": rng.permutation(level)}
    assert with_level(ido.Trials(movies, state=state, table=table)).source["level"] == "contrast"


def test_the_level_is_stated_and_can_be_refused():
    level = np.random.default_rng(1).choice([0.5, 1, 4], 1500)
    images, state, decision = detection(level)
    table = {"target": state, "contrast": level}
    found = analysed(images, decision > 0, table)
    named = ido.template(ido.Trials(images, state=state, level=level, response=decision > 0), **QUICK)
    np.testing.assert_allclose(found.arrays["z"], named.arrays["z"])
    assert "`target` is taken" in found.summary and "`contrast` is taken" in found.summary
    assert analysed(images, decision > 0, table, level="none").settings["strata"] == ["state"]


@pytest.mark.parametrize("state_column", [None, "target"])
def test_a_level_of_any_name_is_found_among_columns_that_follow_the_response(state_column):
    level = np.random.default_rng(1).choice([0.5, 1, 4], 1500)
    images, state, decision = detection(level)
    table = {"target": state, "sure": np.abs(decision) > 1, "slider": np.digitize(decision, [-1, 0, 1])}
    found = analysed(images, decision > 0, table | {"snr": level, "cond": 2 * level}, state=state_column)
    named = ido.template(ido.Trials(images, state=state, level=level, response=decision > 0), **QUICK)
    np.testing.assert_allclose(found.arrays["z"], named.arrays["z"])
    assert "`snr` is taken as the signal's level" in found.summary


def test_what_follows_the_response_is_no_level():
    images, state, decision = detection()
    table = {"target": state, "sure": np.abs(decision) > 1, "slider": np.digitize(decision, [-1, 0, 1])}
    assert analysed(images, decision > 0, table, state="target").settings["strata"] == ["state"]


@pytest.mark.parametrize("column", ["side", "k7", "correct", "contrast"])
def test_the_state_is_found_among_columns_that_follow_the_response(column):
    images, state, decision = detection(bias=0.5)
    said = 1 * (decision > 0)
    table = {
        "pressed": np.where(said, "f", "j"),
        "sure": np.abs(decision) > 1,
        "slider": np.digitize(decision, [-1, 0, 1]),
        "hand": np.arange(1500) % 2,
        column: state == said if column == "correct" else state,
    }
    found = analysed(images, said, table)
    named = ido.template(ido.Trials(images, state=state, response=said), **QUICK)
    np.testing.assert_allclose(found.arrays["z"], named.arrays["z"], atol=1e-6)
    assert f"Column `{column}`" in found.summary


def test_a_found_state_turns_correctness_into_choices():
    images, state, decision = detection()
    table = pd.DataFrame({"ok": (decision > 0) == state, "side": np.array(["L", "R"], dtype=object)[state]})
    table.loc[:4, "side"] = None
    found, named = (
        ido.template(table, stimuli=images, correct="ok", **QUICK, **more) for more in ({}, {"state": "side"})
    )
    np.testing.assert_allclose(found.arrays["template"], named.arrays["template"])
    assert found.tables["dropped"]["n_trials"].sum() == 5


def test_a_signal_without_its_one_column_is_refused():
    images, state, decision = detection()
    with pytest.raises(ido.InputError, match="no column was found"):
        analysed(images, decision > 0, {"side": state[::-1]})
    assert analysed(images, decision > 0, {"side": state}, state="none").settings["strata"] == []
    other = np.roll(state, 1)
    both = images + other[:, None, None] * GABOR.T
    with pytest.raises(ido.InputError, match="each of `side` and `target`"):
        analysed(both, decision > 0, {"side": state, "target": other})
    assert analysed(images, decision > 0, {"side": state, "target": 1 - state}).settings["state"] == "side"


def test_a_signal_in_correlated_noise_is_refused_if_it_makes_two_humps():
    trials = ido.simulate(ido.PixelNoise(12 * GABOR, blur=1), ido.TemplateObserver(GABOR), n_trials=600)
    with pytest.raises(ido.InputError, match="no column was found"):
        analysed(trials.features.reshape(-1, 16, 16), trials.response, None)


def test_a_found_state_with_other_labels_has_its_history_and_a_constant_control_its_status():
    images, state, decision = detection()
    table = {"target": np.array(["present", "void"])[1 - state], "room": np.ones(1500)}
    tables = analysed(images, decision > 0, table, history=1, control="room").tables
    assert tables["history"]["term"].tolist() == ["response", "state"]
    assert tables["controls"]["status"].item().startswith("constant")


@pytest.mark.parametrize("flicker", [0, 0.3])
def test_noise_alone_is_left_alone(flicker):
    images, state, decision = detection(0 * np.ones(1500), bias=0.7)
    luminance = flicker * np.random.default_rng(1).normal(size=1500)
    said = decision + 3 * luminance > 0
    table = {"state": state, "correct": state == said, "sure": np.abs(decision) > 1, "pressed": said}
    result = analysed(images + luminance[:, None, None], said, table)
    assert result.settings["strata"] == [] and "taken" not in result.summary


def test_a_state_that_was_read_off_the_noise_is_no_signal():
    rng = np.random.default_rng(0)
    bins = rng.normal(size=(3000, 12))
    said = bins[:, :3].sum(axis=1) + rng.normal(size=3000) > 0
    assert analysed(bins, said, {"side": bins.sum(axis=1) > 0}).settings["strata"] == []


@pytest.mark.parametrize("lapse", [0, 0.1])
def test_lapses_are_fitted_only_where_there_are_any(lapse):
    rng = np.random.default_rng(0)
    images = rng.normal(size=(8000, 16, 16))
    said = rng.random(8000) < lapse / 2 + (1 - lapse) * ndtr(2 * np.tensordot(images, GABOR))
    result, without = (analysed(images, said, None, lapse=each) for each in ("auto", 0))
    observer = ido.LinearObserver.from_result(result)
    assert observer.lapse == pytest.approx(lapse, rel=0.25)
    assert observer.weights @ GABOR.ravel() == pytest.approx(2, rel=0.1)
    assert np.array_equal(result.arrays["template"], without.arrays["template"]) == (lapse == 0)


def test_lapses_without_a_plateau_are_fitted_only_on_request():
    images, _, decision = detection(0 * np.ones(1500))
    said = decision + 3 * np.random.default_rng(1).normal(size=1500) > 0
    assert analysed(images, said, None).tables["fit"]["lapse"].item() == 0
    assert analysed(images, said, None, lapse=0.05).tables["fit"]["lapse"].item() == 0.05
    assert analysed(images, said, None, lapse="fit").tables["fit"]["status"].item() == "ok"
    with pytest.raises(ido.InputError, match="no effect"):
        analysed(images, said, None, lapse=0.05, method="average")


def test_a_control_has_the_weight_and_error_of_a_plain_probit_and_leaves_no_false_pixels():
    rng = np.random.default_rng(0)
    bins = rng.normal(size=(10_000, 6))
    pupil = 40 + 5 * (bins[:, 0] + bins[:, 5] + rng.normal(size=10_000))
    said = 0.7 * bins[:, 0] + 0.1 * (pupil - 40) + rng.normal(size=10_000) > 0
    table = {"pupil": pupil, "room": np.arange(10_000) // 5000}
    result = analysed(bins, said, table, control=["pupil", "room"], block="room")
    plain = sm.Probit(said, sm.add_constant(np.column_stack([bins, pupil]))).fit(disp=0)
    found, room = result.tables["controls"].itertuples()
    assert found.weight == pytest.approx(plain.params[-1], abs=0.3 * plain.bse[-1])
    assert found.se / np.sqrt(found.design_effect) == pytest.approx(plain.bse[-1], rel=0.03)
    assert room.status.startswith("constant")
    np.testing.assert_allclose(result.arrays["template"], plain.params[1:-1], atol=0.01)
    assert np.flatnonzero(np.abs(result.arrays["z"]) > 3).tolist() == [0]
    assert analysed(bins, said, table).arrays["z"][5] > 10


@pytest.mark.parametrize("method", ["smooth", "average"])
def test_history_is_measured_for_each_observer_and_is_no_loss_of_efficiency(method):
    rng = np.random.default_rng(0)
    bins = rng.normal(size=(6000, 5))
    said = bins[:, 0] + rng.normal(size=6000)
    for trial in range(6000):
        said[trial] = np.sign(said[trial] + (0.8 if trial < 3000 else -0.8) * np.sign(said[trial - 1]))
    table = {"subject": np.arange(6000) // 3000}
    result = analysed(bins, said, table, by="subject", history=1, ideal=np.eye(5)[0], method=method)
    np.testing.assert_allclose(result.tables["history"]["weight"], [0.8, -0.8], atol=0.08)
    np.testing.assert_allclose(result.tables["efficiency"]["efficiency"][::2], 0.5, atol=0.06)
    assert "Earlier trials" in ido.save_report(result, "out").read_text()


def test_bubbles_weigh_earlier_outcomes():
    task = ido.Bubbles([np.ones((8, 8)), -np.ones((8, 8))], n_bubbles=3, sigma=1, noise=3)
    trials = ido.simulate(task, ido.TemplateObserver(np.ones((8, 8))), n_trials=600)
    row = ido.template(trials, method="bubbles", history=1, **QUICK).tables["history"].iloc[0]
    assert row["term"] == "correct" and row["low"] < 0 < row["high"]


def test_a_wandering_gain_widens_the_efficiencys_interval():
    rng = np.random.default_rng(0)
    bins = rng.normal(size=(4000, 5))
    gain = np.exp(lfilter([0.14], [1, -0.99], rng.normal(size=4000)))
    said = gain * bins[:, 0] + rng.normal(size=4000) > 0
    ordered, shuffled = (
        analysed(bins[rows], said[rows], None, ideal=np.eye(5)[0]).tables["efficiency"].iloc[0]
        for rows in (slice(None), rng.permutation(4000))
    )
    assert ordered["efficiency"] == pytest.approx(shuffled["efficiency"]) and shuffled["design_effect"] == 1
    assert ordered["high"] - ordered["low"] > 1.5 * (shuffled["high"] - shuffled["low"])


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 3))
def test_held_noise_is_each_observers_residual_by_least_squares(seed, n_observers):
    rng = np.random.default_rng(seed)
    pixels, columns = rng.normal(size=(2, 60, 3))
    columns[:, 2] = 5 * columns[:, 0] + 1
    observers = rng.permutation(60) % n_observers
    noise = Noise([pixels], (3,), observers).holding(columns, observers)
    for own in np.arange(n_observers)[:, None] == observers:
        design = sm.add_constant(columns[own])
        expected = pixels[own] - design @ np.linalg.lstsq(design, pixels[own])[0]
        np.testing.assert_allclose(noise.times(np.eye(3)).T[own], expected, atol=1e-9)
    assert noise.df == 60 - 3 * n_observers
