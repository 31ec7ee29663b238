"""What the reports of several analyses say alike: of the design, and of internal noise."""

from collections.abc import Iterator

from idealobserver.behaviour.drift import DRIFT, drift_tests
from idealobserver.behaviour.responses.words import words_for
from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid

_DOUBLE_PASS: Columns = {
    "Internal over external noise": "internal_noise",
    **INTERVAL,
    "Repeated stimuli": "n_repeated",
    "Agreement": "agreement",
}
_WEIGHT: Columns = {"Weight": "weight", **INTERVAL, "p": "p"}
_COMPARISONS: Columns = {"Parameter": "parameter", "χ²": "statistic", "df": "df", "p": "p"}


def allows_for_dependence(result: Result) -> bool:
    """Whether the analysis knew the order of the trials. Results saved by version 0.2.0 may not have."""
    return "history" in result.settings


def design_sections(result: Result) -> Iterator[Section]:
    """The history, the controls, and the tests of fixed and common parameters, where there are any."""
    tables = result.tables
    if "history" in tables:
        if words_for(result.settings):
            meaning = (
                "A positive weight is a pull towards the earlier response or state, and a negative one a "
                "push."
            )
        else:
            meaning = (
                "Each weight is what an earlier positive response or state added to the decision, and a "
                "negative one took away. A weight on the state is a tendency to stay after a win and shift "
                "after a loss."
            )
        yield Section(
            "Earlier trials",
            meaning,
            figures=["history"],
            grids=[grid(result, "History", "history", {"Earlier": "term", "Lag": "lag", **_WEIGHT})],
        )
    if "controls" in tables:
        yield Section(
            "Controls",
            "These were held constant in measuring the rest. Their weights are per unit of each.",
            grids=[grid(result, "Controls", "controls", {"Control": "control", "Class": "class", **_WEIGHT})],
        )
    if result.settings.get("fix") or result.settings.get("common"):
        tests = tables["comparisons"].drop(drift_tests(tables).index)
        yield Section(
            "Fixed and common parameters",
            "A small p means that the responses speak against fixing that parameter, or against sharing it.",
            grids=[grid(result, "Tests", "comparisons", _COMPARISONS, table=tests)],
        )


def design_sentences(result: Result) -> Iterator[str]:
    """The further terms and the constraints."""
    settings = result.settings
    if not allows_for_dependence(result):
        return
    if settings["history"]:
        within = f", within each {listing(settings['history_within'])}" if settings["history_within"] else ""
        last = "trial" if settings["history"] == 1 else counted(settings["history"], "trial")
        yield f"The model also weighed what happened on the last {last}{within}."
        if settings.get("response_type") == "nominal":
            drift = "each class's bias could follow slow cosines, by AIC"
        else:
            drift = "the bias could wander, as a Gaussian random walk with or without a return to its level"
        yield f"Those weights come from a fit in which {drift}."
    if settings["control"]:
        yield f"It controlled for {listing(settings['control'])}."
    if fixed := settings.get("fix"):
        values = [f"`{name}` at {value:g}" for name, value in fixed.items()]
        yield f"We fixed {listing(values, quote='')}."
    if settings.get("common"):
        yield f"Conditions were fitted together, with {listing(settings['common'])} in common."
    if fixed or settings.get("common"):
        yield "Each such constraint was tested by its likelihood ratio over the design effect, referred to F."


def dependence_sentence(result: Result, *, repeats: bool = True) -> Iterator[str]:
    """The rule for dependence, for an analysis that applies it, with or without its part on ``repeats``."""
    if allows_for_dependence(result):
        stimuli = " over any repeats of its stimulus, and" if repeats else ""
        yield (
            "Intervals and tests allow for dependence between trials. Each trial's influence on an estimate "
            f"was summed{stimuli} over ten batches of consecutive trials; where the batches varied more than "
            "chance allows, their variance and Student's t were used."
        )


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
            "Internal noise was fitted to the responses to repeated stimuli (the double-pass method), "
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
            "observer, with a weight for the last response in both models, was referred to χ² with one "
            "degree of freedom per step."
        )
