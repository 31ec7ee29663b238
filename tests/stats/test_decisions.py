import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido


@given(st.integers(0, 10_000), st.integers(2, 6), st.integers(1, 6))
def test_the_chosen_action_has_the_least_expected_loss(seed, n_states, n_actions):
    rng = np.random.default_rng(seed)
    likelihoods, prior = rng.random((20, n_states)), rng.random(n_states)
    loss = rng.normal(size=(n_actions, n_states))
    expected = [
        min(range(n_actions), key=lambda a: sum(loss[a, s] * prior[s] * row[s] for s in range(n_states)))
        for row in likelihoods
    ]
    assert ido.decide(np.log(likelihoods) - 5000, prior=prior, loss=loss * 1e-20).tolist() == expected


@given(st.integers(0, 10_000))
def test_the_criterion_divides_the_two_actions(seed):
    rng = np.random.default_rng(seed)
    options = {"prior": rng.random(2), "loss": rng.random((2, 2)) + 1 - np.eye(2)}
    limit = np.log(ido.criterion(**options))
    assert ido.decide([[0, limit - 1e-6], [0, limit + 1e-6]], **options).tolist() == [0, 1]


def test_an_action_that_is_always_best_has_a_criterion_at_a_limit():
    assert ido.criterion(loss=[[1, 2], [0, 0]]) == 0
    assert ido.criterion(loss=[[0, 0], [2, 1]]) == ido.criterion(prior=[1, 0]) == np.inf
    with pytest.raises(ido.InputError, match="not rewards"):
        ido.criterion(loss=np.eye(2))


def test_ties_are_broken_evenly_and_impossible_states_never_chosen():
    chosen = ido.decide(np.tile([0.1 + 0.2, -np.inf, 0.3], (4000, 1)))
    assert np.bincount(chosen) / 4000 == pytest.approx([0.5, 0, 0.5], abs=0.03)


@pytest.mark.parametrize(
    ("logs", "options", "words"),
    [
        ([0, np.nan], {}, "NaN"),
        ([-np.inf, 0], {"prior": [1, 0]}, "no state is possible"),
        ([0, 0], {"prior": [1, -1]}, "prior"),
        ([0, 0], {"loss": np.eye(3)}, "loss"),
    ],
)
def test_bad_input_is_named(logs, options, words):
    with pytest.raises(ido.InputError, match=words):
        ido.decide(logs, **options)
