from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.io.tables.reading import read_table

ROWS = [[0.5, 1, "left"], [-1.5, 0, "right"], [2.5, 1, "left"], [0.25, 0, "right"]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


def read(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return read_table("t.csv")


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace(",", ";").replace(".", ","),
        "% my data\n" + BODY,
        "# my data\n\n" + BODY,
        "  " + BODY.replace(",", "   "),
    ],
)
def test_a_first_row_of_data_is_a_trial(text):
    table = read(text)
    assert table.columns == ["1", "2", "3"] and table.cells.to_numpy().tolist() == ROWS
    assert any("no header" in note for note in table.notes)


def test_first_rows_that_are_sparse_or_all_alike_are_trials_too():
    assert len(read("1,,,\n0,0,0,0\n1,2,NaN,3\n4,5,6,7\n").cells) == 4
    pd.DataFrame(ROWS).to_excel("t.xlsx", header=False, index=False)
    assert read_table("t.xlsx").cells.to_numpy().tolist() == ROWS


@pytest.mark.parametrize("header", ["0,1,2", "1,2,3", "x,1,2", "x,y,key"])
def test_names_are_no_trial(header):
    assert read(f"{header}\n{BODY}").columns == header.split(",")


def test_a_repeated_header_of_labels_is_still_the_header():
    table = read("side,key\nL,f\nR,j\nside,key\nL,j\n")
    assert table.columns == ["side", "key"] and len(table.cells) == 3


@pytest.mark.parametrize(
    "units", ["deg,,\n", "[deg],1/s,-\n", "Where was it?,Was it?,Which key?\n{id},{id2},{id3}\n"]
)
def test_units_are_no_trial(units):
    table = read(f"x,y,key\n{units}{BODY}")
    assert table.cells.to_numpy().tolist() == ROWS and "units" in table.notes[-1]


@pytest.mark.parametrize("first", ["timeout,,left", ",,welcome", "NA,null,welcome", "fast,1,odd"])
def test_an_odd_first_trial_is_no_row_of_units(first):
    assert len(read(f"x,y,key\n{first}\n{BODY}").cells) == 5


LABELS = st.sampled_from(
    ["7", "007", "+7", "1.1", "1.10", "1e1", "10", "AV", "Av", "av.", "TRUE", "true", "None"]
)


@settings(max_examples=40)
@given(st.lists(LABELS, min_size=1, unique=True), st.sampled_from([0, 5, 700]))
def test_labels_stay_apart_after_any_others(labels, n_others):
    labels = [*map(str, range(100, 100 + n_others)), *labels]
    column = read("item,x\n" + "".join(f"{label},1\n" for label in labels)).cells["item"]
    assert column.nunique() == len(labels)
    assert n_others > 100 or list(map(str, column)) == labels


