"""What a figure is drawn on.

A drawing asks its `Canvas` for panels, a legend and colour bars, and never touches a matplotlib figure. So
it works alike in a `NewFigure` and on the user's own axes.
"""

import io
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from string import ascii_lowercase
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from idealobserver.reporting.style import PAPER_STYLE, styled

PAGE_WIDTH = 183 / 25.4  # inches: a journal's two columns
# The other widths that journals print, as shares of that.
ONE_COLUMN = 89 / 183
COLUMN_AND_HALF = 136 / 183
_MARGIN = 0.5  # inches of height, beyond the panels'
_PANEL_HEIGHT = 2.1  # inches
_LETTERS_PER_INCH = 16  # of a title in the paper style's font size
_SHORTEST_LINE = 16  # letters of a wrapped label
_LETTER_OFFSET = (-30, 5)  # points from a panel's top left corner, to stand above its y label
_LEGEND_KEY = 5  # letters: the width of an entry's mark, with the gaps beside it
_NO_DATE = {"Date": None}  # so that a figure has the same bytes every time


class Layout(NamedTuple):
    """Panels in rows and columns, and the size in inches that a new figure would have."""

    n_panels: int
    n_rows: int
    n_columns: int
    size: tuple[float, float]
    same_y: bool = False


class Canvas(ABC):
    """The space for one drawing, which calls `panel` or `panels` once."""

    figure: Figure
    _panels: list[Axes]
    _layout: Layout

    def panel(self, *, height: float = _PANEL_HEIGHT, width: float = ONE_COLUMN) -> Axes:
        """A drawing's only axes. In a new figure, ``height`` is inches and ``width`` a share of the page."""
        self._layout = Layout(1, 1, 1, (PAGE_WIDTH * width, height + _MARGIN))
        self._panels = self._make_panels()
        return self._panels[0]

    def panels(
        self,
        n_panels: int,
        *,
        most_across: int = 3,
        height: float = _PANEL_HEIGHT,
        width: float | None = None,
        same_y: bool = False,
    ) -> list[Axes]:
        """Axes in reading order, each ``height`` inches high in a new figure, perhaps on one y scale.

        ``width`` is a share of the page. By default it is all of it, or one column for a lone panel that
        could have had others beside it.
        """
        n_rows = math.ceil(n_panels / most_across)
        n_columns = math.ceil(n_panels / n_rows)
        if width is None:
            width = ONE_COLUMN if n_columns == 1 and most_across > 1 else 1
        size = (PAGE_WIDTH * width, height * n_rows + _MARGIN)
        self._layout = Layout(n_panels, n_rows, n_columns, size, same_y)
        self._panels = self._make_panels()
        return self._panels

    def starts_row(self, axes: Axes) -> bool:
        """Whether no other panel lies to the left of this one, so that its y axis needs labels."""
        return self._column(axes) == 0

    def ends_column(self, axes: Axes) -> bool:
        """Whether no other panel lies below this one, so that its x axis needs labels."""
        return self._panels.index(axes) + self._layout.n_columns >= self._layout.n_panels

    def _column(self, axes: Axes) -> int:
        return self._panels.index(axes) % self._layout.n_columns

    def finish(self, ylabel: str | None = None) -> None:
        """Label the left-hand panels, wrap long labels, and add a legend if marks are of several kinds."""
        entries: dict[str, Artist] = {}
        for axes in self._panels:
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
                entries.setdefault(label, handle)
            self._wrap_title(axes)
            if ylabel is not None and self.starts_row(axes):
                axes.set_ylabel(ylabel)
            self._wrap_ylabel(axes)
        if len(entries) > 1:
            self._legend(list(entries.values()))

    def _wrap_ylabel(self, axes: Axes) -> None:
        height = (self._layout.size[1] - _MARGIN) / self._layout.n_rows
        most_letters = max(int(_LETTERS_PER_INCH * height), _SHORTEST_LINE)
        if len(axes.get_ylabel()) > most_letters:
            parts = axes.get_ylabel().replace(" (", "\n(").splitlines()  # a unit gets a line of its own
            axes.set_ylabel("\n".join(textwrap.fill(part, most_letters) for part in parts))

    def _wrap_title(self, axes: Axes) -> None:
        enlargement = float(axes.title.get_fontsize()) / PAPER_STYLE["axes.titlesize"]
        most_letters = max(1, int(_LETTERS_PER_INCH * self._title_width(axes) / enlargement))
        title = axes.get_title()
        if len(title) > most_letters:
            axes.set_title("\n".join(textwrap.fill(part, most_letters) for part in title.split(", ")))

    @abstractmethod
    def drawing(self) -> AbstractContextManager[None]:
        """The block in which to draw."""

    @abstractmethod
    def colour_bar(
        self, colours: ScalarMappable, panels: Axes | Sequence[Axes], label: str, *, shrink: float = 1.0
    ) -> None:
        """Add the key to these panels' colours. In a new figure, ``shrink`` is its share of their height."""

    @abstractmethod
    def letter_panels(self) -> None:
        """Name the panels a, b and so on, if they make a whole figure."""

    @abstractmethod
    def _make_panels(self) -> list[Axes]:
        """The axes of the layout."""

    @abstractmethod
    def _title_width(self, axes: Axes) -> float:
        """The room for a panel's title, in inches."""

    @abstractmethod
    def _legend(self, handles: list[Artist]) -> None:
        """Add one legend for all panels."""


