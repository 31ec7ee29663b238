"""What a row is, and which columns it carries."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import idealobserver as ido
from idealobserver.fmri import read_patterns, read_scans
from idealobserver.fmri.reading.labelling import separating_labels


def labelled(study, order, **columns):
    """Two simulated runs of eight stretches of five volumes."""
    images = [study.image(f"run{run}.nii", study.volumes(run)) for run in (1, 2)]
    labels = {"condition": np.repeat(np.array(order * 2, dtype=object), 5), "run": np.repeat([1, 2], 40)}
    return read_scans(images, labels=study.table("labels.tsv", labels | columns))


def classes(scans, **options):
    table = ido.fmri.decode(scans, permutations=0, **options).tables["classes"]
    return table.query("decoded")["label"].tolist()


@pytest.mark.parametrize("rest", [0, "ITI", "isi", "null", None])
def test_a_label_between_all_others_is_rest(study, rest):
    scans = labelled(study, [rest, "a", rest, "b", rest, "b", rest, "a"])
    assert classes(scans) == ["a", "b"]
    assert "taken as rest" in " ".join(scans.notes)
    assert ido.fmri.decode(scans, permutations=0).tables["dropped"].to_numpy().tolist() == [["rest", 40]]


def test_other_labels_stay_classes(study):
    assert classes(labelled(study, [0, 1, 0, 2] * 2), classes=[0, 1]) == ["0", "1"]
    assert classes(labelled(study, [0, 1] * 4)) == ["0", "1"]
    assert classes(labelled(study, [0, 1, 2, 0, 2, 1, 0, 1])) == ["0", "1", "2"]
    assert classes(labelled(study, ["scrambled", "a", "scrambled", "b"] * 2)) == ["a", "b", "scrambled"]


def test_a_rare_third_label_does_not_turn_a_class_into_rest():
    labels = np.array([0, 1] * 20 + [0, 99, 0])
    assert separating_labels(labels, np.zeros(len(labels), dtype=int)) == []


def test_a_labels_file_keeps_its_columns_and_sessions_have_their_own_runs(study):
    own = {
        "run": 1,
        "session": np.repeat(["pre", "post"], 40),
        "rt": [0.5, None] * 40,
        "block": 7,
        "task": "x",
    }
    scans = labelled(study, ["a", "b"] * 4, **own)
    assert set(scans.table) == {"label", "condition", "seconds", "file_block", *own}
    assert (scans.table["rt"].mean(), scans.source["label"], "task" in scans.source) == (
        0.5,
        "condition",
        False,
    )
    assert (set(scans.groups), set(scans.table["run"])) == ({1, 2}, {1})


def test_blocks_have_the_values_on_which_their_events_agree(study):
    events = pd.DataFrame(
        {
            "onset": [6, 12, 40, 46],
            "duration": 6,
            "trial_type": ["a", "a", "b", "b"],
            "key": ["L", "R", "L", "L"],
            "rt": [0.5, 0.5, None, None],
        }
    )
    image = study.image("run.nii", study.volumes(0))
    table = read_scans(image, events=study.table("events.tsv", events)).table
    blocks = table.query("label != 'rest'").drop_duplicates("block")[["trial_type", "key", "rt"]]
    assert blocks.astype(object).fillna("").to_numpy().tolist() == [["a", "", 0.5], ["b", "L", ""]]
    assert table["rt"].dtype == float
    each = read_scans(image, events="events.tsv", design="trials", label="key")
    assert (each.table["trial_type"].tolist(), each.source["label"]) == (list("aabb"), "key")


def test_rest_is_recognised_among_events(study):
    events = pd.DataFrame(
        {"onset": 10 * np.arange(8), "duration": 10, "trial_type": ["a", "ITI", "b", "ITI"] * 2}
    )
    assert read_scans(study.image("run.nii", study.volumes(0)), events=events).source["rest_labels"] == [
        "ITI"
    ]


@pytest.mark.parametrize(("mean", "is_series"), [(5, False), (50, True)])
def test_positive_values_are_a_series_only_if_they_vary_little(study, mean, is_series):
    values = mean + np.random.default_rng(0).normal(size=(40, 60))
    images = [study.image(f"{index:02}.nii", row) for index, row in enumerate(values)]
    labels = pd.DataFrame({"label": np.arange(40) // 10 % 2, "run": np.arange(40) // 20})
    assert read_scans(images, labels=labels).cleaned == is_series


@pytest.mark.parametrize(("shift", "by"), [(0, "element"), (4, None)])
def test_structs_that_repeat_their_runs_are_participants(shift, by):
    rng = np.random.default_rng(0)
    runs, labels = np.divmod(np.arange(24), 6)
    structs = [(rng.normal(size=(24, 5 + n)), labels, runs + n * shift) for n in range(3)]
    savemat("all.mat", {"S": np.array(structs, dtype=[("beta", "O"), ("finger", "O"), ("run", "O")])})
    assert read_patterns("all.mat", features="beta*", label="finger", run="run").source.get("by") == by


def test_the_hemispheres_of_the_finger_data_are_participants(data):
    path = data / "fingers/data_recipe_correlation.mat"
    trials = read_patterns(path, features="Data*", label="condVec", run="partVec")
    assert trials.source["by"] == "element"
    assert "participant" in trials.notes[-1]
