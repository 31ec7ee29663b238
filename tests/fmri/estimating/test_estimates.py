"""Quantities and angles, decoded from simulated voxels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge as PlainRidge

import idealobserver as ido
from idealobserver.fmri.estimating.ridge import Ridge
from idealobserver.fmri.estimating.scales import Angle
from idealobserver.fmri.patterns import Patterns

ANGLES = {"label_type": "circular", "period": 180}


def tuned(seed, signal=0.6, *, n_runs=8, n=40, step=0.01, read=0):
    rng = np.random.default_rng(seed)
    label = rng.integers(180 / step, size=n_runs * n) * step
    sensed = 5 * rng.normal(size=len(label))
    channels = np.maximum(np.cos(2 * np.pi * ((label + sensed)[:, None] / 180 - np.arange(8) / 8)), 0) ** 3
    X = signal * channels @ rng.normal(size=(8, 60)) + rng.normal(size=(len(label), 60))
    report = (label + read * sensed + 5 * rng.normal(size=len(label))) % 180
    runs = np.arange(len(label)) // n
    return ido.Trials(X, state=label, groups=runs, table={"report": report, "early": runs < 4})


def decoded(trials, **options):
    return ido.fmri.decode(trials, **ANGLES | {"permutations": 0} | options).tables


@given(st.integers(0, 10**6), st.sampled_from([4, 70]))
def test_any_split_equals_a_plain_ridge(seed, n_voxels):
    rng = np.random.default_rng(seed)
    X, targets = rng.normal(size=(30, n_voxels)), rng.normal(size=(30, 3))
    X -= X.mean(axis=0)
    trained = rng.permutation(30) < 20
    tested = np.flatnonzero(~trained)[::2]
    ridge = Ridge(Patterns(X, np.arange(30), np.arange(n_voxels), np.zeros(30, int)), np.ones(n_voxels))
    expected = PlainRidge(30, fit_intercept=False).fit(X[trained], targets[trained]).predict(X[tested])
    assert ridge.predictions(targets, trained, tested) == pytest.approx(expected)


@given(st.floats(0, 180), st.floats(2, 12))
def test_a_posterior_is_summarised_across_the_ends_of_the_period(mean, sd):
    scale = Angle(np.arange(180.0), 180)
    density = np.exp(-(((scale.grid - mean + 90) % 180 - 90) ** 2) / (2 * sd**2))
    found = scale.summarised(density[None] / density.sum())
    assert scale.errors(found.estimate, np.array(mean)) == pytest.approx(0, abs=1e-6)
    assert found.sd == pytest.approx(sd)
    assert [found.estimate - found.low, found.high - found.estimate] == pytest.approx(
        np.full((2, 1), 1.96 * sd), abs=0.51
    )


@pytest.mark.parametrize(
    ("design", "options", "most_error"),
    [
        ({}, {}, 12),
        ({"signal": 3}, {}, 6),
        ({"step": 30}, {}, 10),
        ({"n_runs": 1, "n": 320}, {}, 13),
        ({"n_runs": 2, "n": 160}, {}, 14),
        ({}, {"train": {"early": True}}, 14),
        ({}, {"label_type": "continuous", "period": None}, 25),
    ],
)
def test_estimates_are_near_and_their_intervals_cover(design, options, most_error):
    row = decoded(tuned(0, **design), permutations=19, **options)["accuracy"].iloc[0]
    assert row["low"] < row["mean_error"] < most_error < row["chance_error"]
    assert row["coverage"] > 0.9
    assert row["p"] == 0.05


def test_noise_is_at_chance():
    rows = pd.concat(decoded(tuned(seed, 0, n=15), permutations=39)["accuracy"] for seed in range(40))
    assert rows[["mean_error", "coverage"]].mean().tolist() == pytest.approx([45, 0.95], rel=0.03)
    assert (rows["p"] <= 0.05).sum() <= 5


def test_units_and_the_start_of_the_period_change_nothing():
    trials = tuned(1)
    expected = decoded(trials)["evidence"]
    radians = ido.Trials(
        trials.features, state=np.radians((trials.state + 90) % 180 - 90), groups=trials.groups
    )
    found = decoded(radians, period=np.pi)["evidence"]
    assert np.degrees(found["estimate"]).to_numpy() == pytest.approx((expected["estimate"] + 90) % 180 - 90)
    assert np.degrees(found["sd"]).to_numpy() == pytest.approx(expected["sd"])


def test_the_decoded_error_predicts_a_report_that_shares_it():
    linked, unlinked = (
        decoded(tuned(2, 2, read=read), response="report")["behaviour"].iloc[0] for read in (1, 0)
    )
    assert unlinked["low"] < 0 < unlinked["high"] < 2.5 < linked["low"] < linked["high"] < 6


def test_a_group_is_saved_and_reported():
    result = ido.fmri.decode(
        {seed: tuned(seed, read=1) for seed in range(6)}, response="report", permutations=0, **ANGLES
    )
    loaded = ido.load(ido.save_report(result, "out").parent)
    row = loaded.tables["group"].iloc[0]
    assert (row["mean_error"], row["p"]) == pytest.approx(
        (result.tables["accuracy"]["mean_error"].mean(), 1 / 64)
    )
    assert loaded.tables["group_behaviour"]["p"].item() < 0.01
    assert "1,920 trials analysed" in result.summary


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": None}, "need their `period`"),
        ({"period": 2 * np.pi}, "does not fit a period"),
        ({"label_type": "classes"}, "is for angles"),
        ({"label_type": "classes", "period": None}, "need `label_type`"),
        ({"model": "pca"}, "`model` would have no effect"),
        ({"label_type": "angles", "period": None}, "Choose from"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ido.InputError, match=cause):
        decoded(tuned(3), **options)


def test_a_word_among_the_labels_is_named_unless_it_is_rest():
    trials = tuned(4)
    trials.state = np.where(np.arange(320) % 10, trials.state.astype(object), "catch")
    with pytest.raises(ido.InputError, match="include `catch`"):
        decoded(trials)
    assert decoded(trials, rest="catch")["accuracy"]["n_trials"].item() == 288
