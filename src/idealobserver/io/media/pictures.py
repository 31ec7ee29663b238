"""Pictures and frames of video as a viewer shows them: upright, and in grey levels from 0 to 255."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from idealobserver.io.extras import optional
from idealobserver.io.media.arrays import check_cells, opening

MOST_PIXELS = 2**22
_WHITE = 255
_MID_GREY = _WHITE / 2
# Thousandths of red, green and blue in luma (ITU-R BT.601). Whole numbers keep a grey pixel's level exact.
_LUMA = np.array([299.0, 587.0, 114.0])
_UNSPECIFIED_COLOUR_SPACE = 2  # in FFmpeg

# Tags of TIFF and EXIF, and the values that matter here.
_BITS = 258
_PHOTOMETRIC = 262
_ORIENTATION = 274
_EXTRA_SAMPLES = 338
_WHITE_IS_ZERO = 0
_PREMULTIPLIED = (1,)


def read_image(path: Path) -> NDArray[np.float64]:
    """An image file's grey levels. Floats and signed integers have no white, and stay as they are stored."""
    from PIL import Image, ImageOps

    with (
        opening(path, "a whole image", "Save it again as PNG."),
        path.open("rb") as stream,
        Image.open(stream) as image,
    ):
        check_cells(image.size, f"`{path.name}`", MOST_PIXELS)
        is_deep_colour = image.mode in ("RGB", "RGBA") and _bits(image) > 8
        orientation = image.getexif().get(_ORIENTATION, 1)
        if not is_deep_colour:
            return _image_grey(image, ImageOps.exif_transpose(image))
        stored = Image.fromarray(_deep_grey(image, stream).astype(np.float32))
        stored.getexif()[_ORIENTATION] = orientation
        return np.asarray(ImageOps.exif_transpose(stored), dtype=float)


def frame_grey(frame: Any) -> NDArray[np.float32]:
    """A frame from PyAV, turned and mirrored as its display matrix says."""
    layout = frame.format
    if layout.is_rgb or layout.has_palette or any(each.is_alpha for each in layout.components):
        # FFmpeg's own way from these to grey drops the opacity, and is up to a grey level off.
        is_deep = layout.components[0].bits > 8
        grey = _over_mid_grey(*_luma_and_opacity(frame.to_ndarray(format="rgba64le" if is_deep else "rgba")))
    else:
        # Luma is stored as such. FFmpeg would recompute that of HD video, and be two grey levels off.
        frame.colorspace = _UNSPECIFIED_COLOUR_SPACE
        grey = frame.to_ndarray(format="gray16le") / np.float32((2**16 - 1) / _WHITE)
    stored = grey.astype(np.float32, copy=False)

    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return stored
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    if abs(a) >= abs(b):  # to the nearest quarter turn
        return stored[:: _step(d), :: _step(a)]
    return stored.T[:: _step(b), :: _step(c)]


def _step(entry: int) -> int:
    return -1 if entry < 0 else 1


def _bits(image: Any) -> int:
    """The depth of a channel in the file, which Pillow's mode does not tell. Ask before pixels are read."""
    if image.format == "TIFF":
        return int(np.max(image.tag_v2.get(_BITS, 1)))
    if image.format == "PNG":
        return 16 if ";16" in image.tile[0][3] else 8
    if image.format == "PPM" and image.tile[0][0] != "raw":
        return int(image.tile[0][3][-1]).bit_length()
    return 8


def _image_grey(image: Any, upright: Any) -> NDArray[np.float64]:
    """Whatever Pillow reads at full depth. ``image`` has the file's tags."""
    if not image.mode.startswith(("I", "F")):
        if not image.has_transparency_data:
            return np.asarray(upright.convert("F"), dtype=float)
        return _over_mid_grey(*_luma_and_opacity(np.asarray(upright.convert("RGBA"))))

    stored = np.asarray(upright, dtype=float)
    is_tiff = image.format == "TIFF"
    if image.mode == "F" or (is_tiff and image.mode == "I"):
        return stored
    depth = _bits(image) if is_tiff else 16
    grey = stored * _WHITE / (2**depth - 1)
    if is_tiff and image.tag_v2.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:  # which Pillow inverts only up to 8 bits
        grey = _WHITE - grey
    return np.where(stored == image.info.get("transparency"), _MID_GREY, grey)


def _deep_grey(image: Any, stream: IO[bytes]) -> NDArray[np.float64]:
    """Pillow cuts colours to 8 bits, so the video decoder reads deeper ones."""
    av = optional("av", "Pictures with 16 bits of colour or opacity")
    stream.seek(0)
    (frame,) = av.CodecContext.create(image.format.lower(), "r").decode(av.Packet(stream.read()))
    luma, opacity = _luma_and_opacity(frame.to_ndarray(format="rgba64le"))
    if image.format != "TIFF":
        return _over_mid_grey(luma, opacity)
    if image.mode == "RGB":  # a fourth channel is then no opacity
        return luma
    if image.tag_v2.get(_EXTRA_SAMPLES) == _PREMULTIPLIED:
        return luma + (1 - opacity) * _MID_GREY
    return _over_mid_grey(luma, opacity)


def _luma_and_opacity(pixels: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From unsigned integers of (row, column, RGBA). Opacity runs from 0 to 1."""
    top = np.iinfo(pixels.dtype).max
    return pixels[..., :3] @ _LUMA / (_LUMA.sum() * top / _WHITE), pixels[..., 3] / top


def _over_mid_grey(luma: NDArray[np.float64], opacity: NDArray[np.float64]) -> NDArray[np.float64]:
    return opacity * luma + (1 - opacity) * _MID_GREY
