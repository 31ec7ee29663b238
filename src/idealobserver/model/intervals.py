"""95% confidence intervals for all of a fit's parameters: from the likelihood, and from the bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.model.families import MEAN
from idealobserver.model.fitting import SEPARATION, Fit
from idealobserver.model.lapses import LAPSE
from idealobserver.model.newton import covariance_of, maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.profile import Profile
from idealobserver.model.selection import Candidate
from idealobserver.model.variances import DELTA, CountVariance
from idealobserver.stats.intervals import Z95
from idealobserver.stats.resampling import count_groups, replicate, resample_counts

# The rates that are visited on each side of the lapse rate's estimate, as shares of the way to its limit.
# They are half a standard error apart, so that the other parameters' limits err by a hundredth of one.
_SHARES = np.array([0.25, 0.5, 0.75, 1.0])
# Points on the rim of an ellipse: every half degree.
_ANGLES = np.linspace(0, 2 * np.pi, 721)[:, None]
# After a last step of a tenth of a standard error, a resample's estimates err by under a hundredth of one.
_RESAMPLE_TOLERANCE = 1e-2
_RESAMPLE_STEPS = 60
_TAIL = 0.025


class Intervals(NamedTuple):
    """Each fitted parameter's interval, as the rows low and high under its term's name.

    ``open_ended`` marks separation at some plausible lapse rate.
    """

    limits: dict[str, Floats]
    open_ended: bool = False


def likelihood_intervals(chosen: Candidate, rivals: Sequence[Candidate] = ()) -> Intervals:
    """Intervals in the user's units that allow for the choice of model.

    BIC is strict. Where it passes over `count` variance, a small δ could still shift the weights by many
    standard errors, so their intervals are those under `count`, stretched to hold the estimate ± one
    standard error. Those under `tied` are added where it fits significantly better.
    """
    intervals = _own_intervals(chosen)
    fit = chosen.best
    for rival in rivals:
        if rival.best.status != OK or rival is chosen:
            continue
        if isinstance(rival.best.model.variance, CountVariance) and fit.model.variance is None:
            errors = np.sqrt(np.diag(fit.covariance))
            held = _by_term(fit.model, np.array([fit.estimates - errors, fit.estimates + errors]))
        elif 2 * (rival.best.log_likelihood - fit.log_likelihood) > Z95**2:
            held = intervals.limits
        else:
            continue
        others = _own_intervals(rival).limits
        for name, term in fit.model.terms.items():
            if term.channel == MEAN:
                intervals.limits[name] = _hull([held[name], others[name]])
    return intervals


def selection_widening(fit: Fit, intervals: Intervals, name: str) -> Floats:
    """How far terms that were not kept moved one term's limits outwards. A bootstrap needs as much."""
    own = intervals.limits[name]
    if LAPSE in fit.model.terms and fit.model.terms[LAPSE].fitted:
        return np.zeros_like(own)
    wald = _wald(fit)[name]
    return _hull([own, wald]) - wald


def bootstrap(
    fit: Fit, n_resamples: int, *, groups: Ints | None = None, seed: int = 0, jobs: Jobs = 1
) -> Floats:
    """Refit the model to resampled trials (or whole groups), by batched Newton steps from the full fit.

    Returns one row of estimates per resample, in the user's units. Resamples with no finite maximum are
    left out, and `NotMeasurableError` is raised if they could fill a tail of the interval.
    """
    model = fit.model
    n_units = model.n_rows if groups is None else count_groups(groups)
    fragile = NotMeasurableError(
        "more than 2.5% of resamples have no finite fit, so the size of the weights rests on few trials"
    )

    def refit(rng: np.random.Generator, size: int) -> Floats:
        counts = resample_counts(n_units, rng, size)
        optima = maximise(
            model,
            fit.parameters[None],
            model.free,
            counts=counts if groups is None else counts[:, groups],
            tolerance=_RESAMPLE_TOLERANCE,
            most_steps=_RESAMPLE_STEPS,
        )
        # So many failures in one batch are hopeless, and the slowest case: stop early.
        if (~optima.converged).sum() > max(size / 5, 10):
            raise fragile
        return model.in_user_units(np.where(optima.converged[:, None], optima.parameters, np.nan))

    # A resample holds about four arrays over trials, and four matrices. δ and λ are always counted, so that
    # a seed draws the same resamples whichever of them was kept.
    n_mean = model.channels[MEAN].block.stop
    cells = 4 * (model.n_rows + (n_mean + 2) ** 2)
    resamples = replicate(refit, n_resamples, cells_each=cells, seed=seed, purpose="Bootstrap", jobs=jobs)
    finite: Floats = resamples[np.isfinite(resamples).all(axis=1)]
    if len(finite) < (1 - _TAIL) * n_resamples:
        raise fragile
    return finite


