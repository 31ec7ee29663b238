"""The velocity whose plane in frequency space holds most energy, in a movie or in each part of it."""

from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.energy.planes import PlaneSearch, Pooling
from idealobserver.energy.spectrum import FREQUENCY, Shape, checked_shape
from idealobserver.energy.velocity_status import Measured, measure_windows

_MOST_WINDOWS = 1_000_000  # bounds the time and the table: each window has its own search, and its own row
_PIXELS_AT_ONCE = 2**20  # bounds the memory of the windows that a worker takes together


class Velocity(NamedTuple):
    """Pixels per frame, with y downwards. ``strength`` is the best plane's energy over the mean energy."""

    x: float
    y: float
    strength: float
    status: str


def velocity(
    movie: ArrayLike, *, pooling: Pooling = None, frequency: float = FREQUENCY, max_speed: float = 2.0
) -> Velocity:
    """Find the one velocity that best describes a movie.

    The Fourier transform of a moving pattern lies on a plane, whose tilt gives the velocity. So each
    candidate velocity is scored by the energy near its plane: Schrater's R = Σ aⱼ|Fⱼ|²|S|², for the movie's
    spectrum S, filters Fⱼ and weights aⱼ. First the movie's mean is removed and a Hann window applied.

    Parameters
    ----------
    movie : array, shape (n_frames, n_rows, n_columns)
        Grey levels.
    pooling : six numbers, or a function, optional
        The weights a, which are equal by default: one for each of the bands 1 to 6 about a candidate, or a
        function of the spatial frequency and of the azimuth from the candidate's direction, in degrees.
    frequency : float
        The middle of the two octaves that are pooled, in cycles per pixel.
    max_speed : float
        How far to search along x and along y, in pixels per frame.

    Returns
    -------
    Velocity
        With ``x`` and ``y`` in pixels per frame, y downwards; ``strength``, the best plane's energy over the
        mean energy; and ``status``. Unless that is ``"ok"``, it says why ``x`` and ``y`` are NaN.

    See Also
    --------
    local_velocity : A velocity for each part of the movie.
    velocity_table : The same for many stored movies.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    A texture that moves one pixel to the right on each frame:

    >>> image = np.random.default_rng(0).normal(size=(64, 64))
    >>> found = velocity([np.roll(image, frame, axis=1) for frame in range(32)])
    >>> round(found.x, 1), abs(round(found.y, 1))
    (1.0, 0.0)
    """
    whole = np.asarray(movie)
    table = local_velocity(
        whole, window=whole.shape, pooling=pooling, frequency=frequency, max_speed=max_speed
    )
    row = table.iloc[0]
    return Velocity(float(row["vx"]), float(row["vy"]), float(row["strength"]), row["status"])


def local_velocity(
    movie: ArrayLike,
    *,
    window: ArrayLike = (16, 32, 32),
    step: ArrayLike | None = None,
    pooling: Pooling = None,
    frequency: float = FREQUENCY,
    max_speed: float = 2.0,
    jobs: Jobs = None,
) -> pd.DataFrame:
    """Find the velocity in each part of a movie, by applying `velocity` to windows of it.

    Parameters
    ----------
    movie, pooling, frequency, max_speed
        As in `velocity`.
    window : (n_frames, n_rows, n_columns)
        The size of each window, in frames and pixels.
    step : (n_frames, n_rows, n_columns), optional
        The distance between windows. By default they overlap by half.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    DataFrame
        Each window's centre as ``frame``, ``row`` and ``column`` from 0, then ``vx``, ``vy``, ``strength``
        and ``status``.

    See Also
    --------
    velocity : One velocity for the whole movie.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(32, 64))
    >>> table = local_velocity([np.roll(image, frame, axis=1) for frame in range(16)])
    >>> table["column"].tolist(), table["vx"].round(1).tolist()
    ([15.5, 31.5, 47.5], [1.0, 1.0, 1.0])
    """
    table = window_velocities(
        movie, window=window, step=step, pooling=pooling, frequency=frequency, max_speed=max_speed, jobs=jobs
    )
    return table.assign(status=[str(status) for status in table["status"]])


def window_velocities(
    movie: ArrayLike,
    *,
    window: ArrayLike,
    step: ArrayLike | None,
    pooling: Pooling,
    frequency: float,
    max_speed: float,
    jobs: Jobs,
) -> pd.DataFrame:
    """The table of `local_velocity`, with each status still a `Status`."""
    pixels = np.asarray(movie)
    if pixels.ndim != 3 or pixels.dtype.kind not in "biuf":
        raise InputError(
            f"The movie has shape {pixels.shape}. Give numbers by frame, row and column, in grey."
        )
    shape = checked_shape(window, "window")
    corners = _window_corners(pixels.shape, shape, step)
    if pooling is None:
        search = _search_with_equal_weights(shape, frequency, max_speed)
    else:
        search = PlaneSearch(shape, pooling, frequency, max_speed)

    def measure(batch: Ints) -> Measured:
        return measure_windows(_cut_windows(pixels, batch, shape), search)

    batches = [corners[rows] for rows in blocks(len(corners), _PIXELS_AT_ONCE // prod(shape))]
    measured = run_each(measure, batches, jobs=jobs, description="Velocities")
    velocities = np.concatenate([batch.velocities for batch in measured])
    centres = corners + (np.array(shape) - 1) / 2
    return pd.DataFrame(centres, columns=["frame", "row", "column"]).assign(
        vx=velocities[:, 0],
        vy=velocities[:, 1],
        strength=np.concatenate([batch.strengths for batch in measured]),
        status=np.concatenate([batch.statuses for batch in measured]),
    )


@lru_cache(maxsize=1)
def _search_with_equal_weights(shape: Shape, frequency: float, max_speed: float) -> PlaneSearch:
    """Remembered, since many movies of one shape need the same weights."""
    return PlaneSearch(shape, None, frequency, max_speed)


def _window_corners(movie_shape: tuple[int, ...], window: Shape, step: ArrayLike | None) -> Ints:
    """Each window's first frame, row and column: (n_windows, 3)."""
    if np.greater(window, movie_shape).any():
        raise InputError(f"{option('window')} must fit the movie's shape, {movie_shape}.")
    steps = np.array(window) // 2 if step is None else np.ravel(step)
    if steps.shape != (3,) or steps.dtype.kind != "i" or steps.min() < 1:
        raise InputError(f"{option('step')} must be three whole numbers, each at least 1.")
    starts = [
        range(0, size - side + 1, stride)
        for size, side, stride in zip(movie_shape, window, steps, strict=True)
    ]
    if prod(map(len, starts)) > _MOST_WINDOWS:
        raise InputError(
            f"There would be more than {_MOST_WINDOWS:,} windows. Raise {option('step')}, or use a part of "
            "the movie."
        )
    return np.array(list(product(*starts)))


def _cut_windows(movie: NDArray[np.generic], corners: Ints, shape: Shape) -> Floats:
    n_frames, n_rows, n_columns = shape
    windows = [movie[t : t + n_frames, y : y + n_rows, x : x + n_columns] for t, y, x in corners]
    return np.array(windows, dtype=float)
