"""Refits of a plain probit to resampled trials, several times faster than Newton's method.

Each resample keeps the information that it has at the full fit (the chord method). A step then needs only the
trials' slopes, which are read from a table. Whatever does not settle at once is left to Newton's method.
"""

from functools import cache

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.model.families import MEAN, Probit
from idealobserver.model.fitting import Fit
from idealobserver.model.newton import AT_REST
from idealobserver.model.observer_model import Model

# The table spans decision variables of ± this, to 6e-5: a tenth of a standard error on a million trials.
_SPAN = 16
_ENTRIES_PER_UNIT = 2**13
# Under separation, so few steps do not come to rest.
_MOST_STEPS = 6
# After a last step of 0.03 standard errors, the estimates err by about a hundredth of one.
_TOLERANCE = 1e-3
# A resample with this many times the full fit's variance has lost the few trials that decide a weight.
_MOST_VARIANCE = 10
# This share of the full fit's information lets even such a resample's be inverted.
_RIDGE = 1e-3


def quick_refits(fit: Fit, counts: Floats) -> Floats:
    """The parameters for each row of ``counts``, or NaN where Newton's method is needed."""
    model = fit.model
    found = np.full((len(counts), len(fit.parameters)), np.nan)
    is_free = model.free.all() and np.isinf([model.lower, model.upper]).all()
    is_plain = list(model.channels) == [MEAN] and model.offset is None and model.frequencies is None
    design = model.channels[MEAN].design if is_plain else None
    if design is None or not (is_free and isinstance(model.family, Probit)):
        return found

    _, gradient, information = model.evaluate(fit.parameters[None], counts)
    covariance = np.linalg.inv(information + _RIDGE * fit.information)
    going = (np.einsum("bkk->bk", covariance) < _MOST_VARIANCE * np.diag(fit.own_covariance)).all(axis=1)
    signed = np.multiply(model.family.signs, design, dtype=np.float32)
    parameters = np.tile(fit.parameters, (len(counts), 1))
    counts = counts.astype(np.float32)
    for _ in range(_MOST_STEPS):
        step = (covariance @ gradient[:, :, None])[:, :, 0]
        parameters += step
        gain = np.vecdot(gradient, step)
        done = going & (gain < _TOLERANCE) & (np.abs(step) * model.reach < AT_REST).all(axis=1)
        found[done] = parameters[done]
        going &= ~done & ~np.isnan(gain)
        if not going.any():
            break
        gradient[going] = _gradient(model, signed, parameters[going], counts[going])
    return found


def _gradient(model: Model, signed: Floats, parameters: Floats, counts: Floats) -> Floats:
    """The gradient in single precision. ``signed`` is the design times each response's sign."""
    gradient = np.zeros(parameters.shape)
    in_entries = (parameters * _ENTRIES_PER_UNIT).astype(np.float32)
    for rows in model.blocks(len(parameters) // 2 + 1):  # numbers of half the size
        entries = in_entries @ signed[:, rows] + _SPAN * _ENTRIES_PER_UNIT
        slopes = _slopes().take(entries.astype(np.intp), mode="clip")
        gradient += (slopes * counts[:, rows]) @ signed[:, rows].T
    for name, term in model.terms.items():
        if penalty := term.penalty(parameters[:, model.block(name)]):
            gradient[:, model.block(name)] -= penalty.slope
    return gradient


@cache
def _slopes() -> Floats:
    """φ/Φ at the middle of each entry. It is zero above the table, and unknown below it."""
    middles = (np.arange(2 * _SPAN * _ENTRIES_PER_UNIT) + 0.5) / _ENTRIES_PER_UNIT - _SPAN
    slopes = Probit(np.ones(1, dtype=bool)).log_probability({MEAN: middles}, slice(None)).slopes[MEAN]
    slopes[0] = np.nan
    return slopes.round(12).astype(np.float32)  # single precision is slow on tiny numbers
