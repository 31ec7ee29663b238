import os

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core import parallel
from idealobserver.core.parallel import run_each


def test_bars_show_only_when_asked_for_and_in_a_terminal(monkeypatch, capsys):
    def shown():
        assert run_each(abs, [-1, -2], description="Counting") == [1, 2]
        return "Counting" in capsys.readouterr().err

    with ido.progress():
        assert not shown()
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert not shown()
    with ido.progress():
        assert shown()


def test_worker_processes_give_the_same_answer(trials, result):
    with joblib.parallel_config("loky"):
        elsewhere = ido.credit(trials, by="subject", n_permutations=99, n_resamples=100, jobs=2)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(elsewhere.tables[name], table)


def test_the_callers_joblib_settings_decide_by_default():
    with joblib.parallel_config("loky", n_jobs=2):
        assert os.getpid() not in run_each(lambda _: os.getpid(), range(4), jobs=None, description="")
    assert set(run_each(lambda _: os.getpid(), range(4), jobs=None, description="")) == {os.getpid()}


def test_a_worker_is_sent_only_its_own_group(trials, monkeypatch):
    sizes, run_one = [], parallel._run_one

    def weighed(task):
        if isinstance(task.item, ido.Trials):
            sizes.append(len(cloudpickle.dumps(task)))
        return run_one(task)

    monkeypatch.setattr(parallel, "_run_one", weighed)
    ido.credit(trials, by="subject", n_permutations=0, n_resamples=0)
    assert len(sizes) == 3
    assert max(sizes) < 0.6 * len(cloudpickle.dumps(trials.with_codes()))


@pytest.mark.parametrize("jobs", [None, 2, -1])
def test_threads_fill_every_part_and_keep_our_settings_for_errors(jobs):
    filled = np.zeros(9)

    def fill(index):
        filled[index] = 1 / np.float64(index)

    with np.errstate(divide="ignore"):
        parallel.fill_in_threads(fill, range(9), jobs)
    assert filled.tolist() == [np.inf, *1 / np.arange(1, 9)]
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        parallel.fill_in_threads(fill, range(9), jobs)
