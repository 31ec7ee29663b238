"""Labels that are one word in several spellings."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import pandas as pd

from idealobserver.core.arrays import Labels
from idealobserver.core.columns import folded
from idealobserver.core.wording import listing
from idealobserver.io.tables.cells import MISSING, Table, text_columns

# A column with more labels than this among its first rows is free text or identifiers, and is left alone.
_MOST_LABELS = 200
_FIRST_ROWS = 2000
# A spelling is rare if the usual one is this many times as common.
_RARE = 10
_MOST_NOTES = 3


def one_spelling(table: Table, files: Labels | None = None) -> Table:
    """Read a slip of case as the usual spelling, and say where case may be the point.

    A slip is rare beside the usual spelling, or is in other ``files`` than that. A single letter is no slip.
    """
    for index in text_columns(table.cells):
        column = table.cells.iloc[:, index]
        name = table.columns[index]
        if column.iloc[:_FIRST_ROWS].nunique() > _MOST_LABELS:
            continue
        if name in table.parsed and table.cells.columns.is_unique:
            words = _spellings(dict.fromkeys(table.parsed[name][1]))
        else:
            words = _spellings(column.unique())
        slips, apart = _slips(column, words, files)

        if slips:
            table.parsed.pop(name, None)
            table.cells.isetitem(index, column.astype(object).replace(slips))  # type: ignore[arg-type]
        for slip, usual in list(slips.items())[:_MOST_NOTES]:
            table.notes.append(f"In column `{name}`, `{slip}` is read as `{usual}`.")
        if apart:
            table.case_notes[name] = (
                f"In column `{name}`, {listing(dict.fromkeys(apart), most=4)} are kept apart. If their "
                "case means nothing, spell them alike."
            )
            table.notes.append(table.case_notes[name])
    return table


def _spellings(labels: Iterable[Any]) -> dict[str, list[str]]:
    """The words that are spelled in several ways, with those spellings."""
    words = defaultdict(list)
    for label in labels:
        if isinstance(label, str) and label not in MISSING:
            words[folded(normalize("NFKC", label)).removesuffix(".")].append(label)
    return {word: spellings for word, spellings in words.items() if len(spellings) > 1}


def _slips(
    column: "pd.Series[Any]", words: dict[str, list[str]], files: Labels | None
) -> tuple[dict[str, str], list[str]]:
    """Each slip with its usual spelling, and the spellings that are kept apart."""
    slips = {}
    apart = []
    for word, spellings in words.items():
        rows = {each: (column == each).to_numpy(bool, na_value=False) for each in spellings}
        *others, usual = sorted(spellings, key=lambda each: (rows[each].sum(), each == word, each))
        for other in others:
            rare = rows[other].sum() <= max(1, rows[usual].sum() / _RARE)
            elsewhere = files is not None and set(files[rows[other]]).isdisjoint(files[rows[usual]])
            if word in ("true", "false") or (len(word) > 1 and (rare or elsewhere)):
                slips[other] = usual
            else:
                apart += [usual, other]
    return slips, apart
