"""Tables that are stored as records or as named columns: JSON, and MATLAB's files."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import flattened, is_numeric_array, read_matlab
from idealobserver.io.tables.cells import MOST_CELLS, Table, check_size, typed
from idealobserver.io.tables.dialects import decoding, read_encoded
from idealobserver.io.tables.workbooks import from_rows

_MOST_BYTES = 2**28
# The longest vector per trial that is spread over columns.
_MOST_SPREAD = 20_000
# A longer array in one cell is described, and not written out.
_MOST_WRITTEN = 100
# What is shorter is more likely a setting than a column of trials.
FEWEST_ROWS = 20


def read_json(path: Path, has_header: bool) -> dict[str, Table]:
    """The tables of a JSON file, or of several documents one after another."""
    text = decoding(*read_encoded(path, _MOST_BYTES)).read().strip()
    documents = []
    end = 0
    while end < len(text):
        document, end = json.JSONDecoder().raw_decode(text, end)
        documents.append(document)
        end = json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
    whole = documents[0] if len(documents) == 1 else documents
    return _tables(_unpacked(whole), path, "JSON", has_header)


def _unpacked(whole: Any) -> Any:
    """Bring pandas' layouts, and one list or record per participant, to records or to named columns."""
    if isinstance(whole, list):
        return list(_records(whole)) or whole
    if not isinstance(whole, dict) or not whole:
        return whole
    if {"columns", "data"} <= set(whole) <= {"columns", "data", "index"}:  # orient="split"
        return [whole["columns"], *whole["data"]]
    if not all(map(_is_dict_of_cells, whole.values())):
        return whole
    if all(key.isdigit() for column in whole.values() for key in column):  # orient="columns"
        return pd.DataFrame(whole, dtype=object).to_dict("list")
    return [{"index": key, **row} for key, row in whole.items()]  # orient="index"


def _is_dict_of_cells(value: Any) -> bool:
    return isinstance(value, dict) and not any(isinstance(cell, list) for cell in value.values())


def _records(items: list[Any]) -> Iterator[dict[str, Any]]:
    """The records in nested lists. One that holds ``trials`` or ``data`` lends those its other fields."""
    for item in items:
        if isinstance(item, list):
            yield from _records(item)
        elif isinstance(item, dict):
            key = "trials" if "trials" in item else "data"
            inner = list(_records(item[key])) if isinstance(item.get(key), list) else []
            if inner:
                shared = {name: each for name, each in item.items() if name != key}
                yield from (shared | row for row in inner)
            else:
                yield item


def read_variables(path: Path, name: str | None, has_header: bool) -> dict[str, Table]:
    """The tables of a MATLAB file: structs of columns, struct arrays, loose vectors, matrices and cells."""
    variables = read_matlab(path, name, MOST_CELLS)
    tables = _tables(variables, path, "a MATLAB file", has_header)
    if not tables:
        raise InputError(
            f"`{path.name}` holds no struct, matrix or vectors of trials. MATLAB's `table` cannot be "
            "read from outside: save it with `writetable`, or as `table2struct(T)`."
        )
    return tables


def _tables(whole: Any, path: Path, form: str, has_header: bool) -> dict[str, Table]:
    """Whatever is a table, by its dotted name. What is part of a table is not searched further."""
    tables: dict[str, Table] = {}
    taken: set[str] = set()
    parts = list(flattened(whole)) if isinstance(whole, dict) else []
    for name, value in [("", whole), *parts]:
        if name in taken:
            continue
        table = Table(
            pd.DataFrame(), f"`{path.name}`", path.name, form=f"`{name}` in {form}" if name else form
        )
        if _is_records(value):
            _fill(table, _as_fields(value), len(value))
        elif isinstance(value, dict):
            prefix = f"{name}." if name else ""
            n_rows = _commonest_length(each for key, each in value.items() if prefix + key not in taken)
            if n_rows is not None:
                used = _fill(table, *_end_to_end(dict(flattened(value)), n_rows))
                taken |= {prefix + key for key in used}
        elif _is_matrix(value):
            is_lying = has_header and len(value) < FEWEST_ROWS < value.shape[1]
            columns = {str(index + 1): each for index, each in enumerate(value if is_lying else value.T)}
            table.notes.append(
                f"The {'rows' if is_lying else 'columns'} of `{name}` are named 1 to {len(columns)}."
            )
            _fill(table, columns, len(columns["1"]))
        elif _is_grid(value):
            rows = [[_cell(each) for each in row] for row in value]
            table = from_rows(rows, path, table.form, has_header)
        if table.columns:
            tables[name] = table
    return tables


def _commonest_length(fields: Iterable[Any]) -> int | None:
    """The length that most vectors have, among those long enough to be trials if there are any."""
    lengths = Counter(len(each) for each in fields if _is_vector(each) and len(each) > 1)
    return max(lengths, key=lambda length: (length >= FEWEST_ROWS, lengths[length], length), default=None)


