"""The report of `dots.energy`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Section, dropped_section
from idealobserver.reporting.sentences import software


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "Motion energy",
        "`energy.npy` holds each trial's time course, and `energy.csv` its bins beside the responses. "
        "Give that table to `credit` for the kernel.",
        figures=["energy"],
    )
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    a, b = settings["filter_size"]
    yield (
        f"Opponent motion energy towards {settings['direction_deg']:g}° (Adelson and Bergen, 1985) "
        f"was computed from the dots' positions with {software(result)}, "
        "as an exact sum over pairs of points."
    )
    yield (
        "The filters had the form and the time courses of Kiani, Hanks and Shadlen (2008), with sizes of "
        f"{a:.3g}° along the motion and {b:.3g}° across it, at {settings['frame_rate']:g} frames per second."
    )
    until = f" Dots after each trial's `{settings['until']}` were left out." if settings["until"] else ""
    yield (
        f"Each pair's whole energy was counted at its later dot, in bins of {settings['bin']:g} s from each "
        f"trial's {settings['align']}.{until}"
    )
