"""The figures of `template`."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage
from scipy.special import stdtrit

from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.templates.scores.words import words_of
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    BLUE,
    GREY,
    MOST_PANELS,
    ORANGE,
    SIGNIFICANT,
    band,
    drawn_groups,
    first_groups,
    guide_line,
    label_features,
    not_measurable,
    shortened,
)

_MAP_NAMES = {
    "template": "The template",
    "difference": "The difference between the conditions' classification images",
}
_MOST_CONTRASTS = 4
_MOST_PAIRS = 8
_MOST_SLICES = 12
_MOST_ELONGATION = 8  # a longer and thinner image is stretched to fill its panel
_OPACITY = 0.75  # of a template over its stimulus, which shows through
# Short of black and white, so that outlines and pale colours stand out from the picture.
_GREYS = LinearSegmentedColormap.from_list("greys", ["0.2", "0.9"])


class _Map(NamedTuple):
    """Values for each pixel, with the pixels that are reliable alone and those in reliable clusters."""

    values: Floats
    alone: Bools
    clustered: Bools


class _Pair(NamedTuple):
    """An image and its statistic by their labels, with the marks that both get."""

    title: str
    maps: dict[str, Floats]
    alone: Bools
    clustered: Bools
    has_band: bool = False


def drawings(result: Result) -> dict[str, Drawing]:
    """The figures for which this result has numbers. The overlay leads, and then the population's map."""
    marks = _marks_caption(result)
    averaged = ", averaged over groups," if result.settings["by"] else ""
    found = {}
    for name, words in _MAP_NAMES.items():
        if name in result.arrays and np.isfinite(result.arrays[name]).any():
            caption = f"{words}{averaged} and its z map. {marks}"
            if name == "difference" and not result.settings["compare"]:
                caption = f"{words}, and its t over participants. {marks}"
            found[name] = Drawing(partial(_beside_z, name=name), caption)
    n_groups = len(result.tables["fit"])
    if found and n_groups > 1:
        caption = f"Each group's template, on one scale. {marks}{first_groups(n_groups)}"
        found["groups"] = Drawing(_groups, caption)
    if found and "population_tests" in result.tables:
        found |= _population_drawings(result)
    if "population_template" in found:
        found = {"population_template": found["population_template"]} | found
    if "template" in found and "underlay" in result.arrays:
        found = {"overlay": Drawing(_overlay, _overlay_caption(result))} | found
    if "classes" in result.settings:
        limit = f" Each class has its own panels, up to {_MOST_PAIRS} pairs or {MOST_PANELS} single ones."
        found = {name: Drawing(each.draw, each.caption + limit) for name, each in found.items()}
    return found | population_drawings(result)


def _unit(result: Result) -> str:
    words = words_of(result.settings)
    units = {"smooth": words.smooth_unit, "average": words.average_unit}
    return units.get(result.settings["method"], "Mean difference in the mask")


def _difference_unit(result: Result) -> str:
    _, _, unit = words_of(result.settings).average_unit.partition(" (")
    return f"Difference ({unit}"


def _parts(result: Result, title: str) -> list[tuple[str, Any]]:
    """The title of each measured class's map, with its index. Other responses have one map."""
    if "classes" not in result.settings:
        return [(title, ...)]
    stem = f"{title}: " if title else "Response "
    return [
        (stem + shortened(str(label), 20), index)
        for index, label in enumerate(result.settings["classes"])
        if np.isfinite(result.arrays["template"][index]).any()
    ]


def _has_population(result: Result) -> bool:
    return "population_t" in result.arrays and bool(np.isfinite(result.arrays["population_t"]).all())


def _main_map(result: Result) -> _Map:
    """The template with what is reliable in it: over participants, if there are enough to test."""
    arrays = result.arrays
    template = arrays["template"]
    if not _has_population(result):
        alone = arrays["p_corrected"] <= SIGNIFICANT
        return _Map(template, alone, arrays["p_cluster"] <= SIGNIFICANT)
    reliable = arrays.get("p_population", np.ones_like(template)) <= SIGNIFICANT
    return _Map(template, reliable, np.zeros_like(reliable))


def _overlay_caption(result: Result) -> str:
    whose = "The template"
    marks = _marks_caption(result)
    if _has_population(result):
        whose = "The mean of the participants' templates"
        marks = _population_marks(result)
    if len(result.settings["shape"]) == 1:
        return f"{whose}, over the stimulus, which is dashed and on a scale of its own. {marks}{_band_caption(result)}"
    if not result.settings["n_permutations"]:
        return f"{whose} over the stimulus, more opaque where it is stronger. No pixel was tested."
    return f"{whose} over the stimulus, in colour where it is reliable. {marks}"


