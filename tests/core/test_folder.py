"""Nothing that cannot be made again is replaced, and no finished analysis is thrown away."""

import errno
import json
import os
import signal
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path

import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.cli.options import RunOptions
from idealobserver.cli.running import run as run_verb
from idealobserver.core import staging

DOTS = "dots make --n-dots 20 --n-trials 3"
MOVIES = "energy make --n-trials 2"
THRESHOLD = "threshold counts.csv --level level --correct right --n-trials n"


def run(words):
    main([*words.split(), "--out", "out"])


def contents():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}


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


def small(seed=0):
    return ido.Result("example", "Found.", {"numbers": pd.DataFrame({"x": [seed]})}, seed=seed)


@pytest.fixture
def command(monkeypatch):
    """Run a verb whose analysis does something to the folder, and then gives a result with seed 1."""
    monkeypatch.setattr(ido, "save_report", lambda result, folder: result.save(folder))
    return lambda out, meanwhile: run_verb(lambda: (meanwhile(), small(1))[1], RunOptions(out=Path(out)))


def test_other_programs_files_are_left_alone():
    names = [".git/HEAD", ".ipynb_checkpoints/a.csv", ".~lock.numbers.csv#", "~$numbers.csv", ".DS_Store"]
    names += ["Thumbs.db", "Desktop.ini", "lost+found/1", "numbers.csv~"]
    theirs = [Path("out", name) for name in names]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("theirs")
    small().save("out")
    assert ido.load(small(1).save("out")).seed == 1
    with pytest.raises(ido.InputError, match="no earlier result wrote"):
        small().save("out", attachments={".DS_Store": b"ours"})
    assert {file.read_text() for file in theirs} == {"theirs"}


@pytest.mark.parametrize(
    "out", ["mine/notes.txt", "mine/notes.txt/out", "mine", "x" * 300, "new/" + "x" * 300]
)
def test_an_unusable_folder_is_refused_before_the_work_and_without_a_trace(command, out):
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    with pytest.raises(ido.InputError, match=out[:4]):
        command(out, pytest.fail)
    assert sorted(Path().rglob("*")) == [Path("mine"), Path("mine/notes.txt")]


def test_a_failed_analysis_leaves_no_folder(command):
    with pytest.raises(ZeroDivisionError):
        command("new/out", lambda: 1 / 0)
    assert not list(Path().iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_the_current_folder_and_a_link_stay_what_they_are(command, monkeypatch):
    Path("link").symlink_to("scratch/out")
    for _ in range(2):
        command("link", list)
    assert Path("link").is_symlink()
    monkeypatch.chdir("scratch/out")
    small(2).save(".")
    command(".", list)
    assert ido.load(".").seed == 1


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda: Path("out/notes.txt").write_text("mine"),
        lambda: Path("out/numbers.csv").write_text("mine"),
        lambda: (Path("out").rename("moved"), Path("out").write_text("mine")),
        lambda: Context().run(small(2).save, "out"),  # as another run would
    ],
)
def test_a_result_is_saved_beside_a_folder_that_became_unusable(command, meanwhile):
    small().save("out")
    Path("out-2").mkdir()
    left = {}

    def spoil():
        meanwhile()
        left.update(contents())

    with pytest.raises(ido.InputError, match=r"saved in `.*out-3`"):
        command("out", spoil)
    assert ido.load("out-3").seed == 1
    assert contents() == left


def test_python_saves_beside_a_result_that_it_may_not_replace_but_not_beside_any_folder():
    small().save("out")
    Path("mine").mkdir()
    for folder in ("out", "mine"):
        Path(folder, "notes.txt").touch()
        with pytest.raises(ido.InputError, match="notes"):
            small(1).save(folder)
    assert ido.load("out-2").seed == 1
    assert not Path("mine-2").exists() and os.listdir("mine") == ["notes.txt"]  # noqa: PTH208


def test_a_second_writer_waits_and_then_saves_beside(monkeypatch):
    monkeypatch.setattr(staging, "_WAIT_SECONDS", 0.05)
    with staging.lock(small().save("out").resolve()), ThreadPoolExecutor() as pool:
        assert "another run" in str(pool.submit(small(1).save, "out").exception())
    assert [ido.load(folder).seed for folder in ("out", "out-2")] == [0, 1]


def test_many_writers_leave_one_result():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: small(seed).save("out"), range(8)))
    assert contents()["numbers.csv"] == b"x\r\n%d\r\n" % ido.load("out").seed


def test_a_full_disk_sends_the_result_to_another(monkeypatch, tmp_path):
    small().save("full/out")
    write = Path.write_bytes

    def full(path, content):
        if "full" in path.parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(ido.InputError, match="No space") as error:
        small(1).save("full/out")
    assert ido.load(str(error.value).split("`")[-2]).seed == 1
    assert ido.load("full/out").seed == 0 and list(Path("full").iterdir()) == [Path("full/out")]


def test_a_disk_without_hard_links_serves(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", unsupported)
    small().save("out")
    assert ido.load(small(1).save("out")).seed == 1


def test_terminating_a_command_undoes_its_save(command, monkeypatch):
    small().save("out")
    before = sorted(Path().rglob("*"))
    monkeypatch.setattr(staging, "swap", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        command("out", list)
    assert sorted(Path().rglob("*")) == before and ido.load("out").seed == 0
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
