"""A table's cells, and which of their texts are numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from idealobserver.core.arrays import Ints
from idealobserver.core.columns import all_matching, bookkeeping_columns, find_column, its_columns, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode
from idealobserver.io.media.arrays import check_cells

# What R, MATLAB, Python, JavaScript, E-Prime and spreadsheets write for a missing value.
MISSING = ("NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "None", "null", "NULL", "undefined", "[]")
MOST_CELLS = 200_000_000
# As a Python object, a number takes four times the memory that it does in an array.
MOST_OBJECTS = MOST_CELLS // 4
MOST_COLUMNS = 500_000
# A number with either decimal mark. With a leading zero, as in 007, it is a label.
NUMBER = re.compile(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
# The start of digits that name something: padded with zeros, or more than a float holds.
IDENTIFIER = re.compile(r"^[-+]?0\d|^\d{16,}$", re.ASCII | re.MULTILINE)
# For each decimal mark, a number whose thousands are set apart: 1,234.5 and 1.234,5.
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ’]\d{3})+(\.\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ’]\d{3})+(,\d+)?", re.ASCII),
}
# A run of digits of this length is an identifier, and stays text.
_TOO_LONG_FOR_A_NUMBER = 40
# Floats hold every whole number below this.
EXACT_INTEGERS = 2**53
# A column needs more distinct values than this to show a decimal mark of its own, which is judged from as
# many as the second number at each end.
_FEW_VALUES = 10
_VALUES_JUDGED = 300
# Numbers with more distinct values than this are measurements, whose trailing zeros need not be kept.
_MOST_LABELS = 100
_NO_NUMERAL = re.compile(r"[^-+.eE\d\n]", re.ASCII)


class Expected(NamedTuple):
    """What is known of a table before it is read.

    Attributes
    ----------
    numbers, labels : sequences of str
        Names or patterns of the columns that should hold numbers, and of those that must stay as written.
    header : bool
        Whether a file may have a header. Without one, its columns are named 1, 2 and so on.
    outcomes : sequence of str
        Names of columns with one value per trial, such as the response. In nested data they show what a
        trial is.
    """

    numbers: Sequence[str] = ()
    labels: Sequence[str] = ()
    header: bool = True
    outcomes: Sequence[str] = ()

    def labels_among(self, columns: Sequence[str]) -> set[str]:
        """The columns that must stay as written."""
        return all_matching(self.labels, columns)

    def numbers_among(self, columns: Sequence[str]) -> set[str]:
        """The columns that may be parsed as numbers."""
        found = all_matching(self.numbers, columns) - self.labels_among(columns)
        # `s*` may match `subject`, whose `01` is not 1.
        worded = [name for name in found if not name[-1:].isdecimal()]
        return found - (set(bookkeeping_columns(worded)) - set(self.numbers))


@dataclass
class Table:
    """A table's cells, and the guesses made in reading it.

    Attributes
    ----------
    cells : DataFrame
        Its index counts the rows below the header from 0, so that messages can name a row.
    name : str
        As messages call it.
    file : str or None
    notes : list of str
        The guesses.
    form : str
        The format, in words.
    added : str or None
        The column that names the files or sheets that were stacked.
    unclear : dict of column to cell
        An example from each column whose points may mark either decimals or thousands.
    parsed : dict of column to (codes, values)
        What the parser made a column from.
    """

    cells: pd.DataFrame
    name: str
    file: str | None = None
    notes: list[str] = field(default_factory=list)
    form: str = "a DataFrame"
    added: str | None = None
    unclear: dict[str, str] = field(default_factory=dict)
    parsed: dict[str, tuple[Ints, list[Any]]] = field(default_factory=dict)
    _encoded: dict[str, Coded] = field(default_factory=dict, init=False, repr=False)

    @property
    def columns(self) -> list[str]:
        """The column names, in the file's order."""
        return list(self.cells.columns)

    def find(self, name: str, given_as: str) -> str:
        """The one column that a name means."""
        return find_column(name, self.columns, table=self.name, given_as=given_as)

    def encoded(self, column: str) -> Coded:
        """What `encode` gives for a column. It is remembered, so only `put` may change cells later."""
        if column not in self._encoded:
            if column in self.parsed:
                self._encoded[column] = recoded(*self.parsed[column])
            else:
                self._encoded[column] = encode(self.cells[column].to_numpy())
        return self._encoded[column]

    def fixed(self, *names: str) -> str:
        """The column that must have one of these names, which no option can change."""
        for name in names:
            found = matching(name, self.columns)
            if len(found) == 1:
                return found[0]
        raise InputError(
            f"{self.name} needs one column `{names[0]}`. {its_columns(self.columns)} Add or rename one."
        )

    def put(self, column: str, values: "pd.Series[Any]") -> None:
        """Add a column, or replace the one of that name."""
        for known in (self.parsed, self._encoded, self.unclear):
            known.pop(column, None)
        if self.columns.count(column) > 1:
            raise InputError(f"In {self.name}, more than one column is named `{column}`. Rename the others.")
        self.cells = self.cells.copy(deep=False)
        self.cells[column] = typed(values, self, column).set_axis(self.cells.index)


