"""Local motion energy for any video: a pyramid of Gabor filters in space and time."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError, check_count
from idealobserver.io.media.video import Video, VideoSource, check_grey

# A spatial filter is zero wherever its two parts' sizes sum to no more than this.
_CUT = 0.001
_FLOOR = 1e-5
_FRAMES_AT_ONCE = 48
_MOST_FILTERS = 200_000


class _Patch(NamedTuple):
    """The spatial filters of one place and scale, cropped to their support: (row, filter, column)."""

    rows: slice
    columns: slice
    filters: Floats


@dataclass(frozen=True)
class GaborPyramid:
    """Filters that tile a video, after Nishimoto and others (2011). The defaults and the order are pymoten's.

    Lengths are in picture heights. Directions are anticlockwise from rightwards, so 90° is upwards. They
    are those of the motion that a filter prefers: pymoten labels the same filters with the opposite ones.

    Parameters
    ----------
    size : (n_rows, n_columns)
    fps : float
    spatial_frequencies : sequence
        Cycles a picture height. Zero adds a filter without stripes at every place.
    temporal_frequencies : sequence
        Cycles a second. At zero, the later of two opposite directions is the same filter, and is left out.
    directions : sequence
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
        for side in self.size:
            check_count("size", side, least=2, most=16_384)
        if not all(
            0 < each < 1e6
            for each in (self.fps, self.cycles, self.max_spread, self.spacing, self.temporal_spread)
        ):
            raise InputError(
                "`fps`, `cycles`, `max_spread`, `spacing` and `temporal_spread` must be positive."
            )
        lists = (self.spatial_frequencies, self.temporal_frequencies, self.directions)
        if not all(np.ndim(each) == 1 and len(each) and np.isfinite(each).all() for each in lists):
            raise InputError("The frequencies and directions each need a list of one number or more.")
        if min(*self.spatial_frequencies, *self.temporal_frequencies) < 0 or not any(
            self.spatial_frequencies
        ):
            raise InputError("Frequencies must not be negative, and some spatial one must be above zero.")
        check_count("n_taps", self._length, least=1, most=10_000)
        finest = min(self.cycles / max(self.spatial_frequencies), self.max_spread) * self.spacing
        if self._aspect / finest**2 * len(self.directions) * len(self.temporal_frequencies) > _MOST_FILTERS:
            raise InputError(
                f"This pyramid has more than {_MOST_FILTERS:,} filters. Lower its highest spatial frequency."
            )

    @property
    def filters(self) -> pd.DataFrame:
        """One row a feature, in their order. ``x`` and ``y`` are from the top left."""
        table = pd.DataFrame(
            self._layout[0],
            columns=["x", "y", "spread", "spatial_frequency", "direction_deg", "temporal_frequency"],
        )
        return table.assign(
            aliased=(2 * table["spatial_frequency"] >= self.size[0])
            | (2 * table["temporal_frequency"] >= self.fps)
        )

    def features(self, video: VideoSource, *, log: bool = True) -> Floats:
        """Each filter's ln(amplitude + 10⁻⁵), or its amplitude, at every frame: (n_frames, n_filters).

        The video is read a few frames at a time, and is taken to be zero before and after.
        """
        opened = video if isinstance(video, Video) else Video(video)
        if opened.size != tuple(self.size):
            raise InputError(f"The video's frames are {opened.size}, and the pyramid is for {self.size}.")
        parts = self._amplitudes(
            self._responses(chunk) for chunk in opened.chunks(2**23 // int(np.prod(self.size)))
        )
        if opened.n_frames is None:
            found = np.concatenate(list(parts))
        else:
            found, done = np.empty((opened.n_frames, len(self._layout[0])), dtype=opened.float_type), 0
            for part in parts:
                found[done : done + len(part)] = part
                done += len(part)
        return np.log(np.add(found, _FLOOR, out=found), out=found) if log else found

    @property
    def _aspect(self) -> float:
        return self.size[1] / self.size[0]

    @property
    def _length(self) -> int:
        return max(int(self.fps * (2 / 3)), 1) if self.n_taps is None else self.n_taps

    @cached_property
    def _orientations(self) -> list[float]:
        """Opposite directions share their spatial filters, which are each other's conjugates."""
        return list(dict.fromkeys(round(direction % 180, 9) for direction in self.directions))

    @cached_property
    def _layout(self) -> tuple[list[tuple[float, ...]], Ints, list[tuple[float, float, float, float]]]:
        """The filters' parameters, their places among the amplitudes, and the patches' parameters."""
        rows, places, patches = list[tuple[float, ...]](), [], list[tuple[float, float, float, float]]()
        n_spatial, n_temporal = len(self._orientations) + 1, len(self.temporal_frequencies)
        for frequency in filter(None, self.spatial_frequencies):
            spread, first = min(self.cycles / frequency, self.max_spread), len(patches)
            step = spread * self.spacing
            halves = [
                int(max(np.floor((side - step) / step / 2), 0)) + self.edges for side in (self._aspect, 1)
            ]
            across, down = (
                step * np.arange(-half, half + 1) + side / 2
                for half, side in zip(halves, (self._aspect, 1), strict=True)
            )
            patches += [(x, y, spread, frequency) for x, y in product(across.tolist(), down.tolist())]
            for turn, direction in enumerate(self.directions):
                own = [(frequency, self._orientations.index(round(direction % 180, 9)))]
                if turn == 0 and 0 in self.spatial_frequencies:
                    own.append((0, n_spatial - 1))
                repeats = any(earlier % 180 == direction % 180 for earlier in self.directions[:turn])
                for patch, (rate, hertz) in product(
                    range(first, len(patches)), enumerate(self.temporal_frequencies)
                ):
                    if hertz == 0 and repeats:
                        continue
                    for stripes, spatial in own:
                        rows.append((*patches[patch][:3], stripes, direction, hertz))
                        places.append(
                            ((patch * n_spatial + spatial) * n_temporal + rate) * 2 + (direction % 360 < 180)
                        )
        return rows, np.array(places), patches

    @cached_property
    def _patches(self) -> dict[Any, list[_Patch]]:
        """The spatial filters in each float type that has been asked for."""
        return {}

    def _build(self, float_type: Any) -> list[_Patch]:
        """At each patch: the cosine parts, the filter without stripes, then the sine parts."""
        angles, patches = np.radians(self._orientations), []
        axes = np.linspace(0, 1, self.size[0]), np.linspace(0, self._aspect, self.size[1])
        for x, y, spread, frequency in self._layout[2]:
            crops, waves = [], []
            for axis, centre, rates in zip(axes, (y, x), (np.sin(angles), -np.cos(angles)), strict=True):
                crops.append(
                    slice(*np.searchsorted(axis, centre + spread * 3.81 * np.array([-1, 1])).tolist())
                )
                offsets = axis[crops[-1]] - centre
                waves.append(
                    np.exp(
                        2j * np.pi * frequency * np.outer(np.append(rates, 0), offsets)
                        - offsets**2 / (2 * spread**2)
                    )
                )
            whole = waves[0].T[:, :, None] * waves[1]
            filters = np.empty((whole.shape[0], 2 * len(angles) + 1, whole.shape[2]), dtype=float_type)
            kept = np.abs(whole.real) + np.abs(whole.imag) > _CUT
            np.multiply(whole.real, kept, out=filters[:, : len(angles) + 1], casting="same_kind")
            np.multiply(
                whole.imag[:, :-1], kept[:, :-1], out=filters[:, len(angles) + 1 :], casting="same_kind"
            )
            patches.append(_Patch(crops[0], crops[1], filters))
        return patches

    def _responses(self, frames: Floats) -> Floats:
        """The spatial filters' outputs: (patch, filter, frame). With time last, no crop is copied."""
        if frames.dtype not in self._patches:
            self._patches[frames.dtype] = self._build(frames.dtype)
        pixels = np.empty((*self.size, len(frames)), dtype=frames.dtype)
        for row, line in enumerate(pixels):
            line[:] = frames[:, row].T
        with np.errstate(invalid="ignore"):
            found = np.array(
                [
                    (filters @ pixels[rows, columns]).sum(axis=0)
                    for rows, columns, filters in self._patches[frames.dtype]
                ]
            )
        if not np.isfinite(found).all():
            raise InputError("The video has missing or infinite pixels. Fill them in.")
        return found

    @cached_property
    def _temporal(self) -> Floats:
        """Toeplitz matrices from frames to outputs: (input, temporal frequency, cosine or sine, output)."""
        length, hertz = self._length, np.array(self.temporal_frequencies, dtype=float)[:, None]
        times = np.arange(length) / length - 0.5
        spread = np.minimum(10 / np.maximum(hertz, 1e-9), self.temporal_spread)
        taps = np.exp(2j * np.pi * hertz * length / self.fps * times - times**2 / (2 * spread**2))
        matrix = np.zeros((_FRAMES_AT_ONCE + length - 1, len(hertz), 2, _FRAMES_AT_ONCE))
        backwards = np.stack([taps.real.T, taps.imag.T], axis=-1)[::-1]
        for output in range(_FRAMES_AT_ONCE):
            matrix[output : output + length, :, :, output] = backwards
        return matrix

    def _amplitudes(self, chunks: Iterator[Floats]) -> Iterator[Floats]:
        """Filter in time, keeping the last frames of each chunk for the next."""
        first, length, n_spatial = next(chunks), self._length, len(self._orientations) + 1
        before, after = (
            np.zeros((*first.shape[:2], size), first.dtype) for size in (length // 2, (length - 1) // 2)
        )
        matrix = self._temporal.astype(first.dtype)
        for chunk in chain([first], chunks, [after]):
            held = np.concatenate([before, chunk], axis=-1)
            for outputs in blocks(held.shape[-1] - length + 1, _FRAMES_AT_ONCE):
                size = outputs.stop - outputs.start
                inputs = held[..., outputs.start : outputs.stop + length - 1].reshape(-1, size + length - 1)
                found = inputs @ matrix[: size + length - 1, ..., :size].reshape(size + length - 1, -1)
                found = found.reshape(*held.shape[:2], -1, 2, size)
                # (a + ib)(cos + i sin) is one direction, and (a − ib)(cos + i sin) its opposite.
                real, imaginary = found[:, :n_spatial], found[:, n_spatial:]
                squares = np.einsum("pskct,pskct->pskt", real, real)[:, :, :, None].repeat(2, axis=3)
                for side, sign in enumerate((1, -1)):
                    cosine = real[:, :-1, :, 0] - sign * imaginary[..., 1, :]
                    sine = real[:, :-1, :, 1] + sign * imaginary[..., 0, :]
                    squares[:, :-1, :, side] = cosine * cosine + sine * sine
                yield np.sqrt(squares.reshape(-1, size)[self._layout[1]]).T
            before = held[..., max(held.shape[-1] - length + 1, 0) :]


def gabor_features(
    video: VideoSource, fps: float | None = None, *, log: bool = True, **pyramid: Any
) -> Floats:
    """Measure local motion energy at every frame of a video, with a `GaborPyramid` of these settings.

    Parameters
    ----------
    video : array, path, or iterable of arrays
        Grey frames, (n_frames, n_rows, n_columns); a .npy or video file; or such arrays one after another.
    fps : float
        Frames a second. A video file has its own.
    log : bool
        Give ln(amplitude + 10⁻⁵), as pymoten does, or the amplitude.

    Returns
    -------
    array, shape (n_frames, n_filters)
        Single precision for float32 and 8- or 16-bit input, and otherwise double.

    Examples
    --------
    >>> gabor_features(np.zeros((30, 96, 128), dtype=np.float32), fps=24).shape
    (30, 1840)
    """
    opened = Video(video)
    return GaborPyramid(opened.size, opened.rate(fps), **pyramid).features(opened, log=log)


def opponent_energy(movies: ArrayLike, fps: float, *, direction_deg: float = 0.0, **pyramid: Any) -> Floats:
    """The energy of motion in one direction less that in its opposite, summed over a pyramid, at every frame.

    Parameters
    ----------
    movies : array, shape (..., n_frames, n_rows, n_columns)
    fps, direction_deg : float
    **pyramid
        Settings of `GaborPyramid`. For a sharp time course, the filters here span four frames and one cycle
        by default, and cover the whole picture closely. Choose ``spatial_frequencies`` at which the
        stimulus moves a quarter of a cycle a frame.

    Returns
    -------
    array, shape (..., n_frames)
    """
    given = np.asarray(movies)
    if given.ndim < 3 or not given.size:
        raise InputError(f"The movies have shape {given.shape}. Give (..., n_frames, n_rows, n_columns).")
    check_grey(given.shape)
    bank, signs = opponent_pyramid((given.shape[-2], given.shape[-1]), fps, direction_deg, pyramid)
    found = [
        bank.features(movie, log=False).astype(float) ** 2 @ signs
        for movie in given.reshape(-1, *given.shape[-3:])
    ]
    return np.reshape(found, given.shape[:-2])


def opponent_pyramid(
    size: tuple[int, int], fps: float, direction_deg: float, settings: dict[str, Any]
) -> tuple[GaborPyramid, Floats]:
    """The filters of two opposite directions, and +1, −1 or 0 for each."""
    if "directions" in settings:
        raise InputError("Opponent energy has one direction and its opposite. Leave out `directions`.")
    brief: dict[str, Any] = {"n_taps": 4, "temporal_frequencies": [fps / 4], "spacing": 2.0, "edges": True}
    directions = (direction_deg % 360, (direction_deg + 180) % 360)
    bank = GaborPyramid(size, fps, directions=directions, **brief | settings)
    table = bank.filters
    moving = (table["temporal_frequency"] > 0) & (table["spatial_frequency"] > 0)
    if not moving.any():
        raise InputError("Opponent energy needs a temporal frequency above zero.")
    return bank, np.where(table["direction_deg"] == direction_deg % 360, 1.0, -1.0) * moving.to_numpy()
