from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import idealobserver as ido

NAMES = ["01", "1", "None", "cat", "dog", "eel"]


def written(content, name="model.csv"):
    Path(name).write_bytes(content)
    return name


@pytest.fixture
def study(estimates, shuffled_runs):
    """One end of the grid has the model's geometry, and the other a stronger one of its own."""
    rng = np.random.default_rng(3)
    codes, runs = shuffled_runs(rng, 6, 8)
    ours, other = rng.normal(size=(2, 6, 2))
    values = rng.normal(size=(48, 9, 3, 3))
    values[:, :3] += (ours @ rng.normal(size=(2, 27)))[codes].reshape(-1, 3, 3, 3)
    values[:, 6:] += 2 * (other @ rng.normal(size=(2, 27)))[codes].reshape(-1, 3, 3, 3)
    model = pd.DataFrame(squareform(pdist(ours, "sqeuclidean")), NAMES, NAMES)
    return estimates(values, np.array(NAMES)[codes], runs), model


def test_correlation_and_p_equal_an_enumeration_of_decodes_distances(study, sphere_of):
    scans, model = study
    corner = sphere_of(scans, 0, 4.3)
    table = ido.fmri.decode(corner, shrinkage=0.5, shrink_to="identity", permutations=0).tables["distances"]
    every = []
    for names in permutations(NAMES):
        renamed = model.set_axis(names).set_axis(names, axis=1).stack()
        predicted = renamed[list(zip(table["label_1"], table["label_2"], strict=True))]
        every.append(np.corrcoef(predicted, table["distance"])[0, 1])
    maps = ido.fmri.searchlight(corner, radius=20, model_rdm=model).arrays
    assert maps["model_correlation"] == pytest.approx(every[0])
    assert maps["model_p_corrected"] == pytest.approx(np.mean(np.array(every) >= every[0]))


@pytest.mark.parametrize(
    "form", [{}, {"index_label": "class"}, {"index_label": False}, {"sep": ";", "decimal": ","}]
)
def test_a_file_is_matched_by_name_and_finds_only_its_region(study, form):
    scans, model = study
    model.iloc[::-1, [2, 0, 1, 5, 4, 3]].to_csv("model.csv", **form)
    result = ido.fmri.searchlight(scans, model_rdm="model.csv")
    expected = ido.fmri.searchlight(scans, model_rdm=model, permutations=0).arrays["model_correlation"]
    assert result.arrays["model_correlation"] == pytest.approx(expected)
    p = result.arrays["model_p_corrected"].reshape(3, 3, 9)
    assert p[..., :3].min() <= 0.05 < p[..., 5:].min()
    assert result.tables["model_peaks"]["x_mm"][0] <= 12
    assert "distances like the model's" in result.summary


def test_the_report_and_a_saved_result_hold_the_model(study):
    scans, model = study
    page = ido.save_report(ido.fmri.searchlight(scans, model_rdm=model), "out")
    assert "renamings of the classes" in page.read_text("utf-8")
    assert (
        pd.DataFrame(dict(ido.load("out").settings["model_rdm"])).loc["cat", "dog"] == model.loc["cat", "dog"]
    )
    assert all(page.with_name(name).exists() for name in ("model.svg", "model_p_corrected.nii.gz"))


def test_a_model_with_many_symmetries_warns_of_its_least_p(study):
    scans, _ = study
    halves = pd.DataFrame(squareform(pdist(np.arange(6)[:, None] // 3)), NAMES, NAMES)
    with pytest.warns(ido.IdealObserverWarning, match="cannot go below 0.1. More classes"):
        assert ido.fmri.searchlight(scans, model_rdm=halves).arrays["model_p_corrected"].min() >= 0.1


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda model: model.rename(index={"cat": "cow"}, columns={"cat": "cow"}), {}, "the classes are"),
        (lambda model: model.iloc[1:, 1:], {}, "the classes are"),
        (lambda model: model.rename(index={"cat": "cow"}), {}, "and its columns"),
        (lambda model: model.rename(index={"cat": "dog"}, columns={"cat": "dog"}), {}, "and its columns"),
        (lambda model: model.iloc[:, 1:], {}, "6 rows and 5 columns"),
        (lambda model: model + np.tri(6), {}, "not symmetric"),
        (lambda model: model.where(np.tri(6) > 0), {}, "no number for"),
        (lambda model: (model > 0) * 1.0, {}, "same dissimilarity"),
        (lambda model: model.iloc[2:, 2:], {"classes": NAMES[2:]}, "needs 5"),
        (lambda model: 1 - model / model.max(axis=None), {}, "as similarities are"),
        (lambda model: -model, {}, "as similarities are"),
        (lambda model: pd.DataFrame(), {}, "0 rows and 0 columns"),
        (lambda model: written(b""), {}, "Save the model as a CSV"),
        (lambda model: written(b"PK\3\4\0\0\0", "model.xlsx"), {}, "Save the model as a CSV"),
        (lambda model: written(f"{model.to_csv()}fox,1\n".encode()), {}, "7 rows and 6 columns"),
        (lambda model: model.to_numpy(), {}, "needs its labels"),
        (lambda model: "absent.csv", {}, "Could not open"),
    ],
)
def test_a_bad_model_gets_one_error(study, change, options, cause):
    scans, model = study
    with pytest.raises(ido.InputError, match=cause):
        ido.fmri.searchlight(scans, model_rdm=change(model), **options)
