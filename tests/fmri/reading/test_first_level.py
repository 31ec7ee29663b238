"""Simulated estimates in the folders of SPM, FEAT and GLMsingle."""

import os
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.fmri import read_scans

BETAS = np.random.default_rng(0).normal(size=(24, 60)).astype("float32")
# A session's columns: two basis functions, a modulator of the first condition, and motion.
COLUMNS = ["a*bf(1)", "a*bf(2)", "axrt^1*bf(1)", "axrt^1*bf(2)", "b*bf(1)", "b*bf(2)", "R1"]


def structs(rows, *fields):
    return np.array(rows, dtype=[(name, "O") for name in fields])


def save_mat(path, variables, version):
    if version == "7.3":
        hdf5storage.savemat(path, variables, store_python_metadata=False)
    else:
        savemat(path, variables)


def spm(study, folder, n_sessions, suffix="nii", version="5", betas=BETAS):
    names = [f"Sn({n + 1}) {name}" for n in range(n_sessions) for name in COLUMNS]
    names += [f"Sn({n + 1}) constant" for n in range(n_sessions)]
    files = [f"beta_{n + 1:04}.{suffix}" for n in range(len(names))]
    for n, (file, name) in enumerate(zip(files, names, strict=True)):
        study.image(f"{folder}/{file}", betas[n], description=f"spm_spm:beta ({n + 1:04}) - {name}")
    conditions = structs([("a", np.arange(1.0, 5)), ("b", np.array([5.0, 6]))], "name", "i")
    model = {
        "xX": {"name": np.array(names, dtype=object)},
        "Vbeta": structs([(file,) for file in files], "fname"),
        "Sess": structs([(7 * n + np.arange(1.0, 8), conditions) for n in range(n_sessions)], "col", "Fc"),
    }
    save_mat(f"{folder}/SPM.mat", {"SPM": model}, version)
    return names


@pytest.mark.parametrize("version", ["5", "7.3"])
@pytest.mark.parametrize(("n_sessions", "suffix"), [(1, "nii"), (2, "img"), (3, "nii")])
def test_spm_gives_each_conditions_first_beta(study, n_sessions, suffix, version):
    spm(study, "model", n_sessions, suffix, version)
    scans = read_scans("model")
    assert scans.features == pytest.approx(BETAS[[0, 4, 7, 11, 14, 18][: 2 * n_sessions]])
    assert scans.state.tolist() == ["a", "b"] * n_sessions
    assert scans.groups.tolist() == [1, 1, 2, 2, 3, 3][: 2 * n_sessions]
    assert len(scans.dropped) == 6 * n_sessions


def test_named_betas_of_no_condition_are_left_out(study):
    names = spm(study, "model", 3)
    labels = pd.DataFrame({"label": [name[6] for name in names], "run": [name[3] for name in names]})
    scans = read_scans("model/beta_*.nii", labels=labels)
    assert scans.features == pytest.approx(read_scans("model").features)
    assert len(scans.dropped) == 18


def test_each_subject_has_folders_and_a_mask(study, capsys):
    for name, size in (("01", 10), ("02", 20)):
        study.image(f"sub-{name}_roi.nii", np.arange(60) < size)
        spm(study, f"sub-{name}/day1", 2)
        spm(study, f"sub-{name}/day2", 1, betas=BETAS[16:])
    command = "decode sub-{subject}/day* --mask sub-{subject}_roi.nii --permutations 0 --out out"
    main(command.split())
    assert pd.read_csv("out/accuracy.csv")[["n_trials", "n_voxels"]].to_numpy().tolist() == [[6, 10], [6, 20]]
    assert "in 3 runs: `a` (3) and `b` (3)" in ido.check("sub-{subject}/day*").summary
    with pytest.raises(ido.InputError, match="subjects `01` and `02`"):
        read_scans("sub-*/day1")


def feat(study, folder, copes, stats="stats"):
    names = '/ContrastName1\tdiff\n/ContrastName2\t"b" \n/ContrastName3\ta\n/ContrastName4\tless\n'
    study.path(f"{folder}/design.con").write_text(f"{names}\n/Matrix\n1 -1\n0 1\n2 0\n-1 0\n")
    for number, cope in enumerate(copes, 1):
        study.image(f"{folder}/{stats}/cope{number}.nii.gz", cope)


