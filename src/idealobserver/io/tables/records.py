"""Tables that are stored as records or as named columns: JSON, and the objects of MATLAB and R."""

import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import all_matching, matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.extras import REQUIREMENTS
from idealobserver.io.media.arrays import flattened, is_numeric_array, read_matlab
from idealobserver.io.media.matlab import StructArray, Unread, needs_library
from idealobserver.io.tables.blocks import FEWEST_ROWS, end_to_end, flat_matrices, is_matrix, is_vector
from idealobserver.io.tables.cells import (
    MOST_CELLS,
    MOST_OBJECTS,
    Expected,
    Table,
    check_size,
    typed,
    with_named_index,
)
from idealobserver.io.tables.dialects import as_text_file, scanned
from idealobserver.io.tables.workbooks import from_rows

_MOST_BYTES = 2**28
# The longest vector per trial that is spread over columns.
_MOST_SPREAD = 20_000
# A longer array in one cell is described, and not written out.
_MOST_WRITTEN = 100
# Fields of these names hold blocks or trials, however many participants or blocks have one each.
_HOLDS_BLOCKS = re.compile(r"(.*\.)?(block|run|session)s?", re.IGNORECASE)
_HOLDS_TRIALS = re.compile(r"(.*\.)?(trial_?(data)?|result|data)s?", re.IGNORECASE)


def read_json(path: Path, expected: Expected) -> dict[str, Table]:
    """The tables of a JSON file, or of several documents one after another."""
    with as_text_file(path, scanned(path, _MOST_BYTES)[0]) as stream:
        text = stream.read().strip()
    documents = []
    end = 0
    while end < len(text):
        document, end = json.JSONDecoder().raw_decode(text, end)
        documents.append(document)
        end = json.decoder.WHITESPACE.match(text, end).end()  # type: ignore[attr-defined]
    whole = documents[0] if len(documents) == 1 else documents
    return tables_in(_unpacked(whole), path, "JSON", expected)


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


def read_variables(path: Path, name: str | None, expected: Expected) -> dict[str, Table]:
    """The tables of a MATLAB file: its own, structs, struct arrays, loose vectors, matrices and cells."""
    variables = read_matlab(path, name, MOST_CELLS, objects=True)
    tables = tables_in(variables, path, "a MATLAB file", expected)
    unread = [key for key, each in flattened(variables) if not isinstance(each, dict) and needs_library(each)]
    if not unread:
        return tables

    install = f"`pip install {REQUIREMENTS['matio']}`"
    if not tables or (name is not None and not matching(name, list(tables))):
        raise InputError(
            f"MATLAB's tables and strings, such as `{unread[0]}` in `{path.name}`, need another library. "
            f"Install it with {install}."
        )
    for table in tables.values():
        table.notes.append(f"Passed over in {table.name}, until you {install}: {listing(unread, most=4)}.")
        # A message that a column is missing then names the likely cause.
        table.name += f" (without {listing(unread, most=4)}, for which you need {install})"
    return tables


def tables_in(whole: Any, path: Path, form: str, expected: Expected) -> dict[str, Table]:
    """Whatever is a table, by its dotted name. What is part of a table is not searched further."""
    tables: dict[str, Table] = {}
    taken: set[str] = set()
    outcomes = expected.outcomes
    parts = list(flattened(whole)) if isinstance(whole, dict) else []
    for name, value in [("", whole), *parts]:
        if name in taken:
            continue
        own_form = f"`{name}` in {form}" if name else form
        table = Table(pd.DataFrame(), f"`{path.name}`", path.name, form=own_form)
        prefix = f"{name}." if name else ""
        if isinstance(value, pd.DataFrame):
            _fill(table, *_unrolled(table, _frame_fields(value), len(value), outcomes))
        elif _is_blocks(value):
            _fill(table, *_unrolled(table, {"data": value}, len(value), outcomes))
        elif _is_records(value):
            _fill(table, *_trials_in(table, _as_fields(value), len(value), outcomes))
        elif isinstance(value, StructArray):
            own = {prefix + key for key, _ in flattened(value)}
            if own <= taken:
                continue
            if value.note:
                table.notes.append(f"In `{name}`, {value.note}")
            fields = _as_fields(value.records())
            _fill(table, *_trials_in(table, fields, value.n_rows, outcomes))
            taken |= own - {prefix + key for key in _holders(fields, value.n_rows)[1:]}
        elif isinstance(value, dict):
            untaken = {key: each for key, each in value.items() if prefix + key not in taken}
            free = flat_matrices(table, untaken, outcomes)
            length = _commonest_length(free.values())
            if length is not None:
                fields = {key: each for key, each in flattened(value | free) if not _holds_trials(key, each)}
                used = _fill(table, *end_to_end(table, fields, length, outcomes))
                taken |= {prefix + key for key in used}
                _name_short_outcomes(table, free, outcomes)
        elif is_matrix(value):
            _fill_from_matrix(table, name, value, may_lie=expected.header)
        elif _is_grid(value):
            rows = [[_cell(each) for each in row] for row in value]
            table = from_rows(rows, path, table.form, expected.header)
        if table.columns:
            tables[name] = table

    unread = [name for name, value in parts if isinstance(value, Unread) and not needs_library(value)]
    if unread:
        for table in tables.values():
            table.notes.append(f"Passed over in {table.name}, as unreadable: {listing(unread, most=4)}.")
    return tables


