"""Which response is the positive one, and which state it is correct for."""

from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools
from idealobserver.core.errors import InputError
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing

# Leaving out a common third answer, such as "same", inflates the weights: 30% of them make 1 into 1.38.
_MOST_LEFT_OUT = 0.05


def response_counts(trials: Trials) -> dict[Any, int]:
    """The number of trials with each response, in sort order."""
    if trials.response is None:
        raise InputError(f"These trials have no responses. Name their column with {option('response')}.")
    return trials.coded("response").counts


def sizes_text(sizes: dict[Any, int]) -> str:
    """List labels with their numbers of trials."""
    return listing((f"`{label}` ({counted(n, 'trial')})" for label, n in sizes.items()), quote="", most=8)


def response_labels(trials: Trials, *, otherwise: str = "") -> tuple[Any, Any]:
    """The negative and the positive response. More are refused, with ``otherwise`` as a further cure."""
    sizes = response_counts(trials)
    labels = list(sizes)
    column = trials.source.get("response", "response")
    if len(labels) > 2:
        raise InputError(
            f"Column `{column}` has {len(labels):,} response values, and two are needed: "
            f"{sizes_text(sizes)}.{stray_codes(trials)} {otherwise}".rstrip()
        )
    if len(labels) < 2:
        raise InputError(
            f"Column `{column}` holds only {listing(labels)} on {counted(len(trials), 'trial')}, and two "
            f"values are needed. Check {option('response')} and {option('where')}, or collect more trials."
        )
    return in_order(labels, trials.positive)


def share_of_two(trials: Trials) -> float:
    """The share of the trials that have one of the two commonest responses."""
    return float(sum(sorted(response_counts(trials).values())[-2:])) / len(trials)


def stray_codes(trials: Trials) -> str:
    """A sentence on how to come to two responses. It leaves out only what is too rare to be an answer."""
    if 1 - share_of_two(trials) >= _MOST_LEFT_OUT:
        return f" To join some of them, or to empty a code for no answer, use {option('derive')}."
    sizes = response_counts(trials)
    commonest = sorted(sizes, key=lambda label: -sizes[label])[:2]
    keep = {trials.source.get("response", "response"): [label for label in sizes if label in commonest]}
    return f" If the rare ones are no answers, keep two with {option('where', keep)}."


def in_order(labels: list[Any], positive: object) -> tuple[Any, Any]:
    """Put the positive one of two sorted labels last."""
    first, second = labels
    meant = [second] if positive is None else matches(positive, labels)
    if len(meant) != 1:
        raise InputError(
            f"{option('positive')} is `{positive}`, but the responses are {listing(labels)}. Name one."
        )
    return (first, second) if meant[0] == second else (second, first)


def check_states(trials: Trials) -> None:
    """Refuse two states that cannot be matched with the two responses."""
    if trials.state is None:
        return
    states = trials.coded("state")
    responses = trials.coded("response")
    if len(states.labels) != 2 or all(len(matches(label, states.labels)) == 1 for label in responses.labels):
        return
    in_step = np.mean(states.codes == responses.codes) >= 0.5
    usual = responses.labels if in_step else responses.labels[::-1]
    example = option("state_map", dict(zip(states.labels, usual, strict=True)))
    raise InputError(
        f"The states are {listing(states.labels)} but the responses are {listing(responses.labels)}. Say "
        f"which response is correct for each state, with {option('state_map')}. Most responses fit {example}."
    )


def is_correct(trials: Trials) -> Bools:
    """On which trials the response had the state's label."""
    if trials.state is None or trials.response is None:
        raise InputError("Accuracy needs trials with both states and responses.")
    states = trials.coded("state")
    responses = trials.coded("response")
    # For each response, the code of the state that it names. −2 is no state's code, not even a missing one's.
    named = np.full(len(responses.labels) + 1, -2)
    for code, label in enumerate(responses.labels):
        if found := matches(label, states.labels):
            named[code] = states.labels.index(found[0])
    if named.max() < 0 and len(states.labels) > 1:
        raise InputError(
            f"The states are {listing(states.labels, most=4)} but the responses are "
            f"{listing(responses.labels, most=4)}, so none is correct. Give them the same labels. Continuous "
            "reports have no accuracy."
        )
    correct: Bools = named[responses.codes] == states.codes
    return correct