def _own_intervals(candidate: Candidate) -> Intervals:
    """Intervals under one variance model.

    With λ fixed they are Wald's. Otherwise λ's is a profile-likelihood interval, and the others' are
    profiled over λ too, whether or not BIC kept it: a lapse rate too small to be chosen still shrinks
    the weights, and Wald's intervals would miss them. Where it was not kept, they also hold Wald's.
    """
    fit = candidate.best
    lapsing = candidate.with_lapse
    if lapsing is None:
        return Intervals(_wald(fit))

    model = lapsing.model
    index = model.index(LAPSE)
    without = fit.as_start(model)
    if lapsing.status == OK:
        profile = Profile(model, lapsing.parameters, model.free)
    else:
        # Weights that have run off to infinity cannot come back, so each refit also starts afresh.
        peak = lapsing.parameters if lapsing.log_likelihood > fit.log_likelihood else without
        profile = Profile(model, peak, model.free, elsewhere=[without])
    rate_limits = profile.limits([index])
    rates = []
    for limit in rate_limits[:, 0]:
        on_bound = limit in (model.lower[index], model.upper[index])
        shares = _SHARES if on_bound else _SHARES[:-1]  # at a true limit, none of the radius is left
        rates.append(profile.peak[index] + shares * (limit - profile.peak[index]))
    refits = profile.at(index, np.setdiff1d(np.concatenate(rates), profile.peak[index]))
    roots = profile.root_deviance(refits)
    plausible = roots <= Z95
    open_ended = not refits.converged[plausible].all()
    if lapsing.failed_by(SEPARATION) and lapsing.log_likelihood > fit.log_likelihood:
        open_ended = True

    # At each plausible rate, Wald's interval with what is left of the radius.
    points = [
        (refits.parameters[at], refits.information[at], np.sqrt(Z95**2 - roots[at] ** 2))
        for at in np.flatnonzero(plausible & refits.converged)
    ]
    if lapsing.status == OK:
        points.append((lapsing.parameters, lapsing.information, Z95))
    others = model.free & (np.arange(len(model.free)) != index)
    ranges = [
        _extremes(model, parameters, covariance_of(information, others), radius)
        for parameters, information, radius in points
    ]
    if fit is not lapsing or open_ended:
        ranges.append(_wald(fit))
    limits = {name: _hull([each[name] for each in ranges]) for name in model.terms if name != LAPSE}
    limits[LAPSE] = _hull([rate_limits, np.full((2, 1), fit.estimate(LAPSE))])
    return Intervals(limits, open_ended)


def _wald(fit: Fit) -> dict[str, Floats]:
    return _extremes(fit.model, fit.parameters, fit.own_covariance, Z95)


def _extremes(model: Model, parameters: Floats, covariance: Floats, radius: float) -> dict[str, Floats]:
    """The least and greatest of each parameter, in the user's units, over an ellipsoid of this radius."""
    unscaling = model.unscaling()
    centre = unscaling @ parameters
    covariance = unscaling @ covariance @ unscaling.T
    spread = radius * np.sqrt(np.abs(np.diag(covariance)))
    limits = np.array([centre - spread, centre + spread])
    if model.variance is not None and model.variance.pivot:
        # Weights at a count of one are the weights at the mean count times a factor that depends on δ.
        # The product is far from normal when counts are large, so walk round each (weight, δ) ellipse.
        mean = model.channels[MEAN].block
        delta = model.index(DELTA)
        with_delta = radius**2 * covariance[delta, mean] / (spread[delta] or 1)
        own = np.sqrt(np.maximum(spread[mean] ** 2 - with_delta**2, 0))
        weights = centre[mean] + with_delta * np.cos(_ANGLES) + own * np.sin(_ANGLES)
        deltas = centre[delta] + spread[delta] * np.cos(_ANGLES)
        rim = weights / model.variance.gain(deltas * model.variance.pivot)
        limits[:, mean] = rim.min(axis=0), rim.max(axis=0)
    return _by_term(model, limits)


def _by_term(model: Model, limits: Floats) -> dict[str, Floats]:
    return {name: limits[:, model.block(name)] for name in model.terms}


def _hull(intervals: Sequence[Floats]) -> Floats:
    """The shortest intervals that hold all of these, each of which has the rows low and high."""
    return np.array([np.min(intervals, axis=0)[0], np.max(intervals, axis=0)[1]])
