"""Which file goes with which, when volumes were taken, and which scans are one run. All are simulated."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.cli.scans import ScanOptions
from idealobserver.fmri import list_subjects, read_bids, read_scans
from idealobserver.fmri.reading.copies import find_copy
from idealobserver.fmri.reading.pairing import by_number

RUNS = [f"sub-01_task-see_run-{run}" for run in (1, 2, 3)]
PREPROCESSED = "_space-T1w_desc-preproc"
STYLES = [
    "sub-07/ses-{0}/func/sub-07_ses-{0}_task-2back_run-{1:02}_bold.nii.gz",
    "logs/s7_run{1}_ses{0}.tsv",
    "study3/ses_{0}/run_{1:03}/2024-03-{2}_{2}{1}.csv",
]


@given(
    keys=st.lists(st.tuples(st.integers(1, 3), st.integers(1, 12)), min_size=2, max_size=12, unique=True),
    styles=st.permutations(STYLES),
    data=st.data(),
)
def test_pairing_does_not_depend_on_the_order_of_either_list(keys, styles, data):
    shuffled = data.draw(st.permutations(keys))
    first = [styles[0].format(*key, 10 + sum(key)) for key in keys]
    second = [styles[1].format(*key, 10 + sum(key)) for key in shuffled]
    assert [shuffled[index] for index in by_number(first, second)] == keys


@pytest.mark.parametrize(
    ("images", "tables", "order"),
    [
        (["scan_1.nii", "scan_2.nii"], ["b02.tsv", "b01.tsv"], [1, 0]),
        (["pre_1.nii", "post_1.nii"], ["post_1.tsv", "pre_1.tsv"], [1, 0]),
        (["task-a_run-1.nii", "task-b_run-1.nii"], ["task-b_run-1.tsv", "task-a_run-1.tsv"], [1, 0]),
        (["scan5.nii", "scan7.nii"], ["run1.tsv", "run2.tsv"], None),
    ],
)
def test_pairing_by_other_names(images, tables, order):
    assert by_number(images, tables) == order


def test_events_and_confounds_follow_their_images(study):
    for run in (1, 2, 10):
        volumes = study.volumes(run).round()
        study.image(f"run{run}/bold.nii", volumes)
        study.table(f"e{run}_events.tsv", study.events(run))
        study.table(f"e{run - 1}_log.tsv", study.events(run))
        study.table(f"c{run}.tsv", {"x": volumes[:, 0], f"spike{run}": np.eye(40)[run]})
    images = sorted(Path().glob("run*/bold.nii"))
    options = {"confounds": ["c2.tsv", "c10.tsv", "c1.tsv"], "confound_columns": ["x", "spike1*"]}
    scans = read_scans(images, events=sorted(Path().glob("*_events.tsv")), **options)
    assert scans.source["events"] == ["e1_events.tsv", "e2_events.tsv", "e10_events.tsv"]
    assert scans.source["confound_columns"] == ["x", "spike1", "spike10"]
    assert np.abs(scans.features[:, 0]).max() == 0  # each run's own confound is that voxel
    with pytest.raises(ido.InputError, match="shell's order"):
        read_scans(images, events="*_log.tsv")
    assert "in the order given" in " ".join(read_scans("run*/bold.nii", events="*_log.tsv").notes)
    with pytest.raises(ido.InputError, match="no column `y`"):
        read_scans(images, events="*_events.tsv", confounds="c*.tsv", confound_columns="y")


def test_each_run_has_its_own_times(study):
    study.bids("study", RUNS)
    study.bids("study/derivatives/prep", RUNS, PREPROCESSED, events=False)
    study.sidecar("study/task-see_bold.json", RepetitionTime=2.5)
    study.sidecar(f"study/sub-01/func/{RUNS[1]}_bold.json", VolumeTiming=(np.arange(40) ** 1.2).tolist())
    derived = "study/derivatives/prep/sub-01/func"
    study.sidecar(f"{derived}/{RUNS[2]}{PREPROCESSED}_bold.json", RepetitionTime=2.2, StartTime=1)
    expected = np.concatenate([2.5 * np.arange(40), np.arange(40) ** 1.2, 1 + 2.2 * np.arange(40)])
    named = read_scans(f"{derived}/*.nii", events="study/sub-01/func/*.tsv")
    for scans in (read_bids("study", "01"), named):
        assert scans.table["seconds"].tolist() == pytest.approx(expected)
    assert read_bids("study", "01", tr=2, start=0).table["seconds"].max() == 78


def test_an_event_without_a_response_is_estimated_as_zero_at_uneven_times(study):
    from scipy.stats import gamma

    times = np.append(np.arange(0, 20.0), np.arange(20, 80, 3.0))
    events = pd.DataFrame({"onset": [4, 30, 52], "duration": 0.1, "trial_type": ["a", "b", "a"]})
    since = times[:, None] - events["onset"].to_numpy()
    volumes = 1000 + ((gamma.pdf(since, 6) - gamma.pdf(since, 16) / 6) @ [100, 0, 100] + times)[:, None]
    study.sidecar("run.json", VolumeTiming=times.tolist())
    scans = read_scans(study.image("run.nii", volumes * np.ones(60)), events=events)
    assert scans.features[1, 0] == pytest.approx(0, abs=0.03 * float(scans.features[0, 0]))


@pytest.mark.parametrize(
    ("header", "fields", "cause"),
    [
        ((1, "unknown"), {}, "has a repetition time"),
        ((1.7, "sec"), {}, "events end at 72 s"),
        ((2, "sec"), {"RepetitionTime": 2000}, "2000 seconds in the sidecar"),
        ((2, "sec"), {"RepetitionTime": "fast"}, "a number of seconds"),
        ((2, "sec"), {"VolumeTiming": [0, 2]}, "each of its 40 volumes"),
    ],
)
def test_doubtful_times_are_refused(study, header, fields, cause):
    study.sidecar("run.json", **fields)
    with pytest.raises(ido.InputError, match=cause):
        read_scans(study.image("run.nii", study.volumes(0), *header), events=study.events(0))


def test_one_short_run_only_loses_its_late_events(study):
    images = [study.image(f"{n}.nii", study.volumes(n)[:n], 2000, "msec") for n in (18, 39, 40)]
    scans = read_scans(images, events=[study.events(0)] * 3)
    assert list(scans.dropped.index) == ["event outside the scan"] * 2
    with pytest.raises(ido.InputError, match="in seconds"):
        read_scans(images, events=[study.events(0)] * 2 + [study.events(0).eval("onset = onset * 1000")])


@pytest.mark.parametrize(
    ("raw", "derived", "named"),
    [
        ("s", "s/derivatives/prep/v23", "s"),
        ("s", "s/derivatives", "s/derivatives"),
        ("s/rawbids", "s/derivatives/prep", "s"),
        ("s/rawdata", "s/derivatives/prep", "s/derivatives/prep"),
        ("s/sourcedata/raw", "s/derivatives/prep", "s/sourcedata/raw"),
        ("s/sourcedata/raw", "s", "s"),
    ],
)
def test_derivatives_are_found_by_content(study, raw, derived, named):
    study.bids(raw, RUNS)
    study.bids(derived, RUNS[:2], PREPROCESSED, events=False)
    Path("s/derivatives/freesurfer/sub-01_ses-1").mkdir(parents=True)
    scans = read_bids(named, "01")
    assert list_subjects(named) == ["01"]
    assert scans.source["scans"] == [f"{stem}{PREPROCESSED}_bold.nii" for stem in RUNS[:2]]
    assert "run-3" in scans.notes[1]


def test_two_pipelines_are_asked_about(study):
    study.bids("s", RUNS)
    for name in "ab":
        study.bids(f"s/derivatives/{name}", RUNS, PREPROCESSED, events=False)
    with pytest.raises(ido.InputError, match=r"Two pipelines.*`a` and `b`"):
        read_bids("s", "01")
    assert len(read_bids("s/derivatives/b", "01")) == 120


@pytest.mark.parametrize(
    ("versions", "taken"),
    [
        (["_echo-1", "_echo-2", ""], ""),
        (["_part-phase", "_part-mag"], "_part-mag"),
        (["_echo-1", "_echo-2"], None),
    ],
)
def test_versions_of_a_run(study, versions, taken):
    for seed, version in enumerate(versions):
        study.bids("s", RUNS, version, seed=seed)
    for read in (lambda: read_bids("s", "01"), lambda: read_scans("s/*/*/*.nii", events="s/*/*/*.tsv")):
        if taken is None:
            with pytest.raises(ido.InputError, match="differ in `echo-`"):
                read()
        else:
            assert read().source["scans"] == [f"{stem}{taken}_bold.nii" for stem in RUNS]


@pytest.mark.parametrize(("n_runs", "n_dummies"), [(2, 0), (5, 0), (5, 3)])
def test_a_copied_run_is_refused_whatever_its_name(study, n_runs, n_dummies):
    runs = [study.volumes(run) for run in range(n_runs - 1)]
    runs.append((runs[0] + 0.3 * study.volumes(9))[n_dummies:])
    images = [study.image(f"run{run}.nii", volumes) for run, volumes in enumerate(runs)]
    with pytest.raises(ido.InputError, match=rf"run0.*run{n_runs - 1}.*copies"):
        read_scans(images, events=[study.events(0)] * n_runs)


@given(seed=st.integers(0, 999), n_voxels=st.integers(1, 30), n_runs=st.integers(2, 12), series=st.booleans())
def test_runs_of_one_design_with_a_strong_signal_are_no_copies(seed, n_voxels, n_runs, series):
    rng = np.random.default_rng(seed)
    signal = np.repeat(5 * rng.normal(size=(8, n_voxels)), 5 if series else 1, axis=0)
    volumes = np.tile(signal, (n_runs, 1)) + rng.normal(size=(n_runs * len(signal), n_voxels))
    assert find_copy(volumes, np.repeat(range(n_runs), len(signal)), series=series) is None


def test_sessions_and_tasks_have_runs_of_their_own(study):
    stems = [f"sub-01_ses-{ses}_task-{task}_run-0{run}" for ses, task in ("ax", "by") for run in (2, 4)]
    study.bids("s", stems)
    study.bids("s", ["sub-01_ses-a_task-rest"], events=False)
    pooled = ScanOptions().read([Path("s")], pooled_tasks=[])
    first = pooled.table[["session", "task", "run"]][::40].to_numpy().tolist()
    assert first == [["a", "x", 2], ["a", "x", 4], ["b", "y", 2], ["b", "y", 4]]
    assert (pooled.groups[::40].tolist(), pooled.source.get("task")) == ([1, 2, 3, 4], None)
    assert read_bids("s", "01", task=["x", "y"]).source["task"] == "task"


def surface(path, values, **meta):
    if path.endswith(".mgz"):
        nib.MGHImage(values.T[:, None, None].astype("float32"), np.eye(4)).to_filename(path)
    else:
        arrays = [nib.gifti.GiftiDataArray(row.astype("float32")) for row in values]
        nib.GiftiImage(darrays=arrays, meta=nib.gifti.GiftiMetaData(meta)).to_filename(path)
    return path


@pytest.mark.parametrize(
    ("name", "sides", "suffix"),
    [
        ("{side}.run{run}.mgz", ("lh", "rh"), "mgz"),
        ("{side}{run}.func.gii", ("b", "a"), "func.gii"),
        (
            "s/sub-01/func/sub-01_task-see_run-{run}_hemi-{side}_space-fsnative_bold.func.gii",
            "LR",
            "func.gii",
        ),
    ],
)
def test_hemispheres_are_columns_and_each_gets_a_map(study, name, sides, suffix):
    study.bids("s", RUNS)
    images = [
        surface(name.format(side=side, run=run), half, AnatomicalStructurePrimary=f"Cortex{structure}")
        for run in (1, 2, 3)
        for side, structure, half in zip(
            sides, ("Left", "Right"), np.hsplit(study.volumes(run), [25]), strict=True
        )
    ]
    options = {"events": "s/*/*/*.tsv", "tr": 2}
    scans = read_bids("s", "01", tr=2) if name.startswith("s/") else read_scans(images, **options)
    whole = read_scans([study.image(f"{run}.nii", study.volumes(run)) for run in (1, 2, 3)], **options)
    assert scans.features == pytest.approx(whole.features)
    assert (scans.space.affine, scans.space.hemispheres) == (None, [("L", 25), ("R", 35)])
    result = ido.fmri.decode(scans, classes=["face", "house"], permutations=0)
    right = nib.load(Path(result.save("out"), f"weights_hemi-R.{suffix}"))
    values = right.get_fdata() if suffix == "mgz" else right.agg_data()
    assert values.ravel() == pytest.approx(result.arrays["weights"][0, 25:])
    mask = surface("rh.mask.gii", np.arange(35)[None] < 2)
    assert read_scans(images, mask=mask, **options).voxels.tolist() == [25, 26]
    with pytest.raises(ido.InputError, match="differ in their hemispheres"):
        read_scans(images[1:-1], **options)


@pytest.mark.parametrize(("qform_code", "sform_code"), [(1, 4), (1, 0), (0, 2)])
def test_maps_keep_both_transforms(study, qform_code, sform_code):
    image = nib.load(study.image("plain.nii", study.volumes(0)))
    image.set_qform(nib.affines.from_matvec(3 * np.eye(3), [-40, 25, 9]), qform_code)
    image.set_sform(np.diag([3.0, 3, 3, 1]), sform_code)
    space = read_scans(image, events=study.events(0)).space
    Path("map.nii.gz").write_bytes(space.files("map", np.ones((1, 60)), np.arange(60), ["a"])["map.nii.gz"])
    for transform in ("get_qform", "get_sform"):
        np.testing.assert_equal(
            *(getattr(each, transform)(coded=True) for each in (nib.load("map.nii.gz"), image))
        )


def test_subject_is_filled_in_every_path(study):
    for name, size in (("2", 7), ("10", 9)):
        study.image(f"roi_{name}.nii", np.arange(60) < size)
        for run in (1, 2):
            study.image(f"s{name}/s{name}_run{run}.nii", study.volumes([size, run]))
            study.table(f"logs/{name}_{run}.tsv", study.events(run))
    command = "decode s{subject}/s{subject}_run*.nii --events logs/{subject}_*.tsv --mask roi_{subject}.nii"
    main(f"{command} --permutations 0 --contrasts all --out out".split())
    assert pd.read_csv("out/accuracy.csv")[["subject", "n_voxels"]].to_numpy().tolist() == [[2, 7], [10, 9]]
    with pytest.raises(ido.InputError, match="Say who is meant"):
        read_scans("s{subject}/*.nii", events="logs/2_*.tsv")


def test_check_describes_a_study(study, capsys):
    study.bids("s", [*RUNS, *(stem.replace("01", "02") for stem in RUNS), "sub-03_task-see"])
    study.sidecar("s/task-see_bold.json", RepetitionTime=2)
    Path("s/sub-03/func/sub-03_task-see_events.tsv").unlink()
    main(["check", "s", "--out", "out"])
    said = capsys.readouterr().out
    for part in ("`01` and `02`, task `see`", "3 raw runs", "2 s in the sidecar", "`face` (18)", "No events"):
        assert part in said
    assert len(pd.read_csv("out/runs.csv")) == 7
