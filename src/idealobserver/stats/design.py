"""Features standardised for fitting, and the checks that a fit to them can succeed."""

from collections.abc import Sequence

import numpy as np

from idealobserver.core.arrays import Bools, Floats, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import listing

FEWEST_TRIALS = 20


def check_trial_count(n_trials: int) -> None:
    """Refuse fewer trials than any fit needs."""
    if n_trials < FEWEST_TRIALS:
        raise NotMeasurableError("too few trials", f"{n_trials}, and {FEWEST_TRIALS} are needed")


def standardised(features: Floats, *, intercept: bool = True) -> tuple[Floats, Floats, Floats]:
    """Give the design, and the centres and scales that were taken out of the features.

    The design has shape (n_features + 1, n_trials), and its last row is the intercept's ones. Without
    an intercept, features are scaled but not centred. A constant feature becomes zeros.
    """
    n_trials, n_features = features.shape
    design = np.ones((n_features + 1, n_trials))
    body = design[:-1]
    for rows in blocks(n_trials, 4096):
        body[:, rows] = features[rows].T
    centre = body.mean(axis=1) if intercept else np.zeros(n_features)
    flat = ~varies(features) if intercept else ~body.any(axis=1)
    body -= centre[:, None]
    body[flat] = 0
    scale = np.where(flat, 1, np.sqrt(np.einsum("kn,kn->k", body, body) / n_trials))
    body /= scale[:, None]
    return design, centre, scale


def varies(features: Floats) -> Bools:
    """Which columns differ between trials by more than rounding."""
    highest, lowest = features.max(axis=0, initial=-np.inf), features.min(axis=0, initial=np.inf)
    differs: Bools = highest - lowest > 1e-13 * np.maximum(np.abs(highest), np.abs(lowest))
    return differs


def collinear(moments: Floats) -> Bools:
    """Which features take part in a linear dependence, given their covariance matrix.

    The threshold is wide enough for a sum that was rounded when it was saved.
    """
    scale = np.sqrt(np.maximum(np.diag(moments), 1e-300))
    values, axes = np.linalg.eigh(moments / scale / scale[:, None])
    involved: Bools = np.linalg.norm(axes[:, values < 1e-6], axis=1) > 1e-3
    return involved


def check_independent(design: Floats, names: Sequence[str]) -> None:
    """Refuse standardised features of which one is a weighted sum of others."""
    if (involved := collinear(design[:-1] @ design[:-1].T)).any():
        raise NotMeasurableError(
            "collinear features",
            f"{listing(np.array(names)[involved])} are linearly dependent, so their "
            "weights cannot be told apart. Leave one of them out",
        )
