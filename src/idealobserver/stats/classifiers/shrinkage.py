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
    """Linear classifiers, one per labelling. Scores are log posteriors under equal priors, up to a constant.

    ``coefficients`` has shape (n_labellings, n_scores, d) and ``intercepts`` (n_labellings, n_scores).
    A ``basis`` of shape (n_features, d) maps features to the d coordinates; without one, d is the number
    of features. Two classes have one score, the log odds of the second.
    """

    coefficients: Floats
    intercepts: Floats
    basis: Floats | None = None

    def scores(self, points: Floats) -> Floats:
        """Scores of shape (n_labellings, n_scores, n_points)."""
        if self.basis is not None:
            points = points @ self.basis
        flat = self.coefficients.reshape(-1, points.shape[1]) @ points.T
        scores: Floats = flat.reshape(*self.intercepts.shape, len(points)) + self.intercepts[..., None]
        return scores

    @property
    def weights(self) -> Floats:
        """The first labelling's weights on the features: shape (n_scores, n_features)."""
        first: Floats = self.coefficients[0]
        return first if self.basis is None else first @ self.basis.T


def decisions(scores: Floats) -> Ints:
    """The class that `Rules.scores` favour."""
    if scores.shape[-2] == 1:
        return (scores[..., 0, :] > 0).view(np.uint8)
    chosen: Ints = scores.argmax(axis=-2)
    return chosen


def shrinkage_rules(
    features: Floats,
    labellings: Ints,
    weights: Floats,
    *,
    n_classes: int,
    shrinkage: float,
    target: Floats | None = None,
) -> Rules:
    """Fit C⁻¹μ for each labelling, with C = (1 − shrinkage)·(within-class covariance) + shrinkage·target.

    Parameters
    ----------
    features : array, shape (n_trials, n_features)
    labellings : array, shape (n_labellings, n_trials)
        Codes from ``n_classes`` upwards are further conditions: they lend their noise, and get no score.
    weights : array, shape (n_trials,)
    n_classes : int
    shrinkage : float in (0, 1]
    target : array, shape (n_features,), optional
        The diagonal to shrink to. By default the within-class variances.
    """
    n_conditions = max(int(labellings.max()) + 1, n_classes)
    members = labellings[:, None, :] == np.arange(n_conditions)[:, None]  # (labellings, conditions, trials)
    sizes = members @ weights
    means = (members * weights / np.maximum(sizes, TINY)[..., None]) @ features
    residuals = features - members.transpose(0, 2, 1) @ means  # (labellings, trials, features)
    residuals *= np.sqrt(weights / weights.sum())[:, None]

    # In units of the target's standard deviations, the target is the identity.
    variances = np.einsum("bnp,bnp->bp", residuals, residuals) if target is None else target[None]
    scales = inverse_spreads(variances, features.var(axis=0))[:, None]
    residuals *= scales

    present = sizes[:, :n_classes, None] > 0
    n_present = np.maximum(present.sum(axis=1, keepdims=True), 1)
    middle = (means[:, :n_classes] * present).sum(axis=1, keepdims=True) / n_present
    shifts = (means[:, :n_classes] - middle) * present  # (labellings, classes, features)
    solved = _solve_shrunk(residuals, shrinkage, (shifts * scales).transpose(0, 2, 1))
    coefficients = solved.transpose(0, 2, 1) * scales
    intercepts = np.where(present[..., 0], -np.sum(coefficients * (middle + shifts / 2), axis=2), NEVER)
    if n_classes == 2:
        return Rules(np.diff(coefficients, axis=1), np.diff(intercepts, axis=1))
    return Rules(coefficients, intercepts)


def _solve_shrunk(residuals: Floats, shrinkage: float, vectors: Floats) -> Floats:
    """Apply the inverse of (1 − shrinkage)·RᵀR + shrinkage·I, for each labelling's residuals R.

    With more features than trials, Woodbury's identity finds the solution among the trials, so no
    feature-by-feature matrix is formed.
    """
    _, n_trials, n_features = residuals.shape
    transposed = residuals.transpose(0, 2, 1)
    solved: Floats
    if n_features <= n_trials:
        covariance = (1 - shrinkage) * (transposed @ residuals) + shrinkage * np.eye(n_features)
        solved = np.linalg.solve(covariance, vectors)
    else:
        among_trials = (1 - shrinkage) * (residuals @ transposed) + shrinkage * np.eye(n_trials)
        loadings = np.linalg.solve(among_trials, residuals @ vectors)
        solved = (vectors - (1 - shrinkage) * transposed @ loadings) / shrinkage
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
