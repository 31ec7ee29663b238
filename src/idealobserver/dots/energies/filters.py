"""Opponent motion energy of point dots, exactly and without drawing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import cos, factorial, radians, sin
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, as_floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option

# Kiani, Hanks and Shadlen's (2008) constants: a and b in degrees, the temporal filters' rate per second, and
# their orders. The filters have died away after 0.3 s.
PUBLISHED_SIZE = (0.35, 0.05)
_RATE = 60.0
_FAST = 3
_SLOW = 5
SPAN_SECONDS = 0.3
# Energy changes sign at a step of 0.96a. So a must be this many times the distance that a dot moves in its
# own step, or else in the 0.04 s between the two filters' peaks.
_SIZE_PER_STEP = 1.75
_FILTER_LAG_SECONDS = 0.04
# In hertz. Slower frames miss the fast filter's first lobe, and faster ones are probably in another unit.
_FRAME_RATES = (15, 2000)
# Movies are filtered in batches of this many positions.
_POSITIONS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Filters:
    """Adelson and Bergen's filters for one direction, less those for its opposite.

    With x along the motion, even + i·odd = (1 − ix/a)⁻⁴ exp(−y²/2b²). In time they are
    uⁿe⁻ᵘ(1/n! − u²/(n + 2)!) with u = 60t, for n = 3 (f) and n = 5 (s). Summed over space, opponent energy is
    a sum over pairs of dots in frames p < q: a spatial term K times s(t − p)f(t − q) − f(t − p)s(t − q).
    """

    frame_rate: float
    size: tuple[float, float]
    direction_deg: float

    @staticmethod
    def of(frame_rate: float, size: Sequence[float], direction_deg: float) -> "Filters":
        """The filters of a user's settings, which are checked."""
        least, most = _FRAME_RATES
        if not isinstance(frame_rate, Real) or not least <= float(frame_rate) <= most:
            raise InputError(
                f"{option('frame_rate')} is {frame_rate}. Give frames per second, from {least} to {most}."
            )
        sizes = as_floats(size, "filter_size")
        if sizes.shape != (2,) or not (np.isfinite(sizes) & (sizes > 0)).all():
            raise InputError(
                f"{option('filter_size')} is {size}. Give two positive numbers of degrees: "
                "along the motion, and across it."
            )
        if not isinstance(direction_deg, Real) or not np.isfinite(float(direction_deg)):
            raise InputError(f"{option('direction_deg')} is {direction_deg}. Give one direction, in degrees.")
        return Filters(float(frame_rate), (float(sizes[0]), float(sizes[1])), float(direction_deg))

    @cached_property
    def responses(self) -> Floats:
        """What a pair whose spatial sum is 1 gives, by its lag and by the frames since its later dot."""
        a, b = self.size
        scale: float = 1.25 * np.pi**1.5 * a * b  # the factor of K that is the same for every pair
        return scale * temporal_products(self.frame_rate)

    @property
    def n_tail(self) -> int:
        """The frames for which the filters go on responding after the last dot."""
        return len(self.responses) - 1

    def pair_sums(self, movies: Floats) -> Floats:
        """The pairs' spatial terms, of shape (n_movies, n_frames, n_lags), by the frame of the later dot."""
        from idealobserver.dots.energies.pairs import pair_sums  # imports the compiler

        if np.isinf(movies).any():
            raise InputError("Some positions are infinite. Leave those dots out, or empty their cells.")
        angle = radians(self.direction_deg)
        contiguous = np.require(movies, float, ["C_CONTIGUOUS", "WRITEABLE"])
        return pair_sums(contiguous, cos(angle), sin(angle), *self.size, len(self.responses))

    def time_courses(self, sums: Floats) -> Floats:
        """E at each frame and through the filters' tail, from `pair_sums`."""
        n_movies, n_frames, n_taps = sums.shape
        # Each frame's response starts at that frame. Rows that are read one element short shift by one each.
        padded = np.zeros((n_movies, n_taps, n_frames + n_taps))
        padded[..., :n_frames] = self.responses.T @ sums.mT
        shifted = padded.reshape(n_movies, -1)[:, :-n_taps].reshape(n_movies, n_taps, -1)
        energy: Floats = shifted.sum(axis=1)
        return energy

    def whole_energies(self, sums: Floats) -> Floats:
        """For each frame, all the energy that the pairs which end there will ever give."""
        whole: Floats = sums @ self.responses.sum(axis=1)
        return whole


