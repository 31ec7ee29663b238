import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import idealobserver as ido
from idealobserver.behaviour.thresholds.curves import Counts, Steepness
from idealobserver.behaviour.thresholds.peaks.fitting import PeakModel
from idealobserver.behaviour.thresholds.turns import _isotonic
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
SOAS = np.linspace(-500, 500, 13)


def window(soa, centre=60, width=360, rise=70, fall=120, lapse=0.04):
    inside = stats.norm.cdf(soa, centre - width / 2, rise) - stats.norm.cdf(soa, centre + width / 2, fall)
    return lapse / 2 + (1 - lapse) * np.maximum(inside, 0)


def judgements(n, soas=SOAS, seed=0, **observer):
    rng = np.random.default_rng(seed)
    soa = rng.permutation(np.repeat(soas, n))
    said = rng.random(len(soa)) < window(soa, **observer)
    return pd.DataFrame({"soa": soa, "said": np.where(said, "together", "apart")})


def people(n, number=8, **observer):
    tables = [judgements(n, seed=[seed, n], **observer).assign(subject=seed) for seed in range(number)]
    return pd.concat(tables, ignore_index=True)


def analysed(table, **options):
    return ido.threshold(table, level="soa", response="said", **options)


def first_row(table, **options):
    return analysed(table, **options).tables["thresholds"].iloc[0]


def counts(soas, shares, n):
    return pd.DataFrame({"soa": soas, "said": np.round(n * np.asarray(shares)), "n": n})


@pytest.mark.parametrize("trough", [False, True])
def test_derivatives_match_finite_differences(trough):
    cells = Counts(np.linspace(-1, 1, 7), np.array([1, 2, 6, 8, 7, 4, 1.0]), np.full(7, 9.0))
    model = PeakModel("normal", False, None, "fit", trough).of(cells, Steepness(4))
    values = {"bias": 0.1, "width": 0.8, "sigma_rise": -1.6, "sigma_fall": -0.7, "lapse": 0.05}
    point = np.array([values[name] for name in model.terms])
    step = 1e-6 * np.random.default_rng(0).normal(size=5)
    value, gradient, information = model.evaluate(np.array([point - step, point, point + step]))
    assert value[2] - value[0] == pytest.approx(2 * gradient[1] @ step, rel=1e-5)
    assert gradient[0] - gradient[2] == pytest.approx(2 * information[1] @ step, rel=1e-4)


def test_the_estimates_and_a_limit_match_a_general_optimiser():
    table = judgements(60)
    row = first_row(table, curve="peak", lapse=0.04, overdispersion="never")
    together = (table["said"] == "together").groupby(table["soa"]).sum()

    def best(start, *held):
        def cost(free):
            return -stats.binom.logpmf(together, 60, window(SOAS, *held, *free)).sum()

        return optimize.minimize(cost, start, method="Nelder-Mead")

    top = best([60, 360, 70, 120])
    assert row[["centre", "width", "sigma_rise", "sigma_fall"]].tolist() == pytest.approx(top.x, abs=0.05)
    assert row["design_effect"] == 1
    assert 2 * (best(top.x[1:], row["centre_low"]).fun - top.fun) == pytest.approx(3.84, abs=0.05)


@pytest.mark.parametrize("positive", ["together", "apart"])
@pytest.mark.parametrize("soas", [SOAS.repeat(300), np.linspace(-500, 500, 4000)])
def test_either_response_may_be_the_peaked_one(positive, soas):
    result = analysed(judgements(1, soas), curve="peak", positive=positive)
    row = result.tables["thresholds"].iloc[0]
    assert row[["centre", "width", "sigma_rise", "sigma_fall"]].tolist() == pytest.approx(
        [60, 360, 70, 120], abs=15
    )
    assert (row["peaked_response"], row["status"]) == ("together", "ok")
    levels = result.tables["levels"]
    assert levels["fitted"].tolist() == pytest.approx(levels["observed"].tolist(), abs=0.06)


@pytest.mark.parametrize("lapse", ["fit", 0])
def test_counts_give_the_observer_back(lapse):
    shares = 1 - window(SOAS, lapse=0)
    row = first_row(counts(SOAS, shares, 10_000), n_trials="n", curve="peak", lapse=lapse)
    assert row[["centre", "width", "lapse"]].tolist() == pytest.approx([60, 360, 0], abs=0.5)
    assert row["peaked_response"] == "not said"


def test_drift_and_overdispersion_widen_the_intervals():
    table = pd.concat(
        [judgements(20, seed=day, centre=40 * (-1) ** day).assign(day=day) for day in range(10)]
    )
    shuffled = table.sample(frac=1, random_state=0)
    rows = [first_row(table, curve="peak"), first_row(shuffled, curve="peak", block="day")]
    plain = first_row(shuffled, curve="peak")
    assert rows[0]["design_effect"] > 3 and rows[1]["dispersion"] > 1.2
    for row in rows:
        assert row["centre_low"] < plain["centre_low"] and row["centre_high"] > plain["centre_high"]


@pytest.mark.parametrize(
    ("soas", "shares", "cause"),
    [
        (SOAS, window(SOAS, 500, 1000), "no peak"),
        (SOAS, np.full(13, 0.5), "no peak"),
        (SOAS, np.zeros(13), "no peak"),
        (SOAS[::4], window(SOAS[::4]), "too few levels"),
        (SOAS, window(SOAS, -100, 0, 50, 250), "no width"),
        (SOAS, window(SOAS, 200, 700), "extrapolated"),
    ],
)
def test_what_the_levels_do_not_show_gets_a_status(soas, shares, cause):
    result = analysed(counts(soas, shares, 100), n_trials="n", curve="peak")
    row = result.tables["thresholds"].iloc[0]
    assert row["status"].startswith(cause) and cause in result.warnings[0]
    assert np.isnan(row["centre"]) == (cause != "extrapolated")


