"""Features standardised for fitting, and the checks that a fit to them can succeed."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Floats, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import listing

FEWEST_TRIALS = 20
# Stands in for a divisor of zero, where what is divided is then zero too.
TINY = 1e-300
TINY_SINGLE = 1e-30  # the same, for arrays that may be in single precision
# Features are transposed in blocks of this many trials, to stay in the processor's cache.
_TRIALS_AT_ONCE = 4096
# A range below this share of the values' size is rounding: a few hundred times the precision of a double.
_ROUNDING = 1e-13
# An eigenvalue of the correlation matrix below this is a linear dependence. It is wide enough for a sum
# that was rounded when it was saved.
_DEPENDENT_VARIANCE = 1e-6
# A feature takes part in a dependence if it loads on it by more than that rounding's SD.
_DEPENDENT_LOADING = 1e-3


def check_trial_count(n_trials: int) -> None:
    """Refuse fewer trials than any fit needs."""
    if n_trials < FEWEST_TRIALS:
        raise NotMeasurableError("too few trials", f"{n_trials}, and {FEWEST_TRIALS} are needed")


def standardised(features: Floats, *, intercept: bool = True) -> tuple[Floats, Floats, Floats]:
    """Give each feature a mean of 0 and a mean square of 1. A constant feature becomes zeros.

    Parameters
    ----------
    features : array, shape (n_trials, n_features)
    intercept : bool
        Without one, features are scaled but not centred, and only a feature of zeros counts as constant.

    Returns
    -------
    design : array, shape (n_features + 1, n_trials)
        Its last row is the intercept's ones.
    centre, scale : array, shape (n_features,)
        What was subtracted from the features, and what they were then divided by.
    """
    n_trials, n_features = features.shape
    design = np.ones((n_features + 1, n_trials))
    values = design[:-1]  # a view, so that the features are copied once
    for rows in blocks(n_trials, _TRIALS_AT_ONCE):
        values[:, rows] = features[rows].T
    if intercept:
        centre = values.mean(axis=1)
        constant = ~varies(values.T)  # in this layout, the search is several times faster
    else:
        centre = np.zeros(n_features)
        constant = np.all(values == 0, axis=1)
    values -= centre[:, None]
    values[constant] = 0
    mean_squares = np.einsum("kn,kn->k", values, values) / n_trials
    scale = np.where(constant, 1, np.sqrt(mean_squares))
    values /= scale[:, None]
    return design, centre, scale


def varies(features: Floats) -> Bools:
    """Which columns differ between trials by more than rounding."""
    highest = features.max(axis=0, initial=-np.inf)
    lowest = features.min(axis=0, initial=np.inf)
    differs: Bools = highest - lowest > _ROUNDING * np.maximum(np.abs(highest), np.abs(lowest))
    return differs


def collinear(moments: Floats) -> Bools:
    """Which features take part in a linear dependence, given their covariance matrix."""
    scale = np.sqrt(np.maximum(np.diag(moments), TINY))
    variances, axes = np.linalg.eigh(moments / scale / scale[:, None])
    dependences = axes[:, variances < _DEPENDENT_VARIANCE]
    involved: Bools = np.linalg.norm(dependences, axis=1) > _DEPENDENT_LOADING
    return involved


def check_independent(design: Floats, names: Sequence[str]) -> None:
    """Refuse standardised features of which one is a weighted sum of others."""
    features = design[: len(names)]
    involved = collinear(features @ features.T)
    if involved.any():
        raise NotMeasurableError(
            "collinear features",
            f"{listing(np.array(names)[involved])} are linearly dependent, so their weights cannot be told "
            "apart. Leave one of them out",
        )
