import struct
import sys
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import idealobserver as ido
from idealobserver.io.media.stimuli import read_picture
from idealobserver.io.media.video import Video
from idealobserver.io.movies import Movies

DEEP = np.random.default_rng(0).integers(0, 2**16, (6, 8, 4), dtype=np.uint16)
PIXELS = (DEEP >> 8).astype(np.uint8)
GREY = PIXELS[..., 0].copy()
# For each EXIF orientation: what is shown of a stored picture, and a, b, c and d of the like display matrix.
ORIENTATIONS = {
    1: (lambda grey: grey, (1, 0, 0, 1)),
    2: (np.fliplr, (-1, 0, 0, 1)),
    3: (lambda grey: np.rot90(grey, 2), (-1, 0, 0, -1)),
    4: (np.flipud, (1, 0, 0, -1)),
    5: (np.transpose, (0, 1, 1, 0)),
    6: (lambda grey: np.rot90(grey, -1), (0, 1, -1, 0)),
    7: (lambda grey: np.rot90(grey, 2).T, (0, -1, -1, 0)),
    8: (np.rot90, (0, -1, 1, 0)),
}


def shown(pixels):
    """Grey or RGB on the last axis, and perhaps opacity."""
    values = pixels / np.iinfo(pixels.dtype).max
    luma = values[..., :3] @ [0.299, 0.587, 0.114] if values.shape[-1] > 2 else values[..., 0]
    opacity = 1 if values.shape[-1] % 2 else values[..., -1]
    return 255 * (0.5 + opacity * (luma - 0.5))


def deep_png(pixels, *chunks):
    head = struct.pack(">2I5B", 8, 6, 16, {1: 0, 2: 4, 3: 2, 4: 6}[pixels.shape[2]], 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = [b"IHDR" + head, *chunks, b"IDAT" + body, b"IEND"]
    packed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    Path("p.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(packed))
    return "p.png"


def deep_tiff(pixels, tags=(), order="<"):
    n_channels = pixels.shape[2]
    body = pixels.astype(f"{order}u2").tobytes()
    usual = {256: 8, 257: 6, 258: 16, 259: 1, 262: 1 + (n_channels > 2), 273: 8, 277: n_channels, 278: 6}
    tags = sorted((usual | {279: len(body)} | dict(tags)).items())
    entries = b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, value) for tag, value in tags)
    head = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HI", 42, 8 + len(body))
    Path("p.tif").write_bytes(head + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))
    return "p.tif"


def write_video(name, frame, codec="ffv1", **settings):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, rate=24)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = frame.height, frame.width, frame.format.name
        for setting, value in settings.items():
            setattr(codec, setting, value)
        container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return name


def first_frame(name):
    return next(Video(name).chunks(1))[0]


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_orientations(orientation):
    turn, matrix = ORIENTATIONS[orientation]
    tags = Image.Exif()
    tags[274] = orientation
    for name in ("p.png", "p.tif"):
        for stored, unit in ((GREY, 1), (DEEP[..., 0], 257)):
            Image.fromarray(stored).save(name, exif=tags)
            assert_allclose(read_picture(name), turn(stored) / unit)
    colour = DEEP[..., :3]
    for name in (deep_png(colour, b"eXIf" + tags.tobytes()[6:]), deep_tiff(colour, {274: orientation})):
        assert_allclose(read_picture(name), turn(shown(colour)), atol=1e-4)

    movie = Path(write_video("v.mp4", av.VideoFrame.from_ndarray(GREY, format="gray"), "png"))
    data = bytearray(movie.read_bytes())
    a, b, c, d = (each << 16 for each in matrix)
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    movie.write_bytes(data)
    assert_array_equal(first_frame(movie), turn(GREY))


