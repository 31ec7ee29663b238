"""Sentences that the methods paragraphs of all analyses of trial tables share."""

from collections.abc import Iterator

from idealobserver.core.result import Result
from idealobserver.core.wording import counted, listing


def trial_sentences(result: Result, n_trials: int | None) -> Iterator[str]:
    """What was analysed, and what was left out."""
    settings = result.settings
    trials = "simulated trials" if settings.get("simulated") else "trials"
    number = "" if n_trials is None else f"{n_trials:,} "
    each = f", separately for each {listing(settings['by'])}" if settings["by"] else ""
    yield f"We analysed {number}{trials} with idealobserver {result.version} (seed {result.seed}){each}."
    if reasons := dict(result.tables["dropped"].groupby("reason")["n_trials"].sum()):
        detail = "; ".join(f"{why}: {number:,}" for why, number in reasons.items())
        yield f"We left out {counted(sum(reasons.values()), 'further trial')} ({detail})."


def internal_noise_sentences(result: Result) -> Iterator[str]:
    """How repeated stimuli were used."""
    if "internal_noise" in result.tables:
        yield (
            "Internal noise was fitted to the responses to repeated stimuli (Burgess and Colborne, 1988), "
            "with a profile-likelihood interval."
        )


def mean_sentences(result: Result) -> Iterator[str]:
    """How groups were averaged."""
    if by := result.settings["by"]:
        within = f", within each {listing(by[1:])}" if by[1:] else ""
        yield f"Means over `{by[0]}`{within} have Student's t intervals."
