"""The discriminants of thousands of labellings from one factorisation.

The scatter within classes is the total scatter, which no label changes, less a term of low rank. So
once the total has been whitened, each labelling's discriminant is an exact update, found among the blocks.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.classifiers.class_means import LEAST_MASS, Training
from idealobserver.stats.classifiers.shrinkage import NEVER, Rules

# The least share of the variance along a discriminant that counts as noise, which keeps it invertible.
_LEAST_NOISE = 1e-12
# Two classes whose shares are this near to a half are of equal size, but for rounding.
_EQUAL_SHARES = 1e-7


@dataclass(frozen=True)
class Relabeller:
    """A training set whose noise covariance is C = A − α·(scatter between the conditions' means).

    Attributes
    ----------
    training : Training
    centre : array, shape (n_features,)
        The weighted mean of all blocks.
    basis : array, shape (n_features, d)
        Maps features to coordinates in which A is the identity. They need only span the blocks' means.
    block_means : array, shape (n_blocks, n_features)
        Centred within cells.
    alpha : float
        α: the share of the scatter that shrinkage leaves, over the total weight.
    """

    training: Training
    centre: Floats
    basis: Floats
    block_means: Floats
    alpha: float

    @cached_property
    def means(self) -> Floats:
        """The blocks' means in the coordinates. Only permutations need them."""
        return self.block_means @ self.basis

    def coordinates(self, points: Floats) -> Floats:
        """Features in the coordinates that the other methods take."""
        return (points - self.centre) @ self.basis

    @cached_property
    def rules(self) -> Rules:
        """The discriminant of all the conditions, under their true labels."""
        labels = self.training.conditions[None]
        sums = self.training.sums(labels, self.block_means) @ self.basis
        update, intercepts = self._discriminants(labels, sums)
        weights = update[0] @ sums[0] @ self.basis.T
        return Rules(weights, intercepts[0] - weights @ self.centre)

    def joint_scores(self, labellings: Ints, points: Floats) -> Floats:
        """Log posteriors, up to a constant, of shape (n_labellings, n_conditions, n_points).

        ``labellings`` give every block its condition.
        """
        sums = self.training.sums(labellings, self.means)
        update, intercepts = self._discriminants(labellings, sums)
        along = (sums.reshape(-1, sums.shape[2]) @ points.T).reshape(*sums.shape[:2], -1)
        return update @ along + intercepts[..., None]

    def _discriminants(self, labellings: Ints, sums: Floats) -> tuple[Floats, Floats]:
        """The matrix that turns the conditions' sums H into weights, and the intercepts.

        The means are μ = S⁻¹H, and C = I − αHᵀS⁻¹H. By Woodbury's identity, μC⁻¹ = (S − αHHᵀ)⁻¹H.
        """
        scatter = self.training.scatter(labellings)
        products = sums @ sums.mT
        update = np.linalg.inv(scatter.matrix - self.alpha * products)
        intercepts = -0.5 * np.einsum("pjk,pjk->pj", scatter.inverse @ products, update)
        is_trained = np.diagonal(scatter.matrix, axis1=-2, axis2=-1) > LEAST_MASS
        return update, np.where(is_trained, intercepts, NEVER)


class PairRelabeller:
    """The discriminants of two conditions whose blocks are relabelled, while the others lend their noise.

    Under every labelling of a pair, the noise is that of the model in which the two share one mean, less a
    term of rank one. That term rescales the log odds without changing their sign, so it is left out. The
    merged model itself is one of rank one away from the full model, which all the pairs share.

    Parameters
    ----------
    relabeller : Relabeller
    features : array, shape (n_tested, n_features)
        The trials that are to be scored.
    """

    def __init__(self, relabeller: Relabeller, features: Floats) -> None:
        training = relabeller.training
        effects = training.effects(relabeller.means)
        fitted = training.indicators @ effects
        # The full model's noise is I − BᵀB. B has a row per condition, so few axes need stretching to make it
        # the identity, as it is in all coordinates from here on.
        weighted = training.indicators * np.sqrt(relabeller.alpha * training.mass)[:, None]
        root = np.linalg.qr(weighted, mode="r")
        _, spreads, self._axes = np.linalg.svd(root @ effects, full_matrices=False)
        self._stretches = 1 / np.sqrt(np.maximum(1 - spreads**2, _LEAST_NOISE)) - 1
        self._relabeller = relabeller
        self._effects = self._whitened(effects)
        self._residuals = self._whitened(relabeller.means - fitted)
        self._leverages = training.indicators @ training.inverse_scatter  # of each block on each mean
        self._points = self._whitened(relabeller.coordinates(features))

    def scores(self, pairs: Ints, blocks: Ints, labellings: Ints, rows: Ints) -> Floats:
        """Scores that are positive for the second class, of shape (n_pairs, n_points, n_labellings).

        Parameters
        ----------
        pairs : array, shape (n_pairs, 2)
            The conditions.
        blocks : array, shape (n_pairs, n_pair_blocks)
            In an order that gives all the pairs the same weights and the same true labels.
        labellings : array of 0 and 1, shape (n_labellings, n_pair_blocks)
        rows : array, shape (n_pairs, n_points)
            Each pair's trials, among the features.
        """
        training = self._relabeller.training
        first, second = pairs.T
        inverse = training.inverse_scatter
        mass = training.mass[blocks[0]]
        members = (labellings * mass).T  # the second class's weights: (n_pair_blocks, n_labellings)
        shares = members.sum(axis=0) / mass.sum()

        # Merge the pair. Its true difference δ has the variance 1/precision, and the merged mean lies at
        # `position`·δ from the first class's. Each block's residual gets back its part of δ.
        difference = (self._effects[second] - self._effects[first])[:, None]  # (n_pairs, 1, d)
        precision = 1 / (inverse[first, first] + inverse[second, second] - 2 * inverse[first, second])
        position = precision * (inverse[first, first] - inverse[first, second])
        on_first = self._leverages[blocks, first[:, None]]
        on_difference = self._leverages[blocks, second[:, None]] - on_first
        residuals = self._residuals[blocks] + (precision[:, None] * on_difference)[..., None] * difference
        points = self._points[rows] - self._effects[first][:, None] - position[:, None, None] * difference

        # The merged model's noise is I + gain·δδᵀ, whose inverse is I − δδᵀ·gain/(1 + gain·δᵀδ).
        gain = self._relabeller.alpha * precision[:, None, None]
        damped = difference * gain / (1 + gain * (difference @ difference.mT))

        def solved(vectors: Floats) -> Floats:
            along_difference: Floats = (vectors @ difference.mT) * damped
            return vectors - along_difference

        # Split the pair anew. With h the second class's sum of residuals, the new difference is h over its
        # own precision, so the midpoint of the new means lies at (½ − position)·h/precision = lean·h. A
        # trial's score is (x − lean·h)ᵀ·solved(h). What the cells take of the precision is that under the
        # true labels, which is exact unless blocks of unequal length change places within centred cells.
        positions = (on_first + position[:, None] * on_difference) @ members
        positions += members.sum(axis=0) / training.mass.sum()
        imbalance = 0.5 - positions
        true_share = mass @ (training.conditions[blocks[0]] == second[0]) / mass.sum()
        precisions = precision[:, None] + mass.sum() * (shares * (1 - shares) - true_share * (1 - true_share))
        lean = imbalance / np.maximum(precisions, LEAST_MASS)

        _, n_blocks, n_dimensions = residuals.shape
        if n_blocks > n_dimensions:  # many trials of few voxels: no matrix of blocks by blocks is formed
            sums = members.T @ residuals
            weights = solved(sums)
            scores = points @ weights.mT - (lean * np.einsum("cpd,cpd->cp", weights, sums))[:, None]
        else:
            scores = solved(points) @ residuals.mT @ members
            if np.abs(imbalance).max() > _EQUAL_SHARES:
                gram = solved(residuals) @ residuals.mT
                scores -= (lean * np.einsum("cbp,bp->cp", gram @ members, members))[:, None]
        # If training lacks a class, the other is always chosen.
        scores[..., shares < LEAST_MASS] = NEVER
        scores[..., shares > 1 - LEAST_MASS] = -NEVER
        return np.asarray(scores)

    def _whitened(self, vectors: Floats) -> Floats:
        stretch: Floats = (vectors @ self._axes.T * self._stretches) @ self._axes
        return vectors + stretch
