"""Pointwise 95% confidence bands of rising psychometric curves: one observer's, and a population's."""

from collections.abc import Callable

import numpy as np

from idealobserver.behaviour.thresholds.curves import CurveModel, Guess, Slope
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.intervals import Peak
from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.families import MEAN
from idealobserver.model.lapses import LAPSE
from idealobserver.model.population.inference import Population, Readout
from idealobserver.model.terms import Bias

_STEP = 1e-5  # of a numerical derivative, in standardised units
# A share that is nearer than this to 0 or 1 has no useful digits left for its quantile.
_SATURATED = 1e-9


def curve_band(fit: CurveFit, criterion: float | None, peak: Peak, own: Ints, levels: Floats) -> Floats:
    """The limits of the curve at these ascending levels, as rows low and high.

    With the guess and lapse rates held, this is Wald's band on the scale of F's argument, as for any
    generalised linear model. It is widened by the larger design effect of the threshold and the slope.

    A fitted rate is often zero, where Wald's method would take it as known. So each rate is moved to its
    profile-likelihood limits, with the other parameters following, and what that does to the curve is added
    to the band in quadrature, on each side apart.
    """
    index = fit.model.index
    line = [index(Bias.name), index(Slope.name)]
    rates = [index(Guess.name), index(LAPSE)]
    columns = np.array([np.ones(len(levels)), fit.positions(fit.curve.on_axis(levels))])  # for a and b

    def heights(parameters: Floats, shifts: Floats | float = 0.0) -> Floats:
        guess, lapse = parameters[:, rates].T[..., None]
        return guess + (1 - guess - lapse) * rise(fit.curve, parameters[:, line] @ columns + shifts)

    # The covariance if the rates were known, and how the other parameters follow them.
    fitted_rates = own[rates][peak.free[own[rates]]]
    others = np.setdiff1d(np.flatnonzero(peak.free), fitted_rates)
    others = others[peak.objective.interior(peak.parameters)[others]]
    covariance = np.zeros_like(peak.information)
    covariance[np.ix_(others, others)] = np.linalg.pinv(peak.information[np.ix_(others, others)])

    best, (jacobian,) = fit.from_axis(peak.parameters[None, own], criterion)
    gradients = columns.T @ jacobian[line]  # (n_levels, n_own)
    variances = (gradients @ covariance[np.ix_(own, own)] * gradients).sum(axis=1)
    half_width = peak.inflation.radius[own[line]].max() * np.sqrt(np.maximum(variances, 0))
    (curve,) = heights(best)
    squares = (heights(best, np.array([-half_width, half_width])) - curve) ** 2

    for rate in fitted_rates:
        direction = -covariance @ peak.information[:, rate]
        direction[rate] = 1
        steps = peak.limits(np.array([rate])) - peak.parameters[rate]  # (2, 1)
        changes = heights(best + steps * (jacobian @ direction[own])) - curve
        squares[0] += np.minimum(changes.min(axis=0), 0) ** 2
        squares[1] += np.maximum(changes.max(axis=0), 0) ** 2
    low, high = np.sqrt(squares)
    return _rising(curve - low, curve + high)


def population_band(
    population: Population,
    curve: CurveModel,
    heights: Callable[[Floats], Floats],
    n_parameters: int,
    asymptotes: tuple[float, float],
) -> Floats:
    """The curve at each condition's mean parameters, and its limits: shape (3, n_conditions, n_levels).

    The limits are by the delta method on the scale of F's argument, with the covariance and the degrees of
    freedom of the population's other tests, in which the participant is the unit.

    ``heights`` takes parameters of shape (n_conditions, n_parameters) to the curves. No curve can pass the
    ``asymptotes``, which are the rates that were fixed, or else 0 and 1.
    """
    design = population.design
    each = np.eye(len(design.conditions))[:, None]
    identity = np.eye(n_parameters)
    means = population.tests(each, Readout.linear(design, identity, np.zeros(n_parameters))).estimate
    floor, ceiling = asymptotes

    def linked(parameters: Floats) -> Floats:
        share = (heights(parameters) - floor) / (ceiling - floor)
        return curve.family.quantile(np.clip(share, _SATURATED, 1 - _SATURATED))

    changes = [linked(means + step) - linked(means - step) for step in _STEP * identity]
    gradients = np.stack(changes, axis=2) / (2 * _STEP)  # (n_conditions, n_levels, n_parameters)
    central = linked(means)
    offsets = central - (gradients @ means[..., None])[..., 0]
    no_remainders = np.zeros((len(design.condition), central.shape[1]))
    tests = population.tests(each, Readout(gradients, offsets, no_remainders))
    limits = np.where(tests.se > 0, tests.limits, central)
    low, high = _rising(*(floor + (ceiling - floor) * rise(curve, limits)))
    return np.array([heights(means), low, high])


def rise(curve: CurveModel, argument: Floats) -> Floats:
    """The curve F, without guesses or lapses."""
    family = curve.family(np.ones(1, dtype=bool))
    values = family.probability({MEAN: argument.reshape(-1, 1)}, slice(None)).value
    return values.reshape(argument.shape)


def _rising(low: Floats, high: Floats) -> Floats:
    """The curve cannot fall, so a lower limit holds at all higher levels, and an upper one at all lower."""
    low = np.maximum.accumulate(low, axis=-1)
    high = np.minimum.accumulate(high[..., ::-1], axis=-1)[..., ::-1]
    return np.clip([low, high], 0, 1)
