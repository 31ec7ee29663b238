"""The methods paragraph of `decode`."""

from collections.abc import Iterator, Mapping
from typing import Any

from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.decoding.models import COMPONENTS, SHRINKAGES
from idealobserver.fmri.layout import GAP_SECONDS

_TARGETS = {
    "blocks": "each voxel's variance within blocks",
    "classes": "each voxel's variance within classes",
    "total": "each voxel's total variance",
    "identity": "one variance for all voxels",
}


def methods(result: Result) -> str:
    """The paragraph."""
    return " ".join(
        sentence for part in (data_sentences, _model, _statistics, _further) for sentence in part(result)
    )


def data_sentences(result: Result) -> Iterator[str]:
    """What was decoded, and how the scans were prepared."""
    settings, classes = result.settings, result.tables["classes"]
    names = listing(dict.fromkeys(classes.loc[classes["decoded"], "label"]))
    each = [
        name for name in (*settings["by"], "region", "task") if name in result.tables.get("accuracy", classes)
    ]
    separately = f", separately for each {listing(each, quote='')}" if each else ""
    yield f"We decoded {names} with idealobserver {result.version} (seed {result.seed}){separately}."
    design = settings.get("design")
    if design in ("series", "blocks", "trials"):
        n_confounds = len(settings["confound_columns"])
        confounds = f", cleared of {counted(n_confounds, 'confound')}," if n_confounds else ""
        yield f"Within each run, every voxel was linearly detrended{confounds} and z-scored."
    if design == "blocks":
        yield f"Volumes took the label of the block that was on {settings['delay']:g} s earlier."
    if design == "trials":
        yield "Each event's response was estimated in a model of its own, with SPM's response function."
    if settings["centred"]:
        yield "Patterns were centred within runs."


def _model(result: Result) -> Iterator[str]:
    settings = result.settings
    if settings["model"] == "pca":
        robust = "robust " if settings["robust"] else ""
        yield (
            "The classifier was linear discriminant analysis with equal priors, on the leading "
            f"{robust}principal components of each contrast's training trials "
            f"(at most {_setting(settings['components'], COMPONENTS)})."
        )
    else:
        yield shrinkage_sentence(settings)


def shrinkage_sentence(settings: Mapping[str, Any]) -> str:
    """The default model."""
    return (
        "The classifier was linear discriminant analysis with equal priors. Its noise covariance was pooled "
        f"over all conditions of the training runs and shrunk towards {_TARGETS[settings['shrink_to']]}, "
        f"with a weight of {_setting(settings['shrinkage'], SHRINKAGES)}."
    )


def _setting(value: float | str, choices: tuple[float, ...]) -> str:
    options = listing(sorted(choices), quote="").replace(" and ", " or ")
    return f"{options}, as chosen by nested cross-validation" if value == "auto" else f"{value:g}"


def held_out_sentence(settings: Mapping[str, Any]) -> str:
    """What was left out in turn."""
    stretch = f"stretch of time in turn, with its neighbouring blocks and any within {GAP_SECONDS:g} s"
    return (
        f"Accuracy was measured by leaving out each {stretch if settings['single_run'] else 'run in turn'}."
    )


def permutation_sentence(settings: Mapping[str, Any], smallest_p: float) -> str:
    """How labels were permuted."""
    return (
        f"P-values come from {settings['permutations']:,} permutations of whole blocks within runs (of whole "
        "runs where each has one class, and all of them where fewer exist), each analysed like the true "
        f"labels; the smallest possible was {smallest_p:.2g}."
    )


def _statistics(result: Result) -> Iterator[str]:
    settings, accuracy = result.settings, result.tables["accuracy"]
    if settings["evaluate"] == "632plus":
        yield (
            f"Accuracy is the .632+ bootstrap estimate from {settings['n_resamples']:,} resamples of whole "
            "runs; confusions, information and the intervals' widths come from leaving out each run."
        )
    else:
        yield held_out_sentence(settings)
    yield (
        "The 95% intervals are Wilson's, at the sample size given by a jackknife over "
        f"{'those stretches' if settings['single_run'] else 'runs'}, widened for shared training data. "
        "Information is the mean held-out log posterior, after calibration, above chance."
    )
    if settings["permutations"]:
        yield permutation_sentence(settings, accuracy["smallest_p"].min())
        family = ["contrasts", *(f"{name}s" for name in ("region", "task") if name in accuracy)]
        yield f"They were corrected over {listing(family, quote='')} by the maximum z-score."


def _further(result: Result) -> Iterator[str]:
    tables = result.tables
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
        yield (
            "Over subjects, means have Student's intervals, and p-values come from sign flips, "
            "corrected by the maximum statistic."
        )
