import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist, squareform

import idealobserver as ido
from idealobserver.fmri.searchlights.clusters import cluster_sums
from idealobserver.fmri.searchlights.spheres import Spheres

GEOMETRY = np.random.default_rng(0).normal(size=(6, 2))


@pytest.fixture
def subjects(estimates, shuffled_runs):
    def make(n_subjects=8, n_classes=6, signal=0.4):
        """The first two slices are informative, and one subject lacks them. Only three have the last."""
        rng = np.random.default_rng(0)
        found = {}
        for number in range(n_subjects):
            codes, runs = shuffled_runs(rng, n_classes, 6)
            values = rng.normal(size=(len(codes), 9, 3, 3))
            values[:, :2] += signal * (GEOMETRY @ rng.normal(size=(2, 18)))[codes].reshape(-1, 2, 3, 3)
            mask = np.ones((9, 3, 3))
            mask[:2] = number > 0
            mask[7] = number % 2
            mask[8] = number < 3
            found[number] = estimates(values, codes, runs, mask)
        return found

    return make


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_clusters_equal_scipys(seed, share):
    rng = np.random.default_rng(seed)
    mask = rng.random((5, 4, 3)) < 0.9
    voxels = np.flatnonzero(mask.ravel("F"))
    values = rng.random((2, 5, 4, 3))
    flat = values.reshape(2, -1, order="F")[:, voxels]
    found = cluster_sums(flat < share, flat, Spheres(voxels, mask.shape, np.eye(4), 0.5).neighbours())
    for own, sums in zip(values, found, strict=True):
        labels, _ = ndimage.label((own < share) & mask)
        expected = np.bincount(labels.ravel(), own.ravel())[labels] * (labels > 0)
        assert sums == pytest.approx(expected.ravel("F")[voxels])


def test_the_group_covers_what_half_of_the_subjects_have(subjects):
    model = pd.DataFrame(squareform(pdist(GEOMETRY, "sqeuclidean")))
    result = ido.fmri.searchlight(subjects(), radius=4.3, permutations=0, model_rdm=model)
    page = ido.save_report(result, "out")

    def image(name):
        return nib.load(page.with_name(f"{name}.nii.gz")).get_fdata()

    assert image("n_subjects")[:, 1, 1].tolist() == [7, 7, 8, 8, 8, 8, 8, 4, 0]
    for kind in ("accuracy", "distance", "model_correlation"):
        total = sum(image(f"sub-{number}_{kind}") for number in range(8))
        assert image(kind)[:8] == pytest.approx(total[:8] / image("n_subjects")[:8], abs=1e-6)
    for kind in ("p_corrected", "p_cluster", "model_p_corrected"):
        assert np.mean(image(kind)[:2] <= 0.05) > 0.7
        assert (image(kind)[4:] > 0.05).all()
        assert (image(kind)[8] == 1).all()
    assert result.summary.startswith("Over 8 subjects")
    assert "drew one labelling per subject" in page.read_text("utf-8")
    assert page.with_name("clusters.svg").exists()


def test_the_groups_p_does_not_depend_on_the_subjects_permutations_or_the_workers(subjects):
    group = subjects(3, signal=0.2)
    without = ido.fmri.searchlight(group, radius=3, permutations=0).arrays
    with_own = ido.fmri.searchlight(group, radius=3, permutations=19, jobs=2).arrays
    assert "sub-0_p_corrected" not in without
    for kind in ("p_corrected", "p_cluster"):
        assert with_own[kind] == pytest.approx(without[kind], abs=0.003)


def test_too_few_labellings_or_subjects_are_said(estimates):
    rng = np.random.default_rng(0)
    tiny = {name: estimates(rng.normal(size=(4, 2, 2, 2)), [0, 1, 0, 1], [0, 0, 1, 1]) for name in "ab"}
    with pytest.warns(ido.IdealObserverWarning, match="group's `p_corrected` cannot go below 0.[23]"):
        assert ido.fmri.searchlight(tiny, permutations=0).arrays["p_corrected"].min() > 0.2


def test_subjects_in_different_spaces_have_no_group_map(volumes):
    images = {"a": volumes(), "b": volumes(sizes=(2, 2, 2))}
    apart = {name: ido.fmri.read_scans(image, labels=labels) for name, (image, labels) in images.items()}
    with pytest.warns(ido.NotMeasurableWarning, match="one space"):
        assert "accuracy" not in ido.fmri.searchlight(apart, permutations=0).arrays


def test_decodes_group_patterns_cover_the_same_voxels(subjects):
    arrays = ido.fmri.decode(subjects(n_classes=2), permutations=0).arrays
    assert arrays["group_n_subjects"][0, :8].tolist() == [7, 7, 8, 8, 8, 8, 8, 4]
    scaled = []
    for number in range(1, 8):
        own = arrays[f"sub-{number}_patterns"][
            0, np.isin(arrays[f"sub-{number}_voxels"], arrays["group_voxels"])
        ]
        scaled.append(own[0] / np.sqrt(np.mean(own**2)))
    assert arrays["group_patterns"][0, 0] == pytest.approx(np.mean(scaled), rel=1e-4)
    assert np.isfinite(arrays["group_p_corrected"]).all()
