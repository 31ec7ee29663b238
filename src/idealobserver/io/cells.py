"""What the cells of any table mean: which row is the header, and which texts are numbers or one label."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import find_column, folded, matching
from idealobserver.core.errors import InputError, counted, listing
from idealobserver.core.labels import encode
from idealobserver.io.arrays import check_cells

# What R, MATLAB, Python, JavaScript, E-Prime and spreadsheets write for a missing value.
MISSING = ("NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "undefined", "[]")
MOST_CELLS = 200_000_000
MOST_COLUMNS = 500_000
NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ’]\d{3})+(\.\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ’]\d{3})+(,\d+)?", re.ASCII),
}
_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?|```", re.IGNORECASE)
_MOST_SPELLINGS = 200


@dataclass
class Table:
    """A table's cells, its name for messages, and the guesses made in reading it.

    ``unclear`` has a cell of each column whose points may mark either decimals or thousands. ``coded``
    keeps the codes and labels from which a column was made, until its cells change.
    """

    cells: pd.DataFrame
    name: str
    file: str | None = None
    notes: list[str] = field(default_factory=list)
    form: str = "a DataFrame"
    unclear: dict[str, str] = field(default_factory=dict)
    coded: dict[str, tuple[Ints, list[Any]]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The column names, in the file's order."""
        return list(self.cells.columns)

    def find(self, name: str, flag: str) -> str:
        """The one column that a name means."""
        return find_column(name, self.columns, table=self.name, flag=flag)

    def encoded(self, column: str) -> tuple[Ints, list[Any]]:
        """What `encode` gives for a column."""
        if column not in self.coded:
            return encode(self.cells[column].to_numpy())
        places, labels = encode(np.array([*self.coded[column][1], None], dtype=object))
        return places[self.coded[column][0]], labels

    def fixed(self, *names: str) -> str:
        """The column that must have one of these names, which no option can change."""
        for name in names:
            if len(found := matching(name, self.columns)) == 1:
                return found[0]
        raise InputError(
            f"{self.name} needs one column `{names[0]}`. Its columns are {listing(self.columns)}. Add "
            "or rename one."
        )


def check_size(n_rows: int, n_columns: int, name: str, most: int = MOST_CELLS) -> None:
    """Refuse a table that is too large, before it is read."""
    check_cells([n_columns], f"A row of {name}", MOST_COLUMNS)
    check_cells([n_rows, n_columns], name, most)


def header_row(rows: list[list[str]], name: str, has_header: bool) -> tuple[int, list[str], list[str]]:
    """The place of the first row of data, the columns' names, and a note of any titles above them.

    A title fills a cell or two, and the header about as many as the fullest rows do.
    """
    filled = [[cell for cell in row if cell] for row in rows]
    if sum(map(bool, filled)) < 2:
        raise InputError(f"{name} holds no trials. It needs a row of column names, then one row a trial.")
    half = max(map(len, filled)) / 2
    wide = [place for place, cells in enumerate(filled) if len(cells) > half][:12]
    first = _names_among(filled, wide) if has_header else wide[0]
    notes = [
        f"{name} has {counted(n, 'title row')} above its header."
        for n in [sum(map(bool, filled[:first]))]
        if n
    ]
    if has_header:
        return first + 1, [normalize("NFC", " ".join(cell.split())) for cell in rows[first]], notes
    used = {place for row in rows[first:] for place, cell in enumerate(row) if cell}
    return first, [str(place + 1) * (place in used) for place in range(max(used) + 1)], notes


def _names_among(filled: list[list[str]], wide: list[int]) -> int:
    """Pass over E-Prime's rows of types, which repeat themselves, and over the details of an export.

    Those can be nearly as wide as a narrow table. Its names are then the row of words above rows with
    numbers that is wider still, or is set apart by an empty row.
    """
    first = next((place for place in wide if 3 * len(set(filled[place])) > len(filled[place])), wide[0])
    for later in wide[wide.index(first) + 1 :]:
        words, *below = (not any(map(NUMBER.fullmatch, cells)) for cells in filled[later : later + 3])
        if (
            words
            and below
            and not any(below)
            and len(set(filled[later])) + (not filled[later - 1]) > len(filled[first])
        ):
            return later
    return first


def decimal_mark(cells: list[str], *, likely: bool = False) -> str:
    """A comma or a point. 1,234 may be a thousand, so it counts only where commas are ``likely`` anyway."""
    cells = [re.sub(r"\s", " ", cell.replace("−", "-")) for cell in cells if "," in cell or "." in cell]
    commas, points = (
        [cell for cell in cells if mark in cell and (NUMBER.fullmatch(cell) or GROUPED[mark].fullmatch(cell))]
        for mark in ",."
    )
    sure = [
        sum(not GROUPED[other].fullmatch(cell) for cell in each)
        for each, other in ((commas, "."), (points, ","))
    ]
    return "," if sure[0] > sure[1] or (not any(sure) and likely and len(commas) > len(points)) else "."


