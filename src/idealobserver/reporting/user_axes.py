"""A canvas on the user's own axes, which leaves the rest of their figure alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import flatten
from matplotlib.cm import ScalarMappable
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox, BboxTransformTo

from idealobserver.core.errors import InputError
from idealobserver.core.wording import counted
from idealobserver.reporting.canvas import Canvas, Layout
from idealobserver.reporting.style import MARK_STYLE, styled

# Inches between divided panels: for y ticks and a label, and for x ticks, a label and a title.
_COLUMN_GAP = 0.65
_ROW_GAP = 0.8
_MOST_GAP = 0.45  # of the space for a panel and its gap, so that small panels do not vanish
_TITLE_OVERHANG = 0.4  # inches by which a title may be wider than its panel
_COLOUR_BAR_WIDTH = 0.85  # inches, with its ticks and its label
_MOST_COLOUR_BAR = 0.3  # of its panel's width
_BESIDE_AN_INSET = (1.04, 0.0, 0.05, 1.0)  # a colour bar's left, bottom, width and height


class UserAxes(Canvas):
    """As many of the user's axes as the drawing has panels, or one, whose space is divided.

    Fonts and spines are the user's, so that the panels match the rest of their figure.
    """

    def __init__(self, ax: object) -> None:
        self._given = _checked(ax)
        self.figure = _whole_figure(self._given[0])
        self._boxes = [axes.bbox.frozen() for axes in self._given]  # before any aspect ratio narrows them

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """The block in which to draw."""
        current = self.figure.gca()
        title_fonts = [axes.title.get_fontproperties().copy() for axes in self._given]
        earlier = {text: text.get_text() for axes in self._given for text in _labels(axes)}
        with styled(MARK_STYLE):
            yield
        for axes, font in zip(self._given, title_fonts, strict=True):
            if not axes.get_title():  # the drawing has none, so the user's stays
                axes.title.set(text=earlier[axes.title], fontproperties=font)
            _keep_as_text(axes, earlier)
        if self._layout.same_y:
            _match_y_limits(self._panels)
        if current in self.figure.axes:
            self.figure.sca(current)  # new panels must not redirect the user's next pyplot call

    def starts_row(self, axes: Axes) -> bool:
        """Whether no other panel lies to the left of this one, so that its y axis needs labels."""
        if len(self._given) == 1:
            return super().starts_row(axes)
        own = self._boxes[self._given.index(axes)]
        middle = (own.y0 + own.y1) / 2
        return not any(other.x0 < own.x0 and other.containsy(middle) for other in self._boxes)

    def ends_column(self, axes: Axes) -> bool:
        """Whether its x axis needs labels, as each of the user's own does."""
        return len(self._given) > 1 or super().ends_column(axes)

    def letter_panels(self) -> None:
        """Leave the letters to the user, whose figure has other panels."""

    def colour_bar(
        self, colours: ScalarMappable, panels: Axes | Sequence[Axes], label: str, *, shrink: float = 1.0
    ) -> None:
        """Add a colour bar to just one of these panels, since the user's other axes may lie between them."""
        host = panels if isinstance(panels, Axes) else max(reversed(panels), key=self._column)
        if host.get_axes_locator() is None:
            width = host.get_position(original=True).width * host.figure.bbox.width / self.figure.dpi
            fraction = min(_COLOUR_BAR_WIDTH / width, _MOST_COLOUR_BAR)
            host.figure.colorbar(colours, ax=host, label=label, fraction=fraction)
        else:  # an inset cannot give up any of its space
            host.figure.colorbar(colours, cax=host.inset_axes(_BESIDE_AN_INSET), label=label)

    def _make_panels(self) -> list[Axes]:
        n_panels = self._layout.n_panels
        if len(self._given) == n_panels:
            return self._given
        if len(self._given) == 1:
            return _divided(self._given[0], self._layout)
        cure = "one" if n_panels == 1 else f"{n_panels}, or one whose space they can share"
        raise InputError(
            f"This figure has {counted(n_panels, 'panel')}, and `ax` holds {len(self._given)} axes. "
            f"Give {cure}."
        )

    def _title_width(self, axes: Axes) -> float:
        if len(self._given) == 1:
            pixels = self._boxes[0].width / self._layout.n_columns
        else:
            pixels = self._boxes[self._given.index(axes)].width
        return pixels / self.figure.dpi + _TITLE_OVERHANG / self._layout.n_columns

    def _legend(self, handles: list[Artist]) -> None:
        # It lies among the data, and without a frame its markers could be taken for some.
        self._panels[0].legend(handles=handles, fontsize="small", frameon=True)


