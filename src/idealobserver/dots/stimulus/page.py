"""The report of `dots.make`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.dots.stimulus.display import Display
from idealobserver.reporting.parts import Columns, Section, grid
from idealobserver.reporting.sentences import software

_TRIALS: Columns = {
    "Trial": "trial",
    "State": "state",
    "Coherence": "coherence",
    "Direction (°)": "direction_deg",
    "Displacement (°)": "displacement_deg",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "The stimulus",
        "`positions.csv` and `positions.npy` hold every dot, in degrees from the centre with y upwards.",
        figures=["preview.gif", "step"],
        grids=[grid(result, "Trials", "trials", _TRIALS, by=[])],
    )


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    dots = Display(**result.settings["stimulus"])
    coherences = listing((f"{each:g}" for each in dots.coherences), quote="")
    yield (
        f"Stimuli were made with {software(result)}, with {dots.n_dots:,} dots in a frame, at coherences "
        f"of {coherences}."
    )
    yield "A fractional number of signal dots was rounded at random."
    yield dots.describe()
