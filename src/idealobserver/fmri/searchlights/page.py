"""The report of `searchlight`: its sections, and its methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.fmri.decoding.page import (
    data_sentences,
    permutation_sentence,
    shrinkage_sentence,
    trial_sections,
)
from idealobserver.fmri.links.page import regression_sentences
from idealobserver.fmri.page import grids, held_out_sentence
from idealobserver.fmri.searchlights.group import CLUSTER_THRESHOLD, NULL_MAPS
from idealobserver.fmri.searchlights.statistic import KEPT_LABELLINGS
from idealobserver.reporting.parts import Columns, Section

_NAMES: Columns = {"Trained on": "train_task", "Tested on": "test_task", "Contrast": "contrast"}
_MAPS: Columns = {
    **_NAMES,
    "Spheres": "n_spheres",
    "Significant": "n_significant",
    "In significant clusters": "n_in_significant_clusters",
    "Best accuracy": "best_accuracy",
    "Mean accuracy": "mean_accuracy",
    "Chance": "chance",
    "Smallest possible p": "smallest_p",
}
_PEAKS: Columns = {
    **_NAMES,
    "Hemisphere": "hemisphere",
    "Vertex": "vertex",
    **{f"{axis} (mm)": f"{axis}_mm" for axis in "xyz"},
    "Accuracy": "accuracy",
    "Information (nats)": "information_nats",
    "Distance": "distance",
    "Correlation": "correlation",
    "p, corrected": "p_corrected",
    "p of the cluster": "p_cluster",
    "Cluster size": "n_cluster_voxels",
}
# The title and the text of each map of correlations.
_SIGNED = {
    "model": (
        "Where the distances follow the model",
        "In one subject's test, a sphere that tells the classes apart in some other way does not pass. A "
        "group's test takes the classes as fixed, so any likeness to the model that subjects share can pass. "
        "A sphere that passes may still be described better by another model.",
    ),
    "behaviour": (
        "Where the evidence predicts the response",
        "Among trials of one state, does a sphere's held-out evidence vary with the response? A region that "
        "only prepares the movement passes too, so a link shows prediction and not cause.",
    ),
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "Where the classes could be told apart",
        "Each point shows the result of the sphere or disc around it, so the information may lie anywhere "
        "within one radius of that point.",
        figures=["significant", "clusters", "accuracy", "information", "distance"],
        grids=grids(result, "Maps", "maps", _MAPS),
    )
    yield Section(
        "Peaks",
        "The best significant spheres that do not overlap, by p and then by accuracy, or the best few if "
        "none is significant. A peak was picked for being the best, so its accuracy is too high as an "
        "estimate; its corrected p allows for this.",
        grids=grids(result, "Peaks", "peaks", _PEAKS),
    )
    for name, (title, text) in _SIGNED.items():
        if f"{name}_peaks" in result.tables:
            peaks = grids(result, "Peaks", f"{name}_peaks", _PEAKS)
            yield Section(title, text, figures=[name, f"{name}_correlation"], grids=peaks)
    yield from trial_sections(result)


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    maps = result.tables["maps"]
    radius = f"of radius {settings['radius']:g} mm"
    yield from data_sentences(result)
    if settings.get("mesh"):
        yield (
            f"A classifier was fitted in a disc {radius}, along the edges of the cortical mesh, around every "
            f"vertex, of at most {settings['sphere_voxels']} vertices. Spheres and voxels below stand "
            "for these."
        )
    else:
        yield (
            f"A classifier was fitted in a sphere {radius} around every voxel, of at most "
            f"{settings['sphere_voxels']} voxels."
        )
    yield shrinkage_sentence(settings)
    yield held_out_sentence(settings)
    yield (
        "The maps show balanced accuracy, and the mean held-out log posterior, after calibration, "
        "above chance."
    )
    if "train_task" in maps:
        yield "Between tasks, classifiers were tested on runs that they had not been trained on."
    if "distance_status" not in maps:  # version 0.2.0 had no distances, and tested the accuracy
        yield from _accuracy_test_sentences(result)
        return
    yield from _distance_sentences(result)
    yield from _model_sentences(result)
    yield from _behaviour_sentences(result)
    yield from _group_sentences(result)


def _distance_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    if "distance" in result.tables["peaks"].dropna(axis=1, how="all"):
        yield "Distances are crossnobis per voxel, with that covariance, averaged over the pairs of classes."
    if not settings["permutations"] and "group_maps" not in result.tables:
        return
    apart = "stretches" if settings["single_run"] else "runs"
    yield (
        f"The test statistic summed the products of each class's block means between {apart}, over that "
        "class's number of blocks, after centring them and whitening them by the shrunk total covariance."
    )
    if settings["unequal_blocks"]:
        yield (
            "Where permuted blocks differed in length, they were first brought to equal variance, and the "
            "statistic was studentised by the same products within runs."
        )
    if settings["allows_for_drift"]:
        yield "The statistic's null distribution was widened for the autocorrelation of labels and patterns."
    if settings["permutations"]:
        yield permutation_sentence(settings, result.tables["maps"]["smallest_p"].min())
        yield (
            "They were corrected over each map's spheres by the maximum statistic, with each sphere's "
            "standardised over the labellings."
        )


def _model_sentences(result: Result) -> Iterator[str]:
    if not len(result.tables.get("model_peaks", ())):
        return
    yield "Each sphere's distances were compared with the model's dissimilarities by Pearson's correlation."
    if result.settings["permutations"]:
        yield (
            f"Its one-sided p-values come from {result.settings['permutations']:,} renamings of the classes "
            "(all of them where fewer exist), corrected over spheres by the maximum correlation."
        )


def _behaviour_sentences(result: Result) -> Iterator[str]:
    if not len(result.tables.get("behaviour_peaks", ())):
        return
    yield regression_sentences(result, "each sphere's held-out evidence and the responses")
    maps = result.tables["maps"]
    is_pooled = "n_behaviour_pairs" in maps and maps["n_behaviour_pairs"].max() > 1
    pooled = ", averaged over the pairs of classes" if is_pooled else ""
    yield f"The map shows the residuals' correlation{pooled}."
    if result.settings["permutations"]:
        units = "runs'" if is_pooled else "stretches'"
        yield (
            f"Its p-values come from sign flips of the {units} parts in it, corrected over spheres by the "
            "largest |t|, stepping down."
        )


def _group_sentences(result: Result) -> Iterator[str]:
    if "group_maps" not in result.tables:
        return
    touching = "an edge" if result.settings["mesh"] else "a face"
    yield (
        "Group maps are means over the subjects who have each voxel, where at least half do. Subjects' "
        "standardised statistics were summed, and divided by the root of their number. Each of "
        f"{NULL_MAPS:,} null maps drew one labelling per subject, from the true one and {KEPT_LABELLINGS} "
        "permuted ones. P-values were corrected over voxels by the maximum, and over clusters (voxels above "
        f"{CLUSTER_THRESHOLD:g} that share {touching}) by the largest mass above that threshold."
    )
    if any(len(result.tables.get(f"group_{name}_peaks", ())) for name in _SIGNED):
        yield (
            "Mean correlations were tested by sign flips of subjects, corrected by the largest t, "
            "stepping down."
        )


def _accuracy_test_sentences(result: Result) -> Iterator[str]:
    if result.settings["permutations"]:
        yield permutation_sentence(result.settings, result.tables["maps"]["smallest_p"].min())
        yield "They were corrected over each map's spheres by the maximum accuracy."
    if "group_maps" in result.tables:
        yield (
            "The group map is the mean over subjects, where all have voxels. Its p-values come from "
            "sign flips of accuracy above chance, corrected over spheres by the maximum mean."
        )
