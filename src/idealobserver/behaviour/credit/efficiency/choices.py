"""The efficiencies of a choice among several, whose state is the right answer."""

from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from idealobserver.behaviour.coding import is_correct
from idealobserver.behaviour.credit.efficiency.ideal import IdealWeights, check_all_shown, uninformative
from idealobserver.behaviour.credit.efficiency.ratios import Linearised
from idealobserver.behaviour.credit.efficiency.two_states import (
    FEWEST_ERRORS,
    LINEAR_RULE,
    Efficiencies,
    Measure,
    decided_by_features,
)
from idealobserver.behaviour.evidence import level_bins
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined, decode, matches
from idealobserver.core.options import option
from idealobserver.core.status import Reason
from idealobserver.io.features import ALTERNATIVES
from idealobserver.model.families import normal_density
from idealobserver.model.fitting import SEPARATION, first_fit
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.classifiers.discriminant import Discriminant, cell_means
from idealobserver.stats.dependence import turning_inflation
from idealobserver.stats.design import varies

_SOURCE = "the multinomial logit for the state"
# The proportion correct is tabled at these d′, by a sum over these values of the right alternative's noise.
_D_PRIMES = np.linspace(-4, 8, 1201)
_NOISE, _NOISE_STEP = np.linspace(-7, 7, 57, retstep=True)


class ChoiceEfficiencies(Efficiencies):
    """The ideal is the observer's own model, fitted to the states."""

    @cached_property
    def answers(self) -> Ints:
        """Each trial's right response, as its index among the ``labels``."""
        self.check_size()
        states = self.trials.coded("state")
        named = [matches(state, self.labels) for state in states.labels]
        if not all(named):
            raise NotMeasurableError(
                "states unlike the responses",
                f"nobody answered `{states.labels[named.index([])]}`. Give each state its correct response "
                f"with {option('state_map')}",
            )
        return np.array([self.labels.index(own[0]) for own in named])[states.codes]

    @cached_property
    def ideal(self) -> IdealWeights:
        """The ideal observer, with one weight for each row of the table ``weights``."""
        check_all_shown(self.trials)
        right = self.trials.with_response(decode(self.labels, self.answers))
        evidence = right.evidence
        bias = self.responses.adapted(right, [Bias()])
        model, to_rows = self.responses.weighed(right, evidence, list(right.names), varies(evidence), bias)
        try:
            fit = first_fit(model)
        except NotMeasurableError as error:
            raise decided_by_features() if error.reason.cause == SEPARATION else error from None
        kept = np.asarray(to_rows.any(axis=1))
        to_weights = to_rows[kept] @ model.unscaling()[model.block(Features.name)]
        weights = to_weights @ fit.parameters
        influence = to_weights @ fit.own_covariance @ model.scores(fit.parameters)
        dependence = turning_inflation(weights, influence, self.order)
        without = fit.with_terms(without=[Features.name])
        chi2 = 2 * (fit.log_likelihood - without.log_likelihood)
        _, p = dependence.ratio_test(chi2, fit.n_parameters - without.n_parameters)
        if p > 0.05:
            raise uninformative()

        covariance = dependence.widened(influence @ influence.T)
        noise = self._noise(kept)
        task = Discriminant(
            weights=weights,
            covariance=covariance,
            shift=noise @ weights,
            noise=noise,
            shift_variance=float(np.trace(covariance @ noise)) / len(weights),
            df=self.n_stimuli,
            design_effect=float(dependence.design_effect.mean()),
            noiseless=False,
        )
        return IdealWeights(task, kept, (weights, covariance), _SOURCE, np.zeros(0))

    def d_prime(self) -> Measure:
        """The squared ratio of the d′ that give an unbiased observer each proportion correct."""
        n_states = len(np.unique(self.answers))
        self.check_one_level()
        if set(self.trials.coded("response").labels) - {self.labels[each] for each in self.answers}:
            raise NotMeasurableError("states unlike the responses", "some response was never the right one")
        observer = is_correct(self.trials)
        best = self.linear_decisions() == self.posterior.classes
        if (~best).sum(axis=1).min() < FEWEST_ERRORS:
            raise decided_by_features()
        if observer.all():
            raise NotMeasurableError("d′ is unbounded", "the observer made no errors")
        both = (_d_prime(right, self.answers, n_states) for right in (1.0 * observer, best.mean(axis=0)))
        return self.squared_ratio(self.resampler.of_estimates(*both), LINEAR_RULE)

    def weights(self) -> Measure:
        """The squared cosine, if observer and ideal have weights for the same classes."""
        kept = self.ideal.kept
        if not isinstance(self.used, Reason) and ((self.used.direction != 0) != kept).any():
            raise NotMeasurableError("states unlike the responses", "some class was only one or the other")
        if len(np.unique(self.answers)) == 2 and len(self.trials.names) == 1:  # its two weights are opposite
            raise NotMeasurableError("one feature only", "weights have a direction only with two or more")
        return super().weights()

    def check_noisy(self, *, even_if_it_errs: bool = False) -> None:
        """An ideal without errors has no fit in the first place."""

    def _noise(self, kept: Bools) -> Floats:
        """The metric in which weights are as long as the stimulus noise that they give the classes."""
        trials = self.trials
        cells = 1.0 * combined(len(trials), self.answers, level_bins(trials.level)[0])
        residuals = np.array([each - cell_means(each, cells) for each in trials.evidence.T])
        classes = [self.labels[each] for each in np.unique(self.answers)]
        rows = np.array(list(self.responses.rows(trials).values()), dtype=object).T[kept]
        # Which column each weight multiplies, in the predictor of each class.
        feeds = np.zeros((len(classes), len(rows), len(residuals)))
        for row, (feature, label) in enumerate(rows):
            if label is None:
                columns = trials.source[ALTERNATIVES][feature]
                indices = [trials.names.index(columns[str(each)]) for each in classes]
                feeds[np.arange(len(classes)), row, indices] = 1
                feeds[:, row] -= feeds[:, row].mean(axis=0)  # what moves all alike changes no choice
            else:
                feeds[classes.index(label), row, trials.names.index(feature)] = 1
        noise: Floats = (feeds @ (residuals @ residuals.T / len(trials)) @ feeds.mT).sum(axis=0)
        return noise


def _d_prime(right: Floats, answers: Ints, n_states: int) -> Linearised:
    """Solve P(correct) = ∫ φ(x − d′) Φ(x)^(m − 1) dx, where each of the m states counts equally in P."""
    shares = 1 / (n_states * np.bincount(answers)[answers])
    others_below = np.exp((n_states - 1) * log_ndtr(_D_PRIMES[:, None] + _NOISE))
    correct = others_below @ normal_density(_NOISE) * _NOISE_STEP
    d_prime = float(np.interp(shares @ right, correct, _D_PRIMES))
    slope = np.interp(d_prime, _D_PRIMES, np.gradient(correct, _D_PRIMES))
    return Linearised(d_prime, shares * (right - cell_means(right, 1.0 * answers)) / slope)
