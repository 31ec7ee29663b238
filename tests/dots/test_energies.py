"""Motion energy from positions, against a rendered convolution and a plain sum over pairs."""

from math import factorial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import idealobserver as ido
from idealobserver.cli.main import main

RECORDED = {"frame_rate": 60, "speed": 4}


def in_time(order, rate):
    u = 60 * np.arange(int(0.3 * rate + 1e-9) + 1) / rate
    return u**order * np.exp(-u) * (1 / factorial(order) - u**2 / factorial(order + 2))


def by_filtering(movie, rate, a, b):
    """Adelson and Bergen's scheme, written out on a fine grid, for rightward motion."""
    step = 0.025
    x, y = np.meshgrid(np.arange(-5, 5, step), np.arange(-0.8, 0.8, step))
    spatial = np.zeros((len(movie) + len(in_time(3, rate)) - 1, *x.shape), complex)
    for frame, dots in enumerate(movie):
        for dot_x, dot_y in dots:
            spatial[frame] += (1 - 1j * (x - dot_x) / a) ** -4 * np.exp(-((y - dot_y) ** 2) / (2 * b**2))
    fast, slow = (lfilter(in_time(order, rate), 1, spatial, axis=0) for order in (3, 5))
    right = (fast.real + slow.imag) ** 2 + (slow.real - fast.imag) ** 2
    left = (fast.real - slow.imag) ** 2 + (slow.real + fast.imag) ** 2
    return (right - left).sum(axis=(1, 2)) * step**2


def test_energy_equals_filtering():
    movie = np.random.default_rng(0).uniform(-0.4, 0.4, (8, 3, 2))
    expected = by_filtering(movie, 75, 0.35, 0.05)
    assert ido.dots.motion_energy(movie, 75) == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


def test_one_rightward_step_is_positive_and_causal():
    movie = np.full((4, 1, 2), np.nan)
    movie[0], movie[3] = (0, 0), (0.2, 0)
    energy = ido.dots.motion_energy(movie, frame_rate=75)
    assert (energy[:3].any(), energy.argmax()) == (False, 6)
    assert [energy.max(), energy.sum()] == pytest.approx([0.00111317, 0.00584099], rel=1e-5)


@given(st.integers(0, 10**6), st.floats(0, 360), st.sampled_from([1, 50]), st.sampled_from([0.02, 0.4]))
def test_energy_equals_a_plain_sum_over_pairs(seed, direction, size, b):
    rng = np.random.default_rng(seed)
    movie = size * rng.random((25, 6, 2)) + 100
    movie[rng.random((25, 6)) < 0.2] = np.nan
    turned = (movie @ [1, 1j]) * np.exp(-1j * np.radians(direction))
    fast, slow = (np.pad(in_time(order, 60), (50, 50)) for order in (3, 5))
    expected = np.zeros(25 + 18)
    for p, q in zip(*np.triu_indices(25, 1), strict=True):
        steps = (turned[q] - turned[p][:, None]).ravel()
        steps = steps[np.isfinite(steps)]
        spatial = np.sum(((1 - 1j * steps.real / 0.7) ** -7).imag * np.exp(-((steps.imag / b) ** 2) / 4))
        t = 50 + np.arange(len(expected))
        expected += (
            1.25 * np.pi**1.5 * 0.35 * b * spatial * (slow[t - p] * fast[t - q] - fast[t - p] * slow[t - q])
        )
    found = ido.dots.motion_energy(movie, 60, filter_size=(0.35, b), direction_deg=direction)
    assert found == pytest.approx(expected, abs=1e-4 * max(np.abs(expected).max(), 0.03 * b))


@pytest.mark.parametrize(
    "display",
    [
        {"speed": 1},
        {"speed": 8, "interleave": 3},
        {"speed": 30, "frame_rate": 120},
        {"speed": 12, "direction_deg": 90},
        {"speed": 5, "direction_deg": (0, 180)},
        {"speed": 5, "task": "2afc", "direction_deg": 45},
    ],
)
def test_the_filters_suit_the_stimulus(display):
    trials = ido.dots.RandomDots(30, 0.6, duration=0.4, **{"task": "direction"} | display).sample(20)
    table = ido.dots.energy(trials).tables["energy"]
    total = table.filter(regex="^(second_)?energy").sum(axis=1) - table.filter(like="first_").sum(axis=1)
    assert ((total > 0) == trials.state).all()
    assert table["signal"].to_numpy() == pytest.approx(0.24 * (2 * trials.state - 1))


