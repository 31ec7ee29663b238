"""Keeping the signal's level out of the stimulus noise, and noticing levels that no column names."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.trials import Trials
from idealobserver.io.features import as_numbers
from idealobserver.stats.dependence import TrialOrder, inflation
from idealobserver.stats.design import TINY

FEWEST_PER_CELL = 10
# Up to this many levels each get a mean of their own, and more do if each has this many trials.
_FEW_LEVELS = 10
_AMPLE_TRIALS = 50
# Otherwise the mean is a broken line, which is exact wherever the signal is proportional to the level.
_MOST_KNOTS = 8
_TRIALS_PER_KNOT = 30

# Tests of shape have no power on fewer trials.
FEWEST_FOR_SHAPE = 100
_GAUSSIAN_P = 0.001
# Chance gives a larger sum of the two squared, one-sided z in one experiment in 300.
_PLAIN = 10
# Levels matter if this share of the ideal's variance is common to the features, or its skew is this large.
_LEAST_SHARED = 0.1
_LEAST_SKEW = 0.1
# Or if half that share carries over to the next trial, by this many standard errors.
_SLOW_Z = 3.5


def level_cells(trials: Trials, state: Bools) -> Floats:
    """Each trial's state and level as one number. A fraction lies between two knots of a broken line."""
    if trials.level is None:
        return 1.0 * state
    codes, labels = trials.coded("level")
    numbers = as_numbers(pd.Series(labels))
    is_ordered = np.isfinite(numbers).all()
    levels = numbers[codes] if is_ordered else codes.astype(float)
    cells = np.zeros(len(trials))
    n_cells = 0
    for rows in (~state, state):
        own = levels[rows]
        knots = np.unique(own)
        most = max(2, min(_FEW_LEVELS, len(own) // FEWEST_PER_CELL), len(own) // _AMPLE_TRIALS)
        if is_ordered and len(knots) > most:
            n_knots = np.clip(len(own) // _TRIALS_PER_KNOT, 2, _MOST_KNOTS)
            knots = np.unique(np.quantile(own, np.linspace(0, 1, n_knots), method="nearest"))
        cells[rows] = n_cells + np.interp(own, knots, np.arange(len(knots)))
        n_cells += len(knots)
    return cells


def is_gaussian(residuals: Floats, n_stimuli: float) -> bool:
    """Whether centred columns pass Jarque and Bera's test, each at its share of the level."""
    scores = residuals / np.maximum(residuals.std(axis=0), TINY)
    skew = np.einsum("n...,n...,n...->...", scores, scores, scores) / len(scores)
    kurtosis = np.einsum("n...,n...,n...,n...->...", scores, scores, scores, scores) / len(scores) - 3
    p = chdtrc(2, n_stimuli * (skew**2 / 6 + kurtosis**2 / 24))
    return bool(np.min(p) > _GAUSSIAN_P / np.size(p))


def levels_are_mixed(parts: Floats, shown: Bools | None, state: Bools, order: TrialOrder) -> bool:
    """Whether the signal's strength plainly varied, given each feature's part in the ideal's sum.

    Strong trials skew that sum away from the other state, or levels flatten its distribution. So can a
    feature's own noise, but the cumulants of independent features add up: what the sum has beyond its parts
    is common to them, as a level is. Noise that features share has no reason to be skewed by the state.
    The ``parts`` are overwritten.
    """
    n_stimuli = order.n_stimuli(len(state))
    if n_stimuli < FEWEST_FOR_SHAPE:
        return False
    present = np.ones(parts.shape, dtype=bool) if shown is None else shown
    # Per trial: the sum's third cumulant, and its second, third and fourth beyond its parts'.
    skew, shared, _, shared_kurtosis = terms = np.zeros((4, len(state)))
    for sign, rows in ((-1, ~state), (1, state)):
        means = parts[rows].sum(axis=0) / present[rows].sum(axis=0)
        own = sign * (parts[rows] - means * present[rows])
        own /= max(own.sum(axis=1).std(), TINY)
        whole = _cumulant_terms(own.sum(axis=1, keepdims=True))
        terms[:, rows] = np.vstack([whole[1], whole - _cumulant_terms(own)])
        parts[rows] = own

    if order.units is not None and _changes_slowly(parts.sum(axis=1), state, n_stimuli):
        return True
    if parts.shape[1] < 2:  # one feature's noise may have any shape
        return False

    variance = terms.var(axis=1) * inflation(terms, order).design_effect
    z = terms.mean(axis=1) / np.sqrt(variance / len(state) + 1e-12)
    # A sample that lacks large values understates the fourth cumulant's variance, which is at least this.
    covariance = parts.T @ parts / len(state)
    gaussian = 24 * (1 - 2 * np.sum(covariance.sum(axis=1) ** 4) + np.sum(covariance**4))
    flatness = -shared_kurtosis.mean() / np.sqrt(max(variance[3] / len(state), gaussian / n_stimuli, 1e-12))

    # Levels change nothing across the ideal's axis. If that is not Gaussian, only a shared skew counts.
    parts -= np.outer(parts.sum(axis=1), covariance.sum(axis=1))
    only_along = is_gaussian(parts, n_stimuli)
    evidence = max(z[2], 0) ** 2 + only_along * max(flatness, 0) ** 2
    if shared.mean() > _LEAST_SHARED and evidence > _PLAIN:
        return True
    return bool(only_along and skew.mean() > _LEAST_SKEW and z[0] ** 2 > _PLAIN)


def _changes_slowly(towards_state: Floats, state: Bools, n_stimuli: int) -> bool:
    """Whether neighbouring trials are alike in strength, as in blocks of one level or in a staircase.

    Slow noise makes them alike too, but more so in the evidence itself than in its sign towards the state.
    """
    products = towards_state[1:] * towards_state[:-1]
    of_evidence = np.where(state[1:] == state[:-1], products, -products)
    excess = products.mean() - abs(of_evidence.mean())
    return bool(excess > max(_LEAST_SHARED / 2, _SLOW_Z * products.std() / np.sqrt(n_stimuli)))


def _cumulant_terms(columns: Floats) -> Floats:
    """Each trial's term in the second, third and fourth cumulant, summed over centred columns."""
    squares = columns**2
    variance = squares.mean(axis=0)
    hermite = [
        squares,
        columns * (squares - 3 * variance),
        squares * (squares - 6 * variance) + 3 * variance**2,
    ]
    return np.array([each.sum(axis=1) for each in hermite])
