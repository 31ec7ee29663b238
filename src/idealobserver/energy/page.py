"""The sections of the report of `energy.make` and of its tables."""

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


def sections(result: Result) -> list[Section]:
    """The report's one section."""
    if "velocity" in result.tables:
        text = "Velocities are in pixels a frame. Strength is the best plane's energy over the mean energy."
        velocities = grid("Velocities", "velocity", result.tables["velocity"], _VELOCITY, [])
        return [Section("Velocity", text, ["velocity"], [velocities])]
    files = ", ".join(
        [*(f"`{name}.csv`" for name in result.tables), *(f"`{name}.npy`" for name in result.arrays)]
    )
    figures = ["preview.gif", "shares", "means", "directions"]
    return [Section("What was written", f"The numbers are in {files}.", figures)]