def _fill_from_matrix(table: Table, name: str, matrix: Any, *, may_lie: bool) -> None:
    """Number a matrix's columns. If it ``may_lie`` on its side, a few long rows are taken for the columns."""
    is_lying = may_lie and len(matrix) < FEWEST_ROWS < matrix.shape[1]
    vectors = matrix if is_lying else matrix.T
    columns = {str(number): vector for number, vector in enumerate(vectors, 1)}
    table.notes.append(f"The {'rows' if is_lying else 'columns'} of `{name}` are named 1 to {len(columns)}.")
    _fill(table, columns, vectors.shape[1])


def _commonest_length(fields: Iterable[Any]) -> int | None:
    """The length that most vectors have, among those long enough to be trials if there are any."""
    lengths = Counter(len(each) for each in fields if is_vector(each) and len(each) > 1)
    return max(lengths, key=lambda length: (length >= FEWEST_ROWS, lengths[length], length), default=None)


def _name_short_outcomes(table: Table, fields: dict[str, Any], outcomes: Sequence[str]) -> None:
    """A session that was broken off lacks its last responses. Say so where that column is missed."""
    n_rows = len(table.cells)
    for key in sorted(all_matching(outcomes, list(fields)) - set(table.columns)):
        if is_vector(fields[key]) and n_rows / 2 < len(fields[key]) < n_rows:
            table.name += f" (without `{key}`, which has {len(fields[key]):,} values for {n_rows:,} rows)"


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _as_fields(rows: list[dict[str, Any]], prefix: str = "") -> dict[str, Any]:
    """Records as named columns. A nested field is named ``outer.inner``."""
    if any(dict in map(type, row.values()) for row in rows):
        rows = [dict(_leaves(row)) for row in rows]
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_size(len(rows), len(keys), "The records", MOST_OBJECTS)
    return {prefix + key: [row.get(key) for row in rows] for key in keys}


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A record's values by their dotted names. A struct array stays whole."""
    for key, value in record.items():
        if type(value) is dict:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _frame_fields(frame: pd.DataFrame) -> dict[str, Any]:
    """A DataFrame's columns, with the values that its CSV would show. An index that has a name is one."""
    check_size(*frame.shape, "The table")
    fields: dict[str, Any] = {}
    for name, column in with_named_index(frame).items():
        if column.dtype.kind in "mM":
            column = column.astype(str).where(column.notna())
        if column.dtype.kind == "f":
            fields[str(name)] = column.to_numpy(column.dtype.type, na_value=np.nan)
        elif is_numeric_array(column.values):
            fields[str(name)] = column.to_numpy()
        else:
            fields[str(name)] = column.astype(object).where(column.notna(), None).tolist()
    return fields


def _is_blocks(value: Any) -> bool:
    """Whether this is a list of tables or struct arrays. Some may be empty, or have a single row."""
    if not isinstance(value, list) or not any(isinstance(each, StructArray | pd.DataFrame) for each in value):
        return False
    return all(isinstance(each, dict | pd.DataFrame) or _cell(each) is None for each in value)