def _overlay(canvas: Canvas, result: Result) -> None:
    whole = _main_map(result)
    picture = result.arrays["underlay"]
    parts = _parts(result, "")[:MOST_PANELS]
    reach = np.nanmax(np.abs(whole.values)) or 1
    is_tested = result.settings["n_permutations"] > 0
    panels = canvas.panels(len(parts), most_across=1 if picture.ndim == 3 else 3, height=2.2)
    for axes, (title, index) in zip(panels, parts, strict=True):
        shown = _Map(*(each[index] for each in whole))
        axes.set_title(title)
        if picture.ndim == 1:
            _draw_profile(axes, picture, reach)
            _draw_line(axes, shown, reach, result.settings["names"], _confidence_band(result, index))
            continue
        image = _draw_image(axes, shown, reach)
        _put_over(axes, image, picture, shown if is_tested else None)
    if picture.ndim == 1:
        canvas.finish(_unit(result))
    else:
        canvas.colour_bar(ScalarMappable(image.norm, image.cmap), panels, _unit(result), shrink=0.85)


def _put_over(axes: Axes, image: AxesImage, picture: Floats, tested: _Map | None) -> None:
    """Lay the picture under a drawn template, and let it show wherever that is not reliable."""
    if tested is None:
        opacity = np.abs(np.ma.filled(image.get_array(), 0)) / image.get_clim()[1]
    else:
        opacity = _flat(tested.alone | tested.clustered, False)
        if not opacity.any():
            axes.set_title(f"{axes.get_title()}\nNo pixel is reliable".strip())
    image.set_alpha(_OPACITY * opacity)
    greys = _flat(picture, np.nan)
    axes.imshow(greys, cmap=_GREYS, interpolation="nearest", aspect=axes.get_aspect(), zorder=-1)


def _draw_profile(axes: Axes, profile: Floats, reach: float) -> None:
    """A stimulus of one dimension, as tall as the template."""
    profile = np.nan_to_num(profile, posinf=0, neginf=0)
    heights = reach * profile / (np.abs(profile).max() or 1)
    axes.plot(heights, color=GREY, linestyle="dashed", linewidth=0.9)


def _confidence_band(result: Result, index: Any) -> tuple[Floats, Floats] | None:
    """At each feature, the 95% confidence interval of the mean over participants, by Student's t."""
    if not _has_population(result):
        return None
    each = pd.DataFrame(result.arrays["each_template"][:, index])
    people = each.groupby(result.tables["fit"][result.settings["by"][0]].to_numpy()).mean()
    margin = stdtrit(people.count() - 1, 0.975) * people.sem()
    return (people.mean() - margin).to_numpy(), (people.mean() + margin).to_numpy()


def _band_caption(result: Result) -> str:
    if len(result.settings["shape"]) > 1 or not _has_population(result):
        return ""
    return " The band is each feature's 95% confidence interval over participants."


def _population_marks(result: Result) -> str:
    marks = "Large dots mark features" if len(result.settings["shape"]) == 1 else "Outlines hold pixels"
    return f"{marks} that are reliable over participants (corrected p ≤ 0.05)."


def _population_drawings(result: Result) -> dict[str, Drawing]:
    marks = _population_marks(result)
    found = {}
    if _has_population(result):
        caption = f"The mean of the participants' templates, and its t map. {marks}{_band_caption(result)}"
        found["population_template"] = Drawing(_population_template, caption)
    if "conditions" in result.tables:
        caption = "The mean of the participants' templates in each condition, on one scale."
        found["conditions"] = Drawing(_conditions, caption + first_groups(len(result.tables["conditions"])))
    if len(_drawn_contrasts(result)):
        caption = f"Each contrast of the classification images, and its t map. {marks}"
        if len(result.tables["population_tests"]) > 1 + _MOST_CONTRASTS:
            caption += f" At most {_MOST_CONTRASTS} are drawn, those with the smallest p."
        found["contrasts"] = Drawing(_contrasts, caption)
    return found


def _population_template(canvas: Canvas, result: Result) -> None:
    template, alone, clustered = _main_map(result)
    maps = {_unit(result): template, "t": result.arrays["population_t"]}
    _draw_pairs(canvas, result, [_Pair("", maps, alone, clustered, has_band=True)])


def _drawn_contrasts(result: Result) -> pd.DataFrame:
    """Rows of ``population_tests``, whose index counts the contrasts' arrays."""
    rows = result.tables["population_tests"].iloc[1:].reset_index(drop=True).dropna(subset="t")
    return rows.sort_values("p_corrected", kind="stable").head(_MOST_CONTRASTS).sort_index()


