import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import idealobserver as ido
from idealobserver.behaviour.thresholds.curves import Counts, CurveModel, Steepness
from idealobserver.cli.main import main

quiet = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")


def counts(levels, correct, n, **options):
    table = pd.DataFrame({"level": levels, "k": correct, "n": n})
    return ido.threshold(ido.read_levels(table, level="level", correct="k", n_trials="n"), **options)


def fit(*arguments, **options):
    return counts(*arguments, **options).tables["thresholds"].iloc[0]


def yes_no(levels, responses, positive=None, **options):
    table = pd.DataFrame({"level": levels, "said": responses})
    return ido.threshold(ido.read_levels(table, level="level", response="said", positive=positive), **options)


def weibull(levels, chance=0.5, lapse=0.0):
    return chance + (1 - chance - lapse) * (1 - np.exp(-((np.asarray(levels) / 0.2) ** 2.5)))


@given(
    st.integers(0, 1000),
    st.sampled_from(["weibull", "normal", "logistic"]),
    st.sampled_from([None, 0.25, "fit"]),
)
def test_derivatives_match_finite_differences(seed, curve, chance):
    rng = np.random.default_rng(seed)
    cells = Counts(np.array([-np.inf, -1, -0.2, 0.4, 1]), rng.integers(1, 9, size=5), np.full(5, 9))
    likelihood = CurveModel(curve, True, chance, "fit").of(cells, Steepness(9))
    ranges = {"bias": (-1, 1), "slope": (0.5, 2), "lapse": (0.02, 0.2), "guess": (0.1, 0.3)}
    point = np.array([rng.uniform(*ranges[name]) for name in likelihood.terms])
    step = 1e-6 * rng.normal(size=len(point)) * likelihood.free
    values, gradients, information = likelihood.evaluate(np.array([point - step, point, point + step]))
    assert values[2] - values[0] == pytest.approx(2 * gradients[1] @ step, rel=1e-5, abs=1e-12)
    assert gradients[0] - gradients[2] == pytest.approx(2 * information[1] @ step, rel=1e-4, abs=1e-10)


@pytest.mark.parametrize(("curve", "model"), [("normal", sm.Probit), ("logistic", sm.Logit)])
def test_yes_no_curves_match_statsmodels_at_a_thousand_distinct_levels(curve, model):
    rng = np.random.default_rng(0)
    x = rng.normal(103, 4, 1000)
    y = x + rng.normal(0, 3, 1000) > 102
    x, y = x[np.argsort(y)], np.sort(y)  # out of time's order, the intervals are the model's own
    theirs = model(y, sm.add_constant(x)).fit(disp=0)
    row = yes_no(x, y, curve=curve, lapse=0).tables["thresholds"].iloc[0]
    assert [row["pse"], row["slope"]] == pytest.approx(
        [-theirs.params[0] / theirs.params[1], theirs.params[1]]
    )
    assert row["log_likelihood"] == pytest.approx(theirs.llf)
    for limit in row[["low", "high"]]:
        assert 2 * (theirs.llf - model(y, x - limit).fit(disp=0).llf) == pytest.approx(3.841, abs=0.15)


@pytest.mark.parametrize("chance", [0.5, 0.25, 1 / 26])
def test_a_curve_with_lapses_is_recovered(chance):
    levels = np.geomspace(0.04, 0.8, 9)
    successes = np.random.default_rng(0).binomial(20_000, weibull(levels, chance, 0.04))
    row = fit(levels, successes, 20_000, chance=chance)
    assert weibull(row["threshold"], chance, 0.04) == pytest.approx(0.75, abs=0.005)
    assert [row["slope"], row["lapse"]] == pytest.approx([2.5, 0.04], rel=0.05)


@pytest.mark.parametrize("criterion", [0.55, 0.6, 0.75, 0.9, 0.99, "midpoint"])
def test_the_threshold_is_inside_its_interval_at_any_criterion(criterion):
    row = fit(range(1, 6), [21, 24, 30, 37, 40], 40, criterion=criterion)
    assert row["low"] < row["threshold"] < row["high"] and row["status"] == "ok"


