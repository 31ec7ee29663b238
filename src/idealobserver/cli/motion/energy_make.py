"""``idealobserver energy make``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.keywords import given, keywords
from idealobserver.cli.motion.energy_units import Units
from idealobserver.cli.options import SEVERAL, Numbers, Out, RunOptions, option_set
from idealobserver.cli.running import run
from idealobserver.core.errors import InputError, refuse
from idealobserver.core.options import option

# The default movie's height and width in pixels, and its length in frames.
_SIDE = 32
# A shorter duration, or a fraction, was most likely meant as seconds.
_FEWEST_FRAMES = 4


@option_set
class Noise:
    """The signal and the movie that holds it, in the user's units.

    Parameters
    ----------
    stimulus
        The signal: component (the default) has a narrow band of orientations, and planar has all. Several are
        summed.
    energy
        The signal's expected sum of squares, in white noise of variance 1; by default 100. With several, each
        trial takes one.
    velocity
        The signal's velocity, as X Y with y downwards; by default one pixel per frame rightwards. Several
        pairs are summed.
    azimuth_deg
        A component's angle from the motion in its plane, in degrees. Two make a plaid.
    size
        The height, and the width if it differs; by default 32 pixels.
    duration
        In frames, or with --pixels-per-degree in seconds; by default 32 frames.
    """

    stimulus: Annotated[list[Literal["component", "planar"]] | None, SEVERAL] = None
    energy: Numbers = None
    velocity: Numbers = None
    azimuth_deg: Annotated[Numbers, Parameter(name="--azimuth")] = None
    size: Numbers = None
    duration: float | None = None

    def ensemble(self, units: Units) -> "ido.energy.FilteredNoise":
        """The stimulus that these options describe."""
        if len(self.velocity or []) % 2 or len(self.size or []) > 2:
            raise InputError(
                f"{option('velocity')} takes pairs of X and Y, and {option('size')} a height and a width."
            )
        shape = self._shape(units)
        first, *others = self._filters(units)
        return ido.energy.FilteredNoise(sum(others, first), self.energy or 100.0, shape=shape)

    def _shape(self, units: Units) -> tuple[int, int, int]:
        """Frames, rows and columns."""
        screen = units.screen()
        duration = self.duration
        if duration is None:
            duration = _SIDE / screen.frame_rate
        elif not units.in_degrees and (duration < _FEWEST_FRAMES or duration % 1):
            raise InputError(
                f"{option('duration')} is {duration:g} frames. Give {_FEWEST_FRAMES} or more, or for seconds "
                f"add {option('pixels_per_degree')}."
            )
        size = self.size or [_SIDE / screen.pixels_per_degree]
        return screen.shape(duration, *size)

    def _filters(self, units: Units) -> "list[ido.energy.Filter]":
        """One for each velocity and kind of stimulus, and for a component each azimuth."""
        kinds = self.stimulus or ["component"]
        if "component" not in kinds:
            refuse(given(self, "azimuth_deg"), "planar noise")
        frequency = units.frequency_keyword()
        filters = []
        for velocity in self._velocities(units):
            filters += [ido.energy.planar(velocity, **frequency)] * kinds.count("planar")
            for azimuth in (self.azimuth_deg or [0.0]) * kinds.count("component"):
                filters.append(ido.energy.component(velocity, azimuth_deg=azimuth, **frequency))
        return filters

    def _velocities(self, units: Units) -> list[Any]:
        """Pairs of x and y, in pixels per frame."""
        if not self.velocity:
            return [(1, 0)]
        pairs = zip(self.velocity[::2], self.velocity[1::2], strict=True)
        return [units.screen().velocity(pair) for pair in pairs]


@option_set
class MakeOptions(RunOptions):
    """The keywords of `ido.energy.make`.

    Parameters
    ----------
    n_trials
        The number of trials.
    contrast
        The white noise's RMS contrast on the display.
    video
        Also write each interval as a lossless video.
    """

    n_trials: int = 10
    contrast: float = 0.2
    video: bool = False
    out: Out = Path("energy_result")


def make(*, noise: Noise = Noise(), units: Units = Units(), options: MakeOptions = MakeOptions()) -> None:
    """Write two-interval trials of filtered noise in white noise, with their band energies and a preview."""

    def analysis() -> ido.Result:
        ensemble = noise.ensemble(units)
        return ido.energy.make(ensemble, frame_rate=units.rate(), **keywords(options, without=["jobs"]))

    run(analysis, options, stimuli=True)
