import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from idealobserver.dots import RandomDots

RULES = st.fixed_dictionaries(
    {
        "positions": st.sampled_from([None, 100, 400, 441]),
        "signal": st.sampled_from(["same", "different"]),
        "noise": st.sampled_from(["position", "walk", "direction"]),
        "lifetime": st.sampled_from([None, 3]),
        "interleave": st.sampled_from([1, 3]),
        "aperture": st.sampled_from(["square", "round"]),
        "edges": st.sampled_from(["wrap", "replace"]),
    }
)


@given(RULES, st.integers(0, 99))
def test_dots_stay_in_the_aperture_and_move_as_their_correspondences_say(rules, seed):
    dots = RandomDots(40, 0.5, task="direction", n_frames=9, **rules)
    trials = dots.sample(6, seed=seed)
    lag = rules["interleave"]
    reach = (
        np.linalg.norm(trials.positions, axis=-1)
        if rules["aperture"] == "round"
        else np.abs(trials.positions)
    )
    assert reach.max() <= 5
    assert not trials.moves[:, :, :lag].any()
    steps = trials.positions[:, :, lag:] - trials.positions[:, :, :-lag]
    along = steps * (2 * trials.state - 1)[:, None, None, None, None]
    signal = along[trials.signal[:, :, lag:]]
    assert np.abs(signal[:, 1]).max() < 1e-5
    assert (
        np.isclose(signal[:, 0], dots.displacement, atol=1e-5) | ((signal[:, 0] <= 0) & dots.field.wraps)
    ).all()
    if dots.field.wraps and not rules["lifetime"]:
        assert (trials.signal[:, :, lag:].sum(axis=-1) == 20).all()
    if rules["positions"]:
        assert all(len(np.unique(frame, axis=0)) == 40 for frame in trials.positions.reshape(-1, 40, 2))


@pytest.mark.parametrize("signal", ["same", "different"])
@pytest.mark.parametrize("noise", ["position", "walk", "direction"])
def test_the_six_rules_differ_as_they_should(signal, noise):
    trials = RandomDots(400, 0.5, task="direction", n_frames=3, signal=signal, noise=noise).sample(5)
    first = trials.signal[:, 0, 1]
    second = trials.signal[:, 0, 2]
    assert second[first].mean() == pytest.approx(1 if signal == "same" else 0.5, abs=0.06)
    steps = (np.diff(trials.positions[:, 0], axis=1).swapaxes(1, 2)[~first & ~second] + 5) % 10 - 5
    assert np.allclose(np.linalg.norm(steps, axis=-1), 0.5, atol=1e-5) == (noise != "position")
    assert np.allclose(steps[:, 0], steps[:, 1], atol=1e-5) == (noise == "direction")


def test_the_number_of_signal_dots_keeps_its_mean():
    def signal_dots(n_dots, coherence):
        return RandomDots(n_dots, coherence, task="direction").sample(20_000).signal.sum(axis=(1, 2, 3))

    assert set(signal_dots(100, 0.29)) == {29}
    assert signal_dots(10, 0.032).mean() == pytest.approx(0.32, abs=0.01)


def test_lifetimes_are_staggered():
    moved = RandomDots(120, 1, task="direction", n_frames=20, lifetime=4).sample(1).signal[0, 0, 1:]
    assert set(moved.sum(axis=1)) == {90}
    assert (moved[4:] == moved[:-4]).all()


@pytest.mark.parametrize("aperture", ["square", "round"])
@pytest.mark.parametrize("lifetime", [None, 60])
def test_density_stays_uniform_at_full_coherence(aperture, lifetime):
    dots = RandomDots(
        500, 1, task="yes-no", n_frames=100, lifetime=lifetime, aperture=aperture, direction_deg=30
    )
    x, y = dots.sample(30).positions[:, 0, -1].reshape(-1, 2).T
    uniform = (
        ((x**2 + y**2) / 25, np.arctan2(y, x) / (2 * np.pi) % 1)
        if aperture == "round"
        else (x / 10 + 0.5, y / 10 + 0.5)
    )
    assert stats.chisquare(np.histogram2d(*uniform, bins=6, range=[[0, 1]] * 2)[0].ravel()).pvalue > 0.001


@pytest.mark.parametrize("side", [3, 4, 9, 20])
def test_a_round_lattice_can_be_filled(side):
    n_cells = RandomDots(1, positions=side**2, aperture="round").field.n_cells
    centres = np.arange(side) - (side - 1) / 2
    assert n_cells == (np.hypot(centres[:, None], centres) < side / 2).sum()
    frame = RandomDots(n_cells, positions=side**2, aperture="round").sample(1).positions[0, 0, 1]
    assert len(np.unique(frame, axis=0)) == n_cells
