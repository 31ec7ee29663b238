"""The table of trials to which the measurements of stored movies are joined."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.errors import InputError
from idealobserver.core.group_tables import dropped_table, trials_line
from idealobserver.core.options import option
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.presentations import shown_indices, with_conditions
from idealobserver.io.roles import TrialTable
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where


class MovieResponses:
    """The rows of a table of responses that ``where`` keeps, or without a table the ``stored`` trials.

    Make it before measuring, so that a faulty table is refused at once.

    Attributes
    ----------
    lines : list of str
        For a result's summary: how the table was read, and what was left out.
    tables, settings : dict
        For a result: the count of the rows that were left out, and what was asked for.
    """

    def __init__(self, stored: pd.DataFrame, responses: Source | None, derive: Derive, where: Where) -> None:
        self._stored = stored
        self._presentations: pd.DataFrame | None = None
        self.lines: list[str] = []
        self.tables: dict[str, pd.DataFrame] = {}
        self.settings: dict[str, Any] = {}
        if responses is None:
            if derive or where:
                raise InputError(
                    f"{option('derive')} and {option('where')} act on a table of responses. Name it with "
                    f"{option('responses')}, or give them to `credit`."
                )
            return

        rows = TrialTable(responses, {}, derive=derive, where=where)
        self._indices = shown_indices(rows.table, stored[["trial"]], rows.wanted)[rows.wanted]
        kept = rows.trials(np.zeros(len(rows)))
        dropped = dropped_table(kept.dropped.index)
        self._presentations = rows.table.cells[rows.wanted]
        self.lines = [trials_line(len(kept), dropped), *kept.notes]
        self.tables = {"dropped": dropped}
        self.settings = rows.asked

    def joined(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """The table, with the conditions of each row's stored trial and its value in these columns."""
        trials = pd.concat([self._stored, pd.DataFrame(columns)], axis=1)
        if self._presentations is None:
            return trials
        own = self._presentations.drop(columns=list(columns), errors="ignore")
        return with_conditions(own, trials.reindex(self._indices))
