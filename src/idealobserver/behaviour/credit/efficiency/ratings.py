"""The efficiencies of ratings of two states, whose ideal is that of two responses."""

from functools import cached_property

import numpy as np

from idealobserver.behaviour.credit.detection.binormal import D_A, fit_roc
from idealobserver.behaviour.credit.efficiency import d_prime
from idealobserver.behaviour.credit.efficiency.ratios import Linearised
from idealobserver.behaviour.credit.efficiency.two_states import Efficiencies, Measure
from idealobserver.behaviour.responses.types import numbers_of
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.stats.classifiers.discriminant import cell_means

# An ideal that is not Gaussian gives ratings too. More categories would add next to nothing.
_IDEAL_CATEGORIES = 10


class RatingEfficiencies(Efficiencies):
    """The ``labels`` are the states, with the one that got the higher ratings last."""

    @cached_property
    def state(self) -> Bools:
        """On which trials the state was the one that got the higher ratings."""
        self.check_size()
        if len(self.labels) != 2:
            raise NotMeasurableError("more than two states", f"keep two with {option('where')}")
        return self.trials.coded("state").means(self.labels[1])

    def d_prime(self) -> Measure:
        """The squared ratio of the two d_a."""
        ideal = self.ideal
        self.check_noisy()
        self.check_levels()
        if self.has_levels:
            return self.across_levels()
        observer = _fitted_d_a(numbers_of(self.trials, "response"), self.state)
        if d_prime.looks_gaussian(ideal.variable, ideal.cells, self.n_stimuli):
            best = _gaussian_d_a(ideal.variable, self.state)
        else:
            criteria = np.quantile(ideal.variable, np.arange(1, _IDEAL_CATEGORIES) / _IDEAL_CATEGORIES)
            try:
                best = _fitted_d_a(1.0 * np.searchsorted(criteria, ideal.variable), self.state)
            except NotMeasurableError as error:
                raise NotMeasurableError(
                    "no ROC for the ideal", "it hardly errs, or the features have too few values"
                ) from error
        return self.squared_ratio(self.resampler.of_estimates(observer, ideal.debiased(best)), ideal.source)


def _fitted_d_a(ratings: Floats, state: Bools) -> Linearised:
    fit, influence = fit_roc(ratings, state)
    return Linearised(fit.estimate(D_A), influence[fit.model.index(D_A)])


def _gaussian_d_a(variable: Floats, state: Bools) -> Linearised:
    """d_a from the means and variances, which need no overlap between the states."""
    cells = 1.0 * state
    shares = 1 / np.bincount(state)[1 * state]  # each trial's, in its state's means
    residuals = variable - cell_means(variable, cells)
    variance = shares @ residuals**2 / 2
    towards = shares * (2 * cells - 1) / np.sqrt(variance)
    d_a = towards @ variable
    on_variance = shares * (residuals**2 - cell_means(residuals**2, cells)) / 2
    return Linearised(d_a, towards * residuals - d_a * on_variance / (2 * variance))
