"""Which type of response some trials hold: the one that was named, or one that cannot be mistaken."""

from numbers import Real
from typing import Literal, TypeAlias, get_args

import numpy as np

from idealobserver.behaviour.coding import (
    response_counts,
    response_labels,
    share_of_two,
    sizes_text,
    stray_codes,
)
from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.choices import Choices
from idealobserver.behaviour.responses.types import Measurements, Ratings, ResponseType, numbers_of
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.io.features import ALTERNATIVES

TypeName: TypeAlias = Literal["binary", "ordinal", "nominal", "continuous", "circular"]

# Numbers with more values than this are measurements. Fewer may be ratings, keys or codes for time-outs.
MOST_CATEGORIES = 30
# Two responses that make up this share are still two responses, however many stray codes there are.
_MOSTLY_TWO = 0.8
# Each further category brings a criterion, or a weight for every feature.
_MOST_IF_NAMED = {"ordinal": 101, "nominal": 50}
_NO_ANSWER = (99, 999, 9999, 99999)  # the usual codes, of either sign
_PERIODS = (360, 180, 2 * np.pi, np.pi)
# Angles reach both ends of their range: this share of them lies in each outer tenth. Of normal columns,
# about 0.3% do.
_AT_EACH_END = 0.02
_OUTER_TENTH = 0.8  # where that begins, if the range runs from −1 to 1
_WIDEST_RADIANS = 7  # a longer period is in degrees
_ROUNDING = 1.002  # π may have been saved as 3.142


def response_type_of(
    trials: Trials,
    name: TypeName | None = None,
    period: float | None = None,
    *,
    most_categories: int = MOST_CATEGORIES,
    features_too: bool = True,
) -> ResponseType:
    """The type of these trials' responses. With ``features_too``, angles among the features also show one."""
    sizes = response_counts(trials)
    if name is None:
        name = _evident(trials, period, most_categories, features_too=features_too)
    check_choice("response_type", name, get_args(TypeName))
    _check_options(trials, name, period)
    if name == "binary":
        return ResponseType(
            response_labels(trials, otherwise=f"Or choose another {option('response_type')}.")
        )

    column = trials.source.get("response", "response")
    numbers = numbers_of(trials, "response")
    if name != "nominal" and (wrong := ~np.isfinite(numbers)).any():
        cure = "number the categories in their order" if name == "ordinal" else "correct those cells"
        raise InputError(
            f"{name.capitalize()} responses must be numbers, but `{column}` has "
            f"`{np.asarray(trials.response)[wrong][0]}` or the like on {counted(int(wrong.sum()), 'trial')}. "
            f"Empty those cells if they are no answers, or {cure}."
        )
    labels = list(sizes) if name == "nominal" else np.unique(numbers).tolist()
    if not 2 <= len(labels) <= _MOST_IF_NAMED.get(name, len(labels)):
        most = f", and at most {_MOST_IF_NAMED[name]}" if name in _MOST_IF_NAMED else ""
        raise InputError(
            f"Column `{column}` has {counted(len(labels), 'value')}. {name.capitalize()} responses need at "
            f"least two{most}. Check {option('response')} and {option('response_type')}."
        )
    if name == "ordinal":
        _check_no_code(labels, column)
    if period is not None:
        if period > _WIDEST_RADIANS and any(_fills_circle(numbers, circle) for circle in (2 * np.pi, np.pi)):
            raise InputError(
                f"{option('period')} is {period:g}, but `{column}` fills a range of π or 2π, as radians do. "
                f"Give {option('period', 6.283185)} or 3.141593; or for angles too small to wrap, "
                f"{option('response_type', 'continuous')} in its place."
            )
        return Directions(period=float(period))
    if name == "continuous":
        return Measurements()
    return Ratings(tuple(labels)) if name == "ordinal" else Choices(tuple(labels))


def _evident(trials: Trials, period: float | None, most_categories: int, *, features_too: bool) -> TypeName:
    sizes = response_counts(trials)
    if period is not None:
        return "circular"
    if trials.source.get(ALTERNATIVES):
        return "nominal"
    if len(sizes) <= 2:
        return "binary"

    column = trials.source.get("response", "response")
    numbers = numbers_of(trials, "response")
    n_distinct = len(np.unique(numbers[np.isfinite(numbers)]))
    if n_distinct <= most_categories or share_of_two(trials) >= _MOSTLY_TWO:
        raise InputError(
            f"Column `{column}` has {len(sizes):,} response values: {sizes_text(sizes)}. Say what they are "
            f"with {option('response_type')}: `ordinal` for ratings, `nominal` for a choice among several, "
            f"or `continuous`.{stray_codes(trials)}"
        )
    columns = {column: numbers}
    if features_too:
        shown = True if trials.shown is None else trials.shown
        columns |= dict(zip(trials.names, np.where(shown, trials.features, np.nan).T, strict=True))
    for name, values in columns.items():
        for circle in _PERIODS:
            if _fills_circle(values[np.isfinite(values)], circle):
                raise InputError(
                    f"Column `{name}` reaches both ends of a range of {circle:.4g}, as angles do. If they "
                    f"are, give {option('period', round(circle, 6))}, or 180 for orientations in degrees. If "
                    f"not, give {option('response_type', 'continuous')}."
                )
    return "continuous"


def _check_no_code(ratings: list[float], column: str) -> None:
    """Refuse a code such as 99 that lies further from the scale than that is long."""
    scale = [rating for rating in ratings if abs(rating) not in _NO_ANSWER]
    for code in (ratings[0], ratings[-1]):
        if len(scale) > 1 and max(scale[0] - code, code - scale[-1]) > scale[-1] - scale[0]:
            raise InputError(
                f"Column `{column}` has ratings from {scale[0]:g} to {scale[-1]:g}, and also {code:g}. If "
                f"that is no answer, leave it out with {option('where')}. If it is one, renumber it."
            )


def _fills_circle(values: Floats, period: float) -> bool:
    """Whether values lie within one period, and reach both of its ends."""
    if not len(values):
        return False
    if period % 1 and not (values % 1).any():  # whole numbers, such as levels of ±3, are no radians
        return False
    for middle in (period / 2, 0):  # angles run from 0, or about it
        offsets = (values - middle) / (period / 2)
        in_range = np.abs(offsets).max() <= _ROUNDING
        at_rarer_end = min(np.mean(offsets < -_OUTER_TENTH), np.mean(offsets > _OUTER_TENTH))
        if in_range and at_rarer_end >= _AT_EACH_END:
            return True
    return False


def _check_options(trials: Trials, name: str, period: float | None) -> None:
    if (name == "circular") != (period is not None):
        raise InputError(
            f"{option('period')} and circular responses go together. Give the angle after which they repeat, "
            f"such as 360, or 180 for orientations; or choose another {option('response_type')} without it."
        )
    if period is not None and not (isinstance(period, Real) and 0 < period < np.inf):
        raise InputError(f"{option('period')} is {period}. Give a number above 0, such as 360.")
    if trials.positive is not None and name != "binary":
        raise InputError(f"{option('positive')} does not apply to {name} responses. Leave it out.")
    if (patterns := trials.source.get(ALTERNATIVES)) and name != "nominal":
        raise InputError(
            f"{listing(patterns)} gives each alternative a feature, which needs "
            f"{option('response_type', 'nominal')}."
        )
