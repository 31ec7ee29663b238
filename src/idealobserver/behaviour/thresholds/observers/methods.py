"""The methods paragraph of `observer_threshold` and `dots.threshold`."""

from idealobserver.core.result import Result
from idealobserver.core.wording import listing


def methods(result: Result) -> str:
    """The paragraph."""
    settings, table = result.settings, result.tables["thresholds"]
    observers = listing(table["observer"].unique()) if "observer" in table else settings["observer"]
    sentences = [
        f"With idealobserver {result.version} (seed {result.seed}) we found the {settings['level']} at which "
        f"{observers} reached an accuracy of {settings['criterion']:g}.",
        *settings.get("descriptions", []),
    ]
    if table["exact"].any():
        sentences.append(
            "Exact thresholds solve for the observer's computed accuracy, in which ties count half."
        )
    if not table["exact"].all():
        sentences.append(
            f"Simulated thresholds rest on up to {table['n_trials'].max():,} trials each, placed "
            "adaptively. A probit was fitted to those near the criterion, and gave a 95% "
            "profile-likelihood interval."
        )
    if "efficiency" in result.tables:
        sentences.append("Efficiency is the squared ratio of the model's threshold to the recorded one.")
    return " ".join(sentences)
