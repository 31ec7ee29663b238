"""Choosing feature columns, pairing two intervals' columns, and reading them as numbers."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.columns import matching, missing_column
from idealobserver.core.errors import InputError, counted, listing
from idealobserver.io.tables import MISSING, Table


def select(
    patterns: Sequence[str], tables: Sequence[Table], *, reserved: Collection[str], flag: str
) -> list[str]:
    """Expand names and shell patterns over the tables' columns, passing over those with another role."""
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    chosen: list[str] = []
    for pattern in patterns:
        found = matching(pattern, columns)
        if not found:
            raise missing_column(pattern, columns, table=" or ".join(t.name for t in tables), flag=flag)
        if all(column in reserved for column in found):
            raise InputError(f"`{found[0]}` already has another role. Leave it out of `{flag}`.")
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


def numbers(table: Table, column: str, needed: Bools) -> Floats:
    """A column as numbers, NaN where empty. Text is refused in the rows that are needed."""
    cells = table.cells[column]
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    text = cells.astype(object).where(cells.notna(), "").astype(str).str.strip()
    spelled = text.str.replace("−", "-").str.replace(table.decimal, ".")
    spelled = spelled.str.casefold().replace({"true": "1", "false": "0"})
    values: Floats = pd.to_numeric(spelled, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := np.isnan(values) & ~text.isin(["", *MISSING]).to_numpy() & needed).any():
        first = int(wrong.argmax())
        raise InputError(
            f"Column `{column}` of {table.name} must hold numbers, but has text in "
            f"{counted(int(wrong.sum()), 'row')}: first `{text.iloc[first][:40]}`, in row "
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
