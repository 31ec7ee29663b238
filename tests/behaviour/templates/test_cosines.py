import numpy as np
import pytest
from scipy import fft, ndimage

from idealobserver.behaviour.templates.cosines import Blur, to_cosines, to_pixels

# Short and awkward sides are multiplied by a matrix, and the others go through the FFT.
SHAPES = [(7,), (128,), (101, 80), (80, 101), (96, 128), (1, 30), (30, 1), (5, 72, 67), (409, 3)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_cosines_are_scipys_and_leave_their_input_alone(shape, dtype, tolerance):
    images = np.random.default_rng(0).normal(size=(3, np.prod(shape))).astype(dtype)
    cosines = to_cosines(images, shape)
    back = to_pixels(cosines, shape)
    expected = [fft.dctn(image.reshape(shape), norm="ortho").ravel() for image in images]
    assert cosines.dtype == back.dtype == dtype
    np.testing.assert_allclose(cosines, expected, atol=tolerance)
    np.testing.assert_allclose(back, images, atol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_blur_from_the_lowest_cosines_is_a_gaussian_filter(shape):
    images = np.random.default_rng(0).normal(size=(2, np.prod(shape))).astype(np.float32)
    sigmas = np.array([8.0, 3.0, 2.0])[: len(shape)]
    expected = [ndimage.gaussian_filter(image.reshape(shape), sigmas, truncate=6).ravel() for image in images]
    np.testing.assert_allclose(Blur(shape, sigmas).of_cosines(to_cosines(images, shape)), expected, atol=1e-5)
