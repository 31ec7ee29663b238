import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import pytest

import idealobserver as ido


def test_the_report_is_whole_and_needs_no_other_file(result):
    page = ido.save_report(result, "out").read_text("utf-8")
    figures = sorted(path.stem for path in Path("out").glob("*.svg"))
    assert figures == [
        "calibration",
        "efficiency",
        "group",
        "information",
        "parameters",
        "population",
        "weights",
    ]
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    for words in (
        "carried information",
        "900 trials",
        "99 permutations",
        "100 resamples",
        "linear discriminant",
    ):
        assert words in page
    assert ido.report(ido.load("out"), "again.html").read_text("utf-8") == page


def test_the_figure_shows_the_tables_numbers_and_changes_no_setting(result):
    before = dict(mpl.rcParams)
    figure = ido.plot(result, "weights")
    drawn = [
        y
        for axes in figure.axes
        for line in axes.lines
        if line.get_label() == "Used"
        for y in line.get_ydata()
    ]
    assert drawn == result.tables["weights"]["weight"].tolist()
    assert dict(mpl.rcParams) == before
    with pytest.raises(ido.InputError, match="Choose from"):
        ido.plot(result, "pie")


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_labels_stay_text_and_failed_groups_are_shown(simulated):
    table = simulated.rename(columns={"a": r"$\oops$ {0}", "b": "<script>", "c": "色"})
    table.loc[:4, "subject"] = "<img src=x>"
    trials = ido.read_trials(table, features=list(table.columns[:3]), response="choice", state="state")
    page = ido.save_report(
        ido.credit(trials, by="subject", n_permutations=19, n_resamples=0), "out"
    ).read_text("utf-8")
    assert "<script>" not in page
    assert "<img src=x>" not in page
    texts = set(ElementTree.parse("out/weights.svg").getroot().itertext())
    assert {r"$\oops$ {0}", "<script>", "色", "not measurable"} <= texts


@pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")
def test_a_result_without_numbers_still_has_a_report():
    result = ido.credit(ido.Trials([1, 2, 3], response=[0, 1, 1], state=[0, 1, 0]))
    assert "too few trials" in ido.report(result, "report.html").read_text("utf-8")
    with pytest.raises(ido.InputError, match="no figure"):
        ido.plot(result)


def test_only_an_earlier_report_is_replaced(trials):
    result = ido.information(trials, n_permutations=19)
    Path("mine.html").write_text("precious")
    with pytest.raises(ido.InputError, match="not an earlier report"):
        ido.report(result, "mine.html")
    assert ido.report(result, "report.html") == ido.report(result, "report.html")
    assert Path("mine.html").read_text() == "precious"


def test_a_result_plots_and_reports_itself(trials):
    result = ido.information(trials, n_permutations=19)
    assert result.plot()._repr_svg_() == ido.plot(result, "information")._repr_svg_()
    assert result.report("own.html").read_bytes() == ido.report(result, "other.html").read_bytes()


def test_an_unknown_kind_has_no_figure_and_no_report():
    result = ido.Result("example", "Nothing was found.", {})
    with pytest.raises(ido.InputError, match="made from the result of"):
        result.plot()
    with pytest.raises(ido.InputError, match="made from the result of"):
        result.report("report.html")
