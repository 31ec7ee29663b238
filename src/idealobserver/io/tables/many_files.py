"""A study's many small files, read in as few calls of the parser as their likeness allows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from idealobserver.io.paths import split_name
from idealobserver.io.tables.cells import Expected, Table
from idealobserver.io.tables.delimited import read_bodies
from idealobserver.io.tables.dialects import Dialect, find_dialect
from idealobserver.io.tables.formats import read_file
from idealobserver.io.tables.layouts import HEAD_ROWS, NoTrialsError, may_be_footer, trial_rows

_SUFFIXES = (".csv", ".tsv")
# Beyond this size, a call of the parser costs little beside the parsing.
_MOST_BYTES = 2**20
# So many rows show whether a file is written like the one before it.
_ROWS_COMPARED = 12


class Batch(NamedTuple):
    """Some files as one table, and each one's number of rows. A file without trials has no table."""

    table: Table | None
    sizes: dict[str, int]


class _Text(NamedTuple):
    file: str
    dialect: Dialect
    body: str


def read_batches(files: Sequence[str], expected: Expected) -> Iterator[Batch]:
    """The files in their order. Neighbours with one header and dialect are parsed together."""
    alike: list[_Text] = []
    for file in files:
        text = _small_text(file, expected, _ROWS_COMPARED) if alike else None
        if text is not None and _layout(text.dialect) == _layout(alike[0].dialect):
            alike.append(text)
            continue
        yield from _together(alike, expected)
        text = _small_text(file, expected)
        alike = [] if text is None else [text]
        if text is None:
            yield _alone(file, expected)
    yield from _together(alike, expected)


def _layout(dialect: Dialect) -> tuple[object, ...]:
    return dialect.separator, dialect.decimal, dialect.header


def _small_text(file: str, expected: Expected, n_head_rows: int = HEAD_ROWS) -> _Text | None:
    """None for a file that must be read alone, which also says what may be wrong with it."""
    path = split_name(file)[0]
    with suppress(OSError, ValueError):
        if path.suffix.lower() in _SUFFIXES and path.stat().st_size <= _MOST_BYTES:
            dialect = find_dialect(path, expected.header, n_head_rows)
            with dialect.body() as stream:
                body = stream.read().strip("\n")
            if not may_be_footer(body.rpartition("\n")[2], dialect.separator):
                return _Text(file, dialect, body)
    return None


def _together(alike: list[_Text], expected: Expected) -> Iterator[Batch]:
    """One batch if every line is a trial. Otherwise it cannot be told whose each row is."""
    sizes = {text.file: text.body.count("\n") + 1 for text in alike}
    table = None
    if len(alike) > 1:
        with suppress(ValueError):
            table = trial_rows(read_bodies(alike[0].dialect, [text.body for text in alike], expected))
    if table is not None and len(table.cells) == sum(sizes.values()):
        table.notes += [note for text in alike[1:] for note in text.dialect.notes]
        yield Batch(table, sizes)
    else:
        yield from (_alone(text.file, expected) for text in alike)


def _alone(file: str, expected: Expected) -> Batch:
    try:
        table = read_file(file, expected)
    except NoTrialsError:
        return Batch(None, {file: 0})
    return Batch(table, {file: len(table.cells)})
