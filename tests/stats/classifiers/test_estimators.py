import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import idealobserver as ido


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([ido.ShrinkageLDA(), ido.RobustPCA(), ido.RobustPCA(n_components=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_without_shrinkage_it_is_plain_lda():
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 5)) + np.eye(5)[y]
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    assert ido.ShrinkageLDA(1e-9).fit(X, y).predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize("n_voxels", [60, 1500])
@pytest.mark.parametrize("kind", ["random", "one pattern", "a few voxels"])
def test_robust_pca_keeps_the_subspace_and_the_accuracy_despite_spikes(kind, n_voxels):
    rng, y = np.random.default_rng(0), np.arange(2300) % 2
    axes = np.linalg.qr(rng.normal(size=(n_voxels, 5)))[0]
    X = (
        rng.normal(size=(2300, 5)) + np.outer(y, [1.5, 1, 1, 0, 0])
    ) * n_voxels**0.5 / 2 @ axes.T + rng.normal(size=(2300, n_voxels))
    clean, spiked = X[:300], X[:300].copy()
    spikes = {
        "random": rng.normal(size=(30, n_voxels)) * 12,
        "one pattern": rng.normal(size=n_voxels) * 3,
        "a few voxels": (rng.random((30, n_voxels)) < 0.05) * 60,
    }
    spiked[rng.choice(300, 30, replace=False)] += spikes[kind]

    def angle(pca):
        return np.degrees(
            subspace_angles(pca.components_.T, PCA(5, svd_solver="full").fit(clean).components_.T).max()
        )

    def accuracy(features):
        pca = ido.RobustPCA(5).fit(features)
        lda = ido.ShrinkageLDA(0.01).fit(pca.transform(features), y[:300], sample_weight=pca.weights_)
        return lda.score(pca.transform(X[300:]), y[300:])

    assert angle(ido.RobustPCA(5).fit(spiked)) < 10
    assert angle(PCA(5, svd_solver="full").fit(spiked)) > 60
    assert accuracy(spiked) > accuracy(clean) - 0.02 > 0.8


def test_on_clean_trials_robust_pca_is_nearly_plain():
    X = np.random.default_rng(0).normal(size=(400, 30)) * np.r_[9, 5, 3, np.ones(27)]
    robust, plain = ido.RobustPCA(3).fit(X), PCA(3).fit(X)
    assert robust.weights_.mean() > 0.99
    assert robust.inverse_transform(robust.transform(X)) == pytest.approx(
        plain.inverse_transform(plain.transform(X)), abs=0.3
    )


def test_632plus_is_not_fooled_by_a_perfect_fit_or_by_near_copies():
    rng, runs = np.random.default_rng(0), np.arange(600) // 10
    X, y = rng.normal(size=(60, 5))[runs] + 0.1 * rng.normal(size=(600, 5)), runs % 2
    by_run = ido.bootstrap_632plus(KNeighborsClassifier(1), X, y, groups=runs, n_resamples=40)
    assert by_run.apparent == 1
    assert (
        by_run.accuracy
        < 0.68
        < 0.95
        < ido.bootstrap_632plus(KNeighborsClassifier(1), X, y, n_resamples=40).accuracy
    )
    again = [
        ido.bootstrap_632plus(ExtraTreesClassifier(3), X, y, groups=runs, n_resamples=5, jobs=jobs)
        for jobs in (1, 2)
    ]
    assert again[0] == again[1]