def labels(codes: Ints, texts: list[str], table: Table, column: str, decimal: str = ".") -> "pd.Series[Any]":
    """Strip text, and turn it into numbers only where they print exactly as the text was written."""
    texts = [normalize("NFC", text).strip() for text in texts]
    plain = [normalize("NFKC", text).replace("−", "-") for text in texts]
    grouped = [bool(GROUPED[decimal].fullmatch(text)) for text in plain]
    # 1,234 is a thousand only if its column also shows the decimal mark. Otherwise it is left for the user.
    if any(
        decimal in text for text, holds in zip(plain, grouped, strict=True) if holds or NUMBER.fullmatch(text)
    ):
        plain = [
            re.sub(rf"[^-\d{decimal}]", "", text) if holds else text
            for text, holds in zip(plain, grouped, strict=True)
        ]
    elif (
        decimal == ","
        and (dotted := [text for text in plain if "." in text])
        and all(map(GROUPED[","].fullmatch, dotted))
    ):
        table.unclear[column] = dotted[0]
    values: list[Any] = [
        number.replace(decimal, ".") if NUMBER.fullmatch(number) else text or None
        for text, number in zip(texts, plain, strict=True)
    ]
    if all(
        value is None or (NUMBER.fullmatch(value) and "," not in value and len(value) < 40)
        for value in values
    ):
        read = [value and (int(value) if value.lstrip("-").isdigit() else float(value)) for value in values]
        if all(value is None or str(number) == value for number, value in zip(read, values, strict=True)):
            values = read
    table.coded[column] = codes, values
    if None in values or (codes < 0).any():
        return pd.Series(np.array([*values, None], dtype=object)[codes], dtype=object)
    return pd.Series(
        pd.Series(values, dtype=object).infer_objects().array.take(codes.astype(np.intp)), copy=False
    )


def typed(values: "pd.Series[Any]", table: Table, column: str) -> "pd.Series[Any]":
    """A column of Python's or NumPy's values, as it would be read from text."""
    kind = pd.api.types.infer_dtype(values)
    if kind in ("floating", "mixed-integer-float"):
        numbers = values.astype(float)
        if not ((numbers % 1 == 0) & (numbers.abs() < 2**53) | numbers.isna()).all():
            return numbers
    codes, distinct = pd.factorize(values.map(as_text) if kind.startswith("mixed") else values)
    texts = [as_text(each) for each in distinct.tolist()]
    return labels(codes, texts, table, column, decimal_mark(texts[:500]))


def as_text(value: Any) -> str:
    """A cell as a spreadsheet would save it. Whole numbers have no point."""
    if isinstance(value, float):
        return (
            ""
            if np.isnan(value)
            else str(int(value))
            if value.is_integer() and abs(value) < 2**53
            else str(value)
        )
    return "" if value is None else str(value)


def trial_rows(table: Table) -> Table:
    """Leave out empty rows, a header that is repeated among the trials, and a last row of totals."""
    cells = table.cells
    if not len(cells.columns):
        raise InputError(f"{table.name} has no named columns. Give it a row of column names.")
    if cells.iloc[:, 0].hasnans:
        cells, table.coded = cells[cells.notna().any(axis=1)], {}
    strays = np.zeros(len(cells), dtype=bool)
    if len(cells.columns) > 1 and all(kind.kind == "O" for kind in cells.dtypes):
        strays |= (cells.to_numpy(object) == cells.columns.to_numpy(object)).all(axis=1)
        table.notes += [f"{table.name} repeats its header, which is passed over."] * bool(strays.any())
    last = cells.iloc[-1].reset_index(drop=True).dropna() if len(cells) > 2 else pd.Series()
    if (
        len(last)
        and _FOOTER.fullmatch(word := str(last.iloc[0]))
        and (cells.iloc[:, int(last.index[0])] == word).sum() == 1
    ):
        table.notes.append(f"The last row of {table.name}, `{word}`, is no trial and is passed over.")
        strays[-1] = True
    if strays.any():
        table.coded = {}
        columns = cells[~strays].reset_index(drop=True).items()
        cells = pd.concat([typed(each, table, str(name)).rename(str(name)) for name, each in columns], axis=1)
    table.cells = cells
    return table


def one_spelling(table: Table) -> Table:
    """Make labels that differ only in case into the commonest of them, unless case seems to be the point."""
    for place in np.flatnonzero([kind.kind == "O" for kind in table.cells.dtypes]).tolist():
        column, name = table.cells.iloc[:, place], table.columns[place]
        if column.iloc[:2000].nunique() > _MOST_SPELLINGS:
            continue
        distinct = (
            dict.fromkeys(table.coded[name][1])
            if name in table.coded and table.cells.columns.is_unique
            else column.unique()
        )
        texts = [label for label in distinct if isinstance(label, str) and label not in MISSING]
        spellings = Counter(map(_word, texts))
        if not (varied := [text for text in texts if spellings[_word(text)] > 1]):
            continue
        if min(spellings.values()) > 1 or max(map(len, varied)) == 1:
            if len(spellings) > 2:
                table.notes.append(
                    f"In column `{name}`, {listing(varied, most=4)} are kept apart. If their case "
                    "means nothing, spell them alike."
                )
            continue
        sizes = column[column.isin(varied)].value_counts()
        usual = {
            _word(text): text
            for text in sorted(varied, key=lambda text: (sizes[text], text == _word(text), text))
        }
        changed = {text: usual[_word(text)] for text in varied if text != usual[_word(text)]}
        table.coded.pop(name, None)
        table.cells.isetitem(place, column.replace(changed).array)
        table.notes += [f"In column `{name}`, `{old}` is read as `{new}`." for old, new in changed.items()][
            :3
        ]
    return table


def _word(label: str) -> str:
    return folded(normalize("NFKC", label)).removesuffix(".")
