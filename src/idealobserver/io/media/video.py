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
from idealobserver.core.options import option
from idealobserver.io.extras import optional
from idealobserver.io.media.arrays import map_array
from idealobserver.io.media.pictures import frame_grey

VideoSource: TypeAlias = "Video | str | PathLike[str] | ArrayLike | Iterable[NDArray[Any]]"
# The frames that are held in memory at a time.
_MOST_AT_ONCE = 128
# Times in a file are rounded, so a frame's time and the stated length may be off by this many frames.
_MOST_PERIODS_OFF = 1.5
_MOST_FRAMES_OFF = 2
# A last axis of four is colours and opacity only in a picture with more columns than this.
_NARROW = 16

# A preview shows this many frames of an interval. Browsers show a GIF at no more than 50 frames per second,
# and a movie of only a few frames needs longer to be seen.
_MOST_SHOWN = 240
_SHORTEST_SECONDS = 0.02
_FEW_FRAMES = 4
_SLOW_SECONDS = 0.25
_BLANK_MILLISECONDS = 500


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
            self.n_frames = len(whole) if whole.ndim else 0
            self._parts = iter([whole])
        self._first = next(self._parts, np.empty(0))
        if self._first.ndim != 3 or not self._first.size or self._first.dtype.kind not in "biuf":
            raise InputError(
                f"The video has shape {self._first.shape}. Give numbers by frame, row and column, in grey."
            )
        check_grey(self._first.shape)
        self.size = (self._first.shape[1], self._first.shape[2])
        fits_single = np.result_type(self._first.dtype, np.float32) == np.float32
        self.float_type = np.float32 if fits_single else np.float64

    def rate(self, fps: float | None) -> float:
        """The given frame rate, or else the file's own."""
        if fps is not None:
            return fps
        if self._fps is None:
            raise InputError(f"These frames have no rate of their own. Give one with {option('fps')}.")
        return self._fps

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
        av = optional("av", "Video files")
        try:
            # An open file, and no other protocol, keeps FFmpeg from following addresses in a playlist.
            with (
                path.open("rb") as stream,
                av.open(stream, options={"protocol_whitelist": "none"}) as container,
            ):
                if not container.streams.video:
                    raise InputError(f"`{path.name}` holds no video. Name a file that does.")
                rate = container.streams.video[0].guessed_rate or container.streams.video[0].average_rate
                self._fps = None if rate is None else float(rate)
                self.n_expected = int((container.duration or 0) / av.time_base * (self._fps or 0))
                frames = _upright_frames(container, float(rate or 1), path.name)
                while batch := list(islice(frames, _MOST_AT_ONCE)):
                    yield np.array(batch)
        except InputError:
            raise
        except (av.FFmpegError, OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"Could not read `{path}` as a video: {reason}. Check the path and the file."
            ) from error


def check_grey(shape: tuple[int, ...]) -> None:
    """Refuse frames whose last axis is of colours."""
    if shape[-1] == 3 or (shape[-1] == 4 and shape[-2] > _NARROW):
        raise InputError(f"The movie has shape {shape}, as if in colour. Turn it to grey first.")


def _upright_frames(container: Any, rate: float, name: str) -> Iterator[NDArray[Any]]:
    """Frames as a player shows them. They must be evenly spaced, and as many as the file says."""
    video = container.streams.video[0]
    is_avi = container.format.name == "avi"  # which holds no times of presentation, but counts its frames
    start = None
    count = 0
    for count, frame in enumerate(container.decode(video), 1):
        if start is None:
            start = frame.time
        if frame.time is not None and not is_avi:
            elapsed = frame.time - start
            if abs(elapsed * rate - count + 1) > _MOST_PERIODS_OFF:
                raise InputError(
                    f"The frames of `{name}` are not evenly spaced: frame {count:,} comes at "
                    f"{elapsed:.2f} s, at {rate:g} per second. If it is whole, resample it, as "
                    f"`ffmpeg -i IN -r {rate:g} -c:v ffv1 OUT.mkv` does."
                )
        yield frame_grey(frame)

    seconds = _seconds(video.metadata.get("DURATION", "0")) - (start or 0)
    stated = video.frames if is_avi else round(seconds * rate)
    if stated > count + _MOST_FRAMES_OFF:
        raise InputError(
            f"`{name}` is cut short: it holds {count:,} of its {stated:,} frames. Copy or export it again."
        )


def _seconds(clock: str) -> float:
    """A duration that is written as hours:minutes:seconds."""
    return float(sum(float(part) * 60**power for power, part in enumerate(reversed(clock.split(":")))))


def lossless_video(frames: NDArray[np.uint8], frame_rate: float) -> bytes:
    """A Matroska file of FFV1. Ordinary codecs would change noise by many grey levels."""
    av = optional("av", "Video files")
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="matroska", options={"fflags": "+bitexact"}) as container:
        # 1001 is the denominator of broadcast rates, such as 29.97.
        stream = container.add_stream("ffv1", rate=Fraction(frame_rate).limit_denominator(1001))
        codec = stream.codec_context
        codec.height, codec.width = frames.shape[1:]
        codec.pix_fmt = "gray"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    return buffer.getvalue()


def animation(intervals: NDArray[np.uint8], frame_rate: float) -> tuple[bytes, float]:
    """A looping GIF of one trial's first frames, with a blank after each interval; and a frame's seconds."""
    from PIL import Image

    seconds = max(round(1 / frame_rate, 2), _SHORTEST_SECONDS)  # a GIF counts in hundredths
    if intervals.shape[1] <= _FEW_FRAMES:
        seconds = _SLOW_SECONDS
    frames = []
    milliseconds = []
    for movie in intervals[:, :_MOST_SHOWN]:
        frames += [*movie, np.zeros_like(movie[0])]
        milliseconds += [1000 * seconds] * len(movie) + [_BLANK_MILLISECONDS]
    first, *others = map(Image.fromarray, frames)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=others, duration=milliseconds, loop=0)
    return buffer.getvalue(), seconds


def _array(source: Any) -> NDArray[Any]:
    try:
        return np.asarray(source)
    except ValueError as error:
        raise InputError("The video's frames differ in size. Give them one size.") from error
