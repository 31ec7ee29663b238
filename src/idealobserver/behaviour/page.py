"""What the reports of `credit` and `template` both say about internal noise."""

from collections.abc import Iterator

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
