"""The link to behaviour in a report: its section, and its sentences for the methods paragraph."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.core.wording import listing
from idealobserver.fmri.links.link import LEAST_STRETCH
from idealobserver.fmri.links.pairing import beside_accuracy
from idealobserver.fmri.study import group_columns
from idealobserver.reporting.parts import INTERVAL, Columns, Section, grid

_COLUMNS: Columns = {
    "Contrast": "contrast",
    "State: balanced accuracy": "balanced_accuracy",
    "State: information (nats)": "information_nats",
    "Label: mean error": "mean_error",
    "Response: weight": "weight",
    **INTERVAL,
    "Choice probability": "choice_probability",
    "Correlation": "correlation",
    "p": "p",
    "p, corrected": "p_corrected",
    "Trials": "n_trials",
    "Subjects": "n_subjects",
}


def link_sections(result: Result) -> Iterator[Section]:
    """What each region holds about the state, beside its link to the response."""
    if "behaviour" not in result.tables:
        return
    by = group_columns(result)
    titles = {"group_behaviour": "Links, over subjects", "behaviour": "Links"}
    yield Section(
        "What was there, and what predicted the response",
        "A region may tell the states apart without the observer using it. The weight asks whether its "
        "held-out evidence varies with the response among trials of one state. A region that only prepares "
        "the movement passes too, so a link shows prediction and not cause.",
        figures=["behaviour"],
        grids=[
            grid(result, title, name, _COLUMNS, table=beside_accuracy(result, name), by=by)
            for name, title in titles.items()
            if name in result.tables
        ],
    )


def link_sentences(result: Result, compared: str, weight: str) -> Iterator[str]:
    """``compared`` names the two things that were correlated, and ``weight`` the kind of coefficient."""
    if "behaviour" not in result.tables:
        return
    yield regression_sentences(result, compared)
    yield (
        "The residuals' correlation was tested by Student's t over the stretches, with Holm's correction. "
        f"The weight is the {weight} coefficient per residual standard deviation of the evidence."
    )
    if "group_behaviour" in result.tables:
        yield "Over subjects, the weights entered a random-effects model with cluster-robust tests."


def regression_sentences(result: Result, compared: str) -> str:
    """What was held constant, in regions and in spheres alike."""
    controls = result.settings["control"]
    controlled = f", as well as {listing(controls)}, alone and times the state" if controls else ""
    return (
        f"For the link to behaviour, each run was cut into equal stretches of at least {LEAST_STRETCH} "
        f"trials. From {compared} we regressed out each stretch's mean, the place in the run, and the "
        f"present, previous and next states{controlled}."
    )
