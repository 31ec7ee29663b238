"""A pyramid of Gabor filters: its settings, its layout and its features."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.options import option
from idealobserver.energy.gabor.filtering import (
    Patch,
    SpatialFilters,
    filter_in_space,
    filter_in_time,
    spatial_filters,
    temporal_filters,
)
from idealobserver.io.media.video import Video, VideoSource

_LOG_FLOOR = 1e-5  # pymoten adds this to each amplitude before taking its logarithm
_DEFAULT_SPAN_S = 2 / 3  # pymoten's span of a filter, in seconds
_PIXELS_AT_ONCE = 2**23  # bounds the memory of the frames that are read together
# Settings beyond these are taken for mistakes, and refused before anything is allocated.
_MOST_FILTERS = 200_000
_MOST_TAPS = 10_000
_LONGEST_SIDE = 16_384
_LARGEST_SETTING = 1e6


class _Filter(NamedTuple):
    """A row of `GaborPyramid.filters`."""

    x: float
    y: float
    spread: float
    spatial_frequency: float
    direction_deg: float
    temporal_frequency: float


class _Layout(NamedTuple):
    """The patches, the filters in pymoten's order, and each filter's row in `filter_in_time`'s output."""

    patches: list[Patch]
    filters: list[_Filter]
    rows: Ints


