"""Errors, warnings, and the checks of settings."""

from collections.abc import Collection, Hashable, Sequence
from copy import copy
from numbers import Integral
from typing import Self

from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.wording import listing


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure.

    It is a kind of `ValueError`.

    Examples
    --------
    >>> import idealobserver as ido
    >>> try:
    ...     ido.sensitivity(hits=12, n_signal=10, false_alarms=2, n_noise=10)
    ... except ido.InputError as error:
    ...     print(error)
    `hits` is 12. Give a whole number from 0 to 10.
    """


class NotMeasurableError(Exception):
    """These trials do not determine a number. The ``reason`` becomes that number's status."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.reason = Reason(cause, detail)

    def __str__(self) -> str:
        return str(self.reason)


class IdealObserverWarning(UserWarning):
    """A scientific warning about a result. Its text is also in the result's ``warnings``.

    See Also
    --------
    NotMeasurableWarning : The kind for a missing number.
    PoorFitWarning : The kind for a model that fits badly.

    Examples
    --------
    A script can stop at any such warning, by turning them all into errors:

    >>> import warnings, idealobserver as ido
    >>> with warnings.catch_warnings(action="error", category=ido.IdealObserverWarning):
    ...     result = ido.observer_threshold(lambda d_prime: ido.cues.GaussianTask([d_prime]), levels=(0, 5))
    >>> result.warnings
    ()
    """

    group = ""  # whose trials it is about, as in "subject S1"

    def __str__(self) -> str:
        text = super().__str__()
        return f"{self.group}: {text}" if self.group else text

    def about(self, group: str) -> Self:
        """The same warning, for one group of several."""
        named = copy(self)
        named.group = group
        return named


class NotMeasurableWarning(IdealObserverWarning):
    """A number could not be measured, and its cell is empty.

    The cell holds NaN, and the table's ``status`` column gives the reason.

    Examples
    --------
    Weights are in units of the internal noise, so those of an observer without noise cannot be measured:

    >>> import warnings, idealobserver as ido
    >>> trials = ido.simulate(ido.cues.GaussianTask([1.0]), ido.LinearObserver([1.0], noise=0), n_trials=200)
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     fit = ido.fit_weights(trials)
    >>> caught[0].category.__name__, fit.weights.tolist()
    ('NotMeasurableWarning', [nan])
    """


class PoorFitWarning(IdealObserverWarning):
    """A model was fitted, but describes the responses badly or is poorly constrained by them.

    The numbers are still given. Look at the result's figures before you rely on them.

    Examples
    --------
    Accuracy that jumps up and down with the level fits no psychometric curve:

    >>> import warnings, pandas as pd, idealobserver as ido
    >>> counts = pd.DataFrame({"level": range(1, 7), "right": [100, 160, 125, 190, 165, 199], "n": 200})
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     result = ido.threshold(counts, level="level", correct="right", n_trials="n")
    >>> ido.PoorFitWarning in [warning.category for warning in caught]
    True
    """


def unmeasured(what: str, status: Status) -> list[IdealObserverWarning]:
    """The warning that a number could not be measured, unless its status is ok."""
    if status == OK:
        return []
    return [NotMeasurableWarning(f"{what} could not be measured: {status}.")]


def check_count(name: str, value: int, *, least: int = 0, most: int | None = None) -> None:
    """Refuse a setting that is not a whole number in its range."""
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{option(name)} is {value!r}. Give a whole number {allowed}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a setting that is not among its choices."""
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"{option(name)} is {value!r}. Choose from {listing(choices)}.")


def refuse(options: Collection[str], beside: str) -> None:
    """Stop at options that would silently do nothing."""
    if options:
        named = listing(map(option, options), quote="")
        raise InputError(f"{named} would have no effect with {beside}. Leave that out.")
