"""Tables that are stored as records or as named columns: JSON, and MATLAB's files."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import flattened, read_matlab
from idealobserver.io.tables.cells import MOST_CELLS, Table, check_size, typed
from idealobserver.io.tables.delimited import scanned
from idealobserver.io.tables.workbooks import from_rows

_MOST_BYTES = 2**28
_MOST_SPREAD = 20_000
# What is shorter is more likely a setting than a column of trials.
_FEWEST_ROWS = 20


def read_json(path: Path, has_header: bool) -> dict[str, Table]:
    """The tables of a JSON file, or of several documents one after another."""
    text, documents, end = path.read_text(scanned(path, _MOST_BYTES)[0]).strip(), [], 0
    while end < len(text):
        document, end = json.JSONDecoder().raw_decode(text, end)
        documents.append(document)
        end = json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
    return _tables(_unpacked(documents[0] if len(documents) == 1 else documents), path, "JSON", has_header)


def _unpacked(whole: Any) -> Any:
    """Bring pandas' layouts, and one list or record a participant, to records or to named columns."""
    if isinstance(whole, list):
        return list(_records(whole)) or whole
    if not isinstance(whole, dict) or not whole:
        return whole
    if {"columns", "data"} <= set(whole) <= {"columns", "data", "index"}:
        return [whole["columns"], *whole["data"]]
    if not all(
        isinstance(each, dict) and not any(isinstance(cell, list) for cell in each.values())
        for each in whole.values()
    ):
        return whole
    if all(key.isdigit() for each in whole.values() for key in each):
        return pd.DataFrame(whole, dtype=object).to_dict("list")
    return [{"index": key, **row} for key, row in whole.items()]


def _records(items: list[Any]) -> Iterator[dict[str, Any]]:
    for item in items:
        if isinstance(item, list):
            yield from _records(item)
        elif isinstance(item, dict):
            key = "trials" if "trials" in item else "data"
            if isinstance(item.get(key), list) and (inner := list(_records(item[key]))):
                shared = {name: each for name, each in item.items() if name != key}
                yield from (shared | row for row in inner)
            else:
                yield item


def read_variables(path: Path, name: str | None, has_header: bool) -> dict[str, Table]:
    """The tables of a MATLAB file: structs of columns, struct arrays, loose vectors, matrices and cells."""
    variables = read_matlab(path, name, MOST_CELLS)
    if not (tables := _tables(variables, path, "a MATLAB file", has_header)):
        raise InputError(
            f"`{path.name}` holds no struct, matrix or vectors of trials. MATLAB's `table` cannot be "
            "read from outside: save it with `writetable`, or as `table2struct(T)`."
        )
    return tables


