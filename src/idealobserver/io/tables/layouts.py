"""Which rows of a table are its header, and which are no trials."""

import re
from itertools import takewhile, zip_longest
from unicodedata import normalize

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import MISSING, NUMBER, Table, text_columns, typed

# The header and the dialect are judged from this many first rows.
HEAD_ROWS = 500
# The header is one of this many first rows that are wide enough.
_MOST_CANDIDATES = 12
# So many rows, apart from any repeat of the header, show which columns hold numbers.
_ROWS_BELOW_UNITS = 100
# At most this many last rows can be totals, and they are told from labels by this many rows above them.
_MOST_FOOTERS = 5
_ROWS_JUDGED = 10_000
_COMMENT_MARKS = ("#", "%")  # the second is MATLAB's
_FOOTER = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|min|max|sd|std|stdev|sem|count):?|```", re.IGNORECASE
)
_NUMERAL = re.compile(r"[-+−]?((\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[Ii]nf)", re.ASCII)


class NoTrialsError(InputError):
    """A file holds at most a header, as that of a session that was given up does."""


def header_row(rows: list[list[str]], name: str, has_header: bool) -> tuple[int, list[str], list[str]]:
    """The index of the first row of data, the columns' names, and a note of any titles above them.

    A title fills a cell or two, and the header about as many as the fullest rows do.
    """
    if sum(map(any, rows)) < 2:
        raise NoTrialsError(
            f"{name} holds no trials. It needs a row of column names, then one row per trial."
        )
    kept = _without_comments(rows) if has_header else rows
    sizes = [sum(map(bool, row)) for row in kept]
    fullest = max(sizes)
    wide = [index for index, size in enumerate(sizes) if size > fullest / 2][:_MOST_CANDIDATES]
    first = _names_among(kept, wide) if has_header else wide[0]
    notes = []
    if has_header and _is_data(kept, first):
        has_header = False
        while first > 0 and _is_data(kept, first - 1):  # which was too sparse to be taken for a header
            first -= 1
        notes.append(f"{name} has no header, so its columns are named 1, 2 and so on.")
    elif has_header and _numbers_the_columns(kept[first]):
        notes.append(f"The first row of {name} counts its columns, and is read as their names.")

    n_titles = sum(map(any, rows[:first]))
    if n_titles:
        below_titles = "header" if has_header else "data"
        notes.append(f"{name} has {counted(n_titles, 'title row')} above its {below_titles}.")
    used = {index for index, column in enumerate(zip_longest(*rows[first:])) if any(column)}
    if not has_header:
        return first, [str(index + 1) if index in used else "" for index in range(max(used) + 1)], notes

    header = [normalize("NFC", " ".join(cell.split())) for cell in kept[first]]
    # A first column without a name holds the row names of pandas or R, and needs no note.
    unnamed = [index + 1 for index, title in enumerate(header) if index > 0 and not title and index in used]
    if unnamed:
        notes.append(
            f"{name} has no name for column {listing(unnamed, quote='', most=4)}, which is passed over."
        )
    below = [row for row in rows[first + 1 : first + _ROWS_BELOW_UNITS] if row != rows[first]]
    n_units = _n_rows_of_units(below)
    if n_units:
        units = listing((cell[:20] for cell in below[0] if cell), most=3)
        notes.append(f"{name} has {counted(n_units, 'row')} of units below its header, passed over: {units}.")
    return first + 1 + n_units, header, notes


def _is_number(cell: str) -> bool:
    """Whether a cell is a number, however it is padded or signed."""
    return _NUMERAL.fullmatch(cell) is not None


def _is_data(rows: list[list[str]], index: int) -> bool:
    """Whether each cell of a row is a number, is empty, or is a label that recurs in its column."""
    row = rows[index]
    if not any(row) or _numbers_the_columns(row):
        return False
    # A header that is repeated among the trials recurs only as a whole.
    others = [other for other in rows[index + 1 :] if other != row]
    for column, cell in enumerate(row):
        is_word = cell and cell not in MISSING and not _is_number(cell)
        if is_word and not any(other[column : column + 1] == [cell] for other in others):
            return False
    return True


def _numbers_the_columns(row: list[str]) -> bool:
    """Whether a row reads 0, 1, 2… or 1, 2, 3…, as pandas and MATLAB name columns."""
    cells = row[1:] if row and not row[0] else row  # pandas' index has no name
    numbers = [str(number) for number in range(len(cells) + 1)]
    return len(cells) > 1 and cells in (numbers[:-1], numbers[1:])


def _n_rows_of_units(rows: list[list[str]]) -> int:
    """How many first rows have words, and no number, in the columns of numbers. Qualtrics writes two."""
    for n_units in (1, 2):
        data = [
            [cell for cell in column if cell and cell not in MISSING]
            for column in zip_longest(*rows[n_units:])
        ]
        numeric = {index for index, cells in enumerate(data) if cells and all(map(_is_number, cells))}
        if numeric:
            return n_units if all(_gives_units(row, numeric, data) for row in rows[:n_units]) else 0
    return 0


def _gives_units(row: list[str], numeric: set[int], data: list[list[str]]) -> bool:
    filled = {index: cell for index, cell in enumerate(row[: len(data)]) if cell and cell not in MISSING}
    among_numbers = [cell for index, cell in filled.items() if index in numeric]
    recur = [cell in data[index] for index, cell in filled.items() if index not in numeric]
    is_a_trial = bool(recur) and all(recur)  # with a word such as `timeout` in place of a number
    return bool(among_numbers) and not any(map(_is_number, among_numbers)) and not is_a_trial


def _has_numbers(row: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, row))


def _n_distinct(cells: list[str]) -> int:
    return len(set(cells) - {""})


def _without_comments(rows: list[list[str]]) -> list[list[str]]:
    """Empty the first lines that are comments. Above numbers the last is the header, as NumPy writes it."""
    others = (index for index, row in enumerate(rows) if any(row) and not row[0].startswith(_COMMENT_MARKS))
    start = next(others, 0)
    comments = [index for index in range(start) if any(rows[index])]
    kept = [[] if index in comments else row for index, row in enumerate(rows)]
    if comments and _has_numbers(rows[start]):
        first, *rest = rows[comments[-1]]
        mark_is_a_cell = first in _COMMENT_MARKS and len(rest) >= len(rows[start])
        if mark_is_a_cell:
            kept[comments[-1]] = rest
        else:
            kept[comments[-1]] = [first.removeprefix("# ").removeprefix("% "), *rest]
    return kept


def _names_among(rows: list[list[str]], wide: list[int]) -> int:
    """The index of the header: the first wide row that is not E-Prime's types or an export's details."""
    # E-Prime's rows of types repeat themselves, so that at most a third of their cells are distinct.
    varied = [index for index in wide if 3 * _n_distinct(rows[index]) > sum(map(bool, rows[index]))]
    first = varied[0] if varied else wide[0]
    for later in wide:
        if later > first and _is_later_header(rows[later], rows[first:later], rows[later + 1 :]):
            return later
    return first


def _is_later_header(names: list[str], above: list[list[str]], below: list[list[str]]) -> bool:
    """Whether the rows above are details of an export, which can be nearly as wide as a narrow table.

    The header is then a row of words over numbers. Its words recur nowhere below, and it is wider than the
    rows above, or as wide and set apart from them.
    """
    if _has_numbers(names) or names == above[0]:
        return False
    if not below or not all(map(_has_numbers, below[:2])):
        return False
    if any(name and name == cell for row in below for name, cell in zip(names, row, strict=False)):
        return False
    width_above = max(index + 1 for row in above for index, cell in enumerate(row) if cell)
    after_a_gap = not any(above[-1]) and not any(map(_has_numbers, above))
    under_group_titles = len(above) == 1 and _n_distinct(above[0][1:]) < len(set(names[1:]))
    if after_a_gap or under_group_titles:
        return _n_distinct(names) >= width_above
    return _n_distinct(names) > width_above


def trial_rows(table: Table) -> Table:
    """Leave out empty rows, a header that is repeated among the trials, and last rows of totals."""
    cells = table.cells
    if not len(cells.columns):
        raise InputError(f"{table.name} has no named columns. Give it a row of column names.")
    if cells.iloc[:, 0].hasnans:  # or else no row is empty
        filled = cells.notna().any(axis=1)
        if not filled.all():
            cells = cells[filled]
            table.parsed = {}

    strays = np.zeros(len(cells), dtype=bool)
    # A repeated header puts text in every column.
    if len(cells.columns) > 1 and all(dtype.kind == "O" for dtype in cells.dtypes):
        strays |= (cells.to_numpy(object) == cells.columns.to_numpy(object)).all(axis=1)
    if strays.any():
        table.notes.append(f"{table.name} repeats its header, which is passed over.")
    footers = _footers(cells)
    if footers:
        table.notes.append(
            f"{table.name} ends with {listing(footers)}, which is no trial and is passed over."
        )
        strays[-len(footers) :] = True

    if strays.any():
        cells = cells[~strays].reset_index(drop=True)
        table.parsed = {}
        for index in text_columns(cells):  # without those rows, some may be numbers
            column = typed(cells.iloc[:, index], table, cells.columns[index])
            cells.isetitem(index, column)  # type: ignore[arg-type]
    table.cells = cells
    return table


def may_be_footer(line: str, separator: str) -> bool:
    """Whether a file's last line begins with a word such as Total."""
    return _FOOTER.fullmatch(line.strip(f'{separator}" ').split(separator)[0].strip('" ')) is not None


def _footers(cells: pd.DataFrame) -> list[str]:
    """Words such as Total that begin the last rows, in a column of numbers or of labels that all recur."""
    if len(cells) < 3:
        return []
    last_filled = cells.iloc[-1].notna().to_numpy()
    if not last_filled.any():
        return []
    column = cells.iloc[:, int(last_filled.argmax())]
    ends = [str(cell) for cell in column.tail(_MOST_FOOTERS + 1)]
    words = list(takewhile(_FOOTER.fullmatch, reversed(ends)))[::-1]
    if not words or len(set(words)) < len(words) or len(words) == len(ends):
        return []

    above = column.iloc[: -len(words)]
    if above.isin(words).any():  # they are labels of trials
        return []
    sizes = above.tail(_ROWS_JUDGED).value_counts()
    if sizes.empty or not last_filled.all():
        return words
    labels_recur = sizes.median() > 1
    holds_numbers = _has_numbers([str(sizes.index[0])])
    return words if labels_recur or holds_numbers else []
