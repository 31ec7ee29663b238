"""Stored movies as local motion energy, or as a table of opponent energy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import IdealObserverWarning, InputError, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.wording import counted
from idealobserver.energy.gabor.opponent import OpponentFilters, tuned_to_dots
from idealobserver.energy.gabor.pyramid import GaborPyramid
from idealobserver.io.credit_columns import credit_hint, interval_columns
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.media.video import Video
from idealobserver.io.movie_responses import MovieResponses
from idealobserver.io.movies import Movies, MovieSource
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where


def feature_table(
    movies: MovieSource,
    *,
    fps: float | None = None,
    opponent_deg: float | None = None,
    frames_per_bin: int | None = None,
    n_intervals: int | None = None,
    responses: Source | None = None,
    derive: Derive = None,
    where: Where = None,
    jobs: Jobs = None,
    **pyramid: Any,
) -> Result:
    """Measure local motion energy in stored movies, with the filters of a `GaborPyramid`.

    Parameters
    ----------
    movies, n_intervals, responses, derive, where, jobs
        As in `band_table`. A folder from `dots.make` gives its frames.
    fps : float, optional
        Frames per second. Videos and folders have their own.
    opponent_deg : float, optional
        Give a table of `opponent_energy` in this direction, in degrees anticlockwise from rightwards. For a
        folder of dots, the filters are chosen to suit the dots' step.
    frames_per_bin : int, optional
        The frames that each column of that table averages: by default as many as a filter spans.
    **pyramid
        Settings of `GaborPyramid`.

    Returns
    -------
    Result
        With the table ``filters``, and the array ``features`` (frame, filter, after any trial and interval)
        or the table ``opponent``.

    See Also
    --------
    gabor_features, opponent_energy : The same measures as plain arrays.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - The pymoten package, for the filters and their defaults.

    Examples
    --------
    >>> movies = np.random.default_rng(0).normal(size=(5, 20, 32, 32))
    >>> result = feature_table(movies, fps=60, opponent_deg=0, spatial_frequencies=[4])
    >>> list(result.tables["opponent"].columns)
    ['trial', 'opponent_1', 'opponent_2']
    """
    stored = Movies(movies, n_intervals)
    answered = MovieResponses(stored.conditions, responses, derive, where)
    size = stored.video(0).size
    rate = stored.rate(fps)
    if frames_per_bin is not None:
        check_count("frames_per_bin", frames_per_bin, least=1)

    settings = stored.source | answered.settings
    if opponent_deg is None:
        if responses is not None or frames_per_bin is not None:
            raise InputError(
                "Responses and bins belong to the table of opponent energy. Give its direction with "
                f"{option('opponent_deg')}."
            )
        bank = GaborPyramid(size, rate, **pyramid)
        per_movie = _filter_movies(stored, bank.features, jobs)
        tables = {}
        arrays = {"features": _by_trial(per_movie, stored.n_intervals)}
        hint = "features.npy holds ln(amplitude + 0.00001), with the filters in the order of filters.csv."
    else:
        tuned = tuned_to_dots(stored.settings.get("stimulus"), size[0], rate)
        opponent = OpponentFilters(size, rate, opponent_deg, tuned | pyramid)
        bank = opponent.pyramid
        per_movie = _filter_movies(stored, opponent.energy, jobs)
        if frames_per_bin is None:
            frames_per_bin = bank.frames_spanned
        names, columns = _opponent_columns(np.array(per_movie), frames_per_bin, stored.n_intervals)
        tables = {"opponent": answered.joined(columns), **answered.tables}
        arrays = {}
        hint = credit_hint("opponent", names, stored.n_intervals)
        settings["features"] = names

    filters = bank.filters
    finding = (
        f"Filtered {counted(stored.n_movies, 'movie')} of {counted(len(per_movie[0]), 'frame')}, at "
        f"{rate:g} per second, with {counted(len(filters), 'filter')}."
    )
    settings["description"] = (
        f"Motion energy came from {len(filters):,} quadrature pairs of Gabor filters in space and time: "
        f"{bank}."
    )
    return Result(
        "energy_table",
        "\n".join([finding, *answered.lines, hint]),
        tables={"filters": filters, **tables},
        arrays=arrays,
        warnings=Findings({}, _aliasing(filters)).warn(),
        settings=settings,
    )


def _filter_movies(stored: Movies, measure: Callable[[Video], Floats], jobs: Jobs) -> list[Floats]:
    """Each movie's outputs, with frames on their first axis."""
    videos = map(stored.video, range(stored.n_movies))
    per_movie = run_each(measure, videos, total=stored.n_movies, jobs=jobs, description="Filtering")
    if len({len(outputs) for outputs in per_movie}) > 1:
        raise InputError("The movies differ in length. Give those of one length together.")
    return per_movie


def _by_trial(per_movie: list[Floats], n_intervals: int) -> Floats:
    """(trial, interval, frame, filter), or for a single movie (frame, filter)."""
    if len(per_movie) == 1:
        return per_movie[0]
    return np.reshape(per_movie, (-1, n_intervals, *per_movie[0].shape))


def _opponent_columns(
    time_courses: Floats, frames_per_bin: int, n_intervals: int
) -> tuple[list[str], dict[str, Floats]]:
    """The bins' names, and each trial's mean in each bin, from time courses of shape (movie, frame)."""
    bins = list(blocks(time_courses.shape[1], frames_per_bin))
    names = [f"opponent_{index + 1}" for index in range(len(bins))]
    means = np.stack([time_courses[:, frames].mean(axis=1) for frames in bins], axis=-1)
    return names, interval_columns(names, means.reshape(-1, n_intervals, len(bins)))


def _aliasing(filters: pd.DataFrame) -> list[IdealObserverWarning]:
    n_aliased = filters["aliased"].sum()
    if n_aliased == 0:
        return []
    text = f"{n_aliased:,} filters are too fine for this video, and alias. See `aliased` in filters.csv."
    return [IdealObserverWarning(text)]