def test_a_level_of_zero_informs_the_guess_rate():
    levels = [0, 0.05, 0.1, 0.2, 0.4]
    assert fit(levels, [20, 22, 30, 37, 40], 40)["threshold"] == pytest.approx(0.11, abs=0.01)
    guesses = [fit(levels, [zero, 22, 30, 37, 40], 40, chance="fit")["guess"] for zero in (12, 20)]
    assert guesses[0] < 0.35 and guesses[1] > 0.45


def test_few_trials_give_an_interval_in_the_users_units():
    row = fit([0.032, 0.064, 0.128, 0.256, 0.512], [12, 15, 19, 20, 20], 20)
    assert 0 < row["low"] < row["threshold"] < row["high"] < 1


@quiet
@pytest.mark.parametrize("correct", [[17, 19, 20, 20, 20], [19, 20, 19, 20, 20], [12, 19, 20, 19, 20]])
def test_near_ceiling_there_is_an_interval_or_a_status(correct):
    row = fit(range(1, 6), correct, 20, chance=1 / 26)
    assert row["low"] < row["threshold"] < row["high"] or (
        np.isnan(row["threshold"]) and row["status"] != "ok"
    )


@pytest.mark.parametrize(
    ("correct", "cause"),
    [
        ([21, 19, 22, 18, 20], "at chance"),
        ([40] * 5, "one outcome"),
        ([40, 37, 30, 24, 21], "decreasing"),
        ([33, 30, 31, 32, 33], "no reliable rise"),
        ([39, 30, 20, 30, 39], "peaked"),
        ([20, 26, 38, 40, 25], "peaked"),
        ([20, 38, 22, 39, 27], "misfit"),
    ],
)
def test_a_threshold_that_was_never_measured_is_empty(correct, cause):
    with pytest.warns(ido.IdealObserverWarning):
        result = counts(range(1, 6), correct, 40)
    row = result.tables["thresholds"].iloc[0]
    assert row["status"].startswith(cause) and row[["threshold", "low", "high", "lapse"]].isna().all()
    assert ido.save_report(result, "out").exists()


def yes_counts(levels, yes, n, **options):
    table = pd.DataFrame({"level": levels, "yes": yes, "n": n})
    return (
        ido.threshold(table, level="level", response="yes", n_trials="n", **options)
        .tables["thresholds"]
        .iloc[0]
    )


@pytest.mark.parametrize("overlap", [0, 1, 10])
def test_a_steep_curve_that_is_bracketed_has_a_pse_and_no_slope(overlap):
    row = yes_counts(range(1, 7), [0, 0, overlap, 20, 20, 20], 20)
    assert 2.5 < row["low"] <= 3 <= row["pse"] + 0.01 < row["high"] <= (4 if overlap < 10 else 3.5)
    assert row["status"] == "ok" and row["slope_status"].startswith("too steep") and row["jnd_low"] == 0


def test_separation_is_named_where_it_brackets_nothing():
    with pytest.warns(ido.NotMeasurableWarning, match="separation"):
        row = yes_counts(range(1, 5), [0, 0, 0, 3], 20)
    assert np.isnan(row["pse"])


def test_a_yes_no_curve_has_a_floor_and_a_ceiling_unless_its_lapse_rate_is_given():
    levels = np.linspace(-4, 4, 11)
    yes = np.round(20_000 * (0.02 + 0.86 * stats.norm.cdf(levels)))
    row = yes_counts(levels, yes, 20_000)
    for name, truth in {"floor": 0.02, "ceiling": 0.88, "lapse": 0.14, "slope": 1}.items():
        assert row[f"{name}_low"] < truth < row[f"{name}_high"] < truth + 0.03
    assert row["pse"] == pytest.approx(stats.norm.ppf(0.48 / 0.86), abs=0.002)
    given = yes_counts([-1, 0, 1], [4, 11, 17], 20, lapse=0.04)
    assert given[["floor", "ceiling", "lapse"]].tolist() == pytest.approx([0.02, 0.98, 0.04])


