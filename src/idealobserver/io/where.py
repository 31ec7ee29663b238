"""Picking the rows of a table that the user wants analysed."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.io.expressions.evaluation import Evaluation
from idealobserver.io.expressions.syntax import Expression, parse
from idealobserver.io.labels import labels_meant
from idealobserver.io.tables.cells import Table

AnyTrials = TypeVar("AnyTrials", bound=Trials)
ForAll: TypeAlias = Callable[[Table, str], Bools]
# ``{"subject": ["S1", "S2"]}``, ``"subject=S1,S2"``, an expression such as ``"rt < 2"``, or a list of those.
Where: TypeAlias = Mapping[str, Any] | str | Sequence[Mapping[str, Any] | str] | None

# The key, in the trials' source, of the columns by which they were picked.
PICKED_BY = "picked_by"
# A lone = that is part of no comparison, and follows none.
_ENTRY = re.compile(r"([^=<>!~]+)=(?!=)(.*)", re.DOTALL)
_OF_AN_EXPRESSION = re.compile(r"""["'<>=]| (and|or) """)


class Entry(NamedTuple):
    """A column, and the value or values to keep."""

    column: str
    values: Any


def criteria(where: Where) -> list[Entry | Expression]:
    """Read what the user gave, in order."""
    if where is None:
        return []
    if isinstance(where, list | tuple):
        return [criterion for each in where for criterion in criteria(each)]
    if isinstance(where, Mapping):
        return [Entry(str(name), values) for name, values in where.items()]
    if not isinstance(where, str):
        raise InputError(
            f"{option('where')} takes an expression, as in {option('where', 'rt < 2')}, or a dictionary of "
            f"columns and the values to keep, as in {option('where', {'subject': ['S1', 'S2']})}."
        )
    entry = _ENTRY.fullmatch(where)
    if entry is None:
        return [parse(where, "where")]
    if not entry[2].strip():
        raise InputError(f"{option('where')} got `{where}`. Write the values to keep, as in COL=V1,V2.")
    return [Entry(entry[1].strip(), entry[2].strip().split(","))]


def label_columns(asked: Sequence[Entry | Expression]) -> list[str]:
    """The names of the columns whose cells must be read as they were written."""
    names = []
    for criterion in asked:
        names += [criterion.column] if isinstance(criterion, Entry) else criterion.label_columns
    return names


class Filter:
    """The rows that meet every criterion.

    ``for_all`` gives, for a column, the rows that serve every label of it.

    Attributes
    ----------
    settings : dict
        What was asked for, as the trials' source records it.
    passing : bool array, shape (n_rows,)
    """

    def __init__(
        self, table: Table, asked: Sequence[Entry | Expression], for_all: ForAll | None = None
    ) -> None:
        self._table = table
        self._for_all = for_all
        self.settings: dict[str, Any] = {"where": {}, "where_expressions": [], PICKED_BY: []}
        # The rows that pass each criterion, under the name by which the others are counted.
        self._passes: dict[str, Bools] = {}
        for criterion in asked:
            if isinstance(criterion, Entry):
                self._add_entry(criterion)
            else:
                self._add_expression(criterion)
        self.passing: Bools = np.ones(len(table.cells), dtype=bool)
        for passes in self._passes.values():
            self.passing &= passes

    def join_rows(self, trial_of_row: Ints) -> None:
        """From now on pick trials that are made of several rows. One passes if any of its rows does."""
        n_trials = trial_of_row.max(initial=-1) + 1
        remaining = np.ones(len(trial_of_row), dtype=bool)
        self.passing = np.ones(n_trials, dtype=bool)
        for name, passes in self._passes.items():
            remaining &= passes
            self.passing = np.bincount(trial_of_row[remaining], minlength=n_trials) > 0
            self._passes[name] = self.passing

    def apply(self, trials: AnyTrials, rows: Ints | slice = slice(None)) -> AnyTrials:
        """Drop the other rows' trials, and count each under the first criterion that it fails.

        ``rows`` gives each trial's row, where a row can stand for several.
        """
        remaining = np.ones(len(trials), dtype=bool)
        for name, row_passes in self._passes.items():
            passes = row_passes[rows]
            trials = trials.exclude(~passes[remaining], name)
            remaining &= passes
        trials.source = {**trials.source, **self.settings}
        return trials

    def _add_entry(self, entry: Entry) -> None:
        column = self._table.find(entry.column, "where")
        self.settings["where"][column] = entry.values
        self.settings[PICKED_BY].append(column)
        passes = _rows_with(self._table, column, entry.values) | self._serve_all([column])
        if column in self._passes and not (passes & self._passes[column]).any():
            raise InputError(
                f"{option('where')} names `{column}` twice, and no row meets both. To keep either, name it "
                "once, as in COL=V1,V2."
            )
        self._passes[column] = passes & self._passes.get(column, True)

    def _add_expression(self, expression: Expression) -> None:
        evaluation = Evaluation(expression, self._table)
        columns = list(evaluation.columns.values())
        self.settings["where_expressions"].append(expression.text)
        self.settings[PICKED_BY] += columns
        holds = evaluation.truth()
        self._passes[f"({expression.text})"] = holds != 0
        self._passes[f"({expression.text}): empty cell"] = ~np.isnan(holds) | self._serve_all(columns)

    def _serve_all(self, columns: list[str]) -> Bools:
        serves = np.zeros(len(self._table.cells), dtype=bool)
        if self._for_all is not None:
            for column in columns:
                serves |= self._for_all(self._table, column)
        return serves


def _rows_with(table: Table, column: str, wanted: Any) -> Bools:
    """The rows whose label in this column is among those wanted."""
    codes, labels = table.encoded(column)
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    kept = set()
    for value in wanted if is_several else [wanted]:
        if _OF_AN_EXPRESSION.search(str(value)) and not matches(value, labels):
            raise InputError(
                f"Column `{column}` never holds `{value}`. After a single `=`, {option('where')} takes bare "
                "values, as in COL=V1,V2. In an expression, compare with `==`, `<=` or `>=`."
            )
        kept.update(labels_meant(value, labels, f"column `{column}`", "where"))
    return np.array([*(label in kept for label in labels), False])[codes]