def _is_matrix(value: Any) -> bool:
    return is_numeric_array(value) and value.ndim == 2 and value.size > 0


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _as_fields(rows: list[dict[str, Any]], prefix: str = "") -> dict[str, Any]:
    """Records as named columns. A nested field is named ``outer.inner``."""
    if any(dict in map(type, row.values()) for row in rows):
        rows = [{key: each for key, each in flattened(row) if not isinstance(each, dict)} for row in rows]
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_size(len(rows), len(keys), "The records", MOST_CELLS // 4)
    return {prefix + key: [row.get(key) for row in rows] for key in keys}


def _end_to_end(fields: dict[str, Any], n_rows: int) -> tuple[dict[str, Any], int]:
    """A struct array of a few blocks, each with long vectors of trials, becomes those trials."""
    lists = {key: each for key, each in fields.items() if isinstance(each, list) and len(each) == n_rows}
    long = [
        key
        for key, each in lists.items()
        if all(_is_vector(part) and len(part) >= max(n_rows, FEWEST_ROWS) for part in each)
    ]
    block_lengths = {tuple(map(len, lists[key])) for key in long}
    if len(long) < 2 or len(block_lengths) > 1:
        return fields, n_rows
    lengths = block_lengths.pop()
    joined: dict[str, Any] = {}
    for key, parts in {**lists, "element": list(range(1, n_rows + 1))}.items():
        if key in long:
            joined[key] = list(chain.from_iterable(parts))
        elif all(isinstance(part, str | int | float) for part in parts):
            joined[key] = np.repeat(np.array(parts, dtype=object), lengths)
        elif (
            all(isinstance(part, np.ndarray) and part.ndim == 2 for part in parts)
            and tuple(map(len, parts)) == lengths
        ):
            joined[key] = pd.concat(map(pd.DataFrame, parts)).to_numpy()
    return fields | joined, sum(lengths)


def _is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list) and not any(isinstance(each, dict | list) for each in value[:1])


def _is_grid(value: Any) -> bool:
    is_rows = isinstance(value, list) and len(value) > 1 and all(isinstance(row, list) for row in value)
    return is_rows and len(set(map(len, value))) == 1 and len(value[0]) > 1


def _fill(table: Table, fields: dict[str, Any], n_rows: int) -> list[str]:
    """Give a table the columns that these fields make, and return the names of the fields that were used."""
    columns: dict[str, Any] = {}
    used = []
    unused = []
    waiting = deque(fields.items())
    while waiting:
        name, value = waiting.popleft()
        if _is_records(value) and len(value) == n_rows:
            waiting.extendleft(reversed(_as_fields(value, f"{name}.").items()))
            used.append(name)
            continue
        made = _as_columns(name, value, n_rows)
        if made is not None:
            columns |= made
            used.append(name)
        elif not isinstance(value, dict):  # whose own fields are among the others
            unused.append(name)
    if unused:
        table.notes.append(
            f"Passed over in {table.name}, for not having {n_rows:,} rows: {listing(unused, most=4)}."
        )
    table.cells = pd.DataFrame(
        {name.strip(): typed(pd.Series(each), table, name) for name, each in columns.items()}
    )
    return used


def _as_columns(name: str, value: Any, n_rows: int) -> dict[str, Any] | None:
    """A field of that length is a column, and a vector per row is spread out. One value serves every row."""
    if isinstance(value, str) and len(value) == n_rows >= FEWEST_ROWS and " " not in value:
        value = list(value)  # MATLAB's one letter per trial
    if isinstance(value, list) and len(value) == n_rows:
        value = _stacked(value)
    if isinstance(value, str | int | float) or (isinstance(value, np.ndarray) and value.shape == (n_rows,)):
        return {name: np.broadcast_to(value, n_rows)}
    if isinstance(value, np.ndarray) and value.ndim == 2 and n_rows in value.shape:
        vectors = value.T if value.shape[0] == n_rows else value
        most = _MOST_SPREAD if n_rows >= FEWEST_ROWS else n_rows
        if len(vectors) <= most:
            return {f"{name}_{index + 1}": each for index, each in enumerate(vectors)}
    return None


def _stacked(values: list[Any]) -> Any:
    """A matrix if the rows' values are vectors of numbers of one length, and otherwise single cells."""
    if set(map(type, values)) <= {str, int, float, bool, type(None)}:
        return np.array(values, dtype=object)
    lengths = {len(each) for each in values if isinstance(each, list | np.ndarray)} - {0}
    length = lengths.pop() if len(lengths) == 1 else 0
    if 1 < length <= _MOST_SPREAD:
        with suppress(TypeError, ValueError):  # which say that they are not all numbers
            return np.array(
                [[np.nan] * length if _cell(each) is None else each for each in values], dtype=float
            )
    return np.fromiter(map(_cell, values), dtype=object, count=len(values))


def _cell(value: Any) -> Any:
    """One value. An empty list or matrix is a missing one, and a longer list is text."""
    if isinstance(value, np.ndarray) and value.size > _MOST_WRITTEN:
        return f"an array of shape {value.shape}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else None
    return str(value) if isinstance(value, list | dict) else value