def _holds_trials(name: str, value: Any) -> bool:
    """Whether a field has a table of trials in each row. Many rows are more likely trials themselves."""
    return _is_blocks(value) and (len(value) < FEWEST_ROWS or _is_named_for_trials(name))


def _is_named_for_trials(name: str) -> bool:
    return bool(_HOLDS_BLOCKS.fullmatch(name) or _HOLDS_TRIALS.fullmatch(name))


def _rows_of(block: Any) -> list[dict[str, Any]]:
    if isinstance(block, pd.DataFrame):
        block = StructArray(_frame_fields(block))
    if isinstance(block, StructArray):
        return block.records()
    return [block] if isinstance(block, dict) else []


def _trials_in(
    table: Table, fields: dict[str, Any], n_rows: int, outcomes: Sequence[str]
) -> tuple[dict[str, Any], int]:
    """The trials' fields and number, whether a row is one trial, or holds vectors or a table of them."""
    return _unrolled(table, *end_to_end(table, fields, n_rows, outcomes), outcomes)


def _holders(fields: dict[str, Any], n_rows: int) -> list[str]:
    """The fields that hold a table in each row. The first is the likeliest to hold the trials."""
    keys = [key for key, each in fields.items() if _holds_trials(key, each) and len(each) == n_rows]

    def likelihood(key: str) -> tuple[bool, int]:
        return _is_named_for_trials(key), sum(len(_rows_of(block)) for block in fields[key])

    return sorted(keys, key=likelihood, reverse=True) if len(keys) > 1 else keys


def _unrolled(
    table: Table, fields: dict[str, Any], n_rows: int, outcomes: Sequence[str]
) -> tuple[dict[str, Any], int]:
    """Rows that each hold a table, as in ``subject(s).block(b).trial(t)``, become those tables' rows."""
    holders = _holders(fields, n_rows)
    if not holders:
        return fields, n_rows
    key, *others = holders
    if others:
        table.notes.append(
            f"In {table.name}, `{key}` is read, and not the tables in {listing(others, most=4)}."
        )
    blocks = list(map(_rows_of, fields[key]))
    lengths = list(map(len, blocks))
    inner = _as_fields(list(chain.from_iterable(blocks)))

    outer = {name: each for name, each in fields.items() if name not in holders and len(each) == n_rows}
    counter = "element"
    while counter in outer or counter in inner:
        counter = f"inner_{counter}"
    outer[counter] = range(1, n_rows + 1)
    check_size(sum(lengths), len(outer) + len(inner), table.name, MOST_OBJECTS)
    parents = np.repeat(np.arange(n_rows), lengths)
    joined = {name: [each[index] for index in parents] for name, each in outer.items()}
    joined |= {f"{key}.{name}" if name in outer else name: each for name, each in inner.items()}
    table.notes.append(
        f"{table.name} holds {n_rows:,} tables, which are stacked and numbered in `{counter}`."
    )
    orders = [each.note for each in fields[key] if isinstance(each, StructArray) and each.note]
    table.notes += [f"In each, {note}" for note in dict.fromkeys(orders)]
    return _trials_in(table, joined, sum(lengths), outcomes)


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
        elif not isinstance(value, dict | Unread) and not needs_library(value):  # those are noted elsewhere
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
    if isinstance(value, list) and len(value) == n_rows and Unread not in map(type, value):
        value = _stacked(value)
    if isinstance(value, np.ndarray) and value.dtype == np.float32 and value.ndim == 1:
        value = value.astype(str).astype(float)  # or else 0.1 becomes the label 0.10000000149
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
            rows = [[np.nan] * length if _cell(each) is None else each for each in values]
            return np.array(rows, dtype=float)
    return np.fromiter(map(_cell, values), dtype=object, count=len(values))


def _cell(value: Any) -> Any:
    """One value. An empty list or matrix is a missing one, and a longer list is text."""
    if isinstance(value, pd.DataFrame):
        return f"a table of shape {value.shape}"
    if isinstance(value, np.ndarray) and value.size > _MOST_WRITTEN:
        return f"an array of shape {value.shape}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list) and len(value) < 2:
        return _cell(value[0]) if value else None
    return str(value) if isinstance(value, list | dict) else value
