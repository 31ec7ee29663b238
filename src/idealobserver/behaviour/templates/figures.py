"""The figures of `template`."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import stdtrit

from idealobserver.behaviour.population.figures import population_drawings
from idealobserver.behaviour.templates.panel_figures import (
    MOST_SLICES,
    Map,
    draw_image,
    draw_line,
    draw_profile,
    flat,
)
from idealobserver.behaviour.templates.scores.words import words_of
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.result import Result
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import (
    MOST_PANELS,
    SIGNIFICANT,
    drawn_groups,
    first_groups,
    not_measurable,
    shortened,
)

_MAP_NAMES = {
    "template": "The template",
    "difference": "The difference between the conditions' classification images",
}
_MOST_CONTRASTS = 4
_MOST_PAIRS = 8
_OPACITY = 0.75  # of a template over its stimulus, which shows through
# Short of black and white, so that outlines and pale colours stand out from the picture.
_GREYS = LinearSegmentedColormap.from_list("greys", ["0.2", "0.9"])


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


def _main_map(result: Result) -> Map:
    """The template with what is reliable in it: over participants, if there are enough to test."""
    arrays = result.arrays
    template = arrays["template"]
    if not _has_population(result):
        alone = arrays["p_corrected"] <= SIGNIFICANT
        return Map(template, alone, arrays["p_cluster"] <= SIGNIFICANT)
    reliable = arrays.get("p_population", np.ones_like(template)) <= SIGNIFICANT
    return Map(template, reliable, np.zeros_like(reliable))


def _overlay_caption(result: Result) -> str:
    whose = "The template"
    marks = _marks_caption(result)
    if _has_population(result):
        whose = "The mean of the participants' templates"
        marks = _population_marks(result)
    if len(result.settings["shape"]) == 1:
        marks += _band_caption(result)
        return f"{whose}, over the stimulus, which is dashed and on a scale of its own. {marks}"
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
        shown = Map(*(each[index] for each in whole))
        axes.set_title(title)
        if picture.ndim == 1:
            draw_profile(axes, picture, reach)
            draw_line(axes, shown, reach, result.settings["names"], _confidence_band(result, index))
            continue
        image = draw_image(axes, shown, reach)
        opacity = np.abs(shown.values) / reach
        if is_tested:
            opacity = 1.0 * (shown.alone | shown.clustered)
            if not opacity.any():
                axes.set_title(f"{title}\nNo pixel is reliable".strip())
        image.set_alpha(_OPACITY * flat(opacity, 0))
        greys = flat(picture, np.nan)
        axes.imshow(greys, cmap=_GREYS, interpolation="nearest", aspect=axes.get_aspect(), zorder=-1)
    if picture.ndim == 1:
        canvas.finish(_unit(result))
    else:
        canvas.colour_bar(ScalarMappable(image.norm, image.cmap), panels, _unit(result), shrink=0.85)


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
        caption += f" At most {MOST_SLICES} slices of the first axis are drawn."
    return caption


def _beside_z(canvas: Canvas, result: Result, name: str) -> None:
    arrays = result.arrays
    title = ""
    if name == "template":
        prefix = ""
        unit = _unit(result)
    else:
        prefix = "difference_"
        unit = _difference_unit(result)
        if result.settings["compare"]:
            earlier, later = result.settings["compared"]
            title = shortened(f"{result.settings['compare']}: {later} vs {earlier}", 44)
    alone = arrays[f"{prefix}p_corrected"] <= SIGNIFICANT
    clustered = arrays[f"{prefix}p_cluster"] <= SIGNIFICANT
    is_t = name == "difference" and not result.settings["compare"]  # a factor was compared
    maps = {unit: arrays[name], "t" if is_t else "z": arrays[f"{prefix}z"]}
    _draw_pairs(canvas, result, [_Pair(title, maps, alone, clustered)])


def _draw_pairs(canvas: Canvas, result: Result, pairs: list[_Pair]) -> None:
    """Each image beside its statistic. The classes of one map share a scale."""
    rows = [(pair, *part) for pair in pairs for part in _parts(result, pair.title)][:_MOST_PAIRS]
    n_dimensions = len(result.settings["shape"])
    panels = canvas.panels(2 * len(rows), most_across=1 if n_dimensions == 3 else 2, height=2.4)
    for axes, (_, title, _) in zip(panels[::2], rows, strict=True):
        axes.set_title(title)
    cells = [(pair, index, *each) for pair, _, index in rows for each in pair.maps.items()]
    for axes, (pair, index, label, values) in zip(panels, cells, strict=True):
        shown = Map(values[index], pair.alone[index], pair.clustered[index])
        reach = np.abs(np.nan_to_num(values)).max() or 1
        if np.isnan(shown.values).any():
            not_measurable(axes)
        elif n_dimensions == 1:
            limits = _confidence_band(result, index) if pair.has_band and label == _unit(result) else None
            draw_line(axes, shown, reach, result.settings["names"], limits)
            axes.set_ylabel(label)
        else:
            canvas.colour_bar(draw_image(axes, shown, reach), axes, label, shrink=0.85)
            if not canvas.starts_row(axes):
                axes.set_ylabel("")


def _groups(canvas: Canvas, result: Result) -> None:
    groups = drawn_groups(result.tables["fit"], result.settings["by"])
    alone = result.arrays["each_p_corrected"] <= SIGNIFICANT
    clustered = result.arrays["each_p_cluster"] <= SIGNIFICANT
    _draw_several(canvas, result, groups, Map(result.arrays["each_template"], alone, clustered))


def _conditions(canvas: Canvas, result: Result) -> None:
    conditions = drawn_groups(result.tables["conditions"], result.settings["by"][1:])
    templates = result.arrays["condition_template"]
    unmarked = np.zeros(templates.shape, dtype=bool)
    _draw_several(canvas, result, conditions, Map(templates, unmarked, unmarked))


def _draw_several(canvas: Canvas, result: Result, groups: list[tuple[str, pd.DataFrame]], stack: Map) -> None:
    """A template for each group, on one scale. Their rows' index counts the stack."""
    templates, alone, clustered = stack
    n_dimensions = len(result.settings["shape"])
    cells = [(title, (rows.index[0], part)) for name, rows in groups for title, part in _parts(result, name)]
    cells = cells[:MOST_PANELS]
    across = min(len(_parts(result, "")), 4) if "classes" in result.settings else 4
    reach = np.nanmax(np.abs(templates)) or 1
    height = 2.2 if len(cells) <= 2 else 1.5  # inches: two small images would lie far apart
    panels = canvas.panels(len(cells), most_across=2 if n_dimensions == 3 else across, height=height)
    image = None
    for axes, (name, index) in zip(panels, cells, strict=True):
        shown = Map(templates[index], alone[index], clustered[index])
        axes.set_title(name)
        if np.isnan(shown.values).any():
            not_measurable(axes)
        elif n_dimensions == 1:
            draw_line(axes, shown, reach, result.settings["names"])
        else:
            image = draw_image(axes, shown, reach)
            axes.yaxis.label.set_visible(canvas.starts_row(axes))
        axes.xaxis.label.set_visible(canvas.ends_column(axes))
    unit = _unit(result)
    if image is None:
        canvas.finish(unit.split(" (")[0])
    else:
        canvas.colour_bar(image, panels, unit, shrink=min(1, 6 / len(cells)))
