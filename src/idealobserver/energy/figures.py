"""The figures of `energy.make` and of its tables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from idealobserver.core.result import Result
from idealobserver.energy.gabor.pyramid import prefers_direction
from idealobserver.reporting.canvas import Canvas
from idealobserver.reporting.drawing import Drawing
from idealobserver.reporting.style import BLUE, GREY, arrows, label_features

_MOST_FRAMES = 1000  # a longer movie is drawn from evenly spaced frames


def drawings(result: Result) -> dict[str, Drawing]:
    """The one figure that this result has, if any."""
    if "shares" in result.settings:
        return {"shares": Drawing(_shares, "The share of the signal's energy in each band.")}
    if "velocity" in result.tables:
        if result.tables["velocity"]["vx"].isna().all():
            return {}
        caption = (
            "The velocities of the first movie's windows, as their median over time, or else those of all "
            "movies."
        )
        return {"velocity": Drawing(_velocity, caption)}
    if "features" in result.arrays:
        caption = "The first movie's mean log amplitude, over the moving filters of each direction."
        return {"directions": Drawing(_directions, caption)}
    return {"means": Drawing(_means, "The mean and standard deviation over all movies.")}


def _shares(canvas: Canvas, result: Result) -> None:
    shares = result.settings["shares"]
    axes = canvas.panel()
    label_features(axes, list(shares))
    axes.bar(range(len(shares)), list(shares.values()), color=BLUE)
    canvas.finish("Share of the signal's energy")


def _means(canvas: Canvas, result: Result) -> None:
    if "bands" in result.tables:
        table = result.tables["bands"]
        quantity = "Energy"
    else:
        table = result.tables["opponent"]
        quantity = "Opponent energy"
    # The columns of two intervals are pooled under their feature's name.
    features = {
        f"{interval}{feature}": feature
        for feature in result.settings["features"]
        for interval in ("", "first_", "second_")
    }
    columns = table.filter(list(features)).rename(columns=features)
    values = columns.melt().groupby("variable", sort=False)["value"]
    means = values.mean()
    axes = canvas.panel()
    label_features(axes, list(means.index))
    axes.errorbar(range(len(means)), means, values.std().fillna(0), fmt="o", color=BLUE)
    canvas.finish(f"{quantity} (pixel values²)")


def _directions(canvas: Canvas, result: Result) -> None:
    features = result.arrays["features"]
    movie = features if features.ndim == 2 else features[0, 0]  # (n_frames, n_filters)
    filters = result.tables["filters"]
    moving = prefers_direction(filters)
    if moving.any():
        filters = filters[moving]
    directions = filters.groupby("direction_deg").groups  # the indices of each direction's filters
    step = len(movie) // _MOST_FRAMES + 1
    means = [movie[::step, np.asarray(indices)].mean(axis=1) for indices in directions.values()]

    axes = canvas.panel(width=1)
    extent = (0, len(movie), -0.5, len(directions) - 0.5)
    image = axes.imshow(means, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    axes.set_yticks(range(len(directions)), [f"{direction:g}" for direction in directions])
    axes.set(xlabel="Frame", ylabel="Direction (°)")
    canvas.colour_bar(image, axes, "ln amplitude")


def _velocity(canvas: Canvas, result: Result) -> None:
    table = result.tables["velocity"]
    first_movie = table[(table["trial"] == 1) & (table["interval"] == 0)]
    field = first_movie.groupby(["column", "row"], as_index=False)[["vx", "vy"]].median()
    axes = canvas.panel(height=3.2)
    if len(field) > 1 and field["vx"].notna().any():
        _velocity_field(axes, field)
    else:
        _velocity_points(axes, table)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)  # rows count downwards


def _velocity_field(axes: Axes, field: pd.DataFrame) -> None:
    spacing = max(field["column"].diff().max(), field["row"].diff().max())
    fastest = np.hypot(field["vx"], field["vy"]).max()
    scale = (fastest or 1) / (0.8 * spacing)  # the longest arrow stops short of the next window
    positions = field[["column", "row"]].to_numpy()
    drawn = arrows(axes, positions, field[["vx", "vy"]].to_numpy(), scale=scale, pivot="middle")
    axes.quiverkey(drawn, 0.3, 1.04, fastest, f"{fastest:.2g} pixels per frame", labelpos="E")
    axes.margins(0.15)
    # A blank title makes room for the key.
    axes.set(xlabel="Column (pixels)", ylabel="Row (pixels)", title=" ")


def _velocity_points(axes: Axes, table: pd.DataFrame) -> None:
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.plot(table["vx"], table["vy"], "o", color=BLUE)
    reach = 1.2 * table[["vx", "vy"]].abs().max().max() + 0.1
    axes.set(xlabel="x (pixels per frame)", ylabel="y (pixels per frame)")
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
