"""Whether the features were used: each one, and all together; and the direction of their weights."""

from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.credit.fitting import Estimates, FittedObserver
from idealobserver.behaviour.responses.types import bias_alone
from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.families import Probit
from idealobserver.model.fitting import Fit
from idealobserver.model.newton import maximise
from idealobserver.model.quasi_newton import climb_without
from idealobserver.model.terms import Features
from idealobserver.stats.dependence import turning_inflation
from idealobserver.stats.intervals import Z95

# Near separation the weights' overall size is ill determined, which hides that each is far from zero. That
# is so where the size is fewer standard errors from zero than this share of what the likelihood ratio says.
_WALD_FAILS = 0.5
# Beyond this z, Wald's test has found the weight anyway.
_PLAIN_Z = 8
# A refit that the quick way loses starts from the fit's own parameters, and from this much smaller ones.
_SHARES_OF_PEAK = (1.0, 0.05)
# Only the height of a refit's peak is used.
_TOLERANCE = 1e-6


class UsedWeights(NamedTuple):
    """The weights up to a positive factor, and their covariance, widened for their mean design effect."""

    direction: Floats
    covariance: Floats
    design_effect: float


def used_weights(observer: FittedObserver, estimates: Estimates) -> UsedWeights:
    """The direction of all the features' weights.

    A drifting gain moves the weights together and does not turn them, so it does not widen their covariance.
    """
    fit = estimates.fit
    direction, covariance = fit.direction(Features.name)
    own = estimates.inflation_of(Features.name)
    if observer.constrained is None and (own.design_effect > 1).any() and direction.any():
        gradients = fit.model.unscaling()[fit.model.block(Features.name)] @ fit.own_covariance
        own = turning_inflation(direction, fit.model.scores(fit.parameters), observer.order, gradients)
    widened = observer.to_features * (own.radius / Z95)
    return UsedWeights(
        observer.to_features @ direction, widened @ covariance @ widened.T, float(own.design_effect.mean())
    )


def feature_p(observer: FittedObserver, estimates: Estimates) -> Floats:
    """Each weight's uncorrected p-value: Wald's, or near separation the likelihood ratio's."""
    fit = estimates.tested
    direction, covariance = fit.direction(Features.name)
    with np.errstate(divide="ignore", invalid="ignore"):  # a fixed weight has no variance
        z = np.abs(direction) / np.sqrt(np.diag(covariance))
    unsure = np.flatnonzero(z < _PLAIN_Z)
    if len(unsure) and observer.constrained is None and isinstance(fit.model.family, Probit):
        wald = direction @ np.linalg.solve(covariance, direction)
        fails_below = fit.log_likelihood - wald / (2 * _WALD_FAILS**2)  # as the null's log-likelihood
        # No null model fits worse than the bias alone, which needs no refit and usually settles the matter.
        if bias_alone(fit) < fails_below and observer.responses.without_weights(fit)[0] < fails_below:
            roots = _root_deviances(fit, fit.model.block(Features.name).start + unsure)
            z[unsure] = np.where(np.isnan(roots), z[unsure], roots)
    return estimates.inflation_of(Features.name).p(z)


def _root_deviances(fit: Fit, indices: Ints) -> Floats:
    """The root of twice the log-likelihood that is lost without each parameter, or NaN if its refit fails."""
    model = fit.model
    free = model.free & (np.arange(len(model.free)) != indices[:, None])
    near = climb_without(
        model, model.gradient, fit.parameters, fit.information, fit.own_covariance, indices[:, None]
    )
    is_lost = np.isnan(near[:, 0])
    reduced = np.full(len(indices), np.nan)

    def refit(members: Bools, starts: Floats) -> None:
        optima = maximise(model, starts, free[members], tolerance=_TOLERANCE)
        ended = np.where(optima.converged | optima.diverged, optima.value, np.nan)
        reduced[members] = np.fmax(reduced[members], ended)

    if not is_lost.all():
        refit(~is_lost, near[~is_lost])
    if is_lost.any():
        # Huge weights may start a refit on a plateau. Weights of zero leave a lapse rate undefined.
        for share in _SHARES_OF_PEAK:
            starts = np.where(model.free, share * fit.parameters * free[is_lost], fit.parameters)
            refit(is_lost, starts)
    roots: Floats = np.sqrt(2 * np.maximum(fit.log_likelihood - reduced, 0))
    return roots
