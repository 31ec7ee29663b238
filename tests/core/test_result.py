import copy
import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.core.serial import to_csv


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def small(name="numbers", **parts):
    return ido.Result("example", "Found.", {name: pd.DataFrame({"x": [0.1]})}, **parts)


def test_a_result_comes_back_whole(result):
    result = dataclasses.replace(result, arrays={"map": np.eye(2, dtype=np.float32)}, warnings=("Hm.",))
    for loaded in (ido.load(result.save("out")), copy.deepcopy(result)):
        for field in ("kind", "summary", "warnings", "settings", "seed", "version"):
            assert getattr(loaded, field) == getattr(result, field)
        assert list(loaded.tables) == list(result.tables)
        for name, table in result.tables.items():
            pd.testing.assert_frame_equal(loaded.tables[name], table, check_exact=True)
        np.testing.assert_array_equal(loaded.arrays["map"], result.arrays["map"], strict=True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.seed = 1


def test_format_version_1_opens():
    loaded = ido.load(Path(__file__).parent / "format_1")
    assert loaded.tables["weights"]["subject"].tolist() == ["01", "01", "02", "02"]
    assert ido.LinearObserver.from_result(loaded, subject="01").weights == pytest.approx([1, 0.5], abs=0.3)
    assert "Methods" in ido.report(loaded, "report.html").read_text("utf-8")


@given(st.lists(st.tuples(st.text(), st.floats(), st.booleans()), max_size=5))
def test_any_cells_survive(rows):
    table = pd.DataFrame(rows, columns=["label", "number", "flag"])
    loaded = ido.load(ido.Result("example", "", {"table": table}).save("out"))
    pd.testing.assert_frame_equal(loaded.tables["table"], table, check_exact=True)


def test_spreadsheets_run_no_label():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-1", "-x", "plain"], "value": -1.5})
    ido.Result("example", "", {"table": table}).save("out")
    rows = list(csv.reader(Path("out/table.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "-1", "'-x", "plain"]
    assert rows[1][1] == "-1.5"


def test_an_earlier_result_is_replaced_whole():
    small("old").save("out")
    small("new").save("out")
    assert set(contents("out")) == {"new.csv", "result.json"}


def test_other_files_are_never_overwritten():
    small().save("out")
    Path("out/trials.csv").write_text("precious")
    before = contents("out")
    for target in ("out", "out/trials.csv"):
        with pytest.raises(ido.InputError, match="new or empty folder"):
            small("trials").save(target)
    assert contents("out") == before


@pytest.mark.parametrize("name", ["map.npy", "map.nii", "result.json"])
def test_load_names_a_file_that_is_not_the_saved_one(name):
    small(arrays={"map": np.zeros(3)}, files={"map.nii": b"0.1"}).save("out")
    other = small(arrays={"map": np.ones(3)}).save("other")
    file = Path("out", name)
    file.write_bytes(
        contents(other)[name] if name == "map.npy" else file.read_bytes().replace(b"0.1", b"0.7")
    )
    with pytest.raises(ido.InputError, match=name):
        ido.load("out")
    with pytest.raises(ido.InputError, match="would be lost"):
        small().save("out")


def test_git_may_change_the_line_endings_of_the_record():
    manifest = small(settings={"é": 1e-7, 2: [1.0]}).save("out") / "result.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert ido.load("out").settings == {"é": 1e-7, "2": [1.0]}


def test_load_reads_again_if_another_run_saves_meanwhile(monkeypatch):
    small(arrays={"a": np.zeros(1)}).save("out")
    usual = np.lib.format.open_memmap

    def overtaken(*arguments, **options):
        monkeypatch.setattr(np.lib.format, "open_memmap", usual)
        small(arrays={"a": np.ones(1)}, seed=1).save("out")
        return usual(*arguments, **options)

    monkeypatch.setattr(np.lib.format, "open_memmap", overtaken)
    loaded = ido.load("out")
    assert (loaded.seed, loaded.arrays["a"].item()) == (1, 1)


@given(
    st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["+.3e", ".2E", "+g", "+.1%", " .0f"])
)
def test_numbers_stay_numbers_however_they_are_written(number, form):
    written = format(number % -1e9, form)
    table = pd.DataFrame({"label": [written, written + "+A1", "-.5", "-1,5"]})
    rows = list(csv.reader(to_csv(table).decode().splitlines()))
    assert [row[0] for row in rows[1:]] == [written, f"'{written}+A1", "-.5", "-1,5"]


def test_missing_damaged_and_newer_results_are_named():
    with pytest.raises(ido.InputError, match="holds no result"):
        ido.load("out")
    manifest = small(arrays={"a": np.ones(1)}).save("out") / "result.json"
    np.save("out/a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(ido.InputError, match="damaged"):
        ido.load("out")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(ido.InputError, match="Upgrade"):
        ido.load("out")
