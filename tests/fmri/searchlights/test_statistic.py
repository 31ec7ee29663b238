"""T, its p-values and the distances, against plain loops."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import idealobserver as ido
from idealobserver.fmri.layout import Fold
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.searchlights.exchangeable import Centring, Drift
from idealobserver.fmri.searchlights.statistic import Statistic, Whitened, standardised
from idealobserver.fmri.selection import select
from idealobserver.stats.block_permutations import block_labellings


def centred(values, groups):
    return values - np.array([values[groups == group].mean(axis=0) for group in groups])


@given(
    seed=st.integers(0, 10**6),
    n_classes=st.integers(2, 4),
    is_transfer=st.booleans(),
    size=st.sampled_from([1, 3, 100]),  # all by sums, the folds by pairs, and all by pairs
)
def test_every_way_to_the_statistic_gives_the_plain_sum(seed, n_classes, is_transfer, size):
    rng = np.random.default_rng(seed)
    blocks = np.arange(30)
    trained, tested = (blocks[:12], blocks[12:28]) if is_transfer else (blocks[:28], blocks[:28])
    labels = np.array([rng.permutation(28) % n_classes for _ in range(3)])
    labels = np.column_stack([labels, np.full((3, 2), -1)])  # two blocks take no part
    fold_of = rng.integers(5, size=30)  # the last of which is never tested
    folds = [
        Fold((fold_of != fold) * (rng.random(30) < 0.9) * 1.0, (fold_of == fold) * 1.0) for fold in range(4)
    ]
    means = centred(rng.normal(size=(30, 6)), np.isin(blocks, trained) + 2 * np.isin(blocks, tested))
    members = np.array([[0, 1, 2], [5, 3, 1]])
    roots = rng.normal(size=(2, 3, 3))
    precisions = roots @ roots.mT

    expected = np.zeros((2, 3))
    within = np.zeros((2, 3))
    for sphere, labelling, fold, i, j in product(range(2), range(3), folds, tested, blocks):
        own = labels[labelling]
        if fold.test[i] and own[i] == own[j]:
            n = np.sqrt(np.sum(own[trained] == own[i]) * np.sum(own[tested] == own[i]))
            one, other = means[[i, j]][:, members[sphere]]
            term = one @ precisions[sphere] @ other / n
            expected[sphere, labelling] += term * fold.train[j] * (j in trained)
            within[sphere, labelling] += term * fold.test[j] * (j in tested)
    spheres = Whitened(means.T.astype("f4"), members, precisions.astype("f4"))
    statistic = Statistic(labels, trained, tested, folds, size)
    assert statistic(spheres) == pytest.approx(expected, abs=1e-3)
    divisor = np.sqrt(within) if is_transfer else within
    assert statistic.studentised(spheres) == pytest.approx(expected / divisor, abs=1e-3)


@pytest.mark.parametrize(
    ("n_classes", "repeats", "shrinkage"), [(2, 1, 0.5), (2, 9, 0.2), (4, 1, 1), (3, 6, 0.5)]
)
def test_p_and_distance_equal_plain_loops(estimates, shuffled_runs, sphere_of, n_classes, repeats, shrinkage):
    rng = np.random.default_rng(1)
    codes, runs = shuffled_runs(rng, n_classes, 7, repeats)
    values = rng.normal(size=(len(codes), 4, 2, 2)) + rng.normal(size=(len(codes), 1, 1, 1))
    values += rng.normal(size=(n_classes, 4, 2, 2))[codes] * 0.4 / np.sqrt(repeats)
    scans = estimates(values, codes, runs)
    maps = ido.fmri.searchlight(scans, radius=3, shrinkage=shrinkage, permutations=99).arrays
    labellings = block_labellings(codes, runs, 99, seed=0)

    statistics = np.zeros((16, len(labellings.labels)))
    for centre in range(16):
        x = centred(sphere_of(scans, centre, 3).features.astype(float), runs)
        target = shrinkage * x.var(axis=0).mean() * np.eye(x.shape[1])
        products = x @ np.linalg.solve((1 - shrinkage) * x.T @ x / len(x) + target, x.T)
        for index, labels in enumerate(labellings.labels):
            counts = (labels[:, None] == labels) & (runs[:, None] != runs)
            statistics[centre, index] = products[counts].sum() / (len(x) / n_classes)

        distances = []
        for run, (first, second) in product(range(7), combinations(range(n_classes), 2)):
            residuals = centred(x[runs != run], codes[runs != run])
            noise = (1 - shrinkage) * residuals.T @ residuals / len(residuals) + target
            test, train = (
                x[rows & (codes == second)].mean(axis=0) - x[rows & (codes == first)].mean(axis=0)
                for rows in (runs == run, runs != run)
            )
            distances.append(test @ np.linalg.solve(noise, train) / x.shape[1])
        assert maps["distance"][0, centre] == pytest.approx(np.mean(distances))

    z = (statistics - statistics.mean(axis=1, keepdims=True)) / statistics.std(axis=1, keepdims=True)
    largest = z.max(axis=0)[[0, *labellings.drawn]]
    expected = np.mean(largest >= z[:, :1] - 1e-9, axis=1)
    assert len(set(expected)) > 3
    assert maps["p_corrected"][0] == pytest.approx(expected)


def test_a_statistic_that_no_labelling_changes_is_not_significant():
    values = np.array([[3, 3 + 2e-7, 3], [0, 0, 0], [1, 2, 3]], dtype=np.float32)
    assert standardised(values) == pytest.approx(np.array([[0, 0, 0], [0, 0, 0], [-1, 0, 1]]) * np.sqrt(1.5))


def test_blocks_of_unequal_length_get_equal_noise():
    rng = np.random.default_rng(0)
    codes = np.tile(np.repeat([0, 1, 2], [1, 3, 12]), 4)
    runs = np.arange(64) // 16
    block = runs * 3 + codes
    values = rng.normal(size=(64, 4000)) + 0.3 * rng.normal(size=(12, 4000))[block]
    trials = ido.Trials(values, state=codes, groups=runs, table={"block": block})
    selected = select(trials, Selection([], [], block="block"), seed=0)
    [contrast] = selected.layout.contrasts(0, selected.classes, ["all"])
    means = np.column_stack([values[block == each].mean(axis=0) for each in range(12)])
    Centring(selected.patterns, selected.layout, contrast).apply(means)
    covariance = np.cov(means[:, :3].T)
    assert covariance / covariance.trace() == pytest.approx((np.eye(3) - 1 / 3) / 2, abs=0.02)


@pytest.mark.parametrize(("memory", "is_transfer"), [(0, False), (0.6, False), (0.6, True)])
def test_drift_widens_the_null_by_bartletts_factor(memory, is_transfer):
    rng = np.random.default_rng(0)
    codes = np.cumsum(rng.random(8000) < 0.2) % 2  # autocorrelated by 0.6 per trial
    values = lfilter([1], [1, -memory], rng.normal(size=(8000, 3)), axis=0)
    trials = ido.Trials(values, state=codes, groups=np.arange(8000) // 2000, table={"row": range(8000)})
    layout = select(trials, Selection([], [], block="row"), seed=0).layout
    drift = Drift(layout, layout.contrasts(0, [0, 1], ["all"])[0], is_transfer=is_transfer)
    factor = (1 + 0.6 * memory) / (1 - 0.6 * memory)
    found = drift.widening(Whitened(values.T.astype("f4"), np.array([[0, 1, 2]]), None))
    assert found == pytest.approx(factor ** (0.5 if is_transfer else 1), rel=0.06)
