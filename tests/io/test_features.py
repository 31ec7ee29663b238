"""Patterns pass over the columns that have another role, and a wrong name is told the table's columns."""

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.core.columns import its_columns

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
SERIES = ("s1", "s2", "s3")


@pytest.fixture
def table():
    rng, row = np.random.default_rng(0), np.arange(360)
    table = pd.DataFrame(rng.normal(size=(360, 3)), columns=SERIES)
    return table.assign(said=table["s1"] + rng.normal(size=360) > 0, half=row % 2)


@pytest.mark.parametrize("analysis", [ido.credit, ido.information, ido.template])
def test_a_pattern_passes_over_what_the_analysis_names(table, analysis):
    who = np.arange(360) // 90
    table = table.assign(sitter=np.array(["01", "1", "02", "2"])[who], size=who * 1.5, set=table["half"])
    table.assign(stretch=np.arange(360) // 45).to_csv("t.csv", index=False)
    design = {"by": "set", "participant": "sitter", "covariate": "size", "block": "stretch"}
    by_pattern, by_name = (
        analysis("t.csv", features=features, response="said", n_permutations=0, **design)
        for features in ("s*", SERIES)
    )
    for name, expected in by_name.tables.items():
        pd.testing.assert_frame_equal(by_pattern.tables[name], expected)
    assert by_pattern.settings["n_participants"] == 4


def test_patterns_of_features_and_of_controls_share_out_the_columns(table):
    table = table.assign(s_time=np.sin(np.arange(360)), set=table["half"], subject=1)
    options = {"response": "said", "by": "set", "n_permutations": 0, "n_resamples": 0}
    for features, control in (("s*", "s_t*"), (SERIES, "s*")):
        result = ido.credit(table, features=features, control=control, **options)
        assert result.settings["control"] == ["s_time"]
        assert tuple(result.tables["weights"]["feature"].unique()) == SERIES


@pytest.mark.parametrize("name", ["subject", "Subj_ID", "session", "strength_level", "side", "state"])
def test_a_usual_name_is_passed_over_and_that_is_said(table, name):
    table = table.assign(**{name: table["half"]})
    trials = ido.read_trials(table, features="[sS]*", response="said")
    assert trials.names == SERIES and name in trials.table
    assert f"`{name}`" in " ".join(trials.notes)
    assert ido.read_trials(table, features=["[sS]*", name], response="said").names == (*SERIES, name)


@pytest.mark.parametrize(
    "names", [("contrast", "size"), ("contrast_1", "contrast_2"), ("cat", "rat"), ("state", "side")]
)
def test_features_with_such_names_are_kept(table, names):
    table = table[["s1", "s2", "said"]].set_axis([*names, "said"], axis=1)
    assert ido.read_trials(table, features="*", response="said").names == names


def test_a_participant_who_is_found_keeps_the_code_as_written(table):
    table.assign(subject=np.where(table["half"], "01", "1")).to_csv("t.csv", index=False)
    assert set(ido.read_trials("t.csv", features="s*", response="said").table["subject"]) == {"01", "1"}


def test_cues_and_voxels_pass_over_them_too(table):
    kind = np.arange(360) % 3
    cues = {"seen": table["s1"].mask(kind == 0), "sensed": (table["s1"] + table["s2"] / 9).mask(kind == 1)}
    answers = table[["said"]].assign(**cues, set=table["half"])
    fused = ido.cues.fuse(answers, cues="s*", response="said", by="set")
    assert "set" in fused.tables["fusion"]

    table.assign(site=table["half"], run=np.arange(360) // 90).to_csv("t.csv", index=False)
    options = "--features s* --label said --run run --by site --permutations 0 --out out"
    main(["decode", "t.csv", *options.split()])
    assert ido.load("out").arrays["sub-0_voxels"].tolist() == [0, 1, 2]


def test_a_wrong_condition_is_told_every_column_or_its_other_role(table):
    trials = ido.read_trials(table, features="s*", response="said")
    with pytest.raises(ido.InputError, match="are `s1`, `s2`, `s3`, `said` and `half`"):
        ido.credit(trials, by="halve")
    with pytest.raises(ido.InputError, match="`s2` already has another role"):
        ido.credit(trials, by="s2")


def test_many_columns_are_listed_wholly_or_not_at_all():
    voxels = [f"v{number}" for number in range(900)]
    assert its_columns(["run", *voxels, "label"]) == "Its columns are `run`, `v0` to `v899` and `label`."
    assert its_columns(["x" * length for length in range(1, 61)]).startswith("It has 60 columns")