def test_bins_hold_each_pairs_whole_energy_up_to_the_trials_end():
    positions = np.random.default_rng(1).uniform(-1, 1, (3, 30, 5, 2))
    np.save("dots.npy", positions)
    responses = pd.DataFrame(
        {"trial": [3, 1, 2, 2], "rt": [0.25, 0.8, np.nan, 0.1], "coherence": [-0.1, 0.2, 0, 0]}
    )

    def total(trial, n_frames):
        return ido.dots.motion_energy(positions[trial, :n_frames], 60).sum()

    onset, end = (
        ido.dots.energy("dots.npy", table=responses, until="rt", align=each, **RECORDED)
        for each in ("onset", "end")
    )
    table = onset.tables["energy"]
    assert table.filter(like="energy").iloc[0].tolist() == pytest.approx(
        [*np.diff([0, *(total(2, n) for n in (6, 12, 15))]), np.nan, np.nan], nan_ok=True, abs=1e-6
    )
    assert table[["n_bins", "signal"]].to_numpy() == pytest.approx(np.array([[3, -0.025], [5, 0.1], [1, 0]]))
    assert onset.arrays["energy"][0].sum() == pytest.approx(total(2, 15), abs=1e-6)
    assert dict(onset.tables["dropped"].to_numpy()) == {"empty rt": 1}
    backwards = end.tables["energy"].filter(like="energy")
    assert backwards.iloc[0, :3].tolist() == pytest.approx(
        np.diff([0, *(total(2, n) for n in (3, 9, 15))])[::-1], abs=1e-6
    )
    assert backwards.iloc[1, :4].tolist() == pytest.approx([0, 0, 0, total(0, 30) - total(0, 24)], abs=1e-6)


def test_two_commands_lead_from_positions_to_a_kernel(capsys):
    """The simulated observer adds up rightward steps in the first of three bins."""
    dots = ido.dots.RandomDots(
        6, (0, 0.2), task="direction", size=2, speed=4, duration=0.3, signal="different"
    )
    trials = dots.sample(1500, seed=2)
    steps = trials.positions[:, 0, 1:6, None] - trials.positions[:, 0, :5, :, None]
    pull = np.sum(
        steps[..., 0] * np.exp(-((steps[..., 0] / 0.2) ** 2) - (steps[..., 1] / 0.1) ** 2), axis=(1, 2, 3)
    )
    np.save("dots.npy", trials.positions)
    trials.table.assign(choice=(pull > 0) * 1).to_csv("answers.csv", index=False)
    words = "dots energy dots.npy --frame-rate 60 --speed 4 --responses answers.csv --out e"
    main(words.split())
    assert "`--count n_bins` and `--control signal`" in capsys.readouterr().out
    roles = ["--features", "energy_*", "--count", "n_bins", "--control", "signal", "--response", "choice"]
    main(["credit", "e/energy.csv", *roles, "--permutations", "0", "--resamples", "0", "--out", "kernel"])
    assert (pd.read_csv("kernel/weights.csv")["p_corrected"] < 0.01).tolist() == [True, False, False]


def log_of(positions, **keys):
    trial, frame, _ = np.indices(positions.shape[:3]).reshape(3, -1)
    x, y = positions.reshape(-1, 2).T
    return pd.DataFrame(
        {name: np.asarray(values)[trial] for name, values in keys.items()}
        | {"frame": frame + 1, "x": x, "y": y}
    )


@pytest.mark.parametrize("column", ["block", "Run", "session", "subject"])
def test_trial_numbers_may_start_anew(column):
    positions = np.random.default_rng(3).random((4, 2, 3, 2))
    keys = {column: [2, 2, 1, 1], "trial": [1, 2, 1, 2]}
    answers = pd.DataFrame(keys).assign(angle=[10, 20, 30, 40])
    trials = ido.dots.read_dots(log_of(positions, **keys), table=answers, response="angle")
    assert (trials.positions[:, 0] == positions).all()
    with pytest.raises(ido.InputError, match=f"needs one column `{column}`"):
        ido.dots.read_dots(log_of(positions, **keys), table=answers.drop(columns=column))


@pytest.mark.parametrize("frames", [np.arange(1, 7), [5000.2, 5016.5, 5033.6, 5050.1, 5066.4, 5083.5]])
def test_a_frame_without_rows_still_takes_its_time(frames):
    positions = np.random.default_rng(4).random((1, 6, 3, 2))
    log = log_of(positions, trial=[1]).query("frame != 3")
    log["frame"] = np.take(frames, log["frame"] - 1)
    positions[:, 2] = np.nan
    assert ido.dots.energy(log, **RECORDED).arrays["energy"] == pytest.approx(
        ido.dots.motion_energy(positions, 60), abs=1e-7
    )


def recorded(**display):
    """Sixty trials, their log of dots, and their table."""
    trials = ido.dots.RandomDots(10, 0.6, size=4, speed=4, duration=0.3, **display).sample(60)
    table = trials.table.assign(trial=np.arange(1, 61), state=trials.state)
    return trials, log_of(trials.positions[:, 0], trial=table["trial"]), table


