from copy import copy
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nilearn.maskers.nifti_spheres_masker import apply_mask_and_get_affinity

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.fmri.searchlights.spheres import Spheres


def read(image, labels, **options):
    return ido.fmri.read_scans(image, labels=labels, **options)


def sphere_of(scans, centre, radius):
    """The same scans, with just one sphere's voxels, found by brute force."""
    places = (
        np.column_stack(np.unravel_index(scans.voxels, scans.space.shape, order="F"))
        @ scans.space.affine[:3, :3].T
    )
    inside, own = np.linalg.norm(places - places[centre], axis=1) <= radius + 1e-9, copy(scans)
    own.features, own.voxels, own.names = (
        scans.features[:, inside],
        scans.voxels[inside],
        tuple(np.array(scans.names)[inside]),
    )
    return own


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@given(
    st.integers(0, 10**6),
    st.sampled_from([3.0, 4.5, 6.0, 7.6]),
    st.sampled_from([(3, 3, 3), (2, 2.5, 4), (-3.1, 3.75, 3.75)]),
)
def test_spheres_equal_nilearns(seed, radius, sizes):
    rng, affine = np.random.default_rng(seed), np.diag([*sizes, 1.0])
    if seed % 2:  # an oblique grid
        affine[:3, :3] = np.linalg.qr(rng.normal(size=(3, 3)))[0] @ affine[:3, :3] * 1.01
    mask = rng.random((6, 5, 4)) < 0.7
    cells = np.argwhere(mask)
    theirs = apply_mask_and_get_affinity(
        cells @ affine[:3, :3].T, None, radius, True, nib.Nifti1Image(mask.astype(np.uint8), affine)
    )[1]
    spheres = Spheres(np.ravel_multi_index(cells.T, mask.shape, order="F"), mask.shape, affine, radius)
    for chunk in spheres.chunks(20):
        needed, members = spheres.members(chunk)
        for centre, row in zip(chunk, members, strict=True):
            assert sorted(needed[row[row < len(needed)]]) == sorted(theirs.rows[centre])


@pytest.mark.parametrize("shrinkage", [0.3, 1])
@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({}, {}),
        ({"lengths": (2, 3, 6), "sizes": (2, 3, 5)}, {}),
        ({"n_classes": 4, "lengths": (2, 5)}, {}),
        ({"n_classes": 4}, {"classes": [0, 2]}),
        ({"n_classes": 4}, {"classes": [0, 2, 3]}),
        ({"n_classes": 3, "lengths": (1,), "n_runs": 10}, {"shrink_to": "identity"}),
        ({"lengths": (1,), "n_runs": 10}, {"shrink_to": "total"}),
    ],
)
def test_each_sphere_equals_decode_and_so_do_its_permutations(volumes, design, options, shrinkage):
    scans, options = read(*volumes(signal=0.4, **design)), options | {"shrinkage": shrinkage}
    maps = ido.fmri.searchlight(scans, radius=5, permutations=0, **options).arrays
    for centre in (0, 37, 99):
        row = (
            ido.fmri.decode(sphere_of(scans, centre, 5), contrasts="all", permutations=0, **options)
            .tables["accuracy"]
            .iloc[0]
        )
        assert maps["accuracy"][0, centre] == pytest.approx(row["balanced_accuracy"])
        assert maps["information"][0, centre] == pytest.approx(row["information_nats"], abs=0.04)
    # Where every sphere holds the same voxels, the corrected p is one sphere's own.
    corner = sphere_of(scans, 0, 5)
    expected = (
        ido.fmri.decode(corner, contrasts="all", permutations=199, **options).tables["accuracy"]["p"].item()
    )
    assert ido.fmri.searchlight(corner, radius=10, permutations=199, **options).arrays[
        "p_corrected"
    ] == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_single_run_and_a_class_missing_from_runs_equal_decode(volumes, n_classes):
    image, labels = volumes(n_classes=n_classes, n_runs=9, signal=0.3)
    patchy = labels.assign(label=labels["label"].mask((labels["label"] == 1) & (labels["run"] > 1), "rest"))
    for table, permutations in ((labels.assign(run=0), 99), (patchy, 0)):
        corner = sphere_of(read(image, table), 0, 5)
        row = (
            ido.fmri.decode(corner, contrasts="all", shrinkage=0.5, permutations=permutations)
            .tables["accuracy"]
            .iloc[0]
        )
        maps = ido.fmri.searchlight(corner, radius=10, permutations=permutations).arrays
        assert maps["accuracy"] == pytest.approx(row["balanced_accuracy"])
        assert not permutations or maps["p_corrected"] == pytest.approx(row["p"])


def test_transfer_equals_decode(volumes):
    corner = sphere_of(read(*volumes(tasks=2, n_runs=8, signal=0.4), task="task"), 0, 5)
    expected = ido.fmri.decode(corner, shrinkage=0.5, permutations=199).tables["transfer"]
    result = ido.fmri.searchlight(corner, radius=10, permutations=199)
    assert result.tables["maps"][["train_task", "test_task"]].to_numpy().tolist() == [
        [0, 0],
        [0, 1],
        [1, 0],
        [1, 1],
    ]
    assert result.arrays["accuracy"][1:3, 0] == pytest.approx(expected["balanced_accuracy"])
    assert result.arrays["p_corrected"][1:3, 0] == pytest.approx(expected["p"])
    one = ido.fmri.searchlight(corner, radius=10, train_task=1, test_task=0, permutations=0)
    assert one.arrays["accuracy"] == pytest.approx(result.arrays["accuracy"][[2]])


