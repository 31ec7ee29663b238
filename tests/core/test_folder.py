"""Nothing that cannot be made again is replaced: stimuli, and reports that were edited."""

import json
import zlib
from pathlib import Path

import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main

DOTS = "dots make --n-dots 20 --n-trials 3"
MOVIES = "energy make --n-trials 2"
THRESHOLD = "threshold counts.csv --level level --correct right --n-trials n"


def run(words):
    main([*words.split(), "--out", "out"])


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def refused(words, capsys):
    before = contents()
    with pytest.raises(SystemExit) as stopped:
        run(words)
    assert stopped.value.code == 2
    assert contents() == before
    return capsys.readouterr().err


@pytest.fixture
def analysis():
    counts = pd.DataFrame({"level": [1, 2, 3, 4, 5], "right": [21, 24, 30, 37, 40], "n": 40})
    counts.to_csv("counts.csv", index=False)
    return ido.threshold(ido.read_levels(counts, level="level", correct="right", n_trials="n"))


@pytest.mark.parametrize("make", [DOTS, MOVIES])
def test_stimuli_outlive_an_analysis(make, analysis, capsys):
    run(make)
    assert "holds stimuli" in refused(THRESHOLD, capsys)
    with pytest.raises(ido.InputError, match="holds stimuli"):
        analysis.save("out")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DOTS, f"{DOTS} --seed 1"),
        (DOTS, "dots make --n-dots 20 --n-trials 2"),
        (DOTS, f"{DOTS} --pixels-per-degree 10"),
        (DOTS, MOVIES),
        (MOVIES, f"{MOVIES} --contrast 0.1"),
        (f"{MOVIES} --video", MOVIES),
    ],
)
def test_stimuli_are_replaced_only_by_the_same(first, second, capsys):
    run(first)
    run(first)
    assert "holds stimuli" in refused(second, capsys)


def test_an_edited_report_is_kept(analysis, capsys):
    run(THRESHOLD)
    ido.report(analysis, "out/report.html")
    run(THRESHOLD)
    report = Path("out/report.html")
    report.write_bytes(report.read_bytes().replace(b"<body>", b"<body><p>Observer 3 was tired.</p>"))
    assert "report.html" in refused(THRESHOLD, capsys)
    with pytest.raises(ido.InputError, match="would be lost"):
        ido.report(analysis, report)
    assert b"was tired" in report.read_bytes()


def test_an_edited_report_on_its_own_is_kept(analysis):
    report = ido.report(analysis, "lone.html")
    ido.report(analysis, report)
    report.write_bytes(report.read_bytes() + b"<p>Observer 3 was tired.</p>")
    with pytest.raises(ido.InputError, match="would be lost"):
        ido.report(analysis, report)


def test_a_report_without_a_checksum_of_its_own_is_known_by_its_results(analysis):
    analysis.save("out", attachments={"report.html": b"<html>"})
    ido.report(analysis, "out/report.html")
    assert zlib.crc32(Path("out/report.html").read_bytes()) != zlib.crc32(b"<html>")


def test_a_report_in_a_folder_without_checksums_is_kept(analysis, capsys):
    analysis.save("out", attachments={"report.html": b"<html>Observer 3 was tired."})
    manifest = Path("out/result.json")
    record = json.loads(manifest.read_text())
    del record["checksums"]
    manifest.write_text(json.dumps(record))
    assert "no checksum" in refused(THRESHOLD, capsys)
    Path("out/report.html").unlink()
    run(THRESHOLD)


def test_a_tilde_is_the_home_folder(analysis, tmp_path, monkeypatch, capsys):
    home = tmp_path / "home"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    assert analysis.save("~/saved") == home / "saved"
    assert ido.save_report(analysis, "~/saved") == home / "saved/report.html"
    assert ido.load("~/saved").summary == analysis.summary
    assert analysis.report("~/lone.html") == home / "lone.html"

    with pytest.raises(SystemExit):
        main(["threshold", "~/saved/levels.csv", "--level", "level", "--correct", "n", "--out=~/saved"])
    assert "is an input" in capsys.readouterr().err
    main([*DOTS.split(), "--out=~/dots"])
    with pytest.raises(SystemExit):
        main([*DOTS.split(), "--seed", "1", "--out=~/dots"])
    assert "holds stimuli" in capsys.readouterr().err
    assert not Path("~").exists()
