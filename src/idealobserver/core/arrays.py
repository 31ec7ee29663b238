"""Names for array types, and the blocks that bound the memory of array work."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from idealobserver.core.errors import InputError

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]


def as_floats(values: Any, name: str) -> Floats:
    """An argument as an array of numbers."""
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers only, in rows of one length: {error}") from error


def unwrapped(values: Any) -> Floats:
    """An array, or for a single trial its one number."""
    found: Floats = np.asarray(values)[()]
    return found


def sums_by(codes: Ints, *columns: Floats) -> list[Floats]:
    """Each column's sum for each code."""
    return [np.bincount(codes, column).astype(float, copy=False) for column in columns]


def rows_by(codes: Ints) -> list[Ints]:
    """The positions that have each code."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def weighed(intervals: list[Floats], weights: Floats) -> Floats:
    """The first interval's rows times the weights, less the second's if there is one."""
    return reduce(np.subtract, ((each @ weights.astype(each.dtype)).astype(float) for each in intervals))


def blocks(length: int, size: int) -> Iterator[slice]:
    """Cover ``range(length)`` with slices of at most ``size`` items (and at least one)."""
    size = max(size, 1)
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))
