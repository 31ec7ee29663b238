"""The look that all figures share."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_name, split_table

# From Okabe and Ito's palette, which readers with any common colour deficiency can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
_SERIES = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
PAGE_WIDTH = 7.0
MOST_PANELS = 24
_LETTERS_AN_INCH = 14

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "idealobserver",
}


class PaperFigure(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    def _repr_svg_(self) -> str:
        return to_svg(self).decode()


@contextmanager
def styled() -> Iterator[None]:
    """Draw with the shared look, and put the user's own settings back afterwards."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # SVG text stays text, so the reader's fonts draw any letters that ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def to_svg(figure: Figure) -> bytes:
    """The figure as SVG with editable text, and the same bytes every time."""
    with styled():
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


def panels(n_panels: int, *, most_across: int = 3, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """A grid of axes, at most a page wide."""
    down = -(-n_panels // most_across)
    across = -(-n_panels // down)
    width = PAGE_WIDTH * (0.65 if across == 1 < most_across else 1)
    figure = PaperFigure(figsize=(width, height * down + 0.5))
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.08)
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(n_panels)]


def drawn_groups(table: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The names and rows of as many groups as a figure can hold."""
    groups = islice(split_table(table, by), MOST_PANELS)
    return [(_short_name(by, labels), table.iloc[rows]) for labels, rows in groups]


def _short_name(by: Sequence[str], labels: Sequence[Any]) -> str:
    parts = (group_name([name], [label]) for name, label in zip(by, labels, strict=True))
    return ", ".join(shortened(part, 36 if len(by) == 1 else 24) for part in parts)


def first_groups(n_groups: int) -> str:
    """A caption's last sentence, where not all groups are drawn."""
    return f" The first {MOST_PANELS} of {n_groups} groups are drawn." if n_groups > MOST_PANELS else ""


def finish(figure: Figure, ylabel: str) -> Figure:
    """Label the left-hand axes, wrap long titles, and add a legend if there is more than one kind of mark."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if place := axes.get_subplotspec():
            most = int(_LETTERS_AN_INCH * figure.get_figwidth() / place.get_geometry()[1])
            if len(title := axes.get_title()) > most:
                axes.set_title("\n".join(textwrap.fill(part, most) for part in title.split(", ")))
            if place.is_first_col():
                axes.set_ylabel(ylabel)
    if len(entries) > 1:
        figure.legend(handles=list(entries.values()), loc="outside upper left", ncols=min(len(entries), 4))
    return figure


def not_measurable(axes: Axes) -> None:
    """Say so in an empty panel."""
    axes.text(0.5, 0.6, "not measurable", transform=axes.transAxes, ha="center", color=GREY)


def label_features(axes: Axes, names: Sequence[str]) -> bool:
    """Put features on the x axis. Says whether they form a numbered series, which a line may join."""
    parts = [re.fullmatch(r"(.*?)(\d+)", name) for name in names]
    series = len(names) > 2 and all(parts) and len({part[1] for part in parts if part}) == 1
    if series and parts[0]:
        ticks = [part[2] for part in parts if part]
        title = f"Feature ({shortened(parts[0][1].rstrip('_-. '), 16) or 'number'})"
    else:
        ticks, title = [shortened(name, 20) for name in names], "Feature"
    every = -(-len(names) // (7 if series else 30))
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = not series and len(ticks) * max(map(len, ticks)) > 28
    axes.set_xticks(range(0, len(names), every), ticks[::every], **(slant if crowded else {}))
    axes.set(xlabel=shortened(title), xlim=(-0.6, len(names) - 0.4))
    guide_line(axes, 0)
    return series


def guide_line(axes: Axes, height: float) -> None:
    """Draw a faint horizontal line behind the data."""
    axes.axhline(height, color=GREY, linewidth=0.5, zorder=0)


def plain_log(axes: Axes, which: str) -> None:
    """Make the x axis, the y axis or both logarithmic, with plain numbers as ticks. Set limits first."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        decades = np.ptp(np.log10(axis.get_view_interval()))
        subs = (1, 2, 5) if decades > 0.8 else (1, 1.5, 2, 3, 4, 5, 7)
        axis.set_major_locator(LogLocator(subs=(1,) if decades > 2.5 else subs))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())


def series_look(place: int) -> dict[str, Any]:
    """The colour and marker of one of several series."""
    return {"color": _SERIES[place % len(_SERIES)], "marker": "os^Dv<>P"[place % 8]}


def points(axes: Axes, x: Floats, limits: Any, *, joined: bool = False, **look: Any) -> None:
    """Draw estimates with their intervals, from a table whose columns are value, low and high."""
    value, low, high = np.asarray(limits, dtype=float).T
    axes.vlines(x, low, high, color=look["color"], linewidth=0.9)
    axes.plot(x, value, linestyle="-" if joined else "none", **{"marker": "o", **look})


def shortened(text: str, most: int = 36) -> str:
    """Text that fits a figure. Control characters, which SVG cannot hold, become spaces."""
    text = re.sub(r"[\x00-\x1f]", " ", text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