def _contrasts(canvas: Canvas, result: Result) -> None:
    arrays = result.arrays
    pairs = []
    for index, name, p in _drawn_contrasts(result)[["map", "p_corrected"]].itertuples():
        reliable = (arrays["contrast_p_corrected"][index] <= SIGNIFICANT) & (p <= SIGNIFICANT)
        maps = {
            _difference_unit(result): arrays["contrast_difference"][index],
            "t": arrays["contrast_t"][index],
        }
        pairs.append(_Pair(shortened(name, 44), maps, reliable, np.zeros_like(reliable)))
    _draw_pairs(canvas, result, pairs)


def _marks_caption(result: Result) -> str:
    n_dimensions = len(result.settings["shape"])
    if not result.settings["n_permutations"]:
        caption = ""
    elif n_dimensions == 1:
        caption = "Large dots are reliable alone (corrected p ≤ 0.05), and shading marks reliable clusters."
    else:
        caption = (
            "Solid outlines hold pixels that are reliable alone (corrected p ≤ 0.05), and dotted ones "
            "reliable clusters."
        )
    if n_dimensions == 3:
        caption += f" At most {_MOST_SLICES} slices of the first axis are drawn."
    return caption


def _beside_z(canvas: Canvas, result: Result, name: str) -> None:
    arrays = result.arrays
    if name == "template":
        prefix = ""
        unit = _unit(result)
    else:
        prefix = "difference_"
        unit = _difference_unit(result)
    alone = arrays[f"{prefix}p_corrected"] <= SIGNIFICANT
    clustered = arrays[f"{prefix}p_cluster"] <= SIGNIFICANT
    is_t = name == "difference" and not result.settings["compare"]  # a factor was compared
    maps = {unit: arrays[name], "t" if is_t else "z": arrays[f"{prefix}z"]}
    _draw_pairs(canvas, result, [_Pair("", maps, alone, clustered)])


def _draw_pairs(canvas: Canvas, result: Result, pairs: list[_Pair]) -> None:
    """Each image beside its statistic. The classes of one map share a scale."""
    rows = [(pair, *part) for pair in pairs for part in _parts(result, pair.title)][:_MOST_PAIRS]
    n_dimensions = len(result.settings["shape"])
    panels = canvas.panels(2 * len(rows), most_across=1 if n_dimensions == 3 else 2, height=2.4)
    for axes, (_, title, _) in zip(panels[::2], rows, strict=True):
        axes.set_title(title)
    cells = [(pair, index, *each) for pair, _, index in rows for each in pair.maps.items()]
    for axes, (pair, index, label, values) in zip(panels, cells, strict=True):
        shown = _Map(values[index], pair.alone[index], pair.clustered[index])
        reach = np.abs(np.nan_to_num(values)).max() or 1
        if np.isnan(shown.values).any():
            not_measurable(axes)
        elif n_dimensions == 1:
            limits = _confidence_band(result, index) if pair.has_band and label == _unit(result) else None
            _draw_line(axes, shown, reach, result.settings["names"], limits)
            axes.set_ylabel(label)
        else:
            canvas.colour_bar(_draw_image(axes, shown, reach), axes, label, shrink=0.85)
            if not canvas.starts_row(axes):
                axes.set_ylabel("")


def _groups(canvas: Canvas, result: Result) -> None:
    groups = drawn_groups(result.tables["fit"], result.settings["by"])
    alone = result.arrays["each_p_corrected"] <= SIGNIFICANT
    clustered = result.arrays["each_p_cluster"] <= SIGNIFICANT
    _draw_several(canvas, result, groups, _Map(result.arrays["each_template"], alone, clustered))


def _conditions(canvas: Canvas, result: Result) -> None:
    conditions = drawn_groups(result.tables["conditions"], result.settings["by"][1:])
    templates = result.arrays["condition_template"]
    unmarked = np.zeros(templates.shape, dtype=bool)
    _draw_several(canvas, result, conditions, _Map(templates, unmarked, unmarked))


def _draw_several(
    canvas: Canvas, result: Result, groups: list[tuple[str, pd.DataFrame]], stack: _Map
) -> None:
    """A template for each group, on one scale. Their rows' index counts the stack."""
    templates, alone, clustered = stack
    n_dimensions = len(result.settings["shape"])
    cells = [(title, (rows.index[0], part)) for name, rows in groups for title, part in _parts(result, name)]
    cells = cells[:MOST_PANELS]
    across = min(len(_parts(result, "")), 4) if "classes" in result.settings else 4
    reach = np.nanmax(np.abs(templates)) or 1
    panels = canvas.panels(len(cells), most_across=2 if n_dimensions == 3 else across, height=1.5)
    image = None
    for axes, (name, index) in zip(panels, cells, strict=True):
        shown = _Map(templates[index], alone[index], clustered[index])
        axes.set_title(name)
        if np.isnan(shown.values).any():
            not_measurable(axes)
        elif n_dimensions == 1:
            _draw_line(axes, shown, reach, result.settings["names"])
        else:
            image = _draw_image(axes, shown, reach)
            axes.yaxis.label.set_visible(canvas.starts_row(axes))
        axes.xaxis.label.set_visible(canvas.ends_column(axes))
    unit = _unit(result)
    if image is None:
        canvas.finish(unit.split(" (")[0])
    else:
        canvas.colour_bar(image, panels, unit, shrink=min(1, 6 / len(cells)))


