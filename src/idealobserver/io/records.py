"""Tables that are stored as records or as named columns: JSON, and MATLAB's files."""

import json
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError, listing
from idealobserver.io.arrays import flattened, read_matlab
from idealobserver.io.cells import MOST_CELLS, Table, check_size, typed
from idealobserver.io.delimited import scanned
from idealobserver.io.workbooks import from_rows

_MOST_BYTES = 2**28
_MOST_SPREAD = 1000


def read_json(path: Path, has_header: bool) -> dict[str, Table]:
    """The tables of a JSON file, or of several documents one after another."""
    text, documents, end = path.read_text(scanned(path, _MOST_BYTES)[0]).strip(), [], 0
    while end < len(text):
        document, end = json.JSONDecoder().raw_decode(text, end)
        documents.append(document)
        end = json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
    whole = (
        documents[0]
        if len(documents) == 1
        else [row for each in documents for row in (each if isinstance(each, list) else [each])]
    )
    if isinstance(whole, dict) and all(
        isinstance(each, dict) and all(map(str.isdigit, each)) for each in whole.values()
    ):
        whole = pd.DataFrame(whole, dtype=object).to_dict("list")  # as pandas writes by default
    return _tables(whole, path, "JSON", has_header)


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
    for name, value in [("", whole), *(flattened(whole) if isinstance(whole, dict) else [])]:
        table = Table(
            pd.DataFrame(), f"`{path.name}`", path.name, form=f"`{name}` in {form}" if name else form
        )
        parent = tables.get(name.rpartition(".")[0]) if name else None
        if (
            parent is not None
            and np.ndim(value if isinstance(value, np.ndarray) else 0)
            and len(parent.cells) in value.shape
        ):
            continue
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            nested = any(dict in map(type, row.values()) for row in value)
            rows = (
                [{key: each for key, each in flattened(row) if not isinstance(each, dict)} for row in value]
                if nested
                else value
            )
            keys = dict.fromkeys(chain.from_iterable(rows))
            check_size(len(rows), len(keys), table.name, MOST_CELLS // 4)
            tables[name] = _filled(table, {key: [row.get(key) for row in rows] for key in keys}, len(rows))
        elif isinstance(value, dict):
            vectors = (each for each in value.values() if _is_vector(each) and len(each) > 1)
            if lengths := Counter(map(len, vectors)):
                tables[name] = _filled(
                    table, value, max(lengths, key=lambda size: (lengths[size] * size, size))
                )
        elif isinstance(value, np.ndarray) and value.ndim == 2 and value.size and value.dtype.kind in "biuf":
            columns = value.T if len(value) >= value.shape[1] or not has_header else value
            table.notes.append(
                f"The {'rows' if columns is value else 'columns'} of `{name}` are named 1 to {len(columns)}."
            )
            tables[name] = _filled(
                table, {str(place + 1): each for place, each in enumerate(columns)}, columns.shape[1]
            )
        elif _is_grid(value) and (parent is None or len(parent.cells) != len(value)):
            tables[name] = from_rows(
                [[_cell(each) for each in row] for row in value], path, table.form, has_header
            )
    return {name: table for name, table in tables.items() if len(table.columns)}


def _is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list) and not any(isinstance(each, dict | list) for each in value[:1])


def _is_grid(value: Any) -> bool:
    is_rows = isinstance(value, list) and len(value) > 1 and all(isinstance(row, list) for row in value)
    return is_rows and len(set(map(len, value))) == 1 and len(value[0]) > 1


def _filled(table: Table, fields: dict[str, Any], n_rows: int) -> Table:
    """Fields of that length are columns. A single value serves every row, and vectors are spread out."""
    columns, others = dict[str, Any](), []
    for name, value in fields.items():
        if isinstance(value, list) and len(value) == n_rows:
            value = _stacked(value)
        if (
            isinstance(value, np.ndarray)
            and value.ndim == 2
            and n_rows in value.shape
            and value.size <= _MOST_SPREAD * n_rows
        ):
            columns |= {
                f"{name}_{place + 1}": each
                for place, each in enumerate(value.T if len(value) == n_rows else value)
            }
        elif isinstance(value, str | int | float) or (
            isinstance(value, np.ndarray) and value.shape == (n_rows,)
        ):
            columns[name] = np.broadcast_to(value, n_rows)
        elif not isinstance(value, dict):
            others.append(name)
    if others:
        table.notes.append(
            f"In {table.name}, {listing(others, most=4)} do not have one value for each of the "
            f"{n_rows:,} rows, and are passed over."
        )
    table.cells = pd.DataFrame(
        {name.strip(): typed(pd.Series(each), table, name) for name, each in columns.items()}
    )
    return table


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
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else None
    return str(value) if isinstance(value, list | dict) else value
