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
    slopes = result.plot("parameters").axes[0]
    low, high = slopes.get_ylim()
    assert sum(low <= tick <= high for tick in slopes.get_yticks()) > 2


def test_a_feature_called_bias_is_kept_apart_from_the_bias():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.arange(4).repeat(200), "bias": rng.normal(size=800)})
    table["r"] = table["bias"] > rng.normal(size=800)
    result = ido.credit(table, features="bias", response="r", n_permutations=0, n_resamples=0)
    assert rows(result, "population", "weight_bias")["mean"].item() == pytest.approx(1, abs=0.2)
    assert len(rows(result, "participants", "bias")) == 4


def test_an_effect_within_people_survives_a_pedestal_of_their_own():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"subject": np.arange(8).repeat(600), "cue": [0, 1] * 2400, "x": rng.normal(size=4800)}
    )
    weights = rng.normal(1, 0.25, 8)[table["subject"]] + 0.4 * table["cue"]
    table["r"] = weights * table["x"] > rng.normal(size=4800)
    options = {
        "features": "x",
        "response": "r",
        "by": "cue",
        "lapse": 0,
        "n_permutations": 0,
        "n_resamples": 0,
    }
    plain, raised = (
        ido.credit(table.assign(x=table["x"] + step * table["subject"]), **options) for step in (0, 2)
    )
    assert raised.tables["contrasts"]["estimate"][0] == pytest.approx(
        plain.tables["contrasts"]["estimate"][0], abs=0.02
    )
    own = raised.tables["fit"].groupby("cue")["bias"].mean()
    assert raised.tables["population"].query("parameter == 'bias'")["mean"].tolist() == pytest.approx(
        own.tolist(), rel=0.05
    )


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_a_control_that_differs_between_groups_makes_no_difference_between_them():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"subject": np.arange(8).repeat(300), "level": rng.choice([-2, -1, 0, 1, 2], 2400)})
    table = table.assign(group=table["subject"] % 2, gaze=rng.normal(size=2400) + table["subject"] % 2)
    table["r"] = table["level"] + 0.8 * table["gaze"] > rng.normal(size=2400)
    result = ido.threshold(table, level="level", response="r", by="group", control="gaze", lapse=0)
    assert abs(result.tables["contrasts"]["estimate"][0]) < 0.3


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_people_who_all_guess_have_no_model_of_fusion():
    rng = np.random.default_rng(2)
    cues = np.where(np.arange(1800)[:, None] % 3 == [0, 1], np.nan, rng.integers(-3, 4, (1800, 2)))
    table = pd.DataFrame(cues, columns=["a", "b"]).assign(
        subject=np.arange(6).repeat(300), r=rng.integers(2, size=1800)
    )
    result = ido.cues.fuse(table, cues=["a", "b"], response="r")
    assert any("nobody's responses" in warning for warning in result.warnings)
    assert "population" not in result.tables or result.tables["population"]["p"].isna().all()
