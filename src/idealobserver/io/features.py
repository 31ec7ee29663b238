"""Choosing feature columns, pairing two intervals' columns, and reading them as numbers."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.columns import matching, missing_column
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import MISSING, Table


def select(
    patterns: Sequence[str], tables: Sequence[Table], *, reserved: Collection[str], given_as: str
) -> list[str]:
    """Expand names and shell patterns over the tables' columns, passing over those with another role."""
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    chosen: list[str] = []
    for pattern in patterns:
        found = [each for each in matching(pattern, columns) if all(each != t.added for t in tables)]
        if not found:
            raise missing_column(
                pattern, columns, table=" or ".join(t.name for t in tables), given_as=given_as
            )
        if all(column in reserved for column in found):
            raise InputError(f"`{found[0]}` already has another role. Leave it out of {option(given_as)}.")
        chosen += [column for column in found if column not in reserved]
    for table in tables:
        if repeated := [
            name for name, times in Counter(table.columns).items() if times > 1 and name in chosen
        ]:
            raise InputError(f"{table.name} has more than one column named {listing(repeated)}. Rename them.")
    return list(dict.fromkeys(chosen))


def pair(features: list[str], versus: list[str]) -> dict[str, str]:
    """Match each feature with the other interval's: by what their names share, or else in order."""
    if len(features) != len(versus):
        raise InputError(
            f"`--features` names {counted(len(features), 'column')} ({listing(features, most=4)}) and "
            f"`--versus` names {len(versus)} ({listing(versus, most=4)}). Give the same features for both."
        )
    mine, theirs = _distinctive(features), _distinctive(versus)
    if set(mine) == set(theirs):
        versus = [versus[theirs.index(part)] for part in mine]
    return dict(zip(features, versus, strict=True))


def as_numbers(cells: "pd.Series[Any]") -> Floats:
    """Cells as numbers, NaN where they are none. PsychoPy's ``[0.5]`` is a number, and true is 1."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(
        [str(each).replace("−", "-").strip("[] ").casefold() for each in distinct.tolist()], dtype=object
    )
    read = pd.to_numeric(texts.mask(texts == "true", "1").mask(texts == "false", "0"), errors="coerce")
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
            "out with `--where`, or choose other columns."
        )
    return values


def _distinctive(names: list[str]) -> list[str]:
    """Names without the beginning and the ending that they all share."""
    for _ in ("beginning", "ending"):
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))
        names = [name[shared:][::-1] for name in names]
    return names
