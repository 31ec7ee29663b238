"""The columns of a trial table that say what was true and what the observer said."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from idealobserver.core.arrays import Labels
from idealobserver.core.errors import InputError
from idealobserver.io.features import numbers
from idealobserver.io.labels import MOST_CODES, Filter, read_correct, read_labels, renamed
from idealobserver.io.tables.cells import Table


class Roles:
    """Reads the response and the state, and puts them back in the table as they were understood.

    Parameters
    ----------
    named : mapping of role to (column, given_as)
        A response whose given_as is ``--correct`` is read as 1 and 0.

    Attributes
    ----------
    columns : dict of role to column
    usable : bool array
        The rows that ``where`` keeps and that have those labels.
    """

    def __init__(
        self,
        table: Table,
        named: Mapping[str, tuple[str | None, str]],
        where: Mapping[str, Any] | None,
        state_map: Mapping[Any, Any] | None = None,
    ) -> None:
        self.table, self.wanted = table, Filter(table, where)
        self.columns = {
            role: table.find(name, given_as) for role, (name, given_as) in named.items() if name is not None
        }
        self.usable, self.labels = self.wanted.passing, dict[str, Labels]()
        for role in filter(self.columns.__contains__, ("response", "state")):
            where_to = (table, self.columns[role], self.wanted.passing)
            if named[role][1] == "correct":
                self.labels[role] = read_correct(*where_to)
                given = pd.notna(self.labels[role])
            else:
                self.labels[role], given = read_labels(*where_to, responses=role == "response")
            self.usable = self.usable & given
        if state_map:
            if "state" not in self.labels:
                raise InputError(
                    "`--map` renames states, but there are none. Name their column with `--state`."
                )
            self.labels["state"] = renamed(self.labels["state"], state_map, self.columns["state"])

    def conditions(self, features: list[str]) -> pd.DataFrame:
        """The table without its features."""
        cells = self.table.cells.loc[:, ~self.table.cells.columns.isin(features)].copy(deep=False)
        for role, values in self.labels.items():
            cells[self.columns[role]] = pd.Series(values, index=cells.index, dtype=values.dtype, copy=False)
        return cells

    def level(self) -> Labels | None:
        """The signal's strength: a few labels, or any number of measurements."""
        if (column := self.columns.get("level")) is None:
            return None
        many = self.table.cells.loc[self.usable, column].nunique() > 10 * MOST_CODES
        return numbers(self.table, column, self.usable) if many else self.table.cells[column].to_numpy()
