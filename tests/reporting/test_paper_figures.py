"""What makes a figure fit for a paper: its size, its text, and what the group figures show."""

import io
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtr

import idealobserver as ido
from idealobserver.reporting.kinds import drawings_of
from idealobserver.reporting.overlay import overlaid

pytestmark = pytest.mark.filterwarnings("ignore::idealobserver.IdealObserverWarning")


@pytest.fixture(scope="module")
def study():
    """Simulated trials of five people in two conditions, with three features."""
    rng = np.random.default_rng(0)
    n = 3000
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["band_1", "band_2", "band_3"])
    table = table.assign(subject=np.arange(n) // 600, cue=rng.choice(["a", "b"], n), x=rng.integers(-2, 3, n))
    evidence = table["x"] + 0.3 * table["band_2"] + 0.1 * table["subject"] + rng.normal(size=n)
    state = rng.integers(2, size=n)
    rating = np.digitize(state + rng.normal(size=n), [-0.3, 0.5, 1.3])
    return table.assign(choice=1 * (evidence > 0), state=state, rating=rating)


@pytest.fixture(scope="module")
def thresholds(study):
    return ido.threshold(study, level="x", response="choice", by="cue", jobs=1)


def is_drawn(axes, values):
    lines = [np.asarray(line.get_ydata(), dtype=float) for line in axes.lines]
    return any(len(y) == len(values) and np.allclose(y, values) for y in lines)


def test_text_stays_editable_when_saved_later(thresholds):
    before = dict(mpl.rcParams)
    figure = thresholds.plot()
    figure.savefig("figure.pdf")
    figure.savefig("figure.svg")
    assert b"/CIDFontType2" in Path("figure.pdf").read_bytes()
    assert b"/Type3" not in Path("figure.pdf").read_bytes()
    assert ">Threshold (x)</text>" in Path("figure.svg").read_text("utf-8")
    assert dict(mpl.rcParams) == before


def test_figures_have_a_journals_widths_and_draw_on_the_users_axes(thresholds):
    for name in drawings_of(thresholds):
        assert round(thresholds.plot(name).get_figwidth() * 25.4) in (89, 136, 183)
    figure = Figure()
    assert thresholds.plot(ax=figure.subplots()) is figure
    figure.savefig(io.BytesIO(), format="svg")
    assert [axes.get_ylabel() for axes in figure.axes] == ["Proportion “1”", "Threshold (x)"]


def test_the_main_figure_of_thresholds_has_curves_mean_proportions_and_people(thresholds, study):
    left, right = thresholds.plot().axes
    proportions = study.groupby(["cue", "x", "subject"])["choice"].mean().groupby(["cue", "x"]).mean()
    for cue in "ab":
        assert is_drawn(left, proportions[cue])
        assert is_drawn(left, thresholds.tables["population_curve"].query("cue == @cue")["fitted"])
        assert is_drawn(right, thresholds.tables["thresholds"].query("cue == @cue")["threshold"])
    assert len(left.collections) == 2
    assert len(thresholds.plot("curves").axes) == 5


def test_the_main_figure_of_credit_is_the_populations_kernel(study):
    quick = {"n_permutations": 0, "n_resamples": 0, "jobs": 1}
    result = ido.credit(study, features="band_*", response="choice", history=1, **quick)
    (axes,) = result.plot().axes
    means = result.tables["population"].query("quantity == 'weight'")
    assert is_drawn(axes, means["mean"])
    assert is_drawn(axes, result.tables["weights"].sort_values(["feature", "subject"])["weight"])
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {*means["low"], *means["high"]}
    assert axes.get_xlabel() == "Band"
    history = result.tables["population"].query("quantity == 'history'")
    assert is_drawn(result.plot("history").axes[0], history["mean"])


@pytest.mark.parametrize("level", [None, "cue_level"])
def test_the_populations_roc_has_the_area_of_its_sensitivity(study, level):
    table = study.assign(cue_level=1 + (study["cue"] == "b"))
    split = {"level": level} if level else {"by": "cue"}
    result = ido.credit(table, response="rating", state="state", response_type="ordinal", jobs=1, **split)
    curves = [line for line in result.plot().axes[0].lines if line.get_linestyle() == "-"]
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in curves]
    d_a = result.tables["population"].query("quantity == 'd_a'")["mean"]
    assert areas == pytest.approx(ndtr(d_a / np.sqrt(2)).tolist(), abs=0.003)


def test_conditions_keep_their_colours_and_too_many_get_panels():
    table = pd.DataFrame([(a, b) for a in range(3) for b in "wxyz"], columns=["a", "b"]).iloc[1:]
    panels = overlaid(table, ["a", "b"])
    assert [panel.title for panel in panels] == ["a 0", "a 1", "a 2"]
    assert [series.number for series in panels[0].series] == [1, 2, 3]
