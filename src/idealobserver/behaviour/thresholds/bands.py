"""Pointwise 95% confidence bands of psychometric curves: one observer's, and a population's."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from idealobserver.behaviour.thresholds.curves import CurveModel, Guess, Slope
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.intervals import Peak
from idealobserver.behaviour.thresholds.level_fit import LevelFit
from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.families import MEAN
from idealobserver.model.lapses import LAPSE, lapsing
from idealobserver.model.population.inference import Population, Readout
from idealobserver.model.terms import Bias

_STEP = 1e-5  # of a numerical derivative, in standardised units
# A share that is nearer than this to 0 or 1 has no useful digits left for its quantile.
_SATURATED = 1e-9
_TINY = 1e-100  # keeps a parameter without information from dividing by zero


def curve_band(fit: CurveFit, criterion: float | None, peak: Peak, own: Ints, levels: Floats) -> Floats:
    """The limits of the curve at these ascending levels, as rows low and high.

    With the guess and lapse rates held, this is Wald's band on the scale of F's argument, as for any
    generalised linear model. It is widened by the larger design effect of the threshold and the slope.
    `_with_rates` then adds the uncertainty of the rates.
    """
    index = fit.model.index
    line = [index(Bias.name), index(Slope.name)]
    rates = [index(Guess.name), index(LAPSE)]
    columns = np.array([np.ones(len(levels)), fit.positions(fit.curve.on_axis(levels))])  # for a and b

    def heights(parameters: Floats, shifts: Floats | float = 0.0) -> Floats:
        guess, lapse = parameters[:, rates].T[..., None]
        curves: Floats = guess + (1 - guess - lapse) * rise(fit.curve, parameters[:, line] @ columns + shifts)
        return curves

    covariance = _covariance_given(peak, own[rates])
    best, (jacobian,) = fit.from_axis(peak.parameters[None, own], criterion)
    gradients = columns.T @ jacobian[line]  # (n_levels, n_own)
    half_width = peak.inflation.radius[own[line]].max() * _errors(gradients, covariance[np.ix_(own, own)])
    held = heights(best, np.array([-half_width, half_width]))
    limits = _with_rates(
        held, peak, own[rates], covariance, lambda steps: heights(best + steps[:, own] @ jacobian.T)
    )
    return _rising(*limits)


def peak_band(fit: LevelFit, peak: Peak, levels: Floats) -> Floats:
    """The same for a peaked curve, by Wald's method on the z-score of the curve without its lapses."""
    lapse = fit.model.index(LAPSE)
    rates = np.array([lapse])
    shape = np.arange(len(peak.parameters)) != lapse

    def z_scores(steps: Floats) -> Floats:
        without_lapses = fit.probabilities(levels, (peak.parameters + steps) * shape)
        scores: Floats = ndtri(np.clip(without_lapses, _SATURATED, 1 - _SATURATED))
        return scores

    covariance = _covariance_given(peak, rates)
    steps = _STEP * np.eye(len(shape))
    gradients = (z_scores(steps) - z_scores(-steps)).T / (2 * _STEP)
    half_width = peak.inflation.radius[shape].max() * _errors(gradients, covariance)
    z = z_scores(np.zeros((1, len(shape)))) + np.array([-half_width, half_width])
    held = lapsing(ndtr(z), peak.parameters[lapse])

    def moved(steps: Floats) -> Floats:
        return fit.probabilities(
            levels, np.clip(peak.parameters + steps, peak.objective.lower, peak.objective.upper)
        )

    return np.clip(_with_rates(held, peak, rates, covariance, moved), 0, 1)


def _covariance_given(peak: Peak, rates: Ints) -> Floats:
    """The covariance of the other parameters, if the rates were known."""
    is_uncertain = peak.free & peak.objective.interior(peak.parameters)
    is_uncertain[rates] = False
    block = np.ix_(is_uncertain, is_uncertain)
    covariance = np.zeros_like(peak.information)
    sizes = np.sqrt(np.abs(np.diag(peak.information)[is_uncertain])) + _TINY
    units = np.outer(sizes, sizes)  # in which the levels' own unit cannot make the matrix look singular
    covariance[block] = np.linalg.pinv(peak.information[block] / units) / units
    return covariance


def _errors(gradients: Floats, covariance: Floats) -> Floats:
    """The standard error that goes with each row of gradients."""
    errors: Floats = np.sqrt(np.maximum((gradients @ covariance * gradients).sum(axis=1), 0))
    return errors


def _with_rates(
    held: Floats, peak: Peak, rates: Ints, covariance: Floats, moved: Callable[[Floats], Floats]
) -> Floats:
    """Widen a band that ``held`` the rates. ``moved`` gives the curve after each row of steps from the peak.

    A fitted rate is often zero, where Wald's method would take it as known. So each rate is moved to its
    profile-likelihood limits, with the other parameters following, and what that does to the curve is added
    to the band in quadrature, on each side apart.
    """
    (curve,) = moved(np.zeros((1, len(peak.parameters))))
    squares = (held - curve) ** 2
    for rate in rates[peak.free[rates]]:
        direction = -covariance @ peak.information[:, rate]
        direction[rate] = 1
        distances = peak.limits(np.array([rate])) - peak.parameters[rate]  # (2, 1)
        changes = moved(distances * direction) - curve
        squares[0] += np.minimum(changes.min(axis=0), 0) ** 2
        squares[1] += np.maximum(changes.max(axis=0), 0) ** 2
    below, above = np.sqrt(squares)
    return np.array([curve - below, curve + above])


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
