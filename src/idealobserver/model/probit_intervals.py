"""95% intervals for the weight model: from the likelihood's shape, and from the bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.model.likelihood import covariance_of, maximise
from idealobserver.model.probit import DELTA, LAPSE, MOST_LAPSE, ProbitLikelihood, inverse_spread
from idealobserver.model.probit_fit import Candidate, ProbitFit
from idealobserver.stats.intervals import Z95
from idealobserver.stats.resampling import count_groups, replicate, resample_counts

_FRAGILE = "more than 2.5% of resamples have no finite fit, so the size of the weights rests on few trials"


class Limits(NamedTuple):
    """Each parameter's interval. ``open_ended`` marks separation at some plausible lapse rate."""

    low: Floats
    high: Floats
    open_ended: bool = False


class _Profile(NamedTuple):
    """Fits at fixed lapse rates, in rising order of the rate."""

    parameters: Floats
    value: Floats
    information: Floats
    converged: Bools


def likelihood_limits(chosen: Candidate, rivals: Sequence[Candidate] = ()) -> Limits:
    """Intervals for all parameters, in the user's units, that allow for the choice of model.

    BIC is strict. Where it passes over `count` variance, a small δ could still shift the weights by many
    standard errors, so their intervals are those under `count`, stretched to hold the estimate ± one
    standard error. Those under `tied` are added where it fits significantly better.
    """
    limits, fit = _own_limits(chosen), chosen.best
    for rival in rivals:
        variance = rival.best.likelihood.variance
        if rival.best.status != OK or rival is chosen:
            continue
        if variance == "count" and fit.likelihood.variance == "constant":
            errors = np.sqrt(np.diag(fit.covariance))
            held = [fit.estimates - errors, fit.estimates + errors]
        elif 2 * (rival.best.log_likelihood - fit.log_likelihood) > Z95**2:
            held = [limits.low, limits.high]
        else:
            continue
        other = _own_limits(rival)
        limits.low[:DELTA] = np.minimum(held[0], other.low)[:DELTA]
        limits.high[:DELTA] = np.maximum(held[1], other.high)[:DELTA]
    return limits


def selection_widening(fit: ProbitFit, limits: Limits) -> Floats:
    """How far terms that were not kept moved the limits outwards. A bootstrap without them needs as much."""
    if fit.free[LAPSE]:
        return np.zeros((2, len(fit.free)))
    low, high = _wald(fit)
    return np.array([np.minimum(limits.low - low, 0), np.maximum(limits.high - high, 0)])


def _wald(fit: ProbitFit) -> list[Floats]:
    return _extremes(fit.likelihood, fit.parameters, covariance_of(fit.information, fit.interior), Z95)


def _own_limits(candidate: Candidate) -> Limits:
    """Intervals under one variance model.

    With λ fixed they are Wald's. Otherwise λ's is a profile-likelihood interval, and the others' are
    profiled over λ too, whether or not BIC kept it: a lapse rate too small to be chosen still shrinks
    the weights, and Wald's intervals would miss them. Where it was not kept, they also hold Wald's.
    """
    fit, lapsing = candidate.best, candidate.with_lapse
    wald = _wald(fit)
    if lapsing is None:
        return Limits(wald[0], wald[1])
    others = lapsing.free.copy()
    others[LAPSE] = False
    profile = _profile(lapsing if lapsing.status == OK else fit, lapsing.likelihood, others)
    rates, roots = profile.parameters[:, LAPSE], _root_deviance(profile)
    inside = np.flatnonzero(roots <= Z95)
    limits = [fit.estimates] if fit.free[LAPSE] and profile.converged[inside].all() else wald
    for index in inside[profile.converged[inside]]:
        covariance = covariance_of(profile.information[index], others)
        radius = np.sqrt(Z95**2 - roots[index] ** 2)
        limits += _extremes(fit.likelihood, profile.parameters[index], covariance, radius)
    low, high = np.min(limits, axis=0), np.max(limits, axis=0)

    def crossing(last_inside: int, outwards: int) -> float:
        pair = [last_inside, int(np.clip(last_inside + outwards, 0, len(rates) - 1))]
        return float(np.interp(Z95, roots[pair], rates[pair]))

    low[LAPSE] = min(crossing(inside[0], -1), fit.parameters[LAPSE])
    high[LAPSE] = max(crossing(inside[-1], +1), fit.parameters[LAPSE])
    return Limits(low, high, not profile.converged[inside].all())


