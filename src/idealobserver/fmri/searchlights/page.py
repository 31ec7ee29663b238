"""The sections of the report of `searchlight`."""

from idealobserver.core.result import Result
from idealobserver.fmri.decoding.page import closing_sections, grids
from idealobserver.reporting.parts import Columns, Section

_NAMES: Columns = {"Trained on": "train_task", "Tested on": "test_task", "Contrast": "contrast"}
_MAPS: Columns = {
    **_NAMES,
    "Spheres": "n_spheres",
    "Significant": "n_significant",
    "Best accuracy": "best_accuracy",
    "Mean accuracy": "mean_accuracy",
    "Chance": "chance",
    "Smallest possible p": "smallest_p",
}
_PEAKS: Columns = {
    **_NAMES,
    **{f"{axis} (mm)": f"{axis}_mm" for axis in "xyz"},
    "Accuracy": "accuracy",
    "Information (nats)": "information_nats",
    "p, corrected": "p_corrected",
    "Cluster (voxels)": "n_cluster_voxels",
}


def sections(result: Result) -> list[Section]:
    """The report's sections."""
    return [
        Section(
            "Where the classes could be told apart",
            "Each voxel shows the result of the sphere around it, so the information may lie anywhere "
            "within one radius of that voxel.",
            ["significant", "accuracy", "information"],
            grids(result, "Maps", "maps", _MAPS),
        ),
        Section(
            "Peaks",
            "The best significant spheres that do not overlap, or the best few if none is "
            "significant. A peak was picked for its accuracy, so that accuracy is too high as an "
            "estimate; its corrected p allows for this.",
            [],
            grids(result, "Peaks", "peaks", _PEAKS),
        ),
        *closing_sections(result),
    ]
