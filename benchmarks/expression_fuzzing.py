"""Fuzz `derive` and `where`: any text gives an answer or an `InputError`, and runs or opens nothing.

Usage: pip install atheris; python benchmarks/expression_fuzzing.py -max_total_time=240
"""

import ast
import sys
import warnings
from contextlib import suppress

import atheris
import numpy as np
import pandas as pd

with atheris.instrument_imports(include=["idealobserver.io.expressions", "idealobserver.io.where"]):
    from idealobserver.io.expressions.derived import add_derived, derivations
    from idealobserver.io.expressions.syntax import FUNCTIONS
    from idealobserver.io.where import Filter, criteria

from idealobserver.core.errors import InputError
from idealobserver.io.tables.cells import Table

CELLS = pd.DataFrame(
    {
        "a": [1.5, -2, 0, np.nan],
        "n": [1, 0, 1, 2**60],
        "k.rt": ["[0.5]", "None", "007", None],
        "s": ["L", "l", "NA", "open('x')"],
        "ok": [True, False, True, True],
        "no": [None] * 4,
    }
)
WORDS = [
    *CELLS,
    *(f"{name}(" for name in FUNCTIONS),
    *"()[],+-*/%<>=^!&|`'\"",
    *(
        "==",
        "!=",
        "**",
        "//",
        " and ",
        " or ",
        " not ",
        " in ",
        "'L'",
        "'NA'",
        "''",
        "0",
        "1",
        "007",
        "1e999",
        "pi",
    ),
]
FORBIDDEN = ("exec", "open", "os.", "subprocess.", "socket.")
events = []


def attempt(data):
    """Bytes above 127 stand for whole words, so that most inputs get past the parser's first steps."""
    text = "".join(chr(byte) if byte < 128 else WORDS[byte % len(WORDS)] for byte in data)
    events.clear()
    with suppress(InputError):
        derived = derivations({"new": text})
        calls = [node for node in ast.walk(derived[0].expression.tree) if isinstance(node, ast.Call)]
        assert all(call.func.id in FUNCTIONS for call in calls)
        table = Table(CELLS, "the table")
        add_derived(derived, table)
        assert len(table.cells["new"]) == len(CELLS)
    with suppress(InputError):
        assert Filter(Table(CELLS, "the table"), criteria(text)).passing.shape == (len(CELLS),)
    # A library may import a module on first use, and Python looks for the source of a syntax error.
    assert "import" in events or not [event for event in events if event.startswith(FORBIDDEN)], events


def record(event, arguments):
    if not (event == "open" and arguments[0] == "<unknown>"):
        events.append(event)


if __name__ == "__main__":
    warnings.simplefilter("error")
    sys.addaudithook(record)
    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()
