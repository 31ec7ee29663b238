"""Stored movies as a table of band energies."""

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.wording import counted
from idealobserver.energy.bands import Partition
from idealobserver.energy.spectrum import FREQUENCY
from idealobserver.io.credit_columns import INTERVALS, credit_hint, interval_columns
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.movie_responses import MovieResponses
from idealobserver.io.movies import Movies, MovieSource
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where


def band_table(
    movies: MovieSource,
    *,
    velocity: ArrayLike | None = None,
    frequency: float | None = None,
    partition: Partition | None = None,
    n_intervals: int | None = None,
    responses: Source | None = None,
    derive: Derive = None,
    where: Where = None,
    jobs: Jobs = None,
) -> Result:
    """Measure each movie's energy in bands of spatial and temporal frequency, as a table for `credit`.

    Parameters
    ----------
    movies : array, path or paths
        A folder from `make`; an array or .npy file of shape ([trial, [interval,]] frame, row, column); or
        several videos, one per movie, in natural order of their names.
    velocity : (x, y), optional
        The velocity about which to lay the 13 bands, in pixels per frame, with y downwards. A folder from
        `make` has its own.
    frequency : float, optional
        Their middle spatial frequency, in cycles per pixel. A folder has its own too.
    partition : Partition, optional
        Your own bands, in place of those 13.
    n_intervals : {1, 2}, optional
        With 2, successive movies are a trial's two intervals.
    responses : path or DataFrame, optional
        A table whose ``trial`` column counts the trials from 1. Each of its rows gets that trial's energies.
    derive, where : optional
        As in `read_trials`, for the table of responses. The table ``dropped`` counts the rows left out.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the table ``bands``, in squared units of the pixels' values.

    See Also
    --------
    Partition : The bands.
    idealobserver.credit : Find which bands an observer used.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    >>> movies = np.random.default_rng(0).normal(size=(5, 16, 16, 16))
    >>> list(band_table(movies, velocity=(1, 0)).tables["bands"].columns[:4])
    ['trial', 'residual', 'band_1', 'band_2']
    """
    stored = Movies(movies, n_intervals)
    answered = MovieResponses(stored.conditions, responses, derive, where)
    if partition is None:
        bands, which_bands = _standard_bands(stored, velocity, frequency)
    elif velocity is None and frequency is None:
        bands = partition
        which_bands = "the given bands"
    else:
        raise InputError(
            f"Give {option('partition')}, or {option('velocity')} and {option('frequency')} for the 13 "
            "bands, but not both."
        )

    def measure(index: int) -> Floats:
        return bands.energies(stored.movie(index))

    per_movie = run_each(measure, range(stored.n_movies), jobs=jobs, description="Bands")
    energies = np.reshape(per_movie, (-1, stored.n_intervals, 1 + len(bands.names)))
    columns = _residual_columns(energies[..., 0]) | interval_columns(bands.names, energies[..., 1:])
    summary = [
        f"Measured {counted(len(bands.names), 'band')} in {counted(stored.n_movies, 'movie')}.",
        *answered.lines,
        credit_hint("bands", bands.names, stored.n_intervals),
    ]
    description = (
        f"The squared magnitudes of each movie's unitary Fourier transform were summed in {which_bands}, "
        "with no window."
    )
    return Result(
        "energy_table",
        "\n".join(summary),
        tables={"bands": answered.joined(columns), **answered.tables},
        settings={**stored.source, **answered.settings, "features": bands.names, "description": description},
    )


def _standard_bands(
    stored: Movies, velocity: ArrayLike | None, frequency: float | None
) -> tuple[Partition, str]:
    """The 13 bands, by default those that the movies were made with, and their description."""
    made_with = stored.settings if stored.settings.get("standard_bands") else {}
    if velocity is None:
        velocity = made_with.get("velocity")
    if frequency is None:
        frequency = made_with.get("frequency", FREQUENCY)
    if velocity is None:
        raise InputError(
            f"Say about which velocity to lay the bands, with its x and y in {option('velocity')}, or give "
            f"{option('partition')}."
        )
    bands = Partition.about(velocity, stored.movie(0).shape, frequency=frequency)
    return bands, f"13 bands about {tuple(np.ravel(velocity).tolist())} pixels per frame"


def _residual_columns(residuals: Floats) -> dict[str, Floats]:
    """The columns of the energy outside every band, from an array of shape (trial, interval).

    The interval comes last in their names, so that ``first_*`` and ``second_*`` match only bands.
    """
    if residuals.shape[1] == 1:
        return {"residual": residuals[:, 0]}
    return {f"residual_{which}": residuals[:, interval] for interval, which in enumerate(INTERVALS)}
