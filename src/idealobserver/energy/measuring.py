"""Stored movies as tables: band energies, local motion energy and velocities."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import IdealObserverWarning, InputError, NotMeasurableWarning, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.core.wording import cause, counted
from idealobserver.energy.bands import Partition
from idealobserver.energy.filters import Screen
from idealobserver.energy.gabor import GaborPyramid, opponent_pyramid
from idealobserver.energy.spectrum import FREQUENCY, checked_shape
from idealobserver.energy.velocity import Pooling, local_velocity
from idealobserver.io.media.movies import Movies, MovieSource
from idealobserver.io.media.video import Video
from idealobserver.io.tables.reading import Source

_INTERVALS = ("first", "second")


def band_columns(names: Sequence[str], values: Floats) -> dict[str, Floats]:
    """Columns from values of shape (trial, interval, name). With two intervals, names begin with which."""
    leads = [f"{name}_" for name in _INTERVALS] if values.shape[1] == 2 else [""]
    return {
        f"{lead}{name}": values[:, interval, place]
        for interval, lead in enumerate(leads)
        for place, name in enumerate(names)
    }


def frame_rate(movies: MovieSource) -> float:
    """The frames a second of a folder or of videos, for a `Screen`."""
    return Movies(movies, None).rate()


def band_table(
    movies: MovieSource,
    *,
    velocity: ArrayLike | None = None,
    frequency: float | None = None,
    partition: Partition | None = None,
    n_intervals: int | None = None,
    responses: Source | None = None,
    jobs: Jobs = None,
) -> Result:
    """Turn movies into the table of band energies that `credit` reads.

    Parameters
    ----------
    movies : array, path or paths
        A folder from `make`; an array or .npy file of shape ([trial, [interval,]] frame, row, column); or
        several videos, one a movie, in natural order of their names.
    velocity, frequency : optional
        About what to lay the 13 bands, in pixels and frames. A folder from `make` has its own.
    partition : Partition, optional
        Other bands.
    n_intervals : {1, 2}, optional
        With 2, successive movies are a trial's two intervals.
    responses : path or DataFrame, optional
        A table whose ``trial`` column counts the trials from 1. Each of its rows gets that trial's energies.
    jobs : int

    Returns
    -------
    Result
        With the table ``bands``, in squared units of the pixels' values.
    """
    stored = Movies(movies, n_intervals)
    if partition is not None and not (velocity is None and frequency is None):
        raise InputError("Give a partition, or a velocity and frequency for the 13 bands, but not both.")
    made = stored.settings if stored.settings.get("standard_bands") else {}
    velocity = made.get("velocity") if velocity is None else velocity
    frequency = made.get("frequency", FREQUENCY) if frequency is None else frequency
    if partition is None and velocity is None:
        raise InputError(
            "Say about which velocity to lay the bands, with `--velocity X Y`, or give a partition."
        )
    bands = partition or Partition.about(
        np.asarray(velocity), checked_shape(stored.movie(0).shape), frequency=frequency
    )
    found = run_each(
        lambda place: bands.energies(stored.movie(place)),
        range(stored.n_movies),
        jobs=jobs,
        description="Bands",
    )
    energies = np.reshape(found, (-1, stored.n_intervals, 1 + len(bands.names)))
    residuals = (
        {f"residual_{name}": each for name, each in zip(_INTERVALS, energies[..., 0].T, strict=True)}
        if stored.n_intervals == 2
        else {"residual": energies[:, 0, 0]}
    )
    table = stored.joined({**residuals, **band_columns(bands.names, energies[..., 1:])}, responses)
    about = (
        "the given bands"
        if partition
        else f"13 bands about {tuple(np.ravel(np.asarray(velocity)).tolist())} pixels a frame"
    )
    description = (
        f"The squared magnitudes of each movie's unitary Fourier transform were summed in {about}, with no "
        "window."
    )
    lines = [
        f"Measured {counted(len(bands.names), 'band')} in {counted(stored.n_movies, 'movie')}.",
        _hint("bands", bands.names, stored),
    ]
    return Result(
        "energy_table",
        "\n".join(lines),
        {"bands": table},
        settings={**stored.source, "features": bands.names, "description": description},
    )


def feature_table(
    movies: MovieSource,
    *,
    fps: float | None = None,
    opponent_deg: float | None = None,
    frames_per_bin: int | None = None,
    n_intervals: int | None = None,
    responses: Source | None = None,
    jobs: Jobs = None,
    **pyramid: Any,
) -> Result:
    """Measure local motion energy in stored movies, with a `GaborPyramid` of these settings.

    Parameters
    ----------
    movies, n_intervals, responses, jobs
        As in `band_table`. A folder from `dots.make` gives its frames.
    fps : float, optional
        Videos and folders have their own.
    opponent_deg : float, optional
        Give `opponent_energy` in this direction, as a table with one column for each ``frames_per_bin``
        frames: by default as many as a filter spans. For a folder of dots, the filters suit their step.

    Returns
    -------
    Result
        With the table ``filters``, and the array ``features`` (frame, filter, after any trial and interval)
        or the table ``opponent``.
    """
    stored = Movies(movies, n_intervals)
    first = stored.video(0)
    rate = stored.rate(fps)
    if frames_per_bin is not None:
        check_count("frames_per_bin", frames_per_bin, least=1)
    if opponent_deg is None and (responses is not None or frames_per_bin):
        raise InputError(
            "Responses and bins belong to the table of opponent energy. Give its direction with `--opponent`."
        )
    if opponent_deg is None:
        bank, signs = GaborPyramid(first.size, rate, **pyramid), None
    else:
        tuned = _tuned(stored.settings.get("stimulus"), first.size[0], rate)
        bank, signs = opponent_pyramid(first.size, rate, opponent_deg, tuned | pyramid)

    def measure(video: Video) -> Floats:
        return (
            bank.features(video)
            if signs is None
            else bank.features(video, log=False).astype(float) ** 2 @ signs
        )

    found = run_each(
        measure,
        map(stored.video, range(stored.n_movies)),
        total=stored.n_movies,
        jobs=jobs,
        description="Filtering",
    )
    if len({len(each) for each in found}) > 1:
        raise InputError("The movies differ in length. Give those of one length together.")
    filters, arrays, n_frames = bank.filters, {}, len(found[0])
    tables = {"filters": filters}
    lines = [
        f"Filtered {counted(stored.n_movies, 'movie')} of {counted(n_frames, 'frame')}, at {rate:g} a "
        f"second, with {counted(len(filters), 'filter')}."
    ]
    if signs is None:
        arrays["features"] = (
            found[0] if stored.n_movies == 1 else np.reshape(found, (-1, stored.n_intervals, *found[0].shape))
        )
        lines.append(
            "features.npy holds ln(amplitude + 0.00001), with the filters in the order of filters.csv."
        )
    else:
        courses = np.array(found)
        bins = blocks(n_frames, frames_per_bin or bank.n_taps or 1)
        binned = np.stack([courses[:, rows].mean(axis=1) for rows in bins], axis=-1)
        names = [f"opponent_{place + 1}" for place in range(binned.shape[-1])]
        stored.source["features"] = names
        tables["opponent"] = stored.joined(
            band_columns(names, binned.reshape(-1, stored.n_intervals, len(names))), responses
        )
        lines.append(_hint("opponent", names, stored))
    warnings: list[IdealObserverWarning] = []
    if n_aliased := filters["aliased"].sum():
        text = f"{n_aliased:,} filters are too fine for this video, and alias. See `aliased` in filters.csv."
        warnings.append(IdealObserverWarning(text))
    description = (
        f"Motion energy came from {len(filters):,} quadrature pairs of Gabor filters in space and time: "
        f"{bank}."
    )
    return Result(
        "energy_table",
        "\n".join(lines),
        tables,
        arrays,
        warnings=Findings({}, warnings).warn(),
        settings={**stored.source, "description": description},
    )


def _tuned(stimulus: Any, n_rows: int, rate: float) -> dict[str, Any]:
    """The filters in which a step of these dots, if they are dots, is a quarter of a cycle."""
    if not isinstance(stimulus, dict) or not np.any(stimulus.get("displacement")):
        return {}
    cycles = stimulus["size"] / (4 * np.max(stimulus["displacement"]))
    n_taps = 4 * stimulus["interleave"]
    return {
        "spatial_frequencies": [min(float(cycles), n_rows / 4)],
        "temporal_frequencies": [rate / n_taps],
        "n_taps": n_taps,
    }


def velocity_table(
    movies: MovieSource,
    *,
    window: ArrayLike | None = None,
    step: ArrayLike | None = None,
    pooling: Pooling = None,
    frequency: float = FREQUENCY,
    max_speed: float = 2.0,
    screen: Screen | None = None,
    jobs: Jobs = None,
) -> Result:
    """Find the velocity of each stored movie, or with ``window`` of each part of it.

    ``movies`` are as in `band_table`, and the rest as in `local_velocity`. With a ``screen``, the table
    ``velocity`` also has degrees a second.
    """
    stored = Movies(movies, None)
    if window is None and step is not None:
        raise InputError("`step` is the distance between windows. Give `window` too.")

    def measure(place: int) -> pd.DataFrame:
        movie = stored.movie(place)
        found = local_velocity(
            movie,
            window=movie.shape if window is None else window,
            step=step,
            pooling=pooling,
            frequency=frequency,
            max_speed=max_speed,
            jobs=jobs if stored.n_movies == 1 else 1,
        )
        trial, interval = divmod(place, stored.n_intervals)
        labels = {"trial": trial + 1, "interval": interval, **stored.conditions.filter(["file"]).iloc[trial]}
        return pd.concat([pd.DataFrame(labels, index=found.index), found], axis=1)

    table = pd.concat(
        run_each(measure, range(stored.n_movies), jobs=jobs, description="Movies"), ignore_index=True
    )
    if screen is not None:
        scale = screen.frame_rate / screen.pixels_per_degree
        table = table.drop(columns="status").assign(
            vx_deg_per_s=table["vx"] * scale, vy_deg_per_s=table["vy"] * scale, status=table["status"]
        )
    faults = table.loc[table["status"] != OK, "status"].value_counts()
    unit = "movie" if window is None else "window"
    if faults.sum() == len(table):
        finding = f"No velocity could be measured ({cause(str(faults.index[0]))})."
    else:
        where = (
            f"The median velocity of {counted(int(table['vx'].count()), unit)}"
            if len(table) > 1
            else "The velocity"
        )
        finding = (
            f"{where} was ({table['vx'].median():z.3f}, {table['vy'].median():z.3f}) pixels a frame, with "
            "y downwards."
        )
    warnings: list[IdealObserverWarning] = [
        NotMeasurableWarning(f"Not measurable in {counted(size, unit)}: {fault}.")
        for fault, size in faults.items()
    ]
    description = (
        f"Each {unit} had its mean removed and a Hann window applied. Its velocity is that whose plane "
        f"in frequency space held the most energy within an octave of {frequency:g} cycles a pixel, under "
        f"{'equal' if pooling is None else 'the given'} pooling weights."
    )
    return Result(
        "energy_table",
        finding,
        {"velocity": table},
        warnings=Findings({}, warnings).warn(),
        settings={**stored.source, "description": description},
    )


def _hint(table: str, names: Sequence[str], stored: Movies) -> str:
    stems = dict.fromkeys(re.sub(r"_\d+$", "_*", name) for name in names)
    features = "--features " + (
        "'second_*' --versus 'first_*'" if stored.n_intervals == 2 else shlex.join(stems)
    )
    return f"`credit` reads {table}.csv with `{features}`."
