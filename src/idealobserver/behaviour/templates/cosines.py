"""Images in the cosine basis, where a Gaussian blur is one gain per component."""

import math
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from scipy import fft

from idealobserver.core.arrays import Floats

# Smaller gains are set to zero: they are below the precision of the single-precision images that they scale.
_LEAST_GAIN = 1e-8
# A product with the matrix of cosines beats the FFT along a side of up to this many pixels.
_SHORT_SIDE = 64
# The FFT is several times slower where a side has a large prime factor, as 101 and 257 do, and then the
# matrix wins up to this length.
_AWKWARD_SIDE = 400


def to_cosines(images: Floats, shape: tuple[int, ...]) -> Floats:
    """Flat images, along the last axis, in the orthonormal cosine basis."""
    stack = images.reshape(-1, *shape)
    for axis, side in enumerate(shape, start=1):
        if _suits_matrix(side):
            stack = _along(axis, _basis(side, stack.dtype), stack)
        else:
            stack = fft.dct(stack, axis=axis, norm="ortho", overwrite_x=axis > 1)
    return stack.reshape(images.shape)


def to_pixels(cosines: Floats, shape: tuple[int, ...]) -> Floats:
    """Undo `to_cosines`."""
    return _from_lowest(cosines.reshape(-1, *shape), shape).reshape(cosines.shape)


class Blur:
    """A Gaussian blur in single precision, with an SD in pixels for each axis.

    A wide blur leaves only the lowest cosines, so only those are turned back into pixels.
    """

    def __init__(self, shape: tuple[int, ...], sigmas: Floats) -> None:
        self._shape = shape
        gains = blur_gains(shape, sigmas).reshape(shape)
        self._lowest = [slice(indices.max() + 1) for indices in gains.nonzero()]
        self._gains = gains[*self._lowest].astype(np.float32)

    def of_cosines(self, cosines: Floats) -> Floats:
        """The blurred flat images, from what `to_cosines` gave."""
        lowest = cosines.reshape(-1, *self._shape)[:, *self._lowest]
        return _from_lowest(lowest * self._gains, self._shape).reshape(cosines.shape)


def blur_gains(shape: tuple[int, ...], sigmas: Floats) -> Floats:
    """The factor by which a Gaussian blur, with an SD in pixels for each axis, multiplies each cosine."""
    along_axes = [
        np.exp(-0.5 * (np.pi * sigma * np.arange(side) / side) ** 2)
        for side, sigma in zip(shape, sigmas, strict=True)
    ]
    gains: Floats = reduce(np.multiply.outer, along_axes).ravel()
    return np.where(gains > _LEAST_GAIN, gains, 0)


def _from_lowest(stack: Floats, shape: tuple[int, ...]) -> Floats:
    """A stack of images of this shape, from the first cosines along each axis. The rest are zero."""
    for axis, side in enumerate(shape, start=1):
        if _suits_matrix(side):
            stack = _along(axis, _basis(side, stack.dtype)[: stack.shape[axis]].T, stack)
        else:
            stack = fft.idct(stack, n=side, axis=axis, norm="ortho", overwrite_x=axis > 1)
    return stack


def _suits_matrix(side: int) -> bool:
    is_awkward = fft.next_fast_len(side) != side
    return side <= (_AWKWARD_SIDE if is_awkward else _SHORT_SIDE)


@lru_cache(maxsize=16)
def _basis(side: int, dtype: np.dtype[Any]) -> Floats:
    """A row for each cosine, in the precision of the images that it multiplies."""
    basis: Floats = fft.dct(np.eye(side), axis=0, norm="ortho")
    return basis.astype(np.result_type(dtype, np.float32))


def _along(axis: int, matrix: Floats, stack: Floats) -> Floats:
    """The matrix times every line of the stack that runs along this axis."""
    before = stack.shape[:axis]
    length = stack.shape[axis]
    after = stack.shape[axis + 1 :]
    if math.prod(after) == 1:  # one product for all lines
        product = stack.reshape(-1, length) @ matrix.T
    else:
        product = matrix @ stack.reshape(-1, length, math.prod(after))
    return product.reshape(*before, len(matrix), *after)
