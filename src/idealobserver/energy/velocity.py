"""The velocity whose plane in frequency space holds most energy."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft, sparse

from idealobserver.core.arrays import Floats, Ints, as_floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import OK
from idealobserver.energy.spectrum import (
    AXES,
    FREQUENCY,
    THICKNESS,
    Shape,
    bump,
    checked_shape,
    frequencies,
    multiplicity,
    ring,
)
from idealobserver.stats.bands import AZIMUTH_EDGES

Pooling: TypeAlias = ArrayLike | Callable[[Floats, Floats], ArrayLike] | None
_COARSE = 0.25
# A distant plane is a rival if it rises this far from the mean plane's energy to the best one's.
_RIVAL = 0.75
_MOST_KEPT = 2**22
_MOST_WINDOWS = 1_000_000
_STATUSES = (
    OK,
    "no motion: no plane holds more energy than noise would give it",
    "too fast: the best plane is at the end of the search. Raise `max_speed`, or lower `frequency`",
    "aperture problem: the pattern has one orientation, so only its motion across that is determined",
    "no single velocity: planes far apart hold much the same energy. The pattern flickers, has two "
    "motions, or is faster than `max_speed`",
    "misled by the pooling: under these weights the best plane is not the one that the movie's energy "
    "lies in",
)


class Velocity(NamedTuple):
    """Pixels a frame, with y down the rows. ``strength`` is the best plane's energy over the mean energy."""

    x: float
    y: float
    strength: float
    status: str


