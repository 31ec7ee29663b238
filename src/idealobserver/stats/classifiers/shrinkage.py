"""The linear discriminant of any number of classes, with its covariance shrunk towards a diagonal."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import sparse

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError

# Floors on divisors, so that 0/0 gives 0. They lie near the smallest double and single precision numbers.
TINY = 1e-300
TINY_SINGLE = 1e-30
# The score of a class that the training trials lack. It is finite, so that it can be subtracted.
NEVER = -1e30


class Rules(NamedTuple):
    """Linear classifiers, one a labelling. Scores are log posteriors under equal priors, up to a constant.

    ``coefficients`` has shape (n_labellings, n_scores, d) and ``intercepts`` (n_labellings, n_scores).
    A ``basis`` of shape (n_features, d) maps features to the d coordinates; without one, d is the number
    of features. Two classes have one score, the log odds of the second.
    """

    coefficients: Floats
    intercepts: Floats
    basis: Floats | None = None

    def scores(self, points: Floats) -> Floats:
        """Scores of shape (n_labellings, n_scores, n_points)."""
        points = points if self.basis is None else points @ self.basis
        flat = self.coefficients.reshape(-1, points.shape[1]) @ points.T
        scores: Floats = flat.reshape(*self.intercepts.shape, len(points)) + self.intercepts[..., None]
        return scores

    @property
    def weights(self) -> Floats:
        """The first labelling's weights on the features: shape (n_scores, n_features)."""
        weights: Floats = self.coefficients[0] if self.basis is None else self.coefficients[0] @ self.basis.T
        return weights


def decisions(scores: Floats) -> Ints:
    """The class that `Rules.scores` favour."""
    chosen: Ints = (scores[..., 0, :] > 0).view(np.uint8) if scores.shape[-2] == 1 else scores.argmax(axis=-2)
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

    Codes from ``n_classes`` upwards are further conditions: they lend their noise, and get no score. The
    default target is the within-class variances. With more features than trials the solution is found
    among the trials, so no feature-by-feature matrix is formed.
    """
    members = labellings[:, None, :] == np.arange(max(int(labellings.max()) + 1, n_classes))[:, None]
    sizes = members @ weights
    means = (members * weights / np.maximum(sizes, 1e-300)[..., None]) @ features
    residuals = features - members.transpose(0, 2, 1) @ means
    residuals *= np.sqrt(weights / weights.sum())[:, None]
    variances = np.einsum("bnp,bnp->bp", residuals, residuals) if target is None else target[None]
    inverse = inverse_spreads(variances, features.var(axis=0))[:, None]
    residuals *= inverse

    present = sizes[:, :n_classes, None] > 0
    n_present = np.maximum(present.sum(axis=1, keepdims=True), 1)
    middle = (means[:, :n_classes] * present).sum(axis=1, keepdims=True) / n_present
    shifts = (means[:, :n_classes] - middle) * present
    scaled, across = (shifts * inverse).transpose(0, 2, 1), residuals.transpose(0, 2, 1)
    n_trials, n_features = features.shape
    if n_features <= n_trials:
        solved = np.linalg.solve(
            (1 - shrinkage) * (across @ residuals) + shrinkage * np.eye(n_features), scaled
        )
    else:
        inner = (1 - shrinkage) * (residuals @ across) + shrinkage * np.eye(n_trials)
        solved = (scaled - (1 - shrinkage) * across @ np.linalg.solve(inner, residuals @ scaled)) / shrinkage
    coefficients = solved.transpose(0, 2, 1) * inverse
    intercepts = np.where(present[..., 0], -np.sum(coefficients * (middle + shifts / 2), axis=2), NEVER)
    if n_classes == 2:
        return Rules(np.diff(coefficients, axis=1), np.diff(intercepts, axis=1))
    return Rules(coefficients, intercepts)


def inverse_spreads(noise: Floats, total: Floats) -> Floats:
    """1/√noise. It is zero for a constant feature, and finite for one that varies without noise."""
    floored = np.maximum(noise, 1e-6 * total)
    inverse: Floats = np.divide(1, np.sqrt(floored), out=np.zeros_like(floored), where=total > 1e-300)
    return inverse


def within_block_variances(features: Floats, blocks: Ints) -> Floats:
    """Each feature's variance about its block's mean. Blocks are numbered from 0, without gaps."""
    deviations = features - group_means(features, blocks)[blocks]
    variances: Floats = np.einsum("np,np->p", deviations, deviations) / (len(blocks) - blocks.max() - 1)
    return variances


def group_means(features: Floats, groups: Ints, weights: Floats | None = None) -> Floats:
    """The mean row of each group, for groups numbered from 0. An empty group's is zero."""
    weights = np.ones(len(groups)) if weights is None else weights
    shares = weights / np.maximum(np.bincount(groups, weights), 1e-300)[groups]
    means: Floats = sparse.csc_array((shares, groups, np.arange(len(groups) + 1))) @ features
    return means


def check_shrinkage(shrinkage: object) -> None:
    """Refuse anything but a number above 0 and up to 1."""
    if not isinstance(shrinkage, Real) or not 0 < float(shrinkage) <= 1:
        raise InputError(f"`shrinkage` is {shrinkage!r}. Give a number above 0 and at most 1.")
