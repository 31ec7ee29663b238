"""Runs that lack trials, hidden blocks, responses as labels, training sets, and groups."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.stats.block_permutations import sign_flip_p
from idealobserver.stats.classifiers.shrinkage import against_others

pytestmark = pytest.mark.filterwarnings("ignore:.*few distinct permutations")


def estimates(seed, *, n_runs=8, n_classes=3, repeats=1, signal=0.6, n_voxels=60):
    """Simulated estimates in random order, with an offset for each run."""
    rng = np.random.default_rng(seed)
    labels = rng.permuted(np.tile(np.arange(n_classes * repeats) % n_classes, (n_runs, 1)), axis=1).ravel()
    runs = np.arange(len(labels)) // (n_classes * repeats)
    X = signal * rng.normal(size=(n_classes, n_voxels))[labels] + rng.normal(size=(len(labels), n_voxels))
    return ido.Trials(X + 2 * rng.normal(size=(n_runs, n_voxels))[runs], state=labels, groups=runs)


def last_row(trials, **options):
    return ido.fmri.decode(trials, **({"permutations": 0} | options)).tables["accuracy"].iloc[-1]


def test_lost_patterns_do_not_stop_the_centring_and_a_run_of_one_class_is_counted():
    trials = estimates(0, n_classes=5)
    lost = np.isin(np.arange(40), [0, 7, 13]) | ((trials.groups == 7) & (trials.state > 0))
    result = ido.fmri.decode(trials.take(~lost), permutations=0)
    assert result.tables["accuracy"]["balanced_accuracy"].iloc[-1] > 0.9
    assert dict(result.tables["dropped"].to_numpy()) == {"only class in its run": 1}


def test_runs_with_few_of_the_classes_are_not_centred():
    trials = estimates(1, n_runs=10, n_classes=5)
    result = ido.fmri.decode(trials.take((trials.state - trials.groups) % 5 < 2), permutations=0)
    assert not result.settings["centred"]


def test_uneven_shares_are_not_taken_for_noise_in_many_voxels():
    rng, runs = np.random.default_rng(2), np.arange(96) // 12
    labels = np.concatenate([rng.permutation([0, 1, 2, *rng.integers(3, size=9)]) for _ in range(8)])
    X = 0.14 * rng.normal(size=(3, 2000))[labels] + rng.normal(size=(96, 2000))
    assert last_row(ido.Trials(X, state=labels, groups=runs))["balanced_accuracy"] > 0.88


def test_informative_voxels_count_more_unless_the_model_is_named():
    trials = estimates(3, n_classes=8, n_runs=12, signal=0, n_voxels=400)
    trials.features[:, :40] += 0.5 * np.random.default_rng(3).normal(size=(8, 40))[trials.state]
    plain = [last_row(trials, **each)["accuracy"] for each in ({"shrinkage": 0.5}, {"shrink_to": "classes"})]
    assert plain[0] == plain[1] < last_row(trials)["accuracy"] - 0.08


@pytest.mark.parametrize(("shared", "expected"), [(0, 0.75), (2, 0.4)])
def test_the_default_shrinks_less_where_voxels_share_noise(shared, expected):
    trials, rng = estimates(4, repeats=6), np.random.default_rng(4)
    trials.features += shared * rng.normal(size=(len(trials), 3)) @ rng.normal(size=(3, 60))
    assert last_row(trials)["shrinkage"] == expected


def test_a_tested_run_plays_no_part_in_its_own_model():
    trials = estimates(5, repeats=3, signal=0.3)
    relabelled = ido.Trials(
        trials.features, state=np.where(trials.groups, trials.state, 2 - trials.state), groups=trials.groups
    )
    trials.table["row"] = relabelled.table["row"] = range(72)
    one, other = (
        ido.fmri.decode(each, block="row", permutations=0)
        .tables["evidence"]
        .query("run == 0")
        .filter(like="evidence")
        for each in (trials, relabelled)
    )
    assert one.to_numpy() == pytest.approx(other.to_numpy())


@given(st.integers(0, 10**6), st.sampled_from([0.1, 3, 1e4]))
def test_a_class_against_the_others_is_a_mixture(seed, spread):
    scores = spread * np.random.default_rng(seed).normal(size=(2, 4, 5))
    expected = [scores[:, k] - logsumexp(np.delete(scores, k, axis=1), axis=1) + np.log(3) for k in range(4)]
    assert against_others(scores) == pytest.approx(np.stack(expected, axis=1))


def test_the_middle_of_three_levels_is_told_from_the_others():
    trials = estimates(6, repeats=10, signal=0, n_voxels=30)
    trials.features += 0.7 * trials.state[:, None]
    table = ido.fmri.decode(trials, contrasts="others", permutations=99).tables["accuracy"]
    assert table["balanced_accuracy"][1] > 0.9
    assert table["p"].tolist() == [0.01] * 3


@pytest.mark.parametrize(("strength", "n_blocks"), [(0, 72), (1, 8)])
def test_blocks_are_found_in_shuffled_rows(strength, n_blocks):
    rng = np.random.default_rng(7)
    block = rng.permutation(np.arange(144) // 9)
    X = strength * rng.normal(size=(16, 12))[block] + rng.normal(size=(144, 12))
    result = ido.fmri.decode(ido.Trials(X, state=block % 2, groups=block // 2), permutations=0)
    assert result.tables["classes"]["n_blocks"].tolist() == [n_blocks] * 2


def choices(seed, choice_signal, **columns):
    rng = np.random.default_rng(seed)
    stimulus = rng.integers(2, size=320)
    response = stimulus ^ (rng.random(320) < 0.25)
    X = rng.normal(size=(2, 20))[stimulus] + choice_signal * rng.normal(size=(2, 20))[response]
    table = pd.DataFrame(X + rng.normal(size=(320, 20))).add_prefix("v")
    table = table.assign(Condition=stimulus, button_pressed=response, run=np.arange(320) // 40, **columns)
    return ido.fmri.read_patterns(table, features="v*", label="button_pressed", run="run")


def test_a_response_is_decoded_within_the_stimulus():
    sensory = choices(8, 0)
    assert (
        last_row(sensory)["balanced_accuracy"]
        < 0.58
        < 0.68
        < last_row(sensory, within="none")["balanced_accuracy"]
    )
    result = ido.fmri.decode(choices(9, 0.5), permutations=99)
    assert result.tables["accuracy"]["p"].item() == 0.01
    assert "within each `Condition`" in result.summary


def test_an_unclear_or_too_fine_stimulus_is_refused():
    with pytest.raises(ido.InputError, match="could be the stimulus"):
        last_row(choices(8, 0, state=np.arange(320) % 3))
    with pytest.raises(ido.InputError, match="within='none'"):
        last_row(choices(8, 0, stimulus=np.arange(320)))


@pytest.mark.parametrize("column", ["session", "phase"])
def test_one_training_run_is_enough(column):
    trials = estimates(10, n_runs=6, repeats=8)
    table = (
        pd.DataFrame(trials.features)
        .add_prefix("v")
        .assign(label=trials.state, run=np.maximum(trials.groups, 1))
    )
    table.assign(**{column: np.where(trials.groups, "main", "localiser")}).to_csv("betas.csv", index=False)
    roles = ["--label", "label", "--run", "run", "--features", "v*"]
    main(
        [
            "decode",
            "betas.csv",
            *roles,
            "--train",
            f"{column}=localiser",
            "--permutations",
            "99",
            "--out",
            "out",
        ]
    )
    row = pd.read_csv("out/accuracy.csv").iloc[-1]
    assert (row["n_trials"], row["p"], row["accuracy"] > 0.9) == (120, 0.01, True)
    assert pd.read_csv("out/evidence.csv")["trial"].tolist() == list(range(24, 144))


def test_a_training_set_equals_the_transfer_between_tasks_and_the_rest_is_counted():
    trials = estimates(11, repeats=6, signal=0.25)
    trials.table["part"] = np.arange(len(trials)) // 6 % 3
    result = ido.fmri.decode(trials, train={"part": 0}, test={"part": 1}, permutations=99)
    transfer = ido.fmri.decode(trials.take(trials.table["part"].to_numpy() < 2), task="part", permutations=99)
    expected = transfer.tables["transfer"].query("train_task == 0")[["balanced_accuracy", "p"]]
    assert result.tables["accuracy"][["balanced_accuracy", "p"]].to_numpy() == pytest.approx(
        expected.to_numpy()
    )
    assert dict(result.tables["dropped"].to_numpy())["neither trained on nor tested"] == 48


def test_a_single_test_run_still_has_an_interval():
    trials = estimates(12, repeats=10)
    trials.table["run"] = trials.groups
    row = last_row(trials, train={"run": range(7)})
    assert (row["n_trials"], 0.5 < row["low"] < 1, row["information_nats"] > 0.5) == (30, True, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test": {"part": 1}}, "needs `train`"),
        ({"train": {"part": 5}}, "but not `5`"),
        ({"train": {"part": [0, 1]}}, "none are left to test"),
        ({"train": {"part": 0}, "test": {"part": [0, 1]}}, "match both"),
        ({"train": "part=0"}, "columns and their values"),
        ({"train": {"part": 0}, "task": "part"}, "its own way"),
        ({"train": {"part": 0}, "evaluate": "632plus"}, "fixes the training set"),
    ],
)
def test_bad_training_sets_are_named(options, cause):
    trials = estimates(13)
    trials.table["part"] = trials.groups // 4
    with pytest.raises(ido.InputError, match=cause):
        last_row(trials, **options)


def test_the_contrast_of_all_classes_does_not_hide_the_pairs_of_a_group():
    subjects = {seed: estimates(seed, n_classes=4, signal=1.5) for seed in range(7)}
    assert (ido.fmri.decode(subjects, permutations=0).tables["group"]["p_corrected"] == 1 / 128).all()


@given(st.integers(0, 10**6), st.booleans())
def test_sign_flips_step_down(seed, two_sided):
    effects = np.random.default_rng(seed).normal(size=(6, 5)) + np.linspace(0, 2, 5)
    _, found = sign_flip_p(effects, two_sided=two_sided, seed=0)
    flips = 1 - 2 * (np.arange(64)[:, None] >> np.arange(6) & 1)
    null = np.abs(flips @ effects) / np.linalg.norm(effects, axis=0) if two_sided else flips @ effects
    largest_p = 0
    for test in np.argsort(-null[0]):
        weaker = null[:, null[0] <= null[0, test]]
        largest_p = max(largest_p, np.mean(weaker.max(axis=1) >= null[0, test] - 1e-9))
        assert found[test] == largest_p


@pytest.mark.filterwarnings("ignore:With 2 subjects")
def test_a_column_of_subjects_is_found_unless_it_holds_the_runs():
    parts = [estimates(seed) for seed in range(2)]
    X, labels, runs = (
        np.concatenate([getattr(each, role) for each in parts]) for role in ("features", "state", "groups")
    )
    people = np.repeat([1, 2], 24)
    trials = ido.Trials(X, state=labels, groups=runs, table={"Subject ID": people})
    assert ido.fmri.decode(trials, permutations=0).settings["by"] == ["Subject ID"]
    assert last_row(trials, by="none")["n_trials"] == 48
    assert last_row(ido.Trials(X, state=labels, groups=people, table={"subject": people}))["n_trials"] == 48