def velocity(
    movie: ArrayLike, *, pooling: Pooling = None, frequency: float = FREQUENCY, max_speed: float = 2.0
) -> Velocity:
    """Find the one velocity that best describes a movie, with Schrater's detector R = Σ aⱼ|Fⱼ|²|S|².

    The movie's mean is removed and a Hann window applied. Each candidate pools the energy near its plane.

    Parameters
    ----------
    movie : array, shape (n_frames, n_rows, n_columns)
    pooling : six numbers, or a function, optional
        The weights a, which are equal by default: one for each of the bands 1 to 6 about a candidate, or a
        function of the spatial frequency and of the azimuth from the candidate's direction, in degrees.
    frequency : float
        The middle of the two octaves that are pooled, in cycles a pixel.
    max_speed : float
        How far to search along x and along y, in pixels a frame.

    Returns
    -------
    Velocity
        Its ``x`` and ``y`` are NaN unless ``status`` is ``"ok"``.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(64, 64))
    >>> found = velocity([np.roll(image, frame, axis=1) for frame in range(32)])
    >>> round(found.x, 1), abs(round(found.y, 1))
    (1.0, 0.0)
    """
    given = np.asarray(movie)
    row = local_velocity(
        given, window=given.shape, pooling=pooling, frequency=frequency, max_speed=max_speed
    ).iloc[0]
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
    """Find `velocity` in windows of this shape, which by default overlap by half.

    Returns
    -------
    DataFrame
        Each window's centre as ``frame``, ``row`` and ``column`` from 0, then ``vx``, ``vy``, ``strength``
        and ``status``.
    """
    given = np.asarray(movie)
    if given.ndim != 3 or given.dtype.kind not in "biuf":
        raise InputError(
            f"The movie has shape {given.shape}. Give numbers by frame, row and column, in grey."
        )
    shape = checked_shape(window)
    steps = np.array(shape) // 2 if step is None else np.ravel(step)
    if (
        (np.array(shape) > given.shape).any()
        or steps.shape != (3,)
        or steps.dtype.kind != "i"
        or steps.min() < 1
    ):
        raise InputError(
            f"`window` must fit the movie's shape, {given.shape}, and `step` be three whole numbers."
        )
    starts = [
        range(0, size - side + 1, jump) for size, side, jump in zip(given.shape, shape, steps, strict=True)
    ]
    if np.prod([len(each) for each in starts], dtype=float) > _MOST_WINDOWS:
        raise InputError(
            f"There would be more than {_MOST_WINDOWS:,} windows. Raise `step`, or use a part of the movie."
        )
    detector = (
        _remembered(shape, None, frequency, max_speed)
        if pooling is None
        else _Detector(shape, pooling, frequency, max_speed)
    )
    corners = np.array(list(product(*starts)))

    def measure(batch: Floats) -> Floats:
        return detector.measure(
            np.array(
                [given[t : t + shape[0], y : y + shape[1], x : x + shape[2]] for t, y, x in batch],
                dtype=float,
            )
        )

    batches = [corners[rows] for rows in blocks(len(corners), 2**20 // int(np.prod(shape)))]
    vx, vy, strength, codes = np.concatenate(
        run_each(measure, batches, jobs=jobs, description="Velocities")
    ).T
    table = pd.DataFrame(corners + (np.array(shape) - 1) / 2, columns=["frame", "row", "column"])
    return table.assign(vx=vx, vy=vy, strength=strength, status=[_STATUSES[int(code)] for code in codes])


class _Detector:
    """Pools energy over the few temporal frequencies that lie near a plane at each spatial one."""

    def __init__(self, shape: Shape, pooling: Pooling, frequency: float, max_speed: float) -> None:
        if not (0 < frequency <= 0.25 and 0.5 <= max_speed <= 1 / (2 * frequency)):
            raise InputError(
                "`frequency` must be up to 0.25 cycles a pixel, and `max_speed` from 0.5 to half a period."
            )
        _, y, x = np.broadcast_arrays(0, *frequencies(shape)[1:])
        weights = ring(np.hypot(x, y), frequency) * multiplicity(shape)
        self.kept, self.n_frames, self.pooling = weights > 0, shape[0], _pooling(pooling)
        self.x, self.y, self.weights = x[self.kept], y[self.kept], weights[self.kept]
        # Whether the movie has a velocity at all is judged with weights that favour no azimuth.
        around = np.linspace(-90, 90, 36, endpoint=False)[:, None] + np.zeros(len(self.x))
        self.even = self.weights * np.abs(self._own(around)).mean(axis=0)
        if np.count_nonzero(self.even) < 8:
            raise InputError(
                f"A window of shape {shape} holds too few waves of this `frequency` and `pooling`. "
                "Make it larger."
            )
        # A plane is at least as thick as the bins' spacing, or it could pass between them.
        self.reach = np.maximum(THICKNESS * np.hypot(self.x, self.y) * self.n_frames, 1)
        half = int(np.ceil(self.reach.max()))
        self.taps = np.arange(1 - half, half + 1)[:, None]
        t, y, x = (np.hanning(size + 2)[1:-1] for size in shape)
        self.taper = t[:, None, None] * y[:, None] * x
        self.speeds = _COARSE * np.arange(-np.ceil(max_speed / _COARSE) - 1, np.ceil(max_speed / _COARSE) + 2)
        self.grid = np.array(list(product(self.speeds, repeat=2)))
        self._coarse: dict[bool, Iterable[sparse.csr_array]] = {}

    def measure(self, windows: Floats) -> Floats:
        """For each window: vx, vy, the strength, and the place of its status."""
        if not np.isfinite(windows).all():
            raise InputError("The movie has missing or infinite pixels. Fill them in.")
        centred = (windows - windows.mean(axis=AXES, keepdims=True)) * self.taper
        energy = (np.abs(fft.rfftn(centred, axes=AXES)[..., self.kept]) ** 2).reshape(len(windows), -1)
        best, coarse = self._search(energy, even=True)
        peak, mean = coarse.max(axis=1), coarse.mean(axis=1)
        at_end = np.abs(self.grid[coarse.argmax(axis=1)]).max(axis=1) == self.speeds[-1]
        rival = np.where(np.linalg.norm(self.grid - best[:, None], axis=-1) >= 1, coarse, 0).max(axis=1)
        waves = energy.reshape(len(energy), self.n_frames, -1).mean(axis=1) * self.even
        overall = np.maximum(waves @ self.reach / (self.even @ self.reach), 1e-300)
        strength = self._pool(energy, best[:, None], even=True)[:, 0] / overall
        # Under white noise, a plane's energy has about this relative spread, allowing for the window.
        chance = np.sqrt(7.4 * 0.75 * (self.even**2 @ self.reach)) / (self.even @ self.reach)
        blank = peak <= 1e-20 * (windows**2).sum(axis=AXES) * windows[0].size
        striped = np.abs(waves @ np.exp(2j * np.arctan2(self.y, self.x))) > 0.7 * waves.sum(axis=1)
        # Aliased motion scatters its energy over planes more unevenly than noise does.
        aliased = (strength < 2.2) & (peak - mean < 4.2 * coarse.std(axis=1))
        tied = aliased | (rival - mean > _RIVAL * (peak - mean))
        own = best if self.pooling is None else self._search(energy, even=False)[0]
        misled = np.linalg.norm(own - best, axis=1) > _COARSE / 2
        codes = np.select(
            [blank | (strength < 1 + 5 * chance), tied & striped, tied, at_end, misled], [1, 3, 4, 2, 5]
        )
        return np.column_stack(
            [np.where(codes[:, None], np.nan, own), np.where(blank, np.nan, strength), codes]
        )

    def _search(self, energy: Floats, *, even: bool) -> tuple[Floats, Floats]:
        """Each window's best velocity, and its energy in each plane of the coarse grid."""
        if (matrices := self._coarse.get(even)) is None:
            parts = blocks(len(self.grid), 2**18 // self.taps.size // len(self.x))
            matrices = (self._matrix(self.grid[rows], even) for rows in parts)
            if len(self.grid) * self.taps.size * len(self.x) <= _MOST_KEPT:
                matrices = self._coarse[even] = list(matrices)
        coarse = np.vstack([each @ energy.T for each in matrices]).T
        best = self.grid[coarse.argmax(axis=1)]
        for spacing in (_COARSE / 2, _COARSE / 2, _COARSE / 8, _COARSE / 20):
            best = self._refined(energy, best, spacing, even=even)
        return best, coarse

    def _own(self, azimuths: Floats) -> Floats:
        """The user's weights, for azimuths whose last axis is that of the spatial frequencies."""
        given = 1 if self.pooling is None else self.pooling(np.hypot(self.x, self.y), azimuths)
        try:
            return np.broadcast_to(as_floats(given, "pooling"), azimuths.shape)
        except ValueError as error:
            raise InputError(
                "A `pooling` function must give one number for each frequency and azimuth."
            ) from error

    def _matrix(self, candidates: Floats, even: bool) -> sparse.csr_array:
        """The weights of candidates that all windows share, with one row each."""
        places, weights = self._near(candidates, even)
        starts = np.arange(len(places) + 1) * places.shape[1]
        return sparse.csr_array(
            (weights.ravel(), places.ravel(), starts), shape=(len(places), self.n_frames * len(self.x))
        )

    def _pool(self, energy: Floats, candidates: Floats, *, even: bool) -> Floats:
        """The weighted mean energy near each plane. Candidates are (n_windows, n_candidates, 2)."""
        places, weights = self._near(candidates, even)
        pooled: Floats = np.einsum(
            "wcb,wcb->wc", energy[np.arange(len(energy))[:, None, None], places], weights
        )
        return pooled

    def _near(self, candidates: Floats, even: bool) -> tuple[Ints, Floats]:
        """The bins near each candidate's plane, and their weights."""
        vx, vy = candidates[..., 0, None, None], candidates[..., 1, None, None]
        centres = -(vx * self.x + vy * self.y) * self.n_frames
        bins = np.floor(centres).astype(np.intp) + self.taps
        weights = bump((bins - centres) / self.reach) * (self.even if even else self.weights)
        if not even:
            azimuths = np.degrees(
                np.arctan2(vx * self.y - vy * self.x, np.sqrt(2) * (vx * self.x + vy * self.y))
            )
            weights *= self._own((azimuths + 90) % 180 - 90)
        weights /= np.abs(weights).sum(axis=(-2, -1), keepdims=True) + 1e-300
        places = (bins % self.n_frames * len(self.x) + np.arange(len(self.x))).reshape(
            *candidates.shape[:-1], -1
        )
        return places, weights.reshape(places.shape)

    def _refined(self, energy: Floats, centres: Floats, spacing: float, *, even: bool) -> Floats:
        """Move towards the peak of the quadratic through six points about each centre."""
        offsets = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]])
        values = self._pool(energy, centres[:, None] + spacing * offsets, even=even)
        middle, right, left, down, up, corner = values.T
        xx, yy, xy = right + left - 2 * middle, down + up - 2 * middle, corner - right - down + middle
        gx, gy, determinant = (right - left) / 2, (down - up) / 2, xx * yy - xy**2
        peaked = (xx < 0) & (determinant > 0)
        steps = (
            np.column_stack([xy * gy - yy * gx, xy * gx - xx * gy])
            / np.where(peaked, determinant, 1)[:, None]
        )
        moved: Floats = centres + spacing * np.where(
            peaked[:, None], np.clip(steps, -1.5, 1.5), offsets[values.argmax(axis=1)]
        )
        return moved


# Many movies of one shape need one detector.
_remembered = lru_cache(maxsize=1)(_Detector)


def _pooling(pooling: Pooling) -> Callable[[Floats, Floats], ArrayLike] | None:
    if pooling is None or callable(pooling):
        return pooling
    weights = as_floats(pooling, "pooling")
    if weights.shape != (6,) or not np.isfinite(weights).all() or weights.sum() <= 0:
        raise InputError(
            "`pooling` needs a weight for each of the bands 1 to 6, with a positive sum, or a function."
        )
    return lambda _, azimuths: weights[np.digitize(azimuths, AZIMUTH_EDGES[1:-1])]
