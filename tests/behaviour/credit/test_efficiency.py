"""Efficiencies and ideal weights under repeats, drift and signal levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.stats.classifiers.discriminant import cell_means

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
QUICK = {"n_permutations": 0, "n_resamples": 0, "lapse": 0, "jobs": 1}


def experiment(level=0.5, n_trials=2000, gain=1):
    """Two of four equal features are used: 50% efficient by weights, and 1/3 by d′."""
    rng = np.random.default_rng(0)
    state = rng.choice([-1, 1], n_trials)
    features = rng.normal(size=(n_trials, 4)) + (state * level)[:, None]
    choice = np.sign(gain * features[:, :2].sum(axis=1) + rng.normal(size=n_trials)).astype(int)
    return pd.DataFrame(features, columns=list("abcd")).assign(state=state, choice=choice)


def tables_of(table, **options):
    return ido.credit(
        table, features=list("abcd"), state="state", response="choice", **QUICK, **options
    ).tables


def widths(tables):
    weights, efficiency = tables["weights"], tables["efficiency"]
    return np.append(
        weights["ideal_relative_high"] - weights["ideal_relative_low"], efficiency["high"] - efficiency["low"]
    )


def test_copies_of_the_trials_narrow_no_interval():
    table = experiment(n_trials=1000)
    copied = tables_of(table.iloc[np.random.default_rng(0).permutation(4000) % 1000])
    assert widths(copied) == pytest.approx(widths(tables_of(table)), rel=0.15)
    assert copied["efficiency"]["design_effect"].tolist() == pytest.approx([4] * 3, rel=0.1)


def test_a_changing_gain_widens_the_ratios_but_hardly_the_cosine():
    tables = tables_of(experiment(gain=np.geomspace(0.1, 4, 2000)))
    d_prime, cosine, information = tables["efficiency"]["design_effect"]
    assert min(d_prime, information) > 4
    assert cosine < 2


@pytest.mark.parametrize("column", ["a", "state"])
def test_sorted_rows_are_not_taken_for_drift(column):
    table = experiment()
    assert widths(tables_of(table.sort_values(column))) == pytest.approx(widths(tables_of(table)), rel=0.3)


@pytest.mark.parametrize("coding", ["signed", "logarithm", "steps"])
def test_a_level_that_differs_on_every_trial_is_no_noise(coding):
    level = np.exp(np.random.default_rng(1).uniform(-3, 0.5, 6000))
    table = experiment(level, 6000)
    codings = {"signed": level * table["state"], "logarithm": np.log(level), "steps": level.round(3)}
    found = tables_of(table.assign(coherence=codings[coding]))["efficiency"]
    assert found["efficiency"][:2].tolist() == pytest.approx([1 / 3, 1 / 2], abs=0.04)


@pytest.mark.parametrize("levels", [[0.05, 0.15, 0.4, 1], [0.2, 1.2]])
def test_mixed_levels_without_a_column_are_refused(levels):
    table = experiment(np.random.default_rng(1).choice(levels, 6000), 6000)
    with pytest.warns(ido.NotMeasurableWarning, match="`level`"):
        statuses = tables_of(table)["efficiency"]["status"]
    assert statuses.str.startswith("mixed levels").tolist() == [True, True, False]
    assert (tables_of(table, level="none")["efficiency"]["status"] == "ok").all()


def test_blocks_of_one_level_are_noticed_without_a_column():
    with pytest.warns(ido.NotMeasurableWarning, match="mixed levels"):
        tables_of(experiment(np.repeat([0.2, 0.8, 0.4, 0.6], 500)))


@pytest.mark.parametrize("noise", ["uniform", "skewed", "slow", "shared", "shared and heavy"])
def test_noise_that_is_merely_not_gaussian_is_measured(noise):
    rng = np.random.default_rng(0)
    shape = (6000, 4)
    state = rng.choice([-1, 1], 6000)
    noises = {
        "uniform": rng.uniform(-2, 2, shape),
        "skewed": rng.gamma(9, 1 / 3, shape) - 3,
        "slow": rng.normal(size=shape) + rng.normal(size=(300, 4)).repeat(20, axis=0),
        "shared": rng.normal(size=shape) + rng.normal(size=(6000, 1)),
        "shared and heavy": rng.normal(size=shape) + rng.laplace(size=(6000, 1)),
    }
    stimuli = ido.Trials(noises[noise] + 0.3 * state[:, None], state=state)
    trials = ido.simulate(stimuli, ido.LinearObserver([1, 1, 0, 0], labels=(-1, 1)))
    assert (ido.credit(trials, **QUICK).tables["efficiency"]["status"] == "ok").all()


@given(st.integers(0, 10**6), st.booleans())
def test_cell_means_are_least_squares_on_hat_functions(seed, whole):
    rng = np.random.default_rng(seed)
    cells = rng.uniform(0, 4, 60).round(0 if whole else 3)
    values = rng.normal(size=60)
    hats = np.maximum(1 - np.abs(cells[:, None] - np.arange(5)), 0)
    assert cell_means(values, cells) == pytest.approx(hats @ np.linalg.lstsq(hats, values)[0], abs=1e-5)
