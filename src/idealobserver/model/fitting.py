"""Fitting a model to one observer, and saying why when it has no finite fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.wording import counted
from idealobserver.model.families import MEAN, Probit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.newton import covariance_of, maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Term
from idealobserver.stats.dependence import Inflation, TrialOrder, inflation
from idealobserver.stats.design import FEWEST_TRIALS, check_independent

SEPARATION = "separation"
NO_CONVERGENCE = "no convergence"
# Left alone, a variance model can fit noise by making some trials certain and the rest guesses. At this
# standard deviation of ln s, trials within two of them differ more than a thousandfold in their noise.
_MOST_LOG_SPREAD = 2.0
# A probit's start takes at least this share of the decision variable's variance for noise. Newton's method
# recovers sooner from weights that are too small than from ones that are too large.
_LEAST_NOISE = 0.2


@dataclass(frozen=True)
class Fit:
    """The maximum of a model's likelihood, in the fitter's units. ``status`` says if it is no true one."""

    model: Model
    parameters: Floats
    log_likelihood: float
    information: Floats
    status: Status
    # Where the model was one part of a larger fit, the covariance that that gives its parameters.
    joint_covariance: Floats | None = None

    def failed_by(self, cause: str) -> bool:
        """Whether the status has this cause."""
        return self.status != OK and self.status.cause == cause

    @property
    def n_parameters(self) -> int:
        """The number that were fitted."""
        return int(self.model.free.sum())

    @property
    def comparable(self) -> bool:
        """Whether the fit may win a comparison of models.

        A separated fit with constant variance may: that the weights are unbounded is then the finding.
        The failure of a richer variance model only leaves the simpler ones standing.
        """
        return self.status == OK or (self.failed_by(SEPARATION) and self.model.variance is None)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, or infinity for a fit that is not `comparable`."""
        if not self.comparable:
            return np.inf
        return float(self.n_parameters * np.log(self.model.n_rows) - 2 * self.log_likelihood)

    @property
    def interior(self) -> Bools:
        """The fitted parameters that are not on a bound."""
        return self.model.free & self.model.interior(self.parameters)

    @cached_property
    def estimates(self) -> Floats:
        """The parameters in the user's units."""
        return self.model.in_user_units(self.parameters)

    def estimate(self, name: str) -> float:
        """One parameter's estimate. A term that the model lacks is zero."""
        return float(self.estimates[self.model.index(name)]) if name in self.model.terms else 0.0

    @cached_property
    def own_covariance(self) -> Floats:
        """The covariance of the parameters, from the observed information."""
        if self.joint_covariance is not None:
            return self.joint_covariance
        return covariance_of(self.information, self.interior)

    @property
    def covariance(self) -> Floats:
        """The covariance of the estimates, by the delta method."""
        jacobian = self.model.user_jacobian(self.parameters)
        return jacobian @ self.own_covariance @ jacobian.T

    def inflation(self, order: TrialOrder) -> Inflation:
        """The design effect of each estimate, for rows that are trials in this order."""
        if order.units is None and order.stimuli is None:
            return Inflation.none(len(self.parameters))
        gradients = self.model.user_jacobian(self.parameters) @ self.own_covariance
        scores = self.model.scores(self.parameters)
        return inflation(scores, order, gradients=gradients, variances=self.errors**2)

    @property
    def errors(self) -> Floats:
        """The estimates' standard errors, if trials are independent."""
        return np.sqrt(np.abs(np.diag(self.covariance)))  # rounding can put a fixed parameter's below zero

    def direction(self, name: str) -> tuple[Floats, Floats]:
        """A term's weights up to a positive factor, and their covariance, free of δ's part in that factor."""
        unscaling = self.model.unscaling()[self.model.block(name)]
        return unscaling @ self.parameters, unscaling @ self.own_covariance @ unscaling.T

    @cached_property
    def decision_variable(self) -> Floats:
        """(b + w·x)/s on every trial."""
        z: Floats = self.model.decision_variable(self.parameters).value[0]
        return z

    def as_start(self, model: Model) -> Floats:
        """A start for another model of these trials, from the terms that it shares with this one."""
        start = model.start.copy()
        for name, term in model.terms.items():
            if self.model.terms.get(name) is term:
                start[model.block(name)] = self.parameters[self.model.block(name)]
        return start

    def with_terms(self, *terms: Term, without: Sequence[str] = ()) -> "Fit":
        """Refit with more terms, or with fewer."""
        model = self.model.with_terms(*terms, without=without)
        start = self.as_start(model)
        if without and model.family.has_outliers:  # the noise may now be many times as large
            start = model.fresh_start(start)
        return fit_model(model, start[None])


