"""The report of `searchlight`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.fmri.decoding.page import (
    data_sentences,
    permutation_sentence,
    shrinkage_sentence,
    trial_sections,
)
from idealobserver.fmri.page import grids, held_out_sentence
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


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "Where the classes could be told apart",
        "Each voxel shows the result of the sphere around it, so the information may lie anywhere "
        "within one radius of that voxel.",
        figures=["significant", "accuracy", "information"],
        grids=grids(result, "Maps", "maps", _MAPS),
    )
    yield Section(
        "Peaks",
        "The best significant spheres that do not overlap, or the best few if none is "
        "significant. A peak was picked for its accuracy, so that accuracy is too high as an "
        "estimate; its corrected p allows for this.",
        grids=grids(result, "Peaks", "peaks", _PEAKS),
    )
    yield from trial_sections(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    maps = result.tables["maps"]
    yield from data_sentences(result)
    yield (
        f"A classifier was fitted in a sphere of radius {settings['radius']:g} mm around every voxel, "
        f"of at most {settings['sphere_voxels']} voxels."
    )
    yield shrinkage_sentence(settings)
    yield held_out_sentence(settings)
    yield (
        "The maps show balanced accuracy, and the mean held-out log posterior, after calibration, "
        "above chance."
    )
    if "train_task" in maps:
        yield "Between tasks, classifiers were tested on runs that they had not been trained on."
    if settings["permutations"]:
        yield permutation_sentence(settings, maps["smallest_p"].min())
        yield "They were corrected over each map's spheres by the maximum accuracy."
    if "group_maps" in result.tables:
        yield (
            "The group map is the mean over subjects, where all have voxels. Its p-values come from "
            "sign flips of accuracy above chance, corrected over spheres by the maximum mean."
        )
