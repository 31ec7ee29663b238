import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.maskers.nifti_spheres_masker import apply_mask_and_get_affinity

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.fmri.searchlights.spheres import Spheres


def read(image, labels, **options):
    return ido.fmri.read_scans(image, labels=labels, **options)


def assert_equals_decode(maps, centre, sphere, **options):
    """The accuracy and the mean distance at one centre are those of its voxels. Gives decode's row."""
    tables = ido.fmri.decode(sphere, contrasts="all", permutations=0, **{"shrinkage": 0.5} | options).tables
    row = tables["accuracy"].iloc[0]
    assert maps["accuracy"][0, centre] == pytest.approx(row["balanced_accuracy"])
    if "distances" in tables:
        expected = tables["distances"]["distance"].mean()
        assert maps["distance"][0, centre] == pytest.approx(expected, nan_ok=True)
    return row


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
def test_each_sphere_equals_decode(volumes, sphere_of, design, options, shrinkage):
    scans, options = read(*volumes(signal=0.4, **design)), options | {"shrinkage": shrinkage}
    maps = ido.fmri.searchlight(scans, radius=5, permutations=0, **options).arrays
    for centre in (0, 37, 99):
        row = assert_equals_decode(maps, centre, sphere_of(scans, centre, 5), **options)
        assert maps["information"][0, centre] == pytest.approx(row["information_nats"], abs=0.04)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_single_run_and_a_class_missing_from_runs_equal_decode(volumes, sphere_of, n_classes):
    image, labels = volumes(n_classes=n_classes, n_runs=9, signal=0.3)
    patchy = labels.assign(label=labels["label"].mask((labels["label"] == 1) & (labels["run"] > 1), "rest"))
    for table in (labels.assign(run=0), patchy):
        scans = read(image, table)
        assert_equals_decode(
            ido.fmri.searchlight(scans, radius=5, permutations=0).arrays, 0, sphere_of(scans, 0, 5)
        )


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    n_classes=st.integers(2, 4),
    n_runs=st.sampled_from([1, 3, 5]),
    shrinkage=st.sampled_from([0.2, 1]),
    options=st.sampled_from([{}, {"within": "side"}, {"classes": [0, 1]}, {"train": {"early": True}}]),
)
def test_uneven_runs_of_estimates_equal_decode(
    estimates, sphere_of, seed, n_classes, n_runs, shrinkage, options
):
    rng = np.random.default_rng(seed)
    runs = np.arange(120) * n_runs // 120
    shares = rng.dirichlet(np.full(n_classes, 6), n_runs)
    codes = np.array([rng.choice(n_classes, p=shares[run]) for run in runs])
    values = rng.normal(size=(120, 3, 3, 2)) + rng.normal(size=(n_runs, 3, 3, 2))[runs]
    values += 0.4 * rng.normal(size=(n_classes, 3, 3, 2))[codes]
    scans = estimates(values, codes, runs, side=rng.integers(2, size=120), early=np.arange(120) < 72)
    options = options | {"shrinkage": shrinkage, "shrink_to": "total"}
    maps = ido.fmri.searchlight(scans, radius=3, permutations=19, **options).arrays
    assert_equals_decode(maps, 4, sphere_of(scans, 4, 3), **options)
    assert maps["p_corrected"].shape == (1, 18)
    assert ((maps["p_corrected"] >= 0.05) & (maps["p_corrected"] <= 1)).all()


def test_one_label_a_run_has_a_p_and_says_why_it_has_no_distance(estimates, sphere_of):
    rng = np.random.default_rng(0)
    runs = np.arange(48) // 4
    values = rng.normal(size=(48, 6, 3, 3))
    values[runs % 2 == 1, 0] += 2
    scans = estimates(values, runs % 2, runs)
    result = ido.fmri.searchlight(scans, radius=3)
    assert_equals_decode(result.arrays, 0, sphere_of(scans, 0, 3), shrink_to="identity")
    p = result.arrays["p_corrected"].reshape(3, 3, 6)
    assert p[..., 0].max() <= 0.05 < p[..., 2:].min()
    assert np.isnan(result.arrays["distance"]).all()
    assert "The map of distances is empty" in result.summary
    assert "crossnobis" not in ido.report(result, "report.html").read_text("utf-8")


def test_transfer_equals_decode(volumes, sphere_of):
    corner = sphere_of(read(*volumes(tasks=2, n_runs=8, signal=0.4), task="task"), 0, 5)
    expected = ido.fmri.decode(corner, shrinkage=0.5, permutations=0).tables["transfer"]
    result = ido.fmri.searchlight(corner, radius=10, permutations=199)
    tasks = result.tables["maps"][["train_task", "test_task"]]
    assert tasks.to_numpy().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert result.arrays["accuracy"][1:3, 0] == pytest.approx(expected["balanced_accuracy"])
    one = ido.fmri.searchlight(corner, radius=10, train_task=1, test_task=0, permutations=199)
    chosen = ido.fmri.searchlight(corner, radius=10, train={"task": 1}, permutations=199)
    for kind in ("accuracy", "distance", "p_corrected"):
        assert one.arrays[kind] == pytest.approx(result.arrays[kind][[2]])
        assert chosen.arrays[kind] == pytest.approx(result.arrays[kind][[2]])
    assert "Trained on 64 trials" in chosen.summary