def _checked(ax: object) -> list[Axes]:
    """The axes in reading order."""
    given: list[Any] = list(flatten([ax]))
    if not given or not all(isinstance(axes, Axes) and axes.name == "rectilinear" for axes in given):
        raise InputError(
            "`ax` must be ordinary matplotlib axes (not polar or 3D), or a list or array of them, as from "
            "`plt.subplots`."
        )
    if len(set(given)) < len(given):
        raise InputError("`ax` holds the same axes twice. Give each panel its own.")
    if len({_whole_figure(axes) for axes in given}) > 1:
        raise InputError("`ax` holds axes of several figures. Give axes of one.")
    return given


def _whole_figure(axes: Axes) -> Any:
    """The figure that can be saved, even if the axes lie in a subfigure."""
    return axes.figure.figure


def _divided(axes: Axes, layout: Layout) -> list[Axes]:
    """Shrink the axes to the first panel, and add the others in the space that this frees."""
    figure = axes.figure
    wspace = _spacing(axes.bbox.width / figure.dpi, layout.n_columns, _COLUMN_GAP)
    hspace = _spacing(axes.bbox.height / figure.dpi, layout.n_rows, _ROW_GAP)
    subplot = axes.get_subplotspec()
    locator = axes.get_axes_locator()

    # A subplot becomes a nested grid, which follows any later change of the figure's layout.
    if subplot is not None and locator is None and axes.get_in_layout():
        if isinstance(_whole_figure(axes).get_layout_engine(), ConstrainedLayoutEngine):
            grid = subplot.subgridspec(layout.n_rows, layout.n_columns)  # the engine makes the gaps
        else:
            grid = subplot.subgridspec(layout.n_rows, layout.n_columns, wspace=wspace, hspace=hspace)
        axes.set_subplotspec(grid[0])
        return [axes, *(figure.add_subplot(grid[index]) for index in range(1, layout.n_panels))]

    # Axes that were placed by hand, or an inset, whose locator keeps it in its parent.
    cells = _cells(layout, wspace, hspace)
    whole = BboxTransformTo(axes.get_position(original=True))
    boxes = [cell.transformed(whole) for cell in cells]
    axes.set_position(boxes[0])
    panels = [axes, *(figure.add_axes(box.bounds, zorder=axes.get_zorder()) for box in boxes[1:])]
    if locator is not None:
        for panel, cell in zip(panels, cells, strict=True):
            panel.set_axes_locator(partial(_locate_cell, locator, cell))
    return panels


def _spacing(length: float, n_panels: int, gap: float) -> float:
    """A gap in inches as matplotlib wants it: over the size of one of the panels that fill this length."""
    pitch = (length + gap) / n_panels
    share = min(gap / pitch, _MOST_GAP)
    return share / (1 - share)


def _cells(layout: Layout, wspace: float, hspace: float) -> list[Bbox]:
    """Each panel's part of the unit square."""
    width = 1 / (layout.n_columns + wspace * (layout.n_columns - 1))
    height = 1 / (layout.n_rows + hspace * (layout.n_rows - 1))
    cells = []
    for index in range(layout.n_panels):
        row, column = divmod(index, layout.n_columns)
        left = column * width * (1 + wspace)
        top = 1 - row * height * (1 + hspace)
        cells.append(Bbox.from_bounds(left, top - height, width, height))
    return cells


def _locate_cell(locate_whole: Callable[..., Bbox], cell: Bbox, axes: Axes, renderer: Any) -> Bbox:
    return cell.transformed(BboxTransformTo(locate_whole(axes, renderer)))


def _labels(axes: Axes) -> list[Text]:
    ticks = [*axes.xaxis.majorTicks, *axes.yaxis.majorTicks]
    return [axes.title, axes.xaxis.label, axes.yaxis.label, *(tick.label1 for tick in ticks)]


def _keep_as_text(axes: Axes, earlier: dict[Text, str]) -> None:
    """Stop the labels that we wrote from being read as TeX. They were made under the user's settings."""
    for label in _labels(axes):
        if label.get_text() != earlier.get(label, ""):
            label.set_usetex(False)
            if "$" in label.get_text():
                label.set_parse_math(False)


def _match_y_limits(panels: Sequence[Axes]) -> None:
    """Put panels on one scale without linking them, since the user may have linked them otherwise."""
    ends = [(0, y) for axes in panels for y in axes.dataLim.intervaly]
    for axes in panels:
        axes.update_datalim(ends, updatex=False)
        axes.autoscale_view(scalex=False)
