"""The linear discriminant of any number of classes, with its covariance shrunk towards a diagonal."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.stats.design import TINY

# The score of a class that the training trials lack. It is finite, so that it can be subtracted.
NEVER = -1e30
# A feature's noise variance counts as at least this share of its total, which keeps its weight finite.
_LEAST_NOISE = 1e-6


class Rules(NamedTuple):
    """A linear classifier: ``weights`` of shape (n_classes, n_features), and each class's intercept."""

    weights: Floats
    intercepts: Floats

    def scores(self, points: Floats) -> Floats:
        """Log posteriors under equal priors, up to a constant, of shape (n_classes, n_points)."""
        return self.weights @ points.T + self.intercepts[:, None]


def decisions(scores: Floats) -> Ints:
    """The class that scores of shape (..., n_scores, n_points) favour. One score is the second's log odds."""
    if scores.shape[-2] == 1:
        return (scores[..., 0, :] > 0).view(np.uint8)
    chosen: Ints = scores.argmax(axis=-2)
    return chosen


def against_others(scores: Floats) -> Floats:
    """Each class's log odds against an equal mixture of the others, from scores like those of `Rules`.

    One Gaussian for all the others would count their differences as noise.
    """
    n_classes = scores.shape[-2]
    is_best = np.arange(n_classes)[:, None] == scores.argmax(axis=-2, keepdims=True)
    # Odds are taken against the runner-up, since against a far better class they would round to zero.
    rest = np.where(is_best, -np.inf, scores)
    runner_up = rest.max(axis=-2, keepdims=True)
    odds = np.exp(rest - runner_up)
    total = odds.sum(axis=-2, keepdims=True)
    best = scores.max(axis=-2, keepdims=True)
    with_best = best + np.log1p((total - odds) * np.exp(runner_up - best))
    others = np.where(is_best, runner_up + np.log(total), with_best)
    log_odds: Floats = scores - others + np.log(n_classes - 1)
    return log_odds


def shrinkage_rules(
    features: Floats, labels: Ints, weights: Floats, *, shrinkage: float, target: Floats | None = None
) -> Rules:
    """Fit C⁻¹μ, with C = (1 − shrinkage)·(within-class covariance) + shrinkage·target.

    Parameters
    ----------
    features : array, shape (n_trials, n_features)
    labels, weights : arrays, shape (n_trials,)
    shrinkage : float in (0, 1]
    target : array, shape (n_features,), optional
        The diagonal to shrink to. By default the within-class variances.
    """
    means = group_means(features, labels, weights)
    residuals = (features - means[labels]) * np.sqrt(weights / weights.sum())[:, None]

    # In units of the target's standard deviations, the target is the identity.
    variances = np.einsum("np,np->p", residuals, residuals) if target is None else target
    scales = inverse_spreads(variances, features.var(axis=0))
    residuals *= scales

    present = np.bincount(labels, weights) > 0
    middle = means[present].mean(axis=0)
    shifts = (means - middle) * present[:, None]
    coefficients = _solve_shrunk(residuals, shrinkage, (shifts * scales).T).T * scales
    intercepts = -np.sum(coefficients * (middle + shifts / 2), axis=1)
    return Rules(coefficients, np.where(present, intercepts, NEVER))


def _solve_shrunk(residuals: Floats, shrinkage: float, vectors: Floats) -> Floats:
    """Apply the inverse of (1 − shrinkage)·RᵀR + shrinkage·I, for residuals R.

    With more features than trials, Woodbury's identity finds the solution among the trials, so no
    feature-by-feature matrix is formed.
    """
    n_trials, n_features = residuals.shape
    solved: Floats
    if n_features <= n_trials:
        covariance = (1 - shrinkage) * (residuals.T @ residuals) + shrinkage * np.eye(n_features)
        solved = np.linalg.solve(covariance, vectors)
    else:
        among_trials = (1 - shrinkage) * (residuals @ residuals.T) + shrinkage * np.eye(n_trials)
        loadings = np.linalg.solve(among_trials, residuals @ vectors)
        solved = (vectors - (1 - shrinkage) * residuals.T @ loadings) / shrinkage
    return solved


def inverse_spreads(noise: Floats, total: Floats) -> Floats:
    """1/√noise. It is zero for a constant feature, and finite for one that varies without noise."""
    floored = np.maximum(noise, _LEAST_NOISE * total)
    inverse: Floats = np.divide(1, np.sqrt(floored), out=np.zeros_like(floored), where=total > TINY)
    return inverse


def within_block_variances(features: Floats, blocks: Ints) -> Floats:
    """Each feature's variance about its block's mean. Blocks are numbered from 0, without gaps."""
    deviations = features - group_means(features, blocks)[blocks]
    df = len(blocks) - (blocks.max() + 1)
    variances: Floats = np.einsum("np,np->p", deviations, deviations) / df
    return variances


def group_means(features: Floats, groups: Ints, weights: Floats | None = None) -> Floats:
    """The mean row of each group, for groups numbered from 0. An empty group's is zero."""
    weights = np.ones(len(groups)) if weights is None else weights
    shares = weights / np.maximum(np.bincount(groups, weights), TINY)[groups]
    averaging = sparse.csc_array((shares, groups, np.arange(len(groups) + 1)))  # (n_groups, n_rows)
    means: Floats = averaging @ features
    return means


def check_shrinkage(shrinkage: object) -> None:
    """Refuse anything but a number above 0 and up to 1."""
    if not isinstance(shrinkage, Real) or not 0 < float(shrinkage) <= 1:
        raise InputError(f"{option('shrinkage')} is {shrinkage!r}. Give a number above 0 and at most 1.")
