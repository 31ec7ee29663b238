"""Observers who drift, remember, and use more than the features. Simulated, but for the last two."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.signal import lfilter

import idealobserver as ido
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
QUICK = {"n_permutations": 0, "n_resamples": 0}


def slow(rng, n_trials):
    return lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(size=n_trials))


def frame(rng, n_trials=3000):
    return pd.DataFrame(rng.normal(size=(n_trials, 3)), columns=["x1", "x2", "x3"])


def credit(table, **options):
    return ido.credit(table, features="x?", response="said", **QUICK | options)


def probit(table, columns):
    return sm.Probit(table["said"], sm.add_constant(table[columns], prepend=False)).fit(disp=0)


def test_a_slow_feature_beside_a_drifting_bias_seldom_gets_a_weight():
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(60):
        features = np.column_stack([rng.normal(size=2000), slow(rng, 2000)])
        said = features[:, 0] + 0.5 * slow(rng, 2000) + rng.normal(size=2000) > 0
        rows.append(ido.fit_weights(ido.Trials(features, response=said), lapse=0).tables["weights"].iloc[1])
    rows = pd.DataFrame(rows)
    assert ((rows["low"] < 0) & (rows["high"] > 0)).mean() >= 0.85
    assert (rows["p_corrected"] <= 0.05).mean() <= 0.15
    assert rows["design_effect"].median() > 3


def test_five_passes_widen_the_likelihoods_intervals_and_the_bootstraps_as_clustering_does():
    rng = np.random.default_rng(1)
    shown = rng.permutation(2000) % 400
    table = frame(rng, 400).iloc[shown].reset_index(drop=True)
    table["said"] = table["x1"] + rng.normal(size=400)[shown] + 0.5 * rng.normal(size=2000) > 0
    weights = credit(table, lapse=0, n_resamples=400).tables["weights"]
    design = sm.add_constant(table[["x1", "x2", "x3"]], prepend=False)
    peer = sm.Probit(table["said"], design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": shown})
    assert np.median(weights["se"].to_numpy() / peer.bse[:3]) == pytest.approx(1, abs=0.07)
    assert weights["bootstrap_se"].to_numpy() == pytest.approx(weights["se"], rel=0.15)


def test_controls_are_a_probits_further_columns_and_no_features():
    rng = np.random.default_rng(2)
    table = frame(rng).assign(pupil=lambda t: 5 + t["x2"] + rng.normal(size=3000))
    table["said"] = table["x1"] + 0.5 * (table["pupil"] - 5) + rng.normal(size=3000) > 0
    result = credit(table, control="pupil", lapse=0)
    peer = probit(table, ["x1", "x2", "x3", "pupil"])
    assert result.tables["weights"]["weight"].to_numpy() == pytest.approx(peer.params[:3])
    assert result.tables["controls"]["weight"].item() == pytest.approx(peer.params["pupil"])
    assert "pupil" not in set(result.tables["information"]["feature"])
    assert "It controlled for" in result.report("report.html").read_text("utf-8")


def test_history_is_recovered_and_no_longer_shrinks_the_weights():
    rng = np.random.default_rng(3)
    table = frame(rng, 6000).assign(side=rng.choice([-1, 1], 6000))
    said = (
        (table["x1"] + rng.normal(size=6000) - 0.4 * table["side"].shift(1, fill_value=0)).to_numpy().copy()
    )
    for trial in range(6000):
        said[trial] = np.sign(said[trial] + 0.7 * (said[trial - 1] if trial else 0))
    result = credit(table.assign(said=said.astype(int)), state="side", history=2)
    history = result.tables["history"].set_index(["term", "lag"])["weight"]
    assert history.tolist() == pytest.approx([0.7, 0, -0.4, 0], abs=0.08)
    assert result.tables["weights"]["weight"][0] == pytest.approx(1, abs=0.07)


@pytest.fixture(scope="module")
def mixed():
    """The signal acts by a route of its own, as well as through the first feature."""
    rng = np.random.default_rng(4)
    table = frame(rng, 8000).assign(side=rng.choice([-1, 1], 8000), coherence=rng.choice([0.1, 0.5, 1], 8000))
    table["signal"] = table["side"] * table["coherence"]
    table[["x1", "x2", "x3"]] += table[["signal"]].to_numpy()
    table["said"] = np.sign(0.6 * table["x1"] + table["signal"] + rng.normal(size=8000)).astype(int)
    return table


def test_the_states_own_effect_takes_no_weight_from_unused_features(mixed):
    result = credit(mixed, state="side")
    assert result.tables["weights"]["weight"].tolist() == pytest.approx([0.6, 0, 0], abs=0.05)
    assert result.tables["level_check"]["p"].item() < 1e-6
    assert not result.warnings
    observer = ido.LinearObserver.from_result(result)
    assert observer.state_gain == pytest.approx({0.1: 0.1, 0.5: 0.5, 1: 1}, abs=0.12)
    trials = ido.read_trials(mixed, features="x?", response="said", state="side")
    truth = stats.norm.cdf(0.6 * mixed["x1"] + mixed["signal"])
    assert np.abs(observer.probability(trials) - truth).mean() < 0.02


def test_a_control_that_spans_the_state_takes_the_place_of_its_gain(mixed):
    tables = credit(mixed, state="side", control="signal").tables
    assert tables["controls"]["weight"].item() == pytest.approx(1, abs=0.12)
    assert not tables["fit"].filter(like="state_gain").size


def test_features_that_decide_the_state_get_no_state_gain():
    rng = np.random.default_rng(5)
    table = frame(rng, 600).assign(side=lambda t: t["x1"] > t["x2"])
    table["said"] = table["x1"] - table["x2"] + rng.normal(size=600) > 0
    assert "state_gain" not in credit(table, state="side").tables["fit"]


def test_a_bias_that_grows_with_the_count_is_recovered():
    rng = np.random.default_rng(6)
    count = rng.integers(1, 5, 12_000)
    samples = np.where(np.arange(4) < count[:, None], rng.normal(size=(12_000, 4)), np.nan)
    observer = ido.LinearObserver(np.ones(4), variance="count", delta=1, bias=-0.2, count_bias=0.3)
    fit = ido.fit_weights(ido.simulate(ido.Trials(samples, count=count), observer))
    assert (fit.variance, fit.bias, fit.count_bias) == pytest.approx(("count", -0.2, 0.3), abs=0.06)


def test_a_lapse_rate_is_kept_only_where_easy_trials_show_it():
    levels = np.random.default_rng(7).choice([-1, -0.2, 0.2, 1], 60_000)

    def lapse(weight):
        observer = ido.LinearObserver([weight], lapse=0.2)
        return ido.fit_weights(ido.simulate(ido.Trials(levels), observer)).lapse

    assert lapse(1.7) == 0
    assert lapse(3) == pytest.approx(0.2, abs=0.02)


def test_near_separation_each_plainly_used_feature_is_reliable():
    rng = np.random.default_rng(1)
    table = frame(rng, 150)
    table["said"] = table["x1"] + table["x2"] + 0.12 * rng.normal(size=150) > 0
    weights = credit(table, lapse=0).tables["weights"]
    assert (weights["weight"] / weights["se"]).max() < 4
    assert (weights["p_corrected"] < 1e-4).tolist() == [True, True, False]


def test_the_summary_says_when_features_are_reliable_only_together():
    rng = np.random.default_rng(8)
    table = 0.02 * frame(rng, 300) + rng.normal(size=(300, 1))
    table["said"] = table["x1"] + rng.normal(size=300) > 0
    assert "together the features moved the decision" in credit(table).summary.lower()


class TestConstraints:
    @pytest.fixture
    def table(self):
        rng = np.random.default_rng(9)
        table = frame(rng).assign(cue=rng.choice(["a", "b"], 3000))
        table["x1"] = 3 * table["x1"] + 10
        drive = (table["x1"] - 10) / 3 + np.where(table["cue"] == "a", 0.2, 0.9) * table["x2"]
        return table.assign(said=drive + rng.normal(size=3000) > 0)

    def test_a_fixed_weight_is_an_offset_and_its_test_a_likelihood_ratio(self, table):
        tables = credit(table, fix={"x3": 0.05}, lapse=0).tables
        design = sm.add_constant(table[["x1", "x2"]], prepend=False)
        peer = sm.Probit(table["said"], design, offset=0.05 * table["x3"].to_numpy()).fit(disp=0)
        assert tables["weights"]["weight"].tolist() == pytest.approx([*peer.params[:2], 0.05], abs=1e-6)
        assert tables["weights"].loc[2, ["se", "low", "p_corrected"]].isna().all()
        test = tables["comparisons"].iloc[0]
        assert test["statistic"] == pytest.approx(2 * (probit(table, ["x1", "x2", "x3"]).llf - peer.llf))
        assert test["p"] == pytest.approx(stats.chi2.sf(test["statistic"], 1), rel=1e-4)

    def test_a_fixed_weight_is_not_counted_as_unreliable(self, table):
        assert credit(table, fix={"x3": 0.05}).summary.startswith("With `x3` fixed, both features had")
        assert credit(table, fix={"x*": 0.5}).summary.startswith("Every weight was fixed")

    def test_common_weights_are_one_probit_with_the_others_per_condition(self, table):
        tables = credit(table, by="cue", common=["x1", "x3", "bias"], lapse=0).tables
        split = table.assign(a=table["x2"] * (table["cue"] == "a"), b=table["x2"] * (table["cue"] == "b"))
        peer = probit(split, ["x1", "a", "b", "x3"])
        names = ["x1", "a", "x3", "x1", "b", "x3"]
        weights = tables["weights"]
        assert weights["weight"].tolist() == pytest.approx(peer.params[names].tolist(), abs=1e-6)
        errors = weights["se"] / np.sqrt(weights["design_effect"])
        assert errors.tolist() == pytest.approx(peer.bse[names].tolist(), rel=1e-3)
        assert (tables["comparisons"]["p"] > 0.01).all()
        assert credit(table, by="cue", common="x2").tables["comparisons"]["p"].item() < 1e-10

    def test_a_fixed_weight_under_count_variance_is_at_a_count_of_one(self):
        rng = np.random.default_rng(10)
        count = rng.integers(1, 9, 3000)
        features = rng.normal(size=(3000, 2))
        said = features.sum(axis=1) + np.sqrt(count) * rng.normal(size=3000) > 0
        trials = ido.Trials(features, response=said, count=count)
        fit = ido.fit_weights(trials, variance="count", lapse=0, bias=False, fix={"x1": 1.2})

        def cost(x):
            return -stats.norm.logcdf((2 * said - 1) * (features @ [1.2, x[0]]) / count ** (x[1] / 2)).sum()

        assert [fit.weights[1], fit.delta] == pytest.approx(optimize.minimize(cost, [1, 1]).x, abs=1e-4)

    def test_a_condition_that_cannot_be_measured_stops_no_other(self, table):
        table.loc[:4, "cue"] = "few"
        tables = credit(table, by="cue", common="x1").tables
        weights = tables["weights"].query("feature == 'x1'")
        assert weights["weight"].nunique() == 1
        assert weights["status"].str.startswith("too few trials").tolist() == [False, False, True]

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            ("--fix slope=2", "`slope`, which this model does not fit"),
            ("--fix delta=1", "`delta`, which this model does not fit"),
            ("--fix lapse=0.5", "from 0 to 0.2"),
            ("--fix x1=much", "Give a number"),
            ("--common x1", "two conditions"),
            ("--common x1 --by cue --where cue=a", "two conditions"),
            ("--common x1 --fix x1=1 --by cue", "in both"),
        ],
    )
    def test_bad_constraints_get_one_error(self, table, flags, words, capsys):
        table.to_csv("t.csv", index=False)
        with pytest.raises(SystemExit):
            main(["credit", "t.csv", "--features", "x?", "--response", "said", *flags.split()])
        assert words in capsys.readouterr().err


def test_the_rat_learns_so_its_intervals_are_wide_and_it_has_no_measurable_lapses(data):
    fit = ido.fit_weights(data / "rat" / "trials.csv", features=["s1", "s2"], response="y")
    assert fit.lapse == 0
    assert fit.weights == pytest.approx([0.431, -0.632], abs=0.002)
    assert (fit.tables["weights"]["design_effect"] > 4).all()


def test_the_pulses_have_a_bias_per_sample_and_no_wild_values(data):
    folder = data / "pulses"
    fit = ido.fit_weights(
        folder / "trial_data.csv",
        samples=folder / "pulse_data.csv",
        position="pulse",
        features="pulse_llr",
        response="response",
        where={"subject": "S1"},
    )
    assert fit.log_likelihood == pytest.approx(-877.5, abs=0.1)
    assert not fit.warnings


def test_a_subject_among_many_is_judged_by_its_own_drift():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=16_000), "subject": np.arange(16_000) // 800})
    wandering = 0.6 * np.sin(np.arange(16_000) * 2 * np.pi / 400)
    table["said"] = table["x"] + wandering > rng.normal(size=16_000)
    options = {"features": "x", "response": "said", "by": "subject", "lapse": 0, "n_permutations": 0}
    alone, joint = (
        ido.credit(table, common=common, n_resamples=0, **options).tables["fit"] for common in (None, "x")
    )
    assert joint["bias_se"].to_numpy() == pytest.approx(alone["bias_se"], rel=0.15)
    assert alone["bias_se"].min() > 0.08  # 0.05 for a steady observer
