"""Whether held-out evidence predicts the response, on simulated observers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

import idealobserver as ido
from idealobserver.cli.main import main


def session(seed, *, weight=0.0, nuisance=0.0, strengths=(1.0,), n_runs=8, n=40):
    """`nuisance` is what brain and choices share without a link: drift, and the last stimulus."""
    rng = np.random.default_rng(seed)
    sign = rng.permuted(np.tile([-1, 1], (n_runs, n // 2)), axis=1)
    strength, noise = rng.choice(strengths, sign.shape), rng.normal(size=(n_runs, n, 6))
    drift = nuisance * lfilter([0.44], [1, -0.9], rng.normal(size=(n_runs, n, 7)), axis=1)
    carried = nuisance * 0.5 * np.roll(sign, 1, axis=1) * (np.arange(n) > 0)
    X = (sign * strength + carried)[..., None] / np.sqrt(6) + noise + drift[..., 1:]
    drive = 0.6 * sign * strength + carried + weight * noise.sum(axis=2) / np.sqrt(6) + drift[..., 0]
    label, choice = (
        np.where(each.ravel() > 0, "right", "left") for each in (sign, drive + rng.normal(size=sign.shape))
    )
    table = pd.DataFrame(X.reshape(-1, 6)).add_prefix("v")
    return table.assign(label=label, choice=choice, run=np.arange(len(table)) // n, strength=strength.ravel())


def decoded(table, where=None, **options):
    trials = ido.fmri.read_patterns(table, features="v*", label="label", run="run", where=where)
    return ido.fmri.decode(trials, **{"response": "choice", "permutations": 0} | options)


def link(table, **options):
    return decoded(table, **options).tables["behaviour"].iloc[0]


def test_the_numbers_equal_plain_regressions():
    table = session(0, weight=0.4, nuisance=0.5)
    tables = decoded(table).tables
    sign = table["label"].map({"left": -1, "right": 1})
    terms = pd.DataFrame({"state": sign, "place": table.groupby("run").cumcount()})
    for lag in (1, -1):
        terms = terms.join(pd.get_dummies(sign.groupby(table["run"]).shift(lag), prefix=lag, dtype=float))
    stretch = table.index // 10
    design = terms.join(pd.get_dummies(stretch, dtype=float)).to_numpy()
    response = (table["choice"] == "right").to_numpy(float)
    fits = [sm.OLS(each, design).fit() for each in (tables["evidence"]["evidence"].to_numpy(), response)]
    e, r = (fit.resid for fit in fits)
    probit = sm.Probit(response, np.column_stack([e / np.sqrt(fits[0].scale), sm.add_constant(terms)])).fit(
        disp=0
    )
    sizes = [response[sign == each].var() * (sign == each).sum() ** 2 for each in (-1, 1)]
    areas = [roc_auc_score(response[sign == each], e[sign == each]) for each in (-1, 1)]
    row = tables["behaviour"].iloc[0]
    assert row["correlation"] == pytest.approx(np.corrcoef(e, r)[0, 1])
    assert row["p"] == pytest.approx(stats.ttest_1samp(np.bincount(stretch, e * r), 0).pvalue)
    assert row["weight"] == pytest.approx(probit.params[0], rel=1e-3)
    assert row["choice_probability"] == pytest.approx(np.average(areas, weights=sizes))


def test_the_weight_is_recovered():
    row = link(session(1, weight=0.5, n_runs=12, n=160))
    assert row["low"] < 0.5 < row["high"] < row["low"] + 0.25


@pytest.mark.parametrize("where", [None, {"kept": True}])
def test_drift_and_carry_over_make_no_link_even_from_trials_that_were_left_out(where):
    kept = np.random.default_rng(0).random(320) < 0.6
    rows = pd.DataFrame(link(session(seed, nuisance=1).assign(kept=kept), where=where) for seed in range(40))
    assert (rows["p"] < 0.05).sum() <= 5
    assert abs(rows["correlation"].mean()) < 0.03


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_control_takes_out_the_stimulus_strength(as_labels):
    table = session(2, strengths=(0.1, 1, 2.5), n_runs=12, n=160)
    if as_labels:
        table["strength"] = table["strength"].map({0.1: "faint", 1: "plain", 2.5: "strong"})
    unnamed = table.rename(columns={"strength": "gain"})
    assert abs(link(unnamed, control="gain")["weight"]) < 0.1 < 0.25 < link(unnamed)["weight"]


def test_the_stimulus_strength_is_held_constant_if_its_name_says_what_it_is():
    table = session(2, strengths=(0.1, 1, 2.5), n_runs=12, n=160)
    result = decoded(table.assign(confidence_level=table.index % 4, contrast=0.5))
    assert result.settings["control"] == ["strength"]
    assert "holds `strength` constant" in result.summary
    assert abs(result.tables["behaviour"]["weight"].item()) < 0.1
    assert link(table, control="none")["weight"] > 0.25


def test_a_strength_that_follows_from_the_label_or_has_gaps_changes_nothing():
    table = session(0, weight=0.4)
    signed = table["label"].map({"left": -0.2, "right": 0.2})
    with_gaps = np.where(table.index % 2, table.index, np.nan)
    found = link(table.assign(coherence=signed, contrast=with_gaps))
    pd.testing.assert_series_equal(found, link(table), rtol=1e-3)


def test_a_stimulus_that_is_never_mistaken_leaves_the_weight_finite():
    table = session(3, weight=0.5, n=100)
    table.loc[table["label"] == "left", "choice"] = "left"
    assert 0.3 < link(table)["weight"] < 0.8


def test_a_block_is_one_trial_and_trials_without_a_response_still_train():
    table = session(4, weight=0.5)
    table.loc[::8, "choice"] = "n/a"
    blocks = table.assign(block=table.index).loc[table.index.repeat(3)].reset_index(drop=True)
    blocks.loc[blocks.index % 3 > 0, "choice"] = None
    options = {"shrinkage": 0.5, "shrink_to": "total"}
    result = decoded(blocks, block="block", **options)
    pd.testing.assert_series_equal(result.tables["behaviour"].iloc[0], link(table, **options))
    assert result.tables["behaviour"]["n_trials"].item() == 280
    assert "40 trials without a usable response" in result.summary


def test_keys_are_mapped_to_labels_on_the_command_line(capsys):
    table = session(5, weight=0.5)
    table.assign(choice=table["choice"].map({"left": 2, "right": 1})).to_csv("betas.csv", index=False)
    command = [
        "decode",
        "betas.csv",
        "--label",
        "label",
        "--run",
        "run",
        "--features",
        "v*",
        "--response",
        "choice",
    ]
    with pytest.raises(SystemExit):
        main([*command, "--out", "out"])
    assert "--map" in capsys.readouterr().err
    main([*command, "--map", "left=2", "right=1", "--permutations", "0", "--out", "out"])
    assert pd.read_csv("out/behaviour.csv")["weight"].item() == pytest.approx(link(table)["weight"])
    assert "predicted the response" in capsys.readouterr().out
    assert ido.load("out").plot("behaviour").axes[1].get_title() == "On the response"


def test_subjects_give_the_population_weight():
    table = pd.concat([session(seed, weight=0.4).assign(subject=seed) for seed in range(8)])
    tables = decoded(table, by="subject").tables
    own, row = tables["behaviour"]["weight"], tables["group_behaviour"].iloc[0]
    assert [row["low"], row["high"]] == pytest.approx(
        stats.ttest_1samp(own, 0).confidence_interval(), abs=1e-4
    )
    assert row["low"] < 0.4 < row["high"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.assign(choice=table["label"]), "no errors"),
        (lambda table: table[table.index % 40 < 2], "too few"),
    ],
)
def test_a_link_that_cannot_be_measured_says_so(change, cause):
    with pytest.warns(ido.NotMeasurableWarning, match=cause):
        result = decoded(change(session(6)))
    assert result.tables["behaviour"][["weight", "p"]].isna().all(axis=None)
    assert "could not be measured" in ido.report(result, "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"response": ["left"] * 319}, "for 320 trials"),
        ({"response": "strength"}, "The responses are"),
        ({"response": None, "control": "strength"}, "Name the responses"),
        ({"control": "nothing"}, "no column"),
        ({"state_map": {"up": "left"}}, "`up` is not among"),
    ],
)
def test_responses_that_do_not_line_up_are_refused(options, cause):
    with pytest.raises(ido.InputError, match=cause):
        decoded(session(7), **options)


@pytest.mark.parametrize("keys", [{"left": 1, "right": 2}, {"left": 1, "right": 0}])
def test_keys_that_equal_the_labels_by_accident_are_refused(keys):
    table = session(8)
    table = table.assign(
        label=(table["label"] == "right") * 1, choice=table["choice"].map(keys).where(table.index % 20 > 0, 0)
    )
    with pytest.raises(ido.InputError, match="state_map"):
        decoded(table)
