"""The look that all figures share: colours, fonts, marks and the labels of axes."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from idealobserver.core.arrays import Floats
from idealobserver.core.group_tables import group_name, split_table

# From Okabe and Ito's palette, which readers with any common colour deficiency can tell apart.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
GREY = "#777777"
_SERIES_COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
N_COLOURS = len(_SERIES_COLOURS)
_SERIES_MARKERS = "os^Dv<>P"  # one more than the colours, so that 56 series differ

SIGNIFICANT = 0.05  # the greatest p that figures mark as reliable, as their captions say
MOST_PANELS = 24
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_MOST_NUMBERED_TICKS = 7
_MOST_NAMED_TICKS = 30
_MOST_LEVEL_LETTERS = 36  # that fit side by side under a panel
_LONGEST_ABBREVIATION = 3  # as in soa
_MOST_MARKED = 12  # points of a kernel. More markers would hide its band

# What drawings rely on, even on the user's axes: small marks, and labels that are never read as TeX.
MARK_STYLE: dict[Any, Any] = {
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}
PAPER_STYLE: dict[Any, Any] = {
    **MARK_STYLE,
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "legend.handlelength": 1.6,
    # Text stays text, in TrueType fonts: journals refuse matplotlib's usual outlines and Type 3 fonts.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "idealobserver",
}


@contextmanager
def styled(style: dict[Any, Any]) -> Iterator[None]:
    """Draw with these settings, and put the user's own back afterwards."""
    with mpl.rc_context(style), warnings.catch_warnings():
        # SVG text stays text, so the reader's fonts draw any letters that ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def drawn_groups(table: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The names and rows of as many groups as a figure can hold."""
    groups = islice(split_table(table, by), MOST_PANELS)
    return [(short_name(by, labels), table.iloc[rows]) for labels, rows in groups]


def short_name(by: Sequence[str], labels: Sequence[Any]) -> str:
    """A group's name for a title or a legend."""
    most_letters = 36 if len(by) == 1 else 24
    parts = (group_name([prose(name)], [label]) for name, label in zip(by, labels, strict=True))
    return ", ".join(shortened(part, most_letters) for part in parts)


def count_groups(table: pd.DataFrame, by: Sequence[str]) -> int:
    """The number of groups in a table, drawn or not."""
    return len(list(split_table(table, by)))


def first_groups(n_groups: int) -> str:
    """A caption's last sentence, where not all groups are drawn."""
    if n_groups <= MOST_PANELS:
        return ""
    return f" The first {MOST_PANELS} of {n_groups} groups are drawn."


def not_measurable(axes: Axes) -> None:
    """Say so in an empty panel."""
    axes.text(0.5, 0.6, "not measurable", transform=axes.transAxes, ha="center", color=GREY)


def prose(column: str) -> str:
    """A column's name as words."""
    return column.replace("_", " ").strip()


def capitalised(text: str) -> str:
    """With a capital first letter, unless that is a symbol such as σ, or may be an abbreviation."""
    if len(text) <= _LONGEST_ABBREVIATION or not text[0].isascii():
        return text
    return text[0].upper() + text[1:]


def label_features(axes: Axes, names: Sequence[str], title: str = "") -> bool:
    """Put features on the x axis. Says whether they form a numbered series, which a line may join.

    ``title`` says what a series counts. By default that is the names' stem, if it is a word.
    """
    guide_line(axes, 0)
    series = _numbered_series(names)
    if series is None:
        label_categories(axes, names, "Feature")
        return False
    stem, ticks = series
    word = stem.rstrip("_-. ")
    if not title:
        title = word if word.isalpha() and len(word) > 2 else "Feature number"
    step = math.ceil(len(names) / _MOST_NUMBERED_TICKS)
    axes.set_xticks(range(0, len(names), step), ticks[::step])
    axes.set(xlabel=capitalised(shortened(prose(title))), xlim=category_limits(len(names)))
    return True


