"""Sentences that the methods paragraphs of several analyses share."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing


def software(result: Result) -> str:
    """The version and the seed, from which a result can be computed again."""
    return f"idealobserver {result.version} (seed {result.seed})"


def trial_sentences(result: Result, n_trials: int | None) -> Iterator[str]:
    """What was analysed, and what was left out."""
    settings = result.settings
    trials = "simulated trials" if settings.get("simulated") else "trials"
    if n_trials is not None:
        trials = f"{n_trials:,} {trials}"
    separately = f", separately for each {listing(settings['by'])}" if settings["by"] else ""
    yield f"We analysed {trials} with {software(result)}{separately}."

    n_dropped = result.tables["dropped"].groupby("reason")["n_trials"].sum()
    if len(n_dropped):
        detail = "; ".join(f"{reason}: {count:,}" for reason, count in n_dropped.items())
        yield f"We left out {counted(n_dropped.sum(), 'further trial')} ({detail})."
