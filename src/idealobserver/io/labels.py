"""Reading the state and the response, and picking rows by their labels."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import MISSING, Table

MOST_CODES = 10
SCORES: dict[float | str, float] = {
    1: 1,
    0: 0,
    "correct": 1,
    "incorrect": 0,
    "right": 1,
    "wrong": 0,
    "error": 0,
}
Kind = TypeVar("Kind", bound=Trials)


def read_labels(table: Table, column: str, needed: Bools, *, responses: bool = False) -> tuple[Labels, Bools]:
    """A column of labels, None where missing, and the rows that have one.

    Two kinds of untidiness are mended, and noted, where the column would otherwise have more than two
    labels: R's ``NA`` and its like are missing, and spellings of one label (``Left``, ``left``) are one.
    Beside two ``responses``, ``None`` is PsychoPy's and OpenSesame's word for no key.
    """
    codes, labels = table.encoded(column)
    used = _used(labels, codes[needed])
    no_key = responses and len({label_key(label) for label in used if label not in MISSING}) == 2
    absent = [label for label in used if is_missing(label) or (no_key and label == "None")]
    meanings = {label_key(label): label for label in reversed(used) if label not in absent}
    spelling: dict[Any, Any] = {}
    if len(used) > 2 and len(meanings) >= 2:
        spelling = dict.fromkeys(absent)
        if len(meanings) == 2:
            table.notes = [
                each for each in table.notes if not (f"`{column}`" in each and "kept apart" in each)
            ]
            spelling |= {label: meanings[label_key(label)] for label in used if label not in absent}
    for label, read_as in spelling.items():
        if read_as != label:
            meaning = "empty" if read_as is None else f"`{read_as}`"
            table.notes.append(f"In column `{column}`, `{label}` is read as {meaning}.")
    labels = [spelling.get(label, label) for label in labels]
    return _decoded(labels, codes), np.array([*(label is not None for label in labels), False])[codes]


def read_responses(table: Table, column: str, needed: Bools) -> Labels:
    """A column of responses that may be labels or, if they take many values, measurements."""
    many = table.cells.loc[needed, column].nunique() > MOST_CODES
    return numbers(table, column, needed) if many else read_labels(table, column, needed, responses=True)[0]


def read_correct(table: Table, column: str, needed: Bools) -> Floats:
    """A column of 1/0, true/false or correct/incorrect, as 1 and 0, NaN where empty."""
    codes, labels = table.encoded(column)
    used = _used(labels, codes[needed])
    if odd := [label for label in used if label_key(label) not in SCORES and label not in MISSING]:
        raise InputError(
            f"Column `{column}` holds {listing(odd, most=5)}, and `--correct` takes 1/0, true/false or "
            "correct/incorrect. Leave those trials out with `--where`, or if they are counts for a "
            "threshold, name their totals with `--n-trials`."
        )
    values: Floats = np.array([*(SCORES.get(label_key(label), np.nan) for label in labels), np.nan])[codes]
    return values


def is_missing(label: object) -> bool:
    """Whether a label is some program's word for an empty cell. ``None`` as often names a condition."""
    return label in MISSING and label != "None"


def renamed(state: Labels, state_map: Mapping[Any, Any], column: str) -> Labels:
    """Give states the labels of the responses that are correct for them."""
    codes, labels = encode(state)
    new = {old: to for name, to in state_map.items() for old in _meant(name, labels, column, "state_map")}
    return _decoded([new.get(label, label) for label in labels], codes)


class Filter:
    """The rows that ``--where`` keeps."""

    def __init__(self, table: Table, where: Mapping[str, Any] | None) -> None:
        self.values = {table.find(name, "where"): values for name, values in (where or {}).items()}
        self._passes = {column: _rows_where(table, column, values) for column, values in self.values.items()}
        self.passing: Bools = np.all([np.ones(len(table.cells), dtype=bool), *self._passes.values()], axis=0)

    def apply(self, trials: Kind, rows: Ints | slice = slice(None)) -> Kind:
        """Drop the other rows' trials, and count each under the first column that it fails.

        ``rows`` gives each trial's row, where a row can stand for several.
        """
        left = np.ones(len(trials), dtype=bool)
        for column, passes in self._passes.items():
            trials = trials.exclude(~passes[rows][left], column)
            left &= passes[rows]
        return trials


def _rows_where(table: Table, column: str, wanted: Any) -> Bools:
    """The rows whose label in this column is among those wanted."""
    codes, labels = table.encoded(column)
    values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    kept = {label for value in values for label in _meant(value, labels, column, "where")}
    return np.array([*(label in kept for label in labels), False])[codes]


def _used(labels: list[Any], codes: Ints) -> list[Any]:
    return [labels[code] for code in np.flatnonzero(np.bincount(codes + 1)[1:])]


def _meant(value: object, labels: list[Any], column: str, given_as: str) -> list[Any]:
    if found := matches(value, labels):
        return found
    raise InputError(
        f"Column `{column}` never holds `{value}`. Its values are {listing(labels) or 'all empty'}. "
        f"Give {option(given_as)} values from among those."
    )


def _decoded(labels: list[Any], codes: Ints) -> Labels:
    plain = {type(label) for label in labels} in ({int}, {float}, {bool}) and (codes >= 0).all()
    decoded: Labels = (np.array(labels) if plain else np.array([*labels, None], dtype=object))[codes]
    return decoded
