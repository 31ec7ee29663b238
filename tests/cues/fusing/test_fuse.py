import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import idealobserver as ido
from idealobserver import cues
from idealobserver.cli.main import main

TASK = cues.CueConflict(np.arange(-6, 7), [-3, 0, 3])


def simulate(n_trials=3000, seed=0, task=TASK, sigmas=(2, 3), **observer):
    return ido.simulate(task, cues.FusionObserver(sigmas, **observer), n_trials=n_trials, seed=seed)


def as_table(trials):
    return pd.DataFrame(trials.features, columns=trials.names).assign(key=trials.response)


def fuse(table, **options):
    return cues.fuse(cues.read_cues(table, cues=["a", "b"], response="key"), **options)


def test_the_heading_data_match_the_reference(data, tmp_path, capsys):
    flags = "--cues vest_deg vis_deg --response response --where response=1,2 --by subject noise_level"
    flags += " --max-conflict=10 --lapse=0 --out=out"
    main(["fuse", str(data / "heading/trials.csv"), *flags.split()])
    assert "214 dropped" in capsys.readouterr().out
    reference = pd.read_csv(data / "heading/ref_weights.csv")
    fusion = pd.read_csv("out/fusion.csv")
    seen, felt = (fusion[fusion["cue"] == cue].reset_index() for cue in ("vis_deg", "vest_deg"))
    separated = reference["vis_separated"]
    assert seen["status"].str.startswith("separation").tolist() == separated.tolist()
    for ours, theirs in {
        "sigma": "sigma_vis",
        "predicted_weight": "w_vis_pred",
        "predicted_sigma": "sigma_pred",
    }.items():
        np.testing.assert_allclose(seen[ours], reference[theirs].mask(separated), atol=1e-4)
    seen["plain_se"] = seen["observed_weight_se"] / np.sqrt(seen["design_effect"])
    for ours, theirs in {
        "observed_weight": "w_vis_obs",
        "plain_se": "w_se",
        "combined_sigma": "sigma_comb",
    }.items():
        np.testing.assert_allclose(seen[ours], reference[theirs], atol=1e-4)
    np.testing.assert_allclose(felt["sigma"], reference["sigma_vest"], atol=1e-4)
    far = ido.load("out").tables["conflict"].query("cue == 'vis_deg' and conflict == 40")
    np.testing.assert_allclose(far["weight"], reference["w_vis_obs_conflict40"], atol=1e-4)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    ("weights", "model", "weight"),
    [("optimal", "optimal", 9 / 13), ("best", "best_cue", 1), ([1, 2], "free", 1 / 3)],
)
def test_each_observer_is_recovered(continuous, weights, model, weight):
    tables = cues.fuse(simulate(20_000, weights=weights, continuous=continuous)).tables
    first = tables["fusion"].iloc[0]
    assert tables["fusion"]["sigma"].tolist() == pytest.approx([2, 3], rel=0.06)
    assert [first["predicted_weight"], first["observed_weight"]] == pytest.approx([9 / 13, weight], abs=0.04)
    assert first["combined_sigma"] == pytest.approx(np.hypot(2 * weight, 3 - 3 * weight), rel=0.04)
    assert tables["models"].query("chosen")["model"].item() == model
    assert (first["weight_difference_low"] < 0 < first["weight_difference_high"]) == (model == "optimal")


def test_the_models_peaks_and_a_profile_limit_match_a_general_optimiser():
    trials = simulate(900, weights=[1, 1])
    values = np.nan_to_num(trials.features)
    signs = 2 * trials.response - 1
    kind = ~np.isnan(trials.features) @ [1, 2] - 1

    def peak(rule):
        def cost(p):
            slopes = np.array([[p[0], 0], [0, p[1]], rule(p[:2])])[kind]
            return -stats.norm.logcdf(signs * ((slopes * values).sum(axis=1) + p[2:][kind])).sum()

        return -optimize.minimize(
            cost, [0.5, 0.3, 0, 0, 0], method="Nelder-Mead", options={"fatol": 1e-8, "maxiter": 5000}
        ).fun

    tables = cues.fuse(trials, lapse=0).tables
    expected = [peak(lambda a: a**2 / np.hypot(*a)), peak(lambda a: a * (a == a.max()))]
    assert tables["models"]["log_likelihood"][:2].tolist() == pytest.approx(expected, abs=1e-4)
    x = values[kind == 0, 0]
    y = trials.response[kind == 0]
    held = [
        sm.Probit(y, np.ones(len(y)), offset=x / limit).fit(disp=0).llf
        for limit in tables["fusion"].loc[0, ["sigma_low", "sigma_high"]]
    ]
    # The correction for small samples moves both limits one way, and leaves their distance.
    assert np.sqrt(2 * (tables["conditions"]["log_likelihood"][0] - held)).mean() == pytest.approx(
        1.96, abs=0.03
    )


