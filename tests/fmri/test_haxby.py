"""Reference figures on public scans, and public files in other formats."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from sklearn.base import BaseEstimator

import idealobserver as ido
from idealobserver.fmri.reading.events import block_labels
from idealobserver.fmri.reading.tables import read_confounds, read_events
from idealobserver.io.media.images import Series

PLAIN_PCA = {"model": "pca", "components": 40, "robust": False, "permutations": 0}


@pytest.fixture(scope="module")
def haxby(data):
    folder = data / "haxby2001"
    return ido.fmri.read_scans(
        folder / "bold.nii.gz", labels=folder / "attributes_literal.txt", mask=folder / "mask.nii.gz"
    )


class TextbookLDA(BaseEstimator):
    """The reference's classifier. Its covariance is over n − 2; recent scikit-learn divides by n."""

    def fit(self, X, y):
        X = np.asarray(X)
        means = np.array([X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)])
        self.weights_ = np.linalg.solve(np.cov((X - means[y]).T, ddof=2), means[1] - means[0])
        self.threshold_ = self.weights_ @ means.mean(axis=0) - np.log(y.mean() / (1 - y.mean()))
        return self

    def predict(self, X):
        return (np.asarray(X) @ self.weights_ > self.threshold_) * 1


def percent(result):
    return 100 * result.tables["accuracy"].set_index("contrast")["accuracy"]


def test_the_default_model(haxby):
    result = ido.fmri.decode(haxby)
    assert percent(result)[:28].mean() >= 93.8
    assert percent(result)["all"] >= 75
    assert (result.tables["accuracy"]["p_corrected"] < 0.05).all()


def test_the_unweighted_model(haxby):
    table = ido.fmri.decode(haxby, shrinkage=0.5, permutations=0).tables["accuracy"]
    found = 100 * table["balanced_accuracy"]
    assert [found[:28].mean(), found[28:36].mean(), found[36]] == pytest.approx([92.6, 87.4, 73.0], abs=0.3)


def test_plain_pca(haxby):
    found = percent(ido.fmri.decode(haxby, contrasts=["pairs", "all"], **PLAIN_PCA))
    assert found[["face vs house", "chair vs face", "chair vs house"]].tolist() == pytest.approx(
        [99.07, 89.81, 93.52], abs=0.01
    )
    assert [found[:28].mean(), found["all"]] == pytest.approx([87.3, 55.7], abs=0.05)


def test_transfer_and_subspace_removal(haxby):
    tables = ido.fmri.decode(
        haxby,
        classes=["face", "house", "chair", "scrambledpix"],
        contrasts="pairs",
        transfer=True,
        **PLAIN_PCA,
    ).tables
    found = (
        tables["transfer"]
        .query("train_contrast == 'face vs scrambledpix'")
        .set_index("test_contrast")["accuracy"]
    )
    assert [found[f"{name} vs scrambledpix"] for name in ("face", "house", "chair")] == pytest.approx(
        [0.931, 0.509, 0.657], abs=0.001
    )
    tables = ido.fmri.decode(haxby, classes=["face", "house", "chair"], overlap=True, **PLAIN_PCA).tables
    found = (
        tables["overlap"].query("method == 'refit'").set_index(["removed", "contrast"])["balanced_accuracy"]
    )
    pairs = ["face vs house", "chair vs face", "chair vs house"]
    assert found["face vs house"][pairs].tolist() == pytest.approx([0.866, 0.852, 0.819], abs=0.001)
    # The reference merged the others into one class, which turns the axis a little.
    assert found["chair vs others"][pairs].tolist() == pytest.approx([0.991, 0.843, 0.898], abs=0.02)


def test_events_of_single_images_become_blocks(haxby, data):
    images = sorted(data.glob("haxby2001/sub001/BOLD/*/bold_1slice.nii.gz"))
    mask = data / "haxby2001/mask.nii.gz"
    result = ido.fmri.decode(
        ido.fmri.read_scans(images, events=sorted(data.glob("bids_events/ds000105/*events.tsv")), mask=mask),
        permutations=0,
    )
    assert percent(result)["all"] >= 60
    assert "merged into 96 blocks" in result.summary
    shipped = ido.fmri.read_scans(
        images, events=[path.with_name("bold_events.tsv") for path in images], mask=mask, delay=0
    )
    assert (shipped.state == haxby.state).all()


