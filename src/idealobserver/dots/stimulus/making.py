"""Random-dot stimuli as files for an experiment."""

import math

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError, check_count
from idealobserver.core.result import Result
from idealobserver.core.wording import counted
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.rendering import frame_shape, render
from idealobserver.dots.stimulus.sampling import sample
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.io.media.video import animation

MOST_ROWS = 20_000_000  # positions.csv is held in memory, as text, until the result is saved
_PIXELS_BY_DEFAULT = 2**28  # 256 MB
_PREVIEW_PIXELS_ACROSS = 360
_MOST_PREVIEW_FRAMES = 240  # four seconds at the default frame rate


def make(
    dots: Display,
    *,
    n_trials: int = 10,
    pixels_per_degree: float = 20.0,
    n_rendered: int | None = None,
    seed: int = 0,
) -> Result:
    """Generate random-dot trials, with all that is needed to show them and to analyse them later.

    Parameters
    ----------
    dots : RandomDots
        The stimulus.
    n_trials : int
        The number of trials.
    pixels_per_degree : float
        The resolution of the frames: your screen's pixels per degree of visual angle.
    n_rendered : int, optional
        How many trials to draw as frames. By default all, or as many as fit in 256 MB.
    seed : int
        The trials are those of ``dots.sample`` with this seed.

    Returns
    -------
    Result
        With the table ``trials``; the arrays ``positions``, ``moves`` and any ``frame_coherence``, as in
        `DotTrials`, and ``frames``; and the files ``positions.csv`` and ``preview.gif``.

    See Also
    --------
    read_dots : Read the saved folder back, with a person's responses.
    render : Draw frames from any positions.

    Examples
    --------
    The frames' axes are trial, interval, frame, row and column:

    >>> from idealobserver.dots import RandomDots
    >>> make(RandomDots(20, task="direction"), n_trials=3).arrays["frames"].shape
    (3, 1, 2, 200, 200)
    """
    check_count("n_trials", n_trials, least=1)
    n_images = dots.n_frames * dots.n_intervals
    n_rows = n_trials * n_images * dots.n_dots
    if n_rows > MOST_ROWS:
        raise InputError(
            f"positions.csv would have {n_rows:,} rows, and at most {MOST_ROWS:,} are written. Make "
            "one block of trials at a time, each with its own seed."
        )
    size = (dots.field.width, dots.field.height)
    pixels = math.prod(frame_shape(size, pixels_per_degree))
    if n_rendered is None:
        n_rendered = min(n_trials, _PIXELS_BY_DEFAULT // (n_images * pixels))
    check_count("n_rendered", n_rendered, most=n_trials)
    trials = sample(dots, n_trials, seed=seed)
    frames = render(
        trials.positions[:n_rendered], size=size, pixels_per_degree=pixels_per_degree, dot_size=dots.dot_size
    )
    shown = _most_coherent(trials, dots)
    preview_frames = render(
        trials.positions[shown, :, :_MOST_PREVIEW_FRAMES],
        size=size,
        pixels_per_degree=_PREVIEW_PIXELS_ACROSS / max(size),
        dot_size=dots.dot_size,
    )
    preview, seconds = animation(preview_frames, dots.frame_rate)

    duration = dots.n_frames / dots.frame_rate
    if n_rendered == 0:
        drawn = "None"
    elif n_rendered == n_trials:
        drawn = "All"
    else:
        drawn = f"The first {n_rendered:,}"
    summary = [
        f"Made {counted(n_trials, 'trial')} of {counted(dots.n_dots, 'dot')}.",
        dots.describe(),
        f"At {dots.frame_rate:g} frames per second, an interval lasts {duration:.3g} s.",
        f"{drawn} are in frames.npy, at {pixels_per_degree:g} pixels per degree. The preview shows trial "
        f"{shown + 1}, at {seconds:g} s per frame.",
    ]
    assert trials.moves is not None
    arrays = {"positions": trials.positions, "moves": trials.moves, "frames": frames}
    if trials.frame_coherence is not None:
        arrays["frame_coherence"] = trials.frame_coherence
    return Result(
        "dots",
        "\n".join(summary),
        {"trials": trials.table.assign(state=trials.state)},
        arrays,
        {"positions.csv": _position_rows(trials), "preview.gif": preview},
        settings={"stimulus": dots.settings, "pixels_per_degree": pixels_per_degree, "previewed": shown + 1},
        seed=seed,
    )


def _most_coherent(trials: DotTrials, dots: Display) -> int:
    """The index of the trial whose motion is easiest to see."""
    coherence = trials.table["coherence"].to_numpy()
    if dots.task == "yes-no":
        coherence = coherence * trials.state
    return int(np.argmax(coherence))


def _position_rows(trials: DotTrials) -> bytes:
    """One row per dot and frame. Everything is numbered from 1, but intervals from 0 like their states."""
    trial, interval, frame, dot = np.indices(trials.positions.shape[:4], dtype=np.int32).reshape(4, -1)
    x, y = trials.positions.reshape(-1, 2).T
    columns = {
        "trial": trial + 1,
        "interval": interval,
        "frame": frame + 1,
        "dot": dot + 1,
        "x_deg": x,
        "y_deg": y,
        "signal": trials.signal.ravel().astype(np.int8),
    }
    if trials.frame_coherence is not None:
        columns["frame_coherence"] = trials.frame_coherence.astype(np.float32)[trial, interval, frame]
    return pd.DataFrame(columns).to_csv(index=False).encode()
