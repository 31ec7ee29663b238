"""Fields that hold a vector for each block of trials, which must be told from a trace for each trial.

``data(k).x`` and ``data(k).y`` look the same in both. The response decides, since a trial has just one.
"""

from collections.abc import Sequence
from itertools import chain
from math import prod
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import all_matching, usual_columns
from idealobserver.io.media.arrays import is_numeric_array
from idealobserver.io.media.matlab import struct_array
from idealobserver.io.tables.cells import MOST_OBJECTS, Table, check_size

# What is shorter is more likely a setting than a column of trials.
FEWEST_ROWS = 20
# Fewer responses in one element are more likely one trial's several keys, or the x and y of a click.
_FEWEST_IN_BLOCK = 8

_Lengths = tuple[int, ...]


def is_vector(value: Any) -> bool:
    """Whether this is an array or a list with one axis."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list) and not any(isinstance(each, dict | list) for each in value[:1])


def end_to_end(
    table: Table, fields: dict[str, Any], n_rows: int, outcomes: Sequence[str]
) -> tuple[dict[str, Any], int]:
    """If the rows are blocks with vectors of trials, the fields and the number of those trials."""
    per_row: dict[str, Any] = {
        key: each
        for key, each in fields.items()
        if isinstance(each, list | np.ndarray) and len(each) == n_rows
    }
    lengths = _block_lengths(per_row, n_rows, outcomes)
    if lengths is None:
        return fields, n_rows
    check_size(sum(lengths), len(per_row), table.name, MOST_OBJECTS)

    joined: dict[str, Any] = {}
    for key, parts in {**per_row, "element": range(1, n_rows + 1)}.items():
        if _are_letters(parts, lengths):
            joined[key] = list("".join(parts))
        elif all(isinstance(part, str | int | float | np.number) or not len(_values(part)) for part in parts):
            singles = [next(iter(_values(part)), None) for part in parts]
            joined[key] = np.repeat(np.array(singles, dtype=object), lengths)
        elif _lengths(parts) == lengths:
            joined[key] = list(chain.from_iterable(map(_values, parts)))
        elif all(is_matrix(part) for part in parts) and tuple(map(len, parts)) == lengths:
            joined[key] = pd.concat(map(pd.DataFrame, parts)).to_numpy()
    table.notes.append(
        f"The vectors of the {n_rows:,} elements in {table.name} are put end to end, as blocks of trials."
    )
    return fields | joined, sum(lengths)


def flat_matrices(table: Table, fields: dict[str, Any], outcomes: Sequence[str]) -> dict[str, Any]:
    """Where the response is a matrix, as in ``choice(block, trial)``, all of its shape become vectors."""
    arrays = {key: each for key, each in fields.items() if isinstance(each, np.ndarray)}
    matrices = {key: each for key, each in arrays.items() if each.ndim > 1 and each.size >= FEWEST_ROWS}
    deciding = all_matching(outcomes, list(matrices))
    if not deciding and not any(is_vector(each) and len(each) >= FEWEST_ROWS for each in fields.values()):
        deciding = set(_usual_outcomes(matrices))
    shapes = {matrices[key].shape for key in deciding}
    alike = {key: each for key, each in matrices.items() if {each.shape} == shapes}
    if len(alike) < 2:
        return fields

    (shape,) = shapes
    check_size(prod(shape), len(alike) + len(shape), table.name, MOST_OBJECTS)
    for key, each in arrays.items():
        # A vector as long as one axis holds a value for each block, or for each trial of a block.
        if each.ndim == 1 and shape.count(len(each)) == 1:
            alike[key] = each[np.indices(shape)[shape.index(len(each))]]
    flat = struct_array(alike)
    table.notes.append(f"In each matrix of {table.name}, {flat.note}")
    return fields | flat


def _block_lengths(fields: dict[str, Any], n_rows: int, outcomes: Sequence[str]) -> _Lengths | None:
    """Each row's number of trials, or None if each row is one."""
    vectors = {
        key: _lengths(parts)
        for key, parts in fields.items()
        if isinstance(parts, list) and _has_vectors(parts)
    }
    for key, parts in fields.items():
        for lengths in set(vectors.values()):
            if _are_letters(parts, lengths):
                vectors[key] = lengths

    if named := all_matching(outcomes, list(fields)):
        found = {vectors[key] for key in named & set(vectors) if median(vectors[key]) >= _FEWEST_IN_BLOCK}
    else:
        long = [key for key in vectors if median(vectors[key]) >= max(n_rows, FEWEST_ROWS)]
        could_be_trials = n_rows >= FEWEST_ROWS or _usual_outcomes(fields)
        found = {vectors[key] for key in (_usual_outcomes(long) if could_be_trials else long)}
    if len(found) != 1:
        return None
    (lengths,) = found
    return lengths if list(vectors.values()).count(lengths) > 1 else None


def _usual_outcomes(names: Any) -> list[str]:
    found = [name for role in ("response", "correct") for name in usual_columns(role, names)]
    return [name for name in found if not usual_columns("incidental", [name])]


def _has_vectors(parts: list[Any]) -> bool:
    """Judged from the first rows, since most tables have very many and no vectors."""
    return any(is_vector(part) and len(part) > 1 for part in parts[:FEWEST_ROWS])


def _values(part: Any) -> Any:
    """A block's values. In MATLAB a block of one trial has no vector, and one not run has nothing."""
    if is_vector(part):
        return part
    return [] if part is None else [part]


def _lengths(parts: Any) -> _Lengths:
    return tuple(len(_values(part)) for part in parts)


def _are_letters(parts: Any, lengths: _Lengths) -> bool:
    """Whether each block has a text with one letter per trial, as MATLAB's ``'LRRL'``."""
    are_texts = all(isinstance(part, str) and " " not in part for part in parts)
    return are_texts and median(lengths) >= FEWEST_ROWS and tuple(map(len, parts)) == lengths


def is_matrix(value: Any) -> bool:
    """Whether this is an array of numbers with two axes."""
    return is_numeric_array(value) and value.ndim == 2 and value.size > 0
