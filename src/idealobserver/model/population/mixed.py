"""The linear mixed model, on Gaussian summaries of each participant's likelihood.

Participant i has q coefficients, bᵢ ~ N(Xᵢβ, Σ). The summary of their trials is the log-likelihood
hᵢ·b − b·Λᵢb/2. Every array has a first axis for a batch of such models, of length 1 if they share it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats

# The prior on each variance begins to hold it down at this size, in standardised units.
_LARGE_VARIANCE = 0.25
# A variance of zero could never grow again.
_LEAST_VARIANCE = 1e-8
# Of a logarithm or a logit. Beyond it, as where rates press on their limit, a few points no longer stand
# for a posterior, and the rounds diverge.
_MOST_UNITLESS_VARIANCE = 4.0


class Summaries(NamedTuple):
    """Λ, of shape (batch, n_participants, q, q), and h, which has a last axis of length 1.

    ``surplus`` is the part of Λ that is not truly there, where a posterior is skewed. It counts only for Σ.
    """

    information: Floats
    shift: Floats
    surplus: Floats | None = None


class Prior(NamedTuple):
    """The independent normal priors on β, of shape (n_predictors, q).

    Where a coefficient's usual variance is known, and not zero, it counts as much as one more participant.
    """

    mean: Floats
    precision: Floats
    usual_variances: Floats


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
        self.prior = prior
        self._counts = predictors[:, None, :, 0]  # the first predictor is 1 for those who take part
        self._information = summaries.information
        self._surplus = summaries.surplus
        q = between.shape[-1]
        n_participants, n_predictors = predictors.shape[1:]

        damping = summaries.information @ between[:, None] + np.eye(q)
        both = np.linalg.solve(damping, np.concatenate([summaries.information, summaries.shift], axis=-1))
        self.weights = (both[..., :q] + both[..., :q].mT) / 2
        weighted = both[..., q:]

        products = predictors[..., None] * predictors[..., None, :]
        self._products = products.reshape(-1, n_participants, n_predictors**2)
        information = self._products.mT @ self.weights.reshape(-1, n_participants, q * q)
        information = information.reshape(-1, n_predictors, n_predictors, q, q).swapaxes(2, 3)
        information = information.reshape(len(information), n_predictors * q, -1)
        information = information + np.diag(prior.precision.ravel())
        self.covariance = np.linalg.inv(information)
        shift = predictors.mT @ weighted[..., 0] + prior.precision * prior.mean
        self.beta: Floats = (self.covariance @ shift.reshape(len(shift), -1, 1)).reshape(shift.shape)

        self._expected = (predictors @ self.beta)[..., None]
        self.scores = weighted - self.weights @ self._expected

    @property
    def means(self) -> Floats:
        """Each participant's partially pooled coefficients: (batch, n_participants, q, 1)."""
        means: Floats = self._expected + self.between[:, None] @ self.scores
        return means

    @property
    def covariances(self) -> Floats:
        """The posterior covariance of each participant's coefficients, if β were known."""
        between = self.between[:, None]
        covariances: Floats = between - between @ self.weights @ between
        return covariances

    @cached_property
    def mean_covariances(self) -> Floats:
        """The covariance of each participant's Xᵢβ: (batch, n_participants, q, q)."""
        batch, n_predictors, q = self.beta.shape
        by_pair = self.covariance.reshape(batch, n_predictors, q, n_predictors, q).swapaxes(2, 3)
        mean_covariances: Floats = self._products @ by_pair.reshape(batch, n_predictors**2, -1)
        return mean_covariances.reshape(batch, -1, q, q)

    def next_between(self, *, restrained: bool) -> Floats:
        """One step of restricted maximum likelihood for Σ.

        Each variance becomes the sum of squares that participants show, over its degrees of freedom. If it is
        ``restrained``, a weak prior keeps it finite where participants' responses are separated.
        Correlations take the step of expectation-maximisation, and are shrunk where participants are few.

        A partially pooled coefficient borrows from those that correlate with it. Where its own trials say
        little, chance correlations would so pass for variance, and too much variance makes weights too large.
        So for the variances, what a coefficient borrows is scaled by its reliability. That makes it
        proportional to the unpooled coefficient, whose spread does not depend on the correlations.
        """
        between = self.between
        q = between.shape[-1]
        is_variance = np.eye(q, dtype=bool)
        n = self._counts.sum(axis=2)
        variances = diagonal(between)

        signal_to_noise = variances * diagonal(self._summed(self._information)) / n
        reliabilities = signal_to_noise / (1 + signal_to_noise)
        shown, predicted = self._moments(np.where(is_variance, 1, reliabilities[..., None]) * between)
        df = diagonal(predicted) / variances
        if restrained:
            total = variances.sum(axis=1, keepdims=True)
            restraint = variances / (_LARGE_VARIANCE + variances) + q / n * total / (1 + total)
            df += np.where(self.prior.usual_variances > 0, 1, restraint)
        squares = diagonal(shown) + self.prior.usual_variances
        most = np.where(self.prior.usual_variances > 0, _MOST_UNITLESS_VARIANCE, np.inf)
        variances = np.clip(squares / np.maximum(df, _LEAST_VARIANCE), _LEAST_VARIANCE, most)[..., None]

        shown, predicted = self._moments(between)
        stepped = between + (shown - predicted) / n[..., None]
        factors = np.sqrt(variances / np.maximum(diagonal(stepped), _LEAST_VARIANCE**2)[..., None])
        correlated = (stepped + stepped.mT) * (factors * factors.mT) * (n / (n + q) / 2)[..., None]
        return np.where(is_variance, variances, correlated)

    def _summed(self, matrices: Floats) -> Floats:
        """Over those who take part: from (batch, n_participants, q, q) to (batch, q, q)."""
        total: Floats = self._counts @ matrices.reshape(*matrices.shape[:2], -1)
        return total.reshape(-1, *matrices.shape[2:])

    @cached_property
    def _score_products(self) -> tuple[Floats, Floats, Floats]:
        """The sum of uuᵀ, what Σ predicts of it, and what skewed posteriors add."""
        shown = self._summed(self.scores * self.scores.mT)
        predicted = self._summed(self.weights - self.weights @ self.mean_covariances @ self.weights)
        if self._surplus is None:
            return shown, predicted, np.zeros_like(shown)
        pooling = np.eye(shown.shape[-1]) - self.weights @ self.between[:, None]
        return shown, predicted, self._summed(pooling @ self._surplus @ pooling.mT)

    def _moments(self, pulls: Floats) -> tuple[Floats, Floats]:
        """The sums of squares and products of ``pulls`` @ u: as shown, and as Σ predicts."""
        shown, predicted, surplus = (pulls @ each @ pulls.mT for each in self._score_products)
        # On the side where it adds, since a difference could make a variance swing or turn negative.
        lacking = np.eye(pulls.shape[-1]) * np.minimum(surplus, 0)
        return shown + surplus - lacking, predicted - lacking


def diagonal(matrices: Floats) -> Floats:
    """The diagonal of each matrix on the last two axes."""
    return matrices.diagonal(axis1=-2, axis2=-1)
