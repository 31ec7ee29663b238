"""Studies of several simulated people, as users run them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import idealobserver as ido

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")

QUICK = {"features": "x*", "response": "r", "n_permutations": 0, "n_resamples": 0}
COUNTS = {"level": "level", "correct": "k", "n_trials": "n"}


def choices(cells, weights, n_trials=100, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(cells)
    table = table.loc[table.index.repeat(n_trials)].reset_index(drop=True)
    weights = np.broadcast_to(weights, (len(table) // n_trials, np.shape(weights)[-1])).repeat(
        n_trials, axis=0
    )
    x = rng.normal(size=weights.shape)
    return table.join(pd.DataFrame(x).add_prefix("x")).assign(
        r=1 * ((x * weights).sum(axis=1) > rng.normal(size=len(x)))
    )


def counts(cells, thresholds, n=50, seed=0):
    table = (
        pd.DataFrame(cells)
        .assign(at=thresholds)
        .merge(pd.DataFrame({"level": [1, 2, 4, 8, 16], "n": n}), how="cross")
    )
    p = 0.5 + 0.48 * (1 - (1 - 0.25 / 0.48) ** (table["level"] / table.pop("at")) ** 2)
    return table.assign(k=np.random.default_rng(seed).binomial(n, p))


def crossed(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def rows(result, table, parameter):
    found = result.tables[table]
    return found[found["parameter"] == parameter]


def test_with_ample_trials_a_contrast_is_the_paired_t_test_of_own_fits():
    cells = crossed(subject=range(6), cue=["off", "on"])
    weights = np.random.default_rng(1).normal(1, 0.25, (12, 1))
    result = ido.credit(choices(cells, weights, 4000), by="cue", lapse=0, **QUICK)
    own = result.tables["weights"]["weight"].to_numpy().reshape(6, 2)
    paired = stats.ttest_rel(own[:, 1], own[:, 0])
    row = rows(result, "contrasts", "x0").iloc[0]
    assert (row["contrast"], row["df"]) == ("cue: on vs off", pytest.approx(5, abs=0.02))
    assert row["t"] == pytest.approx(paired.statistic, abs=0.05)
    assert rows(result, "population", "x0")["mean"].tolist() == pytest.approx(own.mean(axis=0), abs=0.01)
    assert (
        result.tables["group"].query("quantity == 'weight'")["mean"].tolist()
        == rows(result, "population", "x0")["mean"].tolist()
    )


def test_people_with_separated_trials_are_pooled_and_not_left_out():
    weights = np.random.default_rng(2).normal([1.5, 0.5], 0.3, (60, 2))
    result = ido.credit(choices({"Subject_ID": range(60)}, weights, 20), lapse=0, **QUICK)
    assert result.tables["weights"]["weight"].isna().any()
    mean = rows(result, "population", "x0").iloc[0]
    assert mean["n_participants"] == 60 and mean["low"] < weights[:, 0].mean() < mean["high"] < 1.9
    each = rows(result, "participants", "x0")
    assert ((each["low"] < weights[:, 0]) & (weights[:, 0] < each["high"])).mean() > 0.85


def test_a_group_that_guesses_has_the_higher_threshold_whatever_the_order_of_by():
    cells = {"observer": range(16), "group": ["control", "patient"] * 8}
    table = counts(cells, np.tile([4, 20], 8) * np.exp(np.linspace(-0.5, 0.5, 16)), n=25)
    result = ido.threshold(table, by=["group", "observer"], **COUNTS)
    assert result.tables["thresholds"]["threshold"].isna().sum() > 1
    means = rows(result, "population", "threshold")
    assert means["n_participants"].tolist() == [8, 8] and means["status"].iloc[1].startswith("extrapolated")
    ratio = rows(result, "contrasts", "threshold").iloc[0]
    assert 2.5 < ratio["low"] < 5 < ratio["high"]
    assert "differences" not in result.tables and "`group` varied between them" in result.summary
    assert result.tables["group_differences"]["mean"].item() == pytest.approx(np.diff(means["mean"]).item())


def test_three_levels_two_factors_and_a_covariate_get_their_tests_and_a_report(tmp_path):
    cells = crossed(subject=range(12), load=[1, 2, 3]).assign(
        group=lambda t: t["subject"] % 2, age=lambda t: 20 + 4 * t["subject"]
    )
    thresholds = 3 * np.exp(0.01 * (cells["age"] - 42) + 0.3 * (cells["load"] == 3))
    table = counts(cells, thresholds, n=100).iloc[5:]  # one cell is missing
    result = ido.threshold(table, by=["load", "group"], covariate="age", lapse=0.02, **COUNTS)
    found = rows(result, "contrasts", "threshold").set_index("contrast")
    pairs = ["load: 2 vs 1", "load: 3 vs 1", "load: 3 vs 2"]
    assert list(found.index) == ["load", *pairs, "group: 1 vs 0", "load x group", "age", "age x load"]
    assert found.index[found["p_corrected"] < 0.01].tolist() == ["load", *pairs[1:], "age"]
    assert found.loc["age", "low"] < np.exp(0.01) < found.loc["age", "high"]
    assert found.loc[pairs, "p_corrected"].min() == pytest.approx(3 * found.loc[pairs, "p"].min())
    assert found.loc[["load", "load x group"], "estimate"].isna().all()
    assert list(result.tables["differences"].columns[:3]) == ["subject", "group", "compared"]

    page = ido.save_report(result, tmp_path / "out").read_text("utf-8")
    assert (
        page.index("The population") < page.index("<h2>Thresholds")
        and "<code>subject</code> was random" in page
    )
    assert ido.load(tmp_path / "out").tables["contrasts"].equals(result.tables["contrasts"])
    drawn = np.concatenate([line.get_ydata() for line in result.plot().axes[1].lines])
    assert np.isin(rows(result, "participants", "threshold")["own_estimate"], drawn).all()


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (crossed(subject=[1], cue=[0, 1]), {"by": ["subject", "cue"]}, "too few participants"),
        ({"subject": range(6), "group": [0] * 5 + [1]}, {"by": "group"}, "too few participants"),
        (
            {"subject": range(6), "group": [0, 1] * 3, "site": ["a", "b"] * 3},
            {"by": ["group", "site"]},
            "confounded",
        ),
        ({"subject": range(2), "age": [20, 30]}, {"covariate": "age"}, "too few participants"),
        (
            {"subject": range(6), "group": [0, 1] * 3, "age": [20, 70] * 3},
            {"by": "group", "covariate": "age"},
            "not determined",
        ),
    ],
)
def test_what_cannot_be_tested_has_a_status_and_no_p(cells, options, cause, tmp_path):
    result = ido.credit(choices(cells, [1, 0.5]), **options, **QUICK)
    contrasts = result.tables["contrasts"]
    assert (
        contrasts["p"].isna().all() and rows(result, "contrasts", "x0")["status"].str.startswith(cause).all()
    )
    assert "could not be tested" in ido.save_report(result, tmp_path / "out").read_text("utf-8")


def test_copies_of_one_participant_and_twin_features_get_no_p():
    one = choices({"cue": [0, 1]}, [1, 0.5])
    copies = ido.credit(pd.concat([one.assign(subject=name) for name in "abcd"]), by="cue", lapse=0, **QUICK)
    assert copies.tables["contrasts"]["p"].isna().all() and copies.tables["population"]["p"].isna().all()
    twins = ido.credit(choices({"subject": range(5)}, [1, 0.5]).assign(x2=lambda t: t["x1"]), **QUICK)
    assert twins.tables["population"].set_index("parameter").loc[
        ["x0", "x1", "x2"], "mean"
    ].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"observer": np.arange(400) % 2}, {}, "`subject` and `observer` could hold the participants"),
        ({"age": np.arange(400)}, {"covariate": "age"}, "varies within participant"),
        ({"age": [None] * 100 + [30] * 200 + [40] * 100}, {"covariate": "age"}, "is empty for `0`"),
        ({"age": "old"}, {"covariate": "age"}, "must hold numbers"),
        ({"age": 30}, {"covariate": "age"}, "same for every participant"),
        ({"age": 30}, {"covariate": "age", "participant": "none"}, "needs several participants"),
        ({}, {"participant": "r"}, "another role"),
        ({}, {"participant": "who"}, "no column `who`"),
    ],
)
def test_bad_columns_get_one_clear_error(columns, options, message):
    with pytest.raises(ido.InputError, match=message):
        ido.credit(choices({"subject": range(4)}, [1]).assign(**columns), **options, **QUICK)


def test_the_participant_is_found_named_or_turned_off():
    table = choices(crossed(who=range(3), cue=[0, 1]), [1])
    unknown = ido.credit(table, by=["who", "cue"], **QUICK)
    assert "contrasts" not in unknown.tables and "`participant`" in unknown.summary
    named = ido.credit(table, participant="who", by="cue", **QUICK)
    assert named.tables["group"].equals(unknown.tables["group"])
    twice = table.rename(columns={"who": "Subj. Nr"}).assign(
        participant=table["who"].map("P{}".format), observer=None
    )
    assert ido.credit(twice, by="cue", **QUICK).tables["contrasts"].equals(named.tables["contrasts"])
    assert len(ido.credit(twice, participant="none", **QUICK).tables["weights"]) == 1
    assert ido.credit(twice, where={"participant": "P1"}, **QUICK).tables["weights"].columns[0] == "feature"
    twice.loc[:4, ["Subj. Nr", "participant"]] = None
    assert ido.credit(twice, **QUICK).tables["dropped"]["n_trials"].sum() == 5
    with pytest.warns(ido.IdealObserverWarning, match="pooled as one observer"):
        ido.fit_weights(twice, features="x0", response="r")


def test_people_whom_where_leaves_out_are_no_failed_fits():
    table = choices({"subject": range(6), "group": [0, 1] * 3}, [1])
    assert ido.credit(table, where={"group": 1}, **QUICK).tables["weights"]["subject"].tolist() == [1, 3, 5]


def test_fixed_and_common_parameters_hold_in_the_population():
    table = choices(crossed(subject=range(5), cue=[0, 1]), [1, 0.5, 0.3], 300).assign(
        x0=lambda t: t["x0"] + 2
    )
    result = ido.credit(table, by="cue", fix={"x1": 0.5}, common=["x2", "bias"], **QUICK)
    assert rows(result, "population", "x1").empty
    for name, truth in {"x2": 0.3, "bias": -2}.items():
        means = rows(result, "population", name)
        assert np.ptp(means["mean"]) < 1e-9 and means["low"].iloc[0] < truth < means["high"].iloc[0]
        assert rows(result, "contrasts", name)["status"].item().startswith("shared")


def test_too_many_conditions_are_still_averaged_and_workers_change_nothing():
    table = choices(crossed(subject=range(3), session=range(42)), [1], 30)
    result = ido.credit(table, by="session", lapse=0, **QUICK)
    assert len(rows(result, "population", "x0")) == 42 and "contrasts" not in result.tables
    few = table[table["session"] < 2]
    assert (
        ido.credit(few, by="session", jobs=2, **QUICK)
        .tables["contrasts"]
        .equals(ido.credit(few, by="session", **QUICK).tables["contrasts"])
    )


def test_someone_who_guesses_counts_in_the_internal_noise():
    rng = np.random.default_rng(3)
    x = np.tile(rng.normal(size=(300, 3)), (10, 1))  # five people see the same stimuli twice
    noise = np.repeat([1, 1, 1, 1, 1e3], 600)
    trials = ido.Trials(
        x, response=x[:, 0] + noise * rng.normal(size=3000) > 0, table={"subject": np.arange(5).repeat(600)}
    )
    result = ido.credit(trials, n_permutations=0, n_resamples=0)
    mean = rows(result, "population", "internal_noise").iloc[0]
    assert mean["n_participants"] == 5 and mean["mean"] == pytest.approx(np.sqrt(0.6 / 0.4), abs=0.15)
    assert (
        "internal_noise" not in ido.credit(trials.take(np.arange(3000) % 600 < 300), n_permutations=0).tables
    )


def test_curves_that_all_fall_have_no_population():
    table = counts({"subject": range(4)}, 4).assign(level=lambda t: 1 / t["level"])
    assert "population" not in ido.threshold(table, **COUNTS).tables


def cue_trials(continuous):
    """Eight optimal people, whose visual noise doubles. Half press the keys the other way round."""
    rng = np.random.default_rng(4)
    table = crossed(
        subject=range(8),
        blur=[1, 2, None],
        level=[-4, -2, -1, 1, 2, 4],
        conflict=[-1, 0, 1],
        repeat=range(30),
    )
    alone = table["conflict"] == 0
    table = table[table["blur"].notna() | alone].reset_index(drop=True)
    seen = (table["level"] + table["conflict"]).where(table["blur"].notna())
    felt = (table["level"] - table["conflict"]).where((table["conflict"] != 0) | table["blur"].isna())
    reliabilities = np.c_[seen.notna() / table["blur"].fillna(1) ** 2, felt.notna() / 4]
    total = reliabilities.sum(axis=1)
    estimate = (np.nan_to_num(np.c_[seen, felt]) * reliabilities).sum(axis=1) / total + rng.normal(
        size=len(total)
    ) / np.sqrt(total)
    estimate *= (-1) ** table["subject"]
    return table[["subject", "blur"]].assign(
        seen=seen, felt=felt, r=100 + 3 * estimate if continuous else estimate > 0
    )


@pytest.mark.parametrize("continuous", [False, True])
def test_fusion_is_recovered_from_conditions_that_share_a_cues_trials(continuous):
    result = ido.cues.fuse(cue_trials(continuous), cues=["seen", "felt"], response="r", by="blur")
    truths = {
        "sigma_seen": [1, 2],
        "sigma_felt": [2, 2],
        "sigma_ratio": [1, 1],
        "combined_sigma": [0.894, 1.414],
    }
    for name, truth in truths.items():
        assert rows(result, "population", name)["mean"].tolist() == pytest.approx(truth, rel=0.1)
    for name, truth in {"weight_difference_seen": [0, 0], "observed_weight_seen": [0.8, 0.5]}.items():
        assert rows(result, "population", name)["mean"].tolist() == pytest.approx(truth, abs=0.07)
    assert rows(result, "contrasts", "observed_weight_seen")["p"].item() < 0.01
    assert rows(result, "contrasts", "sigma_felt")["status"].item().startswith("shared")


@pytest.mark.parametrize("blank", [None, "NA"])
def test_where_keeps_the_single_cue_trials_that_conditions_share(blank):
    table = cue_trials(False).astype({"blur": object}).fillna({"blur": blank or np.nan})
    picked = ido.cues.fuse(table, cues=["seen", "felt"], response="r", where={"blur": 2, "subject": 0})
    every = ido.cues.fuse(table, cues=["seen", "felt"], response="r", by="blur", where={"subject": 0})
    assert picked.tables["fusion"]["sigma"].tolist() == pytest.approx(
        every.tables["fusion"]["sigma"].iloc[2:].tolist()
    )


def test_slopes_of_vibrotactile_agree_with_lme4():
    folder = Path(os.environ.get("IDEALOBSERVER_DATA", "none"), "vibrotactile")
    if not folder.exists():
        pytest.skip("IDEALOBSERVER_DATA is not set")
    result = ido.threshold(
        folder / "counts.csv", level="speed", response="faster", n_trials="n", lapse=0, by="vibration"
    )
    pse, slope = (rows(result, "population", name)["mean"].to_numpy() for name in ("threshold", "slope"))
    ours = np.array([slope * (8.5 - pse), slope]).T
    theirs = pd.read_csv(folder / "ref_lme4.csv").iloc[4:8]
    assert (np.abs(np.r_[ours[0], ours[1] - ours[0]] - theirs["estimate"]) < 0.6 * theirs["se"]).all()
    assert ndtr(-abs(rows(result, "contrasts", "slope")["t"].item())) < 0.001


def test_many_conditions_of_few_trials_do_not_inflate_weights():
    """Uncorrected, twelve conditions with 30 trials of each person give a mean weight of 1.2."""
    person = np.arange(18).repeat(120)
    table = pd.DataFrame({"subject": person, "site": person % 3, "load": np.arange(len(person)) % 4})
    weights = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(len(person), 3))
        trials = ido.Trials(x, response=x @ [1, 0.5, 0] + rng.normal(size=len(x)) > 0, table=table)
        result = ido.credit(trials, by=["site", "load"], n_permutations=0, n_resamples=0)
        weights.append(result.tables["population"].query("parameter == 'x1'")["mean"].mean())
    assert np.mean(weights) == pytest.approx(1, abs=0.12)


def test_a_comparison_reads_as_a_sentence():
    cells = [{"subject": person, "cue": cue} for person in range(8) for cue in ("invalid", "valid")]
    result = ido.credit(choices(cells, [[0.5], [1.0]] * 8), by="cue", **QUICK)
    row = result.tables["contrasts"].query("quantity == 'weight'").iloc[0]
    assert (row["factor"], row["later"], row["earlier"]) == ("cue", "valid", "invalid")
    assert (
        f"From cue `invalid` to `valid`, the weight of `x0` changed by {row['estimate']:.3f}"
        in result.summary
    )
