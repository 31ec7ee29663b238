"""The stored movies of many trials."""

from collections.abc import Mapping, Sequence
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.result import load
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import check_cells, map_array
from idealobserver.io.media.video import Video, check_grey
from idealobserver.io.paths import all_expanded, natural_order

MovieSource: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike
# A video that is taken whole must fit in memory.
_MOST_PIXELS = 2**28
# For each kind of result that holds movies: its array of frames, and its table of trials.
_STORED = {"energy": ("movies", "bands"), "dots": ("frames", "trials")}


class Movies:
    """One array of ([trial, [interval,]] frame, row, column), one file per movie, or a folder that we made.

    Attributes
    ----------
    n_movies, n_intervals : int
    settings : mapping
        A folder's own, or none.
    conditions : DataFrame
        One row per trial.
    source : dict
        The file's name, for a result's settings.
    """

    def __init__(self, source: MovieSource, n_intervals: int | None) -> None:
        self._paths = _paths_in(source)
        only = self._paths[0] if len(self._paths) == 1 else None
        self.source: dict[str, Any] = {"table": None if only is None else only.name}
        self.settings: Mapping[str, Any] = {}
        self.conditions = pd.DataFrame()
        self._array: NDArray[Any] | None = None  # which stays None with one file per movie
        if not self._paths:
            self._array = np.asarray(source)
        elif only is not None and only.is_dir():
            self._load(only)
        elif only is not None and only.suffix.lower() == ".npy":
            self._array = map_array(only)
        self.n_movies, self.n_intervals = self._count(n_intervals)

        n_trials = self.n_movies // self.n_intervals
        if len(self.conditions) > n_trials:
            raise InputError(
                f"Only {n_trials:,} of the {len(self.conditions):,} trials have frames. Make them again "
                f"with {option('n_rendered')}."
            )
        if not len(self.conditions):
            self.conditions = pd.DataFrame({"trial": np.arange(1, n_trials + 1)})
        if self._array is None:
            self.conditions["file"] = [path.name for path in self._paths[:: self.n_intervals]]

    def rate(self, fps: float | None = None) -> float:
        """The given frame rate, or else the folder's, or the one that all the files have."""
        if fps is None:
            fps = self.settings.get("frame_rate") or self.settings.get("stimulus", {}).get("frame_rate")
        if fps is not None:
            return float(fps)
        rates = {round(self.video(index).rate(None), 6) for index in range(self.n_movies)}
        if len(rates) > 1:
            raise InputError(
                f"The videos have {listing(sorted(rates), quote='')} frames per second. Give those of "
                "one rate together."
            )
        return self.video(0).rate(None)

    def video(self, index: int) -> Video:
        """One movie, to be read in parts."""
        if self._array is not None and self._array.ndim > 3:
            return Video(self._array[np.unravel_index(index, self._array.shape[:-3])])
        if self._paths:
            return Video(self._paths[index])
        return Video(np.asarray(self._array))

    def movie(self, index: int) -> NDArray[Any]:
        """One movie, whole."""
        if self._array is not None:
            check_cells(self._array.shape[-3:], "The movie", _MOST_PIXELS)
        video = self.video(index)
        check_cells((video.n_expected, *video.size), "The movie", _MOST_PIXELS)
        parts = []
        n_frames = 0
        for chunk in video.chunks(_MOST_PIXELS):  # a file may hold more frames than it says
            parts.append(chunk)
            n_frames += len(chunk)
            check_cells((n_frames, *video.size), "The movie", _MOST_PIXELS)
        return np.concatenate(parts)

    def _load(self, folder: Path) -> None:
        made = load(folder)
        if made.kind not in _STORED:
            raise InputError(f"`{folder}` holds no movies. Name a folder from `energy make` or `dots make`.")
        array, table = _STORED[made.kind]
        self._array = made.arrays[array]
        self.settings = made.settings
        # The energies that `energy make` adds to its table are no conditions.
        self.conditions = made.tables[table].filter(regex="^(?!first_|second_|residual_)")

    def _count(self, n_intervals: int | None) -> tuple[int, int]:
        """The number of movies, and of intervals per trial."""
        shape = (len(self._paths), 1, 1, 1) if self._array is None else self._array.shape
        has_interval_axis = len(shape) == 5
        if not 3 <= len(shape) <= 5 or not all(shape) or (has_interval_axis and shape[1] > 2):
            raise InputError(
                f"The movies have shape {shape}. Give grey ones as ([trial, [interval,]] frame, row, column)."
            )
        check_grey(shape)
        n_movies = prod(shape[:-3])
        found = shape[1] if has_interval_axis else (n_intervals or 1)
        if n_intervals not in (None, found) or found not in (1, 2) or n_movies % found:
            raise InputError(
                f"These {n_movies:,} movies do not form trials of {n_intervals} intervals. Check that number."
            )
        return n_movies, found


def _paths_in(source: Any) -> list[Path]:
    """The files that are named, in natural order. There are none if the source is an array."""
    given = [source] if isinstance(source, str | PathLike) else source
    if not (isinstance(given, list | tuple) and given and isinstance(given[0], str | PathLike)):
        return []
    paths = [Path(file).expanduser() for file in all_expanded(given)]
    return sorted(paths, key=lambda path: natural_order(str(path)))
