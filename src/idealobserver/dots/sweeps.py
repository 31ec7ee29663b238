"""One stimulus at several values of its settings."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import product
from math import prod
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from idealobserver.core.errors import InputError, check_choice
from idealobserver.core.group_tables import GroupKey, group_name
from idealobserver.core.grouping import check_n_groups
from idealobserver.core.options import option
from idealobserver.core.serial import plain
from idealobserver.dots.random_dots import RandomDots
from idealobserver.dots.stimulus.display import RATES

# Each setting that is varied, and its values.
Sweep: TypeAlias = Mapping[str, Iterable[Any]]

# The threshold is itself a coherence, and no observer sees the size with which dots are drawn.
_FIXED = ("coherence", "dot_size")
_SETTINGS = [*(each.name for each in fields(RandomDots) if each.name not in _FIXED), *RATES.values()]
_WORDS = ("task", "signal", "noise", "aperture", "edges", "pattern")
_MAY_BE_NONE = ("positions", "lifetime", "sheets")
_MAY_BE_SEVERAL = ("displacement", "speed", "direction_deg", "sheets")


def swept(dots: RandomDots, sweep: Sweep) -> tuple[list[str], dict[GroupKey, RandomDots]]:
    """The columns that tell the stimuli apart, and the stimulus for every combination of the values.

    The first column is always ``n_dots``, which may follow from a density.
    """
    values = {name: _checked_values(name, given) for name, given in sweep.items()}
    others = [name for name in values if name != "n_dots"]
    check_n_groups(prod(map(len, values.values())), list(values))
    stimuli = {}
    for combination in product(*values.values()):
        changes = dict(zip(values, combination, strict=True))
        labels = [_label(changes[name]) for name in others]
        try:
            stimulus = dots.varied(**changes)
        except InputError as error:
            if not others:
                raise
            raise InputError(f"With {group_name(others, labels)}: {error}") from error
        stimuli[stimulus.n_dots, *labels] = stimulus
    return ["n_dots", *others], stimuli


def _checked_values(name: str, given: Iterable[Any]) -> list[Any]:
    """One setting's values, in ascending order if they are all numbers."""
    check_choice("sweep", name, _SETTINGS)
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    values = [plain(value) for value in ([given] if is_one else given)]
    if not values:
        raise InputError(f"`{name}` has no values. Give at least one.")
    for value in values:
        if not _suits(name, value):
            raise InputError(
                f"{option('sweep')} gives `{name}` the value `{value}`. Give each as for {option(name)}."
            )
    return sorted(values) if all(isinstance(value, Real) for value in values) else values


def _suits(name: str, value: object) -> bool:
    """Whether a value is of the setting's type. The stimulus checks its range."""
    if name in _WORDS:
        return isinstance(value, str)
    if value is None:
        return name in _MAY_BE_NONE
    if isinstance(value, list | tuple):
        return name in _MAY_BE_SEVERAL and bool(value) and all(isinstance(each, Real) for each in value)
    return isinstance(value, Real)


def _label(value: Any) -> Any:
    """A value as one cell of a table."""
    if value is None:
        return "none"
    if np.ndim(value):
        return " ".join(f"{each:g}" for each in value)
    return value
