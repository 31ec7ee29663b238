import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.metrics import mutual_info_score

import idealobserver as ido
from idealobserver.stats.information import information_test, table_information
from idealobserver.stats.rank_histograms import Copies, RankHistograms

# Two equally likely classes, with the true information by quadrature.
CASES = {
    "none": (lambda noise, y, sign: noise, 0.0),
    "shift": (lambda noise, y, sign: noise + y, 0.111421),
    "variance": (lambda noise, y, sign: noise * (1 + 2 * y), 0.186494),
    "bimodal": (lambda noise, y, sign: noise + 2 * y * sign, 0.225443),
}


@pytest.mark.parametrize("n_trials", [200, 1000])
@pytest.mark.parametrize("case", CASES)
def test_error_is_below_scikit_learns(case, n_trials):
    rng, (make, truth) = np.random.default_rng(0), CASES[case]
    y = np.arange(n_trials) % 2
    X = make(rng.normal(size=(n_trials, 300)), y[:, None], rng.choice([-1, 1], (n_trials, 300)))
    ours, theirs = ido.feature_information(X, y), mutual_info_classif(X, y, random_state=0)
    assert np.mean((ours - truth) ** 2) < np.mean((theirs - truth) ** 2)


@pytest.mark.parametrize(
    ("d_prime", "truth"), [(0.5, 0.030311), (2, 0.336831), (3, 0.526777), (30, np.log(2))]
)
def test_converges_on_the_truth(d_prime, truth):
    y = np.arange(20_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 10)) + d_prime * y[:, None]
    assert ido.feature_information(X, y).mean() == pytest.approx(truth, abs=0.005)


@pytest.mark.parametrize(("n_levels", "n_classes"), [(2, 2), (10, 2), (30, 2), (6, 8), (60, 3)])
def test_discrete_features_match_the_contingency_table(n_levels, n_classes):
    rng = np.random.default_rng(0)
    x = rng.integers(n_levels, size=20_000)
    y = np.where(rng.random(len(x)) < 0.7, x % n_classes, rng.integers(n_classes, size=len(x)))
    assert ido.feature_information(x[:, None], y)[0] == pytest.approx(mutual_info_score(x, y), abs=0.005)


def test_levels_keep_their_own_bins_in_a_small_sample():
    x = np.arange(480) % 24
    assert ido.feature_information(x[:, None], x % 2)[0] == pytest.approx(np.log(2), abs=0.01)


def test_sorted_labels_do_not_leak_through_ties():
    y = np.repeat([0, 1], 500)
    mostly_zero = np.where(np.arange(1000) % 10, 0, np.random.default_rng(0).normal(size=1000))
    constant, tied = ido.feature_information(np.column_stack([np.ones(1000), mostly_zero]), y)
    assert constant == 0
    assert tied < 0.005


@given(st.integers(0, 10**6), st.integers(2, 300), st.integers(1, 5), st.integers(0, 3))
def test_only_the_order_of_values_matters(seed, n_trials, n_classes, decimals):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_trials)
    X, order = (rng.normal(size=(n_trials, 3)) + y[:, None]).round(decimals), rng.permutation(n_trials)
    nats = ido.feature_information(X, y)
    assert ((nats >= 0) & (nats <= np.log(n_classes) + 0.5 * n_classes / n_trials)).all()
    renamed = np.array(list("edcba"))[y]
    assert ido.feature_information(np.exp(X)[order], renamed[order]) == pytest.approx(nats, abs=1e-9)


def test_batched_labellings_equal_single_ones():
    rng = np.random.default_rng(0)
    histograms = RankHistograms(rng.normal(size=(40_000, 3)).round(1), rng.random((40_000, 3)) < 0.7, 3)
    labellings = rng.integers(3, size=(4, 40_000), dtype=np.uint8)
    singles = np.array([histograms.information(labels) for labels in labellings])
    assert histograms.information(labellings) == pytest.approx(singles, abs=1e-11)


def test_a_sample_is_measured_on_the_trials_that_showed_it():
    rng = np.random.default_rng(0)
    y, shown = rng.integers(2, size=3000), rng.random((3000, 1)) < 0.3
    X = (rng.normal(size=(3000, 1)) + y[:, None]) * shown
    nats, _ = information_test(X, y, shown=shown, n_permutations=0)
    assert nats == pytest.approx(ido.feature_information(X[shown[:, 0]], y[shown[:, 0]]))


def test_corrected_p_values_hold_their_level():
    rng, hits = np.random.default_rng(0), 0
    for seed in range(300):
        X = rng.normal(size=(80, 4)) + rng.normal(size=(80, 1))
        X[:, 0] = X[:, 0] > 0
        hits += information_test(X, rng.integers(2, size=80), n_permutations=39, seed=seed)[1].min() <= 0.05
    assert 5 <= hits <= 25


def test_table_information_is_the_plug_in_less_its_bias():
    counts = np.array([[30.0, 10], [5, 25], [0, 30]])
    assert table_information(counts) == pytest.approx(
        mutual_info_score(None, None, contingency=counts) - 2 / 200
    )


def test_serves_select_k_best():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 6)) + np.outer(y, [0, 0, 2, 0, 2, 0])
    for features in (X, sparse.csr_array(X)):
        assert SelectKBest(ido.feature_information, k=2).fit(features, y).get_support(True).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[np.nan], [1]], [0, 1], "missing"),
        ([[0], [1]], [0], "one value per trial"),
        (np.ones((300, 1)), range(300), "classes"),
    ],
)
def test_bad_input_is_named(X, y, cause):
    with pytest.raises(ido.InputError, match=cause):
        ido.feature_information(X, y)


@pytest.mark.parametrize("n_classes", [2, 200])
def test_single_precision_changes_no_p_value(n_classes, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.permutation(400) % n_classes
    X = np.column_stack([rng.normal(size=400), rng.random(400) < 0.02, np.ones(400)])  # the last two tie
    _, single = information_test(X, y, n_permutations=99)
    monkeypatch.setattr("idealobserver.stats.information._FEWEST_FOR_DOUBLE", 0)
    assert single == pytest.approx(information_test(X, y, n_permutations=99)[1])
    assert single[2] == 1


@pytest.mark.parametrize("design", ["plain", "unshown", "repeats"])
def test_few_trials_of_many_classes_score_as_their_histograms_do(design):
    rng = np.random.default_rng(0)
    stimuli = np.arange(60) % (35 if design == "repeats" else 60)
    y = rng.integers(40, size=60)
    X = (rng.normal(size=(60, 4)) + np.outer(y, [0.3, 0.05, 0, 0]))[stimuli]
    X[:, 3] = X[:, 3] > 0
    shown = rng.random(X.shape) < 0.8 if design == "unshown" else None
    histograms = RankHistograms(X, shown, 40, Copies.of(stimuli, y, 40) if design == "repeats" else None)
    labellings = np.array([y, *(rng.permutation(y) for _ in range(5))])
    one_by_one = np.array([histograms.information(labels) for labels in labellings])
    assert histograms._score_trials(labellings, float) == pytest.approx(one_by_one, abs=1e-9)
    assert np.ptp(one_by_one) > 0.01
