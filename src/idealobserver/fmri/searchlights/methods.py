"""The methods paragraph of `searchlight`."""

from idealobserver.core.result import Result
from idealobserver.fmri.decoding.methods import (
    data_sentences,
    held_out_sentence,
    permutation_sentence,
    shrinkage_sentence,
)


def methods(result: Result) -> str:
    """The paragraph."""
    settings, maps = result.settings, result.tables["maps"]
    sentences = [
        *data_sentences(result),
        f"A classifier was fitted in a sphere of radius {settings['radius']:g} mm around every voxel, "
        f"of at most {settings['sphere_voxels']} voxels.",
        shrinkage_sentence(settings),
        held_out_sentence(settings),
        "The maps show balanced accuracy, and the mean held-out log posterior, after calibration, "
        "above chance.",
    ]
    if "train_task" in maps:
        sentences.append("Between tasks, classifiers were tested on runs that they had not been trained on.")
    if settings["permutations"]:
        sentences.append(permutation_sentence(settings, maps["smallest_p"].min()))
        sentences.append("They were corrected over each map's spheres by the maximum accuracy.")
    if "group_maps" in result.tables:
        sentences.append(
            "The group map is the mean over subjects, where all have voxels. Its p-values come from "
            "sign flips of accuracy above chance, corrected over spheres by the maximum mean."
        )
    return " ".join(sentences)