def test_responses_are_not_decoded_from_the_stimulus(estimates):
    rng = np.random.default_rng(0)
    stimulus = rng.integers(2, size=240)
    values = rng.normal(size=(240, 3, 3, 3)) + stimulus[:, None, None, None]
    scans = estimates(values, stimulus ^ (rng.random(240) < 0.25), np.arange(240) // 40, stimulus=stimulus)
    assert ido.fmri.searchlight(scans).arrays["p_corrected"].max() <= 0.05
    assert ido.fmri.searchlight(scans, within="stimulus").arrays["p_corrected"].min() > 0.05


@pytest.mark.parametrize("unit", [1e-15, 1e15])
@pytest.mark.parametrize("shrinkage", [0.5, 1])
def test_the_unit_of_the_scans_changes_nothing(estimates, shuffled_runs, unit, shrinkage):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(24, 3, 3, 3))
    design = shuffled_runs(rng, 3, 8)
    plain, scaled = (
        ido.fmri.searchlight(estimates(values * each, *design), radius=3, shrinkage=shrinkage).arrays
        for each in (1, unit)
    )
    assert scaled["distance"] == pytest.approx(plain["distance"], abs=1e-5)
    assert scaled["p_corrected"] == pytest.approx(plain["p_corrected"], abs=0.002)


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


def test_chunks_and_workers_change_nothing(volumes, sphere_of):
    scans = read(*volumes(shape=(14, 13, 12)))
    serial, parallel = (ido.fmri.searchlight(scans, radius=3, permutations=99, jobs=jobs) for jobs in (1, 2))
    assert serial.files == parallel.files
    row = ido.fmri.decode(sphere_of(scans, 1500, 3), shrinkage=0.5, permutations=0).tables["accuracy"].iloc[0]
    assert serial.arrays["accuracy"][0, 1500] == pytest.approx(row["accuracy"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"radius": 0}, "positive"),
        ({"radius": 40}, "limit is 1,000"),
        ({"shrink_to": "classes"}, "takes `blocks`"),
        ({"train_task": "x"}, "no task"),
        ({"train": {"run": 0}, "test_task": 1}, "its own way"),
        ({"control": "run"}, "Name the responses"),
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
def test_haxbys_spheres_equal_decode(data, sphere_of, options):
    folder = data / "haxby2001"
    scans = read(folder / "bold.nii.gz", folder / "attributes_literal.txt", mask=folder / "mask.nii.gz")
    maps = ido.fmri.searchlight(scans, radius=8, permutations=0, **options).arrays
    for centre in range(0, 530, 23):
        assert_equals_decode(maps, centre, sphere_of(scans, centre, 8), **options)


def test_the_radius_is_in_millimetres_whatever_the_headers_unit(volumes):
    image, labels = volumes(sizes=(300, 300, 300))
    image.header.set_xyzt_units("micron")
    assert (
        ido.fmri.searchlight(read(image, labels), radius=0.6, permutations=0).settings["sphere_voxels"] == 33
    )


def test_the_methods_describe_the_test_that_was_run(volumes):
    new = ido.report(ido.fmri.searchlight(read(*volumes())), "new.html").read_text("utf-8")
    with zipfile.ZipFile(Path(__file__).parents[2] / "saved/0.2.0/searchlight.zip") as archive:
        archive.extractall("old")
    old = ido.report(ido.load("old"), "old.html").read_text("utf-8")
    assert [words in old for words in ("maximum accuracy", "maximum statistic")] == [True, False]
    assert [words in new for words in ("maximum accuracy", "maximum statistic")] == [False, True]


@pytest.mark.parametrize(
    "options",
    [{}, {"classes": [0, 5]}, {"within": "early"}, {"train": {"early": True}, "classes": [0, 1, 2]}],
)
def test_runs_centred_on_some_classes_equal_decode(estimates, shuffled_runs, options):
    rng = np.random.default_rng(0)
    codes, runs = shuffled_runs(rng, 6, 8, 4)
    early = np.arange(len(runs)) % 24 < 12
    values = rng.normal(size=(len(runs), 3, 3, 2)) + rng.normal(size=(8, 3, 3, 2))[runs]
    values += 0.5 * rng.normal(size=(6, 3, 3, 2))[codes] + 3 * (codes == 5)[:, None, None, None]
    kept = (codes < 5) | (runs < 4)
    scans = estimates(values[kept], codes[kept], runs[kept], early=early[kept])
    result = ido.fmri.searchlight(scans, radius=20, shrink_to="total", permutations=19, **options)
    assert "Left out of the runs' means" in result.summary
    assert_equals_decode(result.arrays, 0, scans, shrink_to="total", **options)
