"""Errors, warnings, and the wording that their messages share."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral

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


def listing(items: Iterable[object], *, quote: str = "`", most: int = 12) -> str:
    """Write items as prose, and count those past the first few.

    Examples
    --------
    >>> listing(["a", "b", "c"])
    '`a`, `b` and `c`'
    """
    words = [f"{quote}{item}{quote}" for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in ``1 trial`` or ``2,000 trials``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(status: str) -> str:
    """The few words with which a status begins."""
    return status.split(":")[0].split(".")[0].split(" (")[0]


def p_text(p: float, *, named: bool = False) -> str:
    """Write a p-value, alone or as in ``p = 0.012``."""
    if p <= 0.001:
        return "p ≤ 0.001" if named else "≤ 0.001"
    return f"p = {p:.3f}" if named else f"{p:.3f}"


def check_count(name: str, value: int, *, least: int = 0, most: int | None = None) -> None:
    """Refuse a setting that is not a whole number in its range."""
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"`{name}` is {value!r}. Give a whole number {allowed}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a setting that is not among its choices."""
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"`{name}` is {value!r}. Choose from {listing(choices)}.")
