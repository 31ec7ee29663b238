import numpy as np
import pandas as pd
import pytest
from scipy import stats

import idealobserver as ido

pytestmark = pytest.mark.filterwarnings("ignore:.*few distinct permutations")


def accuracies(trials, **options):
    return ido.fmri.decode(trials, **({"permutations": 0} | options)).tables["accuracy"].set_index("contrast")


def test_contrasts_and_their_tables(experiment):
    result = ido.fmri.decode(experiment(n_runs=10, n_classes=3, signal=0.6), permutations=199)
    table = result.tables["accuracy"].set_index("contrast")
    assert list(table.index) == [
        "a vs b",
        "a vs c",
        "b vs c",
        "a vs others",
        "b vs others",
        "c vs others",
        "all",
    ]
    assert (table["p"] <= table["p_corrected"]).all()
    assert table.loc["all", "p_corrected"] <= 0.01
    assert table["balanced_accuracy"].between(table["low"], table["high"]).all()
    confusion = (
        result.tables["confusion"].query("contrast == 'a vs others'").set_index(["state", "predicted"])
    )
    assert table.loc["a vs others", "balanced_accuracy"] == pytest.approx(
        (confusion.loc[("a", "a"), "share"] + confusion.loc[("others", "others"), "share"]) / 2
    )
    assert confusion["n_trials"].sum() == 120


def test_all_is_eight_way_accuracy(experiment):
    row = accuracies(experiment(n_classes=8, n_runs=12, signal=0)).loc["all"]
    assert row["chance"] == 0.125
    assert row["accuracy"] == pytest.approx(0.125, abs=0.07)


def test_accuracy_and_information_match_the_closed_form():
    y = np.arange(6000) % 2
    X = np.random.default_rng(0).normal(size=(6000, 4)) + y[:, None]  # d′ = 2
    row = accuracies(ido.Trials(X, state=y, groups=np.arange(6000) // 600)).iloc[0]
    assert (row["accuracy"], row["information_nats"]) == pytest.approx(
        (stats.norm.cdf(1), 0.336831), abs=0.015
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"evaluate": "632plus", "n_resamples": 20},
        {"model": "pca", "components": "auto"},
        {"shrinkage": "auto"},
    ],
)
def test_pure_noise_is_at_chance(experiment, options):
    rows = pd.concat(
        accuracies(experiment(seed, n_classes=2, n_runs=8, signal=0, n_voxels=60), permutations=39, **options)
        for seed in range(30)
    )
    assert 0.44 < rows["accuracy"].mean() < 0.57
    assert (rows["p"] <= 0.05).sum() <= 4
    assert rows["information_nats"].mean() < 0.03


