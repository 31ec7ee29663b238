"""Picking the rows of a table that the user wants analysed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.io.labels import labels_meant
from idealobserver.io.tables.cells import Table

AnyTrials = TypeVar("AnyTrials", bound=Trials)
ForAll: TypeAlias = Callable[[Table, str], Bools]


class Filter:
    """The rows that ``where`` keeps.

    ``for_all`` gives, for a column, the rows that serve every label of it.

    Attributes
    ----------
    values : dict of column to value or values
        What was asked for, under the columns' exact names.
    passing : bool array, shape (n_rows,)
    """

    def __init__(self, table: Table, where: Mapping[str, Any] | None, for_all: ForAll | None = None) -> None:
        if where is not None and not isinstance(where, Mapping):
            raise InputError(
                f"{option('where')} takes a dictionary of columns and the values to keep, as in "
                f"{option('where', {'subject': ['S1', 'S2']})}."
            )
        self.values = {table.find(name, "where"): values for name, values in (where or {}).items()}
        self._passes = {column: _rows_with(table, column, values) for column, values in self.values.items()}
        self.passing: Bools = np.ones(len(table.cells), dtype=bool)
        for column, passes in self._passes.items():
            if for_all is not None:
                passes |= for_all(table, column)
            self.passing &= passes

    def apply(self, trials: AnyTrials, rows: Ints | slice = slice(None)) -> AnyTrials:
        """Drop the other rows' trials, and count each under the first column that it fails.

        ``rows`` gives each trial's row, where a row can stand for several.
        """
        remaining = np.ones(len(trials), dtype=bool)
        for column, row_passes in self._passes.items():
            passes = row_passes[rows]
            trials = trials.exclude(~passes[remaining], column)
            remaining &= passes
        return trials


def _rows_with(table: Table, column: str, wanted: Any) -> Bools:
    """The rows whose label in this column is among those wanted."""
    codes, labels = table.encoded(column)
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    kept = set()
    for value in wanted if is_several else [wanted]:
        kept.update(labels_meant(value, labels, column, "where"))
    return np.array([*(label in kept for label in labels), False])[codes]
