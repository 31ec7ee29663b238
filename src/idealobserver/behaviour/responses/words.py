"""How summaries, figures and reports speak of each type of response."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from idealobserver.core.wording import listing


class Words(NamedTuple):
    """``coding`` is a summary's line, ``unit`` labels an axis, and the others are sentences of a report."""

    coding: str
    unit: str
    weight: str
    model: str
    lapses: str


_IF_EASY = "between 0 and 0.2, and kept where 20 trials had a response too unlikely to be anything else"
_WORDS = {
    "ordinal": Words(
        "The responses are ratings from {lowest} to {highest}, and positive weights favour higher ones.",
        "noise SDs/unit",
        "A positive weight favours higher ratings. A weight of 1 means that one unit of the feature moves "
        "the decision by one standard deviation of the internal noise",
        "We modelled the rating as the interval between criteria in which b + w·x plus Gaussian noise fell "
        "(an ordered probit), or on a share λ of trials as any category",
        _IF_EASY,
    ),
    "nominal": Words(
        "The responses are choices among {classes}.",
        "log odds/unit",
        "A weight is in log odds per unit of the feature. A feature of each alternative has one weight for "
        "all; any other has one for each class, and these sum to zero",
        "We modelled the choice as the softmax of each class's bias plus its weighted features (a "
        "multinomial logit), or on a share λ of trials as any class",
        _IF_EASY,
    ),
    "continuous": Words(
        "The responses are measurements.",
        "response units/unit",
        "A weight is the change in the response per unit of the feature",
        "We modelled the response as b + w·x plus Gaussian noise, or on a share λ of trials as a draw from a "
        "Cauchy distribution about the responses' median, as wide as their interquartile range or, if that "
        "fitted clearly better, a multiple of it",
        "between 0 and 0.5",
    ),
    "circular": Words(
        "The responses and the features are angles with a period of {period:g}.",
        "share",
        "A weight is the feature's share in the direction that the response follows. The weights sum to 1",
        "We modelled the response as b plus the direction of the weighted sum of the features' unit vectors, "
        "with von Mises noise, or on a share λ of trials as any angle",
        "between 0 and 1",
    ),
}


def words_for(settings: Mapping[str, Any]) -> Words | None:
    """The wording for a result's type of response, or None for binary responses."""
    words = _WORDS.get(settings.get("response_type", ""))
    if words is None:
        return None
    facts = {
        "lowest": _rating(settings.get("negative")),
        "highest": _rating(settings.get("positive")),
        "classes": listing(settings.get("classes", [])),
        "period": settings.get("period"),
    }
    return words._replace(coding=words.coding.format(**facts))


def _rating(value: object) -> str:
    return f"{value:g}" if isinstance(value, float | int) else ""
