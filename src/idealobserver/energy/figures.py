"""The figures of `energy.make` and of its tables."""

import numpy as np
from matplotlib.figure import Figure

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Drawing
from idealobserver.reporting.style import BLUE, GREY, finish, label_features, panels


def drawings(result: Result) -> dict[str, Drawing]:
    """The one figure that this result has, if any."""
    tables = result.tables
    if "shares" in result.settings:
        return {"shares": Drawing(_shares, "The share of the signal's energy in each band.")}
    if "velocity" in tables:
        text = (
            "The velocities of the first movie's windows, as their median over time, or else those of all "
            "movies."
        )
        return {"velocity": Drawing(_velocity, text)} if tables["velocity"]["vx"].notna().any() else {}
    if "features" in result.arrays:
        return {
            "directions": Drawing(
                _directions,
                "The first movie's mean log amplitude, over the moving filters of each direction.",
            )
        }
    return {"means": Drawing(_means, "The mean and standard deviation over all movies.")}


def _shares(result: Result) -> Figure:
    figure, (axes,) = panels(1)
    label_features(axes, list(result.settings["shares"]))
    axes.bar(range(len(result.settings["shares"])), list(result.settings["shares"].values()), color=BLUE)
    return finish(figure, "Share of the signal's energy")


def _means(result: Result) -> Figure:
    name = "bands" if "bands" in result.tables else "opponent"
    features = {
        f"{lead}{each}": each for each in result.settings["features"] for lead in ("", "first_", "second_")
    }
    columns = result.tables[name].filter(list(features)).rename(columns=features)
    values = columns.melt().groupby("variable", sort=False)["value"]
    figure, (axes,) = panels(1)
    label_features(axes, list(values.mean().index))
    axes.errorbar(range(values.ngroups), values.mean(), values.std().fillna(0), fmt="o", color=BLUE)
    return finish(figure, f"{'Energy' if name == 'bands' else 'Opponent energy'} (pixel values²)")


def _directions(result: Result) -> Figure:
    filters, features = result.tables["filters"], result.arrays["features"]
    first = features if features.ndim == 2 else features[0, 0]
    moving = (filters["temporal_frequency"] > 0) & (filters["spatial_frequency"] > 0)
    groups = filters[moving if moving.any() else slice(None)].groupby("direction_deg").groups
    every = len(first) // 1000 + 1
    figure, (axes,) = panels(1, most_across=1)
    means = [first[::every, np.asarray(places)].mean(axis=1) for places in groups.values()]
    image = axes.imshow(
        means,
        aspect="auto",
        origin="lower",
        extent=(0, len(first), -0.5, len(groups) - 0.5),
        interpolation="nearest",
    )
    axes.set_yticks(range(len(groups)), [f"{direction:g}" for direction in groups])
    axes.set_xlabel("Frame")
    figure.colorbar(image, label="ln amplitude")
    axes.set_ylabel("Direction (°)")
    return figure


def _velocity(result: Result) -> Figure:
    table = result.tables["velocity"]
    field = (
        table[(table["trial"] == 1) & (table["interval"] == 0)]
        .groupby(["column", "row"], as_index=False)[["vx", "vy"]]
        .median()
    )
    figure, (axes,) = panels(1, height=3.2)
    if len(field) > 1 and field["vx"].notna().any():
        spacing = max(field["column"].diff().max(), field["row"].diff().max())
        fastest = np.hypot(field["vx"], field["vy"]).max()
        arrows = axes.quiver(
            *field.to_numpy().T,
            color=BLUE,
            angles="xy",
            scale_units="xy",
            scale=(fastest or 1) / (0.8 * spacing),
            pivot="middle",
        )
        axes.quiverkey(arrows, 0.3, 1.04, fastest, f"{fastest:.2g} pixels a frame", labelpos="E")
        axes.margins(0.15)
        axes.set(xlabel="Column (pixels)", ylabel="Row (pixels)", title=" ")
    else:
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.axvline(0, color=GREY, linewidth=0.5)
        axes.plot(table["vx"], table["vy"], "o", color=BLUE)
        reach = 1.2 * table[["vx", "vy"]].abs().max().max() + 0.1
        axes.set(
            xlabel="x (pixels a frame)",
            ylabel="y (pixels a frame)",
            xlim=(-reach, reach),
            ylim=(-reach, reach),
        )
    axes.set_aspect("equal")
    axes.invert_yaxis()
    return figure
