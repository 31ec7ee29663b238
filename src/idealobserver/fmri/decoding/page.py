"""The report of `decode`: its sections, and its methods paragraph."""

from collections.abc import Iterator, Mapping
from typing import Any

from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.models import COMPONENTS, PLAIN_SHRINKAGE, SHRINKAGES
from idealobserver.fmri.decoding.weighting import MOST_WEIGHT, SHRINKAGE_RANGE
from idealobserver.fmri.layout import AGAINST_OTHERS
from idealobserver.fmri.links.page import link_sections, link_sentences
from idealobserver.fmri.page import grids, held_out_sentence, preparation_sentences, separately
from idealobserver.fmri.study import group_columns
from idealobserver.reporting.parts import INTERVAL, Columns, Section, dropped_section
from idealobserver.reporting.sentences import software

_TESTS: Columns = {**INTERVAL, "p": "p", "p, corrected": "p_corrected", "Subjects": "n_subjects"}
_ACCURACY: Columns = {
    "Contrast": "contrast",
    "Accuracy": "accuracy",
    "Balanced accuracy": "balanced_accuracy",
    **_TESTS,
    "Information (nats)": "information_nats",
}
_MAP_ORDER: Columns = {"Volume, from 0": "volume", "Contrast": "contrast"}
# The title, text and columns of each further table.
_FURTHER: dict[str, tuple[str, str, Columns]] = {
    "distances": (
        "Distances between the classes",
        "Cross-validated Mahalanobis distances (crossnobis), per voxel. Without a difference they average "
        "zero, and so may be negative.",
        {"Class": "label_1", "Other class": "label_2", "Distance": "distance", **_TESTS},
    ),
    "transfer": (
        "Transfer",
        "A classifier trained on one task or contrast is tested on another, always on other runs. Between "
        "contrasts that share a class, that class alone can lift it above chance, so no p-value is given.",
        {
            "Trained on task": "train_task",
            "Tested on task": "test_task",
            "Trained on": "train_contrast",
            "Tested on": "test_contrast",
            "Balanced accuracy": "balanced_accuracy",
            **_TESTS,
        },
    ),
    "comparison": (
        "Comparison of tasks",
        "Each contrast's balanced accuracy in one task, less that in the other.",
        {"Other task": "other_task", "Contrast": "contrast", "Difference": "difference", **_TESTS},
    ),
    "overlap": (
        "Overlap of the contrasts' axes",
        "One contrast's axis is projected out of the patterns. If another then decodes worse after a "
        "refit, it needs that axis; if only when frozen, its classifier merely used it. A random axis "
        "is the control.",
        {
            "Removed": "removed",
            "Method": "method",
            "Contrast": "contrast",
            "Balanced accuracy": "balanced_accuracy",
            "Change": "change",
            **_TESTS,
        },
    ),
}
_CLASSES: Columns = {
    "Label": "label",
    "Decoded": "decoded",
    "Trials": "n_trials",
    "Blocks": "n_blocks",
    "Runs": "n_runs",
}

_SHRINKAGE_TARGETS = {
    "blocks": "each voxel's variance within blocks",
    "classes": "each voxel's variance within classes",
    "total": "each voxel's total variance",
    "identity": "one variance for all voxels",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "What could be decoded",
        "Balanced accuracy is the mean of the classes' accuracies, so that a common class gains nothing. "
        "Intervals and p-values refer to it.",
        figures=["accuracy", "confusion"],
        grids=grids(result, "Accuracy", "accuracy", _ACCURACY),
    )
    yield from link_sections(result)
    if "maps" in result.tables:
        where = "The image files" if result.files else "The arrays `weights` and `patterns`"
        text = f"{where} hold one map for each contrast of two classes, fitted to all training runs."
        if not any(name.endswith("affine") for name in result.arrays):
            text += " They lie on no grid, so none is drawn."
        order = grids(result, "Order of the maps", "maps", _MAP_ORDER)
        yield Section("Where the information lies", text, figures=["patterns", "weights"], grids=order)
    for name, (title, text, columns) in _FURTHER.items():
        if name in result.tables:
            yield Section(title, text, figures=[name], grids=grids(result, title, name, columns))
    yield from trial_sections(result)


def trial_sections(result: Result) -> Iterator[Section]:
    """The classes, and the dropped trials."""
    yield Section("Classes", "The trials of each label.", grids=grids(result, "Classes", "classes", _CLASSES))
    yield dropped_section(result, group_columns(result))


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    yield from data_sentences(result)
    if result.settings["model"] == "pca":
        yield _components_sentence(result.settings)
    else:
        yield shrinkage_sentence(result.settings)
    yield from _accuracy_sentences(result)
    yield from _further_sentences(result)


