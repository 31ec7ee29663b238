import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import idealobserver as ido
from idealobserver.cli.main import main
from idealobserver.datasets import fetching

CONTENT = b"level,correct\n1,1\n"
REAL = fetching.catalogue()


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The one file of a data set `toy`, on a server of our own."""
    file = tmp_path / "server/lab/toy/abc/data/runs/t.csv"
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    files = {"runs/t.csv": ["data", hashlib.sha256(CONTENT).hexdigest()]}
    toy = fetching.DataSet("A toy", "The toy lab", "CC0", "lab/toy", "abc", files)
    monkeypatch.setattr(fetching, "catalogue", lambda: {"toy": toy})
    monkeypatch.setattr(fetching.pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.delenv("IDEALOBSERVER_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fetching._print_credit.cache_clear()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    ) as server:
        monkeypatch.setattr(fetching, "SERVER", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield file
        server.shutdown()


def test_a_set_is_downloaded_and_credited_once(published, capsys):
    folder = ido.datasets.fetch("toy")
    published.unlink()
    assert ido.datasets.fetch("toy") == folder
    assert (folder / "runs/t.csv").read_bytes() == CONTENT
    assert capsys.readouterr().err.count("Credit: The toy lab.\nLicence: CC0.") == 1


def test_the_variable_comes_first_unless_its_file_was_changed(published, tmp_path, monkeypatch):
    mine = tmp_path / "mine/toy/runs/t.csv"
    mine.parent.mkdir(parents=True)
    mine.write_bytes(CONTENT)
    monkeypatch.setenv("IDEALOBSERVER_DATA", "mine")
    assert ido.datasets.fetch("toy") == mine.parents[1].resolve()
    assert not (tmp_path / "cache").exists()
    mine.write_bytes(b"edited")
    assert (ido.datasets.fetch("toy") / "runs/t.csv").read_bytes() == CONTENT
    assert mine.read_bytes() == b"edited"


@pytest.mark.parametrize("spoil", [lambda file: file.write_bytes(b"other"), lambda file: file.unlink()])
def test_a_wrong_or_missing_file_is_not_kept(published, tmp_path, spoil):
    spoil(published)
    with pytest.raises(ido.InputError, match="did not give the expected file"):
        ido.datasets.fetch("toy")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_no_network_is_said_plainly(published, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(fetching, "SERVER", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(ido.InputError, match=r"no network connection.*IDEALOBSERVER_DATA"):
            ido.datasets.fetch("toy")


def test_the_command_copies_the_files_and_replaces_no_edited_one(published, tmp_path, capsys):
    main(["fetch", "toy"])
    main(["fetch", "toy"])
    copy = tmp_path / "toy/runs/t.csv"
    assert copy.read_bytes() == CONTENT
    copy.write_bytes(b"edited")
    with pytest.raises(SystemExit):
        main(["fetch", "toy"])
    assert "Name another folder (`--out`)" in capsys.readouterr().err
    assert copy.read_bytes() == b"edited"


def test_an_unknown_name_lists_the_sets():
    with pytest.raises(ido.InputError, match=r"`pulses`.*`ratings`"):
        ido.datasets.fetch("pulse")


@pytest.mark.parametrize("name", REAL)
def test_checksums_and_commits_are_those_of_the_real_files(data, name):
    entry = REAL[name]
    assert all(entry.holds(data / name, file) for file in entry.files)
    assert f"{entry.repository}, commit {entry.commit}" in (data / name / "SOURCE.md").read_text("utf-8")
