import ast
import re
from pathlib import Path

import numpy as np
import pytest

import idealobserver as ido
from idealobserver.cli.main import main


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("reliability", [True]),
        ("decoding", [True]),
        ("tasks", [True]),
        ("transfer", [True]),
        ("stimuli", [True, False]),
        ("bands", [True]),
        ("ideal", [True]),
        ("efficiency", [False]),
        ("em", [True]),
        ("trials", [True]),
        ("agreement", [True]),
    ],
)
def test_each_experiment_states_its_claims_and_is_drawn_from_its_saved_form(name, held):
    ido.reproduce(name).save("out")
    loaded = ido.load("out")
    assert loaded.tables["claims"]["held"].tolist() == held
    planted = name in ("decoding", "tasks", "transfer", "bands", "agreement")
    assert loaded.tables["claims"]["verdict"].str.startswith("not tested").all() == planted
    page = ido.save_report(loaded, "out").read_text("utf-8")
    assert Path(f"out/{name}.svg").exists() and page.count("<dt>Data</dt>") == len(held)


def test_real_scans_show_the_volume_bootstraps_fault_and_no_exchangeable_patterns(data):
    found = ido.reproduce("bootstrap", haxby=data / "haxby2001")
    np.testing.assert_allclose(
        found.tables["bootstrap"]["balanced_accuracy"], [0.970, 0.771, 0.913, 0.528], atol=0.03
    )
    for claims in (
        found.tables["claims"],
        ido.reproduce("transfer", haxby=data / "haxby2001").tables["claims"],
    ):
        assert not claims["held"].item() and claims["data"].item().startswith("real")


@pytest.mark.parametrize(
    ("words", "cause"),
    [("nothing", "`bands`"), ("decoding --haxby .", "fetch_haxby"), ("lu --haxby .", "no real scans")],
)
def test_a_wrong_name_or_folder_is_named(words, cause, capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", *words.split(), "--out", "out"])
    assert cause in capsys.readouterr().err


def test_the_studies_reach_every_analysis_through_the_public_interface():
    """They may use what `core` keeps for everyone (seeds, workers, wording), and draw with `reporting`."""
    for file in Path(ido.__file__).parent.glob("studies/*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
        modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom)]
        packages = {words[1] for words in modules if words[0] == "idealobserver" and len(words) > 1}
        assert packages <= {"studies", "core", "reporting"}, file.name
        for name in (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)):
            if match := re.fullmatch(r"ido(?:\.(cues|dots|energy|fmri))?\.(\w+)", name):
                package = getattr(ido, match[1]) if match[1] else ido
                assert match[2] in package.__all__, name