def test_continuous_responses_match_least_squares():
    table = as_table(simulate(600, continuous=True))
    alone = table[table["b"].isna()]
    both = table.dropna()
    single, combined = (
        sm.OLS(t["key"], sm.add_constant(t[c])).fit() for t, c in ((alone, ["a"]), (both, ["a", "b"]))
    )
    first = fuse(table, lapse=0).tables["fusion"].iloc[0]
    assert first["sigma"] == pytest.approx(single.scale**0.5 / single.params["a"])
    assert first["observed_weight"] == pytest.approx(combined.params["a"] / combined.params[1:].sum())
    assert fuse(table, unit_gain=True, lapse=0).tables["fusion"]["sigma"][0] == pytest.approx(
        (alone["key"] - alone["a"]).std()
    )


@pytest.mark.filterwarnings("ignore:.*the gain is not 1")
def test_a_prior_does_not_make_an_optimal_observer_look_suboptimal():
    trials = simulate(6000, continuous=True, prior_sigma=3)
    tables = cues.fuse(trials).tables
    assert tables["fusion"]["sigma"].tolist() == pytest.approx([2, 3], rel=0.08)
    assert tables["models"]["p"][0] > 0.01 > 1e-4 > cues.fuse(trials, unit_gain=True).tables["models"]["p"][0]


def test_continuous_reports_of_one_level_need_no_gain():
    with pytest.warns(ido.IdealObserverWarning, match="one for one"):
        result = cues.fuse(simulate(task=cues.CueConflict([5], [-3, 3]), continuous=True))
    assert result.tables["fusion"]["observed_weight"].tolist() == pytest.approx([9 / 13, 4 / 13], abs=0.04)
    assert result.tables["conditions"]["gain"].tolist() == [1, 1, 1]


def test_three_cues_are_tested_in_every_combination_shown():
    task = cues.CueConflict(np.arange(-6, 7), [-3, 3], names="abc")
    trials = task.sample(30_000)
    trials.features[:6000, 2][~np.isnan(trials.features[:6000, 0])] = np.nan
    tables = cues.fuse(ido.simulate(trials, cues.FusionObserver([2, 3, 4]))).tables
    assert tables["fusion"]["combination"].tolist() == ["a + b + c"] * 3 + ["a + b"] * 2
    expected = [36 / 61, 16 / 61, 9 / 61, 9 / 13, 4 / 13]
    assert (
        (tables["fusion"]["observed_weight"] - expected).abs() < 3 * tables["fusion"]["observed_weight_se"]
    ).all()
    assert tables["models"].loc[0, ["chosen", "n_constraints"]].tolist() == [True, 5]


@pytest.mark.parametrize("conflicts", [[0], [2]])
def test_without_a_varying_conflict_only_sigma_is_tested(conflicts):
    tables = cues.fuse(simulate(task=cues.CueConflict(np.arange(-6, 7), conflicts))).tables
    assert tables["fusion"]["observed_weight"].isna().all()
    assert tables["fusion"]["combined_sigma"].notna().all()
    assert tables["fusion"]["status"].str.startswith("no conflict").all()
    assert tables["models"]["n_constraints"][0] == 1


def test_a_fitted_gain_is_never_compared_with_an_assumed_one():
    table = as_table(simulate(20_000, continuous=True))
    table = table[(table["a"] + table["b"]).fillna(0) == 0].assign(key=lambda rows: 0.7 * rows["key"])
    with pytest.warns(ido.NotMeasurableWarning, match="one level only"):
        assert fuse(table).tables["models"]["p"].isna().all()


def test_rounding_is_no_conflict():
    table = as_table(simulate(task=cues.CueConflict(np.arange(-6, 7) * 1.2345678)))
    tables = fuse(table.round({"b": 2})).tables
    assert tables["fusion"]["status"].str.startswith("no conflict").all()
    assert tables["conflict"].empty


def test_lapses_do_not_make_an_optimal_observer_look_suboptimal():
    trials = simulate(20_000, task=cues.CueConflict(np.arange(-12, 13, 2), [-3, 0, 3]), lapse=0.04)
    allowed = cues.fuse(trials).tables["models"]["p"][0]
    with pytest.warns(ido.PoorFitWarning, match="depart"):
        assert cues.fuse(trials, lapse=0).tables["models"]["p"][0] < 0.001 < 0.05 < allowed


