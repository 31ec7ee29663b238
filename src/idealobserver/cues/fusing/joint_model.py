"""Several sets of cues as one observer model: that of free weights.

Each set has terms of its own, named after its cues, as in ``slope (0, 1)``. All share the lapse rate, the
history and the controls.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import TypeAlias

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.cues.fusing.conditions import Condition
from idealobserver.model.derivatives import Derivatives
from idealobserver.model.families import (
    LOG_ROOT_TWO_PI,
    MEAN,
    PRECISION,
    Continuous,
    Predictors,
    Probit,
    Rows,
)
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Columns, Penalty, Term

# The indices of the cues that were shown together.
Cues: TypeAlias = tuple[int, ...]
Conditions: TypeAlias = Mapping[Cues, Condition]

SHIFT = "shift"


class _Reports(Continuous):
    """Measurements that history and controls ``shift``, in the responses' own units whatever the noise."""

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        if SHIFT not in predictors:
            return super().log_probability(predictors, rows)
        precision = predictors[PRECISION]
        unshifted = self.responses[rows] - predictors[SHIFT]
        found = Continuous(unshifted).log_probability(predictors, slice(None))
        error = found.slopes[MEAN]
        found.slopes[SHIFT] = precision * error
        found.curvatures[MEAN, SHIFT] = precision
        found.curvatures[PRECISION, SHIFT] = -error - precision * unshifted
        found.curvatures[SHIFT, SHIFT] = precision**2
        return found


class _Precision(Columns):
    """1/σ of one condition's continuous responses.

    ``more_rows`` counts it as if there were that many more trials without error, so that a few rows with
    the trials' moments can stand for them all.
    """

    channel = PRECISION
    more_rows = 0

    def penalty(self, values: Floats) -> Penalty:
        values = np.maximum(values, 1e-100)  # a wild step can make it negative
        log_density = np.log(values) - LOG_ROOT_TWO_PI
        return Penalty(-self.more_rows * log_density, -self.more_rows / values, self.more_rows / values**2)


def trial_model(conditions: Conditions, sets: Ints, shared: Sequence[Term], lapse: float) -> Model:
    """The model whose rows are the trials in order of time. ``sets`` numbers each one's condition."""
    responses = np.zeros(len(sets))
    for number, condition in enumerate(conditions.values()):
        responses[sets == number] = condition.responses
    columns = [[part.columns for part in each.parts.values()] for each in conditions.values()]
    terms = _own_terms(conditions, sets, columns)
    if next(iter(conditions.values())).continuous:
        return Model(_Reports(responses), [*terms, *(_shift(term, term.columns) for term in shared)])
    return Model(Probit(responses > 0), [*terms, *shared, *([Lapse(lapse)] if lapse else [])])


def moment_model(conditions: Conditions, sets: Ints, shared: Sequence[Term]) -> Model:
    """The same likelihood of continuous responses, from the few rows of each condition's QR factor.

    A Gaussian likelihood needs only the moments of the trials, which those rows share.
    """
    factors = []
    for number, condition in enumerate(conditions.values()):
        parts = [condition.responses[:, None]]
        parts += [term.columns[sets == number] for term in shared if term.columns is not None]
        parts += [part.columns for part in condition.parts.values()]
        factor = np.linalg.qr(np.hstack(parts), mode="r")
        factors.append(np.hsplit(factor, np.cumsum([part.shape[1] for part in parts[:-1]])))

    n_common = 1 + len(shared)
    responses, *columns = (np.vstack([own[index] for own in factors]) for index in range(n_common))
    sets = np.repeat(np.arange(len(factors)), [len(own[0]) for own in factors])
    terms = _own_terms(conditions, sets, [own[n_common:] for own in factors])
    return Model(_Reports(responses[:, 0]), [*terms, *map(_shift, shared, columns)])


def _shift(term: Term, columns: Floats | None) -> Term:
    shift = copy(term)
    shift.columns = columns
    shift.channel = SHIFT
    shift.standardised = False
    return shift


def _own_terms(conditions: Conditions, sets: Ints, columns: list[list[Floats]]) -> list[Term]:
    """Each part of each condition as a term, whose columns are zero on the other conditions' rows.

    Degrees of freedom stand for a continuous condition's number of trials, so that σ is the unbiased one.
    """
    terms: list[Term] = []
    for number, (cues, condition) in enumerate(conditions.items()):
        rows: Bools = sets == number
        for (name, part), own in zip(condition.parts.items(), columns[number], strict=True):
            padded = np.zeros((len(sets), own.shape[1]), order="F")
            padded[rows] = own
            term = Columns(padded, name=f"{name} {cues}")
            term.start = part.start
            terms.append(term)
        if condition.continuous:
            precision = _Precision(1.0 * rows, name=f"{PRECISION} {cues}")
            precision.start = condition.precision
            precision.more_rows = condition.df - int(rows.sum())
            terms.append(precision)
    return terms
