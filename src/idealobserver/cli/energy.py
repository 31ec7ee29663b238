"""``idealobserver energy``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import idealobserver as ido
from idealobserver.cli.options import SEVERAL, Jobs, Numbers, Out, Seed, given, refuse, run
from idealobserver.core.errors import InputError

Whole = Annotated[list[int] | None, SEVERAL]
Files = Annotated[list[Path], Parameter(help="A folder that we made, a .npy array, or one video a movie.")]
Intervals = Annotated[int | None, Parameter(help="With 2, successive movies are a trial's two intervals.")]
Responses = Annotated[
    Path | None, Parameter(help="A table to join, whose column trial counts trials from 1.")
]

energy = App(
    name="energy", help="Motion energy: filtered noise, frequency bands, local filters and velocity."
)


@Parameter(name="*", group="Units")
@dataclass(kw_only=True)
class Units:
    """Pixels and frames, or degrees and seconds.

    Parameters
    ----------
    pixels_per_degree
        With it, sizes, velocities and frequencies are in degrees and seconds. Otherwise in pixels and frames.
    frame_rate
        Frames a second. Videos and folders have their own, and new stimuli 60.
    frequency
        The middle spatial frequency; by default an eighth of a cycle a pixel.
    """

    pixels_per_degree: float | None = None
    frame_rate: float | None = None
    frequency: float | None = None

    def screen(self, movies: list[Path] | None = None) -> "ido.energy.Screen":
        """One that converts nothing, unless degrees are meant."""
        if self.pixels_per_degree is None:
            return ido.energy.Screen(1, 1)
        rate = ido.energy.frame_rate(movies) if movies and self.frame_rate is None else self.rate
        return ido.energy.Screen(self.pixels_per_degree, rate)

    @property
    def rate(self) -> float:
        """The frame rate of new stimuli."""
        return 60.0 if self.frame_rate is None else self.frame_rate

    def cycles(self) -> dict[str, Any]:
        """The frequency in cycles a pixel, as an option."""
        return {} if self.frequency is None else {"frequency": self.screen().frequency(self.frequency)}


@energy.command
def make(
    *,
    stimulus: Annotated[list[Literal["component", "planar"]] | None, SEVERAL] = None,
    energy: Numbers = None,
    velocity: Numbers = None,
    azimuth: Numbers = None,
    size: Numbers = None,
    duration: float | None = None,
    units: Units | None = None,
    n_trials: int = 10,
    contrast: float = 0.2,
    video: bool = False,
    out: Out = Path("energy_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Write two-interval trials of filtered noise in white noise, with their band energies and a preview.

    Parameters
    ----------
    stimulus
        The signal's filter; by default component. Several are summed.
    energy
        The signal's expected energy; by default 100. With several, each trial takes one.
    velocity
        X and Y, with y downwards; by default one pixel a frame rightwards. Several pairs are summed.
    azimuth
        A component's angle from the motion in its plane, in degrees. Two make a plaid.
    size
        The height, and the width if it differs; by default 32 pixels.
    duration
        In frames, or with --pixels-per-degree in seconds; by default 32 frames.
    n_trials
        The number of trials.
    contrast
        The white noise's RMS contrast on the display.
    video
        Also write each interval as a lossless video.
    """
    kinds, scale = stimulus or ["component"], units or Units()
    if "component" not in kinds:
        refuse(given(azimuth=azimuth), "planar noise")
    if len(velocity or []) % 2 or len(size or []) > 2:
        raise InputError("`--velocity` takes pairs of X and Y, and `--size` a height and a width.")

    if scale.pixels_per_degree is None and duration is not None and (duration < 4 or duration % 1):
        raise InputError(
            f"`--duration` is {duration:g} frames. Give 4 or more, or for seconds add `--pixels-per-degree`."
        )

    def analysis() -> ido.Result:
        screen, filters = scale.screen(), []
        for moving in (
            [screen.velocity(pair) for pair in zip(*[iter(velocity)] * 2, strict=True)]
            if velocity
            else [(1, 0)]
        ):
            filters += [ido.energy.planar(moving, **scale.cycles())] * kinds.count("planar")
            for angle in (azimuth or [0.0]) * kinds.count("component"):
                filters.append(ido.energy.component(moving, azimuth_deg=angle, **scale.cycles()))
        shape = screen.shape(
            32 / screen.frame_rate if duration is None else duration,
            *(size or [32 / screen.pixels_per_degree]),
        )
        task = ido.energy.FilteredNoise(sum(filters[1:], filters[0]), energy or 100.0, shape=shape)
        return ido.energy.make(
            task, n_trials=n_trials, contrast=contrast, frame_rate=scale.rate, video=video, seed=seed
        )

    run(analysis, out, None, stimuli=True)


