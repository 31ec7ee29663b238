import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.signal import lfilter

import idealobserver as ido
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
KINDS = pytest.mark.parametrize("continuous", [False, True])


def experiment(rng, n_trials=3000, block=1, weight=9 / 13):
    """Trials with the mean and the σ of an optimal observer's estimate. Set 2 is the combined one."""
    sets = (np.arange(n_trials) // block if block > 1 else rng.permutation(n_trials)) % 3
    level = rng.choice(np.linspace(-5, 5, 9), n_trials)
    half = rng.choice([-1.5, 0, 1.5], n_trials) * (sets == 2)
    cues = {"a": np.where(sets == 1, np.nan, level + half), "b": np.where(sets == 0, np.nan, level - half)}
    estimate = {"mean": level + (2 * weight - 1) * half, "sd": np.array([2, 3, 6 / 13**0.5])[sets]}
    return pd.DataFrame({**cues, "set": sets, "level": level, **estimate})


def answered(table, rng, continuous=False, *, bias=0, gain=1, lapse=0):
    key = table["mean"] + table["sd"] * (bias + gain * rng.normal(size=len(table)))
    key = key.mask(rng.random(len(table)) < lapse, rng.normal(size=len(table)))
    return table.assign(key=key if continuous else np.sign(key))


def wander(rng, n_trials=3000):
    return lfilter([(1 - 0.98**2) ** 0.5], [1, -0.98], rng.normal(size=n_trials))


def fuse(table, **options):
    return ido.cues.fuse(table, cues=["a", "b"], response="key", **options)


def by_set(table):
    """Each set's slopes and intercept as the columns of one regression."""
    a = table["a"].fillna(0)
    b = table["b"].fillna(0)
    first, second, both = (1.0 * (table["set"] == each) for each in range(3))
    return np.column_stack([a * first, b * second, a * both, b * both, first, second, both])


def test_a_wandering_noise_level_cancels_between_interleaved_sets_and_not_between_blocks():
    rng = np.random.default_rng(0)
    effects = {}
    for block in (1, 100):
        rows = []
        rejected = []
        for _ in range(20):
            table = answered(experiment(rng, block=block), rng, True, gain=np.exp(0.3 * wander(rng)))
            tables = fuse(table).tables
            rows.append(tables["fusion"].iloc[0])
            rejected.append(tables["models"]["p"][0] < 0.05)
        rows = pd.DataFrame(rows)
        truth = 6 / 13**0.5 * np.exp(0.3**2)
        assert ((rows["combined_sigma_low"] < truth) & (truth < rows["combined_sigma_high"])).sum() >= 16
        assert ((rows["sigma_ratio_low"] < 1) & (rows["sigma_ratio_high"] > 1)).sum() >= 16
        assert sum(rejected) <= 3
        effects[block] = rows[["combined_sigma_design_effect", "sigma_ratio_design_effect"]].median()
    assert effects[1].iloc[1] < 2 < effects[1].iloc[0]
    assert effects[100].min() > 3


def test_the_standard_error_of_a_wandering_weight_matches_clustering_by_batch():
    rng = np.random.default_rng(1)
    table = answered(experiment(rng, 6000, weight=0.6 + 0.4 * wander(rng, 6000)), rng, True)
    tables = fuse(table).tables
    both = table[table["set"] == 2]
    clustered = sm.OLS(both["key"], sm.add_constant(both[["a", "b"]])).fit(
        cov_type="cluster", cov_kwds={"groups": both.index // 600}
    )
    a, b = clustered.params[1:]
    gradient = np.array([0, b, -a]) / (a + b) ** 2
    se = np.sqrt(gradient @ clustered.cov_params() @ gradient)
    assert tables["fusion"]["observed_weight_se"][0] == pytest.approx(se, rel=0.05)
    assert min(tables["fusion"]["design_effect"][0], tables["conflict"]["design_effect"][0]) > 2


@settings(max_examples=8)
@given(st.sampled_from([["set", "level"], ["level"], ["set", "a", "b"], ["set", "key"]]), st.booleans())
def test_sorted_files_do_not_look_dependent_though_the_curve_misfits(columns, continuous):
    rng = np.random.default_rng(2)
    table = experiment(rng, 1500)
    table = answered(table.assign(mean=table["mean"] + np.sin(table["level"])), rng, continuous)
    with pytest.warns(ido.NotMeasurableWarning, match="not in order of time"):
        tables = fuse(table.sort_values(columns, kind="stable"), drift=True).tables
    assert (tables["fusion"].filter(like="design_effect") == 1).all(axis=None)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_control_matches_a_plain_probit_whichever_way_the_keys_go(sign):
    rng = np.random.default_rng(3)
    table = experiment(rng).assign(pupil=rng.normal(50, 2, 3000))
    table = answered(table, rng, bias=0.3 * (table["pupil"] - 50))
    plain = sm.Probit(table["key"] > 0, np.column_stack([by_set(table), table["pupil"]])).fit(disp=0)
    tables = fuse(table.assign(key=sign * table["key"]), control=["pupil", "level", "set"], lapse=0).tables
    assert tables["fusion"]["sigma"].tolist() == pytest.approx(1 / plain.params[:2], rel=1e-5)
    assert tables["controls"]["weight"][0] == pytest.approx(plain.params.iloc[-1], rel=1e-5)
    assert tables["controls"]["status"][1:].str.startswith("constant").all()
    assert tables["conditions"]["log_likelihood"].sum() == pytest.approx(plain.llf)


def test_a_control_shifts_continuous_responses_in_their_own_units():
    rng = np.random.default_rng(4)
    table = answered(experiment(rng), rng, True).assign(hand=rng.choice(["left", "right"], 3000))
    right = table["hand"] == "right"
    table["key"] += 4 * right
    tables = fuse(table, control="hand").tables
    weights = tables["conditions"]["residual_sigma"].to_numpy()[table["set"]] ** -2
    plain = sm.WLS(table["key"], np.column_stack([by_set(table), right]), weights).fit()
    row = tables["controls"].iloc[0]
    assert row["weight"] == pytest.approx(plain.params.iloc[-1])
    assert row["se"] / row["design_effect"] ** 0.5 == pytest.approx(plain.bse.iloc[-1], rel=0.01)
    assert tables["fusion"]["sigma"].tolist() == pytest.approx([2, 3], rel=0.07)
    assert fuse(table, control="level", drift=True).tables["controls"]["status"][0].startswith("constant")


@pytest.mark.parametrize(("continuous", "sign"), [(False, 1), (False, -1), (True, 1)])
def test_history_is_recovered_with_the_sigmas_and_drift_is_not_taken_for_it(continuous, sign):
    rng = np.random.default_rng(5)
    table = answered(experiment(rng, 6000), rng, True)
    key = table["key"].tolist()
    sd = table["sd"].tolist()
    for trial in range(1, len(key)):
        key[trial] += 0.5 * (key[trial - 1] if continuous else sd[trial] * np.sign(key[trial - 1]))
    tables = fuse(table.assign(key=sign * (np.array(key) if continuous else np.sign(key))), history=2).tables
    assert tables["history"]["weight"].tolist() == pytest.approx([0.5, 0], abs=0.06)
    assert tables["fusion"]["sigma"].tolist() == pytest.approx([2, 3], rel=0.1)
    drifting = answered(table, rng, continuous, bias=0.7 * wander(rng, 6000))
    row = fuse(drifting, history=1).tables["history"].iloc[0]
    assert row["low"] < 0 < row["high"]


@KINDS
def test_drift_follows_the_bias_and_a_weight(continuous):
    rng = np.random.default_rng(6)
    weight = np.linspace(0.1, 0.9, 6000)
    bias = 0.6 * np.sin(np.arange(6000) / 500)
    result = fuse(answered(experiment(rng, 6000, weight=weight), rng, continuous, bias=bias), drift=True)
    paths = result.tables["drift"].pivot(index="trial", columns="term", values="weight")
    assert np.corrcoef(paths["bias"], bias)[0, 1] > 0.9
    assert np.abs(paths["weight of a"] - weight).mean() < 0.08
    assert "The observer drifted" in result.summary
    assert "no reliable drift" in fuse(answered(experiment(rng), rng, continuous), drift=True).summary


def test_a_fixed_bias_matches_a_probit_without_intercepts():
    rng = np.random.default_rng(7)
    table = answered(experiment(rng).query("level > -3"), rng, bias=0.2).sort_values(["set", "level"])
    free, held = (sm.Probit(table["key"] > 0, by_set(table)[:, :end]).fit(disp=0) for end in (7, 4))
    tables = fuse(table, fix={"bias": 0}, lapse=0).tables
    assert tables["fusion"]["sigma"].tolist() == pytest.approx(1 / held.params[:2], rel=1e-5)
    assert tables["comparisons"].loc[0, ["statistic", "df"]].tolist() == pytest.approx(
        [2 * (free.llf - held.llf), 3]
    )
    assert tables["conditions"]["pse"].tolist() == [0, 0, 0]
    assert tables["models"].loc[2, ["n_parameters", "log_likelihood"]].tolist() == pytest.approx(
        [4, held.llf]
    )


@KINDS
def test_a_common_bias_is_one_for_each_set_and_is_tested(continuous):
    rng = np.random.default_rng(8)
    table = experiment(rng).assign(task=rng.integers(2, size=3000))
    same, other = (
        fuse(answered(table, rng, continuous, bias=bias), by="task", common="bias").tables["comparisons"]
        for bias in (0.3, 0.5 * table["task"])
    )
    assert same["df"].item() == 3
    assert other["p"].item() < 0.01 < same["p"].item()


def test_a_common_lapse_rate_counts_shared_trials_once():
    rng = np.random.default_rng(9)
    table = experiment(rng)
    table[["a", "b", "mean"]] *= 2
    table = answered(table, rng, lapse=0.08)
    table["noise"] = np.where(table["set"] == 0, None, rng.choice(["high", "low"], 3000))
    tables = fuse(table, by="noise", common="lapse", jobs=2).tables
    design = np.hstack([by_set(table) * (table[["noise"]] == label).to_numpy() for label in ("high", "low")])
    design = np.hstack([design[:, design.any(axis=0)], by_set(table)[:, [0, 4]]]) * table[["key"]].to_numpy()
    best = optimize.minimize(
        lambda p: -np.log(p[0] / 2 + (1 - p[0]) * stats.norm.cdf(design @ p[1:])).sum(),
        [0.08, *[0.2] * design.shape[1]],
        bounds=[(0.01, 0.2)] + [(None, None)] * design.shape[1],
        tol=1e-12,
    )
    assert tables["conditions"]["lapse"].tolist() == pytest.approx([best.x[0]] * 6, rel=0.01)
    assert tables["comparisons"]["p"].item() > 0.05
    assert tables["models"]["lapses_allowed"].all()
    fixed = fuse(table, fix={"lapse": 0.01}).tables
    assert fixed["comparisons"]["p"].item() < 0.001
    assert fixed["fusion"]["sigma"].tolist() == pytest.approx(
        fuse(table, lapse=0.01).tables["fusion"]["sigma"]
    )


def test_the_command_reports_every_option_and_keeps_single_cues_without_a_block(tmp_path, capsys):
    rng = np.random.default_rng(10)
    table = answered(experiment(rng, 1800, block=600), rng).assign(pupil=rng.normal(size=1800))
    table["session"] = np.where(table["set"] == 2, table.index // 200, np.nan)
    table.to_csv("cues.csv", index=False)
    flags = "--cues a b --response key --block session --history 1 --control pupil --fix bias=0 --drift"
    main(["fuse", "cues.csv", *flags.split(), "--out", "out"])
    said = capsys.readouterr().out
    assert all(part in said for part in ("none dropped", "the last response had", "`bias` = 0", "drift"))
    report = (tmp_path / "out/report.html").read_text()
    assert all(part in report for part in ("Earlier trials", "Controls", "Fixed and common", "Test of drift"))


@pytest.mark.parametrize(
    ("continuous", "options", "message"),
    [
        (False, {"fix": {"slope": 1}}, "`slope`, which this model does not fit.*`bias` and `lapse`"),
        (True, {"fix": {"lapse": 0}, "lapse": 0.1}, "`lapse`, which this model does not fit"),
        (False, {"common": "lapse"}, "two conditions or more"),
        (True, {"history": 200, "block": "set"}, "Ask for fewer lags"),
        (False, {"control": "a"}, "another role"),
    ],
)
def test_bad_designs_name_their_cure(continuous, options, message):
    rng = np.random.default_rng(11)
    with pytest.raises(ido.InputError, match=message):
        fuse(answered(experiment(rng, 300), rng, continuous), **options)
