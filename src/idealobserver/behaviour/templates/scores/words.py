"""How summaries, figures and reports speak of the templates of each type of response."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from idealobserver.core.wording import listing


class Words(NamedTuple):
    """The meaning of a sign, the units of two methods, and parts of the methods paragraph."""

    coding: str
    smooth_unit: str
    average_unit: str
    model: str
    average: str
    scores: str = ""


_MEAN_DIFFERENCE = "Mean difference (stimulus units)"
_ERRORS = Words(
    "Positive values raise the response.",
    "Weight (response units/unit)",
    "Covariance (stimulus × response)",
    "a linear model of the response with Gaussian noise and Cauchy lapses",
    "the covariance of each pixel with the response, in which likely lapses count for less",
    "Each response was replaced by its score in a fit without pixels: a line in any true value, with "
    "Gaussian noise and Cauchy lapses.",
)
_WORDS = {
    "binary": Words(
        "Positive values favour the response `{positive}` over `{negative}`.",
        "Weight (noise SDs/unit)",
        _MEAN_DIFFERENCE,
        "a probit model",
        "the mean stimulus of one response less that of the other",
    ),
    "ordinal": Words(
        "Positive values favour higher ratings, which run from {negative:g} to {positive:g}.",
        "Weight (noise SDs/unit)",
        "Slope (stimulus units/SD)",
        "an ordered probit model",
        "the slope of each pixel on the ratings' scores, per SD of the decision variable",
        "Each rating was replaced by its score in an ordered probit without pixels: the mean of a standard "
        "normal variable between that rating's criteria.",
    ),
    "nominal": Words(
        "There is a template for each of {listed}, in that order. Positive values favour that response.",
        "Weight (log odds/unit)",
        _MEAN_DIFFERENCE,
        "a multinomial logit, which sum to zero over the classes,",
        "the mean stimulus of each response less that of the others",
        "Each class was scored as 1 where it was chosen and 0 elsewhere, and every p-value is also corrected "
        "over the classes, by the maximum.",
    ),
    "continuous": _ERRORS,
    "circular": _ERRORS._replace(
        coding="Positive values turn the response towards larger angles, with a period of {period:g}.",
        model="a linear model of the angle with von Mises noise and uniform guesses",
        scores="Each response was replaced by its score in a fit without pixels: any true angle plus a bias, "
        "with von Mises noise and uniform guesses.",
    ),
}


def words_of(settings: Mapping[str, Any]) -> Words:
    """Those for a result's responses."""
    words = _WORDS[settings.get("response_type", "binary")]
    return words._replace(coding=words.coding.format(**settings, listed=listing(settings.get("classes", []))))
