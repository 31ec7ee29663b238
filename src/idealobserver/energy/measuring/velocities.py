"""Stored movies as a table of velocities."""

from collections import Counter

import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.errors import IdealObserverWarning, InputError, NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.status import Reason
from idealobserver.core.wording import counted
from idealobserver.energy.planes import Pooling
from idealobserver.energy.screen import Screen
from idealobserver.energy.spectrum import FREQUENCY
from idealobserver.energy.velocity import window_velocities
from idealobserver.io.movies import Movies, MovieSource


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

    Parameters
    ----------
    movies, jobs
        As in `band_table`.
    window, step, pooling, frequency, max_speed
        As in `local_velocity`. By default each movie is one window.
    screen : Screen, optional
        With it, velocities are also given in degrees per second.

    Returns
    -------
    Result
        With the table ``velocity``, which has one row per movie or window.

    See Also
    --------
    velocity, local_velocity : The same for one movie in an array.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 5.

    Examples
    --------
    One pixel per frame is 2 degrees per second on this screen:

    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(size=(64, 64))
    >>> movie = np.array([np.roll(image, frame, axis=1) for frame in range(32)])
    >>> table = velocity_table(movie, screen=Screen(pixels_per_degree=30, frame_rate=60)).tables["velocity"]
    >>> table["vx_deg_per_s"].round(1).tolist()
    [2.0]
    """
    stored = Movies(movies, None)
    if window is None and step is not None:
        raise InputError(f"{option('step')} is the distance between windows. Give {option('window')} too.")

    def measure(index: int) -> pd.DataFrame:
        movie = stored.movie(index)
        windows = window_velocities(
            movie,
            window=movie.shape if window is None else window,
            step=step,
            pooling=pooling,
            frequency=frequency,
            max_speed=max_speed,
            jobs=jobs if stored.n_movies == 1 else 1,  # workers share the movies, or one movie's windows
        )
        trial, interval = divmod(index, stored.n_intervals)
        labels = {"trial": trial + 1, "interval": interval, **stored.conditions.filter(["file"]).iloc[trial]}
        return pd.concat([pd.DataFrame(labels, index=windows.index), windows], axis=1)

    per_movie = run_each(measure, range(stored.n_movies), jobs=jobs, description="Movies")
    table = pd.concat(per_movie, ignore_index=True)
    if screen is not None:
        to_deg_per_s = screen.frame_rate / screen.pixels_per_degree
        for axis in ("vx", "vy"):
            before_status = len(table.columns) - 1
            table.insert(before_status, f"{axis}_deg_per_s", table[axis] * to_deg_per_s)

    unit = "movie" if window is None else "window"
    reasons = Counter(status for status in table["status"] if isinstance(status, Reason))
    warnings: list[IdealObserverWarning] = [
        NotMeasurableWarning(f"Not measurable in {counted(count, unit)}: {reason}.")
        for reason, count in reasons.most_common()
    ]
    weights = "equal" if pooling is None else "the given"
    description = (
        f"Each {unit} had its mean removed and a Hann window applied. Its velocity is that whose plane "
        f"in frequency space held the most energy within an octave of {frequency:g} cycles per pixel, under "
        f"{weights} pooling weights."
    )
    return Result(
        "energy_table",
        _summary(table, reasons, unit),
        tables={"velocity": table},
        warnings=Findings({}, warnings).warn(),
        settings={**stored.source, "description": description},
    )


def _summary(table: pd.DataFrame, reasons: Counter[Reason], unit: str) -> str:
    n_measured = len(table) - reasons.total()
    if n_measured == 0:
        commonest, _ = reasons.most_common(1)[0]
        return f"No velocity could be measured ({commonest.cause})."
    subject = "The velocity" if len(table) == 1 else f"The median velocity of {counted(n_measured, unit)}"
    return (
        f"{subject} was ({table['vx'].median():z.3f}, {table['vy'].median():z.3f}) pixels per frame, with "
        "y downwards."
    )
