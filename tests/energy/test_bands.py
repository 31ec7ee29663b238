import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.energy import FilteredNoise, Partition, component, planar

TASK = FilteredNoise(component(), [25, 50, 100, 200, 300])


@given(st.tuples(*[st.integers(8, 21)] * 3), st.floats(0.1, 1.3), st.sampled_from([0, 45, 90, 200.5]))
def test_bands_hold_all_the_energy_and_agree_with_the_full_transform(shape, speed, angle):
    bands = Partition.about(speed * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]), shape)
    movie = np.random.default_rng(0).normal(3, 1, shape)
    energies = bands.energies(movie)
    assert energies.sum() == pytest.approx((movie**2).sum(), rel=1e-12)
    assert bands.counts.sum() == movie.size
    full = np.zeros(shape, dtype=int)
    full[..., : shape[2] // 2 + 1] = bands.labels
    full = np.maximum(full, np.roll(np.flip(full), 1, axis=(0, 1, 2)))
    assert energies == pytest.approx(
        np.bincount(full.ravel(), np.abs(np.fft.fftn(movie, norm="ortho")).ravel() ** 2, 14)
    )


@pytest.mark.parametrize("width", [98, 196, 33])
def test_bands_sum_to_the_energy_at_widths_whose_nyquist_frequency_is_rounded(width):
    movie = np.random.default_rng(0).normal(size=(8, 16, width))
    assert ido.energy.Partition.about((1, 0), movie.shape).energies(movie).sum() == pytest.approx(
        (movie**2).sum(), rel=1e-12
    )


def test_counts_shares_and_band_weights_match_the_reference():
    task = FilteredNoise(planar())
    counts = [20262, 696, 486, 458, 942, 944, 722, 1110, 1052, 1150, 1110, 1052, 1150, 1634]
    assert task.partition.counts.tolist() == counts
    assert task.shares == pytest.approx(
        [0, 0.1120, 0.0951, 0.1206, 0.3101, 0.2157, 0.1465, *[0] * 7], abs=5e-5
    )
    assert task.band_weights(100)[:6] / task.band_weights(100)[3] == pytest.approx(
        [0.497, 0.602, 0.805, 1, 0.701, 0.624], abs=5e-4
    )
    assert TASK.shares[4] == pytest.approx(1)
    assert FilteredNoise(component((-1, 0)), partition=task.partition).shares[13] == pytest.approx(1)
