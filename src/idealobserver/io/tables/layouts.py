"""Which rows of a table are its header, and which are no trials."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import NUMBER, Table, text_places, typed

_FOOTER = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|min|max|sd|std|stdev|sem|count):?|```", re.IGNORECASE
)


class NoTrialsError(InputError):
    """A file holds at most a header, as that of a session that was given up does."""


def header_row(rows: list[list[str]], name: str, has_header: bool) -> tuple[int, list[str], list[str]]:
    """The place of the first row of data, the columns' names, and a note of any titles above them.

    A title fills a cell or two, and the header about as many as the fullest rows do.
    """
    if sum(map(any, rows)) < 2:
        raise NoTrialsError(f"{name} holds no trials. It needs a row of column names, then one row a trial.")
    kept = _without_comments(rows) if has_header else rows
    sizes = [sum(map(bool, row)) for row in kept]
    wide = [place for place, size in enumerate(sizes) if 2 * size > max(sizes)][:12]
    first = _names_among(kept, wide) if has_header else wide[0]
    n_titles = sum(map(any, rows[:first]))
    notes = [f"{name} has {counted(n_titles, 'title row')} above its header."] * (n_titles > 0)
    used = {place for row in rows[first:] for place, cell in enumerate(row) if cell}
    if not has_header:
        return first, [str(place + 1) * (place in used) for place in range(max(used) + 1)], notes
    header = [normalize("NFC", " ".join(cell.split())) for cell in kept[first]]
    if unnamed := [place + 1 for place, title in enumerate(header) if place and not title and place in used]:
        notes.append(
            f"{name} has no name for column {listing(unnamed, quote='', most=4)}, which is passed over."
        )
    return first + 1, header, notes


def _has_numbers(row: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, row))


def _without_comments(rows: list[list[str]]) -> list[list[str]]:
    """Empty the first lines that begin with #. Above numbers the last is the header, as NumPy writes it."""
    start = next((place for place, row in enumerate(rows) if any(row) and row[0][:1] != "#"), 0)
    comments = [place for place in range(start) if any(rows[place])]
    kept = [[] if place in comments else row for place, row in enumerate(rows)]
    if comments and _has_numbers(rows[start]):
        lead, *others = rows[comments[-1]]
        apart = lead == "#" and len(others) >= len(rows[start])
        kept[comments[-1]] = others if apart else [lead.removeprefix("# "), *others]
    return kept


def _names_among(rows: list[list[str]], wide: list[int]) -> int:
    """Pass over E-Prime's rows of types, which repeat themselves, and over the details of an export.

    Those can be nearly as wide as a narrow table. Its names are then a later row of words, which recur
    nowhere below, and is wider than the rows above or set apart from them.
    """
    first = next(
        (place for place in wide if 3 * len(set(rows[place]) - {""}) > sum(map(bool, rows[place]))), wide[0]
    )
    for later in wide[wide.index(first) + 1 :]:
        names, above, below = rows[later], rows[first:later], rows[later + 1 :]
        if _has_numbers(names) or not below or not all(map(_has_numbers, below[:2])) or names == rows[first]:
            continue
        reach = max(place + 1 for row in above for place, cell in enumerate(row) if cell)
        set_apart = not any(above[-1]) and not any(map(_has_numbers, above))
        grouped = len(above) == 1 and len(set(above[0][1:]) - {""}) < len(set(names[1:]))  # a row of groups
        recurs = any(name and name == cell for row in below for name, cell in zip(names, row, strict=False))
        if len(set(names) - {""}) + (set_apart or grouped) > reach and not recurs:
            return later
    return first


def trial_rows(table: Table) -> Table:
    """Leave out empty rows, a header that is repeated among the trials, and last rows of totals."""
    cells = table.cells
    if not len(cells.columns):
        raise InputError(f"{table.name} has no named columns. Give it a row of column names.")
    if cells.iloc[:, 0].hasnans and not (filled := cells.notna().any(axis=1)).all():
        cells, table.coded = cells[filled], {}
    strays = np.zeros(len(cells), dtype=bool)
    if len(cells.columns) > 1 and all(kind.kind == "O" for kind in cells.dtypes):
        strays |= (cells.to_numpy(object) == cells.columns.to_numpy(object)).all(axis=1)
        table.notes += [f"{table.name} repeats its header, which is passed over."] * bool(strays.any())
    if words := _footers(cells):
        table.notes.append(f"{table.name} ends with {listing(words)}, which is no trial and is passed over.")
        strays[-len(words) :] = True
    if strays.any():
        table.coded, cells = {}, cells[~strays].reset_index(drop=True)
        for place in text_places(cells):
            column = typed(cells.iloc[:, place], table, cells.columns[place])
            cells.isetitem(place, column)  # type: ignore[arg-type]
    table.cells = cells
    return table


def _footers(cells: pd.DataFrame) -> list[str]:
    """Words such as Total that begin the last rows, in a column of numbers or of labels that all recur."""
    last = cells.tail(6).set_axis(range(len(cells.columns)), axis=1)
    if len(cells) < 3 or (place := last.iloc[-1].first_valid_index()) is None:
        return []
    ends = [str(cell) for cell in last[place]]
    words = ends[max((row + 1 for row, cell in enumerate(ends) if not _FOOTER.fullmatch(cell)), default=0) :]
    if not words or len(set(words)) < len(words) or len(words) == len(ends):
        return []
    others = cells.iloc[: -len(words)].iloc[:, int(str(place))]
    sizes = others.tail(10_000).value_counts()
    plain = sizes.empty or sizes.median() > 1 or _has_numbers([str(sizes.index[0])]) or last.iloc[-1].hasnans
    return words if plain and not others.isin(words).any() else []
