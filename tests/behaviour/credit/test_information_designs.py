"""Information where stimuli repeat, observers drift, and states come in runs."""

import numpy as np
import pytest
from scipy.signal import lfilter

import idealobserver as ido


def slow(rng, n):
    return lfilter([0.2], [1, -0.98], rng.normal(size=n))


def table_of(trials, **options):
    table = ido.information(trials, jobs=1, **{"n_permutations": 39, **options}).tables["information"]
    return table.set_index(["target", "feature"])


def false_positives(make, n_runs=30):
    """For each target, the share of runs in which any feature is significant."""
    tables = [table_of(make(np.random.default_rng(seed))) for seed in range(n_runs)]
    return sum(table["p_corrected"].groupby("target").min() <= 0.05 for table in tables) / n_runs


def test_unequal_passes_with_swapped_intervals_find_nothing():
    def make(rng):
        shown = rng.integers(120, size=600)
        signs = rng.choice([-1, 1], 600)
        pair = rng.normal(size=(2, 120, 3))[:, shown]
        first, second = np.where(signs[:, None] > 0, pair, pair[::-1])
        state, response = rng.choice([-1, 1], (2, 120))[:, shown] * signs
        return ido.Trials(first, versus=second, state=state, response=response)

    assert false_positives(make).max() <= 0.2


def test_a_slow_feature_says_nothing_of_runs_of_states_or_of_a_drifting_bias():
    def make(rng):
        response = slow(rng, 1000) + rng.normal(size=1000) > 0
        return ido.Trials(slow(rng, 1000), state=(rng.random(25) < 0.5).repeat(40), response=response)

    assert false_positives(make).max() <= 0.2


@pytest.mark.parametrize(
    "design",
    ["alternating", "runs", "one state per block", "by state", "by feature", "by response", "8 states"],
)
def test_a_useful_feature_is_found_in_any_order(design):
    rng = np.random.default_rng(0)
    state = np.arange(600) // (20 if design in ("runs", "one state per block") else 1) % 2
    features = rng.normal(size=(600, 4)) + np.outer(state, [1.5, 0, 0, 0])
    response = features[:, 0] + 0.5 * rng.normal(size=600) > 0.75
    keys = {"by state": state, "by feature": features[:, 0], "by response": response}
    rows = np.argsort(keys.get(design, np.arange(600)), kind="stable")
    if design == "8 states":
        state = state * 4 + rng.integers(4, size=600)
        rows = rng.permutation(600)[:120]
    trials = ido.Trials(features, state=state, response=response, table={"run": np.arange(600) // 20})
    block = "run" if design == "one state per block" else None
    p = table_of(trials.take(rows), block=block, n_permutations=199)["p_corrected"]
    assert p[:, "x1"].max() <= 0.02


def test_permutations_stay_within_blocks():
    """The feature and the response share only their blocks' means."""
    rng = np.random.default_rng(0)
    run = rng.permutation(1000) % 10
    response = run - 4.5 + 3 * rng.normal(size=1000) > 0
    trials = ido.Trials(run + rng.normal(size=1000), response=response, table={"run": run})
    assert table_of(trials)["p_corrected"].item() <= 0.05
    assert table_of(trials, block="run")["p_corrected"].item() > 0.05


@pytest.mark.parametrize("n_passes", [2, 5])
def test_showing_stimuli_again_adds_no_information(n_passes):
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=200)
    once = ido.Trials(rng.normal(size=(200, 12)) + np.outer(state, np.eye(12)[0]), state=state)
    again = once.take(rng.permutation(200 * n_passes) % 200)
    single, repeated = (table_of(trials, n_permutations=0) for trials in (once, again))
    assert repeated["information_nats"].to_numpy() == pytest.approx(single["information_nats"], abs=1e-6)
    assert repeated["added_nats"].to_numpy() == pytest.approx(single["added_nats"], abs=1e-3)


def test_groups_that_mark_the_passes_of_a_stimulus_move_whole():
    rng = np.random.default_rng(0)
    stimuli = np.arange(400) % 200
    feature = rng.normal(size=(200, 2))[stimuli]
    trials = ido.Trials(feature, response=feature[:, 0] + rng.normal(size=400) > 0, groups=stimuli)
    assert table_of(trials)["p_corrected"].iloc[0] <= 0.05


def test_axes_do_not_recognise_a_stimulus():
    rng = np.random.default_rng(0)
    trials = ido.Trials(rng.normal(size=(100, 15)), state=rng.integers(2, size=100))
    result = ido.information(trials.take(rng.permutation(500) % 100), axes=1, n_permutations=0, jobs=1)
    row = result.tables["axis_information"].iloc[0]
    assert row["information_nats"] < 0.02
    assert row["p"] > 0.05