def test_flanks_between_two_levels_have_no_sigma():
    row = first_row(counts(range(7), [0, 0, 1, 1, 1, 0, 0], 30), n_trials="n", curve="peak")
    assert 2.5 < row["centre_low"] < 2.9 and 2 < row["width_low"] < 2.8
    assert np.isnan(row["sigma_rise"]) and row["sigma_status"].startswith("too steep")


@pytest.mark.parametrize(
    "options",
    [
        {"chance": 0},
        {"criterion": 0.5},
        {"scale": "log"},
        {"history": 1},
        {"drift": True},
        {"fix": {"lapse": 0}},
    ],
)
def test_options_of_rising_curves_are_refused(options):
    with pytest.raises(ido.InputError, match=next(iter(options))):
        analysed(judgements(5), curve="peak", **options)


def test_a_peak_has_no_accuracy_and_no_efficiency():
    table = counts(SOAS, window(SOAS), 30)
    with pytest.raises(ido.InputError, match="response"):
        ido.threshold(table, level="soa", correct="said", n_trials="n", curve="peak")
    with pytest.raises(ido.InputError, match="thresholds"):
        ido.efficiency(analysed(table, n_trials="n", curve="peak"), 1.0)


def test_everyone_counts_in_the_population_whatever_their_keys(tmp_path):
    table = pd.concat([people(8).assign(task="a"), people(9, centre=140).assign(task="b")], ignore_index=True)
    table.loc[table["subject"] == 1, "said"] = table["said"].map({"together": "apart", "apart": "together"})
    table = table[(table["subject"] > 0) | (table["soa"] < 100)]
    table.to_csv(tmp_path / "trials.csv", index=False)
    options = f"--level soa --response said --curve peak --by task --out {tmp_path / 'out'}"
    assert not main(["threshold", str(tmp_path / "trials.csv"), *options.split()])
    own, means, contrasts = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("thresholds", "population", "contrasts")
    )
    assert own["centre"].count() == 14 and (means["n_participants"] == 8).all()
    assert means.query("parameter == 'width'")["mean"].tolist() == pytest.approx([360, 360], abs=30)
    assert contrasts.query("parameter == 'centre'")["estimate"].item() == pytest.approx(80, abs=20)
    assert "two cumulative normal" in (tmp_path / "out" / "report.html").read_text()


def test_a_condition_with_one_flank_has_no_mean_centre():
    rising = people(20, number=5, centre=1000, width=2000).assign(task="b")
    tables = analysed(
        pd.concat([people(2, number=5).assign(task="a"), rising]), by="task", curve="peak"
    ).tables
    centres = tables["population"].query("parameter == 'centre'")
    assert centres["mean"].tolist() == pytest.approx([60, np.nan], abs=30, nan_ok=True)
    assert tables["contrasts"].query("parameter == 'centre'")["p"].isna().all()


@pytest.mark.parametrize("sign", [1, -1])
def test_pooling_matches_scipy(sign):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 30, 40)
    successes = rng.binomial(sizes, 0.5)
    expected = optimize.isotonic_regression(successes / sizes, weights=sizes, increasing=sign > 0).x
    assert _isotonic(np.array([successes, sizes]), sign) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"positive": "apart"}, {"fix": {"slope": 0.01}}, {"drift": True}])
@pytest.mark.parametrize("observer", [{"centre": 0}, {"centre": -150}, {"centre": 150, "width": 700}])
def test_peaked_responses_get_no_rising_curve(options, observer):
    result = analysed(judgements(30, **observer), **options)
    row = result.tables["thresholds"].iloc[0]
    assert row["status"].startswith("peaked") and "curve='peak'" in row["status"]
    assert row[["threshold", "pse", "slope"]].isna().all() and result.tables["curve"].empty


@pytest.mark.parametrize("order", ["soa", "said"])
def test_sorting_does_not_hide_a_peak(order):
    assert first_row(judgements(30).sort_values([order, "soa"]))["status"].startswith("peaked")


@pytest.mark.parametrize("last", [0.92, 0.8])
def test_a_few_more_lapses_or_one_poor_block_are_no_peak(last):
    table = counts(range(7), [0.02, 0.1, 0.5, 0.9, 0.99, 0.99, last], 2000)
    assert first_row(table, n_trials="n")["status"] == "ok"


@pytest.mark.parametrize("unit", ["subject", "who"])
def test_people_with_few_trials_each_get_no_mean_threshold(unit):
    table = people(2, number=12, centre=150, width=700).rename(columns={"subject": unit})
    result = analysed(table, by=unit)
    assert not {"population", "group"} & set(result.tables)
    assert any("curve='peak'" in text for text in result.warnings)


def test_only_the_peaked_condition_or_person_is_left_out():
    rising = people(20, centre=1000, width=2000).assign(task="order")
    rising.loc[rising["subject"] == 0, ["soa", "said"]] = judgements(20).to_numpy()
    table = pd.concat([rising, people(2).assign(task="simultaneity")], ignore_index=True)
    tables = analysed(table, by="task").tables
    means = tables["population"].query("parameter == 'threshold'")
    assert means[["task", "n_participants"]].to_numpy().tolist() == [["order", 7]]
    assert tables["thresholds"]["threshold"].count() == 7


def test_people_who_were_tested_at_their_own_levels_are_no_peak():
    table = people(10, centre=1000, width=2000)
    table["soa"] += 1100 * (table["subject"] % 2)
    assert (analysed(table).tables["thresholds"]["status"] == "ok").all()