def data_sentences(result: Result) -> Iterator[str]:
    """What was decoded, and how the scans were prepared."""
    settings = result.settings
    classes = result.tables["classes"]
    names = listing(classes.loc[classes["decoded"], "label"].unique())
    yield f"We decoded {names} with {software(result)}{separately(result)}."
    yield from preparation_sentences(settings)


def _components_sentence(settings: Mapping[str, Any]) -> str:
    robust = "robust " if settings["robust"] else ""
    return (
        "The classifier was linear discriminant analysis with equal priors, on the leading "
        f"{robust}principal components of each contrast's training trials "
        f"(at most {_setting(settings['components'], COMPONENTS)})."
    )


def shrinkage_sentence(settings: Mapping[str, Any]) -> str:
    """The shrinkage model, with or without weights on the voxels."""
    target = _SHRINKAGE_TARGETS[settings["shrink_to"]]
    rest = ", and rest," if settings.get("rest_lends_noise") else ""
    start = (
        "The classifier was linear discriminant analysis with equal priors. Its noise covariance was pooled "
        f"over all conditions{rest} of the training runs and shrunk towards {target}"
    )
    if settings["shrinkage"] is not None:
        is_held = settings["shrink_to"] == "classes" and "within" in settings  # older results refitted it
        held = " Those variances were held through the permutations." if is_held else ""
        return f"{start}, with a weight of {_setting(settings['shrinkage'], SHRINKAGES)}.{held}"
    least, most = SHRINKAGE_RANGE
    return (
        f"{start}, by Ledoit and Wolf's estimate kept between {least:g} and {most:g}. Where voxels' F "
        "statistics differed more than by chance, that variance was divided by a power of F over the median "
        f"F, by a factor of at most {MOST_WEIGHT:g}. These came from each fold's training runs, and were "
        "held through the permutations."
    )


def _setting(value: float | str, choices: tuple[float, ...]) -> str:
    if value != "auto":
        return f"{value:g}"
    options = listing(sorted(choices), quote="").replace(" and ", " or ")
    return f"{options}, as chosen by nested cross-validation"


def permutation_sentence(settings: Mapping[str, Any], smallest_p: float) -> str:
    """How labels were permuted."""
    return (
        f"P-values come from {settings['permutations']:,} permutations of whole blocks within runs (of whole "
        "runs where each has one class, and all of them where fewer exist), each analysed like the true "
        f"labels; the smallest possible was {smallest_p:.2g}."
    )


def _accuracy_sentences(result: Result) -> Iterator[str]:
    settings = result.settings
    accuracy = result.tables["accuracy"]
    if settings["evaluate"] == "632plus":
        yield (
            f"Accuracy is the .632+ bootstrap estimate from {settings['n_resamples']:,} resamples of whole "
            "runs; confusions, information and the intervals' widths come from leaving out each run."
        )
    else:
        yield held_out_sentence(settings)
    folds = "those stretches" if settings["single_run"] else "runs"
    yield (
        "The 95% intervals are Wilson's, at the sample size given by a jackknife over "
        f"{folds}, widened for shared training data. "
        "Information is the mean held-out log posterior, after calibration, above chance."
    )
    # Results that lack this column were made when the others were one class, and groups' tests did not step
    # down.
    if "chance_sd" in accuracy and accuracy["contrast"].str.contains(AGAINST_OTHERS).any():
        yield "A class was chosen over the others if it was likelier than an equal mixture of them."
    if settings["permutations"]:
        yield permutation_sentence(settings, accuracy["smallest_p"].min())
        if settings.get("within"):
            yield "For single trials, the null was widened by Bartlett's factor, to allow for drift."
        family = ["contrasts", *(f"{name}s" for name in ("region", "task") if name in accuracy)]
        yield f"P-values were corrected over {listing(family, quote='')} by the maximum z-score."


def _further_sentences(result: Result) -> Iterator[str]:
    tables = result.tables
    if "distances" in tables:
        shrinkage = result.settings["shrinkage"]
        if shrinkage in (None, "auto"):
            shrinkage = PLAIN_SHRINKAGE
        yield (
            "Distances are crossnobis, with no weights on the voxels and with the training runs' covariance "
            f"shrunk by {shrinkage:g}."
        )
    yield from link_sentences(result, "each pair's held-out evidence and the responses", "probit")
    if "transfer" in tables:
        yield "For transfer, classifiers were tested on runs that they had not been trained on."
    if "comparison" in tables:
        yield "Tasks were compared by a jackknife over runs, paired where they shared runs."
    if "overlap" in tables:
        yield (
            "For overlap, each axis was learned on the training runs and projected out, with and without "
            "a refit."
        )
    if "group" in tables:
        correction = "the maximum statistic"
        if "chance_sd" in tables["accuracy"]:
            correction = "Westfall and Young's step-down rule, with accuracies in units of their SD at chance"
        yield (
            "Over subjects, means have Student's intervals, and p-values come from sign flips, "
            f"corrected by {correction}."
        )