def label_categories(axes: Axes, names: Sequence[str], title: str) -> None:
    """Put names of one or more lines at 0, 1, 2 and so on along the x axis, slanted if they would collide."""
    step = math.ceil(len(names) / _MOST_NAMED_TICKS)
    ticks = [[shortened(line, 24) for line in name.split("\n")] for name in names[::step]]
    longest = max(len(line) for lines in ticks for line in lines)
    if len(ticks) * longest > _MOST_LEVEL_LETTERS:
        axes.set_xticks(range(0, len(names), step), [", ".join(lines) for lines in ticks], **SLANTED)
    else:
        axes.set_xticks(range(0, len(names), step), ["\n".join(lines) for lines in ticks])
    axes.set(xlabel=shortened(title), xlim=category_limits(len(names)))


def _numbered_series(names: Sequence[str]) -> tuple[str, list[str]] | None:
    """The stem and the numbers of three or more names such as ``band_1``, ``band_2`` and ``band_3``."""
    stems = set()
    numbers = []
    for name in names:
        match = re.fullmatch(r"(.*?)(\d+)", name)
        if match is None:
            return None
        stems.add(match[1])
        numbers.append(match[2])
    if len(names) < 3 or len(stems) > 1:
        return None
    return stems.pop(), numbers


def category_limits(n_categories: int) -> tuple[float, float]:
    """The ends of an axis with categories at 0, 1, 2 and so on."""
    return -0.6, n_categories - 0.4


def dodge(index: int, n_series: int) -> float:
    """How many steps to shift one of several series, so that together they are centred on their tick."""
    return index - (n_series - 1) / 2


def guide_line(axes: Axes, height: float) -> None:
    """Draw a faint horizontal line behind the data."""
    axes.axhline(height, color=GREY, linewidth=0.5, zorder=0)


def plain_log(axes: Axes, which: str, *, narrow: bool = False) -> None:
    """Make the x axis, the y axis or both logarithmic, with plain numbers as ticks. Set limits first.

    A ``narrow`` panel has room for half as many ticks.
    """
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_major_locator(LogLocator(subs=_ticks_per_decade(2 * decades if narrow else decades)))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())


def _ticks_per_decade(decades: float) -> tuple[float, ...]:
    """The shorter a logarithmic axis, the finer its ticks."""
    if decades > 2.5:
        return (1,)
    if decades > 1:
        return (1, 2, 5)
    if decades > 0.75:
        return (1, 2, 3, 5, 7)
    return (1, 1.5, 2, 3, 4, 5, 7)


def series_look(index: int) -> dict[str, Any]:
    """The colour and marker of one of several series."""
    return {
        "color": _SERIES_COLOURS[index % len(_SERIES_COLOURS)],
        "marker": _SERIES_MARKERS[index % len(_SERIES_MARKERS)],
    }


def points(axes: Axes, x: Floats, estimates: Any, *, joined: bool = False, **look: Any) -> None:
    """Draw estimates with their confidence intervals, from a table whose columns are value, low and high."""
    value, low, high = np.asarray(estimates, dtype=float).T
    look.setdefault("marker", "o")
    axes.vlines(x, low, high, color=look["color"], linewidth=0.9)
    axes.plot(x, value, linestyle="-" if joined else "none", **look)


def band(axes: Axes, x: Any, low: Any, high: Any, colour: str) -> None:
    """Shade a confidence band, lightly enough for others to show through it."""
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)


def kernel(axes: Axes, x: Floats, estimates: Any, **look: Any) -> None:
    """Draw a series of estimates as a line in its confidence band, from a table as for `points`."""
    value, low, high = np.asarray(estimates, dtype=float).T
    band(axes, x, low, high, look["color"])
    if len(x) > _MOST_MARKED:
        look["marker"] = "none"
    axes.plot(x, value, **look)


def arrows(axes: Axes, positions: Floats, velocities: Floats, *, scale: float, **look: Any) -> Any:
    """Draw a velocity field from two arrays of shape (n, 2). A speed of ``scale`` is one unit long."""
    return axes.quiver(
        *positions.T, *velocities.T, color=BLUE, angles="xy", scale_units="xy", scale=scale, **look
    )


def shortened(text: str, most: int = 36) -> str:
    """Text that fits a figure. Control characters, which SVG cannot hold, become spaces."""
    text = re.sub(r"[\x00-\x1f]", " ", text)
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}…{text[-(half - 1) :]}"
