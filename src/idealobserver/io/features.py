"""Choosing feature columns, pairing two intervals' columns, and reading them as numbers."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.columns import (
    all_matching,
    bookkeeping_columns,
    folded,
    is_pattern,
    matching,
    missing_column,
    usual_columns,
)
from idealobserver.core.errors import InputError
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import MISSING, Table

# The key, in the trials' source, of each pattern with `{}` and its column for each response.
ALTERNATIVES = "alternatives"
_OF_THE_STIMULUS = ("level", "state", "stimulus", "correct")
_TRUTH = {"true": "1", "false": "0"}


def select(
    patterns: Sequence[str],
    tables: Sequence[Table],
    *,
    reserved: Collection[str],
    given_as: str,
    conditions: Sequence[str] | None = None,
) -> list[str]:
    """Expand names and shell patterns over the tables' columns, passing over those with another role.

    ``reserved`` columns cannot be chosen. In a table of trials, ``conditions`` are the names or patterns of
    those that the analysis needs. Wildcards pass over them, and over those whose names suggest a role.
    """
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    added = {table.added for table in tables}
    chosen: list[str] = []
    guessed: list[str] = []
    for pattern in patterns:
        found = [column for column in matching(pattern, columns) if column not in added]
        if not found:
            names = " or ".join(table.name for table in tables)
            raise missing_column(pattern, columns, table=names, given_as=given_as)
        if all(column in reserved for column in found):
            raise InputError(f"`{found[0]}` already has another role. Leave it out of {option(given_as)}.")
        found = [column for column in found if column not in reserved]
        if conditions is not None and is_pattern(pattern, found):
            needed = all_matching(conditions, columns)
            found = [column for column in found if column not in needed] or found
            usual = _with_usual_roles(found, tables)
            if len(usual) < len(found):
                found = [column for column in found if column not in usual]
                guessed += usual
        chosen += found
    if guessed := [column for column in dict.fromkeys(guessed) if column not in chosen]:
        tables[-1].notes.append(
            f"The pattern of {option(given_as)} passes over {listing(guessed)}, since such a name usually "
            "has another role. To include a column, give its name in full."
        )
    for table in tables:
        repeated = [name for name, times in Counter(table.columns).items() if times > 1 and name in chosen]
        if repeated:
            raise InputError(f"{table.name} has more than one column named {listing(repeated)}. Rename them.")
    return list(dict.fromkeys(chosen))


def _with_usual_roles(columns: list[str], tables: Sequence[Table]) -> list[str]:
    """Those of a pattern's columns that an analysis may find by their names."""
    worded = [name for name in columns if not any(map(str.isdecimal, name))]
    usual = [
        name
        for name in bookkeeping_columns(worded)
        if all(_could_be_labels(table.cells[name]) for table in tables if table.columns.count(name) == 1)
    ]
    # `contrast` beside `size` is a feature, but `coherence` is not one of the series `c1`, `c2`, `c3`.
    others = [name for name in worded if name not in usual]
    of_stimulus = {name for role in _OF_THE_STIMULUS for name in usual_columns(role, others)}
    series = [name for name in columns if name not in worded]
    if len(series) > 1 and of_stimulus == set(others):
        usual += others
    return usual


def _could_be_labels(cells: "pd.Series[Any]") -> bool:
    values = as_numbers(cells)
    known = values[np.isfinite(values)]
    return bool((known == known.round()).all())


def alternatives(pattern: str, labels: Sequence[Any], table: Table) -> list[str]:
    """The column for each response, whose label stands for the ``{}`` in the pattern."""
    before, after = map(re.escape, map(folded, pattern.split("{}", 1)))
    found = {
        match[1]: column
        for column in table.columns
        if (match := re.fullmatch(f"{before}(.+){after}", folded(column)))
    }
    columns = []
    for label in labels:
        meant = matches(label, found)
        if len(meant) != 1:
            raise InputError(
                f"`{pattern}` needs one column for each response, and {table.name} has no "
                f"`{pattern.replace('{}', str(label))}`. Add it, or if `{label}` is no answer, leave it out "
                f"with {option('where')}."
            )
        columns.append(found[meant[0]])
    return columns


def pair(features: list[str], versus: list[str]) -> dict[str, str]:
    """Match each feature with the other interval's: by what their names share, or else in order."""
    if len(features) != len(versus):
        raise InputError(
            f"{option('features')} names {counted(len(features), 'column')} ({listing(features, most=4)}) "
            f"and {option('versus')} names {len(versus)} ({listing(versus, most=4)}). Give the same features "
            "for both."
        )
    feature_parts = _distinctive(features)
    versus_parts = _distinctive(versus)
    if set(feature_parts) == set(versus_parts):
        versus = [versus[versus_parts.index(part)] for part in feature_parts]
    return dict(zip(features, versus, strict=True))


def as_numbers(cells: "pd.Series[Any]") -> Floats:
    """Cells as numbers, NaN where they are none. PsychoPy's ``[0.5]`` is a number, and true is 1."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    texts = [str(cell).replace("−", "-").strip("[] ").casefold() for cell in distinct.tolist()]
    numerals = pd.Series([_TRUTH.get(text, text) for text in texts], dtype=object)
    read = pd.to_numeric(numerals, errors="coerce")
    values: Floats = np.append(read.to_numpy(float, na_value=np.nan), np.nan)[codes]
    return values


def numbers(table: Table, column: str, needed: Bools) -> Floats:
    """A column as numbers, NaN where empty. Text is refused in the rows that are needed."""
    cells = table.cells[column]
    if column in table.unclear:
        raise InputError(
            f"{table.name} has decimal commas, so `{table.unclear[column]}` in column `{column}` could "
            "have a decimal or a thousands point. Save the numbers with one decimal mark, and none "
            "for thousands."
        )
    values = as_numbers(cells)
    wrong = np.isnan(values) & needed
    wrong[wrong] = ~(cells[wrong].isna() | cells[wrong].isin(MISSING))
    if wrong.any():
        first = int(wrong.argmax())
        raise InputError(
            f"Column `{column}` of {table.name} must hold numbers, but has text in "
            f"{counted(int(wrong.sum()), 'row')}: first `{str(cells.iloc[first])[:40]}`, in row "
            f"{cells.index[first] + 1} below the header. Correct or empty those cells, leave their trials "
            f"out with {option('where')}, or choose other columns."
        )
    return values


def _distinctive(names: list[str]) -> list[str]:
    """Names without the beginning and the ending that they all share."""
    start = _n_shared(names)
    rests = [name[start:] for name in names]
    n_at_end = _n_shared([rest[::-1] for rest in rests])
    return [rest[: len(rest) - n_at_end] for rest in rests]


def _n_shared(names: list[str]) -> int:
    """The number of first letters that all these names share."""
    letters = zip(*names, strict=False)
    return len(list(takewhile(lambda alike: len(set(alike)) == 1, letters)))
