"""Gabor filters applied to frames: first in space, and then in time.

A filter is the product of a complex spatial Gabor and a complex temporal one. So one spatial filter serves
every temporal frequency and, as its conjugate, the opposite direction.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError

# As in pymoten, a spatial filter is zero wherever |real| + |imaginary| is no more than this.
_CUT = 0.001
# That sum is at most √2 times the Gaussian, so it is below the cut beyond this many standard deviations.
_SUPPORT = 3.81
# As in pymoten, the standard deviation of the Gaussian in time is at most this over the frequency.
_TEMPORAL_CYCLES = 10
# The outputs of one Toeplitz product. More would mostly multiply zeros.
_FRAMES_AT_ONCE = 48


class Patch(NamedTuple):
    """The centre, standard deviation and frequency that some spatial filters share, in picture heights."""

    x: float
    y: float
    spread: float
    frequency: float


class SpatialFilters(NamedTuple):
    """The filters of one patch, cropped to the rows and columns where they are not zero.

    ``weights`` is (row, filter, column). The filters are each orientation's cosine part, the filter without
    stripes, and each orientation's sine part.
    """

    rows: slice
    columns: slice
    weights: Floats


def spatial_filters(
    patch: Patch, orientations_deg: Sequence[float], size: tuple[int, int], float_type: Any
) -> SpatialFilters:
    """Build a patch's filters for frames of this size."""
    n_rows, n_columns = size
    angles = np.radians(orientations_deg)
    rows, down = _gabors_along(np.linspace(0, 1, n_rows), patch.y, np.sin(angles), patch)
    columns, across = _gabors_along(
        np.linspace(0, n_columns / n_rows, n_columns), patch.x, -np.cos(angles), patch
    )
    gabors = down.T[:, :, None] * across  # (row, orientation and then no stripes, column)
    kept = np.abs(gabors.real) + np.abs(gabors.imag) > _CUT

    n_cosines = len(angles) + 1
    weights = np.empty((gabors.shape[0], n_cosines + len(angles), gabors.shape[2]), dtype=float_type)
    np.multiply(gabors.real, kept, out=weights[:, :n_cosines], casting="same_kind")
    # The filter without stripes has no sine part.
    np.multiply(gabors.imag[:, :-1], kept[:, :-1], out=weights[:, n_cosines:], casting="same_kind")
    return SpatialFilters(rows, columns, weights)


def _gabors_along(axis: Floats, centre: float, projections: Floats, patch: Patch) -> tuple[slice, Floats]:
    """The support on one axis, and there each orientation's complex Gabor, followed by the bare Gaussian."""
    reach = patch.spread * _SUPPORT
    start, stop = np.searchsorted(axis, [centre - reach, centre + reach]).tolist()
    offsets = axis[start:stop] - centre
    phases = 2j * np.pi * patch.frequency * np.outer(np.append(projections, 0), offsets)
    return slice(start, stop), np.exp(phases - offsets**2 / (2 * patch.spread**2))


def filter_in_space(frames: Floats, patches: Sequence[SpatialFilters]) -> Floats:
    """The spatial filters' responses to some frames: (patch, filter, frame)."""
    # With time last, a patch's pixels are multiplied where they lie, without a copy.
    pixels = np.empty((*frames.shape[1:], len(frames)), dtype=frames.dtype)
    for row, line in enumerate(pixels):
        line[:] = frames[:, row].T
    with np.errstate(invalid="ignore"):
        responses = np.array(
            [(weights @ pixels[rows, columns]).sum(axis=0) for rows, columns, weights in patches]
        )
    if not np.isfinite(responses).all():
        raise InputError("The video has missing or infinite pixels. Fill them in.")
    return responses


def temporal_filters(frequencies: Sequence[float], n_taps: int, fps: float, max_spread: float) -> Floats:
    """Toeplitz matrices that convolve: (input frame, temporal frequency, cosine or sine, output frame)."""
    hertz = np.array(frequencies, dtype=float)[:, None]
    times = np.arange(n_taps) / n_taps - 0.5  # as shares of the filter's span
    with np.errstate(divide="ignore"):
        spread = np.minimum(_TEMPORAL_CYCLES / np.abs(hertz), max_spread)
    gabors = np.exp(2j * np.pi * hertz * n_taps / fps * times - times**2 / (2 * spread**2))
    reversed_taps = np.stack([gabors.real.T, gabors.imag.T], axis=-1)[::-1]
    matrices = np.zeros((_FRAMES_AT_ONCE + n_taps - 1, len(hertz), 2, _FRAMES_AT_ONCE))
    for output in range(_FRAMES_AT_ONCE):
        matrices[output : output + n_taps, :, :, output] = reversed_taps
    return matrices


def filter_in_time(chunks: Iterator[Floats], matrices: Floats) -> Iterator[Floats]:
    """Turn successive chunks of `filter_in_space`'s responses into energies, a few frames at a time.

    Yields
    ------
    array, shape (n_outputs, n_frames)
        The outputs are (patch, spatial filter, temporal frequency, direction), flattened. The spatial
        filters are the orientations and then the one without stripes. The second direction is that of the
        conjugate spatial filter.
    """
    first = next(chunks)
    matrices = matrices.astype(first.dtype)
    n_patches, n_filters, _ = first.shape
    overlap = len(matrices) - _FRAMES_AT_ONCE  # one less than the number of taps
    # Zeros before and after the video centre each filter on its output frame.
    carried = np.zeros((n_patches, n_filters, (overlap + 1) // 2), first.dtype)
    ending = np.zeros((n_patches, n_filters, overlap // 2), first.dtype)
    for chunk in chain([first], chunks, [ending]):
        held = np.concatenate([carried, chunk], axis=-1)
        n_complete = max(held.shape[-1] - overlap, 0)
        for frames in blocks(n_complete, _FRAMES_AT_ONCE):
            n_frames = frames.stop - frames.start
            n_inputs = n_frames + overlap
            inputs = held[..., frames.start : frames.stop + overlap].reshape(-1, n_inputs)
            outputs = inputs @ matrices[:n_inputs, ..., :n_frames].reshape(n_inputs, -1)
            energies = _quadrature_energies(outputs.reshape(n_patches, n_filters, -1, 2, n_frames))
            yield energies.reshape(-1, n_frames)
        carried = held[..., n_complete:]


def _quadrature_energies(outputs: Floats) -> Floats:
    """Squared amplitudes, from outputs of shape (patch, filter, temporal frequency, cosine or sine, frame).

    With a spatial response a + ib, one direction is (a + ib)(cos + i sin), and its opposite is
    (a − ib)(cos + i sin).
    """
    n_patches, n_filters, *rest = outputs.shape
    n_orientations = n_filters // 2
    a = outputs[:, :n_orientations]
    without_stripes = outputs[:, n_orientations]
    b = outputs[:, n_orientations + 1 :]
    a_cos, a_sin = a[..., 0, :], a[..., 1, :]
    b_cos, b_sin = b[..., 0, :], b[..., 1, :]

    energies = np.empty((n_patches, n_orientations + 1, *rest), dtype=outputs.dtype)
    energies[:, :-1, :, 0] = (a_cos - b_sin) ** 2 + (a_sin + b_cos) ** 2
    energies[:, :-1, :, 1] = (a_cos + b_sin) ** 2 + (a_sin - b_cos) ** 2
    energies[:, -1] = (without_stripes**2).sum(axis=-2, keepdims=True)  # b is 0, so both directions agree
    return energies
