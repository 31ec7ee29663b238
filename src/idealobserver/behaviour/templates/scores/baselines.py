"""Each type of response without pixels: its scores, and the model to which the smooth fit adds them."""

from contextlib import suppress
from copy import copy

import numpy as np

from idealobserver.behaviour.covariates import covariate_terms
from idealobserver.behaviour.responses.angles import Directions
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.templates.design import beyond_strata, true_values
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.behaviour.templates.scores.responses import (
    LEAST_RATE,
    Responses,
    TwoResponses,
    normal_scores,
    probits,
    rated,
    stratum_means,
)
from idealobserver.behaviour.terms import independent
from idealobserver.core.arrays import Floats, Ints, rows_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import Fit, check_enough_trials, first_fit
from idealobserver.model.lapses import LapseChoice
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.angles import LOG_KAPPA, circular_sd, in_radians
from idealobserver.model.responses.choices import for_classes
from idealobserver.model.responses.measurements import LOG_SIGMA
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features
from idealobserver.stats.design import FEWEST_TRIALS, check_trial_count

# Strata with less than this share of an observer's trials get no mean of their own in the fit that finds the
# outliers, which keeps it small. Their scores are still centred.
_LEAST_SHARE = 0.02


class Baseline:
    """The fit without pixels, for binary responses. Subclasses override what differs for other types.

    Attributes
    ----------
    scores : list of Responses
        One, or one for each class that was chosen often enough. ``measured`` numbers those classes.
    means : array, shape (n_channels, n_trials)
        About what the strata add to each channel of the model.
    to_channels : array, shape (n_channels, n_scores)
        What each template adds to them, per SD of the internal noise.
    most_share : float
        The share of the decision's variance that the noise explains sets the prior's scale for w,
        1/√(1 − share), which this keeps finite.
    """

    scores: list[Responses]
    means: Floats
    measured: tuple[int, ...] = (0,)
    to_channels: Floats = np.ones((1, 1))
    most_share = 0.9

    def __init__(
        self, trials: Trials, kind: ResponseType, noise: Noise, observers: Ints, lapse: LapseChoice
    ) -> None:
        check_trial_count(len(trials))
        self.trials = beyond_strata(trials, noise)
        self.kind = kind
        self.noise = noise
        self.observers = observers
        self.lapse = lapse
        self._score()

    def _score(self) -> None:
        responses = TwoResponses(self.kind.values(self.trials), self.noise)
        self.scores = [responses]
        self.means = probits(responses.rates)[None]

    def model(self, gain: float) -> tuple[Model, float]:
        """The model, and its internal noise's SD if that is a ``gain``th of all the noise's.

        The strata's intercepts take the place of the bias, which is only there to centre the terms.
        """
        bias, *terms = self.kind.adapted(self.trials, [Bias(), *covariate_terms(self.trials)])
        return self.kind.model(self.trials, [bias.held_at(0), *terms]), 1.0

    def given(self, means: Floats) -> Model:
        """The model of these channels, with a free gain and bias."""
        return self.kind.model(self.trials, [Features(means[0]), Bias()])

    def in_user_units(self, weights: Floats) -> Floats:
        """The templates, from their weights in the model."""
        return weights


class _Ratings(Baseline):
    def _score(self) -> None:
        categories = self.kind.values(self.trials)
        self.scores = [rated(categories, self.noise)]
        self.means = stratum_means(normal_scores(categories, np.zeros_like(categories)), self.noise)[None]


class _Choices(Baseline):
    """The softmax's score for a class is that of two responses: this class, and any other."""

    def _score(self) -> None:
        responses = self.trials.coded("response")
        chosen = np.array([responses.means(label) for label in self.kind.labels])
        found = {}
        for number, own in enumerate(chosen):
            with suppress(NotMeasurableError):
                found[number] = TwoResponses(own, self.noise)
        self.scores = list(found.values()) or [TwoResponses(chosen[0], self.noise)]  # which says why not
        self.measured = tuple(found)

        first, *others = np.flatnonzero(chosen.any(axis=1))
        logs = np.log([stratum_means(own, self.noise).clip(LEAST_RATE) for own in chosen])
        self.means = logs[others] - logs[first]
        # Log odds per probit, at each class's rate.
        self._log_odds = np.array([each.densities.sum() / each.variances.sum() for each in self.scores])
        each = np.eye(len(chosen))[:, self.measured] * self._log_odds
        self.to_channels = each[others] - each[first]

    def given(self, means: Floats) -> Model:
        labels = self.trials.coded("response").labels
        each = np.pad(means, ((1, 0), (0, 0))).T[..., None]
        gain = for_classes(Features(), labels, len(self.trials), alternatives=each)
        return self.kind.model(self.trials, [gain, *self.kind.adapted(self.trials, [Bias()])])

    def in_user_units(self, weights: Floats) -> Floats:
        log_odds: Floats = weights * self._log_odds[:, None]
        log_odds -= log_odds.mean(axis=0)
        return log_odds


