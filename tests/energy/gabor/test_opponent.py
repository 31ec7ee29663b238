import numpy as np
import pytest

from idealobserver.energy import opponent_energy


def rolling(vx, vy):
    """Noise that moves by whole pixels."""
    picture = np.random.default_rng(0).normal(size=(64, 64))
    return np.array([np.roll(picture, (vy * frame, vx * frame), axis=(0, 1)) for frame in range(32)])


@pytest.mark.parametrize(("direction", "vx", "vy"), [(0, 1, 0), (90, 0, -1), (225, -1, 1)])
def test_opponent_energy_has_the_sign_of_the_motion(direction, vx, vy):
    movies = np.array([rolling(vx, vy), rolling(-vx, -vy)])
    along, against = opponent_energy(movies, 24, direction_deg=direction)[:, 8:-8]
    assert (along > 0).all()
    assert (against < 0).all()
