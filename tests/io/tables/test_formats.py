import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import hdf5storage
import nibabel as nib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.io.tables.reading import read_table

CLEAN = pd.DataFrame(
    {
        "subject": ["01", "01", "Zoë", "Zoë"],
        "a_1": [0.5, 1.5, -0.75, 1234.5],
        "a_2": [-1.25, np.nan, 3.5, 0],
        "block": [1, 2, 1, 2],
        "choice": ["left", "right", "right", "left"],
    }
)
CSV = CLEAN.to_csv(index=False)
COLUMNS = {name: each.to_numpy(object if each.dtype.kind == "O" else float) for name, each in CLEAN.items()}


def assert_clean(source):
    trials = ido.read_trials(source, features="a_*", response="choice")
    assert trials.features.tolist() == [[0.5, -1.25], [-0.75, 3.5], [1234.5, 0]]
    assert trials.table[["subject", "block", "choice"]].to_numpy().tolist() == [
        ["01", 1, "left"],
        ["Zoë", 1, "right"],
        ["Zoë", 2, "left"],
    ]
    assert list(trials.dropped.index) == ["empty or infinite feature"]
    return trials


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace("1234.5", '"1,234.5"'),
        CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CSV.replace(",", "\t").replace(".", ",").replace("1234", "1\u00a0234"),
        CSV.replace("0.5,", "[0.5],"),
        CSV.replace("Zoë,1234", " Zoë ,1234").replace("01,1.5", "Zoë,1.5"),
        "sep=,\nExported by,me,today\n\n" + CSV,
        "# a comment, with, many, commas, in it\n# " + CSV,
        "\n".join(
            f'"{place}" ' * (place > 0) + " ".join(f'"{cell or "NA"}"' for cell in line.split(","))
            for place, line in enumerate(CSV.splitlines())
        ),
        CSV.replace("Zoë,-", "\n\ufeff" + CSV.splitlines()[0] + "\nZoë,-"),
        CSV + "Mean,309,0.75,1.5,\nSD,617,2.5,0.6,\n",
        CSV + "Total,1235.75,2.25,6,\n",
        f"```csv\n{CSV}```\n",
        CSV.replace("Zoë,-", CSV.splitlines()[0] + "\nZoë,-"),
        CSV.replace("choice", "choice,gaze").replace("left", "left," + "x" * 200_000, 1),
    ],
    ids=range(14),
)
def test_text_as_people_save_it(text):
    Path("t.csv").write_text(text, "utf-8")
    assert_clean("t.csv")


def test_a_point_that_could_mark_thousands_is_refused():
    Path("t.csv").write_text("a;b;key\n0,5;1.250;L\n1,5;980;R\n")
    with pytest.raises(ido.InputError, match=r"`1\.250` in column `b` could"):
        ido.read_trials("t.csv", features=["a", "b"], response="key")


def test_workbooks():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    book.active.append(["Collected on Monday"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Experiment 1"],
        [],
        list(CLEAN),
        *CLEAN.astype(object).where(CLEAN.notna(), None).to_numpy().tolist(),
    ]:
        sheet.append(row)
    sheet.merge_cells("A6:A7")
    book.save("t.xlsx")
    assert_clean("t.xlsx")
    book.copy_worksheet(sheet).title = "Again"
    book.save("t.xlsx")
    with pytest.raises(ido.InputError, match=r"t\.xlsx:Data"):
        assert_clean("t.xlsx")
    assert_clean("t.xlsx:again")
    assert read_table("t.xlsx:*a*").cells["sheet"].tolist() == ["Data"] * 4 + ["Again"] * 4


@pytest.mark.parametrize("save", [savemat, hdf5storage.savemat])
@pytest.mark.parametrize("layout", ["struct", "array", "loose", "matrix field"])
def test_matlab_files(save, layout):
    rows = np.array(
        [tuple(row) for row in zip(*COLUMNS.values(), strict=True)],
        dtype=[(name, object) for name in COLUMNS],
    )
    packed = {
        "a": CLEAN[["a_1", "a_2"]].to_numpy(),
        **{name: COLUMNS[name] for name in ("subject", "block", "choice")},
    }
    save(
        "t.mat",
        {
            "struct": {"run": {"data": COLUMNS}},
            "array": {"data": rows},
            "loose": COLUMNS,
            "matrix field": {"data": packed},
        }[layout],
    )
    assert_clean("t.mat")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.to_json(orient="records"),
        CLEAN.to_json(orient="records", lines=True),
        CLEAN.to_json(),
        CLEAN.to_json(orient="split"),
        CLEAN.to_json(orient="index"),
        json.dumps(
            [
                {"subject": who, "trials": rows.drop(columns="subject").to_dict("records")}
                for who, rows in CLEAN.groupby("subject")
            ]
        ),
        json.dumps(CLEAN.to_dict("list")),
        json.dumps(
            {
                "version": 2,
                "trials": CLEAN.assign(a=CLEAN[["a_1", "a_2"]].to_numpy().tolist())
                .drop(columns=["a_1", "a_2"])
                .to_dict("records"),
            }
        ),
    ],
    ids=range(8),
)
def test_json(text):
    Path("t.json").write_text(text, "utf-16")
    assert_clean("t.json")


