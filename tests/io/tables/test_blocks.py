import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import idealobserver as ido
from idealobserver.io.tables.reading import read_table

RNG = np.random.default_rng(0)
TRIALS = pd.DataFrame({"x": RNG.normal(size=120).round(3), "said": RNG.integers(2, size=120)})


def save(records, name="t.mat"):
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(records, default=np.ndarray.tolist))
        return name
    array = np.empty(len(records), [(key, object) for key in records[0]])
    for index, record in enumerate(records):
        array[index] = tuple(record.values())
    savemat(name, {"data": array})
    return name


def blocks(length):
    parts = (TRIALS[start : start + length] for start in range(0, len(TRIALS), length))
    return [{name: cells.to_numpy() for name, cells in part.items()} for part in parts]


def assert_trials(source, n_trials=120, **reading):
    trials = ido.read_trials(source, **{"features": "x", "response": "said", **reading})
    assert trials.features[:, 0].tolist() == TRIALS["x"][:n_trials].tolist()
    assert trials.coded("response").codes.tolist() == TRIALS["said"][:n_trials].tolist()
    return trials


@pytest.mark.parametrize("name", ["t.mat", "t.json"])
@pytest.mark.parametrize(("n_trials", "growth"), [(12, 0), (30, 0), (30, 1)])
def test_traces_are_not_blocks(name, n_trials, growth):
    records = TRIALS[:n_trials].to_dict("records")
    for index, record in enumerate(records):
        record["eye"], record["buttons"] = RNG.integers(2, size=(2, 50 + growth * index))
    assert_trials(save(records, name), n_trials)
    assert_trials(name, n_trials, derive=["a=said", "b=a"], response="b")
    levels = ido.read_levels(name, level="x", response="said")
    assert len(levels) == n_trials


@pytest.mark.parametrize(("response", "n_trials"), [("choice", 12), ("said", 30)])
def test_traces_where_no_column_is_named(response, n_trials):
    traces = {"left": np.arange(50.0), "right": np.arange(50.0)}
    assert (
        len(read_table(save([{response: index % 2} | traces for index in range(n_trials)])).cells) == n_trials
    )


@pytest.mark.parametrize("name", ["t.mat", "t.json"])
@pytest.mark.parametrize("length", [10, 17, 58])  # the last block has 10 trials, one, or four
def test_blocks_of_any_length(name, length):
    records = [
        block | {"size": index, "flips": np.arange(300.0)} for index, block in enumerate(blocks(length))
    ]
    trials = assert_trials(save(records, name))
    assert trials.table["size"].tolist() == (np.arange(120) // length).tolist()


def test_a_block_that_was_not_run_and_a_letter_per_trial():
    assert_trials(save([*blocks(40), {"x": np.empty(0), "said": np.empty(0)}]))
    assert_trials(save([each | {"said": "".join("LR"[i] for i in each["said"])} for each in blocks(60)]))


def test_several_keys_in_a_trial_are_no_block():
    records = [{"x": x, "said": np.array([1, 2]), "rt": np.array([0.3, 0.5])} for x in TRIALS["x"]]
    assert len(read_table(save(records), outcomes=["said"]).cells) == 120


@pytest.mark.parametrize("turned", [False, True])
def test_matrices_of_blocks_by_trials(turned):
    matrices = {name: cells.to_numpy().reshape(4, 30) for name, cells in TRIALS.items()}
    savemat(
        "t.mat", {name: each.T if turned else each for name, each in matrices.items()} | {"sf": [1, 2, 4, 8]}
    )
    assert assert_trials("t.mat").table["sf"].tolist() == np.repeat([1, 2, 4, 8], 30).tolist()


def test_arrays_of_sessions_by_blocks_by_trials():
    savemat("t.mat", {"data": {name: cells.to_numpy().reshape(2, 3, 20) for name, cells in TRIALS.items()}})
    assert assert_trials("t.mat").table["index_1"].tolist() == [1] * 60 + [2] * 60


def test_matrices_of_trials_by_samples_stay():
    savemat("t.mat", {"x": np.ones((30, 4)), "resp": np.ones((30, 4)), "said": np.arange(30) % 2})
    assert read_table("t.mat").cells.shape == (30, 9)


def test_responses_that_were_broken_off_are_named():
    savemat("t.mat", {"x": TRIALS["x"].to_numpy(), "y": np.ones(120), "said": np.ones(119)})
    with pytest.raises(ido.InputError, match="`said`, which has 119 values for 120 rows"):
        assert_trials("t.mat")


def test_a_second_table_in_each_row_is_not_lost():
    day = TRIALS[:30].to_records(index=False).astype([("x", object), ("said", object)])
    save([{"who": who, "monday": day, "friday": day} for who in "ab"])
    with pytest.raises(ido.InputError, match=r"`data` and `data\.friday`"):
        read_table("t.mat")
    assert len(read_table("t.mat:*").cells) == 120
