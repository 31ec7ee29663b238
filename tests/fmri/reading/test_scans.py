"""Simulated scans in each format and layout."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import idealobserver as ido
from idealobserver.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:.*few distinct permutations")
SHAPE, AFFINE = (4, 5, 3), np.array([[-3.0, 0, 0, 10], [0, 3, 0, -20], [0, 0, 4, 5], [0, 0, 0, 1]])
LABELS = np.repeat(["rest", "face", "rest", "house", "rest", "house", "rest", "face"], 5)
EVENTS = pd.DataFrame(
    {"onset": [6, 26, 46, 66], "duration": 10, "trial_type": ["face", "house", "house", "face"]}
)


def run_data(seed):
    """Forty volumes 2 s apart. Faces raise the voxels at x = 0 and y < 3, by a lot."""
    data = 1000 + np.random.default_rng(seed).normal(size=(*SHAPE, 40)) + np.arange(40) / 4
    data[0, :3] += 3 * (LABELS == "face")
    return data.astype(np.float32)


def nifti(data, tr=2.0, affine=AFFINE):
    image = nib.Nifti1Image(data, affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = tr
    return image


def labels_table(n_runs=4):
    return pd.DataFrame({"label": np.tile(LABELS, n_runs), "run": np.repeat(np.arange(n_runs), 40)})


def flat(data):
    return data.reshape(-1, data.shape[-1], order="F").T


@pytest.fixture
def scans():
    return ido.fmri.read_scans([nifti(run_data(seed)) for seed in range(4)], events=[EVENTS] * 4)


def test_runs_are_detrended_and_z_scored_and_events_are_delayed(scans):
    expected = stats.zscore(signal.detrend(flat(run_data(1)).astype(float), axis=0), ddof=1)
    assert scans.features[40:80] == pytest.approx(expected, abs=1e-5)
    assert scans.state.tolist() == labels_table()["label"].tolist()


FORMATS = {
    "nii.gz": (nifti, "patterns.nii.gz"),
    "nii": (lambda data: nib.Nifti2Image(data, AFFINE), "patterns.nii.gz"),
    "img": (lambda data: nib.Spm2AnalyzeImage(data, AFFINE), "patterns.img"),
    "mgz": (lambda data: nib.MGHImage(data, AFFINE), "patterns.mgz"),
    "func.gii": (
        lambda data: nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(row) for row in flat(data)]),
        "patterns.func.gii",
    ),
    "dtseries.nii": (
        lambda data: nib.Cifti2Image(
            flat(data),
            (
                nib.cifti2.SeriesAxis(0, 2, 40),
                nib.cifti2.BrainModelAxis.from_mask(np.ones(60), "cortex_left"),
            ),
        ),
        "patterns.dscalar.nii",
    ),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_scans_and_maps_of_its_own_kind(scans, suffix):
    make, output = FORMATS[suffix]
    for seed in range(4):
        make(run_data(seed)).to_filename(f"run{seed}.{suffix}")
    read = ido.fmri.read_scans([f"run{seed}.{suffix}" for seed in range(4)], events=[EVENTS] * 4, tr=2)
    assert read.features == pytest.approx(scans.features)
    result = ido.fmri.decode(read, permutations=0)
    assert ido.load(result.save("out")).files == result.files
    image = nib.load(Path("out", output))
    values = image.agg_data() if suffix == "func.gii" else image.get_fdata()
    if values.ndim == 3:
        assert image.affine == pytest.approx(AFFINE)
    values = values.reshape(SHAPE, order="F")
    assert values[0, :3].min() > 0.6 > np.abs(values[1:]).max()


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(sep=" ", header=False, index=False),
        lambda table: table[["run", "label"]].to_csv(sep="\t", header=False, index=False),
        lambda table: table.set_axis(["labels", "chunks"], axis=1).to_csv(sep=" ", index=False),
        lambda table: table.set_axis(["What", "Run"], axis=1).to_csv(sep=";", index=False),
        lambda table: table.replace("rest", "n/a").assign(volume=range(160)).to_csv(index=False),
    ],
)
def test_labels_files_as_people_save_them(scans, save):
    Path("labels.txt").write_text(save(labels_table()))
    whole = nifti(np.concatenate([run_data(seed) for seed in range(4)], axis=3))
    tables = [
        ido.fmri.decode(each, permutations=0).tables["accuracy"]
        for each in (ido.fmri.read_scans(whole, labels="labels.txt"), scans)
    ]
    pd.testing.assert_frame_equal(*tables)


def test_rest_is_a_class_only_when_asked_for(scans):
    assert ido.fmri.decode(scans, permutations=0).tables["accuracy"]["contrast"].tolist() == ["face vs house"]
    asked = ido.fmri.decode(scans, classes=["rest", "face"], permutations=0).tables["accuracy"].iloc[0]
    assert (asked["contrast"], asked["n_trials"]) == ("face vs rest", 120)


def test_masks_and_atlas():
    images = [nifti(run_data(seed) * (np.arange(3) < 2)[:, None] + 1) for seed in range(4)]
    assert len(ido.fmri.read_scans(images, events=[EVENTS] * 4).names) == 40
    atlas = np.zeros(SHAPE, dtype=np.int16)
    atlas[0], atlas[2:], atlas[1, 0, 2] = 7, 3, 9
    result = ido.fmri.decode(
        ido.fmri.read_scans(images, events=[EVENTS] * 4, atlas=nifti(atlas)), permutations=99
    )
    table = result.tables["accuracy"].set_index("region")
    assert table.loc[7, "accuracy"] > 0.95 > 0.7 > table.loc[3, "accuracy"]
    assert table.loc[7, "p_corrected"] < 0.05 < table.loc[3, "p"]
    assert table.loc[9, "status"].startswith("no usable voxels")
    assert ido.save_report(result, "out").with_name("patterns.svg").exists()
    outside = ido.fmri.read_scans(images, events=[EVENTS] * 4, mask=nifti((atlas == 3).astype(np.uint8)))
    assert (
        ido.fmri.decode(outside, permutations=0).tables["accuracy"]["accuracy"].item()
        == table.loc[3, "accuracy"]
    )


def test_event_related_estimates_equal_separate_least_squares():
    from nilearn.glm.first_level import compute_regressor

    rng, times = np.random.default_rng(0), 2.0 * np.arange(150)
    events = pd.DataFrame(
        {"onset": 4 + 6.5 * np.arange(42), "duration": 1.0, "trial_type": rng.choice(["a", "b"], 42)}
    )
    each = np.column_stack(
        [compute_regressor([[onset], [1], [1]], "spm", times)[0][:, 0] for onset in events["onset"]]
    )
    each /= each.max(axis=0)
    data = (100 + rng.normal(size=(*SHAPE, 150)) + each @ (events["trial_type"] == "a")).astype(np.float32)
    late = pd.concat([events, pd.DataFrame({"onset": [299.0], "duration": 1, "trial_type": "a"})])
    read = ido.fmri.read_scans(nifti(data), events=late)
    assert (read.source["design"], len(read), list(read.dropped.index)) == (
        "trials",
        42,
        ["event outside the scan"],
    )
    series = stats.zscore(signal.detrend(flat(data).astype(float), axis=0), ddof=1)
    design = np.column_stack([each[:, 9], each.sum(axis=1) - each[:, 9], np.ones(150), times])
    assert read.features[9] == pytest.approx(np.linalg.lstsq(design, series)[0][0], abs=1e-3)
    assert ido.fmri.decode(read, permutations=0).tables["accuracy"]["accuracy"].item() > 0.75


def test_images_of_estimates_are_not_detrended():
    data = np.random.default_rng(0).normal(size=(*SHAPE, 10)) + np.arange(10) % 2
    read = ido.fmri.read_scans(
        nifti(data), labels=pd.DataFrame({"label": np.arange(10) % 2, "run": np.arange(10) // 2})
    )
    assert read.features == pytest.approx(flat(data), abs=1e-6)
    assert ido.fmri.decode(read).tables["accuracy"]["p"].item() == 2 / 32


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": labels_table(1)[1:]}, "39 labels for 40 volumes"),
        ({"events": EVENTS, "mask": nifti(np.ones((4, 5, 4)))}, "another grid"),
        ({"events": EVENTS, "mask": nifti(np.ones(SHAPE), affine=np.abs(AFFINE))}, "another grid"),
        ({"events": EVENTS, "mask": nifti(np.zeros(SHAPE))}, "zero everywhere"),
        ({"events": EVENTS, "atlas": nifti(np.full(SHAPE, 0.5))}, "fractions"),
        ({"events": EVENTS, "images": nifti(run_data(0), tr=2000)}, "2000 seconds.*`tr`"),
        ({"events": EVENTS.assign(onset=EVENTS["onset"] * 1000)}, "in seconds"),
        ({"events": [EVENTS] * 2}, "2 values for 1 image"),
        ({"events": EVENTS, "label": "stimulus"}, "no column `stimulus`"),
        ({"events": EVENTS, "confounds": pd.DataFrame({"x": range(39)})}, "39 rows for 40"),
        ({"events": EVENTS, "images": "absent.nii"}, "Could not read `absent.nii`"),
        ({}, "either `labels`"),
    ],
)
def test_bad_input_is_refused_by_name(options, cause):
    with pytest.raises(ido.InputError, match=cause):
        ido.fmri.read_scans(**({"images": nifti(run_data(0))} | options))


def write_bids(subjects, tasks=("view",)):
    """Raw events and sidecars, with fMRIPrep's outputs. A confound moves every voxel."""
    for subject in subjects:
        raw, derived = (
            Path("study", root, f"sub-{subject}", "func") for root in ("", "derivatives/fmriprep")
        )
        raw.mkdir(parents=True), derived.mkdir(parents=True)
        for task in tasks:
            Path(f"study/task-{task}_bold.json").write_text(json.dumps({"RepetitionTime": 2}))
            for run in (1, 2, 10):
                stem, seed = f"sub-{subject}_task-{task}_run-{run}", [int(subject), run, len(task)]
                motion = np.random.default_rng([1, *seed]).normal(size=(40, 6))
                EVENTS.to_csv(raw / f"{stem}_events.tsv", sep="\t", index=False)
                nifti(np.zeros((2, 2, 2, 40))).to_filename(raw / f"{stem}_bold.nii.gz")
                nifti(run_data(seed) + 50 * motion[:, 0], tr=2000).to_filename(
                    derived / f"{stem}_space-MNI_desc-preproc_bold.nii.gz"
                )
                nifti((np.indices(SHAPE)[0] < 3).astype(np.uint8)).to_filename(
                    derived / f"{stem}_space-MNI_desc-brain_mask.nii.gz"
                )
                table = pd.DataFrame(
                    motion, columns=[f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
                )
                table.assign(dvars=table["rot_z"].diff()).to_csv(
                    derived / f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a"
                )


def test_an_fmriprep_folder_gives_scans_events_confounds_and_mask():
    write_bids(["01"], tasks=("view", "match"))
    with pytest.raises(ido.InputError, match="tasks are `match` and `view`"):
        ido.fmri.read_bids("study", "01")
    for folder in ("study", "study/derivatives/fmriprep"):
        read = ido.fmri.read_bids(folder, "sub-01", task="view", confound_columns=["trans_x", "dvars"])
        assert read.features.shape == (120, 45)
        assert [name.split("_")[2] for name in read.source["scans"]] == ["run-1", "run-2", "run-10"]
        assert np.corrcoef(read.features[:, 0], read.state == "face")[0, 1] > 0.6
    tables = ido.fmri.decode(ido.fmri.read_bids("study", "01", task=["view", "match"]), permutations=0).tables
    assert (tables["transfer"]["accuracy"] > 0.9).tolist() == [True, True]


def test_the_command_decodes_a_group_and_maps_it(capsys):
    write_bids([f"0{number}" for number in range(1, 8)])
    main(["decode", "study", "--permutations", "0", "--out", "out"])
    assert "Over 7 subjects" in capsys.readouterr().out
    assert pd.read_csv("out/accuracy.csv", dtype=str)["subject"][0] == "01"
    p = nib.load("out/group_p_corrected.nii.gz").get_fdata()
    assert (p[0, :3] < 0.05).all()
    assert (p[1:] > 0.05).all()
    assert Path("out/sub-01_weights.nii.gz").exists()


def test_the_command_decodes_a_table(experiment, capsys):
    trials = experiment(length=1, n_runs=8, signal=2)
    table = pd.DataFrame(trials.features, columns=trials.names).assign(
        finger=trials.state, scan=trials.groups, x99=np.nan
    )
    pd.concat([table.assign(who=name) for name in ("Ann", "Bo", "pilot")]).to_csv("patterns.csv", index=False)
    command = "decode patterns.csv --label finger --run scan --features x* --permutations 19 --out out"
    main(f"{command} --by who --where who=Ann,Bo --classes a c --model pca --components 3".split())
    found = pd.read_csv("out/accuracy.csv")
    assert found[["who", "contrast", "accuracy"]].to_numpy().tolist() == [
        ["Ann", "a vs c", 1],
        ["Bo", "a vs c", 1],
    ]
    assert pd.read_csv("out/dropped.csv")["n_trials"].sum() == 24
    for extra in ("--components 3", "--mask mask.nii"):
        with pytest.raises(SystemExit):
            main(f"{command} {extra}".split())
        assert "no effect" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "offsets", "duration"), [("response", [5], 0), ("fixation", [1, 3, 5, 7], 1), ("cue", [-2], 1)]
)
def test_other_events_among_a_blocks_stimuli_do_not_break_it(scans, name, offsets, duration):
    stimuli = pd.concat(
        EVENTS.assign(onset=EVENTS["onset"] + offset, duration=1) for offset in range(0, 10, 2)
    )
    others = pd.concat(
        EVENTS.assign(onset=EVENTS["onset"] + offset, duration=duration, trial_type=name)
        for offset in offsets
    )
    read = ido.fmri.read_scans(nifti(run_data(0)), events=pd.concat([stimuli, others]))
    assert read.state.tolist() == LABELS.tolist()
    assert len(read.dropped) == len(others)