def test_several_files_are_stacked_with_their_names(capsys):
    CLEAN[:2].to_csv("s2.csv", index=False)
    CLEAN[2:].rename(columns=str.upper).iloc[:, ::-1].to_csv("s10.csv", index=False, sep=";", decimal=",")
    for source in ("s*.csv", ["s2.csv", Path("s10.csv")]):
        assert assert_clean(source).table["file"].tolist() == ["s2.csv", "s10.csv", "s10.csv"]
    main(["check", "s2.csv", "s10.csv", "--out", "out"])
    assert "choice: labels: `left` (2) and `right` (2)" in capsys.readouterr().out
    assert pd.read_csv("out/columns.csv")["n_empty"].tolist() == [0, 0, 0, 1, 0, 0]
    with pytest.raises(ido.InputError, match="No file matches"):
        read_table("t*.csv")


def test_oddities_far_down_a_file():
    rows = [f"s1\t{place % 2}\tL" for place in range(3000)]
    rows[2000], rows[2500] = "a long label\t1\tR", "s1\t0\tR\t"
    Path("t.tsv").write_text("\n".join(["who\tx\tkey", *rows]))
    assert read_table("t.tsv").cells["who"].value_counts().to_dict() == {"s1": 2999, "a long label": 1}
    rows[1000], rows[1500] = '"oops\t1\tL', '"again\t1\tL'
    Path("t.tsv").write_text("\n".join(["who\tx\tkey", *rows]))
    with pytest.raises(ido.InputError, match="stray quote"):
        read_table("t.tsv")


def test_guesses_leave_ordinary_data_alone():
    Path("t.csv").write_text(
        "rule,cond,x\nmin,AB,1\nmax,ab,2\nfirst,AB,3\n\nlast,ab,none\nmode,other,4\nmean,other,5\n"
    )
    table = read_table("t.csv")
    assert len(table.cells) == 6 and table.cells["cond"].nunique() == 3


def test_matlab_structs_of_blocks_and_with_other_fields():
    x, keys = np.arange(60.0) / 7, "LR" * 30
    blocks = np.array(
        [(x[:25], keys[:25].count("L") + x[:25]), (x[25:], x[25:])], dtype=[("x", object), ("y", object)]
    )
    savemat("t.mat", {"data": {"key": keys, "rt": x, "n": x, "flips": np.arange(999.0), "stim": {"x": x}}})
    cells = read_table("t.mat").cells
    assert cells["stim.x"].tolist() == x.tolist() and "".join(cells["key"]) == keys
    savemat("t.mat", {"block": blocks})
    assert read_table("t.mat").cells["x"].tolist() == x.tolist()
    savemat("t.mat", {"data": x.reshape(20, 3), "colour": np.ones(3)})
    assert read_table("t.mat").cells.shape == (20, 3)


def test_none_is_no_key_beside_two_responses():
    table = pd.DataFrame({"x": range(5), "key": ["f", "j", "None", "j", "undefined"]})
    assert len(ido.read_trials(table, features="x", response="key")) == 3


@pytest.mark.parametrize(
    ("file", "shape", "column", "value"),
    [
        ("psychopy_pavlovia_bom.csv", (808, 232), "psychopyVersion", "2022.2.5"),
        ("psychopy_builder_cr.csv", (220, 47), "exemplar", "pic1.jpg"),
        ("psychopy_multikey_GPL.csv", (2, 10), "session", "001"),
        ("opensesame.csv", (272, 97), "correct", "undefined"),
        ("jspsych_rt_task.json", (24, 15), "trial_type", "preload"),
        ("eprime_export.txt", (72, 102), "Subject", "PILOT"),
        ("matlab_numeric_matrix.mat", (3307, 10), "1", 1),
    ],
)
def test_real_exports(data, file, shape, column, value):
    cells = read_table(data / "raw_exports" / file).cells
    assert cells.shape == shape and value in cells[column].tolist()


def test_a_raw_eprime_log_says_how_to_export_it(data):
    with pytest.raises(ido.InputError, match="E-DataAid"):
        ido.check(data / "raw_exports/eprime_log_utf16.txt")


