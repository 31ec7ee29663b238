"""Terms that join the features in the mean. They stay out of information and efficiency."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.io.features import as_numbers
from idealobserver.model.families import Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Features, Penalty, Term
from idealobserver.stats.design import collinear, varies

_MOST_KNOTS = 5  # levels with a state gain of their own. Between them it follows a straight line
_MOST_STATES = 20  # with more, the model has no state gain
# A state gain has this prior spread, in standard deviations of the internal noise. It keeps the gain finite
# at a level without errors, and moves an ordinary one by about a ten-thousandth.
_GAIN_SD = 5.0
# If the features leave the state open on some trials, they do so on all. So a quick fit to a subset comes
# first, with this many trials, or this many per feature if that is more.
_ENOUGH_TRIALS = 2000
_ENOUGH_PER_FEATURE = 20


class Covariates(Term):
    """A term with a table of its own, and a column for each of its ``rows`` that can be ``measured``."""

    def __init__(self, columns: Floats, rows: pd.DataFrame, names: list[str]) -> None:
        self.rows = rows
        self.measured = independent(columns)
        super().__init__(columns[:, self.measured], np.array(names)[self.measured].tolist())


class History(Covariates):
    """The weights of earlier responses and states. Win-stay, lose-shift is a weight on the state."""

    name = "history"

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """The term, if `with_context` was asked for it."""
        context = trials.context
        if context is None or context.history is None:
            return None
        rows = pd.DataFrame(context.lags, columns=["term", "lag"])
        return cls(context.history, rows, [f"the {what} at lag {lag}" for what, lag in context.lags])


class Controls(Covariates):
    """The weights of columns that are held constant in measuring the features'."""

    name = "controls"

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """The term, if `with_context` was asked for it."""
        context = trials.context
        if context is None or context.controls is None:
            return None
        names = list(context.control_names)
        return cls(context.controls, pd.DataFrame({"control": names}), names)


class CountBias(Term):
    """c·(n − 1): a criterion that is applied to each of n samples adds up."""

    name = "count_bias"
    label = "Bias per further sample"
    sentence = "Under `count` variance the bias could grow with each sample after the first."
    optional = True
    under = "count"

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """The term, if there is a bias and the count varies."""
        if trials.count is None or not options["bias"] or not varies(trials.count):
            return None
        return cls(trials.count - 1)


class StateGain(Term):
    """What the state adds to the decision beyond the features, at each level.

    An observer who is tuned within a feature, or uses one that is missing, is right more often than the
    features explain. Without this term, the features that go with the signal take the credit.
    """

    name = "state_gain"
    label = "State gain"
    sentence = (
        "The state could act beyond the features, by an amount that could differ between signal levels."
    )
    standardised = False
    optional = True

    @classmethod
    def for_trials(cls, trials: Trials, options: Mapping[str, Any]) -> Self | None:
        """The term, if there are states and the features and controls do not already decide them."""
        if trials.state is None or not 2 <= len(trials.coded("state").labels) <= _MOST_STATES:
            return None
        states = centred_states(trials, options["positive"])
        if len(trials.coded("state").labels) == 2 and _is_decided(trials, states[:, 0] > 0):
            return None
        if trials.level is None or states.shape[1] > 1:
            return cls(states)
        knots = _knots(trials.level)
        term = cls(states * level_shares(trials.level, knots))
        term.details = {f"{name}_level": knot for name, knot in zip(term.parameters, knots, strict=True)}
        return term

    def penalty(self, values: Floats) -> Penalty:
        """A weak Gaussian prior."""
        return Penalty(0.5 * (values / _GAIN_SD) ** 2, values / _GAIN_SD**2, np.array(1 / _GAIN_SD**2))


def centred_states(trials: Trials, positive: object) -> Floats:
    """Two states as ±1. More as centred numbers of unit spread or, if they are words, as contrasts."""
    states = trials.coded("state")
    if len(states.labels) <= 2:
        return np.where(states.means(positive), 1.0, -1.0)[:, None]
    numbers = as_numbers(pd.Series(states.labels))
    if np.isnan(numbers).any():
        indicators = np.eye(len(states.labels))[states.codes, 1:]
        contrasts: Floats = indicators - indicators.mean(axis=0)
        return contrasts
    values = numbers[states.codes]
    centred: Floats = (values - values.mean()) / values.std()
    return centred[:, None]


def level_shares(level: Labels, knots: list[Any]) -> Floats:
    """Each trial's share in each knot: by straight lines between numbers, and all or nothing for words."""
    if any(isinstance(knot, str) for knot in knots):
        words = pd.Series(level).astype(str).to_numpy()
        return np.column_stack([words == knot for knot in knots]).astype(float)
    numbers = as_numbers(pd.Series(level))
    return np.column_stack([np.interp(numbers, knots, hat) for hat in np.eye(len(knots))])


def _knots(level: Labels) -> list[Any]:
    """The levels, or five quantiles of them if there are more."""
    numbers = as_numbers(pd.Series(level))
    if np.isnan(numbers).any():
        return sorted(pd.Series(level).astype(str).unique())
    knots = np.unique(numbers)
    if len(knots) > _MOST_KNOTS:
        knots = np.unique(np.quantile(numbers, np.linspace(0, 1, _MOST_KNOTS), method="nearest"))
    return list(knots.tolist())


def _is_decided(trials: Trials, state: Bools) -> bool:
    """Whether some weighted sum of the features and controls never points to the wrong state."""
    step = len(trials) // max(_ENOUGH_TRIALS, _ENOUGH_PER_FEATURE * len(trials.names))
    subsets = [slice(None, None, step)] if step > 1 else []
    for rows in [*subsets, slice(None)]:
        some = trials.take(rows)
        columns = some.evidence
        if some.context is not None and some.context.controls is not None:
            columns = np.hstack([columns, some.context.controls])
        columns = columns[:, independent(columns)]
        if not columns.size:
            return False
        fit = fit_model(Model(Probit(state[rows]), [Features(columns), Bias()]))
        if fit.status == OK:  # features that separate the states have no finite fit
            return False
    return True


def independent(columns: Floats) -> Bools:
    """Which columns vary, and are no weighted sum of earlier ones."""
    kept = varies(columns)
    if not kept.any():
        return kept
    moments = np.atleast_2d(np.cov(columns.T))
    while kept.any() and (involved := collinear(moments[kept][:, kept])).any():
        kept[np.flatnonzero(kept)[involved][-1]] = False
    return kept
