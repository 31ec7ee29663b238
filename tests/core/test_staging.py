"""A save is stopped before each of its calls to the file system, by a real signal or by an error."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core.staging import LOCK, WHOLE

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="one import serves all steps, by forking")

# For each step, copy the folder `start`, and save the result `source` there in a process that stops at it.
STOPPER = """
import errno, itertools, os, shutil, signal, sys, tempfile
import filelock
from idealobserver.core.result import load

how, start, source, into = sys.argv[1:]
result = load(source)
os.mkdir(into)
tempfile.tempdir = into
os.fsync = lambda _: None  # it is slow, and no matter unless the power fails
for step in itertools.count():
    out = f"{into}/{step}/out"
    if os.path.exists(start):
        shutil.copytree(start, out)
    if os.fork() == 0:
        calls = itertools.count()
        def stop(event, arguments):
            changes = event in ("os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir")
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (changes or writes) and next(calls) == step:
                if how == "ENOSPC":
                    raise OSError(errno.ENOSPC, "No space left on device")
                signal.raise_signal(getattr(signal, how))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(stop)
        try:
            result.save(out)
        finally:
            os._exit(next(calls) > step)
    if os.wait()[1] == 0:
        break
"""


def example(seed):
    """Results that share the names of some files, and the content of none."""
    tables = {name: pd.DataFrame({"x": [seed]}) for name in ("shared", f"own_{seed}")}
    return ido.Result("example", "Found.", tables, arrays={"map": np.full(2, seed)}, seed=seed)


def seen(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*") if file.is_file()}


@pytest.fixture
def saved(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return [seen(example(seed).save(f"result_{seed}")) for seed in range(3)]


def stopped(how, start, source, into="steps"):
    subprocess.run([sys.executable, "-c", STOPPER, how, start, source, into], check=True)
    return [Path(into, str(step), "out") for step in range(len(list(Path(into).glob("[0-9]*"))))]


def whole_result(out, saved):
    """Which result a person finds in the folder. They must find no mixture, and `load` must agree."""
    found = seen(out / WHOLE) or seen(out)
    assert any(seen(out).items() <= each.items() for each in saved)
    assert "result.json" not in seen(out) or seen(out) in saved
    if not found:
        return None
    assert ido.load(out).seed == saved.index(found)
    return saved.index(found)


def check_rerun(out, saved):
    example(2).save(out)
    assert seen(out) == saved[2]
    assert {entry.name for entry in out.iterdir()} == {*saved[2], LOCK}


@pytest.mark.parametrize(("start", "before"), [("result_0", 0), ("nothing", None)])
def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(saved, start, before):
    folders = stopped("SIGKILL", start, "result_1")
    found = [whole_result(out, saved) for out in folders]
    assert found == [before] * found.count(before) + [1] * found.count(1)
    assert min(found.count(before), found.count(1)) > 10
    for out in folders:
        check_rerun(out, saved)


def test_the_run_that_tidies_up_may_be_killed_too_and_loses_no_edit(saved):
    halfway = next(out for out in stopped("SIGKILL", "result_0", "result_1") if len(seen(out)) == 2)
    folders = stopped("SIGKILL", halfway, "result_2", "again")
    assert {whole_result(out, saved) for out in folders} == {1, 2}
    for out in folders:
        check_rerun(out, saved)

    for number, name in enumerate(["shared.csv", f"{WHOLE}/shared.csv"]):
        out = shutil.copytree(halfway, Path(f"edited_{number}"))
        (out / name).write_text("mine")
        with pytest.raises(ido.InputError, match="would be lost"):
            example(2).save(out)
        assert (out / name).read_text() == "mine"

    (halfway / WHOLE / ".ipynb_checkpoints").mkdir()
    check_rerun(halfway, saved)


@pytest.mark.parametrize("how", ["SIGINT", "ENOSPC"])
def test_ctrl_c_or_an_error_at_any_step_leaves_the_folder_itself_whole(saved, how):
    folders = stopped(how, "result_0", "result_1")
    assert {saved.index(seen(out)) for out in folders} == {0, 1}
    for out in folders:
        assert not (out / WHOLE).exists()
        if how == "ENOSPC":
            assert saved[1] in (seen(out), seen(out.with_name("out-2")))