@pytest.mark.parametrize(
    ("label", "draws", "expected"),
    [
        ("y", "volume", [0.935185, 0.900822, 0.913468, 0.912818]),
        ("y", "run", [0.935185, 0.829017, 0.868087, 0.861469]),
        ("ynull", "run", [0.606481, 0.355039, 0.447570, 0.408384]),
    ],
)
def test_632plus_on_fixed_draws(data, label, draws, expected):
    table, resamples = (
        pd.read_csv(data / "bootstrap632/scores.csv"),
        np.loadtxt(data / f"bootstrap632/draws_by_{draws}.txt", dtype=int),
    )
    found = ido.bootstrap_632plus(TextbookLDA(), table.filter(like="pc"), table[label], resamples=resamples)
    assert [found.apparent, found.out_of_bag, found.accuracy_632, found.accuracy] == pytest.approx(
        expected, abs=1e-6
    )


def test_fingers(data):
    saved = loadmat(data / "fingers/data_recipe_correlation.mat", simplify_cells=True)
    subjects = {
        index: ido.Trials(X, state=(condition - 1) % 5, groups=run, table={"hand": (condition - 1) // 5})
        for index, (X, condition, run) in enumerate(
            zip(saved["Data"], saved["condVec"], saved["partVec"], strict=True)
        )
    }
    tables = ido.fmri.decode(
        subjects, task="hand", contrasts="all", shrink_to="classes", permutations=0
    ).tables
    assert tables["group"]["balanced_accuracy"][0] == pytest.approx(0.904, abs=0.001)
    assert (tables["group_transfer"]["p_corrected"] < 0.01).all()
    assert tables["group_comparison"]["low"].item() > 0

    first = loadmat(data / "fingers/data_recipe_nonlinear.mat", simplify_cells=True)["I"][0]
    with pytest.raises(ido.InputError, match="168 trials"):
        ido.Trials(first["betaW"], state=first["tt"], groups=first["run"])
    trials = ido.Trials(first["betaW"][:160], state=first["tt"], groups=first["run"])
    assert (
        percent(
            ido.fmri.decode(trials, contrasts="all", model="pca", components="auto", permutations=0)
        ).item()
        > 50
    )


def test_fingers_straight_from_their_matlab_file(data):
    trials = ido.fmri.read_patterns(
        data / "fingers/data_recipe_correlation.mat",
        features="Data_*",
        label="condVec",
        run="partVec",
        where={"condVec": range(1, 6)},
    )
    found = ido.fmri.decode(trials, by="element", contrasts="all", permutations=0).tables["group"]
    assert found["balanced_accuracy"].item() == pytest.approx(0.929, abs=0.005)


def test_designs_are_recognised_in_public_events(data):
    found = {
        path.parent.name: block_labels(
            read_events([path], label="stim_type" if "117" in str(path.parent.name) else None, task=None)[0]
        )
        for path in data.glob("bids_events/*/*run-01_events.tsv")
        if path.parent.name not in ("ds002", "ds005")  # one label throughout
    }
    assert {name for name, blocked in found.items() if len(blocked) > 1} == {"ds000105", "ds107"}


def test_confounds_with_missing_first_rows(data):
    for path in data.glob("fmriprep_confounds/*.tsv"):
        assert read_confounds([path], [])[0].shape[1] == 8
        values = read_confounds([path], ["*derivative1", "framewise_displacement"])[0].to_numpy()
        assert len(values) == 30
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("name", "n_volumes", "tr"),
    [
        ("formats_nibabel/example4d+orig.HEAD", 3, 3),
        ("formats_nibabel/functional.nii", 20, 2),
        ("formats_nibabel/example4d.nii.gz", 2, 2000),
        ("formats_nibabel/anatomical.nii", 1, None),
        ("formats_nibabel/task.func.gii", 10, None),
        ("formats_cifti/Conte69.MyelinAndCorrThickness.32k_fs_LR.ptseries.nii", 2, 1),
    ],
)
def test_public_images_are_read_and_maps_written_in_their_space(data, name, n_volumes, tr):
    series = Series(data / name)
    volumes, image = np.concatenate(list(series.volumes())), series.space.image
    assert (len(volumes), series.repetition_time) == (n_volumes, tr)
    if series.space.affine is not None:
        assert volumes.T.ravel(order="F") == pytest.approx(image.get_fdata().ravel(order="F"))
    [(file, content)] = series.space.files("map", volumes[:1], np.arange(volumes.shape[1]), ["first"]).items()
    Path(file).write_bytes(content)
    assert Series(file).space.same_as(series.space)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("row_major.dconn.nii", "connectivity"), ("ascii.gii", "shape"), ("nifti1.hdr", "data file")],
)
def test_images_that_are_no_series_are_refused(data, name, cause):
    with pytest.raises(ido.InputError, match=cause):
        list(Series(data / "formats_nibabel" / name).volumes())
