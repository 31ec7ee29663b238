"""Several sets of cues as one observer model: that of free weights.

Each set has terms of its own, named after its cues, as in ``slope (0, 1)``. All share the lapse rate, the
history, the controls and the criteria of ratings.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from idealobserver.core.arrays import Floats, Ints, rows_by
from idealobserver.core.labels import combined
from idealobserver.cues.fusing.conditions import Condition
from idealobserver.cues.fusing.cue_sets import Cues
from idealobserver.cues.fusing.families import LEAST_PRECISION, PRECISION, SHIFT, Rated
from idealobserver.cues.fusing.responses import ResponseModel
from idealobserver.model.families import LOG_ROOT_TWO_PI
from idealobserver.model.fitting import Fit
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.ratings import Criteria
from idealobserver.model.strata import Stratum
from idealobserver.model.terms import Columns, Penalty, Term

Conditions: TypeAlias = Mapping[Cues, Condition]

# Up to this factor slopes are those of plain likelihood. A few lapses seldom call for more.
_FREE_STEEPENING = 2
# Wider strata multiply mostly zeros, and with narrower ones Python's own overhead takes most of the time.
_COLUMNS_PER_STRATUM = 16


class _Precision(Columns):
    """1 over the residual spread of one condition's continuous responses.

    Each parameter of their mean takes one trial's worth from it, so that the variance is the unbiased one.
    """

    channel = PRECISION
    n_means = 0

    def penalty(self, values: Floats) -> Penalty:
        positive = np.maximum(values, LEAST_PRECISION)
        cost = np.where(values > 0, self.n_means * (np.log(positive) - LOG_ROOT_TWO_PI), np.inf)
        return Penalty(cost, self.n_means / positive, -self.n_means / positive**2)


class _Restrained(Columns):
    """A slope that lapses cannot make infinite, though they may explain all of a few errors.

    Its ``start`` is its size without them. Far beyond that, the likelihood is divided by the slope.
    """

    def penalty(self, values: Floats) -> Penalty:
        excess = np.maximum(values / self.start - _FREE_STEEPENING, 0)
        squares = 1 + excess**2
        curvature = (excess > 0) * (1 - excess**2) / (squares * self.start) ** 2
        return Penalty(np.log(squares) / 2, excess / (squares * self.start), curvature)


def trial_model(conditions: Conditions, sets: Ints, shared: Sequence[Term], model: ResponseModel) -> Model:
    """The model without lapses. Its rows are the trials in order of time, and ``sets`` their conditions."""
    responses = np.zeros(len(sets))
    origins = np.zeros(len(sets))
    terms: list[Term] = []
    for number, (cues, condition) in enumerate(conditions.items()):
        rows = sets == number
        responses[rows] = condition.responses
        origins[rows] = condition.origins
        for name, part in condition.parts.items():
            padded = np.zeros((len(sets), part.columns.shape[1]), order="F")
            padded[rows] = part.columns
            term = Columns(padded, name=f"{name} {cues}")
            term.start = 0.0 if model.rated else part.start  # its own criteria are not the shared ones
            terms.append(term)
        if model.continuous:
            precision = _Precision(1.0 * rows, name=f"{PRECISION} {cues}")
            precision.start = condition.precision
            precision.n_means = sum(len(part.start) for part in condition.parts.values())
            terms.append(precision)
    family = model.family(responses, origins)
    if isinstance(family, Rated):
        terms += _scale_terms(family, conditions, sets)
    terms += map(_shift, shared) if model.continuous else shared
    return Model(family, terms, strata=_strata(conditions, sets, shared))


def _strata(conditions: Conditions, sets: Ints, shared: Sequence[Term]) -> list[Stratum]:
    """The trials of a few conditions at a time, with identical trials counted and evaluated once.

    A trial depends on the parameters of its own condition alone, so a stratum needs only a few columns.
    """
    covariates = [term.columns for term in shared if term.columns is not None]
    found: dict[int, list[Stratum]] = {}
    n_columns = 0
    for condition, rows in zip(conditions.values(), rows_by(sets), strict=True):
        own = [part.columns for part in condition.parts.values()]
        origins = np.broadcast_to(condition.origins, len(rows))
        columns = np.column_stack([condition.responses, origins, *own, *(each[rows] for each in covariates)])
        _, first, counts = np.unique(combined(len(rows), *columns.T), return_index=True, return_counts=True)
        found.setdefault(n_columns // _COLUMNS_PER_STRATUM, []).append(Stratum(rows[first], 1.0 * counts))
        n_columns += sum(each.shape[1] for each in own)
    return [Stratum(*map(np.concatenate, zip(*parts, strict=True))) for parts in found.values()]


def with_restrained_slopes(fit: Fit, conditions: Conditions) -> Fit:
    """The same fit without lapses, in a model that is ready for them."""
    terms = []
    for cues, condition in conditions.items():
        name = f"slope {cues}"
        term = _Restrained(fit.model.terms[name].columns, name=name)
        term.start = np.maximum(condition.parts["slope"].start, fit.estimate(name))
        terms.append(term)
    return replace(fit, model=fit.model.with_terms(*terms))


def _shift(term: Term) -> Term:
    """The history or the controls as a term that moves continuous responses, in their own units."""
    shift = copy(term)
    shift.channel = SHIFT
    shift.standardised = False
    return shift


def _scale_terms(family: Rated, conditions: Conditions, sets: Ints) -> list[Term]:
    """The criteria, in SDs of one condition's noise, and by how much each of the others stretches them.

    A stretch shows only where three ratings were used.
    """
    n_used = np.array([len(np.unique(each.responses)) for each in conditions.values()])
    stretches = Columns(np.eye(len(conditions))[sets], name=PRECISION)
    stretches.channel = PRECISION
    stretches.start = 1.0
    stretches.fitted = (n_used > 2) & (np.arange(len(n_used)) != n_used.argmax())
    if family.n_categories > 2:
        return [stretches, Criteria(family)]
    return [stretches]
