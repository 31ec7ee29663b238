import numpy as np
import pytest

import idealobserver as ido
from idealobserver.core.options import command_line

SHAPE = (32, 32, 32)


def test_a_frequency_of_zero_is_refused_and_not_replaced_by_the_default():
    with pytest.raises(ido.InputError, match="above 0"):
        ido.energy.band_table(np.ones(SHAPE), velocity=(1, 0), frequency=0)


def test_the_summary_says_how_credit_reads_the_table():
    movies = np.random.default_rng(0).normal(size=(3, 2, 8, 16, 16))
    summary = ido.energy.band_table(movies, velocity=(1, 0)).summary
    assert "`features='second_*'` and `versus='first_*'`" in summary
    with command_line():
        summary = ido.energy.band_table(movies[:, 0], velocity=(1, 0)).summary
    assert '`--features "band_*"`' in summary


def test_movies_made_with_other_bands_are_not_measured_in_the_signals():
    shape = (32, 32, 32)
    rightward = ido.energy.Partition.about((1, 0), shape)
    task = ido.energy.FilteredNoise(ido.energy.component((-1, 0)), shape=shape, partition=rightward)
    ido.energy.make(task, n_trials=2).save("movies")
    with pytest.raises(ido.InputError, match="about which velocity"):
        ido.energy.band_table("movies")