class NewFigure(Canvas):
    """A figure of our own, in the style of a paper and at most a page wide."""

    def drawing(self) -> AbstractContextManager[None]:
        """The block in which to draw."""
        return styled(PAPER_STYLE)

    def colour_bar(
        self, colours: ScalarMappable, panels: Axes | Sequence[Axes], label: str, *, shrink: float = 1.0
    ) -> None:
        """Add a colour bar to the right of these panels."""
        self.figure.colorbar(colours, ax=panels, label=label, shrink=shrink)

    def letter_panels(self) -> None:
        """Name the panels a, b and so on, if there are several."""
        if len(self._panels) == 1:
            return
        for axes, letter in zip(self._panels, ascii_lowercase, strict=False):
            axes.annotate(letter, (0, 1), _LETTER_OFFSET, "axes fraction", "offset points", fontweight="bold")

    def _make_panels(self) -> list[Axes]:
        layout = self._layout
        self.figure = PaperFigure(figsize=layout.size)
        self.figure.set_layout_engine("constrained", wspace=0.06, hspace=0.08)
        cells = self.figure.add_gridspec(layout.n_rows, layout.n_columns)
        panels = [self.figure.add_subplot(cells[index]) for index in range(layout.n_panels)]
        if layout.same_y:
            for axes in panels[1:]:
                axes.sharey(panels[0])
        return panels

    def _title_width(self, axes: Axes) -> float:
        return self.figure.get_figwidth() / self._layout.n_columns

    def _legend(self, handles: list[Artist]) -> None:
        widths = [len(str(handle.get_label())) + _LEGEND_KEY for handle in handles]
        room = _LETTERS_PER_INCH * self.figure.get_figwidth()
        n_columns = len(handles) if sum(widths) <= room else max(int(room / max(widths)), 1)
        n_rows = math.ceil(len(handles) / n_columns)
        n_columns = math.ceil(len(handles) / n_rows)  # rows of even length
        self.figure.legend(handles=handles, loc="outside upper center", ncols=n_columns)


class PaperFigure(Figure):
    """A matplotlib figure that is saved with editable text, and shows in a notebook without pyplot."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save as any matplotlib figure does. Fonts are chosen only now, so the style must hold again."""
        style = dict(PAPER_STYLE)
        if hasattr(fname, "savefig"):
            # `PdfPages` embeds its fonts when it closes, and the text must be of the type that they are then.
            del style["pdf.fonttype"]
        with styled(style):
            super().savefig(fname, **options)

    def _repr_svg_(self) -> str:
        buffer = io.StringIO()
        self.savefig(buffer, format="svg", metadata=_NO_DATE)
        return buffer.getvalue()


def final_svg(figure: Figure) -> bytes:
    """A figure that will not be used again, as SVG with editable text, and the same bytes every time.

    These are the bytes of ``savefig``, which takes nearly twice as long: it draws everything twice, and
    measures the ticks again and again to place labels that need no placing.
    """
    buffer = io.BytesIO()
    with styled(PAPER_STYLE):
        for axes in figure.axes:
            _pin_labels(axes)
        FigureCanvasSVG(figure).print_svg(buffer, metadata=_NO_DATE)  # type: ignore[no-untyped-call]
    return buffer.getvalue()


def _pin_labels(axes: Axes) -> None:
    """Fix the positions of empty axis labels, and of a title that has nothing to avoid."""
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0, 0)
    if axes.get_title():
        formatter = axes.yaxis.get_major_formatter()
        formatter.set_locs(list(axes.get_yticks()))
        if not formatter.get_offset():  # a factor such as 1e−6 would stand above the y axis
            axes.set_title(axes.get_title(), y=1, fontproperties=axes.title.get_fontproperties().copy())
