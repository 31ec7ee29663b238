import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

import idealobserver as ido


@given(st.integers(0, 10**6), st.sampled_from([5, 60]), st.sampled_from([2, 4]))
def test_distances_are_crossnobis_with_the_training_runs_covariance(seed, n_voxels, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5, n_classes, n_voxels)) + rng.normal(size=(n_classes, n_voxels))
    X -= X.mean(axis=1, keepdims=True)
    expected = np.zeros((n_classes, n_classes))
    for run in range(5):
        training = np.delete(X, run, axis=0)
        residuals = (training - training.mean(axis=0)).reshape(-1, n_voxels)
        noise = residuals.T @ residuals / len(residuals)
        products = X[run] @ np.linalg.solve((noise + np.diag(np.diag(noise))) / 2, training.mean(axis=0).T)
        expected += (
            (np.add.outer(np.diag(products), np.diag(products)) - products - products.T) / 5 / n_voxels
        )
    runs, labels = np.divmod(np.arange(5 * n_classes), n_classes)
    trials = ido.Trials(X.reshape(-1, n_voxels), state=labels, groups=runs)
    found = ido.fmri.decode(trials, contrasts="pairs", permutations=0).tables["distances"]
    assert squareform(found["distance"]) == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_classes_that_never_share_a_run_have_no_distance():
    runs = np.arange(80) // 10
    trials = ido.Trials(np.random.default_rng(0).normal(size=(80, 10)), state=runs % 2, groups=runs)
    row = ido.fmri.decode(trials, permutations=0).tables["distances"].iloc[0]
    assert np.isnan(row["distance"])
    assert row["status"].startswith("never in one run")


@pytest.mark.parametrize("options", [{}, {"contrasts": "pairs"}, {"model": "pca", "components": 5}])
def test_evidence_is_in_the_inputs_order_and_gives_the_accuracy(experiment, options):
    trials = experiment(signal=0.3).take(np.random.default_rng(0).permutation(72))
    tables = ido.fmri.decode(trials, block="block", permutations=0, **options).tables
    evidence = tables["evidence"]
    assert (evidence["trial"].tolist(), evidence["label"].tolist()) == (
        list(range(72)),
        trials.state.tolist(),
    )
    assert (evidence.filter(like="evidence_").idxmax(axis=1).str[-1] == evidence["predicted"]).all()
    whole = ido.fmri.decode(trials, block="block", permutations=0, **options | {"contrasts": "all"})
    assert np.mean(evidence["predicted"] == evidence["label"]) == whole.tables["accuracy"]["accuracy"].item()


def test_a_trials_number_is_its_row_in_the_whole_table(experiment):
    one = experiment(n_classes=2)
    table = {"subject": np.repeat(["x", "y"], 48)}
    both = ido.Trials(
        np.tile(one.features, (2, 1)), state=np.tile(one.state, 2), groups=np.tile(one.groups, 2), table=table
    )
    with pytest.warns(ido.IdealObserverWarning, match="2 subjects"):
        tables = ido.fmri.decode(both.drop(np.arange(96) == 50, "blink"), by="subject", permutations=0).tables
    assert tables["evidence"]["trial"].tolist() == [row for row in range(96) if row != 50]
    assert tables["group_distances"]["distance"].item() == pytest.approx(
        tables["distances"]["distance"].mean()
    )