def _draw_line(
    axes: Axes,
    shown: _Map,
    reach: float,
    names: list[str] | None,
    limits: tuple[Floats, Floats] | None = None,
) -> None:
    x = np.arange(len(shown.values))
    if names:
        label_features(axes, names)
    else:
        axes.set_xlabel("Feature (from 0)")
        guide_line(axes, 0)
    (edges,) = _edges(shown.clustered, axis=0)
    for start, stop in edges.reshape(-1, 2):
        axes.axvspan(start - 0.5, stop - 0.5, color=GREY, alpha=0.15, linewidth=0)
    if limits is not None:
        band(axes, x, *limits, BLUE)
        reach = max(reach, np.abs(np.nan_to_num(limits)).max())
    axes.plot(x, shown.values, color=BLUE)
    axes.plot(
        x[shown.alone], shown.values[shown.alone], "o", color=ORANGE, markersize=3 if len(x) < 60 else 2
    )
    axes.set_ylim(-1.1 * reach, 1.1 * reach)


def _draw_image(axes: Axes, shown: _Map, reach: float) -> AxesImage:
    if shown.values.ndim == 3:
        _label_slices(axes, shown.values.shape)
        values = _flat(shown.values.astype(float), np.nan)
        shown = _Map(values, _flat(shown.alone, False), _flat(shown.clustered, False))
    else:
        axes.set(xlabel="Column (pixels)", ylabel="Row (pixels)")
    shape = shown.values.shape
    aspect: Any = "equal" if max(shape) < _MOST_ELONGATION * min(shape) else "auto"
    image = axes.imshow(
        shown.values, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest", aspect=aspect
    )
    _outline(axes, shown.clustered, "dotted")
    _outline(axes, shown.alone, "solid")
    return image


def _edges(marked: Bools, axis: int) -> tuple[Ints, ...]:
    """The indices at which a run of marked pixels begins, or has just ended, along an axis."""
    return np.nonzero(np.diff(marked, axis=axis, prepend=False, append=False))


def _outline(axes: Axes, marked: Bools, linestyle: Any) -> None:
    """Draw the pixels' edges that lie between marked and unmarked ones, as one broken line."""
    # Each edge is two points and a NaN, which lifts the pen.
    stays = [0, 0, np.nan]
    moves = [0, 1, np.nan]
    upright_rows, upright_columns = _edges(marked, axis=1)
    level_rows, level_columns = _edges(marked, axis=0)
    x = np.vstack([upright_columns[:, None] + stays, level_columns[:, None] + moves]).ravel()
    y = np.vstack([upright_rows[:, None] + moves, level_rows[:, None] + stays]).ravel()
    axes.plot(x - 0.5, y - 0.5, color="black", linewidth=0.7, linestyle=linestyle, scalex=False, scaley=False)


def _drawn_slices(n_slices: int) -> tuple[Ints, int, int]:
    """Evenly spaced slices of a movie or a volume, and the rows and columns in which they are laid out."""
    slices = np.unique(np.linspace(0, n_slices - 1, _MOST_SLICES).round().astype(int))
    n_rows = 2 if len(slices) > _MOST_SLICES / 2 else 1
    return slices, n_rows, math.ceil(len(slices) / n_rows)


def _flat(values: Any, blank: float) -> Any:
    """An image as it is, or a volume's slices side by side."""
    if values.ndim < 3:
        return values
    slices, n_rows, n_columns = _drawn_slices(len(values))
    # Blank tiles fill the last row, and a blank line follows each tile.
    padding = [(0, n_rows * n_columns - len(slices)), (0, 1), (0, 1)]
    tiles = np.pad(values[slices], padding, constant_values=blank)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, n_rows)])


def _label_slices(axes: Axes, shape: tuple[int, ...]) -> None:
    n_slices, _, width = shape
    slices, n_rows, n_columns = _drawn_slices(n_slices)
    labels = [" / ".join(map(str, slices[column::n_columns])) for column in range(n_columns)]
    axes.set_xticks((np.arange(n_columns) + 0.5) * (width + 1) - 1, labels)
    axes.set(xlabel="Slice (from 0): upper / lower row" if n_rows == 2 else "Slice (from 0)", yticks=[])
