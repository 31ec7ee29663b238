"""Tables as exact JSON, and as CSV that is safe to open in a spreadsheet."""

import math
import re
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.status import Reason

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# The widest cell of a table of ours, in bytes. A record that names a wider type could exhaust the memory.
_WIDEST_CELL = 16
# A spreadsheet takes these as numbers, though they begin as a formula may. Some write a decimal comma.
_NUMBER = re.compile(r" *[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?%? *")


def plain(value: Any) -> Any:
    """Turn settings or cells into the types that JSON has. A missing value becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or pd.isna(value):
        return None
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return fspath(value) if isinstance(value, PathLike) else str(value)


def worded(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each `Reason` as its sentence."""
    for name, dtype in table.dtypes.items():
        if dtype == np.dtype(object) and str(name).endswith("status"):
            cells = [str(cell) if isinstance(cell, Reason) else cell for cell in table[name]]
            table = table.assign(**{str(name): cells or pd.Series(dtype=str)})
    return table


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """One record per column, with its type, so that nothing depends on how a CSV is parsed."""
    return [
        {"name": name, "dtype": str(column.dtype), "values": plain(column.tolist())}
        for name, column in table.items()
    ]


def from_records(columns: list[dict[str, Any]]) -> pd.DataFrame:
    """Rebuild the table that `to_records` described."""
    types = [pd.api.types.pandas_dtype(column["dtype"]) for column in columns]
    if any(getattr(each, "itemsize", 0) > _WIDEST_CELL for each in types):
        raise ValueError("no table of ours has cells of such a type")
    return pd.DataFrame(
        {column["name"]: pd.Series(column["values"], dtype=column["dtype"]) for column in columns}
    )


def to_csv(table: pd.DataFrame) -> bytes:
    """Write a table, with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = table.rename(columns=_defused)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_defused)
    return safe.to_csv(index=False, lineterminator="\r\n").encode()


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str) or not cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return cell
    return cell if _NUMBER.fullmatch(cell) else f"'{cell}"