def test_a_step_between_two_levels_brackets_the_threshold_and_has_no_slope():
    row = fit([1, 2, 3, 4], [50, 50, 100, 100], 100)
    assert 1.9 < row["low"] < row["high"] < 3.1 and np.isnan(row["slope"]) and row["slope_high"] == np.inf


@pytest.mark.parametrize(
    "labels", [(0, 1), (-1, 1), (1, 2), ("R", "L"), (False, True), ("['right']", "['left']")]
)
def test_every_coding_of_responses_gives_one_result(labels):
    x = np.tile(np.arange(-3, 4), 30)
    said = x + np.random.default_rng(0).normal(0.4, 1.5, len(x)) > 0
    found = yes_no(x, np.array(labels)[said * 1], positive=labels[1]).tables["thresholds"]
    pd.testing.assert_frame_equal(found, yes_no(x, said).tables["thresholds"])


def test_trials_counts_proportions_and_frequencies_agree():
    levels, correct = np.arange(1, 6), np.array([21, 24, 30, 37, 40])
    frequencies = pd.DataFrame(
        {
            "level": np.tile(levels, 2),
            "k": np.repeat(["Correct", "incorrect"], 5),
            "n": [*correct, *40 - correct],
        }
    )
    trials = frequencies.loc[frequencies.index.repeat(frequencies["n"])]
    single = ido.threshold(ido.read_levels(trials, level="level", correct="k")).tables["thresholds"].iloc[0]
    for other in (
        fit(levels, correct, 40),
        fit(levels, (correct / 40).round(3), 40),
        fit(*frequencies.to_numpy().T),
    ):
        pd.testing.assert_series_equal(other, single)


@given(st.sampled_from([1e-9, 0.01, 1e6]), st.sampled_from(["weibull", "normal"]))
def test_units_scale_the_threshold_and_its_interval(unit, curve):
    plain, scaled = (fit(np.arange(1, 6) * each, [21, 24, 30, 37, 40], 40, curve=curve) for each in (1, unit))
    limits = ["threshold", "low", "high"]
    assert (scaled[limits] / unit).tolist() == pytest.approx(plain[limits].tolist(), rel=1e-3)


@quiet
def test_blocks_that_vary_widen_the_interval():
    rng, levels = np.random.default_rng(0), np.tile(np.geomspace(0.05, 0.4, 5), 10)
    correct = rng.binomial(100, weibull(levels * np.exp(rng.normal(0, 0.3, 50))))
    wide, narrow = (fit(levels, correct, 100, overdispersion=rule) for rule in ("auto", "never"))
    assert wide["dispersion"] > 2 and wide["high"] - wide["low"] > 1.4 * (narrow["high"] - narrow["low"])


def test_conditions_are_compared_within_subjects_and_over_them():
    rng, levels = np.random.default_rng(0), np.geomspace(0.04, 0.8, 7)
    table = pd.DataFrame(
        [
            (s, c, x, rng.binomial(3000, weibull(x / gain)))
            for s in range(4)
            for c, gain in (("a", 1), ("b", 1.5))
            for x in levels
        ],
        columns=["condition", "task", "level", "k"],
    )
    result = ido.threshold(
        ido.read_levels(table.assign(n=3000), level="level", correct="k", n_trials="n"),
        by=["condition", "task"],
        jobs=2,
    )
    differences, mean = result.tables["differences"], result.tables["group_differences"].iloc[0]
    assert (
        differences["ratio"].tolist() == pytest.approx([1.5] * 4, rel=0.15)
        and (differences["p_corrected"] < 0.001).all()
    )
    assert mean["feature"] == "b less a" and mean["low"] < 0.1 * np.log(2) ** 0.4 < mean["high"]
    assert ido.save_report(result, "out").exists()