def recoded(codes: Ints, values: list[Any]) -> Coded:
    """What `encode` gives for ``values[codes]``, sooner. Values may repeat, or be None."""
    distinct = encode(np.array([*values, None], dtype=object))  # the last serves the code −1
    return Coded(distinct.codes[codes], distinct.labels)


def check_size(n_rows: int, n_columns: int, name: str, most: int = MOST_CELLS) -> None:
    """Refuse a table that is too large, before it is read."""
    check_cells([n_columns], f"A row of {name}", MOST_COLUMNS)
    check_cells([n_rows, n_columns], name, most)


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name becomes a column, unless it is one already."""
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        return frame.reset_index()
    return frame


def text_columns(cells: pd.DataFrame) -> list[int]:
    """The indices of the columns that do not hold numbers alone. Their names may repeat."""
    return [index for index, dtype in enumerate(cells.dtypes) if dtype.kind == "O"]


def decimal_mark(cells: list[str], *, likely: bool = False) -> str:
    """A comma or a point. 1,234 may be a thousand, so it counts only where commas are ``likely`` anyway."""
    cells = [re.sub(r"\s", " ", cell.replace("−", "-")) for cell in cells if "," in cell or "." in cell]

    def count(mark: str, other: str) -> tuple[int, int]:
        """How many cells could have this decimal mark, and how many could not have the other."""
        numbers = [
            cell
            for cell in cells
            if mark in cell and (NUMBER.fullmatch(cell) or GROUPED[mark].fullmatch(cell))
        ]
        return len(numbers), sum(not GROUPED[other].fullmatch(cell) for cell in numbers)

    commas, sure_commas = count(",", ".")
    points, sure_points = count(".", ",")
    if sure_commas or sure_points:
        return "," if sure_commas > sure_points else "."
    return "," if likely and commas > points else "."


def own_mark(texts: list[str], usual: str = ".") -> str:
    """A column's decimal mark, where it has values enough to show another than the table's."""
    if usual == "," or len(texts) <= _FEW_VALUES:
        return usual
    return decimal_mark(texts[:_VALUES_JUDGED] + texts[-_VALUES_JUDGED:])


def from_texts(
    codes: Ints, texts: list[str], table: Table, column: str, decimal: str = "."
) -> "pd.Series[Any]":
    """The column ``texts[codes]``, stripped. It holds numbers only if that changes no label."""
    # One look at all the text spares most columns these two passes.
    joined = "".join(texts)
    if not joined.isascii() or any(space in joined for space in " \t\r\n"):
        texts = [normalize("NFC", text).strip().removeprefix("\ufeff") for text in texts]
    if decimal == "," or not joined.isascii() or any(mark in joined for mark in ",' "):
        texts = _numerals(texts, table, column, decimal)

    if len(texts) > _MOST_LABELS and (measured := measurements(texts)) is not None:
        if (codes < 0).any():
            measured = np.append(measured, np.nan)
        return pd.Series(measured[codes], copy=False)

    values = _exact_numbers(texts)
    if values is None:
        values = [text or None for text in texts]
    table.parsed[column] = codes, values
    if None in values or (codes < 0).any():
        return pd.Series(np.array([*values, None], dtype=object)[codes], dtype=object)
    distinct = pd.Series(values, dtype=object).infer_objects()
    return pd.Series(distinct.array.take(codes.astype(np.intp)), copy=False)


def measurements(texts: list[str]) -> NDArray[Any] | None:
    """The texts as numbers, unless one is a word or an identifier, or two spell one number (1.1, 1.10)."""
    is_filled = ~pd.Index(texts, dtype=object).isin(["", *MISSING])
    filled = np.array(texts, dtype=object)[is_filled]
    joined = "\n".join(filled)
    if _NO_NUMERAL.search(joined) or IDENTIFIER.search(joined):
        return None
    values = np.full(len(texts), np.nan)
    try:
        values[is_filled] = filled.astype(float)
    except ValueError:  # such as a date
        return None
    if len(np.unique(values[is_filled])) < len(set(filled)):
        return None
    are_whole = is_filled.all() and not any(mark in joined for mark in ".eE")
    return values.astype(int) if are_whole and np.abs(values).max() < EXACT_INTEGERS else values


def _exact_numbers(texts: list[str]) -> list[Any] | None:
    """The texts as numbers, with None for an empty one, unless any would print otherwise."""
    numbers: list[Any] = []
    for text in texts:
        if not text:
            numbers.append(None)
            continue
        if not NUMBER.fullmatch(text) or "," in text or len(text) >= _TOO_LONG_FOR_A_NUMBER:
            return None
        number = int(text) if text.lstrip("-").isdigit() else float(text)
        if str(number) != text:
            return None
        numbers.append(number)
    return numbers


def _numerals(texts: list[str], table: Table, column: str, decimal: str) -> list[str]:
    """Write numbers with a decimal point and no other mark. Other text stays as it is."""
    plain = [normalize("NFKC", text).replace("−", "-") for text in texts]
    if decimal == ",":
        plain = [text.strip("[]") for text in plain]
    grouped = set(filter(GROUPED[decimal].fullmatch, plain))
    # 1.234 could be either. It is a thousand only if its column also has the like of 1.234,5.
    surely_grouped = [text for text in grouped if not NUMBER.fullmatch(text)]
    if surely_grouped:
        example = min(surely_grouped)
        table.notes.append(f"In column `{column}`, numbers such as `{example}` have a mark for thousands.")
        plain = [re.sub(rf"[^-\d{decimal}]", "", text) if text in grouped else text for text in plain]
    elif decimal == "," and grouped:
        with_points = {text for text in plain if "." in text and NUMBER.fullmatch(text)}
        if with_points <= grouped:
            table.unclear[column] = min(grouped)
    return [
        number.replace(decimal, ".") if NUMBER.fullmatch(number) else text
        for text, number in zip(texts, plain, strict=True)
    ]


def typed(values: "pd.Series[Any]", table: Table, column: str) -> "pd.Series[Any]":
    """A column of Python's or NumPy's values, as it would be read from text."""
    kind = pd.api.types.infer_dtype(values)
    if kind in ("floating", "mixed-integer-float"):
        numbers = values.astype(float)
        is_whole = (numbers % 1 == 0) & (numbers.abs() < EXACT_INTEGERS)
        if not (is_whole | numbers.isna()).all():
            return numbers
    codes, distinct = pd.factorize(values.map(as_text) if kind.startswith("mixed") else values)
    texts = [as_text(each) for each in distinct.tolist()]
    return from_texts(codes, texts, table, column, own_mark(texts))


def as_text(value: Any) -> str:
    """A cell as a spreadsheet would save it. Whole numbers have no point."""
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_INTEGERS:
        return str(int(value))
    return str(value)
