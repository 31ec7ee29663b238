"""The fast paths against plain refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import idealobserver as ido
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.layout import CONTRAST_KINDS, Layout
from idealobserver.fmri.patterns import Coordinates, Patterns


def plain_scores(X, groups, weights, n_classes, shrinkage, target):
    """LDA with a voxel-by-voxel covariance, written out."""
    known = np.unique(groups[weights > 0])
    means = {code: np.average(X[groups == code], axis=0, weights=weights[groups == code]) for code in known}
    residuals = np.array([x - means.get(code, x) for x, code in zip(X, groups, strict=True)])
    noise = residuals.T * weights @ residuals / weights.sum()
    noise = (1 - shrinkage) * noise + shrinkage * np.diag(np.diag(noise) if target is None else target)
    scores = np.array([(X - means[k] / 2) @ np.linalg.solve(noise, means[k]) for k in range(n_classes)])
    return scores[1:] - scores[0]


@given(
    st.integers(0, 10**6),
    st.sampled_from([8, 150]),
    st.sampled_from(["blocks", "classes", "identity"]),
    st.sampled_from([0.1, 0.5, 1.0]),
)
def test_every_labelling_equals_a_plain_refit(seed, n_voxels, target, shrinkage):
    """With blocks of unequal size, resampled runs, and a fourth condition that only lends its noise."""
    rng = np.random.default_rng(seed)
    block_of = np.repeat(np.arange(20), rng.integers(2, 5, 20))
    layout = Layout(
        block_of, np.arange(20) % 4, np.arange(20) // 4, np.zeros(20, dtype=int), list("abcd"), [None]
    )
    X = rng.normal(size=(len(block_of), n_voxels)) * rng.uniform(0.5, 3, n_voxels) + block_of[:, None] % 4 + 5
    coordinates = Coordinates(
        Patterns(X, np.arange(len(X)), np.arange(n_voxels), 0 * block_of), target, block_of
    )
    weights = np.repeat([1.0, 0, 2, 1, 3], 4)
    trained = Model("shrinkage", shrinkage, target, 40, True).train(
        coordinates.points, layout, weights, target
    )
    within = sum(X[block_of == block].var(axis=0) * (block_of == block).sum() for block in range(20)) / (
        len(X) - 20
    )
    variances = {"blocks": within, "classes": None, "identity": np.full(n_voxels, X.var(axis=0).mean())}[
        target
    ]

    for contrast in layout.contrasts(0, [0, 1, 2], CONTRAST_KINDS):
        labellings = np.array([contrast.labels, rng.permuted(contrast.labels.reshape(5, -1), axis=1).ravel()])
        [rules] = trained.rules(contrast, labellings)
        for labels, scores in zip(labellings, rules.scores(coordinates.points), strict=True):
            groups = layout.condition + 10
            groups[contrast.blocks] = labels
            expected = plain_scores(
                X, groups[block_of], weights[block_of], len(contrast.classes), shrinkage, variances
            )
            assert (scores if len(scores) == 1 else scores[1:] - scores[0]) == pytest.approx(
                expected, rel=1e-5, abs=1e-5
            )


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
    arrays, X = ido.fmri.decode(trials, permutations=0).arrays, centred(trials)
    weights = -ido.ShrinkageLDA().fit(X, trials.state, blocks=trials.table["block"]).coef_[0]
    assert arrays["weights"][0] == pytest.approx(weights, rel=1e-3, abs=1e-4)
    assert arrays["patterns"][0] == pytest.approx(
        X.T @ (X @ weights) / len(X) / (X @ weights).std(), abs=1e-4
    )
    assert (X[trials.state == "a"] @ arrays["weights"][0]).mean() > 0
