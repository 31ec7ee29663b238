"""Goodness of fit for binary responses."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.families import Binary, normal_density
from idealobserver.model.fitting import Fit
from idealobserver.model.lapses import LAPSE, lapsing
from idealobserver.model.observer_model import Model

_MOST_BINS = 10
_FEWEST_BINS = 3
# The binomial variance that a bin of single trials needs for its sum to be nearly normal.
LEAST_VARIANCE = 3
# Nearer to 0 or 1 than this, 1 − P is lost to rounding.
_CERTAIN = 1e-15
# Decision variables that agree to this many decimals differ by rounding alone.
_TIE_DECIMALS = 9
# An offset that the fitted parameters mimic up to this share of its information cannot be tested.
_ABSORBED = 1e-6


class Goodness(NamedTuple):
    """A chi-square test. All three numbers are NaN where there is none."""

    chi2: float = np.nan
    df: float = np.nan
    p: float = np.nan

    def columns(self) -> dict[str, float]:
        """The three numbers under their names in the tables."""
        return {f"goodness_{name}": value for name, value in self._asdict().items()}


def goodness_of_fit(fit: Fit) -> Goodness:
    """Test whether responses follow a probit's fitted curve.

    Trials are binned by their decision variable into up to ten bins of equal binomial variance, and
    `offset_test` asks whether the bins need offsets of their own.
    """
    if not isinstance(fit.model.family, Binary):
        return Goodness()
    z = fit.decision_variable
    lapse = fit.estimate(LAPSE)
    predicted = lapsing(ndtr(z), lapse).clip(_CERTAIN, 1 - _CERTAIN)
    variance = predicted * (1 - predicted)
    n_bins = int(min(_MOST_BINS, variance.sum() // LEAST_VARIANCE))
    if n_bins < _FEWEST_BINS:
        return Goodness()
    slopes = (1 - lapse) * normal_density(z)
    return offset_test(fit.model, fit.parameters, fit.interior, equal_bins(z, variance, n_bins), slopes)


def offset_test(model: Model, parameters: Floats, fitted: Bools, bins: Ints, slopes: Floats) -> Goodness:
    """The score test of whether each bin of trials needs an offset, given the ``fitted`` parameters.

    Unlike the deviance of single trials, it has a chi-square distribution. ``slopes`` say how much a unit of
    offset raises each trial's probability of the positive response.
    """
    assert isinstance(model.family, Binary)
    n_bins = int(bins.max()) + 1
    size = n_bins + int(fitted.sum())
    score = np.zeros(size)
    information = np.zeros((size, size))
    for rows in model.blocks():
        made = model.probability(parameters[None], rows)
        # Each offset's and each parameter's effect on the probability of the response that was made.
        offsets = (bins[rows] == np.arange(n_bins)[:, None]) * (slopes[rows] * model.family.signs[rows])
        changes = np.vstack([offsets, model.per_trial(made.slopes, rows)[fitted]])
        probability = made.value[0].clip(_CERTAIN, 1 - _CERTAIN)
        frequencies = 1 if model.frequencies is None else model.frequencies[rows]
        weights = frequencies / probability
        score += changes @ weights
        information += (changes * (weights / (1 - probability))) @ changes.T

    new = slice(0, n_bins)
    old = slice(n_bins, None)
    absorbed = information[new, old] @ np.linalg.pinv(information[old, old], hermitian=True)
    values, axes = np.linalg.eigh(information[new, new] - absorbed @ information[old, new])
    testable = values > _ABSORBED * information[new, new].max()
    if not testable.any():
        return Goodness()
    along = (score[new] - absorbed @ score[old]) @ axes[:, testable]
    chi2 = float(np.sum(along**2 / values[testable]))
    df = float(testable.sum())
    return Goodness(chi2, df, float(chdtrc(df, chi2)))


def calibration(fit: Fit) -> dict[str, Floats | Ints]:
    """Observed and predicted shares of positive responses, in tenths of the trials by decision variable."""
    z = fit.decision_variable
    bins = equal_bins(z, np.ones(len(z)), _MOST_BINS)
    sizes = np.bincount(bins)
    filled = sizes > 0
    columns = {
        "decision_variable": z,
        "observed": fit.model.family.responses,
        "predicted": lapsing(ndtr(z), fit.estimate(LAPSE)),
    }
    means = {name: np.bincount(bins, values)[filled] / sizes[filled] for name, values in columns.items()}
    return {"n_trials": sizes[filled], **means}


def equal_bins(values: Floats, weights: Floats, n_bins: int) -> Ints:
    """Number bins of about equal weight. Values that are equal but for rounding share a bin."""
    _, level = np.unique(values.round(_TIE_DECIMALS), return_inverse=True)
    mass = np.bincount(level, weights)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    bins: Ints = np.minimum((middles * n_bins).astype(int), n_bins - 1)[level]
    return bins