def test_feat_gives_the_copes_of_single_conditions(study):
    feat(study, "run1.feat", BETAS[:4])
    feat(study, "run2.feat", BETAS[4:8] * (np.arange(60) > 0))
    scans = read_scans("*.feat")
    assert scans.features[:, 1:] == pytest.approx(BETAS[[1, 2, 5, 6], 1:] / [[1], [2], [1], [2]])
    assert np.isnan(scans.features[2:, 0]).all()
    assert (scans.state.tolist(), len(scans.dropped)) == (list("baba"), 4)
    assert "its own space" in " ".join(scans.notes)
    feat(study, "run1+.feat", BETAS[8:12])
    with pytest.raises(ido.InputError, match="same run"):
        read_scans("*.feat")
    feat(study, "run2.feat", BETAS[4:8], "reg_standard/stats")
    with pytest.raises(ido.InputError, match="reg_standard"):
        read_scans("run?.feat")


def glmsingle(name, betas):
    Path("glm").mkdir(exist_ok=True)
    conditions = np.arange(24) % 3
    if name.endswith(".mat"):
        save_mat(f"glm/{name}", {"modelmd": betas}, "7.3")
        savemat("glm/DESIGNINFO.mat", {"stimorder": conditions, "numtrialrun": [9, 15]})
        return
    np.save(
        "glm/DESIGNINFO.npy", {"stimorder": list(conditions), "numtrialrun": [9, 15], "params": {"a": None}}
    )
    if name.endswith(".npy"):
        np.save(f"glm/{name}", {"betasmd": betas, "pcnum": np.int64(2)})
    else:
        with h5py.File(f"glm/{name}", "w") as file:
            file["betasmd"] = betas


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda each: each.astype(">f8")])
@pytest.mark.parametrize(
    "name", ["TYPEB_FITHRF.npy", "TYPEC_FITHRF_GLMDENOISE.hdf5", "TYPED_FITHRF_GLMDENOISE_RR.mat"]
)
def test_glmsingle_in_each_format(study, name, layout):
    glmsingle(name, layout(BETAS.T.reshape(*study.shape, 24, order="F")))
    scans = read_scans("glm", mask=study.image("mask.nii", np.arange(60) < 25))
    assert scans.features == pytest.approx(BETAS[:, :25])
    assert (scans.state.tolist(), scans.groups.tolist()) == ([0, 1, 2] * 8, [1] * 9 + [2] * 15)
    assert scans.space.affine[0, 0] == 3
    with pytest.raises(ido.InputError, match="Give a `mask`"):
        read_scans("glm")


def test_glmsingles_last_model_on_a_list_of_vertices_with_other_labels():
    glmsingle("TYPEB_FITHRF.npy", np.zeros((60, 1, 1, 24)))
    glmsingle("TYPEC_FITHRF_GLMDENOISE.npy", BETAS.T[:, None, None])
    scans = read_scans("glm", labels=pd.DataFrame({"category": ["x", "y"] * 12, "rt": 1}))
    assert scans.features == pytest.approx(BETAS)
    assert (scans.state[:2].tolist(), scans.groups[-1], scans.space.affine) == (["x", "y"], 2, None)


def test_folders_of_two_hemispheres_are_not_further_runs():
    for side, half in zip(("lh", "rh"), np.split(BETAS.T, 2), strict=True):
        glmsingle("TYPEB_FITHRF.npy", half[:, None, None])
        Path("glm").rename(f"glm_{side}")
    with pytest.raises(ido.InputError, match="two hemispheres"):
        read_scans("glm_*")


def test_a_pickle_can_call_nothing():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    for betas, cause in ((MakesAFolder(), "mkdir"), (np.array([[None]]), "other things than numbers")):
        glmsingle("TYPEB_FITHRF.npy", betas)
        with pytest.raises(ido.InputError, match=cause):
            read_scans("glm")
    assert not Path("made").exists()
