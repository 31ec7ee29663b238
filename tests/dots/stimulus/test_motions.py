import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from scipy import stats

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.core.errors import NotMeasurableError
from idealobserver.dots import BayesObserver, MatchCounter, RandomDots
from idealobserver.dots.percepts.evidence import ideal_evidence

VARYING = [
    {"direction_sd": 20},
    {"coherence_sd": 0.2},
    {"sheets": (0, 90)},
    {"pattern": "rotation"},
    {"pattern": "expansion"},
]
SETTINGS = st.fixed_dictionaries(
    {
        "pattern": st.sampled_from(["translation", "rotation", "expansion"]),
        "sheets": st.sampled_from([None, (0, 180)]),
        "direction_sd": st.sampled_from([0, 25]),
        "coherence_sd": st.sampled_from([0, 0.4]),
        "coherence_frames": st.integers(1, 4),
        "direction_deg": st.sampled_from([0, 180]),
        "displacement": st.floats(0.05, 2),
        "signal": st.sampled_from(["same", "different"]),
        "lifetime": st.sampled_from([None, 3]),
        "interleave": st.sampled_from([1, 3]),
        "aperture": st.sampled_from(["square", "round"]),
        "edges": st.sampled_from(["wrap", "replace"]),
    }
)


def points(trials):
    """The dots before and after every step, as complex numbers."""
    return (each.astype(float) @ [1, 1j] for each in trials.steps)


@seed(0)
@given(SETTINGS, st.integers(0, 99))
def test_any_mixture_of_settings_moves_the_dots_as_it_says(settings, stream):
    dots = RandomDots(30, 0.5, n_frames=8, **settings)
    trials = dots.sample(4, seed=stream)
    np.testing.assert_array_equal(trials.positions, dots.sample(4, seed=stream).positions)
    order = 2 if dots.aperture == "round" else np.inf
    assert np.linalg.norm(trials.positions, order, axis=-1).max() <= 5 + 1e-6

    before, after = points(trials)
    signal = trials.signal[:, :, dots.interleave :]
    if dots.pattern == "translation":
        signal = signal & (np.abs(before) < 5 - dots.displacement)  # these cannot have wrapped
    middle = (before + after) / 2
    forwards = {
        "translation": np.ones_like(before),
        "expansion": before / 5,
        "rotation": 1j * middle / np.abs(middle) * np.abs(before) / 5,
    }[dots.pattern]
    expected = dots.displacement * forwards * (1 if dots.direction_deg == 0 else -1)
    if dots.coherence_sd:
        coherence = trials.frame_coherence[:, :, dots.interleave :]
        expected = expected * np.sign(coherence)[..., None]
        assert (signal.sum(axis=-1) <= np.ceil(30 * np.abs(coherence))).all()
    steps = (after - before)[signal]
    expected = expected[signal]
    np.testing.assert_allclose(np.abs(steps), np.abs(expected), atol=1e-5)
    if not dots.direction_sd:
        errors = np.abs(steps - expected)
        if dots.sheets:
            errors = np.minimum(errors, np.abs(steps + expected))
        assert (errors < 1e-5).all()


def test_a_seed_gives_the_dots_that_version_0_2_0_gave():
    dots = RandomDots(7, (0.3, 0.6), task="direction", n_frames=5, noise="direction", lifetime=3, jitter=0.1)
    np.testing.assert_allclose(
        dots.sample(3, seed=5).positions[-1, 0, -1, -1], [-2.4177642, -1.2428515], atol=1e-6
    )


def test_each_dot_keeps_a_direction_from_the_stated_spread():
    dots = RandomDots(4000, 1, task="direction", direction_sd=20, n_frames=3, displacement=0.01)
    trials = dots.sample(1)
    before, after = points(trials)
    steps = (after - before)[0, 0][:, np.abs(before[0, 0, 0]) < 4.9] * (2 * trials.state - 1)
    first, second = np.angle(steps, deg=True)
    assert stats.kstest(first, stats.norm(0, 20).cdf).pvalue > 0.01
    np.testing.assert_allclose(first, second, atol=0.02)


@pytest.mark.parametrize("signal", ["same", "different"])
def test_the_stored_coherence_is_what_each_frame_shows(signal):
    dots = RandomDots(50, 0.1, coherence_sd=0.2, coherence_frames=3, n_frames=9, signal=signal, positions=400)
    trials = dots.sample(2000)
    coherence = trials.frame_coherence
    before, after = points(trials)
    along = ((after - before).real + 5) % 10 - 5
    shown = (np.sign(along) * trials.signal[:, :, 1:]).sum(axis=-1)
    errors = shown - 50 * coherence[..., 1:]
    assert np.abs(errors).max() < 1
    assert abs(errors.mean()) < 0.02
    assert (np.diff(coherence) != 0).any(axis=(0, 1)).tolist() == [1, 0, 1, 0, 0, 1, 0, 0]
    for interval, mean in ((trials.state, 0.1), (1 - trials.state, 0)):
        draws = coherence[np.arange(2000), interval, 2::3].ravel()
        assert stats.kstest(draws, stats.norm(mean, 0.2).cdf).pvalue > 0.001


def test_sheets_share_the_signal_dots_equally():
    trials = RandomDots(10, 0.5, task="yes-no", sheets=(0, 90)).sample(4000)
    trials = trials.take(trials.state == 1)
    before, after = points(trials)
    n_upward = (trials.signal[:, :, 1:] & (np.abs((after - before).real) < 1e-5)).sum(axis=(1, 2, 3))
    assert set(n_upward) == {2, 3}
    assert n_upward.mean() == pytest.approx(2.5, abs=0.04)


