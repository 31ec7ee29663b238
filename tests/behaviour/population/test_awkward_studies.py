"""Simulated studies that strain the population model, its names or its sentences."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import idealobserver as ido

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")

COUNTS = {"level": "level", "response": "k", "n_trials": "n"}


def yes_no(*, floor=0.0, n=100):
    """Ten people in two conditions. Their points of subjective equality have an SD of 0.5."""
    rng = np.random.default_rng(0)
    levels = {"subject": range(10), "cue": ["a", "b"], "level": range(-4, 5)}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    distances = table["level"] - np.linspace(-0.75, 0.75, 10)[table["subject"]]
    p = floor + (1 - floor) * ndtr(distances)
    return table.assign(n=n, k=rng.binomial(n, p))


def rows(result, table, parameter):
    return result.tables[table].query("parameter == @parameter")


def test_a_floor_beyond_its_limit_stays_at_that_limit():
    result = ido.threshold(yes_no(floor=0.25, n=30), by="cue", **COUNTS)
    assert (rows(result, "population", "floor")["mean"] > 0.15).all()
    means = rows(result, "population", "threshold")
    assert (means["high"] - means["low"] < 1.2).all()


def test_each_condition_has_its_own_sd_between_people():
    table = yes_no()
    table["level"] *= np.where(table["cue"] == "b", 20, 1)
    result = ido.threshold(table, by="cue", **COUNTS)
    own = result.tables["thresholds"].groupby("cue")["threshold"].std()
    np.testing.assert_allclose(rows(result, "population", "threshold")["sd_between"], own, rtol=0.1)


def test_sentences_have_the_digits_that_tell_limits_apart():
    result = ido.threshold(yes_no().eval("level = level + 440"), **COUNTS)
    row = rows(result, "population", "threshold").iloc[0]
    assert f"{row['mean']:.2f} (95% CI {row['low']:.2f} to {row['high']:.2f};" in result.summary


def test_someone_without_a_condition_is_not_counted():
    table = yes_no()
    table["cue"] = table["cue"].mask(table["subject"] == 0)
    assert "There were 9 participants" in ido.threshold(table, by="cue", **COUNTS).summary


def test_a_factor_may_be_called_estimate_and_a_short_axis_has_ticks():
    result = ido.threshold(yes_no().rename(columns={"cue": "estimate"}), by="estimate", **COUNTS)
    slopes = result.plot("population").axes[1]
    low, high = slopes.get_ylim()
    assert sum(low <= tick <= high for tick in slopes.get_yticks()) > 2


def test_a_feature_called_bias_is_kept_apart_from_the_bias():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.arange(4).repeat(200), "bias": rng.normal(size=800)})
    table["r"] = table["bias"] > rng.normal(size=800)
    result = ido.credit(table, features="bias", response="r", n_permutations=0, n_resamples=0)
    assert rows(result, "population", "weight_bias")["mean"].item() == pytest.approx(1, abs=0.2)
    assert len(rows(result, "participants", "bias")) == 4
