from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

CLEAN = "subject,a,b,choice\nZoë,0.5,-1.25,left\nZoë,1.5,2,right\nBjörn,-0.75,3.5,right\nBjörn,2.25,0,left\n"
ROLES = {"features": ["a", "b"], "response": "choice"}


def read(text, encoding="utf-8", **options):
    Path("trials.csv").write_bytes(text.encode(encoding))
    return ido.read_trials("trials.csv", **(ROLES | options))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", " "), "utf-8"),
        (CLEAN.replace(",", " , "), "utf-8"),
        (CLEAN.replace("\n", ",\n"), "utf-8"),
        (CLEAN.replace("\n", "\n\n,,,\n"), "utf-8"),
        (CLEAN.replace("-", "−"), "utf-8"),
        (CLEAN.replace("subject,a,b,choice", "subject,A, B ,Choice"), "utf-8"),
        ("Experiment one,,,\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("3.5,right", "3.5,Right"), "utf-8"),
    ],
)
def test_files_as_people_save_them(text, encoding):
    trials = read(text, encoding)
    assert trials.features.tolist() == [[0.5, -1.25], [1.5, 2], [-0.75, 3.5], [2.25, 0]]
    assert [label.lower() for label in trials.response] == ["left", "right", "right", "left"]
    assert len(set(trials.response)) == 2
    assert trials.table.shape == (4, 2)
    assert trials.table["subject"].nunique() == 2
    assert trials.dropped.empty


def test_labels_stay_as_written():
    trials = read("id,cue,level,a,b,choice\n01,None,0.5,1,2,0\n1,NA,2,3,4,1\n")
    assert trials.table.to_numpy().tolist() == [["01", "None", 0.5, 0], ["1", "NA", 2, 1]]


def test_every_dropped_trial_is_counted_and_only_kept_rows_need_numbers():
    extra = "Zoë,press space,,\nZoë,1,,left\nZoë,inf,1,left\nZoë,1,1,NA\npilot,n.a.,1,left\n"
    trials = read(CLEAN + extra, where={"subject": ["Zoë", "björn"]})
    assert len(trials) == 4
    reasons = trials.dropped.index.value_counts().to_dict()
    assert reasons == {"empty response": 2, "empty or infinite feature": 2, "excluded by --where subject": 1}


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        (0, 1, None),
        (-1, 1, None),
        (2, 10, None),
        (2, 1, "1"),
        ("L", "R", None),
        (False, True, "true"),
        ("['z']", "['a']", "['a']"),
    ],
)
def test_every_response_coding_gives_one_result(simulated, trials, no, yes, positive):
    table = simulated.assign(choice=np.where(simulated["choice"] == "right", yes, no))
    fit = ido.fit_weights(
        read(table.drop(columns="subject").to_csv(), features=["a", "b", "c"], positive=positive)
    )
    plain = ido.Trials(trials.features, response=trials.response)
    assert fit.weights == pytest.approx(ido.fit_weights(plain).weights)


def test_features_come_in_file_order_and_intervals_pair_by_name():
    text = "two_y,one_x,two_x,one_y,choice\n1,2,30,40,L\n"
    trials = read(text, features="two_*", versus="one_*")
    assert (trials.names, trials.evidence.tolist()) == (("two_y", "two_x"), [[-39, 28]])
    assert read(CLEAN, features=["b", "a"]).names == ("a", "b")
    assert read(text, features="*").names == ("two_y", "one_x", "two_x", "one_y")


def test_states_with_other_labels_must_be_mapped(simulated):
    table = simulated.assign(state=np.where(simulated["state"] == "left", "west", "east"))
    with pytest.raises(ido.InputError, match="`state_map`"):
        ido.credit(ido.read_trials(table, state="state", **ROLES))
    mapped = ido.read_trials(table, state="state", state_map={"west": "left", "east": "right"}, **ROLES)
    assert mapped.state.tolist() == simulated["state"].tolist()


def test_a_wide_table_with_counts_has_absent_samples():
    trials = read("n,a,b,choice\n1,5,,L\n2,6,7,R\n2,8,,R\n", count="n")
    assert (trials.features.tolist(), trials.shown.tolist()) == (
        [[5, 0], [6, 7]],
        [[True, False], [True, True]],
    )
    assert len(trials.dropped) == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"response": "choise"}, "no column `choise`.*`response`: perhaps `choice`"),
        (CLEAN, {"features": "band_*"}, "no column `band_\\*`"),
        (CLEAN, {"features": "choice"}, "another role"),
        (CLEAN.replace("3.5", "high"), {}, "`b`.*`high`, in row 3"),
        (CLEAN.replace("3.5", '"1,234"').replace("-1.25", "1"), {}, "`1,234`"),
        (CLEAN.replace("subject", "a"), {}, "more than one column"),
        (CLEAN + "Zoë,1,5,2,left\n", {}, "more cells than the header"),
        (CLEAN, {"where": {"subject": "Ann"}}, "never holds `Ann`"),
        (CLEAN, {"versus": "subject"}, "same features for both"),
        (CLEAN, {"samples": "trials.csv"}, "go together"),
        ("", {}, "no trials"),
        ("a,b,choice\n", {}, "no trials"),
    ],
)
def test_bad_input_names_its_cause(text, options, message):
    with pytest.raises(ido.InputError, match=message):
        read(text, **options)


def test_a_dataframe_is_not_changed(simulated):
    before = simulated.copy()
    ido.read_trials(simulated, state="state", state_map={"left": "L"}, **ROLES)
    pd.testing.assert_frame_equal(simulated, before)


def test_a_level_of_na_is_empty_unless_it_marks_the_trials_without_a_signal():
    text = (
        "a,b,choice,truth,coh\n1,2,left,left,0.1\n2,1,right,right,0.2\n3,1,left,right,{}\n1,3,left,left,{}\n"
    )
    roles = {"state": "truth", "level": "coh"}
    empty = read(text.format("", 0.2), **roles)
    from_r = read(text.format("NA", 0.2), **roles)
    assert from_r.level.tolist() == empty.level.tolist() == [0.1, 0.2, 0.2]
    assert list(from_r.dropped.index) == ["empty level"]
    assert from_r.notes == ("In column `coh`, `NA` is read as empty.",)
    assert len(read(text.replace("0.1", "NA").format(0.2, "NA"), **roles)) == 4
