import numpy as np
import pytest
from scipy import stats

import idealobserver as ido
from idealobserver.core.options import command_line
from idealobserver.energy import Filter, FilteredNoise, Partition, Screen, component, planar

TASK = FilteredNoise(component(), [25, 50, 100, 200, 300])


@pytest.mark.parametrize("shape", [(8, 16, 16), (9, 15, 13)])
def test_drawn_energies_have_the_distribution_of_those_from_movies(shape):
    task = FilteredNoise(planar((0.3, 0.9)) + 2 * component((-1, 0)), 150, shape=shape)

    def columns(trials):
        both = np.concatenate([np.stack([trials.versus, trials.features], axis=1), trials.pooled], axis=-1)
        ordered = np.hstack([both[np.arange(len(trials)), each] for each in (trials.state, 1 - trials.state)])
        return ordered[:, ordered.std(axis=0) > 0]

    movies = task.sample_movies(3000)
    made = columns(movies)
    drawn = columns(task.sample(20_000, seed=1))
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
    assert flicker.shares == pytest.approx([0, 0, 1])
    assert flicker.sample(3).names == ("slow", "fast")
    with pytest.raises(ido.InputError, match="same wave"):
        Partition(np.fft.fftshift(np.arange(512).reshape(8, 8, 8) // 200 + 1))
    with pytest.raises(ido.InputError, match="alias"):
        planar((1, 1))
    with pytest.raises(ido.InputError, match="clipped"):
        ido.energy.make(TASK, n_trials=1, contrast=0.5)


def test_a_shape_that_is_too_small_is_refused_without_naming_a_flag_that_does_not_exist():
    with command_line(), pytest.raises(ido.InputError, match=r"shape is \(32, 2, 2\)") as refusal:
        FilteredNoise(planar(), shape=(32, 2, 2))
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("velocity", [(1, 0), (0.6, -0.8)])
def test_scrambled_noise_has_the_frames_of_planar_noise_and_a_third_of_its_sectors_on_the_plane(velocity):
    shape = (64, 48, 48)
    planar = ido.energy.planar(velocity).power(shape)
    scrambled = ido.energy.scrambled(velocity).power(shape)
    np.testing.assert_allclose(
        scrambled.sum(axis=0), planar.sum(axis=0), atol=0.03 * planar.sum(axis=0).max()
    )
    unmoved = np.isclose(scrambled, planar, rtol=0.01, atol=1e-12).all(axis=0)
    assert planar[:, unmoved].sum() / planar.sum() == pytest.approx(1 / 3, abs=0.05)
