"""The report of `decode` for a quantity or an angle."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.fmri.estimating.scales import N_TERMS
from idealobserver.fmri.links.page import link_sections, link_sentences
from idealobserver.fmri.page import grids, held_out_sentence, preparation_sentences, separately
from idealobserver.fmri.study import group_columns
from idealobserver.reporting.parts import INTERVAL, Columns, Section, dropped_section
from idealobserver.reporting.sentences import software

_ACCURACY: Columns = {
    "Mean absolute error": "mean_error",
    **INTERVAL,
    "By chance": "chance_error",
    "Coverage": "coverage",
    "p": "p",
    "p, corrected": "p_corrected",
    "Trials": "n_trials",
    "Subjects": "n_subjects",
}


def sections(result: Result) -> Iterator[Section]:
    """The report's sections."""
    yield Section(
        "How well the label could be estimated",
        "Errors are in the label's units. Coverage is the share of trials whose 95% interval held the label, "
        "and should be near 0.95.",
        figures=["estimates", "uncertainty"],
        grids=grids(result, "Accuracy", "accuracy", _ACCURACY),
    )
    yield from link_sections(result)
    yield dropped_section(result, group_columns(result))


def methods(result: Result) -> Iterator[str]:
    """The sentences of the methods paragraph."""
    settings = result.settings
    if settings["period"] is None:
        yield f"We decoded a continuous label with {software(result)}{separately(result)}."
        terms = f"Legendre polynomials of the label, up to degree {N_TERMS}"
        compared = "the decoded and the reported errors"
    else:
        period = settings["period"]
        yield f"We decoded an angle of period {period:g} with {software(result)}{separately(result)}."
        terms = f"the cosines and sines of up to {N_TERMS} harmonics of the label"
        compared = "the sines of the decoded and the reported errors"
    yield from preparation_sentences(settings)
    yield (
        "Ridge regression on the standardised voxels, with the number of trials as its penalty, "
        f"predicted {terms}."
    )
    yield held_out_sentence(settings)
    yield (
        "How those predictions follow the label was fitted, with Gaussian noise, by a second "
        "cross-validation within each training set. Bayes' rule with a flat prior then gave each held-out "
        "trial a posterior, whose mean is the estimate. The likelihood was tempered for the noise in that "
        "fit, and for noise in the encoded label itself."
    )
    if settings["permutations"]:
        yield (
            f"P-values compare the correlation of the held-out predictions and their targets with that of "
            f"{settings['permutations']:,} permutations of whole blocks within runs, widened by "
            "Bartlett's factor to allow for drift."
        )
    if "group" in result.tables:
        yield (
            "Over subjects, means have Student's intervals, and p-values come from sign flips of the error "
            "below chance."
        )
    yield from link_sentences(result, compared, "linear")