def test_the_command_finds_a_planted_region(volumes, capsys):
    image, labels = volumes(shape=(9, 8, 7), n_runs=10, signal=2)
    image.to_filename("bold.nii.gz")
    labels.to_csv("labels.csv", index=False)
    main(["searchlight", "bold.nii.gz", "--labels", "labels.csv", "--radius", "4", "--out", "out"])
    accuracy, p = (nib.load(f"out/{name}.nii.gz") for name in ("accuracy", "p_corrected"))
    assert (accuracy.shape, accuracy.affine.tolist()) == ((9, 8, 7), image.affine.tolist())
    found = np.argwhere(p.get_fdata() <= 0.05)
    assert len(found) >= 5
    assert found.max() <= 2
    peak = pd.read_csv("out/peaks.csv").iloc[0]
    assert (peak["accuracy"], peak["n_cluster_voxels"]) == pytest.approx(
        (accuracy.get_fdata().max(), len(found))
    )
    assert f"{len(found)} of 504 spheres" in capsys.readouterr().out
    assert Path("out/significant.svg").exists()


def test_signal_outside_the_mask_is_not_seen(volumes):
    image, labels = volumes(n_runs=10, signal=5)
    mask = np.ones((5, 5, 4), dtype=np.uint8)
    mask[:2, :2, :2] = 0
    result = ido.fmri.searchlight(read(image, labels, mask=nib.Nifti1Image(mask, image.affine)))
    assert result.arrays["accuracy"].mean() == pytest.approx(0.5, abs=0.05)
    assert result.arrays["p_corrected"].min() > 0.05
    assert "0 of 92 spheres" in ido.report(result, "report.html").read_text("utf-8")


def test_corrected_p_holds_its_level(volumes):
    results = (
        ido.fmri.searchlight(read(*volumes(seed, n_runs=8, signal=0)), radius=3, permutations=99)
        for seed in range(60)
    )
    assert sum(result.arrays["p_corrected"].min() <= 0.05 for result in results) <= 6


def test_chunks_and_workers_change_nothing(volumes):
    scans = read(*volumes(shape=(14, 13, 12)))
    serial, parallel = (ido.fmri.searchlight(scans, radius=3, permutations=99, jobs=jobs) for jobs in (1, 2))
    assert serial.files == parallel.files
    row = ido.fmri.decode(sphere_of(scans, 1500, 3), shrinkage=0.5, permutations=0).tables["accuracy"].iloc[0]
    assert serial.arrays["accuracy"][0, 1500] == pytest.approx(row["accuracy"])


def test_subjects_in_one_space_give_a_group_map(volumes):
    subjects = {f"{seed:02}": read(*volumes(seed, signal=1.5)) for seed in range(9)}
    result = ido.fmri.searchlight(subjects, radius=3, permutations=0)
    arrays = result.arrays
    assert arrays["accuracy"] == pytest.approx(
        np.mean([arrays[f"sub-{name}_accuracy"] for name in subjects], axis=0)
    )
    p = nib.load(ido.save_report(result, "out").with_name("p_corrected.nii.gz")).get_fdata()
    assert (p[:2, :2, :2] <= 0.05).sum() >= 7
    assert (p[3:] > 0.05).all()
    assert result.summary.startswith("Over 9 subjects")
    with pytest.warns(ido.NotMeasurableWarning, match="one space"):
        apart = ido.fmri.searchlight(
            {"a": subjects["00"], "b": read(*volumes(sizes=(2, 2, 2)))}, permutations=0
        )
    assert "accuracy" not in apart.arrays


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"radius": 0}, "positive"),
        ({"radius": 40}, "limit is 1,000"),
        ({"shrink_to": "classes"}, "takes `blocks`"),
        ({"train_task": "x"}, "no task"),
    ],
)
def test_bad_options_are_named(volumes, options, cause):
    with pytest.raises(ido.InputError, match=cause):
        ido.fmri.searchlight(read(*volumes(shape=(8, 8, 8))), **options)


def test_a_table_has_no_spheres(experiment):
    with pytest.raises(ido.InputError, match="grid of voxels"):
        ido.fmri.searchlight(experiment())


@pytest.mark.parametrize(
    "options", [{"classes": ["face", "house"]}, {"classes": ["cat", "shoe"], "shrinkage": 1}, {}]
)
def test_haxbys_spheres_equal_decode(data, options):
    folder = data / "haxby2001"
    scans = read(folder / "bold.nii.gz", folder / "attributes_literal.txt", mask=folder / "mask.nii.gz")
    accuracy = ido.fmri.searchlight(scans, radius=8, permutations=0, **options).arrays["accuracy"][0]
    for centre in range(0, 530, 11):
        table = ido.fmri.decode(
            sphere_of(scans, centre, 8), contrasts="all", permutations=0, **{"shrinkage": 0.5} | options
        ).tables["accuracy"]
        assert accuracy[centre] == pytest.approx(table["accuracy"].item())


def test_the_radius_is_in_millimetres_whatever_the_headers_unit(volumes):
    image, labels = volumes(sizes=(300, 300, 300))
    image.header.set_xyzt_units("micron")
    assert (
        ido.fmri.searchlight(read(image, labels), radius=0.6, permutations=0).settings["sphere_voxels"] == 33
    )
