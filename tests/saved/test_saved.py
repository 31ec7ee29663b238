"""Results that version 0.2.0 saved must open in every later release.

Each archive in ``0.2.0`` is the whole folder that `Result.save` of that version wrote, for one kind of
result. The data were simulated: `simulate` gave the responses to cues, pixels and dots, and NumPy's generator
gave the psychometric trials, the movies and the scans. ``demo`` is the tour and ``reproduce`` the experiment
``ideal``. ``credit``, ``fuse`` and ``threshold`` have three subjects, of whom one has too few trials, and
``template`` has two. The folders are zipped so that git leaves their line endings, and so their checksums, as
they are.

Never make them again with a later version: they stand for the folders that users already have.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido

ARCHIVES = Path(__file__).parent / "0.2.0"

# The figures that version 0.2.0 drew from each.
FIGURES = {
    "check": [],
    "credit": ["weights", "group", "information", "efficiency", "calibration", "axes"],
    "decode": ["accuracy", "confusion", "patterns", "weights", "transfer", "overlap"],
    "demo": ["credit", "fuse", "template", "dots", "energy", "decode"],
    "dots": ["step"],
    "dots_fit": ["scores", "directions"],
    "dots_predict": ["directions", "iterations", "free_energy"],
    "dots_threshold": ["thresholds", "accuracy"],
    "energy": ["shares"],
    "energy_table": ["means"],
    "fuse": ["fusion", "sigmas", "conflict"],
    "information": ["information"],
    "observer_threshold": ["accuracy"],
    "reproduce": ["ideal"],
    "searchlight": ["significant", "accuracy", "information"],
    "template": ["template", "groups"],
    "threshold": ["curves", "thresholds"],
}
FIELDS = ("kind", "summary", "warnings", "settings", "seed", "version")


@pytest.fixture(params=FIGURES)
def folder(request, tmp_path):
    with zipfile.ZipFile(ARCHIVES / f"{request.param}.zip") as archive:
        archive.extractall(tmp_path / request.param)
    return tmp_path / request.param


def test_every_archive_is_tested():
    assert {path.stem for path in ARCHIVES.glob("*.zip")} == set(FIGURES)


def test_it_loads_whole(folder):
    record = json.loads((folder / "result.json").read_bytes())
    result = ido.load(folder)

    assert (result.kind, result.version) == (folder.name, "0.2.0")
    assert (result.summary, result.seed) == (record["summary"], record["seed"])
    assert list(result.warnings) == record["warnings"]
    assert dict(result.settings) == record["settings"]

    assert list(result.tables) == list(record["tables"])
    for name, columns in record["tables"].items():
        table = result.tables[name]
        assert list(table) == [column["name"] for column in columns]
        for column in columns:
            cells = table[column["name"]]
            assert [as_json(cell) for cell in cells] == column["values"], (name, column["name"])
            if column["dtype"] != "str":  # pandas 2 has no such type, and holds text as objects
                assert str(cells.dtype) == column["dtype"]

    assert list(result.arrays) == record["arrays"]
    for name, array in result.arrays.items():
        np.testing.assert_array_equal(array, np.load(folder / f"{name}.npy"), strict=True)

    assert dict(result.files) == {name: (folder / name).read_bytes() for name in record["images"]}


def as_json(cell):
    if pd.isna(cell):
        return None
    return str(cell) if cell in (np.inf, -np.inf) else cell


def test_it_gives_a_report_and_its_figures(folder):
    result = ido.load(folder)
    page = ido.report(result, "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/svg+xml") >= len(FIGURES[folder.name])
    for name in FIGURES[folder.name]:
        figure = ido.plot(result, name)
        assert any(axes.has_data() for axes in figure.axes), name


def test_it_can_be_saved_over_its_own_folder_and_loads_equal(folder):
    result = ido.load(folder)
    again = ido.load(result.save(folder))

    for field in FIELDS:
        assert getattr(again, field) == getattr(result, field)
    assert list(again.tables) == list(result.tables)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table, check_exact=True)
    assert list(again.arrays) == list(result.arrays)
    for name, array in result.arrays.items():
        np.testing.assert_array_equal(again.arrays[name], array, strict=True)
    assert dict(again.files) == dict(result.files)
