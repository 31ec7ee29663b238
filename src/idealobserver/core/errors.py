"""Errors, warnings, and the checks of settings."""

from collections.abc import Hashable, Sequence
from numbers import Integral

from idealobserver.core.wording import listing

OK = "ok"


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""


class NotMeasurableError(Exception):
    """These trials do not determine a number. The message becomes that number's ``status``."""


class IdealObserverWarning(UserWarning):
    """A scientific doubt about a result. Its text is also in the result's ``warnings``."""


class NotMeasurableWarning(IdealObserverWarning):
    """A number could not be measured, and its cell is empty."""


class PoorFitWarning(IdealObserverWarning):
    """A model was fitted, but describes the responses badly or is poorly constrained by them."""


def unmeasured(what: str, status: str) -> list[IdealObserverWarning]:
    """The doubt that a number could not be measured, unless its status is ok."""
    return [] if status == OK else [NotMeasurableWarning(f"{what} could not be measured: {status}.")]


def check_count(name: str, value: int, *, least: int = 0, most: int | None = None) -> None:
    """Refuse a setting that is not a whole number in its range."""
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"`{name}` is {value!r}. Give a whole number {allowed}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a setting that is not among its choices."""
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"`{name}` is {value!r}. Choose from {listing(choices)}.")