def test_nested_cross_validation_finds_the_components_that_matter():
    """The signal lies below 30 stronger directions of noise."""
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 100)) * np.r_[[6] * 30, [0.5] * 70] + np.outer(y, np.eye(100)[50] * 3)
    trials = ido.Trials(X, state=y, groups=np.arange(400) // 50)
    chosen = accuracies(trials, model="pca", components="auto", robust=False).iloc[0]
    assert chosen["components"] >= 40
    assert chosen["accuracy"] > 0.95 > 0.7 > accuracies(trials, model="pca", components=20)["accuracy"].item()


def test_few_permutations_are_enumerated(experiment):
    with pytest.warns(ido.IdealObserverWarning, match="cannot go below 0.0625"):
        row = accuracies(
            experiment(n_runs=5, n_classes=2, length=1, signal=5), permutations=1000, shrinkage=1
        ).iloc[0]
    assert row[["accuracy", "p", "p_corrected", "smallest_p"]].tolist() == [1, 2 / 32, 2 / 32, 2 / 32]


def test_runs_of_one_label_are_permuted_whole_and_not_centred():
    rng, runs = np.random.default_rng(0), np.arange(80) // 10
    X = rng.normal(size=(80, 10)) + rng.normal(size=(8, 10))[runs] + 5 * (runs % 2)[:, None]
    result = ido.fmri.decode(ido.Trials(X, state=runs % 2, groups=runs))
    assert result.tables["accuracy"][["accuracy", "p"]].to_numpy().tolist() == [[1, 2 / 70]]
    assert "not centred" in result.summary


def test_a_single_run_holds_out_stretches_of_time(experiment):
    trials = experiment(n_runs=1, n_classes=2, repeats=12, signal=1)
    row = accuracies(trials, block="block", permutations=99).iloc[0]
    assert (row["accuracy"] > 0.9, row["p"], row["n_trials"]) == (True, 0.01, 96)
    with pytest.raises(ido.InputError, match="needs 3"):
        accuracies(trials, block="block", evaluate="632plus")


def test_a_class_missing_from_runs_is_decoded_but_not_one_confined_to_a_run(experiment):
    trials = experiment(signal=1.5)
    patchy = trials.take((trials.state != "c") | (trials.groups < 3))
    for evaluate in ("runs", "632plus"):
        assert (
            accuracies(patchy, evaluate=evaluate, n_resamples=30, permutations=19).loc["all", "accuracy"]
            > 0.8
        )
    confined = trials.take((trials.state != "c") | (trials.groups == 0))
    with pytest.raises(ido.InputError, match="`c` must occur in at least 2 runs"):
        accuracies(confined)
    assert accuracies(confined, classes=["a", "b"])["accuracy"].item() > 0.9


def test_bad_voxels_and_rest_are_left_out_and_counted(experiment):
    trials = experiment()
    X = np.column_stack([trials.features, np.ones(72), np.r_[np.nan, np.arange(71)]])
    X = np.vstack([X, X[:4] * 9, np.full(22, np.nan)])
    messy = ido.Trials(
        X, state=[*trials.state, "Rest", "Rest", "Rest", None, "a"], groups=[*trials.groups, *[5] * 5]
    )
    result = ido.fmri.decode(messy, permutations=0)
    pd.testing.assert_frame_equal(result.tables["accuracy"].set_index("contrast"), accuracies(trials))
    assert dict(result.tables["dropped"].to_numpy()) == {"rest": 3, "empty label": 1, "empty pattern": 1}
    assert "1 voxel with missing values" in result.summary
    assert "1 voxel without any variation" in result.summary


def test_row_order_units_and_workers_change_nothing(experiment):
    trials, options = experiment(signal=0.3), {"permutations": 99, "block": "block"}
    expected = accuracies(trials, **options)
    pd.testing.assert_frame_equal(accuracies(trials, jobs=2, **options), expected, check_exact=True)
    shuffled = trials.take(np.random.default_rng(0).permutation(72))
    shuffled.features = shuffled.features * np.geomspace(1e-4, 1e4, 20) + 100
    exact = ["accuracy", "low", "high", "information_nats"]
    pd.testing.assert_frame_equal(accuracies(shuffled, **options)[exact], expected[exact])


@pytest.mark.parametrize("same_runs", [True, False])
def test_transfer_and_comparison_between_tasks(experiment, same_runs):
    patterns = np.random.default_rng(0).normal(size=(2, 2, 20))
    parts = {
        "strong": experiment(1, n_classes=2, n_runs=10, patterns=patterns[0], signal=1),
        "alike": experiment(2, n_classes=2, n_runs=10, patterns=patterns[0], signal=0.6),
        "silent": experiment(3, n_classes=2, n_runs=10, signal=0),
    }
    trials = ido.Trials(
        np.vstack([each.features for each in parts.values()]),
        state=np.concatenate([each.state for each in parts.values()]),
        groups=np.concatenate(
            [each.groups + 10 * place * (not same_runs) for place, each in enumerate(parts.values())]
        ),
        table={"task": np.repeat(list(parts), 80)},
    )
    result = ido.fmri.decode(trials, task="task", permutations=199)
    transfer = result.tables["transfer"].set_index(["train_task", "test_task"])
    assert transfer.loc[("strong", "alike"), "accuracy"] > 0.85
    assert transfer.loc[("strong", "alike"), "p_corrected"] < 0.05 < transfer.loc[("strong", "silent"), "p"]
    row = result.tables["comparison"].set_index(["task", "other_task"]).loc[("silent", "strong")]
    own = result.tables["accuracy"].set_index("task")["balanced_accuracy"]
    assert row["difference"] == pytest.approx(own["silent"] - own["strong"])
    assert row["high"] < 0
    assert "Comparison of tasks" in ido.report(result, "report.html").read_text("utf-8")


def test_transfer_between_contrasts_and_subspace_removal(experiment):
    """`a` and `b` differ from `c` along one axis, and `d` along another."""
    patterns = np.zeros((4, 20))
    patterns[:2, :5], patterns[3, 10:15] = 2, 2
    result = ido.fmri.decode(
        experiment(n_classes=4, n_runs=12, patterns=patterns, signal=1.5),
        contrasts="pairs",
        transfer=True,
        overlap=True,
        permutations=0,
        shrinkage=1,
    )
    transfer = result.tables["transfer"].set_index(["train_contrast", "test_contrast"])["accuracy"]
    assert transfer["a vs c", "b vs c"] > 0.95 > 0.6 > transfer["a vs c", "c vs d"] > 0.4
    change = result.tables["overlap"].set_index(["removed", "method", "contrast"])["change"]
    assert change["a vs c", "frozen", "a vs c"] == pytest.approx(-0.5, abs=0.02)
    assert change["a vs c", "refit", "b vs c"] < -0.25
    assert min(change["a vs c", "refit", "c vs d"], change["random", "refit", "b vs c"]) > -0.05
    refit, frozen, _ = result.plot("overlap").axes
    assert (refit.get_title(), frozen.get_title()) == ("Classifier trained anew", "Classifier kept")
    assert frozen.images[0].get_array()[0, 0] == pytest.approx(100 * change["a vs b", "frozen", "a vs b"])
    assert {"transfer.svg", "overlap.svg"} <= {
        path.name for path in ido.save_report(result, "out").parent.iterdir()
    }


def test_subjects_are_the_unit_and_a_failure_stops_no_other(experiment):
    subjects = {f"s{seed}": experiment(seed, n_classes=2) for seed in range(6)}
    with pytest.warns(ido.NotMeasurableWarning, match="subject brief"):
        result = ido.fmri.decode({"brief": experiment(n_runs=1), **subjects}, permutations=0)
    table, group = result.tables["accuracy"], result.tables["group"].iloc[0]
    assert table["status"].eq("ok").tolist() == [False] + [True] * 6
    assert table["accuracy"][1] == accuracies(subjects["s0"])["accuracy"].item()
    assert (group["n_subjects"], group["p"]) == (6, 1 / 64)
    assert group["low"] == pytest.approx(
        stats.ttest_1samp(table["accuracy"][1:], 0).confidence_interval().low
    )
    loaded = ido.load(ido.save_report(result, "out").parent)
    for name, saved in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], saved)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": ["a", "z"]}, "`z` is not among"),
        ({"classes": ["a"]}, "needs two"),
        ({"model": "svm"}, "`model`"),
        ({"shrinkage": 0}, "shrinkage"),
        ({"components": 0}, "components"),
        ({"evaluate": "volumes"}, "`evaluate`"),
        ({"task": "nowhere"}, "no column"),
    ],
)
def test_bad_options_are_named(experiment, options, cause):
    with pytest.raises(ido.InputError, match=cause):
        accuracies(experiment(), **options)


def test_subjects_with_other_classes_share_only_their_pairs(experiment):
    subjects = {seed: experiment(seed, n_classes=3 if seed else 4, signal=0) for seed in range(6)}
    with pytest.warns(ido.IdealObserverWarning, match="only their pairs"):
        group = ido.fmri.decode(subjects, permutations=0).tables["group"].set_index("contrast")
    assert group.loc[["a vs b", "a vs others", "all"], "n_subjects"].tolist() == [6, 5, 5]
    assert group.loc["all", "chance"] == 1 / 3
