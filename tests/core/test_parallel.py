import joblib
import pandas as pd

import idealobserver as ido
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
