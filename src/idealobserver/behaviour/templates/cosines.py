"""Images in the cosine basis, where a Gaussian blur is one gain per component."""

from functools import reduce

import numpy as np
from scipy import fft

from idealobserver.core.arrays import Floats

# Smaller gains are set to zero: they are below the precision of the single-precision images that they scale.
_LEAST_GAIN = 1e-8


def to_cosines(images: Floats, shape: tuple[int, ...]) -> Floats:
    """Flat images, along the last axis, in the orthonormal cosine basis."""
    found: Floats = fft.dctn(images.reshape(-1, *shape), axes=range(1, len(shape) + 1), norm="ortho")
    return found.reshape(images.shape)


def to_pixels(cosines: Floats, shape: tuple[int, ...]) -> Floats:
    """Undo `to_cosines`."""
    found: Floats = fft.idctn(cosines.reshape(-1, *shape), axes=range(1, len(shape) + 1), norm="ortho")
    return found.reshape(cosines.shape)


def blur_gains(shape: tuple[int, ...], sigmas: Floats) -> Floats:
    """The factor by which a Gaussian blur, with an SD in pixels for each axis, multiplies each cosine."""
    along_axes = [
        np.exp(-0.5 * (np.pi * sigma * np.arange(side) / side) ** 2)
        for side, sigma in zip(shape, sigmas, strict=True)
    ]
    gains: Floats = reduce(np.multiply.outer, along_axes).ravel()
    return np.where(gains > _LEAST_GAIN, gains, 0)
