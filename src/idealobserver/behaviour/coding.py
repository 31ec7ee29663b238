"""Which response is the positive one, and which state it is correct for."""

from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, matches
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing


def response_counts(trials: Trials) -> dict[Any, int]:
    """The number of trials with each response, in sort order."""
    if trials.response is None:
        raise InputError("These trials have no responses. Name their column with `--response`.")
    codes, labels = encode(trials.response)
    return dict(zip(labels, np.bincount(codes[codes >= 0]).tolist(), strict=True))


def sizes_text(sizes: dict[Any, int]) -> str:
    """List labels with their numbers of trials."""
    return listing((f"`{label}` ({counted(n, 'trial')})" for label, n in sizes.items()), quote="", most=8)


def response_labels(trials: Trials, *, otherwise: str = "") -> tuple[Any, Any]:
    """The negative and the positive response. More are refused, with ``otherwise`` as a further cure."""
    sizes, column = response_counts(trials), trials.source.get("response", "response")
    labels = list(sizes)
    if len(labels) > 2:
        commonest = sorted(labels, key=lambda label: -sizes[label])[:2]
        keep = ",".join(str(label) for label in labels if label in commonest)
        raise InputError(
            f"Column `{column}` has {len(labels):,} response values, and two are needed: "
            f"{sizes_text(sizes)}. "
            f"Keep two, for example with `--where {column}={keep}`. {otherwise}".rstrip()
        )
    if len(labels) < 2:
        raise InputError(
            f"Column `{column}` holds only {listing(labels)} on {counted(len(trials), 'trial')}, "
            "and two values are needed. Check `--response` and `--where`, or collect more trials."
        )
    return in_order(labels, trials.positive)


def in_order(labels: list[Any], positive: object) -> tuple[Any, Any]:
    """Put the positive one of two sorted labels last."""
    if positive is None:
        return labels[0], labels[1]
    if len(found := matches(positive, labels)) != 1:
        raise InputError(f"`--positive` is `{positive}`, but the responses are {listing(labels)}. Name one.")
    return (labels[0], labels[1]) if found[0] == labels[1] else (labels[1], labels[0])


def check_states(trials: Trials, labels: tuple[Any, Any]) -> None:
    """Refuse two states that cannot be matched with the two responses."""
    states = [] if trials.state is None else encode(trials.state)[1]
    if len(states) == 2 and not all(len(matches(label, states)) == 1 for label in labels):
        ordered = encode(np.array(labels, dtype=object))[1]
        later_state = is_label(np.asarray(trials.state), states[1])
        agree = later_state == is_label(np.asarray(trials.response), ordered[1])
        usual = ordered if agree.mean() >= 0.5 else ordered[::-1]
        example = " ".join(f"{state}={label}" for state, label in zip(states, usual, strict=True))
        raise InputError(
            f"The states are {listing(states)} but the responses are {listing(ordered)}. Say which "
            f"response is correct for each state, with `--map` (`state_map` in Python). "
            f"Most responses fit `--map {example}`."
        )


def is_correct(trials: Trials) -> Bools:
    """On which trials the response had the state's label."""
    if trials.state is None or trials.response is None:
        raise InputError("Accuracy needs trials with both states and responses.")
    (states, truths), (responses, said) = encode(trials.state), encode(trials.response)
    places = [[truths.index(found) for found in matches(label, truths)] for label in said]
    if not any(places) and len(truths) > 1:
        raise InputError(
            f"The states are {listing(truths, most=4)} but the responses are {listing(said, most=4)}, "
            "so none is correct. Give them the same labels. Continuous reports have no accuracy."
        )
    correct: Bools = np.array([*(place[0] if place else -2 for place in places), -2])[responses] == states
    return correct


def is_label(values: Labels, label: object) -> Bools:
    """Which values mean this label."""
    codes, labels = encode(values)
    meant = matches(label, labels)
    return np.array([*(found in meant for found in labels), False])[codes]