@dataclass(frozen=True)
class GaborPyramid:
    """Gabor filters in space and time that tile a video. The defaults and the order are pymoten's.

    Lengths are in picture heights. Directions are anticlockwise from rightwards, so 90° is upwards. They
    are those of the motion that a filter prefers: pymoten labels the same filters with the opposite ones.

    Parameters
    ----------
    size : (n_rows, n_columns)
        The picture's size, in pixels.
    fps : float
        Frames per second.
    spatial_frequencies : sequence
        Cycles per picture height. Zero adds a filter without stripes at every position.
    temporal_frequencies : sequence
        Cycles per second. At zero, the later of two opposite directions is the same filter, and is left out.
    directions : sequence
        The directions of motion, in degrees.
    cycles, max_spread : float
        A filter's Gaussian has a standard deviation of this many periods, but at most ``max_spread``.
    spacing : float
        The distance between filters, in those standard deviations.
    n_taps : int, optional
        The frames that a filter spans: by default two thirds of a second.
    temporal_spread : float
        The standard deviation of its Gaussian in time, as a share of that span, or 10/frequency if less.
    edges : bool
        Add a ring of filters that lie partly outside the picture.

    See Also
    --------
    gabor_features : Build the pyramid and apply it in one call.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - The pymoten package, for the filters and their defaults.

    Examples
    --------
    >>> len(GaborPyramid((96, 128), 24).filters)
    1840
    """

    size: tuple[int, int]
    fps: float
    _: KW_ONLY
    spatial_frequencies: Sequence[float] = (0, 2, 4, 8, 16)
    temporal_frequencies: Sequence[float] = (0, 2, 4)
    directions: Sequence[float] = (180, 225, 270, 315, 0, 45, 90, 135)
    cycles: float = 0.6
    max_spread: float = 0.3
    spacing: float = 3.5
    n_taps: int | None = None
    temporal_spread: float = 0.3
    edges: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(side, int | np.integer) and 2 <= side <= _LONGEST_SIDE for side in self.size):
            raise InputError(
                f"The frames' size is {self.size}. Each side needs from 2 to {_LONGEST_SIDE:,} whole pixels."
            )
        for name in ("fps", "cycles", "max_spread", "spacing", "temporal_spread"):
            value = getattr(self, name)
            if not 0 < value < _LARGEST_SETTING:
                raise InputError(f"{option(name)} is {value!r}. It must be positive, and below a million.")
        for name in ("spatial_frequencies", "temporal_frequencies", "directions"):
            values = getattr(self, name)
            if np.ndim(values) != 1 or not len(values) or not np.isfinite(values).all():
                raise InputError(f"{option(name)} needs a list of one finite number or more.")
        lowest = min(*self.spatial_frequencies, *self.temporal_frequencies)
        if lowest < 0 or not any(self.spatial_frequencies):
            raise InputError("Frequencies must not be negative, and some spatial one must be above zero.")
        check_count("n_taps", self.frames_spanned, least=1, most=_MOST_TAPS)
        finest_step = self._spread(max(self.spatial_frequencies)) * self.spacing
        n_finest_patches = self._width / finest_step**2
        if n_finest_patches * len(self.directions) * len(self.temporal_frequencies) > _MOST_FILTERS:
            raise InputError(
                f"This pyramid has more than {_MOST_FILTERS:,} filters. Lower its highest spatial frequency."
            )

    @property
    def filters(self) -> pd.DataFrame:
        """One row per feature, in their order. ``x`` and ``y`` are from the top left."""
        table = pd.DataFrame(self._layout.filters, columns=list(_Filter._fields))
        aliased_in_space = 2 * table["spatial_frequency"] >= self.size[0]
        aliased_in_time = 2 * table["temporal_frequency"] >= self.fps
        return table.assign(aliased=aliased_in_space | aliased_in_time)

    def features(self, video: VideoSource, *, log: bool = True) -> Floats:
        """Each filter's ln(amplitude + 10⁻⁵), or its amplitude, at every frame: (n_frames, n_filters).

        The video is read a few frames at a time, and is taken to be zero before and after.
        """
        opened = video if isinstance(video, Video) else Video(video)
        if opened.size != tuple(self.size):
            raise InputError(f"The video's frames are {opened.size}, and the pyramid is for {self.size}.")
        if opened.n_frames is None:
            features = np.concatenate(list(self._amplitudes(opened)))
        else:
            # Filling one array takes half the memory of joining its parts.
            features = np.empty((opened.n_frames, len(self._layout.filters)), dtype=opened.float_type)
            start = 0
            for part in self._amplitudes(opened):
                features[start : start + len(part)] = part
                start += len(part)
        if log:
            features += _LOG_FLOOR
            np.log(features, out=features)
        return features

    def _amplitudes(self, video: Video) -> Iterator[Floats]:
        """The amplitudes at a few frames at a time: (frame, filter)."""
        chunks = video.chunks(_PIXELS_AT_ONCE // prod(self.size))
        responses = (filter_in_space(frames, self._spatial_filters(frames.dtype)) for frames in chunks)
        for energies in filter_in_time(responses, self._temporal_filters):
            yield np.sqrt(energies[self._layout.rows]).T

    def _spatial_filters(self, float_type: Any) -> list[SpatialFilters]:
        if float_type not in self._built:
            self._built[float_type] = [
                spatial_filters(patch, self._orientations, self.size, float_type)
                for patch in self._layout.patches
            ]
        return self._built[float_type]

    @cached_property
    def _built(self) -> dict[Any, list[SpatialFilters]]:
        """The spatial filters in each float type that has been asked for."""
        return {}

    @cached_property
    def _temporal_filters(self) -> Floats:
        return temporal_filters(
            self.temporal_frequencies, self.frames_spanned, self.fps, self.temporal_spread
        )

    @property
    def _width(self) -> float:
        """In picture heights."""
        return self.size[1] / self.size[0]

    @property
    def frames_spanned(self) -> int:
        """The frames that a filter spans: ``n_taps``, or its default."""
        if self.n_taps is None:
            return max(int(self.fps * _DEFAULT_SPAN_S), 1)
        return self.n_taps

    @cached_property
    def _orientations(self) -> list[float]:
        """Opposite directions share their spatial filters, which are each other's conjugates."""
        return list(dict.fromkeys(map(_orientation, self.directions)))

    def _spread(self, frequency: float) -> float:
        return min(self.cycles / frequency, self.max_spread)

    def _tiling(self, frequency: float) -> list[Patch]:
        """The patches of one spatial frequency, on a square grid about the centre of the picture."""
        spread = self._spread(frequency)
        step = spread * self.spacing

        def centres(side: float) -> list[float]:
            n_each_way = int(max(np.floor((side - step) / step / 2), 0)) + self.edges
            return [step * index + side / 2 for index in range(-n_each_way, n_each_way + 1)]

        return [Patch(x, y, spread, frequency) for x, y in product(centres(self._width), centres(1))]

    def _filters_at_patch(self, frequency: float, direction_index: int) -> list[tuple[float, float, int]]:
        """What every patch of this spatial frequency has for one of the directions.

        Each filter is given by its spatial frequency, its temporal frequency, and its index among the
        patch's outputs, which are (spatial filter, temporal frequency, direction).
        """
        direction = self.directions[direction_index]
        spatial = [(frequency, self._orientations.index(_orientation(direction)))]
        if direction_index == 0 and 0 in self.spatial_frequencies:
            spatial.append((0, len(self._orientations)))  # the filter without stripes
        earlier_directions = self.directions[:direction_index]
        seen_orientation = any(earlier % 180 == direction % 180 for earlier in earlier_directions)
        is_conjugate = int(direction % 360 < 180)
        filters = []
        for temporal_index, hertz in enumerate(self.temporal_frequencies):
            if hertz == 0 and seen_orientation:
                continue  # a static filter has no direction, so it would repeat the earlier one
            for stripes, spatial_index in spatial:
                output = (spatial_index * len(self.temporal_frequencies) + temporal_index) * 2 + is_conjugate
                filters.append((stripes, hertz, output))
        return filters

    @cached_property
    def _layout(self) -> _Layout:
        """The order is by spatial frequency, then direction, position and temporal frequency."""
        outputs_per_patch = (len(self._orientations) + 1) * len(self.temporal_frequencies) * 2
        patches: list[Patch] = []
        filters = []
        rows = []
        for frequency in self.spatial_frequencies:
            if frequency == 0:
                continue  # filters without stripes lie on the other frequencies' patches
            tiling = self._tiling(frequency)
            for direction_index, direction in enumerate(self.directions):
                at_each_patch = self._filters_at_patch(frequency, direction_index)
                for index, patch in enumerate(tiling, start=len(patches)):
                    for stripes, hertz, output in at_each_patch:
                        filters.append(_Filter(patch.x, patch.y, patch.spread, stripes, direction, hertz))
                        rows.append(index * outputs_per_patch + output)
            patches += tiling
        return _Layout(patches, filters, np.array(rows))


def prefers_direction(filters: pd.DataFrame) -> Bools:
    """Which rows of `GaborPyramid.filters` have stripes that move."""
    return ((filters["temporal_frequency"] > 0) & (filters["spatial_frequency"] > 0)).to_numpy()


def _orientation(direction_deg: float) -> float:
    """From 0 to 180, and rounded so that opposite directions give exactly the same number."""
    return round(direction_deg % 180, 9)


def gabor_features(
    video: VideoSource, fps: float | None = None, *, log: bool = True, **pyramid: Any
) -> Floats:
    """Measure local motion energy at every frame of a video, with the filters of a `GaborPyramid`.

    Each filter responds to one position, size, speed and direction. Such features are the usual regressors of
    an encoding model of visual cortex.

    Parameters
    ----------
    video : array, path, or iterable of arrays
        Grey frames, (n_frames, n_rows, n_columns); a .npy or video file; or such arrays one after another.
    fps : float
        Frames per second. A video file has its own.
    log : bool
        Give ln(amplitude + 10⁻⁵), as pymoten does. Otherwise give the amplitude.
    **pyramid
        Settings of `GaborPyramid`, such as ``spatial_frequencies``.

    Returns
    -------
    array, shape (n_frames, n_filters)
        Single precision for float32 and 8- or 16-bit input, and otherwise double.

    See Also
    --------
    GaborPyramid.filters : What each column's filter prefers.
    feature_table : The same for many stored movies.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - The pymoten package, for the filters and their defaults.

    Examples
    --------
    >>> gabor_features(np.zeros((30, 96, 128), dtype=np.float32), fps=24).shape
    (30, 1840)
    """
    opened = Video(video)
    return GaborPyramid(opened.size, opened.rate(fps), **pyramid).features(opened, log=log)
