"""Reading a column as labels: responses, states, correctness or levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import MISSING, Table, recoded

# A column of responses with more distinct values than this holds measurements, and not the codes of keys.
MOST_CODES = 10
# Likewise for the signal's strength.
_MOST_LEVELS = 100
# What a column of correctness may hold, by `label_key`, which reads true as 1.
SCORES: dict[float | str, float] = {
    1: 1,
    0: 0,
    "correct": 1,
    "incorrect": 0,
    "right": 1,
    "wrong": 0,
    "error": 0,
}


def read_choices(table: Table, column: str, needed: Bools) -> Coded:
    """A column of responses. Beside two others, ``None`` is PsychoPy's and OpenSesame's word for no key."""
    used = table.encoded(column).of_rows(needed).labels
    absent = [label for label in used if is_missing(label)]
    keys = {label_key(label) for label in used if label not in MISSING}
    if len(keys) == 2 and "None" in used:
        absent.append("None")
    return _tidied(table, column, used, absent)


def read_states(
    table: Table, column: str, needed: Bools, state_map: Mapping[Any, Any] | None = None
) -> Coded:
    """A column of states. ``state_map`` gives them the labels of the responses that are correct for them."""
    used = table.encoded(column).of_rows(needed).labels
    states = _tidied(table, column, used, [label for label in used if is_missing(label)])
    renamed: dict[Any, Any] = {}
    for state, response in (state_map or {}).items():
        renamed |= dict.fromkeys(labels_meant(state, states.labels, column, "state_map"), response)
    return _relabelled(states, renamed)


def read_responses(table: Table, column: str, needed: Bools) -> Coded | Floats:
    """A column of responses that may be labels or, if they take many values, measurements."""
    if table.cells.loc[needed, column].nunique() > MOST_CODES:
        return numbers(table, column, needed)
    return read_choices(table, column, needed)


def read_level(table: Table, column: str, needed: Bools) -> Labels:
    """The signal's strength: a few labels, or any number of measurements."""
    if table.cells.loc[needed, column].nunique() > _MOST_LEVELS:
        return numbers(table, column, needed)
    return table.cells[column].to_numpy()


def read_correct(table: Table, column: str, needed: Bools) -> Floats:
    """A column of 1/0, true/false or correct/incorrect, as 1 and 0, NaN where empty."""
    coded = table.encoded(column)
    used = coded.of_rows(needed).labels
    odd = [label for label in used if label_key(label) not in SCORES and label not in MISSING]
    if odd:
        raise InputError(
            f"Column `{column}` holds {listing(odd, most=5)}, and {option('correct')} takes 1/0, true/false "
            f"or correct/incorrect. Leave those trials out with {option('where')}, or if they are counts for "
            f"a threshold, name their totals with {option('n_trials')}."
        )
    scores = [SCORES.get(label_key(label), np.nan) for label in coded.labels]
    values: Floats = np.array([*scores, np.nan])[coded.codes]
    return values


def is_missing(label: object) -> bool:
    """Whether a label is some program's word for an empty cell. ``None`` as often names a condition."""
    return label in MISSING and label != "None"


def labels_meant(value: object, labels: list[Any], column: str, given_as: str) -> list[Any]:
    """The labels of a column that a user's value means. ``given_as`` is the option that gave the value."""
    found = matches(value, labels)
    if not found:
        raise InputError(
            f"Column `{column}` never holds `{value}`. Its values are {listing(labels) or 'all empty'}. "
            f"Give {option(given_as)} values from among those."
        )
    return found


def decoded(coded: Coded) -> Labels:
    """Each row's label, or None. The array is numeric if it can be so without a change to any label."""
    types = {type(label) for label in coded.labels}
    if types in ({int}, {float}, {bool}) and (coded.codes >= 0).all():
        labels = np.array(coded.labels)
    else:
        labels = np.array([*coded.labels, None], dtype=object)
    values: Labels = labels[coded.codes]
    return values


def _tidied(table: Table, column: str, used: list[Any], absent: list[Any]) -> Coded:
    """Mend, and note, two kinds of untidiness, where the ``used`` labels would otherwise be more than two.

    The ``absent`` labels, such as R's ``NA``, become empty. And if that leaves two meanings, the spellings of
    each (``Left``, ``left``) become one.
    """
    first_spelling: dict[float | str, Any] = {}
    present = [label for label in used if label not in absent]
    for label in present:
        first_spelling.setdefault(label_key(label), label)
    if len(used) <= 2 or len(first_spelling) < 2:
        return table.encoded(column)

    read_as = {label: None for label in used if label in absent}
    if len(first_spelling) == 2:
        read_as |= {label: first_spelling[label_key(label)] for label in present}
        table.withdraw_case_note(column)
    for label, new in read_as.items():
        if new != label:
            meaning = "empty" if new is None else f"`{new}`"
            table.notes.append(f"In column `{column}`, `{label}` is read as {meaning}.")
    return _relabelled(table.encoded(column), read_as)


def _relabelled(coded: Coded, new: Mapping[Any, Any]) -> Coded:
    """Replace some labels, without going through the rows' texts again. None makes a label empty."""
    if not new:
        return coded
    return recoded(coded.codes, [new.get(label, label) for label in coded.labels])
