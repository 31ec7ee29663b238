"""The sections of the report of `dots.make`."""

from idealobserver.core.result import Result
from idealobserver.reporting.parts import Columns, Section, grid

_TRIALS: Columns = {
    "Trial": "trial",
    "State": "state",
    "Coherence": "coherence",
    "Direction (°)": "direction_deg",
    "Displacement (°)": "displacement_deg",
}


def sections(result: Result) -> list[Section]:
    """The report's one section."""
    text = "`positions.csv` and `positions.npy` hold every dot, in degrees from the centre with y upwards."
    return [
        Section(
            "The stimulus",
            text,
            ["preview.gif", "step"],
            [grid("Trials", "trials", result.tables["trials"], _TRIALS, [])],
        )
    ]