def _tables(whole: Any, path: Path, form: str, has_header: bool) -> dict[str, Table]:
    """Whatever is a table, by its dotted name. What is part of a table is not searched further."""
    tables: dict[str, Table] = {}
    taken: set[str] = set()
    for name, value in [("", whole), *(flattened(whole) if isinstance(whole, dict) else [])]:
        table = Table(
            pd.DataFrame(), f"`{path.name}`", path.name, form=f"`{name}` in {form}" if name else form
        )
        lead = f"{name}." * bool(name)
        if name in taken:
            continue
        if _is_records(value):
            tables[name] = _filled(table, _as_fields(value), len(value))[0]
        elif isinstance(value, dict):
            vectors = [
                each
                for key, each in value.items()
                if _is_vector(each) and len(each) > 1 and lead + key not in taken
            ]
            if lengths := Counter(map(len, vectors)):
                n_rows = max(lengths, key=lambda size: (size >= _FEWEST_ROWS, lengths[size], size))
                tables[name], used = _filled(table, *_end_to_end(dict(flattened(value)), n_rows))
                taken |= {lead + key for key in used}
        elif isinstance(value, np.ndarray) and value.ndim == 2 and value.size and value.dtype.kind in "biuf":
            lying = has_header and len(value) < _FEWEST_ROWS < value.shape[1]
            columns = {str(place + 1): each for place, each in enumerate(value if lying else value.T)}
            table.notes.append(
                f"The {'rows' if lying else 'columns'} of `{name}` are named 1 to {len(columns)}."
            )
            tables[name] = _filled(table, columns, len(columns["1"]))[0]
        elif _is_grid(value):
            tables[name] = from_rows(
                [[_cell(each) for each in row] for row in value], path, table.form, has_header
            )
    return {name: table for name, table in tables.items() if len(table.columns)}


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _as_fields(rows: list[dict[str, Any]], lead: str = "") -> dict[str, Any]:
    if any(dict in map(type, row.values()) for row in rows):
        rows = [{key: each for key, each in flattened(row) if not isinstance(each, dict)} for row in rows]
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_size(len(rows), len(keys), "The records", MOST_CELLS // 4)
    return {lead + key: [row.get(key) for row in rows] for key in keys}


def _end_to_end(fields: dict[str, Any], n_rows: int) -> tuple[dict[str, Any], int]:
    """A struct array of a few blocks, each with long vectors of trials, becomes those trials."""
    lists = {key: each for key, each in fields.items() if isinstance(each, list) and len(each) == n_rows}
    long = [
        key
        for key, each in lists.items()
        if all(_is_vector(part) and len(part) >= max(n_rows, _FEWEST_ROWS) for part in each)
    ]
    if len(long) < 2 or len(sizes := {tuple(map(len, lists[key])) for key in long}) > 1:
        return fields, n_rows
    lengths, joined = sizes.pop(), dict[str, Any]()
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


def _filled(table: Table, fields: dict[str, Any], n_rows: int) -> tuple[Table, list[str]]:
    """Fields of that length are columns, and vectors are spread out. A single value serves every row.

    Also gives the fields that were used.
    """
    columns, used, others, waiting = dict[str, Any](), [], [], list(fields.items())[::-1]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, str) and len(value) == n_rows >= _FEWEST_ROWS and " " not in value:
            value = list(value)  # MATLAB's one letter a trial
        if isinstance(value, list) and len(value) == n_rows:
            if _is_records(value):
                waiting += list(_as_fields(value, f"{name}.").items())[::-1]
                used.append(name)
                continue
            value = _stacked(value)
        shape = value.shape if isinstance(value, np.ndarray) else None
        if (
            shape
            and len(shape) == 2
            and n_rows in shape
            and value.size // n_rows <= (_MOST_SPREAD if n_rows >= _FEWEST_ROWS else n_rows)
        ):
            columns |= {
                f"{name}_{place + 1}": each
                for place, each in enumerate(value.T if shape[0] == n_rows else value)
            }
        elif shape == (n_rows,) or isinstance(value, str | int | float):
            columns[name] = np.broadcast_to(value, n_rows)
        else:
            others += [name] * (not isinstance(value, dict))
            continue
        used.append(name)
    if others:
        table.notes.append(
            f"Passed over in {table.name}, for not having {n_rows:,} rows: {listing(others, most=4)}."
        )
    table.cells = pd.DataFrame(
        {name.strip(): typed(pd.Series(each), table, name) for name, each in columns.items()}
    )
    return table, used


def _stacked(values: list[Any]) -> Any:
    """A matrix if the rows' values are vectors of numbers of one length, and otherwise single cells."""
    if set(map(type, values)) <= {str, int, float, bool, type(None)}:
        return np.array(values, dtype=object)
    lengths = {len(each) for each in values if isinstance(each, list | np.ndarray)} - {0}
    if len(lengths) == 1 and 1 < (length := lengths.pop()) <= _MOST_SPREAD:
        try:
            return np.array(
                [each if _cell(each) is not None else [np.nan] * length for each in values], dtype=float
            )
        except (TypeError, ValueError):
            pass
    return np.fromiter(map(_cell, values), dtype=object, count=len(values))


def _cell(value: Any) -> Any:
    """One value. An empty list or matrix is a missing one, and a longer list is text."""
    if isinstance(value, np.ndarray) and value.size > 100:
        return f"an array of shape {value.shape}"
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else None
    return str(value) if isinstance(value, list | dict) else value
