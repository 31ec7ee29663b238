"""Dots as images."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import as_floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import check_cells


def render(
    positions: ArrayLike,
    *,
    size: float | tuple[float, float] = 10.0,
    pixels_per_degree: float = 20.0,
    dot_size: float = 0.1,
) -> NDArray[np.uint8]:
    """Draw white discs with smooth edges on black.

    Parameters
    ----------
    positions : array, shape (..., n_dots, 2)
        In degrees from the centre, with y upwards. NaN is no dot.
    size : float or (width, height)
        The region that is drawn, in degrees.
    pixels_per_degree, dot_size : float
        The second is a diameter in degrees. A dot is at least one pixel wide.

    Returns
    -------
    array of uint8, shape (..., rows, columns)
        With the top row first.

    Examples
    --------
    >>> render([[0.5, 1.5]], size=4, pixels_per_degree=1)[:2].tolist()
    [[0, 0, 255, 0], [0, 0, 0, 0]]
    """
    dots = as_floats(positions, "positions")
    rows, columns = frame_shape(size, pixels_per_degree)
    if dots.ndim < 2 or dots.shape[-1] != 2 or not 0 < dot_size <= np.min(size):
        raise InputError("Give positions of shape (..., n_dots, 2), and a `dot_size` that fits the region.")
    flat = dots.reshape(-1, *dots.shape[-2:])
    check_cells((len(flat), rows, columns), "These frames")
    frames = np.zeros((len(flat), rows, columns), dtype=np.uint8)
    radius = max(dot_size * pixels_per_degree, 1) / 2
    around = np.arange(-np.ceil(radius + 0.5), np.ceil(radius + 0.5) + 1)
    for batch in blocks(len(flat), 2**21 // (flat.shape[1] * len(around) ** 2)):
        frame, dot = np.nonzero(np.isfinite(flat[batch]).all(axis=-1))
        x, y = (
            flat[batch][frame, dot] * [pixels_per_degree, -pixels_per_degree]
            + [(columns - 1) / 2, (rows - 1) / 2]
        ).T[..., None, None]
        column, row = np.broadcast_arrays(np.rint(x) + around, np.rint(y) + around[:, None])
        cover = np.clip(radius + 0.5 - np.hypot(column - x, row - y), 0, 1)
        lit = (cover > 0) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        pixels = (frame[np.nonzero(lit)[0]] * rows + row[lit].astype(int)) * columns + column[lit].astype(int)
        np.maximum.at(frames[batch].reshape(-1), pixels, np.rint(255 * cover[lit]).astype(np.uint8))
    return frames.reshape(*dots.shape[:-2], rows, columns)


def frame_shape(size: float | tuple[float, float], pixels_per_degree: float) -> tuple[int, int]:
    """The rows and columns of a frame."""
    extent = np.broadcast_to(size, 2) * pixels_per_degree
    if not (0.5 < extent.min() <= extent.max() <= 16_384):
        raise InputError(
            "A frame must be from 1 to 16,384 pixels each way. Check `size` and `pixels_per_degree`."
        )
    return round(extent[1]), round(extent[0])