class Errors(Baseline):
    """Measurements and angles, by their errors. ``fit`` is the last observer's, and has found the lapses."""

    # The share is known only roughly, and too narrow a noise would take good responses for lapses.
    most_share = 0.75

    def _score(self) -> None:
        plain = self.trials.with_features(true_values(self.trials))
        scores, slopes, units = np.zeros((3, len(plain)))
        for rows in filter(len, rows_by(self.observers)):
            try:
                self.fit = self._fitted(plain.take(rows), rows)
            except NotMeasurableError:
                if len(rows) == len(plain):
                    raise
                continue
            model = self.fit.model
            found = model.log_probability(self.fit.parameters[None])
            scores[rows] = found.slopes[MEAN][0] * self._sd
            slopes[rows] = found.curvatures[MEAN, MEAN][0] * self._sd**2
            units[rows] = self._sd * model.family.unit
        self.scores = [Responses(scores, slopes, self.noise, units)]
        self.means = np.zeros((1, len(plain)))

    def _fitted(self, trials: Trials, rows: Ints) -> Fit:
        """One observer's responses, given the true value, the larger strata, the history and the controls."""
        check_enough_trials(self.kind.values(trials), 1)
        strata = self.noise.strata[rows]
        large = np.flatnonzero(np.bincount(strata) >= max(FEWEST_TRIALS, _LEAST_SHARE * len(rows)))
        in_large = 1.0 * (strata[:, None] == large)
        columns = np.hstack([trials.features, in_large])
        if isinstance(self.kind, Directions):
            # An angle is taken less the true one and its stratum's mean error, which leaves the fit one peak.
            errors = self.kind.values(trials) - in_radians(trials.features[:, 0], self.kind.period)
            vectors = np.exp(1j * errors)
            resultants = np.where(in_large.any(axis=1), in_large @ (vectors @ in_large), vectors.sum())
            errors -= np.angle(resultants)
            trials = trials.with_response(errors * self.kind.period / (2 * np.pi))
            columns = in_large
        terms = covariate_terms(trials)
        every = np.hstack([*(np.asarray(term.columns) for term in terms), columns])
        n_of_terms = every.shape[1] - columns.shape[1]
        columns = columns[:, independent(every)[n_of_terms:]]
        features = [Features(columns)] if columns.size else []
        model = self.kind.model(trials, [*features, *terms, Bias()])
        fit = with_lapses(first_fit(model), self.lapse).best
        if fit.status != OK:
            raise NotMeasurableError(fit.status.cause, fit.status.detail)
        try:
            self.kind.check(fit)
        except NotMeasurableError as error:
            cure = f"Check {option('period')}, and name the true angle with {option('state')}"
            raise NotMeasurableError(error.reason.cause, f"the errors fill the circle. {cure}") from None
        return fit

    @property
    def _sd(self) -> float:
        """The SD of the errors that are no lapses, in the family's unit."""
        if LOG_SIGMA in self.fit.model.terms:
            return float(np.exp(self.fit.estimate(LOG_SIGMA)))
        return float(circular_sd(np.exp(self.fit.estimate(LOG_KAPPA))))

    def model(self, gain: float) -> tuple[Model, float]:
        """Only history and controls stay free: many pixels could explain the noise and the lapses away."""
        model = copy(self.fit.model)
        start = self.fit.parameters.copy()
        model.free = np.zeros_like(model.free)
        for term in covariate_terms(self.trials):
            model.free[model.block(term.name)] = True
        if LOG_SIGMA in model.terms:
            start[model.index(LOG_SIGMA)] -= np.log(gain)
        else:  # a concentration is about 1 / SD²
            start[model.index(LOG_KAPPA)] += 2 * np.log(gain)
        model.start = np.ravel(start.clip(model.lower, model.upper)).astype(float)
        return model, self._sd / gain

    def in_user_units(self, weights: Floats) -> Floats:
        """The templates in the response's own units."""
        return weights * self.fit.model.family.unit


BASELINES: dict[str, type[Baseline]] = {
    "binary": Baseline,
    "ordinal": _Ratings,
    "nominal": _Choices,
    "continuous": Errors,
    "circular": Errors,
}