def bootstrap(
    fit: ProbitFit, n_resamples: int, *, groups: Ints | None = None, seed: int = 0, jobs: Jobs = 1
) -> Floats:
    """Refit the model to resampled trials (or whole groups), by batched Newton steps from the full fit.

    Returns one row of estimates a resample, in the user's units. Resamples with no finite maximum are
    left out, and `NotMeasurableError` is raised if they could fill a tail of the interval.
    """
    likelihood = fit.likelihood
    n_units = likelihood.n_trials if groups is None else count_groups(groups)

    def refit(rng: np.random.Generator, size: int) -> Floats:
        counts = resample_counts(n_units, rng, size)
        counts = counts if groups is None else counts[:, groups]
        optima = maximise(
            likelihood, fit.parameters[None], fit.free, counts=counts, tolerance=1e-2, most_steps=60
        )
        if (~optima.converged).sum() > max(0.2 * size, 10):  # hopeless, and the slowest case: stop early
            raise NotMeasurableError(_FRAGILE)
        return likelihood.external(np.where(optima.converged[:, None], optima.parameters, np.nan))

    cells = 4 * (likelihood.n_trials + len(fit.free) ** 2)
    resamples = replicate(refit, n_resamples, cells_each=cells, seed=seed, purpose="Bootstrap", jobs=jobs)
    finite: Floats = resamples[np.isfinite(resamples).all(axis=1)]
    if len(finite) < 0.975 * n_resamples:
        raise NotMeasurableError(_FRAGILE)
    return finite


def _profile(peak: ProbitFit, likelihood: ProbitLikelihood, others: Bools) -> _Profile:
    """Trace the likelihood over λ, halving gaps until it is nearly straight between plausible points."""
    profile = _Profile(
        peak.parameters[None], np.array([peak.log_likelihood]), peak.information[None], np.array([True])
    )
    spread = np.sqrt(np.abs(covariance_of(peak.information, peak.free)[LAPSE, LAPSE])) or 0.01
    guesses = peak.parameters[LAPSE] + min(spread, 0.04) * np.array([-2.1, -1.2, 1.2, 2.4])
    rates = np.setdiff1d(np.clip([0, *guesses], 0, MOST_LAPSE), peak.parameters[LAPSE])
    for _ in range(12):
        known = profile.parameters[profile.converged]
        starts = np.column_stack([np.interp(rates, known[:, LAPSE], column) for column in known.T])
        starts[:, LAPSE] = rates
        optima = maximise(likelihood, starts, others, tolerance=1e-4)
        new = (optima.parameters, optima.value, optima.information, optima.converged)
        order = np.argsort(np.concatenate([profile.parameters[:, LAPSE], rates]))
        profile = _Profile(*(np.concatenate(pair)[order] for pair in zip(profile, new, strict=True)))

        done, roots = profile.parameters[:, LAPSE], _root_deviance(profile)
        plausible = np.minimum(roots[:-1], roots[1:]) < Z95
        coarse = plausible & ((np.abs(np.diff(roots)) > 0.45) | (np.diff(done) > 0.04))
        rates = (done[:-1] + done[1:])[coarse] / 2
        if roots[-1] < Z95 and done[-1] < MOST_LAPSE:
            rates = np.append(rates, min(2 * done[-1], MOST_LAPSE))
        if not len(rates):
            break
    return profile


def _root_deviance(profile: _Profile) -> Floats:
    roots: Floats = np.sqrt(2 * (profile.value.max() - profile.value))
    return roots


def _extremes(
    likelihood: ProbitLikelihood, parameters: Floats, covariance: Floats, radius: float
) -> list[Floats]:
    """The least and greatest of each parameter, in the user's units, over an ellipsoid of this radius."""
    unscaling = likelihood.unscaling()
    centre, covariance = unscaling @ parameters, unscaling @ covariance @ unscaling.T
    spread = radius * np.sqrt(np.abs(np.diag(covariance)))
    low, high = centre - spread, centre + spread
    if likelihood.pivot:
        # Weights at a count of one are the weights at the mean count times a factor that depends on δ.
        # The product is far from normal when counts are large, so walk round each (weight, δ) ellipse.
        angles = np.linspace(0, 2 * np.pi, 721)[:, None]
        shared = radius**2 * covariance[DELTA, :DELTA] / (spread[DELTA] or 1)
        own = np.sqrt(np.maximum(spread[:DELTA] ** 2 - shared**2, 0))
        rim = centre[:DELTA] + shared * np.cos(angles) + own * np.sin(angles)
        rim /= inverse_spread(centre[DELTA] + spread[DELTA] * np.cos(angles), np.array(likelihood.pivot))
        low[:DELTA], high[:DELTA] = rim.min(axis=0), rim.max(axis=0)
    return [low, high]
