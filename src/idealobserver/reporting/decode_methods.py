"""The methods paragraph of `decode`."""

from collections.abc import Iterator

from idealobserver.core.errors import counted, listing
from idealobserver.core.result import Result
from idealobserver.fmri.layout import GAP_SECONDS
from idealobserver.fmri.models import COMPONENTS, SHRINKAGES

_TARGETS = {
    "blocks": "each voxel's variance within blocks",
    "classes": "each voxel's variance within classes",
    "identity": "one variance for all voxels",
}


def methods(result: Result) -> str:
    """The paragraph."""
    return " ".join(sentence for part in (_data, _model, _statistics, _further) for sentence in part(result))


def _data(result: Result) -> Iterator[str]:
    settings, classes = result.settings, result.tables["classes"]
    names = listing(dict.fromkeys(classes.loc[classes["decoded"], "label"]))
    each = [name for name in (*settings["by"], "region", "task") if name in result.tables["accuracy"]]
    separately = f", separately for each {listing(each, quote='')}" if each else ""
    yield f"We decoded {names} with idealobserver {result.version} (seed {result.seed}){separately}."
    design = settings.get("design")
    if design in ("labels", "blocks", "trials"):
        confounds = f", cleared of {counted(len(settings['confound_columns']), 'confound')}," * bool(
            settings["confound_columns"]
        )
        yield f"Within each run, every voxel was linearly detrended{confounds} and z-scored."
    if design == "blocks":
        yield f"Volumes took the label of the block that was on {settings['delay']:g} s earlier."
    if design == "trials":
        yield "Each event's response was estimated in a model of its own, with SPM's response function."
    if settings["centred"]:
        yield "Patterns were centred within runs."


def _model(result: Result) -> Iterator[str]:
    settings = result.settings

    def value(name: str, choices: tuple[float, ...]) -> str:
        nested = (
            f"{listing(sorted(choices), quote='').replace(' and ', ' or ')}, as chosen by nested "
            "cross-validation"
        )
        return nested if settings[name] == "auto" else f"{settings[name]:g}"

    if settings["model"] == "pca":
        yield (
            "The classifier was linear discriminant analysis with equal priors, on the leading "
            f"{'robust ' * settings['robust']}principal components of each contrast's training trials "
            f"(at most {value('components', COMPONENTS)})."
        )
    else:
        yield (
            "The classifier was linear discriminant analysis with equal priors. Its noise covariance "
            "was pooled over all conditions of the training runs and shrunk towards "
            f"{_TARGETS[settings['shrink_to']]}, with a weight of {value('shrinkage', SHRINKAGES)}."
        )


def _statistics(result: Result) -> Iterator[str]:
    settings, accuracy = result.settings, result.tables["accuracy"]
    unit = "stretch of time" if settings["single_run"] else "run"
    gap = f", with its neighbouring blocks and any within {GAP_SECONDS:g} s" * settings["single_run"]
    if settings["evaluate"] == "632plus":
        yield (
            f"Accuracy is the .632+ bootstrap estimate from {settings['n_resamples']:,} resamples of "
            "whole runs; confusions, information and the intervals' widths come from leaving out each run."
        )
    else:
        yield f"Accuracy was measured by leaving out each {unit} in turn{gap}."
    yield (
        f"The 95% intervals are Wilson's, at the sample size given by a jackknife over each {unit}, "
        "widened for shared training data. Information is the mean held-out log posterior, after "
        "calibration, above chance."
    )
    if settings["permutations"]:
        yield (
            f"P-values come from {settings['permutations']:,} permutations of whole blocks within runs "
            "(of whole runs where each has one class, and all of them where fewer exist), each "
            f"analysed like the true labels; the smallest possible was {accuracy['smallest_p'].min():.2g}."
        )
        family = listing(
            ["contrasts", *(f"{name}s" for name in ("region", "task") if name in accuracy)], quote=""
        )
        yield f"They were corrected over {family} by the maximum z-score."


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
