import io
import zipfile
from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import idealobserver as ido
from idealobserver.reporting.kinds import drawings_of

SAVED = sorted((Path(__file__).parents[1] / "saved" / "0.2.0").glob("*.zip"))


def panels_of(figure, *others):
    return [axes for axes in figure.axes if axes.get_label() != "<colorbar>" and axes not in others]


def drawn(axes):
    """The numbers that a panel shows."""
    return {
        "lines": [line.get_xydata() for line in axes.lines],
        "images": [np.ma.filled(image.get_array().astype(float), np.nan) for image in axes.images],
        "n_collections": len(axes.collections),
        "limits": np.round([axes.get_xlim(), axes.get_ylim()], 9),
    }


def state(figure, bystander):
    return (
        tuple(figure.get_size_inches()),
        figure.get_layout_engine(),
        [*figure.legends, *figure.texts],
        figure.gca(),
        bystander.get_position().bounds,
        (bystander.get_title(), bystander.get_ylabel(), bystander.get_legend(), len(bystander.lines)),
        dict(mpl.rcParams),
    )


def assert_inside(panels, space):
    for axes in panels:
        assert space.padded(0.01).contains(*axes.bbox.min)
        assert space.padded(0.01).contains(*axes.bbox.max)
        assert axes.bbox.count_overlaps([other.bbox for other in panels]) == 1


@pytest.mark.parametrize("archive", SAVED, ids=lambda path: path.stem)
def test_every_figure_of_every_kind_shows_the_same_on_the_users_axes(archive):
    with zipfile.ZipFile(archive) as files:
        files.extractall("saved")
    result = ido.load("saved")
    for name in drawings_of(result):
        expected = [drawn(axes) for axes in panels_of(result.plot(name))]
        for n_given in {1, len(expected)}:
            figure = Figure(figsize=(12, 8))
            *given, bystander = figure.subplots(1, n_given + 1)
            bystander.plot([0, 1], label="mine")
            before = state(figure, bystander)
            assert result.plot(name, ax=given) is figure
            assert state(figure, bystander) == before
            panels = panels_of(figure, bystander)
            assert panels[:n_given] == given
            np.testing.assert_equal([drawn(axes) for axes in panels], expected, err_msg=name)


@pytest.mark.parametrize(
    "make",
    [
        lambda figure: figure.subplots(2, 2)[1, 0],
        lambda figure: figure.subfigures(1, 2)[1].subplots(),
        lambda figure: figure.add_axes((0.3, 0.2, 0.6, 0.5)),
        lambda figure: figure.subfigures(1, 2)[1].add_axes((0.1, 0.2, 0.8, 0.5)),
        lambda figure: figure.subplots().inset_axes((0.2, 0.5, 0.7, 0.4)),
    ],
    ids=["subplot", "subfigure", "by hand", "by hand in a subfigure", "inset"],
)
def test_one_axes_is_divided_within_its_own_space(result, make):
    figure = Figure(figsize=(12, 6))
    axes = make(figure)
    others = list(figure.axes)
    space = axes.bbox.frozen()
    assert ido.plot(result, "weights", ax=axes) is figure
    figure.draw_without_rendering()
    panels = [axes, *panels_of(figure, *others)]
    assert [panel.get_title() for panel in panels] == ["subject 01", "subject 1", "subject None"]
    assert_inside(panels, space)


@pytest.mark.parametrize("layout", ["constrained", "tight"])
def test_divided_axes_follow_the_layout(result, layout):
    figure = Figure(figsize=(10, 6), layout=layout)
    bystander, axes = figure.subplots(2)
    result.plot("weights", ax=axes)
    figure.draw_without_rendering()
    panels = panels_of(figure, bystander)
    assert all(panel.bbox.y1 < bystander.bbox.y0 for panel in panels)
    assert_inside(panels, figure.bbox)


def test_pyplot_keeps_its_current_axes(result):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure, (left, right) = pyplot.subplots(1, 2)
    try:
        assert result.plot("weights", ax=left) is figure
        assert pyplot.gca() is right
        assert pyplot.get_fignums() == [figure.number]
    finally:
        pyplot.close(figure)


def test_the_first_of_each_row_is_labelled_and_linked_axes_are_accepted(result):
    axes = Figure().subplots(2, 2, sharey="col").ravel()[1:]
    result.plot("weights", ax=axes)
    assert [bool(panel.get_ylabel()) for panel in axes] == [True, True, False]
    assert len({panel.get_ylim() for panel in axes}) == 1
    assert [text.get_text() for text in axes[0].get_legend().texts] == ["Used", "Ideal"]


def test_labels_stay_text_and_the_users_own_title_stays_a_formula(result):
    weights = result.tables["weights"].query("subject == '01'").assign(feature=[r"$\oops$", "b", "c"])
    alone = replace(result, tables={**result.tables, "weights": weights}, settings={"by": []})
    figure = Figure()
    axes = figure.subplots()
    axes.set_title(r"$\sigma$", fontsize=20)
    alone.plot("weights", ax=axes)
    figure.savefig(io.BytesIO(), format="png")
    assert axes.get_xticklabels()[0].get_text() == r"$\oops$"
    assert (axes.get_title(), axes.title.get_fontsize(), axes.title.get_parse_math()) == (
        r"$\sigma$",
        20,
        True,
    )


def test_wrong_axes_are_refused_before_anything_is_drawn(result):
    figure = Figure()
    a, b = figure.subplots(2)
    wrong = {
        "has 3 panels, and `ax` holds 2 axes. Give 3, or one": [[a, b]],
        "same axes twice": [[a, b, a]],
        "several figures": [[a, b, Figure().subplots()]],
        "ordinary matplotlib axes": [figure, [], "left", {"A": a}, Figure().add_subplot(polar=True)],
    }
    for message, values in wrong.items():
        for ax in values:
            with pytest.raises(ido.InputError, match=message):
                result.plot("weights", ax=ax)
    with pytest.raises(ido.InputError, match="give axes as `ax=`"):
        result.plot(a)
    assert figure.axes == [a, b]
    assert not a.has_data()
