"""The efficiencies of measurements and of angles, whose state is the true value."""

from functools import cached_property

import numpy as np

from idealobserver.behaviour.credit.efficiency.ideal import IdealWeights, check_all_shown, uninformative
from idealobserver.behaviour.credit.efficiency.ratios import Linearised
from idealobserver.behaviour.credit.efficiency.two_states import (
    UNDEFINED,
    Efficiencies,
    Measure,
    decided_by_features,
)
from idealobserver.behaviour.evidence import constant_features
from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.types import numbers_of
from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.fitting import Fit, first_fit
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.angles import LOG_KAPPA, LogKappa, VonMises, circular_sd, in_radians
from idealobserver.model.responses.measurements import LOG_SIGMA, LogSigma, Normal
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.classifiers.discriminant import slope_discriminant
from idealobserver.stats.design import check_independent, standardised, varies

_STEP = 1e-4  # of a numerical derivative in ln κ
# Responses this many σ beyond either end of the fitted line are set aside. As lapses, they would imply more
# lapses among the rest, which would take the tails of the noise: 3% of slipped decimals made σ 2% too small.
_OFF_SCALE = 6


class MeasurementEfficiencies(Efficiencies):
    """Each feature is a straight line in the state, plus noise."""

    source = "the regression of the state on the features"

    @cached_property
    def truth(self) -> Floats:
        """The state as a number. Two words are 0 and 1."""
        self.check_size()
        truth = numbers_of(self.trials, "state")
        if np.isfinite(truth).all():
            return truth
        if len((states := self.trials.coded("state")).labels) > 2:
            raise NotMeasurableError("the states are no numbers", "they must be the true values")
        return 1.0 * states.codes

    @cached_property
    def ideal(self) -> IdealWeights:
        """The weighted sum whose slope on the state is steepest for its noise."""
        truth = self.truth - self.truth.mean()
        kept = self._varying()
        evidence = self.trials.evidence[:, kept]
        evidence = evidence - evidence.mean(axis=0)
        leverage = truth[:, None] / truth.var()
        slopes = (evidence * leverage).mean(axis=0)
        residuals = evidence - np.outer(truth, slopes)
        task = slope_discriminant(slopes + residuals * leverage, residuals, evidence.std(axis=0), self.order)
        if task.p > 0.05:
            raise uninformative()
        return IdealWeights(task, kept, None, self.source, evidence @ task.weights)

    def d_prime(self) -> Measure:
        """The squared ratio of the two precisions. Lapses are fitted to both, and count against neither."""
        self.check_noisy()
        self.check_one_level()
        observer = self._precision(numbers_of(self.trials, "response"))
        best = self.ideal.debiased(self._precision(self.ideal.variable))
        return self.squared_ratio(self.resampler.of_estimates(observer, best), self.source)

    def check_noisy(self, *, even_if_it_errs: bool = False) -> None:
        """Refuse features that hold the state exactly."""
        if self.ideal.task.noiseless:
            raise decided_by_features()

    def check_levels(self) -> None:
        """The ideal's weights may differ between levels."""
        self.check_one_level()

    def information(self) -> Measure:
        """Not measured: it would depend on how finely the responses and states were binned."""
        raise NotMeasurableError(UNDEFINED.cause, UNDEFINED.detail)

    def _varying(self) -> Bools:
        check_all_shown(self.trials)
        kept = varies(self.trials.evidence)
        if not kept.any():
            raise constant_features()
        names = np.array(self.trials.names)[kept].tolist()
        check_independent(standardised(self.trials.evidence[:, kept])[0], names)
        return kept

    def _precision(self, values: Floats) -> Linearised:
        """The slope on the state over σ."""
        fit, sigma = _line(values, self.truth)
        line = fit.estimate(Bias.name) + fit.estimate(Features.name) * self.truth
        on_scale = np.abs(values - values.clip(line.min(), line.max())) < _OFF_SCALE * sigma
        if not on_scale.all():
            fit, sigma = _line(values[on_scale], self.truth[on_scale])
        slope = fit.estimate(Features.name)
        influences = _influences(fit)
        on_slope = influences[fit.model.index(Features.name)]
        on_log_sigma = influences[fit.model.index(LOG_SIGMA)]
        moved = np.zeros(len(values))
        moved[on_scale] = on_slope - slope * on_log_sigma
        return Linearised(slope / sigma, moved / sigma)


class AngleEfficiencies(MeasurementEfficiencies):
    """Each feature is the state plus noise. For von Mises noise, the ideal weights are the features' κ."""

    source = "the weighted mean direction that strays least from the state"
    responses: Directions

    @cached_property
    def truth(self) -> Floats:
        """The state, which may be the same on every trial."""
        self.check_size(least_states=1)
        truth = numbers_of(self.trials, "state")
        if not np.isfinite(truth).all():
            raise NotMeasurableError("the states are no numbers", "they must be the true angles")
        return truth

    @cached_property
    def ideal(self) -> IdealWeights:
        """A weighted sum of unit vectors errs by its part across the state, over its part along it."""
        check_all_shown(self.trials)
        period = self.responses.period
        errors = np.exp(1j * in_radians(self.trials.evidence - self.truth[:, None], period))
        errors *= np.exp(-1j * np.angle(errors.sum()))  # an offset that all share is no noise
        across = errors.imag - errors.imag.mean(axis=0)
        task = slope_discriminant(errors.real, across, np.ones(errors.shape[1]), self.order)
        if task.p > 0.05:
            raise uninformative()
        variable = self.truth + np.angle(errors @ task.weights) * period / (2 * np.pi)
        return IdealWeights(task, np.ones(errors.shape[1], dtype=bool), None, self.source, variable)

    def _precision(self, values: Floats) -> Linearised:
        """One over the circular SD about the state."""
        period = self.responses.period
        family = VonMises(in_radians(values - self.truth, period), period)
        fit = _attentive(Model(family, [Bias(), LogKappa()]))
        self.responses.check(fit)
        kappas = np.exp(fit.estimate(LOG_KAPPA) + np.array([0, _STEP]))
        precision, stepped = 1 / (family.unit * circular_sd(kappas))
        slope = (stepped - precision) / _STEP
        return Linearised(precision, slope * _influences(fit)[fit.model.index(LOG_KAPPA)])


def _line(values: Floats, truth: Floats) -> tuple[Fit, float]:
    """A straight line with lapses, and its σ."""
    fit = _attentive(Model(Normal(values), [Features(truth), Bias(), LogSigma()]))
    return fit, float(fit.model.family.unit * np.exp(fit.estimate(LOG_SIGMA)))


def _attentive(model: Model) -> Fit:
    """The fit with lapses."""
    fit = with_lapses(first_fit(model), "fit").best
    if fit.status != OK:
        raise NotMeasurableError(fit.status.cause, "the responses have no fit to the state alone")
    return fit


def _influences(fit: Fit) -> Floats:
    """Each trial's influence on each estimate: (n_parameters, n_trials)."""
    return fit.model.unscaling() @ fit.own_covariance @ fit.model.scores(fit.parameters)
