import ast
import operator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.io.expressions.derived import read_derived
from idealobserver.io.expressions.evaluation import Evaluation
from idealobserver.io.expressions.syntax import FUNCTIONS, MOST_CHARACTERS, MOST_DEPTH, parse
from idealobserver.io.tables.reading import read_table

CELLS = pd.DataFrame(
    {
        "a": [1.0, -2.0, 3.0, np.nan],
        "b": [2, 2, 0, 1],
        "key_resp.rt": ["[0.5]", "None", "1.5", "0.05"],
        "size (°)": [45.1, 90.1, 45.1, 90.1],
        "side": ["L", "R", "NA", None],
        "cond": ["AV", "Av", "AV", "None"],
        "said": ["l", "r", "r", "l"],
        "item": ["7", "007", "7", "8"],
        "ok": [True, False, True, True],
        "a + b": ["1+1", "2", "1+1", "__import__"],
    }
)


def derived(text, cells=CELLS):
    column = read_derived(cells, {"new": text}).cells["new"]
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * b - 1", [1, -5, -1, None]),
        ("-b ^ 2 + 7 // 2 % 2", [-3, -3, 1, 0]),
        ("1 ** a", [1, 1, 1, None]),
        ("0.1 < key_resp.rt < 1", [1, None, 0, 0]),
        ("KEY_RESP.RT != 'None'", [1, 0, 1, 1]),
        ("`size (°)` - where(`size (°)` > 50, 90, 45) == 0.1", [1, 1, 1, 1]),
        ("floor(0.3 / 0.1) + b - b", [3] * 4),
        ("fill(a, 0) + empty(side)", [1, -2, 4, 1]),
        ("empty(a) or a > 2", [0, 0, 1, 1]),
        ("a > 0 and b == 2", [1, 0, 0, 0]),
        ("a > 0 & b == 1 | !ok", [0, 1, 0, None]),
        ("side != 'L'", [0, 1, None, None]),
        ("side == “NA”", [0, 0, 1, None]),
        ("side not in ['L']", [0, 1, None, None]),
        ("b in (0, 1)", [0, 0, 1, 1]),
        ("cond == 'Av'", [0, 1, 0, 0]),
        ("cond == 'None'", [0, 0, 0, 1]),
        ("lower(cond)", ["av", "av", "av", "None"]),
        ("lower(side) == said", [1, 1, None, None]),
        ("item == 7", [1, 0, 1, 0]),
        ("item == 007", [0, 1, 0, 0]),
        ("item", ["7", "007", "7", "8"]),
        ("ok == True and b == '2'", [1, 0, 0, 0]),
        ("where(b == 1, b, a)", [1, -2, 3, 1]),
        ("where(a > 0, 'up', side)", ["up", "R", "up", None]),
        ("where(b == 2, '', b)", [None, None, 0, 1]),
        ("where(`a + b` == '2', `a + b`, 0) * 2", [0, 4, 0, 0]),
        ("abs(a) * sign(a) + sqrt(4) + log10(100) + log(exp(1)) + cos(pi) + sin(0)", [5, 2, 7, None]),
    ],
)
def test_values(text, expected):
    assert derived(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shaep * 2", "no column `shaep`"),
        ("side == L", "label needs quotes"),
        ("a - side", "column `side` holds `L`"),
        ("side < 'R'", "numbers are needed"),
        ("side != 'left'", "never holds `left`"),
        ("side in ['L', 'X']", "never holds `X`"),
        ("b == 'two'", "never holds `two`"),
        ("cond == 'av'", "kept apart"),
        ("side == said", "lower"),
        ("side == cond", "no label in common"),
        ("a and ok", "true or false"),
        ("a > 1 and b = 2", "needs `==`"),
        ("a * 0,5", "Decimals need a point"),
        ("side == 'L", "never closed"),
        ("a +", "missing or out of place"),
        ("a[0]", "out of place"),
        ("where(ok, 1)", "takes 3 arguments"),
        ("a.to_frame().to_csv('x')", "is no function"),
        ("__import__('os')", "is no function"),
        ("(abs)(a)", "out of place"),
        ("a" + " " * MOST_CHARACTERS, "at most 2,000"),
        ("(" * 101 + "a" + ")" * 101, "over 100"),
        ("-" * 1900 + "a", "over 100"),
        ("a+" * 101 + "a", "over 100"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_are_named(text, cause):
    with pytest.raises(ido.InputError, match=cause):
        derived(text)


def test_the_deepest_expression_is_worked_out_and_a_deeper_one_is_refused_before_reading():
    assert derived("abs(" * MOST_DEPTH + "a" + ")" * MOST_DEPTH) == [1, 2, 3, None]
    assert derived("9 ** 9 ** 9 ** 9") == [np.inf] * 4
    for keyword in ({"where": "not " * 200 + "ok"}, {"derive": "x=" + "-" * 200 + "a"}):
        with pytest.raises(ido.InputError, match="over 100"):
            ido.read_trials("missing.csv", features="a", **keyword)


def test_columns_are_derived_in_order_and_before_rows_are_picked():
    trials = ido.read_trials(
        CELLS,
        derive=["c = b + 1", "c = 2 * c", "b=-b"],
        where=["c > 2", {"said": ["l", "r"]}, "side=L,R"],
        features="c",
        response="said",
    )
    assert trials.features.tolist() == [[6], [6]] and trials.table["b"].tolist() == [-2, -2]
    assert list(trials.dropped.index) == ["excluded by --where (c > 2)", "excluded by --where side"]
    assert CELLS["b"].tolist() == [2, 2, 0, 1] and "c" not in CELLS


def test_rows_that_an_empty_cell_leaves_open_are_counted_apart():
    trials = ido.read_trials(CELLS, where="a > 0", features="b")
    assert list(trials.dropped.index) == [
        "excluded by --where (a > 0)",
        "excluded by --where (a > 0): empty cell",
    ]
    assert len(trials.lost) == 0


def test_single_cue_trials_serve_a_range_of_levels():
    cells = pd.DataFrame(
        {"x": [1, None, 2, 3], "y": [None, 1, 2, 3], "noise": [None, None, 1, 2], "key": [*"LRLR"]}
    )
    assert len(ido.cues.read_cues(cells, cues=["x", "y"], response="key", where="noise < 2")) == 3


def test_samples_get_the_columns_that_are_made_of_theirs():
    pulses = pd.DataFrame({"trial": [1, 1, 2], "pulse": [1, 2, 1], "left": [1, 2, 3], "right": 5})
    keys = pd.DataFrame({"trial": [1, 2], "key": ["f", "j"]})
    derive = {"gain": "right - left", "rightwards": "key == 'j'"}
    trials = ido.read_trials(
        keys, samples=pulses, position="pulse", derive=derive, features="gain", response="rightwards"
    )
    assert trials.features.tolist() == [[4, 3], [2, 0]] and trials.response.tolist() == [0, 1]


def test_labels_far_down_a_long_file_are_picked_as_written():
    items = [*map(str, range(100, 30_000)), "7", "007", "1.1", "1.10"]
    Path("t.csv").write_text("item,x\n" + "".join(f"{item},{row}\n" for row, item in enumerate(items)))
    for where, row in (("item=7", -4), ("item == '007'", -3), ("item in ['1.10']", -1)):
        assert ido.read_trials("t.csv", features="x", where=where).features.tolist() == [[len(items) + row]]


# Arithmetic and logic on whole numbers, as text and as Python's own answer for each row.
ROWS = [(1, 2), (-3, 0), (4, 4)]
LEAVES = st.sampled_from([("a", [1, -3, 4]), ("`b`", [2, 0, 4]), ("2", [2] * 3), ("0", [0] * 3)])
OPERATIONS = {
    "({}) + ({})": operator.add,
    "({}) - ({})": operator.sub,
    "({}) * ({})": operator.mul,
    "({}) <= ({})": operator.le,
    "({}) != ({})": operator.ne,
    "({}) > 0 or not ({}) > 0": lambda x, y: x > 0 or not y > 0,
    "-1 < ({}) < ({})": lambda x, y: -1 < x < y,
    "where(({}) > 1, abs({}), 5)": lambda x, y: abs(y) if x > 1 else 5,
}


def joined(form, left, right):
    return form.format(left[0], right[0]), list(map(OPERATIONS[form], left[1], right[1]))


@given(
    st.recursive(
        LEAVES,
        lambda parts: st.builds(joined, st.sampled_from(list(OPERATIONS)), parts, parts),
        max_leaves=12,
    )
)
def test_any_formula_agrees_with_python(formula):
    text, expected = formula
    assert derived(text, pd.DataFrame(ROWS, columns=["a", "b"])) == expected


WORDS = [
    *CELLS,
    *FUNCTIONS,
    *"()[],+-*/%<>=.'\"`!~&|\\\n\0",
    "==",
    "**",
    "in",
    "not",
    "and",
    "'L'",
    "''",
    "1",
    "007",
    "1e999",
    "lambda",
    "pi",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_values_or_our_own_error_and_calls_only_listed_functions(text):
    with suppress(ido.InputError):
        expression = parse(text, "derive")
        calls = [node.func.id for node in ast.walk(expression.tree) if isinstance(node, ast.Call)]
        assert set(calls) <= set(FUNCTIONS)
        assert len(Evaluation(expression, read_table(CELLS)).cells()) == len(CELLS)
