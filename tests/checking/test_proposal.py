import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

N = 400
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 6))
NOISE = RNG.normal(size=N)
CHANCE = RNG.random(N)
CONTRAST = np.tile([0.02, 0.04, 0.08, 0.16, 0.32], N // 5)
SEEN = 1 - np.exp(-((CONTRAST / 0.1) ** 2))
SIDE = RNG.choice([-1, 1], N)
PLACE = RNG.integers(4, size=N)
QUICK = {"credit": ["--permutations", "19", "--resamples", "0"], "threshold": [], "fuse": []}


def key(evidence):
    return np.where(evidence + NOISE > 0, "right", "left")


def series(stem, columns):
    return {f"{stem}{number}": X[:, column] for number, column in enumerate(columns, 1)}


def cues():
    seen = np.where(PLACE == 0, np.nan, X[:, 0])
    felt = np.where(PLACE == 1, np.nan, X[:, 0] + 0.3 * X[:, 1])
    return {"seen": seen, "felt": felt, "choice": key(2 * np.nanmean([seen, felt], axis=0))}


FORCED = {"contrast": CONTRAST, "correct": 1 * (CHANCE < 0.5 + SEEN / 2)}
AMONG_FOUR = {"contrast": CONTRAST, "correct": 1 * (CHANCE < 0.25 + 0.75 * SEEN)}
BANDS = series("band_", range(3)) | {"choice": key(X[:, 0])}
PAIR = series("first_p", range(3)) | series("second_p", range(3, 6))
SIGNED = {"coh": SIDE * CONTRAST, "response": key(10 * SIDE * CONTRAST)}


def checked(source, capsys):
    """The last paragraph of `check`."""
    main(["check", str(source)])
    return capsys.readouterr().out.split("\n\n")[-1].splitlines()


def ran(command):
    _, verb, *words = shlex.split(command)
    main([verb, *words, *QUICK[verb], "--out", "out"])
    return ido.load("out")


@pytest.mark.parametrize(
    ("columns", "verb", "options"),
    [
        (FORCED, "threshold", "--level contrast --correct correct"),
        (
            FORCED | {"phase": ["Practice"] * 20 + ["main run"] * (N - 20)},
            "threshold",
            '--level contrast --correct correct --where "phase=main run"',
        ),
        (
            AMONG_FOUR | {"target": PLACE, "response": np.where(AMONG_FOUR["correct"], PLACE, 3 - PLACE)},
            "threshold",
            "--level contrast --correct correct --chance 0.25",
        ),
        (
            SIGNED | {"correct": (SIGNED["response"] == "right") == (SIDE > 0), "response_time": PLACE % 2},
            "threshold",
            "--level coh --response response",
        ),
        (
            {"contrast": CONTRAST, "key_resp.keys": np.where(CHANCE < SEEN, "f", "j")},
            "threshold",
            "--level contrast --response key_resp.keys --positive f",
        ),
        (
            BANDS | {"band_mean": X.mean(axis=1), "target": key(X[:, 1])},
            "credit",
            '--features "band_[0-9]*" --response choice --state target',
        ),
        (
            PAIR | {"chose_first": 1 * (X[:, 0] - X[:, 3] > NOISE)},
            "credit",
            '--features "second_p*" --versus "first_p*" --response chose_first --positive 0',
        ),
        (
            {"trial": range(N), "contrast": X[:, 0], "tilt (°)": X[:, 1], "rt": CHANCE, "key": key(X[:, 0])},
            "credit",
            '--features contrast "tilt (°)" --response key',
        ),
        (cues(), "fuse", "--cues seen felt --response choice"),
    ],
)
def test_the_layout_chooses_the_verb_and_roles(columns, verb, options, capsys):
    pd.DataFrame(columns).to_csv("my trials.csv", index=False)
    assert checked("my trials.csv", capsys)[-1] == f'idealobserver {verb} "my trials.csv" {options}'


@pytest.mark.parametrize(
    ("columns", "role"),
    [
        (AMONG_FOUR, "chance"),
        (FORCED | {"response": PLACE}, "chance"),
        (FORCED | {"strength": 2 * CONTRAST}, "level"),
        (FORCED | {"contrast": -CONTRAST}, "level"),
        (FORCED | {"contrast": SIDE * CONTRAST}, "level"),
        (FORCED | {"subject": PLACE, "observer": SIDE}, "participant"),
        ({"soa": X[:, 0], "response": np.abs(X[:, 0] - 0.2) < 0.7}, "level"),
        (BANDS | {"choice": np.digitize(X[:, 0], [-0.5, 0.5])}, "response"),
        (BANDS | {"button": SIDE}, "response"),
        (series("s", range(3)) | {"answer": SIDE, "y": PLACE % 2, "correct": CHANCE < 0.7}, "response"),
        (BANDS | series("tilt_", range(3, 6)), "features"),
        (BANDS | {"band_3": np.where(PLACE, X[:, 2], np.nan)}, "features"),
        ({"a": X[:, 0], "b": X[:, 1], "size": CHANCE, "choice": key(X[:, 0])}, "features"),
        (series("band_", range(3)) | {"choice $(x)": key(X[:, 0])}, "response"),
        (
            {"a": np.where(PLACE == 0, np.nan, X[:, 0]), "b": np.where(PLACE == 1, np.nan, X[:, 1])}
            | {"choice": key(X[:, 0] + X[:, 1])},
            "cues",
        ),
        ({"contrast": [1], "choice": ["left"]}, "response"),
    ],
)
def test_a_doubtful_table_gets_no_command_and_its_unfilled_role(columns, role):
    summary = ido.check(pd.DataFrame(columns)).summary
    assert f"Not filled: `{role}`" in summary
    assert summary.splitlines()[-1].startswith("No analysis is proposed")


def test_the_command_runs_and_recovers_the_observer(capsys):
    chose_first = 1 * (X[:, 0] - X[:, 3] > NOISE)
    pd.DataFrame(PAIR | {"chose_first": [*chose_first[:-3], 9, 9, 9]}).to_csv("trials.csv", index=False)
    *said, command = checked("trials.csv", capsys)
    assert "Left out: 3 trials with rare values of `chose_first`." in said
    assert ran(command).tables["weights"]["weight"].tolist() == pytest.approx([1, 0, 0], abs=0.25)


def test_python_gets_a_call_that_runs():
    table = pd.DataFrame(FORCED)
    call = ido.check(table).summary.splitlines()[-1]
    assert call == "ido.threshold(table, level='contrast', correct='correct')"
    fitted = eval(call, {"ido": ido, "table": table}).tables["thresholds"].iloc[0]
    assert fitted["low"] < 0.1 * np.sqrt(np.log(2)) < fitted["high"]


def test_labels_that_differ_in_case_are_pointed_out(capsys):
    pd.DataFrame({"side": ["AV", "Av", "V", "A"] * 5, "x": range(20)}).to_csv("trials.csv", index=False)
    main(["check", "trials.csv"])
    said = capsys.readouterr().out
    assert "apart: `AV` and `Av`" in said and '`--derive "side=lower(side)"`' in said


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("heading/trials.csv", "fuse --cues vest_deg vis_deg --response response --by noise_level"),
        ("optic_flow/trials.csv", "threshold --level Coh --correct Acc"),
        ("dots_kernel/trials.csv", "threshold --level coh --response choice"),
        ("pitch/wide_600trials.csv", 'credit --features "second_p*" --versus "first_p*"'),
        ("formats_tables/trials.csv", "credit --features shape shade --response choice"),
        ("rat/trials.csv", None),
        ("pitch/long_subj1.csv", None),
        ("direction_reports/trials.csv", None),
        ("raw_exports/opensesame.csv", None),
        ("raw_exports/psychopy_builder_cr.csv", None),
        ("raw_exports/eprime_export.txt", None),
        ("raw_exports/jspsych_rt_task.json", None),
    ],
)
def test_real_tables(file, options, capsys):
    path = Path(os.environ.get("IDEALOBSERVER_DATA", "absent"), file)
    if not path.exists():
        pytest.skip("needs the real data")
    command = checked(path, capsys)[-1]
    if options is None:
        assert command.startswith("No analysis is proposed")
        return
    verb, options = options.split(" ", 1)
    assert command.startswith(f"idealobserver {verb} ")
    assert options in command
    if path.stat().st_size < 200_000:  # the others take too long
        assert ran(command).kind == verb
