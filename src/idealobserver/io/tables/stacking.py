"""Several files or sheets as one table."""

import numpy as np
import pandas as pd

from idealobserver.core.columns import folded, matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import Table, check_size, typed

_MOST_NOTES = 6


def stacked(tables: dict[str, Table], noun: str, sizes: dict[str, int] | None = None) -> Table:
    """Join tables by their columns' names, after a column called ``noun`` that says whose each row was.

    Where a table holds several files, ``sizes`` gives the number of rows of every file.
    """
    sizes = sizes or {name: len(table.cells) for name, table in tables.items()}
    spelling = _align_names(list(tables.values()))
    first = next(iter(tables.values()))
    parts = [table.cells for table in tables.values()]
    check_size(sum(map(len, parts)), len(spelling), "The tables together")
    if not all(part.dtypes.equals(parts[0].dtypes) for part in parts):
        parts = [part.astype(object) for part in parts]
    name = first.name
    if len(sizes) > 1:
        name += f" with {counted(len(sizes) - 1, f'more {noun}')}"
    whole = Table(pd.concat(parts, ignore_index=True), name, name.replace("`", ""), form=first.form)
    for column in whole.columns:
        # 1 in one file and the text "1" in another are one label.
        if len(parts) > 1 and whole.cells[column].dtype == object:
            whole.cells[column] = typed(whole.cells[column], whole, column)
    partial = [column for column in whole.columns if any(column not in part for part in parts)]
    whole.added = f"source_{noun}" if matching(noun, whole.columns) else noun
    sources = np.repeat(np.array(list(sizes), dtype=object), list(sizes.values()))
    whole.cells = pd.concat([pd.Series(sources, dtype=object, name=whole.added), whole.cells], axis=1)

    notes = [note for table in tables.values() for note in table.notes]
    whole.notes = [
        f"Column `{whole.added}` says where each row came from, of {counted(len(sizes), noun)}.",
        *notes[:_MOST_NOTES],
    ]
    if len(notes) > _MOST_NOTES:
        whole.notes.append(f"The other {noun}s needed {len(notes) - _MOST_NOTES:,} more such guesses.")
    if partial:
        whole.notes.append(f"Some {noun}s lack {listing(partial, most=4)}, and those cells are empty.")
    for table in tables.values():
        for column, cell in table.unclear.items():
            whole.unclear[spelling.get(folded(column), column)] = cell
    return whole


def _align_names(tables: list[Table]) -> dict[str, str]:
    """Spell each column as the first table that has it does, and give those spellings."""
    spelling: dict[str, str] = {}
    for table in tables:
        repeated = table.cells.columns[table.cells.columns.duplicated()]
        if len(repeated):
            raise InputError(f"{table.name} has more than one column named `{repeated[0]}`. Rename them.")
        for column in table.columns:
            spelling.setdefault(folded(column), column)
        differ_beyond_case = len(set(map(folded, table.columns))) == len(table.columns)
        if differ_beyond_case:
            table.cells = table.cells.rename(columns=lambda column: spelling[folded(column)])
    return spelling
