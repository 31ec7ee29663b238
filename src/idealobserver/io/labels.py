"""Reading a column as labels: responses, states, correctness or levels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, label_key, matches
from idealobserver.core.options import option
from idealobserver.core.wording import listing
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import IDENTIFIER, MISSING, Table, recoded, typed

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


def read_choices(table: Table, column: str, needed: Bools, *, fold_case: bool = True) -> Coded:
    """A column of responses. Beside two others, ``None`` is PsychoPy's and OpenSesame's word for no key.

    With ``fold_case``, ``Left`` and ``left`` are one response if that leaves two, which are needed.
    """
    used = table.encoded(column).of_rows(needed).labels
    absent = [label for label in used if is_missing(label)]
    meaning = label_key if fold_case else _number_or_text
    meanings = {meaning(label) for label in used if label not in MISSING}
    if len(meanings) == 2 and "None" in used:
        absent.append("None")
    return _read_as(table, column, _tidied(used, absent, meaning))


def read_states(
    table: Table,
    column: str,
    needed: Bools,
    *,
    responses: Callable[[], list[Any]],
    state_map: Mapping[Any, Any] | None = None,
) -> Coded:
    """A column of states. ``state_map`` gives them the labels of the responses that are correct for them.

    States that differ only in case are one if they name one of the labels that ``responses`` gives.
    """
    used = table.encoded(column).of_rows(needed).labels
    read_as = _tidied(used, [label for label in used if is_missing(label)], _number_or_text)
    n_spellings = Counter(label_key(label) for label in used if label not in read_as)
    if ambiguous := [label for label in used if label not in read_as and n_spellings[label_key(label)] > 1]:
        answers = responses()
        for label in ambiguous:
            named = matches(label, answers)
            if len(named) == 1 and named[0] != label:
                read_as[label] = named[0]
    states = _read_as(table, column, read_as)

    renamed: dict[Any, Any] = {}
    for state, response in (state_map or {}).items():
        meant = labels_meant(state, states.labels, f"column `{column}`", "state_map")
        renamed |= dict.fromkeys(meant, response)
    return _relabelled(states, renamed)


def read_responses(table: Table, column: str, needed: Bools) -> Coded | Floats:
    """A column of responses that may be labels or, if they take many values, measurements."""
    if table.cells.loc[needed, column].nunique() > MOST_CODES:
        return numbers(table, column, needed)
    return read_choices(table, column, needed)


def read_level(table: Table, column: str, needed: Bools, *, state: str | None = None) -> Labels:
    """The signal's strength: a few labels, or any number of measurements.

    ``NA`` and its like are empty. But on every trial of one ``state`` they are a level: that of no signal.
    """
    if table.cells.loc[needed, column].nunique() > _MOST_LEVELS:
        return numbers(table, column, needed)
    cells = table.cells[column]
    absent = [label for label in table.encoded(column).of_rows(needed).labels if is_missing(label)]
    if not absent:
        return cells.to_numpy()
    if state is not None:
        states = table.encoded(table.find(state, "state")).codes[needed]
        if fills_a_state(cells[needed].isin(absent).to_numpy(), states):
            return cells.to_numpy()
    levels = decoded(_read_as(table, column, dict.fromkeys(absent)))
    # The other labels may all be numbers. A copy of the table takes the parser's record of them.
    return typed(pd.Series(levels), replace(table, parsed={}), column).to_numpy()


def fills_a_state(is_marked: Bools, states: Ints) -> bool:
    """Whether every trial of some state is marked."""
    return bool(pd.Series(is_marked).groupby(states).all().any())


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


def labels_meant(value: object, labels: list[Any], holder: str, given_as: str) -> list[Any]:
    """The labels that a user's value means. ``holder`` names their column, and ``given_as`` the option."""
    found = matches(value, labels)
    holder = holder[0].upper() + holder[1:]
    if not found:
        raise InputError(
            f"{holder} never holds `{value}`. Its values are {listing(labels) or 'all empty'}. "
            f"Give {option(given_as)} values from among those."
        )
    if len(set(map(_number_or_text, found))) > 1:
        raise InputError(
            f"{holder} holds {listing(found)}, which are kept apart, and never `{value}`. Give "
            f"{option(given_as)} the labels as they are spelled, or join them with {option('derive')} and "
            "`lower(...)`."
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


def _number_or_text(label: object) -> float | str:
    """What a label means if its case counts. ``1``, ``1.0`` and ``True`` are one, but ``01`` is another."""
    key = label_key(label)
    return str(label) if isinstance(key, str) or IDENTIFIER.match(str(label)) else key


def _tidied(used: list[Any], absent: list[Any], meaning: Callable[[Any], float | str]) -> dict[Any, Any]:
    """How to read some of the ``used`` labels, where they would otherwise be more than two.

    The ``absent`` ones, such as R's ``NA``, become empty. And if that leaves two meanings, the spellings of
    each become one.
    """
    first_spelling: dict[float | str, Any] = {}
    present = [label for label in used if label not in absent]
    for label in present:
        first_spelling.setdefault(meaning(label), label)
    if len(used) <= 2 or len(first_spelling) < 2:
        return {}
    read_as = dict.fromkeys(absent)
    if len(first_spelling) == 2:
        read_as |= {label: first_spelling[meaning(label)] for label in present}
    return {label: new for label, new in read_as.items() if new != label}


def _read_as(table: Table, column: str, new: Mapping[Any, Any]) -> Coded:
    """A column with some labels replaced, and a note of each."""
    for label, other in new.items():
        meaning = "empty" if other is None else f"`{other}`"
        table.notes.append(f"In column `{column}`, `{label}` is read as {meaning}.")
    return _relabelled(table.encoded(column), new)


def _relabelled(coded: Coded, new: Mapping[Any, Any]) -> Coded:
    """Replace some labels, without going through the rows' texts again. None makes a label empty."""
    if not new:
        return coded
    return recoded(coded.codes, [new.get(label, label) for label in coded.labels])
