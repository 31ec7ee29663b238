"""The report of `energy.make` and of its tables: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_VELOCITY: Columns = {
    "Trial": "trial",
    "Interval": "interval",
    "Frame": "frame",
    "Row": "row",
    "Column": "column",
    "x": "vx",
    "y": "vy",
    "Strength": "strength",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    if "velocity" in result.tables:
        yield Section(
            "Velocity",
            "Velocities are in pixels per frame. Strength is the best plane's energy over the mean energy.",
            figures=["velocity"],
            grids=[grid(result, "Velocities", "velocity", _VELOCITY, by=[])],
        )
    else:
        files = [f"`{name}.csv`" for name in result.tables] + [f"`{name}.npy`" for name in result.arrays]
        yield Section(
            "What was written",
            f"The numbers are in {', '.join(files)}.",
            figures=["preview.gif", "shares", "means", "directions"],
        )


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    seed = f" (seed {result.seed})" if result.kind == "energy" else ""  # only making stimuli is random
    yield f"We used idealobserver {result.version}{seed}."
    yield result.settings["description"]