def fit_model(model: Model, starts: Floats | None = None) -> Fit:
    """Climb from the model's own start, or from each row of ``starts``, and keep the highest end."""
    optima = maximise(model, model.start[None] if starts is None else starts, model.free)
    ended = optima.converged | optima.diverged
    best = int(np.argmax(np.where(ended, optima.value, -np.inf)))
    parameters = optima.parameters[best]

    status: Status = OK
    if model.variance is not None and not _log_spread(model, parameters) <= _MOST_LOG_SPREAD:
        status = Reason(
            "runaway variance",
            f"the noise would differ more than a thousandfold between trials. Fix δ ({option('delta')}), "
            f"or use {option('variance', 'constant')}",
        )
    elif optima.diverged[best]:
        status = Reason(SEPARATION, _separation_detail(model))
    elif not optima.converged[best]:
        simpler = option("lapse", 0) if model.variance is None else option("variance", "constant")
        status = Reason(NO_CONVERGENCE, f"the fit did not settle. Try fewer features, or {simpler}")
    return Fit(model, parameters, float(optima.value[best]), optima.information[best], status)


def fit_probit(positive: Bools, terms: Sequence[Term]) -> Fit:
    """`first_fit` of a plain probit."""
    return first_fit(Model(Probit(positive), terms))


def first_fit(model: Model) -> Fit:
    """Fit a model without lapses or variances, from which richer ones start.

    Raises `NotMeasurableError` if the trials cannot determine its weights, for then they determine none.
    """
    _check_independent(model)
    fit = fit_model(model, _first_start(model)[None])
    responses = model.family.responses
    scarce = len(responses) < FEWEST_TRIALS or n_rarer(responses) < fit.n_parameters
    too_few = _too_few(responses, fit.n_parameters)
    if fit.status != OK:
        also = f". There are also {too_few}" if scarce else ""
        raise NotMeasurableError(fit.status.cause, fit.status.detail + also)
    if scarce:
        raise too_few
    return fit


def check_enough_trials(responses: Labels, n_parameters: int) -> None:
    """Refuse so few trials that even random responses would be separated, or a single response."""
    if len(responses) <= 2 * n_parameters:
        raise _too_few(responses, n_parameters)
    if not n_rarer(responses):
        raise NotMeasurableError("one response only", "the same response was given on every trial")


def n_rarer(responses: Labels) -> int:
    """The number of trials without the commonest response."""
    if responses.dtype.kind == "f":
        _, sizes = np.unique(responses, return_counts=True)
    else:
        sizes = np.bincount(responses)
    return len(responses) - int(sizes.max(initial=0))


def _first_start(model: Model) -> Floats:
    """For a plain probit, least squares scaled as for Gaussian features. That halves Newton's steps."""
    is_plain = list(model.channels) == [MEAN] and model.offset is None and model.frequencies is None
    if not (is_plain and model.free.all() and isinstance(model.family, Probit)):
        return model.fresh_start()
    design = np.asarray(model.channels[MEAN].design)
    covariances = design @ model.family.signs
    slopes = np.linalg.lstsq(design @ design.T, covariances)[0]
    # The sign of a normal variable keeps 2/π of the share of its variance that the features explain.
    explained = np.pi / 2 * (slopes @ covariances) / model.n_rows
    start: Floats = slopes * np.sqrt(np.pi / 2 / max(1 - explained, _LEAST_NOISE))
    return start.clip(model.lower, model.upper)


def _check_independent(model: Model) -> None:
    names = [name for term in model.terms.values() if term.standardised for name in term.parameters]
    if names:
        check_independent(np.asarray(model.channels[MEAN].design), names)


def _too_few(responses: Labels, n_parameters: int) -> NotMeasurableError:
    needed = max(FEWEST_TRIALS, 2 * n_parameters + 1)
    rarer = f", of which {n_rarer(responses):,} got a rarer response"
    those = f", with {n_parameters} of those"
    if responses.dtype.kind == "f" and n_rarer(responses) >= len(responses) - 1:  # measurements, all unlike
        rarer = those = ""
    return NotMeasurableError(
        "too few trials",
        f"{len(responses):,}{rarer}, for {counted(n_parameters, 'parameter')}. At least {needed} are "
        f"needed{those}. Pool groups or use fewer features",
    )


def _log_spread(model: Model, parameters: Floats) -> float:
    """The standard deviation of ln s over trials."""
    gain = model.decision_variable(parameters).slopes[MEAN]
    return float(np.log(gain).std())


def _separation_detail(model: Model) -> str:
    if LAPSE in model.terms:
        return (
            "apart from a few lapses the features predict the responses perfectly, so the weights have no "
            f"finite size. Collect harder trials, or fit without lapses ({option('lapse', 0)})"
        )
    if model.variance is not None:
        return (
            f"under `{model.variance.kind}` variance some trials are predicted perfectly or not at all, so "
            f"δ has no finite value. Fix it ({option('delta')}), or use {option('variance', 'constant')}"
        )
    return (
        "the features predict some or all responses perfectly, so the weights have no finite size. Collect "
        "harder trials, or leave out a feature that gives the response away"
    )
