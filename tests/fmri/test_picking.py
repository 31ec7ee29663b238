import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

RNG = np.random.default_rng(0)
IMAGES = [nib.Nifti1Image(100 + RNG.normal(size=(3, 3, 3, 80)), np.eye(4)) for _ in range(3)]


def events(duration):
    onsets = np.arange(8) * 18
    return pd.DataFrame(
        {
            "onset": onsets,
            "duration": duration,
            "shown": ["Face", "house", "face", "house"] * 2,
            "hit": [1] * 7 + [0],
        }
    )


@pytest.mark.parametrize("duration", [1, 12])
def test_picked_trials_are_those_of_the_whole_model(duration):
    reading = {"events": [events(duration)] * 3, "tr": 2, "derive": "kind = lower(shown)", "label": "kind"}
    whole = ido.fmri.read_scans(IMAGES, **reading)
    picked = ido.fmri.read_scans(IMAGES, **reading, where=["hit == 1", "run != 3"])
    kept = (whole.table["hit"] != 0) & (whole.table["run"] != 3)
    assert set(whole.state) - {"rest"} == {"face", "house"}
    assert picked.features.tolist() == whole.features[kept].tolist()
    assert len(picked.dropped) == (~kept).sum() > 0


def test_classes_that_differ_in_case_stay_apart_and_are_pointed_out():
    scans = ido.fmri.read_scans(IMAGES, events=[events(12)] * 3, tr=2, label="shown")
    assert {"Face", "face"} <= set(scans.state)
    assert any("shown=lower(shown)" in note for note in scans.notes)


@pytest.mark.parametrize("verb", ["decode", "searchlight"])
def test_commands_derive_and_pick(verb):
    for number, image in enumerate(IMAGES):
        image.to_filename(f"run{number}.nii")
        events(12).to_csv(f"run{number}.tsv", sep="\t", index=False)
    picking = ["--derive", "trial_type=lower(shown)", "--where", "hit == 1"]
    main(
        [
            verb,
            "run*.nii",
            "--events",
            "run*.tsv",
            "--tr",
            "2",
            "--permutations",
            "0",
            *picking,
            "--out",
            "out",
        ]
    )
    assert set(pd.read_csv("out/classes.csv")["label"]) == {"face", "house"}
    assert set(pd.read_csv("out/dropped.csv")["reason"]) == {"rest", "excluded by --where (hit == 1)"}
