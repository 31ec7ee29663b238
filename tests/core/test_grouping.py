import os

import numpy as np
import pandas as pd
import pytest

import idealobserver as ido
from idealobserver.core.errors import IdealObserverWarning, InputError, NotMeasurableError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.core.grouping import Groups, OnFailure, analyse_groups, run_groups
from idealobserver.core.status import OK, Reason


def total(values, jobs):
    if not len(values):
        raise NotMeasurableError("no trials", "give some")
    table = pd.DataFrame({"total": [sum(values)], "jobs": jobs, "status": OK})
    return Findings({"sums": table}, [IdealObserverWarning("Look.")], arrays={"first": np.array(values[:1])})


def unreadable():
    raise InputError("No such file.")


def test_a_failed_group_gets_a_status_and_stops_no_other():
    groups = Groups.of(["subject"], {("a",): [], ("b",): lambda: [1.0, 2.0], ("c",): unreadable})
    found, each = run_groups(groups, total, 2, on_failure=OnFailure("sums"))
    table = found.tables["sums"]
    assert list(table) == ["subject", "total", "jobs", "status"]
    assert table["status"].tolist() == [Reason("no trials", "give some"), OK, Reason("No such file")]
    assert list(each) == [("b",)]
    np.testing.assert_array_equal(found.arrays["first"], [[np.nan], [1], [np.nan]])
    assert list(map(str, found.warnings)) == [
        "subject a: Not analysed: no trials: give some.",
        "subject b: Look.",
        "subject c: Not analysed: No such file.",
    ]


@pytest.mark.parametrize(("item", "message"), [([], "Nothing could be analysed"), (unreadable, "^No such")])
def test_nothing_analysed_is_an_error(item, message):
    with pytest.raises(InputError, match=message):
        run_groups(Groups.of([], {(): item}), total, 1, on_failure=OnFailure("sums"))


@pytest.mark.parametrize(("n_groups", "in_turn", "inner"), [(1, False, 2), (2, False, 1), (2, True, 2)])
def test_workers_go_to_the_groups_or_to_the_analysis(n_groups, in_turn, inner):
    groups = Groups.of(["total"], {(number,): [1] for number in range(n_groups)})
    found, _ = run_groups(groups, total, 2, in_turn=in_turn)
    assert set(found.tables["sums"]["jobs"]) == {inner}
    assert found.by == ["by_total"]


def test_dropped_trials_are_counted_under_their_groups():
    trials = ido.Trials(np.arange(6), response=[1, 0, None, 1, None, 0], table={"who": [*"aaabc", None]})
    found = analyse_groups(trials, "who", lambda own, _: Findings({"n": pd.DataFrame({"n": [len(own)]})}), 1)
    assert found.tables["n"].values.tolist() == [["a", 2], ["b", 1], ["c", 0]]
    assert found.tables["dropped"].values.tolist() == [
        [None, "empty who", 1],
        ["a", "empty response", 1],
        ["c", "empty response", 1],
    ]


def test_groups_come_in_sort_order():
    table = pd.DataFrame({"block": ["10", "2", "2", None]})
    groups = [(key, rows.tolist()) for key, rows in split_table(table, ["block"])]
    assert groups == [((None,), [3]), (("2",), [1, 2]), (("10",), [0])]


@pytest.mark.parametrize(
    ("n_groups", "suits", "elsewhere"), [(40, True, True), (40, False, False), (4, True, False)]
)
def test_only_many_groups_go_to_processes(n_groups, suits, elsewhere):
    trials = ido.Trials(np.arange(80), response=[0, 1] * 40, table={"who": np.arange(80) % n_groups})

    def where(own, jobs):
        return Findings({"where": pd.DataFrame({"process": [os.getpid()], "total": own.features.sum()})})

    table = analyse_groups(trials, "who", where, 2, suits_processes=suits).tables["where"]
    assert set(table["process"] != os.getpid()) == {elsewhere}
    assert table["total"].tolist() == np.arange(80).reshape(-1, n_groups).sum(axis=0).tolist()