def test_d_prime_and_criterion_follow_their_definitions_and_come_with_catch_trials():
    found = ido.sensitivity(hits=80, n_signal=100, false_alarms=10, n_noise=50)
    assert [found.d_prime.value, found.criterion.value] == pytest.approx([2 * stats.norm.ppf(0.8), 0])
    perfect = ido.sensitivity(hits=20, n_signal=20, false_alarms=4, n_noise=20)
    assert perfect.corrected and perfect.d_prime.high == np.inf and perfect.criterion.low == -np.inf
    x = np.repeat([0, 1, 2, 3], 2000)
    table = yes_no(x, x + np.random.default_rng(0).normal(size=8000) > 1).tables["detection"]
    assert table["d_prime"].tolist() == pytest.approx([1, 2, 3], abs=0.15)


def test_the_optic_flow_data_agree_with_psignifit_and_plain_maximum_likelihood(data, capsys):
    command = ["threshold", str(data / "optic_flow/trials.csv"), "--out", "out"]
    command += ["--level", "Coh", "--correct", "Acc", "--where", "Response=L,R", "--by", "ParticipantID"]
    reference = pd.read_csv(data / "optic_flow/ref_by_subject.csv", index_col="subject").drop(14)
    main(command)
    assert "128 dropped" in capsys.readouterr().out
    ours = pd.read_csv("out/thresholds.csv", index_col="ParticipantID")
    assert ours.index[ours["threshold"].isna()].tolist() == [14]
    assert ours.index[ours["status"].str.startswith("extrapolated")].tolist() == [18, 29]
    assert ours["midpoint"].drop(14).between(reference["lo95"], reference["hi95"]).all()
    main([*command, "--lapse", "0", "--criterion", str(1 - 0.5 / np.e)])
    ours = pd.read_csv("out/thresholds.csv", index_col="ParticipantID").drop(14)
    np.testing.assert_allclose(
        ours[["threshold", "slope", "log_likelihood"]],
        reference[["ml_alpha", "ml_beta", "ml_loglik"]],
        rtol=1e-3,
    )


@pytest.mark.parametrize(
    ("correct", "options", "words"),
    [
        ([50, 60, 75, 90, 100], {}, "not percentages"),
        ([21, 24, 30, 37, 40], {"criterion": 75}, "proportion"),
        ([21, 24, 30, 37, 40], {"criterion": 0.5}, "between 0.5 and 1"),
        ([21, 24, 30, 37, 40], {"scale": "log"}, "negative levels"),
    ],
)
def test_bad_input_names_its_cure(correct, options, words):
    with pytest.raises(ido.InputError, match=words):
        counts(range(-2, 3), correct, 40, **options)


def test_frequency_tables_may_code_responses_as_1_and_2_and_percentages_are_refused():
    table = pd.DataFrame({"x": np.repeat([-1, 0, 1], 2), "key": [1, 2] * 3, "n": [90, 10, 50, 50, 10, 90]})
    row = (
        ido.threshold(ido.read_levels(table, level="x", response="key", n_trials="n"))
        .tables["thresholds"]
        .iloc[0]
    )
    assert row["pse"] == pytest.approx(0, abs=1e-6)
    table = pd.DataFrame({"x": range(5), "pct": [52, 60, 75, 92, 100], "n": 110})
    with pytest.raises(ido.InputError, match="percentages"):
        ido.read_levels(table, level="x", correct="pct", n_trials="n")


@quiet
def test_an_interval_that_is_open_at_both_ends_is_no_measurement():
    row = fit([0.05, 0.1, 0.15, 0.2], [43, 37, 47, 55], 60)
    assert np.isnan(row["threshold"]) and row["status"].startswith("no limits")


def test_long_names_of_groups_get_a_line_each():
    table = pd.DataFrame(
        [
            (who, kind, *cell, 50)
            for who in range(4)
            for kind in ("linear", "radial")
            for cell in enumerate([27, 35, 45, 49], 1)
        ],
        columns=["ParticipantID", "PatternType", "level", "k", "n"],
    )
    trials = ido.read_levels(table, level="level", correct="k", n_trials="n")
    figure = ido.plot(ido.threshold(trials, by=["ParticipantID", "PatternType"]), "curves")
    assert figure.axes[0].get_title() == "ParticipantID 0"
    assert figure.legends[0].texts[0].get_text() == "PatternType linear"
