import re
from base64 import b64decode
from dataclasses import replace

import pandas as pd
import pytest

import idealobserver as ido


def test_it_shows_the_summary_then_the_main_figure_then_the_tables(result):
    page = result._repr_html_()
    (svg,) = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    assert b64decode(svg).decode() == result.plot()._repr_svg_()
    assert page.index("carried information") < page.index("<img") < page.index("<table")
    assert re.findall("<summary>(.*?)</summary>", page) == list(result.tables)


@pytest.mark.parametrize("kind", ["example", "check"])
def test_without_a_figure_it_still_shows_and_labels_stay_text(kind):
    table = pd.DataFrame({"<i>": ["<script>"]})
    page = ido.Result(kind, "<b>", {"<u>": table}, warnings=["<s>"])._repr_html_()
    for tag in ("script", "b", "i", "u", "s"):
        assert f"&lt;{tag}&gt;" in page
        assert f"<{tag}>" not in page
    assert "figure" not in page


def test_a_caption_stays_text(result):
    weights = result.tables["weights"].assign(ideal_source='"><script>')
    page = replace(result, tables={**result.tables, "weights": weights})._repr_html_()
    assert "<img" in page
    assert "<script>" not in page


def test_a_result_that_was_cut_down_shows_what_is_left(result):
    page = replace(result, tables={"fit": result.tables["fit"]})._repr_html_()
    assert "could not be drawn" in page
    assert "<table" in page
