"""The fast paths against plain refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import idealobserver as ido
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.families import in_families
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.layout import CONTRAST_KINDS, Fold, Layout
from idealobserver.fmri.patterns import Patterns


def regressed(X, conditions, cells, weights):
    """The conditions' means and the residuals of pattern = cell + condition, by weighted least squares."""
    design = np.hstack([np.eye(conditions.max() + 1)[conditions], np.eye(cells.max() + 1)[cells]])
    root = np.sqrt(weights)[:, None]
    coefficients = np.linalg.lstsq(design * root, X * root)[0]
    means = coefficients[: conditions.max() + 1]
    means = means - np.average(means[conditions], axis=0, weights=weights) + np.average(X, 0, weights)
    return means, X - design @ coefficients


def plain_scores(X, conditions, cells, weights, shrinkage, target):
    """LDA with a voxel-by-voxel covariance, written out."""
    means, residuals = regressed(X, conditions, cells, weights)
    noise = (1 - shrinkage) * (residuals.T * weights @ residuals / weights.sum()) + shrinkage * np.diag(
        target
    )
    axes = np.linalg.solve(noise, means.T).T
    return np.array([(X - mean / 2) @ axis for mean, axis in zip(means, axes, strict=True)])


def plain_balanced_accuracy(contrast, conditions, scores):
    """`conditions` and `scores` are of the tested trials."""
    codes = [code for members in contrast.conditions for code in members]
    own = np.isin(conditions, codes)
    truth, scores = conditions[own], scores[codes][:, own]
    if contrast.against_others:
        truth = truth == codes[0]
        predicted = scores[0] > logsumexp(scores[1:], axis=0) - np.log(len(codes) - 1)
    else:
        predicted = np.array(codes)[scores.argmax(axis=0)]
    return np.mean([np.mean(predicted[truth == label] == label) for label in np.unique(truth)])


@given(
    st.integers(0, 10**6),
    st.sampled_from([3, 130]),
    st.sampled_from(["blocks", "classes", "identity"]),
    st.sampled_from([0.1, 0.5, 1.0]),
    st.booleans(),
)
def test_every_labelling_equals_a_plain_refit(seed, n_voxels, target, shrinkage, centred):
    """With uneven classes, resampled runs, and a fourth condition that only lends its noise."""
    rng = np.random.default_rng(seed)
    run = np.arange(40) // 8
    condition = np.hstack([np.tile(np.arange(4), (5, 1)), rng.integers(4, size=(5, 4))]).ravel()
    block_of = np.repeat(np.arange(40), 3 if centred else rng.integers(2, 5, 40))
    layout = Layout(block_of, condition, run, 0 * run, run, list("abcd"), [None], centred)
    cells = layout.centring[block_of]
    X = (
        rng.normal(size=(len(cells), n_voxels)) * rng.uniform(0.5, 3, n_voxels)
        + condition[block_of, None] / 4
    )
    X -= np.array([X[cells == cell].mean(axis=0) for cell in range(cells.max() + 1)])[cells]
    fold = Fold(np.array([1.0, 0, 2, 1, 3])[run], (run == 1) * 1.0)
    weights, tested = fold.train[block_of], run[block_of] == 1
    within_blocks = sum(X[block_of == b].var(axis=0) * (block_of == b).sum() for b in range(40)) / (
        len(X) - 40
    )
    variances = {
        "blocks": within_blocks,
        "classes": np.average(regressed(X, condition[block_of], cells, weights)[1] ** 2, 0, weights),
        "identity": np.full(n_voxels, X.var(axis=0).mean()),
    }[target]

    patterns = Patterns(X + 5, np.arange(len(X)), np.arange(n_voxels), cells)
    decoder = Decoder.of(Model("shrinkage", shrinkage, target, 40, True), patterns, layout)
    families = in_families(layout, layout.contrasts(0, [0, 1, 2], CONTRAST_KINDS), 19, seed)
    outcomes = decoder.test(fold, families, [family.class_sizes(layout, [fold]) for family in families])
    for family, outcome in zip(families, outcomes, strict=True):
        for contrast, blocks, test, gains in zip(family.contrasts, family.blocks, *outcome, strict=True):
            for number, labels in enumerate(family.labellings.labels[:3]):
                relabelled = condition.copy()
                relabelled[blocks] = np.unique(condition[blocks])[labels]
                scores = plain_scores(X, relabelled[block_of], cells, weights, shrinkage, variances)
                expected = plain_balanced_accuracy(contrast, relabelled[block_of][tested], scores[:, tested])
                assert gains[number] == pytest.approx(expected)
                if number == 0 and contrast.is_pair:
                    (first,), (second,) = contrast.conditions
                    log_odds = (scores[second] - scores[first])[test.rows]
                    assert test.scores[0] == pytest.approx(log_odds, rel=1e-5, abs=1e-5)


def centred(trials):
    means = np.array(
        [trials.features[trials.groups == run].mean(axis=0) for run in range(trials.groups.max() + 1)]
    )
    return trials.features - means[trials.groups]


@pytest.mark.parametrize("n_voxels", [20, 300])
def test_plain_pca_equals_scikit_learn(experiment, n_voxels):
    trials = experiment(n_voxels=n_voxels, signal=0.25)
    table = ido.fmri.decode(trials, model="pca", components=8, robust=False, permutations=0).tables[
        "accuracy"
    ]
    for contrast, rows in (("all", trials.state != ""), ("a vs c", trials.state != "b")):
        pipeline, y = (
            make_pipeline(PCA(8, svd_solver="full"), LinearDiscriminantAnalysis()),
            trials.state[rows],
        )
        splits = LeaveOneGroupOut().split(y, y, trials.groups[rows])
        expected = np.mean(cross_val_predict(pipeline, centred(trials)[rows], y, cv=list(splits)) == y)
        assert table.set_index("contrast").loc[contrast, "accuracy"] == pytest.approx(expected)


def test_the_bootstrap_equals_the_general_one(experiment):
    trials = experiment(n_classes=2, n_voxels=100, signal=0.2)
    ours = ido.fmri.decode(
        trials, shrink_to="classes", evaluate="632plus", n_resamples=30, permutations=0, seed=3
    )
    general = ido.bootstrap_632plus(
        ido.ShrinkageLDA(), centred(trials), trials.state, groups=trials.groups, n_resamples=30, seed=3
    )
    assert ours.tables["accuracy"]["accuracy"].item() == pytest.approx(general.accuracy)


@pytest.mark.parametrize("n_voxels", [20, 300])
def test_maps_are_the_estimators_weights_and_the_covariance_with_its_scores(experiment, n_voxels):
    trials = experiment(n_classes=2, n_voxels=n_voxels)
    arrays, X = ido.fmri.decode(trials, shrinkage=0.5, permutations=0).arrays, centred(trials)
    weights = -ido.ShrinkageLDA().fit(X, trials.state, blocks=trials.table["block"]).coef_[0]
    assert arrays["weights"][0] == pytest.approx(weights, rel=1e-3, abs=1e-4)
    assert arrays["patterns"][0] == pytest.approx(
        X.T @ (X @ weights) / len(X) / (X @ weights).std(), abs=1e-4
    )
    assert (X[trials.state == "a"] @ arrays["weights"][0]).mean() > 0