@pytest.mark.parametrize("direction", [90, 135])
def test_recorded_dots_are_filtered_along_their_own_axis(direction):
    trials, log, table = recorded(task="direction", direction_deg=direction)
    found = ido.dots.energy(log, table=table, **RECORDED).tables["energy"]
    assert ((found.filter(like="energy").sum(axis=1) > 0) == trials.state).all()
    assert found["signal"].to_numpy() == pytest.approx(0.18 * (2 * trials.state - 1))


def test_recorded_trials_without_motion_have_no_signal():
    trials, log, table = recorded(task="yes-no")
    found = ido.dots.energy(log, table=table, task="yes-no", **RECORDED).tables["energy"]
    assert found["signal"].to_numpy() == pytest.approx(0.18 * trials.state)


def test_energy_that_does_not_go_with_the_signal_is_pointed_out():
    _, log, table = recorded(task="direction", direction_deg=90)
    with pytest.warns(ido.IdealObserverWarning, match="opposes the signal"):
        ido.dots.energy(log.assign(y=-log["y"]), table=table, **RECORDED)
    with pytest.warns(ido.IdealObserverWarning, match="does not follow the signal"):
        ido.dots.energy(log, table=table.assign(trial=np.roll(table["trial"], 1)), **RECORDED)


def test_pixels_are_not_taken_for_degrees():
    _, log, _ = recorded(task="direction")
    pixels = log.assign(x=40 * log["x"], y=40 * log["y"])
    with pytest.raises(ido.InputError, match="seem to be pixels"):
        ido.dots.energy(pixels, **RECORDED)
    assert ido.dots.energy(pixels, pixels_per_degree=40, **RECORDED).arrays["energy"] == pytest.approx(
        ido.dots.energy(log, **RECORDED).arrays["energy"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frame_rate": None}, "need `frame_rate`"),
        ({"speed": None}, "need `speed`"),
        ({"frame_rate": 0.0167}, "frames per second"),
        ({"filter_size": [0.35]}, "two positive numbers"),
        ({"bin": 0.001}, "at least one frame"),
        ({"table": pd.DataFrame({"trial": [1, 2]})}, "no row for 1 trial"),
        ({"table": pd.DataFrame({"trial": [0, 1, 2]})}, "without a stimulus"),
        ({"table": pd.DataFrame({"trial": [1, 2, 3], "rt": 450}), "until": "rt"}, "in seconds"),
        ({"table": pd.DataFrame({"trial": [1, 2, 3], "n_bins": 1})}, "already have `n_bins`"),
    ],
)
def test_bad_input_is_named(options, cause):
    np.save("dots.npy", np.zeros((3, 4, 2, 2)))
    with pytest.raises(ido.InputError, match=cause):
        ido.dots.energy("dots.npy", **RECORDED | options)


@pytest.mark.parametrize(("rate", "sets"), [(75, 3), (60, 3), (60, 1)])
def test_opponent_energy_of_a_movie_has_the_dots_sign(rate, sets):
    dots = ido.dots.RandomDots(
        6,
        0.512,
        task="direction",
        size=5,
        signal="different",
        interleave=sets,
        frame_rate=rate,
        speed=5,
        duration=0.5,
    )
    trials = dots.sample(10)
    movies = ido.dots.render(trials.positions[:, 0], size=5, pixels_per_degree=13)
    assert np.mean((ido.energy.opponent_energy(movies, rate).sum(axis=1) > 0) == trials.state) >= 0.9


def test_real_kernel_given_coherence(data):
    folder = data / "dots_kernel"
    roles = {"features": ["me_bef", "me_aft"], "response": "choice", "control": "coh", "participant": "none"}
    result = ido.credit(folder / "trials.csv", **roles, lapse=0, n_permutations=0, n_resamples=0)
    reference = pd.read_csv(folder / "ref_probit.csv").query("model == 'with_coherence'").set_index("term")
    assert result.tables["weights"]["weight"].tolist() == pytest.approx(
        reference["weight"][roles["features"]].tolist(), abs=1e-3
    )


def test_a_kernel_is_drawn_against_bins_and_not_against_energy():
    shown = ido.dots.RandomDots(10, 0.1, task="direction", speed=5, size=5, duration=0.3).sample(200)
    table = ido.dots.energy(shown).tables["energy"]
    table["choice"] = np.random.default_rng(0).integers(2, size=200)
    kernel = ido.credit(table, features="energy_*", response="choice", n_permutations=0, n_resamples=0)
    assert kernel.plot("weights").axes[0].get_xlabel() == "Energy bin"
