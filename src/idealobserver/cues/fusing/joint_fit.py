"""Several sets of cues as one observer model, in which they share only a lapse rate: that of free weights."""

from collections.abc import Mapping
from copy import copy
from typing import TypeAlias

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.cues.fusing.conditions import Condition, ResponseModel, separated
from idealobserver.model.families import LOG_ROOT_TWO_PI, MEAN, PRECISION, Continuous, Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import with_lapses
from idealobserver.model.small_samples import Expansion
from idealobserver.model.terms import Columns, Penalty, Term
from idealobserver.stats.intervals import Z95

# The indices of the cues that were shown together.
Cues: TypeAlias = tuple[int, ...]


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


class JointFit:
    """Conditions fitted together. Raises `NotMeasurableError` if they have no finite fit.

    Each condition's terms are named after its cues, as in ``slope (0, 1)``.
    """

    def __init__(self, conditions: Mapping[Cues, Condition], model: ResponseModel) -> None:
        self.conditions = conditions
        self.n_trials = sum(len(each.responses) for each in conditions.values())
        self.fit = fit_model(_continuous(conditions) if model.continuous else _binary(conditions, model))
        if model.lapse == "fit":
            self.fit = with_lapses(self.fit, "fit").best
        if self.fit.status != OK:
            raise separated(with_lapses=True, cure=f", or fix {option('lapse')}")

    def if_lapsing(self) -> "JointFit | None":
        """The fit with a lapse rate, if significant. It serves tests, so slopes may be infinite."""
        lapsing = copy(self)
        lapsing.fit = with_lapses(self.fit, "auto", price=Z95**2).best
        return None if lapsing.fit is self.fit else lapsing

    def slope(self, cues: Cues) -> int:
        """Where a condition's 1/σ is among the parameters."""
        name = "slope" if "slope" in self.conditions[cues].parts else PRECISION
        return self.fit.model.index(f"{name} {cues}")

    def betas(self, cues: Cues) -> Ints:
        """Where the parameters that make its β are: the slope, and then the conflicts' weights."""
        conflicts = self.fit.model.block(f"conflict {cues}")
        return np.append(self.slope(cues), np.arange(conflicts.start, conflicts.stop))

    def weights(self, cues: Cues) -> Floats:
        """One condition's `Condition.weights`."""
        own = self.betas(cues)
        return self.conditions[cues].weights(
            self.fit.parameters[own], self.fit.own_covariance[np.ix_(own, own)]
        )

    def expansion(self, parameters: Floats, directions: Floats | None = None) -> Expansion | None:
        """Small-sample terms for binary responses, if need be within ``directions``: (n_parameters, n)."""
        model = self.fit.model
        mean, design = model.channels[MEAN]
        if not isinstance(model.family, Probit) or design is None:
            return None
        lapse = parameters[model.index(LAPSE)] if LAPSE in model.terms else 0.0
        columns = design.T if directions is None else design.T @ directions[mean]
        return Expansion(columns, parameters[mean] @ design, lapse)


def _binary(conditions: Mapping[Cues, Condition], model: ResponseModel) -> Model:
    columns = {cues: [part.columns for part in each.parts.values()] for cues, each in conditions.items()}
    terms = _mean_terms(conditions, columns)
    if model.lapse not in ("fit", 0):
        terms.append(Lapse(model.lapse))
    return Model(Probit(np.concatenate([each.responses for each in conditions.values()]) > 0), terms)


def _continuous(conditions: Mapping[Cues, Condition]) -> Model:
    """A Gaussian likelihood needs only the moments of the trials, which their QR factor's few rows share.

    Degrees of freedom stand for each condition's number of trials, so that σ at the peak is the unbiased one.
    """
    columns = {}
    responses = []
    for cues, condition in conditions.items():
        parts = [part.columns for part in condition.parts.values()]
        factor = np.linalg.qr(np.column_stack([*parts, condition.responses]), mode="r")
        *columns[cues], own = np.hsplit(factor, np.cumsum([part.shape[1] for part in parts]))
        responses.append(own[:, 0])

    terms = _mean_terms(conditions, columns)
    condition_of = np.repeat(np.arange(len(responses)), [len(own) for own in responses])
    for number, (cues, condition) in enumerate(conditions.items()):
        precision = _Precision(1.0 * (condition_of == number), name=f"{PRECISION} {cues}")
        precision.start = condition.precision
        precision.more_rows = condition.df - len(responses[number])
        terms.append(precision)
    return Model(Continuous(np.concatenate(responses)), terms)


def _mean_terms(conditions: Mapping[Cues, Condition], columns: Mapping[Cues, list[Floats]]) -> list[Term]:
    """Each part of each condition as a term, whose columns are zero on the other conditions' rows."""
    n_rows = sum(len(own[0]) for own in columns.values())
    terms: list[Term] = []
    first = 0
    for cues, condition in conditions.items():
        for (name, part), own in zip(condition.parts.items(), columns[cues], strict=True):
            padded = np.zeros((n_rows, own.shape[1]), order="F")
            padded[first : first + len(own)] = own
            term = Columns(padded, name=f"{name} {cues}")
            term.start = part.start
            terms.append(term)
        first += len(columns[cues][0])
    return terms