@energy.command
def bands(
    movies: Files,
    /,
    *,
    velocity: Numbers = None,
    units: Units | None = None,
    partition: Path | None = None,
    n_intervals: Intervals = None,
    responses: Responses = None,
    out: Out = Path("energy_bands_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Turn stored movies into a table of band energies that credit reads.

    Parameters
    ----------
    velocity
        X and Y, with y downwards, about which the 13 bands lie. A folder from energy make has its own.
    partition
        A .npy array of your own bands: one label for each bin of the movie's Fourier transform.
    """
    scale = units or Units()

    def analysis() -> ido.Result:
        return ido.energy.band_table(
            movies,
            velocity=velocity and scale.screen(movies).velocity(velocity),
            partition=None if partition is None else ido.energy.Partition.read(partition),
            n_intervals=n_intervals,
            responses=responses,
            jobs=jobs,
            **scale.cycles(),
        )

    run(analysis, out, None)


@energy.command
def features(
    movies: Files,
    /,
    *,
    fps: float | None = None,
    spatial_frequencies: Numbers = None,
    temporal_frequencies: Numbers = None,
    directions: Numbers = None,
    spacing: float | None = None,
    n_taps: int | None = None,
    edges: bool | None = None,
    opponent: float | None = None,
    frames_per_bin: int | None = None,
    n_intervals: Intervals = None,
    responses: Responses = None,
    out: Out = Path("energy_features_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Measure local motion energy in any video, by default with pymoten's pyramid.

    Parameters
    ----------
    fps
        Frames a second. Videos and folders have their own.
    spatial_frequencies
        Cycles a picture height; by default 0 2 4 8 16.
    temporal_frequencies
        Cycles a second; by default 0 2 4.
    directions
        Degrees anticlockwise from rightwards; by default every 45, from 180.
    spacing
        The distance between filters, in their standard deviations; by default 3.5.
    n_taps
        The frames that a filter spans; by default two thirds of a second.
    edges
        Add filters that lie partly outside the picture.
    opponent
        Write a table of the energy in this direction less its opposite, over time, for credit. The filters
        are then brief and close by default, and suit the step of any dots.
    frames_per_bin
        The frames that each column of that table averages; by default those that a filter spans.
    """
    pyramid = given(
        spatial_frequencies=spatial_frequencies,
        temporal_frequencies=temporal_frequencies,
        directions=directions,
        spacing=spacing,
        n_taps=n_taps,
        edges=edges,
    )

    def analysis() -> ido.Result:
        return ido.energy.feature_table(
            movies,
            fps=fps,
            opponent_deg=opponent,
            frames_per_bin=frames_per_bin,
            n_intervals=n_intervals,
            responses=responses,
            jobs=jobs,
            **pyramid,
        )

    run(analysis, out, None)


@energy.command
def velocity(
    movies: Files,
    /,
    *,
    window: Whole = None,
    step: Whole = None,
    pooling: Numbers = None,
    max_speed: float = 2.0,
    units: Units | None = None,
    out: Out = Path("energy_velocity_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Find the velocity whose plane in frequency space holds most energy, for whole movies or in windows.

    Parameters
    ----------
    window
        Frames, rows and columns of local windows.
    step
        The distance between them; by default half a window.
    pooling
        Your own weights for the bands 1 to 6 of each plane.
    max_speed
        How far to search along x and along y, in pixels a frame.
    """
    scale = units or Units()

    def analysis() -> ido.Result:
        screen = None if scale.pixels_per_degree is None else scale.screen(movies)
        return ido.energy.velocity_table(
            movies,
            window=window,
            step=step,
            pooling=pooling,
            max_speed=max_speed,
            screen=screen,
            jobs=jobs,
            **scale.cycles(),
        )

    run(analysis, out, None)
