"""The units in which the verbs of ``energy`` take sizes, velocities and frequencies."""

from pathlib import Path
from typing import Annotated, Any

import idealobserver as ido
from idealobserver.cli.keywords import AlsoKeyword
from idealobserver.cli.options import option_set, panel

_NEW_FRAME_RATE = 60.0  # that of most monitors, and the default of `ido.energy.make`


@panel("Units")
@option_set
class Units:
    """Pixels and frames, or degrees and seconds.

    Parameters
    ----------
    pixels_per_degree
        With it, sizes, velocities and frequencies are in degrees and seconds. Otherwise in pixels and frames.
    frame_rate
        Frames per second. Videos and folders have their own, and new stimuli 60.
    frequency
        The middle spatial frequency; by default an eighth of a cycle per pixel.
    """

    pixels_per_degree: float | None = None
    frame_rate: Annotated[float | None, AlsoKeyword("fps")] = None
    frequency: float | None = None

    @property
    def in_degrees(self) -> bool:
        """Whether the user means degrees and seconds."""
        return self.pixels_per_degree is not None

    def rate(self, movies: list[Path] | None = None) -> float:
        """The frame rate that was given, or else that of the movies, or else that of new stimuli."""
        if self.frame_rate is not None:
            return self.frame_rate
        if movies:
            return ido.energy.frame_rate(movies)
        return _NEW_FRAME_RATE

    def screen(self, movies: list[Path] | None = None) -> "ido.energy.Screen":
        """What converts the user's units to pixels and frames."""
        if self.pixels_per_degree is None:
            return ido.energy.Screen(1, 1)
        return ido.energy.Screen(self.pixels_per_degree, self.rate(movies))

    def frequency_keyword(self) -> dict[str, Any]:
        """The frequency in cycles per pixel, if one was given."""
        if self.frequency is None:
            return {}
        return {"frequency": self.screen().frequency(self.frequency)}
