"""Goodness of fit of the weight model."""

import numpy as np
from scipy.special import chdtrc, ndtr

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.probit import LAPSE, lapsing, steepness
from idealobserver.model.probit_fit import ProbitFit


def goodness_of_fit(fit: ProbitFit) -> tuple[float, float, float]:
    """Test whether responses follow the fitted curve: chi-square, degrees of freedom and p.

    Trials are binned by their decision variable into up to ten bins of equal binomial variance, and a
    score test asks whether the bins need offsets of their own. Unlike the deviance of single trials,
    this has a chi-square distribution, and it allows for the fitted parameters. All three numbers are
    NaN where too few trials are uncertain for a test.
    """
    likelihood, lapse = fit.likelihood, fit.parameters[LAPSE]
    z = likelihood.decision_variable(fit.parameters)
    cumulative = ndtr(z)
    probability = np.clip(lapsing(cumulative, lapse), 1e-15, 1 - 1e-15)
    variance = probability * (1 - probability)
    slopes = steepness(z, lapse)
    n_bins = int(min(10, variance.sum() // 3))
    if n_bins < 3:
        return np.nan, np.nan, np.nan
    bins = equal_bins(z, variance, n_bins)

    n_fitted = int(fit.interior.sum())
    score, information = np.zeros(n_fitted + n_bins), np.zeros((n_fitted + n_bins,) * 2)
    for rows, jacobian in likelihood.jacobians(fit.parameters):
        change = np.vstack([bins[rows] == np.arange(n_bins)[:, None], jacobian]) * slopes[rows]
        change[LAPSE] = 0.5 - cumulative[rows]
        change = change[np.concatenate([np.ones(n_bins, dtype=bool), fit.interior])]
        score += change @ ((likelihood.data.positive[rows] - probability[rows]) / variance[rows])
        information += (change / variance[rows]) @ change.T
    return offset_test(score, information, n_bins)


def offset_test(score: Floats, information: Floats, n_bins: int) -> tuple[float, float, float]:
    """The score test of the first ``n_bins`` parameters, which are zero, given the others' fitted values."""
    new, old = slice(0, n_bins), slice(n_bins, None)
    absorbed = information[new, old] @ np.linalg.pinv(information[old, old], hermitian=True)
    values, axes = np.linalg.eigh(information[new, new] - absorbed @ information[old, new])
    testable = values > 1e-6 * information[new, new].max()
    if not testable.any():
        return np.nan, np.nan, np.nan
    along = (score[new] - absorbed @ score[old]) @ axes[:, testable]
    statistic, freedom = float(np.sum(along**2 / values[testable])), float(testable.sum())
    return statistic, freedom, float(chdtrc(freedom, statistic))


def calibration(fit: ProbitFit) -> dict[str, Floats | Ints]:
    """Observed and predicted shares of positive responses, in tenths of the trials by decision variable."""
    z = fit.likelihood.decision_variable(fit.parameters)
    bins = equal_bins(z, np.ones(len(z)), 10)
    sizes = np.bincount(bins)
    columns = {
        "decision_variable": z,
        "observed": fit.likelihood.data.positive,
        "predicted": lapsing(ndtr(z), fit.parameters[LAPSE]),
    }
    means = {
        name: np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for name, values in columns.items()
    }
    return {"n_trials": sizes[sizes > 0], **means}


def equal_bins(values: Floats, weights: Floats, n_bins: int) -> Ints:
    """Number bins of about equal weight. Equal values share a bin."""
    _, level = np.unique(values.round(9), return_inverse=True)
    mass = np.bincount(level, weights)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    bins: Ints = np.minimum((middles * n_bins).astype(int), n_bins - 1)[level]
    return bins