@lru_cache
def temporal_products(frame_rate: float) -> Floats:
    """s(t − p)f(t − q) − f(t − p)s(t − q), by the lag q − p and by the frames t − q."""
    n_taps = int(SPAN_SECONDS * frame_rate + 1e-9) + 1  # rounding must not lose a frame at the span's end
    u = _RATE * np.arange(n_taps) / frame_rate
    fast, slow = (u**n * np.exp(-u) * (1 / factorial(n) - u**2 / factorial(n + 2)) for n in (_FAST, _SLOW))
    since_earlier = np.add.outer(np.arange(n_taps), np.arange(n_taps))  # by lag and by frames since the later
    late_fast, late_slow = (np.append(each, np.zeros(n_taps))[since_earlier] for each in (fast, slow))
    products: Floats = late_slow * fast - late_fast * slow
    return products


def size_for(speed: float, step_seconds: float) -> tuple[float, float]:
    """The published size, or a larger one of its shape if dots of this speed would reverse the sign."""
    a, b = PUBLISHED_SIZE
    enlargement = max(_SIZE_PER_STEP * speed * max(_FILTER_LAG_SECONDS, step_seconds) / a, 1)
    return a * enlargement, b * enlargement


def motion_energy(
    positions: ArrayLike,
    frame_rate: float | None = None,
    *,
    filter_size: Sequence[float] = PUBLISHED_SIZE,
    direction_deg: float = 0.0,
) -> Floats:
    """Measure how much motion there is in one direction, less that in its opposite, at every frame of dots.

    This is Adelson and Bergen's opponent motion energy, summed over space. For point dots it is exactly a sum
    over pairs of dots, so no images are drawn.

    Parameters
    ----------
    positions : array, shape (..., n_frames, n_dots, 2)
        x and y in degrees, with y upwards. NaN is no dot.
    frame_rate : float
        Frames per second.
    filter_size : (a, b)
        In degrees, along the motion and across it. By default those of Kiani, Hanks and Shadlen (2008), which
        suit speeds up to 5 degrees per second. **The sign reverses for steps beyond 0.96a**, so for faster
        dots give a = 1.75 × speed × max(0.04 s, the time of one step), and b = a/7. `energy` does that.
    direction_deg : float
        The direction that counts as positive, anticlockwise from rightwards.

    Returns
    -------
    array, shape (..., n_frames + n_tail)
        The energy, in arbitrary units. It is positive for motion in ``direction_deg``. The filters go on
        responding for 0.3 s after the last frame, which adds ``n_tail`` frames.

    See Also
    --------
    energy : The same as a table of time bins, from which `credit` finds a kernel.

    References
    ----------
    - Adelson and Bergen (1985), *Spatiotemporal energy models for the perception of motion*.
    - Kiani, Hanks and Shadlen (2008), for the filters' constants.

    Examples
    --------
    One dot steps 0.2° to the right in three frames. The energy is positive, and peaks three frames later:

    >>> positions = np.full((4, 1, 2), np.nan)
    >>> positions[0], positions[3] = (0, 0), (0.2, 0)
    >>> energy = motion_energy(positions, frame_rate=75)
    >>> energy.argmax().item(), energy.sum().round(6).item()
    (6, 0.005841)
    """
    if frame_rate is None:
        raise InputError(f"Positions do not say how fast their frames followed. Give {option('frame_rate')}.")
    filters = Filters.of(frame_rate, filter_size, direction_deg)
    given = np.asarray(positions)
    if given.dtype.kind not in "iuf" or given.ndim < 3 or given.shape[-1] != 2 or not given.size:
        raise InputError(f"The positions have shape {given.shape}. Give numbers by frame, dot, and x or y.")
    movies = given.reshape(-1, *given.shape[-3:])
    n_times = movies.shape[1] + filters.n_tail
    energy = np.empty((len(movies), n_times))
    for part in movie_batches(len(movies), movies.shape[1:], filters):
        energy[part] = filters.time_courses(filters.pair_sums(movies[part]))
    return energy.reshape(*given.shape[:-3], n_times)


def movie_batches(n_trials: int, trial_shape: tuple[int, ...], filters: Filters) -> list[slice]:
    """Batches that bound the memory of positions and of their sums. A trial's shape ends in (dot, 2)."""
    *_, n_dots, _ = trial_shape
    n_frames = int(np.prod(trial_shape[:-2]))
    per_frame = max(n_dots, len(filters.responses))  # positions, or sums by lag
    return list(blocks(n_trials, _POSITIONS_AT_ONCE // (n_frames * per_frame)))
