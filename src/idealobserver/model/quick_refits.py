"""Refits to resampled trials from gradients alone, several times faster than Newton's method.

That pays for a model with many parameters, and for any plain probit, with or without lapses, whose trials'
slopes are read from a table.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.families import MEAN, Probit, normal_density
from idealobserver.model.fitting import Fit
from idealobserver.model.lapses import LAPSE, Lapse, lapsing
from idealobserver.model.newton import WIDE
from idealobserver.model.quasi_newton import climb

# The table spans decision variables of ± this, to 6e-5: a tenth of a standard error on a million trials.
_SPAN = 16
_ENTRIES_PER_UNIT = 2**13
# Smaller entries are zero, because their products would underflow single precision, which is slow.
_NEGLIGIBLE = 1e-20
# A resample with less than this share of a parameter's squared influences has lost the few trials that
# decide it.
_LEAST_INFLUENCE = 0.1


class QuickRefits:
    """What all the resamples of one fit share."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        model = self._model = fit.model
        self._signed = None  # a plain probit's design times each response's sign
        is_plain = set(model.channels) <= {MEAN, LAPSE} and model.offset is None and model.frequencies is None
        lapse = model.terms.get(LAPSE)
        is_plain &= not isinstance(lapse, Lapse) or lapse.guesses is None
        if is_plain and isinstance(model.family, Probit):
            design = np.asarray(model.channels[MEAN].design)
            self._signed = np.multiply(model.family.signs, design, dtype=np.float32)
        is_wide = model.width >= WIDE and model.frequencies is None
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
            return self._gradient(parameters, counts[members])

        return climb(model, gradient_at, start, gradient, self._fit.information, self._fit.own_covariance)

    def _gradient(self, parameters: Floats, counts: Floats) -> Floats:
        """The model's gradient. A plain probit's is in single precision."""
        if self._signed is None:
            return self._model.gradient(parameters, counts)
        model = self._model
        mean = model.channels[MEAN].block
        gradient = -model.penalty_slopes(parameters)
        single = parameters.astype(np.float32)
        in_entries = single[:, mean] * _ENTRIES_PER_UNIT
        probabilities, densities, log_slopes = _tables()
        for rows in model.blocks(len(parameters) // 2 + 1):  # numbers of half the size
            entries = (in_entries @ self._signed[:, rows] + _SPAN * _ENTRIES_PER_UNIT).astype(np.intp)
            if LAPSE in model.terms:
                lapse = single[:, model.block(LAPSE)]
                attentive = probabilities.take(entries, mode="clip")
                weights = counts[:, rows] / lapsing(attentive, lapse)
                gradient[:, model.index(LAPSE)] += np.vecdot(weights, 0.5 - attentive)
                slopes = (1 - lapse) * densities.take(entries, mode="clip") * weights
            else:
                slopes = log_slopes.take(entries, mode="clip") * counts[:, rows]
            gradient[:, mean] += slopes @ self._signed[:, rows].T
        return gradient


@cache
def _tables() -> Floats:
    """Φ, φ and φ/Φ at the middle of each entry."""
    z = (np.arange(2 * _SPAN * _ENTRIES_PER_UNIT) + 0.5) / _ENTRIES_PER_UNIT - _SPAN
    probabilities = ndtr(z)
    densities = normal_density(z)
    tables = np.array([probabilities, densities, densities / probabilities])
    return np.where(tables > _NEGLIGIBLE, tables, 0).astype(np.float32)
