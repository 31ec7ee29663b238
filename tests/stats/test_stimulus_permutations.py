import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from idealobserver.core.labels import combined
from idealobserver.stats.stimulus_permutations import Exchange, Rotator


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40))
def test_each_stratum_turns_as_a_ring(strata):
    strata = combined(len(strata), strata)
    labels = np.arange(len(strata))
    for drawn in Rotator(labels, strata, np.zeros_like(strata)).draw(np.random.default_rng(0), 3):
        for rows in (strata == each for each in set(strata)):
            assert (np.roll(drawn[rows], -drawn[rows].argmin()) == labels[rows]).all()


def test_strata_turn_together():
    labels = np.arange(1000)
    drawn = Rotator(labels, labels % 2, labels * 0).draw(np.random.default_rng(0), 50)
    apart = (drawn[:, 0] - drawn[:, 1] + 500) % 1000 - 500
    assert np.abs(apart).max() < 10
    assert drawn[:, 0].std() > 200


@given(st.integers(0, 10**6), st.integers(0, 1))
def test_a_stimulus_takes_all_its_labels_from_one_other(seed, n_pieces):
    rng = np.random.default_rng(seed)
    stimuli = combined(300, rng.integers(120, size=300))
    signs = rng.choice([-1, 1], 300)
    permuter = Exchange(stimuli, signs, n_pieces=n_pieces).permuter(np.arange(300))
    sources = permuter.draw(rng, 4)
    assert (signs[sources] == signs).all()
    assert (sources != np.arange(300)).mean() > 0.3
    for row in sources:
        assert len(set(zip(stimuli, stimuli[row], strict=True))) == stimuli.max() + 1
