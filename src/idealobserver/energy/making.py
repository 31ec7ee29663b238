"""Filtered-noise stimuli as files for an experiment."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.energy.stimulus import FilteredNoise
from idealobserver.io.credit_columns import interval_columns
from idealobserver.io.media.video import animation, lossless_video

# Clipping changes the spectrum that is shown. These shares of the pixels draw a warning, and a refusal.
_NOTABLY_CLIPPED = 1e-5
_MOST_CLIPPED = 0.001
# At this RMS contrast the display's range is five standard deviations each way.
_SAFE_CONTRAST = 0.2
# A greater share of the signal's energy outside the bands draws a warning: `credit` would not see it.
_MOST_OUTSIDE = 0.001
_MOST_VIDEOS = 20_000  # they are held in memory until the result is saved
_HIGHEST_FRAME_RATE = 10_000  # frames per second, and beyond any display
_MID_GREY = 127.5  # halfway from 0 to 255
_PREVIEW_FRAMES = 240  # four seconds at the default frame rate
_PREVIEW_WIDTH = 480  # in pixels; a narrower preview is enlarged by a whole factor


def make(
    task: FilteredNoise,
    *,
    n_trials: int = 10,
    contrast: float = 0.2,
    frame_rate: float = 60.0,
    video: bool = False,
    seed: int = 0,
) -> Result:
    """Generate movies of filtered noise to show, with the table of their energy in each frequency band.

    Parameters
    ----------
    task : FilteredNoise
        The stimulus.
    n_trials : int
        The number of trials, each of two movies.
    contrast : float
        The white noise's RMS contrast. A pixel's grey level is 127.5 (1 + contrast × its value). Clipping at
        the display's range is reported, and refused above 0.1% of the pixels.
    frame_rate : float
        Frames per second.
    video : bool
        Also write each interval as a lossless 8-bit video. This needs the extra ``video``.
    seed : int
        The trials are those of ``task.sample_movies`` with this seed.

    Returns
    -------
    Result
        With the table ``bands``, the array ``movies`` (trial, interval, frame, row, column) in units of the
        white noise, and the files ``preview.gif`` and any videos.

    See Also
    --------
    band_table : Join the saved movies' energies to a person's responses.

    Examples
    --------
    >>> from idealobserver.energy import planar
    >>> make(FilteredNoise(planar()), n_trials=3).arrays["movies"].shape
    (3, 2, 32, 32, 32)
    """
    if not (0 < contrast <= 1 and 0 < frame_rate <= _HIGHEST_FRAME_RATE):
        raise InputError(
            f"{option('contrast')} must be a proportion above 0, and {option('frame_rate')} a positive "
            f"number up to {_HIGHEST_FRAME_RATE:,}."
        )
    if video and 2 * n_trials > _MOST_VIDEOS:
        raise InputError(
            f"At most {_MOST_VIDEOS:,} videos are written at once. Make one block of trials at a time."
        )
    trials = task.sample_movies(n_trials, seed=seed)
    assert trials.movies is not None and trials.versus is not None and trials.state is not None
    movies = trials.movies
    n_clipped = np.array([np.count_nonzero(np.abs(pair) > 1 / contrast) for pair in movies])
    warnings = _check_stimuli(task, share_clipped=n_clipped.sum() / movies.size)

    strongest = int(trials.table["energy"].argmax())
    files = {"preview.gif": _preview(task, movies[strongest], contrast, frame_rate, seed)}
    if video:
        for trial, interval in np.ndindex(n_trials, 2):
            frames = _grey_levels(movies[trial, interval], contrast)
            files[f"trial_{trial + 1:05}_{interval}.mkv"] = lossless_video(frames, frame_rate)

    energies = interval_columns(trials.names, np.stack([trials.versus, trials.features], axis=1))
    table = trials.table.assign(state=trials.state, n_clipped=n_clipped, **energies)
    description = _description(task)
    summary = [
        f"Made {counted(n_trials, 'two-interval trial')}.",
        description,
        f"At an RMS contrast of {contrast:g}, the display clips {counted(int(n_clipped.sum()), 'pixel')}.",
        f"The preview shows both intervals of trial {strongest + 1}, and then the signal alone, much "
        "stronger.",
    ]
    settings = {
        "description": description,
        "velocity": task.signal.velocity,
        "frequency": task.signal.frequency,
        "standard_bands": task.has_standard_bands,
        "shares": dict(zip(task.partition.names, task.shares[1:].round(12), strict=True)),
        "contrast": contrast,
        "frame_rate": frame_rate,
    }
    return Result(
        "energy",
        "\n".join(summary),
        tables={"bands": table},
        arrays={"movies": movies},
        files=files,
        warnings=Findings({}, warnings).warn(),
        settings=settings,
        seed=seed,
    )


def _check_stimuli(task: FilteredNoise, share_clipped: float) -> list[IdealObserverWarning]:
    """Refuse heavy clipping. Warn of light clipping, and of signal that no band holds."""
    if share_clipped > _MOST_CLIPPED:
        pixel_sd = np.sqrt(1 + task.levels.max() / prod(task.shape))
        raise InputError(
            f"{share_clipped:.2%} of the pixels would be clipped. Lower {option('contrast')} to about "
            f"{_SAFE_CONTRAST / pixel_sd:.2g}."
        )
    texts = []
    if share_clipped > _NOTABLY_CLIPPED:
        texts.append(
            f"{share_clipped:.4%} of the pixels are clipped on the display. Lower {option('contrast')}."
        )
    share_outside = task.shares[0]
    if share_outside > _MOST_OUTSIDE:
        texts.append(f"{share_outside:.1%} of the signal's energy lies outside the bands.")
    return [IdealObserverWarning(text) for text in texts]


def _grey_levels(movie: Floats, contrast: float) -> NDArray[np.uint8]:
    levels: NDArray[np.uint8] = np.clip(np.rint(_MID_GREY * (1 + contrast * movie)), 0, 255).astype(np.uint8)
    return levels


def _preview(task: FilteredNoise, intervals: Floats, contrast: float, frame_rate: float, seed: int) -> bytes:
    """A GIF of one trial's two intervals, beside the signal alone."""
    # With one unit of energy per pixel, the signal has the white noise's contrast.
    signal = task.at(float(prod(task.shape))).signal_movies(1, seed=seed)[0]
    side_by_side = np.concatenate([movie[:_PREVIEW_FRAMES] for movie in (*intervals, signal)], axis=-1)
    frames = _grey_levels(side_by_side, contrast)
    zoom = max(_PREVIEW_WIDTH // frames.shape[-1], 1)
    enlarged = frames.repeat(zoom, axis=1).repeat(zoom, axis=2)
    return animation(enlarged[None], frame_rate)[0]


def _description(task: FilteredNoise) -> str:
    levels = listing((f"{level:g}" for level in task.levels), quote="")
    n_frames, n_rows, n_columns = task.shape
    return (
        f"The signal was {task.signal}, at an expected energy of {levels}, in white noise of unit "
        f"variance. Movies had {n_frames} frames of {n_rows} × {n_columns} pixels."
    )