def test_real_events_and_confounds_are_read_as_pandas_reads_them(data):
    files = [*(data / "bids_events").rglob("*.tsv"), *(data / "fmriprep_confounds").glob("*.tsv")]
    assert len(files) > 15
    for file in files:
        expected, found = pd.read_csv(file, sep="\t"), read_table(file, numbers=["*"]).cells
        assert found.shape == expected.shape
        for name in expected.select_dtypes("number"):
            np.testing.assert_allclose(found[name.strip()].astype(float), expected[name])


def test_real_images_are_read_or_refused_with_their_cause(data):
    refused = {
        "analyze.hdr": "data file",
        "nifti1.hdr": "data file",
        "nifti2.hdr": "data file",
        "row_major.dconn.nii": "connectivity",
    }
    refused |= dict.fromkeys(("ascii.gii", "base64bin.gii", "external.gii"), "surface's shape")
    files = [
        each
        for kind in ("nibabel", "cifti")
        for each in (data / f"formats_{kind}").glob("*.*")
        if each.suffix not in (".md", ".dat")
    ]
    assert len(files) == 18
    for file in files:
        if file.name in refused:
            with pytest.raises(ido.InputError, match=refused[file.name]):
                ido.check(file)
            continue
        image = nib.load(file)
        n_volumes = (
            len(image.darrays)
            if file.suffix == ".gii"
            else image.shape[0]
            if len(image.shape) == 2
            else (*image.shape, 1)[3]
        )
        assert f": {n_volumes} volume" in ido.check(file).summary


def test_claims_beyond_the_limits_are_refused():
    Path("wide.csv").write_text(",".join(f"c{place}" for place in range(30_000)) + "\n" + "1,2\n" * 10_000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save("far.xlsx")
    header = nib.Nifti1Header()
    for name, shape in (("huge.nii", (30_000, 30_000, 30_000)), ("short.nii", (200, 200, 200, 500))):
        header.set_data_shape(shape)
        Path(name).write_bytes(header.binaryblock + bytes(100))
    with zipfile.ZipFile("claim.npz", "w") as archive, archive.open("a.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        )
    for file in ("wide.csv", "far.xlsx", "huge.nii", "short.nii", "claim.npz"):
        with pytest.raises(ido.InputError, match=r"at most|too short"):
            ido.check(file)


def only_our_errors(file, content):
    Path(file).write_bytes(content)
    with suppress(ido.InputError):
        assert ido.check(file).summary
        assert ido.read_trials(file, features="a_*", response="choice").features.ndim == 2


PIECES = st.sampled_from(
    [*',;\t"\r\n .-e\0[]', "1", "0,5", "1.234", "NA", "a_1", "choice", "é", "\n\n", "Total", "9" * 30]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | PIECES,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "a_1", "choice", "0", ""]), inner)
    ),
)
EDITS = st.lists(st.tuples(st.floats(0, 0.999), st.binary(max_size=3), st.integers(0, 3)), max_size=4)


def edited(content, edits):
    for share, new, n_gone in edits:
        place = int(share * len(content))
        content = content[:place] + new + content[place + n_gone :]
    return content


@settings(max_examples=200)
@given(
    st.binary()
    | st.lists(PIECES).map("".join).map(str.encode)
    | EDITS.map(lambda edits: edited(CSV.encode(), edits))
)
def test_any_text_gives_a_table_or_our_own_error(content):
    only_our_errors("t.csv", content)


@settings(max_examples=200)
@given(JSON)
def test_any_json_gives_a_table_or_our_own_error(document):
    only_our_errors("t.json", json.dumps(document).encode())


@settings(max_examples=60)
@given(EDITS, st.sampled_from(["xlsx", "mat"]))
def test_a_damaged_binary_file_gives_a_table_or_our_own_error(edits, suffix):
    buffer = io.BytesIO()
    CLEAN.to_excel(buffer, index=False) if suffix == "xlsx" else savemat(buffer, COLUMNS, do_compression=True)
    only_our_errors(f"t.{suffix}", edited(buffer.getvalue(), edits))


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_result_gives_a_result_or_our_own_error(tmp_path_factory, drawn):
    folder = ido.Result("example", "Found.", {"t": CLEAN}, {"a": np.ones(3)}).save(
        tmp_path_factory.mktemp("saved")
    )
    part = record = json.loads((folder / "result.json").read_text())
    while (
        isinstance(
            part[
                key := drawn.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
            ],
            dict | list,
        )
        and part[key]
        and drawn.draw(st.booleans())
    ):
        part = part[key]
    part[key] = drawn.draw(JSON)
    (folder / "result.json").write_text(json.dumps(record))
    (folder / "a.npy").write_bytes(edited((folder / "a.npy").read_bytes(), drawn.draw(EDITS | st.just([]))))
    with suppress(ido.InputError):
        assert isinstance(repr(ido.load(folder)), str)
    with suppress(ido.InputError):
        ido.Result("example", "Found.", {}).save(folder)
