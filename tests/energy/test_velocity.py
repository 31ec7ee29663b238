import numpy as np
import pytest

import idealobserver as ido
from idealobserver.core.options import command_line
from idealobserver.energy import local_velocity, velocity


def drifting(vx, vy, seed=0, shape=(32, 64, 64)):
    """A window on a larger picture of noise that moves at any velocity."""
    f = np.fft.fftfreq(128)
    picture = np.fft.fft2(np.random.default_rng(seed).normal(size=(128, 128)))
    phases = np.arange(shape[0])[:, None, None] * (f * vx + f[:, None] * vy)
    return np.fft.ifft2(picture * np.exp(-2j * np.pi * phases)).real[:, : shape[1], : shape[2]]


def test_the_velocity_of_drifting_noise_is_found():
    truths = np.random.default_rng(0).uniform(-1.8, 1.8, (9, 2))
    errors = [
        np.hypot(*(velocity(drifting(*truth, seed))[:2] - truth))
        for seed, truth in enumerate([*truths, np.zeros(2)])
    ]
    assert np.median(errors) < 0.005
    assert max(errors) < 0.02


def test_local_windows_see_each_region_and_own_weights_choose_among_motions():
    movie = np.concatenate([drifting(1, 0.3), drifting(-0.5, -1, 1)], axis=2)
    table = local_velocity(movie, jobs=2)
    for rows, truth in ((table["column"] < 48, [1, 0.3]), (table["column"] > 80, [-0.5, -1])):
        np.testing.assert_allclose(table.loc[rows, ["vx", "vy"]].median(), truth, atol=0.03)
    coarse, fine = (
        ido.energy.FilteredNoise(ido.energy.planar(v, frequency=f), shape=(32, 64, 64)).signal_movies(1)[0]
        for v, f in (((1, 0), 0.07), ((-0.7, 0), 0.2))
    )
    assert velocity(coarse + fine, pooling=lambda f, _: f < 0.11).x > 0.8
    assert velocity(coarse + fine, pooling=lambda f, _: f > 0.15).x < -0.5


@pytest.mark.parametrize(
    ("movie", "cause"),
    [
        (np.full((16, 32, 32), 7.1), "no motion"),
        (np.random.default_rng(0).normal(size=(16, 32, 32)), "no motion"),
        (drifting(1, 0)[:, :1].repeat(64, axis=1), "aperture"),
        (drifting(2.6, 0), "too fast"),
        (drifting(7, 0), ("no ", "too fast")),
        (drifting(1, 0) + drifting(-1, 0, 1), "no single"),
        (drifting(1, 0) + drifting(0, 1, 1), "no single"),
    ],
)
def test_a_velocity_that_is_not_determined_is_empty(movie, cause):
    found = velocity(movie)
    assert np.isnan(found.x)
    assert found.status.startswith(cause)


@pytest.mark.parametrize("pooling", [[0, 0, 0, 1, 0, 0], [-0.3, 0, 0.3, 1, 0.3, -0.25], [1, 1, 2, 3, 2, 1]])
def test_pooling_weights_give_the_true_velocity_or_none(pooling):
    found = np.array([velocity(drifting(1, 0, seed), pooling=pooling)[:2] for seed in range(3)])
    assert not (np.hypot(found[:, 0] - 1, found[:, 1]) > 0.15).any()
    assert np.isfinite(found).all() or min(pooling) <= 0
    for noise in np.random.default_rng(0).normal(size=(5, 16, 32, 32)):
        assert velocity(noise, pooling=pooling).status.startswith("no motion")


def test_a_status_names_options_as_the_user_types_them():
    movie = drifting(2.6, 0)
    assert "Raise `max_speed`" in velocity(movie).status
    with command_line():
        assert "Raise `--max-speed`" in velocity(movie).status
