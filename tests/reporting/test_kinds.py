import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import idealobserver as ido
from idealobserver.reporting.kinds import KINDS

SOURCE = Path(ido.__file__).parent


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_page(kind):
    page = import_module(f"idealobserver.{KINDS[kind].package}.page")
    assert callable(page.sections)
    assert callable(page.methods)


def imported(node):
    """The modules that a file imports when it runs, at its top or in a function."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def may_draw(parts):
    return "reporting" in parts or any(
        part in ("page", "methods") or part.endswith("figures") for part in parts
    )


def test_only_reporting_figures_and_pages_import_matplotlib_or_each_other():
    for path in SOURCE.rglob("*.py"):
        if may_draw(path.relative_to(SOURCE).with_suffix("").parts):
            continue
        for name in imported(ast.parse(path.read_text("utf-8"))):
            assert not name.startswith("matplotlib"), path
            # The public functions in reporting.report import matplotlib only when they draw.
            if name.startswith("idealobserver.") and not name.startswith("idealobserver.reporting.report."):
                assert not may_draw(name.split(".")), path


def test_matplotlib_is_loaded_only_to_draw_and_pyplot_never():
    script = """
import sys
import pandas as pd
import idealobserver as ido

trials = ido.simulate(ido.cues.GaussianTask([1, 1]), ido.LinearObserver([1, 1]), n_trials=200)
result = ido.information(trials, n_permutations=0)
result.save("saved")
pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_csv("table.csv", index=False)
checked = ido.check("table.csv")
checked.report("check.html")
checked._repr_html_()
assert "matplotlib" not in sys.modules
result.report("report.html")
assert "matplotlib" in sys.modules
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
