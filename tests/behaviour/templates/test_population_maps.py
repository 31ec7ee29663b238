from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import idealobserver as ido

QUICK = {"features": "x*", "response": "said", "method": "average", "scales": [0], "n_permutations": 199}


def study(n_people=12, n_trials=300, shared=False):
    """Everyone uses bin 0, patients bin 1, the later cue bin 2, patients with it bin 3, and the old bin 4."""
    rng = np.random.default_rng(0)
    common = rng.normal(size=(n_trials, 12))
    tables = []
    for person in range(n_people):
        bins = common if shared else rng.normal(size=(n_trials, 12))
        patient = person % 2
        cue = np.arange(n_trials) % 2
        age = rng.uniform(-1, 1)
        weights = np.broadcast_arrays(1, patient, cue, 4 * (patient - 0.5) * (cue - 0.5), age)
        said = (bins[:, :5] * np.transpose(weights)).sum(axis=1) + 0.5 * rng.normal(size=n_trials) > 0
        labels = {"subject": person, "group": ["control", "patient"][patient], "cue": cue, "age": age}
        tables.append(pd.DataFrame(bins).add_prefix("x").assign(said=said, **labels))
    return pd.concat(tables, ignore_index=True)


def rows_of(result):
    return result.tables["population_tests"].set_index("map")


def test_each_planted_effect_is_found_in_its_place_and_leads_the_report():
    result = ido.template(study(16), by=["group", "cue"], covariate="age", history=1, **QUICK)
    rows = rows_of(result)
    names = ["template", "group: patient vs control", "cue: 1 vs 0", "group x cue", "age"]
    assert rows.loc[names, "peak_at"].tolist() == list("01234")
    assert (rows.loc[names, "t"] > 0).all() and (rows.loc[names, "p_corrected"] <= 0.05).all()
    contrasts = result.tables["contrasts"]
    assert set(contrasts["quantity"]) == {"template", "history"}
    assert contrasts.columns[-1] == "status"
    np.testing.assert_array_equal(result.arrays["contrast_p_corrected"].min(axis=1), contrasts["p"][:5])
    each = result.arrays["each_template"][result.tables["fit"].eval("group == 'patient' and cue == 0")]
    np.testing.assert_allclose(result.arrays["condition_template"][2], each.mean(axis=0))
    assert result.summary.startswith("The population's template was reliable")
    assert "`group` varied between them; `cue` varied within them" in result.summary
    page = ido.save_report(result, "out").read_text()
    assert page.index("Tests over participants") < page.index("What these observers used")
    assert all(
        Path(f"out/{name}.svg").exists() for name in ("population_template", "conditions", "contrasts")
    )


def test_a_difference_within_people_is_the_paired_t_of_their_own_differences():
    result = ido.template(study(8), compare="cue", **QUICK)
    paired = stats.ttest_1samp(result.arrays["each_difference"], 0)
    np.testing.assert_allclose(result.arrays["contrast_t"][0], paired.statistic, atol=1e-3)
    np.testing.assert_array_equal(
        result.arrays["contrast_p_corrected"][0], result.arrays["difference_p_population"]
    )


def test_comparing_groups_is_a_test_over_people_whatever_their_columns_name():
    table = study(8).rename(columns={"subject": "who"})
    table[[f"x{index}" for index in range(12)]] += table[["who"]].to_numpy() % 3  # as if `who` were a state
    compared = ido.template(table, participant="who", compare="group", **QUICK)
    crossed = ido.template(table, participant="who", by="group", jobs=2, **QUICK)
    assert compared.settings["strata"] == []
    np.testing.assert_array_equal(compared.arrays["difference_z"], crossed.arrays["contrast_t"][0])
    assert compared.arrays["difference_p_corrected"][1] == pytest.approx(2 / 70)
    assert ido.save_report(compared, "out").exists()


def test_two_observers_can_be_compared_over_their_trials():
    result = ido.template(study(2, 600), compare="subject", **QUICK)
    assert result.arrays["difference_p_corrected"][1] <= 0.05 and "contrasts" not in result.tables


def test_pairs_are_holm_corrected_and_a_guesser_counts():
    table = study(15, 100).assign(site=lambda rows: rows["subject"] % 3)
    table.loc[table["subject"] == 0, "said"] = np.arange(100) % 3 == 0
    rows = rows_of(ido.template(table, by="site", **QUICK))
    assert rows["n_participants"].tolist() == [15, 10, 10, 10]
    assert rows["p_corrected"][1:].min() == min(1, 3 * rows["p"][1:].min())


@pytest.mark.parametrize(
    ("n_people", "site", "cause"),
    [(6, "0", "too few"), (9, "group == 'patient'", "confounded")],
)
def test_what_cannot_be_tested_has_a_status(n_people, site, cause):
    table = study(n_people, 60)
    result = ido.template(table.assign(site=table.eval(site)), by=["group", "site"], **QUICK)
    contrasts = result.tables["contrasts"]
    assert contrasts["status"].str.startswith(cause).all() and contrasts["p"].isna().all()
    assert "could not be tested" in ido.save_report(result, "out").read_text()


@pytest.mark.parametrize("n_people", [10, 24])
def test_chance_in_shared_stimuli_is_not_the_populations_template(n_people):
    p = ido.template(study(n_people, 150, shared=True), **QUICK).arrays["p_population"]
    assert p[0] <= 0.05 < p[5:].min()
