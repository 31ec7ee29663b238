import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

CREDIT = "credit trials.csv --response choice --features a b c --permutations 19 --resamples 0 --out out"


@pytest.fixture(autouse=True)
def _table(simulated, _in_a_scratch_folder):
    extra = {"side": simulated["state"].map({"left": -1, "right": 1}), "key": ["x", "y", "z"] * 300}
    simulated.assign(**extra).to_csv("trials.csv", index=False)


def test_credit_writes_the_promised_tables(capsys):
    states = "--state side --map=-1=left --map 1=right"
    main(f"{CREDIT} {states} --by subject --where subject=01,None --positive left".split())
    assert "positive response is `left`" in capsys.readouterr().out
    promised = {
        "weights": "feature weight se low high",
        "fit": "variance chosen lapse n_trials n_dropped log_likelihood status",
        "information": "target feature information_nats p_corrected",
    }
    for name, columns in promised.items():
        table = pd.read_csv(f"out/{name}.csv", dtype={"subject": str}, keep_default_na=False)
        assert (table.columns[0], set(table["subject"])) == ("subject", {"01", "None"})
        assert set(columns.split()) <= set(table.columns)
    weights = ido.load("out").tables["weights"].query("feature == 'a'")
    assert (weights[["weight", "ideal_relative"]] < 0).all(axis=None)


def test_the_demo_recovers_its_weights_and_names_its_report(capsys):
    main(["demo", "--out", "out"])
    assert capsys.readouterr().out.splitlines()[-1] == f"Report: {Path('out/report.html')}"
    weights = ido.load("out").tables["credit_weights"]
    assert weights["true_weight"].between(weights["low"], weights["high"]).all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (CREDIT.replace("trials.csv", "absent.csv"), "absent.csv"),
        (CREDIT.replace("choice", "answer"), "no column `answer`"),
        (CREDIT.replace("choice", "key"), "`x` (300 trials)"),
        (CREDIT.replace(" c ", " key "), "must hold numbers"),
        (CREDIT.replace("--out out", "--out ."), "trials.csv"),
        (f"{CREDIT} --where subject=", "COL=V1,V2"),
        (f"{CREDIT} --by nobody", "--by"),
        (f"{CREDIT} --lapse often", "--lapse"),
        (f"{CREDIT} --positive -1", "--positive"),
        (f"{CREDIT} --seed -1", "seed"),
        (f"{CREDIT} --unheard-of", "--unheard-of"),
        ("credit trials.csv", "--features"),
        ("credit trials.csv --features a", "--response"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(command, cause, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(command.split())
    message = capsys.readouterr().err
    assert (stopped.value.code, message.count("Error:")) == (2, 1)
    assert cause in message
    assert not Path("out").exists()


def test_import_and_help_load_no_numerical_library():
    script = (
        "import sys, idealobserver.cli.main as cli; cli.main(['credit', '--help']);"
        "print({'numpy', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"--features" in printed
    assert printed.splitlines()[-1] == b"set()"


def test_a_command_skips_needless_imports_and_draws_the_same_figure():
    script = """
import sys
from idealobserver.cli.main import main
sys.argv[1:] = "threshold trials.csv --level level --correct correct --by half --out out".split()
main()
print({"joblib", "numpy.f2py.f2py2e", "numpy.testing._private"} & set(sys.modules))
from numpy.testing import assert_equal
assert_equal(1, 1)
"""
    rows = [
        f"{half},{level},{int(trial < 10 + 2 * level)}"
        for half in "ab"
        for trial in range(20)
        for level in range(1, 6)
    ]
    Path("trials.csv").write_text("\n".join(["half,level,correct", *rows]))
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert Path("out/curves.svg").read_bytes() == ido.load("out").plot("curves")._repr_svg_().encode()
    assert printed.splitlines()[-1] == b"set()"