def test_a_lapse_rate_is_recovered():
    wide = cues.CueConflict(np.arange(-12, 13, 2), [-3, 0, 3])
    tables = cues.fuse(simulate(20_000, task=wide, lapse=0.1)).tables
    conditions = tables["conditions"]
    restraint = conditions["log_likelihood"].sum() - tables["models"]["log_likelihood"][2]
    assert 0 <= restraint < 1
    assert conditions["lapse_low"][0] < 0.1 < conditions["lapse_high"][0] < 0.12
    assert conditions["sigma"][:2].tolist() == pytest.approx([2, 3], rel=0.1)


@pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
def test_a_causal_observers_weight_falls_with_conflict():
    task = cues.CueConflict(np.arange(-10, 11), [-16, -8, -2, 2, 8, 16])
    trials = ido.simulate(task, cues.CausalObserver([3, 2], prior_sigma=10), n_trials=20_000)
    weights = cues.fuse(trials, max_conflict=2).tables["conflict"].query("cue == 'b'")
    assert weights["conflict"].tolist() == [2, 8, 16]
    assert (np.diff(weights["weight"]) < -0.05).all()


@settings(max_examples=8)
@given(st.sampled_from([1e-6, 1, 1e5]), st.sampled_from([0, 1000]), st.booleans(), st.booleans())
def test_units_origin_and_keys_change_no_conclusion(unit, origin, swapped, continuous):
    table = as_table(simulate(800, continuous=continuous))
    changed = table.copy()
    changed[["a", "b"]] = (changed[["a", "b"]] + origin) * unit
    changed["key"] *= -1 if swapped else 1
    before = fuse(table, max_conflict=3).tables
    after = fuse(changed, max_conflict=3 * unit).tables
    assert after["models"]["p"][:2].tolist() == pytest.approx(before["models"]["p"][:2].tolist(), rel=1e-3)
    assert (after["fusion"]["sigma_high"] / unit).tolist() == pytest.approx(
        before["fusion"]["sigma_high"].tolist(), rel=1e-3
    )


@pytest.mark.parametrize("blank", ["", "NA"])
def test_single_cue_trials_serve_every_level_where_their_cell_is_empty(blank):
    table = as_table(simulate(4000)).assign(
        subject=["s1", "s2"] * 2000, noise=["hi", "hi", "lo", "lo"] * 1000
    )
    table.loc[table["b"].isna(), "noise"] = blank
    table.to_csv("cues.csv", index=False, na_rep=blank)
    result = fuse("cues.csv", by=["subject", "noise"], jobs=2)
    sizes = result.tables["conditions"].query("cues == 'a'")["n_trials"]
    assert sizes.tolist() == table[table["b"].isna()].groupby("subject").size().repeat(2).tolist()
    assert "4,000 trials analysed, none dropped" in result.summary
    assert ido.save_report(result, "out").stat().st_size > 20_000


def test_a_group_that_lacks_a_condition_stops_no_other():
    table = as_table(simulate(4000)).assign(subject=[1, 2] * 2000)
    with pytest.warns(ido.NotMeasurableWarning, match="no single-cue trials"):
        result = fuse(table[table["b"].notna() | (table["subject"] == 1)], by="subject")
    assert result.tables["fusion"]["predicted_weight"].notna().tolist() == [True, True, False, False]
    assert result.tables["fusion"]["observed_weight"].notna().all()


def test_bad_input_names_its_cure():
    table = as_table(simulate(300))
    with pytest.raises(ido.InputError, match=r"response_type.*where=..key.: .0, 1"):
        fuse(table.assign(key=table["key"].mask(table.index < 5, 9)))
    with pytest.raises(ido.InputError, match="read_cues"):
        cues.fuse(ido.read_trials(table, features=["a", "b"], response="key"))
    with pytest.raises(ido.InputError, match="`unit_gain`"):
        fuse(table, unit_gain=True)


def test_one_observers_conditions_are_told_apart_in_the_figure():
    task = ido.cues.CueConflict(np.linspace(-4, 4, 9), [-2, 0, 2])
    trials = ido.simulate(task, ido.cues.FusionObserver([1, 2]), n_trials=2400)
    table = pd.DataFrame(trials.features, columns=["a", "b"]).assign(said=trials.response)
    table["noise"] = np.tile(["low", "high"], 1200)
    (legend,) = ido.cues.fuse(table, cues=["a", "b"], response="said", by="noise").plot().legends
    assert [text.get_text() for text in legend.get_texts()] == ["noise high", "noise low"]
