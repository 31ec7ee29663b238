"""A table's cells, and which of their texts are numbers."""

import re
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import find_column, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode
from idealobserver.core.wording import listing
from idealobserver.io.media.arrays import check_cells

# What R, MATLAB, Python, JavaScript, E-Prime and spreadsheets write for a missing value.
MISSING = ("NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "undefined", "[]")
MOST_CELLS = 200_000_000
MOST_COLUMNS = 500_000
NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ’]\d{3})+(\.\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ’]\d{3})+(,\d+)?", re.ASCII),
}


@dataclass
class Table:
    """A table's cells, its name for messages, and the guesses made in reading it.

    ``added`` is the column that names the files that were stacked.
    ``unclear`` has a cell of each column whose points may mark either decimals or thousands. ``coded``
    keeps the codes and labels from which a column was made, until its cells change.
    """

    cells: pd.DataFrame
    name: str
    file: str | None = None
    notes: list[str] = field(default_factory=list)
    form: str = "a DataFrame"
    added: str | None = None
    unclear: dict[str, str] = field(default_factory=dict)
    coded: dict[str, tuple[Ints, list[Any]]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The column names, in the file's order."""
        return list(self.cells.columns)

    def find(self, name: str, given_as: str) -> str:
        """The one column that a name means."""
        return find_column(name, self.columns, table=self.name, given_as=given_as)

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


def text_places(cells: pd.DataFrame) -> list[int]:
    """The places of the columns that do not hold numbers alone. Their names may repeat."""
    return [place for place, kind in enumerate(cells.dtypes) if kind.kind == "O"]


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
    whole = "".join(texts)
    if not whole.isascii() or any(space in whole for space in " \t\r\n"):
        texts = [normalize("NFC", text).strip().removeprefix("\ufeff") for text in texts]
    if decimal == "," or not whole.isascii() or any(mark in whole for mark in ",' "):
        texts = _numerals(texts, table, column, decimal)
    values: list[Any] = [text or None for text in texts] if "" in texts else texts
    if all(
        text is None or (NUMBER.fullmatch(text) and "," not in text and len(text) < 40) for text in values
    ):
        read = [text and (int(text) if text.lstrip("-").isdigit() else float(text)) for text in values]
        if all(text is None or str(number) == text for number, text in zip(read, values, strict=True)):
            values = read
    table.coded[column] = codes, values
    if None in values or (codes < 0).any():
        return pd.Series(np.array([*values, None], dtype=object)[codes], dtype=object)
    return pd.Series(
        pd.Series(values, dtype=object).infer_objects().array.take(codes.astype(np.intp)), copy=False
    )


def _numerals(texts: list[str], table: Table, column: str, decimal: str) -> list[str]:
    """Write numbers with a decimal point and no other mark. Other text stays as it is."""
    plain = [normalize("NFKC", text).replace("−", "-").strip("[]" * (decimal == ",")) for text in texts]
    grouped = set(filter(GROUPED[decimal].fullmatch, plain))
    # 1.234 could be either. It is a thousand only if its column also has the like of 1.234,5.
    if example := min((text for text in grouped if not NUMBER.fullmatch(text)), default=None):
        table.notes.append(f"In column `{column}`, numbers such as `{example}` have a mark for thousands.")
        plain = [re.sub(rf"[^-\d{decimal}]", "", text) if text in grouped else text for text in plain]
    elif (
        decimal == ","
        and grouped
        and all(text in grouped for text in plain if "." in text and NUMBER.fullmatch(text))
    ):
        table.unclear[column] = min(grouped)
    return [
        number.replace(decimal, ".") if NUMBER.fullmatch(number) else text
        for text, number in zip(texts, plain, strict=True)
    ]


def own_mark(texts: list[str], usual: str = ".") -> str:
    """A column's decimal mark, where it has values enough to show another than the table's."""
    return (
        "," if usual == "," or (len(texts) > 10 and decimal_mark(texts[:300] + texts[-300:]) == ",") else "."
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
    return labels(codes, texts, table, column, own_mark(texts))


def as_text(value: Any) -> str:
    """A cell as a spreadsheet would save it. Whole numbers have no point."""
    if isinstance(value, float) and np.isnan(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if value is None else str(value)
