"""What Windows, macOS and a read-only installation hand to the command."""

import io
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import idealobserver as ido
from idealobserver.cli import main as cli
from idealobserver.core.wording import quoted
from idealobserver.io.paths import all_expanded, short_names

COMPANION = b"\0\5\x16\7\0\2\0\0Mac OS X".ljust(4096, b"\0")


def add_companions(folder="."):
    for path in list(Path(folder).rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(COMPANION)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("'band_*'", "band_*"),
        ("--features='band_*'", "--features=band_*"),
        ("'a' == side or side == 'b'", None),
        ("--where='a' == side or side == 'b'", None),
        ("side='a'", None),
        ("d'", None),
        ("'", None),
    ],
)
def test_only_quotes_around_a_whole_argument_are_stripped(typed, meant, monkeypatch):
    received = []
    monkeypatch.setattr(cli, "_run", lambda words, **_: received.extend(words))
    cli.main([typed])
    assert received == [meant or typed]


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text(" ab*'\"$`\\!=(<&é,", max_size=6))
def test_a_quoted_word_is_one_word(word):
    assert shlex.split(quoted(word)) == [word]


def test_both_streams_are_utf8(monkeypatch):
    pd.DataFrame({"Δx": [1, 2]}).to_csv("a.csv", index=False)
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    cli.main(["check", "a.csv"])
    with pytest.raises(SystemExit):
        cli.main(["check", "Δx.csv"])
    for stream in streams.values():
        stream.flush()
        assert "Δx".encode() in stream.buffer.getvalue()


def test_companions_are_dropped_whether_named_or_matched():
    for name in ("run10.csv", "run2.csv"):
        Path(name).touch()
    add_companions()
    assert all_expanded("*.csv") == all_expanded(["._run2.csv", "run2.csv", "run10.csv"])
    for only_companions in ("._run2.csv", "._*", ".*"):
        with pytest.raises(ido.InputError, match=r"companions|No file matches"):
            all_expanded(only_companions)


def test_names_are_short_but_distinct():
    assert short_names(["s/run1/b.nii", "s/run10/b.nii"]) == ["run1/b.nii", "run10/b.nii"]


def test_a_pattern_may_name_the_one_file_of_dots_or_an_array():
    np.save("dots_1.npy", np.zeros((3, 2, 4, 2)))
    add_companions()
    assert len(ido.dots.read_dots("dots_*.npy")) == 3
    assert "(3, 2, 4, 2)" in ido.check("dots_*.npy").summary
    assert "(3, 2, 4, 2)" in ido.check(["._dots_1.npy", "dots_1.npy"]).summary


def test_a_bids_folder_is_found_by_a_pattern_and_read_past_its_companions():
    import nibabel as nib

    func = Path("study_1/sub-01/func")
    func.mkdir(parents=True)
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"onset": [0, 20, 40, 60], "duration": 12, "trial_type": ["face", "house"] * 2})
    for run in (1, 2, 3):
        stem = func / f"sub-01_task-view_run-{run}"
        nib.save(nib.Nifti1Image(100 + rng.normal(size=(3, 3, 3, 40)), np.eye(4)), f"{stem}_bold.nii.gz")
        events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    Path("study_1/task-view_bold.json").write_text('{"RepetitionTime": 2}')
    before = ido.check("study_1").summary
    add_companions()
    assert ido.check("study_*").summary == before
    cli.main(["decode", "._study_1", "study_*", "--permutations", "0", "--out", "out"])
    assert ido.load("out").tables["accuracy"]["status"].tolist() == ["ok"]


def test_meshes_are_found_by_a_pattern():
    from nibabel.freesurfer import write_geometry

    from idealobserver.fmri.searchlights.meshes import read_meshes

    for side in "lr":
        write_geometry(f"{side}h.white", np.eye(3), np.array([[0, 1, 2]]), create_stamp="test")
    add_companions()
    assert [mesh.side for mesh in read_meshes(["._lh.white", "?h.white"])] == ["L", "R"]


def test_results_are_staged_in_a_folder_with_the_usual_permissions(monkeypatch):
    modes = set()
    replace = Path.replace

    def recording(source, target):
        modes.add(source.parent.stat().st_mode)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", recording)
    ido.Result("example", "Nothing.", {}).save("out")
    assert modes == {Path("out").stat().st_mode}
    assert [path.name for path in Path("out").glob("[!.]*")] == ["result.json"]


def test_loops_compile_where_they_cannot_be_kept(monkeypatch):
    from numba.core.caching import FunctionCache

    from idealobserver.core.compiling import compiled

    def nowhere(*_):
        raise RuntimeError("cannot cache function: no locator available")

    monkeypatch.setattr(FunctionCache, "__init__", nowhere)
    assert compiled(lambda x: x + 1)(2) == 3


def test_stimuli_are_found_by_a_pattern_or_in_a_folder_with_companions():
    from idealobserver.io.media.stimuli import Stimuli

    Path("shown").mkdir()
    for number in (1, 2, 10):
        np.save(f"shown/noise_{number}.npy", np.full((4, 5), number))
    np.save("all_noise.npy", np.ones((3, 4, 5)))
    add_companions()
    for source in ("shown", "sh*", "shown/noise_*.npy"):
        assert Stimuli(source, 3).read(np.arange(3))[:, 0, 0].tolist() == [1, 2, 10]
    assert Stimuli("all_*.npy", 3).shape == (4, 5)
