import sys
from functools import partial

import h5py
import matio
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import idealobserver as ido
from idealobserver.io.media.arrays import read_array
from idealobserver.io.tables.reading import read_table

TRIALS = pd.DataFrame(
    {"x": np.arange(48) + 0.5, "level": np.arange(48.0) % 3, "key": ["left", "ü", "07"] * 16}
)
STRING = np.dtypes.StringDType(na_object=np.nan)


@pytest.fixture(params=["v7", "v7.3"])
def save(request):
    return partial(matio.save_to_mat, "t.mat", version=request.param)


def stored(value):
    if isinstance(value, str):
        return np.array([value])
    return np.array([[value]], dtype=float) if np.isscalar(value) else value


def cells(values, shape=(1, -1)):
    return np.fromiter(values, dtype=object).reshape(shape)


def structs(records, shape=(1, -1)):
    records = records.to_dict("records") if isinstance(records, pd.DataFrame) else records
    array = np.empty(len(records), [(name, object) for name in records[0]])
    for name in records[0]:
        array[name] = cells((stored(record[name]) for record in records), -1)
    return array.reshape(shape)


def struct(**fields):
    return structs([fields])


def blocks(n_blocks):
    return [block.reset_index(drop=True) for _, block in TRIALS.groupby(np.arange(48) * n_blocks // 48)]


def assert_trials(source="t.mat"):
    table = read_table(source)
    found = table.cells[list(TRIALS)].astype(str).to_numpy().tolist()
    assert found == TRIALS.astype({"level": int}).astype(str).to_numpy().tolist()
    return table


@pytest.mark.parametrize("shape", [(4, 12), (2, 2, 12), (4, 1, 12)])
def test_a_struct_array_is_read_whole_with_its_trials_in_order(save, shape):
    save({"data": structs(TRIALS, shape)})
    table = assert_trials()
    assert table.cells["index_1"].tolist() == np.repeat(np.arange(shape[0]) + 1, 48 // shape[0]).tolist()
    assert "running fastest" in table.notes[0]
    save({"exp": struct(data=structs(TRIALS, shape).T, screen=np.ones((1, 4)))})
    assert assert_trials().cells["index_1"].tolist() == list(range(1, 13)) * 4
    assert_trials("t.mat:exp.data")


def test_trial_numbers_tell_the_order_of_time(save):
    for numbers in (np.arange(48), np.arange(48) % 4):
        save({"data": structs(TRIALS.assign(trial=numbers), (12, 4))})
        assert_trials()


@given(st.lists(st.integers(2, 4), min_size=2, max_size=4))
def test_each_element_keeps_its_indices(shape):
    values = np.arange(np.prod(shape)).reshape(shape)
    savemat("t.mat", {"data": structs([{"x": x} for x in values.flat], shape)})
    found = read_table("t.mat").cells
    assert sorted(found["x"]) == list(values.flat)
    assert values[tuple(found.filter(like="index_").to_numpy().T - 1)].tolist() == found["x"].tolist()


def vectors(block):
    return {
        name: cells(map(stored, each)) if name == "key" else each.to_numpy()[None]
        for name, each in block.items()
    }


LAYOUTS = {
    "cells of structs": lambda: cells((struct(**row) for row in TRIALS.to_dict("records")), (4, 12)),
    "cells of struct arrays": lambda: cells(map(structs, blocks(24))),
    "grid of struct arrays": lambda: cells(map(structs, blocks(6)), (2, 3)),
    "cells of structs of vectors": lambda: cells(struct(**vectors(each)) for each in blocks(2)),
    "cells beside a vector": lambda: struct(order=np.ones((1, 4)), all=cells(map(structs, blocks(4)))),
    "blocks of trials": lambda: structs(
        [{"trials": structs(each), "set": struct(a=1)} for each in blocks(24)]
    ),
    "three levels": lambda: structs(
        [
            {"part": structs([{"t": structs(each)} for each in half])}
            for half in (blocks(4)[:2], blocks(4)[2:])
        ]
    ),
    "table": lambda: TRIALS,
    "categorical": lambda: TRIALS.astype({"key": "category"}),
    "cells in a table": lambda: TRIALS.assign(key=cells(map(stored, TRIALS["key"]), -1)),
    "table in a struct": lambda: struct(run=struct(log=TRIALS), rate=60),
    "cells of tables": lambda: cells(blocks(3)),
    "a table per subject": lambda: structs([{"who": "a", "log": each} for each in blocks(3)]),
    "strings": lambda: struct(**vectors(TRIALS) | {"key": np.array([TRIALS["key"]], dtype=STRING)}),
    "a string per trial": lambda: structs(
        [row | {"key": np.array([[row["key"]]], dtype=STRING)} for row in TRIALS.to_dict("records")], (4, 12)
    ),
    "grid of cells": lambda: cells(map(stored, [*TRIALS, *TRIALS.to_numpy().flat]), (49, 3)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(save, layout):
    save({"data": LAYOUTS[layout](), "seed": stored(1)})
    assert_trials()


def test_blocks_of_vectors_are_reported(save):
    save({"data": structs(list(map(vectors, blocks(2))))})
    assert "end to end" in assert_trials().notes[0]


def test_what_a_trial_holds_stays_in_its_row(save):
    pair = structs([{"contrast": 1}, {"contrast": 2}])
    save({"data": structs([row | {"stim": pair} for row in TRIALS.to_dict("records")])})
    assert set(assert_trials().cells["stim.contrast_2"]) == {2}


def test_trials_that_were_never_run_are_counted(save):
    data = structs(TRIALS.assign(key=["f", "j"] * 24), (4, 12))
    for name in TRIALS:
        data[name][3, 7:] = cells([np.empty((0, 0))] * 5, -1)
    save({"data": data})
    trials = ido.read_trials("t.mat", features="x", response="key")
    assert len(trials) == 43 and trials.dropped["index_2"].tolist() == [8, 9, 10, 11, 12]


def test_values_are_those_of_writetable(save):
    hit, contrast = np.array([True, False, True]), np.float32([0.1, 0.2, 0.1])
    save({"t": pd.DataFrame({"hit": hit, "c": contrast, "key": pd.Categorical(["a", None, "b"])})})
    assert read_table("t.mat").cells.to_csv(index=False).split() == [
        "hit,c,key",
        "1,0.1,a",
        "0,0.2,",
        "1,0.1,b",
    ]


def test_several_tables_are_named(save):
    save({"practice": TRIALS[:24], "main": TRIALS, "noise": np.ones((2, 3, 4))})
    with pytest.raises(ido.InputError, match=r"t\.mat:main"):
        read_table("t.mat")
    assert_trials("t.mat:main")
    assert len(read_table("t.mat:*").cells) == 72
    assert read_array("t.mat").shape == (2, 3, 4)


def test_without_the_library_the_rest_is_read(save, monkeypatch):
    save({"log": TRIALS, "data": LAYOUTS["a string per trial"]()})
    monkeypatch.setitem(sys.modules, "matio", None)
    table = read_table("t.mat")
    assert table.cells["x"].tolist() == TRIALS["x"].tolist() and "mat-io" in table.notes[-1]
    for source in ("t.mat", "t.mat:log"):
        with pytest.raises(ido.InputError, match=r"pip install .mat-io"):
            ido.read_trials(source, features="x", response="key")


def test_a_claim_beyond_the_limit_is_refused():
    matio.save_to_mat("t.mat", {"data": cells([stored(1), stored(2)])})
    with h5py.File("t.mat", "a") as file:
        file["data"][0, 0] = file["#refs#"].create_dataset("huge", (10**6, 10**6), float, chunks=True).ref
    with pytest.raises(ido.InputError, match="at most"):
        read_table("t.mat:data")


def test_version_4():
    savemat("t.mat", {"x": np.arange(30.0), "y": np.ones(30)}, format="4")
    assert read_table("t.mat").cells.shape == (30, 2)
