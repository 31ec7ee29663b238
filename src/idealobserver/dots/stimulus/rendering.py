"""Dots as images."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Floats, as_floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.io.media.arrays import check_cells

_MOST_PIXELS_ACROSS = 16_384  # beyond any display, so more is taken for a mistake in the units
# The pixels around dots that are worked on at once, which bounds the memory that is used.
_PIXELS_AT_ONCE = 2**21


def render(
    positions: ArrayLike,
    *,
    size: float | tuple[float, float] = 10.0,
    pixels_per_degree: float = 20.0,
    dot_size: float = 0.1,
) -> NDArray[np.uint8]:
    """Draw dot positions as images: white discs with smooth edges on black.

    Parameters
    ----------
    positions : array, shape (..., n_dots, 2)
        In degrees from the centre, with y upwards. NaN is no dot.
    size : float or (width, height)
        The region that is drawn, in degrees.
    pixels_per_degree : float
        The resolution of the images.
    dot_size : float
        A dot's diameter in degrees. A dot is at least one pixel wide.

    Returns
    -------
    array of uint8, shape (..., n_rows, n_columns)
        Grey levels from 0 to 255, with the top row first.

    See Also
    --------
    make : Generate trials and their frames together.

    Examples
    --------
    >>> render([[0.5, 1.5]], size=4, pixels_per_degree=1)[:2].tolist()
    [[0, 0, 255, 0], [0, 0, 0, 0]]
    """
    dots = as_floats(positions, "positions")
    rows, columns = frame_shape(size, pixels_per_degree)
    if dots.ndim < 2 or dots.shape[-1] != 2 or not 0 < dot_size <= np.min(size):
        raise InputError(
            f"Give positions of shape (..., n_dots, 2), and a {option('dot_size')} that fits the region."
        )
    flat = dots.reshape(-1, *dots.shape[-2:])
    n_frames, n_dots, _ = flat.shape
    check_cells((n_frames, rows, columns), "These frames")
    frames = np.zeros((n_frames, rows, columns), dtype=np.uint8)
    radius = max(dot_size * pixels_per_degree, 1) / 2
    reach = np.ceil(radius + 0.5)
    offsets = np.arange(-reach, reach + 1)
    for batch in blocks(n_frames, _PIXELS_AT_ONCE // (n_dots * len(offsets) ** 2)):
        # In pixels from the top left one's centre.
        centres = flat[batch] * [pixels_per_degree, -pixels_per_degree] + [(columns - 1) / 2, (rows - 1) / 2]
        _draw_discs(frames[batch], centres, radius, offsets)
    return frames.reshape(*dots.shape[:-2], rows, columns)


def _draw_discs(frames: NDArray[np.uint8], centres: Floats, radius: float, offsets: Floats) -> None:
    """Light the pixels at these offsets from each centre, by about the share that its disc covers."""
    _, rows, columns = frames.shape
    frame, dot = np.nonzero(np.isfinite(centres).all(axis=-1))
    x, y = centres[frame, dot].T[..., None, None]
    # Each is (disc, row of its patch, column of its patch).
    column, row = np.broadcast_arrays(np.rint(x) + offsets, np.rint(y) + offsets[:, None])
    cover = np.clip(radius + 0.5 - np.hypot(column - x, row - y), 0, 1)
    lit = (cover > 0) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    disc = np.nonzero(lit)[0]
    pixels = (frame[disc] * rows + row[lit].astype(int)) * columns + column[lit].astype(int)
    np.maximum.at(frames.reshape(-1), pixels, np.rint(255 * cover[lit]).astype(np.uint8))


def frame_shape(size: float | tuple[float, float], pixels_per_degree: float) -> tuple[int, int]:
    """The rows and columns of a frame."""
    extent = np.broadcast_to(size, 2) * pixels_per_degree
    if not (0.5 < extent.min() <= extent.max() <= _MOST_PIXELS_ACROSS):
        raise InputError(
            f"A frame must be from 1 to {_MOST_PIXELS_ACROSS:,} pixels each way. Check {option('size')} "
            f"and {option('pixels_per_degree')}."
        )
    width, height = extent
    return round(height), round(width)
