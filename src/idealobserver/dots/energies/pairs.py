"""The compiled sum over pairs of dots."""

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.compiling import compiled

# Dots further apart across the motion than this many of the filter's b add under 5·10⁻⁶ of a pair's most.
_REACH = 7.0
# Dots are sorted into strips along the motion, of half that reach or else wide enough to be this few.
_MOST_STRIPS = 256


@compiled
def _gaussian(square: np.float32) -> np.float32:
    """exp(−square) to seven digits, up to 12.25. Unlike the library's, it runs on vector instructions."""
    small = square * np.float32(1 / 32)
    series = np.float32(1)
    for order in range(7, 0, -1):
        series = np.float32(1) - series * small * np.float32(1 / order)
    for _ in range(5):
        series *= series
    return series


@compiled
def pair_sums(movies: Floats, cosine: float, sine: float, a: float, b: float, n_lags: int) -> Floats:
    """Σ Im (1 − i·dx/2a)⁻⁷ · exp(−dy²/4b²) over pairs, by the later dot's frame and by lag.

    ``movies`` has shape (n_movies, n_frames, n_dots, 2), and dx runs in the direction of the cosine and sine.
    The answer has shape (n_movies, n_frames, n_lags), and is zero at lag 0.
    """
    n_movies, n_frames, n_dots, _ = movies.shape
    sums = np.zeros((n_movies, n_frames, n_lags))
    n_most = n_frames * n_dots
    along, across = np.empty((2, n_most))  # in units of 2a and 2b
    cells = np.empty(n_most, np.int64)
    sorted_along, sorted_across, terms = np.empty((3, n_most), np.float32)
    sorted_frames = np.empty(n_most, np.uint32)
    reach = _REACH / 2
    for movie in range(n_movies):
        n_shown = 0
        for frame in range(n_frames):
            for dot in range(n_dots):
                x, y = movies[movie, frame, dot, 0], movies[movie, frame, dot, 1]
                if not np.isnan(x + y):
                    along[n_shown] = (x * cosine + y * sine) / (2 * a)
                    across[n_shown] = (y * cosine - x * sine) / (2 * b)
                    cells[n_shown] = frame
                    n_shown += 1
        if not n_shown:
            continue

        # Sort the dots by strip and then by frame, so that a dot's recent neighbours in a strip lie together.
        lowest = across[:n_shown].min()
        leftmost = along[:n_shown].min()
        span = across[:n_shown].max() - lowest
        width = max(reach / 2, span / _MOST_STRIPS)
        n_strips = int(span / width) + 1
        starts = np.zeros(n_strips * n_frames + 1, np.int64)
        for dot in range(n_shown):
            cells[dot] += int((across[dot] - lowest) / width) * n_frames
            starts[cells[dot] + 1] += 1
        starts = np.cumsum(starts)
        free = starts.copy()
        for dot in range(n_shown):
            place = free[cells[dot]]
            free[cells[dot]] += 1
            sorted_along[place] = along[dot] - leftmost
            sorted_across[place] = across[dot] - lowest
            sorted_frames[place] = cells[dot] % n_frames

        for later in range(n_shown):
            frame = int(sorted_frames[later])
            own_along, own_across = sorted_along[later], sorted_across[later]
            first_strip = max(int((own_across - reach) / width), 0)
            last_strip = min(int((own_across + reach) / width), n_strips - 1)
            of_frame = sums[movie, frame]
            for strip in range(first_strip, last_strip + 1):
                start = np.uint64(starts[strip * n_frames + max(frame - n_lags + 1, 0)])
                stop = np.uint64(starts[strip * n_frames + frame])
                for earlier in range(start, stop):
                    u = own_along - sorted_along[earlier]
                    v = own_across - sorted_across[earlier]
                    # With w = 1/(1 + u²), Im (1 − iu)⁻⁷ = u·w⁴·(64w³ − 80w² + 24w − 1).
                    w = np.float32(1) / (np.float32(1) + u * u)
                    cubic = ((np.float32(64) * w - np.float32(80)) * w + np.float32(24)) * w - np.float32(1)
                    square = min(v * v, np.float32(reach**2))
                    within_reach = np.float32(square < np.float32(reach**2))
                    terms[earlier] = u * (w * w) * (w * w) * cubic * _gaussian(square) * within_reach
                for earlier in range(start, stop):
                    of_frame[np.uint64(frame) - sorted_frames[earlier]] += terms[earlier]
    return sums
