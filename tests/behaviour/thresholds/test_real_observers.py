"""Thresholds of observers who drift, repeat themselves and run staircases, and curves under constraints."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, signal, stats

import idealobserver as ido
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.PoorFitWarning")
LEVELS = np.linspace(-3, 3, 7)


def yes_no(table, **options):
    return ido.threshold(table, level="x", response="y", **options)


def first(result, name="thresholds"):
    return result.tables[name].iloc[0]


def wandering(n=3000, sd=0.7, seed=0):
    """A criterion that wanders about zero, with a memory of 100 trials."""
    rng = np.random.default_rng(seed)
    x = rng.choice(LEVELS, n)
    criterion = sd * signal.lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], rng.normal(size=n))
    y = x - criterion + rng.normal(size=n) > 0
    return pd.DataFrame({"x": x, "y": 1 * y, "criterion": criterion, "task": rng.choice(["a", "b"], n)})


def staircase(rng, n, n_down=2, up=2.0, start=-12.0):
    """In decibels. The observer is 75% correct at −20."""
    level, streak, rows = start, 0, []
    for _ in range(n):
        correct = rng.random() < 1 - 0.5 ** (1 + 10 ** ((level + 20) / 8))
        rows.append((level, 1 * correct))
        streak = (streak + 1) * correct
        if streak in (0, n_down):
            level += -2 if correct else up
            streak = 0
    return pd.DataFrame(rows, columns=["x", "y"])


def test_a_wandering_criterion_widens_the_interval_by_its_design_effect():
    table = wandering()
    ordered, shuffled = (first(yes_no(each)) for each in (table, table.sample(frac=1, random_state=0)))
    assert ordered["pse"] == pytest.approx(shuffled["pse"]) and shuffled["design_effect"] == 1
    widening = (ordered["high"] - ordered["low"]) / (shuffled["high"] - shuffled["low"])
    assert ordered["design_effect"] > 5
    assert widening == pytest.approx(np.sqrt(ordered["design_effect"]) * 2.26 / 1.96, rel=0.2)


def test_overdispersion_and_dependence_are_not_multiplied():
    table = wandering().assign(run=np.arange(3000) // 300)
    both, one = (first(yes_no(table, block="run", overdispersion=rule)) for rule in ("auto", "never"))
    assert both["dispersion"] > 1.5 and [both["low"], both["high"]] == pytest.approx(
        [one["low"], one["high"]]
    )
    read = first(ido.threshold(ido.read_levels(table, level="x", response="y", block="run")))
    pd.testing.assert_series_equal(read, both)


@pytest.mark.parametrize("keys", [["x"], ["y"], ["x", "y"], ["y", "x"], ["task", "x", "y"], ["task", "y"]])
def test_sorted_files_are_neither_dependent_nor_adaptive(keys):
    row = first(yes_no(wandering(700, sd=0).sort_values(keys, ascending=[each != "y" for each in keys])))
    assert row["design_effect"] == 1 and not row["adaptive"]


def test_a_shared_drift_cancels_between_interleaved_conditions_and_not_between_blocked_ones():
    table = wandering()
    mixed = yes_no(table, by="task")
    blocked = yes_no(table.assign(task=np.arange(3000) // 1500), by="task")
    assert (mixed.tables["thresholds"]["design_effect"] > 3).all()
    assert first(mixed, "differences")["difference_high"] - first(mixed, "differences")["difference"] < 0.2
    assert first(blocked, "differences")["design_effect"] > 3


def test_the_summary_says_which_way_the_threshold_moved():
    table = wandering(600, sd=0)
    both = pd.concat([table.assign(task="a"), table.assign(task="b", x=table["x"] + 0.5)])
    sentence = "From task `a` to `b`, the point of subjective equality changed by 0.5 (95% CI 0."
    assert sentence in yes_no(both, by="task").summary


def test_d_prime_ignores_a_wandering_criterion_and_the_criterion_does_not():
    table = wandering().query("0 <= x <= 2")
    ordered, plain = (first(yes_no(each), "detection") for each in (table, table.sort_values("x")))
    assert ordered["d_prime_high"] == plain["d_prime_high"]
    assert ordered["criterion_high"] - ordered["criterion"] > 2 * (
        plain["criterion_high"] - plain["criterion"]
    )


@pytest.mark.parametrize("rule", [{"n_down": 2}, {"n_down": 3}, {"n_down": 1, "up": 6.0}])
def test_interleaved_staircases_in_decibels_are_recognised_in_each_group(rule):
    rng = np.random.default_rng(0)
    tracks = [staircase(rng, 30, **rule).assign(who=who, track=each) for who in range(10) for each in "ab"]
    table = pd.concat(tracks).sort_index(kind="stable")
    result = ido.threshold(table, level="x", correct="y", by="who", block="track")
    found = result.tables["thresholds"]
    assert found["adaptive"].all() and "adaptive tracks" in result.summary
    assert ((found["low"] < -20) & (found["high"] > -20)).sum() >= 8
    assert found["threshold"].median() == pytest.approx(-20, abs=1)


@settings(max_examples=30, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 9), st.floats(0.01, 2))
def test_levels_in_random_order_are_no_track_however_steep_the_curve(seed, n_levels, noise):
    rng = np.random.default_rng(seed)
    levels = rng.choice(np.linspace(-1, 1, n_levels), 60)
    assert not Course(levels, levels + rng.normal(0, noise, 60) > 0, None, "trials").is_adaptive(log=False)


def test_controls_match_statsmodels_and_the_threshold_is_at_their_means():
    table = wandering(1000).assign(criterion=lambda each: 100 + 10 * each["criterion"])
    result = yes_no(table, control="criterion", lapse=0)
    centred = table[["x", "criterion"]] - [0, table["criterion"].mean()]
    theirs = sm.Probit(table["y"], sm.add_constant(centred)).fit(disp=0)
    assert first(result)["pse"] == pytest.approx(-theirs.params["const"] / theirs.params["x"])
    control = first(result, "controls")
    expected = [theirs.params["criterion"], theirs.bse["criterion"] * np.sqrt(control["design_effect"])]
    assert [control["weight"], control["se"]] == pytest.approx(expected, rel=1e-4)


def test_a_control_explains_the_difference_that_it_caused():
    table = wandering().assign(task=lambda each: each["criterion"] > 0)
    raw, held = (first(yes_no(table, by="task", control=each), "differences") for each in (None, "criterion"))
    assert raw["difference_low"] > 0.5 and held["difference_low"] < 0 < held["difference_high"]


def test_history_is_measured_and_taken_out_of_the_slope():
    rng = np.random.default_rng(0)
    x = rng.choice(LEVELS, 4000)
    y = x + rng.normal(size=4000)
    for trial in range(1, 4000):
        y[trial] += 0.8 * np.sign(y[trial - 1])
    result = yes_no(pd.DataFrame({"x": x, "y": y > 0}), history=1)
    assert first(result, "history")["weight"] == pytest.approx(0.8, abs=0.1)
    assert first(result)["slope"] == pytest.approx(1, abs=0.08)


def test_the_history_of_a_forced_choice_is_its_earlier_outcomes():
    table = staircase(np.random.default_rng(1), 300)
    history = ido.threshold(table, level="x", correct="y", history=2).tables["history"]
    assert history[["term", "lag"]].to_numpy().tolist() == [["correct", 1], ["correct", 2]]
    assert ((history["low"] < 0) & (history["high"] > 0)).all()


def two_curves():
    x = np.tile(np.geomspace(0.4, 4, 6), 2)
    scale = np.repeat([1.0, 1.6], 6)
    k = np.random.default_rng(0).binomial(80, 1 - 0.5 ** (1 + (x / scale) ** 2))
    return pd.DataFrame({"x": x, "k": k, "n": 80, "task": np.repeat(["a", "b"], 6)})


def test_a_common_slope_and_its_test_match_a_direct_maximisation():
    table = two_curves()
    options = {"level": "x", "correct": "k", "n_trials": "n", "by": "task", "lapse": 0}
    apart, shared = (ido.threshold(table, **options, common=each) for each in (None, "slope"))

    def cost(point):
        p = 1 - 0.5 ** (1 + (table["x"] / np.repeat(point[:2], 6)) ** point[2])
        return -stats.binom.logpmf(table["k"], 80, p).sum()

    best = optimize.minimize(cost, [1, 1.6, 2], method="Nelder-Mead").x
    found = shared.tables["thresholds"]
    assert [*found["threshold"], *found["slope"]] == pytest.approx(best[[0, 1, 2, 2]], rel=1e-3)
    assert found["slope_low"].nunique() == 1
    gain = apart.tables["thresholds"]["log_likelihood"].sum() - found["log_likelihood"].sum()
    assert first(shared, "comparisons")["p"] == pytest.approx(stats.chi2.sf(2 * gain, 1), rel=1e-3)


def test_a_common_slope_of_single_trials_gives_the_difference_that_their_counts_do():
    counts = two_curves()
    trials = counts.loc[counts.index.repeat(80)]
    trials = trials.assign(k=trials.groupby(level=0).cumcount() < trials["k"]).sample(frac=1, random_state=0)
    options = {"level": "x", "correct": "k", "by": "task", "common": "slope", "lapse": 0}
    found = first(ido.threshold(trials, **options), "differences")
    expected = first(ido.threshold(counts, n_trials="n", **options), "differences")
    assert found["difference"] == pytest.approx(expected["difference"], rel=1e-3)
    assert found["difference_low"] == pytest.approx(expected["difference_low"], rel=0.2)


def test_many_curves_with_lapse_rates_at_zero_share_a_slope():
    rng = np.random.default_rng(0)
    who, x = (each.ravel() for each in np.meshgrid(range(20), np.geomspace(0.5, 2.5, 4)))
    k = rng.binomial(60, 1 - 0.5 ** (1 + (x / np.linspace(0.8, 1.5, 20)[who]) ** 2.5))
    table = pd.DataFrame({"who": who, "x": x, "k": k, "n": 60})
    found = ido.threshold(table, level="x", correct="k", n_trials="n", by="who", common="slope")
    assert first(found)["slope_low"] < 2.5 < first(found)["slope_high"] < 3.5


def test_steps_share_no_slope_unless_another_curve_shows_it():
    def slopes(other):
        table = pd.DataFrame({"x": [1, 2, 3, 4] * 2, "y": [0, 0, 20, 20, *other], "task": np.arange(8) // 4})
        return yes_no(table.assign(n=20), n_trials="n", by="task", common="slope").tables["thresholds"][
            "slope"
        ]

    assert slopes([0, 20, 20, 20]).isna().all() and slopes([0, 5, 17, 20]).notna().all()


@pytest.mark.parametrize(
    "fix", [{"slope": 0.9}, {"threshold": 0.05}, {"lapse": 0.02}, {"floor": 0.01}, {"ceiling": 0.995}]
)
def test_a_fixed_parameter_is_reported_as_given_and_tested(fix):
    result = yes_no(wandering(600, sd=0), fix=fix)
    ((name, value),) = fix.items()
    assert first(result)[name] == value and first(result, "comparisons")["p"] > 0.01
    assert first(result)["floor"] + 1 - first(result)["ceiling"] == pytest.approx(first(result)["lapse"])
    assert "nan" not in result.summary


def test_a_wrong_value_is_rejected_and_the_pse_follows_the_constraints():
    result = yes_no(wandering(600, sd=0), fix={"threshold": 1.5}, criterion=0.75, lapse=0)
    row = first(result)
    assert first(result, "comparisons")["p"] < 1e-4
    assert row["pse_low"] < row["pse"] == pytest.approx(1.5 - row["jnd"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"history": 1}, "order of the trials"),
        ({"drift": True}, "order of the trials"),
        ({"fix": {"bias": 0}}, "does not fit"),
        ({"fix": {"lapse": 0}, "lapse": 0.02}, "does not fit"),
        ({"fix": {"slope": 0}}, "above 0"),
        ({"common": "slope"}, "two conditions"),
    ],
)
def test_bad_options_name_their_cure(options, words):
    with pytest.raises(ido.InputError, match=words):
        ido.threshold(two_curves(), level="x", correct="k", n_trials="n", **options)


def test_a_slope_that_grows_from_nothing_is_drift_though_it_has_no_path():
    rng = np.random.default_rng(0)
    x = rng.choice(np.linspace(-4, 4, 9), 3000)
    table = pd.DataFrame({"x": x, "y": np.linspace(0, 1, 3000) * x > rng.normal(size=3000)})
    tables = ido.threshold(table, level="x", response="y", drift=True, lapse=0).tables
    assert set(tables["drift"]["term"]) == {"threshold"}
    assert tables["comparisons"]["p"].item() < 1e-6


def test_a_learning_observer_s_threshold_is_followed_from_the_command_line(capsys):
    rng = np.random.default_rng(0)
    truth = np.geomspace(2, 0.7, 3000)
    x = rng.choice(np.geomspace(0.3, 4, 7), 3000)
    correct = rng.random(3000) < 0.99 - 0.49 * (0.24 / 0.49) ** ((x / truth) ** 2)
    pd.DataFrame({"x": x, "y": 1 * correct}).to_csv("t.csv", index=False)
    main(["threshold", "t.csv", "--level", "x", "--correct", "y", "--drift", "--out", "out"])
    path = pd.read_csv("out/drift.csv").query("term == 'threshold'")
    assert ((path["low"] < truth) & (truth < path["high"])).mean() > 0.85
    assert np.corrcoef(path["weight"], truth)[0, 1] > 0.9 and "drifted" in capsys.readouterr().out