@pytest.mark.parametrize("aperture", ["square", "round"])
@pytest.mark.parametrize("pattern", ["rotation", "expansion"])
@pytest.mark.parametrize("state", [0, 1])
def test_no_single_frame_gives_a_pattern_away(aperture, pattern, state):
    trials = RandomDots(1000, 1, task="direction", pattern=pattern, aperture=aperture, n_frames=30).sample(30)
    x, y = trials.positions[trials.state == state, 0, -1].reshape(-1, 2).T / 5
    uniform = ((x + 1) / 2, (y + 1) / 2)
    if aperture == "round":
        uniform = (x**2 + y**2, np.arctan2(y, x) / (2 * np.pi) % 1)
    counts, _, _ = np.histogram2d(*uniform, bins=10, range=[[0, 1]] * 2)
    assert stats.chisquare(counts.ravel()).pvalue > 0.001


@pytest.mark.parametrize("pattern", ["rotation", "expansion"])
def test_slow_and_smooth_judges_a_pattern_by_the_velocity_along_it(pattern):
    model = ido.dots.SlowSmooth.preset("tracking")
    trials = ido.simulate(RandomDots(100, 0.3, task="direction", pattern=pattern), model, n_trials=200)
    before, _ = points(trials)
    forwards = before * (1j if pattern == "rotation" else 1)
    sums = (model.velocity(*trials.steps) @ [1, 1j] * forwards.conj()).real.sum(axis=(1, 2, 3))
    assert (trials.response == (sums > 0)).all()
    assert (trials.response == trials.state).mean() > 0.95
    table = ido.dots.predict(trials.take(slice(20)), model, n_permutations=99).tables["predictions"]
    assert (table["predicted_direction_deg"] == np.where(sums[:20] > 0, 0, 180)).all()


def test_no_ideal_is_scored_for_reports_of_a_varying_signal():
    trials = RandomDots(20, task="report", direction_sd=20).sample(5)
    with pytest.raises(NotMeasurableError, match="spread of directions"):
        ideal_evidence(trials)


def test_no_model_is_named_best_for_a_pattern_that_its_rivals_cannot_see():
    dots = RandomDots(20, 0.3, task="direction", pattern="rotation")
    scores = ido.dots.predict(ido.simulate(dots, ido.dots.NearestNeighbour(), n_trials=90)).tables["scores"]
    assert not scores["best"].any()
    assert scores["status"].str.contains("only translation").all()


def test_a_folder_keeps_the_stimulus_and_each_frames_coherence():
    words = "--pattern rotation --sheets 0 180 --direction-sd 5 --coherence-sd 0.2 --coherence-frames 2"
    main(["dots", "make", *words.split(), "--n-frames", "4", "--n-dots", "9", "--out", "made"])
    dots = RandomDots(
        9,
        n_frames=4,
        pattern="rotation",
        sheets=(0, 180),
        direction_sd=5,
        coherence_sd=0.2,
        coherence_frames=2,
    )
    drawn = dots.sample(10).frame_coherence
    read = ido.dots.read_dots("made", table=pd.DataFrame({"trial": [7, 2], "key": [0, 1]}), response="key")
    assert read.stimulus == dots
    np.testing.assert_array_equal(read.frame_coherence, drawn[[6, 1]])
    np.testing.assert_allclose(pd.read_csv("made/positions.csv")["frame_coherence"][::9], drawn.ravel(), 1e-6)


@pytest.mark.parametrize("settings", VARYING, ids=str)
def test_no_observer_claims_to_be_ideal_or_exact_for_a_varying_signal(settings):
    dots = RandomDots(20, **settings)
    assert dots.ideal is None
    for observer in (MatchCounter(), BayesObserver(approximate=True)):
        assert "does not model" in observer.why_not_ideal(dots)
        assert observer.accuracy(dots) is None
    with pytest.raises(ido.InputError, match="not ideal"):
        BayesObserver().respond(dots.sample(2))
    with pytest.raises(ido.InputError, match="formula"):
        MatchCounter().d_prime(dots)
    if "coherence_sd" not in settings:
        with pytest.raises(ido.InputError, match=r"tolerance|slow-and-smooth"):
            MatchCounter().respond(dots.sample(2))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sheets": 2}, "two or more"),
        ({"sheets": (0, 360)}, "different angles"),
        ({"sheets": (0, 180), "task": "direction"}, "look the same"),
        ({"sheets": (0, 45), "positions": 400}, "continuous"),
        ({"direction_sd": -1}, "standard deviation"),
        ({"direction_sd": 5, "positions": 400}, "continuous"),
        ({"coherence_sd": 20}, "from 0 to 1"),
        ({"coherence_frames": 0}, "coherence_frames"),
        ({"pattern": "spiral"}, "rotation"),
        ({"pattern": "rotation", "task": "report"}, "anticlockwise"),
        ({"pattern": "expansion", "direction_deg": 90}, "outwards"),
        ({"pattern": "expansion", "noise": "walk"}, "give it away"),
        ({"pattern": "expansion", "displacement": 5}, "half of"),
    ],
)
def test_a_signal_that_cannot_be_shown_is_refused(settings, cause):
    with pytest.raises(ido.InputError, match=cause):
        RandomDots(**settings)
