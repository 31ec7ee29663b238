"""``idealobserver energy``, and its verbs that measure stored movies."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import idealobserver as ido
from idealobserver.cli.keywords import keywords
from idealobserver.cli.motion.energy_make import make
from idealobserver.cli.motion.energy_units import Units
from idealobserver.cli.options import Numbers, Out, RunOptions, TableOptions, WholeNumbers, option_set
from idealobserver.cli.running import run

Movies = Annotated[
    list[Path],
    Parameter(help="A folder from energy make or dots make, a .npy array, or one video per movie."),
]

energy = App(
    name="energy", help="Motion energy: filtered noise, frequency bands, local filters and velocity."
)
energy.command(make)


@option_set
class TrialOptions(TableOptions, RunOptions):
    """How movies make up trials.

    Parameters
    ----------
    n_intervals
        With 2, successive movies are a trial's two intervals.
    responses
        A table of responses to join to the energies. Its column trial counts trials from 1.
    """

    n_intervals: int | None = None
    responses: Path | None = None


@option_set
class BandOptions(TrialOptions):
    """The keywords of `ido.energy.band_table`.

    Parameters
    ----------
    velocity
        The velocity about which the 13 bands lie, as X Y with y downwards. A folder from energy make has its
        own.
    partition
        A .npy array of your own bands: one label for each bin of the movie's Fourier transform.
    """

    velocity: Numbers = None
    partition: Path | None = None
    out: Out = Path("energy_bands_result")


@energy.command
def bands(movies: Movies, /, *, units: Units = Units(), options: BandOptions = BandOptions()) -> None:
    """Turn stored movies into a table of band energies that credit reads."""

    def analysis() -> ido.Result:
        measuring = keywords(options, without=["seed"])
        if options.velocity:
            measuring["velocity"] = units.screen(movies).velocity(options.velocity)
        if options.partition is not None:
            measuring["partition"] = ido.energy.Partition.read(options.partition)
        return ido.energy.band_table(movies, **measuring, **units.frequency_keyword())

    run(analysis, options)


@option_set
class PyramidOptions(TrialOptions):
    """The keywords of `ido.energy.feature_table`.

    Parameters
    ----------
    fps
        Frames per second. Videos and folders have their own.
    spatial_frequencies
        Cycles per picture height; by default 0 2 4 8 16.
    temporal_frequencies
        Cycles per second; by default 0 2 4.
    directions
        Degrees anticlockwise from rightwards; by default every 45, from 180.
    spacing
        The distance between filters, in their standard deviations; by default 3.5.
    n_taps
        The frames that a filter spans; by default two thirds of a second.
    edges
        Add filters that lie partly outside the picture.
    opponent_deg
        Write a table of the energy in this direction less its opposite, over time, for credit. The filters
        are then brief and close by default, and suit the step of any dots.
    frames_per_bin
        The frames that each column of that table averages; by default those that a filter spans.
    """

    fps: float | None = None
    spatial_frequencies: Numbers = None
    temporal_frequencies: Numbers = None
    directions: Numbers = None
    spacing: float | None = None
    n_taps: int | None = None
    edges: bool | None = None
    opponent_deg: Annotated[float | None, Parameter(name="--opponent")] = None
    frames_per_bin: int | None = None
    out: Out = Path("energy_features_result")


@energy.command
def features(movies: Movies, /, *, options: PyramidOptions = PyramidOptions()) -> None:
    """Measure local motion energy in any video, by default with pymoten's pyramid."""
    run(lambda: ido.energy.feature_table(movies, **keywords(options, without=["seed"])), options)


@option_set
class VelocityOptions(RunOptions):
    """The keywords of `ido.energy.velocity_table`.

    Parameters
    ----------
    window
        Find a velocity in each window of this size: frames, rows and columns.
    step
        The distance between windows, in frames, rows and columns; by default half a window.
    pooling
        Your own weights for the bands 1 to 6 of each plane.
    max_speed
        How far to search along x and along y, in pixels per frame.
    """

    window: WholeNumbers = None
    step: WholeNumbers = None
    pooling: Numbers = None
    max_speed: float = 2.0
    out: Out = Path("energy_velocity_result")


@energy.command
def velocity(
    movies: Movies, /, *, units: Units = Units(), options: VelocityOptions = VelocityOptions()
) -> None:
    """Find the velocity whose plane in frequency space holds most energy, for whole movies or in windows."""

    def analysis() -> ido.Result:
        screen = units.screen(movies) if units.in_degrees else None
        measuring = keywords(options, without=["seed"])
        return ido.energy.velocity_table(movies, screen=screen, **measuring, **units.frequency_keyword())

    run(analysis, options)
