"""Who the participants are: their column, the factors beside it, and their covariates."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import as_names, usual_columns
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.grouping import check_groups, labelled
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.features import as_numbers
from idealobserver.io.tables.cells import MISSING

PARTICIPANT = "participant"  # the key of their column in the trials' source


@dataclass(frozen=True)
class Study:
    """How the trials are split.

    Attributes
    ----------
    by : list of str
        The columns whose labels make a cell. Means are taken over the first.
    participant : str or None
        That first column, if it is known to hold participants. Only then are conditions compared over it.
    covariates : list of str
    """

    by: list[str]
    participant: str | None = None
    covariates: list[str] = field(default_factory=list)

    def between(self, trials: Trials) -> list[str]:
        """The factors of which each participant has one level."""
        if self.participant is None:
            return []
        people = trials.table.groupby(self.participant, sort=False)
        return [name for name in self.by[1:] if people[name].nunique().max() <= 1]

    def settings(self, trials: Trials) -> dict[str, Any]:
        """The settings that a result records."""
        trials, _ = labelled(trials, self.by)
        between = self.between(trials)
        within = [name for name in self.by[1:] if self.participant and name not in between]
        n_participants = trials.table[self.participant].nunique() if self.participant else None
        return {
            PARTICIPANT: self.participant,
            "n_participants": n_participants,
            "between": between,
            "within": within,
            "covariate": self.covariates,
        }


def with_participants(
    trials: Trials,
    by: str | Sequence[str] | None,
    participant: str | None,
    covariate: str | Sequence[str] | None = None,
) -> tuple[Trials, Study]:
    """The trials that name their participant, with a note of how the column was chosen, and their `Study`."""
    by = list(dict.fromkeys(trials.condition(name, "by") for name in as_names(by)))
    covariates = list(dict.fromkeys(trials.condition(name, "covariate") for name in as_names(covariate)))
    trials = copy(trials)
    if participant == "none":
        column = None
    elif participant is None:
        column, notes = _found(trials, by)
        trials.notes += notes
    else:
        column = trials.condition(participant, "participant")
        if column in _with_roles(trials):
            raise InputError(
                f"`{column}` already has another role. Name another column with {option('participant')}."
            )
    check_groups(trials, list(dict.fromkeys([*as_names(column), *by])))
    trials.source = {**trials.source, PARTICIPANT: column}
    if column is None:
        if covariates:
            raise InputError(
                f"{option('covariate')} needs several participants. Name their column with "
                f"{option('participant')}."
            )
        return trials, Study(by)

    trials, _ = labelled(trials, column)
    study = Study([column, *(name for name in by if name != column)], column, covariates)
    for name in covariates:
        if name in study.by:
            raise InputError(
                f"`{name}` is both a covariate and a label. Leave it out of {option('by')} or "
                f"{option('covariate')}."
            )
        covariate_values(trials, column, name)
    return trials, study


def pooling_warnings(trials: Trials) -> list[IdealObserverWarning]:
    """For an analysis of one observer, a warning if the trials seem to be those of several."""
    return [
        IdealObserverWarning(
            f"The trials of every `{name}` are pooled as one observer's, which flattens the weights. For "
            "several participants, use `ido.credit`."
        )
        for name in _usual(trials)[:1]
        if trials.table[name].nunique() > 1
    ]


def covariate_values(trials: Trials, participant: str, name: str) -> "pd.Series[float]":
    """Each participant's one number in this column, in their order. Some of their rows may be empty."""
    cells = trials.table[name]
    numbers = as_numbers(cells)
    wrong = ~np.isfinite(numbers) & ~(cells.isna() | cells.isin(MISSING))
    if wrong.any():
        raise InputError(
            f"The covariate `{name}` must hold numbers, but has `{cells[wrong].iloc[0]}`. Correct that, or "
            f"name a column of labels with {option('by')}."
        )
    people = pd.Series(numbers).groupby(trials.table[participant].to_numpy(), sort=False)
    n_values = people.nunique()
    if (n_values > 1).any():
        raise InputError(
            f"The covariate `{name}` varies within participant `{n_values.idxmax()}`, and must be one number "
            f"for each. Name a condition with {option('by')}, or a number of each trial with "
            f"{option('control')}."
        )
    if (n_values == 0).any():
        raise InputError(
            f"The covariate `{name}` is empty for {listing(n_values.index[n_values == 0], most=4)}. Fill it "
            f"in, or leave those participants out with {option('where')}."
        )
    values = people.first()
    if values.nunique() < 2:
        raise InputError(f"The covariate `{name}` is the same for every participant. Leave it out.")
    return values


def _found(trials: Trials, by: list[str]) -> tuple[str | None, tuple[str, ...]]:
    """The column with a usual name, if it holds several participants, and what the summary should say."""
    columns = _usual(trials)
    if by and by[0] in columns:
        return by[0], ()
    if not columns:
        unnamed = (
            f"To compare conditions over people, name the participants' column with {option('participant')}."
        )
        return None, ((unnamed,) if by else ())

    groupings = [combined(len(trials), trials.table[name]) for name in columns]
    if not all(np.array_equal(each, groupings[0]) for each in groupings):
        raise InputError(
            f"Each of {listing(columns)} could hold the participants, and they disagree. Name the right one "
            f"with {option('participant')}, or give {option('participant', 'none')} to pool the trials."
        )
    column = next((name for name in columns if name in by), columns[0])
    if trials.table[column].nunique() < 2:
        alone = "There is one participant, so nothing is said of other people."
        return None, ((alone,) if by else ())
    return column, (
        f"Column `{column}` is taken as the participant. To pool the trials, give "
        f"{option('participant', 'none')}.",
    )


def _usual(trials: Trials) -> list[str]:
    columns = usual_columns(PARTICIPANT, trials.table.columns)
    return [name for name in columns if name not in _with_roles(trials) and trials.table[name].notna().any()]


def _with_roles(trials: Trials) -> list[Any]:
    return [trials.source.get(role) for role in ("response", "state", "level", "count")]
