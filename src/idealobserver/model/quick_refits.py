"""Refits to resampled trials from gradients alone, several times faster than Newton's method.

That pays for a model with many parameters, and for any plain probit, whose trials' slopes are read from a
table.
"""

from functools import cache

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.families import MEAN, Probit
from idealobserver.model.fitting import Fit
from idealobserver.model.quasi_newton import climb

# The table spans decision variables of ± this, to 6e-5: a tenth of a standard error on a million trials.
_SPAN = 16
_ENTRIES_PER_UNIT = 2**13
# With fewer columns than this, the trials' slopes cost more than the information, and Newton's method wins
# by its fewer steps.
_WIDE = 32
# A resample with less than this share of a parameter's squared influences has lost the few trials that
# decide it.
_LEAST_INFLUENCE = 0.1


class QuickRefits:
    """What all the resamples of one fit share."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        model = self._model = fit.model
        self._signed = None  # a plain probit's design times each response's sign
        is_plain = list(model.channels) == [MEAN] and model.offset is None and model.frequencies is None
        if is_plain and isinstance(model.family, Probit):
            self._signed = np.multiply(model.family.signs, model.channels[MEAN].design, dtype=np.float32)
        is_wide = model.width >= _WIDE and model.frequencies is None
        is_off_bounds = (fit.interior == model.free).all()
        self._pays = is_off_bounds and (is_wide or self._signed is not None)
        if self._pays:
            self._scores = model.scores(fit.parameters)
            self._influences = (fit.own_covariance[fit.interior] @ self._scores) ** 2

    def __call__(self, counts: Floats) -> Floats:
        """The parameters for each row of ``counts``, or NaN where Newton's method is needed."""
        fit = self._fit
        found = np.full((len(counts), len(fit.parameters)), np.nan)
        if not self._pays:
            return found
        decided = (counts @ self._influences.T >= _LEAST_INFLUENCE * self._influences.sum(axis=1)).all(axis=1)
        found[decided] = self._climb(counts[decided])
        return found

    def _climb(self, counts: Floats) -> Floats:
        model = self._model
        start = np.tile(self._fit.parameters, (len(counts), 1))
        gradient = counts @ self._scores.T - model.penalty_slopes(start)
        counts = counts.astype(np.float32)

        def gradient_at(parameters: Floats, members: Ints) -> Floats:
            return self._gradient(parameters, counts[members]) - model.penalty_slopes(parameters)

        return climb(model, gradient_at, start, gradient, self._fit.own_covariance)

    def _gradient(self, parameters: Floats, counts: Floats) -> Floats:
        """The trials' gradient. A plain probit's is in single precision."""
        if self._signed is None:
            return self._model.gradient(parameters, counts)
        gradient = np.zeros(parameters.shape)
        in_entries = (parameters * _ENTRIES_PER_UNIT).astype(np.float32)
        for rows in self._model.blocks(len(parameters) // 2 + 1):  # numbers of half the size
            entries = in_entries @ self._signed[:, rows] + _SPAN * _ENTRIES_PER_UNIT
            slopes = _slopes().take(entries.astype(np.intp), mode="clip")
            gradient += (slopes * counts[:, rows]) @ self._signed[:, rows].T
        return gradient


@cache
def _slopes() -> Floats:
    """φ/Φ at the middle of each entry. It is zero above the table, and unknown below it."""
    middles = (np.arange(2 * _SPAN * _ENTRIES_PER_UNIT) + 0.5) / _ENTRIES_PER_UNIT - _SPAN
    slopes = Probit(np.ones(1, dtype=bool)).log_probability({MEAN: middles}, slice(None)).slopes[MEAN]
    slopes[0] = np.nan
    return slopes.round(12).astype(np.float32)  # single precision is slow on tiny numbers