def test_estimates_of_events_that_come_in_stretches_are_permuted_in_stretches():
    stimuli = pd.concat(EVENTS.assign(onset=EVENTS["onset"] + offset, duration=1) for offset in (0, 2, 4))
    responses = stimuli.assign(onset=stimuli["onset"] + 0.7, trial_type="response")
    read = ido.fmri.read_scans(nifti(run_data(0)), events=pd.concat([stimuli, responses]))
    sizes = read.table["block"].value_counts().tolist()
    assert (read.source["design"], sizes) == ("trials", [6, 3, 3] + [1] * 12)


@pytest.mark.parametrize("design", ["auto", "blocks"])
@pytest.mark.parametrize(
    "extra",
    [
        EVENTS[:1].assign(onset=11, duration=0, trial_type="miss"),
        EVENTS.assign(duration=1, trial_type="cue " + EVENTS["trial_type"]),
        EVENTS.query("trial_type == 'face'").assign(onset=[7, 67], duration=9, trial_type="response"),
    ],
)
def test_events_inside_a_block_do_not_displace_it(extra, design):
    read = ido.fmri.read_scans(nifti(run_data(0)), events=pd.concat([extra, EVENTS]), design=design)
    assert read.state.tolist() == LABELS.tolist()


def test_brief_events_between_long_ones_are_ambiguous():
    brief = EVENTS.assign(onset=EVENTS["onset"] - 3, duration=1, trial_type=["a", "b", "a", "b"])
    with pytest.raises(ido.InputError, match="the brief `a` and `b`"):
        ido.fmri.read_scans(nifti(run_data(0)), events=pd.concat([brief, EVENTS]))


def test_estimates_sorted_by_label_keep_their_signal():
    labels = pd.DataFrame({"label": np.arange(48) // 6 % 2, "run": np.arange(48) // 12})
    data = np.random.default_rng(0).normal(size=(*SHAPE, 48)) + labels["label"].to_numpy()
    assert not ido.fmri.read_scans(nifti(data), labels=labels).cleaned
    assert ido.fmri.read_scans(nifti(data), labels=labels, design="series").cleaned


def test_designs_that_would_silently_lose_their_signal_are_refused():
    for number in range(1, 11):
        nifti(run_data(number)).to_filename(f"run{number}.nii")
    with pytest.raises(ido.InputError, match="shell's order"):
        ido.fmri.read_scans(sorted(Path().glob("run*.nii")), labels=labels_table(10))
    read = ido.fmri.read_scans(
        [f"run{number}.nii" for number in range(1, 11)], labels=np.arange(400) // 40 % 2
    )
    with pytest.raises(ido.InputError, match="one label a run"):
        ido.fmri.decode(read)
    with pytest.raises(ido.InputError, match="events end at 76 s"):
        ido.fmri.read_scans("run1.nii", events=EVENTS, tr=20)
