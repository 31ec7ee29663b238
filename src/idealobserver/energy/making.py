"""Filtered-noise stimuli as files for an experiment."""

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.energy.measuring import band_columns
from idealobserver.energy.stimulus import FilteredNoise
from idealobserver.io.media.video import animation, lossless_video

_MOST_CLIPPED = 0.001
_MOST_VIDEOS = 20_000


def make(
    task: FilteredNoise,
    *,
    n_trials: int = 10,
    contrast: float = 0.2,
    frame_rate: float = 60.0,
    video: bool = False,
    seed: int = 0,
) -> Result:
    """Draw trials as movies, with the table of their band energies.

    Parameters
    ----------
    task : FilteredNoise
    n_trials : int
    contrast : float
        The white noise's RMS contrast. A pixel's grey level is 127.5 (1 + contrast × its value). Clipping at
        the display's range is reported, and refused above 0.1% of the pixels.
    frame_rate : float
    video : bool
        Also write each interval as a lossless 8-bit video. This needs the extra ``video``.
    seed : int
        The trials are those of ``task.sample_movies`` with this seed.

    Returns
    -------
    Result
        With the table ``bands``, the array ``movies`` (trial, interval, frame, row, column) in units of the
        white noise, and the files ``preview.gif`` and any videos.

    Examples
    --------
    >>> from idealobserver.energy import planar
    >>> make(FilteredNoise(planar()), n_trials=3).arrays["movies"].shape
    (3, 2, 32, 32, 32)
    """
    if not (0 < contrast <= 1 and 0 < frame_rate <= 10_000):
        raise InputError(
            "`contrast` must be a proportion above 0, and `frame_rate` a positive number up to 10,000."
        )
    if video and 2 * n_trials > _MOST_VIDEOS:
        raise InputError(
            f"At most {_MOST_VIDEOS:,} videos are written at once. Make one block of trials at a time."
        )
    trials = task.sample_movies(n_trials, seed=seed)
    assert trials.movies is not None and trials.versus is not None and trials.state is not None
    clipped = np.array([np.count_nonzero(np.abs(pair) > 1 / contrast) for pair in trials.movies])
    share = clipped.sum() / trials.movies.size
    warnings: list[IdealObserverWarning] = []
    if share > _MOST_CLIPPED:
        safe = 0.2 / np.sqrt(1 + task.levels.max() / np.prod(task.shape))
        raise InputError(
            f"At this contrast {share:.2%} of the pixels would be clipped. Lower it to about {safe:.2g}."
        )
    if share > 1e-5:
        warnings.append(
            IdealObserverWarning(f"{share:.4%} of the pixels are clipped on the display. Lower `contrast`.")
        )
    if (outside := task.shares[0]) > 0.001:
        warnings.append(IdealObserverWarning(f"{outside:.1%} of the signal's energy lies outside the bands."))

    def grey(movies: Floats) -> NDArray[np.uint8]:
        levels: NDArray[np.uint8] = np.clip(np.rint(127.5 * (1 + contrast * movies)), 0, 255).astype(np.uint8)
        return levels

    strongest = int(trials.table["energy"].argmax())
    alone = task.at(float(np.prod(task.shape))).signal_movies(1, seed=seed)[0]
    shown = grey(np.concatenate([*trials.movies[strongest, :, :240], alone[:240]], axis=-1))
    zoom = max(480 // shown.shape[-1], 1)
    files = {"preview.gif": animation(shown.repeat(zoom, axis=1).repeat(zoom, axis=2)[None], frame_rate)[0]}
    for trial, interval in np.ndindex(n_trials if video else 0, 2):
        files[f"trial_{trial + 1:05}_{interval}.mkv"] = lossless_video(
            grey(trials.movies[trial, interval]), frame_rate
        )
    table = trials.table.assign(
        state=trials.state,
        n_clipped=clipped,
        **band_columns(trials.names, np.stack([trials.versus, trials.features], axis=1)),
    )
    description = (
        f"The signal was {task.signal}, at an expected energy of "
        f"{listing((f'{level:g}' for level in task.levels), quote='')}, in white noise of unit "
        f"variance. Movies had {task.shape[0]} frames of {task.shape[1]} × {task.shape[2]} pixels."
    )
    summary = [
        f"Made {counted(n_trials, 'two-interval trial')}.",
        description,
        f"At an RMS contrast of {contrast:g}, the display clips {counted(int(clipped.sum()), 'pixel')}.",
        f"The preview shows both intervals of trial {strongest + 1}, and then the signal alone, much "
        "stronger.",
    ]
    settings = {
        "description": description,
        "velocity": task.signal.velocity,
        "frequency": task.signal.frequency,
        "standard_bands": task.partition.names[0] == "band_1",
        "shares": dict(zip(task.partition.names, task.shares[1:].round(12), strict=True)),
        "contrast": contrast,
        "frame_rate": frame_rate,
    }
    return Result(
        "energy",
        "\n".join(summary),
        {"bands": table},
        {"movies": trials.movies},
        files,
        Findings({}, warnings).warn(),
        settings,
        seed,
    )