def test_labels_stay_apart_in_a_long_file_and_measurements_are_numbers():
    n_rows = 12_000
    items = [str(100 + row % 900) for row in range(n_rows - 3)] + ["7", "007", "a long label"]
    cells = pd.DataFrame({"item": items, "rt": np.arange(n_rows) / 8, "block": ["01", "02"] * (n_rows // 2)})
    found = read(cells.to_csv(index=False)).cells
    assert found.to_numpy().tolist() == cells.to_numpy().tolist()


def test_case_is_folded_only_where_two_responses_are_needed():
    cells = pd.DataFrame(
        {"x": range(6), "key": ["a", "A", "b", "B", "a", "b"], "shown": ["a", "A", "b", "b", "c", "C"]}
    )
    trials = ido.read_trials(cells, features="x", response="key", state="shown")
    assert trials.response.tolist() == [*"AABBAB"] and trials.state.tolist() == [*"AAbbcC"]
    trials = ido.read_trials(cells, features="x", response="key", state="shown", response_type="nominal")
    assert (
        trials.response.tolist() == cells["key"].tolist() and trials.state.tolist() == cells["shown"].tolist()
    )
    states = pd.DataFrame({"x": range(3), "key": ["no", "yes", "no"], "shown": ["AV", "Av", "V"]})
    assert ido.read_trials(states, features="x", response="key", state="shown").state.tolist() == [
        "AV",
        "Av",
        "V",
    ]


@pytest.mark.parametrize(("n_same", "cure"), [(4, "`where="), (30, "`derive`")])
def test_only_a_rare_third_response_is_advised_away(n_same, cure):
    cells = pd.DataFrame({"x": range(100), "said": (["same"] * n_same + ["less", "more"] * 50)[:100]})
    for analyse in (ido.credit, ido.threshold):
        with pytest.raises(ido.InputError, match=cure) as error:
            analyse(cells, response="said", **{"features" if analyse is ido.credit else "level": "x"})
        assert ("`where" in str(error.value)) == (n_same < 5)


@pytest.mark.parametrize("label", ["più", "cd/m²", "señal", "€", "Søren"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_few_accents_among_many_numbers(label, encoding):
    assert read(f"x,y,key\n{BODY * 50}1,1,{label}\n", encoding).cells["key"].iloc[-1] == label


def test_another_code_page_keeps_labels_distinct_and_says_so():
    table = read("who,x\nИван,1\nПётр,2\nИван,3\n", "cp1251")
    assert table.cells["who"].nunique() == 2 and "save it as UTF-8" in table.notes[0]


ODD_FILES = {
    "plain": "x,y,key\n" + BODY,
    "windows": "\ufeffx,y,key\r\n" + BODY.replace("\n", "\r\n"),
    "units": "x,y,key\ndeg,,\n" + BODY,
    "title": "Pilot\nx,y,key\n" + BODY + "\n\n",
    "total": "x,y,key\n" + BODY + "Total,2,\n",
    "gap": "x,y,key\n" + BODY.replace("\n", "\n\n", 1),
    "empty row": "x,y,key\n" + BODY + ",,\n",
    "commas": "x;y;key\n" + BODY.replace(",", ";").replace(".", ","),
    "quoted line": "x,y,key,note\n" + BODY.replace("\n", ',"two\nlines"\n'),
}


@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(ODD_FILES)), min_size=2, max_size=5))
def test_files_read_together_give_what_each_gives_alone(kinds):
    names = [f"{number}.csv" for number in range(len(kinds))]
    for name, kind in zip(names, kinds, strict=True):
        Path(name).write_bytes(ODD_FILES[kind].encode())
    cells = read_table(names, numbers=["x"]).cells
    assert cells[["file", "x", "y", "key"]].to_numpy().tolist() == [
        [name, *row] for name in names for row in ROWS
    ]


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
@pytest.mark.parametrize("keywords", [{"by": "cond"}, {"where": "cond=AV"}, {"where": "cond != 'Av'"}, {}])
def test_an_analysis_points_out_near_labels_in_the_columns_that_it_uses(keywords):
    cells = pd.DataFrame({"x": np.arange(40) % 5, "key": [*"LRRL" * 10], "cond": ["AV"] * 30 + ["Av"] * 10})
    summary = ido.threshold(cells, level="x", response="key", **keywords).summary
    assert ("kept apart: `AV` and `Av`" in summary) == bool(keywords)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_a_header_in_a_matlab_comment(separator):
    table = read(("% made today\n% x,n,key\n" + BODY).replace(",", separator))
    assert table.columns == ["x", "n", "key"] and table.cells.to_numpy().tolist() == ROWS


def test_spaces_never_shift_columns_without_a_word():
    with pytest.raises(ido.InputError, match="4 names above rows of 3 cells"):
        read(("size deg,n,key\n" + BODY).replace(",", " "))
    assert "fewer cells" in read(("x,n,key\n" + BODY + "0.5,,left\n").replace(",", " ")).notes[-1]


@pytest.mark.parametrize("where", ["key='left'", "key=left and x>0", "x=>0"])
def test_an_expression_with_one_equals_sign(where):
    with pytest.raises(ido.InputError, match="compare with `==`"):
        ido.read_trials(pd.DataFrame(ROWS, columns=["x", "n", "key"]), features="x", where=where)
