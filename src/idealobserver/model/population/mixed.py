"""The linear mixed model, on Gaussian summaries of each participant's likelihood.

Participant i has q coefficients, bᵢ ~ N(Xᵢβ, Σ). The summary of their trials is the log-likelihood
hᵢ·b − b·Λᵢb/2. Every array has a first axis for a batch of such models.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats

# The prior on each variance begins to hold it down at this size, in standardised units.
_USUAL_VARIANCE = 0.25
# A variance of zero could never grow again.
_LEAST_VARIANCE = 1e-8


class Summaries(NamedTuple):
    """Λ, of shape (batch, n_participants, q, q), and h, which has a last axis of length 1."""

    information: Floats
    shift: Floats


class Prior(NamedTuple):
    """The independent normal priors on β: shape (n_predictors, q)."""

    mean: Floats
    precision: Floats


class Solution:
    """β by generalised least squares, and each participant's posterior, for a known Σ.

    Parameters
    ----------
    summaries : Summaries
    between : array, shape (batch, q, q)
        Σ.
    predictors : array, shape (batch, n_participants, n_predictors)
        The row of a participant who is left out is zero.
    prior : Prior

    Attributes
    ----------
    beta : array, shape (batch, n_predictors, q)
    covariance : array, shape (batch, n_predictors × q, n_predictors × q)
        That of β under the model.
    weights : array, shape (batch, n_participants, q, q)
        W, the inverse of the covariance that Σ and the trials together give a participant's coefficients.
    scores : array, shape (batch, n_participants, q, 1)
        u, the participant's weighted residual.
    """

    def __init__(self, summaries: Summaries, between: Floats, predictors: Floats, prior: Prior) -> None:
        self.between = between
        self.predictors = predictors
        batch, n_participants, q, _ = summaries.information.shape
        n_predictors = predictors.shape[-1]

        damping = summaries.information @ between[:, None] + np.eye(q)
        both = np.linalg.solve(damping, np.concatenate(summaries, axis=-1))
        self.weights = (both[..., :q] + both[..., :q].mT) / 2
        weighted = both[..., q:]

        self._products = (predictors[..., None] * predictors[..., None, :]).reshape(batch, n_participants, -1)
        information = self._products.mT @ self.weights.reshape(batch, n_participants, -1)
        information = information.reshape(batch, n_predictors, n_predictors, q, q).swapaxes(2, 3)
        information = information.reshape(batch, n_predictors * q, -1) + np.diag(prior.precision.ravel())
        self.covariance = np.linalg.inv(information)
        shift = predictors.mT @ weighted[..., 0] + prior.precision * prior.mean
        self.beta = (self.covariance @ shift.reshape(batch, -1, 1)).reshape(batch, n_predictors, q)

        self.expected = (predictors @ self.beta)[..., None]
        self.scores = weighted - self.weights @ self.expected

    @property
    def means(self) -> Floats:
        """Each participant's partially pooled coefficients: (batch, n_participants, q, 1)."""
        means: Floats = self.expected + self.between[:, None] @ self.scores
        return means

    @property
    def covariances(self) -> Floats:
        """Their posterior covariance, if β were known."""
        between = self.between[:, None]
        covariances: Floats = between - between @ self.weights @ between
        return covariances

    @cached_property
    def doubts(self) -> Floats:
        """The covariance of each participant's Xᵢβ: (batch, n_participants, q, q)."""
        batch, n_predictors, q = self.beta.shape
        by_pair = self.covariance.reshape(batch, n_predictors, q, n_predictors, q).swapaxes(2, 3)
        doubts: Floats = self._products @ by_pair.reshape(batch, n_predictors**2, -1)
        return doubts.reshape(self.weights.shape)

    def next_between(self, *, restrained: bool) -> Floats:
        """One step of restricted maximum likelihood for Σ.

        Each variance is scaled by the spread that participants show over the spread that it predicts. If it
        is ``restrained``, a weak prior keeps it finite where participants' responses are separated.
        Correlations take the step of expectation-maximisation, and are shrunk where participants are few.
        """
        between = self.between
        q = between.shape[-1]
        counts = self.predictors[:, None, :, 0]  # the first predictor is 1 for those who take part
        n = counts.sum(axis=2, keepdims=True)
        scores = self.scores[..., 0]
        shown = between @ ((scores.mT * counts) @ scores) @ between
        left = self.weights - self.weights @ self.doubts @ self.weights
        predicted = between @ (counts @ left.reshape(*left.shape[:2], -1)).reshape(-1, q, q) @ between

        variances = _diagonal(between)
        restraint = 0.0
        if restrained:
            total = variances.sum(axis=1, keepdims=True)
            restraint = variances / (_USUAL_VARIANCE + variances) + q / n * total / (1 + total)
        # Without participants to spare nothing is predicted, and nothing shown.
        df = np.maximum(_diagonal(predicted) / variances + restraint, _LEAST_VARIANCE)
        variances = np.maximum(_diagonal(shown) / df, _LEAST_VARIANCE)

        stepped = between + (shown - predicted) / n
        factors = np.sqrt(variances / np.maximum(_diagonal(stepped), _LEAST_VARIANCE**2))
        correlated = (stepped + stepped.mT) * (factors * factors.mT) * (n / (n + q) / 2)
        return np.where(np.eye(q, dtype=bool), variances, correlated)


def _diagonal(matrices: Floats) -> Floats:
    """As columns."""
    return matrices.diagonal(axis1=1, axis2=2)[..., None]