@pytest.mark.parametrize("n_channels", [1, 2, 3, 4])
def test_depth_and_opacity_of_pictures(n_channels):
    pixels, deep = PIXELS[..., :n_channels], DEEP[..., :n_channels]
    for name in ("p.png", "p.tif"):
        Image.fromarray(pixels.squeeze()).save(name)
        assert_allclose(read_picture(name), shown(pixels))
    assert_allclose(read_picture(deep_png(deep)), shown(deep), atol=1e-4)
    if n_channels != 2:
        for order in "<>":
            name = deep_tiff(deep, {338: 2} if n_channels == 4 else {}, order)
            assert_allclose(read_picture(name), shown(deep), atol=1e-4)
    if n_channels % 2:
        Path("p.pgm").write_bytes(b"P%d 8 6 65535\n" % (5 + n_channels // 2) + deep.astype(">u2").tobytes())
        assert_allclose(read_picture("p.pgm"), shown(deep), atol=1e-4)


def test_other_meanings_of_a_tiffs_values():
    assert_allclose(read_picture(deep_tiff(DEEP[..., :1], {262: 0})), 255 - shown(DEEP[..., :1]))
    assert_allclose(read_picture(deep_tiff(DEEP, {338: 0})), shown(DEEP[..., :3]), atol=1e-4)
    premultiplied = DEEP.copy()
    premultiplied[..., :3] = np.round(DEEP[..., :3] * (DEEP[..., 3:] / 65535))
    assert_allclose(read_picture(deep_tiff(premultiplied, {338: 1})), shown(DEEP), atol=0.01)
    Image.fromarray(GREY / np.float32(-64)).save("p.tif")
    assert_array_equal(read_picture("p.tif"), GREY / -64)


def test_a_transparent_colour_is_mid_grey():
    is_clear = GREY[0, 0] == GREY
    for name, mode in (("p.png", "L"), ("p.png", "P"), ("p.gif", "P")):
        Image.fromarray(GREY).convert(mode).save(name, transparency=int(GREY[0, 0]))
        assert_array_equal(read_picture(name), np.where(is_clear, 127.5, GREY))
    for deep in (DEEP[..., :1], DEEP[..., :3]):
        right = shown(deep)
        right[0, 0] = 127.5
        name = deep_png(deep, b"tRNS" + deep[0, 0].astype(">u2").tobytes())
        assert_allclose(read_picture(name), right, atol=1e-4)


def test_only_deep_colour_needs_the_decoder(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert read_picture(deep_png(DEEP[..., :1])).shape == (6, 8)
    with pytest.raises(ido.InputError, match="`pip install av`"):
        read_picture(deep_png(DEEP))


@pytest.mark.parametrize(
    ("layout", "pixels"),
    [
        ("gray16le", DEEP[..., :1]),
        ("rgb24", PIXELS[..., :3]),
        ("rgba", PIXELS),
        ("rgb48le", DEEP[..., :3]),
        ("rgba64le", DEEP),
    ],
)
def test_depth_and_opacity_of_video(layout, pixels):
    frame = av.VideoFrame.from_ndarray(pixels.squeeze().copy(), format=layout)
    name = write_video("v.mov", frame.reformat(format=layout.replace("le", "be")), "png")
    assert_allclose(first_frame(name), shown(pixels), atol=1e-4)


def test_video_with_a_palette():
    palette = np.random.default_rng(1).integers(0, 256, (256, 4), dtype=np.uint8)  # ARGB
    name = write_video("v.mov", av.VideoFrame.from_ndarray((GREY, palette), format="pal8"), "png")
    assert_allclose(first_frame(name), shown(np.roll(palette, -1, axis=1)[GREY]), atol=1e-4)


@pytest.mark.parametrize(("layout", "bits"), [("yuv420p", 8), ("yuv420p10le", 10), ("yuv444p16le", 16)])
@pytest.mark.parametrize("is_full_range", [False, True])
def test_luma_of_hd_video(layout, bits, is_full_range):
    black, white = (0, 2**bits - 1) if is_full_range else (16 << bits - 8, 235 << bits - 8)
    luma = np.random.default_rng(2).integers(black, white, (16, 16))
    frame = av.VideoFrame(16, 16, layout)
    for index, plane in enumerate(frame.planes):
        values = np.frombuffer(plane, "u1" if bits == 8 else "<u2").reshape(plane.height, -1)
        values[:, :16] = 100 << bits - 8 if index else luma
    frame.color_range = 1 + is_full_range
    name = write_video("v.mkv", frame, color_range=frame.color_range, colorspace=1)
    assert_allclose(first_frame(name), 255 * (luma - black) / (white - black), atol=0.01)


def test_movies_by_a_pattern():
    for number in (10, 2):
        write_video(f"v{number}.mkv", av.VideoFrame.from_ndarray(GREY, format="gray"))
    assert Movies("v*.mkv", None).conditions["file"].tolist() == ["v2.mkv", "v10.mkv"]
