"""What the reports of `credit` and `template` both say about internal noise."""

from collections.abc import Iterator

from idealobserver.behaviour.drift import DRIFT, drift_tests
from idealobserver.core.result import Result
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid

_DOUBLE_PASS: Columns = {
    "Internal over external noise": "internal_noise",
    **INTERVAL,
    "Repeated stimuli": "n_repeated",
    "Agreement": "agreement",
}


def internal_noise_sections(result: Result) -> Iterator[Section]:
    """The noise that repeated stimuli showed, if there were any."""
    if "internal_noise" in result.tables:
        yield Section(
            "Internal noise",
            "From how often a repeated stimulus got the same response. Both noises are standard deviations "
            "of the decision variable.",
            grids=[grid(result, "Double pass", "internal_noise", _DOUBLE_PASS)],
        )


def internal_noise_sentences(result: Result) -> Iterator[str]:
    """How repeated stimuli were used, if there were any."""
    if "internal_noise" in result.tables:
        yield (
            "Internal noise was fitted to the responses to repeated stimuli (Burgess and Colborne, 1988), "
            "with a profile-likelihood interval."
        )


def drift_sections(result: Result) -> Iterator[Section]:
    """The paths over time and their test, if they were asked for."""
    if DRIFT in result.tables:
        columns: Columns = {"Twice the gain in log evidence": "statistic", "df": "df", "p": "p"}
        yield Section(
            "Drift",
            "How the observer changed over the trials, taken in the order of the rows. Each band holds for "
            "one trial at a time, so judge by the test whether anything changed at all. The other sections "
            "describe one steady observer.",
            figures=[DRIFT],
            grids=[grid(result, "Test of drift", "comparisons", columns, table=drift_tests(result.tables))],
        )


def drift_sentences(result: Result, walking: str = "the bias and each weight") -> Iterator[str]:
    """How drift was fitted, if it was."""
    if DRIFT in result.tables:
        at_blocks = ", and a further step at each new block" if result.settings.get("block") else ""
        yield (
            f"To measure drift, {walking} followed Gaussian random walks (Roy et al., 2021), each with its "
            f"own step per trial{at_blocks}. The steps maximised Laplace's approximation to the evidence, "
            "95% bands allow for their uncertainty, and twice the gain in log evidence over a steady "
            "observer was referred to χ² with one degree of freedom per step."
        )
