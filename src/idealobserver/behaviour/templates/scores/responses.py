"""Responses as scores: the slope of each one's log-probability in the decision variable."""

from functools import cached_property

import numpy as np
from scipy.sparse.linalg import aslinearoperator
from scipy.special import ndtr, ndtri

from idealobserver.behaviour.templates.cosines import to_cosines
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.model.families import Probit, normal_density
from idealobserver.model.fitting import NO_CONVERGENCE
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias
from idealobserver.model.wide import WideFit, WidePart, fit_wide
from idealobserver.stats.design import TINY, check_trial_count
from idealobserver.stats.resampling import Shuffler

# A weak prior, which keeps the intercept finite in a stratum with one response only.
INTERCEPT_SD = 3.0
# The summed variance of the scores that an image needs: that of 12 binary trials, evenly split.
LEAST_VARIANCE = 3
# For an unbiased observer, this turns an image that is scaled by its slope into a mean difference.
_AS_MEAN_DIFFERENCE = 4 / np.sqrt(2 * np.pi)
# Rates are kept this far from 0 and 1 where a fit starts from their probits or logarithms.
LEAST_RATE = 0.01
# History and controls are never taken to explain more than this share of a rating's decision variable.
_MOST_HELD = 0.9


class Responses:
    """Scores, centred within strata.

    Let w be the observer's template, xᵢ a trial's noise, and C the noise's covariance. With
    u = w / √(1 + w'Cw), the sum Σ rᵢxᵢ has the mean Σ φᵢ Cu and the variance Σ vᵢ C.

    Attributes
    ----------
    residuals, variances, densities : array, shape (n_trials,)
        r, v and φ: each trial's centred score, its variance, and its slope in the decision variable.
    units : float or array
        From Cu to the unit of the classification image.
    """

    def __init__(self, scores: Floats, densities: Floats, noise: Noise, units: Floats | float = 1.0) -> None:
        self.noise = noise
        self.densities = densities
        self.units = units
        # Slopes within strata stay in: the noise has lost them, and a permutation would bring them back.
        self.residuals: Floats = scores - stratum_means(scores, noise)
        if noise.held is not None:
            self.residuals -= np.asarray(noise.held @ (noise.held.T @ scores))
        # A repeated stimulus tends to get the same response, so its passes are permuted together.
        stimuli = noise.repeats.stimuli
        first = np.unique(stimuli, return_index=True)[1]
        self._totals = noise.per_stimulus(self.residuals)
        self._alike = combined(len(first), noise.strata[first], noise.passes[first])
        n_alike = np.bincount(self._alike)
        spreads = np.bincount(self._alike, self._totals**2) / np.maximum(n_alike - 1, 1)
        self.variances = spreads[self._alike][stimuli] / noise.passes
        if self.variances.sum() < LEAST_VARIANCE:
            raise NotMeasurableError(
                "too few trials of one response", "within each state and block, it was nearly always the same"
            )
        if not noise.varies.any():
            raise NotMeasurableError("no noise", "within each state, the stimulus was always the same")

    def permuted(self, rng: np.random.Generator, size: int) -> Floats:
        """Rows of residuals, permuted among the stimuli of one stratum that were shown equally often."""
        order = Shuffler(np.arange(len(self._totals)), self._alike).draw(rng, size)
        return self.noise.per_trial(self._totals[order])

    @cached_property
    def score(self) -> Floats:
        """The sum of the trials' noise, each weighted by its score: Σ rᵢxᵢ."""
        return self.noise.summed(self.residuals) * self.noise.varies

    @cached_property
    def cosines(self) -> Floats:
        """The score of the evened noise, in the cosine basis."""
        return to_cosines(self.score * self.noise.evened.gains, self.noise.shape)

    @property
    def spreads(self) -> Floats | float:
        """Each trial's part in the decision variable's spread, with a mean of 1."""
        squares: Floats = self.residuals**2 / np.mean(self.residuals**2)
        return squares

    def per_slope(self, cells: Ints) -> Floats:
        """Weights whose sum of the noise, in each cell, is an image that the criterion does not change."""
        slopes = np.bincount(cells, self.densities)
        weights: Floats = self.units * self.residuals / np.where(slopes > TINY, slopes, np.inf)[cells]
        return weights

    def difference(self, noise: Noise) -> Floats:
        """The classification image."""
        return noise.summed(self.per_slope(np.zeros_like(noise.strata))) * noise.varies


class TwoResponses(Responses):
    """One response against any other, less the ``rates`` that the stratum, history and controls predict."""

    spreads = 1.0  # two responses say nothing of it

    def __init__(self, positive: Bools, noise: Noise) -> None:
        check_trial_count(len(positive))
        self.rates = stratum_means(positive, noise)
        scores = positive - self.rates
        if noise.held is not None:
            wide = WidePart(aslinearoperator(noise.design), intercept_precisions(noise))
            start = noise.design.T @ probits(self.rates)
            fit = settled(fit_wide(Model(Probit(positive), [Bias().held_at(0)]), wide, start))
            self.rates = ndtr(fit.own.decision_variable)
            scores = noise.residual(positive - self.rates)
        super().__init__(scores, normal_density(ndtri(self.rates)), noise, _AS_MEAN_DIFFERENCE)

    def difference(self, noise: Noise) -> Floats:
        """The mean stimulus of one response less the other's, averaged over strata by their precision."""
        return noise.summed(self.residuals) * noise.varies / float(self.residuals @ self.residuals)


def rated(categories: Ints, noise: Noise) -> Responses:
    """The scores of an ordered probit in which each stratum has its own criteria."""
    scores = normal_scores(categories, noise.strata)
    information = stratum_means(scores**2, noise)
    if noise.held is not None:  # what history and controls explain is no part of the unit
        explained = scores - noise.residual(scores)
        share = (explained**2).sum() / ((information**2).sum() + TINY)
        information *= np.sqrt(1 - min(share, _MOST_HELD))
    return Responses(scores, information, noise)


def normal_scores(categories: Ints, strata: Ints) -> Floats:
    """The mean of a standard normal variable within each trial's category, as its stratum divides them."""
    counts = np.zeros((strata.max() + 1, categories.max() + 2))
    np.add.at(counts, (strata, categories + 1), 1)
    below = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    lower = below[strata, categories]
    upper = below[strata, categories + 1]
    scores: Floats = (normal_density(ndtri(lower)) - normal_density(ndtri(upper))) / (upper - lower)
    return scores


def stratum_means(values: Floats | Bools, noise: Noise) -> Floats:
    """The mean of each trial's stratum."""
    return (np.bincount(noise.strata, values) / np.bincount(noise.strata))[noise.strata]


def probits(rates: Floats) -> Floats:
    """Finite decision variables that about give these rates."""
    return ndtri(rates.clip(LEAST_RATE, 1 - LEAST_RATE))


def intercept_precisions(noise: Noise) -> Floats:
    """The prior of the design's coefficients."""
    return 1 / INTERCEPT_SD**2 / np.bincount(noise.design.indices)


def settled(fit: WideFit | None) -> WideFit:
    """The fit. Raises `NotMeasurableError` if it did not converge."""
    if fit is None:
        raise NotMeasurableError(
            NO_CONVERGENCE, f"the fit did not settle. Use {option('method', 'average')}, or fewer controls"
        )
    return fit
