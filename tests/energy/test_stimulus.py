from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.energy import (
    BandObserver,
    EnergyDetector,
    Filter,
    FilteredNoise,
    Partition,
    Screen,
    component,
    planar,
)
from idealobserver.energy.accuracy import weighted_accuracy
from idealobserver.io.media.video import Video

SHAPE = (32, 32, 32)
WEIGHTS = np.array([-0.3, 0, 0.3, 1, 0.3, -0.25, 0, 0, 0, 0, 0, 0, -0.3])
TASK = FilteredNoise(component(), [25, 50, 100, 200, 300])


@given(st.tuples(*[st.integers(8, 21)] * 3), st.floats(0.1, 1.3), st.sampled_from([0, 45, 90, 200.5]))
def test_bands_hold_all_the_energy_and_agree_with_the_full_transform(shape, speed, angle):
    bands = Partition.about(speed * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]), shape)
    movie = np.random.default_rng(0).normal(3, 1, shape)
    energies = bands.energies(movie)
    assert energies.sum() == pytest.approx((movie**2).sum(), rel=1e-12) and bands.counts.sum() == movie.size
    full = np.zeros(shape, dtype=int)
    full[..., : shape[2] // 2 + 1] = bands.labels
    full = np.maximum(full, np.roll(np.flip(full), 1, axis=(0, 1, 2)))
    assert energies == pytest.approx(
        np.bincount(full.ravel(), np.abs(np.fft.fftn(movie, norm="ortho")).ravel() ** 2, 14)
    )


def test_counts_shares_and_band_weights_match_the_reference():
    task = FilteredNoise(planar())
    assert task.partition.counts.tolist() == [
        20262,
        696,
        486,
        458,
        942,
        944,
        722,
        1110,
        1052,
        1150,
        1110,
        1052,
        1150,
        1634,
    ]
    assert task.shares == pytest.approx(
        [0, 0.1120, 0.0951, 0.1206, 0.3101, 0.2157, 0.1465, *[0] * 7], abs=5e-5
    )
    assert task.band_weights(100)[:6] / task.band_weights(100)[3] == pytest.approx(
        [0.497, 0.602, 0.805, 1, 0.701, 0.624], abs=5e-4
    )
    assert TASK.shares[4] == pytest.approx(1)
    assert FilteredNoise(component((-1, 0)), partition=task.partition).shares[13] == pytest.approx(1)


@pytest.mark.parametrize(("m", "s"), [(1, 1), (10, 0.5), (100, 0.2), (5000, 0.1), (3, 1000)])
def test_equal_pairs_give_the_incomplete_beta(m, s):
    assert weighted_accuracy(np.ones(1), np.full(1, s), np.full(1, m)) == pytest.approx(
        special.betainc(m, m, (1 + s) / (2 + s)), abs=1e-10
    )


@pytest.mark.parametrize(
    ("signal", "energy", "pooling", "accuracy", "threshold"),
    [
        (component, 25, "ideal", 0.888938, 12.559),
        (component, 25, "power", 0.885938, 12.628),
        (component, 25, "bands", 0.655723, 42.631),
        (planar, 50, "ideal", 0.896457, 25.600),
        (planar, 50, "power", 0.895952, 25.619),
        (planar, 50, "bands", 0.652500, 86.501),
    ],
)
def test_detectors_match_the_reference_and_their_own_trials(signal, energy, pooling, accuracy, threshold):
    task, detector = FilteredNoise(signal(), energy), EnergyDetector(pooling)
    assert detector.accuracy(task) == pytest.approx(accuracy, abs=1e-6)
    assert ido.observer_threshold(task.at, detector, levels=(0, 1000)).tables["thresholds"][
        "threshold"
    ].item() == pytest.approx(threshold, abs=1e-3)
    trials = ido.simulate(task, detector, n_trials=20_000)
    assert np.mean(trials.response == trials.state) == pytest.approx(accuracy, abs=0.01)


def test_a_noisy_band_observers_accuracy_matches_its_trials():
    person = BandObserver(WEIGHTS, band_noise=30, central_noise=40, bias=25, lapse=0.1)
    trials = ido.simulate(TASK, person, n_trials=100_000)
    assert np.mean(trials.response == trials.state) == pytest.approx(person.accuracy(TASK), abs=0.004)


@pytest.mark.parametrize("shape", [(8, 16, 16), (9, 15, 13)])
def test_drawn_energies_have_the_distribution_of_those_from_movies(shape):
    task = FilteredNoise(planar((0.3, 0.9)) + 2 * component((-1, 0)), 150, shape=shape)

    def columns(trials):
        both = np.concatenate([np.stack([trials.versus, trials.features], axis=1), trials.pooled], axis=-1)
        ordered = np.hstack([both[np.arange(len(trials)), each] for each in (trials.state, 1 - trials.state)])
        return ordered[:, ordered.std(axis=0) > 0]

    movies = task.sample_movies(3000)
    made, drawn = columns(movies), columns(task.sample(20_000, seed=1))
    assert stats.ks_2samp(made, drawn).pvalue.min() > 0.01 / made.shape[1]
    np.testing.assert_allclose(np.corrcoef(made.T), np.corrcoef(drawn.T), atol=0.08)
    assert np.mean(movies.movies.astype(float) ** 2) == pytest.approx(1 + 75 / np.prod(shape), rel=0.002)


def test_a_planar_signal_moves_at_its_velocity_in_degrees_and_seconds():
    screen = Screen(pixels_per_degree=32, frame_rate=64)
    task = FilteredNoise(
        planar(screen.velocity((1, -2)), frequency=screen.frequency(4)), shape=screen.shape(0.5, 2)
    )
    assert ido.energy.velocity(task.signal_movies(1)[0])[:2] == pytest.approx((0.5, -1), abs=0.08)


def test_own_filters_and_partitions_work_and_impossible_ones_are_refused():
    t = np.abs(np.fft.fftfreq(8))[:, None, None] + np.zeros((8, 8, 8))
    flicker = FilteredNoise(
        Filter(lambda t, y, x: (t > 0.2) + 0 * y * x),
        shape=(8, 8, 8),
        partition=Partition(1 + (t > 0.2), ["slow", "fast"]),
    )
    assert flicker.shares == pytest.approx([0, 0, 1]) and flicker.sample(3).names == ("slow", "fast")
    with pytest.raises(ido.InputError, match="same wave"):
        Partition(np.fft.fftshift(np.arange(512).reshape(8, 8, 8) // 200 + 1))
    with pytest.raises(ido.InputError, match="alias"):
        planar((1, 1))
    with pytest.raises(ido.InputError, match="clipped"):
        ido.energy.make(TASK, n_trials=1, contrast=0.5)


@pytest.fixture(scope="module")
def answered():
    total = 2 * TASK.partition.counts[1:] + np.outer(np.mean(TASK.levels), TASK.shares[1:])[0]
    noise = np.sqrt(4 * WEIGHTS**2 @ TASK.partition.counts[1:])
    person = ido.LinearObserver(
        WEIGHTS / noise, bias=0.2, variance="linear", delta=noise / (WEIGHTS @ total), labels=(0, 1)
    )
    return ido.simulate(TASK, person, n_trials=6000)


@pytest.mark.parametrize("variance", ["tied", "linear"])
def test_the_papers_experiment_is_recovered_with_its_negative_weights(answered, variance):
    result = ido.credit(answered, variance=variance, lapse=0, n_permutations=0, n_resamples=0)
    weights = result.tables["weights"]
    assert np.degrees(np.arccos(weights["relative"] @ WEIGHTS / np.linalg.norm(WEIGHTS))) < 8
    assert (weights["high"][WEIGHTS < 0] < 0).all() and result.tables["level_check"]["p"].item() > 0.01
    assert set(weights["ideal_source"]) == {"the ideal weighting of whole bands"}
    assert len(ido.plot(result, "sphere").axes) == 3


@pytest.mark.filterwarnings("ignore:The responses depart")  # without their bias
def test_every_coding_of_the_responses_gives_the_same_weights(answered):
    second = answered.state[:, None] == 1
    parts = {
        "b": answered.features,
        "a": answered.versus,
        "s": np.where(second, answered.features, answered.versus),
        "n": np.where(second, answered.versus, answered.features),
    }
    table = pd.concat([pd.DataFrame(values).add_prefix(f"{name}_") for name, values in parts.items()], axis=1)
    table = table.assign(
        where=answered.state + 1, right=np.where(answered.response == answered.state, "correct", "incorrect")
    )

    def fit(features, versus, bias=True, **columns):
        return ido.fit_weights(
            ido.read_trials(table, features=features, versus=versus, correct="right", **columns),
            variance="tied",
            lapse=0,
            bias=bias,
        )

    expected = ido.fit_weights(answered, variance="tied", lapse=0)
    for found in (fit("b_*", "a_*", state="where"), fit("s_*", "n_*", signal_in="where")):
        assert [*found.weights, found.bias] == pytest.approx([*expected.weights, expected.bias])
    assert fit("s_*", "n_*").weights == pytest.approx(fit("b_*", "a_*", bias=False, state="where").weights)
    with pytest.raises(ido.InputError, match="--signal-in"):
        fit("s_*", "n_*", state="where")


def test_tuning_within_a_band_is_detected():
    trials = ido.simulate(FilteredNoise(component(), [5, 10, 20, 40]), EnergyDetector("power"), n_trials=4000)
    with pytest.warns(ido.IdealObserverWarning) as caught:
        result = ido.credit(trials, variance="tied", lapse=0, n_permutations=0, n_resamples=0)
    assert result.tables["level_check"]["chi2"].item() > 300 and any(
        "tuned within" in str(each.message) for each in caught
    )


def test_made_movies_videos_and_tables_agree_and_feed_credit():
    main(
        [
            "energy",
            "make",
            "--stimulus",
            "planar",
            "--energy",
            "400",
            "--size",
            "16",
            "--duration",
            "16",
            "--n-trials",
            "150",
            "--video",
            "--out",
            "made",
        ]
    )
    movies, made = np.load("made/movies.npy"), pd.read_csv("made/bands.csv")
    np.testing.assert_array_equal(
        next(Video("made/trial_00002_1.mkv").chunks(99)),
        np.clip(np.rint(127.5 * (1 + 0.2 * movies[1, 1])), 0, 255),
    )
    lead = made["second_band_4"] - made["first_band_4"] + np.random.default_rng(0).normal(0, 150, 150)
    made[["trial"]].assign(choice=(lead > 0) * 1).iloc[::-1].to_csv("answers.csv", index=False)
    main(["energy", "bands", "made", "--responses", "answers.csv", "--out", "bands"])
    again = pd.read_csv("bands/bands.csv").iloc[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(again[made.columns], made, rtol=1e-5)
    main(
        [
            "energy",
            "bands",
            "made/trial_00001_1.mkv",
            "made/trial_00001_0.mkv",
            "--n-intervals",
            "2",
            "--velocity",
            "1",
            "0",
            "--out",
            "video",
        ]
    )
    assert pd.read_csv("video/bands.csv")["second_band_4"].item() / 25.5**2 == pytest.approx(
        made["second_band_4"][0], rel=0.01
    )
    main(
        [
            "credit",
            "bands/bands.csv",
            "--features",
            "second_*",
            "--versus",
            "first_*",
            "--response",
            "choice",
            "--state",
            "state",
            "--resamples",
            "0",
            "--out",
            "out",
        ]
    )
    assert ido.load("out").tables["weights"]["weight"].idxmax() == 3 and Path("out/sphere.svg").exists()


def test_a_frequency_of_zero_is_refused_and_not_replaced_by_the_default():
    with pytest.raises(ido.InputError, match="above 0"):
        ido.energy.band_table(np.ones(SHAPE), velocity=(1, 0), frequency=0)
