import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import idealobserver as ido

ROC = {"response": "rating", "state": "state", "response_type": "ordinal"}
CRITERIA = [-1.2, -0.5, 0, 0.6, 1.3]


def rated(n=2000, d_a=1.5, sd_ratio=1.3, seed=0):
    rng = np.random.default_rng(seed)
    old = rng.random(n) < 0.5
    sds = np.where(old, sd_ratio, 1) * np.sqrt(2 / (1 + sd_ratio**2))
    evidence = d_a * (old - 0.5) + sds * rng.normal(size=n)
    rating = np.digitize(evidence, CRITERIA) + 1
    return pd.DataFrame({"state": np.where(old, "old", "new"), "rating": rating})


def detection(table, **options):
    return ido.credit(table, **ROC | options).tables["detection"]


def test_the_fit_is_the_likelihoods_peak():
    table = rated()
    counts = pd.crosstab(table["state"], table["rating"]).to_numpy()

    def cost(parameters):
        mean, sd, *criteria = parameters
        edges = np.array([-np.inf, *criteria, np.inf])
        return -np.sum(counts * np.log(np.diff(special.ndtr([edges, (edges - mean) / sd]))))

    mean, sd, *_ = optimize.minimize(
        cost, [1.5, 1.3, *np.add(CRITERIA, 0.8)], method="Nelder-Mead", tol=1e-6
    ).x
    result = ido.credit(table, **ROC)
    row = result.tables["detection"].iloc[0]
    assert [row["d_a"], row["sd_ratio"]] == pytest.approx([mean * np.sqrt(2 / (1 + sd**2)), sd], abs=2e-3)
    roc = dict(list(result.tables["roc"].groupby("kind")))
    curve = roc["fitted"]
    assert np.trapezoid(curve["hit_rate"], curve["false_alarm_rate"]) == pytest.approx(row["area"], abs=2e-3)
    assert roc["observed"].set_index("rating")["hit_rate"][5] == counts[1, 4:].sum() / counts[1].sum()


def test_real_ratings_agree_with_clm(data):
    right = pd.read_csv(data / "ratings/ref_detection.csv")
    with pytest.warns(ido.NotMeasurableWarning, match="too little overlap"):
        tables = ido.credit(data / "ratings/trials.csv", **ROC | {"state": "stimulus"}, by="soa").tables
    assert (tables["detection"]["status"] == "ok").tolist() == right["identified"].tolist()
    columns = ["d_a", "sd_ratio", "area"]
    np.testing.assert_allclose(tables["detection"][columns], right[columns], atol=1e-4)
    assert (tables["population"].query("parameter == 'd_a'")["n_participants"] == 16).all()


def test_neither_the_scales_direction_nor_sorting_matters():
    table = rated()
    plain = detection(table)
    turned = ido.credit(table.assign(rating=7 - table["rating"]), **ROC)
    assert "lower ratings mean `old`" in turned.summary
    pd.testing.assert_frame_equal(turned.tables["detection"], plain)
    pd.testing.assert_frame_equal(detection(table.sort_values(["state", "rating"])), plain)


@pytest.mark.parametrize("beside", ["choice", "correct", None])
def test_unsigned_confidence_is_refused(beside):
    table = rated()
    table["choice"] = np.where(table["rating"] > 3, "old", "new")
    table["correct"] = 1 * (table["choice"] == table["state"])
    assert detection(table)["status"].item() == "ok"
    name = "sureness" if beside else "confidence"
    table[name] = abs(table["rating"] - 3.5)
    with pytest.raises(ido.InputError, match="minus sign where `new` was chosen"):
        detection(table.filter(["state", name, beside]), response=name)


def test_people_who_turned_the_scale_round_are_named():
    table = rated().assign(subject=np.arange(2000) // 500)
    table["rating"] = table["rating"].mask(table["subject"] == 2, 7 - table["rating"])
    with pytest.raises(ido.InputError, match="`subject` `2` run the other way"):
        detection(table)


def test_each_level_has_its_roc_against_the_blank_trials():
    rng = np.random.default_rng(1)
    contrast = rng.choice([0, 0, 0.5, 2], 4000)
    rating = np.digitize(contrast + rng.normal(size=4000), np.add(CRITERIA, 0.7))
    found = detection(pd.DataFrame({"state": 1 * (contrast > 0), "rating": rating, "contrast": contrast}))
    assert found["level"].tolist() == [0.5, 2]
    assert found["d_a"].tolist() == pytest.approx([0.5, 2], abs=0.12)


def test_those_without_errors_raise_the_mean(tmp_path):
    d_as = [1, 1.2, 1.4, 1.6, 9, 9]
    table = pd.concat([rated(200, d_a, seed=n).assign(subject=n) for n, d_a in enumerate(d_as)])
    with pytest.warns(ido.NotMeasurableWarning):
        result = ido.credit(table, **ROC)
    assert result.tables["detection"]["d_a"].isna().sum() == 2
    means = result.tables["population"].set_index("parameter")
    assert means["n_participants"].to_dict() == {"d_a": 6, "area": 6, "sd_ratio": 4}
    assert means["mean"]["d_a"] > 2.3
    assert result.summary.startswith("The mean sensitivity d_a")

    result.save(tmp_path / "saved")
    ido.load(tmp_path / "saved").report(tmp_path / "report.html")
    assert "still entered the means" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("options", [{"history": 1}, {"state": None}, {"response_type": "nominal"}])
def test_all_else_needs_features(options):
    with pytest.raises(ido.InputError, match="features"):
        detection(rated(), **options)
