"""The stored movies of many trials."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.errors import InputError
from idealobserver.core.result import load
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import check_cells, map_array
from idealobserver.io.media.video import Video, check_grey
from idealobserver.io.paths import natural_order
from idealobserver.io.presentations import shown_places, with_conditions
from idealobserver.io.tables.reading import Source, read_table

MovieSource: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike
# A video that is taken whole must fit in memory.
_MOST_PIXELS = 2**28
_STORED = {"energy": ("movies", "bands"), "dots": ("frames", "trials")}


class Movies:
    """One array of ([trial, [interval,]] frame, row, column), or one file a movie, or a folder that we made.

    Attributes
    ----------
    n_movies, n_intervals : int
    settings : mapping
        A folder's own, or none.
    conditions : DataFrame
        One row a trial.
    """

    def __init__(self, source: MovieSource, n_intervals: int | None) -> None:
        given: Any = [source] if isinstance(source, str | PathLike) else source
        named = isinstance(given, list | tuple) and len(given) and isinstance(given[0], str | PathLike)
        self._paths = (
            sorted((Path(each).expanduser() for each in given), key=lambda path: natural_order(str(path)))
            if named
            else []
        )
        self.source: dict[str, Any] = {"table": self._paths[0].name if len(self._paths) == 1 else None}
        self.settings: Mapping[str, Any] = {}
        self._array, conditions = None if named else np.asarray(given), pd.DataFrame()
        if len(self._paths) == 1 and self._paths[0].is_dir():
            made = load(self._paths[0])
            if made.kind not in _STORED:
                raise InputError(
                    f"`{self._paths[0]}` holds no movies. Name a folder from `energy make` or `dots make`."
                )
            self._array, self.settings = made.arrays[_STORED[made.kind][0]], made.settings
            conditions = made.tables[_STORED[made.kind][1]].filter(regex="^(?!first_|second_|residual_)")
        elif len(self._paths) == 1 and self._paths[0].suffix.lower() == ".npy":
            self._array = map_array(self._paths[0])
        self._frame_rate = self.settings.get("frame_rate") or self.settings.get("stimulus", {}).get(
            "frame_rate"
        )
        shape = (len(self._paths), 1, 1, 1) if self._array is None else self._array.shape
        if not 3 <= len(shape) <= 5 or not all(shape) or (len(shape) == 5 and shape[1] > 2):
            raise InputError(
                f"The movies have shape {shape}. Give grey ones as ([trial, [interval,]] frame, row, column)."
            )
        check_grey(shape)
        self.n_movies, self.n_intervals = (
            int(np.prod(shape[:-3])),
            shape[1] if len(shape) == 5 else n_intervals or 1,
        )
        if (
            n_intervals not in (None, self.n_intervals)
            or self.n_intervals not in (1, 2)
            or self.n_movies % self.n_intervals
        ):
            raise InputError(
                f"These {self.n_movies:,} movies do not form trials of {n_intervals} intervals. Check "
                "that number."
            )
        n_trials = self.n_movies // self.n_intervals
        if len(conditions) > n_trials:
            raise InputError(
                f"Only {n_trials:,} of the {len(conditions):,} trials have frames. Make them again "
                "with `--n-rendered`."
            )
        self.conditions = (
            conditions if len(conditions) else pd.DataFrame({"trial": np.arange(1, n_trials + 1)})
        )
        if self._array is None:
            self.conditions["file"] = [path.name for path in self._paths[:: self.n_intervals]]

    def rate(self, fps: float | None = None) -> float:
        """The given frame rate, or else the folder's, or the one that all the files have."""
        if (known := self._frame_rate if fps is None else fps) is not None:
            return float(known)
        rates = {round(self.video(place).rate(None), 6) for place in range(self.n_movies)}
        if len(rates) > 1:
            raise InputError(
                f"The videos have {listing(sorted(rates), quote='')} frames a second. Give those of "
                "one rate together."
            )
        return self.video(0).rate(None)

    def video(self, place: int) -> Video:
        """One movie, to be read in parts."""
        if self._array is None or (self._array.ndim == 3 and self._paths):
            return Video(self._paths[place])
        return Video(
            self._array[np.unravel_index(place, self._array.shape[:-3])]
            if self._array.ndim > 3
            else self._array
        )

    def movie(self, place: int) -> NDArray[Any]:
        """One movie, whole."""
        check_cells(() if self._array is None else self._array.shape[-3:], "The movie", _MOST_PIXELS)
        video, parts, n_frames = self.video(place), [], 0
        check_cells((video.n_expected, *video.size), "The movie", _MOST_PIXELS)
        for chunk in video.chunks(_MOST_PIXELS):
            parts.append(chunk)
            check_cells((n_frames := n_frames + len(chunk), *video.size), "The movie", _MOST_PIXELS)
        return np.concatenate(parts)

    def joined(self, columns: Mapping[str, Any], responses: Source | None) -> pd.DataFrame:
        """The trials' conditions and these columns, or a row of them for each row of a table of responses."""
        table = pd.concat([self.conditions, pd.DataFrame(columns)], axis=1)
        if responses is None:
            return table
        rows = read_table(responses)
        places = shown_places(rows, table["trial"], np.ones(len(rows.cells), dtype=bool))
        if clash := set(rows.columns) & set(columns):
            rows.cells = rows.cells.drop(columns=list(clash))
        return with_conditions(rows, table.reindex(places))
