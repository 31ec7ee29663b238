"""Grey video, read a few frames at a time; and lossless videos and previews as bytes."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError
from idealobserver.io.media.arrays import map_array

VideoSource: TypeAlias = "Video | str | PathLike[str] | ArrayLike | Iterable[NDArray[Any]]"
_MOST_SHOWN = 240
_MOST_AT_ONCE = 128


class Video:
    """Frames from an array, a .npy file, a video file, or arrays that follow one another.

    Attributes
    ----------
    size : (n_rows, n_columns)
    n_frames : int or None
        None where it is known only once all has been read.
    n_expected : int
        About as many as a video file says that it has.
    float_type
        The least that holds the values: float32 for video files, whose grey levels run from 0 to 255.
    """

    def __init__(self, source: VideoSource) -> None:
        self.n_frames: int | None = None
        self.n_expected = 0
        self._fps: float | None = None
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            self._parts = self._mapped(path) if path.suffix.lower() == ".npy" else self._decoded(path)
        elif isinstance(source, Iterator):
            self._parts = map(np.asarray, source)
        else:
            whole = _array(source)
            self.n_frames, self._parts = len(whole) if whole.ndim else 0, iter([whole])
        self._first = next(self._parts, np.empty(0))
        if self._first.ndim != 3 or not self._first.size or self._first.dtype.kind not in "biuf":
            raise InputError(
                f"The video has shape {self._first.shape}. Give numbers by frame, row and column, in grey."
            )
        check_grey(self._first.shape)
        self.size = (self._first.shape[1], self._first.shape[2])
        self.float_type = (
            np.float32 if np.result_type(self._first.dtype, np.float32) == np.float32 else np.float64
        )

    def rate(self, fps: float | None) -> float:
        """The given frame rate, or else the file's own."""
        if (rate := self._fps if fps is None else fps) is None:
            raise InputError(
                "These frames have no rate of their own. Give one (`--fps`, or `--frame-rate` with degrees)."
            )
        return rate

    def chunks(self, most: int) -> Iterator[Floats]:
        """The frames as floats, at most this many at a time. A video can be read once."""
        for part in chain([self._first], self._parts):
            if part.shape[1:] != self.size:
                raise InputError(
                    f"The video's frames change from {self.size} to {part.shape[1:]}. Give them one size."
                )
            for rows in blocks(len(part), min(most, _MOST_AT_ONCE)):
                yield part[rows].astype(self.float_type, copy=False)

    def _mapped(self, path: Path) -> Iterator[NDArray[Any]]:
        """Each part is mapped anew, so that the pages that have been read are let go."""
        shape = map_array(path).shape
        self.n_frames = shape[0] if shape else 0
        for rows in blocks(self.n_frames, _MOST_AT_ONCE if len(shape) == 3 else self.n_frames):
            yield map_array(path)[rows]

    def _decoded(self, path: Path) -> Iterator[NDArray[Any]]:
        av = _av()
        try:
            # An open file, and no other protocol, keeps FFmpeg from following addresses in a playlist.
            with (
                path.open("rb") as stream,
                av.open(stream, options={"protocol_whitelist": "none"}) as container,
            ):
                if not container.streams.video:
                    raise InputError(f"`{path.name}` holds no video. Name a file that does.")
                rate = container.streams.video[0].guessed_rate or container.streams.video[0].average_rate
                self._fps = rate and float(rate)
                self.n_expected = int((container.duration or 0) / av.time_base * (self._fps or 0))
                frames = _upright_frames(container, float(rate or 1), path.name)
                while batch := list(islice(frames, _MOST_AT_ONCE)):
                    yield np.array(batch)
        except (av.FFmpegError, OSError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Could not read `{path}` as a video: {reason}. Check the path and the file."
            ) from error


def check_grey(shape: tuple[int, ...]) -> None:
    """Refuse frames whose last axis is of colours."""
    if shape[-1] == 3 or (shape[-1] == 4 and shape[-2] > 16):
        raise InputError(f"The movie has shape {shape}, as if in colour. Turn it to grey first.")


def _upright_frames(container: Any, rate: float, name: str) -> Iterator[NDArray[Any]]:
    """Frames as a player shows them. They must be evenly spaced, and as many as the file says."""
    video, start, count = container.streams.video[0], None, 0
    for count, frame in enumerate(container.decode(video), 1):
        start = frame.time if start is None else start
        # AVI holds no times of presentation.
        if (
            frame.time is not None
            and container.format.name != "avi"
            and abs((frame.time - start) * rate - count + 1) > 1.5
        ):
            raise InputError(
                f"The frames of `{name}` are not evenly spaced: frame {count:,} comes at "
                f"{frame.time - start:.2f} s, at {rate:g} a second. If it is whole, resample it, as "
                f"`ffmpeg -i IN -r {rate:g} -c:v ffv1 OUT.mkv` does."
            )
        yield np.rot90(frame.to_ndarray(format="gray"), round(frame.rotation / 90))
    clock = video.metadata.get("DURATION", "0").split(":")[::-1]
    seconds = sum(float(part) * 60**place for place, part in enumerate(clock)) - (start or 0)
    if (stated := video.frames if container.format.name == "avi" else round(seconds * rate)) > count + 2:
        raise InputError(
            f"`{name}` is cut short: it holds {count:,} of its {stated:,} frames. Copy or export it again."
        )


def lossless_video(frames: NDArray[np.uint8], frame_rate: float) -> bytes:
    """A Matroska file of FFV1. Ordinary codecs would change noise by many grey levels."""
    av = _av()
    with av.open(
        buffer := io.BytesIO(), "w", format="matroska", options={"fflags": "+bitexact"}
    ) as container:
        stream = container.add_stream("ffv1", rate=Fraction(frame_rate).limit_denominator(1001))
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *frames.shape[1:], "gray"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    return buffer.getvalue()


def animation(intervals: NDArray[np.uint8], frame_rate: float) -> tuple[bytes, float]:
    """A looping GIF of one trial's first frames, with a blank after each interval, and its seconds a frame.

    Browsers show a GIF at no more than 50 frames a second, and two or three frames need longer to be seen.
    """
    from PIL import Image

    seconds = 0.25 if intervals.shape[1] < 5 else max(round(1 / frame_rate, 2), 0.02)
    frames = [frame for movie in intervals for frame in [*movie[:_MOST_SHOWN], np.zeros_like(movie[0])]]
    times = ([1000 * seconds] * min(intervals.shape[1], _MOST_SHOWN) + [500]) * len(intervals)
    first, *others = map(Image.fromarray, frames)
    first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=others, duration=times, loop=0)
    return buffer.getvalue(), seconds


def _array(source: Any) -> NDArray[Any]:
    try:
        return np.asarray(source)
    except ValueError as error:
        raise InputError("The video's frames differ in size. Give them one size.") from error


def _av() -> Any:
    try:
        import av
    except ImportError as error:
        raise InputError("Video files need PyAV. Install it with `pip install av`.") from error
    return av
