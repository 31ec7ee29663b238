"""The ROC's part of a report, and the whole report of ratings without features."""

from collections.abc import Iterator

from idealobserver.behaviour.credit.detection.summary import coding_sentence
from idealobserver.behaviour.page import dependence_sentence
from idealobserver.behaviour.population.page import population_sections, population_sentences
from idealobserver.core.result import Result
from idealobserver.reporting.parts import Section, dropped_section, grid, mean_sections, with_intervals
from idealobserver.reporting.sentences import trial_sentences

QUANTITY_NAMES = {"d_a": "d_a", "area": "Area", "sd_ratio": "Ratio of SDs"}


def sections(result: Result) -> Iterator[Section]:
    """The sections of a result without features."""
    yield from population_sections(result)
    yield from detection_sections(result)
    yield from mean_sections(result, QUANTITY_NAMES, "Level")
    yield dropped_section(result)


def methods(result: Result) -> Iterator[str]:
    """The methods paragraph of a result without features."""
    yield from trial_sentences(result, result.settings["n_trials"])
    yield from detection_sentences(result)
    yield from dependence_sentence(result, repeats=False)
    yield from population_sentences(result)


def detection_sections(result: Result) -> Iterator[Section]:
    """The ROC, if there is one."""
    if "detection" not in result.tables:
        return
    estimates = with_intervals({heading: name for name, heading in QUANTITY_NAMES.items()})
    yield Section(
        "The ROC",
        "d_a is the distance between the states' mean evidence, over the root mean square of their SDs. It "
        "is d′ where those are equal. The area under the ROC is the share of pairs, one of each state, that "
        f"the evidence puts in the right order. {coding_sentence(result.settings)}",
        figures=["roc"],
        grids=[grid(result, "Detection", "detection", {"Level": "level", **estimates, "Trials": "n_trials"})],
    )


def detection_sentences(result: Result) -> Iterator[str]:
    """How the ROC was fitted, if there is one."""
    if "detection" not in result.tables:
        return
    settings = result.settings
    yield (
        "The ROC was fitted to the ratings and states alone, by maximum likelihood under the "
        "unequal-variance Gaussian model without lapses. Its area is Φ(d_a/√2), and 95% confidence intervals "
        "are Wald's, for d_a and the logarithm of the ratio of SDs."
    )
    yield coding_sentence(settings)
    if "level" in result.tables["detection"].columns.difference(settings["by"]):
        unit = "third of the levels, named by its median," if settings["roc_binned"] else "level"
        blank = "" if settings["roc_blank"] is None else f", against all trials of `{settings['roc_blank']}`"
        yield f"Each {unit} had its own ROC{blank}."
    if "group" in result.tables and result.tables["detection"]["d_a"].isna().any():
        yield (
            "Ratings that determined no ROC still entered the means of d_a and the area, with a fit of equal "
            "SDs to their counts plus one evenly spread trial of each state. They have no ratio of SDs."
        )
