"""The methods paragraph of `threshold`."""

from idealobserver.behaviour.thresholds.summary import curve_text
from idealobserver.core.result import Result
from idealobserver.core.wording import counted
from idealobserver.reporting.sentences import mean_sentences, trial_sentences


def methods(result: Result) -> str:
    """The paragraph."""
    settings, table = result.settings, result.tables["thresholds"]
    outcome = "a correct response" if settings["forced_choice"] else f"the response `{settings['positive']}`"
    lapses = "on the lapse rate (10 λ, with λ at most 0.2) and " if settings["lapse"] == "fit" else ""
    height = (
        "midway between its asymptotes"
        if settings["criterion"] == "midpoint"
        else f"at {settings['criterion']:g}, lapses included"
    )
    sentences = [
        *trial_sentences(result, int(table["n_trials"].sum())),
        f"The probability of {outcome} was {curve_text(settings)}.",
        f"We maximised its likelihood, with a weak penalty {lapses}on slopes too steep for the levels' "
        "spacing.",
        f"The threshold is the level at which the curve was {height}, with a 95% profile-likelihood "
        "interval.",
        "Goodness of fit is a score test over levels and blocks.",
    ]
    if n_wide := int((table["dispersion"] > 1).sum()):
        sentences.append(
            f"For {counted(n_wide, 'curve')}, intervals were widened by the estimated overdispersion."
        )
    if "differences" in result.tables:
        sentences.append(
            "Intervals on differences combine those of both thresholds, and p-values are Holm-corrected."
        )
    return " ".join([*sentences, *mean_sentences(result)])
