"""Ratings of two states: reading them without features, which way they run, and their levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.responses.types import numbers_of
from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.group_tables import split_table
from idealobserver.core.labels import encode
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.roles import TrialTable, choice_roles
from idealobserver.io.tables.reading import Source
from idealobserver.io.where import Where

# A correlation is plain at this many standard errors, which chance gives to one participant in 30,000.
_PLAIN_Z = 4
# Ratings are taken to fall from here on. Chance would turn one study in 700 that measured nothing.
_FALLING_Z = 3
# Confidence must go with being right by this many standard errors in each of the two states.
_CONFIDENT_Z = 2
# More levels than this, as of a staircase, would each have too few trials, and are put in thirds.
_MOST_LEVELS = 10
_N_LEVEL_BINS = 3


def read_ratings(
    source: Source,
    *,
    response: str,
    state: str,
    level: str | None = None,
    derive: Derive = None,
    where: Where = None,
    position: str | Sequence[str] | None = None,
    state_map: Mapping[Any, Any] | None = None,
) -> Trials:
    """Trials whose one feature is a stand-in of zeros. The keywords are those of `read_trials`."""
    roles = choice_roles(response=response, correct=None, state=state, level=level, state_map=state_map)
    rows = TrialTable(source, roles, derive=derive, where=where, position=position, by_number=True)
    origin = {"level": rows.columns.get("level"), "no_level": level == "none"}
    return rows.trials(np.zeros(len(rows)), names=[""], source=origin)


@dataclass(frozen=True)
class Rated:
    """What holds for all of a study's ratings.

    Attributes
    ----------
    states : tuple
        The two, in sort order.
    falling : bool
        Whether the second got the lower ratings.
    levels : mapping
        From each of the signal's levels to the one under which it is reported. It is empty without levels.
    blank : label or None
        A state that has one level only, as when the signal is absent. Its trials serve every level.
    """

    states: tuple[Any, ...]
    falling: bool
    levels: Mapping[Any, Any]
    blank: Any

    @staticmethod
    def of(trials: Trials, study: Study) -> "Rated | None":
        """Describe ratings of two states, or give None if there are not two.

        Ratings that do not run from one state to the other are refused.
        """
        if trials.state is None or len(states := trials.coded("state").labels) != 2:
            return None
        second = trials.coded("state").codes == 1
        ranks = pd.Series(numbers_of(trials, "response")).rank().to_numpy()
        _check_signed(trials, ranks, second)
        if study.participant is not None:
            _check_one_way(trials, ranks, second, study.participant)
        falling = _z(ranks, second) < -_FALLING_Z
        if trials.level is None or trials.source.get("level") in study.by:
            return Rated(tuple(states), falling, {}, None)
        is_steady = [len(pd.unique(trials.level[rows])) == 1 for rows in (~second, second)]
        blank = states[is_steady.index(True)] if any(is_steady) else None
        levels = {} if all(is_steady) else _reported(trials.level[~trials.coded("state").means(blank)])
        return Rated(tuple(states), falling, levels, blank)

    def ratings(self, trials: Trials) -> Floats:
        """The ratings, with the sign that makes them rise towards the second state."""
        return numbers_of(trials, "response") * (-1 if self.falling else 1)

    def second(self, trials: Trials) -> Bools:
        """Which trials had the second state."""
        return trials.coded("state").means(self.states[1])

    def at_level(self, trials: Trials, level: Any) -> Bools:
        """Which trials make one ROC."""
        if not self.levels:
            return np.ones(len(trials), dtype=bool)
        own = [each for each, reported in self.levels.items() if reported == level]
        return pd.Series(trials.level).isin(own).to_numpy() | trials.coded("state").means(self.blank)

    def levels_of(self, trials: Trials) -> list[Any]:
        """The levels at which these trials have an ROC, or else None alone."""
        signal = ~trials.coded("state").means(self.blank)
        levels = dict.fromkeys(self.levels.values())
        return [level for level in levels if self.at_level(trials, level)[signal].any()] or [None]

    def settings(self) -> dict[str, Any]:
        """The settings that a result records."""
        binned = len(set(self.levels.values())) < len(self.levels)
        return {
            "roc_states": list(self.states),
            "roc_falling": self.falling,
            "roc_blank": self.blank if self.levels else None,
            "roc_binned": binned,
        }


def _reported(level: Labels) -> dict[Any, Any]:
    """A few levels as they are, and many as the median of their bin."""
    labels = encode(level).labels
    numbers = pd.to_numeric(pd.Series(level), errors="coerce")
    if len(labels) <= _MOST_LEVELS or numbers.isna().any():
        return {label: label for label in labels}
    medians = numbers.groupby(pd.qcut(numbers, _N_LEVEL_BINS, duplicates="drop")).transform("median")
    return {label: float(f"{median:.4g}") for label, median in medians.groupby(level).first().items()}


def _z(values: Any, marked: Bools) -> float:
    """A correlation in its standard errors under independence, or 0 if either side is constant."""
    if len(values) < 2 or values.min() == values.max() or marked.min() == marked.max():
        return 0.0
    return float(np.corrcoef(values, marked)[0, 1] * np.sqrt(len(values)))


def _check_signed(trials: Trials, ranks: Floats, second: Bools) -> None:
    """Refuse confidence in a choice: it goes with being right in both states, and signed ratings never do."""
    response = trials.source.get("response", "response")
    about_state = abs(_z(ranks, second))
    reason = ""
    if "conf" in response.lower() and about_state < _FALLING_Z and numbers_of(trials, "response").min() >= 0:
        reason = "it hardly differs between the states (if it is signed already, rename it)"
    for name, column in trials.table.items():
        if column.nunique() != 2:
            continue
        later = encode(column.to_numpy()).codes == 1
        is_accuracy = any(word in str(name).lower() for word in ("corr", "acc"))
        right = later if is_accuracy else later == second
        if right.mean() < 0.5:
            right = ~right
        with_right = np.array([_z(ranks[rows], right[rows]) for rows in (~second, second)])
        is_choice = _z(right == second, second) > max(about_state, _PLAIN_Z)
        if is_choice and max(with_right.min(), -with_right.max()) > _CONFIDENT_Z:
            reason = f"in both states it goes with being right by `{name}`"
    if reason:
        raise InputError(
            f"`{response}` seems to be confidence in a choice: {reason}. Ratings must run from sure of one "
            "state to sure of the other. Add a column that holds the confidence, counted from 1, with a "
            f"minus sign where `{trials.coded('state').labels[0]}` was chosen, and name it with "
            f"{option('response')}. To weigh features by the confidence as it is, leave out "
            f"{option('state')}."
        )


def _check_one_way(trials: Trials, ranks: Floats, second: Bools, participant: str) -> None:
    """People who used the scale the other way round would cancel the rest in every mean."""
    people = split_table(trials.table, [participant])
    scores = {name: _z(ranks[rows], second[rows]) for (name,), rows in people}
    rising = [name for name, z in scores.items() if z > _PLAIN_Z]
    falling = [name for name, z in scores.items() if z < -_PLAIN_Z]
    if rising and falling:
        fewer, more = sorted([falling, rising], key=len)
        raise InputError(
            f"The ratings of `{participant}` {listing(fewer, most=8)} run the other way from those of "
            f"{listing(more, most=3)}. If the scale was turned round for some, turn their ratings back. "
            f"Otherwise keep the others with {option('where')}."
        )
