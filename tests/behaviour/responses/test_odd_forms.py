"""Stray categories, codes for no answer, extreme units and mirrored angles."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core.errors import InputError, NotMeasurableWarning

QUICK = {"features": ["a", "b"], "response": "r", "n_permutations": 0, "n_resamples": 0}


def rated(n_trials=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_trials, 2)), columns=["a", "b"])
    evidence = 0.8 * table.a + 0.4 * table.b + rng.normal(size=n_trials)
    return table.assign(r=np.digitize(evidence, [-1.2, -0.4, 0.4, 1.2]) + 1)


def measured():
    rng = np.random.default_rng(0)
    size = rng.uniform(30, 70, 300)
    table = pd.DataFrame(size[:, None] + rng.normal(size=(300, 2)) * [2, 4], columns=["a", "b"])
    return table.assign(size=size, r=(table.a + table.b) / 2 + 2 * rng.normal(size=300))


def fused():
    rng = np.random.default_rng(0)
    cues = rng.choice(np.linspace(-40, 40, 9), (600, 1)) + rng.choice([-10, 0, 10], (600, 1)) * [1, -1]
    cues[:200, 1] = cues[200:400, 0] = np.nan
    return pd.DataFrame(cues, columns=["a", "b"]).assign(r=np.nanmean(cues, 1) + 6 * rng.normal(size=600))


@pytest.mark.parametrize("stray", [0, 6])
@pytest.mark.parametrize("lapse", ["auto", 0.01])
def test_an_end_rating_given_once_by_a_lapse_leaves_the_weights(stray, lapse):
    table = rated()
    right = ido.credit(table, response_type="ordinal", **QUICK).tables["weights"].weight
    table.loc[table.a.idxmin() if stray else table.a.idxmax(), "r"] = stray
    got = ido.credit(table, response_type="ordinal", lapse=lapse, **QUICK).tables["weights"].weight
    np.testing.assert_allclose(got, right, atol=0.03)


def test_a_stray_rating_does_not_hide_separation():
    table = rated()
    table["r"] = np.digitize(table.a, [-0.5, 0.4, 1.2]) + 1
    table.loc[::60, "r"] = 0
    with pytest.warns(NotMeasurableWarning, match="separation"):
        ido.credit(table, response_type="ordinal", **QUICK)


def test_an_end_rating_given_once_leaves_the_sigmas_of_cues():
    table = fused()
    table["r"] = np.digitize(table.r, [-25, -10, 0, 10, 25])
    stray = table.assign(r=table.r.mask(table.index == table.a[:200].idxmin(), 6))
    right, got = (
        ido.cues.fuse(each, cues=["a", "b"], response="r", response_type="ordinal").tables["fusion"].sigma
        for each in (table, stray)
    )
    np.testing.assert_allclose(got, right, rtol=0.03)


def test_a_class_chosen_once_leaves_the_weight():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    table = pd.DataFrame(x, columns=["c_0", "c_1", "c_2", "c_3"])
    table["r"] = (1.5 * x + rng.gumbel(size=x.shape))[:, :3].argmax(axis=1)
    table.loc[table.c_3.idxmin(), "r"] = 3
    weights = ido.credit(table, **QUICK | {"features": "c_{}"}).tables["weights"]
    assert weights.weight[0] == pytest.approx(1.5, abs=0.25)


@pytest.mark.parametrize("code", [99, -999])
def test_a_code_far_off_the_scale_is_no_rating(code):
    table = rated()
    table.loc[::25, "r"] = code
    with pytest.raises(InputError, match=f"from 1 to 5, and also {code}"):
        ido.credit(table, response_type="ordinal", **QUICK)


def test_the_efficiency_of_measurements_has_no_unit():
    small, large = (ido.credit(measured() * unit, state="size", **QUICK) for unit in (1, 1e9))
    np.testing.assert_allclose(*(each.tables["efficiency"].efficiency for each in (small, large)), rtol=1e-4)


def test_measurements_are_not_described_as_two_responses(tmp_path):
    ido.credit(measured(), history=1, **QUICK).report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert "(s = 1)" not in text and "positive response" not in text
    with pytest.warns(NotMeasurableWarning, match="15, for 4 parameters"):
        ido.credit(measured()[:15], response_type="continuous", **QUICK)


def test_angles_that_turn_against_the_cues_get_no_sigma():
    table = fused()
    with pytest.warns(NotMeasurableWarning, match="other way"):
        result = ido.cues.fuse(table.assign(r=-table.r) % 360, cues=["a", "b"], response="r", period=360)
    assert result.tables["fusion"].sigma.isna().all()


def averaged_angles(n_trials=1500):
    """An observer gives the mean direction of the two to four angles that were shown, with an SD of 8°."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 360, (n_trials, 1)) + rng.normal(0, 35, (n_trials, 4))
    count = rng.integers(2, 5, n_trials)
    angles[np.arange(4) >= count[:, None]] = np.nan
    mean = np.degrees(np.angle(np.nansum(np.exp(1j * np.radians(angles)), axis=1)))
    response = (mean + rng.normal(0, 8, n_trials)) % 360
    return ido.Trials(angles % 360, count=count, response=response)


def test_an_angle_that_was_not_shown_is_not_taken_for_zero_degrees():
    fit = ido.fit_weights(averaged_angles(), period=360)
    assert fit.weights == pytest.approx([0.25] * 4, abs=0.02)
    assert fit.sigma == pytest.approx(8, rel=0.06)


def test_an_angle_that_was_never_shown_has_no_weight():
    trials = averaged_angles()
    with pytest.warns(NotMeasurableWarning, match="No weight for `x4`"):
        fit = ido.fit_weights(trials.take(trials.count < 4), period=360)
    assert fit.tables["weights"]["weight"].tolist() == pytest.approx(
        [1 / 3] * 3 + [np.nan], abs=0.02, nan_ok=True
    )
