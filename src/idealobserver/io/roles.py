"""The one way from a table to `Trials`: ``derive``, ``where``, roles, trials, and a count of those dropped.

A reader says which roles its columns have, and makes the features. Whatever all readers share belongs here.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, Ints, Labels
from idealobserver.core.columns import as_names, folded, is_pattern, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials
from idealobserver.io.expressions.derived import Derive, derivations, read_derived
from idealobserver.io.features import numbers, select
from idealobserver.io.labels import decoded, read_choices, read_correct, read_level, read_states
from idealobserver.io.near_labels import near_label_notes
from idealobserver.io.paths import in_numeric_order
from idealobserver.io.pivoting import pivot
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import PICKED_BY, AnyTrials, Filter, ForAll, Where, criteria, label_columns


@dataclass(frozen=True)
class Role:
    """What one column is for.

    Attributes
    ----------
    column : str or None
        As the user named it. With None the role is not filled.
    given_as : str
        The keyword that named it, for messages.
    read : function of (table, column, needed rows), optional
        Gives every row's value, and refuses bad cells in needed rows. Without it the column is only found.
    essential : bool
        Whether a row without a value is no trial, so that its other cells may hold anything.
    rewritten : bool
        Whether the table of conditions holds the values as they were understood, and not as written.
    """

    column: str | None
    given_as: str
    read: Callable[[Table, str, Bools], Coded | Labels] | None = None
    essential: bool = False
    rewritten: bool = False


def choice_roles(
    *,
    response: str | None,
    correct: str | None,
    state: str | None,
    level: str | None,
    state_map: Mapping[Any, Any] | None,
    state_given_as: str = "state",
    response_type: str | None = None,
) -> dict[str, Role]:
    """The response, state and level of a choice. ``correct`` is read as a response of 1 or 0."""
    if state_map and state is None:
        raise InputError(
            f"{option('state_map')} renames states, but there are none. Name their column with "
            f"{option('state')}."
        )
    label = partial(Role, essential=True, rewritten=True)
    # Nominal responses need not be two, so `a` and `A` may both be among them.
    read_response = partial(read_choices, fold_case=response_type != "nominal")

    def read_state(table: Table, column: str, needed: Bools) -> Coded:
        def responses() -> list[Any]:
            if response is None:
                return []
            unnoted = replace(table, notes=[])
            return read_response(unnoted, table.find(response, "response"), needed).of_rows(needed).labels

        return read_states(table, column, needed, responses=responses, state_map=state_map)

    if correct:
        outcome = label(correct, "correct", read_correct)
    else:
        outcome = label(response, "response", read_response)
    return {
        "response": outcome,
        "state": label(state, state_given_as, read_state),
        "level": Role(None if level == "none" else level, "level", partial(read_level, state=state)),
    }


class TrialTable:
    """A table whose rows have been picked, and whose roles have been read.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
    roles : mapping of name to Role
        Those named ``response``, ``state``, ``groups``, ``level`` and ``count`` become those of the trials.
    derive, where, position : optional
        As in `read_trials`, and applied in this order.
    samples : Table, optional
        A long table beside this one, which gets the derived columns that can be made of its own.
    numeric : sequence of str
        Names or patterns of the columns that are expected to hold numbers.
    conditions : sequence of str
        Names or patterns of the columns that the analysis will need, which `select` passes over.
    by_number : bool
        Stack files that a shell listed as 1, 10, 2 in numeric order. That suits tables which are whole in
        themselves, and not those whose rows are matched with something else by position.
    for_all : function of (table, column), optional
        The rows that pass ``where`` in that column, whatever it asks for.

    Attributes
    ----------
    table : Table
    columns : dict of role to the column's exact name
    values : dict of role to array, shape (n_rows,)
    wanted : bool array, shape (n_rows,)
        The rows that ``where`` keeps.
    usable : bool array, shape (n_rows,)
        Those of them that have a value in every essential role.
    asked : dict
        What was derived, picked and pivoted, as the trials' source records it.
    spread, shown : dict
        Those of `Pivoted`, which are empty without ``position``.

    Examples
    --------
    >>> cells = pd.DataFrame({"x": [0.5, "rest", 2], "Key": ["L", None, "R"]})
    >>> roles = {"response": Role("key", "response", read_choices, essential=True)}
    >>> rows = TrialTable(cells, roles)
    >>> trials = rows.trials(rows.numbers("x"), without=["x"]).complete()
    >>> len(trials), trials.source["response"], list(trials.dropped.index)
    (2, 'Key', ['empty response'])
    """

    def __init__(
        self,
        source: Source,
        roles: Mapping[str, Role],
        *,
        derive: Derive = None,
        where: Where = None,
        position: str | Sequence[str] | None = None,
        samples: Table | None = None,
        numeric: Sequence[str] = (),
        conditions: Sequence[str] = (),
        by_number: bool = False,
        for_all: ForAll | None = None,
    ) -> None:
        asked = criteria(where)
        numbered = in_numeric_order(source) if by_number else source
        self.conditions = conditions
        labels = label_columns(asked)
        essential = [role.column for role in roles.values() if role.column and role.essential]
        outcomes = as_names(roles["response"].column) if "response" in roles else []
        if any(is_pattern(name, []) for name in numeric):  # it may match columns that must stay as written
            labels += [*conditions, *essential]
        with stage("Reading"):
            self.table = read_derived(
                numbered,
                derive,
                numbers=numeric,
                labels=labels,
                outcomes=outcomes or essential,
                beside=samples,
            )
        if numbered is not source:
            self.table.notes.append("The files are stacked in the order of their numbers.")
        self._filter = Filter(self.table, asked, for_all)
        self.asked: dict[str, Any] = {"derive": list(map(str, derivations(derive))), **self._filter.settings}

        self.spread: dict[str, list[str]] = {}
        self.shown: dict[str, Bools] = {}
        if position:
            self.table, trial_of_row, self.spread, self.shown = pivot(
                self.table, as_names(position), self._filter.passing
            )
            self._filter.join_rows(trial_of_row)
            self.asked["position"] = as_names(position)

        self._roles = roles
        self.columns = {
            name: self._find(role.column, role.given_as)
            for name, role in roles.items()
            if role.column is not None
        }
        self.wanted = self._filter.passing
        self.usable = self.wanted.copy()
        self.values: dict[str, Labels] = {}
        # The essential roles come first, since they decide in which rows the others must be valid.
        for name in sorted(self.columns, key=lambda name: not roles[name].essential):
            self._read(name)

    def __len__(self) -> int:
        return len(self.table.cells)

    def select(self, patterns: Sequence[str], given_as: str) -> list[str]:
        """The columns that these names or patterns mean, apart from those that have a role."""
        return select(
            self.with_positions(patterns),
            [self.table],
            reserved=self.columns.values(),
            given_as=given_as,
            conditions=self.conditions,
        )

    def with_positions(self, names: Sequence[str]) -> list[str]:
        """These names, where one that was spread over positions stands for all that it became."""
        spread = {folded(column): became for column, became in self.spread.items()}
        return [each for name in names for each in spread.get(folded(name), [name])]

    def numbers(self, column: str) -> Floats:
        """A column as numbers, NaN where empty. Text is refused in the usable rows."""
        return numbers(self.table, column, self.usable)

    def trials(
        self,
        features: ArrayLike,
        *,
        without: Collection[str] = (),
        rows: Ints | slice = slice(None),
        source: Mapping[str, Any] | None = None,
        **given: Any,
    ) -> Trials:
        """Make the trials of all rows, and drop those that ``where`` leaves out.

        Parameters
        ----------
        features : array, shape (n_trials, ...)
        without : collection of str
            The columns that are no conditions, as those of the features are not.
        rows : int array, shape (n_trials,), optional
            Each trial's row, where a row can stand for several.
        source : mapping, optional
            What to record of their origin beside the file, the roles' columns and ``where``.
        **given
            Other arguments of `Trials`, with one value per trial. They take the place of the roles' values.
        """
        from_roles = {name: values[rows] for name, values in self.values.items() if name in Trials.per_trial}
        parts: dict[str, Any] = from_roles | given
        trials = Trials(features, table=self._conditions(without).iloc[rows], **parts)
        return self.finished(trials, rows=rows, source=source)

    def finished(
        self, trials: AnyTrials, *, rows: Ints | slice = slice(None), source: Mapping[str, Any] | None = None
    ) -> AnyTrials:
        """The last steps of `trials`, for a kind of trials that its reader must make itself."""
        trials.columns_read = tuple(self.table.columns)
        used = [*self.asked[PICKED_BY], *(self.columns.get(role, "") for role in ("state", "label", "run"))]
        trials.notes = (*self.table.notes, *near_label_notes(trials.table, used))
        trials.source = {"table": self.table.file, **self.asked, **self.columns, **(source or {})}
        return self._filter.apply(trials, rows)

    def _find(self, name: str, given_as: str) -> str:
        if not matching(name, self.table.columns) and matching(name, list(self.spread)):
            raise InputError(
                f"Column `{name}` varies within a trial, and {option(given_as)} needs one value for each. "
                f"Make a column that does not with {option('derive')}, or check {option('position')}."
            )
        return self.table.find(name, given_as)

    def _read(self, name: str) -> None:
        role = self._roles[name]
        if role.read is None:
            return
        needed = self.wanted if role.essential else self.usable
        found = role.read(self.table, self.columns[name], needed)
        self.values[name] = decoded(found) if isinstance(found, Coded) else found
        if role.essential:
            self.usable &= _filled(found)

    def _conditions(self, without: Collection[str]) -> pd.DataFrame:
        cells = self.table.cells
        cells = cells.loc[:, ~cells.columns.isin(list(without))].copy(deep=False)
        for name, values in self.values.items():
            if self._roles[name].rewritten:
                column = pd.Series(values, index=cells.index, dtype=values.dtype, copy=False)
                cells[self.columns[name]] = column
        return cells


def _filled(found: Coded | Labels) -> Bools:
    """The rows that have a value. Codes say so much sooner than an array of objects does."""
    if isinstance(found, Coded):
        return found.codes >= 0
    return np.asarray(pd.notna(found))
