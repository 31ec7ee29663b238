"""The uniform shift that best carries one frame's dots onto the next's: a second start for EM."""

import numpy as np

from idealobserver.core.arrays import Floats, blocks

# The histogram of steps has at most this many bins on each side of zero, however narrow a match is.
_MOST_BINS = 64
# Chance pairs make a smooth background, which a blur this many times as wide estimates.
_BACKGROUND_BLUR = 6
_HISTOGRAMS_AT_ONCE = 16  # so that they stay in the processor's cache


def best_shifts(first: Floats, second: Floats, *, reach: float, temperature: float) -> Floats:
    """The commonest step of at most ``reach`` degrees, for frames (n_pairs, n_dots, 2): shape (n_pairs, 2).

    It is the peak of the histogram of all steps, blurred by half a match's standard deviation √(T/2), less
    its background. Frames without any such step get no shift.
    """
    from idealobserver.dots.percepts.pair_kernels import step_histograms  # numba is slow to import

    width = max(np.sqrt(temperature / 2) / 2, reach / _MOST_BINS)
    n_each_side = int(np.ceil(reach / width))
    bins = np.arange(-n_each_side, n_each_side + 1)
    steps = width * np.stack(np.meshgrid(bins, bins, indexing="ij"), axis=-1).reshape(-1, 2)
    within_reach = np.linalg.norm(steps, axis=1) <= reach
    narrow = _blur(len(bins), 1)
    wide = _blur(len(bins), _BACKGROUND_BLUR)

    shifts = np.zeros((len(first), 2))
    for pairs in blocks(len(first), _HISTOGRAMS_AT_ONCE):
        counts = np.zeros((len(first[pairs]), len(bins), len(bins)), dtype=np.float32)
        step_histograms(first[pairs], second[pairs], width, counts)
        excess = narrow @ counts @ narrow.T - wide @ counts @ wide.T
        excess = excess.reshape(len(counts), -1) * within_reach
        has_peak = excess.max(axis=1) > 0
        shifts[pairs] = steps[excess.argmax(axis=1)] * has_peak[:, None]
    return shifts


def _blur(n_bins: int, sd_bins: float) -> Floats:
    """A Gaussian blur as a matrix. Its rows sum to 1, so that a flat histogram stays flat at its edges."""
    distances = np.subtract.outer(np.arange(n_bins), np.arange(n_bins)) / sd_bins
    # Cut at four standard deviations, since numbers near underflow are slow to multiply.
    weights = np.where(np.abs(distances) <= 4, np.exp(-(distances**2) / 2), 0)
    matrix: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return matrix
